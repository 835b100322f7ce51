#include "viewer/compose/describe.h"
#include "viewer/viewer.h"

#include <stdio.h>
#include <string.h>

enum {
    NS_PER_SECOND = 1000000000,
    TICK_NS = NS_PER_SECOND / 2, /* how often the frame rate is worked out */
    SLOW_PERIOD_NS = NS_PER_SECOND / 10,
    FLIGHT_STEP_NS = NS_PER_SECOND / 120,
    STALE_TEXT_MS = 25,
    MESSAGE_MS = 4000,
    RETRY_MS = 100, /* after a draw that found no memory */
};

bool tp_presenter_is_watching(const tp_viewer *viewer)
{
    const tp_view_state *state = &viewer->state;
    bool awaited = viewer->capture || (viewer->awaited && !viewer->window);
    return (state->window.visible || state->recording || awaited) && !state->paused;
}

static bool is_flying(const tp_viewer *viewer)
{
    return viewer->input.flight.keys && tp_presenter_is_watching(viewer);
}

uint64_t tp_presenter_due(const tp_viewer *viewer, uint64_t poll_at)
{
    const tp_presenter *self = &viewer->presenter;
    const tp_group *group = viewer->group;
    bool redraw = viewer->state.window.visible && (self->redraw || self->fresh);
    bool news = tp_presenter_is_watching(viewer) && (atomic_load(&group->news) || self->seen != group->changes);
    if (viewer->dirty || viewer->asked || redraw || news || (viewer->capture && viewer->capture->overdue))
        return self->next_draw;
    if (self->text_due_at)
        poll_at = TP_MIN(poll_at, self->text_due_at);
    if (is_flying(viewer))
        poll_at = TP_MIN(poll_at, viewer->input.flight.stepped_at + FLIGHT_STEP_NS);
    if (self->composer.settles_at && !viewer->state.recording)
        poll_at = TP_MIN(poll_at, self->composer.settles_at + self->clock_lag);
    return TP_MAX(self->next_draw, poll_at);
}

static void set_message(tp_presenter *self, const char *what, const char *detail)
{
    snprintf(self->message, sizeof self->message, "%s%s", what, detail);
    self->scene.message = self->message;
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
    /* A draw for the rate alone costs the job a context switch, and holds up the frame that answers the user's input.
     * So the rate waits for the next frame at ten frames a second or more, and while the user steers. */
    bool can_wait = rate * SLOW_PERIOD_NS >= NS_PER_SECOND || (rate > 0 && tp_view_has_input(&self->scene.state));
    self->redraw |= rate != self->scene.frame_rate && !can_wait && !(self->scene.state.flags & TP_VIEWER_BARE);
    self->scene.frame_rate = rate;
    self->ticked_frames = self->frames;
    self->last_tick = now;
    if (self->scene.message && now >= self->message_until) {
        self->scene.message = NULL;
        self->redraw = true;
    }
}

/* A video's frames may be made far more slowly than they are played, and it must not flicker either. */
static void advance_clock(tp_viewer *viewer)
{
    tp_presenter *self = &viewer->presenter;
    uint64_t now = tp_now();
    if (viewer->state.recording)
        self->clock_lag = now - (self->scene.now + (self->records ? viewer->video_period : 0));
    self->scene.now = now - self->clock_lag;
    if (self->composer.settles_at && self->scene.now >= self->composer.settles_at) {
        self->composer.settles_at = 0;
        self->redraw = true;
    }
}

/* Whether a pane that is in sight has yet to give a frame whose number is no more than that. */
static bool lacks_frames(const tp_viewer *viewer, uint64_t number)
{
    const tp_scene *scene = &viewer->presenter.scene;
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        const tp_pane *pane = &viewer->group->table.panes[scene->panes[i].id];
        if (tp_pane_is_behind(pane, pane->taken, number))
            return true;
    }
    return false;
}

/* Feeds come at their own pace, so any new frame of theirs is a video frame. */
static bool take_video_request(tp_viewer *viewer, bool any_new)
{
    tp_group *group = viewer->group;
    if (group->table.panes[0].label.from_feed && !group->restored_count)
        return any_new;
    uint64_t written = atomic_load(&group->written);
    if (!viewer->video_frame_wanted || lacks_frames(viewer, written))
        return false;
    viewer->recorded = written;
    viewer->video_frame_wanted = false;
    pthread_cond_broadcast(&group->answered);
    return true;
}

static bool can_capture(const tp_viewer *viewer)
{
    const tp_presenter *self = &viewer->presenter;
    if (self->capture->if_changed)
        return self->redraw || self->fresh;
    return self->paused || !lacks_frames(viewer, self->capture->after);
}

/* A shader's file may change with no new frame, and so does the age of a frame whose job has gone. */
static void notice_changes(tp_viewer *viewer)
{
    tp_presenter *self = &viewer->presenter;
    uint64_t hashes = 0;
    for (const tp_scene_pane *pane = self->scene.panes; pane < self->scene.panes + self->scene.pane_count; pane++) {
        const tp_storage *storage = tp_playback_frame(viewer, pane->id)->storage;
        hashes += storage ? tp_shader_text_hash(storage->shader) : 0;
        if (!pane->label.note || self->scene.state.flags & TP_VIEWER_BARE)
            continue;
        tp_text note = tp_describe_note(pane);
        hashes += tp_hash(note.text, strlen(note.text));
    }
    self->redraw |= hashes != self->hashes;
    self->hashes = hashes;
}

void tp_presenter_begin(tp_viewer *viewer)
{
    tp_presenter *self = &viewer->presenter;
    tp_group *group = viewer->group;
    const tp_device_route *route = atomic_load(&group->last_route);
    bool any_new = !self->paused && self->seen != group->changes;
    self->seen = any_new ? group->changes : self->seen;
    self->fresh |= any_new;
    self->redraw |= viewer->dirty;
    if (self->text_due_at && tp_now() >= self->text_due_at) {
        self->text_due_at = 0;
        self->redraw = true;
    }
    const char *problem = tp_playback_seek(viewer, &self->scene.history);
    if (problem)
        set_message(self, "", problem);
    if (*viewer->input.message)
        set_message(self, "", viewer->input.message);
    *viewer->input.message = '\0';
    self->laid_out = false;
    self->has_steered = is_flying(viewer);
    if (self->has_steered)
        tp_input_fly(&viewer->input);
    tp_scene_gather(&self->scene, &group->table, &viewer->state);
    viewer->dirty = viewer->state.wants_screenshot = false;
    self->scene.route = route ? route->decision.route : TP_ROUTE_AUTO;
    tick(self);
    notice_changes(viewer);

    self->records = viewer->state.recording && take_video_request(viewer, any_new);
    advance_clock(viewer);
    if (self->capture && !can_capture(viewer)) {
        viewer->capture = self->capture->overdue ? NULL : viewer->capture;
        self->capture = NULL;
    }
}

static tp_scene *scene_at_size(tp_presenter *self, tp_size size)
{
    if (!self->laid_out || !tp_size_equal(size, self->scene.size))
        tp_scene_lay_out(&self->scene, size);
    self->laid_out = true;
    return &self->scene;
}

static tp_status compose_rgba(tp_presenter *self, tp_size size, tp_pixels *pixels)
{
    return tp_compose_to_memory(&self->composer, scene_at_size(self, size), false, pixels);
}

static bool has_labels(const tp_scene *scene)
{
    for (uint32_t place = 0; place < scene->page.count; place++)
        if (scene->leaders[place]->tiling.layers.offsets[TP_SCORES + 1] >
            scene->leaders[place]->tiling.layers.offsets[TP_LABELS])
            return true;
    return false;
}

/* TP_EMPTY if it has to be tried again. */
static tp_status present(tp_presenter *self, uint64_t period)
{
    tp_swapchain *swapchain = &self->swapchain;
    TP_TRY(tp_swapchain_fit(swapchain, self->scene.state.window.size, !(self->scene.state.flags & TP_VIEWER_NO_VSYNC)));
    tp_scene *scene = scene_at_size(self, (tp_size){swapchain->size.width, swapchain->size.height});
    if (swapchain->gpu != self->composer.gpu) {
        tp_pixels pixels;
        TP_TRY(tp_compose_to_memory(&self->composer, scene, true, &pixels));
        return tp_swapchain_show_pixels(swapchain, &pixels);
    }
    /* Text that is one frame behind would be so for too long, or would be apart from its boxes. */
    if (period > SLOW_PERIOD_NS || has_labels(scene))
        TP_TRY(tp_compose_to_swapchain(&self->composer, scene, NULL));
    return tp_compose_to_swapchain(&self->composer, scene, swapchain);
}

/* Notes that the viewer's own output, begun at that time, has an image or has failed to get one. A software or remote
 * swapchain has no vertical blank to wait for, so the pace is kept here. */
static void note_output(tp_viewer *viewer, uint64_t began, bool done)
{
    tp_presenter *self = &viewer->presenter;
    const tp_view_state *state = &self->scene.state;
    uint64_t period = done ? tp_viewer_period(viewer, state) : NS_PER_SECOND / state->window.refresh_hz;
    /* While the user steers, the next frame must find the viewer ready. So one late draw delays no others, and text
     * that is a frame behind waits for that frame. */
    bool is_steered = done && tp_view_has_input(state);
    self->next_draw = !period ? 0 : TP_MAX(self->next_draw + period, began + (is_steered ? 0 : period / 2));
    self->redraw = !done || (self->composer.text_stale && !is_steered);
    self->text_due_at = self->composer.text_stale && is_steered ? tp_deadline(STALE_TEXT_MS) : 0;
    self->frames += done && self->fresh;
    self->fresh &= !done;
}

static tp_status draw_window(tp_viewer *viewer)
{
    uint64_t began = tp_now(), period = tp_viewer_period(viewer, &viewer->presenter.scene.state);
    tp_status status = tp_windows.is_lost(viewer->window) ? TP_EMPTY : present(&viewer->presenter, period);
    note_output(viewer, began, status == TP_OK);
    return status == TP_ERROR_DRIVER && tp_windows.is_lost(viewer->window) ? TP_OK : TP_MIN(status, TP_OK);
}

static tp_status save_screenshot(tp_presenter *self)
{
    char name[64];
    tp_pixels pixels;
    TP_TRY(compose_rgba(self, self->scene.state.window.size, &pixels));
    if (tp_screenshot_save(&pixels, name, sizeof name) == TP_OK)
        show_message(self, TP_LOG_INFO, "saved ", name);
    else
        show_message(self, TP_LOG_WARNING, "", tp_last_error());
    self->scene.state.wants_screenshot = false;
    return TP_OK;
}

static tp_status write_video_frame(tp_presenter *self, tp_video *video, tp_size size)
{
    tp_pixels pixels;
    TP_TRY(compose_rgba(self, size, &pixels));
    if ((self->video_ended = tp_video_write(video, &pixels) != TP_OK))
        tp_log(TP_LOG_ERROR, "%s", tp_last_error());
    self->records = false;
    return TP_OK;
}

static tp_status answer_capture(tp_viewer *viewer, tp_capture *capture)
{
    tp_pixels pixels;
    uint64_t began = tp_now();
    TP_TRY(compose_rgba(&viewer->presenter, capture->size, &pixels));
    memcpy(capture->rgba, pixels.rgba, (size_t)4 * pixels.width * pixels.height);
    capture->status = TP_OK;
    if (capture->if_changed)
        note_output(viewer, began, true);
    return TP_OK;
}

/* Puts the composer on the painter's device. */
static tp_status follow_painter(tp_viewer *viewer)
{
    tp_presenter *self = &viewer->presenter;
    const tp_devices *devices = &viewer->group->devices;
    if (viewer->window && !self->swapchain.acquired) {
        tp_swapchain_finish(&self->swapchain);
        TP_TRY(tp_swapchain_init(&self->swapchain, atomic_load(&devices->presenter)->gpu, &devices->display));
    }
    return tp_composer_use(&self->composer, viewer->group->painter, tp_format_is_bgra(self->swapchain.format.format));
}

tp_status tp_presenter_draw(tp_viewer *viewer)
{
    tp_presenter *self = &viewer->presenter;
    const tp_view_state *state = &self->scene.state;
    bool window = state->window.visible && (self->fresh || self->redraw);
    if (!window && !state->wants_screenshot && !self->records && !self->capture)
        return TP_OK;
    TP_TRY(follow_painter(viewer));
    TP_TRY(tp_playback_load(viewer, &self->scene));
    self->laid_out = false;
    if (window)
        TP_TRY(draw_window(viewer));
    if (self->records)
        TP_TRY(write_video_frame(self, viewer->video, viewer->video_size));
    if (state->wants_screenshot)
        TP_TRY(save_screenshot(self));
    if (self->capture)
        TP_TRY(answer_capture(viewer, self->capture));
    self->failing = false;
    return TP_OK;
}

bool tp_presenter_saw_nan(const tp_viewer *viewer, uint32_t id)
{
    const tp_composer *composer = &viewer->presenter.composer;
    const tp_pane_playback *played = &viewer->playback.panes[id];
    const tp_pane_report *report = &composer->reports[id];
    uint64_t number = viewer->group->table.panes[id].frame.number;
    return (report->canvas && report->info.nan_count && composer->caches[id].number == number) ||
           (played->line.has_nan && played->line_number == number);
}

void tp_presenter_give_up(tp_viewer *viewer, tp_status status)
{
    tp_presenter *self = &viewer->presenter;
    if (self->records)
        tp_video_drop_frame(viewer->video, status);
    if (self->capture) {
        self->capture->status = status;
        snprintf(self->capture->cause, sizeof self->capture->cause, "%s", tp_last_error());
    } else if (!self->failing) {
        show_message(self, TP_LOG_ERROR, "a frame was dropped: ", tp_last_error());
    }
    self->failing = true;
    self->next_draw = tp_deadline(RETRY_MS);
}

void tp_presenter_end(tp_viewer *viewer)
{
    tp_presenter *self = &viewer->presenter;
    const tp_pane_table *table = &viewer->group->table;
    bool drawn = !self->paused && (!self->fresh || !self->scene.state.window.visible || self->scene.state.recording);
    for (uint32_t id = 0; id < table->count; id++) {
        if (drawn)
            viewer->drawn[id] = table->panes[id].taken;
        /* It came into sight during this step. */
        viewer->asked |= self->scene.in_sight[id] && !table->panes[id].asked && tp_presenter_is_watching(viewer);
    }
    viewer->asked |= viewer->state.paused != self->paused;
    if (self->video_ended) {
        viewer->state.recording = self->video_ended = false;
        viewer->dirty = true;
    }
    if (self->capture && self->capture->status != TP_EMPTY)
        viewer->capture = NULL;
    if (self->laid_out && !self->paused && tp_size_equal(self->scene.size, viewer->state.window.size))
        self->has_steered |= tp_scene_report_camera_sizes(&self->scene, table, &viewer->state);
    if (viewer->window && (self->has_steered || viewer->awaited || viewer->group->failure))
        tp_windows.wake(viewer->window);
}

bool tp_presenter_finish(tp_viewer *viewer)
{
    if (!tp_composer_finish(&viewer->presenter.composer) || !tp_playback_finish(&viewer->playback))
        return false;
    tp_swapchain_finish(&viewer->presenter.swapchain);
    return true;
}
