#include "feed/controls/control.h"

#include <math.h>
#include <string.h>

static const double MAX_INTEGER = 0x1p53, MAX_BOUND = 1e300;

/* The text after that one, or the first if that is NULL; NULL after the last. */
static const char *next_text(const tp_control *self, const char *text)
{
    size_t offset = text ? (size_t)(text - self->texts) + strlen(text) + 1 : 0;
    return offset < self->text_bytes ? self->texts + offset : NULL;
}

const char *tp_control_text(const tp_control *self, uint32_t index)
{
    const char *text = next_text(self, NULL);
    while (text && index--)
        text = next_text(self, text);
    return text;
}

uint64_t tp_text_hash(const char *text)
{
    return tp_hash(text, strlen(text));
}

int tp_control_find_text(const tp_control *self, uint64_t hash, uint32_t guess)
{
    int found = -1, index = 0;
    for (const char *text = NULL; (text = next_text(self, text)); index++)
        if ((found < 0 || (uint32_t)index == guess) && tp_text_hash(text) == hash)
            found = index;
    return found;
}

static size_t covers(const char *name, const char *pane)
{
    size_t length = strlen(name);
    return strncmp(name, pane, length) == 0 && (!pane[length] || pane[length] == '/') ? 1 + length : 0;
}

size_t tp_control_covers(const tp_control *self, const char *pane)
{
    size_t best = covers(self->name, pane);
    for (const char *text = NULL; (text = next_text(self, text));)
        best = TP_MAX(best, covers(text, pane));
    return best;
}

static bool is_whole(double number)
{
    return number == floor(number) && fabs(number) <= MAX_INTEGER;
}

static tp_status check_slider(const tp_control_state *state)
{
    if (state->flags & ~(uint32_t)(TP_SLIDER_INTEGER | TP_SLIDER_LOG))
        return tp_fail(TP_ERROR_INVALID, "its flags are %#x, which has unknown bits", state->flags);
    if (!(-MAX_BOUND <= state->low && state->low <= state->high && state->high <= MAX_BOUND))
        return tp_fail(TP_ERROR_INVALID, "its bounds are %g and %g; they must be within %g of 0, the lower one first",
                       state->low, state->high, MAX_BOUND);
    if (state->flags & TP_SLIDER_LOG && state->low < 1 / MAX_BOUND)
        return tp_fail(TP_ERROR_INVALID, "it is logarithmic, so its bounds must be above 0, and one is %g", state->low);
    if (state->flags & TP_SLIDER_INTEGER && !(is_whole(state->low) && is_whole(state->high)))
        return tp_fail(TP_ERROR_INVALID, "its bounds are %g and %g; they must be whole, and within 2^53 of 0",
                       state->low, state->high);
    return TP_OK;
}

static tp_status check_camera(const tp_control_state *state)
{
    const double *up = state->up;
    if (!(fabs(up[0] * up[0] + up[1] * up[1] + up[2] * up[2] - 1) < 1e-9))
        return tp_fail(TP_ERROR_INVALID, "its up axis must be finite");
    if (!tp_pose_is_valid(&state->pose) || !tp_pose_is_valid(&state->home))
        return tp_fail(TP_ERROR_INVALID, "its position and its target must be finite, and must differ");
    if (!(state->fov > 1e-6 && state->fov < 180))
        return tp_fail(TP_ERROR_INVALID, "its field of view is %g degrees; it must be between 0 and 180", state->fov);
    return TP_OK;
}

static bool takes_value(const tp_control_state *state, double value)
{
    bool is_float = state->type == TP_CONTROL_SLIDER && !(state->flags & TP_SLIDER_INTEGER);
    return value >= state->low && value <= state->high && (is_float || is_whole(value));
}

tp_status tp_control_check(const tp_control_state *state, const char *texts, size_t text_bytes)
{
    size_t text_count = 0;
    for (size_t i = 0; i < text_bytes; i++)
        text_count += !texts[i];
    if (state->type > TP_CONTROL_EVENTS || state->slot >= TP_MAX_CONTROLS || (text_bytes && texts[text_bytes - 1]))
        return tp_fail(TP_ERROR_INVALID, "its type, its slot or its texts are wrong");
    if (state->type == TP_CONTROL_CAMERA)
        return check_camera(state);
    if (state->type == TP_CONTROL_SLIDER)
        TP_TRY(check_slider(state));
    if (state->type == TP_CONTROL_CHOICE && !(text_count && state->low == 0 && state->high + 1 == (double)text_count))
        return tp_fail(TP_ERROR_INVALID, "it has no choices");
    if (state->type == TP_CONTROL_CHOICE && !takes_value(state, state->value))
        return tp_fail(TP_ERROR_INVALID, "its default is not among its choices");
    if (!takes_value(state, state->value))
        return tp_fail(TP_ERROR_INVALID, "its default is %g, which is not one of its values from %g to %g",
                       state->value, state->low, state->high);
    return TP_OK;
}

static tp_status change_camera(tp_control_state *state, const tp_change *change)
{
    tp_size size = change->size;
    if (!size.width || !size.height || size.width > TP_MAX_CAMERA_SIDE || size.height > TP_MAX_CAMERA_SIDE ||
        (change->flags & TP_CHANGE_POSE && !tp_pose_is_valid(&change->pose)))
        return tp_fail(TP_ERROR_INVALID, "the camera's size or its pose is out of range");
    if (change->flags & (TP_CHANGE_POSE | TP_CHANGE_RESET))
        state->pose = change->flags & TP_CHANGE_RESET ? state->home : change->pose;
    return TP_OK;
}

static tp_status check_event(const tp_control *self, const tp_pane_event *event)
{
    const uint32_t buttons = TP_BUTTON_LEFT | TP_BUTTON_RIGHT | TP_BUTTON_MIDDLE;
    const double numbers[] = {event->scroll, event->window_x, event->window_y, event->x, event->y};
    bool is_valid = event->type >= TP_EVENT_KEY_DOWN && event->type <= TP_EVENT_SCROLL && event->tile >= -1 &&
                    !((event->button | event->buttons) & ~buttons) && event->repeat <= 1 && !event->pane[TP_MAX_NAME] &&
                    tp_control_covers(self, event->pane);
    for (size_t i = 0; i < TP_COUNT(numbers); i++)
        is_valid &= isfinite(numbers[i]) != 0;
    return is_valid ? TP_OK : tp_fail(TP_ERROR_INVALID, "the event is malformed, or is of another pane");
}

tp_status tp_control_change(tp_control *self, const tp_change *change)
{
    tp_control_state *state = &self->state;
    double value = change->value;
    if (state->type == TP_CONTROL_CAMERA)
        return change_camera(state, change);
    if (state->type == TP_CONTROL_EVENTS)
        return check_event(self, &change->event);
    if (state->type == TP_CONTROL_CHOICE)
        value = tp_control_find_text(self, change->text_hash, takes_value(state, value) ? (uint32_t)value : 0);
    if (!takes_value(state, value))
        return tp_fail(TP_ERROR_INVALID, "the value is out of range");
    state->value = value;
    return TP_OK;
}

tp_change tp_change_to(const tp_control *self, double value)
{
    bool is_choice = self->state.type == TP_CONTROL_CHOICE && takes_value(&self->state, value);
    return (tp_change){.value = value,
                       .text_hash = is_choice ? tp_text_hash(tp_control_text(self, (uint32_t)value)) : 0};
}
