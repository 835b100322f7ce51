/* The viewer: a window that shows the newest tensor it was given, drawn by a thread of its own. */
#ifndef TENSORPANE_VIEWER_H
#define TENSORPANE_VIEWER_H

#include "ring.h"

typedef struct tp_viewer tp_viewer;

/* How a tensor reaches the window. */
typedef enum tp_route {
    TP_ROUTE_AUTO = 0, /* as TENSORPANE_ROUTE says (direct, relay or host), else the best that works */
    TP_ROUTE_DIRECT,   /* the tensor's GPU paints and presents */
    TP_ROUTE_RELAY,    /* its transfer queue sends frames through host memory to a device that can present */
    TP_ROUTE_HOST,     /* a CPU tensor */
} tp_route;

/* "auto", "direct", "relay" or "host"; NULL for anything else. Any thread; does not block. */
TP_API const char *tp_route_name(tp_route route);

typedef struct tp_viewer_desc {
    uint32_t struct_size;
    tp_route route;         /* a forced route that cannot work is an error when a tensor is shown */
    uint32_t width, height; /* 0: 1280 by 720 */
    const char *title;      /* UTF-8; NULL: "tensorpane" */
} tp_viewer_desc;

/* Opens a window, or returns TP_ERROR_NO_DISPLAY. It initialises GLFW if need be and never terminates it, and it
 * leaves GLFW's window hints at their defaults. Main thread; blocks until the window exists. */
TP_API tp_status tp_viewer_create(const tp_viewer_desc *desc, tp_viewer **viewer);

/* Main thread; blocks as tp_ring_destroy does. */
TP_API void tp_viewer_destroy(tp_viewer *viewer);

/* Handles the window's events. Returns TP_CLOSED once the user has closed it, and the error if drawing has failed.
 * Main thread; poll does not block, and wait blocks until an event comes or timeout_ms has passed. */
TP_API tp_status tp_viewer_poll(tp_viewer *viewer);
TP_API tp_status tp_viewer_wait(tp_viewer *viewer, uint32_t timeout_ms);

/* Shows a tensor: one kernel and one signal on stream. The window skips frames that it has no time for, and always
 * gets the last. Shape, type and device may change from call to call.
 * One thread at a time, any thread. Waits for nothing, except that the first tensor from a device starts the
 * drivers, and a picture that outgrows its frame allocates. */
TP_API tp_status tp_viewer_show(tp_viewer *viewer, const tp_tensor *tensor, const tp_picture *picture,
                                tp_stream stream);

/* Like tp_viewer_show, but your own kernel writes the pixels. shape is a [height, width] or [height, width, 4]
 * tensor of a type up to 32 bits, whose data is ignored; device_index -1 means device 0. Write that many texels of
 * that type from the corner of tp_frame_image(frame, 0), which may be larger, then call tp_frame_end.
 * Threads and blocking are as for tp_viewer_show. */
TP_API tp_status tp_viewer_begin(tp_viewer *viewer, const tp_tensor *shape, const tp_picture *picture, tp_stream stream,
                                 tp_frame **frame);

/* Whether a frame shown now would be looked at: the window is visible, and due for its next one.
 * Any thread; does not block. */
TP_API bool tp_viewer_wanted(tp_viewer *viewer);

/* Main thread; does not block. */
TP_API tp_status tp_viewer_set_title(tp_viewer *viewer, const char *title);

typedef struct tp_viewer_info {
    uint32_t struct_size;
    tp_route route;           /* of the last tensor shown; AUTO before the first */
    const char *route_reason; /* a sentence that lives as long as the viewer */
    uint64_t frames_shown;    /* frames handed to the viewer */
    uint64_t frames_drawn;    /* different frames that reached the window */
    uint32_t width, height;   /* the window, in pixels */
} tp_viewer_info;

/* Fills in as much of info as info->struct_size has room for. Any thread; does not block. */
TP_API tp_status tp_viewer_get_info(tp_viewer *viewer, tp_viewer_info *info);

#endif
