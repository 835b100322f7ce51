/* The publisher's insides. A feed is a LATEST ring whose readers are in other processes. The server thread reads for
 * them: it lends out only frames that have finished, so neither side ever waits on the other's semaphore. */
#ifndef TP_PUBLISHER_H
#define TP_PUBLISHER_H

#include "feed/protocol.h"

enum {
    TP_MOST_PEERS = 64,
    TP_LEAST_FEED_DEPTH = 2, /* a frame to keep and one to write; each watcher adds the two that it may hold */
};

/* A frame's pixels: an exportable image, or shared memory. */
typedef struct tp_store {
    struct tp_store *next; /* once it is retired */
    uint64_t id;
    uint64_t last_frame; /* that was written to it */
    tp_image *image;
    int fd;
    tp_image_face face;
    size_t bytes;
} tp_store;

typedef struct tp_published_feed {
    char name[TP_MAX_NAME + 1];
    char address[TP_ADDRESS_SIZE];
    int listener;
    atomic_bool wanted;

    /* The publishing thread changes these, with the mutex held. */
    tp_timeline *timeline; /* the number of the last CUDA frame to finish */
    uint64_t written, last_on_cuda, stream_id;
    uint32_t depth;
    tp_latest_word words[TP_MAX_DEPTH];
    tp_store *stores[TP_MAX_DEPTH];
    tp_frame_note notes[TP_MAX_DEPTH], last_note;
    tp_store *retired;

    uint32_t readers; /* a bit for each that is taken */
    bool starved;     /* a watcher went without for lack of a slot */
} tp_published_feed;

typedef struct tp_peer {
    int socket;
    tp_published_feed *published_feed;
    int reader;   /* -1 until its first request */
    bool waiting; /* for an answer to this: */
    tp_message request;
} tp_peer;

typedef struct tp_cuda_lane {
    struct tp_cuda_lane *next;
    tp_context *context;
} tp_cuda_lane;

struct tp_publisher {
    struct tp_publisher *next;
    bool forked, running;
    int directory, bell; /* the bell, an eventfd, wakes the server */
    int32_t rank;
    pthread_t thread;
    tp_background_task freeing; /* the server's */
    tp_backend *host;
    tp_cuda_lane *lanes;
    uint64_t stores_made;

    /* Guards what follows, and the published feeds. It is never held across a wait or a call on a stream. */
    pthread_mutex_t mutex;
    bool stop;
    uint32_t published_feed_count, peer_count;
    tp_published_feed *published_feeds[TP_MAX_FEEDS];
    tp_peer peers[TP_MOST_PEERS];
};

/* published_feed.c */

tp_status tp_published_feed_write(tp_publisher *publisher, tp_published_feed *published_feed, tp_context *context,
                                  const tp_tiling *tiling, const tp_tensor *tensor, tp_stream stream);

/* The number up to which its frames have finished, with the mutex held. */
uint64_t tp_published_feed_finished(const tp_published_feed *published_feed);

/* A new fd for a store's memory, or -1. */
int tp_store_export(const tp_store *store);
/* Destroys a store, which may be NULL, and those that follow it. */
void tp_store_destroy(tp_store *store);

/* Waits for its stream, and frees its frames. */
void tp_published_feed_destroy(tp_published_feed *published_feed);

/* server.c */

void *tp_publisher_serve(void *publisher);
void tp_publisher_ring_bell(const tp_publisher *publisher);

#endif
