/* The life of a viewer and of its group, and a viewer's settings. */
#include "viewer/viewer.h"

#include "feed/watch/controls.h"
#include "viewer/survey/environment.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_WINDOW_SIDE = 16384,
    MAX_INPUT_FPS = 1000,
    KNOWN_FLAGS = TP_VIEWER_NO_NAVIGATION | TP_VIEWER_NO_VSYNC | TP_VIEWER_BARE | TP_VIEWER_OFFSCREEN |
                  TP_VIEWER_SAVES | TP_VIEWER_VIEW_ONLY | TP_VIEWER_REMOTE,
};

static const float MIN_SCALE = 0.25f, MAX_SCALE = 8;

tp_status tp_check_window_size(const char *what, uint32_t width, uint32_t height)
{
    if (!width || !height)
        return tp_fail(TP_ERROR_INVALID, "the %s would be empty: its size is %ux%u", what, width, height);
    if (width > MAX_WINDOW_SIDE || height > MAX_WINDOW_SIDE)
        return tp_fail(TP_ERROR_LIMIT, "the %s would be %ux%u; the limit is %d a side", what, width, height,
                       MAX_WINDOW_SIDE);
    return TP_OK;
}

static tp_status check_flags(uint32_t flags)
{
    if (flags & ~(uint32_t)KNOWN_FLAGS)
        return tp_fail(TP_ERROR_INVALID, "the viewer's flags are %#x, which has unknown bits", flags);
    return TP_OK;
}

static tp_status read_desc(tp_viewer_desc *desc, const tp_viewer_desc *theirs)
{
    TP_READ_DESC(desc, theirs, tp_viewer_desc);
    if (desc->share && (desc->share->window || !(desc->flags & TP_VIEWER_OFFSCREEN)))
        return tp_fail(TP_ERROR_INVALID, "only offscreen viewers can share their panes; both must be offscreen");
    if (desc->share && desc->route)
        return tp_fail(TP_ERROR_INVALID, "a viewer that shares another's panes has its route too; leave route at 0");
    if (!(desc->input_fps >= 0 && desc->input_fps <= MAX_INPUT_FPS))
        return tp_fail(TP_ERROR_INVALID, "input_fps is %g; it must be from 0 to %d", desc->input_fps, MAX_INPUT_FPS);
    return check_flags(desc->flags);
}

/* Returns false if the GPU is stuck, and the group has been leaked with its window. */
static bool destroy_group(tp_group *group)
{
    tp_watch_destroy(group->watch);
    if (!tp_group_stop(group))
        return false;
    tp_sources_destroy(group->retired);
    tp_sources_destroy(group->channels);
    tp_group_destroy_restored(group);
    tp_devices_finish(&group->devices);
    pthread_cond_destroy(&group->changed);
    pthread_cond_destroy(&group->answered);
    tp_gate_finish(&group->gate);
    tp_controls_finish(&group->controls);
    pthread_mutex_destroy(&group->mutex);
    pthread_mutex_destroy(&group->start_mutex);
    free(group);
    return true;
}

static tp_status create_group(const tp_viewer_desc *desc, bool paint_on_screen, tp_group **out)
{
    TP_NEW(tp_group, group);
    *out = group;
    pthread_mutex_init(&group->start_mutex, NULL);
    pthread_mutex_init(&group->mutex, NULL);
    tp_gate_init(&group->gate);
    group->controls = (tp_controls){group, tp_group_redraw, tp_link_send_change};
    tp_controls_init(group->table.controls = &group->controls);
    tp_cond_init(&group->changed);
    tp_cond_init(&group->answered);
    TP_TRY_OR(tp_devices_init(&group->devices, desc, paint_on_screen), destroy_group(group));
    return TP_OK;
}

static tp_status join_group(tp_viewer *viewer, tp_group *group)
{
    pthread_mutex_lock(&group->mutex);
    if (group->viewer_count == TP_MAX_SHARING_VIEWERS) {
        pthread_mutex_unlock(&group->mutex);
        return tp_fail(TP_ERROR_LIMIT, "at most %d viewers can share their panes", TP_MAX_SHARING_VIEWERS);
    }
    viewer->group = group;
    viewer->window = group->devices.display.window;
    viewer->input.table = &group->table;
    viewer->dirty = true;
    group->viewers[group->viewer_count++] = viewer;
    tp_viewer_unlock_changed(viewer);
    return TP_OK;
}

static tp_status open_viewer(tp_viewer *viewer, tp_viewer_desc *desc)
{
    bool paint_on_screen;
    TP_TRY(tp_environment_apply(desc, &paint_on_screen));
    viewer->min_period = desc->max_fps > 0 ? (uint64_t)(1e9 / desc->max_fps) : 0;
    viewer->input_period = desc->input_fps >= 1 ? (uint64_t)(1e9 / desc->input_fps) : UINT64_MAX;
    viewer->input.state = &viewer->state;
    viewer->state.panes = viewer->panes;
    viewer->state.flags = desc->flags;
    viewer->state.window = (tp_window_state){
        .size = {desc->width ? desc->width : TP_DEFAULT_WIDTH, desc->height ? desc->height : TP_DEFAULT_HEIGHT},
        .scale = 1,
        .refresh_hz = TP_DEFAULT_REFRESH_HZ,
    };
    TP_TRY(tp_check_window_size("window", viewer->state.window.size.width, viewer->state.window.size.height));
    tp_group *group = desc->share ? desc->share->group : NULL;
    if (desc->flags & TP_VIEWER_OFFSCREEN)
        TP_TRY(tp_font_check());
    if (!group)
        TP_TRY(create_group(desc, paint_on_screen, &group));
    TP_TRY(join_group(viewer, group));
    if (!viewer->window)
        return TP_OK;
    tp_windows.show(viewer->window, tp_viewer_handle_event, viewer);
    tp_status status = tp_viewer_poll(viewer);
    return TP_MIN(status, TP_OK);
}

tp_status tp_viewer_create(const tp_viewer_desc *user_desc, tp_viewer **out)
{
    TP_ENTER();
    TP_REQUIRE_OUT(out, "viewer");
    tp_viewer_desc desc;
    TP_TRY(read_desc(&desc, user_desc));
    TP_NEW(tp_viewer, viewer);
    TP_TRY_OR(open_viewer(viewer, &desc), tp_viewer_destroy(viewer));
    *out = viewer;
    return TP_OK;
}

/* Returns whether it was the last one there. Afterwards the drawing thread does not touch it. */
static bool leave_group(tp_viewer *viewer)
{
    tp_group *group = viewer->group;
    pthread_mutex_lock(&group->mutex);
    tp_input_release_all(&viewer->input);
    tp_viewer **entry = group->viewers;
    while (*entry != viewer)
        entry++;
    *entry = group->viewers[--group->viewer_count];
    bool last = !group->viewer_count;
    tp_group_await_step(group);
    pthread_mutex_unlock(&group->mutex);
    return last;
}

void tp_viewer_destroy(tp_viewer *viewer)
{
    TP_ENTER();
    if (!viewer)
        return;
    if (viewer->video && tp_viewer_record(viewer, NULL, 0) != TP_OK)
        tp_log(TP_LOG_ERROR, "%s", tp_last_error());
    bool last = viewer->group && leave_group(viewer);
    bool freed = tp_presenter_finish(viewer);
    if (!freed)
        viewer->group->stuck = true;
    if (last)
        freed &= destroy_group(viewer->group);
    if (!freed) /* its window stays, and may still call it */
        return;
    tp_input_finish(&viewer->input);
    free(viewer);
}

tp_status tp_viewer_set_title(tp_viewer *viewer, const char *title)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(title);
    if (viewer->window)
        tp_windows.set_title(viewer->window, title);
    return TP_OK;
}

tp_status tp_viewer_set_message(tp_viewer *viewer, const char *message)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(message);
    pthread_mutex_lock(&viewer->group->mutex);
    snprintf(viewer->input.message, sizeof viewer->input.message, "%s", message);
    viewer->dirty = true;
    tp_viewer_unlock_changed(viewer);
    return TP_OK;
}

tp_status tp_viewer_set_flags(tp_viewer *viewer, uint32_t flags)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_TRY(check_flags(flags));
    if (viewer->window && flags & TP_VIEWER_OFFSCREEN)
        return tp_fail(TP_ERROR_INVALID,
                       "a window cannot become offscreen; give TP_VIEWER_OFFSCREEN to tp_viewer_create");
    pthread_mutex_lock(&viewer->group->mutex);
    viewer->state.flags = flags;
    viewer->dirty = true;
    tp_viewer_unlock_changed(viewer);
    return TP_OK;
}

tp_status tp_viewer_resize(tp_viewer *viewer, uint32_t width, uint32_t height, float scale)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    if (viewer->window)
        return tp_fail(TP_ERROR_STATE, "only an offscreen viewer can be resized; a window's size is its user's");
    TP_TRY(tp_check_window_size("viewer", width, height));
    if (!(scale >= MIN_SCALE && scale <= MAX_SCALE))
        return tp_fail(TP_ERROR_INVALID, "the scale is %g; it must be from %g to %g", scale, MIN_SCALE, MAX_SCALE);
    pthread_mutex_lock(&viewer->group->mutex);
    viewer->state.window.size = (tp_size){width, height};
    viewer->state.window.scale = scale;
    viewer->dirty = true;
    tp_viewer_unlock_changed(viewer);
    return TP_OK;
}

tp_status tp_viewer_get_info(tp_viewer *viewer, tp_viewer_info *info)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(info);
    tp_group *group = viewer->group;
    const tp_device_route *route = atomic_load(&group->last_route);
    pthread_mutex_lock(&group->mutex);
    tp_viewer_info ours = {
        .route = route ? route->decision.route : TP_ROUTE_AUTO,
        .route_reason = route ? route->decision.reason : "no tensor has been shown yet",
        .frames_shown = atomic_load(&group->written),
        .frames_drawn = atomic_load(&viewer->presenter.frames),
        .width = viewer->state.window.size.width,
        .height = viewer->state.window.size.height,
        .codec = viewer->state.recording ? tp_video_codec(viewer->video) : NULL,
        .panes = group->table.places[group->table.place_count],
        .overflowed = group->table.overflowed,
    };
    for (uint32_t i = 0; i < ours.panes; i++)
        ours.ended_panes += group->table.panes[group->table.order[i]].label.ended;
    pthread_mutex_unlock(&group->mutex);
    return tp_desc_write(info, &ours, sizeof ours, "tp_viewer_info");
}
