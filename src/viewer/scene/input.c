#include "viewer/scene/input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CLICK_PIXELS = 3 };

static void enqueue(tp_input *input, const tp_scene *scene, const tp_event *event)
{
    tp_event *slot = &input->queue[input->added++ % TP_QUEUED_EVENTS];
    if (input->added - input->taken > TP_QUEUED_EVENTS) {
        free((char *)slot->path);
        input->taken++;
    }
    tp_hit hit = scene->has_cursor ? tp_scene_hit(scene, scene->cursor) : (tp_hit){-1, -1};
    *slot = *event;
    slot->buttons = input->buttons;
    slot->x = hit.x;
    slot->y = hit.y;
    slot->tile = hit.tile;
    slot->name = hit.pane < 0 ? NULL : scene->panes[hit.pane].label.name;
    if (event->path && !(slot->path = strdup(event->path)))
        input->added--;
}

static void grab_slider(tp_input *input, const tp_scene *scene)
{
    int pane = tp_scene_pane_at(scene, scene->cursor);
    for (uint32_t entry = 0; pane >= 0 && entry < scene->panes[pane].tiling.stepped; entry++) {
        tp_box track = tp_scene_slider_track(scene, (uint32_t)pane, entry);
        if (tp_box_has((tp_box){track.x - track.height, track.y, track.width + 2 * track.height, track.height},
                       scene->cursor)) {
            input->slider.held = true;
            input->slider.pane = (uint32_t)pane;
            input->slider.entry = entry;
        }
    }
}

static void move_slider(const tp_input *input, tp_scene *scene)
{
    uint32_t pane = input->slider.pane, entry = input->slider.entry;
    const tp_tiling *tiling = &scene->panes[pane].tiling;
    if (entry >= tiling->stepped || !scene->layouts[pane].sliders.height) /* a new frame has taken it away */
        return;
    tp_box track = tp_scene_slider_track(scene, pane, entry);
    double last = (double)tiling->shape[tp_tiling_stepped_axis(tiling, entry)] - 1;
    tp_scene_set_index(scene, pane, entry, llround((scene->cursor[0] - track.x) / track.width * last));
}

/* The cursor has moved by that much. was_held says which buttons were down before the event. */
static void follow_mouse(tp_input *input, tp_scene *scene, const tp_event *event, const double by[2], uint32_t was_held)
{
    bool alone = event->modifiers & (TP_MODIFIER_ALT | TP_MODIFIER_CONTROL); /* many desktops take Alt and the mouse */
    input->dragged |= hypot(scene->cursor[0] - input->drag_start[0], scene->cursor[1] - input->drag_start[1]) >
                      CLICK_PIXELS * scene->window.scale;
    if (event->type == TP_EVENT_BUTTON_DOWN && event->button == TP_BUTTON_LEFT)
        grab_slider(input, scene);
    if (input->slider.held)
        move_slider(input, scene);
    else if (event->type == TP_EVENT_MOVE && input->buttons & (TP_BUTTON_LEFT | TP_BUTTON_MIDDLE))
        tp_scene_pan(scene, input->drag_start, by[0], by[1], alone);
    else if (event->type == TP_EVENT_BUTTON_UP && event->button & was_held & TP_BUTTON_LEFT && !input->dragged)
        tp_scene_click(scene, scene->cursor);
    else if (event->type == TP_EVENT_SCROLL && event->scroll != 0)
        tp_scene_zoom(scene, scene->cursor, exp2(fmin(fmax(event->scroll, -12), 12) / 3), alone);
}

void tp_input_add(tp_input *input, tp_scene *scene, const tp_event *event)
{
    tp_scene_lay_out(scene); /* a new frame may have changed a pane's shape */
    const double by[2] = {event->window_x - scene->cursor[0], event->window_y - scene->cursor[1]};
    uint32_t was_held = input->buttons;
    scene->cursor[0] = event->window_x;
    scene->cursor[1] = event->window_y;
    if (event->type >= TP_EVENT_BUTTON_DOWN && event->type <= TP_EVENT_SCROLL)
        scene->has_cursor = event->type != TP_EVENT_LEAVE;
    if (event->type == TP_EVENT_BUTTON_DOWN) {
        memcpy(input->drag_start, scene->cursor, sizeof input->drag_start);
        input->dragged = false;
    }
    input->buttons =
        event->type == TP_EVENT_BUTTON_DOWN ? input->buttons | event->button : input->buttons & ~event->button;
    enqueue(input, scene, event);
    if (!(scene->flags & TP_VIEWER_NO_NAVIGATION))
        follow_mouse(input, scene, event, by, was_held);
    input->slider.held &= (input->buttons & TP_BUTTON_LEFT) != 0;
}

tp_window_request tp_input_handle(tp_input *input, tp_scene *scene, const tp_event *event)
{
    tp_input_add(input, scene, event);
    return event->type == TP_EVENT_KEY_DOWN ? tp_input_press(scene, event) : TP_REQUEST_NOTHING;
}

const tp_event *tp_input_take(tp_input *input)
{
    free(input->last_path);
    const tp_event *event = input->taken < input->added ? &input->queue[input->taken++ % TP_QUEUED_EVENTS] : NULL;
    input->last_path = event ? (char *)event->path : NULL;
    return event;
}

void tp_input_finish(tp_input *input)
{
    while (tp_input_take(input))
        continue;
}
