/* A watcher's copies of its jobs' controls, and their order in a panel. */
#include "feed/controls/table.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MIRRORED = 8192 };

static void remove_at(tp_controls *self, uint32_t index)
{
    tp_control_clear(self->all[index]);
    free(self->all[index]);
    self->all[index] = self->all[--self->count];
    self->is_arranged = false;
    self->needs_redraw = true;
}

/* Finds the copy of a job's control, and removes that of the control which had its slot before. */
static tp_control *find_copy(tp_controls *self, const void *link, const tp_control_state *theirs)
{
    for (uint32_t i = 0; i < self->count; i++) {
        tp_control *each = self->all[i];
        if (each->origin.link != link || each->state.slot != theirs->slot)
            continue;
        if (each->state.id == theirs->id && each->state.type == theirs->type)
            return each;
        remove_at(self, i);
        break;
    }
    return NULL;
}

static tp_status add_copy(tp_controls *self, const tp_origin *origin, const tp_control *theirs, tp_control **out)
{
    if (self->count >= MAX_MIRRORED)
        return tp_fail(TP_ERROR_LIMIT, "a watcher has at most %d controls; choose a job or a rank", MAX_MIRRORED);
    if (!(*out = tp_controls_add(self)))
        return TP_ERROR_MEMORY;
    **out = (tp_control){.name_hash = tp_text_hash(theirs->name), .key = ++self->last_key, .origin = *origin};
    memcpy((*out)->name, theirs->name, sizeof theirs->name);
    self->needs_redraw = true;
    return TP_OK;
}

static tp_status mirror(tp_controls *self, const tp_origin *origin, const tp_control *theirs, uint64_t taken,
                        uint64_t refused)
{
    tp_control *copy = find_copy(self, origin->link, &theirs->state);
    if (!theirs->state.type)
        return TP_OK;
    char *texts = theirs->text_bytes ? tp_alloc(theirs->text_bytes) : NULL;
    if (texts)
        memcpy(texts, theirs->texts, theirs->text_bytes);
    else if (theirs->text_bytes)
        return TP_ERROR_MEMORY;
    if (!copy)
        TP_TRY_OR(add_copy(self, origin, theirs, &copy), free(texts));

    /* While changes are on their way, a slider that took the job's word would jump back under the cursor. */
    tp_change own = tp_change_to(copy, copy->state.value);
    own.flags = TP_CHANGE_POSE;
    own.pose = copy->state.pose;
    own.size = (tp_size){1, 1};
    self->needs_redraw |= tp_control_is_widget(theirs->state.type) || copy->text_bytes != theirs->text_bytes;
    free(copy->texts);
    copy->texts = texts;
    copy->text_bytes = theirs->text_bytes;
    copy->state = theirs->state;
    copy->answered_serial = TP_MIN(taken, copy->sent_serial);
    copy->was_refused = refused && refused == copy->sent_serial;
    if (taken < copy->sent_serial)
        (void)tp_control_change(copy, &own); /* if it no longer fits, the job will refuse it too */
    return TP_OK;
}

tp_status tp_controls_mirror(tp_controls *self, const tp_origin *origin, const tp_control *theirs, uint64_t taken,
                             uint64_t refused)
{
    tp_controls_lock(self);
    return tp_controls_leave(self, mirror(self, origin, theirs, taken, refused));
}

void tp_controls_forget(tp_controls *self, const void *link)
{
    tp_controls_lock(self);
    for (uint32_t i = self->count; i-- > 0;)
        if (self->all[i]->origin.link == link)
            remove_at(self, i);
    tp_controls_leave(self, TP_OK);
}

/* Arranging ------------------------------------------------------------------------------------------------------ */

#define COMPARE(a, b)                                                                                                  \
    if ((a) != (b))                                                                                                    \
    return (a) < (b) ? -1 : 1

static int by_name_type_and_rank(const void *one, const void *other)
{
    const tp_control *a = *(tp_control *const *)one, *b = *(tp_control *const *)other;
    COMPARE(a->name_hash, b->name_hash);
    COMPARE(a->state.type, b->state.type);
    COMPARE(a->origin.rank, b->origin.rank);
    return 0;
}

static int by_job_and_age(const void *one, const void *other)
{
    const tp_control *a = *(tp_control *const *)one, *b = *(tp_control *const *)other;
    COMPARE(a->origin.rank, b->origin.rank);
    COMPARE(strverscmp(a->origin.host, b->origin.host), 0);
    COMPARE(a->origin.pid, b->origin.pid);
    COMPARE(a->origin.serial, b->origin.serial);
    COMPARE(a->state.id, b->state.id);
    return 0;
}

void tp_controls_sort_by_job(tp_control **controls, uint32_t count)
{
    if (count)
        qsort(controls, count, sizeof(void *), by_job_and_age);
}

static bool are_alike(const tp_control *a, const tp_control *b)
{
    return a->name_hash == b->name_hash && a->state.type == b->state.type;
}

/* Widgets that are alike are one run's only if their ranks all differ. Two runs must never be steered as one. */
static bool are_one_runs(tp_control *const *widgets, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!widgets[i]->origin.link || widgets[i]->origin.rank < 0 ||
            (i && widgets[i]->origin.rank == widgets[i - 1]->origin.rank))
            return false;
    return true;
}

/* Gives each widget its leader, and moves the leaders to the front. Returns their number. */
static uint32_t choose_leaders(tp_control **widgets, uint32_t count)
{
    uint32_t leaders = 0;
    qsort(widgets, count, sizeof(void *), by_name_type_and_rank);
    for (uint32_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && are_alike(widgets[end], widgets[first]);)
            end++;
        uint64_t shared = are_one_runs(widgets + first, end - first) ? widgets[first]->key : 0;
        for (uint32_t i = first; i < end; i++)
            if ((widgets[i]->leader = shared ? shared : widgets[i]->key) == widgets[i]->key)
                widgets[leaders++] = widgets[i];
    }
    return leaders;
}

static bool has_stem(const tp_control *widget, const char *stem, size_t length)
{
    return strncmp(widget->name, stem, length) == 0 && !strchr(widget->name + length, '/');
}

/* Within each job, the names with no slash come first, and then each heading's in the order of its first. */
static void gather_headings(tp_control **widgets, uint32_t count)
{
    for (uint32_t placed = 0, serial = UINT32_MAX; placed < count;) {
        const char *stem = widgets[placed]->name, *slash = strrchr(stem, '/');
        size_t length = serial == widgets[placed]->origin.serial && slash ? (size_t)(slash + 1 - stem) : 0;
        serial = widgets[placed]->origin.serial;
        for (uint32_t i = placed; i < count && widgets[i]->origin.serial == serial; i++) {
            tp_control *widget = widgets[i];
            if (!has_stem(widget, stem, length))
                continue;
            memmove(widgets + placed + 1, widgets + placed, (i - placed) * sizeof(void *));
            widgets[placed++] = widget;
        }
    }
}

void tp_controls_arrange(tp_controls *self)
{
    if (self->is_arranged)
        return;
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->count; i++)
        if (tp_control_is_widget(self->all[i]->state.type))
            self->widgets[count++] = self->all[i];
    count = count ? choose_leaders(self->widgets, count) : 0;
    tp_controls_sort_by_job(self->widgets, count);
    gather_headings(self->widgets, count);
    self->widget_count = count;
    self->has_several_jobs = count && self->widgets[0]->origin.serial != self->widgets[count - 1]->origin.serial;
    self->is_arranged = true;
}

/* Steering ------------------------------------------------------------------------------------------------------- */

static tp_status steer_one(tp_controls *self, tp_control *control, tp_change change)
{
    if (!control->origin.link)
        return tp_controls_accept(self, control, &change);
    tp_control changed = *control;
    TP_TRY(tp_control_change(&changed, &change));
    change.id = control->state.id;
    change.serial = changed.sent_serial = ++self->last_serial;
    if (self->send(control->origin.link, &change))
        *control = changed;
    return TP_OK;
}

tp_status tp_controls_steer(tp_controls *self, tp_control *control, tp_change change)
{
    tp_controls_arrange(self);
    TP_TRY(steer_one(self, control, change));
    tp_status status = TP_OK;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->all[i] != control && self->all[i]->leader == control->key &&
            steer_one(self, self->all[i], change) != TP_OK)
            status = tp_fail(TP_ERROR_INVALID, "rank %d does not take that value", self->all[i]->origin.rank);
    return status;
}
