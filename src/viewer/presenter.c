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
    tp_board *board;
    const tp_display *display;
    pthread_t thread;
    bool running;
    tp_swapchain swapchain;
    tp_composer composer;

    tp_stage stage;           /* a copy, for this step */
    bool screenshot, capture; /* were asked for by then; a later request may need a later stage */
    bool redraw;
    bool fresh;                   /* a frame has not reached the window */
    uint32_t poll_ms;             /* how soon to look again without being told; 0: no need */
    uint64_t taken[TP_MAX_PANES]; /* each mailbox's count when its last frame was taken */
    uint64_t next_draw, last_tick, ticked_frames, frames, message_until;
};

void tp_board_announce(tp_board *board, uint32_t pane, tp_source *source)
{
    atomic_store(&board->mailboxes[pane].source, source);
    atomic_fetch_add(&board->mailboxes[pane].written, 1);
    if (atomic_exchange(&board->news, true))
        return;
    pthread_mutex_lock(&board->mutex);
    pthread_cond_signal(&board->changed);
    pthread_mutex_unlock(&board->mutex);
}

void tp_board_unlock_changed(tp_board *board)
{
    board->dirty = true;
    pthread_cond_signal(&board->changed);
    pthread_mutex_unlock(&board->mutex);
}

tp_status tp_board_failure(const tp_board *board)
{
    return board->failure ? tp_fail(board->failure, "the window can no longer be drawn: %s", board->failure_text)
                          : TP_OK;
}

static tp_status take_frame(tp_presenter *self, uint32_t pane, bool *any_new, bool *any_pending)
{
    tp_mailbox *mailbox = &self->board->mailboxes[pane];
    tp_easel *easel = &self->composer.easels[pane];
    uint64_t written = atomic_load(&mailbox->written);
    tp_source *retired = atomic_exchange(&mailbox->retired, NULL), *source = atomic_load(&mailbox->source);
    if (retired && easel->source == retired) {
        easel->source = NULL;
        easel->box = (tp_box){0};
        self->composer.reports[pane] = (tp_report){0};
        self->stage.panes[pane].has_frame = false;
        self->redraw = true;
    }
    if (retired)
        retired->destroy(retired);
    bool pending = false;
    tp_status status = source ? source->advance(source, &self->stage.panes[pane].sheet, &pending) : TP_EMPTY;
    if (status == TP_ERROR_MEMORY)
        tp_log(TP_LOG_ERROR, "a frame was dropped: %s", tp_last_error());
    else if (status < TP_OK)
        return status;
    if (status == TP_OK) {
        easel->source = source;
        self->stage.route = source->route ? source->route : self->stage.route;
        easel->fresh = self->stage.panes[pane].has_frame = *any_new = true;
    }
    self->taken[pane] = pending ? self->taken[pane] : written;
    *any_pending |= pending;
    return TP_OK;
}

static tp_status take_frames(tp_presenter *self, bool *any_new)
{
    bool pending = false;
    atomic_store(&self->board->news, false);
    for (uint32_t pane = 0; pane < self->stage.pane_count; pane++)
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
    self->redraw |= rate != self->composer.frame_rate && !(self->stage.flags & TP_VIEWER_BARE);
    self->composer.frame_rate = rate;
    self->ticked_frames = self->frames;
    self->last_tick = now;
    if (*self->composer.message && now >= self->message_until) {
        *self->composer.message = '\0';
        self->redraw = true;
    }
    for (uint32_t pane = 0; pane < self->stage.pane_count; pane++)
        if (self->composer.easels[pane].source)
            self->composer.easels[pane].source->trim(self->composer.easels[pane].source);
}

/* TP_EMPTY if it has to be tried again. */
static tp_status present(tp_presenter *self)
{
    TP_TRY(tp_swapchain_fit(&self->swapchain, self->stage.window.size, !(self->stage.flags & TP_VIEWER_NO_VSYNC)));
    TP_TRY(tp_swapchain_acquire(&self->swapchain));
    self->stage.window.size = self->swapchain.size;
    TP_TRY(tp_compose(&self->composer, &self->stage, &self->swapchain, NULL));
    return tp_swapchain_present(&self->swapchain);
}

/* Composes for memory, with text that is up to date. */
static tp_status photograph(tp_presenter *self, VkExtent2D size, tp_pixels *pixels)
{
    tp_stage *stage = &self->stage;
    VkExtent2D window = stage->window.size;
    stage->has_cursor &= size.width == window.width && size.height == window.height;
    stage->window.size = size;
    tp_status status = tp_compose(&self->composer, stage, NULL, pixels);
    if (status == TP_OK && self->composer.lags)
        status = tp_compose(&self->composer, stage, NULL, pixels);
    stage->window.size = window;
    return status;
}

static tp_status save_screenshot(tp_presenter *self)
{
    char name[64];
    tp_pixels pixels;
    TP_TRY(photograph(self, self->stage.window.size, &pixels));
    bool saved = tp_screenshot_save(&pixels, name, sizeof name) == TP_OK;
    snprintf(self->composer.message, sizeof self->composer.message, "%s%s", saved ? "saved " : "",
             saved ? name : tp_last_error());
    tp_log(saved ? TP_LOG_INFO : TP_LOG_WARNING, "%s", self->composer.message);
    self->message_until = tp_deadline(MESSAGE_MS);
    return TP_OK;
}

/* Answers the requests on the board, with its mutex held except while it works. */
static tp_status serve(tp_presenter *self, bool any_new)
{
    tp_board *board = self->board;
    bool screenshot = self->screenshot, record = any_new && self->stage.recording, capture = self->capture;
    for (uint32_t pane = 0; pane < TP_MAX_PANES && !self->stage.paused; pane++)
        capture &= self->taken[pane] >= board->capture.after[pane];
    VkExtent2D capture_size = board->capture.size, video_size = board->video_size;
    uint8_t *rgba = board->capture.rgba;
    tp_video *video = board->video;
    pthread_mutex_unlock(&board->mutex);

    tp_pixels pixels;
    tp_status status = screenshot ? save_screenshot(self) : TP_OK;
    bool video_ended = record && status == TP_OK && (status = photograph(self, video_size, &pixels)) == TP_OK &&
                       !tp_video_write(video, &pixels);
    if (capture && status == TP_OK && (status = photograph(self, capture_size, &pixels)) == TP_OK)
        memcpy(rgba, pixels.rgba, (size_t)4 * pixels.width * pixels.height);
    self->redraw |= screenshot;

    pthread_mutex_lock(&board->mutex);
    board->stage.recording &= !video_ended;
    if (capture && status == TP_OK)
        board->capture.rgba = NULL;
    return status;
}

static tp_status draw(tp_presenter *self)
{
    if (!self->stage.window.visible || !(self->fresh || self->redraw))
        return TP_OK;
    /* A software or remote swapchain has no vertical blank to wait for, so keep time here as well. */
    uint64_t period = NS_PER_SECOND / self->stage.window.refresh_hz, now = tp_now();
    tp_status status = present(self);
    bool hurry = (self->stage.flags & TP_VIEWER_NO_VSYNC || self->stage.recording) && status == TP_OK;
    self->next_draw = hurry ? 0 : TP_MAX(self->next_draw + period, now + period / 2);
    self->redraw = status != TP_OK || self->composer.lags;
    self->frames += status == TP_OK && self->fresh;
    self->fresh &= status != TP_OK;
    return TP_MIN(status, TP_OK);
}

/* Whether a new frame would be of use to anyone, with the mutex held. */
static bool is_watched(const tp_board *board)
{
    const tp_stage *stage = &board->stage;
    return (stage->window.visible || stage->recording || board->capture.rgba) && !stage->paused;
}

/* Called and returns with the mutex held. */
static tp_status step(tp_presenter *self)
{
    tp_board *board = self->board;
    self->stage = board->stage;
    self->redraw |= board->dirty;
    self->screenshot = board->screenshot;
    self->capture = board->capture.rgba;
    board->dirty = board->screenshot = false;
    bool watched = is_watched(board);
    bool any_new = false;
    board->busy = true;
    pthread_mutex_unlock(&board->mutex);

    self->poll_ms = 0;
    tp_status status = watched ? take_frames(self, &any_new) : TP_OK;
    self->fresh |= any_new;
    tick(self);
    VkExtent2D size = self->stage.window.size;
    if (status == TP_OK)
        status = draw(self);
    self->stage.window.size = size;

    pthread_mutex_lock(&board->mutex);
    if (status == TP_OK)
        status = serve(self, any_new);
    for (uint32_t pane = 0; pane < self->stage.pane_count; pane++) {
        board->stage.panes[pane].has_frame = self->stage.panes[pane].has_frame;
        board->stage.panes[pane].sheet = self->stage.panes[pane].sheet;
        if (!self->fresh || !self->stage.window.visible || self->stage.recording)
            atomic_store(&board->mailboxes[pane].drawn, self->taken[pane]);
    }
    if (self->stage.pane_count && self->stage.panes[0].from_feed)
        board->stage.route = self->stage.route;
    board->frames_drawn = self->frames;
    board->busy = false;
    board->steps++;
    return status;
}

/* When the next step is due, with the mutex held. */
static uint64_t due(const tp_presenter *self, uint64_t poll_at)
{
    const tp_board *board = self->board;
    bool redraw = board->stage.window.visible && (self->redraw || self->fresh);
    if (board->dirty || redraw || (is_watched(board) && atomic_load(&board->news)))
        return self->next_draw;
    return TP_MAX(self->next_draw, poll_at);
}

static void *run(void *user)
{
    tp_presenter *self = user;
    tp_board *board = self->board;
    pthread_mutex_lock(&board->mutex);
    while (!board->failure) {
        uint64_t poll_at = tp_deadline(self->poll_ms ? self->poll_ms : TICK_MS);
        while (!board->stop && tp_cond_wait_until(&board->changed, &board->mutex, due(self, poll_at)))
            continue;
        if (board->stop)
            break;
        if ((board->failure = step(self)) != TP_OK)
            snprintf(board->failure_text, sizeof board->failure_text, "%s", tp_last_error());
        pthread_cond_broadcast(&board->answered);
        if (board->wake_window || board->failure)
            tp_window_wake(self->display->window);
    }
    pthread_mutex_unlock(&board->mutex);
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

tp_status tp_presenter_create(tp_board *board, const tp_display *display, tp_context *context, tp_presenter **out)
{
    *out = NULL;
    tp_presenter *self = tp_alloc(sizeof *self);
    if (!self)
        return TP_ERROR_MEMORY;
    self->board = board;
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
        pthread_mutex_lock(&self->board->mutex);
        self->board->stop = true;
        tp_board_unlock_changed(self->board);
        pthread_join(self->thread, NULL);
    }
    if (!tp_composer_finish(&self->composer))
        return false;
    tp_swapchain_finish(&self->swapchain);
    free(self);
    return true;
}
