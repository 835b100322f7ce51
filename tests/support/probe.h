/* What the Python tests can call besides the public headers: device memory, injected faults, and Vulkan's own view of
 * an image, which owes nothing to the kernels under test. */
#ifndef PROBE_H
#define PROBE_H

#include "side.h"

#include <tensorpane/vulkan.h>

const test_side *probe_side(bool cuda);

/* Copies a level's texels to or from host memory with Vulkan, in the order of the default stream. */
tp_status probe_transfer(tp_image *image, void *texels, size_t bytes, uint32_t level, bool upload);

/* Calls record with a command buffer of the context's queue, and runs that. The streams must be idle. */
tp_status probe_run(tp_context *context, tp_status (*record)(VkCommandBuffer cmd, uint32_t family));

/* The same with a ring's next frame open, and an image acquired. */
tp_status probe_read_frame(tp_ring *ring, tp_image *image, tp_status (*record)(VkCommandBuffer cmd, tp_frame *frame));

/* Records two writes with no barrier between them, which synchronization validation must report. */
tp_status probe_hazard(tp_context *context);

/* Makes a drawing viewer's next acquire or present give that result. Returns how many swapchains have been made. */
int probe_inject(tp_viewer *viewer, VkResult on_acquire, VkResult on_present);

/* Makes allocations fail on the device that paints for an idle viewer, until a call with NULL. It can still import host
 * memory, as a full GPU can. */
void probe_fill_painter(tp_viewer *viewer);

#endif
