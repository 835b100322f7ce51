/* The built-in keys. */
#include "viewer/scene/input.h"

#include <math.h>
#include <string.h>

enum { KEY_F11 = TP_KEY_F1 + 10, KEY_KEYPAD_ENTER = 335, PAN_PIXELS = 48, MAX_STOPS = 20, LONG_STEP = 10, ALL = -1 };

const struct tp_help_line tp_help_lines[] = {
    {"wheel, + -", "zoom about the cursor"},
    {"drag, arrows", "pan"},
    {"F", "fit the window"},
    {"1", "one pixel for each element"},
    {"click", "enlarge a tile, or show them all again"},
    {"[ ]  { }", "previous and next slice; ten at a time"},
    {"A", "the next axis to step through"},
    {"M", "next colour map (Shift: the one before)"},
    {"R", "range: auto, hold, per tile, symmetric, log,"},
    {"", "minmax, robust (Shift: the one before)"},
    {"E", "exposure up (Shift: down)"},
    {"C", "channel: all, R, G, B, A"},
    {"L", "hide or show masks, boxes, lines and points"},
    {"Y", "log scale for curves and lines"},
    {"0", "reset those six, and the slices"},
    {"Alt", "with any of the above: this pane alone"},
    {"Space", "pause"},
    {", .", "back and forward through recent frames"},
    {"N", "the first frame with a NaN"},
    {"Enter", "this pane fills the window"},
    {"PgUp, PgDn", "other panes"},
    {"Esc", "leave the help, a tile or a filled window"},
    {"Tab", "pictures alone"},
    {"F11", "full screen"},
    {"S", "save a screenshot"},
    {"H, F1", "this help"},
    {"Q", "close, if this is a window"},
    {NULL, NULL},
};

static bool is_one_of(int key, const char *characters)
{
    return key > 0 && key <= '~' && strchr(characters, key);
}

static bool is_chosen(uint32_t pane, int chosen)
{
    return chosen == ALL || chosen == (int)pane;
}

static uint32_t max_channels(const tp_scene *scene, int chosen)
{
    uint32_t most = 0;
    for (uint32_t i = 0; i < scene->pane_count; i++)
        if (is_chosen(i, chosen) && scene->panes[i].tiling.channels > 1)
            most = TP_MAX(most, scene->panes[i].tiling.channels);
    return most;
}

static void change_colouring(tp_colouring *colouring, int key, bool shift, uint32_t channels)
{
    switch (key) {
    case 'M':
        colouring->colormap_steps =
            (colouring->colormap_steps + (shift ? TP_COLORMAP_COUNT - 1 : 1)) % TP_COLORMAP_COUNT;
        break;
    case 'R': colouring->range = (colouring->range + (shift ? TP_RANGE_MODES - 1 : 1)) % TP_RANGE_MODES; break;
    case 'E':
        colouring->exposure = fminf(fmaxf(colouring->exposure + (shift ? -0.5f : 0.5f), -MAX_STOPS), MAX_STOPS);
        break;
    case 'C': colouring->channel = colouring->channel < channels ? colouring->channel + 1 : 0; break;
    case 'L': colouring->no_layers = !colouring->no_layers; break;
    case 'Y': colouring->log_plots = !colouring->log_plots; break;
    default: *colouring = (tp_colouring){0}; break;
    }
}

/* A pane that has its own colouring still follows a key for all, until that key is 0. */
static void recolour(tp_scene *scene, int chosen, int key, bool shift)
{
    uint32_t channels = max_channels(scene, chosen);
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_pane_controls *controls = &scene->panes[i].controls;
        if (!is_chosen(i, chosen))
            continue;
        controls->colouring = *tp_scene_colouring(scene, i);
        controls->own_colouring = chosen != ALL || (controls->own_colouring && key != '0');
        controls->moved = key == '0' ? 0 : controls->moved;
        change_colouring(&controls->colouring, key, shift, channels);
    }
    if (chosen == ALL)
        change_colouring(&scene->colouring, key, shift, channels);
}

static void fit(tp_scene *scene, int chosen)
{
    for (uint32_t i = 0; i < scene->pane_count; i++)
        if (is_chosen(i, chosen)) {
            scene->panes[i].controls.navigation = (tp_navigation){0};
            scene->panes[i].controls.own_navigation = chosen != ALL || scene->panes[i].controls.enlarged;
        }
    if (chosen == ALL)
        scene->navigation = (tp_navigation){0};
}

/* By 0 it moves on to the next axis. */
static void step_slices(tp_scene *scene, int chosen, int by)
{
    for (uint32_t place = 0; place < scene->shown_count; place++) {
        uint32_t i = tp_scene_shown(scene, place);
        tp_pane *pane = &scene->panes[i];
        if (!is_chosen(i, chosen) || !tp_pane_has_picture(pane) || !pane->tiling.stepped)
            continue;
        int64_t index[TP_MAX_STEPPED_AXES];
        tp_pane_index(pane, index);
        uint32_t entry = pane->controls.entry = (pane->controls.entry + !by) % pane->tiling.stepped;
        if (by)
            tp_scene_set_index(scene, i, entry, index[entry] + by);
    }
}

/* The keys that can act on one pane. Returns false for any other. */
static bool press_on_panes(tp_scene *scene, int chosen, int key, bool shift)
{
    static const double nowhere[2] = {-1, -1};
    const double *cursor = scene->has_cursor ? scene->cursor : nowhere;
    bool alone = chosen != ALL;
    if (is_one_of(key, "MRECLY0")) {
        recolour(scene, chosen, key, shift);
        return true;
    }
    switch (key) {
    case '+':
    case '=': tp_scene_zoom(scene, cursor, 2, alone); break;
    case '-': tp_scene_zoom(scene, cursor, 0.5, alone); break;
    case '1': tp_scene_zoom(scene, cursor, 0, alone); break;
    case 'F': fit(scene, chosen); break;
    case TP_KEY_LEFT: tp_scene_pan(scene, cursor, PAN_PIXELS, 0, alone); break;
    case TP_KEY_RIGHT: tp_scene_pan(scene, cursor, -PAN_PIXELS, 0, alone); break;
    case TP_KEY_UP: tp_scene_pan(scene, cursor, 0, PAN_PIXELS, alone); break;
    case TP_KEY_DOWN: tp_scene_pan(scene, cursor, 0, -PAN_PIXELS, alone); break;
    case '[': step_slices(scene, chosen, -1); break;
    case ']': step_slices(scene, chosen, 1); break;
    case '{': step_slices(scene, chosen, -LONG_STEP); break;
    case '}': step_slices(scene, chosen, LONG_STEP); break;
    case 'A': step_slices(scene, chosen, 0); break;
    default: return false;
    }
    return true;
}

static void toggle_filling(tp_scene *scene)
{
    int pane = scene->has_cursor ? tp_scene_pane_at(scene, scene->cursor) : -1;
    if (scene->filling || !scene->shown_count)
        scene->filling = 0;
    else
        scene->filling = 1 + (pane < 0 ? tp_scene_shown(scene, 0) : (uint32_t)pane);
}

/* Undoes one thing: the help, or else the enlarged tiles, or else the filled window. */
static void escape(tp_scene *scene)
{
    bool done = scene->help;
    for (uint32_t place = 0; place < scene->shown_count && !scene->help; place++) {
        tp_pane_controls *controls = &scene->panes[tp_scene_shown(scene, place)].controls;
        done |= controls->enlarged > 0;
        controls->own_navigation &= !controls->enlarged;
        controls->enlarged = 0;
    }
    scene->help = false;
    scene->filling = done ? scene->filling : 0;
}

static void seek(tp_scene *scene, int by)
{
    if (scene->recording || (by > 0 && !scene->paused))
        return;
    scene->paused = true;
    scene->seeks_nan |= !by;
    scene->seeks_by = by ? scene->seeks_by + by : 0;
}

static tp_window_request press_on_window(tp_scene *scene, int key)
{
    switch (key) {
    case ' ':
        scene->paused = !scene->paused && !scene->recording;
        scene->seeks_nan = false;
        scene->seeks_by = 0;
        break;
    case ',': seek(scene, -1); break;
    case '.': seek(scene, 1); break;
    case 'N': seek(scene, 0); break;
    case TP_KEY_ENTER:
    case KEY_KEYPAD_ENTER: toggle_filling(scene); break;
    case TP_KEY_PAGE_UP: tp_scene_turn_page(scene, -1); break;
    case TP_KEY_PAGE_DOWN: tp_scene_turn_page(scene, 1); break;
    case TP_KEY_TAB: scene->flags ^= TP_VIEWER_BARE; break;
    case 'H':
    case TP_KEY_F1: scene->help = !scene->help; break;
    case TP_KEY_ESCAPE: escape(scene); break;
    case KEY_F11: return TP_REQUEST_FULL_SCREEN;
    case 'S': return TP_REQUEST_SCREENSHOT;
    case 'Q': return TP_REQUEST_CLOSE;
    default: break;
    }
    return TP_REQUEST_NOTHING;
}

/* Holding a key goes on zooming, panning, stepping or changing the exposure. The keys that toggle, cycle or save act
 * once. */
static bool acts_while_held(int key)
{
    return is_one_of(key, "+=-E[]{},.") || (key >= TP_KEY_RIGHT && key <= TP_KEY_PAGE_DOWN);
}

tp_window_request tp_input_press(tp_scene *scene, const tp_event *event)
{
    if (scene->flags & TP_VIEWER_NO_NAVIGATION || event->modifiers & TP_MODIFIER_CONTROL ||
        (event->repeat && !acts_while_held(event->key)))
        return TP_REQUEST_NOTHING;
    tp_scene_lay_out(scene); /* a new frame may have changed a pane's shape */
    bool alone = event->modifiers & TP_MODIFIER_ALT;
    int chosen = alone && scene->has_cursor ? tp_scene_pane_at(scene, scene->cursor) : ALL;
    if (alone && chosen == ALL)
        return TP_REQUEST_NOTHING;
    bool done = press_on_panes(scene, chosen, event->key, event->modifiers & TP_MODIFIER_SHIFT);
    tp_window_request request = done || alone ? TP_REQUEST_NOTHING : press_on_window(scene, event->key);
    tp_scene_lay_out(scene);
    return request;
}
