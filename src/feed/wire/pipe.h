/* Packets over a byte stream, between a watcher (the near end) and `tensorpane pipe` (the far end). They carry any
 * number of the watcher's connections to jobs. docs/internals/pipe-protocol.md describes them. No call blocks. One
 * thread uses a pipe.
 *
 * Each end starts with a line of text that gives its version. Then a packet is a header, a payload and a newline. The
 * newline is for srun, which holds output back until a line is complete. */
#pragma once

#include "feed/wire/protocol.h"
#include "feed/wire/sockets.h"

enum {
    TP_PIPE_MAX_PAYLOAD = TP_ENCODED_SIZE,
    TP_PIPE_MAX_BANNER = 65536,   /* what a login shell may print first */
    TP_PIPE_MAX_UNSENT = 4 << 20, /* beyond this, an end stops reading its sockets */
};

typedef enum tp_pipe_kind {
    /* From either end. */
    TP_PIPE_PING = 1,
    TP_PIPE_MESSAGE, /* a tp_message of that connection */
    TP_PIPE_CLOSE,   /* ends that connection */
    /* From the far end. */
    TP_PIPE_HOST, /* the machine's name */
    TP_PIPE_JOBS, /* the name of every job's socket, each padded to TP_SOCKET_NAME_SIZE */
    /* From the near end. */
    TP_PIPE_OPEN, /* connects to a job, whose socket is named as in JOBS */
    TP_PIPE_ACK,  /* a uint64_t: the bytes of that connection's messages that have been passed on since its last ACK */
} tp_pipe_kind;

typedef struct tp_pipe_header {
    uint32_t kind;
    uint32_t connection; /* chosen by the near end, which never reuses one */
    uint32_t length;     /* of the payload */
} tp_pipe_header;

typedef struct tp_pipe_packet {
    tp_pipe_header header;
    const char *payload; /* valid until the handler returns */
    tp_message message;  /* decoded, for a MESSAGE */
} tp_pipe_packet;

typedef struct tp_pipe {
    int input, output; /* non-blocking, and the caller's to close */
    bool is_far_end;
    bool greeted;     /* the peer's first line has come */
    bool out_of_room; /* a packet could not be queued */
    uint64_t heard_at, ping_at;
    struct {
        char *bytes;
        size_t start, end, room;
    } in, out;
} tp_pipe;

/* The far end greets at once. The near end answers that, so that no login script reads its bytes. */
tp_status tp_pipe_init(tp_pipe *pipe, int input, int output, bool is_far_end);
void tp_pipe_finish(tp_pipe *pipe);

/* Queue a packet. If there is no memory for it, the next tp_pipe_flush fails. */
void tp_pipe_send(tp_pipe *pipe, tp_pipe_header header, const void *payload);
uint32_t tp_pipe_send_message(tp_pipe *pipe, uint32_t connection, const tp_message *message); /* returns its length */

/* Writes what the stream has room for, and a PING if pipe->ping_at has passed. TP_CLOSED if the peer has gone. */
tp_status tp_pipe_flush(tp_pipe *pipe);

static inline size_t tp_pipe_unsent(const tp_pipe *pipe)
{
    return pipe->out.end - pipe->out.start;
}

/* Reads what has come, checks each whole packet, and passes it to `handle`. Stops at the first status other than TP_OK.
 * TP_CLOSED at the end of the stream. */
tp_status tp_pipe_receive(tp_pipe *pipe, tp_status (*handle)(void *user, const tp_pipe_packet *packet), void *user);

/* The last line of what came in place of a greeting, as printable text. Empty if there is none. */
void tp_pipe_last_banner_line(const tp_pipe *pipe, char *line, size_t size);
