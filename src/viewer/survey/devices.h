/* The Vulkan devices that a viewer works with. Each is opened when a route first needs it, and if that fails, the route
 * is chosen again without it. Apart from init and finish, any thread may call these. */
#pragma once

#include "interop/share/share.h"
#include "viewer/output/display.h"
#include "viewer/survey/route.h"

/* How the frames from one device reach the viewer. It is valid until tp_devices_finish, and its fields never change. */
typedef struct tp_device_route {
    tp_route_choice decision;
    tp_context *context; /* for the frames' storage */
} tp_device_route;

typedef struct tp_devices {
    tp_display display;
    /* A CPU context on each device, once a route has been opened. `presenter` stays NULL offscreen. */
    _Atomic(tp_context *) painter, presenter;

    /* Guards what follows, and is held while a driver starts. */
    pthread_mutex_t mutex;
    tp_machine machine;
    tp_context *contexts[2 * TP_MAX_PHYSICAL];
    int painter_index;
    struct tp_route_entry *routes;
} tp_devices;

/* Opens the display, with a hidden window unless the flags say TP_VIEWER_OFFSCREEN, and no device yet. The last two are
 * from tp_environment_apply. Main thread, for a window. */
tp_status tp_devices_init(tp_devices *devices, const tp_viewer_desc *desc, bool paint_on_screen);

/* Call it after a failed tp_devices_init too. */
void tp_devices_finish(tp_devices *devices);

/* The route for this process's tensors on a CUDA device, or on the CPU if cuda_index is -1. */
tp_status tp_devices_route_tensor(tp_devices *devices, int cuda_index, tp_stream stream, const tp_device_route **route);

/* The route for frames that another process keeps on the GPU with that UUID. */
tp_status tp_devices_route_gpu(tp_devices *devices, const uint8_t uuid[VK_UUID_SIZE], const tp_device_route **route);

/* Opens a presenter and a painter, unless a route has done so. */
tp_status tp_devices_start(tp_devices *devices);

/* Moves painting to another device, and records `reason` against the current one. Returns false, and changes nothing,
 * if no other device can paint. */
bool tp_devices_drop_painter(tp_devices *devices, const char *reason);
