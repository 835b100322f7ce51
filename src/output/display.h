/* A window's surface, and which Vulkan devices can present to it. */
#ifndef TP_DISPLAY_H
#define TP_DISPLAY_H

#include "output/window.h"

typedef struct tp_display {
    tp_window *window;
    tp_instance instance;
    VkSurfaceKHR surface;
    tp_physicals *physicals;
    bool avoid_nvidia; /* set for a forced relay, which is the way around a broken NVIDIA swapchain */
    struct {
        const char *cannot; /* why not, as a static phrase; or NULL */
        uint32_t family;
    } presents[TP_MAX_PHYSICAL];
} tp_display;

/* Opens a hidden window, and asks every device. Main thread. */
tp_status tp_display_init(tp_display *display, uint32_t width, uint32_t height, const char *title);
void tp_display_finish(tp_display *display);

/* The format for a swapchain: 8-bit RGBA or BGRA, or VK_FORMAT_UNDEFINED if the device offers neither. */
VkSurfaceFormatKHR tp_display_format(const tp_display *display, VkPhysicalDevice physical);

/* Why one of the display's devices cannot present, or NULL. */
static inline const char *tp_display_objection(const tp_display *display, const tp_physical *physical)
{
    return display->presents[physical - display->physicals->devices].cannot;
}

/* The device to draw with: `preferred`, which may be NULL, if it can present, and else the fastest that can.
 * With avoid_nvidia, any other vendor's comes first. */
tp_status tp_display_choose(const tp_display *display, const tp_physical *preferred, const tp_physical **chosen);

#endif
