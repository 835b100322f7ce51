#include "viewer/playback.h"

#include <stdlib.h>

static bool thaw(tp_playback *self)
{
    bool freed = true;
    for (tp_pane_playback *pane = self->panes; pane < self->panes + self->pane_count; pane++) {
        freed &= !pane->frozen || tp_relay_finish(&pane->copy);
        pane->frozen = false;
        pane->moment = 0;
    }
    self->moment = 0;
    return freed;
}

void tp_playback_set_paused(tp_playback *self, bool paused, tp_live_frames *live)
{
    self->pane_count = TP_MAX(self->pane_count, live->pane_count);
    if (paused && !self->paused) {
        tp_history_record(&live->history, live->frames, live->pane_count, true);
        self->paused_at = live->history.newest;
    }
    if (!paused && self->paused)
        thaw(self);
    self->paused = paused;
}

bool tp_playback_freeze(tp_playback *self, const tp_live_frames *live, uint32_t index, uint64_t points,
                        tp_context *painter)
{
    tp_pane_playback *pane = &self->panes[index];
    if (!self->paused || pane->frozen)
        return true;
    pane->frozen = true;
    pane->points = points;
    return !live->frames[index].storage || tp_relay_copy(&pane->copy, &live->frames[index], painter) == TP_OK;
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
            return "no earlier frame has been kept, of those drawn; TENSORPANE_HISTORY is the budget";
        go_to(self, history, to);
    }
    return NULL;
}

const char *tp_playback_seek(tp_playback *self, const tp_history *history, tp_scene *scene)
{
    const char *problem = NULL;
    if (self->paused) {
        problem = scene->seeks_nan ? seek_nan(self, history) : NULL;
        problem = problem ? problem : seek_by(self, history, scene->seeks_by);
        scene->seeks_nan = false;
        scene->seeks_by = 0;
    }
    scene->history = (tp_history_status){
        .browsing = self->moment,
        .back = self->paused_at - TP_MIN(self->moment, self->paused_at),
        .step = self->step,
        .at_nan = tp_history_bookmark(history, self->moment),
        .has_nan = history->bookmark_count && history->bookmarks[0].moment < history->newest,
        .nan_step = history->bookmarks[0].step,
    };
    return problem;
}

const tp_channel_frame *tp_playback_frame(const tp_playback *self, const tp_live_frames *live, uint32_t pane)
{
    return self->panes[pane].frozen ? &self->panes[pane].copy.copy : &live->frames[pane];
}

static tp_plot_points curve_on_show(const tp_playback *self, const tp_live_frames *live, uint32_t pane)
{
    const tp_series *curve = &live->curves[pane];
    return (tp_plot_points){curve, self->panes[pane].frozen ? tp_series_count_before(curve, self->panes[pane].points)
                                                            : curve->count};
}

void tp_playback_describe(const tp_playback *self, const tp_live_frames *live, tp_scene *scene)
{
    for (uint32_t index = 0; index < scene->pane_count; index++) {
        tp_pane *pane = &scene->panes[index];
        const tp_channel_frame *frame = tp_playback_frame(self, live, index);
        bool is_curve = curve_on_show(self, live, index).count;
        pane->has_frame = frame->storage || is_curve;
        pane->tiling = frame->tiling;
        pane->tiling.kind = is_curve ? TP_FRAME_CURVE : frame->tiling.kind;
    }
    tp_scene_lay_out(scene);
    for (uint32_t index = 0; index < scene->pane_count; index++) {
        tp_pane *pane = &scene->panes[index];
        pane->steps[0] = 0;
        pane->steps[1] = (double)pane->tiling.shape[0] - 1;
        if (scene->layouts[index].in_sight && pane->has_frame && pane->tiling.kind == TP_FRAME_CURVE)
            tp_plot_extent(curve_on_show(self, live, index), pane->steps);
    }
}

static tp_status load_moment(tp_playback *self, const tp_live_frames *live, uint32_t index, tp_context *painter)
{
    tp_pane_playback *pane = &self->panes[index];
    if (!self->moment || pane->moment == self->moment)
        return tp_relay_move(&pane->copy, painter);
    const tp_channel_frame *kept = tp_history_find(&live->history, index, self->moment);
    if (kept)
        TP_TRY(tp_relay_copy(&pane->copy, kept, painter));
    else if (!tp_relay_finish(&pane->copy))
        return TP_ERROR_TIMEOUT;
    pane->points = pane->frozen ? pane->points : live->curves[index].total;
    pane->frozen = true;
    pane->moment = self->moment;
    return TP_OK;
}

static tp_status read_line(tp_playback *self, tp_pane_playback *pane, const tp_channel_frame *frame)
{
    if (pane->line_number == frame->number)
        return TP_OK;
    char *texels = tp_alloc(tp_tiling_bytes(&frame->tiling));
    tp_status status = texels ? tp_relay_read(&self->reader, frame, texels) : TP_ERROR_MEMORY;
    if (status == TP_OK)
        status = tp_series_add_frame(&pane->line, &frame->tiling, texels);
    free(texels);
    pane->line_number = status == TP_OK ? frame->number : 0;
    return status;
}

tp_status tp_playback_load(tp_playback *self, const tp_live_frames *live, tp_context *painter, tp_scene *scene,
                           tp_pane_contents *contents)
{
    self->pane_count = TP_MAX(self->pane_count, scene->pane_count);
    for (uint32_t index = 0; index < scene->pane_count; index++)
        if (scene->layouts[index].in_sight)
            TP_TRY(load_moment(self, live, index, painter));
    tp_playback_describe(self, live, scene);
    for (uint32_t index = 0; index < scene->pane_count; index++) {
        tp_pane_playback *pane = &self->panes[index];
        const tp_channel_frame *frame = contents->frames[index] = tp_playback_frame(self, live, index);
        contents->plots[index] = curve_on_show(self, live, index);
        if (scene->layouts[index].in_sight && frame->storage && frame->tiling.kind == TP_FRAME_LINE) {
            TP_TRY(read_line(self, pane, frame));
            contents->plots[index] = (tp_plot_points){&pane->line, pane->line.count};
        } else if (pane->line.room) {
            tp_series_finish(&pane->line);
            pane->line_number = 0;
        }
    }
    return TP_OK;
}

bool tp_playback_finish(tp_playback *self)
{
    for (uint32_t index = 0; index < self->pane_count; index++)
        tp_series_finish(&self->panes[index].line);
    return thaw(self) && tp_relay_finish(&self->reader);
}
