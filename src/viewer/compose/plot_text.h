/* What a figure says in words: its header, its members' names and values, and the readout. */
#pragma once

#include "picture/paint/values.h"
#include "viewer/compose/figure.h"

/* What tells a member from the others: the end of its name, and its job if theirs differ. */
tp_text tp_describe_member(const tp_figure *figure, int number);

/* A curve's last value, rounded; empty for a line. */
tp_text tp_describe_last(const tp_figure *figure, int number);

void tp_figure_draw_header(const tp_figure *figure);

/* "step 120: train = 0.31  step 100: val = 0.35", with a dot on each of those points. The cursor is in the figure's
 * box. The axis under it comes first, and the others follow its step. */
void tp_figure_read_cursor(const tp_figure *figure, tp_text *readout);
