/* A pane's source that is a feed. The watching thread delivers its packets, and the drawing thread opens them. */
#ifndef TP_FEED_SOURCE_H
#define TP_FEED_SOURCE_H

#include "feed/link.h"
#include "viewer/group.h"

/* Takes the socket, whose HELLO has been read, and asks for a frame. */
tp_status tp_feed_source_create(int socket, tp_group *group, tp_source **source);

/* Takes the packet's fd. Returns false if a frame is already pending: the publisher sent one without a request. */
bool tp_feed_source_deliver(tp_source *source, tp_packet *packet);

#endif
