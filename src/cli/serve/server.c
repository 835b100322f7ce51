/* The server's life. */
#include "server.h"
#include "http.h"
#include "listen.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

struct cli_server {
    view_table views;
    http_server http;
    double next_frame; /* when server_wait_frame next returns */
};

static int make_token(char token[TOKEN_LENGTH + 1])
{
    uint8_t random[TOKEN_LENGTH / 2];
    if (getentropy(random, sizeof random) != 0)
        return cli_fail("there are no random numbers for the URL's token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(token + 2 * i, 3, "%02x", random[i]);
    return EXIT_DONE;
}

static int start(cli_server *self, const cli_options *options)
{
    listener listening;
    if (make_token(self->http.token) != EXIT_DONE ||
        listener_open(&listening, options->host, (uint16_t)options->port) != EXIT_DONE)
        return EXIT_FAILED;
    bool is_view_only = !listening.loopback && !options->allow_input;
    self->views.tabs.flags |= is_view_only ? TP_VIEWER_VIEW_ONLY : 0;
    if (http_start(&self->http, listening.socket, &self->views) != EXIT_DONE)
        return EXIT_FAILED;
    if (is_view_only)
        warnx("beyond loopback, tabs cannot steer a job; --allow-input lets whoever has the URL do so");
    return listener_announce(&listening, self->http.token);
}

int server_create(const tp_viewer_desc *tabs, const cli_options *options, cli_server **out)
{
    cli_server *self = calloc(1, sizeof *self);
    if (!self)
        return cli_fail("out of memory");
    signal(SIGPIPE, SIG_IGN); /* whoever read the URL may close our stdout and stderr */
    views_init(&self->views, tabs);
    int status = start(self, options);
    if (status == EXIT_DONE)
        *out = self;
    else
        server_destroy(self, "The server could not start.");
    return status;
}

void server_destroy(cli_server *self, const char *reason)
{
    if (!self)
        return;
    views_end(&self->views, reason);
    http_stop(&self->http);
    views_finish(&self->views);
    free(self);
}

tp_status server_wait_frame(cli_server *self)
{
    double now = cli_seconds(), due = fmax(self->next_frame, now);
    usleep((useconds_t)(1e6 * (due - now)));
    self->next_frame = due + 1 / self->views.tabs.max_fps;
    tp_status status = tp_viewer_poll(self->views.tabs.share);
    return status != TP_OK || views_any_visible(&self->views) ? status : TP_EMPTY;
}
