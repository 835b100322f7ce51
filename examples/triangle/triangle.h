/* A renderer of one triangle, in plain Vulkan. It knows nothing of tensorpane, and exits on any failure. */
#ifndef TRIANGLE_H
#define TRIANGLE_H

#include <vulkan/vulkan_core.h>

typedef struct triangle {
    VkRenderPass pass;
    VkFramebuffer framebuffer;
    VkPipelineLayout layout;
    VkPipeline pipeline;
} triangle;

/* Records the draw into an RGBA8 view, whose image is in VK_IMAGE_LAYOUT_GENERAL before and after. */
triangle triangle_draw(VkDevice device, VkCommandBuffer cmd, VkImageView view, uint32_t width, uint32_t height);

/* The draw must have finished. */
void triangle_finish(VkDevice device, const triangle *drawn);

#endif
