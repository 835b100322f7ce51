/* A window's surface, and which Vulkan devices can present to it. */
#pragma once

#include "viewer/output/window.h"

typedef struct tp_display {
    tp_window *window; /* NULL offscreen */
    tp_instance instance;
    VkSurfaceKHR surface;
    tp_physicals *physicals;
    struct {
        const char *cannot; /* why not, as a static phrase; or NULL */
        uint32_t family;
    } presents[TP_MAX_PHYSICAL];
} tp_display;

/* Opens a hidden window, and checks whether each device can present to it. Main thread. With TP_VIEWER_OFFSCREEN it
 * only lists the devices. */
tp_status tp_display_init(tp_display *display, const tp_viewer_desc *desc);
void tp_display_finish(tp_display *display);

/* Whether a swapchain on that device may be a protocol error, which ends the connection and leaves no fallback. Before
 * 545, NVIDIA's driver gives the compositor buffers that another vendor's GPU cannot import. */
bool tp_display_breaks_wayland(const tp_physicals *all, const tp_physical *physical);

/* The format for a swapchain: 8-bit RGBA or BGRA, or VK_FORMAT_UNDEFINED if the device offers neither. */
VkSurfaceFormatKHR tp_display_format(const tp_display *display, VkPhysicalDevice physical);
