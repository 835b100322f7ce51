/* A viewer's own controls. */
#include "viewer/viewer.h"

enum { CLOSE_POLL_MS = 100 }; /* nothing tells the controls that an offscreen viewer has been closed */

tp_controls *tp_viewer_controls(tp_viewer *viewer)
{
    return viewer ? &viewer->group->controls : NULL;
}

static tp_status sleep_until_input(void *user, uint32_t milliseconds)
{
    tp_viewer *viewer = user;
    if (!viewer->window)
        tp_controls_sleep(&viewer->group->controls, TP_MIN(milliseconds, CLOSE_POLL_MS));
    return tp_viewer_wait(viewer, viewer->window ? milliseconds : 0);
}

static bool has_unfinished_frame(void *user)
{
    tp_group *group = ((tp_viewer *)user)->group;
    bool is_busy = false;
    pthread_mutex_lock(&group->mutex);
    for (uint32_t id = 0; id < group->table.count && !is_busy; id++) {
        tp_source *source = group->table.panes[id].source;
        is_busy = source && source->is_busy && source->is_busy(source);
    }
    pthread_mutex_unlock(&group->mutex);
    return is_busy;
}

tp_status tp_viewer_wait_input(tp_viewer *viewer, uint32_t timeout_ms)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    return tp_controls_wait(&viewer->group->controls, &(tp_waiter){viewer, sleep_until_input, has_unfinished_frame},
                            timeout_ms);
}
