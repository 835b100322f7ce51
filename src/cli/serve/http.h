/* HTTP: who may ask, for what, and how much. Each connection has a thread. */
#pragma once

#include "views.h"

enum { TOKEN_LENGTH = 32 }; /* hexadecimal digits */

typedef struct http_server {
    char token[TOKEN_LENGTH + 1]; /* set before http_start */
    view_table *views;
    struct MHD_Daemon *daemon;
} http_server;

/* Takes over the listening socket. Returns an exit status. */
int http_start(http_server *server, int socket, view_table *views);

/* Waits for the requests in progress. Accepts a server that has not started. */
void http_stop(http_server *server);
