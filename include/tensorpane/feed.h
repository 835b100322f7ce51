/* Feeds: a job publishes named tensors, and watchers in other processes attach and leave at any time. A job never
 * waits for a watcher while it runs. docs/internals/feed-protocol.md has the protocol, and what it trusts. */
#ifndef TENSORPANE_FEED_H
#define TENSORPANE_FEED_H

#include "viewer.h"

#define TP_MAX_FEEDS 4096 /* of one publisher */
#define TP_MAX_WATCHERS 7 /* of one feed */
#define TP_MAX_REMOTES 64 /* other machines, of one tp_remotes */

/* Publishing --------------------------------------------------------------------------------------------------- */

/* One thread at a time may use a publisher. In a forked child it is closed: publishing fails, nothing is wanted, and
 * destroying it does nothing. A call from a signal handler that has interrupted another call does nothing. */
typedef struct tp_publisher tp_publisher;

/* Starts the thread that answers watchers. If it can make no socket, it logs that and keeps trying. Reads the variable
 * TENSORPANE_MEMORY, and a rank from RANK, OMPI_COMM_WORLD_RANK or SLURM_PROCID; with TENSORPANE_DISABLE=1 it starts
 * nothing, and every call on it does nothing. Any thread; does not start a driver. */
TP_API tp_status tp_publisher_create(tp_publisher **publisher);

/* Watchers are sent the curves and the last frames, and keep them. Blocks as tp_ring_destroy does, and while a running
 * watcher is still reading those: see docs/viewing/feeds.md. */
TP_API void tp_publisher_destroy(tp_publisher *publisher);

/* Makes a tensor the newest frame of a feed, which keeps it for watchers that come later: one kernel and one signal
 * on stream. The name is 1 to TP_MAX_NAME bytes of any text. A watcher never makes it fail: if the frames that watchers
 * hold leave no memory, the frame is dropped, as by tp_publisher_report_drop. Blocks as tp_viewer_show does. */
TP_API tp_status tp_publish(tp_publisher *publisher, const char *name, const tp_tensor *tensor,
                            const tp_picture *picture, tp_stream stream);

/* The same for a plot, as tp_viewer_plot describes. A curve keeps its points whether or not anyone is watching. */
TP_API tp_status tp_publish_plot(tp_publisher *publisher, const char *name, const tp_tensor *tensor, const double *step,
                                 tp_stream stream);

/* The same two, with the step in a tensor of one element, or NULL. One on the tensor's CUDA device is read on stream,
 * with no wait; if it is not finite, the calls are counted instead. */
TP_API tp_status tp_publish_at(tp_publisher *publisher, const char *name, const tp_tensor *tensor,
                               const tp_picture *picture, const tp_tensor *step, tp_stream stream);
TP_API tp_status tp_publish_plot_at(tp_publisher *publisher, const char *name, const tp_tensor *tensor,
                                    const tp_tensor *step, tp_stream stream);

/* In all four, stream may be capturing a CUDA graph, in any mode. Then each replay publishes, and the call itself does
 * not. Without a step the replays are counted, and a step on the host is TP_ERROR_STATE. The graph may outlive the feed
 * and the publisher, after which it publishes nothing. Once a call has been captured or has had its step on the device,
 * tp_publisher_destroy waits for all work in the primary and the current context, so neither may be capturing then. */

/* The pictures and lines that are published between these two calls are a bundle, as tp_viewer_begin_bundle describes.
 * Neither call blocks. */
TP_API void tp_publisher_begin_bundle(tp_publisher *publisher);
TP_API void tp_publisher_end_bundle(tp_publisher *publisher);

/* For a job that goes on after a frame could not be published. The feed counts it, its panes show the cause until the
 * next frame, and the log gets a warning, once for each feed and cause. publisher may be NULL, which leaves the log.
 * Does not block. */
TP_API void tp_publisher_report_drop(tp_publisher *publisher, const char *name, const char *cause);

/* Ends the feed of that name, if there is one, or with NULL every feed. Its panes go, and its memory is freed; a frame
 * that a watcher holds is freed when it lets go. The name may be used again. Blocks as tp_ring_destroy does. */
TP_API tp_status tp_publisher_close_feed(tp_publisher *publisher, const char *name);

/* Whether a watcher is waiting for a frame of that feed, or follows its curve. The first question opens the feed, so
 * that one can attach; later ones make no system call. */
TP_API bool tp_publisher_wanted(tp_publisher *publisher, const char *name);

/* Other machines ----------------------------------------------------------------------------------------------- */

/* Links to other machines, for tp_feed_filter. docs/viewing/remote.md has the details. */
typedef struct tp_remotes tp_remotes;

/* For each of `vias`, which ends with NULL, runs `VIA PROGRAM pipe` through sh, and again whenever that ends. A via is
 * a command such as "ssh node2". program is the path of the tensorpane command over there, with nothing in it that a
 * shell acts on; NULL means "tensorpane". Any thread; does not wait for the links. */
TP_API tp_status tp_remotes_create(const char *const *vias, const char *program, tp_remotes **remotes);

/* Ends the commands. Viewers and feeds that still use them see their links as lost. Blocks for up to three seconds. */
TP_API void tp_remotes_destroy(tp_remotes *remotes);

/* The far end of a link, which is all that `tensorpane pipe` does: serves this user's feeds to the watcher on those
 * file descriptors. Blocks until the watcher closes them, or fails if it is silent for 30 seconds. Ignore SIGPIPE
 * first. Starts Vulkan only for a frame that is on a GPU. */
TP_API tp_status tp_pipe_serve(int input, int output);

/* Watching ----------------------------------------------------------------------------------------------------- */

enum {
    TP_FILTER_RANK = 1 << 0,        /* rank is set */
    TP_FILTER_DESCENDANTS = 1 << 1, /* pid also matches the processes below it, such as a data loader's workers */
    TP_FILTER_KEEP_CLOSED = 1 << 2, /* for tp_viewer_watch: a feed that is closed keeps its pane, with its last frame */
};

/* Which of this user's feeds. Zero matches them all. */
typedef struct tp_feed_filter {
    uint32_t struct_size TP_SIZE_OF(tp_feed_filter);
    uint32_t flags;
    int32_t pid;
    int32_t rank;
    const char *const *names; /* ends with NULL; one that ends in a slash takes all that start with it */
    tp_remotes *remotes;      /* machines to look on besides this one; not with TP_FILTER_DESCENDANTS */
} tp_feed_filter;

/* The library owns this struct, and may add fields at its end. */
typedef struct tp_feed_info {
    const char *address; /* for tp_feed_attach; of another machine's feed, good while its tp_remotes lives */
    const char *name;
    const char *contents; /* such as "[3, 480, 640] f32 on CUDA"; NULL before the first frame */
    int32_t pid;
    int32_t rank;           /* -1 if the job has none */
    uint64_t frames, bytes; /* that it holds in the job */
    uint64_t dropped;
    const char *problem; /* why its last frame was dropped; NULL if it was not */
    const char *host;
    uint32_t is_plot; /* 1 for a curve or a line */
    uint32_t reserved;
} tp_feed_info;

/* Calls visit for each feed, in the order of rank, host, pid and name. One that does not answer, or is of another
 * version, is logged and left out. Any thread; blocks for up to two seconds. With remotes that is five, after up to a
 * minute for their links to start; if one is down, it visits the other feeds and returns TP_ERROR_UNREACHABLE. */
TP_API tp_status tp_feed_list(const tp_feed_filter *filter, void (*visit)(void *user, const tp_feed_info *feed),
                              void *user);

/* Gives each feed that matches, now or later, a pane of the window, in the order in which they were opened. A viewer
 * either watches or is shown tensors. Main thread; blocks while the driver starts. */
TP_API tp_status tp_viewer_watch(tp_viewer *viewer, const tp_feed_filter *filter);

/* A watcher with no window. One thread at a time may use it. */
typedef struct tp_feed tp_feed;

/* Block for up to two seconds, or five for another machine's feed. */
TP_API tp_status tp_feed_attach(const char *address, tp_feed **feed);
TP_API void tp_feed_destroy(tp_feed *feed);

/* Moves on to a newer frame, and gives the size of its picture, which for a plot is 0 by 0. A curve's frame is all its
 * points so far, thinned beyond a million. Blocks for up to timeout_ms, then returns TP_EMPTY. Returns TP_CLOSED if the
 * feed or its job has ended, and TP_ERROR_MEMORY if the job has no room to lend a frame. In each case the last frame
 * stays. From another machine, a frame that has begun to arrive is waited for beyond timeout_ms, and a link that fails
 * is TP_ERROR_UNREACHABLE; then attach again. */
TP_API tp_status tp_feed_next(tp_feed *feed, uint32_t timeout_ms, uint32_t *width, uint32_t *height);

/* Makes the next tp_feed_next pass over the frame that the feed has, and wait for the job to publish another.
 * TP_ERROR_STATE if the last tp_feed_next timed out, as its request still stands. Does not block. */
TP_API tp_status tp_feed_skip(tp_feed *feed);

/* Paints that frame as tp_painter_render would. Blocks until the pixels are there. A plot is TP_ERROR_UNSUPPORTED:
 * only a viewer draws those. */
TP_API tp_status tp_feed_render(tp_feed *feed, uint8_t *rgba, size_t bytes);

/* Gives that frame's exact values, as a contiguous CPU tensor of the shape that was published. TP_BF16 and the 8-bit
 * floats come as TP_F32, and a plot as [n, 2] of TP_F64: each step or index, and its value. The feed owns the data,
 * until the next such call. Masked elements have their values too. Blocks until they are there. */
TP_API tp_status tp_feed_read(tp_feed *feed, tp_tensor *tensor);

/* Copies that frame with its mask, layers and options, as a snapshot of one pane that has no name and no job. Its
 * problem says if the job had dropped a later frame. Blocks until they are there. */
TP_API tp_status tp_feed_snapshot(tp_feed *feed, tp_snapshot **snapshot);

#endif
