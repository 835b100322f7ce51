/* The environment variables that a viewer obeys. The survey checks them too. */
#ifndef TP_ENVIRONMENT_H
#define TP_ENVIRONMENT_H

#include "interop/base/base.h"

#include <tensorpane/viewer.h>

/* Checks a caller's route, and lets TENSORPANE_ROUTE stand in for AUTO. */
tp_status tp_route_resolve(tp_route *route);

/* Reads TENSORPANE_PAINT. */
tp_status tp_route_read_paint(bool *on_screen);

/* Checks a caller's frame rate, and lets TENSORPANE_FPS stand in for 0. */
tp_status tp_max_fps_resolve(double *max_fps);

#endif
