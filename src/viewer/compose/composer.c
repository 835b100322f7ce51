#include "viewer/compose/composer.h"

#include "picture/paint/canvas.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ANY_STAGE = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, CANVAS_STEP = 256 };

tp_status tp_composer_init(tp_composer *composer, tp_gpu *gpu, bool bgra)
{
    composer->gpu = gpu;
    composer->bgra = bgra;
    TP_TRY(tp_recorder_init(gpu, &composer->recorder, gpu->work));
    return tp_recorder_init(gpu, &composer->downloader, gpu->transfer);
}

bool tp_composer_finish(tp_composer *composer)
{
    tp_gpu *gpu = composer->gpu;
    if (!gpu || !tp_recorder_finish(gpu, &composer->recorder) || !tp_recorder_finish(gpu, &composer->downloader))
        return !gpu;
    for (uint32_t i = 0; i < composer->painted_panes; i++) {
        tp_canvas_destroy(composer->caches[i].canvas);
        composer->caches[i] = (tp_pane_cache){0};
        composer->reports[i] = (tp_pane_report){0};
    }
    tp_osd_finish(&composer->osd, gpu);
    tp_gpu_buffer_finish(gpu, &composer->pixels);
    tp_gpu_image_finish(gpu, &composer->pictures);
    tp_gpu_image_finish(gpu, &composer->with_osd);
    memset(composer, 0, offsetof(tp_composer, caches));
    return true;
}

/* An image only grows, and in steps, so that dragging a window's corner seldom allocates. */
static tp_status reserve_image(tp_composer *self, tp_gpu_image *image, tp_size size)
{
    VkExtent2D had = image->view ? image->size : (VkExtent2D){0};
    if (image->view && size.width <= had.width && size.height <= had.height)
        return TP_OK;
    VkExtent2D grown = {TP_DIV_UP(TP_MAX(size.width, had.width), CANVAS_STEP) * CANVAS_STEP,
                        TP_DIV_UP(TP_MAX(size.height, had.height), CANVAS_STEP) * CANVAS_STEP};
    self->repaints = true;
    tp_gpu_image_finish(self->gpu, image);
    return tp_gpu_canvas_init(self->gpu, image, grown);
}

static bool is_painted(const tp_scene *scene, uint32_t pane)
{
    return scene->layouts[pane].in_sight && tp_pane_has_picture(&scene->panes[pane]);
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

/* What the user's keys and mouse have made of a pane's picture. */
static tp_look look_of(const tp_composer *self, const tp_scene *scene, uint32_t index)
{
    static const tp_scale scales[TP_RANGE_MODES] = {[TP_RANGE_SYMMETRIC] = TP_SCALE_SYMMETRIC,
                                                    [TP_RANGE_LOG] = TP_SCALE_LOG,
                                                    [TP_RANGE_MINMAX] = TP_SCALE_MINMAX,
                                                    [TP_RANGE_ROBUST] = TP_SCALE_ROBUST};
    const tp_pane_cache *cache = &self->caches[index];
    const tp_colouring *colouring = tp_scene_colouring(scene, index);
    const tp_pane *pane = &scene->panes[index];
    const tp_pane_layout *layout = &scene->layouts[index];
    bool holds = colouring->range == TP_RANGE_HOLD && cache->has_held;
    bool has_cursor = scene->has_cursor && tp_scene_hit(scene, scene->cursor).pane == (int)index;
    tp_look look = {
        .flags = (colouring->colormap_steps ? TP_LOOK_COLORMAP : 0) | TP_LOOK_BACKDROP |
                 (self->bgra ? TP_LOOK_SWAP_RED_BLUE : 0) | (holds ? TP_LOOK_RANGE : 0) |
                 (colouring->range == TP_RANGE_PER_TILE ? TP_LOOK_PER_TILE : 0) |
                 (scales[colouring->range] ? TP_LOOK_SCALE : 0) | (colouring->no_layers ? TP_LOOK_NO_LAYERS : 0) |
                 (has_cursor ? TP_LOOK_READ_CURSOR : 0) | (pane->controls.enlarged ? TP_LOOK_TILE : TP_LOOK_INDEX) |
                 (tp_chrome_shows_values(scene, index) ? TP_LOOK_READ_VISIBLE : 0),
        .colormap = tp_colormap_after(pane->tiling.options.colormap, colouring->colormap_steps),
        .channel = colouring->channel,
        .vmin = holds ? cache->held[0] : 0,
        .vmax = holds ? cache->held[1] : 0,
        .exposure = colouring->exposure,
        .zoom = layout->view.zoom,
        .x = layout->view.x,
        .y = layout->view.y,
        .cursor_x = has_cursor ? scene->cursor[0] - layout->picture.x : 0,
        .cursor_y = has_cursor ? scene->cursor[1] - layout->picture.y : 0,
        .gap = layout->view.gap,
        .seam_width = layout->view.seam_width,
        .stroke_width = layout->view.stroke_width,
        .scale = scales[colouring->range],
        .tile = pane->tiling.shown.first,
    };
    tp_pane_index(pane, look.index);
    return look;
}

/* Records nothing but the frame's acquire and release if it fails. */
static tp_status record_pane(tp_composer *self, tp_painter *painter, const tp_scene *scene, uint32_t index,
                             const tp_channel_frame *frame, bool cleared)
{
    VkCommandBuffer cmd = self->recorder.cmd;
    tp_pane_cache *cache = &self->caches[index];
    tp_box box = scene->layouts[index].picture;
    tp_look look = look_of(self, scene, index);
    tp_paint_target target = {.view = self->pictures.view,
                              .area = {{box.x, box.y}, {(uint32_t)box.width, (uint32_t)box.height}}};
    uint64_t shader = tp_shader_text_hash(frame->storage->shader);
    bool unchanged = cache->number == frame->number && !cleared;
    self->text_stale |=
        !unchanged || shader != cache->shader || memcmp((char *)&look, (char *)&cache->look, sizeof look) != 0;
    cache->number = frame->number;
    cache->shader = shader;
    cache->look = look;

    tp_cmd_barrier(self->gpu, cmd, ANY_STAGE, ANY_STAGE);
    tp_storage_cmd_barrier(frame->storage, cmd, self->gpu->work->family, true);
    tp_status status = cache->canvas ? TP_OK : tp_canvas_create(painter, &cache->canvas);
    if (status == TP_OK && box.width > 0 && box.height > 0)
        status =
            tp_canvas_cmd_paint_frame(cache->canvas, cmd, frame, unchanged ? TP_SOURCE_UNCHANGED : 0, &look, &target);
    tp_storage_cmd_barrier(frame->storage, cmd, self->gpu->work->family, false);
    return status;
}

/* Returns the image that has both the pictures and the OSD. */
static VkImage record_osd(tp_composer *self, tp_painter *painter)
{
    VkCommandBuffer cmd = self->recorder.cmd;
    tp_cmd_barrier(self->gpu, cmd, ANY_STAGE, ANY_STAGE);
    if (!self->osd.count)
        return self->pictures.handle;
    tp_size size = self->painted;
    VkImageCopy whole = {TP_COLOR_LAYERS(1), {0}, TP_COLOR_LAYERS(1), {0}, {size.width, size.height, 1}};
    tp_cmd_layout(self->gpu, cmd, self->with_osd.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    self->gpu->vk.vkCmdCopyImage(cmd, self->pictures.handle, VK_IMAGE_LAYOUT_GENERAL, self->with_osd.handle,
                                 VK_IMAGE_LAYOUT_GENERAL, 1, &whole);
    tp_cmd_barrier(self->gpu, cmd, ANY_STAGE, ANY_STAGE);
    tp_painter_cmd_osd(painter, cmd, self->osd.squares.handle, self->osd.count,
                       &(tp_paint_target){.view = self->with_osd.view, .area.extent = {size.width, size.height}},
                       self->bgra ? TP_PAINT_SWAP_RED_BLUE : 0);
    return self->with_osd.handle;
}

/* Drops a pane's cached results, and makes the next call clear and repaint the whole image. */
static void invalidate_pane(tp_composer *self, uint32_t index)
{
    self->caches[index].number = 0;
    self->reports[index] = (tp_pane_report){0};
    self->repaints = true;
}

/* A pane that cannot be painted gets the cause in its label. */
static tp_status record_pictures(tp_composer *self, tp_painter *painter, tp_scene *scene,
                                 const tp_pane_contents *contents)
{
    VkCommandBuffer cmd = self->recorder.cmd;
    bool cleared = self->repaints || !layout_unchanged(self, scene);
    TP_TRY(tp_recorder_begin(self->gpu, &self->recorder));
    if (cleared)
        clear(self, cmd);
    self->text_stale = self->repaints = false;
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_pane *pane = &scene->panes[i];
        self->caches[i].box = scene->layouts[i].picture;
        if (is_painted(scene, i) && record_pane(self, painter, scene, i, contents->frames[i], cleared) != TP_OK) {
            snprintf(pane->label.problem, sizeof pane->label.problem, "%s", tp_last_error());
            invalidate_pane(self, i);
        }
    }
    self->painted = scene->window.size;
    self->painted_panes = scene->pane_count;
    return TP_OK;
}

/* Forgets the panes that have lost their frames or are out of sight, and the canvases of another painter. */
static void drop_stale_caches(tp_composer *self, const tp_painter *painter, const tp_scene *scene)
{
    for (uint32_t i = 0; i < self->painted_panes; i++) {
        tp_pane_cache *cache = &self->caches[i];
        if (!cache->canvas || (is_painted(scene, i) && cache->canvas->painter == painter))
            continue;
        tp_canvas_destroy(cache->canvas);
        cache->canvas = NULL;
        invalidate_pane(self, i);
    }
}

static void undo_exposure(const tp_canvas_info *info, double exposure, double ends[2])
{
    double gain = exp2(exposure);
    ends[0] = info->scale == TP_SCALE_SYMMETRIC ? info->vmin * gain : info->vmin;
    if (info->scale == TP_SCALE_LOG && info->vmin > 0)
        ends[1] = fmin(exp2(log2(info->vmin) + (log2(info->vmax) - log2(info->vmin)) * gain), DBL_MAX);
    else
        ends[1] = ends[0] + (info->vmax - info->vmin) * gain;
}

/* Waits for the work queue, and takes what each canvas has read back. Each pane's range is kept as it is without
 * exposure, for when the user asks to hold it. */
static tp_status gather_reports(tp_composer *self, const tp_scene *scene)
{
    TP_TRY(tp_gpu_wait(self->gpu, self->recorder.done));
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_pane_cache *cache = &self->caches[i];
        tp_pane_report *report = &self->reports[i];
        const tp_colouring *colouring = tp_scene_colouring(scene, i);
        report->info.struct_size = sizeof report->info;
        report->canvas =
            cache->number && tp_canvas_get_info(cache->canvas, &report->info) == TP_OK ? cache->canvas : NULL;
        if (!report->canvas || colouring->range > TP_RANGE_HOLD ||
            (colouring->range == TP_RANGE_HOLD && cache->has_held))
            continue;
        undo_exposure(&report->info, colouring->exposure, cache->held);
        cache->has_held = true;
    }
    return TP_OK;
}

/* Allocates what the scene needs, and lays it out. */
static tp_status prepare(tp_composer *self, tp_painter *painter, tp_scene *scene)
{
    TP_TRY(tp_gpu_wait(self->gpu, self->recorder.done));
    TP_TRY(tp_gpu_wait(self->gpu, self->downloader.done));
    TP_TRY(reserve_image(self, &self->pictures, scene->window.size));
    TP_TRY(tp_osd_begin(&self->osd, self->gpu, scene->window.size, tp_scene_font_pixels(scene)));
    tp_scene_lay_out(scene);
    drop_stale_caches(self, painter, scene);
    return TP_OK;
}

/* Submits what was recorded, unless `recorded` is a failure. After any failure the next call repaints everything. */
static tp_status submit(tp_composer *self, const tp_scene *scene, const tp_pane_contents *contents, tp_status recorded,
                        const tp_points *waits, tp_points *signals)
{
    tp_status status = recorded == TP_OK ? tp_recorder_submit(self->gpu, &self->recorder, waits, signals) : recorded;
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        if (status != TP_OK)
            invalidate_pane(self, i);
        else if (is_painted(scene, i))
            tp_shared_note_barrier(&contents->frames[i]->storage->image->shared);
    }
    self->repaints |= status != TP_OK;
    return status;
}

tp_status tp_compose_to_sink(tp_composer *self, tp_painter *painter, tp_scene *scene, const tp_pane_contents *contents,
                             const tp_image_sink *sink)
{
    tp_points waits = {0}, signals = {0};
    TP_TRY(prepare(self, painter, scene));
    TP_TRY(reserve_image(self, &self->with_osd, scene->window.size));
    tp_chrome_draw(&self->osd, scene, self->reports, contents->plots);

    tp_status status = record_pictures(self, painter, scene, contents), taken = TP_OK;
    if (status == TP_OK && sink) {
        taken = sink->cmd_copy(sink->user, self->recorder.cmd, record_osd(self, painter), &waits, &signals);
        status = TP_MIN(taken, TP_OK);
    }
    TP_TRY(submit(self, scene, contents, status, &waits, &signals));
    if (sink && taken == TP_OK)
        taken = sink->submitted(sink->user);
    TP_TRY(gather_reports(self, scene));
    self->text_stale &= self->osd.count > 0;
    return taken;
}

static tp_status start_download(tp_composer *self)
{
    tp_size size = self->painted;
    tp_points waits = {0};
    tp_points_add(&waits, self->recorder.done);
    TP_TRY(tp_recorder_begin(self->gpu, &self->downloader));
    TP_TRY(tp_gpu_download_reserve(self->gpu, &self->pixels, (size_t)4 * size.width * size.height));
    tp_cmd_readback(self->gpu, self->downloader.cmd, self->pictures.handle,
                    (VkRect2D){.extent = {size.width, size.height}}, &self->pixels, 0);
    return tp_recorder_submit(self->gpu, &self->downloader, &waits, &(tp_points){0});
}

tp_status tp_compose_to_memory(tp_composer *self, tp_painter *painter, tp_scene *scene,
                               const tp_pane_contents *contents, bool keep_order, tp_pixels *pixels)
{
    TP_TRY(prepare(self, painter, scene));
    TP_TRY(submit(self, scene, contents, record_pictures(self, painter, scene, contents), &(tp_points){0},
                  &(tp_points){0}));
    TP_TRY(gather_reports(self, scene));
    self->text_stale = false;
    TP_TRY(start_download(self));
    tp_chrome_draw(&self->osd, scene, self->reports, contents->plots);
    TP_TRY(tp_gpu_wait(self->gpu, self->downloader.done));
    TP_TRY(tp_gpu_download_invalidate(self->gpu, &self->pixels));

    uint32_t *words = self->pixels.memory.mapped;
    tp_size size = self->painted;
    for (size_t i = 0; i < (size_t)size.width * size.height && self->bgra && !keep_order; i++)
        words[i] = tp_swap_red_blue(words[i]);
    tp_osd_blend(&self->osd, words, self->bgra && keep_order);
    *pixels = (tp_pixels){(const uint8_t *)words, size.width, size.height};
    return TP_OK;
}
