#include "channel/relay.h"

#include <stdlib.h>
#include <string.h>

struct tp_relay {
    tp_ring *to;
    tp_gpu *gpu;
    tp_recorder recorder;
    tp_gpu_buffer staging;
};

tp_status tp_relay_create(tp_gpu *from, tp_ring *to, tp_relay **out)
{
    *out = NULL;
    tp_relay *relay = tp_alloc(sizeof *relay);
    if (!relay)
        return TP_ERROR_MEMORY;
    *relay = (tp_relay){.to = to, .gpu = from};
    tp_status status = tp_recorder_init(relay->gpu, &relay->recorder, relay->gpu->transfer);
    if (status == TP_OK)
        *out = relay;
    else
        tp_relay_destroy(relay);
    return status;
}

void tp_relay_destroy(tp_relay *relay)
{
    if (!relay || !tp_recorder_finish(relay->gpu, &relay->recorder))
        return;
    tp_gpu_buffer_finish(relay->gpu, &relay->staging);
    free(relay);
}

/* The image's own memory as a buffer on the relay's device, or NULL. Only a software device's is plain host memory. */
static const tp_gpu_buffer *visit(tp_relay *relay, tp_image *image)
{
    if (!image->import_device && relay->gpu->imports_host_memory && image->shared.context->gpu->physical.software) {
        image->import_device = tp_gpu_retain(relay->gpu);
        if (tp_gpu_buffer_over_host(relay->gpu, &image->imported_buffer, image->face.texels,
                                    image->face.row_pitch * image->face.extent.height) != TP_OK) {
            tp_log(TP_LOG_INFO, "the relay copies its frames twice: %s", tp_last_error());
            tp_gpu_buffer_finish(relay->gpu, &image->imported_buffer);
        }
    }
    return image->import_device == relay->gpu && image->imported_buffer.handle ? &image->imported_buffer : NULL;
}

/* Submits the copy into a buffer, in the rows of the image that it is for. */
static tp_status submit_download(tp_relay *relay, tp_frame *frame, const tp_image *into, const tp_gpu_buffer *buffer)
{
    tp_gpu *gpu = relay->gpu;
    VkCommandBuffer cmd = relay->recorder.cmd;
    VkBufferImageCopy region = {
        .bufferOffset = buffer->memory.offset,
        .bufferRowLength = (uint32_t)(into->face.row_pitch / tp_format_bytes(into->face.format)),
        .imageSubresource = TP_COLOR_LAYERS(1),
        .imageExtent = {tp_tiling_extent(&frame->tiling).width, tp_tiling_extent(&frame->tiling).height, 1},
    };
    TP_TRY(tp_recorder_begin(gpu, &relay->recorder));
    TP_TRY(tp_frame_cmd_acquire(frame, cmd));
    tp_cmd_barrier(gpu, cmd, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT);
    gpu->vk.vkCmdCopyImageToBuffer(cmd, tp_image_vk(tp_frame_image(frame, 0)), VK_IMAGE_LAYOUT_GENERAL, buffer->handle,
                                   1, &region);
    tp_cmd_barrier(gpu, cmd, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT);
    TP_TRY(tp_frame_cmd_release(frame, cmd));
    return tp_frame_submit(frame, &relay->recorder);
}

tp_status tp_relay_copy(tp_relay *relay, tp_frame *frame, bool *submitted)
{
    tp_frame *copy;
    *submitted = false;
    TP_TRY(tp_ring_begin_tiling(relay->to, &frame->tiling, NULL, &copy));
    tp_image *into = tp_frame_image(copy, 0);
    const tp_gpu_buffer *direct = visit(relay, into);
    size_t bytes = into->face.row_pitch * tp_tiling_extent(&frame->tiling).height;
    tp_status status = direct ? TP_OK : tp_gpu_readback_reserve(relay->gpu, &relay->staging, bytes);
    if (status == TP_OK)
        status = submit_download(relay, frame, into, direct ? direct : &relay->staging);
    *submitted = status == TP_OK;
    if (status == TP_OK)
        status = tp_gpu_wait(relay->gpu, relay->recorder.done);
    if (status == TP_OK && !direct)
        memcpy(into->face.texels, relay->staging.memory.mapped, bytes);
    if (status == TP_OK)
        status = tp_frame_end(copy);
    return status == TP_OK ? TP_OK : tp_frame_abandon(copy, status);
}
