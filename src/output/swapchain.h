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
    bool holding; /* `current` has been acquired, and not presented */
    uint32_t current;
    VkImage images[TP_MAX_SWAPCHAIN_IMAGES];
    VkSemaphore acquired;
    /* One for each image: only acquiring an image again shows that its present is done with the semaphore. */
    VkSemaphore drawn[TP_MAX_SWAPCHAIN_IMAGES];

    /* For tp_swapchain_show_pixels. */
    tp_recorder recorder;
    tp_gpu_buffer upload;
} tp_swapchain;

/* Finish accepts one that is zeroed or half made. */
tp_status tp_swapchain_init(tp_swapchain *swapchain, tp_gpu *gpu, const tp_display *display);
void tp_swapchain_finish(tp_swapchain *swapchain);

/* Makes a swapchain and destroys it, to find out whether the device can. */
tp_status tp_swapchain_try(tp_gpu *gpu, const tp_display *display);

/* Remakes the swapchain if it no longer suits the window. TP_EMPTY while the window has no area. */
tp_status tp_swapchain_fit(tp_swapchain *swapchain, VkExtent2D window_size, bool vsync);

/* Acquires an image, records the copy to it from the corner of a canvas, and adds the submit's semaphores. The canvas
 * is in GENERAL, and has the swapchain's byte order. TP_EMPTY if no image came in time, or the swapchain must be
 * remade. If the commands are never submitted, the next call uses the same image. */
tp_status tp_swapchain_cmd_copy(tp_swapchain *swapchain, VkCommandBuffer cmd, VkImage canvas, tp_points *waits,
                                tp_points *signals);

/* After that submit. TP_EMPTY if the swapchain must be remade, and the picture drawn again. */
tp_status tp_swapchain_present(tp_swapchain *swapchain);

/* Both, for pixels that another device has painted at the swapchain's size and in its byte order. Blocks until they
 * have been copied. */
tp_status tp_swapchain_show_pixels(tp_swapchain *swapchain, const tp_pixels *pixels);

#endif
