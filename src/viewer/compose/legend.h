/* Rows above an axis, with each curve's colour, name and last value. Where the rows are too few the values go first,
 * and then the last curves, which are counted. The layout does not depend on the values. */
#pragma once

#include "viewer/compose/figure.h"

/* Those that an axis's legend names. */
tp_members tp_legend_members(const tp_figure *figure, const tp_axis *axis);

/* How many rows it takes at that width, from 1 to `most`. */
int tp_legend_rows(const tp_figure *figure, tp_members members, int width, int most);

void tp_legend_draw(const tp_figure *figure, const tp_axis *axis);
