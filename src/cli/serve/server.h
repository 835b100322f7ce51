/* --serve: a screen's panes behind a web page. docs/internals/browser-protocol.md has the protocol and the limits. */
#pragma once

#include "options.h"

typedef struct cli_server cli_server;

/* Listens where the options say, and prints the URL. `tabs` describes each tab's viewer. Returns an exit status. */
int server_create(const tp_viewer_desc *tabs, const cli_options *options, cli_server **server);

/* Gives visible tabs up to three seconds to fetch their last picture and the reason. Accepts NULL. */
void server_destroy(cli_server *server, const char *reason);

/* As cli_screen_wait_frame. */
tp_status server_wait_frame(cli_server *server);
