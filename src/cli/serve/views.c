#include "views.h"
#include "budget.h"
#include "cli.h"
#include "input.h"
#include "run.h"
#include "stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SLICE_MS = 100,      /* how often a request that waits for an image checks that it is still wanted */
    POLL_SECONDS = 1,    /* a request that finds no change is answered after this long */
    TURN_SECONDS = 8,    /* the longest wait for the request before; at --fps 0.2 that takes five */
    VISIBLE_SECONDS = 1, /* since its last request, while a tab counts as visible */
    EVICT_SECONDS = 5,   /* since its last request, before a new tab may take a view's place */
    REFINE_SECONDS = 2,  /* after the end, for making the last picture lossless */
    LINGER_SECONDS = 3,  /* after the end, for all that tabs have left to fetch */
};

static const double LAST_FRAME_SECONDS = 0.3; /* after the end, for a job's last frame to arrive */

struct view {
    char name[MAX_VIEW_NAME + 1];
    tp_viewer *viewer;
    pthread_mutex_t input_mutex; /* held to send the viewer events, and to resize it */
    patch_stream stream;         /* belongs to the request that has set `busy` */

    /* The table's mutex guards what follows. */
    int requests;   /* in progress. The last one destroys a view that is closed. */
    double seen_at; /* when a request last ended */
    bool closed, busy;
    bool reopened; /* the stream has yet to be reset, and the viewer given `size` */
    view_size size;
    uint64_t next; /* the number of the next patch */
    link_budget budget;
};

void views_init(view_table *self, const tp_viewer_desc *tabs)
{
    *self = (view_table){*tabs, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &attributes);
    pthread_condattr_destroy(&attributes);
}

void views_finish(view_table *self)
{
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->mutex);
}

/* From here to views_end, each function is called with the table's mutex held. */

static void wait_for_change(view_table *self)
{
    double until = cli_seconds() + SLICE_MS / 1000.0;
    struct timespec deadline = {(time_t)until, (long)(1e9 * (until - (double)(time_t)until))};
    pthread_cond_timedwait(&self->changed, &self->mutex, &deadline);
}

static reply create_view(view_table *self, const char *name, view_size size, view **out)
{
    view *made = calloc(1, sizeof *made);
    if (!made)
        return reply_out_of_memory();
    pthread_mutex_lock(&cli_panes_mutex);
    tp_status status = tp_viewer_create(&self->tabs, &made->viewer);
    pthread_mutex_unlock(&cli_panes_mutex);
    if (status != TP_OK) {
        free(made);
        return reply_text(HTTP_FAILED, "The view cannot be made: %s.", tp_last_error());
    }
    tp_viewer_resize(made->viewer, size.width, size.height, size.scale); /* input may come before the first patch */
    snprintf(made->name, sizeof made->name, "%s", name);
    pthread_mutex_init(&made->input_mutex, NULL);
    stream_init(&made->stream, made->viewer);
    *out = made;
    return (reply){HTTP_OK};
}

static void destroy_if_unused(view_table *self, view *tab)
{
    if (!tab->closed || tab->requests)
        return;
    pthread_mutex_lock(&cli_panes_mutex);
    tp_viewer_destroy(tab->viewer);
    pthread_mutex_unlock(&cli_panes_mutex);
    stream_finish(&tab->stream);
    pthread_mutex_destroy(&tab->input_mutex);
    free(tab);
}

/* Accepts NULL, and an empty slot. */
static void close_slot(view_table *self, view **slot)
{
    view *tab = slot ? *slot : NULL;
    if (!tab)
        return;
    *slot = NULL;
    tab->closed = true;
    pthread_cond_broadcast(&self->changed);
    destroy_if_unused(self, tab);
}

static view **find_slot(view_table *self, const char *name)
{
    for (view **slot = self->views; slot < self->views + MAX_VIEWS; slot++)
        if (*slot && strcmp((*slot)->name, name) == 0)
            return slot;
    return NULL;
}

static double idle_seconds(const view *tab)
{
    return tab->requests ? 0 : cli_seconds() - tab->seen_at;
}

/* An empty slot. If there is none, it closes the view that has been idle the longest, or else returns NULL. */
static view **make_room(view_table *self)
{
    view **idlest = self->views;
    for (view **slot = self->views; slot < self->views + MAX_VIEWS; slot++) {
        if (!*slot)
            return slot;
        if (idle_seconds(*slot) > idle_seconds(*idlest))
            idlest = slot;
    }
    if (idle_seconds(*idlest) < EVICT_SECONDS)
        return NULL;
    close_slot(self, idlest);
    return idlest;
}

static bool any_visible(const view_table *self)
{
    for (size_t i = 0; i < MAX_VIEWS; i++)
        if (self->views[i] && idle_seconds(self->views[i]) < VISIBLE_SECONDS)
            return true;
    return false;
}

static reply open_view(view_table *self, const char *name, view_size size)
{
    if (self->end_reason)
        return reply_text(HTTP_GONE, "%s", self->end_reason);
    view **slot = find_slot(self, name);
    if (!slot && !(slot = make_room(self)))
        return reply_text(HTTP_BUSY, "%d tabs are watching, which is the limit. Close or hide one.", MAX_VIEWS);
    reply made = *slot ? (reply){HTTP_OK} : create_view(self, name, size, slot);
    view *tab = *slot;
    if (!tab)
        return made;
    tab->size = size;
    tab->reopened = true;
    tab->seen_at = cli_seconds();
    tab->next += IN_FLIGHT; /* past any request that is waiting, or on its way */
    budget_init(&tab->budget);
    budget_note_sent(&tab->budget, tab->next - 1, 0);
    pthread_cond_broadcast(&self->changed);
    return reply_text(HTTP_OK, "%" PRIu64, tab->next);
}

/* Returns NULL if there is no such view. Otherwise the view lives until end_request. */
static view *begin_request(view_table *self, const char *name)
{
    view **slot = find_slot(self, name);
    if (slot)
        (*slot)->requests++;
    return slot ? *slot : NULL;
}

static void end_request(view_table *self, view *tab)
{
    if (!tab)
        return;
    tab->requests--;
    tab->seen_at = cli_seconds();
    destroy_if_unused(self, tab);
}

static reply refuse_stale(const view_table *self)
{
    return self->end_reason ? reply_text(HTTP_GONE, "%s", self->end_reason)
                            : reply_text(HTTP_CONFLICT, "The view is closed, or is at another patch. Open it again.");
}

/* Unlocks the mutex while it waits for an image and encodes it. */
static reply try_patch(view_table *self, view *tab)
{
    double budget = tab->budget.bytes, since_end = self->end_reason ? cli_seconds() - self->ended_at : 0;
    view_size size = tab->size;
    bool reopened = tab->reopened, finishing = since_end > LAST_FRAME_SECONDS;
    tab->reopened = false;
    if (since_end > REFINE_SECONDS)
        return refuse_stale(self);
    pthread_mutex_unlock(&self->mutex);
    if (reopened) {
        pthread_mutex_lock(&tab->input_mutex);
        tp_viewer_resize(tab->viewer, size.width, size.height, size.scale); /* views_open has checked the size */
        pthread_mutex_unlock(&tab->input_mutex);
        stream_reset(&tab->stream, size.width, size.height);
    }
    reply patch = finishing ? stream_refine(&tab->stream, budget) : stream_next(&tab->stream, budget, SLICE_MS);
    pthread_mutex_lock(&self->mutex);
    return finishing && patch.status == HTTP_NO_CONTENT ? refuse_stale(self) : patch;
}

/* Returns false if that patch is not the view's next, and will not be. */
static bool wait_for_turn(view_table *self, view *tab, uint64_t number)
{
    double deadline = cli_seconds() + TURN_SECONDS;
    while (!tab->closed && number - tab->next < IN_FLIGHT && cli_seconds() < deadline) {
        if (number == tab->next && !tab->busy)
            return true;
        wait_for_change(self);
    }
    return false;
}

static reply make_patch(view_table *self, view *tab, uint64_t number, uint64_t drawn)
{
    budget_note_acknowledged(&tab->budget, drawn);
    if (!wait_for_turn(self, tab, number))
        return refuse_stale(self);
    tab->busy = true;
    reply patch = {HTTP_NO_CONTENT};
    double deadline = cli_seconds() + POLL_SECONDS;
    while (patch.status == HTTP_NO_CONTENT && number == tab->next && !tab->closed && cli_seconds() < deadline)
        patch = try_patch(self, tab);
    tab->busy = false;
    pthread_cond_broadcast(&self->changed);
    if (number != tab->next || tab->closed) {
        free(patch.body);
        return refuse_stale(self);
    }
    budget_note_sent(&tab->budget, tab->next++, patch.bytes);
    return patch;
}

void views_end(view_table *self, const char *reason)
{
    pthread_mutex_lock(&self->mutex);
    self->end_reason = reason;
    self->ended_at = cli_seconds();
    while (any_visible(self) && cli_seconds() < self->ended_at + LINGER_SECONDS)
        wait_for_change(self);
    for (size_t i = 0; i < MAX_VIEWS; i++)
        close_slot(self, &self->views[i]);
    pthread_mutex_unlock(&self->mutex);
}

bool views_any_visible(view_table *self)
{
    pthread_mutex_lock(&self->mutex);
    bool any = any_visible(self);
    pthread_mutex_unlock(&self->mutex);
    return any;
}

reply views_open(view_table *self, const char *name, view_size size)
{
    if (!size.width || !size.height || size.width > MAX_VIEW_SIDE || size.height > MAX_VIEW_SIDE ||
        size.width * size.height > MAX_VIEW_PIXELS)
        return reply_text(HTTP_BAD_REQUEST, "The view would be %ux%u; the limits are 1 to %d a side, and %d pixels.",
                          size.width, size.height, MAX_VIEW_SIDE, MAX_VIEW_PIXELS);
    if (!(size.scale >= 0.25f && size.scale <= 8))
        return reply_text(HTTP_BAD_REQUEST, "The scale is %g; it must be from 0.25 to 8.", size.scale);
    pthread_mutex_lock(&self->mutex);
    reply opened = open_view(self, name, size);
    pthread_mutex_unlock(&self->mutex);
    return opened;
}

reply views_close(view_table *self, const char *name)
{
    pthread_mutex_lock(&self->mutex);
    close_slot(self, find_slot(self, name));
    pthread_mutex_unlock(&self->mutex);
    return (reply){HTTP_NO_CONTENT};
}

reply views_patch(view_table *self, const char *name, uint64_t number, uint64_t drawn)
{
    pthread_mutex_lock(&self->mutex);
    view *tab = begin_request(self, name);
    reply patch = tab ? make_patch(self, tab, number, drawn) : refuse_stale(self);
    end_request(self, tab);
    pthread_mutex_unlock(&self->mutex);
    return patch;
}

/* Runs an action on the view of that name, without the table's mutex. */
static reply act_on(view_table *self, const char *name, reply (*action)(view *tab, char *text), char *text)
{
    pthread_mutex_lock(&self->mutex);
    view *tab = begin_request(self, name);
    pthread_mutex_unlock(&self->mutex);
    reply result = tab ? action(tab, text) : (reply){0};
    pthread_mutex_lock(&self->mutex);
    result = tab ? result : refuse_stale(self);
    end_request(self, tab);
    pthread_mutex_unlock(&self->mutex);
    return result;
}

static reply apply_input(view *tab, char *text)
{
    pthread_mutex_lock(&tab->input_mutex);
    reply result = input_apply(tab->viewer, text);
    pthread_mutex_unlock(&tab->input_mutex);
    return result;
}

static reply take_screenshot(view *tab, char *text)
{
    return stream_screenshot(&tab->stream);
}

static reply encode_run(view *tab, char *text)
{
    tp_snapshot *snapshot;
    if (tp_viewer_snapshot(tab->viewer, &snapshot) != TP_OK)
        return reply_text(HTTP_FAILED, "The run cannot be saved: %s.", tp_last_error());
    char *body = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&body, &bytes);
    bool written = file && run_write(snapshot, file);
    written = file && fclose(file) == 0 && written && body;
    tp_snapshot_destroy(snapshot);
    if (!written)
        free(body);
    return written ? (reply){HTTP_OK, "application/zip", body, bytes} : reply_out_of_memory();
}

reply views_run(view_table *self, const char *name)
{
    if (atomic_exchange(&self->saving, true))
        return reply_text(HTTP_BUSY, "The run is being saved already. Try again in a moment.");
    reply result = act_on(self, name, encode_run, NULL);
    atomic_store(&self->saving, false);
    return result;
}

reply views_input(view_table *self, const char *name, char *text)
{
    return act_on(self, name, apply_input, text);
}

reply views_screenshot(view_table *self, const char *name)
{
    return act_on(self, name, take_screenshot, NULL);
}
