/* The built-in keys. */
#include "viewer/scene/input.h"

#include <math.h>
#include <string.h>

enum { PAN_PIXELS = 48, MAX_STOPS = 20, LONG_STEP = 10 };

const struct tp_help_line tp_help_lines[] = {
    {"drag", "orbit a camera (Shift, or right button: pan)", TP_HELP_CAMERA},
    {"wheel", "dolly a camera; F resets it", TP_HELP_CAMERA},
    {"WASD, arrows", "fly a camera (Shift: faster)", TP_HELP_CAMERA},
    {"Ctrl", "in a pane that steers its job, for these two:", TP_HELP_STEERED},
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
    {"P", "fold or unfold the controls", TP_HELP_PANEL},
    {"Tab", "pictures alone"},
    {"F11", "full screen"},
    {"H, F1", "this help"},
    {"Q", "close, if this is a window"},
    {"S", "save a screenshot"},
    {"Ctrl+S", "save every frame and curve as an .npz file", TP_VIEWER_SAVES},
    {NULL, NULL},
};

/* `chosen` is the pane that a key acts on alone, or NULL if it acts on all. */
static bool is_chosen(uint32_t id, const tp_scene_pane *chosen)
{
    return !chosen || chosen->id == id;
}

static uint32_t max_channels(const tp_input *input, const tp_scene_pane *chosen)
{
    uint32_t most = 0;
    for (uint32_t id = 0; id < input->table->count; id++) {
        const tp_pane_content *content = tp_content_on_show(input->table, input->state, id);
        if (is_chosen(id, chosen) && content->tiling.channels > 1)
            most = TP_MAX(most, content->tiling.channels);
    }
    return most;
}

static void change_look(tp_user_look *look, int key, bool shift, uint32_t channels)
{
    int by = shift ? -1 : 1;
    switch (key) {
    case 'M': look->colormap_steps = (look->colormap_steps + TP_COLORMAP_COUNT + by) % TP_COLORMAP_COUNT; break;
    case 'R': look->range = (look->range + TP_RANGE_MODES + by) % TP_RANGE_MODES; break;
    case 'E': look->exposure = fminf(fmaxf(look->exposure + 0.5f * by, -MAX_STOPS), MAX_STOPS); break;
    case 'C': look->channel = look->channel < channels ? look->channel + 1 : 0; break;
    case 'L': look->no_layers = !look->no_layers; break;
    case 'Y': look->log_plots = !look->log_plots; break;
    default: *look = (tp_user_look){0}; break;
    }
}

/* A pane that has its own look still follows a key for all, until that key is 0. */
static void change_looks(tp_input *input, const tp_scene_pane *chosen, int key, bool shift)
{
    uint32_t channels = max_channels(input, chosen);
    for (uint32_t id = 0; id < input->table->count; id++) {
        tp_pane_state *own = &input->state->panes[id];
        if (!is_chosen(id, chosen))
            continue;
        own->look = chosen ? chosen->state.look : own->look;
        own->own_look = chosen || (own->own_look && key != '0');
        own->moved = key == '0' ? 0 : own->moved;
        change_look(&own->look, key, shift, channels);
    }
    if (!chosen)
        change_look(&input->state->look, key, shift, channels);
}

static void fit(tp_input *input, const tp_scene_pane *chosen)
{
    tp_view_state *state = input->state;
    for (uint32_t id = 0; id < input->table->count; id++)
        if (is_chosen(id, chosen)) {
            state->panes[id].navigation = (tp_navigation){0};
            state->panes[id].own_navigation = chosen || state->panes[id].enlarged;
        }
    if (!chosen)
        state->navigation = (tp_navigation){0};
}

/* By 0 it moves on to the next axis. */
static void step_slices(tp_input *input, const tp_scene_pane *chosen, int by)
{
    for (uint32_t place = 0; place < input->scene.page.count; place++) {
        const tp_scene_pane *pane = input->scene.leaders[place];
        if (!is_chosen(pane->id, chosen) || !pane->tiling.stepped)
            continue;
        uint32_t entry = input->state->panes[pane->id].entry = (pane->state.entry + !by) % pane->tiling.stepped;
        if (by)
            tp_input_set_index(input, pane, entry, pane->state.index[entry] + by);
    }
}

/* The keys that can act on one pane. */
static void press_on_panes(tp_input *input, const tp_scene_pane *chosen, const double cursor[2], int key, bool shift)
{
    if (tp_key_is_one_of(key, "MRECLY0"))
        change_looks(input, chosen, key, shift);
    switch (key) {
    case '+':
    case '=': tp_input_move(input, cursor, 2, 0, 0, chosen); break;
    case '-': tp_input_move(input, cursor, 0.5, 0, 0, chosen); break;
    case '1': tp_input_move(input, cursor, 0, 0, 0, chosen); break;
    case 'F': fit(input, chosen); break;
    case TP_KEY_LEFT: tp_input_move(input, cursor, 1, PAN_PIXELS, 0, chosen); break;
    case TP_KEY_RIGHT: tp_input_move(input, cursor, 1, -PAN_PIXELS, 0, chosen); break;
    case TP_KEY_UP: tp_input_move(input, cursor, 1, 0, PAN_PIXELS, chosen); break;
    case TP_KEY_DOWN: tp_input_move(input, cursor, 1, 0, -PAN_PIXELS, chosen); break;
    case '[': step_slices(input, chosen, -1); break;
    case ']': step_slices(input, chosen, 1); break;
    case '{': step_slices(input, chosen, -LONG_STEP); break;
    case '}': step_slices(input, chosen, LONG_STEP); break;
    case 'A': step_slices(input, chosen, 0); break;
    default: break;
    }
}

/* Undoes one thing: the help, or else the enlarged tiles, or else the filled window. */
static void escape(tp_view_state *state, const tp_scene *scene)
{
    bool done = state->help;
    for (uint32_t place = 0; place < scene->page.count && !state->help; place++) {
        tp_pane_state *own = &state->panes[scene->leaders[place]->id];
        done |= own->enlarged > 0;
        own->own_navigation &= !own->enlarged;
        own->enlarged = 0;
    }
    state->help = false;
    state->filling = done ? state->filling : 0;
}

static void seek(tp_view_state *state, int by)
{
    if (state->recording || (by > 0 && !state->paused))
        return;
    state->paused = true;
    state->seeks_nan |= !by;
    state->seeks_by = by ? state->seeks_by + by : 0;
}

void tp_input_toggle_pause(tp_input *input)
{
    tp_view_state *state = input->state;
    state->paused = !state->paused && !state->recording;
    state->seeks_nan = state->seeks_fraction = false;
    state->seeks_by = 0;
}

void tp_input_take_screenshot(tp_input *input)
{
    if (input->state->flags & TP_VIEWER_REMOTE)
        tp_input_announce(input, &(tp_event){.type = TP_EVENT_SCREENSHOT});
    else
        input->state->wants_screenshot = true;
}

static void press_on_window(tp_input *input, int key)
{
    tp_view_state *state = input->state;
    const tp_scene_pane *focus = tp_scene_focus(&input->scene);
    switch (key) {
    case ' ': tp_input_toggle_pause(input); break;
    case ',': seek(state, -1); break;
    case '.': seek(state, 1); break;
    case 'N': seek(state, 0); break;
    case TP_KEY_ENTER:
    case TP_KEY_KEYPAD_ENTER: state->filling = state->filling || !focus ? 0 : 1 + focus->id; break;
    case TP_KEY_PAGE_UP: tp_input_turn_page(input, -1); break;
    case TP_KEY_PAGE_DOWN: tp_input_turn_page(input, 1); break;
    case TP_KEY_TAB: state->flags ^= TP_VIEWER_BARE; break;
    case 'H':
    case TP_KEY_F1: state->help = !state->help; break;
    case TP_KEY_ESCAPE: escape(state, &input->scene); break;
    case TP_KEY_F11: state->toggles_full_screen ^= true; break;
    case 'P': tp_input_use_tool(input, TP_TOOL_FOLD, 0); break;
    case 'S': tp_input_take_screenshot(input); break;
    case 'Q': state->closed |= !(state->flags & TP_VIEWER_REMOTE); break;
    default: break;
    }
}

/* Holding a key goes on zooming, panning, stepping or changing the exposure. The keys that toggle, cycle or save act
 * once. */
static bool acts_while_held(int key)
{
    return tp_key_is_one_of(key, "+=-E[]{},.") || (key >= TP_KEY_RIGHT && key <= TP_KEY_PAGE_DOWN);
}

/* Returns whether the key is left for the built-in ones. */
static bool press_on_controls(tp_input *input, const tp_event *event)
{
    tp_widget_state *widgets = &input->state->widgets;
    if (widgets->typing) {
        tp_input_type(input, event->key);
        return false;
    }
    if (widgets->menu && event->key == TP_KEY_ESCAPE) {
        widgets->menu = TP_NO_SUBJECT;
        return false;
    }
    return !tp_input_press_on_camera(input, event);
}

void tp_input_press(tp_input *input, const tp_event *event)
{
    static const double nowhere[2] = {-1, -1};
    tp_input_lay_out(input);
    if (event->modifiers & TP_MODIFIER_CONTROL || !press_on_controls(input, event) ||
        input->state->flags & TP_VIEWER_NO_NAVIGATION || (event->repeat && !acts_while_held(event->key)))
        return;
    const double *cursor = input->state->has_cursor ? input->state->cursor : nowhere;
    bool alone = event->modifiers & TP_MODIFIER_ALT;
    const tp_scene_pane *chosen = alone ? tp_scene_pane_at(&input->scene, cursor) : NULL;
    if (chosen || !alone)
        press_on_panes(input, chosen, cursor, event->key, event->modifiers & TP_MODIFIER_SHIFT);
    if (!alone)
        press_on_window(input, event->key);
}
