/* The sources that this process makes for itself: a ring that it writes, and a relay behind any other source. */
#include "channel/source.h"

#include "channel/relay.h"

#include <stdlib.h>

enum { SPARE_LIFE_MS = 2000 };

typedef struct ring_source {
    tp_source source;
    tp_ring *ring;
    tp_source *upstream; /* with a relay, whose frames it copies into the ring */
    tp_relay *relay;
    tp_background_task trimming;
} ring_source;

static tp_status carry(ring_source *self, bool *pending)
{
    tp_frame *frame;
    bool submitted;
    TP_TRY(self->upstream->advance(self->upstream, &(tp_tiling){0}, pending));
    TP_TRY(self->upstream->open(self->upstream, &frame));
    tp_status status = tp_relay_copy(self->relay, frame, &submitted);
    self->upstream->close(self->upstream, frame, submitted);
    return status;
}

static tp_status advance(tp_source *source, tp_tiling *tiling, bool *pending)
{
    ring_source *self = (ring_source *)source;
    if (self->relay)
        TP_TRY(carry(self, pending));
    return tp_ring_advance(self->ring, tiling, self->relay ? &(bool){false} : pending);
}

static tp_status open_frame(tp_source *source, tp_frame **frame)
{
    return tp_ring_vk_begin_read(((ring_source *)source)->ring, frame);
}

static void close_frame(tp_source *source, tp_frame *frame, bool submitted)
{
    (submitted ? tp_frame_vk_submitted : tp_frame_cancel)(frame);
}

static void *trim_ring(void *ring)
{
    tp_ring_trim(ring, SPARE_LIFE_MS);
    return NULL;
}

static void trim(tp_source *source)
{
    ring_source *self = (ring_source *)source;
    if (tp_ring_has_spares(self->ring))
        tp_background_task_start(&self->trimming, trim_ring, self->ring);
    if (self->upstream)
        self->upstream->trim(self->upstream);
}

static void destroy(tp_source *source)
{
    ring_source *self = (ring_source *)source;
    tp_background_task_finish(&self->trimming);
    tp_relay_destroy(self->relay);
    tp_ring_destroy(self->ring);
    if (self->upstream)
        self->upstream->destroy(self->upstream);
    free(self);
}

static tp_status create(tp_context *context, uint32_t depth, ring_source **out)
{
    ring_source *self = *out = tp_alloc(sizeof *self);
    if (!self)
        return TP_ERROR_MEMORY;
    self->source = (tp_source){advance, open_frame, close_frame, trim, destroy};
    tp_status status =
        tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST, .depth = depth}, &self->ring);
    if (status == TP_OK)
        self->ring->latest.stepped = true;
    else
        free(self);
    return status;
}

tp_status tp_ring_source_create(tp_context *context, uint32_t family, tp_ring **ring, tp_source **source)
{
    ring_source *self;
    TP_TRY(create(context, 0, &self));
    self->ring->family = family;
    *ring = self->ring;
    *source = &self->source;
    return TP_OK;
}

tp_status tp_source_add_relay(tp_source **source, tp_gpu *from, tp_context *to)
{
    ring_source *self;
    TP_TRY(create(to, 3, &self));
    tp_status status = tp_relay_create(from, self->ring, &self->relay);
    if (status != TP_OK) {
        destroy(&self->source);
        return status;
    }
    self->upstream = *source;
    *source = &self->source;
    return TP_OK;
}
