/* All that decides what the window looks like, as plain data: its panes, and what the user has done to them. The
 * thread that handles input and the one that draws work out the same geometry from it. */
#ifndef TP_SCENE_H
#define TP_SCENE_H

#include "picture/tiling/view.h"

#include <tensorpane/viewer.h>

enum { TP_PANES_ON_A_PAGE = 32 };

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

/* How values become colours: the user's changes to each frame's own options. Zero changes nothing. */
typedef struct tp_colouring {
    uint32_t colormap_steps;
    tp_range_mode range;
    float exposure;
    uint32_t channel; /* from 1; 0: all */
    bool no_layers;
    bool log_plots;
} tp_colouring;

/* The zoom and pan. Pictures share the first two, each in proportion to its own size, and curves share the third. */
typedef struct tp_navigation {
    double extent;    /* of the picture's longer side, in pixels; 0: fit the pane */
    double centre[2]; /* the point in the middle of the pane, from 0 to 1 */
    double steps[2];  /* at a plot's edges; if they are equal it shows all */
} tp_navigation;

/* What the user has done to one pane alone. Zero is nothing. */
typedef struct tp_pane_controls {
    bool own_colouring, own_navigation; /* these stand in for the scene's */
    tp_colouring colouring;
    tp_navigation navigation;
    uint32_t moved; /* a bit for each entry of `index` that stands in for the frame's own */
    int64_t index[TP_MAX_STEPPED_AXES];
    uint32_t entry;    /* that the keys move */
    uint32_t enlarged; /* 1 + the cell whose tile is shown alone; or 0 */
} tp_pane_controls;

/* The text of a pane. */
typedef struct tp_pane_label {
    char name[TP_MAX_NAME + 1];
    const char *note;   /* static text beside the name, or NULL */
    char problem[256];  /* why its last frame was dropped, or empty */
    tp_frame_kind kind; /* until it has a frame */
    bool from_feed;
    bool hidden;       /* it takes no place in the window */
    uint64_t order;    /* panes are placed by this, and then by their index */
    int32_t pid, rank; /* of a feed; 0 and -1 if they are not worth showing */
    char host[64];     /* of a feed; empty if all are on this machine */
} tp_pane_label;

/* One name. Plots whose names agree up to the last slash share the place of the first, which is their leader. */
typedef struct tp_pane {
    tp_pane_label label;
    tp_pane_controls controls;
    bool has_frame;
    tp_tiling tiling; /* of the frame on show; tp_scene_lay_out chooses its slice */
    double steps[2];  /* a plot's least and greatest */
} tp_pane;

static inline tp_frame_kind tp_pane_kind(const tp_pane *pane)
{
    return pane->has_frame ? pane->tiling.kind : pane->label.kind;
}

static inline bool tp_pane_has_picture(const tp_pane *pane)
{
    return pane->has_frame && pane->tiling.kind == TP_FRAME_PICTURE;
}

/* Where a pane's parts are. One that has no room has no height. Only a leader on the page has any. */
typedef struct tp_pane_layout {
    bool in_sight;
    int next; /* plot that shares its place, or -1 */
    tp_box cell, header, picture, footer;
    tp_box sliders; /* a row for each s axis */
    tp_box plot;    /* the part of `picture` that is inside a plot's axes */
    tp_view view;
} tp_pane_layout;

/* Where a paused viewer is in the history, for the status line. */
typedef struct tp_history_status {
    bool browsing; /* it shows kept frames: */
    uint64_t back; /* so many before the newest */
    double step;
    bool at_nan, has_nan; /* the first frame with a NaN is on show; or is kept, with that step */
    double nan_step;
} tp_history_status;

typedef struct tp_scene {
    tp_window_state window;
    uint32_t flags; /* TP_VIEWER_* */
    tp_colouring colouring;
    tp_navigation navigation;
    bool paused, help, recording;
    bool has_cursor;
    double cursor[2];
    tp_route route;
    double frame_rate;
    const char *message; /* takes the place of the readout, or NULL */
    char notice[256];    /* stands there while there is neither */
    uint32_t page;
    uint32_t filling; /* 1 + the pane that fills the window; or 0 */

    /* What the keys have asked of the history since the drawing thread last looked. */
    bool seeks_nan;
    int32_t seeks_by;
    tp_history_status history;

    /* From tp_scene_lay_out: the leaders in their order, and which of them are on the page. */
    uint32_t leader_count, first_shown, shown_count;
    uint16_t leaders[TP_MAX_PANES];

    uint32_t pane_count;
    tp_pane panes[TP_MAX_PANES];
    tp_pane_layout layouts[TP_MAX_PANES]; /* from tp_scene_lay_out */
} tp_scene;

/* scene.c */

/* Copies only the panes that are in use. */
void tp_scene_copy(tp_scene *to, const tp_scene *from);

/* The leader at a place on the page, below scene->shown_count. */
static inline uint32_t tp_scene_shown(const tp_scene *scene, uint32_t place)
{
    return scene->leaders[scene->first_shown + place];
}

/* The pane's own, or else the scene's. */
const tp_colouring *tp_scene_colouring(const tp_scene *scene, uint32_t pane);
const tp_navigation *tp_scene_navigation(const tp_scene *scene, uint32_t pane);

/* The index of the slice that a pane shows. */
void tp_pane_index(const tp_pane *pane, int64_t index[TP_MAX_STEPPED_AXES]);

/* For a leader of plots: the least and the greatest step of them all, and the steps at its edges. These differ. */
void tp_scene_plot_extent(const tp_scene *scene, uint32_t pane, double steps[2]);
void tp_scene_plot_span(const tp_scene *scene, uint32_t pane, double steps[2]);

/* The length of the part of a name that plots must have in common. */
size_t tp_name_stem(const char *name);

/* The size of the text, and the height of a line with its margins, in pixels. */
int tp_scene_font_pixels(const tp_scene *scene);
int tp_scene_line_height(const tp_scene *scene);

tp_box tp_scene_status_box(const tp_scene *scene);

/* One of a pane's sliders: its whole row, and the part that the knob runs along. */
tp_box tp_scene_slider_row(const tp_scene *scene, uint32_t pane, uint32_t entry);
tp_box tp_scene_slider_track(const tp_scene *scene, uint32_t pane, uint32_t entry);

/* Works out scene->layouts, which the calls below need. Call it after changing the window, the flags or the panes. */
void tp_scene_lay_out(tp_scene *scene);

/* What a point of the window is on. */
typedef struct tp_hit {
    int pane;     /* -1: none */
    int64_t tile; /* -1: no element */
    double x, y;  /* in the tensor's columns and rows */
} tp_hit;

tp_hit tp_scene_hit(const tp_scene *scene, const double point[2]);

/* The leader whose cell has that point, or -1. */
int tp_scene_pane_at(const tp_scene *scene, const double point[2]);

/* navigate.c. Each leaves the scene laid out. With `alone`, the pane at the point parts from the others. */

/* Zooms about a point of the window: by a factor, or to 1:1 if that is 0. */
void tp_scene_zoom(tp_scene *scene, const double point[2], double factor, bool alone);

/* Moves the pictures or the curves by that many pixels of the pane at a point. */
void tp_scene_pan(tp_scene *scene, const double point[2], double right, double down, bool alone);

/* Enlarges the tile at a point, or shows all tiles again. */
void tp_scene_click(tp_scene *scene, const double point[2]);

/* Moves one of a pane's s axes to that index, or to the nearest that it has. */
void tp_scene_set_index(tp_scene *scene, uint32_t pane, uint32_t entry, int64_t index);

/* Moves on by that many pages; or panes, while one fills the window. */
void tp_scene_turn_page(tp_scene *scene, int by);

#endif
