#include "picture/channel/relay.h"

#include <string.h>

/* Frees what the relay has on the device that frames came from. */
static bool leave_device(tp_relay *relay)
{
    if (!relay->gpu)
        return true;
    if (!tp_recorder_finish(relay->gpu, &relay->recorder))
        return false;
    tp_gpu_buffer_finish(relay->gpu, &relay->host_buffer);
    tp_gpu_buffer_finish(relay->gpu, &relay->staging);
    tp_gpu_release(relay->gpu);
    relay->gpu = NULL;
    relay->import_tried = false;
    return true;
}

bool tp_relay_finish(tp_relay *relay)
{
    if (!leave_device(relay))
        return false;
    tp_storage_destroy(relay->storage);
    *relay = (tp_relay){0};
    return true;
}

static tp_status use_queue(tp_relay *relay, tp_gpu *gpu, tp_queue *queue)
{
    if (relay->gpu == gpu && relay->recorder.queue == queue && relay->recorder.cmd)
        return TP_OK;
    if (!leave_device(relay))
        return TP_ERROR_TIMEOUT;
    relay->gpu = tp_gpu_retain(gpu);
    return tp_recorder_init(gpu, &relay->recorder, queue);
}

/* The buffer to download into. Only a software device's image is plain host memory, which another can import. */
static tp_status find_buffer(tp_relay *relay, const tp_backend_image *into, size_t bytes, const tp_gpu_buffer **buffer)
{
    if (!relay->import_tried && relay->storage && relay->gpu->imports_host_memory &&
        relay->storage->context->gpu->physical.software &&
        tp_gpu_buffer_import_host(relay->gpu, &relay->host_buffer, into->texels,
                                  into->row_pitch * into->extent.height) != TP_OK) {
        tp_log(TP_LOG_INFO, "the relay copies its frames twice: %s", tp_last_error());
        tp_gpu_buffer_finish(relay->gpu, &relay->host_buffer);
    }
    relay->import_tried = true;
    *buffer = relay->host_buffer.handle ? &relay->host_buffer : &relay->staging;
    return relay->host_buffer.handle ? TP_OK : tp_gpu_download_reserve(relay->gpu, &relay->staging, bytes);
}

static tp_status download(tp_relay *relay, const tp_backend_image *into, const tp_storage *from, tp_size size)
{
    tp_shared *image = &from->image->shared;
    tp_gpu *gpu = image->context->gpu;
    /* A CPU image never leaves the queue family that paints it. */
    tp_queue *queue = image->foreign || tp_context_is_cuda(image->context) ? gpu->transfer : gpu->work;
    const tp_gpu_buffer *buffer;
    size_t bytes = into->row_pitch * size.height;
    TP_TRY(use_queue(relay, gpu, queue));
    TP_TRY(find_buffer(relay, into, bytes, &buffer));

    VkCommandBuffer cmd = relay->recorder.cmd;
    VkBufferImageCopy region = {
        .bufferOffset = buffer->memory.offset,
        .bufferRowLength = (uint32_t)(into->row_pitch / tp_format_bytes(into->format)),
        .imageSubresource = TP_COLOR_LAYERS(1),
        .imageExtent = {size.width, size.height, 1},
    };
    TP_TRY(tp_recorder_begin(gpu, &relay->recorder));
    tp_storage_cmd_barrier(from, cmd, queue->family, true);
    tp_cmd_barrier(gpu, cmd, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT);
    gpu->vk.vkCmdCopyImageToBuffer(cmd, from->image->vk.handle, VK_IMAGE_LAYOUT_GENERAL, buffer->handle, 1, &region);
    tp_cmd_barrier(gpu, cmd, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT);
    tp_storage_cmd_barrier(from, cmd, queue->family, false);
    TP_TRY(tp_recorder_submit(gpu, &relay->recorder, &(tp_points){0}, &(tp_points){0}));
    tp_shared_note_barrier(image);
    TP_TRY(tp_gpu_wait(gpu, relay->recorder.done));
    TP_TRY(tp_gpu_download_invalidate(gpu, buffer));
    if (buffer == &relay->staging)
        memcpy(into->texels, buffer->memory.mapped, bytes);
    return TP_OK;
}

static void copy_rows(const tp_backend_image *into, const tp_backend_image *from, tp_size size)
{
    for (size_t y = 0; y < size.height; y++)
        memcpy(into->texels + y * into->row_pitch, from->texels + y * from->row_pitch,
               (size_t)size.width * tp_format_bytes(from->format));
}

/* Another device's mapped memory may be uncached, and then far slower to read than to download. */
static bool is_in_host_memory(const tp_storage *storage)
{
    const tp_shared *image = &storage->image->shared;
    return image->context->gpu->physical.software && !image->foreign && !tp_context_is_cuda(image->context);
}

static tp_status copy_texels(tp_relay *relay, const tp_backend_image *into, const tp_storage *from, tp_size size)
{
    if (from->image && !is_in_host_memory(from))
        return download(relay, into, from, size);
    if (tp_storage_is_plain(from))
        return tp_storage_download(from, into, size);
    copy_rows(into, from->imported, size);
    return TP_OK;
}

tp_status tp_relay_read(tp_relay *relay, const tp_channel_frame *frame, char *texels)
{
    tp_size size = tp_tiling_extent(&frame->tiling);
    tp_backend_image into = {tp_tiling_format(&frame->tiling), {size.width, size.height, 1}};
    into.row_pitch = tp_tiling_row_pitch(&frame->tiling);
    into.texels = texels;
    return copy_texels(relay, &into, frame->storage, size);
}

tp_status tp_relay_copy(tp_relay *relay, const tp_channel_frame *frame, tp_context *to)
{
    tp_size size = tp_tiling_extent(&frame->tiling);
    if (!relay->storage || !tp_storage_holds(relay->storage, to, &frame->tiling)) {
        tp_storage *storage;
        TP_TRY(tp_context_check_tiling(to, &frame->tiling));
        TP_TRY(tp_storage_create(to, &frame->tiling, size, &storage));
        if (!tp_relay_finish(relay)) {
            tp_storage_destroy(storage);
            return TP_ERROR_TIMEOUT;
        }
        relay->storage = storage;
    }
    TP_TRY(copy_texels(relay, relay->storage->imported, frame->storage, size));
    tp_shader_text_assign(&relay->storage->shader, frame->storage->shader);
    relay->copy = *frame;
    relay->copy.storage = relay->storage;
    return TP_OK;
}

tp_status tp_relay_move(tp_relay *relay, tp_context *to)
{
    if (!relay->copy.storage || relay->storage->context == to)
        return TP_OK;
    tp_relay moved = {0};
    tp_status status = tp_relay_copy(&moved, &relay->copy, to);
    tp_relay_finish(status == TP_OK ? relay : &moved);
    if (status == TP_OK)
        *relay = moved;
    return status;
}

tp_status tp_relay_bring(tp_relay *relay, const tp_channel_frame *frame, tp_context *to, tp_channel_frame *there)
{
    bool is_there = frame->storage->image && frame->storage->context->gpu == to->gpu;
    if (!is_there)
        TP_TRY(tp_relay_copy(relay, frame, to));
    else if (relay->storage)
        tp_relay_finish(relay);
    *there = is_there ? *frame : relay->copy;
    return TP_OK;
}
