/* A watcher's side of one feed: its request, the job's answer, and the points that have come unasked. The viewer,
 * tp_feed and the pipe all use it. One thread receives the link's messages, and one, which may be the same, asks for
 * frames and takes them. */
#pragma once

#include "feed/watch/imports.h"

typedef enum tp_request_state {
    TP_UNASKED,
    TP_ASKED,
    TP_ARRIVING, /* the answer is a frame whose texels are crossing from another machine */
    TP_ANSWERED,
} tp_request_state;

/* What the receiving thread has learnt. */
typedef struct tp_subscription_state {
    tp_request_state request;
    uint64_t round; /* of the request, or TP_LAST_ROUND */
    uint64_t bundle;
    bool current;           /* since the request, the job has said that the watcher lacks nothing */
    bool ended;             /* nothing more will come */
    bool has_points;        /* that have yet to be taken */
    uint64_t points;        /* of the job's curve, that have come */
    uint64_t points_in_job; /* as far as the watcher knows */
} tp_subscription_state;

/* A FRAME, UNCHANGED or DENIED, and what goes with it. */
typedef struct tp_answer {
    tp_packet packet;
    tp_storage *texels; /* of a frame from another machine */
    tp_shader_text *shader;
} tp_answer;

typedef struct tp_subscription {
    uint64_t feed;
    uint32_t lane;
    bool wants_last; /* the last frame of a feed that is closed; the watcher sets it before the first request */

    /* The taking thread's. */
    tp_link *link;         /* NULL once it has left */
    uint64_t last;         /* the number of the last frame that it took or could not take */
    bool skips;            /* the next request passes over the frame that the job has; the watcher sets it */
    tp_channel_frame kept; /* the frame that the job must leave alone; the watcher sets it */
    tp_answer claimed;     /* its message has no kind unless there is one */
    tp_storage *own;       /* the last frame that it took from another machine */
    tp_imports imports;

    /* Guards what follows. */
    pthread_mutex_t mutex;
    tp_subscription_state state;
    tp_answer answer;
    uint64_t arrived_bytes;       /* of its texels */
    tp_storage *spare;            /* for the next frame's */
    uint64_t freed[TP_MAX_DEPTH]; /* memory ids, by slot */
    tp_shader_text *shader;
    tp_series points;       /* that have yet to be taken */
    uint64_t points_before; /* that earlier jobs gave the same curve; they are added to the numbers of this one's */
} tp_subscription;

/* For the receiving thread. */

/* The link has had its HELLO, and the lane is free. Nothing is sent until the first request, which subscribes. */
void tp_subscription_init(tp_subscription *subscription, tp_link *link, uint32_t lane, uint64_t feed);

/* Before the first request: goes on with the curve of a subscription that has ended. If that was of the same feed, the
 * job sends only the points that it lacked. */
void tp_subscription_continue(tp_subscription *subscription, tp_subscription *former, bool is_same_feed);

/* Acts on a message about its feed, and consumes the packet's fd. Returns TP_EMPTY unless that leaves something to
 * take. An error ends the link. */
tp_status tp_subscription_receive(tp_subscription *subscription, tp_packet *packet);

/* Says that the link has ended. */
void tp_subscription_end(tp_subscription *subscription, const tp_link *link);

/* For any thread. */
tp_subscription_state tp_subscription_poll(tp_subscription *subscription);

static inline bool tp_subscription_lacks_points(tp_subscription_state state)
{
    return state.points < state.points_in_job;
}

/* For the taking thread. */

/* Replaces the request, and gives back all frames but the kept one. `target` has the round and the flags, and delay_ms
 * is as in tp_wire_request. Once the job has begun its last round or has gone, nothing is sent. */
void tp_subscription_request(tp_subscription *subscription, tp_wire_target target, uint32_t delay_ms);

/* The same for each of them, as one new round. */
void tp_subscriptions_ask(tp_subscription *const *subscriptions, uint32_t count, uint32_t flags, uint32_t delay_ms);

/* Once each of them has its answer to the same round, makes that its `claimed`, which the job cannot take back. Until
 * then it returns TP_EMPTY. TP_FULL means that no such answers will come unless they are asked for. It skips a
 * subscription whose last answer has been claimed already. */
tp_status tp_subscriptions_claim(tp_subscription *const *subscriptions, uint32_t count);

/* Takes the frame of the claimed answer. A CUDA frame needs a context that tp_context_can_import. Returns TP_EMPTY if
 * the feed is unchanged, TP_FULL if the frame must be asked for again, and an error for a denial. The kept frame
 * stays good unless this succeeds. */
tp_status tp_subscription_take(tp_subscription *subscription, tp_context *context, tp_channel_frame *frame);

/* Drops the claimed answer, for a frame that the watcher cannot use. */
void tp_subscription_pass_over(tp_subscription *subscription);

/* Adds the points that have come to the series, or returns TP_EMPTY. */
tp_status tp_subscription_take_points(tp_subscription *subscription, tp_series *series);

/* Lets go of memory that the job has freed or taken back; and of the link, once there is nothing more to take. */
void tp_subscription_trim(tp_subscription *subscription);

/* No thread may receive for it any longer. */
void tp_subscription_finish(tp_subscription *subscription);
