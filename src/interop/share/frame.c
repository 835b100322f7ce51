/* Queries and barriers for an open frame. */
#include "interop/share/share.h"

/* Returns NULL unless the caller has set a tp_vk_use for that object. */
static const tp_vk_use *use_of(const tp_frame *frame, uint32_t index)
{
    uint32_t images = frame->objects.image_count;
    const tp_vk_use *use = index < images ? &frame->image_uses[index] : &frame->buffer_uses[index - images];
    return use->stages ? use : NULL;
}

static VkSemaphoreSubmitInfo submit_info(tp_vk_point point, VkPipelineStageFlags2 stages)
{
    return (VkSemaphoreSubmitInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, point.semaphore, point.value, stages};
}

static void build_barriers(tp_frame *frame, uint32_t family)
{
    bool cuda = tp_context_is_cuda(frame->context);
    VkPipelineStageFlags2 stages = 0;
    tp_barrier_batch_init(&frame->acquire, cuda, family, true);
    tp_barrier_batch_init(&frame->release, cuda, family, false);
    for (uint32_t i = 0; i < tp_objects_count(&frame->objects); i++) {
        const tp_vk_use *use = use_of(frame, i);
        tp_barrier_batch_add(&frame->acquire, tp_objects_at(&frame->objects, i), use, false);
        tp_barrier_batch_add(&frame->release, tp_objects_at(&frame->objects, i), use, false);
        stages |= use ? use->stages : VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
    }
    frame->sync.acquire = frame->acquire.barriers;
    frame->sync.release = frame->release.barriers;
    frame->sync.wait_stages = frame->acquire.barriers.src_stages;
    frame->sync2 = (tp_vk_sync2){
        .wait = submit_info(frame->sync.wait, stages),
        .signal = submit_info(frame->sync.signal, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT),
        .acquire = frame->acquire.dependency,
        .release = frame->release.dependency,
    };
}

void tp_frame_prepare_barriers(tp_frame *frame, uint32_t family)
{
    for (uint32_t i = 0; i < tp_objects_count(&frame->objects); i++)
        tp_initial_release_observe(tp_objects_at(&frame->objects, i));
    for (uint32_t i = 0; i < TP_MAX_FRAME_OBJECTS; i++)
        frame->image_uses[i].stages = frame->buffer_uses[i].stages = 0;
    frame->acquire_recorded = false;
    build_barriers(frame, family);
}

static tp_status set_use(tp_frame *frame, bool image, uint32_t index, const tp_vk_use *their_use)
{
    TP_TRY(tp_frame_check(frame, true));
    if (frame->acquire_recorded || frame->acquired_on)
        return tp_fail(TP_ERROR_STATE, "the frame's acquire has been recorded already; give the uses before it");
    tp_vk_use use;
    const tp_objects *objects = &frame->objects;
    if (index >= (image ? objects->image_count : objects->buffer_count))
        return tp_fail(TP_ERROR_INVALID, "the frame has no %s %u", image ? "image" : "buffer", index);
    TP_TRY(tp_use_read(&use, their_use, tp_objects_at(objects, image ? index : objects->image_count + index)));
    (image ? frame->image_uses : frame->buffer_uses)[index] = use;
    build_barriers(frame, frame->acquire.family);
    return TP_OK;
}

tp_status tp_frame_vk_use_image(tp_frame *frame, uint32_t index, const tp_vk_use *use)
{
    TP_ENTER();
    return set_use(frame, true, index, use);
}

tp_status tp_frame_vk_use_buffer(tp_frame *frame, uint32_t index, const tp_vk_use *use)
{
    TP_ENTER();
    return set_use(frame, false, index, use);
}

void tp_frame_note_barriers(tp_frame *frame)
{
    for (uint32_t i = 0; i < tp_objects_count(&frame->objects); i++)
        tp_shared_note_barrier(tp_objects_at(&frame->objects, i));
}

tp_status tp_frame_check(const tp_frame *frame, bool on_vulkan)
{
    if (!frame)
        return tp_fail(TP_ERROR_INVALID, "the frame is NULL");
    if (!frame->open)
        return tp_fail(TP_ERROR_STATE, "the frame is not open: it has been ended, submitted or cancelled already");
    if (frame->on_vulkan != on_vulkan)
        return tp_fail(TP_ERROR_STATE, "the frame is open on the %s side, where %s closes it",
                       frame->on_vulkan ? "Vulkan" : "tensor",
                       frame->on_vulkan ? "tp_frame_vk_submitted" : "tp_frame_end");
    return TP_OK;
}

tp_status tp_frame_check_unsubmitted(const tp_frame *frame)
{
    TP_TRY(tp_frame_check(frame, true));
    if (frame->acquired_on)
        return tp_fail(TP_ERROR_STATE,
                       "the frame's acquire has been submitted already, so tp_frame_vk_submit_release must close it");
    return TP_OK;
}

tp_image *tp_frame_image(const tp_frame *frame, uint32_t index)
{
    return frame && frame->open && index < frame->objects.image_count ? frame->objects.images[index] : NULL;
}

tp_buffer *tp_frame_buffer(const tp_frame *frame, uint32_t index)
{
    return frame && frame->open && index < frame->objects.buffer_count ? frame->objects.buffers[index] : NULL;
}

uint64_t tp_frame_number(const tp_frame *frame)
{
    return frame ? frame->number : 0;
}

uint32_t tp_frame_slot(const tp_frame *frame)
{
    return frame ? frame->slot : 0;
}

const tp_vk_sync *tp_frame_vk_sync(const tp_frame *frame)
{
    return frame && frame->open && frame->on_vulkan ? &frame->sync : NULL;
}

const tp_vk_sync2 *tp_frame_vk_sync2(const tp_frame *frame)
{
    return tp_frame_vk_sync(frame) ? &frame->sync2 : NULL;
}

tp_status tp_frame_cmd_acquire(tp_frame *frame, VkCommandBuffer cmd)
{
    TP_ENTER();
    TP_TRY(tp_frame_check_unsubmitted(frame));
    TP_REQUIRE(cmd);
    tp_barrier_batch_record(&frame->acquire, frame->context->gpu, cmd);
    frame->acquire_recorded = true;
    return TP_OK;
}

tp_status tp_frame_cmd_release(tp_frame *frame, VkCommandBuffer cmd)
{
    TP_ENTER();
    TP_TRY(tp_frame_check_unsubmitted(frame));
    TP_REQUIRE(cmd);
    tp_barrier_batch_record(&frame->release, frame->context->gpu, cmd);
    return TP_OK;
}
