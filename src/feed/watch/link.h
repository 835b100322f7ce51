/* A watcher's connection to one job. No call waits for the job, unless it takes a timeout. One thread receives. Any may
 * send, retain and release. */
#pragma once

#include "feed/remote/remote.h"
#include "feed/wire/connection.h"
#include "picture/storage/arena.h"

#include <stdatomic.h>

enum {
    TP_ANSWER_MS = 2000, /* after which a job counts as stopped */
    TP_REMOTE_ANSWER_MS = 5000,
};

typedef struct tp_link {
    atomic_int references;
    pthread_mutex_t send_mutex;
    tp_connection connection;
    char name[TP_SOCKET_NAME_SIZE];
    tp_remote *remote; /* NULL for a job on this machine; then the next two are unset */
    uint32_t failures; /* from tp_remote_connect */
    tp_host host;
    int pid;       /* to show */
    int local_pid; /* the same, or 0 for a job that this process's /proc does not have */
    int32_t rank;
    uint32_t serial;                 /* differs from that of every other link of this process */
    uint32_t feeds_listed;           /* for tp_feed_list */
    bool greeted;                    /* the HELLO has come */
    atomic_bool overflowed;          /* too much was left unread, so this end has shut it */
    tp_block offers;                 /* mapped then, for a job on this machine */
    atomic_bool lanes[TP_MAX_LANES]; /* whether each is in use */
} tp_link;

/* A message that has come, and the fd that came with it, or -1. */
typedef struct tp_packet {
    tp_message message;
    int fd;
    bool is_remote; /* so a frame's texels follow it, and it has no fd */
} tp_packet;

/* Connects to a job on that machine; or, if remote is NULL, in those directories. Returns as tp_remote_connect or
 * tp_socket_connect does. */
tp_status tp_link_create(tp_remote *remote, const tp_directories *directories, const char *name, tp_link **link);
void tp_link_release(tp_link *link); /* accepts NULL */

/* The first lane that is free, or -1. Only the receiving thread takes lanes, so it stays free. */
int tp_link_free_lane(const tp_link *link);

typedef struct tp_link_text {
    char text[32 + TP_HOST_SIZE];
} tp_link_text;

/* "process 123", with " on node2" for another machine's. */
tp_link_text tp_link_describe(const tp_link *link);

/* If the job has gone, the next receive says so. What the socket has no room for waits for the next send, receive or
 * flush. */
void tp_link_send(tp_link *link, const tp_message *message);

/* Sends the queued messages. Returns false if any are left, because the job has gone or its socket is full. */
bool tp_link_flush(tp_link *link);

/* Returns as tp_connection_receive does, and a refusal is an error. So is the loss of the link to the job's machine,
 * which is TP_ERROR_UNREACHABLE. The first message is the HELLO. */
tp_status tp_link_receive(tp_link *link, uint64_t deadline, tp_packet *packet);
