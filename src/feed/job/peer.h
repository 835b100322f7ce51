/* What the server knows of each watcher. subscriber.c acts on a watcher's messages and sends it points and notices, and
 * lending.c answers its requests with frames. */
#pragma once

#include "feed/job/state.h"

enum { TP_STOPPED_MS = 1000 }; /* after which a watcher that holds a frame counts as stopped */

typedef enum tp_lane_state {
    TP_LANE_IDLE,      /* no request stands */
    TP_LANE_GATHERING, /* other requests of its round have yet to come */
    TP_LANE_ASKING,
    TP_LANE_CLAIMING,  /* its round waits for a bundle to end, or for the frames to finish */
    TP_LANE_ANSWERING, /* the answer in its claim waits for room in the socket */
    TP_LANE_ENDED,
} tp_lane_state;

/* One watcher of one feed. */
typedef struct tp_subscriber {
    struct tp_peer *peer;
    tp_published_feed *feed;
    tp_lane_state state;
    tp_wire_target target;   /* of the last request */
    tp_wire_request request; /* its memory_ids follow what has been sent since */
    uint64_t had;            /* the last frame that the watcher has said that it has */
    bool is_joint;           /* its round has other lanes */
    uint64_t wanted_at, pending_since, tried_in_pass;
    uint32_t splits; /* how often its round was tried between two frames of a graph's replay */

    tp_claim claim; /* its status says which answer is due: a frame, none, or with an error a denial */
    uint32_t denial_flags;
    char denial[TP_MESSAGE_SIZE];

    _Atomic uint64_t *offer; /* see TP_OFFER_POINTS */
    uint64_t offered;        /* the frame that answered the last request, or 0 */
    uint64_t offered_at;     /* when it was last sent a frame */

    uint64_t points_sent, points_asked; /* the curve had the second count when the last request came */
    uint64_t push_at, closed_at;

    bool told_current;
    uint32_t loss_told; /* the flags of the notice that the feed has given its frame up */
    uint64_t drops_told, next_drop_at;
    tp_shader_text *shader; /* that it was last sent, and the hash of that text */
    uint64_t shader_hash;
} tp_subscriber;

/* One watcher's connection. */
typedef struct tp_peer {
    tp_connection connection;
    tp_block offers;
    bool is_full;       /* its socket is, so nothing is sent until poll says otherwise */
    bool has_spoken;    /* it has sent a message */
    uint64_t active_at; /* when it last read or sent anything */
    bool listing, owes_listed;
    uint64_t last_listed;                  /* a feed's id */
    uint32_t unchosen;                     /* how many LISTED it has yet to answer */
    uint64_t controls_told;                /* the version of the controls that it has been sent */
    uint64_t change_taken, change_refused; /* serials */
    uint32_t first_lane;                   /* to be served, so that none has the socket to itself */
    bool is_gathering;                     /* a lane may be in that state */
    tp_subscriber *lanes[TP_MAX_LANES];
} tp_peer;

static inline tp_message tp_subscriber_address(const tp_subscriber *self, tp_message message)
{
    message.target = (tp_wire_target){self->feed->id, self->feed->bundle, self->target.round, self->target.lane,
                                      message.target.flags};
    return message;
}

/* A call below that sends returns as tp_connection_send does. One with `wake_at` lowers that to when it should be made
 * again. */

/* subscriber.c */

/* Acts on a REQUEST or a LEAVE. An error ends the connection. */
tp_status tp_peer_handle(tp_publisher *publisher, tp_peer *peer, const tp_message *message);

/* Frees the subscriber, which may be NULL. */
void tp_subscriber_leave(tp_publisher *publisher, tp_subscriber *subscriber);

/* Sends what is due. While the socket is full, it only limits what the watcher costs the job. */
tp_status tp_subscriber_serve(tp_publisher *publisher, tp_subscriber *subscriber, uint64_t *wake_at);

/* lending.c */

/* Looks for the answers to the subscriber's round, which is due. */
void tp_lending_try_round(tp_publisher *publisher, tp_subscriber *subscriber, uint64_t *wake_at);

/* Readies the answer of the last round, for a feed whose writer has ended. Unless it `is_overdue`, it returns false
 * while the newest frame has yet to finish. */
bool tp_lending_try_last_round(tp_publisher *publisher, tp_subscriber *subscriber, bool is_overdue);

tp_status tp_lending_send_answer(tp_publisher *publisher, tp_subscriber *subscriber);

/* Sends a shader, which may be NULL, unless the watcher has it as it is now. */
tp_status tp_lending_send_shader(tp_subscriber *subscriber, tp_shader_text *shader);

/* Leaves a watcher that has stopped with one frame at most. */
void tp_lending_revoke_stale(tp_publisher *publisher, tp_subscriber *subscriber);
