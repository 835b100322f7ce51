/* All that decides what the window looks like, as plain data: its panes, and what the user has done to them. The
 * thread that handles input and the one that draws work out the same geometry from it. */
#ifndef TP_SCENE_H
#define TP_SCENE_H

#include "tensor/view.h"

#include <tensorpane/viewer.h>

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
} tp_colouring;

/* The zoom and pan. All panes share them, each in proportion to its own picture. */
typedef struct tp_navigation {
    double extent;    /* of the picture's longer side, in pixels; 0: fit the pane */
    double centre[2]; /* the point in the middle of the pane, from 0 to 1 */
} tp_navigation;

/* The text of a pane. */
typedef struct tp_pane_label {
    char name[TP_MAX_NAME + 1];
    const char *note;  /* static text beside the name, or NULL */
    char problem[256]; /* why its last frame was dropped, or empty */
    bool from_feed;
    bool hidden;       /* it takes no place in the window */
    uint64_t order;    /* panes are placed by this, and then by their index */
    int32_t pid, rank; /* of a feed; 0 and -1 if they are not worth showing */
    char host[64];     /* of a feed; empty if all are on this machine */
} tp_pane_label;

typedef struct tp_pane {
    tp_pane_label label;
    bool has_frame;
    tp_tiling tiling; /* of the frame on show */
} tp_pane;

/* Where a pane's parts are. A header or footer that has no room has no height. */
typedef struct tp_pane_layout {
    tp_box header, picture, footer;
    tp_view view;
} tp_pane_layout;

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
    uint32_t pane_count;
    tp_pane panes[TP_MAX_PANES];
    tp_pane_layout layouts[TP_MAX_PANES]; /* from tp_scene_lay_out */
} tp_scene;

/* The size of the text, and the height of a line with its margins, in pixels. */
int tp_scene_font_pixels(const tp_scene *scene);
int tp_scene_line_height(const tp_scene *scene);

tp_box tp_scene_status_box(const tp_scene *scene);

/* The number of panes that are not hidden. */
uint32_t tp_scene_shown_panes(const tp_scene *scene);

/* Works out scene->layouts, which the calls below need. Call it after changing the window, the flags or the panes. */
void tp_scene_lay_out(tp_scene *scene);

/* What a point of the window is on. */
typedef struct tp_hit {
    int pane;     /* -1: none */
    int64_t tile; /* -1: no element */
    double x, y;  /* in the tensor's columns and rows */
} tp_hit;

tp_hit tp_scene_hit(const tp_scene *scene, const double point[2]);

/* Zooms about a point of the window: by a factor, or to 1:1 if that is 0. */
void tp_scene_zoom(tp_scene *scene, const double point[2], double factor);

/* Moves the pictures by that many pixels of the pane at a point. */
void tp_scene_pan(tp_scene *scene, const double point[2], double right, double down);

#endif
