/* Where an example's frames end up: its own GLFW window and swapchain, or an image where no window can open. */
#ifndef SCREEN_H
#define SCREEN_H

#include "flags.h"
#include "host.h"

enum { SCREEN_MOST_IMAGES = 16 };

typedef struct screen {
    host vk;
    const flags *flags;
    uint32_t frame; /* how many have been presented */

    struct GLFWwindow *window; /* NULL: offscreen */
    VkSurfaceKHR surface;
    VkSwapchainKHR swapchain;
    bool stale;
    VkExtent2D size;
    uint32_t current;
    VkImage images[SCREEN_MOST_IMAGES];
    VkSemaphore drawn[SCREEN_MOST_IMAGES], acquired[HOST_IN_FLIGHT];
} screen;

#define SCREEN_FORMAT VK_FORMAT_B8G8R8A8_UNORM

/* Makes the host too, since the window decides which extensions that needs. */
void screen_init(screen *self, const flags *options, const char *title);
void screen_finish(screen *self);

/* False once the window is closed, or the frames asked for are done. */
bool screen_running(screen *self);

/* The image that this batch must fill. It is in GENERAL, of self->size, and can be copied to. */
VkImage screen_acquire(screen *self, host_batch *batch);

/* Fills it with the whole of an image in GENERAL. */
void screen_blit(screen *self, host_batch *batch, VkImage image, VkExtent2D size);

/* Submits the batch, and presents. The last frame is saved if --out asks for that. */
void screen_present(screen *self, host_batch *batch);

#endif
