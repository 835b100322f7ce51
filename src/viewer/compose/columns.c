#include "viewer/compose/columns.h"

#include <math.h>

/* Steps that jump back and forth would otherwise cost a whole row of columns for each point. */
enum { MAX_CROSSINGS = 64 };

/* In columns. It works on halves, so that no difference overflows. */
static double position_of(const tp_columns_desc *desc, double step)
{
    return (step / 2 - desc->steps[0] / 2) / (desc->steps[1] / 2 - desc->steps[0] / 2) * (desc->width - 1) + 0.5;
}

int tp_columns_locate(const tp_columns_desc *desc, double step)
{
    double position = position_of(desc, step);
    return position >= desc->width ? desc->width : position >= 0 ? (int)position : -1;
}

typedef struct reduction {
    const tp_columns_desc *desc;
    tp_column *columns;
    const tp_sample *last; /* that a line starts from; NULL after a gap */
    int last_column;
    bool in_nans; /* the last point was one */
    int64_t joins_left;
} reduction;

static void widen(reduction *self, int column, double low, double high)
{
    if (column < 0 || column >= self->desc->width)
        return;
    self->columns[column].low = TP_MIN(self->columns[column].low, low);
    self->columns[column].high = TP_MAX(self->columns[column].high, high);
}

/* Adds the line from the last point to both sides of each edge between columns that it crosses. */
static void join(reduction *self, const tp_sample *to, int column)
{
    const tp_sample *from = self->last;
    double start = position_of(self->desc, from->step), length = position_of(self->desc, to->step) - start;
    for (int edge = self->last_column + 1; edge <= column && self->joins_left-- > 0; edge++) {
        double part = fmin(fmax((edge - start) / length, 0), 1);
        double value = self->desc->log ? pow(from->value, 1 - part) * pow(to->value, part)
                                       : from->value * (1 - part) + to->value * part;
        value = fmin(fmax(value, fmin(from->value, to->value)), fmax(from->value, to->value));
        widen(self, edge - 1, value, value);
        widen(self, edge, value, value);
    }
}

/* No line goes back, as to the step of a checkpoint. */
static void add(reduction *self, const tp_sample *sample, int column)
{
    bool on_scale = isfinite(sample->value) && (!self->desc->log || sample->value > 0);
    if (on_scale && self->last && column > self->last_column)
        join(self, sample, column);
    for (int x = self->last_column + 1; self->in_nans && isnan(sample->value) && x < column && self->joins_left-- > 0;
         x++)
        self->columns[x].nan = true;
    self->in_nans = isnan(sample->value);
    if (on_scale) {
        widen(self, column, sample->value, sample->value);
    } else if (column >= 0 && column < self->desc->width) {
        self->columns[column].nan |= isnan(sample->value) != 0;
        self->columns[column].above |= sample->value > 0;
        self->columns[column].below |= sample->value <= 0;
    }
    self->last = on_scale ? sample : NULL;
    self->last_column = column;
}

/* The summary of the samples from that one on, or NULL if some of those are not to be drawn. */
static const tp_summary *summary_at(tp_plot_points points, size_t first)
{
    bool whole = first + TP_SUMMARY_SAMPLES <= points.count;
    return whole ? &points.series->summaries[first / TP_SUMMARY_SAMPLES] : NULL;
}

size_t tp_columns_reduce(const tp_columns_desc *desc, tp_plot_points points, size_t first, bool one_pass,
                         tp_column *columns)
{
    reduction self = {desc, columns, .last_column = -1, .joins_left = (int64_t)MAX_CROSSINGS * desc->width};
    for (int column = 0; column < desc->width; column++)
        columns[column] = (tp_column){INFINITY, -INFINITY};
    for (size_t i = first; i < points.count; i++) {
        const tp_summary *summary = i % TP_SUMMARY_SAMPLES ? NULL : summary_at(points, i);
        const tp_sample *sample = &points.series->samples[i];
        int column = tp_columns_locate(desc, sample->step);
        if (one_pass && column < self.last_column)
            return i;
        add(&self, sample, column);
        if (summary && summary->finite && (!desc->log || summary->values[0] > 0) &&
            tp_columns_locate(desc, summary->steps[0]) == tp_columns_locate(desc, summary->steps[1])) {
            widen(&self, column, summary->values[0], summary->values[1]);
            i += TP_SUMMARY_SAMPLES - 1;
            self.last = &points.series->samples[i];
        }
    }
    return points.count;
}

/* From a column to the nearest of those from `first` to `last`; desc->width if none of them is in view. */
static int distance(const tp_columns_desc *desc, int column, int first, int last)
{
    return last < 0 || first >= desc->width ? desc->width : TP_MAX(TP_MAX(first - column, column - last), 0);
}

static int distance_to_step(const tp_columns_desc *desc, int column, double step)
{
    int at = tp_columns_locate(desc, step);
    return distance(desc, column, at, at);
}

static double vertical_gap(const tp_columns_desc *desc, double value, double cursor)
{
    return isnan(value) ? -1 : desc->log && value > 0 ? fabs(log(value / cursor)) : fabs(value - cursor);
}

const tp_sample *tp_columns_pick(const tp_columns_desc *desc, tp_plot_points points, int column, double value)
{
    const tp_sample *best = NULL;
    int nearest = desc->width - 1;
    for (size_t first = 0; first < points.count; first += TP_SUMMARY_SAMPLES)
        nearest = TP_MIN(nearest, distance_to_step(desc, column, points.series->samples[first].step));
    for (size_t first = 0; first < points.count; first += TP_SUMMARY_SAMPLES) {
        const tp_summary *summary = summary_at(points, first);
        if (summary && distance(desc, column, tp_columns_locate(desc, summary->steps[0]),
                                tp_columns_locate(desc, summary->steps[1])) > nearest)
            continue;
        for (size_t i = first; i < TP_MIN(first + TP_SUMMARY_SAMPLES, points.count); i++) {
            const tp_sample *sample = &points.series->samples[i];
            int across = distance_to_step(desc, column, sample->step);
            if (across < nearest || (across == nearest && (!best || vertical_gap(desc, sample->value, value) <
                                                                        vertical_gap(desc, best->value, value)))) {
                best = sample;
                nearest = across;
            }
        }
    }
    return best;
}
