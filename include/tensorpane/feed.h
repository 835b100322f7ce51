/* Feeds: a job publishes named tensors, and watchers in other processes attach and leave at any time. Nothing that a
 * watcher does can hold the job up. docs/feeds.md has the protocol, and what it trusts. */
#ifndef TENSORPANE_FEED_H
#define TENSORPANE_FEED_H

#include "viewer.h"

#define TP_MAX_FEEDS 256  /* of one publisher */
#define TP_MAX_WATCHERS 7 /* of one feed */

/* Publishing --------------------------------------------------------------------------------------------------- */

/* One thread at a time may use a publisher. In a forked child it is closed: publishing fails, nothing is wanted, and
 * destroying it does nothing. */
typedef struct tp_publisher tp_publisher;

/* Starts the thread that answers watchers. Reads the variable RANK. Any thread; does not start a driver. */
TP_API tp_status tp_publisher_create(tp_publisher **publisher);

/* Watchers keep the frame that they have. Blocks as tp_ring_destroy does. */
TP_API void tp_publisher_destroy(tp_publisher *publisher);

/* Makes a tensor the newest frame of a feed, which keeps it for watchers that come later: one kernel and one signal
 * on stream. The name is 1 to TP_MAX_NAME bytes of any text. Blocks as tp_viewer_show does. */
TP_API tp_status tp_publish(tp_publisher *publisher, const char *name, const tp_tensor *tensor,
                            const tp_picture *picture, tp_stream stream);

/* Whether a watcher is waiting for a frame of that feed. The first question opens the feed, so that one can attach;
 * later ones make no system call. */
TP_API bool tp_publisher_wanted(tp_publisher *publisher, const char *name);

/* Watching ----------------------------------------------------------------------------------------------------- */

enum { TP_FILTER_RANK = 1 << 0 }; /* rank is set */

/* Which of this user's feeds. Zero matches them all. */
typedef struct tp_feed_filter {
    uint32_t struct_size;
    uint32_t flags;
    int32_t pid;
    int32_t rank;
    const char *const *names; /* ends with NULL */
} tp_feed_filter;

/* The library owns this struct, and may add fields at its end. */
typedef struct tp_feed_info {
    const char *address; /* for tp_feed_attach */
    const char *name;
    const char *contents; /* such as "[3, 480, 640] f32 on CUDA"; NULL before the first frame */
    int32_t pid;
    int32_t rank; /* -1 if the job has no RANK */
} tp_feed_info;

/* Calls visit for each feed, in the order of rank, pid and name. One that does not answer, or is of another version,
 * is logged and left out. Any thread; blocks for up to two seconds. */
TP_API tp_status tp_feed_list(const tp_feed_filter *filter, void (*visit)(void *user, const tp_feed_info *feed),
                              void *user);

/* Gives each feed that matches, now or later, a pane of the window. A viewer either watches or is shown tensors.
 * Main thread; blocks while the driver starts. */
TP_API tp_status tp_viewer_watch(tp_viewer *viewer, const tp_feed_filter *filter);

/* A watcher with no window. One thread at a time may use it. */
typedef struct tp_feed tp_feed;

/* Block for up to two seconds. */
TP_API tp_status tp_feed_attach(const char *address, tp_feed **feed);
TP_API void tp_feed_destroy(tp_feed *feed);

/* Moves on to a newer frame, and gives the size of its picture. Blocks for up to timeout_ms, then returns TP_EMPTY;
 * TP_CLOSED if the producer has gone. Either way the last frame stays. */
TP_API tp_status tp_feed_next(tp_feed *feed, uint32_t timeout_ms, uint32_t *width, uint32_t *height);

/* Paints that frame as tp_painter_render would. Blocks until the pixels are there. */
TP_API tp_status tp_feed_render(tp_feed *feed, uint8_t *rgba, size_t bytes);

#endif
