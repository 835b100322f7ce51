/* A scene is all that decides what one image looks like, as plain data. It is gathered from the table of panes and a
 * viewer's state, and then laid out. Nothing is copied back from it. The thread that handles input and the one that
 * draws each make their own, and so work out the same geometry. */
#pragma once

#include "picture/tiling/view.h"
#include "viewer/scene/view_state.h"

enum {
    TP_PLACES_ON_A_PAGE = 32,
    TP_LINE_PIXELS = 24, /* a line of text with its margins */
    TP_CHARACTER_PIXELS = 8,
};

/* The part of a table that is in a viewer's sight. */
typedef struct tp_page {
    uint32_t first, count, total; /* places */
    uint32_t begin, end;          /* entries of tp_pane_table.order */
} tp_page;

/* The points of one plot that are to be drawn: the first `count` of a series. */
typedef struct tp_plot_points {
    const tp_series *series;
    size_t count;
} tp_plot_points;

/* A pane that is in sight. The first of each place is its leader, and the other members follow it in the scene. */
typedef struct tp_scene_pane {
    uint32_t id;      /* its index in the table */
    uint32_t members; /* for a leader: how many panes its place has */
    tp_pane_label label;
    tp_pane_state state; /* with the look, the navigation and the index that apply to it, whether its own or not */
    bool has_frame;
    tp_tiling tiling;          /* with the slice or the tile on show. It always has its kind. */
    uint64_t camera, listener; /* the keys of its camera, and of the request for its events; or 0 */

    /* Only a scene that is to be drawn has these. */
    const tp_channel_frame *frame;
    tp_plot_points points;

    /* From tp_scene_lay_out, for a leader. A part that has no room has no height. */
    tp_box cell, header, picture, footer;
    tp_box body;    /* `picture`, and the margins for the names of its rows, columns and tiles */
    tp_box sliders; /* a row for each s axis */
    tp_box plot;    /* the part of `picture` that is inside a plot's axes */
    tp_view view;
    double extent[2], span[2]; /* the steps of all its plots, and those at its edges; each pair differs */
} tp_scene_pane;

static inline bool tp_pane_is_plot(const tp_scene_pane *pane)
{
    return pane->tiling.kind != TP_FRAME_PICTURE;
}

static inline bool tp_pane_has_picture(const tp_scene_pane *pane)
{
    return pane->has_frame && !tp_pane_is_plot(pane);
}

static inline bool tp_pane_moves_alone(const tp_scene_pane *pane)
{
    return pane->state.own_navigation || pane->camera || pane->tiling.kind == TP_FRAME_LINE;
}

/* Where a paused viewer is in the history, for the status line. */
typedef struct tp_history_status {
    bool browsing;   /* it shows kept frames: */
    uint64_t back;   /* so many before the newest */
    double fraction; /* of the way from the oldest to the newest */
    double step;
    bool at_nan, has_nan; /* the first frame with a NaN is on show; or is kept, with that step */
    double nan_step;
} tp_history_status;

typedef struct tp_scene {
    tp_view_state state; /* its `panes` is NULL */
    tp_page page;
    tp_scene_pane *leaders[TP_PLACES_ON_A_PAGE];
    bool in_sight[TP_MAX_PANES]; /* by id */
    char notice[sizeof((tp_pane_table *)0)->notice];
    tp_widget_list toolbar, panel, menu;

    /* Only a scene that is to be drawn has these. */
    tp_route route;
    double frame_rate;
    uint64_t now;        /* what times a pane's choices. While recording, it advances as the video does. */
    const char *message; /* takes the place of the readout, or NULL */
    tp_history_status history;

    /* From tp_scene_lay_out. */
    tp_size size;
    bool has_cursor; /* only an image of the window's size has */
    tp_box status;
    tp_box area;        /* of the panes */
    tp_box panel_title; /* all of a panel that is folded; empty if there is no panel */

    uint32_t pane_count;
    tp_scene_pane panes[TP_MAX_PANES];
} tp_scene;

/* scene.c. The first two need the group's mutex. They correct a state whose page, pane or tile has gone. */

tp_page tp_page_of(const tp_pane_table *table, tp_view_state *state);
void tp_scene_gather(tp_scene *scene, const tp_pane_table *table, tp_view_state *state);

/* Replaces what a gathered pane shows. */
void tp_scene_pane_fill(tp_scene_pane *pane, const tp_pane_content *content);

/* panel.c and toolbar.c, for tp_scene_gather */
void tp_scene_gather_controls(tp_scene *scene, tp_controls *controls);
void tp_scene_gather_toolbar(tp_scene *scene);

/* The value of a slider whose knob is that far along, from 0 to 1. */
double tp_slider_value_at(const tp_control_state *slider, double fraction);

/* widget_layout.c */

/* For tp_scene_lay_out. Returns what is left of the area. */
tp_box tp_scene_lay_out_widgets(tp_scene *scene, tp_box area);

/* The widget of the toolbar or the panel that has that subject, if it is in sight; or NULL. */
const tp_widget *tp_scene_find_widget(const tp_scene *scene, uint64_t subject);

/* steer.c. With the group's mutex held, for a scene at the window's size: tells each camera the size of its pane, if
 * this viewer has yet to. Returns whether it told any. */
bool tp_scene_report_camera_sizes(const tp_scene *scene, const tp_pane_table *table, tp_view_state *state);

/* layout.c */

/* Works out the geometry for an image of that size, which the calls below need. */
void tp_scene_lay_out(tp_scene *scene, tp_size size);

/* A length in the scene's pixels, from one at a scale of 1. */
int tp_scene_scaled(const tp_scene *scene, int pixels);

/* The size of the text, in pixels. */
int tp_scene_font_pixels(const tp_scene *scene);

/* One of a pane's sliders: its whole row, and the part that the knob runs along. */
tp_box tp_pane_slider_row(const tp_scene_pane *pane, uint32_t entry);
tp_box tp_scene_slider_track(const tp_scene *scene, const tp_scene_pane *pane, uint32_t entry);

/* The leader whose cell has that point, or NULL. */
const tp_scene_pane *tp_scene_pane_at(const tp_scene *scene, const double point[2]);

/* The leader under the cursor, or else the first. NULL if there is none. */
const tp_scene_pane *tp_scene_focus(const tp_scene *scene);

/* What a point of the window is on. */
typedef struct tp_hit {
    const tp_scene_pane *pane; /* NULL unless it is on a frame or a plot */
    tp_position at;            /* its tile is -1 if it is on no element */
} tp_hit;

tp_hit tp_scene_hit(const tp_scene *scene, const double point[2]);
