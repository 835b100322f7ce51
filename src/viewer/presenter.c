#include "viewer/presenter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NS_PER_SECOND = 1000000000,
    LONGEST_POLL_MS = 8, /* for a frame whose kernel has yet to finish */
    TICK_MS = 500,       /* for the frame rate, and for freeing spares */
    MESSAGE_MS = 4000,
};

struct tp_presenter {
    tp_draw_state *state;
    const tp_display *display;
    pthread_t thread;
    bool running;
    tp_swapchain swapchain;
    tp_composer composer;

    tp_scene scene;           /* a copy, for this step */
    bool screenshot, capture; /* were asked for by then; a later request may need a later scene */
    bool redraw;
    bool fresh;                   /* a frame has not reached the window */
    uint32_t poll_ms;             /* how soon to look again without being told; 0: no need */
    uint64_t taken[TP_MAX_PANES]; /* each mailbox's count when its last frame was taken */
    uint64_t next_draw, last_tick, ticked_frames, frames, message_until;
};

void tp_draw_state_announce(tp_draw_state *state, uint32_t pane, tp_source *source)
{
    atomic_store(&state->mailboxes[pane].source, source);
    atomic_fetch_add(&state->mailboxes[pane].written, 1);
    if (atomic_exchange(&state->news, true))
        return;
    pthread_mutex_lock(&state->mutex);
    pthread_cond_signal(&state->changed);
    pthread_mutex_unlock(&state->mutex);
}

void tp_draw_state_unlock_changed(tp_draw_state *state)
{
    state->dirty = true;
    pthread_cond_signal(&state->changed);
    pthread_mutex_unlock(&state->mutex);
}

tp_status tp_draw_state_failure(const tp_draw_state *state)
{
    return state->failure ? tp_fail(state->failure, "the window can no longer be drawn: %s", state->failure_text)
                          : TP_OK;
}

static tp_status take_frame(tp_presenter *self, uint32_t pane, bool *any_new, bool *any_pending)
{
    tp_mailbox *mailbox = &self->state->mailboxes[pane];
    tp_pane_cache *cache = &self->composer.caches[pane];
    uint64_t written = atomic_load(&mailbox->written);
    tp_source *retired = atomic_exchange(&mailbox->retired, NULL), *source = atomic_load(&mailbox->source);
    if (retired && cache->source == retired) {
        cache->source = NULL;
        cache->box = (tp_box){0};
        self->composer.reports[pane] = (tp_report){0};
        self->scene.panes[pane].has_frame = false;
        self->redraw = true;
    }
    if (retired)
        retired->destroy(retired);
    bool pending = false;
    tp_status status = source ? source->advance(source, &self->scene.panes[pane].tiling, &pending) : TP_EMPTY;
    if (status == TP_ERROR_MEMORY)
        tp_log(TP_LOG_ERROR, "a frame was dropped: %s", tp_last_error());
    else if (status < TP_OK)
        return status;
    if (status == TP_OK) {
        cache->source = source;
        self->scene.route = source->route ? source->route : self->scene.route;
        cache->fresh = self->scene.panes[pane].has_frame = *any_new = true;
    }
    self->taken[pane] = pending ? self->taken[pane] : written;
    *any_pending |= pending;
    return TP_OK;
}

static tp_status take_frames(tp_presenter *self, bool *any_new)
{
    bool pending = false;
    atomic_store(&self->state->news, false);
    for (uint32_t pane = 0; pane < self->scene.pane_count; pane++)
        TP_TRY(take_frame(self, pane, any_new, &pending));
    self->poll_ms = pending ? TP_MIN(*any_new ? 1 : self->poll_ms + 1, LONGEST_POLL_MS) : 0;
    return TP_OK;
}

static void tick(tp_presenter *self)
{
    uint64_t now = tp_now();
    if (now < self->last_tick + (uint64_t)TICK_MS * NS_PER_SECOND / 1000)
        return;
    double rate = (double)(self->frames - self->ticked_frames) * NS_PER_SECOND / (double)(now - self->last_tick);
    self->redraw |= rate != self->composer.frame_rate && !(self->scene.flags & TP_VIEWER_BARE);
    self->composer.frame_rate = rate;
    self->ticked_frames = self->frames;
    self->last_tick = now;
    if (*self->composer.message && now >= self->message_until) {
        *self->composer.message = '\0';
        self->redraw = true;
    }
    for (uint32_t pane = 0; pane < self->scene.pane_count; pane++)
        if (self->composer.caches[pane].source)
            self->composer.caches[pane].source->trim(self->composer.caches[pane].source);
}

static void copy_to_swapchain(void *swapchain, VkCommandBuffer cmd, VkImage image, tp_points *waits, tp_points *signals)
{
    tp_swapchain_cmd_copy(swapchain, cmd, image, waits, signals);
}

/* TP_EMPTY if it has to be tried again. */
static tp_status present(tp_presenter *self)
{
    tp_size *size = &self->scene.window.size;
    TP_TRY(tp_swapchain_fit(&self->swapchain, (VkExtent2D){size->width, size->height},
                            !(self->scene.flags & TP_VIEWER_NO_VSYNC)));
    TP_TRY(tp_swapchain_acquire(&self->swapchain));
    *size = (tp_size){self->swapchain.size.width, self->swapchain.size.height};
    TP_TRY(tp_compose(&self->composer, &self->scene, &(tp_image_sink){copy_to_swapchain, &self->swapchain}, NULL));
    return tp_swapchain_present(&self->swapchain);
}

/* Composes for memory, with text that is up to date. */
static tp_status compose_to_memory(tp_presenter *self, tp_size size, tp_pixels *pixels)
{
    tp_scene *scene = &self->scene;
    tp_size window = scene->window.size;
    scene->has_cursor &= size.width == window.width && size.height == window.height;
    scene->window.size = size;
    tp_status status = tp_compose(&self->composer, scene, NULL, pixels);
    if (status == TP_OK && self->composer.lags)
        status = tp_compose(&self->composer, scene, NULL, pixels);
    scene->window.size = window;
    return status;
}

static tp_status save_screenshot(tp_presenter *self)
{
    char name[64];
    tp_pixels pixels;
    TP_TRY(compose_to_memory(self, self->scene.window.size, &pixels));
    bool saved = tp_screenshot_save(&pixels, name, sizeof name) == TP_OK;
    snprintf(self->composer.message, sizeof self->composer.message, "%s%s", saved ? "saved " : "",
             saved ? name : tp_last_error());
    tp_log(saved ? TP_LOG_INFO : TP_LOG_WARNING, "%s", self->composer.message);
    self->message_until = tp_deadline(MESSAGE_MS);
    return TP_OK;
}

/* With the mutex held. Feeds come at their own pace, so any new frame of theirs is a video frame. */
static bool take_video_request(tp_presenter *self, bool any_new)
{
    tp_draw_state *state = self->state;
    if (self->scene.panes[0].from_feed)
        return any_new && self->scene.recording;
    for (uint32_t pane = 0; pane < TP_MAX_PANES; pane++)
        if (!state->video_frame_wanted || self->taken[pane] < atomic_load(&state->mailboxes[pane].written))
            return false;
    state->video_frame_wanted = false;
    pthread_cond_broadcast(&state->answered);
    return state->scene.recording;
}

/* Answers requests for pixels, with the mutex held except while it works. */
static tp_status serve(tp_presenter *self, bool any_new)
{
    tp_draw_state *state = self->state;
    bool screenshot = self->screenshot, record = take_video_request(self, any_new), capture = self->capture;
    for (uint32_t pane = 0; pane < TP_MAX_PANES && !self->scene.paused; pane++)
        capture &= self->taken[pane] >= state->capture.after[pane];
    tp_size capture_size = state->capture.size, video_size = state->video_size;
    uint8_t *rgba = state->capture.rgba;
    tp_video *video = state->video;
    pthread_mutex_unlock(&state->mutex);

    tp_pixels pixels;
    tp_status status = screenshot ? save_screenshot(self) : TP_OK;
    bool video_ended = record && status == TP_OK && (status = compose_to_memory(self, video_size, &pixels)) == TP_OK &&
                       tp_video_write(video, &pixels) != TP_OK;
    if (video_ended)
        tp_log(TP_LOG_ERROR, "%s", tp_last_error());
    if (capture && status == TP_OK && (status = compose_to_memory(self, capture_size, &pixels)) == TP_OK)
        memcpy(rgba, pixels.rgba, (size_t)4 * pixels.width * pixels.height);
    self->redraw |= screenshot;

    pthread_mutex_lock(&state->mutex);
    state->scene.recording &= !video_ended;
    if (capture && status == TP_OK)
        state->capture.rgba = NULL;
    return status;
}

static tp_status draw(tp_presenter *self)
{
    if (!self->scene.window.visible || !(self->fresh || self->redraw))
        return TP_OK;
    /* A software or remote swapchain has no vertical blank to wait for, so keep time here as well. */
    uint64_t period = NS_PER_SECOND / self->scene.window.refresh_hz, now = tp_now();
    tp_status status = present(self);
    bool hurry = (self->scene.flags & TP_VIEWER_NO_VSYNC || self->scene.recording) && status == TP_OK;
    self->next_draw = hurry ? 0 : TP_MAX(self->next_draw + period, now + period / 2);
    self->redraw = status != TP_OK || self->composer.lags;
    self->frames += status == TP_OK && self->fresh;
    self->fresh &= status != TP_OK;
    return TP_MIN(status, TP_OK);
}

/* Whether a new frame would be of use to anyone, with the mutex held. */
static bool is_watched(const tp_draw_state *state)
{
    const tp_scene *scene = &state->scene;
    return (scene->window.visible || scene->recording || state->capture.rgba) && !scene->paused;
}

/* Called and returns with the mutex held. */
static tp_status step(tp_presenter *self)
{
    tp_draw_state *state = self->state;
    self->scene = state->scene;
    self->redraw |= state->dirty;
    self->screenshot = state->screenshot;
    self->capture = state->capture.rgba;
    state->dirty = state->screenshot = false;
    bool watched = is_watched(state);
    bool any_new = false;
    state->busy = true;
    pthread_mutex_unlock(&state->mutex);

    self->poll_ms = 0;
    tp_status status = watched ? take_frames(self, &any_new) : TP_OK;
    self->fresh |= any_new;
    tick(self);
    tp_size size = self->scene.window.size;
    if (status == TP_OK)
        status = draw(self);
    self->scene.window.size = size;

    pthread_mutex_lock(&state->mutex);
    if (status == TP_OK)
        status = serve(self, any_new);
    for (uint32_t pane = 0; pane < self->scene.pane_count; pane++) {
        state->scene.panes[pane].has_frame = self->scene.panes[pane].has_frame;
        state->scene.panes[pane].tiling = self->scene.panes[pane].tiling;
        if (!self->fresh || !self->scene.window.visible || self->scene.recording)
            atomic_store(&state->mailboxes[pane].drawn, self->taken[pane]);
    }
    if (self->scene.pane_count && self->scene.panes[0].from_feed)
        state->scene.route = self->scene.route;
    state->frames_drawn = self->frames;
    state->busy = false;
    state->steps++;
    return status;
}

/* When the next step is due, with the mutex held. */
static uint64_t due(const tp_presenter *self, uint64_t poll_at)
{
    const tp_draw_state *state = self->state;
    bool redraw = state->scene.window.visible && (self->redraw || self->fresh);
    if (state->dirty || redraw || (is_watched(state) && atomic_load(&state->news)))
        return self->next_draw;
    return TP_MAX(self->next_draw, poll_at);
}

static void *run(void *user)
{
    tp_presenter *self = user;
    tp_draw_state *state = self->state;
    pthread_mutex_lock(&state->mutex);
    while (!state->failure) {
        uint64_t poll_at = tp_deadline(self->poll_ms ? self->poll_ms : TICK_MS);
        while (!state->stop && tp_cond_wait_until(&state->changed, &state->mutex, due(self, poll_at)))
            continue;
        if (state->stop)
            break;
        if ((state->failure = step(self)) != TP_OK)
            snprintf(state->failure_text, sizeof state->failure_text, "%s", tp_last_error());
        pthread_cond_broadcast(&state->answered);
        if (state->wake_window || state->failure)
            tp_window_wake(self->display->window);
    }
    pthread_mutex_unlock(&state->mutex);
    return NULL;
}

static tp_status start(tp_presenter *self, tp_context *context)
{
    TP_TRY(tp_swapchain_init(&self->swapchain, context->gpu, self->display));
    TP_TRY(tp_composer_init(&self->composer, context, tp_format_is_bgra(self->swapchain.format.format)));
    TP_TRY(tp_thread_start(&self->thread, "tp-presenter", run, self));
    self->running = true;
    return TP_OK;
}

tp_status tp_presenter_create(tp_draw_state *state, const tp_display *display, tp_context *context, tp_presenter **out)
{
    *out = NULL;
    tp_presenter *self = tp_alloc(sizeof *self);
    if (!self)
        return TP_ERROR_MEMORY;
    self->state = state;
    self->display = display;
    tp_status status = start(self, context);
    if (status == TP_OK)
        *out = self;
    else
        tp_presenter_destroy(self);
    return status;
}

bool tp_presenter_destroy(tp_presenter *self)
{
    if (!self)
        return true;
    if (self->running) {
        pthread_mutex_lock(&self->state->mutex);
        self->state->stop = true;
        tp_draw_state_unlock_changed(self->state);
        pthread_join(self->thread, NULL);
    }
    if (!tp_composer_finish(&self->composer))
        return false;
    tp_swapchain_finish(&self->swapchain);
    free(self);
    return true;
}
