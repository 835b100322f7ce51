/* The source for tensors of this process: a ring, and a relay behind it if the ring's device does not draw. */
#include "viewer/source.h"

#include "ring/relay.h"

#include <stdlib.h>

enum { SPARE_LIFE_MS = 2000 };

typedef struct ring_source {
    tp_source source;
    tp_ring *written, *relayed;
    tp_ring *drawn; /* one of those two */
    tp_relay *relay;
} ring_source;

static tp_status advance(tp_source *source, tp_sheet *sheet, bool *pending)
{
    ring_source *self = (ring_source *)source;
    if (!self->relay)
        return tp_ring_advance(self->written, sheet, pending);
    TP_TRY(tp_ring_advance(self->written, &(tp_sheet){0}, pending));
    TP_TRY(tp_relay_carry(self->relay));
    return tp_ring_advance(self->relayed, sheet, &(bool){false});
}

static tp_status open_frame(tp_source *source, tp_frame **frame)
{
    return tp_ring_vk_begin_read(((ring_source *)source)->drawn, frame);
}

static void close_frame(tp_source *source, tp_frame *frame, bool submitted)
{
    (submitted ? tp_frame_vk_submitted : tp_frame_cancel)(frame);
}

static void trim(tp_source *source)
{
    ring_source *self = (ring_source *)source;
    tp_ring_trim(self->written, SPARE_LIFE_MS);
    if (self->relayed)
        tp_ring_trim(self->relayed, SPARE_LIFE_MS);
}

static void destroy(tp_source *source)
{
    ring_source *self = (ring_source *)source;
    tp_relay_destroy(self->relay);
    tp_ring_destroy(self->relayed);
    tp_ring_destroy(self->written);
    free(self);
}

static tp_status create_ring(tp_context *context, uint32_t depth, tp_ring **ring)
{
    TP_TRY(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST, .depth = depth}, ring));
    (*ring)->latest.stepped = true;
    return TP_OK;
}

static tp_status init(ring_source *self, tp_context *context, tp_context *relay_to)
{
    TP_TRY(create_ring(context, 0, &self->written));
    self->drawn = self->written;
    if (!relay_to)
        return TP_OK;
    TP_TRY(create_ring(relay_to, 3, &self->relayed));
    self->drawn = self->relayed;
    return tp_relay_create(self->written, self->relayed, &self->relay);
}

tp_status tp_ring_source_create(tp_context *context, tp_context *relay_to, tp_ring **ring, tp_source **source)
{
    ring_source *self = tp_alloc(sizeof *self);
    if (!self)
        return TP_ERROR_MEMORY;
    self->source = (tp_source){advance, open_frame, close_frame, trim, destroy};
    tp_status status = init(self, context, relay_to);
    if (status != TP_OK) {
        destroy(&self->source);
        return status;
    }
    *ring = self->written;
    *source = &self->source;
    return TP_OK;
}
