/* A viewer's events, from its window or from a call, and the calls that wait. */
#include "viewer/viewer.h"

#include <math.h>

enum { CATCH_UP_MS = 2000 };

static bool has_position(tp_event_type type)
{
    return type == TP_EVENT_BUTTON_DOWN || type == TP_EVENT_BUTTON_UP || type == TP_EVENT_MOVE ||
           type == TP_EVENT_SCROLL;
}

/* With the mutex held, which it releases. */
static void finish_event(tp_viewer *viewer, const tp_event *event, tp_window_request request)
{
    viewer->dirty |= event->type != TP_EVENT_KEY_UP && event->type != TP_EVENT_DROP;
    viewer->screenshot |= request == TP_REQUEST_SCREENSHOT;
    viewer->closed |= request == TP_REQUEST_CLOSE;
    tp_viewer_unlock_changed(viewer);
    viewer->toggle_full_screen ^= request == TP_REQUEST_FULL_SCREEN;
}

static void on_window_event(void *user, const tp_event *event)
{
    tp_viewer *viewer = user;
    pthread_mutex_lock(&viewer->group->mutex);
    tp_input_add(&viewer->input, &viewer->scene, event);
    finish_event(viewer, event, TP_REQUEST_NOTHING);
}

static void on_typed(void *user, const tp_event *press)
{
    tp_viewer *viewer = user;
    pthread_mutex_lock(&viewer->group->mutex);
    finish_event(viewer, press, tp_input_press(&viewer->scene, press));
}

const tp_window_listener tp_viewer_listener = {.event = on_window_event, .typed = on_typed};

static tp_status check_event(const tp_event *event)
{
    const uint32_t any_button = TP_BUTTON_LEFT | TP_BUTTON_RIGHT | TP_BUTTON_MIDDLE;
    if (event->type < TP_EVENT_KEY_DOWN || event->type > TP_EVENT_DROP)
        return tp_fail(TP_ERROR_INVALID, "the event's type is %d, which is no tp_event_type", (int)event->type);
    if (!(fabs(event->window_x) < 1e9 && fabs(event->window_y) < 1e9 && isfinite(event->scroll)))
        return tp_fail(TP_ERROR_INVALID, "the event's position or scroll is not finite, or is far outside any window");
    if ((event->type == TP_EVENT_BUTTON_DOWN || event->type == TP_EVENT_BUTTON_UP) &&
        (__builtin_popcount(event->button) != 1 || event->button & ~any_button))
        return tp_fail(TP_ERROR_INVALID,
                       "the event's button is %#x; it must be TP_BUTTON_LEFT, TP_BUTTON_RIGHT or TP_BUTTON_MIDDLE",
                       event->button);
    if (event->type <= TP_EVENT_KEY_UP && event->key != TP_KEY_UNKNOWN &&
        (event->key < ' ' || (event->key >= 'a' && event->key <= 'z')))
        return tp_fail(TP_ERROR_INVALID,
                       "the event's key is %d; it must be a character in upper case, or such as TP_KEY_TAB",
                       event->key);
    if (event->type == TP_EVENT_DROP && !event->path)
        return tp_fail(TP_ERROR_INVALID, "the event is a drop, and has no path");
    if (event->reserved)
        return tp_fail(TP_ERROR_INVALID, "tp_event.reserved is not 0");
    return TP_OK;
}

/* An offscreen viewer takes frames only on request. An event needs each pane's shape, and a pause the newest frame. */
static void catch_up(tp_viewer *viewer, const tp_event *event)
{
    bool needed = event->type == TP_EVENT_KEY_DOWN && (event->key == ' ' || event->key == ',' || event->key == 'N');
    pthread_mutex_lock(&viewer->group->mutex);
    for (uint32_t pane = 0; pane < viewer->scene.pane_count; pane++)
        needed |= viewer->scene.layouts[pane].in_sight && !viewer->scene.panes[pane].has_frame &&
                  viewer->drawn[pane] != atomic_load(&viewer->group->mailboxes[pane].written);
    pthread_mutex_unlock(&viewer->group->mutex);
    if (needed)
        tp_viewer_wait_frame(viewer, CATCH_UP_MS);
}

tp_status tp_viewer_send_event(tp_viewer *viewer, const tp_event *user_event)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE_AS(user_event, "event");
    tp_event given;
    TP_TRY(tp_desc_read(&given, sizeof given, user_event, "tp_event"));
    TP_TRY(check_event(&given));
    if (!viewer->window)
        catch_up(viewer, &given);
    bool button = given.type == TP_EVENT_BUTTON_DOWN || given.type == TP_EVENT_BUTTON_UP;
    /* Only this thread moves the cursor, so it may read it without the mutex. */
    tp_event event = {
        .type = given.type,
        .key = given.type <= TP_EVENT_KEY_UP ? given.key : 0,
        .button = button ? given.button : 0,
        .modifiers = given.modifiers,
        .scroll = given.type == TP_EVENT_SCROLL ? given.scroll : 0,
        .window_x = has_position(given.type) ? given.window_x : viewer->scene.cursor[0],
        .window_y = has_position(given.type) ? given.window_y : viewer->scene.cursor[1],
        .path = given.type == TP_EVENT_DROP ? given.path : NULL,
        .repeat = given.type == TP_EVENT_KEY_DOWN && given.repeat,
    };
    pthread_mutex_lock(&viewer->group->mutex);
    finish_event(viewer, &event, tp_input_handle(&viewer->input, &viewer->scene, &event));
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

/* With the mutex held. A paused offscreen viewer has nothing to wait for, since only its caller can resume it. */
static bool has_drawn_all(const tp_viewer *viewer)
{
    for (uint32_t pane = 0; pane < viewer->group->pane_count && (viewer->window || !viewer->scene.paused); pane++)
        if (viewer->scene.layouts[pane].in_sight && viewer->drawn[pane] < viewer->awaited_counts[pane])
            return false;
    return true;
}

/* Handles the window's events, and returns with the mutex held. */
static void pump_window(tp_viewer *viewer, uint32_t timeout_ms)
{
    tp_window_state now = tp_window_pump(viewer->window, timeout_ms);
    if (viewer->toggle_full_screen)
        tp_window_toggle_full_screen(viewer->window);
    viewer->toggle_full_screen = false;
    pthread_mutex_lock(&viewer->group->mutex);
    tp_window_state *was = &viewer->scene.window;
    viewer->dirty |= now.damage != was->damage || now.visible != was->visible || now.size.width != was->size.width ||
                     now.size.height != was->size.height;
    viewer->closed |= now.closed;
    *was = now;
}

tp_status tp_viewer_wait(tp_viewer *viewer, uint32_t timeout_ms)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    tp_group *group = viewer->group;
    if (viewer->window) {
        pump_window(viewer, timeout_ms);
    } else {
        uint64_t deadline = tp_deadline(timeout_ms);
        pthread_mutex_lock(&group->mutex);
        while (!viewer->closed && !group->failure && !(viewer->awaited && has_drawn_all(viewer)) &&
               tp_cond_wait_until(&group->answered, &group->mutex, deadline))
            continue;
    }
    tp_status status = group->failure ? tp_group_failure(group) : viewer->closed ? TP_CLOSED : TP_OK;
    if (viewer->dirty || status != TP_OK)
        tp_viewer_unlock_changed(viewer);
    else
        pthread_mutex_unlock(&group->mutex);
    return status;
}

tp_status tp_viewer_poll(tp_viewer *viewer)
{
    TP_ENTER();
    return tp_viewer_wait(viewer, 0);
}

/* Returns whether every frame has been drawn. Until they have, each step of the drawing thread ends tp_viewer_wait. */
static bool check_drawn(tp_viewer *viewer)
{
    pthread_mutex_lock(&viewer->group->mutex);
    bool drawn = has_drawn_all(viewer);
    viewer->asked |= !drawn && !viewer->awaited && !viewer->window;
    viewer->awaited = !drawn;
    tp_viewer_unlock_changed(viewer);
    return drawn;
}

tp_status tp_viewer_wait_frame(tp_viewer *viewer, uint32_t timeout_ms)
{
    TP_ENTER();
    uint64_t deadline = tp_deadline(timeout_ms);
    TP_TRY(tp_viewer_poll(viewer));
    pthread_mutex_lock(&viewer->group->mutex);
    tp_group_count_written(viewer->group, viewer->awaited_counts);
    pthread_mutex_unlock(&viewer->group->mutex);
    tp_status status = TP_OK;
    while (status == TP_OK && !check_drawn(viewer)) {
        uint32_t left_ms = (uint32_t)tp_ms_until(deadline);
        status = left_ms ? tp_viewer_wait(viewer, left_ms) : TP_EMPTY;
    }
    pthread_mutex_lock(&viewer->group->mutex);
    viewer->awaited = false;
    pthread_mutex_unlock(&viewer->group->mutex);
    return status;
}
