/* A group's life, and the ways in which other threads speak to its drawing thread. */
#include "viewer/viewer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tp_status tp_group_create(const tp_viewer_desc *desc, tp_group **out)
{
    tp_group *group = *out = tp_alloc(sizeof *group);
    if (!group)
        return TP_ERROR_MEMORY;
    pthread_mutex_init(&group->start_mutex, NULL);
    pthread_mutex_init(&group->mutex, NULL);
    tp_cond_init(&group->changed);
    tp_cond_init(&group->answered);
    tp_status status = tp_devices_init(&group->devices, desc);
    if (status != TP_OK) {
        tp_group_destroy(group);
        *out = NULL;
    }
    return status;
}

bool tp_group_destroy(tp_group *group)
{
    tp_watch_stop(group->watch);
    if (!tp_draw_thread_destroy(group->thread))
        return false;
    tp_watch_destroy(group->watch);
    tp_group_close_channels(group);
    tp_devices_finish(&group->devices);
    pthread_cond_destroy(&group->changed);
    pthread_cond_destroy(&group->answered);
    pthread_mutex_destroy(&group->mutex);
    pthread_mutex_destroy(&group->start_mutex);
    free(group);
    return true;
}

tp_status tp_group_start(tp_group *group)
{
    tp_status status = TP_OK;
    pthread_mutex_lock(&group->start_mutex);
    if (!group->thread && (status = tp_devices_start(&group->devices)) == TP_OK)
        status = tp_draw_thread_create(group, &group->thread);
    pthread_mutex_unlock(&group->start_mutex);
    return status;
}

void tp_group_announce(tp_group *group, uint32_t pane, tp_source *source)
{
    atomic_store(&group->mailboxes[pane].source, source);
    atomic_fetch_add(&group->mailboxes[pane].written, 1);
    if (atomic_exchange(&group->news, true))
        return;
    pthread_mutex_lock(&group->mutex);
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->mutex);
}

void tp_group_count_written(const tp_group *group, uint64_t counts[TP_MAX_PANES])
{
    for (uint32_t pane = 0; pane < TP_MAX_PANES; pane++)
        counts[pane] = atomic_load(&group->mailboxes[pane].written);
}

void tp_group_report_problem(tp_group *group, uint32_t pane, uint64_t written)
{
    pthread_mutex_lock(&group->mutex);
    snprintf(group->labels[pane].problem, sizeof group->labels[pane].problem, "%s", tp_last_error());
    atomic_store(&group->mailboxes[pane].problem_at, 1 + written);
    tp_group_unlock_relabelled(group);
}

void tp_group_label_panes(const tp_group *group, tp_viewer *viewer)
{
    tp_scene *scene = &viewer->scene;
    scene->pane_count = group->pane_count;
    for (uint32_t pane = 0; pane < group->pane_count; pane++) {
        if (strcmp(scene->panes[pane].label.name, group->labels[pane].name) != 0) /* another feed has taken it over */
            scene->panes[pane].controls = (tp_pane_controls){0};
        scene->panes[pane].label = group->labels[pane];
    }
    memcpy(scene->notice, group->notice, sizeof group->notice);
    tp_scene_lay_out(scene);
    viewer->dirty = true;
}

void tp_group_unlock_relabelled(tp_group *group)
{
    for (uint32_t i = 0; i < group->viewer_count; i++)
        tp_group_label_panes(group, group->viewers[i]);
    pthread_cond_signal(&group->changed);
    pthread_mutex_unlock(&group->mutex);
}

tp_status tp_group_failure(const tp_group *group)
{
    return group->failure ? tp_fail(group->failure, "the window can no longer be drawn: %s", group->failure_text)
                          : TP_OK;
}

void tp_group_await_step(tp_group *group)
{
    for (uint64_t step = group->steps; group->busy && group->steps == step;)
        pthread_cond_wait(&group->answered, &group->mutex);
}
