/* Messages of any length over a SOCK_SEQPACKET socket. A message starts a packet, which carries its fd if it has one,
 * and goes on in as many more as it needs. No call blocks. One thread may send while another receives. */
#ifndef TP_CONNECTION_H
#define TP_CONNECTION_H

#include "feed/wire/protocol.h"

#include <unistd.h>

/* A message that is partly sent or received. */
typedef struct tp_transfer {
    char *bytes;
    size_t count, done;
    int fd;
} tp_transfer;

typedef struct tp_connection {
    int socket;
    uint64_t max_length; /* of a message from the peer */
    tp_transfer in, out;
    struct tp_queued_message *first, *last; /* that wait behind `out` */
    uint32_t queued;
} tp_connection;

void tp_connection_init(tp_connection *connection, int socket, uint64_t max_length);
void tp_connection_finish(tp_connection *connection);

/* Sends what the socket has room for, and keeps the rest, with a copy of fd, which may be -1. Returns TP_FULL until
 * tp_connection_flush has sent it all, and nothing else may be sent meanwhile. TP_CLOSED if the peer has gone. */
tp_status tp_connection_send_bytes(tp_connection *connection, const char *bytes, size_t count, int fd);
tp_status tp_connection_send(tp_connection *connection, const tp_message *message, int fd);
tp_status tp_connection_flush(tp_connection *connection);

/* The same at any time: the message waits for those before it. It consumes the fd. Fails if thousands are waiting. */
tp_status tp_connection_queue(tp_connection *connection, const tp_message *message, int fd);

/* TP_EMPTY until a whole message has come, and TP_CLOSED if the peer has gone. *fd is -1 unless one came with it. */
tp_status tp_connection_receive(tp_connection *connection, tp_message *message, int *fd);

static inline void tp_close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

#endif
