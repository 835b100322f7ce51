#include "viewer/scene/input.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { CLICK_PIXELS = 3 };

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* A copy that lives as long as the viewer, whichever feed takes the pane over. NULL if there is no memory. */
static const char *keep_name(tp_input *input, const char *name)
{
    char *copy = strdup(name), **kept = copy ? tsearch(copy, &input->names, compare_names) : NULL;
    if (!kept || *kept != copy)
        free(copy);
    return kept ? *kept : NULL;
}

void tp_input_announce(tp_input *input, const tp_event *event)
{
    tp_event *slot = &input->queue[input->added++ % TP_QUEUED_EVENTS];
    if (input->added - input->taken > TP_QUEUED_EVENTS) {
        free((char *)slot->path);
        input->taken++;
    }
    tp_hit hit = input->state->has_cursor ? tp_scene_hit(&input->scene, input->state->cursor) : (tp_hit){.at.tile = -1};
    *slot = *event;
    slot->buttons = input->buttons;
    slot->x = hit.at.x;
    slot->y = hit.at.y;
    slot->tile = hit.at.tile;
    slot->name = hit.pane ? keep_name(input, hit.pane->label.name) : NULL;
    if (event->path && !(slot->path = strdup(event->path)))
        input->added--;
}

static void grab_slider(tp_input *input, const double cursor[2])
{
    const tp_scene_pane *pane = tp_scene_pane_at(&input->scene, cursor);
    for (uint32_t entry = 0; pane && entry < pane->tiling.stepped; entry++) {
        tp_box track = tp_scene_slider_track(&input->scene, pane, entry);
        if (tp_box_has((tp_box){track.x - track.height, track.y, track.width + 2 * track.height, track.height},
                       cursor)) {
            input->slider.held = true;
            input->slider.pane = pane->id;
            input->slider.entry = entry;
        }
    }
}

/* A new frame or a key may have taken the slider away. */
static void move_slider(tp_input *input, const double cursor[2])
{
    uint32_t entry = input->slider.entry;
    for (uint32_t place = 0; place < input->scene.page.count; place++) {
        const tp_scene_pane *pane = input->scene.leaders[place];
        if (pane->id != input->slider.pane || entry >= pane->tiling.stepped || !pane->sliders.height)
            continue;
        tp_box track = tp_scene_slider_track(&input->scene, pane, entry);
        double last = (double)pane->tiling.shape[tp_tiling_stepped_axis(&pane->tiling, entry)] - 1;
        tp_input_set_index(input, pane, entry, llround((cursor[0] - track.x) / track.width * last));
    }
}

/* The cursor has moved by that much. was_held says which buttons were down before the event. */
static void follow_mouse(tp_input *input, const tp_event *event, const double by[2], uint32_t was_held)
{
    const double *cursor = input->state->cursor;
    bool alone = event->modifiers & (TP_MODIFIER_ALT | TP_MODIFIER_CONTROL); /* many desktops take Alt and the mouse */
    if (event->type == TP_EVENT_BUTTON_DOWN && event->button == TP_BUTTON_LEFT)
        grab_slider(input, cursor);
    if (input->slider.held)
        move_slider(input, cursor);
    else if (event->type == TP_EVENT_MOVE && input->buttons & (TP_BUTTON_LEFT | TP_BUTTON_MIDDLE))
        tp_input_move(input, input->drag_start, 1, by[0], by[1], alone);
    else if (event->type == TP_EVENT_BUTTON_UP && event->button & was_held & TP_BUTTON_LEFT && !input->dragged)
        tp_input_click(input, cursor);
    else if (event->type == TP_EVENT_SCROLL && event->scroll != 0)
        tp_input_move(input, cursor, exp2(fmin(fmax(event->scroll, -12), 12) / 3), 0, 0, alone);
}

static bool follow_pointer(tp_input *input, const tp_event *event, const double by[2], uint32_t was_held)
{
    const double *cursor = input->state->cursor;
    const double from_start[2] = {cursor[0] - input->drag_start[0], cursor[1] - input->drag_start[1]};
    bool was_dragged = input->dragged;
    input->dragged |= hypot(from_start[0], from_start[1]) > CLICK_PIXELS * input->state->window.scale;
    if (!was_held) {
        bool is_on_widgets = tp_input_is_on_widgets(input, event),
             is_steering = tp_input_aim(input, event, is_on_widgets);
        input->pointer = is_on_widgets ? TP_FOR_WIDGETS : is_steering ? TP_FOR_JOB : TP_FOR_VIEW;
    }
    bool hovers = event->type == TP_EVENT_LEAVE || (event->type == TP_EVENT_MOVE && !input->buttons);
    if (input->pointer != TP_FOR_WIDGETS || hovers)
        tp_input_announce(input, event);
    if (input->pointer == TP_FOR_WIDGETS)
        tp_input_work_widgets(input, event);
    else if (input->pointer == TP_FOR_JOB && event->type == TP_EVENT_BUTTON_UP && !(was_held & event->button))
        return false;
    else if (input->pointer == TP_FOR_JOB) /* a click moves no camera, so a drag begins with all of its way so far */
        tp_input_steer(input, event, was_dragged ? by : from_start);
    else if (!(input->state->flags & TP_VIEWER_NO_NAVIGATION))
        follow_mouse(input, event, by, was_held);
    input->slider.held &= (input->buttons & TP_BUTTON_LEFT) != 0;
    return input->pointer != TP_FOR_JOB || hovers || event->type == TP_EVENT_BUTTON_UP;
}

bool tp_input_add(tp_input *input, const tp_event *event)
{
    tp_view_state *state = input->state;
    const double by[2] = {event->window_x - state->cursor[0], event->window_y - state->cursor[1]};
    uint32_t was_held = input->buttons;
    state->cursor[0] = event->window_x;
    state->cursor[1] = event->window_y;
    bool is_pointer = event->type >= TP_EVENT_BUTTON_DOWN && event->type <= TP_EVENT_SCROLL;
    if (is_pointer)
        state->has_cursor = event->type != TP_EVENT_LEAVE;
    if (event->type == TP_EVENT_BUTTON_DOWN) {
        memcpy(input->drag_start, state->cursor, sizeof input->drag_start);
        input->dragged = false;
    }
    input->buttons =
        event->type == TP_EVENT_BUTTON_DOWN ? input->buttons | event->button : input->buttons & ~event->button;
    tp_input_lay_out(input);
    if (is_pointer)
        return follow_pointer(input, event, by, was_held);
    if (event->type == TP_EVENT_KEY_DOWN && state->widgets.typing)
        return false;
    tp_input_announce(input, event);
    if (event->type != TP_EVENT_DROP)
        tp_input_steer_by_key(input, event);
    return false;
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
    tdestroy(input->names, free);
}
