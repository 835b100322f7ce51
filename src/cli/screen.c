#include "screen.h"
#include "output.h"
#include "run.h"
#include "server.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

enum { BROWSER_FPS = 30, BROWSER_INPUT_FPS = 60 };

tp_status cli_screen_init(cli_screen *self, const cli_options *options, const char *title)
{
    const char *variable = getenv("TENSORPANE_FPS");
    bool by_variable = options->fps <= 0 && variable && *variable;
    *self = (cli_screen){.fps = options->fps > 0 ? options->fps : options->serve && !by_variable ? BROWSER_FPS : 0};
    self->input_fps = options->fps > 0 || by_variable ? 0 : BROWSER_INPUT_FPS;
    tp_viewer_desc desc = {sizeof desc, options->route, .title = title,
                           .flags = options->serve ? TP_VIEWER_OFFSCREEN : TP_VIEWER_SAVES, .max_fps = self->fps};
    tp_status status = tp_viewer_create(&desc, &self->viewer);
    if (status == TP_OK && by_variable) /* which the library has checked */
        self->fps = strtod(variable, NULL);
    return status;
}

int cli_screen_start(cli_screen *self, const cli_options *options)
{
    cli_catch_signals();
    tp_viewer_desc tabs = {sizeof tabs, .flags = TP_VIEWER_OFFSCREEN | TP_VIEWER_SAVES | TP_VIEWER_REMOTE,
                           .share = self->viewer, .max_fps = self->fps, .input_fps = self->input_fps};
    return options->serve ? server_create(&tabs, options, &self->server) : EXIT_DONE;
}

tp_status cli_screen_show(cli_screen *self, const char *name, const tp_tensor *tensor, const tp_picture *picture)
{
    pthread_mutex_lock(&cli_panes_mutex);
    tp_status status = tp_viewer_show_as(self->viewer, name, tensor, picture, NULL);
    pthread_mutex_unlock(&cli_panes_mutex);
    return status;
}

tp_status cli_screen_restore(cli_screen *self, uint32_t set, const tp_pane_copy *const *panes)
{
    pthread_mutex_lock(&cli_panes_mutex);
    tp_status status = tp_viewer_restore(self->viewer, set, panes);
    pthread_mutex_unlock(&cli_panes_mutex);
    return status;
}

/* In the current folder, under a name that no file has. */
static void save_run(tp_viewer *viewer)
{
    char stamp[32] = "", name[64], message[512];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    snprintf(name, sizeof name, "tensorpane-%s.npz", stamp);
    for (int number = 2; lstat(name, &(struct stat){0}) == 0; number++)
        snprintf(name, sizeof name, "tensorpane-%s-%d.npz", stamp, number);
    tp_snapshot *snapshot;
    tp_viewer_set_message(viewer, "saving…");
    bool saved = tp_viewer_snapshot(viewer, &snapshot) == TP_OK && tp_file_replace(name, run_write, snapshot) == TP_OK;
    snprintf(message, sizeof message, "%s %s", saved ? "saved" : "not saved:", saved ? name : tp_last_error());
    tp_snapshot_destroy(snapshot);
    tp_viewer_set_message(viewer, message);
    warnx("%s", message);
}

/* Returns the status of the wait that found them. A save is made even if the window was closed straight after. */
static tp_status handle_events(cli_screen *self, tp_status status)
{
    for (tp_event event = {sizeof event}; status >= TP_OK && tp_viewer_next_event(self->viewer, &event) == TP_OK;)
        if (event.type == TP_EVENT_DROP && self->on_drop)
            self->on_drop(self, event.path);
        else if (cli_is_save_key(&event))
            save_run(self->viewer);
    return status;
}

tp_status cli_screen_wait(cli_screen *self)
{
    return handle_events(self, tp_viewer_wait(self->viewer, WAKE_MS));
}

tp_status cli_screen_wait_frame(cli_screen *self)
{
    return self->server ? server_wait_frame(self->server)
                        : handle_events(self, tp_viewer_wait_frame(self->viewer, WAKE_MS));
}

void cli_screen_finish(cli_screen *self, const char *reason)
{
    server_destroy(self->server, reason ? reason : "The server was stopped.");
    tp_viewer_destroy(self->viewer);
}
