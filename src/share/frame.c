/* What the holder of an open frame may ask of it. */
#include "share/share.h"

void tp_frame_prepare_barriers(tp_frame *frame, uint32_t family)
{
    const tp_objects *objects = &frame->objects;
    bool cuda = frame->foreign || tp_context_is_cuda(frame->context);
    tp_crossing_init(&frame->acquire, cuda, family, true);
    tp_crossing_init(&frame->release, cuda, family, false);
    for (uint32_t i = 0; i < objects->image_count; i++) {
        tp_handover_observe(&objects->images[i]->shared);
        tp_crossing_add(&frame->acquire, &objects->images[i]->shared, objects->images[i]->layout);
        tp_crossing_add(&frame->release, &objects->images[i]->shared, VK_IMAGE_LAYOUT_GENERAL);
    }
    for (uint32_t i = 0; i < objects->buffer_count; i++) {
        tp_crossing_add(&frame->acquire, &objects->buffers[i]->shared, 0);
        tp_crossing_add(&frame->release, &objects->buffers[i]->shared, 0);
    }
    frame->sync.acquire = frame->acquire.barriers;
    frame->sync.release = frame->release.barriers;
}

tp_status tp_frame_submit(const tp_frame *frame, tp_recorder *recorder)
{
    tp_points waits = {0}, signals = {0};
    tp_points_add(&waits, frame->sync.wait);
    tp_points_add(&signals, frame->sync.signal);
    return tp_recorder_submit(frame->context->gpu, recorder, &waits, &signals);
}

void tp_frame_note_acquire(tp_frame *frame, uint32_t family)
{
    for (uint32_t i = 0; i < frame->objects.image_count; i++)
        tp_shared_note_acquire(&frame->objects.images[i]->shared, family);
    for (uint32_t i = 0; i < frame->objects.buffer_count; i++)
        tp_shared_note_acquire(&frame->objects.buffers[i]->shared, family);
}

void tp_frame_note_release(tp_frame *frame)
{
    for (uint32_t i = 0; i < frame->objects.image_count; i++)
        tp_shared_note_release(&frame->objects.images[i]->shared);
    for (uint32_t i = 0; i < frame->objects.buffer_count; i++)
        tp_shared_note_release(&frame->objects.buffers[i]->shared);
}

void tp_frame_crossed(tp_frame *frame)
{
    for (uint32_t i = 0; i < frame->objects.image_count; i++)
        frame->objects.images[i]->layout = VK_IMAGE_LAYOUT_GENERAL;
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

const tp_vk_sync *tp_frame_vk_sync(const tp_frame *frame)
{
    return frame && frame->open && frame->on_vulkan ? &frame->sync : NULL;
}

tp_status tp_frame_cmd_acquire(tp_frame *frame, VkCommandBuffer cmd)
{
    TP_TRY(tp_frame_check(frame, true));
    TP_REQUIRE(cmd);
    tp_crossing_record(&frame->acquire, frame->context->gpu, cmd);
    return TP_OK;
}

tp_status tp_frame_cmd_release(tp_frame *frame, VkCommandBuffer cmd)
{
    TP_TRY(tp_frame_check(frame, true));
    TP_REQUIRE(cmd);
    tp_crossing_record(&frame->release, frame->context->gpu, cmd);
    return TP_OK;
}
