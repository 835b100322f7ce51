#include "picture/tiling/series.h"

#include "texel.h"

#include <float.h>
#include <stdlib.h>

/* Thinning divides the older half into at most this many buckets, and each keeps up to five samples. */
enum { BUCKETS = TP_MAX_CURVE_POINTS / 16 };

static const double F16_MAX = 65504, BF16_MAX = 0x1.fep127;

void tp_series_finish(tp_series *series)
{
    free(series->samples);
    free(series->summaries);
    *series = (tp_series){0};
}

tp_status tp_series_reserve(tp_series *series, size_t more)
{
    size_t room = TP_MAX(series->room, TP_SUMMARY_SAMPLES);
    while (room < series->count + more && room < TP_MAX_CURVE_POINTS)
        room *= 2;
    if (room == series->room)
        return TP_OK;
    tp_sample *samples = reallocarray(series->samples, room, sizeof *samples);
    series->samples = samples ? samples : series->samples;
    tp_summary *summaries =
        samples ? reallocarray(series->summaries, room / TP_SUMMARY_SAMPLES, sizeof *summaries) : NULL;
    if (!summaries)
        return tp_fail(TP_ERROR_MEMORY, "there is no host memory for a curve of %zu points", room);
    series->summaries = summaries;
    series->room = room;
    return TP_OK;
}

static void append(tp_series *series, tp_sample sample)
{
    tp_summary *summary = &series->summaries[series->count / TP_SUMMARY_SAMPLES];
    if (series->count % TP_SUMMARY_SAMPLES == 0)
        *summary = (tp_summary){{sample.step, sample.step}, {INFINITY, -INFINITY}, .finite = true};
    summary->steps[0] = TP_MIN(summary->steps[0], sample.step);
    summary->steps[1] = TP_MAX(summary->steps[1], sample.step);
    if (isfinite(tp_sample_mean(&sample))) {
        summary->values[0] = TP_MIN(summary->values[0], sample.value);
        summary->values[1] = TP_MAX(summary->values[1], sample.value);
        summary->sum += tp_sample_weight(&sample) * tp_sample_mean(&sample);
        summary->weight += tp_sample_weight(&sample);
    } else {
        summary->finite = false;
    }
    series->samples[series->count++] = sample;
}

static tp_sample standing_for(tp_sample sample, double weight, double mean)
{
    sample.others = (float)fmin(weight - 1, FLT_MAX);
    sample.excess = fabs(mean - sample.value) <= FLT_MAX ? (float)(mean - sample.value) : 0;
    return sample;
}

/* Of the samples from `first` to `end`, appends the first NaN, the first infinity of each sign, and the least and the
 * greatest of the rest, in their order. Those two share the weight and the mean of that rest. */
static void append_extremes(tp_series *series, size_t first, size_t end)
{
    const tp_sample *samples = series->samples;
    size_t least = end, greatest = end, nan = end, above = end, below = end;
    double sum = 0, weight = 0;
    for (size_t i = first; i < end; i++) {
        double mean = tp_sample_mean(&samples[i]);
        if (!isfinite(mean)) {
            size_t *kept = isnan(mean) ? &nan : mean > 0 ? &above : &below;
            *kept = TP_MIN(*kept, i);
            continue;
        }
        least = least == end || samples[i].value < samples[least].value ? i : least;
        greatest = greatest == end || samples[i].value > samples[greatest].value ? i : greatest;
        sum += tp_sample_weight(&samples[i]) * mean;
        weight += tp_sample_weight(&samples[i]);
    }
    for (size_t i = first; i < end; i++)
        if (i == least || i == greatest)
            append(series, standing_for(samples[i], least == greatest ? weight : weight / 2, sum / weight));
        else if (i == nan || i == above || i == below)
            append(series, samples[i]);
}

/* In place. A bucket is a range of numbers, so what was thinned before is not thinned more than the rest. */
static void thin(tp_series *series)
{
    const tp_sample *samples = series->samples;
    size_t half = series->count / 2, count = series->count;
    int shift = 0;
    while ((uint64_t)samples[half].number >> shift > BUCKETS)
        shift++;
    series->count = 0;
    append(series, samples[0]);
    for (size_t first = 1, end = 1; first < half; first = end) {
        while (end < half && (uint64_t)samples[end].number >> shift == (uint64_t)samples[first].number >> shift)
            end++;
        append_extremes(series, first, end);
    }
    for (size_t i = half; i < count; i++)
        append(series, samples[i]);
}

void tp_series_add(tp_series *series, tp_sample sample)
{
    if (series->count == TP_MAX_CURVE_POINTS)
        thin(series);
    double size = fabs(sample.value);
    if (size == DBL_MAX || size == FLT_MAX || size == BF16_MAX || (size == F16_MAX && series->halves))
        sample.excess = sample.value > 0 ? INFINITY : -INFINITY;
    series->steps[0] = series->count ? TP_MIN(series->steps[0], sample.step) : sample.step;
    series->steps[1] = series->count ? TP_MAX(series->steps[1], sample.step) : sample.step;
    append(series, sample);
    series->total = (uint64_t)sample.number + 1;
    if (isnan(sample.value) && !series->has_nan) {
        series->has_nan = true;
        series->first_nan = sample;
    }
}

tp_status tp_series_set_line(tp_series *series, const tp_tiling *tiling, const char *texels)
{
    *series = (tp_series){series->samples, series->summaries, .room = series->room, .halves = tiling->dtype == TP_F16};
    TP_TRY(tp_series_reserve(series, (size_t)tiling->shape[0]));
    for (int64_t i = 0; i < tiling->shape[0]; i++) {
        double point[2];
        tp_line_point(tiling, texels, i, point);
        tp_series_add(series, (tp_sample){point[0], point[1], (double)i});
    }
    return TP_OK;
}

tp_status tp_series_add_samples(tp_series *series, const void *samples, size_t count, uint64_t offset)
{
    TP_TRY(tp_series_reserve(series, count));
    for (size_t i = 0; i < count; i++) {
        tp_sample sample;
        memcpy(&sample, (const char *)samples + i * sizeof sample, sizeof sample);
        sample.number += (double)offset;
        bool sound = isfinite(sample.step) && isfinite(sample.others) && sample.others >= 0 && !isnan(sample.excess);
        if (sound && sample.number >= (double)series->total && sample.number < 0x1p53)
            tp_series_add(series, sample);
    }
    return TP_OK;
}

tp_status tp_series_move(tp_series *series, tp_series *from)
{
    TP_TRY(tp_series_add_samples(series, from->samples, from->count, 0));
    uint64_t total = from->total;
    tp_series_finish(from);
    from->total = total;
    return TP_OK;
}

size_t tp_series_count_before(const tp_series *series, uint64_t number)
{
    size_t low = 0, high = series->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uint64_t)series->samples[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
