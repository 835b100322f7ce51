#include "viewer/compose/magnitude.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_PROBES = 128, STAGE_POINTS = 5, SIZE_OF_ZERO = -1000 };

/* The first point from `i` on that is finite and not zero, or points.count. */
static size_t next_with_size(tp_plot_points points, size_t i)
{
    while (i < points.count) {
        const tp_summary *summary = &points.series->summaries[i / TP_SUMMARY_SAMPLES];
        const tp_sample *sample = &points.series->samples[i];
        if (summary->values[0] >= 0 && summary->values[1] <= 0)
            i = (i / TP_SUMMARY_SAMPLES + 1) * TP_SUMMARY_SAMPLES;
        else if (sample->value == 0 || !isfinite(tp_sample_mean(sample)))
            i++;
        else
            return i;
    }
    return points.count;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* It rounds down, so below the fourth quartile the greatest of several never counts. */
static double size_at_quartile(const tp_sample *const *samples, int count, int quartile)
{
    double values[MAX_PROBES];
    for (int i = 0; i < count; i++)
        values[i] = fabs(samples[i]->value);
    qsort(values, (size_t)count, sizeof *values, compare);
    return log10(values[(count - 1) * quartile / 4]);
}

/* The stride is a power of two, so that a curve keeps its probes as it grows. */
static int choose_probes(tp_plot_points points, size_t first, const tp_sample **probes)
{
    int count = 0;
    size_t stride = 1;
    while (stride * MAX_PROBES < points.count)
        stride *= 2;
    for (size_t i = first; i < points.count; i = next_with_size(points, (i / stride + 1) * stride))
        probes[count++] = &points.series->samples[i];
    return count;
}

/* 0 if all the finite values are, and negative if there are none. */
static double greatest_absolute(tp_plot_points points)
{
    double greatest = -1;
    for (size_t i = 0; i < TP_DIV_UP(points.count, TP_SUMMARY_SAMPLES); i++) {
        const double *values = points.series->summaries[i].values;
        greatest = TP_MAX(greatest, TP_MAX(-values[0], values[1]));
    }
    return greatest;
}

/* A stage's size is the median of a few points there, or the upper quartile of all from there on if that is greater,
 * as it is during a warm-up. */
void tp_magnitude_measure(tp_magnitude *self, tp_plot_points points, bool is_curve)
{
    size_t i = next_with_size(points, 0), first = i;
    *self = (tp_magnitude){.sizes = {SIZE_OF_ZERO}, {SIZE_OF_ZERO, SIZE_OF_ZERO}};
    if (first == points.count) {
        self->stages = greatest_absolute(points) >= 0;
        return;
    }
    const tp_sample *probes[MAX_PROBES], *few[STAGE_POINTS];
    int probe_count = choose_probes(points, first, probes), passed = 0, count = 0;
    for (; self->stages < TP_MAGNITUDE_STAGES && i < points.count; self->stages++) {
        size_t start = i;
        for (count = 0; count < STAGE_POINTS && i < points.count; i = next_with_size(points, i + 1))
            few[count++] = &points.series->samples[i];
        if (count < STAGE_POINTS && self->stages) /* too few to outvote a spike */
            break;
        while (passed + STAGE_POINTS < probe_count && probes[passed] < few[0])
            passed++;
        self->steps[self->stages] = few[(count - 1) / 2]->step;
        self->sizes[self->stages] =
            fmax(size_at_quartile(few, count, 2), size_at_quartile(probes + passed, probe_count - passed, 3));
        i = next_with_size(points, TP_MAX(i, start + (start - first)));
    }
    /* A line has no start, and a narrow peak is often all that it has to show. */
    self->peak[0] = is_curve ? self->sizes[0] : log10(greatest_absolute(points));
    bool few_points = is_curve && points.count < STAGE_POINTS;
    self->peak[1] = few_points ? size_at_quartile(probes, probe_count, 4) : self->peak[0];
}

/* Between two stages, the size is anywhere between theirs. */
static void bound_size(const tp_magnitude *self, double step, double bounds[2])
{
    int after = 0;
    while (after + 1 < self->stages && self->steps[after] < step)
        after++;
    int before = after && self->steps[after] > step ? after - 1 : after;
    bounds[0] = fmin(self->sizes[before], self->sizes[after]);
    bounds[1] = fmax(self->sizes[before], self->sizes[after]);
}

static double gap_between(const double a[2], const double b[2])
{
    return fmax(fmax(a[0] - b[1], b[0] - a[1]), 0);
}

double tp_magnitude_distance(const tp_magnitude *a, const tp_magnitude *b)
{
    double bounds[2][2];
    bound_size(a, b->steps[0], bounds[0]);
    bound_size(b, a->steps[0], bounds[1]);
    return fmin(gap_between(a->peak, b->peak), gap_between(bounds[0], bounds[1]));
}
