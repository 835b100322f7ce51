#include "viewer/viewer.h"

#include <stdio.h>
#include <string.h>

enum {
    NS_PER_SECOND = 1000000000,
    TICK_NS = NS_PER_SECOND / 2, /* how often the frame rate is worked out */
    SLOW_PERIOD_NS = NS_PER_SECOND / 10,
    MESSAGE_MS = 4000,
    RETRY_MS = 100, /* after a draw that found no memory */
};

bool tp_presenter_is_watching(const tp_viewer *viewer)
{
    const tp_scene *scene = &viewer->scene;
    bool awaited = viewer->capture.rgba || (viewer->awaited && !viewer->window);
    return (scene->window.visible || scene->recording || awaited) && !scene->paused;
}

uint64_t tp_presenter_due(const tp_viewer *viewer, const tp_live_frames *live, uint64_t poll_at)
{
    const tp_presenter *self = &viewer->presenter;
    bool redraw = viewer->scene.window.visible && (self->redraw || self->fresh);
    bool news = tp_presenter_is_watching(viewer) && (atomic_load(&viewer->group->news) || self->seen != live->count);
    if (viewer->dirty || viewer->asked || redraw || news)
        return self->next_draw;
    return TP_MAX(self->next_draw, viewer->capture.rgba ? TP_MIN(poll_at, viewer->capture.deadline) : poll_at);
}

static void set_message(tp_presenter *self, const char *what, const char *detail)
{
    snprintf(self->message, sizeof self->message, "%s%s", what, detail);
    self->message_until = tp_deadline(MESSAGE_MS);
    self->redraw = true;
}

static void show_message(tp_presenter *self, tp_log_level level, const char *what, const char *detail)
{
    set_message(self, what, detail);
    tp_log(level, "%s", self->message);
}

static void tick(tp_presenter *self)
{
    uint64_t now = tp_now();
    if (now < self->last_tick + TICK_NS)
        return;
    double rate = (double)(self->frames - self->ticked_frames) * NS_PER_SECOND / (double)(now - self->last_tick);
    self->redraw |= rate != self->frame_rate && !(self->scene.flags & TP_VIEWER_BARE);
    self->frame_rate = rate;
    self->ticked_frames = self->frames;
    self->last_tick = now;
    if (*self->message && now >= self->message_until) {
        *self->message = '\0';
        self->redraw = true;
    }
}

/* Whether a pane that is in sight has yet to give one of that many frames. */
static bool lacks_frames(const tp_presenter *self, const tp_live_frames *live, const uint64_t counts[TP_MAX_PANES])
{
    for (uint32_t pane = 0; pane < self->scene.pane_count; pane++)
        if (self->scene.layouts[pane].in_sight && live->taken[pane] < counts[pane])
            return true;
    return false;
}

/* Feeds come at their own pace, so any new frame of theirs is a video frame. */
static bool take_video_request(tp_viewer *viewer, const tp_live_frames *live, bool any_new)
{
    tp_group *group = viewer->group;
    if (group->labels[0].from_feed)
        return any_new;
    uint64_t written[TP_MAX_PANES];
    tp_group_count_written(group, written);
    if (!viewer->video_frame_wanted || lacks_frames(&viewer->presenter, live, written))
        return false;
    memcpy(viewer->recorded, written, sizeof viewer->recorded);
    viewer->video_frame_wanted = false;
    pthread_cond_broadcast(&group->answered);
    return true;
}

static bool can_capture(const tp_presenter *self, const tp_live_frames *live)
{
    if (self->capture.if_changed)
        return self->redraw || self->fresh;
    return self->paused || !lacks_frames(self, live, self->capture.after);
}

/* A shader's file may change with no new frame. */
static void notice_shaders(tp_presenter *self, const tp_live_frames *live)
{
    uint64_t hashes = 0;
    for (uint32_t pane = 0; pane < self->scene.pane_count; pane++) {
        const tp_storage *storage = tp_playback_frame(&self->playback, live, pane)->storage;
        hashes += storage ? tp_shader_text_hash(storage->shader) : 0;
    }
    self->redraw |= hashes != self->shader_hashes;
    self->shader_hashes = hashes;
}

void tp_presenter_begin(tp_viewer *viewer, const tp_live_frames *live)
{
    tp_presenter *self = &viewer->presenter;
    const tp_device_route *route = atomic_load(&viewer->group->last_route);
    bool any_new = !self->paused && self->seen != live->count;
    self->seen = any_new ? live->count : self->seen;
    self->fresh |= any_new;
    self->redraw |= viewer->dirty;
    self->screenshot = viewer->screenshot;
    viewer->dirty = viewer->screenshot = false;
    const char *problem = tp_playback_seek(&self->playback, &live->history, &viewer->scene);
    if (problem)
        set_message(self, "", problem);
    tp_scene_copy(&self->scene, &viewer->scene);
    tp_playback_describe(&self->playback, live, &self->scene);
    self->period = tp_viewer_period(viewer, &self->scene);
    self->scene.route = route ? route->decision.route : TP_ROUTE_AUTO;
    tick(self);
    notice_shaders(self, live);

    self->video = viewer->scene.recording && take_video_request(viewer, live, any_new) ? viewer->video : NULL;
    self->video_size = viewer->video_size;
    if (self->capture.rgba && !can_capture(self, live)) {
        if (tp_now() >= self->capture.deadline) {
            viewer->capture.rgba = NULL;
            viewer->capture.status = TP_EMPTY;
        }
        self->capture.rgba = NULL;
    }
    self->capture.status = TP_EMPTY;
}

/* What one step draws with. */
typedef struct drawing {
    tp_presenter *presenter;
    tp_painter *painter;
} drawing;

/* Where an image goes: to `pixels` if that is set, and otherwise to the sink, which may be NULL. */
typedef struct destination {
    const tp_image_sink *sink;
    tp_pixels *pixels;
    bool keep_order;
} destination;

static tp_status compose(const drawing *with, tp_size size, destination to)
{
    tp_presenter *self = with->presenter;
    tp_scene *scene = &self->scene;
    tp_size window = scene->window.size;
    bool has_cursor = scene->has_cursor;
    scene->has_cursor &= size.width == window.width && size.height == window.height;
    scene->window.size = size;
    scene->frame_rate = self->frame_rate;
    scene->message = *self->message ? self->message : NULL;
    tp_status status = to.pixels ? tp_compose_to_memory(&self->composer, with->painter, scene, &self->contents,
                                                        to.keep_order, to.pixels)
                                 : tp_compose_to_sink(&self->composer, with->painter, scene, &self->contents, to.sink);
    scene->window.size = window;
    scene->has_cursor = has_cursor;
    return status;
}

static tp_status copy_to_swapchain(void *swapchain, VkCommandBuffer cmd, VkImage image, tp_points *waits,
                                   tp_points *signals)
{
    return tp_swapchain_cmd_copy(swapchain, cmd, image, waits, signals);
}

static tp_status present_swapchain(void *swapchain)
{
    return tp_swapchain_present(swapchain);
}

static bool has_labels(const drawing *with)
{
    const tp_scene *scene = &with->presenter->scene;
    for (uint32_t place = 0; place < scene->shown_count; place++)
        if (scene->panes[tp_scene_shown(scene, place)].tiling.layers.shapes[TP_LABELS].rows)
            return true;
    return false;
}

/* TP_EMPTY if it has to be tried again. */
static tp_status present(const drawing *with)
{
    tp_presenter *self = with->presenter;
    tp_swapchain *swapchain = &self->swapchain;
    tp_size window = self->scene.window.size;
    TP_TRY(tp_swapchain_fit(swapchain, (VkExtent2D){window.width, window.height},
                            !(self->scene.flags & TP_VIEWER_NO_VSYNC)));
    tp_size size = {swapchain->size.width, swapchain->size.height};
    if (swapchain->gpu != self->composer.gpu) {
        tp_pixels pixels;
        TP_TRY(compose(with, size, (destination){.pixels = &pixels, .keep_order = true}));
        return tp_swapchain_show_pixels(swapchain, &pixels);
    }
    /* Text that is one frame behind would be so for too long, or would be apart from its boxes. */
    if (self->period > SLOW_PERIOD_NS || has_labels(with))
        TP_TRY(compose(with, size, (destination){NULL}));
    return compose(with, size, (destination){&(tp_image_sink){copy_to_swapchain, present_swapchain, swapchain}});
}

/* Notes that the viewer's own output, begun at that time, has an image or has failed to get one. A software or remote
 * swapchain has no vertical blank to wait for, so the pace is kept here. */
static void note_output(tp_presenter *self, uint64_t began, bool done)
{
    uint64_t period = done ? self->period : NS_PER_SECOND / self->scene.window.refresh_hz;
    self->next_draw = !period ? 0 : TP_MAX(self->next_draw + period, began + period / 2);
    self->redraw = !done || self->composer.text_stale;
    self->frames += done && self->fresh;
    self->fresh &= !done;
}

static tp_status draw_window(const drawing *with, const tp_window *window)
{
    uint64_t began = tp_now();
    tp_status status = tp_window_is_lost(window) ? TP_EMPTY : present(with);
    note_output(with->presenter, began, status == TP_OK);
    return status == TP_ERROR_DRIVER && tp_window_is_lost(window) ? TP_OK : TP_MIN(status, TP_OK);
}

static tp_status save_screenshot(const drawing *with)
{
    tp_presenter *self = with->presenter;
    char name[64];
    tp_pixels pixels;
    TP_TRY(compose(with, self->scene.window.size, (destination){.pixels = &pixels}));
    if (tp_screenshot_save(&pixels, name, sizeof name) == TP_OK)
        show_message(self, TP_LOG_INFO, "saved ", name);
    else
        show_message(self, TP_LOG_WARNING, "", tp_last_error());
    self->screenshot = false;
    return TP_OK;
}

static tp_status write_video_frame(const drawing *with)
{
    tp_presenter *self = with->presenter;
    tp_pixels pixels;
    TP_TRY(compose(with, self->video_size, (destination){.pixels = &pixels}));
    if ((self->video_ended = tp_video_write(self->video, &pixels) != TP_OK))
        tp_log(TP_LOG_ERROR, "%s", tp_last_error());
    self->video = NULL;
    return TP_OK;
}

static tp_status capture(const drawing *with)
{
    tp_presenter *self = with->presenter;
    tp_pixels pixels;
    uint64_t began = tp_now();
    TP_TRY(compose(with, self->capture.size, (destination){.pixels = &pixels}));
    memcpy(self->capture.rgba, pixels.rgba, (size_t)4 * pixels.width * pixels.height);
    self->capture.status = TP_OK;
    if (self->capture.if_changed)
        note_output(self, began, true);
    return TP_OK;
}

/* Puts the composer on the painter's device. */
static tp_status follow_painter(tp_viewer *viewer, tp_context *painter)
{
    tp_presenter *self = &viewer->presenter;
    const tp_devices *devices = &viewer->group->devices;
    if (viewer->window && !self->swapchain.acquired) {
        tp_swapchain_finish(&self->swapchain);
        TP_TRY(tp_swapchain_init(&self->swapchain, atomic_load(&devices->presenter)->gpu, &devices->display));
    }
    if (self->composer.gpu != painter->gpu || !self->composer.downloader.cmd) {
        if (!tp_composer_finish(&self->composer))
            return TP_ERROR_TIMEOUT;
        TP_TRY(tp_composer_init(&self->composer, painter->gpu, tp_format_is_bgra(self->swapchain.format.format)));
    }
    return TP_OK;
}

tp_status tp_presenter_draw(tp_viewer *viewer, tp_painter *painter, const tp_live_frames *live)
{
    tp_presenter *self = &viewer->presenter;
    bool window = self->scene.window.visible && (self->fresh || self->redraw);
    if (!window && !self->screenshot && !self->video && !self->capture.rgba)
        return TP_OK;
    TP_TRY(follow_painter(viewer, painter->context));
    TP_TRY(tp_playback_load(&self->playback, live, painter->context, &self->scene, &self->contents));
    drawing with = {self, painter};
    if (window)
        TP_TRY(draw_window(&with, viewer->window));
    if (self->video)
        TP_TRY(write_video_frame(&with));
    if (self->screenshot)
        TP_TRY(save_screenshot(&with));
    if (self->capture.rgba)
        TP_TRY(capture(&with));
    self->failing = false;
    return TP_OK;
}

bool tp_presenter_saw_nan(const tp_presenter *self, const tp_live_frames *live, uint32_t pane)
{
    const tp_pane_playback *played = &self->playback.panes[pane];
    const tp_pane_report *report = &self->composer.reports[pane];
    uint64_t number = live->frames[pane].number;
    return (report->canvas && report->info.nan_count && self->composer.caches[pane].number == number) ||
           (played->line.has_nan && played->line_number == number);
}

void tp_presenter_give_up(tp_viewer *viewer, tp_status status)
{
    tp_presenter *self = &viewer->presenter;
    if (self->video)
        tp_video_drop_frame(self->video, status);
    if (self->capture.rgba) {
        self->capture.status = status;
        snprintf(self->capture.cause, sizeof self->capture.cause, "%s", tp_last_error());
    } else if (!self->failing) {
        show_message(self, TP_LOG_ERROR, "a frame was dropped: ", tp_last_error());
    }
    self->failing = true;
    self->next_draw = tp_deadline(RETRY_MS);
}

void tp_presenter_end(tp_viewer *viewer, const tp_live_frames *live)
{
    tp_presenter *self = &viewer->presenter;
    bool drawn = !self->paused && (!self->fresh || !self->scene.window.visible || self->scene.recording);
    tp_playback_describe(&self->playback, live, &viewer->scene);
    for (uint32_t pane = 0; pane < self->scene.pane_count; pane++) {
        if (drawn)
            viewer->drawn[pane] = live->taken[pane];
        /* It came into sight during this step. */
        viewer->asked |= viewer->scene.layouts[pane].in_sight && !live->asked[pane] && tp_presenter_is_watching(viewer);
    }
    viewer->asked |= viewer->scene.paused != self->paused;
    viewer->frames_drawn = self->frames;
    viewer->scene.recording &= !self->video_ended;
    viewer->dirty |= self->video_ended;
    self->video_ended = false;
    if (self->capture.rgba && self->capture.status != TP_EMPTY) {
        viewer->capture = self->capture;
        viewer->capture.rgba = NULL;
    }
    if (viewer->window && (viewer->awaited || viewer->group->failure))
        tp_window_wake(viewer->window);
}

bool tp_presenter_finish(tp_presenter *self)
{
    if (!tp_composer_finish(&self->composer) || !tp_playback_finish(&self->playback))
        return false;
    tp_swapchain_finish(&self->swapchain);
    return true;
}
