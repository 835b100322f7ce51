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

typedef struct vertex {
    double step, value;
    int column;
} vertex;

/* The points on the scale that have come in a row to one column. Their mean is one vertex of the line. */
typedef struct run {
    int column;
    double sum, weight, steps[2], values[2];
    bool joined; /* to the run before */
    vertex entry, exit;
} run;

typedef struct reduction {
    const tp_columns_desc *desc;
    tp_column *columns;
    run run;     /* there is none while its weight is 0 */
    vertex mean; /* of the run before */
    int last_column;
    bool in_gap, in_nans; /* the last point was off the scale; was a NaN */
    int64_t joins_left;
} reduction;

static bool in_view(const reduction *self, int column)
{
    return column >= 0 && column < self->desc->width;
}

static void widen(reduction *self, int column, bool line, double low, double high)
{
    if (!in_view(self, column))
        return;
    tp_column *to = &self->columns[column];
    double *least = line ? &to->line[0] : &to->low, *greatest = line ? &to->line[1] : &to->high;
    *least = TP_MIN(*least, low);
    *greatest = TP_MAX(*greatest, high);
}

/* Adds a straight line to both sides of each edge between columns that it crosses. */
static void join(reduction *self, vertex from, vertex to, bool line)
{
    double start = position_of(self->desc, from.step), length = position_of(self->desc, to.step) - start;
    for (int edge = from.column + 1; edge <= to.column && self->joins_left-- > 0; edge++) {
        double part = fmin(fmax((edge - start) / length, 0), 1);
        double value = self->desc->log ? pow(from.value, 1 - part) * pow(to.value, part)
                                       : from.value * (1 - part) + to.value * part;
        value = fmin(fmax(value, fmin(from.value, to.value)), fmax(from.value, to.value));
        widen(self, edge - 1, line, value, value);
        widen(self, edge, line, value, value);
    }
}

/* Out of view, a run's nearest point stands for its mean. That point is noise beside a mean of many, so the line goes
 * to it only across empty columns. */
static void end_run(reduction *self)
{
    const run *ended = &self->run;
    if (!ended->weight)
        return;
    vertex mean = {ended->steps[0] / 2 + ended->steps[1] / 2,
                   fmin(fmax(ended->sum / ended->weight, ended->values[0]), ended->values[1]), ended->column};
    bool seen = in_view(self, ended->column);
    mean = seen ? mean : ended->column < 0 ? ended->exit : ended->entry;
    widen(self, mean.column, false, ended->values[0], ended->values[1]);
    widen(self, mean.column, true, mean.value, mean.value);
    bool adjacent = mean.column == self->mean.column + 1;
    if (adjacent ? seen && in_view(self, self->mean.column) : ended->joined)
        join(self, self->mean, mean, true);
    self->mean = mean;
}

/* No line goes back, as to the step of a checkpoint. */
static void begin_run(reduction *self, vertex first)
{
    bool joined = self->run.weight && !self->in_gap;
    if (joined)
        join(self, self->run.exit, first, false);
    end_run(self);
    self->run = (run){first.column, 0, 0, {first.step, first.step}, {first.value, first.value}, joined, first};
}

/* Adds points that are on the scale and in one column, from `first` to `last`. */
static void add_to_run(reduction *self, const tp_summary *points, const tp_sample *first, const tp_sample *last,
                       int column)
{
    run *open = &self->run;
    if (!open->weight || column != open->column)
        begin_run(self, (vertex){first->step, first->value, column});
    open->sum += points->sum;
    open->weight += points->weight;
    open->steps[1] = last->step;
    open->values[0] = TP_MIN(open->values[0], points->values[0]);
    open->values[1] = TP_MAX(open->values[1], points->values[1]);
    open->exit = (vertex){last->step, last->value, column};
    self->in_gap = self->in_nans = false;
}

static void add(reduction *self, const tp_sample *sample, int column)
{
    double value = sample->value, mean = tp_sample_mean(sample), weight = tp_sample_weight(sample);
    if (isfinite(mean) && (!self->desc->log || value > 0)) {
        add_to_run(self, &(tp_summary){.values = {value, value}, weight * mean, weight}, sample, sample, column);
        return;
    }
    for (int x = self->last_column + 1; self->in_nans && isnan(value) && x < column && self->joins_left-- > 0; x++)
        self->columns[x].nan = true;
    self->in_gap = true;
    self->in_nans = isnan(value);
    if (in_view(self, column)) {
        self->columns[column].nan |= self->in_nans;
        self->columns[column].above |= value > 0;
        self->columns[column].below |= value <= 0;
    }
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
    reduction self = {desc, columns, .mean.column = -1, .last_column = -1,
                      .joins_left = (int64_t)2 * MAX_CROSSINGS * desc->width};
    for (int column = 0; column < desc->width; column++)
        columns[column] = (tp_column){INFINITY, -INFINITY, {INFINITY, -INFINITY}};
    size_t i = first;
    while (i < points.count) {
        const tp_summary *summary = i % TP_SUMMARY_SAMPLES ? NULL : summary_at(points, i);
        const tp_sample *sample = &points.series->samples[i];
        int column = tp_columns_locate(desc, sample->step);
        if (one_pass && column < self.last_column)
            break;
        if (summary && summary->finite && (!desc->log || summary->values[0] > 0) &&
            tp_columns_locate(desc, summary->steps[0]) == tp_columns_locate(desc, summary->steps[1])) {
            add_to_run(&self, summary, sample, sample + TP_SUMMARY_SAMPLES - 1, column);
            i += TP_SUMMARY_SAMPLES;
        } else {
            add(&self, sample, column);
            i++;
        }
        self.last_column = column;
    }
    end_run(&self);
    return i;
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

static double miss(const tp_columns_desc *desc, const tp_sample *sample, tp_aim aim)
{
    if (isnan(sample->value))
        return -1;
    if (!isnan(aim.step))
        return fabs(sample->step - aim.step);
    return desc->log && sample->value > 0 ? fabs(log(sample->value / aim.value)) : fabs(sample->value - aim.value);
}

const tp_sample *tp_columns_pick(const tp_columns_desc *desc, tp_plot_points points, tp_aim aim)
{
    const tp_sample *best = NULL;
    int column = aim.column;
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
            if (across < nearest || (across == nearest && (!best || miss(desc, sample, aim) < miss(desc, best, aim)))) {
                best = sample;
                nearest = across;
            }
        }
    }
    return best;
}
