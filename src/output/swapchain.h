/* A swapchain that follows its window. One thread uses it, with one frame in flight. */
#ifndef TP_SWAPCHAIN_H
#define TP_SWAPCHAIN_H

#include "output/display.h"
#include "vulkan/gpu.h"

enum { TP_MAX_SWAPCHAIN_IMAGES = 16 };

typedef struct tp_swapchain {
    tp_gpu *gpu;
    const tp_display *display;
    VkSurfaceFormatKHR format;
    VkSwapchainKHR handle;
    VkExtent2D size;
    VkExtent2D window_size; /* that it was made for, which the surface may have overruled */
    bool vsync;
    bool stale;
    uint32_t current;
    VkImage images[TP_MAX_SWAPCHAIN_IMAGES];
    VkSemaphore acquired;
    /* One for each image: only acquiring an image again shows that its present is done with the semaphore. */
    VkSemaphore drawn[TP_MAX_SWAPCHAIN_IMAGES];
} tp_swapchain;

tp_status tp_swapchain_init(tp_swapchain *swapchain, tp_gpu *gpu, const tp_display *display);
void tp_swapchain_finish(tp_swapchain *swapchain);

/* Makes a Vulkan device to draw with, as tp_display_choose picks it. Some drivers agree to present until they are asked
 * for a swapchain, so it tries one, and a device that fails is marked in the display and passed over. */
tp_status tp_swapchain_find_gpu(tp_display *display, const tp_physical *preferred, const tp_physical **chosen,
                                tp_gpu **gpu);

/* Remakes the swapchain if it no longer suits the window. TP_EMPTY while the window has no area. */
tp_status tp_swapchain_fit(tp_swapchain *swapchain, VkExtent2D window_size, bool vsync);

/* Takes an image, which must then be drawn and presented. TP_EMPTY if none came in time, or if it must be remade. */
tp_status tp_swapchain_acquire(tp_swapchain *swapchain);

/* Records the copy from the corner of a canvas, in GENERAL and in the swapchain's byte order, and adds the submit's
 * semaphores. */
void tp_swapchain_cmd_copy(tp_swapchain *swapchain, VkCommandBuffer cmd, VkImage canvas, tp_points *waits,
                           tp_points *signals);

/* TP_EMPTY if the swapchain must be remade, and the picture drawn again. */
tp_status tp_swapchain_present(tp_swapchain *swapchain);

#endif
