/* The viewer's insides. */
#ifndef TP_VIEWER_H
#define TP_VIEWER_H

#include "scene/input.h"
#include "survey/route.h"
#include "viewer/presenter.h"

/* The way from one device's tensors to the window. */
typedef struct tp_device_route {
    struct tp_device_route *next;
    int cuda_index; /* -1: the CPU */
    tp_decision decision;
    tp_context *context;
} tp_device_route;

/* A pane's ring for one device. */
typedef struct tp_pane_ring {
    struct tp_pane_ring *next;
    tp_viewer *viewer;
    uint32_t pane;
    const tp_device_route *route;
    tp_ring *ring;
    tp_source *source;
} tp_pane_ring;

typedef struct tp_watch tp_watch;

struct tp_viewer {
    tp_display display;
    tp_draw_state state;
    tp_route forced;
    tp_input input;
    bool closed, toggle_full_screen;

    /* Made when they are first needed, with start_mutex held. */
    pthread_mutex_t start_mutex;
    const tp_physical *draw_device;
    tp_context *context; /* for CPU tensors, on draw_device */
    tp_presenter *presenter;

    /* The showing thread's. */
    tp_device_route *routes;
    tp_pane_ring *pane_rings;
    bool recording;
    uint64_t recorded[TP_MAX_PANES]; /* each mailbox's count at the last video frame */
    tp_watch *watch;

    _Atomic(const tp_device_route *) last_route;
    _Atomic uint64_t shown_at;
    _Atomic uint64_t period; /* nanoseconds between frames that are wanted; 0 while none is */
};

/* watch.c. The thread stops before the presenter does, and the sources go after it. Both accept NULL. */

void tp_watch_stop(tp_watch *watch);
void tp_watch_destroy(tp_watch *watch);

/* show.c */

/* Starts the presenter, unless it is running, on `preferred` if that can present. preferred may be NULL. */
tp_status tp_viewer_start(tp_viewer *viewer, const tp_physical *preferred);

/* Destroys the pane rings and the routes, once the presenter has gone. */
void tp_viewer_close_routes(tp_viewer *viewer);

/* recording.c */

/* Call before writing to a pane. If the video does not have that pane's last frame yet, this ends a video frame. */
tp_status tp_viewer_record_pane(tp_viewer *viewer, uint32_t pane);

#endif
