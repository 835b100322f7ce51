/* A pane's source that is a feed. The watching thread delivers its packets, and the presenter opens them. */
#ifndef TP_FEED_SOURCE_H
#define TP_FEED_SOURCE_H

#include "channel/source.h"
#include "feed/link.h"

/* The devices that a window's feeds share, since a driver allows a process only a few. The presenter uses them. */
typedef struct tp_feed_devices {
    tp_context *drawing;
    tp_route forced;
    tp_context *far[TP_MAX_PHYSICAL]; /* for frames on GPUs that do not draw; ends with NULL */
} tp_feed_devices;

void tp_feed_devices_finish(tp_feed_devices *devices);

/* Takes the socket, whose greeting has been read, and asks for a frame. devices outlives the source. */
tp_status tp_feed_source_create(int socket, tp_feed_devices *devices, tp_source **source);

/* Takes the packet's fd. Returns false if a frame is already pending: the publisher sent one without a request. */
bool tp_feed_source_deliver(tp_source *source, tp_packet *packet);

#endif
