/* A figure is one drawing of the curves or the lines that share a pane. Its axes are stacked over the same steps. */
#pragma once

#include "viewer/compose/columns.h"
#include "viewer/compose/osd.h"
#include "viewer/compose/ticks.h"

enum { TP_MAX_FIGURE_AXES = 64 };

/* Some of a figure's members, by their numbers. */
typedef struct tp_members {
    const uint16_t *numbers;
    int count;
} tp_members;

typedef struct tp_axis {
    tp_members members;
    tp_box box;
    tp_box legend; /* above the box; it may have no height */
    bool log;
    long double ends[2]; /* at the bottom and the top; on a log scale, their logarithms */
    tp_ticks ticks;
} tp_axis;

typedef struct tp_figure {
    tp_osd *osd;
    const tp_scene *scene;
    const tp_scene_pane *members; /* the panes that share the place, from the leader on */
    int count;
    bool is_curve, several_jobs;
    int stroke;
    tp_box box; /* of all the axes and their legends */
    tp_columns_desc across;

    int axis_count;
    tp_axis *axes;
    bool one_legend;              /* the first axis has that of all members */
    uint16_t order[TP_MAX_PANES]; /* the members, axis by axis */
} tp_figure;

/* How many axes the figure's box can hold. */
int tp_figure_room(const tp_figure *figure);

/* Gives each axis its members and its boxes. axis_of goes by member. */
void tp_figure_stack(tp_figure *figure, const uint16_t *axis_of);

/* Fits an axis and its ticks to those values, of which there are none if low is above high. Exposure narrows the range
 * from the top, as it does a picture's. */
void tp_axis_fit(tp_axis *axis, double low, double high, double exposure, int line_height);

/* Between a value and pixels from the window's top. Both stay within the box. */
double tp_axis_y(const tp_axis *axis, double value);
double tp_axis_value(const tp_axis *axis, double y);
