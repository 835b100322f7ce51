/* How large a curve's values are, in a way that a spike does not change. */
#pragma once

#include "viewer/scene/scene.h"

enum { TP_MAGNITUDE_STAGES = 20 };

/* Sizes are base 10 logarithms of absolute values. A curve that is all zeros is far smaller than any other. */
typedef struct tp_magnitude {
    int stages;                                                    /* 0 if the curve has no finite value */
    double steps[TP_MAGNITUDE_STAGES], sizes[TP_MAGNITUDE_STAGES]; /* from the start on, ever further apart */
    double peak[2]; /* bounds, which differ if the points are too few to tell a spike */
} tp_magnitude;

/* It reads a few hundred points, and all of them only if most are zero or not finite. */
void tp_magnitude_measure(tp_magnitude *magnitude, tp_plot_points points, bool is_curve);

/* How many powers of ten lie between two curves that have stages. They are close if they start at the same size, as a
 * training loss does that later falls far below the validation loss; or if they have the same size when the later one
 * starts. */
double tp_magnitude_distance(const tp_magnitude *a, const tp_magnitude *b);
