/* A curve carries scalars from one writer to any number of readers.
 *
 * A kernel stores a CUDA scalar in mapped host memory, over a value that no scalar gives. So there is no event to
 * record, and whoever looks next sees that it has arrived. Points join the series in the order of the calls.
 *
 * A point that is captured in a graph, or has its step on the device, goes through point_log.h instead, and then
 * someone must call tp_curve_measure several times a second. A replay's point counts as added once it has arrived. */
#pragma once

#include "interop/share/share.h"
#include "picture/tiling/series.h"

typedef struct tp_curve tp_curve;

/* Accepts NULL. Waits for the writer's streams, and leaks the memory that they write if they are stuck. */
void tp_curve_destroy(tp_curve *curve);

/* Says whether an upload is a point of a curve, for a name that has had points or frames or neither. Fails if the name
 * cannot take it. */
tp_status tp_upload_is_point(const tp_upload *upload, bool has_points, bool has_frames, bool *is_point);

/* For the writer: adds the upload's one element, at the upload's step, or else at the count of points so far. The first
 * point makes the curve. context is NULL for a CPU tensor. The stream may be capturing a graph. */
tp_status tp_curve_add(_Atomic(tp_curve *) *curve, tp_context *context, const tp_upload *upload, tp_stream stream);

/* Any thread may call the rest. */

typedef struct tp_curve_state {
    uint64_t added, arrived; /* points, of which the last may still be on their streams */
    uint64_t bytes;
} tp_curve_state;

tp_curve_state tp_curve_measure(tp_curve *curve);

/* Blocks until every point has arrived. For a curve that uses the log, it waits as tp_cuda_finish does. */
tp_status tp_curve_wait(tp_curve *curve);

/* Copies up to `room` of the samples whose numbers are from `first` and below `end`, and returns how many. It never
 * holds the writer up for long. */
size_t tp_curve_read(tp_curve *curve, uint64_t first, uint64_t end, tp_sample *samples, size_t room);
