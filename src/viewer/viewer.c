/* The viewer's life, its events, and its requests to the presenter. */
#include "viewer/viewer.h"

#include <stdlib.h>

enum {
    LARGEST_WINDOW = 16384,
    KNOWN_FLAGS = TP_VIEWER_NO_NAVIGATION | TP_VIEWER_NO_VSYNC | TP_VIEWER_BARE,
};

static tp_status check_size(const char *what, uint32_t width, uint32_t height)
{
    if (width > LARGEST_WINDOW || height > LARGEST_WINDOW)
        return tp_fail(TP_ERROR_LIMIT, "the %s would be %ux%u; the limit is %d a side", what, width, height,
                       LARGEST_WINDOW);
    return TP_OK;
}

static void on_event(void *user, const tp_event *event)
{
    tp_viewer *viewer = user;
    tp_draw_state *state = &viewer->state;
    pthread_mutex_lock(&state->mutex);
    tp_window_request request = tp_input_handle(&viewer->input, &state->scene, event);
    state->screenshot |= request == TP_REQUEST_SCREENSHOT;
    tp_draw_state_unlock_changed(state);
    viewer->closed |= request == TP_REQUEST_CLOSE;
    viewer->toggle_full_screen ^= request == TP_REQUEST_FULL_SCREEN;
}

static tp_status open_window(tp_viewer *viewer, const tp_viewer_desc *desc)
{
    const tp_physical *any;
    TP_TRY(tp_viewer_set_flags(viewer, desc->flags));
    TP_TRY(tp_display_init(&viewer->display, desc->width, desc->height, desc->title ? desc->title : "tensorpane"));
    viewer->display.avoid_nvidia = desc->route == TP_ROUTE_RELAY;
    TP_TRY(tp_display_choose(&viewer->display, NULL, &any));
    tp_window_show(viewer->display.window, on_event, viewer);
    tp_status status = tp_viewer_poll(viewer);
    return TP_MIN(status, TP_OK);
}

tp_status tp_viewer_create(const tp_viewer_desc *user_desc, tp_viewer **out)
{
    TP_ENTER();
    TP_REQUIRE_AS(out, "viewer");
    *out = NULL;
    tp_viewer_desc desc;
    TP_TRY(tp_desc_read(&desc, sizeof desc, user_desc, "tp_viewer_desc"));
    TP_TRY(tp_route_resolve(&desc.route));
    TP_TRY(check_size("window", desc.width, desc.height));
    if (desc.reserved)
        return tp_fail(TP_ERROR_INVALID, "tp_viewer_desc.reserved is not 0");
    tp_viewer *viewer = tp_alloc(sizeof *viewer);
    if (!viewer)
        return TP_ERROR_MEMORY;
    viewer->forced = desc.route;
    pthread_mutex_init(&viewer->start_mutex, NULL);
    pthread_mutex_init(&viewer->state.mutex, NULL);
    tp_cond_init(&viewer->state.changed);
    tp_cond_init(&viewer->state.answered);
    tp_status status = open_window(viewer, &desc);
    if (status == TP_OK)
        *out = viewer;
    else
        tp_viewer_destroy(viewer);
    return status;
}

void tp_viewer_destroy(tp_viewer *viewer)
{
    TP_ENTER();
    if (!viewer)
        return;
    if (viewer->recording && tp_viewer_record(viewer, NULL, 0) != TP_OK)
        tp_log(TP_LOG_ERROR, "%s", tp_last_error());
    tp_watch_stop(viewer->watch);
    if (!tp_presenter_destroy(viewer->presenter))
        return;
    tp_watch_destroy(viewer->watch);
    tp_viewer_close_routes(viewer);
    /* A ring that had to be leaked keeps the device, and that must keep the instance. */
    if (viewer->context &&
        atomic_load(&viewer->context->gpu->references) + atomic_load(&viewer->context->references) > 2)
        viewer->display.instance.owned = false;
    tp_context_destroy(viewer->context);
    tp_display_finish(&viewer->display);
    tp_input_finish(&viewer->input);
    pthread_cond_destroy(&viewer->state.changed);
    pthread_cond_destroy(&viewer->state.answered);
    pthread_mutex_destroy(&viewer->state.mutex);
    pthread_mutex_destroy(&viewer->start_mutex);
    free(viewer);
}

tp_status tp_viewer_wait(tp_viewer *viewer, uint32_t timeout_ms)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    tp_draw_state *state = &viewer->state;
    tp_window_state window = tp_window_pump(viewer->display.window, timeout_ms);
    if (viewer->toggle_full_screen)
        tp_window_toggle_full_screen(viewer->display.window);
    viewer->toggle_full_screen = false;

    pthread_mutex_lock(&state->mutex);
    tp_scene *scene = &state->scene;
    bool changed = window.damage != scene->window.damage || window.visible != scene->window.visible ||
                   window.size.width != scene->window.size.width || window.size.height != scene->window.size.height;
    scene->window = window;
    tp_status status = state->failure                    ? tp_draw_state_failure(state)
                       : window.closed || viewer->closed ? TP_CLOSED
                                                         : TP_OK;
    uint64_t period = scene->flags & TP_VIEWER_NO_VSYNC || scene->recording ? 1 : 1000000000 / window.refresh_hz;
    atomic_store(&viewer->period,
                 (window.visible || scene->recording) && !scene->paused && status == TP_OK ? period : 0);
    if (changed)
        tp_draw_state_unlock_changed(state);
    else
        pthread_mutex_unlock(&state->mutex);
    return status;
}

tp_status tp_viewer_poll(tp_viewer *viewer)
{
    TP_ENTER();
    return tp_viewer_wait(viewer, 0);
}

/* Whether every frame has been drawn. Until then the presenter wakes the window after each step. */
static bool check_drawn(tp_draw_state *state)
{
    bool drawn = true;
    pthread_mutex_lock(&state->mutex);
    for (uint32_t pane = 0; pane < state->scene.pane_count; pane++)
        drawn &= atomic_load(&state->mailboxes[pane].drawn) == atomic_load(&state->mailboxes[pane].written);
    state->wake_window = !drawn;
    pthread_mutex_unlock(&state->mutex);
    return drawn;
}

tp_status tp_viewer_wait_frame(tp_viewer *viewer, uint32_t timeout_ms)
{
    TP_ENTER();
    uint64_t deadline = tp_deadline(timeout_ms);
    TP_TRY(tp_viewer_poll(viewer));
    while (!check_drawn(&viewer->state)) {
        uint64_t now = tp_now();
        if (now >= deadline)
            return TP_EMPTY;
        TP_TRY(tp_viewer_wait(viewer, (uint32_t)TP_DIV_UP(deadline - now, 1000000)));
    }
    return TP_OK;
}

tp_status tp_viewer_next_event(tp_viewer *viewer, tp_event *event)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(event);
    TP_TRY(tp_desc_write(event, &(tp_event){0}, sizeof *event, "tp_event"));
    const tp_event *next = tp_input_take(&viewer->input);
    return next ? tp_desc_write(event, next, sizeof *next, "tp_event") : TP_EMPTY;
}

bool tp_viewer_wanted(tp_viewer *viewer)
{
    /* By the clock, since the caller's thread may be far ahead of the frames that reach the window. */
    uint64_t period = viewer ? atomic_load(&viewer->period) : 0;
    return period && tp_now() >= atomic_load(&viewer->shown_at) + period;
}

tp_status tp_viewer_set_title(tp_viewer *viewer, const char *title)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(title);
    tp_window_set_title(viewer->display.window, title);
    return TP_OK;
}

tp_status tp_viewer_set_flags(tp_viewer *viewer, uint32_t flags)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    if (flags & ~(uint32_t)KNOWN_FLAGS)
        return tp_fail(TP_ERROR_INVALID, "the viewer's flags are %#x, which has unknown bits", flags);
    pthread_mutex_lock(&viewer->state.mutex);
    viewer->state.scene.flags = flags;
    tp_draw_state_unlock_changed(&viewer->state);
    return TP_OK;
}

tp_status tp_viewer_get_info(tp_viewer *viewer, tp_viewer_info *info)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(info);
    tp_draw_state *state = &viewer->state;
    const tp_device_route *route = atomic_load(&viewer->last_route);
    pthread_mutex_lock(&state->mutex);
    tp_viewer_info ours = {
        .route = state->scene.route,
        .route_reason = route                ? route->decision.reason
                        : state->scene.route ? "it suits the feed's device"
                                             : "no tensor has been shown yet",
        .frames_drawn = state->frames_drawn,
        .width = state->scene.window.size.width,
        .height = state->scene.window.size.height,
    };
    for (uint32_t pane = 0; pane < state->scene.pane_count; pane++)
        ours.frames_shown += atomic_load(&state->mailboxes[pane].written);
    pthread_mutex_unlock(&state->mutex);
    return tp_desc_write(info, &ours, sizeof ours, "tp_viewer_info");
}

tp_status tp_viewer_capture(tp_viewer *viewer, uint32_t width, uint32_t height, uint8_t *rgba, size_t bytes)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(rgba);
    if (!width || !height)
        return tp_fail(TP_ERROR_INVALID, "the capture is empty: its size is %ux%u", width, height);
    TP_TRY(check_size("capture", width, height));
    TP_TRY(tp_check_rgba_room("capture", width, height, bytes));
    TP_TRY(tp_viewer_start(viewer, NULL));
    tp_draw_state *state = &viewer->state;
    uint64_t deadline = tp_deadline(TP_PATIENCE_MS);
    pthread_mutex_lock(&state->mutex);
    state->capture.rgba = rgba;
    state->capture.size = (tp_size){width, height};
    for (uint32_t pane = 0; pane < TP_MAX_PANES; pane++)
        state->capture.after[pane] = atomic_load(&state->mailboxes[pane].written);
    tp_draw_state_unlock_changed(state);

    /* The presenter may be writing to rgba for as long as it is busy. */
    pthread_mutex_lock(&state->mutex);
    while (state->capture.rgba && !state->failure &&
           tp_cond_wait_until(&state->answered, &state->mutex, state->busy ? UINT64_MAX / 2 : deadline))
        continue;
    tp_status status = !state->capture.rgba ? TP_OK
                       : state->failure
                           ? tp_draw_state_failure(state)
                           : tp_fail(TP_ERROR_TIMEOUT, "the frame to capture is still waiting for its stream");
    state->capture.rgba = NULL;
    pthread_mutex_unlock(&state->mutex);
    return status;
}
