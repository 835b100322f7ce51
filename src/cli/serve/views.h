/* The tabs' views. Each has a viewer of its own, and a name that its tab has made up. Any thread may make a request. */
#pragma once

#include "reply.h"

#include <pthread.h>
#include <stdatomic.h>
#include <tensorpane/viewer.h>

enum { MAX_VIEWS = 16, MAX_VIEW_NAME = 32, MAX_VIEW_SIDE = 8192, MAX_VIEW_PIXELS = 4096 * 4096 };

typedef struct view view;

typedef struct view_size {
    uint32_t width, height;
    float scale;
} view_size;

typedef struct view_table {
    tp_viewer_desc tabs; /* of each view's viewer */
    atomic_bool saving;  /* a run takes twice the memory of all frames, so one is made at a time */

    pthread_mutex_t mutex; /* guards what follows, and the parts of each view that say so */
    pthread_cond_t changed;
    view *views[MAX_VIEWS];
    const char *end_reason; /* NULL until views_end */
    double ended_at;
} view_table;

void views_init(view_table *table, const tp_viewer_desc *tabs);

/* Lets visible tabs fetch their last picture and then the reason, and closes every view. */
void views_end(view_table *table, const char *reason);

/* After views_end, once no request is left. */
void views_finish(view_table *table);

/* Whether a tab has asked for a patch just now. */
bool views_any_visible(view_table *table);

/* Makes the view, or keeps its zoom and look if it exists. Its patches start afresh, with the number in the reply. */
reply views_open(view_table *table, const char *name, view_size size);
reply views_close(view_table *table, const char *name);

/* Waits for the patch before this one to be sent, and then up to a second for a change. `drawn` is the patch that the
 * tab has just drawn, or 0. */
reply views_patch(view_table *table, const char *name, uint64_t number, uint64_t drawn);

reply views_input(view_table *table, const char *name, char *text);
reply views_screenshot(view_table *table, const char *name);

/* Every pane, as an .npz. */
reply views_run(view_table *table, const char *name);
