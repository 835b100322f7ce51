#include "viewer/presenter.h"

#include "paint/painter.h"
#include "viewer/swapchain.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NS_PER_MS = 1000000,
    LONGEST_POLL_MS = 8, /* for a frame whose kernel has yet to finish */
    TRIM_EVERY_MS = 1000,
};

struct tp_presenter {
    tp_board *board;
    const tp_display *display;
    tp_gpu *gpu;
    pthread_t thread;
    bool running;

    tp_painter *painter;
    tp_recorder recorder;
    tp_swapchain swapchain;
    tp_gpu_image canvas;

    tp_source *source; /* whose frame is on show */
    bool fresh;        /* that frame has not been presented */
    bool redraw;
    uint32_t poll_ms; /* how soon to look again without being told; 0: no need */
    uint64_t next_draw, next_trim;
};

void tp_board_announce(tp_board *board, tp_source *source)
{
    atomic_store(&board->source, source);
    if (atomic_exchange(&board->news, true))
        return;
    pthread_mutex_lock(&board->mutex);
    pthread_cond_broadcast(&board->changed);
    pthread_mutex_unlock(&board->mutex);
}

static tp_status fit_canvas(tp_presenter *self)
{
    VkExtent2D size = self->swapchain.size;
    if (self->canvas.size.width == size.width && self->canvas.size.height == size.height)
        return TP_OK;
    tp_gpu_image_finish(self->gpu, &self->canvas);
    return tp_gpu_canvas_init(self->gpu, &self->canvas, size);
}

static tp_status submit(tp_presenter *self, tp_frame *frame)
{
    VkCommandBuffer cmd = self->recorder.cmd;
    tp_paint_target target = {.view = self->canvas.view, .area.extent = self->canvas.size};
    tp_view view = tp_view_fit(&frame->sheet, self->canvas.size);
    view.flags = TP_PAINT_BACKDROP | (tp_format_is_bgra(self->swapchain.format.format) ? TP_PAINT_SWAP_RED_BLUE : 0);

    TP_TRY(tp_recorder_begin(self->gpu, &self->recorder));
    TP_TRY(tp_frame_cmd_acquire(frame, cmd));
    if (self->fresh)
        TP_TRY(tp_painter_cmd_measure(self->painter, cmd, frame));
    tp_cmd_layout(self->gpu, cmd, self->canvas.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    TP_TRY(tp_painter_cmd_draw(self->painter, cmd, frame, &target, view));
    TP_TRY(tp_frame_cmd_release(frame, cmd));

    tp_points waits = {0}, signals = {0};
    tp_points_add(&waits, frame->sync.wait);
    tp_points_add(&signals, frame->sync.signal);
    tp_swapchain_cmd_copy(&self->swapchain, cmd, self->canvas.handle, &waits, &signals);
    return tp_recorder_submit(self->gpu, &self->recorder, &waits, &signals);
}

/* TP_EMPTY if it has to be tried again. */
static tp_status draw(tp_presenter *self, VkExtent2D window_size)
{
    TP_TRY(tp_swapchain_fit(&self->swapchain, window_size, true));
    TP_TRY(fit_canvas(self));
    TP_TRY(tp_swapchain_acquire(&self->swapchain));
    tp_frame *frame;
    TP_TRY(self->source->open(self->source, &frame));
    tp_status status = submit(self, frame);
    self->source->close(self->source, frame, status == TP_OK);
    TP_TRY(status);
    /* Presenting can block until the drawing is done, and would hold the queue all that time. */
    TP_TRY(tp_gpu_wait(self->gpu, self->recorder.done));
    return tp_swapchain_present(&self->swapchain);
}

static tp_status step(tp_presenter *self, const tp_window_state *window)
{
    tp_board *board = self->board;
    uint64_t now = tp_now(), period = 1000 * (uint64_t)NS_PER_MS / window->refresh_hz;
    bool pending = false;
    atomic_store(&board->news, false);
    tp_source *source = atomic_load(&board->source);
    tp_status status = source ? source->advance(source, &pending) : TP_EMPTY;
    if (status == TP_OK) {
        self->source = source;
        self->fresh = true;
    } else if (status == TP_ERROR_MEMORY) {
        tp_log(TP_LOG_ERROR, "a frame was dropped: %s", tp_last_error());
    } else if (status < TP_OK) {
        return status;
    }
    if (source && now >= self->next_trim) {
        source->trim(source);
        self->next_trim = tp_deadline(TRIM_EVERY_MS);
    }
    /* After a frame, look once more: a later one may have been enqueued before the news was cleared. */
    self->poll_ms = status == TP_OK ? 1 : pending ? TP_MIN(self->poll_ms + 1, LONGEST_POLL_MS) : 0;
    self->redraw &= self->source != NULL;
    if (!self->fresh && !self->redraw)
        return TP_OK;

    /* A software or remote swapchain has no vertical blank to wait for, so keep time here as well. */
    self->next_draw = TP_MAX(self->next_draw + period, now + period / 2);
    self->redraw = true;
    TP_TRY(draw(self, window->size));
    pthread_mutex_lock(&board->mutex);
    board->frames_drawn += self->fresh;
    pthread_mutex_unlock(&board->mutex);
    self->fresh = self->redraw = false;
    return TP_OK;
}

/* Sleeps until there may be something to draw, and it is time to. Returns false when told to stop. */
static bool await_work(tp_presenter *self, tp_window_state *window)
{
    tp_board *board = self->board;
    uint64_t look = tp_deadline(self->poll_ms ? self->poll_ms : TRIM_EVERY_MS);
    pthread_mutex_lock(&board->mutex);
    while (!board->stop) {
        bool work = self->redraw || board->dirty || atomic_load(&board->news);
        uint64_t until = !board->window.visible ? tp_deadline(TRIM_EVERY_MS) : TP_MAX(self->next_draw, work ? 0 : look);
        if (!tp_cond_wait_until(&board->changed, &board->mutex, until))
            break;
    }
    *window = board->window;
    self->redraw |= board->dirty;
    board->dirty = false;
    bool go_on = !board->stop;
    pthread_mutex_unlock(&board->mutex);
    return go_on;
}

static void *run(void *user)
{
    tp_presenter *self = user;
    tp_board *board = self->board;
    tp_window_state window;
    tp_status status = TP_OK;
    while (status >= TP_OK && await_work(self, &window))
        status = step(self, &window);
    if (status < TP_OK) {
        pthread_mutex_lock(&board->mutex);
        board->failure = status;
        snprintf(board->failure_text, sizeof board->failure_text, "%s", tp_last_error());
        pthread_mutex_unlock(&board->mutex);
        tp_window_wake(self->display->window);
    }
    return NULL;
}

static tp_status start(tp_presenter *self, tp_context *context)
{
    TP_TRY(tp_painter_create(context, &self->painter));
    TP_TRY(tp_recorder_init(self->gpu, &self->recorder, self->gpu->work));
    TP_TRY(tp_swapchain_init(&self->swapchain, self->gpu, self->display));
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
    *self = (tp_presenter){.board = board, .display = display, .gpu = context->gpu};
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
        pthread_cond_broadcast(&self->board->changed);
        pthread_mutex_unlock(&self->board->mutex);
        pthread_join(self->thread, NULL);
    }
    if (!tp_recorder_finish(self->gpu, &self->recorder))
        return false;
    tp_swapchain_finish(&self->swapchain);
    tp_gpu_image_finish(self->gpu, &self->canvas);
    tp_painter_destroy(self->painter);
    free(self);
    return true;
}
