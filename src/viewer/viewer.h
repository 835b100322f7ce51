/* The viewer's insides. */
#ifndef TP_VIEWER_H
#define TP_VIEWER_H

#include "viewer/input.h"
#include "viewer/presenter.h"
#include "viewer/route.h"

/* The way from one device's tensors to the window. */
typedef struct tp_lane {
    struct tp_lane *next;
    int cuda_index; /* -1: the CPU */
    tp_decision decision;
    tp_context *context;
} tp_lane;

/* A pane's ring on one lane. */
typedef struct tp_inlet {
    struct tp_inlet *next;
    tp_viewer *viewer;
    uint32_t pane;
    const tp_lane *lane;
    tp_ring *ring;
    tp_source *source;
} tp_inlet;

typedef struct tp_watch tp_watch;

struct tp_viewer {
    tp_display display;
    tp_board board;
    tp_route forced;
    tp_input input;
    bool closed, toggle_full_screen;

    /* Made when they are first needed, with start_mutex held. */
    pthread_mutex_t start_mutex;
    const tp_physical *drawer;
    tp_context *context; /* for CPU tensors, on the drawer */
    tp_presenter *presenter;

    /* The showing thread's. */
    tp_lane *lanes;
    tp_inlet *inlets;
    bool recording;
    tp_watch *watch;

    _Atomic(const tp_lane *) last_lane;
    _Atomic uint64_t shown_at;
    _Atomic uint64_t period; /* nanoseconds between frames that are wanted; 0 while none is */
};

/* watch.c. The thread stops before the presenter does, and the sources go after it. Both accept NULL. */

void tp_watch_stop(tp_watch *watch);
void tp_watch_destroy(tp_watch *watch);

/* show.c */

/* Starts the presenter, unless it is running, on `wished` if that can present. wished may be NULL. */
tp_status tp_viewer_start(tp_viewer *viewer, const tp_physical *wished);

/* Destroys the inlets and the lanes, once the presenter has gone. */
void tp_viewer_close_lanes(tp_viewer *viewer);

/* Blocks until a pane's frames so far have been drawn, or the recording has stopped. */
tp_status tp_viewer_await_recorded(tp_viewer *viewer, uint32_t pane);

#endif
