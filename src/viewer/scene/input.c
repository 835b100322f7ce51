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

static void enqueue(tp_input *input, const tp_event *event)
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
    input->dragged |= hypot(cursor[0] - input->drag_start[0], cursor[1] - input->drag_start[1]) >
                      CLICK_PIXELS * input->state->window.scale;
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

void tp_input_add(tp_input *input, const tp_event *event)
{
    tp_view_state *state = input->state;
    const double by[2] = {event->window_x - state->cursor[0], event->window_y - state->cursor[1]};
    uint32_t was_held = input->buttons;
    state->cursor[0] = event->window_x;
    state->cursor[1] = event->window_y;
    if (event->type >= TP_EVENT_BUTTON_DOWN && event->type <= TP_EVENT_SCROLL)
        state->has_cursor = event->type != TP_EVENT_LEAVE;
    if (event->type == TP_EVENT_BUTTON_DOWN) {
        memcpy(input->drag_start, state->cursor, sizeof input->drag_start);
        input->dragged = false;
    }
    input->buttons =
        event->type == TP_EVENT_BUTTON_DOWN ? input->buttons | event->button : input->buttons & ~event->button;
    tp_input_lay_out(input);
    enqueue(input, event);
    if (!(state->flags & TP_VIEWER_NO_NAVIGATION))
        follow_mouse(input, event, by, was_held);
    input->slider.held &= (input->buttons & TP_BUTTON_LEFT) != 0;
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
