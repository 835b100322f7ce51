/* A second connection to the X server, for presenting. A software driver sends each frame over its surface's
 * connection, and on GLFW's connection that would delay every poll for events. libxcb is opened at run time. */
#ifndef TP_X11_H
#define TP_X11_H

#include "vulkan/instance.h"

typedef struct tp_x11 {
    void *library;
    void *connection;
    bool has_glx;
} tp_x11;

/* False if there is no libxcb or no server. */
bool tp_x11_init(tp_x11 *x11);
void tp_x11_finish(tp_x11 *x11);

tp_status tp_x11_create_surface(const tp_x11 *x11, const tp_instance *instance, uint32_t window, VkSurfaceKHR *surface);

#endif
