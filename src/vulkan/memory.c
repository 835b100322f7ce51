/* Images and buffers, each with an allocation of its own. */
#include "vulkan/gpu.h"

#include <unistd.h>

#define HANDLE_TYPE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

static bool is_exportable(tp_memory_kind kind)
{
    return kind == TP_MEMORY_EXPORTABLE || kind == TP_MEMORY_EXPORTABLE_LINEAR;
}

static bool find_type(const tp_gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags flags, uint32_t *type)
{
    for (*type = 0; *type < gpu->memory.memoryTypeCount; ++*type)
        if (allowed >> *type & 1 && (gpu->memory.memoryTypes[*type].propertyFlags & flags) == flags)
            return true;
    return false;
}

static void replace_spare(tp_gpu *gpu, VkDeviceMemory next)
{
    VkDeviceMemory last = atomic_exchange(&gpu->spare, next);
    if (last)
        gpu->vk.vkFreeMemory(gpu->device, last, NULL);
}

void tp_gpu_spare_finish(tp_gpu *gpu)
{
    replace_spare(gpu, VK_NULL_HANDLE);
}

tp_status tp_gpu_spare_renew(tp_gpu *gpu)
{
    VkDeviceMemory spare;
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = 1};
    find_type(gpu, UINT32_MAX, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &info.memoryTypeIndex); /* every device has one */
    tp_gpu_spare_finish(gpu);
    TP_TRY(TP_VK(gpu, vkAllocateMemory, &info, NULL, &spare));
    replace_spare(gpu, spare); /* another thread may have renewed it too */
    return TP_OK;
}

static tp_status allocate(tp_gpu *gpu, VkMemoryRequirements needs, tp_memory_kind kind, VkImage image, VkBuffer buffer,
                          bool addressed, tp_vk_memory *memory, uint32_t *chosen_type)
{
    bool mapped = kind == TP_MEMORY_MAPPED, exported = is_exportable(kind);
    VkMemoryPropertyFlags required =
        mapped ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0;
    VkMemoryPropertyFlags wished = mapped ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    uint32_t type;
    if (!find_type(gpu, needs.memoryTypeBits, required | wished, &type) &&
        !find_type(gpu, needs.memoryTypeBits, required, &type))
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s has no memory for this object that the CPU can map",
                       gpu->physical.name);
    *chosen_type = type;
    VkDeviceSize heap = gpu->memory.memoryHeaps[gpu->memory.memoryTypes[type].heapIndex].size;
    if (needs.size > heap)
        return tp_fail(TP_ERROR_MEMORY, "%" PRIu64 " bytes are needed, and %s has %" PRIu64 " in all", needs.size,
                       gpu->physical.name, heap);

    VkMemoryDedicatedAllocateInfo dedicated = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, .image = image, .buffer = buffer};
    VkExportMemoryAllocateInfo export = {
        .sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, .pNext = &dedicated, .handleTypes = HANDLE_TYPE};
    VkMemoryAllocateFlagsInfo flags = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
        .pNext = exported ? &export : NULL,
        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
    };
    VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = addressed ? &flags : flags.pNext,
        .allocationSize = needs.size,
        .memoryTypeIndex = type,
    };
    VkDeviceMemory handle;
    VkResult result = gpu->vk.vkAllocateMemory(gpu->device, &info, NULL, &handle);
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        (void)tp_gpu_spare_renew(gpu);
    tp_status status = tp_vk_check(result, "vkAllocateMemory");
    if (status != TP_OK)
        return tp_fail(status, "%s could not give %" PRIu64 " bytes: %s", gpu->physical.name, needs.size,
                       tp_last_error());
    *memory = (tp_vk_memory){.flags = exported ? TP_MEMORY_DEDICATED : 0, .memory = handle, .size = needs.size};
    return mapped ? TP_VK(gpu, vkMapMemory, handle, 0, VK_WHOLE_SIZE, 0, &memory->mapped) : TP_OK;
}

static VkImageTiling tiling(tp_memory_kind kind)
{
    return kind == TP_MEMORY_MAPPED || kind == TP_MEMORY_EXPORTABLE_LINEAR ? VK_IMAGE_TILING_LINEAR
                                                                           : VK_IMAGE_TILING_OPTIMAL;
}

static VkImageCreateFlags create_flags(const tp_image_desc *desc)
{
    return desc->flags & TP_IMAGE_MUTABLE ? VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT | VK_IMAGE_CREATE_EXTENDED_USAGE_BIT : 0;
}

tp_status tp_gpu_image_check(tp_gpu *gpu, const tp_image_desc *desc, tp_memory_kind kind)
{
    VkPhysicalDeviceExternalImageFormatInfo external = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO, .handleType = HANDLE_TYPE};
    VkPhysicalDeviceImageFormatInfo2 info = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_FORMAT_INFO_2,
        .pNext = is_exportable(kind) ? &external : NULL,
        .format = (VkFormat)desc->format,
        .type = VK_IMAGE_TYPE_2D,
        .tiling = tiling(kind),
        .usage = desc->usage,
        .flags = create_flags(desc),
    };
    VkExternalImageFormatProperties sharing = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_IMAGE_FORMAT_PROPERTIES};
    VkImageFormatProperties2 answer = {VK_STRUCTURE_TYPE_IMAGE_FORMAT_PROPERTIES_2,
                                       is_exportable(kind) ? &sharing : NULL};
    VkResult result = gpu->instance.vkGetPhysicalDeviceImageFormatProperties2(gpu->physical.handle, &info, &answer);
    if (result == VK_ERROR_FORMAT_NOT_SUPPORTED)
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s cannot make %s image of VkFormat %u with usage %#x",
                       gpu->physical.name, tiling(kind) == VK_IMAGE_TILING_LINEAR ? "a linear" : "an optimal",
                       desc->format, desc->usage);
    TP_TRY(tp_vk_check(result, "vkGetPhysicalDeviceImageFormatProperties2"));

    if (is_exportable(kind) &&
        !(sharing.externalMemoryProperties.externalMemoryFeatures & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT))
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s cannot export an image of VkFormat %u with usage %#x",
                       gpu->physical.name, desc->format, desc->usage);

    const VkImageFormatProperties *most = &answer.imageFormatProperties;
    if (desc->width > most->maxExtent.width || desc->height > most->maxExtent.height)
        return tp_fail(TP_ERROR_LIMIT, "an image of %ux%u is needed, and %s allows %ux%u", desc->width, desc->height,
                       gpu->physical.name, most->maxExtent.width, most->maxExtent.height);
    if (desc->layers > most->maxArrayLayers)
        return tp_fail(TP_ERROR_LIMIT, "the image has %u layers, and %s allows %u", desc->layers, gpu->physical.name,
                       most->maxArrayLayers);
    return TP_OK;
}

tp_status tp_gpu_view_create(tp_gpu *gpu, VkImage image, const tp_image_desc *desc, VkImageView *view)
{
    *view = VK_NULL_HANDLE;
    VkImageViewUsageCreateInfo usage = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO, .usage = desc->usage};
    if (desc->format == VK_FORMAT_R8G8B8A8_SRGB || desc->format == VK_FORMAT_B8G8R8A8_SRGB)
        usage.usage &= desc->flags & TP_IMAGE_MUTABLE ? ~(uint32_t)VK_IMAGE_USAGE_STORAGE_BIT : UINT32_MAX;
    if (!(usage.usage & ~(uint32_t)(VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT)))
        return TP_OK;
    VkImageViewCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .pNext = &usage,
        .image = image,
        .viewType = desc->layers > 1 ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D,
        .format = (VkFormat)desc->format,
        .subresourceRange = TP_COLOR_RANGE(desc->layers),
    };
    return TP_VK(gpu, vkCreateImageView, &info, NULL, view);
}

static tp_status create_image(tp_gpu *gpu, tp_gpu_image *image, const tp_image_desc *desc, tp_memory_kind kind,
                              VkMemoryRequirements *needs)
{
    *image = (tp_gpu_image){.size = {desc->width, desc->height}};
    TP_TRY(tp_gpu_image_check(gpu, desc, kind));
    VkExternalMemoryImageCreateInfo external = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                                                .handleTypes = HANDLE_TYPE};
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .pNext = is_exportable(kind) ? &external : NULL,
        .flags = create_flags(desc),
        .imageType = VK_IMAGE_TYPE_2D,
        .format = (VkFormat)desc->format,
        .extent = {desc->width, desc->height, 1},
        .mipLevels = 1,
        .arrayLayers = desc->layers,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = tiling(kind),
        .usage = desc->usage,
        .initialLayout = kind == TP_MEMORY_MAPPED ? VK_IMAGE_LAYOUT_PREINITIALIZED : VK_IMAGE_LAYOUT_UNDEFINED,
    };
    tp_status status = TP_VK(gpu, vkCreateImage, &info, NULL, &image->handle);
    if (status != TP_OK)
        return tp_fail(status, "%s could not make an image of %ux%u: %s", gpu->physical.name, desc->width, desc->height,
                       tp_last_error());
    gpu->vk.vkGetImageMemoryRequirements(gpu->device, image->handle, needs);
    return TP_OK;
}

static tp_status bind_image(tp_gpu *gpu, tp_gpu_image *image, const tp_image_desc *desc)
{
    TP_TRY(TP_VK(gpu, vkBindImageMemory, image->handle, image->memory.memory, 0));
    return tp_gpu_view_create(gpu, image->handle, desc, &image->view);
}

tp_status tp_gpu_image_init(tp_gpu *gpu, tp_gpu_image *image, const tp_image_desc *desc, tp_memory_kind kind)
{
    VkMemoryRequirements needs;
    TP_TRY(create_image(gpu, image, desc, kind, &needs));
    TP_TRY(allocate(gpu, needs, kind, image->handle, VK_NULL_HANDLE, false, &image->memory, &image->memory_type));
    return bind_image(gpu, image, desc);
}

tp_status tp_gpu_image_import(tp_gpu *gpu, tp_gpu_image *image, const tp_image_desc *desc, tp_memory_kind kind,
                              tp_foreign_memory memory)
{
    VkMemoryRequirements needs = {0};
    tp_status status = create_image(gpu, image, desc, kind, &needs);
    if (status == TP_OK &&
        (memory.size != needs.size || memory.type >= VK_MAX_MEMORY_TYPES || !(needs.memoryTypeBits >> memory.type & 1)))
        status = tp_fail(TP_ERROR_INVALID, "the memory's size or type is not that of its image");
    VkMemoryDedicatedAllocateInfo dedicated = {.sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               .image = image->handle};
    VkImportMemoryFdInfoKHR import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, &dedicated, HANDLE_TYPE, memory.fd};
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &import, memory.size, memory.type};
    if (status == TP_OK)
        status = TP_VK(gpu, vkAllocateMemory, &info, NULL, &image->memory.memory);
    if (status != TP_OK)
        close(memory.fd);
    return status == TP_OK ? bind_image(gpu, image, desc) : status;
}

tp_status tp_gpu_canvas_init(tp_gpu *gpu, tp_gpu_image *image, VkExtent2D size)
{
    tp_image_desc desc = {
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .width = size.width,
        .height = size.height,
        .layers = 1,
        .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
    return tp_gpu_image_init(gpu, image, &desc, TP_MEMORY_DEVICE);
}

void tp_gpu_image_finish(tp_gpu *gpu, tp_gpu_image *image)
{
    gpu->vk.vkDestroyImageView(gpu->device, image->view, NULL);
    gpu->vk.vkDestroyImage(gpu->device, image->handle, NULL);
    gpu->vk.vkFreeMemory(gpu->device, image->memory.memory, NULL);
    *image = (tp_gpu_image){0};
}

tp_status tp_gpu_buffer_init(tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes, VkBufferUsageFlags usage,
                             tp_memory_kind kind)
{
    *buffer = (tp_gpu_buffer){0};
    VkExternalMemoryBufferCreateInfo external = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                 .handleTypes = HANDLE_TYPE};
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .pNext = is_exportable(kind) ? &external : NULL,
        .size = bytes,
        .usage = usage,
    };
    VkDeviceSize largest_heap = 0;
    for (uint32_t i = 0; i < gpu->memory.memoryHeapCount; i++)
        largest_heap = TP_MAX(largest_heap, gpu->memory.memoryHeaps[i].size);
    if (bytes > largest_heap)
        return tp_fail(TP_ERROR_MEMORY, "a buffer of %" PRIu64 " bytes is more than %s has", bytes, gpu->physical.name);
    TP_TRY(TP_VK(gpu, vkCreateBuffer, &info, NULL, &buffer->handle));
    VkMemoryRequirements needs;
    gpu->vk.vkGetBufferMemoryRequirements(gpu->device, buffer->handle, &needs);
    TP_TRY(allocate(gpu, needs, kind, VK_NULL_HANDLE, buffer->handle, usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                    &buffer->memory, &(uint32_t){0}));
    TP_TRY(TP_VK(gpu, vkBindBufferMemory, buffer->handle, buffer->memory.memory, 0));
    buffer->bytes = bytes;
    return TP_OK;
}

tp_status tp_gpu_buffer_over_host(tp_gpu *gpu, tp_gpu_buffer *buffer, void *address, size_t bytes)
{
    const VkExternalMemoryHandleTypeFlagBits type = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT rules = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
    gpu->instance.vkGetPhysicalDeviceProperties2(
        gpu->physical.handle, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &rules});
    size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = (uintptr_t)address % page;
    *buffer = (tp_gpu_buffer){.memory.offset = offset, .bytes = TP_DIV_UP(offset + bytes, page) * page};
    if (rules.minImportedHostPointerAlignment > page)
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s imports host memory only in pieces larger than a page",
                       gpu->physical.name);

    VkImportMemoryHostPointerInfoEXT import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL, type,
                                               (char *)address - offset};
    VkMemoryHostPointerPropertiesEXT allowed = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .pNext = &(VkExternalMemoryBufferCreateInfo){VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, type},
        .size = buffer->bytes,
        .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VkMemoryRequirements needs;
    TP_TRY(TP_VK(gpu, vkGetMemoryHostPointerPropertiesEXT, type, import.pHostPointer, &allowed));
    TP_TRY(TP_VK(gpu, vkCreateBuffer, &info, NULL, &buffer->handle));
    gpu->vk.vkGetBufferMemoryRequirements(gpu->device, buffer->handle, &needs);
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &import, buffer->bytes};
    if (!find_type(gpu, needs.memoryTypeBits & allowed.memoryTypeBits, VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                   &memory.memoryTypeIndex))
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s has no coherent memory type for host memory", gpu->physical.name);
    TP_TRY(TP_VK(gpu, vkAllocateMemory, &memory, NULL, &buffer->memory.memory));
    return TP_VK(gpu, vkBindBufferMemory, buffer->handle, buffer->memory.memory, 0);
}

void tp_gpu_buffer_finish(tp_gpu *gpu, tp_gpu_buffer *buffer)
{
    gpu->vk.vkDestroyBuffer(gpu->device, buffer->handle, NULL);
    gpu->vk.vkFreeMemory(gpu->device, buffer->memory.memory, NULL);
    *buffer = (tp_gpu_buffer){0};
}

tp_status tp_gpu_readback_reserve(tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes)
{
    if (bytes <= buffer->bytes)
        return TP_OK;
    tp_gpu_buffer_finish(gpu, buffer);
    return tp_gpu_buffer_init(gpu, buffer, bytes, VK_BUFFER_USAGE_TRANSFER_DST_BIT, TP_MEMORY_MAPPED);
}
