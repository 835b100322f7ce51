/* What the mouse and the keys do to widgets. */
#include "viewer/scene/input.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS_IN_A_NOTCH = 3 };

/* Gives a control the value that `find` works out from it. A refusal is shown in the status line. */
typedef tp_status (*change_finder)(const tp_control *control, const void *input, tp_change *change);

static bool steer(tp_input *input, uint64_t subject, change_finder find, const void *given, uint32_t flags)
{
    tp_controls *controls = input->table->controls;
    tp_change change;
    tp_controls_lock(controls);
    tp_control *control = tp_controls_at(controls, subject - TP_TOOLS);
    tp_status status = control ? find(control, given, &change) : TP_EMPTY;
    change.flags = flags;
    if (status == TP_OK)
        status = tp_controls_steer(controls, control, change);
    tp_controls_unlock(controls);
    input->has_set_widget |= status == TP_OK;
    if (status < TP_OK)
        snprintf(input->message, sizeof input->message, "%s", tp_last_error());
    return status >= TP_OK;
}

static tp_status from_value(const tp_control *control, const void *value, tp_change *change)
{
    *change = tp_change_to(control, *(const double *)value);
    return TP_OK;
}

static tp_status from_fraction(const tp_control *control, const void *fraction, tp_change *change)
{
    *change = tp_change_to(control, tp_slider_value_at(&control->state, *(const double *)fraction));
    return TP_OK;
}

/* Many keypads have a decimal comma. */
static tp_status from_text(const tp_control *control, const void *typed, tp_change *change)
{
    char text[sizeof((tp_widget_state){0}).typed];
    memcpy(text, typed, sizeof text);
    char *comma = strchr(text, ',');
    if (comma && strspn(comma + 1, "0123456789") == 3 && !comma[4] && strspn(text, "+-0") < (size_t)(comma - text))
        return tp_fail(TP_ERROR_INVALID, "the comma in %s may mark thousands; leave it out, or type a point", text);
    if (comma)
        *comma = '.';
    return tp_control_parse(control, text, change);
}

static void activate(tp_input *input, uint64_t subject, uint32_t value)
{
    if (subject < TP_TOOLS)
        tp_input_use_tool(input, subject, value);
    else
        steer(input, subject, from_value, &(double){value}, 0);
}

static void drag_slider(tp_input *input, const tp_widget *slider, bool is_last)
{
    tp_box track = tp_widget_track(slider);
    double fraction = fmin(fmax((input->state->cursor[0] - track.x) / TP_MAX(track.width - 1, 1), 0), 1);
    if (slider->subject != TP_TOOL_HISTORY) {
        steer(input, slider->subject, from_fraction, &fraction, is_last ? 0 : TP_CHANGE_INTERIM);
        return;
    }
    input->state->paused = input->state->seeks_fraction = true;
    input->state->fraction = fraction;
}

static void scroll_to(const tp_widget_list *list, uint32_t *first, double row)
{
    uint32_t room = list->count ? (uint32_t)(list->box.height / TP_MAX(list->pitch, 1)) : list->total;
    *first = (uint32_t)fmin(fmax(row, 0), list->total - TP_MIN(TP_MIN(room, TP_MAX_ROWS), list->total));
}

/* Returns false if the typed value is refused. */
static bool finish_typing(tp_input *input)
{
    tp_widget_state *state = &input->state->widgets;
    if (state->typing && *state->typed && !steer(input, state->typing, from_text, state->typed, 0))
        return false;
    state->typing = TP_NO_SUBJECT;
    return true;
}

void tp_input_type(tp_input *input, int key)
{
    tp_widget_state *state = &input->state->widgets;
    size_t length = strlen(state->typed);
    if (key == TP_KEY_ENTER || key == TP_KEY_KEYPAD_ENTER || key == TP_KEY_TAB)
        finish_typing(input);
    else if (key == TP_KEY_ESCAPE)
        state->typing = TP_NO_SUBJECT;
    else if (key == TP_KEY_BACKSPACE && length)
        state->typed[length - 1] = '\0';
    else if (tp_key_is_one_of(key, "0123456789.,+-E") && length + 1 < sizeof state->typed)
        memcpy(state->typed + length, (char[]){(char)(key == 'E' ? 'e' : key), '\0'}, 2);
}

static const tp_widget *widget_at(const tp_widget_list *list, const double point[2])
{
    for (const tp_widget *each = list->rows; each < list->rows + list->count; each++)
        if (tp_box_has(each->box, point) && each->subject && !each->is_disabled)
            return each;
    return NULL;
}

static void press_widget(tp_input *input, const tp_widget *widget)
{
    enum { ITEMS_ABOVE = 5 };
    tp_widget_state *state = &input->state->widgets;
    if (widget->type == TP_WIDGET_MENU) {
        state->menu = widget->subject;
        state->first_item = 0;
        tp_input_lay_out(input);
        scroll_to(&input->scene.menu, &state->first_item, (double)input->scene.menu.chosen - ITEMS_ABOVE);
    } else if (widget->type == TP_WIDGET_SLIDER && tp_box_has(widget->field, input->state->cursor)) {
        state->typing = widget->subject;
        *state->typed = '\0';
    } else {
        state->held = widget->subject;
    }
}

static void press(tp_input *input)
{
    const tp_scene *scene = &input->scene;
    const double *cursor = input->state->cursor;
    tp_widget_state *state = &input->state->widgets;
    const tp_widget_list *column = state->menu ? &scene->menu : &scene->panel;
    const tp_widget *widget = widget_at(column, cursor);
    if (tp_box_has(column->scroll_bar, cursor)) {
        input->holds_scroll_bar = true;
    } else if (state->menu) {
        if (widget)
            activate(input, state->menu, scene->menu.first + (uint32_t)(widget - scene->menu.rows));
        state->menu = TP_NO_SUBJECT;
    } else if (widget || (widget = widget_at(&scene->toolbar, cursor))) {
        press_widget(input, widget);
    } else if (tp_box_has(scene->panel_title, cursor)) {
        tp_input_use_tool(input, TP_TOOL_FOLD, 0);
    }
}

bool tp_input_is_on_widgets(tp_input *input, const tp_event *event)
{
    const tp_scene *scene = &input->scene;
    const double *cursor = input->state->cursor;
    tp_widget_state *state = &input->state->widgets;
    if (event->type == TP_EVENT_BUTTON_DOWN && !finish_typing(input))
        state->typing = TP_NO_SUBJECT;
    return state->menu || tp_box_has(scene->toolbar.box, cursor) || tp_box_has(scene->panel.box, cursor) ||
           tp_box_has(scene->panel_title, cursor);
}

void tp_input_work_widgets(tp_input *input, const tp_event *event)
{
    const double *cursor = input->state->cursor;
    tp_widget_state *state = &input->state->widgets;
    const tp_widget_list *column = state->menu ? &input->scene.menu : &input->scene.panel;
    uint32_t *first = state->menu ? &state->first_item : &state->first_row;
    bool is_left = event->button == TP_BUTTON_LEFT, is_release = is_left && event->type == TP_EVENT_BUTTON_UP;
    if (is_left && event->type == TP_EVENT_BUTTON_DOWN)
        press(input);
    if (event->type == TP_EVENT_SCROLL && tp_box_has(column->box, cursor)) {
        double rows = trunc(input->scrolled -= ROWS_IN_A_NOTCH * event->scroll);
        input->scrolled -= rows;
        scroll_to(column, first, *first + rows);
    }
    if (input->holds_scroll_bar)
        scroll_to(column, first,
                  (cursor[1] - column->box.y) / TP_MAX(column->box.height, 1) * column->total - column->count / 2.0);

    const tp_widget *held = tp_scene_find_widget(&input->scene, state->held);
    if (held && held->type == TP_WIDGET_SLIDER)
        drag_slider(input, held, is_release);
    else if (held && is_release && tp_box_has(held->box, cursor))
        activate(input, held->subject, held->type == TP_WIDGET_CHECKBOX && !held->is_on);
    if (is_release) {
        state->held = TP_NO_SUBJECT;
        input->holds_scroll_bar = false;
    }
}

void tp_input_drop_lost_widgets(tp_input *input)
{
    tp_widget_state *state = &input->state->widgets;
    const tp_widget *typing = tp_scene_find_widget(&input->scene, state->typing);
    state->menu = input->scene.menu.count ? state->menu : TP_NO_SUBJECT;
    state->typing = typing && !typing->is_disabled ? state->typing : TP_NO_SUBJECT;
}
