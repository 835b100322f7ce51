/* A pane's source that is one feed of another process. The watching thread makes it, and hands it the job's messages.
 */
#pragma once

#include "feed/watch/subscription.h"
#include "viewer/group.h"

/* Subscribes. Unless it is `eager`, it asks for no frame until the drawing thread first does. */
tp_status tp_feed_source_create(tp_link *link, uint64_t feed, tp_group *group, bool eager, tp_source **source);

/* Takes a FRAME, DENIED, CURRENT or FREED, with its fd. Returns whether the drawing thread now has a frame to take. */
bool tp_feed_source_deliver(tp_source *source, const tp_packet *packet);

/* Says that no more messages will come. */
void tp_feed_source_disconnect(tp_source *source);
