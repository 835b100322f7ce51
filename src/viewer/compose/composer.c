#include "viewer/compose/composer.h"

#include "picture/paint/canvas.h"
#include "viewer/compose/hold.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ANY_STAGE = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, CANVAS_STEP = 256, PANE_LIMIT_MS = 5000 };

tp_status tp_composer_use(tp_composer *self, tp_painter *painter, bool bgra)
{
    tp_gpu *gpu = painter->context->gpu;
    if (self->gpu != gpu || !self->downloader.cmd) {
        if (!tp_composer_finish(self))
            return TP_ERROR_TIMEOUT;
        self->gpu = gpu;
        self->bgra = bgra;
        self->pane_limit_ms = PANE_LIMIT_MS;
        TP_TRY(tp_recorder_init(gpu, &self->recorder, gpu->work));
        TP_TRY(tp_recorder_init(gpu, &self->downloader, gpu->transfer));
    }
    self->painter = painter;
    return TP_OK;
}

bool tp_composer_finish(tp_composer *composer)
{
    tp_gpu *gpu = composer->gpu;
    if (!gpu || !tp_recorder_finish(gpu, &composer->recorder) || !tp_recorder_finish(gpu, &composer->downloader))
        return !gpu;
    for (uint32_t id = 0; id < TP_MAX_PANES; id++)
        tp_canvas_destroy(composer->caches[id].canvas);
    tp_osd_finish(&composer->osd, gpu);
    tp_gpu_buffer_finish(gpu, &composer->pixels);
    tp_gpu_image_finish(gpu, &composer->pictures);
    tp_gpu_image_finish(gpu, &composer->with_osd);
    memset(composer, 0, sizeof *composer);
    return true;
}

/* An image only grows, and in steps, so that dragging a window's corner seldom allocates. */
static tp_status reserve_image(tp_composer *self, tp_gpu_image *image, tp_size size)
{
    VkExtent2D had = image->view ? image->size : (VkExtent2D){0};
    if (image->view && size.width <= had.width && size.height <= had.height)
        return TP_OK;
    VkExtent2D grown = {TP_ROUND_UP(TP_MAX(size.width, had.width), CANVAS_STEP),
                        TP_ROUND_UP(TP_MAX(size.height, had.height), CANVAS_STEP)};
    self->repaints = true;
    tp_gpu_image_finish(self->gpu, image);
    return tp_gpu_canvas_init(self->gpu, image, grown);
}

static void clear(tp_composer *self, VkCommandBuffer cmd)
{
    const float red = TP_BACKGROUND_RED / 255.f, green = TP_BACKGROUND_GREEN / 255.f, blue = TP_BACKGROUND_BLUE / 255.f;
    VkClearColorValue background = {{self->bgra ? blue : red, green, self->bgra ? red : blue, 1}};
    tp_cmd_layout(self->gpu, cmd, self->pictures.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    self->gpu->vk.vkCmdClearColorImage(cmd, self->pictures.handle, VK_IMAGE_LAYOUT_GENERAL, &background, 1,
                                       &TP_COLOR_RANGE(1));
    for (uint32_t id = 0; id < TP_MAX_PANES; id++)
        self->caches[id].has_pixels = false;
}

/* What the user's keys and mouse have made of a pane's picture. */
static tp_look look_of(const tp_composer *self, const tp_scene *scene, const tp_scene_pane *pane)
{
    static const tp_scale scales[TP_RANGE_MODES] = {[TP_RANGE_SYMMETRIC] = TP_SCALE_SYMMETRIC,
                                                    [TP_RANGE_LOG] = TP_SCALE_LOG,
                                                    [TP_RANGE_MINMAX] = TP_SCALE_MINMAX,
                                                    [TP_RANGE_ROBUST] = TP_SCALE_ROBUST};
    const tp_pane_cache *cache = &self->caches[pane->id];
    const tp_user_look *user = &pane->state.look;
    const double *cursor = scene->state.cursor;
    bool holds = user->range == TP_RANGE_HOLD && cache->has_held;
    bool has_cursor = scene->has_cursor && tp_scene_hit(scene, cursor).pane == pane;
    tp_look look = {
        .flags = (tp_look_has_colormap(user) ? TP_LOOK_COLORMAP : 0) | TP_LOOK_BACKDROP |
                 (self->bgra ? TP_LOOK_SWAP_RED_BLUE : 0) | (holds ? TP_LOOK_RANGE : 0) |
                 (user->range == TP_RANGE_PER_TILE ? TP_LOOK_PER_TILE : 0) | (scales[user->range] ? TP_LOOK_SCALE : 0) |
                 (user->no_layers ? TP_LOOK_NO_LAYERS : 0) | (has_cursor ? TP_LOOK_READ_CURSOR : 0) |
                 (pane->state.enlarged ? TP_LOOK_TILE : TP_LOOK_INDEX) |
                 (tp_chrome_shows_values(scene, pane) ? TP_LOOK_READ_VISIBLE : 0),
        .colormap = tp_look_colormap(user, &pane->tiling),
        .channel = user->channel,
        .vmin = holds ? cache->held[0] : 0,
        .vmax = holds ? cache->held[1] : 0,
        .exposure = user->exposure,
        .zoom = tp_view_zoom(&pane->view),
        .x = pane->view.corner[0],
        .y = pane->view.corner[1],
        .cursor_x = has_cursor ? cursor[0] - pane->picture.x : 0,
        .cursor_y = has_cursor ? cursor[1] - pane->picture.y : 0,
        .gap = TP_MAX(pane->view.gap[0], pane->view.gap[1] - pane->view.headroom),
        .headroom = pane->view.headroom,
        .seam_width = pane->view.seam_width,
        .stroke_width = pane->view.stroke_width,
        .scale = scales[user->range],
        .tile = pane->tiling.shown.first,
        .aspect = pane->view.stretched ? TP_ASPECT_AUTO : TP_ASPECT_EQUAL,
    };
    memcpy(look.index, pane->state.index, sizeof look.index);
    return look;
}

static tp_status paint_frame(tp_composer *self, const tp_scene_pane *pane, const tp_look *look, bool unchanged,
                             uint64_t now, tp_pacer *pacer)
{
    const tp_channel_frame *frame = pane->frame;
    tp_pane_cache *cache = &self->caches[pane->id];
    tp_box box = cache->box = pane->picture;
    tp_paint_target target = {.view = self->pictures.view,
                              .area = {{box.x, box.y}, {(uint32_t)box.width, (uint32_t)box.height}}};
    tp_cmd_barrier(self->gpu, self->recorder.cmd, ANY_STAGE, ANY_STAGE);
    tp_status status = cache->canvas ? TP_OK : tp_canvas_create(self->painter, &cache->canvas);
    if (status == TP_OK && box.width > 0 && box.height > 0)
        status = tp_canvas_cmd_paint_frame(cache->canvas, pacer, frame, unchanged ? TP_SOURCE_UNCHANGED : 0, now, look,
                                           &target);
    cache->has_pixels |= status == TP_OK || pacer->gave_up;
    return status;
}

/* Puts the last error in the place of a pane's picture. */
static void set_aside(tp_composer *self, const tp_scene_pane *pane)
{
    tp_pane_report *report = &self->reports[pane->id];
    self->caches[pane->id].number = 0;
    self->repaints |= self->caches[pane->id].has_pixels;
    if (strncmp(report->failure, tp_last_error(), sizeof report->failure - 1) == 0)
        return;
    *report = (tp_pane_report){0};
    snprintf(report->failure, sizeof report->failure, "%s", tp_last_error());
    self->text_stale = true;
    tp_warn_once(pane->label.name, "the pane is set aside", report->failure);
}

/* Fails only if the pacer is broken. */
static tp_status record_pane(tp_composer *self, const tp_scene *scene, const tp_scene_pane *pane, bool cleared,
                             tp_pacer *pacer)
{
    tp_pane_cache *cache = &self->caches[pane->id];
    tp_look look = look_of(self, scene, pane);
    uint64_t shader = tp_shader_text_hash(pane->frame->storage->shader);
    bool unchanged = cache->number == pane->frame->number && !cleared;
    uint64_t measured_at = cache->canvas ? cache->canvas->choices.at : 0;
    *pacer = (tp_pacer){pacer->recorder, pacer->steps, self->pane_limit_ms};
    tp_status status = paint_frame(self, pane, &look, unchanged, scene->now, pacer);
    if (pacer->broken)
        return status;
    if (status != TP_OK) {
        set_aside(self, pane);
        return TP_OK;
    }
    self->text_stale |= !unchanged || cache->canvas->choices.at != measured_at || shader != cache->shader ||
                        memcmp((char *)&look, (char *)&cache->look, sizeof look) != 0;
    cache->number = pane->frame->number;
    cache->shader = shader;
    cache->look = look;
    *self->reports[pane->id].failure = '\0';
    return TP_OK;
}

/* Returns the image that has both the pictures and the OSD. */
static VkImage record_osd(tp_composer *self)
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
    tp_painter_cmd_osd(self->painter, cmd, self->osd.squares.handle, self->osd.count,
                       &(tp_paint_target){.view = self->with_osd.view, .area.extent = {size.width, size.height}},
                       self->bgra ? TP_PAINT_SWAP_RED_BLUE : 0);
    return self->with_osd.handle;
}

/* Drops a pane's cached results, and makes the next call clear and repaint the whole image. */
static void invalidate_pane(tp_composer *self, uint32_t id)
{
    self->caches[id].number = 0;
    self->caches[id].box = (tp_box){0};
    self->reports[id] = (tp_pane_report){0};
    self->repaints = true;
}

/* Acquires or releases each picture's frame. */
static void transfer_frames(tp_composer *self, const tp_scene *scene, bool acquire)
{
    for (uint32_t place = 0; place < scene->page.count; place++)
        if (tp_pane_has_picture(scene->leaders[place]))
            tp_storage_cmd_barrier(scene->leaders[place]->frame->storage, self->recorder.cmd, self->gpu->work->family,
                                   acquire);
}

/* A second round clears away what is left of the panes that the first has set aside. */
static tp_status record_pictures(tp_composer *self, const tp_scene *scene)
{
    tp_pacer pacer = {&self->recorder};
    TP_TRY(tp_recorder_begin(self->gpu, &self->recorder));
    self->text_stale = false;
    self->painted = scene->size;
    transfer_frames(self, scene, true);
    for (int round = 0; round < 1 + self->repaints; round++) {
        bool cleared = self->repaints;
        if (cleared)
            clear(self, self->recorder.cmd);
        self->repaints = false;
        for (uint32_t place = 0; place < scene->page.count; place++)
            if (tp_pane_has_picture(scene->leaders[place]))
                TP_TRY(record_pane(self, scene, scene->leaders[place], cleared, &pacer));
    }
    transfer_frames(self, scene, false);
    return TP_OK;
}

/* Notes whether the pictures are still where they were painted. Forgets the panes that have lost their frames or are
 * out of sight, and the canvases of another painter. */
static void check_caches(tp_composer *self, const tp_scene *scene)
{
    bool has_picture[TP_MAX_PANES] = {0};
    self->repaints |= !tp_size_equal(self->painted, scene->size);
    for (uint32_t place = 0; place < scene->page.count; place++) {
        const tp_scene_pane *pane = scene->leaders[place];
        if ((has_picture[pane->id] = tp_pane_has_picture(pane)))
            self->repaints |= memcmp(&pane->picture, &self->caches[pane->id].box, sizeof pane->picture) != 0;
    }
    for (uint32_t id = 0; id < TP_MAX_PANES; id++) {
        tp_pane_cache *cache = &self->caches[id];
        if (!has_picture[id])
            *self->reports[id].failure = '\0';
        if (!cache->canvas || (has_picture[id] && cache->canvas->painter == self->painter))
            continue;
        tp_canvas_destroy(cache->canvas);
        cache->canvas = NULL;
        invalidate_pane(self, id);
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
    TP_TRY(tp_paint_wait(self->gpu, self->recorder.done));
    for (const tp_scene_pane *pane = scene->panes; pane < scene->panes + scene->pane_count; pane++) {
        tp_pane_cache *cache = &self->caches[pane->id];
        tp_pane_report *report = &self->reports[pane->id];
        const tp_user_look *user = &pane->state.look;
        report->info.struct_size = sizeof report->info;
        report->canvas =
            cache->number && tp_canvas_get_info(cache->canvas, &report->info) == TP_OK ? cache->canvas : NULL;
        if (report->canvas && report->info.is_held)
            tp_hold_settle_by(&self->settles_at, tp_choices_lapse_at(&cache->canvas->choices));
        if (!report->canvas || user->range > TP_RANGE_HOLD || (user->range == TP_RANGE_HOLD && cache->has_held))
            continue;
        undo_exposure(&report->info, user->exposure, cache->held);
        cache->has_held = true;
    }
    return TP_OK;
}

/* Allocates what the scene needs. */
static tp_status prepare(tp_composer *self, const tp_scene *scene)
{
    TP_TRY(tp_gpu_wait(self->gpu, self->recorder.done));
    TP_TRY(tp_gpu_wait(self->gpu, self->downloader.done));
    TP_TRY(reserve_image(self, &self->pictures, scene->size));
    TP_TRY(tp_osd_begin(&self->osd, self->gpu, scene->size, tp_scene_font_pixels(scene)));
    check_caches(self, scene);
    return TP_OK;
}

/* Submits what was recorded, unless `recorded` is a failure. After any failure the next call repaints everything. */
static tp_status submit(tp_composer *self, const tp_scene *scene, tp_status recorded, const tp_points *waits,
                        tp_points *signals)
{
    tp_status status = recorded == TP_OK ? tp_recorder_submit(self->gpu, &self->recorder, waits, signals) : recorded;
    for (uint32_t place = 0; place < scene->page.count; place++) {
        const tp_scene_pane *pane = scene->leaders[place];
        if (status != TP_OK)
            invalidate_pane(self, pane->id);
        else if (tp_pane_has_picture(pane))
            tp_shared_note_barrier(&pane->frame->storage->image->shared);
    }
    self->repaints |= status != TP_OK;
    return status;
}

tp_status tp_compose_to_swapchain(tp_composer *self, tp_scene *scene, tp_swapchain *swapchain)
{
    tp_points waits = {0}, signals = {0};
    TP_TRY(prepare(self, scene));
    TP_TRY(reserve_image(self, &self->with_osd, scene->size));
    tp_chrome_draw(&self->osd, scene, self->reports, &self->plots, &self->settles_at);

    tp_status status = record_pictures(self, scene), taken = TP_OK;
    if (status == TP_OK && swapchain) {
        taken = tp_swapchain_cmd_copy(swapchain, self->recorder.cmd, record_osd(self), &waits, &signals);
        status = TP_MIN(taken, TP_OK);
    }
    TP_TRY(submit(self, scene, status, &waits, &signals));
    if (swapchain && taken == TP_OK)
        taken = tp_swapchain_present(swapchain);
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

tp_status tp_compose_to_memory(tp_composer *self, tp_scene *scene, bool keep_order, tp_pixels *pixels)
{
    TP_TRY(prepare(self, scene));
    TP_TRY(submit(self, scene, record_pictures(self, scene), &(tp_points){0}, &(tp_points){0}));
    TP_TRY(gather_reports(self, scene));
    self->text_stale = false;
    TP_TRY(start_download(self));
    tp_chrome_draw(&self->osd, scene, self->reports, &self->plots, &self->settles_at);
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
