/* Images and buffers that only Vulkan uses. */
#include "host.h"

VkDeviceMemory host_allocate(host *vk, VkMemoryRequirements needs, bool mappable, const void *chain)
{
    VkPhysicalDeviceMemoryProperties all;
    vkGetPhysicalDeviceMemoryProperties(vk->physical, &all);
    VkMemoryPropertyFlags flags = mappable
                                      ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                            VK_MEMORY_PROPERTY_HOST_CACHED_BIT
                                      : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    uint32_t type = 0;
    while (type < all.memoryTypeCount &&
           !(needs.memoryTypeBits >> type & 1 && (all.memoryTypes[type].propertyFlags & flags) == flags))
        type++;
    host_check(type < all.memoryTypeCount, "finding a memory type", NULL);
    VkDeviceMemory memory;
    VK_CHECK(vkAllocateMemory(vk->device,
                              &(VkMemoryAllocateInfo){VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, chain, needs.size, type},
                              NULL, &memory));
    host_keep(vk, VK_OBJECT_TYPE_DEVICE_MEMORY, memory);
    return memory;
}

VkImageView host_create_view(host *vk, VkImage image, VkFormat format)
{
    VkImageViewCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = image,
        .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = format,
        .subresourceRange = {format == HOST_DEPTH_FORMAT ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT, 0, 1,
                             0, 1},
    };
    VkImageView view;
    VK_CHECK(vkCreateImageView(vk->device, &info, NULL, &view));
    host_keep(vk, VK_OBJECT_TYPE_IMAGE_VIEW, view);
    return view;
}

host_image host_create_image(host *vk, VkFormat format, VkExtent2D size, VkImageUsageFlags usage)
{
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = format,
        .extent = {size.width, size.height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
    host_image image;
    VkMemoryRequirements needs;
    VK_CHECK(vkCreateImage(vk->device, &info, NULL, &image.handle));
    host_keep(vk, VK_OBJECT_TYPE_IMAGE, image.handle);
    vkGetImageMemoryRequirements(vk->device, image.handle, &needs);
    VK_CHECK(vkBindImageMemory(vk->device, image.handle, host_allocate(vk, needs, false, NULL), 0));
    image.view = host_create_view(vk, image.handle, format);
    return image;
}

static VkDeviceMemory create_buffer(host *vk, VkDeviceSize bytes, VkBufferUsageFlags usage, bool mappable,
                                    VkBuffer *buffer)
{
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes,
                               .usage = usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryAllocateFlagsInfo addressed = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                           .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryRequirements needs;
    VK_CHECK(vkCreateBuffer(vk->device, &info, NULL, buffer));
    host_keep(vk, VK_OBJECT_TYPE_BUFFER, *buffer);
    vkGetBufferMemoryRequirements(vk->device, *buffer, &needs);
    VkDeviceMemory memory =
        host_allocate(vk, needs, mappable, usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT ? &addressed : NULL);
    VK_CHECK(vkBindBufferMemory(vk->device, *buffer, memory, 0));
    return memory;
}

host_buffer host_create_buffer(host *vk, VkDeviceSize bytes, VkBufferUsageFlags usage)
{
    host_buffer buffer;
    VkDeviceMemory memory = create_buffer(vk, bytes, usage, true, &buffer.handle);
    VK_CHECK(vkMapMemory(vk->device, memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapped));
    return buffer;
}

VkBuffer host_create_kernel_buffer(host *vk, VkDeviceSize bytes)
{
    VkBuffer buffer;
    create_buffer(vk, bytes, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, false, &buffer);
    return buffer;
}

VkSampler host_create_sampler(host *vk, VkFilter filter)
{
    VkSamplerCreateInfo info = {VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO, .magFilter = filter, .minFilter = filter};
    VkSampler sampler;
    VK_CHECK(vkCreateSampler(vk->device, &info, NULL, &sampler));
    host_keep(vk, VK_OBJECT_TYPE_SAMPLER, sampler);
    return sampler;
}
