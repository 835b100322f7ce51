/* Deciding how tensors on one device reach a window. */
#ifndef TP_ROUTE_H
#define TP_ROUTE_H

#include "output/display.h"

#include <tensorpane/viewer.h>

typedef struct tp_decision {
    tp_route route;
    const tp_physical *draw_device; /* paints and presents */
    char reason[TP_MESSAGE_SIZE];
} tp_decision;

/* Checks a caller's route, and lets TENSORPANE_ROUTE stand in for AUTO. */
tp_status tp_route_resolve(tp_route *route);

/* Decides for a CUDA device, or for the CPU if cuda_index is -1. draw_device is NULL while the window has none yet. */
tp_status tp_route_decide(const tp_display *display, const tp_physical *draw_device, int cuda_index, tp_route forced,
                          tp_decision *decision);

#endif
