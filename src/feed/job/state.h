/* What a publisher's threads share. A feed is a channel that reserves, and whose readers are in other processes.
 *
 * Three threads take part. The job's writes frames, and opens and closes feeds. The server answers watchers, borrows
 * frames for them, and allocates the further frames that this takes. A background task frees them again. */
#pragma once

#include "feed/controls/table.h"
#include "feed/wire/connection.h"
#include "picture/channel/curve.h"
#include "picture/channel/gate.h"

#include <sys/eventfd.h>

enum { TP_MAX_PEERS = 64 };

typedef struct tp_published_feed {
    char name[TP_MAX_NAME + 1]; /* first, so that the tree of names can compare feeds as strings */
    uint64_t id, opened_at;
    tp_channel channel;
    _Atomic(tp_curve *) curve;  /* from its first point on; the channel then stays empty */
    _Atomic tp_frame_kind kind; /* of its last frame; or what the call that opened it was for */
    atomic_bool wanted;         /* a watcher has the newest frame and waits for the next, or follows the curve */
    atomic_bool closed;
    atomic_bool failing;         /* the last frame was dropped */
    atomic_bool owes_last;       /* a watcher is to have its last frame, so closing must not free that yet */
    atomic_bool in_sight;        /* of one of its watchers */
    _Atomic uint32_t max_frames; /* for the watchers that it has */
    _Atomic uint64_t dropped;
    _Atomic uint64_t failed_after; /* the number of its newest frame when it last dropped one */
    _Atomic uint64_t bundle;       /* the id of the first feed that it was published with, or 0 */
    _Atomic uint64_t in_use_until; /* until then it keeps its frame, whatever the budget */
    _Atomic uint64_t given_up;     /* the number of the frame that it has given up; 0 once it has another */

    /* The job's thread's. */
    uint64_t calls;
    bool has_frames;
    uint64_t counted_bytes;                  /* of its largest frame, against the budget */
    struct tp_published_feed *older, *newer; /* of those that have had frames, by when they were last published */

    /* The server's. */
    struct tp_subscriber *subscribers[TP_MAX_WATCHERS]; /* by reader */
    uint64_t grow_at;                                   /* no frame is added sooner */
    uint64_t short_since;                               /* when there was first no room for one; or 0 */
    char shortage[256];

    /* The publisher's mutex guards these. */
    uint32_t users; /* subscribers, and threads that are at work on it; the job's thread does not count */
    char problem[TP_MESSAGE_SIZE];
} tp_published_feed;

typedef struct tp_cuda_context {
    struct tp_cuda_context *next;
    tp_context *context;
    bool for_curves; /* alone, so Vulkan was not started */
} tp_cuda_context;

struct tp_publisher {
    struct tp_publisher *next;
    bool forked, disabled, running;
    int32_t rank;
    uint64_t budget; /* UINT64_MAX: the default */
    uint64_t created_at;
    tp_directories directories;
    tp_arena arena;
    tp_gate gate;
    tp_controls controls;
    pthread_t thread;
    atomic_bool stop, uses_cuda;
    _Atomic int wakeup;     /* an eventfd that the server polls; -1 until one could be had */
    atomic_bool needs_trim; /* a feed may have memory to give back */
    tp_background_task trimming;
    _Atomic uint64_t watched_until; /* until then, watchers may be why memory is short */
    _Atomic uint64_t short_until;   /* until then, a watcher lacks a frame for want of memory */

    /* The server's. */
    uint32_t subscriber_count;
    uint64_t passes;   /* over its peers */
    uint64_t tick_at;  /* when it next sends points */
    uint64_t input_at; /* of the last change to a control */
    bool ending;       /* the job has stopped publishing */

    /* The job's thread's. */
    atomic_bool busy; /* in a call, which a signal handler may have interrupted */
    void *names;      /* a tsearch tree of the open feeds */
    uint32_t open_count;
    tp_published_feed *oldest_feed, *newest_feed;
    uint64_t bundle; /* of the open bundle, from its first frame on */
    tp_cuda_context *contexts;

    /* Held while a file descriptor is opened or closed, so that a fork sees them all. Publishing never takes it, since
     * a driver can spend tens of milliseconds on an export. */
    pthread_mutex_t fd_mutex;
    tp_listener listener;
    uint32_t peer_count;
    struct tp_peer *peers[TP_MAX_PEERS];

    /* Guards the feeds. It is never held across a system call, a wait or an allocation of frames. */
    pthread_mutex_t mutex;
    uint64_t last_id;
    uint32_t feed_count;
    tp_published_feed *feeds[2 * TP_MAX_FEEDS]; /* by id, with closed ones that are still in use */
};

static inline void tp_publisher_wake(const tp_publisher *publisher)
{
    int wakeup = publisher->wakeup;
    if (wakeup >= 0)
        eventfd_write(wakeup, 1);
}
