/* The ways in which other threads speak to a group's drawing thread. */
#include "viewer/viewer.h"

#include <stdio.h>
#include <string.h>

enum { DEFAULT_MAX_FPS = 60 }; /* each draw costs the job's GPU a context switch */

void tp_group_announce(tp_group *group, tp_pane *pane, tp_source *source)
{
    atomic_store(&pane->source, source);
    atomic_store(&pane->written, 1 + atomic_fetch_add(&group->written, 1));
    if (atomic_exchange(&group->news, true))
        return;
    pthread_mutex_lock(&group->mutex);
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->mutex);
}

void tp_group_note_route(tp_group *group, const tp_device_route *route, tp_frame_kind kind)
{
    if (kind == TP_FRAME_PICTURE || !atomic_load(&group->last_route))
        atomic_store(&group->last_route, route);
}

bool tp_group_report_problem(tp_group *group, tp_pane *pane, uint64_t written)
{
    pthread_mutex_lock(&group->mutex);
    bool is_new = !*pane->label.problem;
    snprintf(pane->label.problem, sizeof pane->label.problem, "%s", tp_last_error());
    pane->label.problem_at = written;
    tp_group_unlock_relabelled(group);
    return is_new;
}

void tp_group_replace_source(tp_group *group, uint32_t id, tp_source *source, const char *name)
{
    tp_pane *pane = &group->table.panes[id];
    tp_source *former = atomic_exchange(&pane->source, source);
    if (former) {
        former->next = group->retired;
        group->retired = former;
    }
    for (uint32_t i = 0; name && i < group->viewer_count && strcmp(pane->label.name, name) != 0; i++)
        memset(&group->viewers[i]->panes[id], 0, offsetof(tp_pane_state, frozen));
}

static void unlock_to_redraw(tp_group *group)
{
    for (uint32_t i = 0; i < group->viewer_count; i++)
        group->viewers[i]->dirty = true;
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->mutex);
}

void tp_group_unlock_relabelled(tp_group *group)
{
    tp_pane_table_arrange(&group->table);
    unlock_to_redraw(group);
}

void tp_group_redraw(void *user)
{
    tp_group *group = user;
    pthread_mutex_lock(&group->mutex);
    unlock_to_redraw(group);
}

tp_status tp_group_failure(const tp_group *group)
{
    return group->failure ? tp_fail(group->failure, "the window can no longer be drawn: %s", group->failure_text)
                          : TP_OK;
}

void tp_group_await_step(tp_group *group)
{
    for (uint64_t step = group->steps; step % 2 && group->steps == step;)
        pthread_cond_wait(&group->answered, &group->mutex);
}

uint64_t tp_viewer_period(const tp_viewer *viewer, const tp_view_state *state)
{
    uint32_t hz = viewer->min_period ? state->window.refresh_hz : TP_MIN(state->window.refresh_hz, DEFAULT_MAX_FPS);
    bool unpaced = state->flags & TP_VIEWER_NO_VSYNC || (viewer->min_period && !viewer->window);
    uint64_t refresh = unpaced ? 0 : 1000000000 / hz;
    /* A little over input_fps, or else input that comes at exactly that rate would stay behind after one late draw. */
    uint64_t chosen = TP_MIN(viewer->min_period, tp_view_has_input(state) ? viewer->input_period / 8 * 7 : UINT64_MAX);
    return state->recording ? 0 : TP_MAX(refresh, chosen);
}

void tp_viewer_unlock_changed(tp_viewer *viewer)
{
    const tp_view_state *state = &viewer->state;
    bool watched = (state->window.visible || state->recording || !viewer->window) && !state->paused;
    bool open = !state->closed && !viewer->group->failure;
    atomic_store(&viewer->period, watched && open ? TP_MAX(tp_viewer_period(viewer, state), 1) : 0);
    pthread_cond_signal(&viewer->group->changed);
    pthread_mutex_unlock(&viewer->group->mutex);
}
