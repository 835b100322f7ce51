#include "viewer/viewer.h"

#include <math.h>
#include <stdlib.h>

static const char NONE_EARLIER[] = "no earlier frame has been kept, of those drawn; TENSORPANE_HISTORY is the budget";

/* Shows that content in place of the live one; or, with NULL, the live one again. */
static void set_frozen(tp_viewer *viewer, uint32_t id, const tp_pane_content *content)
{
    tp_pane_content *own = &viewer->playback.panes[id].content;
    pthread_mutex_lock(&viewer->group->mutex);
    *own = content ? *content : (tp_pane_content){0};
    viewer->panes[id].frozen = content ? own : NULL;
    pthread_mutex_unlock(&viewer->group->mutex);
}

void tp_playback_set_paused(tp_viewer *viewer, bool paused)
{
    tp_playback *self = &viewer->playback;
    if (paused && !self->paused) {
        tp_history_record(&viewer->group->history, true);
        self->paused_at = viewer->group->history.newest;
    }
    for (uint32_t id = 0; id < viewer->group->table.count && !paused && self->paused; id++) {
        set_frozen(viewer, id, NULL);
        tp_relay_finish(&self->panes[id].copy);
        self->panes[id].moment = 0;
    }
    self->moment = paused ? self->moment : 0;
    self->paused = paused;
}

tp_status tp_playback_freeze(tp_viewer *viewer, uint32_t id)
{
    const tp_pane *live = &viewer->group->table.panes[id];
    if (!viewer->playback.paused || viewer->panes[id].frozen)
        return TP_OK;
    tp_context *painter = atomic_load(&viewer->group->devices.painter);
    tp_status status =
        live->frame.storage ? tp_relay_copy(&viewer->playback.panes[id].copy, &live->frame, painter) : TP_OK;
    set_frozen(viewer, id, status == TP_OK ? &live->content : &(tp_pane_content){0});
    return status;
}

static void go_to(tp_playback *self, const tp_history *history, uint64_t moment)
{
    const tp_bookmark *bookmark = tp_history_bookmark(history, moment);
    self->moment = moment;
    self->step = bookmark ? bookmark->step : history->steps[moment % TP_MAX_MOMENTS];
}

/* From one bookmark it goes on to the next. */
static const char *seek_nan(tp_playback *self, const tp_history *history)
{
    if (!history->bookmark_count)
        return "no frame with a NaN has been kept";
    const tp_bookmark *at = tp_history_bookmark(history, self->moment);
    go_to(self, history, history->bookmarks[at ? (at - history->bookmarks + 1) % history->bookmark_count : 0].moment);
    return NULL;
}

static const char *seek_by(tp_playback *self, const tp_history *history, int32_t by)
{
    for (int32_t left = abs(by); left; left--) {
        uint64_t to = tp_history_neighbour(history, self->moment ? self->moment : self->paused_at, by > 0);
        if (by > 0 && (!to || to > self->paused_at))
            return NULL;
        if (!to)
            return NONE_EARLIER;
        go_to(self, history, to);
    }
    return NULL;
}

static const char *seek_fraction(tp_playback *self, const tp_history *history, double fraction)
{
    if (!history->oldest || history->oldest >= self->paused_at)
        return NONE_EARLIER;
    go_to(self, history, history->oldest + (uint64_t)llround(fraction * (double)(self->paused_at - history->oldest)));
    return NULL;
}

/* Of the way from the oldest moment that is kept to the pause. */
static double fraction_on_show(const tp_playback *self, const tp_history *history)
{
    double oldest = (double)history->oldest, length = (double)self->paused_at - oldest;
    return length > 0 ? fmin(fmax(((double)self->moment - oldest) / length, 0), 1) : 0;
}

const char *tp_playback_seek(tp_viewer *viewer, tp_history_status *status)
{
    tp_playback *self = &viewer->playback;
    const tp_history *history = &viewer->group->history;
    const char *problem = NULL;
    if (self->paused) {
        problem = viewer->state.seeks_nan ? seek_nan(self, history) : NULL;
        problem = viewer->state.seeks_fraction ? seek_fraction(self, history, viewer->state.fraction) : problem;
        problem = problem ? problem : seek_by(self, history, viewer->state.seeks_by);
        viewer->state.seeks_nan = viewer->state.seeks_fraction = false;
        viewer->state.seeks_by = 0;
    }
    *status = (tp_history_status){
        .browsing = self->moment,
        .back = self->paused_at - TP_MIN(self->moment, self->paused_at),
        .fraction = fraction_on_show(self, history),
        .step = self->step,
        .at_nan = tp_history_bookmark(history, self->moment),
        .has_nan = history->bookmark_count && history->bookmarks[0].moment < history->newest,
        .nan_step = history->bookmarks[0].step,
    };
    return problem;
}

const tp_channel_frame *tp_playback_frame(const tp_viewer *viewer, uint32_t id)
{
    return viewer->panes[id].frozen ? &viewer->playback.panes[id].copy.copy : &viewer->group->table.panes[id].frame;
}

/* A curve has no moments, and stays as it was at the pause. */
static tp_status load_moment(tp_viewer *viewer, uint32_t id)
{
    tp_group *group = viewer->group;
    tp_pane_playback *pane = &viewer->playback.panes[id];
    uint64_t moment = viewer->playback.moment;
    if (!moment || pane->moment == moment)
        return tp_relay_move(&pane->copy, group->painter->context);
    const tp_channel_frame *kept = tp_history_find(&group->history, id, moment);
    if (kept)
        TP_TRY(tp_relay_copy(&pane->copy, kept, group->painter->context));
    else if (!tp_relay_finish(&pane->copy))
        return TP_ERROR_TIMEOUT;
    const tp_pane_content *shown = tp_content_on_show(&group->table, &viewer->state, id);
    set_frozen(viewer, id, shown->points ? shown : &(tp_pane_content){kept, pane->copy.copy.tiling});
    pane->moment = moment;
    return TP_OK;
}

static tp_status read_line(tp_playback *self, tp_pane_playback *pane, const tp_channel_frame *frame)
{
    if (pane->line_number == frame->number)
        return TP_OK;
    char *texels = tp_alloc(tp_tiling_bytes(&frame->tiling));
    tp_status status = texels ? tp_relay_read(&self->reader, frame, texels) : TP_ERROR_MEMORY;
    if (status == TP_OK)
        status = tp_series_set_line(&pane->line, &frame->tiling, texels);
    free(texels);
    pane->line_number = status == TP_OK ? frame->number : 0;
    return status;
}

tp_status tp_playback_load(tp_viewer *viewer, tp_scene *scene)
{
    tp_playback *self = &viewer->playback;
    const tp_pane_table *table = &viewer->group->table;
    for (tp_scene_pane *pane = scene->panes; pane < scene->panes + scene->pane_count; pane++) {
        TP_TRY(load_moment(viewer, pane->id));
        const tp_pane_content *content = tp_content_on_show(table, &viewer->state, pane->id);
        const tp_series *curve = &table->panes[pane->id].curve, *line = &self->panes[pane->id].line;
        pane->frame = tp_playback_frame(viewer, pane->id);
        pane->points = (tp_plot_points){curve, tp_series_count_before(curve, content->points)};
        /* A frozen frame is lost if a copy fails, and a frozen curve if its source goes. */
        tp_scene_pane_fill(pane, pane->frame->storage || pane->points.count ? content : &(tp_pane_content){0});
        if (pane->has_frame && pane->tiling.kind == TP_FRAME_LINE) {
            TP_TRY(read_line(self, &self->panes[pane->id], pane->frame));
            pane->points = (tp_plot_points){line, line->count};
        }
    }
    for (uint32_t id = 0; id < table->count; id++)
        if (!scene->in_sight[id] || self->panes[id].line_number != tp_playback_frame(viewer, id)->number) {
            tp_series_finish(&self->panes[id].line);
            self->panes[id].line_number = 0;
        }
    return TP_OK;
}

bool tp_playback_finish(tp_playback *self)
{
    bool freed = tp_relay_finish(&self->reader);
    for (tp_pane_playback *pane = self->panes; pane < self->panes + TP_MAX_PANES; pane++) {
        tp_series_finish(&pane->line);
        freed &= tp_relay_finish(&pane->copy);
    }
    return freed;
}
