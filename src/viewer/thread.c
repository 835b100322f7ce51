/* The drawing thread. In each step it takes the panes' newest frames, brings them to the device that paints, and has
 * each viewer's presenter draw. All its work on the GPU has finished by the end of a step. */
#include "viewer/viewer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_POLL_MS = 8, /* for a frame whose kernel has yet to finish */
    MIN_DELAYED_PERIOD_MS = 40,
    IDLE_MS = 500, /* for the frame rate, and for freeing spares */
};

typedef struct live_pane {
    tp_source *source;
    tp_channel_frame lent; /* the live frame, as its source has it; none if the live one is a copy */
    tp_relay relay;
} live_pane;

struct tp_draw_thread {
    tp_group *group;
    pthread_t thread;
    tp_painter *painter;
    live_pane panes[TP_MAX_PANES];
    tp_live_frames live;
    uint32_t poll_ms; /* how soon to look again without being told; 0: no need */

    /* This step's viewers: all of them, and which are due. */
    uint32_t viewer_count;
    tp_viewer *viewers[TP_MAX_SHARING_VIEWERS];
    bool due[TP_MAX_SHARING_VIEWERS];
    bool keeps_history; /* any of them has the keys for it */
};

/* Whether no later frame can succeed after this failure. */
static bool is_fatal(tp_status status)
{
    return status == TP_ERROR_LOST || status == TP_ERROR_TIMEOUT;
}

/* `points` is how many the pane's curve had before this step. */
static void freeze_paused(tp_draw_thread *self, uint32_t index, uint64_t points)
{
    for (uint32_t i = 0; i < self->viewer_count; i++) {
        tp_presenter *presenter = &self->viewers[i]->presenter;
        if (tp_playback_freeze(&presenter->playback, &self->live, index, points,
                               atomic_load(&self->group->devices.painter)))
            continue;
        tp_log(TP_LOG_ERROR, "a paused frame was dropped: %s", tp_last_error());
        presenter->redraw = true;
    }
}

/* Makes a frame the pane's live one, on that device. After a failure the pane has its last picture, if it can. */
static tp_status bring_frame(tp_draw_thread *self, uint32_t index, const tp_channel_frame *frame, tp_context *painter,
                             uint64_t number)
{
    live_pane *pane = &self->panes[index];
    tp_channel_frame *live = &self->live.frames[index];
    bool relayed = live->storage && live->storage == pane->relay.storage;
    tp_status status = tp_relay_bring(&pane->relay, frame, painter, live);
    if (status == TP_OK) {
        pane->lent = pane->relay.copy.storage ? (tp_channel_frame){0} : *frame;
        live->number = number;
    } else if (relayed && !pane->relay.copy.storage) {
        *live = (tp_channel_frame){0};
    }
    return status;
}

static tp_status drop_frame(tp_draw_thread *self, uint32_t index, uint64_t written, tp_status status)
{
    if (is_fatal(status))
        return status;
    if (!atomic_load(&self->group->mailboxes[index].problem_at))
        tp_log(TP_LOG_ERROR, "a frame was dropped: %s", tp_last_error());
    tp_group_report_problem(self->group, index, written);
    return TP_OK;
}

static void clear_problem(tp_group *group, uint32_t index, uint64_t written)
{
    uint64_t problem_at = atomic_load(&group->mailboxes[index].problem_at);
    if (!problem_at || written < problem_at)
        return;
    pthread_mutex_lock(&group->mutex);
    if (atomic_compare_exchange_strong(&group->mailboxes[index].problem_at, &problem_at, 0))
        *group->labels[index].problem = '\0';
    tp_group_unlock_relabelled(group);
}

/* Returns the pane's source. It gets another when a job is started again, and none when its feed is closed. */
static tp_source *update_source(tp_draw_thread *self, uint32_t index)
{
    tp_mailbox *mailbox = &self->group->mailboxes[index];
    live_pane *pane = &self->panes[index];
    tp_source *retired = atomic_exchange(&mailbox->retired, NULL), *source = atomic_load(&mailbox->source);
    if (source != pane->source) {
        if (self->live.frames[index].storage || self->live.curves[index].count) {
            freeze_paused(self, index, 0);
            self->live.count++;
        }
        tp_series_finish(&self->live.curves[index]);
        tp_history_forget(&self->live.history, index);
        self->live.frames[index] = pane->lent = (tp_channel_frame){0};
        pane->source = source;
        tp_relay_finish(&pane->relay);
    }
    if (retired)
        retired->destroy(retired);
    return source;
}

static tp_status take_frame(tp_draw_thread *self, uint32_t index, bool *any_pending)
{
    tp_mailbox *mailbox = &self->group->mailboxes[index];
    live_pane *pane = &self->panes[index];
    uint64_t written = atomic_load(&mailbox->written);
    tp_source *source = update_source(self, index);
    tp_channel_frame frame;
    bool pending = false;
    uint64_t points = self->live.curves[index].total;
    tp_status status = source ? source->lend(source, &frame, &self->live.curves[index], &pending) : TP_EMPTY;
    self->live.taken[index] = pending ? self->live.taken[index] : written;
    *any_pending |= pending;
    if (status == TP_EMPTY)
        return TP_OK;
    if (status == TP_OK)
        freeze_paused(self, index, points);
    if (status == TP_OK && frame.storage)
        status = bring_frame(self, index, &frame, atomic_load(&self->group->devices.painter), self->live.count + 1);
    if (status == TP_OK) {
        self->live.count++;
        clear_problem(self->group, index, written);
    } else {
        TP_TRY(drop_frame(self, index, written, status));
    }
    source->keep(source, &pane->lent);
    return TP_OK;
}

static tp_status take_frames(tp_draw_thread *self)
{
    bool pending = false;
    uint64_t before = self->live.count;
    for (uint32_t index = 0; index < self->live.pane_count; index++)
        if (self->live.asked[index])
            TP_TRY(take_frame(self, index, &pending));
    self->poll_ms = pending ? TP_MIN(self->live.count > before ? 1 : self->poll_ms + 1, MAX_POLL_MS) : 0;
    return TP_OK;
}

/* Puts the painter and the live frames on the device that is to paint now. */
static tp_status follow_painter(tp_draw_thread *self)
{
    tp_context *context = atomic_load(&self->group->devices.painter);
    if (!self->painter || self->painter->context != context) {
        tp_painter_destroy(self->painter);
        TP_TRY(tp_painter_create(context, &self->painter));
    }
    for (uint32_t index = 0; index < self->live.pane_count; index++) {
        tp_channel_frame *live = &self->live.frames[index];
        if (!live->storage || tp_storage_context(live->storage)->gpu == context->gpu)
            continue;
        live_pane *pane = &self->panes[index];
        tp_status status = pane->lent.storage ? bring_frame(self, index, &pane->lent, context, live->number)
                                              : tp_relay_move(&pane->relay, context);
        live->storage = pane->relay.storage;
        if (status != TP_OK) {
            *live = (tp_channel_frame){0};
            TP_TRY(drop_frame(self, index, self->live.taken[index], status));
        }
    }
    return TP_OK;
}

/* A painter that cannot start, or runs out of memory, gives way to the next. */
static tp_status draw(tp_draw_thread *self, tp_viewer *viewer)
{
    tp_status status;
    do {
        if ((status = follow_painter(self)) == TP_OK)
            status = tp_presenter_draw(viewer, self->painter, &self->live);
    } while ((status == TP_ERROR_MEMORY || !self->painter) &&
             tp_devices_drop_painter(&self->group->devices, status == TP_ERROR_MEMORY
                                                                ? "it is short of memory"
                                                                : "its driver refuses the painter"));
    if (status != TP_ERROR_MEMORY && status != TP_ERROR_LIMIT)
        return status;
    tp_presenter_give_up(viewer, status);
    return TP_OK;
}

/* Notes which viewers take part, and which panes they look at. Returns whether any of them wants new frames. */
static bool gather_viewers(tp_draw_thread *self)
{
    tp_group *group = self->group;
    bool watched = false;
    uint64_t now = tp_now(), period = UINT64_MAX;
    self->viewer_count = group->viewer_count;
    self->live.pane_count = group->pane_count;
    self->keeps_history = false;
    memset(self->live.asked, 0, sizeof self->live.asked);
    for (uint32_t i = 0; i < self->viewer_count; i++) {
        tp_viewer *viewer = self->viewers[i] = group->viewers[i];
        viewer->presenter.paused = viewer->scene.paused;
        self->keeps_history |= !(viewer->scene.flags & TP_VIEWER_NO_NAVIGATION);
        bool watching = tp_presenter_is_watching(viewer);
        for (uint32_t pane = 0; pane < group->pane_count && watching; pane++)
            self->live.asked[pane] |= viewer->scene.layouts[pane].in_sight;
        period = TP_MIN(period, tp_viewer_period(viewer, &viewer->scene));
        if (!(self->due[i] = now >= viewer->presenter.next_draw))
            continue;
        viewer->presenter.capture = viewer->capture;
        viewer->asked = false;
        watched |= watching;
    }
    /* A slow viewer asks for a frame three quarters into its period, so that it is fresh. A fast one asks at once. */
    group->request_delay_ms =
        period > (uint64_t)TP_NS_PER_MS * MIN_DELAYED_PERIOD_MS ? (uint32_t)(period / 4 * 3 / TP_NS_PER_MS) : 0;
    if (watched)
        atomic_store(&group->news, false);
    return watched;
}

static void record_history(tp_draw_thread *self)
{
    tp_live_frames *live = &self->live;
    tp_history_record(&live->history, live->frames, live->pane_count, false);
    for (uint32_t i = 0; i < self->viewer_count; i++)
        for (uint32_t pane = 0; pane < live->pane_count && self->due[i]; pane++)
            if (tp_presenter_saw_nan(&self->viewers[i]->presenter, live, pane))
                tp_history_note_nan(&live->history, live->frames, live->pane_count, pane);
}

/* Called and returns with the mutex held. */
static void step(tp_draw_thread *self)
{
    tp_group *group = self->group;
    bool watched = gather_viewers(self);
    group->busy = true;
    pthread_mutex_unlock(&group->mutex);

    for (uint32_t i = 0; i < self->viewer_count; i++)
        tp_playback_set_paused(&self->viewers[i]->presenter.playback, self->viewers[i]->presenter.paused, &self->live);
    tp_status status = watched ? take_frames(self) : TP_OK;
    for (uint32_t index = 0; index < self->live.pane_count; index++) {
        tp_source *source = update_source(self, index);
        if (source)
            source->trim(source);
        const tp_storage *storage = self->live.frames[index].storage;
        tp_shader_text_refresh(storage ? storage->shader : NULL);
    }

    pthread_mutex_lock(&group->mutex);
    for (uint32_t i = 0; i < self->viewer_count; i++)
        if (self->due[i])
            tp_presenter_begin(self->viewers[i], &self->live);
    pthread_mutex_unlock(&group->mutex);

    for (uint32_t i = 0; i < self->viewer_count && status == TP_OK; i++)
        if (self->due[i])
            status = draw(self, self->viewers[i]);
    if (status == TP_OK && self->keeps_history)
        record_history(self);

    pthread_mutex_lock(&group->mutex);
    if ((group->failure = status) != TP_OK)
        snprintf(group->failure_text, sizeof group->failure_text, "%s", tp_last_error());
    for (uint32_t i = 0; i < self->viewer_count; i++)
        if (self->due[i])
            tp_presenter_end(self->viewers[i], &self->live);
    group->busy = false;
    group->steps++;
    pthread_cond_broadcast(&group->answered);
}

static uint64_t next_step(const tp_draw_thread *self, uint64_t poll_at, uint64_t idle_at)
{
    uint64_t first = UINT64_MAX;
    for (uint32_t i = 0; i < self->group->viewer_count; i++) {
        const tp_viewer *viewer = self->group->viewers[i];
        bool polls = self->poll_ms && tp_presenter_is_watching(viewer);
        first = TP_MIN(first, tp_presenter_due(viewer, &self->live, polls ? poll_at : idle_at));
    }
    return first;
}

static void *run(void *user)
{
    tp_draw_thread *self = user;
    tp_group *group = self->group;
    pthread_mutex_lock(&group->mutex);
    while (!group->failure) {
        uint64_t poll_at = tp_deadline(self->poll_ms), idle_at = tp_deadline(IDLE_MS);
        while (!group->stop && tp_cond_wait_until(&group->changed, &group->mutex, next_step(self, poll_at, idle_at)))
            continue;
        if (group->stop)
            break;
        step(self);
    }
    pthread_mutex_unlock(&group->mutex);
    return NULL;
}

tp_status tp_draw_thread_create(tp_group *group, tp_draw_thread **out)
{
    tp_draw_thread *self = tp_alloc(sizeof *self);
    if (!self)
        return TP_ERROR_MEMORY;
    self->group = group;
    tp_history_init(&self->live.history);
    tp_status status = tp_thread_start(&self->thread, "tp-draw", run, self);
    if (status == TP_OK)
        *out = self;
    else
        free(self);
    return status;
}

bool tp_draw_thread_destroy(tp_draw_thread *self)
{
    if (!self)
        return true;
    pthread_mutex_lock(&self->group->mutex);
    self->group->stop = true;
    pthread_cond_signal(&self->group->changed);
    pthread_mutex_unlock(&self->group->mutex);
    pthread_join(self->thread, NULL);
    if (self->group->stuck || !tp_history_finish(&self->live.history))
        return false;
    for (uint32_t index = 0; index < self->live.pane_count; index++)
        tp_series_finish(&self->live.curves[index]);
    for (uint32_t index = 0; index < self->live.pane_count; index++)
        if (!tp_relay_finish(&self->panes[index].relay))
            return false;
    tp_painter_destroy(self->painter);
    free(self);
    return true;
}
