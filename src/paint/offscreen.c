/* Painting a tensor into host memory. It goes a band of rows at a time, so that only the caller holds all the pixels.
 */
#include "paint/painter.h"

#include <stdlib.h>
#include <string.h>

enum { BAND_PIXELS = 1 << 20, PIXEL_BYTES = 4 };

struct tp_offscreen {
    tp_recorder recorder;
    tp_timeline timeline;
    uint64_t value; /* the last one whose signal is enqueued, by either side */
    tp_image *values;
    tp_gpu_image band;
    tp_gpu_buffer readback;
};

bool tp_offscreen_destroy(tp_painter *painter)
{
    tp_gpu *gpu = painter->context->gpu;
    tp_offscreen *offscreen = painter->offscreen;
    if (!offscreen)
        return true;
    if (!tp_gpu_drain(gpu, tp_timeline_point(&offscreen->timeline, offscreen->value), "a painter") ||
        !tp_recorder_finish(gpu, &offscreen->recorder))
        return false;
    tp_image_destroy(offscreen->values);
    tp_gpu_image_finish(gpu, &offscreen->band);
    tp_gpu_buffer_finish(gpu, &offscreen->readback);
    tp_timeline_finish(&offscreen->timeline);
    free(offscreen);
    painter->offscreen = NULL;
    return true;
}

static tp_status create_offscreen(tp_painter *painter)
{
    tp_offscreen *offscreen = painter->offscreen = tp_alloc(sizeof *offscreen);
    if (!offscreen)
        return TP_ERROR_MEMORY;
    tp_gpu *gpu = painter->context->gpu;
    tp_status status = tp_recorder_init(gpu, &offscreen->recorder, gpu->work);
    if (status == TP_OK)
        status = tp_timeline_init(&offscreen->timeline, painter->context);
    if (status != TP_OK)
        tp_offscreen_destroy(painter);
    return status;
}

static VkExtent2D band_of(const tp_tiling *tiling)
{
    return (VkExtent2D){tiling->width, TP_MIN(BAND_PIXELS / tiling->width, tiling->height)};
}

tp_status tp_check_rgba_room(const char *what, uint32_t width, uint32_t height, size_t room)
{
    size_t bytes = (size_t)width * height * PIXEL_BYTES;
    if (room < bytes)
        return tp_fail(TP_ERROR_INVALID, "a %s of %ux%u needs %zu bytes, and there is room for %zu", what, width,
                       height, bytes, room);
    return TP_OK;
}

/* Leaves the offscreen state idle, and large enough. */
static tp_status prepare(tp_painter *painter, const tp_tiling *tiling, size_t room)
{
    VkExtent2D band = band_of(tiling);
    TP_TRY(tp_check_rgba_room("picture", tiling->width, tiling->height, room));
    if (!painter->offscreen)
        TP_TRY(create_offscreen(painter));
    tp_offscreen *offscreen = painter->offscreen;
    tp_gpu *gpu = painter->context->gpu;
    TP_TRY(tp_gpu_wait(gpu, tp_timeline_point(&offscreen->timeline, offscreen->value)));
    TP_TRY(tp_gpu_wait(gpu, offscreen->recorder.done));

    if (!offscreen->band.view || offscreen->band.size.width < band.width || offscreen->band.size.height < band.height) {
        tp_gpu_image_finish(gpu, &offscreen->band);
        TP_TRY(tp_gpu_canvas_init(gpu, &offscreen->band, band));
    }
    return tp_gpu_readback_reserve(gpu, &offscreen->readback, (VkDeviceSize)band.width * band.height * PIXEL_BYTES);
}

static tp_status write_values(tp_painter *painter, const tp_tiling *tiling, const tp_tensor *tensor, tp_stream stream)
{
    tp_offscreen *offscreen = painter->offscreen;
    if (!offscreen->values || !tp_image_holds(offscreen->values, tiling)) {
        tp_image_destroy(offscreen->values);
        TP_TRY(tp_image_create_lazy(painter->context, tiling,
                                    (VkExtent2D){tp_tiling_extent(tiling).width, tp_tiling_extent(tiling).height},
                                    &offscreen->values));
    }
    TP_TRY(tp_handover_enqueue_wait(&offscreen->values->shared, stream));
    TP_TRY(tp_image_write_tiling(offscreen->values, tiling, tensor, stream));
    TP_TRY(tp_timeline_enqueue_signal(&offscreen->timeline, offscreen->value + 1, stream));
    offscreen->value++;
    return TP_OK;
}

static tp_status paint_band(tp_painter *painter, tp_frame *frame, uint32_t top, VkExtent2D size)
{
    tp_offscreen *offscreen = painter->offscreen;
    tp_gpu *gpu = painter->context->gpu;
    VkCommandBuffer cmd = offscreen->recorder.cmd;
    tp_paint_target target = {.view = offscreen->band.view, .area.extent = size};
    tp_subject subject = tp_subject_of(painter, frame);
    tp_frame_prepare_barriers(frame, gpu->work->family);
    frame->sync.wait = tp_timeline_point(&offscreen->timeline, offscreen->value);
    frame->sync.signal = tp_timeline_point(&offscreen->timeline, offscreen->value + 1);

    TP_TRY(tp_recorder_begin(gpu, &offscreen->recorder));
    TP_TRY(tp_frame_cmd_acquire(frame, cmd));
    if (top == 0)
        TP_TRY(tp_painter_cmd_measure(painter, cmd, &subject));
    tp_cmd_layout(gpu, cmd, offscreen->band.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    TP_TRY(tp_painter_cmd_draw(painter, cmd, &subject, &target, (tp_view){.y = top, .zoom = 1}));
    tp_cmd_readback(gpu, cmd, offscreen->band.handle, target.area, &offscreen->readback, 0);
    TP_TRY(tp_frame_cmd_release(frame, cmd));
    TP_TRY(tp_frame_submit(frame, &offscreen->recorder));
    tp_frame_crossed(frame);
    offscreen->value++;
    return tp_gpu_wait(gpu, offscreen->recorder.done);
}

static tp_status paint_bands(tp_painter *painter, tp_frame *frame, uint8_t *rgba)
{
    const tp_tiling *tiling = &frame->tiling;
    size_t row_bytes = (size_t)tiling->width * PIXEL_BYTES;
    for (uint32_t top = 0; top < tiling->height; top += band_of(tiling).height) {
        uint32_t rows = TP_MIN(band_of(tiling).height, tiling->height - top);
        TP_TRY(paint_band(painter, frame, top, (VkExtent2D){tiling->width, rows}));
        memcpy(rgba + top * row_bytes, painter->offscreen->readback.memory.mapped, rows * row_bytes);
    }
    return TP_OK;
}

tp_status tp_painter_render_frame(tp_painter *painter, tp_frame *frame, uint8_t *rgba, size_t bytes)
{
    TP_TRY(prepare(painter, &frame->tiling, bytes));
    return paint_bands(painter, frame, rgba);
}

tp_status tp_painter_render(tp_painter *painter, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream,
                            uint8_t *rgba, size_t bytes)
{
    TP_ENTER();
    TP_REQUIRE(painter);
    TP_REQUIRE(rgba);
    tp_context *context = painter->context;
    tp_frame frame = {.context = context, .open = true, .on_vulkan = true, .has_tiling = true};
    uint64_t stream_id;
    TP_TRY(tp_tiling_init(&frame.tiling, tensor, picture));
    TP_TRY(context->backend->check_stream(context->backend, stream, &stream_id));
    TP_TRY(tp_context_check_tensor(context, tensor));
    TP_TRY(tp_context_check_tiling(context, &frame.tiling));
    TP_TRY(prepare(painter, &frame.tiling, bytes));
    TP_TRY(write_values(painter, &frame.tiling, tensor, stream));
    frame.objects = (tp_objects){.images = {painter->offscreen->values}, .image_count = 1};
    return paint_bands(painter, &frame, rgba);
}
