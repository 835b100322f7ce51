/* What GLFW does not do on Wayland. libwayland-client is opened at run time. */
#pragma once

#include "interop/base/base.h"

typedef struct tp_wayland {
    void *display, *surface; /* NULL on another platform */
    /* No event says that a window is hidden, but a compositor then holds back its frame callbacks. */
    _Atomic(void *) callback;
    _Atomic uint64_t hidden_at; /* when that callback is overdue; 0 until a present has sent its request */
    uint64_t next_request;
} tp_wayland;

/* Both accept NULL handles, and finish a zeroed struct. */
void tp_wayland_init(tp_wayland *wayland, void *display, void *surface);
void tp_wayland_finish(tp_wayland *wayland);

/* Any thread. */
bool tp_wayland_is_lost(const tp_wayland *wayland);
void tp_wayland_wake(const tp_wayland *wayland);

bool tp_wayland_is_hidden(const tp_wayland *wayland);

/* For a change of size, after which a compositor may show nothing until it has an image of the new size. */
void tp_wayland_presume_visible(tp_wayland *wayland);

/* While it dispatches events, GLFW accepts new sizes and scales, and the next present commits them. An image of the old
 * size can then be a protocol error, which ends the connection. So presents and dispatching exclude each other, for all
 * windows, and presents come first. */
void tp_wayland_begin_present(tp_wayland *wayland);
void tp_wayland_end_present(tp_wayland *wayland, bool presented);

/* The first returns false if presents last until the deadline. The second returns whether one is waiting. */
bool tp_wayland_begin_dispatch(uint64_t deadline);
bool tp_wayland_end_dispatch(void);
