/* Copies between tensors and shared images, on a stream. */
#include "interop/share/share.h"

tp_status tp_image_check_level(const tp_image *image, uint64_t level)
{
    if (level >= image->desc.levels)
        return tp_fail(TP_ERROR_INVALID, "the image has no level %" PRIu64 "; its last is %u", level,
                       image->desc.levels - 1);
    return TP_OK;
}

tp_status tp_image_plan_copy(const tp_image *image, const tp_tensor *tensor, const tp_copy *copy, bool to_image,
                             tp_plan *plan, uint32_t *level)
{
    tp_copy ours;
    TP_TRY(tp_desc_read(&ours, sizeof ours, copy, "tp_copy"));
    TP_TRY(tp_image_check_level(image, ours.level));
    *level = ours.level;
    return tp_plan_copy(plan, tensor, &ours, image->imported.format, tp_image_level_extent(&image->desc, ours.level),
                        to_image);
}

static tp_status copy_tensor(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream,
                             bool to_image)
{
    if (!image)
        return tp_fail(TP_ERROR_INVALID, "the image is NULL; tp_frame_image gives NULL once a frame has ended");
    tp_shared *shared = &image->shared;
    if (shared->fresh && shared->in_ring)
        return tp_fail(TP_ERROR_STATE, "the image is deferred, and the tensor side has not begun its frame");
    if (shared->fresh || (shared->acquires && !shared->in_ring))
        return tp_fail(TP_ERROR_STATE, "the image is %s; tp_image_cmd_release gives it to the tensor side",
                       shared->fresh ? "deferred" : "on the Vulkan side");
    tp_backend *backend = shared->context->backend;
    tp_span span;
    tp_plan plan;
    uint32_t level;
    bool capturing;
    TP_TRY(tp_tensor_check(tensor, &span));
    TP_TRY(tp_context_check_device(shared->context, tensor));
    TP_TRY(backend->check_copy(backend, span, stream, &capturing));
    /* A captured copy does not run now. Its graph is launched in whichever frames the caller opens later. */
    if (shared->in_ring && !shared->tensor_frames && !capturing)
        return tp_fail(TP_ERROR_STATE, "%s; copy only between a begin on the tensor side and its tp_frame_end",
                       shared->acquires ? "the image is on the Vulkan side, in an open frame of its ring"
                                        : "the image's frame has ended, or has not been begun");
    TP_TRY(tp_image_plan_copy(image, tensor, copy, to_image, &plan, &level));
    /* A graph must not capture a wait for one semaphore value. In a ring, begin has already enqueued the wait. */
    if (!shared->in_ring)
        TP_TRY(capturing ? tp_initial_release_wait(shared) : tp_initial_release_enqueue_wait(shared, stream));
    return backend->copy(backend, &plan, tp_backend_image_level(&image->imported, level), stream);
}

tp_status tp_image_write(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream)
{
    TP_ENTER();
    return copy_tensor(image, tensor, copy, stream, true);
}

tp_status tp_image_read(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream)
{
    TP_ENTER();
    return copy_tensor(image, tensor, copy, stream, false);
}
