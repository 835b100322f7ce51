/* The memory that Vulkan and the tensor side share: a caller's description of it, and its export. */
#include "interop/share/share.h"

tp_status tp_memory_read(tp_context *context, tp_vk_memory *memory, const tp_vk_memory *theirs,
                         VkMemoryRequirements needs)
{
    TP_TRY(tp_desc_read(memory, sizeof *memory, theirs, "tp_vk_memory"));
    TP_REQUIRE(memory->memory);
    if (memory->flags & ~(uint32_t)TP_MEMORY_DEDICATED)
        return tp_fail(TP_ERROR_INVALID, "tp_vk_memory.flags is %#x, which has unknown bits", memory->flags);
    if (memory->offset > memory->size || needs.size > memory->size - memory->offset || memory->offset % needs.alignment)
        return tp_fail(TP_ERROR_INVALID,
                       "the object needs %" PRIu64 " bytes aligned to %" PRIu64 ", so it cannot be at "
                       "offset %" PRIu64 " of an allocation of %" PRIu64,
                       needs.size, needs.alignment, memory->offset, memory->size);
    if (memory->flags & TP_MEMORY_DEDICATED && memory->offset)
        return tp_fail(TP_ERROR_INVALID, "an object in dedicated memory is at offset 0");
    if (!tp_context_is_cuda(context) && !memory->mapped)
        return tp_fail(TP_ERROR_INVALID, "a CPU context can only wrap mapped memory; set tp_vk_memory.mapped");
    return TP_OK;
}

tp_status tp_memory_export_init(tp_context *context, const tp_vk_memory *memory, tp_memory_export *export)
{
    *export = (tp_memory_export){
        .fd = -1,
        .mapped = memory->mapped,
        .size = memory->size,
        .offset = memory->offset,
        .dedicated = memory->flags & TP_MEMORY_DEDICATED,
    };
    if (!tp_context_is_cuda(context))
        return TP_OK;
    VkMemoryGetFdInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR,
        .memory = memory->memory,
        .handleType = TP_HANDLE_TYPE,
    };
    return TP_VK(context->gpu, vkGetMemoryFdKHR, &info, &export->fd);
}
