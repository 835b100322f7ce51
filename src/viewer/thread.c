/* The drawing thread. In each step it takes the panes' newest frames, brings them to the device that paints, and has
 * each viewer's presenter draw. All its work on the GPU has finished by the end of a step. */
#include "viewer/intake.h"
#include "viewer/snapshot.h"
#include "viewer/viewer.h"

#include <stdio.h>

enum {
    MAX_POLL_MS = 8, /* for a frame whose kernel has yet to finish */
    MIN_DELAYED_PERIOD_MS = 40,
    IDLE_MS = 500, /* for the frame rate, for freeing spares, and for panes that are out of sight */
};

typedef struct draw_thread {
    tp_group *group;
    uint32_t poll_ms; /* how soon to look again without being told; 0: no need */

    /* This step's. */
    tp_intake intake; /* which has all of the viewers */
    uint32_t due_count;
    tp_viewer *due[TP_MAX_SHARING_VIEWERS];
    bool keeps_history; /* any of them has the keys for it */
    tp_snapshot_request *snapshot;
} draw_thread;

/* Puts the painter and the live frames on the device that is to paint now. */
static tp_status follow_painter(tp_group *group)
{
    tp_context *context = atomic_load(&group->devices.painter);
    if (!group->painter || group->painter->context != context) {
        tp_painter_destroy(group->painter);
        TP_TRY(tp_painter_create(context, &group->painter));
    }
    return tp_intake_move_frames(group, context);
}

/* A painter that cannot start, or runs out of memory, gives way to the next. */
static tp_status draw(tp_group *group, tp_viewer *viewer)
{
    tp_status status;
    do {
        if ((status = follow_painter(group)) == TP_OK)
            status = tp_presenter_draw(viewer);
    } while ((status == TP_ERROR_MEMORY || !group->painter) &&
             tp_devices_drop_painter(&group->devices, status == TP_ERROR_MEMORY ? "it is short of memory"
                                                                                : "its driver refuses the painter"));
    if (status != TP_ERROR_MEMORY && status != TP_ERROR_LIMIT)
        return status;
    tp_presenter_give_up(viewer, status);
    return TP_OK;
}

/* Notes which viewers take part, and which panes they look at. Returns whether any of them wants new frames. */
static bool gather_viewers(draw_thread *self)
{
    tp_group *group = self->group;
    tp_pane_table *table = &group->table;
    bool watched = group->snapshot;
    uint64_t now = tp_now(), period = UINT64_MAX;
    *self = (draw_thread){group, self->poll_ms, {group, group->viewer_count}, .snapshot = group->snapshot};
    for (uint32_t id = 0; id < table->count; id++)
        table->panes[id].asked = self->snapshot;
    for (uint32_t i = 0; i < self->intake.viewer_count; i++) {
        tp_viewer *viewer = self->intake.viewers[i] = group->viewers[i];
        viewer->presenter.paused = viewer->state.paused;
        self->keeps_history |= !(viewer->state.flags & TP_VIEWER_NO_NAVIGATION);
        bool watching = tp_presenter_is_watching(viewer);
        tp_page page = tp_page_of(table, &viewer->state);
        for (uint32_t entry = page.begin; entry < page.end; entry++)
            table->panes[table->order[entry]].asked |= watching;
        period = TP_MIN(period, tp_viewer_period(viewer, &viewer->state));
        if (now < viewer->presenter.next_draw)
            continue;
        self->due[self->due_count++] = viewer;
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

static void record_history(draw_thread *self)
{
    tp_group *group = self->group;
    tp_history_record(&group->history, false);
    for (uint32_t i = 0; i < self->due_count; i++)
        for (uint32_t id = 0; id < group->table.count; id++)
            if (tp_presenter_saw_nan(self->due[i], id))
                tp_history_note_nan(&group->history, id);
}

/* Called and returns with the mutex held. */
static void step(draw_thread *self)
{
    tp_group *group = self->group;
    bool watched = gather_viewers(self);
    tp_source *retired = group->retired;
    group->retired = NULL;
    group->steps++;
    pthread_mutex_unlock(&group->mutex);

    for (uint32_t i = 0; i < self->intake.viewer_count; i++)
        tp_playback_set_paused(self->intake.viewers[i], self->intake.viewers[i]->presenter.paused);
    uint64_t before = group->changes;
    tp_status status = tp_intake_take_frames(&self->intake, watched);
    if (watched)
        self->poll_ms = self->intake.pending ? TP_MIN(group->changes > before ? 1 : self->poll_ms + 1, MAX_POLL_MS) : 0;
    tp_intake_tend_sources(&self->intake);
    tp_sources_destroy(retired);

    /* A label changes together with its source, and must not be drawn over the former's frame. */
    pthread_mutex_lock(&group->mutex);
    while (tp_intake_has_new_source(&self->intake)) {
        pthread_mutex_unlock(&group->mutex);
        tp_intake_tend_sources(&self->intake);
        pthread_mutex_lock(&group->mutex);
    }
    for (uint32_t i = 0; i < self->due_count; i++)
        tp_presenter_begin(self->due[i]);
    pthread_mutex_unlock(&group->mutex);

    for (uint32_t i = 0; i < self->due_count && status == TP_OK; i++)
        status = draw(group, self->due[i]);
    if (status == TP_OK && self->snapshot)
        tp_snapshot_request_answer(self->snapshot);

    pthread_mutex_lock(&group->mutex);
    if (self->snapshot && self->snapshot->answered)
        group->snapshot = NULL;
    if ((group->failure = status) != TP_OK)
        snprintf(group->failure_text, sizeof group->failure_text, "%s", tp_last_error());
    for (uint32_t i = 0; i < self->due_count; i++)
        tp_presenter_end(self->due[i]);
    if (status == TP_OK && self->keeps_history) { /* its copies must not delay whoever waits for the image */
        pthread_cond_broadcast(&group->answered);
        pthread_mutex_unlock(&group->mutex);
        record_history(self);
        pthread_mutex_lock(&group->mutex);
    }
    group->steps++;
    pthread_cond_broadcast(&group->answered);
}

static uint64_t next_step(const draw_thread *self, uint64_t poll_at, uint64_t idle_at)
{
    uint64_t first = self->group->snapshot || self->intake.has_backlog ? poll_at : idle_at;
    for (uint32_t i = 0; i < self->group->viewer_count; i++) {
        const tp_viewer *viewer = self->group->viewers[i];
        bool polls = self->poll_ms && tp_presenter_is_watching(viewer);
        first = TP_MIN(first, tp_presenter_due(viewer, polls ? poll_at : idle_at));
    }
    return first;
}

static void *run(void *user)
{
    tp_group *group = user;
    draw_thread self = {group};
    pthread_mutex_lock(&group->mutex);
    while (!group->failure) {
        uint64_t poll_at = tp_deadline(self.poll_ms), idle_at = tp_deadline(IDLE_MS);
        while (!group->stop && tp_cond_wait_until(&group->changed, &group->mutex, next_step(&self, poll_at, idle_at)))
            continue;
        if (group->stop)
            break;
        step(&self);
    }
    pthread_mutex_unlock(&group->mutex);
    return NULL;
}

tp_status tp_group_start(tp_group *group)
{
    tp_status status = TP_OK;
    pthread_mutex_lock(&group->start_mutex);
    if (!group->started && (status = tp_devices_start(&group->devices)) == TP_OK) {
        tp_history_init(&group->history, &group->table);
        status = tp_thread_start(&group->thread, "tp-draw", run, group);
        group->started = status == TP_OK;
    }
    pthread_mutex_unlock(&group->start_mutex);
    return status;
}

bool tp_group_stop(tp_group *group)
{
    if (!group->started)
        return true;
    pthread_mutex_lock(&group->mutex);
    group->stop = true;
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->mutex);
    pthread_join(group->thread, NULL);
    if (group->stuck || !tp_history_finish(&group->history))
        return false;
    for (tp_pane *pane = group->table.panes; pane < group->table.panes + group->table.count; pane++) {
        tp_series_finish(&pane->curve);
        if (!tp_relay_finish(&pane->relay))
            return false;
    }
    tp_painter_destroy(group->painter);
    return true;
}
