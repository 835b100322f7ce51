/* Drawing the members of an axis: for each a faint band over every column's extremes, and a line through the means. */
#pragma once

#include "viewer/compose/figure.h"

/* A figure's members as columns. Only each one's first pass over the steps is kept, since few have a second. */
typedef struct tp_traces {
    tp_column *columns;        /* a row for each member, and one to work in */
    size_t rest[TP_MAX_PANES]; /* where each one's second pass starts */
} tp_traces;

/* Reduces the axis's members, and gives the least and the greatest value in view. */
void tp_traces_reduce(tp_traces *traces, const tp_figure *figure, const tp_axis *axis, double range[2]);

/* After tp_traces_reduce, and once the axis is fitted. */
void tp_traces_draw(const tp_traces *traces, const tp_figure *figure, const tp_axis *axis);
