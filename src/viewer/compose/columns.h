/* A series, reduced to the least, the greatest and the mean value in each column of pixels. */
#pragma once

#include "viewer/scene/scene.h"

/* The first and the last of `width` columns are centred on the two steps, which differ. */
typedef struct tp_columns_desc {
    double steps[2];
    int width;
    bool log; /* the values are to go on a log scale */
} tp_columns_desc;

typedef struct tp_column {
    double low, high;       /* of the points and of the lines between them; low is above high if there are none */
    double line[2];         /* the same for the line through the columns' means */
    bool nan, above, below; /* it has a NaN, or lies between two; +infinity; -infinity, or on a log scale a value that
                               is not positive. A mask counts as an infinity. */
} tp_column;

/* Takes the points from `first` on, and returns where it ended. With `one_pass` that is where the step goes back to an
 * earlier column, if it does. */
size_t tp_columns_reduce(const tp_columns_desc *desc, tp_plot_points points, size_t first, bool one_pass,
                         tp_column *columns);

/* The column of a step: -1 or desc->width for any that is outside. */
int tp_columns_locate(const tp_columns_desc *desc, double step);

/* Where a cursor points. */
typedef struct tp_aim {
    int column;
    double value, step; /* the step is NaN, or takes the place of the value */
} tp_aim;

/* The point that is meant, or NULL if none is in view. Of those in the nearest column, it is the first NaN, or else the
 * closest. */
const tp_sample *tp_columns_pick(const tp_columns_desc *desc, tp_plot_points points, tp_aim aim);
