/* A swapchain that follows its window. One thread uses it, with one frame in flight. */
#pragma once

#include "interop/vulkan/gpu.h"
#include "viewer/output/display.h"

enum { TP_MAX_SWAPCHAIN_IMAGES = 16 };

typedef struct tp_swapchain {
    tp_gpu *gpu;
    const tp_display *display;
    VkSurfaceFormatKHR format;
    VkSwapchainKHR handle;
    VkExtent2D size;
    tp_size window_size; /* the size that was asked for, which the surface may have overruled */
    bool vsync;
    bool stale;
    bool image_acquired; /* `current` has been acquired, and not presented */
    uint32_t current;
    VkImage images[TP_MAX_SWAPCHAIN_IMAGES];
    VkSemaphore acquired;
    /* One for each image: only acquiring an image again shows that its present is done with the semaphore. */
    VkSemaphore drawn[TP_MAX_SWAPCHAIN_IMAGES];

    /* For tp_swapchain_show_pixels. */
    tp_recorder recorder;
    tp_gpu_buffer upload;
} tp_swapchain;

/* tp_swapchain_finish accepts a zeroed or half-made swapchain. */
tp_status tp_swapchain_init(tp_swapchain *swapchain, tp_gpu *gpu, const tp_display *display);
void tp_swapchain_finish(tp_swapchain *swapchain);

/* Creates a swapchain and destroys it, to find out whether the device can present to the display. */
tp_status tp_swapchain_probe(tp_gpu *gpu, const tp_display *display);

/* Remakes the swapchain if it no longer suits the window. TP_EMPTY while the window has no area. */
tp_status tp_swapchain_fit(tp_swapchain *swapchain, tp_size window_size, bool vsync);

/* Acquires an image, records the copy to it from the corner of a canvas, and adds the submit's semaphores. The canvas
 * is in GENERAL, and has the swapchain's byte order. TP_EMPTY if no image came in time, or the swapchain must be
 * remade. If the commands are never submitted, the next call uses the same image. */
tp_status tp_swapchain_cmd_copy(tp_swapchain *swapchain, VkCommandBuffer cmd, VkImage canvas, tp_points *waits,
                                tp_points *signals);

/* Presents, after the copy is submitted. TP_EMPTY if the swapchain must be remade, and the picture drawn again. */
tp_status tp_swapchain_present(tp_swapchain *swapchain);

/* Copies and presents pixels that another device has painted, at the swapchain's size and in its byte order. Blocks
 * until they have been copied. */
tp_status tp_swapchain_show_pixels(tp_swapchain *swapchain, const tp_pixels *pixels);
