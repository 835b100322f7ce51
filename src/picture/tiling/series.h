/* A series is the points of a curve or a line, as plain data in host memory. A zeroed one is empty. */
#pragma once

#include "picture/tiling/tiling.h"

#include <tensorpane/picture.h>

/* One point. Its number counts all that its curve has ever had, from 0, so thinning leaves gaps in those. */
typedef struct tp_sample {
    double step, value, number;
    /* Thinning leaves a point to stand for `others` more, whose mean with it is value + excess. A mask's excess is
     * infinite, so that it counts as that infinity and still has its value. */
    float others, excess;
} tp_sample;

/* What a sample counts as in a mean. Unless that is finite, the sample takes no part in a mean or a range. */
static inline double tp_sample_mean(const tp_sample *sample)
{
    return sample->value + sample->excess;
}

static inline double tp_sample_weight(const tp_sample *sample)
{
    return 1.0 + sample->others;
}

/* TP_SUMMARY_SAMPLES in a row, so that drawing can pass over most of them. */
enum { TP_SUMMARY_SAMPLES = 64 };
typedef struct tp_summary {
    double steps[2];
    double values[2], sum, weight; /* of those whose mean is finite */
    bool finite;                   /* all are */
} tp_summary;

typedef struct tp_series {
    tp_sample *samples;
    tp_summary *summaries;
    size_t count, room;
    uint64_t total;  /* 1 + the last sample's number */
    double steps[2]; /* the least and the greatest that it has had */
    bool has_nan;
    tp_sample first_nan;
    bool halves; /* the values that are added were f16 */
} tp_series;

/* Leaves it zeroed. */
void tp_series_finish(tp_series *series);

/* Makes room for that many more samples. After it, adding those cannot fail. */
tp_status tp_series_reserve(tp_series *series, size_t more);

/* The sample's number is at least series->total. A series that has TP_MAX_CURVE_POINTS is thinned first.
 * The least and the greatest finite value of a float type become masks. Those of bf16, f32 and f64 always do, since a
 * mask is often widened; those of f16 are ordinary numbers in any other type. */
void tp_series_add(tp_series *series, tp_sample sample);

/* Adds those of the samples that the series lacks, with `offset` added to their numbers. They may be a peer's, and
 * need no alignment. */
tp_status tp_series_add_samples(tp_series *series, const void *samples, size_t count, uint64_t offset);

/* Adds all that `from` has, and frees its samples. It keeps its total. */
tp_status tp_series_move(tp_series *series, tp_series *from);

/* Replaces all that it has with the elements of a TP_FRAME_LINE, which have no padding. */
tp_status tp_series_set_line(tp_series *series, const tp_tiling *tiling, const char *texels);

/* How many samples have a number below that. */
size_t tp_series_count_before(const tp_series *series, uint64_t number);

static inline uint64_t tp_series_bytes(const tp_series *series)
{
    return series->room * sizeof(tp_sample) + series->room / TP_SUMMARY_SAMPLES * sizeof(tp_summary);
}
