#include "viewer/compose/figure.h"

#include "viewer/compose/legend.h"

#include <float.h>
#include <math.h>

enum { LINES_FOR_A_TICK = 2, MAX_VALUE_TICKS = 11, LINES_FOR_OWN_LEGEND = 3, LINES_FOR_SPACING = 5 };

static bool has_legend(const tp_figure *self)
{
    return self->count > 1 && !(self->scene->state.flags & TP_VIEWER_BARE) &&
           self->box.height >= 2 * self->osd->metrics.height;
}

/* Between an axis and what is above it. */
static int gap_of(const tp_figure *self)
{
    return has_legend(self) ? 3 * self->stroke : 0;
}

/* Half a line still shows a shape, and with its gap holds the digits of one label. */
int tp_figure_room(const tp_figure *self)
{
    int line = TP_MAX(self->osd->metrics.height, 1);
    int room = (self->box.height - (has_legend(self) ? line : 0)) / TP_MAX(line / 2 + gap_of(self), 1);
    return TP_MIN(TP_MAX(room, 1), TP_MAX_FIGURE_AXES);
}

static void sort_members(tp_figure *self, const uint16_t *axis_of)
{
    for (int a = 0, placed = 0; a < self->axis_count; a++) {
        int first = placed;
        for (int i = 0; i < self->count; i++)
            if (axis_of[i] == a)
                self->order[placed++] = (uint16_t)i;
        self->axes[a].members = (tp_members){&self->order[first], placed - first};
    }
}

/* Legends take up to a third of the height. Returns how much they take. */
static int size_legends(tp_figure *self)
{
    int line = TP_MAX(self->osd->metrics.height, 1), height = self->box.height, total = 0;
    self->one_legend = height < self->axis_count * LINES_FOR_OWN_LEGEND * line;
    int spare = self->one_legend ? TP_MIN(height / 3, height - self->axis_count * (line + gap_of(self)))
                                 : height / 3 - (self->axis_count - 1) * line;
    for (int a = 0; a < self->axis_count; a++) {
        tp_axis *axis = &self->axes[a];
        axis->legend = (tp_box){self->members->picture.x, .width = self->members->picture.width};
        if (!has_legend(self) || (a && self->one_legend))
            continue;
        int rows = tp_legend_rows(self, tp_legend_members(self, axis), axis->legend.width, TP_MAX(spare / line, 1));
        total += axis->legend.height = rows * line;
        spare -= (rows - 1) * line;
    }
    return total;
}

void tp_figure_stack(tp_figure *self, const uint16_t *axis_of)
{
    sort_members(self, axis_of);
    int count = self->axis_count, gap = gap_of(self), line = self->osd->metrics.height;
    /* A legend should be nearer to its own axis than to the one above. */
    int spacing = has_legend(self) && self->box.height >= count * LINES_FOR_SPACING * line ? line / 2 : 0;
    int shared = self->box.height - size_legends(self) - count * gap - (count - 1) * spacing;
    for (int a = 0, y = self->box.y; a < count; a++) {
        tp_axis *axis = &self->axes[a];
        axis->log = self->across.log;
        axis->legend.y = y;
        axis->box = (tp_box){self->box.x, y + axis->legend.height + gap, self->box.width,
                             (a + 1) * shared / count - a * shared / count};
        y = axis->box.y + axis->box.height + spacing;
    }
}

static long double to_scale(const tp_axis *axis, double value)
{
    return axis->log ? log(value) : value;
}

static double from_scale(const tp_axis *axis, long double scaled)
{
    long double value = axis->log ? expl(scaled) : scaled;
    return (double)fminl(fmaxl(value, axis->log ? DBL_TRUE_MIN : -DBL_MAX), DBL_MAX);
}

void tp_axis_fit(tp_axis *axis, double low, double high, double exposure, int line_height)
{
    long double bottom = low <= high ? to_scale(axis, low) : 0, top = low <= high ? to_scale(axis, high) : 1;
    top = bottom + (top - bottom) * exp2(-exposure);
    long double margin = top > bottom ? (top - bottom) / 25 : bottom != 0 ? fabsl(bottom) / 10 : 1;
    axis->ends[0] = bottom - margin;
    axis->ends[1] = top + margin;
    const double ends[2] = {from_scale(axis, axis->ends[0]), from_scale(axis, axis->ends[1])};
    const tp_ticks *ticks = &axis->ticks;
    int most = TP_MIN(TP_MAX(axis->box.height / TP_MAX(LINES_FOR_A_TICK * line_height, 1) + 1, 2), MAX_VALUE_TICKS);
    /* On a low axis, finer ticks reach far enough apart for two labels. */
    do
        tp_ticks_choose(&axis->ticks, ends, most, axis->log);
    while (++most <= MAX_VALUE_TICKS && ticks->count && 3 * axis->box.height >= 4 * line_height &&
           tp_axis_y(axis, ticks->values[0]) - tp_axis_y(axis, ticks->values[ticks->count - 1]) < line_height);
}

double tp_axis_y(const tp_axis *axis, double value)
{
    double fraction = (double)((to_scale(axis, value) - axis->ends[0]) / (axis->ends[1] - axis->ends[0]));
    return axis->box.y + 0.5 + (axis->box.height - 1) * (1 - fmin(fmax(fraction, 0), 1));
}

double tp_axis_value(const tp_axis *axis, double y)
{
    double up = 1 - (floor(y) - axis->box.y) / TP_MAX(axis->box.height - 1, 1);
    return from_scale(axis, axis->ends[0] + fmin(fmax(up, 0), 1) * (axis->ends[1] - axis->ends[0]));
}
