/* What GLFW does not do on X11. libxcb and libX11 are opened at run time. */
#pragma once

#include "interop/vulkan/instance.h"

#include <setjmp.h>

/* A second connection to the X server, for presenting. A software driver sends each frame over its surface's
 * connection, and on GLFW's connection that would delay every poll for events. */
typedef struct tp_x11 {
    void *library;
    void *connection;
    bool has_glx;
} tp_x11;

/* False if there is no libxcb or no server. */
bool tp_x11_init(tp_x11 *x11);
void tp_x11_finish(tp_x11 *x11);

tp_status tp_x11_create_surface(const tp_x11 *x11, const tp_instance *instance, uint32_t window, VkSurfaceKHR *surface);

/* Whether this connection or GLFW's has failed. x11 may be zeroed. Any thread. */
bool tp_x11_is_lost(const tp_x11 *x11);

/* When its server dies, Xlib calls a handler and then exit. A function that begins with TP_X11_GUARD returns the
 * macro's argument instead. GLFW's state is then unknown, so every guarded function does that at once from then on.
 * Outside such functions, and on other threads, the program's own handler runs as ever. */
typedef struct tp_x11_guard {
    jmp_buf escape;
    struct tp_x11_guard *outer;
} tp_x11_guard;

bool tp_x11_guard_init(tp_x11_guard *guard);
void tp_x11_guard_finish(tp_x11_guard *guard);

#define TP_X11_GUARD(...)                                                                                              \
    tp_x11_guard guard_ __attribute__((cleanup(tp_x11_guard_finish)));                                                 \
    if (!tp_x11_guard_init(&guard_))                                                                                   \
        return __VA_ARGS__;                                                                                            \
    if (setjmp(guard_.escape))                                                                                         \
    return __VA_ARGS__
