/* Widgets' values as users read and type them. */
#include "feed/controls/control.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *tp_control_type_name(tp_control_type type)
{
    return (const char *[]){"control", "slider", "checkbox", "choice", "button", "camera", "pane"}[type];
}

void tp_list_append(char *list, size_t size, const char *item)
{
    size_t length = strlen(list);
    if ((size_t)snprintf(list + length, size - length, "%s%s", length ? ", " : "", item) >= size - length)
        memcpy(list + size - sizeof "...", "...", sizeof "...");
}

void tp_control_print_value(const tp_control *self, char *text, size_t size)
{
    double value = self->state.value;
    if (self->state.type == TP_CONTROL_SLIDER)
        snprintf(text, size, self->state.flags & TP_SLIDER_INTEGER ? "%.0f" : "%.15g", value);
    else if (self->state.type == TP_CONTROL_CHOICE)
        snprintf(text, size, "%s", tp_control_text(self, (uint32_t)value));
    else
        snprintf(text, size, "%s", self->state.type == TP_CONTROL_BUTTON ? "" : value != 0 ? "true" : "false");
}

void tp_control_print_range(const tp_control *self, char *text, size_t size)
{
    const tp_control_state *state = &self->state;
    *text = '\0';
    if (state->type == TP_CONTROL_SLIDER)
        snprintf(text, size, state->flags & TP_SLIDER_INTEGER ? "whole numbers from %.0f to %.0f" : "%.15g to %.15g",
                 state->low, state->high);
    else if (state->type != TP_CONTROL_CHOICE)
        snprintf(text, size, "%s", state->type == TP_CONTROL_BUTTON ? "no value" : "true or false");
    for (size_t at = 0; state->type == TP_CONTROL_CHOICE && at < self->text_bytes; at += strlen(self->texts + at) + 1)
        tp_list_append(text, size, self->texts + at);
}

/* NaN unless all of the text is a number. The decimal sign is a point, whatever locale the program has set. */
static double read_number(const char *text)
{
    char *end = NULL;
    locale_t c = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    double number = c ? strtod_l(text, &end, c) : NAN;
    if (c)
        freelocale(c);
    return end && end != text && !*end ? number : NAN;
}

static double read_boolean(const char *text)
{
    static const char *const words[] = {"false", "true", "off", "on", "no", "yes", "0", "1"};
    for (size_t i = 0; i < TP_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return (double)(i % 2);
    return NAN;
}

static double read_value(const tp_control *self, const char *text)
{
    if (!text || self->state.type == TP_CONTROL_BUTTON)
        return !text && self->state.type == TP_CONTROL_BUTTON ? 0 : NAN;
    if (self->state.type == TP_CONTROL_CHOICE)
        return tp_control_find_text(self, tp_text_hash(text), 0);
    if (self->state.type == TP_CONTROL_CHECKBOX)
        return read_boolean(text);
    /* A bound of 0.1 that came as a float is a little off the 0.1 that a user types. */
    double number = read_number(text), nearest = fmin(fmax(number, self->state.low), self->state.high);
    bool is_bound = !(self->state.flags & TP_SLIDER_INTEGER) && fabs(number) <= FLT_MAX && (float)number == nearest;
    return is_bound && (number < self->state.low || number > self->state.high) ? nearest : number;
}

tp_status tp_control_parse(const tp_control *self, const char *text, tp_change *change)
{
    tp_control trial = *self;
    char range[280];
    *change = tp_change_to(self, read_value(self, text));
    if (tp_control_change(&trial, change) == TP_OK)
        return TP_OK;
    tp_control_print_range(self, range, sizeof range);
    return tp_fail(TP_ERROR_INVALID, "the %s \"%s\" takes %s%s%.40s%s", tp_control_type_name(self->state.type),
                   self->name, range, text ? ", and not \"" : "; give a value", text ? text : "", text ? "\"" : "");
}
