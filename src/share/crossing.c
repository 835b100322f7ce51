/* How memory, and the ownership of what is in it, cross between Vulkan and the tensor side. */
#include "share/share.h"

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
        .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT,
    };
    return TP_VK(context->gpu, vkGetMemoryFdKHR, &info, &export->fd);
}

void tp_crossing_init(tp_crossing *crossing, bool cuda, uint32_t family, bool acquire)
{
    /* CUDA is the external queue family. The CPU owns nothing, but needs to see Vulkan's writes. */
    uint32_t ours = cuda ? family : VK_QUEUE_FAMILY_IGNORED;
    uint32_t theirs = cuda ? VK_QUEUE_FAMILY_EXTERNAL : VK_QUEUE_FAMILY_IGNORED;
    crossing->src_family = acquire ? theirs : ours;
    crossing->dst_family = acquire ? ours : theirs;
    crossing->src_access = acquire ? 0 : VK_ACCESS_MEMORY_WRITE_BIT;
    crossing->dst_access = acquire ? VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT
                           : cuda  ? 0
                                   : VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT;
    crossing->barriers = (tp_vk_barriers){
        .src_stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
        .dst_stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | (acquire || cuda ? 0 : VK_PIPELINE_STAGE_HOST_BIT),
        .buffers = crossing->buffers,
        .images = crossing->images,
    };
}

static void add_image(tp_crossing *crossing, const tp_image *image, VkImageLayout from)
{
    crossing->images[crossing->barriers.image_count++] = (VkImageMemoryBarrier){
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = crossing->src_access,
        .dstAccessMask = crossing->dst_access,
        .oldLayout = from,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = crossing->src_family,
        .dstQueueFamilyIndex = crossing->dst_family,
        .image = image->vk.handle,
        .subresourceRange = TP_COLOR_RANGE(image->face.extent.layers),
    };
}

static void add_buffer(tp_crossing *crossing, const tp_buffer *buffer)
{
    crossing->buffers[crossing->barriers.buffer_count++] = (VkBufferMemoryBarrier){
        .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
        .srcAccessMask = crossing->src_access,
        .dstAccessMask = crossing->dst_access,
        .srcQueueFamilyIndex = crossing->src_family,
        .dstQueueFamilyIndex = crossing->dst_family,
        .buffer = buffer->vk.handle,
        .size = VK_WHOLE_SIZE,
    };
}

void tp_crossing_add(tp_crossing *crossing, const tp_shared *object, VkImageLayout from)
{
    if (object->is_image)
        add_image(crossing, (const tp_image *)object, from);
    else
        add_buffer(crossing, (const tp_buffer *)object);
}

void tp_crossing_record(const tp_crossing *crossing, tp_gpu *gpu, VkCommandBuffer cmd)
{
    const tp_vk_barriers *barriers = &crossing->barriers;
    gpu->vk.vkCmdPipelineBarrier(cmd, barriers->src_stages, barriers->dst_stages, 0, 0, NULL, barriers->buffer_count,
                                 barriers->buffers, barriers->image_count, barriers->images);
}

static tp_status submit_locked(tp_context *context, tp_handover *handover, const tp_crossing *release)
{
    tp_gpu *gpu = context->gpu;
    TP_TRY(tp_gpu_cmd_create(gpu, context->handover_pool, &handover->cmd));
    TP_TRY(tp_gpu_cmd_begin(gpu, handover->cmd));
    tp_crossing_record(release, gpu, handover->cmd);
    tp_points waits = {0}, signals = {0};
    tp_points_add(&signals, tp_timeline_point(&context->handovers, context->handover_count + 1));
    tp_points_add(&signals, (tp_vk_point){context->private_handovers, context->handover_count + 1});
    TP_TRY(tp_gpu_submit(gpu, context->handover_queue, handover->cmd, &waits, &signals));
    handover->value = ++context->handover_count;
    return TP_OK;
}

tp_status tp_handover_submit(tp_shared *object)
{
    tp_context *context = object->context;
    tp_crossing release;
    tp_crossing_init(&release, tp_context_is_cuda(context), context->handover_queue->family, false);
    tp_crossing_add(&release, object, VK_IMAGE_LAYOUT_UNDEFINED);
    pthread_mutex_lock(&context->handover_mutex);
    tp_status status = submit_locked(context, &object->handover, &release);
    pthread_mutex_unlock(&context->handover_mutex);
    return status;
}

tp_status tp_handover_wait(tp_shared *object)
{
    tp_context *context = object->context;
    tp_handover *handover = &object->handover;
    TP_TRY(tp_gpu_wait(context->gpu, (tp_vk_point){context->private_handovers, handover->value}));
    handover->behind_streams = handover->seen_from_vulkan = true;
    return TP_OK;
}

void tp_handover_observe(tp_shared *object)
{
    tp_context *context = object->context;
    tp_handover *handover = &object->handover;
    if (handover->seen_from_vulkan)
        return;
    tp_gpu *gpu = context->gpu;
    /* A borrowed queue may be held up by its owner's work. */
    uint64_t timeout_ns = UINT64_C(1000000) * (gpu->owned ? gpu->patience_ms : 5);
    if (gpu->transfer != gpu->work)
        (void)tp_gpu_wait_for(gpu, (tp_vk_point){context->private_handovers, handover->value}, timeout_ns);
    handover->seen_from_vulkan = true;
}

tp_status tp_handover_enqueue_wait(tp_shared *object, tp_stream stream)
{
    tp_context *context = object->context;
    tp_handover *handover = &object->handover;
    if (handover->behind_streams || !handover->value)
        return TP_OK;
    uint64_t reached;
    TP_TRY(TP_VK(context->gpu, vkGetSemaphoreCounterValue, context->private_handovers, &reached));
    handover->behind_streams = reached >= handover->value;
    return handover->behind_streams ? TP_OK : tp_timeline_enqueue_wait(&context->handovers, handover->value, stream);
}

bool tp_handover_finish(tp_shared *object)
{
    tp_context *context = object->context;
    tp_handover *handover = &object->handover;
    tp_gpu *gpu = context->gpu;
    if (!tp_gpu_drain(gpu, (tp_vk_point){context->private_handovers, handover->value}, "a new image or buffer"))
        return false;
    pthread_mutex_lock(&context->handover_mutex);
    gpu->vk.vkFreeCommandBuffers(gpu->device, context->handover_pool, 1, &handover->cmd);
    pthread_mutex_unlock(&context->handover_mutex);
    return true;
}
