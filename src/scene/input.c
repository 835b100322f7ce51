#include "scene/input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_F11 = TP_KEY_F1 + 10, PAN_PIXELS = 48, MAX_STOPS = 20 };

const struct tp_help_line tp_help_lines[] = {
    {"wheel, + -", "zoom about the cursor"},
    {"drag, arrows", "pan"},
    {"F", "fit the window"},
    {"1", "one pixel for each element"},
    {"M", "next colour map (Shift: the one before)"},
    {"R", "range: auto, hold, per tile, symmetric, log,"},
    {"", "minmax, robust (Shift: the one before)"},
    {"E", "exposure up (Shift: down)"},
    {"C", "channel: all, R, G, B, A"},
    {"L", "hide or show masks, boxes, lines and points"},
    {"0", "reset those five"},
    {"Space", "pause"},
    {"Tab", "pictures alone"},
    {"F11", "full screen"},
    {"S", "save a screenshot"},
    {"H, F1", "this help"},
    {"Q", "close, if this is a window"},
    {NULL, NULL},
};

static uint32_t max_channels(const tp_scene *scene)
{
    uint32_t most = 0;
    for (uint32_t i = 0; i < scene->pane_count; i++)
        most = TP_MAX(most, scene->panes[i].tiling.channels > 1 ? scene->panes[i].tiling.channels : 0);
    return most;
}

static tp_window_request press(tp_scene *scene, int key, bool shift)
{
    static const double nowhere[2] = {-1, -1};
    const double *cursor = scene->has_cursor ? scene->cursor : nowhere;
    tp_colouring *colouring = &scene->colouring;
    switch (key) {
    case '+':
    case '=': tp_scene_zoom(scene, cursor, 2); break;
    case '-': tp_scene_zoom(scene, cursor, 0.5); break;
    case '1': tp_scene_zoom(scene, cursor, 0); break;
    case 'F': scene->navigation.extent = 0; break;
    case TP_KEY_LEFT: tp_scene_pan(scene, cursor, PAN_PIXELS, 0); break;
    case TP_KEY_RIGHT: tp_scene_pan(scene, cursor, -PAN_PIXELS, 0); break;
    case TP_KEY_UP: tp_scene_pan(scene, cursor, 0, PAN_PIXELS); break;
    case TP_KEY_DOWN: tp_scene_pan(scene, cursor, 0, -PAN_PIXELS); break;
    case 'M':
        colouring->colormap_steps =
            (colouring->colormap_steps + (shift ? TP_COLORMAP_COUNT - 1 : 1)) % TP_COLORMAP_COUNT;
        break;
    case 'R': colouring->range = (colouring->range + (shift ? TP_RANGE_MODES - 1 : 1)) % TP_RANGE_MODES; break;
    case 'E':
        colouring->exposure = fminf(fmaxf(colouring->exposure + (shift ? -0.5f : 0.5f), -MAX_STOPS), MAX_STOPS);
        break;
    case 'C': colouring->channel = colouring->channel < max_channels(scene) ? colouring->channel + 1 : 0; break;
    case 'L': colouring->no_layers = !colouring->no_layers; break;
    case '0': *colouring = (tp_colouring){0}; break;
    case ' ': scene->paused = !scene->paused && !scene->recording; break;
    case TP_KEY_TAB: scene->flags ^= TP_VIEWER_BARE; break;
    case 'H':
    case TP_KEY_F1: scene->help = !scene->help; break;
    case TP_KEY_ESCAPE: scene->help = false; break;
    case KEY_F11: return TP_REQUEST_FULL_SCREEN;
    case 'S': return TP_REQUEST_SCREENSHOT;
    case 'Q': return TP_REQUEST_CLOSE;
    default: break;
    }
    return TP_REQUEST_NOTHING;
}

/* Holding a key goes on zooming, panning or changing the exposure. The keys that toggle, cycle or save act once. */
static bool acts_while_held(int key)
{
    return key == '+' || key == '=' || key == '-' || key == 'E' || (key >= TP_KEY_RIGHT && key <= TP_KEY_UP);
}

tp_window_request tp_input_press(tp_scene *scene, const tp_event *event)
{
    if (scene->flags & TP_VIEWER_NO_NAVIGATION || event->modifiers & (TP_MODIFIER_CONTROL | TP_MODIFIER_ALT) ||
        (event->repeat && !acts_while_held(event->key)))
        return TP_REQUEST_NOTHING;
    tp_scene_lay_out(scene); /* a new frame may have changed a pane's shape */
    return press(scene, event->key, event->modifiers & TP_MODIFIER_SHIFT);
}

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

void tp_input_add(tp_input *input, tp_scene *scene, const tp_event *event)
{
    tp_scene_lay_out(scene); /* a new frame may have changed a pane's shape */
    double right = event->window_x - scene->cursor[0], down = event->window_y - scene->cursor[1];
    scene->cursor[0] = event->window_x;
    scene->cursor[1] = event->window_y;
    if (event->type >= TP_EVENT_BUTTON_DOWN && event->type <= TP_EVENT_SCROLL)
        scene->has_cursor = event->type != TP_EVENT_LEAVE;
    if (event->type == TP_EVENT_BUTTON_DOWN)
        memcpy(input->drag_start, scene->cursor, sizeof input->drag_start);
    input->buttons =
        event->type == TP_EVENT_BUTTON_DOWN ? input->buttons | event->button : input->buttons & ~event->button;
    enqueue(input, scene, event);

    if (scene->flags & TP_VIEWER_NO_NAVIGATION)
        return;
    if (event->type == TP_EVENT_MOVE && input->buttons & (TP_BUTTON_LEFT | TP_BUTTON_MIDDLE))
        tp_scene_pan(scene, input->drag_start, right, down);
    if (event->type == TP_EVENT_SCROLL && event->scroll != 0)
        tp_scene_zoom(scene, scene->cursor, exp2(fmin(fmax(event->scroll, -12), 12) / 3));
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
