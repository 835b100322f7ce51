/* Both answers go by the clock, since the caller's thread may be far ahead of the frames that reach the window. */
#include "viewer/viewer.h"

#include <string.h>

enum { RECOUNT_MS = 500 };

static void end_round(tp_rounds *self)
{
    atomic_store(&self->last_began, self->began);
    atomic_store(&self->granted, 0);
    self->fed = 0;
}

void tp_rounds_add(tp_rounds *self, tp_pane *pane, tp_frame_kind kind)
{
    uint64_t now = tp_now();
    atomic_store(&pane->shown_at, now);
    /* A job may plot on every step, between asking and showing. So a plot leaves the yes for the next picture, and one
     * that comes twice does not end the round. */
    uint64_t period = kind == TP_FRAME_PICTURE ? atomic_exchange(&self->granted, 0) : atomic_load(&self->granted);
    bool comes_twice = self->fed && pane->granted >= self->first;
    if (!period || (comes_twice && kind != TP_FRAME_PICTURE))
        return;
    if (comes_twice) {
        self->expected = self->fed;
        end_round(self);
        if (now < self->began + period) { /* otherwise the next round is due, and this frame begins it */
            self->recount_at = tp_deadline(RECOUNT_MS);
            return;
        }
    }
    pane->granted = atomic_load(&pane->written);
    if (!self->fed++) {
        self->began = now;
        self->first = pane->granted;
    }
    if (self->fed >= self->expected && now < self->recount_at)
        end_round(self);
}

bool tp_viewer_wanted(tp_viewer *viewer)
{
    uint64_t period = viewer ? atomic_load(&viewer->period) : 0;
    if (!period || tp_now() < atomic_load(&viewer->group->rounds.last_began) + period)
        return false;
    atomic_store(&viewer->group->rounds.granted, period);
    return true;
}

bool tp_viewer_wanted_as(tp_viewer *viewer, const char *name)
{
    uint64_t period = viewer && name ? atomic_load(&viewer->period) : 0;
    if (!period)
        return false;
    const tp_pane_table *table = &viewer->group->table;
    bool wanted = true;
    pthread_mutex_lock(&viewer->group->mutex);
    tp_page page = tp_page_of(table, &viewer->state);
    for (uint32_t i = 0; i < table->places[table->place_count]; i++) {
        const tp_pane *pane = &table->panes[table->order[i]];
        if (strcmp(pane->label.name, name) == 0)
            wanted = i >= page.begin && i < page.end && tp_now() >= atomic_load(&pane->shown_at) + period;
    }
    pthread_mutex_unlock(&viewer->group->mutex);
    return wanted;
}
