/* For a renderer: tensorpane.h, interop.h, and the painter in your command buffers. canvas.h adds zoom and readouts.
 *
 * The painter needs more of a device than the interop core does, and tp_vk_get_requirements lists that too. On a
 * borrowed device, tp_painter_render submits, and so does tp_ring_show when a picture outgrows its frame.
 *
 * Include volk.h, or define VK_NO_PROTOTYPES, before this header if you load Vulkan yourself. */
#ifndef TENSORPANE_VULKAN_H
#define TENSORPANE_VULKAN_H

#include "interop.h"
#include "tensorpane.h"

/* Where to paint: level 0, layer 0 of an image in VK_IMAGE_LAYOUT_GENERAL. Colours are written display-ready, and
 * an sRGB format does not encode them again. */
typedef struct tp_paint_target {
    uint32_t struct_size TP_SIZE_OF(tp_paint_target);
    VkFormat format;  /* any float or UNORM format with a view; 8-bit RGBA or BGRA without one */
    VkImage image;    /* needs TRANSFER_DST usage if there is no view */
    VkImageView view; /* a storage view; VK_NULL_HANDLE: paint an intermediate image and copy it */
    VkRect2D area;    /* every pixel of it is written; the picture is centred and scaled to fit */
} tp_paint_target;

/* Records the compute passes that paint the picture in an acquired frame, outside a render pass. They replace the
 * bound compute pipeline and its descriptors. You order the target's other uses against the COMPUTE_SHADER and
 * TRANSFER stages. A painter's commands must all go to one queue.
 * The painter keeps its choices steady for each of the last 32 rings, as a canvas does; paint a last frame again after
 * a second for its own. The thread that holds the painter, the frame and cmd; does not block, and allocates only to
 * grow. A software device also compiles a pipeline for each new kind of large picture. Any device compiles a view
 * shader that is new, and fails if it cannot. A painter keeps the last 64, and commands that use an earlier one must
 * have finished. */
TP_API tp_status tp_painter_cmd_paint(tp_painter *painter, VkCommandBuffer cmd, const tp_frame *frame,
                                      const tp_paint_target *target);

#endif
