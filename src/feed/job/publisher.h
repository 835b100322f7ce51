/* The publisher's insides. A feed is a channel that reserves, and whose readers are in other processes.
 *
 * Three threads take part. The job's writes frames, and opens and closes feeds. The server answers watchers, borrows
 * frames for them, and allocates the further frames that this takes. A background task frees them again. */
#ifndef TP_PUBLISHER_H
#define TP_PUBLISHER_H

#include "feed/wire/connection.h"
#include "feed/wire/sockets.h"
#include "picture/channel/channel.h"
#include "picture/channel/curve.h"

enum { TP_MAX_PEERS = 64 };

typedef struct tp_published_feed {
    char name[TP_MAX_NAME + 1]; /* first, so that the tree of names can compare feeds as strings */
    uint64_t id, opened_at;
    tp_channel channel;
    _Atomic(tp_curve *) curve;  /* from its first point on; the channel then stays empty */
    _Atomic tp_frame_kind kind; /* of its last frame; or what the call that opened it was for */
    atomic_bool wanted;         /* a watcher has the newest frame, and waits for the next */
    atomic_bool closed;
    atomic_bool failing;         /* the last frame was dropped */
    _Atomic uint32_t max_frames; /* for the watchers that it has */
    _Atomic uint64_t dropped;

    /* The job's thread's. */
    uint64_t calls;
    bool has_frames;

    /* The server's. */
    struct tp_subscriber *subscribers[TP_MAX_WATCHERS]; /* by reader */
    uint64_t grow_at;                                   /* no frame is added sooner */
    uint64_t short_since;                               /* when there was first no room for one; or 0 */
    char shortage[256];

    /* The publisher's mutex guards these. */
    uint32_t users; /* subscribers, and threads that are at work on it; the job's thread does not count */
    char problem[TP_MESSAGE_SIZE];
} tp_published_feed;

/* One watcher of one feed. */
typedef struct tp_subscriber {
    tp_published_feed *feed; /* NULL if the lane is free */
    int reader;
    tp_wire_request request; /* the last one; its memory_ids follow what has been sent since */
    bool waiting;            /* the request has not been answered */
    bool told_current, told_ended;
    uint64_t wanted_at;
    uint64_t drops_told, next_drop_at;
    tp_shader_text *shader; /* that it was last sent, and the hash of that text */
    uint64_t shader_hash;
    tp_storage *points[2]; /* a curve's frames: one for answers, and one that is sent unasked at the end */
    uint64_t closed_at;    /* when the server found that the curve had been closed */

    /* A frame's number stands in this word, which the watcher maps, from its FRAME until either side swaps it for 0.
     * The watcher does so to take the frame, and the server to take it back from a watcher that has stopped. */
    _Atomic uint64_t *offer;
    uint64_t offered, offered_at;
} tp_subscriber;

/* One watcher's connection. */
typedef struct tp_peer {
    tp_connection connection;
    tp_block offers;
    bool listing, listed;
    uint64_t last_listed; /* a feed's id */
    bool has_reply;       /* to a request that made no subscriber; nothing more is read until it is sent */
    tp_message reply;
    tp_subscriber lanes[TP_MAX_LANES];
} tp_peer;

typedef struct tp_cuda_context {
    struct tp_cuda_context *next;
    tp_context *context;
    bool for_curves; /* alone, so Vulkan was not started */
} tp_cuda_context;

struct tp_publisher {
    struct tp_publisher *next;
    bool forked, disabled, running;
    int32_t rank;
    uint64_t budget;               /* UINT64_MAX: the default */
    _Atomic uint64_t points_bytes; /* of the frames that hold many points of a curve */
    tp_directories directories;
    tp_arena arena;
    pthread_t thread;
    atomic_bool stop;
    _Atomic int wakeup;     /* an eventfd that the server polls; -1 until one could be had */
    atomic_bool needs_trim; /* a feed may have memory to give back */
    tp_background_task trimming;
    uint32_t subscriber_count;      /* the server's */
    _Atomic uint64_t watched_until; /* until then, watchers may be why memory is short */

    /* The job's thread's. */
    atomic_bool busy; /* in a call, which a signal handler may have interrupted */
    void *names;      /* a tsearch tree of the open feeds */
    uint32_t open_count;
    tp_cuda_context *contexts;

    /* Held while a file descriptor is opened or closed, so that a fork sees them all. Publishing never takes it, since
     * a driver can spend tens of milliseconds on an export. */
    pthread_mutex_t fd_mutex;
    tp_listener listener;
    uint32_t peer_count;
    tp_peer *peers[TP_MAX_PEERS];

    /* Guards the feeds. It is never held across a system call, a wait or an allocation of frames. */
    pthread_mutex_t mutex;
    uint64_t last_id;
    uint32_t feed_count;
    tp_published_feed *feeds[2 * TP_MAX_FEEDS]; /* by id, with closed ones that are still in use */
};

/* publisher.c */

/* The first feed whose id is at least that, or NULL. It stays until tp_publisher_release_feed. */
tp_published_feed *tp_publisher_retain_feed(tp_publisher *publisher, uint64_t id);
void tp_publisher_release_feed(tp_publisher *publisher, tp_published_feed *feed);

/* The same, but it also frees a closed feed that has no other user, which blocks as tp_storage_destroy does. */
void tp_publisher_release_or_free_feed(tp_publisher *publisher, tp_published_feed *feed);

/* server.c */

/* Opens the socket and the eventfd, unless they are there. A failure is logged once, and costs only the watchers. */
void tp_publisher_listen(tp_publisher *publisher);

void *tp_publisher_serve(void *publisher);
void tp_publisher_wake(const tp_publisher *publisher);

/* lending.c, for the server */

/* Acts on a REQUEST or a LEAVE. An error is the peer's fault. */
tp_status tp_peer_handle(tp_publisher *publisher, tp_peer *peer, const tp_message *message);

void tp_subscriber_leave(tp_publisher *publisher, tp_subscriber *subscriber);

/* Sends the peer what that lane is due, and lowers *wake_at to when it should be called again. Returns as
 * tp_connection_send does. */
tp_status tp_subscriber_serve(tp_publisher *publisher, tp_peer *peer, uint32_t lane, uint64_t *wake_at);

/* Sends the feed's last frame, asked for or not. Its channel has been sealed. */
tp_status tp_subscriber_send_last(tp_publisher *publisher, tp_peer *peer, uint32_t lane);

/* points.c, for the server */

/* Copies the points that a curve's watcher lacks into that slot, and returns as tp_channel_lend does. */
tp_status tp_subscriber_lend_points(tp_publisher *publisher, tp_subscriber *subscriber, uint32_t slot, uint64_t after,
                                    tp_channel_frame *frame, bool *pending);

/* Frees what the watcher has finished with: a frame that held many points, or with `all` any. */
void tp_subscriber_free_points(tp_publisher *publisher, tp_subscriber *subscriber, bool all);

/* budget.c */

/* Fails, with the cause, unless that many more bytes fit the budget. A context of NULL means shared memory. */
tp_status tp_publisher_check_budget(tp_publisher *publisher, tp_context *context, uint64_t bytes);

/* Frees the frames that no watcher needs; or with `all`, every one that a publish can do without. Blocks as
 * tp_storage_destroy does. */
void tp_publisher_trim(tp_publisher *publisher, bool all);

#endif
