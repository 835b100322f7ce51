/* The listening socket, and telling the user how to reach it. */
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct listener {
    int socket;
    bool loopback;
    char host[NI_MAXHOST + 2], port[NI_MAXSERV]; /* as a URL has them */
} listener;

/* Both return an exit status. The caller owns the socket. */
int listener_open(listener *listening, const char *host, uint16_t port);

/* Prints advice or a warning on stderr, and then the URL on stdout. */
int listener_announce(const listener *listening, const char *token);
