/* The viewer's insides. */
#ifndef TP_VIEWER_H
#define TP_VIEWER_H

#include "viewer/presenter.h"
#include "viewer/route.h"

/* The way from one device's tensors to the window. */
typedef struct tp_lane {
    struct tp_lane *next;
    tp_viewer *viewer;
    int cuda_index; /* -1: the CPU */
    tp_decision decision;
    tp_ring *ring;
    tp_source *source;
} tp_lane;

struct tp_viewer {
    tp_display display;
    tp_board board;
    tp_route forced;

    /* Made for the first tensor, by the thread that shows it. */
    const tp_physical *drawer;
    tp_context *context; /* for CPU tensors, on the drawer */
    tp_presenter *presenter;
    tp_lane *lanes;

    _Atomic(tp_lane *) last_lane;
    _Atomic uint64_t frames_shown;
    _Atomic uint64_t shown_at;
    _Atomic uint64_t period; /* between frames that are wanted; 0 while none is */
};

#endif
