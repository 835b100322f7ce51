/* Choosing which device paints a viewer's frames and which presents them, as a pure function of tp_machine. */
#pragma once

#include "interop/vulkan/instance.h"

#include <tensorpane/viewer.h>

/* A device is an index into tp_machine.physicals, or one of these. */
enum {
    TP_NO_DEVICE = -1,
    TP_CPU = -2,
    TP_CUDA_ONLY = -3, /* a CUDA device that is no Vulkan device */
    /* Added to an index: a second VkDevice on the same hardware, so that a forced relay has two to copy between. */
    TP_SECOND_DEVICE = TP_MAX_PHYSICAL,
};

/* Everything that the choice depends on. */
typedef struct tp_machine {
    const tp_physicals *physicals;
    const char *cannot_present[TP_MAX_PHYSICAL]; /* why not, as a static phrase; or NULL */
    const char *cannot_paint[TP_MAX_PHYSICAL];
    bool offscreen;       /* nothing is presented, and `presenter` is only the fallback painter */
    bool paint_on_screen; /* TENSORPANE_PAINT=screen */
    tp_route forced;
    /* What earlier choices have fixed, or TP_NO_DEVICE: the swapchain's device, and the first GPU that paints its own
     * tensors. */
    int presenter, painter;
} tp_machine;

typedef struct tp_route_choice {
    tp_route route;
    int holder; /* the device that has the frames' storage */
    int painter, presenter;
    bool pins_painter; /* later tensors must come to this painter */
    char reason[TP_MESSAGE_SIZE];
} tp_route_choice;

/* Chooses for a tensor on that GPU, on TP_CPU or on TP_CUDA_ONLY. With TP_NO_DEVICE it chooses for a viewer that has no
 * tensor yet. */
tp_status tp_route_choose(const tp_machine *machine, int tensor_device, tp_route_choice *decision);
