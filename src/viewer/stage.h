/* All that decides what the window looks like, as plain data: its panes, and what the user has done to them. The
 * thread that handles input and the one that draws work out the same geometry from it. */
#ifndef TP_STAGE_H
#define TP_STAGE_H

#include "viewer/overlay.h"
#include "viewer/window.h"

typedef enum tp_range_mode {
    TP_RANGE_AUTO,
    TP_RANGE_HOLD,
    TP_RANGE_PER_TILE,
    TP_RANGE_SYMMETRIC,
    TP_RANGE_MODES
} tp_range_mode;

/* How values become colours. It changes the options that each frame came with; zero changes nothing. */
typedef struct tp_look {
    uint32_t colormap_steps;
    tp_range_mode range;
    float exposure;
    uint32_t channel; /* from 1; 0: all */
} tp_look;

/* All panes follow it, each in proportion to its own picture. */
typedef struct tp_navigation {
    double extent;    /* of the picture's longer side, in pixels; 0: fit the pane */
    double centre[2]; /* the point in the middle of the pane, from 0 to 1 */
} tp_navigation;

typedef struct tp_pane {
    char name[TP_MAX_NAME + 1];
    const char *note; /* static text beside the name, or NULL */
    bool from_feed;
    int32_t pid, rank; /* of a feed; 0 and -1 if they are not worth showing */
    bool has_frame;
    tp_sheet sheet; /* of the frame on show */
} tp_pane;

typedef struct tp_stage {
    tp_window_state window;
    uint32_t flags; /* TP_VIEWER_* */
    tp_look look;
    tp_navigation navigation;
    bool paused, help, recording;
    bool has_cursor;
    double cursor[2];
    tp_route route;
    uint32_t pane_count;
    tp_pane panes[TP_MAX_PANES];
} tp_stage;

/* Where a pane's parts are. A header or footer that has no room has no height. */
typedef struct tp_place {
    tp_box header, picture, footer;
    tp_view view;
} tp_place;

/* The size of the text, and the height of a line with its margins, in pixels. */
int tp_stage_font_pixels(const tp_stage *stage);
int tp_stage_line(const tp_stage *stage);

tp_box tp_stage_status_box(const tp_stage *stage);
tp_place tp_stage_place(const tp_stage *stage, uint32_t pane);

/* What a point of the window is on. */
typedef struct tp_hit {
    int pane;     /* -1: none */
    int64_t tile; /* -1: no element */
    double x, y;  /* in the tensor's columns and rows */
    VkOffset2D texel;
} tp_hit;

tp_hit tp_stage_hit(const tp_stage *stage, const double point[2]);

/* Zooms about a point of the window: by a factor, or to 1:1 if that is 0. */
void tp_stage_zoom(tp_stage *stage, const double point[2], double factor);

/* Moves the pictures by that many pixels of the pane at a point. */
void tp_stage_pan(tp_stage *stage, const double point[2], double right, double down);

#endif
