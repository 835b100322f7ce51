/* Device memory: one allocation for each image or buffer. */
#include "interop/vulkan/gpu.h"

bool tp_gpu_find_memory_type(const tp_gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags flags, uint32_t *type)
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
    tp_gpu_find_memory_type(gpu, UINT32_MAX, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                            &info.memoryTypeIndex); /* every device has one */
    tp_gpu_spare_finish(gpu);
    TP_TRY(TP_VK(gpu, vkAllocateMemory, &info, NULL, &spare));
    replace_spare(gpu, spare); /* another thread may have renewed it too */
    return TP_OK;
}

static bool is_mapped(tp_memory_kind kind)
{
    return kind == TP_MEMORY_MAPPED || kind == TP_MEMORY_DOWNLOAD;
}

/* The CPU reads uncached memory many times more slowly. */
static bool choose_type(const tp_gpu *gpu, tp_memory_kind kind, uint32_t allowed, uint32_t *type)
{
    const VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    const VkMemoryPropertyFlags coherent = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    if (!is_mapped(kind))
        return tp_gpu_find_memory_type(gpu, allowed, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, type) ||
               tp_gpu_find_memory_type(gpu, allowed, 0, type);
    return tp_gpu_find_memory_type(gpu, allowed, cached | coherent, type) ||
           (kind == TP_MEMORY_DOWNLOAD && tp_gpu_find_memory_type(gpu, allowed, cached, type)) ||
           tp_gpu_find_memory_type(gpu, allowed, coherent, type);
}

tp_status tp_gpu_allocate(tp_gpu *gpu, const tp_allocation *allocation, tp_vk_memory *memory, uint32_t *chosen_type)
{
    VkMemoryRequirements needs = allocation->needs;
    bool mapped = is_mapped(allocation->kind), exported = tp_memory_is_exportable(allocation->kind);
    uint32_t type;
    if (!choose_type(gpu, allocation->kind, needs.memoryTypeBits, &type))
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s has no memory for this object that the CPU can map",
                       gpu->physical.name);
    *chosen_type = type;
    VkDeviceSize heap = gpu->memory.memoryHeaps[gpu->memory.memoryTypes[type].heapIndex].size;
    if (needs.size > heap)
        return tp_fail(TP_ERROR_MEMORY, "%" PRIu64 " bytes are needed, and %s has %" PRIu64 " in all", needs.size,
                       gpu->physical.name, heap);

    VkMemoryDedicatedAllocateInfo dedicated = {.sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               .image = allocation->image,
                                               .buffer = allocation->buffer};
    VkExportMemoryAllocateInfo export = {
        .sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, .pNext = &dedicated, .handleTypes = TP_HANDLE_TYPE};
    VkMemoryAllocateFlagsInfo flags = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
        .pNext = exported ? &export : NULL,
        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
    };
    VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = allocation->addressed ? &flags : flags.pNext,
        .allocationSize = needs.size,
        .memoryTypeIndex = type,
    };
    VkDeviceMemory handle;
    VkResult result = gpu->vk.vkAllocateMemory(gpu->device, &info, NULL, &handle);
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        (void)tp_gpu_spare_renew(gpu);
    tp_status status = tp_gpu_check(gpu, result, "vkAllocateMemory");
    if (status != TP_OK)
        return tp_fail(status, "%s could not give %" PRIu64 " bytes: %s", gpu->physical.name, needs.size,
                       tp_last_error());
    *memory = (tp_vk_memory){.flags = exported ? TP_MEMORY_DEDICATED : 0, .memory = handle, .size = needs.size};
    return mapped ? TP_VK(gpu, vkMapMemory, handle, 0, VK_WHOLE_SIZE, 0, &memory->mapped) : TP_OK;
}
