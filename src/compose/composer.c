#include "compose/composer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ANY_STAGE = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, CANVAS_STEP = 256 };

tp_status tp_composer_init(tp_composer *composer, tp_gpu *gpu, bool bgra)
{
    *composer = (tp_composer){.gpu = gpu, .bgra = bgra};
    TP_TRY(tp_recorder_init(gpu, &composer->recorder, gpu->work));
    return tp_recorder_init(gpu, &composer->downloader, gpu->transfer);
}

bool tp_composer_finish(tp_composer *composer)
{
    tp_gpu *gpu = composer->gpu;
    if (!gpu || !tp_recorder_finish(gpu, &composer->recorder) || !tp_recorder_finish(gpu, &composer->downloader))
        return !gpu;
    for (int i = 0; i < TP_MAX_PANES; i++) {
        tp_gpu_buffer_finish(gpu, &composer->caches[i].scratch);
        tp_gpu_buffer_finish(gpu, &composer->caches[i].readback);
    }
    tp_overlay_finish(&composer->overlay, gpu);
    tp_gpu_buffer_finish(gpu, &composer->pixels);
    tp_gpu_image_finish(gpu, &composer->pictures);
    tp_gpu_image_finish(gpu, &composer->canvas);
    *composer = (tp_composer){0};
    return true;
}

/* The images only grow, and in steps, so that dragging a window's corner seldom allocates. */
static tp_status reserve_images(tp_composer *self, tp_size size)
{
    VkExtent2D had = self->canvas.view ? self->canvas.size : (VkExtent2D){0};
    if (self->canvas.view && size.width <= had.width && size.height <= had.height)
        return TP_OK;
    VkExtent2D grown = {TP_DIV_UP(TP_MAX(size.width, had.width), CANVAS_STEP) * CANVAS_STEP,
                        TP_DIV_UP(TP_MAX(size.height, had.height), CANVAS_STEP) * CANVAS_STEP};
    self->painted = (tp_size){0};
    tp_gpu_image_finish(self->gpu, &self->pictures);
    tp_gpu_image_finish(self->gpu, &self->canvas);
    TP_TRY(tp_gpu_canvas_init(self->gpu, &self->pictures, grown));
    return tp_gpu_canvas_init(self->gpu, &self->canvas, grown);
}

/* Whether the pictures are still where they were painted. */
static bool layout_unchanged(const tp_composer *self, const tp_scene *scene)
{
    bool holds = self->painted.width == scene->window.size.width && self->painted.height == scene->window.size.height &&
                 self->painted_panes == scene->pane_count;
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_box box = scene->layouts[i].picture;
        holds &= memcmp(&box, &self->caches[i].box, sizeof box) == 0;
    }
    return holds;
}

static void clear(tp_composer *self, VkCommandBuffer cmd)
{
    const float red = TP_BACKGROUND_RED / 255.f, green = TP_BACKGROUND_GREEN / 255.f, blue = TP_BACKGROUND_BLUE / 255.f;
    VkClearColorValue background = {{self->bgra ? blue : red, green, self->bgra ? red : blue, 1}};
    tp_cmd_layout(self->gpu, cmd, self->pictures.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    self->gpu->vk.vkCmdClearColorImage(cmd, self->pictures.handle, VK_IMAGE_LAYOUT_GENERAL, &background, 1,
                                       &TP_COLOR_RANGE(1));
}

/* The frame's picture, as the user's keys have changed it. */
static tp_paint_input input_for(tp_painter *painter, tp_pane_cache *cache, const tp_channel_frame *frame,
                                tp_colouring colouring)
{
    tp_paint_input input = tp_paint_input_of(painter, frame->storage->image, &frame->tiling);
    tp_tiling *tiling = &input.tiling;
    tp_picture *options = &tiling->options;
    input.scratch = &cache->scratch;
    input.statistics = true;
    input.exposure = colouring.exposure;
    input.symmetric = colouring.range == TP_RANGE_SYMMETRIC;
    options->colormap = (options->colormap + colouring.colormap_steps) % (TP_COLORMAP_LABELS + 1);
    if (colouring.channel && colouring.channel <= tiling->channels) {
        input.channel = colouring.channel - 1;
        tiling->channels = 1;
        float mean = colouring.channel <= 3 ? options->mean[input.channel] : 0,
              std = colouring.channel <= 3 ? options->std[input.channel] : 0;
        for (int c = 0; c < 3; c++) {
            options->mean[c] = mean;
            options->std[c] = std;
        }
    }
    if (colouring.range == TP_RANGE_PER_TILE) {
        options->flags = (options->flags & TP_PICTURE_ORIGIN_LOWER) | TP_PICTURE_PER_TILE;
        options->vmin = options->vmax = 0;
    }
    if (colouring.range == TP_RANGE_HOLD && cache->has_held) {
        options->flags |= TP_PICTURE_VMIN | TP_PICTURE_VMAX;
        options->vmin = cache->held[0];
        options->vmax = cache->held[1];
    }
    return input;
}

static void read_back(tp_composer *self, VkCommandBuffer cmd, const tp_pane_cache *cache, const tp_pane_report *report,
                      VkImage values)
{
    struct tp_paint_params params;
    tp_paint_params_init(&params, &report->input);
    VkDeviceSize tile =
        params.flags & TP_PAINT_PER_TILE && report->cursor.tile > 0 ? (VkDeviceSize)report->cursor.tile : 0;
    const size_t header = sizeof(struct tp_paint_header), range = sizeof(struct tp_paint_range);
    const VkBufferCopy parts[] = {{0, offsetof(tp_pane_readback, header), header},
                                  {header + tile * range, offsetof(tp_pane_readback, range), range}};
    tp_cmd_barrier(self->gpu, cmd, ANY_STAGE, VK_PIPELINE_STAGE_TRANSFER_BIT);
    self->gpu->vk.vkCmdCopyBuffer(cmd, cache->scratch.handle, cache->readback.handle, TP_COUNT(parts), parts);
    tp_size high = report->input.high_plane;
    for (int plane = 0; plane <= (high.width || high.height); plane++) {
        int32_t x = plane * (int32_t)high.width, y = plane * (int32_t)high.height;
        VkRect2D cursor = {{x + report->cursor.texel.x, y + report->cursor.texel.y}, {1, 1}};
        VkRect2D cells = {{x + report->cells.offset.x, y + report->cells.offset.y}, report->cells.extent};
        if (report->cursor.tile >= 0)
            tp_cmd_readback(self->gpu, cmd, values, cursor, &cache->readback,
                            offsetof(tp_pane_readback, cursor_texel[plane]));
        if (cells.extent.width && cells.extent.height)
            tp_cmd_readback(self->gpu, cmd, values, cells, &cache->readback, offsetof(tp_pane_readback, cells[plane]));
    }
    tp_cmd_barrier(self->gpu, cmd, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT);
}

static bool same_view(tp_view a, tp_view b)
{
    return a.x == b.x && a.y == b.y && a.zoom == b.zoom && a.gap == b.gap && a.seam_width == b.seam_width;
}

static bool same_colouring(tp_colouring a, tp_colouring b)
{
    return a.colormap_steps == b.colormap_steps && a.range == b.range && a.exposure == b.exposure &&
           a.channel == b.channel;
}

static tp_status record_pane(tp_composer *self, tp_painter *painter, const tp_scene *scene, uint32_t index,
                             const tp_channel_frame *frame, bool cleared)
{
    VkCommandBuffer cmd = self->recorder.cmd;
    tp_pane_cache *cache = &self->caches[index];
    tp_pane_layout layout = scene->layouts[index];
    tp_hit cursor = scene->has_cursor ? tp_scene_hit(scene, scene->cursor) : (tp_hit){-1, -1};
    tp_pane_report report = {cache->readback.memory.mapped, frame->tiling,
                             input_for(painter, cache, frame, scene->colouring),
                             cursor.pane == (int)index ? cursor : (tp_hit){-1, -1}, tp_chrome_cells(scene, index)};
    const tp_pane_report *last = &self->reports[index];

    bool measure = cache->number != frame->number || !same_colouring(cache->colouring, scene->colouring);
    tp_cmd_barrier(self->gpu, cmd, ANY_STAGE, ANY_STAGE);
    tp_storage_cmd_barrier(frame->storage, cmd, self->gpu->work->family, true);
    if (measure)
        TP_TRY(tp_painter_cmd_measure(painter, cmd, &report.input));
    if ((measure || cleared || !same_view(cache->view, layout.view)) && layout.picture.width > 0 &&
        layout.picture.height > 0) {
        tp_paint_target target = {.view = self->pictures.view,
                                  .area = {{layout.picture.x, layout.picture.y},
                                           {(uint32_t)layout.picture.width, (uint32_t)layout.picture.height}}};
        layout.view.flags = TP_PAINT_BACKDROP | (self->bgra ? TP_PAINT_SWAP_RED_BLUE : 0);
        TP_TRY(tp_painter_cmd_draw(painter, cmd, &report.input, &target, layout.view));
    }
    read_back(self, cmd, cache, &report, frame->storage->image->vk.handle);
    tp_storage_cmd_barrier(frame->storage, cmd, self->gpu->work->family, false);

    self->text_stale |= measure || report.cursor.tile != last->cursor.tile ||
                        memcmp(&report.cursor.texel, &last->cursor.texel, sizeof report.cursor.texel) != 0 ||
                        memcmp(&report.cells, &last->cells, sizeof report.cells) != 0;
    self->reports[index] = report;
    cache->number = frame->number;
    cache->colouring = scene->colouring;
    cache->view = layout.view;
    return TP_OK;
}

static void record_canvas(tp_composer *self, tp_painter *painter, tp_size size)
{
    VkCommandBuffer cmd = self->recorder.cmd;
    VkImageCopy whole = {TP_COLOR_LAYERS(1), {0}, TP_COLOR_LAYERS(1), {0}, {size.width, size.height, 1}};
    tp_cmd_layout(self->gpu, cmd, self->canvas.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    self->gpu->vk.vkCmdCopyImage(cmd, self->pictures.handle, VK_IMAGE_LAYOUT_GENERAL, self->canvas.handle,
                                 VK_IMAGE_LAYOUT_GENERAL, 1, &whole);
    tp_cmd_barrier(self->gpu, cmd, ANY_STAGE, ANY_STAGE);
    tp_painter_cmd_overlay(painter, cmd, self->overlay.squares.handle, self->overlay.count,
                           &(tp_paint_target){.view = self->canvas.view, .area.extent = {size.width, size.height}},
                           self->bgra ? TP_PAINT_SWAP_RED_BLUE : 0);
}

static VkImage composed_image(const tp_composer *self)
{
    return self->overlay.count ? self->canvas.handle : self->pictures.handle;
}

static tp_status record(tp_composer *self, tp_painter *painter, const tp_scene *scene, const tp_channel_frame *frames)
{
    VkCommandBuffer cmd = self->recorder.cmd;
    bool cleared = !layout_unchanged(self, scene);
    TP_TRY(tp_recorder_begin(self->gpu, &self->recorder));
    if (cleared)
        clear(self, cmd);
    self->text_stale = false;
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        self->caches[i].box = scene->layouts[i].picture;
        if (scene->panes[i].has_frame)
            TP_TRY(record_pane(self, painter, scene, i, &frames[i], cleared));
    }
    self->painted = scene->window.size;
    self->painted_panes = scene->pane_count;
    tp_cmd_barrier(self->gpu, cmd, ANY_STAGE, ANY_STAGE);
    if (self->overlay.count)
        record_canvas(self, painter, scene->window.size);
    return TP_OK;
}

/* Drops a pane's cached results, and makes the next tp_compose clear and repaint the whole image. */
static void invalidate_pane(tp_composer *self, uint32_t index)
{
    self->caches[index].number = 0;
    self->reports[index] = (tp_pane_report){0};
    self->painted = (tp_size){0};
}

/* Allocates each pane's buffers. If that fails, clears the pane's has_frame and puts the cause in its label. */
static void reserve_panes(tp_composer *self, tp_painter *painter, tp_scene *scene, const tp_channel_frame *frames)
{
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_pane *pane = &scene->panes[i];
        tp_pane_cache *cache = &self->caches[i];
        if (pane->has_frame) {
            tp_paint_input input = input_for(painter, cache, &frames[i], scene->colouring);
            pane->has_frame = tp_painter_reserve(painter, &input) == TP_OK &&
                              tp_gpu_staging_reserve(self->gpu, &cache->readback, sizeof(tp_pane_readback)) == TP_OK;
            if (!pane->has_frame)
                snprintf(pane->label.problem, sizeof pane->label.problem, "%s", tp_last_error());
        }
        if (!pane->has_frame && cache->number)
            invalidate_pane(self, i);
    }
}

/* Keeps each pane's range as it is without exposure, for when the user asks to hold it. */
static void remember_ranges(tp_composer *self, const tp_scene *scene)
{
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_pane_cache *cache = &self->caches[i];
        if (!self->reports[i].readback || scene->colouring.range > TP_RANGE_HOLD ||
            (scene->colouring.range == TP_RANGE_HOLD && cache->has_held))
            continue;
        tp_paint_range_ends(&self->reports[i].readback->range, self->reports[i].tiling.stored, cache->held);
        cache->held[1] = cache->held[0] + (cache->held[1] - cache->held[0]) * exp2f(scene->colouring.exposure);
        cache->has_held = true;
    }
}

tp_status tp_compose(tp_composer *self, tp_painter *painter, tp_scene *scene, const tp_channel_frame *frames,
                     const tp_image_sink *sink)
{
    tp_points waits = {0}, signals = {0};
    TP_TRY(tp_gpu_wait(self->gpu, self->recorder.done));
    TP_TRY(tp_gpu_wait(self->gpu, self->downloader.done));
    TP_TRY(reserve_images(self, scene->window.size));
    TP_TRY(tp_overlay_begin(&self->overlay, self->gpu, scene->window.size, tp_scene_font_pixels(scene)));
    reserve_panes(self, painter, scene, frames);
    tp_scene_lay_out(scene);
    tp_chrome_draw(&self->overlay, scene, self->reports);

    tp_status status = record(self, painter, scene, frames), taken = TP_EMPTY;
    if (status == TP_OK && sink) {
        taken = sink->cmd_copy(sink->user, self->recorder.cmd, composed_image(self), &waits, &signals);
        status = TP_MIN(taken, TP_OK);
    }
    if (status == TP_OK)
        status = tp_recorder_submit(self->gpu, &self->recorder, &waits, &signals);
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        if (status != TP_OK)
            invalidate_pane(self, i);
        else if (scene->panes[i].has_frame)
            tp_shared_note_barrier(&frames[i].storage->image->shared);
    }
    if (status != TP_OK) {
        self->painted = (tp_size){0};
        return status;
    }
    if (taken == TP_OK)
        taken = sink->submitted(sink->user);
    TP_TRY(tp_gpu_wait(self->gpu, self->recorder.done));
    remember_ranges(self, scene);
    self->text_stale &= self->overlay.count > 0;
    return sink ? taken : TP_OK;
}

tp_status tp_composer_read(tp_composer *self, bool keep_order, tp_pixels *pixels)
{
    tp_size size = self->painted;
    size_t count = (size_t)size.width * size.height;
    tp_points waits = {0}, signals = {0};
    tp_points_add(&waits, self->recorder.done);
    TP_TRY(tp_recorder_begin(self->gpu, &self->downloader));
    TP_TRY(tp_gpu_staging_reserve(self->gpu, &self->pixels, 4 * count));
    tp_cmd_readback(self->gpu, self->downloader.cmd, composed_image(self),
                    (VkRect2D){.extent = {size.width, size.height}}, &self->pixels, 0);
    TP_TRY(tp_recorder_submit(self->gpu, &self->downloader, &waits, &signals));
    TP_TRY(tp_gpu_wait(self->gpu, self->downloader.done));
    uint32_t *words = self->pixels.memory.mapped;
    for (size_t i = 0; i < count && self->bgra && !keep_order; i++)
        words[i] = (words[i] & 0xff00ff00) | (words[i] >> 16 & 0xff) | (words[i] & 0xff) << 16;
    *pixels = (tp_pixels){(const uint8_t *)words, size.width, size.height};
    return TP_OK;
}
