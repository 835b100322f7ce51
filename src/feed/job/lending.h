/* What the server does for one watcher of one feed: it lends frames, and adds the frames that lending takes. */
#pragma once

#include "feed/job/points.h"

/* One watcher of one feed. */
typedef struct tp_subscriber {
    tp_published_feed *feed; /* NULL if the lane is free */
    int reader;
    tp_wire_request request; /* the last one; its memory_ids follow what has been sent since */
    bool waiting;            /* the request has not been answered */
    bool told_current, told_ended;
    uint64_t wanted_at;
    uint64_t drops_told, next_drop_at;
    tp_shader_text *shader; /* that it was last sent, and the hash of that text */
    uint64_t shader_hash;
    tp_point_frames points;
    uint64_t closed_at; /* when the server found that the curve had been closed */

    /* A frame's number stands in this word, which the watcher maps, from its FRAME until either side swaps it for 0.
     * The watcher does so to take the frame, and the server to take it back from a watcher that has stopped. */
    _Atomic uint64_t *offer;
    uint64_t offered, offered_at;
} tp_subscriber;

/* One watcher's connection. */
typedef struct tp_peer {
    tp_connection connection;
    tp_block offers;
    bool listing, listed;
    uint64_t last_listed; /* a feed's id */
    bool has_reply;       /* to a request that made no subscriber; nothing more is read until it is sent */
    tp_message reply;
    tp_subscriber lanes[TP_MAX_LANES];
} tp_peer;

/* Acts on a REQUEST or a LEAVE. An error is the peer's fault. */
tp_status tp_peer_handle(tp_publisher *publisher, tp_peer *peer, const tp_message *message);

void tp_subscriber_leave(tp_publisher *publisher, tp_subscriber *subscriber);

/* Sends the peer what that lane is due, and lowers *wake_at to when it should be called again. Returns as
 * tp_connection_send does. */
tp_status tp_subscriber_serve(tp_publisher *publisher, tp_peer *peer, uint32_t lane, uint64_t *wake_at);

/* Sends the feed's last frame, asked for or not. Its channel has been sealed. */
tp_status tp_subscriber_send_last(tp_publisher *publisher, tp_peer *peer, uint32_t lane);
