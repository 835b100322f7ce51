/* The server's part in a job's controls. */
#pragma once

#include "feed/job/peer.h"

/* Sends the controls that have changed since the peer was last told. Returns as tp_connection_send does. */
tp_status tp_peer_send_controls(tp_publisher *publisher, tp_peer *peer);

/* Makes the change, unless it is for a control that the job does not have, or that does not take it. */
void tp_peer_handle_change(tp_publisher *publisher, tp_peer *peer, const tp_change *change);
