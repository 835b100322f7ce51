/* What is one viewer's own: its window, and what its user has done to the panes. */
#pragma once

#include "picture/tiling/screen.h"
#include "viewer/scene/panes.h"
#include "viewer/scene/widgets.h"

typedef enum tp_range_mode {
    TP_RANGE_AUTO,
    TP_RANGE_HOLD,
    TP_RANGE_PER_TILE,
    TP_RANGE_SYMMETRIC, /* this and the rest each stand for a tp_scale */
    TP_RANGE_LOG,
    TP_RANGE_MINMAX,
    TP_RANGE_ROBUST,
    TP_RANGE_MODES
} tp_range_mode;

/* The user's changes to the look that each frame's own options give it. Zero changes nothing. */
typedef struct tp_user_look {
    tp_colormap colormap;    /* stands in for the frame's own, unless it is 0 */
    uint32_t colormap_steps; /* on from that */
    tp_range_mode range;
    float exposure;
    uint32_t channel; /* from 1; 0: all */
    bool no_layers;
    bool log_plots;
} tp_user_look;

static inline bool tp_look_has_colormap(const tp_user_look *look)
{
    return look->colormap || look->colormap_steps;
}

static inline tp_colormap tp_look_colormap(const tp_user_look *look, const tp_tiling *tiling)
{
    return tp_colormap_after(look->colormap ? look->colormap : tiling->options.colormap, look->colormap_steps);
}

/* Whether one channel is on show, through a colour map. */
static inline bool tp_look_is_mapped(const tp_user_look *look, const tp_tiling *tiling)
{
    return tiling->channels == 1 || (look->channel && look->channel <= tiling->channels);
}

/* toolbar.c. The first also gives "_r" or "". The second takes a tiling of NULL. */
const char *tp_look_colormap_name(const tp_user_look *look, const tp_tiling *tiling, const char **suffix);
const char *tp_range_name(tp_range_mode range, const tp_tiling *tiling);

/* The zoom and pan. Pictures share the first two, each in proportion to its own size, and curves share the third. */
typedef struct tp_navigation {
    double extent;    /* of the picture's longer side, in pixels; 0: fit the pane */
    double centre[2]; /* the point in the middle of the pane, from 0 to 1 */
    double steps[2];  /* at a plot's edges; if they are equal it shows all */
} tp_navigation;

/* What the user has done to one pane alone. Zero is nothing. */
typedef struct tp_pane_state {
    bool own_look, own_navigation; /* the next two then stand in for the viewer's */
    tp_user_look look;
    tp_navigation navigation;
    uint32_t moved; /* a bit for each entry of `index` that stands in for the frame's own */
    int64_t index[TP_MAX_STEPPED_AXES];
    uint32_t entry;        /* that the keys move */
    uint32_t enlarged;     /* 1 + the cell whose tile is shown alone; or 0 */
    uint64_t sized_camera; /* the key of the camera that has been told the pane's size; or 0 */
    tp_size camera_size;
    /* What a pause shows in place of the table's content; or NULL. Only the drawing thread writes it. */
    const tp_pane_content *frozen;
} tp_pane_state;

typedef struct tp_view_state {
    tp_window_state window;
    uint32_t flags; /* TP_VIEWER_* */
    tp_user_look look;
    tp_navigation navigation;
    bool paused, help, recording, closed;
    bool has_cursor;
    double cursor[2];
    uint32_t page;
    uint32_t filling; /* 1 + the pane that fills the window; or 0 */
    tp_widget_state widgets;
    uint64_t input_at;    /* of the last event */
    tp_pane_state *panes; /* one for each entry of the table */

    /* What the user has asked for, until another part of the viewer does it. */
    bool wants_screenshot, toggles_full_screen, seeks_nan, seeks_fraction;
    int32_t seeks_by;
    double fraction; /* of the way through the history */
} tp_view_state;

static inline const tp_pane_content *tp_content_on_show(const tp_pane_table *table, const tp_view_state *state,
                                                        uint32_t id)
{
    return state->panes[id].frozen ? state->panes[id].frozen : &table->panes[id].content;
}

/* Whether an event has come in the last second. */
static inline bool tp_view_has_input(const tp_view_state *state)
{
    return tp_is_within(state->input_at, 1000);
}

static inline bool tp_size_equal(tp_size a, tp_size b)
{
    return a.width == b.width && a.height == b.height;
}
