/* A viewer's events, from its window or from a call, and the calls that wait. */
#include "viewer/viewer.h"

#include <math.h>

enum { CATCH_UP_MS = 2000 };

static bool has_position(tp_event_type type)
{
    return type == TP_EVENT_BUTTON_DOWN || type == TP_EVENT_BUTTON_UP || type == TP_EVENT_MOVE ||
           type == TP_EVENT_SCROLL;
}

void tp_viewer_handle_event(void *user, const tp_event *event, bool typed)
{
    tp_viewer *viewer = user;
    pthread_mutex_lock(&viewer->group->mutex);
    viewer->state.input_at = tp_now();
    if (typed)
        tp_input_press(&viewer->input, event);
    viewer->dirty |= typed ? !viewer->input.flight.keys : tp_input_add(&viewer->input, event);
    for (uint32_t i = 0; i < viewer->group->viewer_count && viewer->input.has_set_widget; i++)
        viewer->group->viewers[i]->dirty = true;
    viewer->input.has_set_widget = false;
    tp_viewer_unlock_changed(viewer);
}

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
    return TP_OK;
}

/* With the mutex held: whether a pane in sight has a frame up to that number that has not been drawn. With
 * `only_empty`, a pane that shows an older frame does not count. */
static bool has_undrawn(tp_viewer *viewer, uint64_t number, bool only_empty)
{
    const tp_pane_table *table = &viewer->group->table;
    tp_page page = tp_page_of(table, &viewer->state);
    for (const uint16_t *id = table->order + page.begin; id < table->order + page.end; id++)
        if (tp_pane_is_behind(&table->panes[*id], viewer->drawn[*id], number) &&
            !(only_empty && tp_content_on_show(table, &viewer->state, *id)->has_frame))
            return true;
    return false;
}

/* An offscreen viewer takes frames only on request. An event needs each pane's shape, and a pause the newest frame.
 * One step can outlast the timeout, as when it compiles the painter, so a frame counts as late only once a whole step
 * has gone by without it. */
static void catch_up(tp_viewer *viewer, const tp_event *event)
{
    tp_group *group = viewer->group;
    bool pauses = event->type == TP_EVENT_KEY_DOWN && (event->key == ' ' || event->key == ',' || event->key == 'N');
    pthread_mutex_lock(&group->mutex);
    for (bool waits = has_undrawn(viewer, UINT64_MAX, !pauses); waits;) {
        uint64_t end_of_next_step = group->steps + group->steps % 2 + 2;
        pthread_mutex_unlock(&group->mutex);
        tp_status status = tp_viewer_wait_frame(viewer, CATCH_UP_MS);
        pthread_mutex_lock(&group->mutex);
        waits = status == TP_EMPTY && group->steps < end_of_next_step;
    }
    pthread_mutex_unlock(&group->mutex);
}

tp_status tp_viewer_send_event(tp_viewer *viewer, const tp_event *user_event)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE_AS(user_event, "event");
    tp_event given;
    TP_READ_DESC(&given, user_event, tp_event);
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
        .window_x = has_position(given.type) ? given.window_x : viewer->state.cursor[0],
        .window_y = has_position(given.type) ? given.window_y : viewer->state.cursor[1],
        .path = given.type == TP_EVENT_DROP ? given.path : NULL,
        .repeat = given.type == TP_EVENT_KEY_DOWN && given.repeat,
    };
    tp_viewer_handle_event(viewer, &event, false);
    if (event.type == TP_EVENT_KEY_DOWN)
        tp_viewer_handle_event(viewer, &event, true);
    return TP_OK;
}

tp_status tp_viewer_next_event(tp_viewer *viewer, tp_event *event)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(event);
    TP_TRY(tp_desc_write(event, &(tp_event){0}, sizeof *event, "tp_event"));
    const tp_event *next = tp_input_take(&viewer->input);
    return next ? tp_desc_write(event, next, sizeof *next, "tp_event")
                : tp_explain(TP_EMPTY, "no event is waiting; tp_viewer_poll finds new ones");
}

/* With the mutex held. A paused offscreen viewer has nothing to wait for, since only its caller can resume it. */
static bool has_drawn(tp_viewer *viewer, uint64_t number)
{
    return (!viewer->window && viewer->state.paused) || !has_undrawn(viewer, number, false);
}

/* Handles the window's events, and returns with the mutex held. */
static void pump_window(tp_viewer *viewer, uint32_t timeout_ms)
{
    tp_view_state *state = &viewer->state;
    tp_window_state now = tp_windows.pump(viewer->window, timeout_ms), *was = &state->window;
    if (state->toggles_full_screen) /* only this thread writes it */
        tp_windows.toggle_full_screen(viewer->window);
    pthread_mutex_lock(&viewer->group->mutex);
    viewer->dirty |= now.damage != was->damage || now.visible != was->visible || !tp_size_equal(now.size, was->size);
    state->toggles_full_screen = false;
    state->closed |= now.closed;
    *was = now;
}

/* Each step of the drawing thread ends a window's wait while viewer->awaited is set. */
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
        while (!viewer->state.closed && !group->failure && !(viewer->awaited && has_drawn(viewer, viewer->awaited)) &&
               tp_cond_wait_until(&group->answered, &group->mutex, deadline))
            continue;
    }
    tp_status status = group->failure ? tp_group_failure(group) : viewer->state.closed ? TP_CLOSED : TP_OK;
    if (viewer->dirty || status != TP_OK)
        tp_viewer_unlock_changed(viewer);
    else
        pthread_mutex_unlock(&group->mutex);
    return tp_explain(status, "the viewer was closed, by its user or because its display has gone");
}

tp_status tp_viewer_poll(tp_viewer *viewer)
{
    TP_ENTER();
    return tp_viewer_wait(viewer, 0);
}

tp_status tp_viewer_wait_frame(tp_viewer *viewer, uint32_t timeout_ms)
{
    TP_ENTER();
    tp_timeout timeout = tp_timeout_start(timeout_ms);
    TP_TRY(tp_viewer_poll(viewer));
    tp_status status = TP_OK;
    pthread_mutex_lock(&viewer->group->mutex);
    viewer->awaited = atomic_load(&viewer->group->written);
    viewer->asked |= !viewer->window && !has_drawn(viewer, viewer->awaited);
    while (status == TP_OK && !has_drawn(viewer, viewer->awaited)) {
        tp_viewer_unlock_changed(viewer);
        uint32_t left_ms = (uint32_t)tp_timeout_next_ms(&timeout);
        status = left_ms ? tp_viewer_wait(viewer, left_ms)
                         : tp_explain(TP_EMPTY, "a frame was not drawn before the timeout; the viewer may be hidden or "
                                                "paused, or the frame's stream may be busy");
        pthread_mutex_lock(&viewer->group->mutex);
    }
    viewer->awaited = 0;
    pthread_mutex_unlock(&viewer->group->mutex);
    return status;
}
