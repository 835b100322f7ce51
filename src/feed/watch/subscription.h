/* A watcher's frames of one feed, and the job's memory that it has imported for them. One thread at a time. */
#pragma once

#include "feed/watch/link.h"
#include "picture/channel/channel.h"
#include "picture/tiling/series.h"

typedef struct tp_subscription {
    tp_link *link; /* NULL once it has left */
    tp_wire_target target;
    uint64_t last;          /* the number of the last frame that was taken */
    uint64_t points;        /* how many of a curve's it has had; the watcher sets it */
    tp_channel_frame kept;  /* the frame that the job must leave alone; the watcher sets it */
    tp_shader_text *shader; /* from the last SHADER; the watcher sets it */
    struct {
        tp_storage *storage;
        uint64_t memory_id;
    } imports[TP_MAX_DEPTH]; /* of the job's slots */
} tp_subscription;

/* The link has had its HELLO. The first request subscribes. */
tp_status tp_subscription_init(tp_subscription *subscription, tp_link *link, uint64_t feed);

/* The same in a lane that the caller chooses, which must be free. */
void tp_subscription_init_at(tp_subscription *subscription, tp_link *link, tp_wire_target target);

/* Gives up the link, and all memory but the kept frame's. */
void tp_subscription_leave(tp_subscription *subscription);
void tp_subscription_finish(tp_subscription *subscription);

/* Asks for a frame after that number, and gives back all but the kept one. The values are as in tp_wire_request. */
void tp_subscription_request(tp_subscription *subscription, uint64_t after, uint32_t delay_ms);

/* Whether the job still offers the frame in that message. */
bool tp_subscription_is_offered(const tp_subscription *subscription, const tp_message *frame);

/* Whether a frame is crossing from another machine. */
bool tp_subscription_is_receiving(const tp_subscription *subscription);

/* Takes the frame in a FRAME, or returns TP_EMPTY if the job has taken it back. It consumes the packet's fd. A CUDA
 * frame needs a context that tp_context_can_import. The kept frame stays good whether or not this succeeds. */
tp_status tp_subscription_take(tp_subscription *subscription, tp_packet *packet, tp_context *context,
                               tp_channel_frame *frame);

/* Adds a curve's frame that has been taken to the series, and notes that its points have come. */
tp_status tp_subscription_add_points(tp_subscription *subscription, const tp_channel_frame *frame, tp_series *series);

/* Acts on a FREED. */
void tp_subscription_forget(tp_subscription *subscription, uint32_t slot, uint64_t memory_id);

/* Whether the context is on the device, and has the driver, that can import the frame. */
bool tp_context_can_import(const tp_context *context, const tp_message *frame);
