/* The publisher's insides. A feed is a channel whose readers are in other processes, and the server thread borrows
 * frames on their behalf. */
#ifndef TP_PUBLISHER_H
#define TP_PUBLISHER_H

#include "feed/protocol.h"

enum { TP_MAX_PEERS = 64 };

typedef struct tp_published_feed {
    char name[TP_MAX_NAME + 1];
    char address[TP_ADDRESS_SIZE];
    int listener;
    atomic_bool wanted; /* a watcher has the newest frame, and waits for the next */
    tp_channel channel;
} tp_published_feed;

/* One watcher's connection. */
typedef struct tp_peer {
    int socket;
    tp_published_feed *feed;
    int reader;   /* of the channel; -1 until its first request */
    bool waiting; /* `request` has not been answered */
    tp_message request;
} tp_peer;

typedef struct tp_cuda_context {
    struct tp_cuda_context *next;
    tp_context *context;
} tp_cuda_context;

struct tp_publisher {
    struct tp_publisher *next;
    bool forked, running;
    int directory;
    int wakeup; /* an eventfd that the server polls */
    int32_t rank;
    pthread_t thread;
    tp_cuda_context *contexts;
    atomic_bool trimming; /* the server knows of spare storage, and will wake by itself to free it */

    /* Guards what follows. It is never held across a wait or a call on a stream. */
    pthread_mutex_t mutex;
    bool stop;
    uint32_t feed_count, peer_count;
    tp_published_feed *feeds[TP_MAX_FEEDS];
    tp_peer peers[TP_MAX_PEERS];
};

/* server.c */

void *tp_publisher_serve(void *publisher);
void tp_publisher_wake(const tp_publisher *publisher);

#endif
