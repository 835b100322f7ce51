/* The near end of a pipe. A bridge stands in for the jobs of another machine: a watcher talks to it over a socket as it
 * would to a job, and is lent frames in shared memory. No call blocks. One thread uses a bridge. */
#pragma once

#include "feed/wire/pipe.h"

#include <poll.h>

typedef struct tp_bridged_job tp_bridged_job;

/* Zeroed, with its pipe initialised, it is ready. */
typedef struct tp_bridge {
    tp_pipe pipe;
    uint32_t last_id;
    uint32_t count;
    tp_bridged_job *jobs[TP_MAX_JOBS];
} tp_bridge;

/* Closes every socket. Watchers keep the frames that they were sent. */
void tp_bridge_close_all(tp_bridge *bridge);

/* Connects a socket, which it consumes, to the job of that name. The name is padded with zeros. */
void tp_bridge_open(tp_bridge *bridge, int socket, const char name[TP_SOCKET_NAME_SIZE]);

/* Acts on a MESSAGE, DATA or CLOSE. An error ends the pipe. */
tp_status tp_bridge_handle(tp_bridge *bridge, const tp_pipe_packet *packet);

/* Fills in bridge->count entries for poll. tp_bridge_serve acts on the result, before any other call. */
void tp_bridge_prepare_poll(const tp_bridge *bridge, struct pollfd *fds);
void tp_bridge_serve(tp_bridge *bridge, const struct pollfd *fds);
