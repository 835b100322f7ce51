/* One feed that the far end of a pipe watches for the near end. It copies each frame and gives it back before it sends
 * any of it, so a slow link holds nothing of the job's. */
#pragma once

#include "feed/pipe/download.h"
#include "feed/wire/pipe.h"

/* Where the messages of one connection go. */
typedef struct tp_outlet {
    tp_pipe *pipe;
    uint32_t id;
    uint64_t in_flight; /* bytes that the near end has yet to acknowledge */
} tp_outlet;

static inline void tp_outlet_send(tp_outlet *outlet, const tp_message *message)
{
    outlet->in_flight += tp_pipe_send_message(outlet->pipe, outlet->id, message);
}

typedef struct tp_pipe_lane {
    tp_subscription subscription;
    tp_wire_target target; /* of the watcher's last request, with the round and the bundle of the job's last answer */
    bool in_background;

    bool awaits_driver; /* the watcher has been told of a frame that has yet to be claimed */
    char *texels;       /* of the frame that is being sent */
    size_t room, bytes, sent;
    tp_series points; /* that are being sent */
    size_t points_sent;
    uint64_t points_told; /* how many the job has, as the watcher was last told */

    /* Notices that must not overtake those. */
    bool owes_dropped, owes_current, owes_ended;
    uint32_t drop_flags;
    char drop_text[TP_MESSAGE_SIZE];
} tp_pipe_lane;

/* For the first REQUEST in a lane. */
tp_status tp_pipe_lane_create(tp_link *link, const tp_message *request, tp_pipe_lane **lane);
void tp_pipe_lane_destroy(tp_pipe_lane *lane); /* accepts NULL */

/* Passes a REQUEST on to the job. It ends the sending of an earlier round's frame. */
void tp_pipe_lane_request(tp_pipe_lane *lane, const tp_message *request);

/* Acts on a message of the job's, as tp_subscription_receive does. TP_ERROR_TIMEOUT and TP_ERROR_LOST mean that a copy
 * is stuck, and the pipe cannot go on. */
tp_status tp_pipe_lane_receive(tp_pipe_lane *lane, tp_packet *packet, tp_outlet *outlet, tp_download_device **devices);

/* Copies the frame that awaits a driver, if that has started. Fails as tp_pipe_lane_receive does. */
tp_status tp_pipe_lane_retry(tp_pipe_lane *lane, tp_outlet *outlet, tp_download_device **devices);

/* Sends the next of the messages that wait for room on the link, or returns false. */
bool tp_pipe_lane_send(tp_pipe_lane *lane, tp_outlet *outlet);
