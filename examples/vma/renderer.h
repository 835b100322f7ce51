/* A Vulkan 1.3 renderer with synchronization2, dynamic rendering and VMA. It stands for your engine, and meets
 * tensorpane only in making its device. Of ../common it takes the shaders and the error checks. */
#ifndef RENDERER_H
#define RENDERER_H

#include <tensorpane/vulkan.h>
#include <vk_mem_alloc.h>

extern "C" {
#include "scene.h"
}

constexpr uint32_t IN_FLIGHT = 3;
constexpr VkFormat COLOUR_FORMAT = VK_FORMAT_R8G8B8A8_UNORM, DEPTH_FORMAT = VK_FORMAT_D32_SFLOAT;

struct Renderer {
    explicit Renderer(tp_device wanted);
    Renderer(const Renderer &) = delete;
    ~Renderer();

    /* Waits until a slot's command buffer is free, and begins it. */
    VkCommandBuffer begin(uint32_t slot);
    /* Both targets are in VK_IMAGE_LAYOUT_ATTACHMENT_OPTIMAL. */
    void draw(VkCommandBuffer cmd, VkImageView colour, VkImageView depth, VkExtent2D size, float time);
    void submit(uint32_t slot, const VkSemaphoreSubmitInfo &wait, const VkSemaphoreSubmitInfo &signal);

    tp_device tensors;
    tp_context *context;
    VmaAllocator allocator;

  private:
    void choose_physical(tp_device wanted);
    void create_device();
    void create_commands();
    void create_pipeline();

    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    uint32_t family;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer cmds[IN_FLIGHT];
    VkFence fences[IN_FLIGHT];
    VkPipelineLayout layout;
    VkPipeline pipeline;
};

#endif
