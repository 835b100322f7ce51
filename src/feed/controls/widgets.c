/* The calls that declare a widget and read it. */
#include "feed/controls/table.h"

#include <math.h>

/* state.value is the default as it was given, and *value starts as that default within its bounds. A button's *value
 * becomes 1 if a press is taken. */
static tp_status read_widget(tp_controls *controls, const char *name, tp_control_state state, const char *const *texts,
                             double *value)
{
    tp_control *control;
    TP_TRY(tp_controls_enter(controls, name));
    /* Bounds and choices come from data, and may lose their default. Only a first declaration is refused for that. */
    if ((state.value < state.low || state.value > state.high) && tp_controls_find(controls, state.type, name))
        state.value = state.type == TP_CONTROL_CHOICE ? 0 : *value;
    tp_status status = tp_controls_declare(controls, name, &state, texts, &control);
    if (status == TP_OK) {
        *value = control->presses ? 1 : control->state.value;
        control->presses -= control->presses > 0;
        control->has_news = control->presses;
    }
    return tp_controls_leave(controls, status);
}

tp_status tp_controls_slider(tp_controls *controls, const char *name, double low, double high, double initial,
                             uint32_t flags, double *value)
{
    TP_ENTER();
    TP_REQUIRE(value);
    *value = low <= high && !isnan(initial) ? fmin(fmax(initial, low), high) : initial;
    tp_control_state state = {.type = TP_CONTROL_SLIDER, .flags = flags, .low = low, .high = high, .value = initial};
    return read_widget(controls, name, state, NULL, value);
}

static tp_status read_boolean(tp_controls *controls, const char *name, tp_control_state state, bool *value)
{
    double number = state.value = *value;
    tp_status status = read_widget(controls, name, state, NULL, &number);
    *value = number != 0;
    return status;
}

tp_status tp_controls_checkbox(tp_controls *controls, const char *name, bool initial, bool *value)
{
    TP_ENTER();
    TP_REQUIRE(value);
    *value = initial;
    return read_boolean(controls, name, (tp_control_state){.type = TP_CONTROL_CHECKBOX, .high = 1}, value);
}

tp_status tp_controls_button(tp_controls *controls, const char *name, bool *pressed)
{
    TP_ENTER();
    TP_REQUIRE(pressed);
    *pressed = false;
    return read_boolean(controls, name, (tp_control_state){.type = TP_CONTROL_BUTTON}, pressed);
}

tp_status tp_controls_choice(tp_controls *controls, const char *name, const char *const *choices, uint32_t initial,
                             uint32_t *index)
{
    TP_ENTER();
    TP_REQUIRE(index);
    *index = initial;
    TP_REQUIRE(choices);
    double count = 0, value = initial;
    for (const char *const *choice = choices; *choice; choice++)
        count++;
    tp_control_state state = {.type = TP_CONTROL_CHOICE, .high = count - 1, .value = initial};
    TP_TRY(read_widget(controls, name, state, choices, &value));
    *index = value < count ? (uint32_t)value : 0; /* a declaration that was ignored may have had fewer */
    return TP_OK;
}
