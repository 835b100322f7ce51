#include "picture/channel/curve.h"

#include "picture/channel/point_log.h"
#include "picture/storage/storage.h"

#include <stdlib.h>

enum {
    MAX_PENDING = 4096, /* four times the launches that CUDA queues for a stream */
    SAMPLES_IN_A_COPY = 4096,
};

/* The points that have not arrived, each at its place modulo MAX_PENDING. */
typedef struct pending_points {
    struct pending_points *next_spare;
    _Atomic uint64_t *values;  /* in mapped memory: doubles, or TP_PENDING_BITS */
    double steps[MAX_PENDING]; /* NaN if none was given */
} pending_points;

/* These are reused and never freed, since cudaFreeHost waits for all of the job's streams, with no limit. */
TP_GLOBAL_MUTEX(spares_mutex);
static pending_points *spares;

struct tp_curve {
    tp_log_reader replays, calls; /* for the points that are captured, and for the others */
    atomic_bool uses_log;         /* then all of its CUDA scalars do, which keeps them in order */

    /* Guards what follows. It is never held across a wait or a call on a stream. */
    pthread_mutex_t mutex;
    tp_series series;      /* its total counts the points that have arrived */
    uint64_t added, taken; /* of those that do not go through the log */
    int64_t awaited;       /* calls that do, and have yet to arrive; -1 if one came before it was counted */

    /* The first CUDA scalar sets these. */
    tp_context *context;
    pending_points *pending;
};

tp_status tp_upload_is_point(const tp_upload *upload, bool has_points, bool has_frames, bool *is_point)
{
    bool scalar = upload->tiling.kind == TP_FRAME_LINE && upload->tiling.shape[0] == 1;
    *is_point = scalar && !has_frames;
    if (has_points && !scalar)
        return tp_fail(TP_ERROR_INVALID,
                       "the name is a curve's, which takes one number at a time; give the %s tensor "
                       "a name of its own",
                       tp_shape_format(upload->tensor).text);
    if (has_frames && scalar && !upload->tensor->ndim) /* a line may shrink to one element */
        return tp_fail(TP_ERROR_INVALID, "the name is a picture's or a line's; give the curve a name of its own");
    return TP_OK;
}

/* With the mutex held, and the room reserved. Without a step, the points are counted. */
static void append(tp_curve *self, double value, double step)
{
    double number = (double)self->series.total;
    tp_series_add(&self->series, (tp_sample){isfinite(step) ? step : number, value, number});
}

/* With the mutex held. The writer has reserved the room. */
static void take_arrivals(tp_curve *self)
{
    for (uint64_t bits; self->taken < self->added; self->taken++) {
        if ((bits = atomic_load(&self->pending->values[self->taken % MAX_PENDING])) == TP_PENDING_BITS)
            return;
        append(self, tp_decode(TP_F64, bits), self->pending->steps[self->taken % MAX_PENDING]);
    }
}

/* It leaves the room that the writer may have reserved for its next point. */
static void receive(tp_log_reader *reader, double value, double step)
{
    tp_curve *self = reader->user;
    pthread_mutex_lock(&self->mutex);
    take_arrivals(self);
    self->awaited -= reader == &self->calls;
    tp_status status = tp_series_reserve(&self->series, self->added - self->taken + 2);
    if (status == TP_OK)
        append(self, value, step);
    pthread_mutex_unlock(&self->mutex);
    if (status != TP_OK)
        tp_warn_once("", "a point was lost", tp_last_error());
}

/* *pending leaves out the log's points, which an overflow may have lost. */
static tp_curve_state measure(tp_curve *self, uint64_t *pending)
{
    if (self->uses_log)
        tp_point_log_drain();
    pthread_mutex_lock(&self->mutex);
    take_arrivals(self);
    uint64_t arrived = self->series.total, awaited = (uint64_t)TP_MAX(self->awaited, 0);
    *pending = self->added - self->taken;
    tp_curve_state state = {arrived + *pending + awaited, arrived, tp_series_bytes(&self->series)};
    pthread_mutex_unlock(&self->mutex);
    return state;
}

tp_curve_state tp_curve_measure(tp_curve *self)
{
    return measure(self, &(uint64_t){0});
}

typedef struct waiting {
    tp_curve *curve;
    uint64_t most_pending;
} waiting;

/* After a fault nothing arrives, so waiting would be of no use. */
static tp_status query_pending(void *user)
{
    const waiting *until = user;
    uint64_t pending;
    measure(until->curve, &pending);
    if (pending <= until->most_pending)
        return TP_OK;
    int index = until->curve->context->backend->index;
    return index >= 0 && tp_cuda_check_alive(index) == TP_ERROR_LOST ? TP_ERROR_LOST : TP_EMPTY;
}

static tp_status wait_for_pending(tp_curve *self, uint64_t most_pending)
{
    return tp_poll_gpu(query_pending, &(waiting){self, most_pending});
}

tp_status tp_curve_wait(tp_curve *self)
{
    tp_status logged = self->uses_log ? tp_point_log_wait() : TP_OK;
    TP_TRY(wait_for_pending(self, 0));
    return logged;
}

void tp_curve_destroy(tp_curve *self)
{
    if (!self)
        return;
    tp_point_log_leave(&self->replays);
    tp_point_log_leave(&self->calls);
    if (self->pending && wait_for_pending(self, 0) == TP_OK) {
        pthread_mutex_lock(&spares_mutex);
        self->pending->next_spare = spares;
        spares = self->pending;
        pthread_mutex_unlock(&spares_mutex);
    } else {
        free(self->pending);
    }
    tp_context_destroy(self->context);
    tp_series_finish(&self->series);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

static tp_status allocate_pending(tp_curve *self, tp_context *context)
{
    tp_backend *backend = context->backend;
    pthread_mutex_lock(&spares_mutex);
    pending_points *pending = spares;
    spares = pending ? pending->next_spare : NULL;
    pthread_mutex_unlock(&spares_mutex);
    if (!pending && !(pending = tp_alloc(sizeof *pending)))
        return TP_ERROR_MEMORY;
    void *values = (void *)pending->values;
    TP_TRY_OR(values && backend->has_address(backend, (uintptr_t)values) /* cudaDeviceReset frees it */
                  ? TP_OK
                  : backend->allocate_staging(backend, MAX_PENDING * sizeof(double), &values),
              free(pending));
    pending->values = values;
    pthread_mutex_lock(&self->mutex);
    self->context = tp_context_retain(context);
    self->pending = pending;
    pthread_mutex_unlock(&self->mutex);
    return TP_OK;
}

/* Leaves room for one more point, both in the series and among those that are pending. */
static tp_status reserve(tp_curve *self)
{
    TP_TRY(wait_for_pending(self, MAX_PENDING - 1));
    pthread_mutex_lock(&self->mutex);
    tp_status status = tp_series_reserve(&self->series, self->added - self->taken + 1);
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static tp_status add(tp_curve *self, tp_context *context, const tp_upload *upload, tp_stream stream)
{
    const tp_tensor *tensor = upload->tensor;
    tp_backend *backend = context ? context->backend : tp_host_backend();
    double step = upload->tiling.options.flags & TP_PICTURE_STEP ? upload->tiling.options.step : NAN;
    pthread_mutex_lock(&self->mutex);
    self->series.halves = tensor->dtype == TP_F16;
    pthread_mutex_unlock(&self->mutex);
    bool capturing;
    TP_TRY(backend->check_copy(backend, upload->span, stream, &capturing));
    if (capturing || upload->step || (context && self->uses_log)) {
        TP_TRY(tp_upload_check(upload, context, capturing ? &stream : NULL));
        self->uses_log = true;
        TP_TRY(tp_point_log_enqueue(capturing ? &self->replays : &self->calls, backend, tp_scalar_of(tensor, 0),
                                    tp_scalar_of(upload->step, step), stream));
        pthread_mutex_lock(&self->mutex);
        self->awaited += !capturing;
        pthread_mutex_unlock(&self->mutex);
        return TP_OK;
    }
    if (context && !self->pending)
        TP_TRY(allocate_pending(self, context));
    TP_TRY(reserve(self));

    uint64_t slot = self->added % MAX_PENDING;
    uint64_t bits =
        context ? TP_PENDING_BITS : tp_scalar_bits(tensor->dtype, tensor->data, (uint32_t)tp_dtype_size(tensor->dtype));
    pending_points *pending = self->pending;
    if (pending) {
        pending->steps[slot] = step;
        atomic_store(&pending->values[slot], bits);
        if (context)
            TP_TRY(backend->store_scalar(backend, (uint64_t *)&pending->values[slot], tensor->data, tensor->dtype,
                                         stream));
    }
    pthread_mutex_lock(&self->mutex);
    if (pending)
        self->added++;
    else
        append(self, tp_decode(TP_F64, bits), step);
    pthread_mutex_unlock(&self->mutex);
    return TP_OK;
}

tp_status tp_curve_add(_Atomic(tp_curve *) *curve, tp_context *context, const tp_upload *upload, tp_stream stream)
{
    if (*curve)
        return add(*curve, context, upload, stream);
    TP_NEW(tp_curve, made);
    made->replays = made->calls = (tp_log_reader){.receive = receive, .user = made};
    pthread_mutex_init(&made->mutex, NULL);
    TP_TRY_OR(add(made, context, upload, stream), tp_curve_destroy(made));
    *curve = made;
    return TP_OK;
}

size_t tp_curve_read(tp_curve *self, uint64_t first, uint64_t end, tp_sample *samples, size_t room)
{
    size_t done = 0;
    for (size_t part = 1; part && done < room; done += part) {
        pthread_mutex_lock(&self->mutex);
        size_t start = tp_series_count_before(&self->series, first);
        part = TP_MIN(tp_series_count_before(&self->series, end) - start, TP_MIN(room - done, SAMPLES_IN_A_COPY));
        if (part) {
            memcpy(samples + done, self->series.samples + start, part * sizeof *samples);
            first = (uint64_t)self->series.samples[start + part - 1].number + 1;
        }
        pthread_mutex_unlock(&self->mutex);
    }
    return done;
}
