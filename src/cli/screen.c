#include "screen.h"
#include "server.h"

#include <stdlib.h>

enum { BROWSER_FPS = 30 };

tp_status cli_screen_init(cli_screen *self, const cli_options *options, const char *title)
{
    const char *variable = getenv("TENSORPANE_FPS");
    bool by_variable = options->fps <= 0 && variable && *variable;
    *self = (cli_screen){.fps = options->fps > 0 ? options->fps : options->serve && !by_variable ? BROWSER_FPS : 0};
    tp_viewer_desc desc = {sizeof desc, options->route, .title = title,
                           .flags = options->serve ? TP_VIEWER_OFFSCREEN : 0, .max_fps = self->fps};
    tp_status status = tp_viewer_create(&desc, &self->viewer);
    if (status == TP_OK && by_variable) /* which the library has checked */
        self->fps = strtod(variable, NULL);
    return status;
}

int cli_screen_start(cli_screen *self, const cli_options *options)
{
    cli_catch_signals();
    return options->serve
               ? server_create(self->viewer, self->fps, options->host, (uint16_t)options->port, &self->server)
               : EXIT_DONE;
}

tp_status cli_screen_show(cli_screen *self, const char *name, const tp_tensor *tensor, const tp_picture *picture)
{
    return self->server ? server_show(self->server, name, tensor, picture)
                        : tp_viewer_show_as(self->viewer, name, tensor, picture, NULL);
}

tp_status cli_screen_wait_frame(cli_screen *self)
{
    return self->server ? server_wait_frame(self->server) : tp_viewer_wait_frame(self->viewer, WAKE_MS);
}

void cli_screen_finish(cli_screen *self, const char *reason)
{
    server_destroy(self->server, reason ? reason : "The server was stopped.");
    tp_viewer_destroy(self->viewer);
}
