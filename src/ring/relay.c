#include "ring/relay.h"

#include <stdlib.h>
#include <string.h>

struct tp_relay {
    tp_ring *from, *to;
    tp_gpu *gpu; /* from's */
    tp_recorder recorder;
    tp_gpu_buffer staging;
};

tp_status tp_relay_create(tp_ring *from, tp_ring *to, tp_relay **out)
{
    *out = NULL;
    tp_relay *relay = tp_alloc(sizeof *relay);
    if (!relay)
        return TP_ERROR_MEMORY;
    *relay = (tp_relay){.from = from, .to = to, .gpu = from->context->gpu};
    tp_status status = tp_ring_vk_set_queue_family(from, relay->gpu->transfer->family);
    if (status == TP_OK)
        status = tp_recorder_init(relay->gpu, &relay->recorder, relay->gpu->transfer);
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

static size_t row_bytes(const tp_sheet *sheet)
{
    return (size_t)sheet->width * tp_format_bytes(tp_sheet_format(sheet));
}

static tp_status submit_download(tp_relay *relay, tp_frame *frame)
{
    tp_gpu *gpu = relay->gpu;
    const tp_sheet *sheet = &frame->sheet;
    VkCommandBuffer cmd = relay->recorder.cmd;
    TP_TRY(tp_recorder_begin(gpu, &relay->recorder));
    TP_TRY(tp_gpu_readback_reserve(gpu, &relay->staging, row_bytes(sheet) * sheet->height));
    TP_TRY(tp_frame_cmd_acquire(frame, cmd));
    tp_cmd_readback(gpu, cmd, tp_image_vk(tp_frame_image(frame, 0)), (VkRect2D){.extent = {sheet->width, sheet->height}},
                    &relay->staging, 0);
    TP_TRY(tp_frame_cmd_release(frame, cmd));
    return tp_frame_submit(frame, &relay->recorder);
}

static tp_status upload(tp_relay *relay, const tp_sheet *sheet)
{
    tp_frame *frame;
    TP_TRY(tp_ring_begin_sheet(relay->to, sheet, NULL, &frame));
    const tp_image_face *face = &tp_frame_image(frame, 0)->face;
    const char *rows = relay->staging.memory.mapped;
    size_t bytes = row_bytes(sheet);
    for (uint32_t y = 0; y < sheet->height; y++)
        memcpy(face->texels + y * face->row_pitch, rows + y * bytes, bytes);
    tp_status status = tp_frame_end(frame);
    return status == TP_OK ? TP_OK : tp_frame_abandon(frame, status);
}

tp_status tp_relay_carry(tp_relay *relay)
{
    tp_frame *frame;
    TP_TRY(tp_ring_vk_begin_read(relay->from, &frame));
    tp_sheet sheet = frame->sheet;
    tp_status status = submit_download(relay, frame);
    if (status != TP_OK)
        return tp_frame_abandon(frame, status);
    TP_TRY(tp_frame_vk_submitted(frame));
    TP_TRY(tp_gpu_wait(relay->gpu, relay->recorder.done));
    return upload(relay, &sheet);
}
