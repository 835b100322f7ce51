#include "feed/controls/table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void tp_controls_init(tp_controls *self)
{
    pthread_mutex_init(&self->mutex, NULL);
    tp_cond_init(&self->news);
}

void tp_control_clear(tp_control *control)
{
    free(control->texts);
    free(control->camera);
    free(control->events);
    *control = (tp_control){.state.slot = control->state.slot};
}

void tp_controls_finish(tp_controls *self)
{
    for (uint32_t i = 0; i < self->count; i++) {
        tp_control_clear(self->all[i]);
        free(self->all[i]);
    }
    free(self->all);
    pthread_cond_destroy(&self->news);
    pthread_mutex_destroy(&self->mutex);
}

tp_status tp_controls_enter(tp_controls *controls, const char *name)
{
    TP_REQUIRE(controls);
    TP_REQUIRE(name);
    if (controls->forked)
        return tp_fail(TP_ERROR_STATE, "the controls belong to the process that this one was forked from");
    tp_controls_lock(controls);
    return TP_OK;
}

tp_status tp_controls_leave(tp_controls *self, tp_status status)
{
    bool redraws = self->needs_redraw && self->redraw;
    self->needs_redraw = false;
    tp_controls_unlock(self);
    if (redraws)
        self->redraw(self->user);
    return status;
}

tp_control *tp_controls_find(const tp_controls *self, tp_control_type type, const char *name)
{
    uint64_t hash = tp_text_hash(name);
    for (uint32_t i = 0; i < self->count; i++) {
        tp_control *each = self->all[i];
        if (each->name_hash == hash && each->state.type == type && !each->origin.link && strcmp(each->name, name) == 0)
            return each;
    }
    return NULL;
}

tp_control *tp_controls_at(const tp_controls *self, uint64_t key)
{
    for (uint32_t i = 0; key && i < self->count; i++)
        if (self->all[i]->key == key)
            return self->all[i];
    return NULL;
}

/* `widgets` is the second half of the same block as `all`. */
tp_control *tp_controls_add(tp_controls *self)
{
    self->is_arranged = false;
    if (self->count == self->room) {
        uint32_t room = 2 * self->room + 16;
        tp_control **grown = reallocarray(self->all, room, 2 * sizeof(void *));
        if (!grown)
            return tp_fail(NULL, "there is no memory for another control");
        self->all = grown;
        self->widgets = grown + (self->room = room);
    }
    tp_control *added = tp_alloc(sizeof *added);
    if (added)
        self->all[self->count++] = added;
    return added;
}

void tp_controls_publish(tp_controls *self, tp_control *control)
{
    control->version = ++self->version;
}

/* Finds or adds a slot that is free. */
static tp_status take_slot(tp_controls *self, tp_control **out)
{
    uint32_t own = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        if (!(*out = self->all[i])->state.type)
            return TP_OK;
        own += !(*out)->origin.link;
    }
    if (own == TP_MAX_CONTROLS)
        return tp_fail(TP_ERROR_LIMIT, "a job has at most %d controls; remove some, or reuse their names",
                       TP_MAX_CONTROLS);
    if (!(*out = tp_controls_add(self)))
        return TP_ERROR_MEMORY;
    (*out)->state.slot = own;
    return TP_OK;
}

static bool has_texts(const tp_control *control, const char *const *texts)
{
    size_t at = 0;
    for (; texts && *texts; at += strlen(*texts++) + 1)
        if (at == control->text_bytes || strcmp(control->texts + at, *texts) != 0)
            return false;
    return at == control->text_bytes;
}

static tp_status join_texts(const char *const *texts, tp_control *into)
{
    for (const char *const *text = texts; text && *text; text++)
        if ((into->text_bytes += strlen(*text) + 1) > TP_MAX_CHOICE_BYTES)
            return tp_fail(TP_ERROR_LIMIT, "its texts have over %d bytes", TP_MAX_CHOICE_BYTES);
    if (into->text_bytes && !(into->texts = tp_alloc(into->text_bytes)))
        return TP_ERROR_MEMORY;
    for (char *end = into->texts; end && *texts; texts++)
        end = stpcpy(end, *texts) + 1;
    return TP_OK;
}

/* Keeps what a user has done to a control, as far as its new declaration allows. Returns false if nothing is left. */
static bool keep_input(const tp_control *old, tp_control *new)
{
    tp_control_state *state = &new->state;
    double value = fmin(fmax(old->state.value, state->low), state->high);
    if (state->type == TP_CONTROL_CHOICE && new->texts != old->texts)
        value = tp_control_find_text(new, tp_change_to(old, old->state.value).text_hash, (uint32_t)old->state.value);
    if (state->type == TP_CONTROL_CHOICE && value < 0)
        return false;
    state->value = state->flags & TP_SLIDER_INTEGER ? round(value) : value;
    state->pose = old->state.pose;
    return true;
}

/* Gives a control the state and the texts of a declaration that has been checked. */
static void update(tp_controls *self, tp_control *control, tp_control *declared)
{
    declared->state.id = control->state.id;
    declared->state.slot = control->state.slot;
    control->is_touched = control->is_touched && keep_input(control, declared);
    bool has_new_texts = declared->texts != control->texts;
    if (!has_new_texts && memcmp((char *)&control->state, (char *)&declared->state, sizeof control->state) == 0)
        return;
    if (has_new_texts)
        free(control->texts);
    control->state = declared->state;
    control->texts = declared->texts;
    control->text_bytes = declared->text_bytes;
    self->needs_redraw |= has_new_texts || tp_control_is_widget(control->state.type);
    tp_controls_publish(self, control);
}

/* Makes *control a new control. */
static tp_status start(tp_controls *self, const char *name, tp_control_type type, tp_control **control)
{
    size_t length = strnlen(name, TP_MAX_NAME + 1);
    if (length > TP_MAX_NAME || (!length && tp_control_is_widget(type)))
        return tp_fail(length ? TP_ERROR_LIMIT : TP_ERROR_INVALID, "its name must be from 1 to %d bytes long",
                       TP_MAX_NAME);
    TP_TRY(take_slot(self, control));
    tp_control_clear(*control);
    memcpy((*control)->name, name, length + 1);
    (*control)->name_hash = tp_text_hash(name);
    (*control)->state.id = (*control)->key = ++self->last_key;
    self->is_arranged = false;
    self->needs_redraw = true;
    return TP_OK;
}

tp_status tp_controls_declare(tp_controls *self, const char *name, const tp_control_state *state,
                              const char *const *texts, tp_control **out)
{
    tp_control *control = tp_controls_find(self, state->type, name), declared = {*state};
    bool exists = control, same_texts = exists && has_texts(control, texts);
    if (same_texts) {
        declared.texts = control->texts;
        declared.text_bytes = control->text_bytes;
    }
    tp_status status = same_texts ? TP_OK : join_texts(texts, &declared);
    if (status == TP_OK)
        status = tp_control_check(state, declared.texts, declared.text_bytes);
    if (status == TP_OK && !exists)
        status = start(self, name, state->type, &control);
    *out = control;
    if (status == TP_OK) {
        update(self, control, &declared);
        return TP_OK;
    }
    if (!same_texts)
        free(declared.texts);
    if (!exists)
        return tp_fail(status, "the %s \"%.64s\": %s", tp_control_type_name(state->type), name, tp_last_error());
    tp_warn_once(name, "the control stays as it was", tp_last_error());
    return TP_OK;
}

const tp_control *tp_controls_after(const tp_controls *self, uint64_t version)
{
    const tp_control *next = NULL;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->all[i]->version > version && (!next || self->all[i]->version < next->version))
            next = self->all[i];
    return next;
}

tp_status tp_controls_remove(tp_controls *controls, const char *name)
{
    TP_ENTER();
    TP_TRY(tp_controls_enter(controls, ""));
    for (uint32_t i = 0; i < controls->count; i++) {
        tp_control *each = controls->all[i];
        if (!each->state.type || each->origin.link || (name && strcmp(each->name, name) != 0))
            continue;
        tp_control_clear(each);
        tp_controls_publish(controls, each);
        controls->is_arranged = false;
        controls->needs_redraw = true;
    }
    return tp_controls_leave(controls, TP_OK);
}
