/* A pane's source that is a feed. The watching thread delivers its letters, and the presenter opens them. */
#ifndef TP_FEED_SOURCE_H
#define TP_FEED_SOURCE_H

#include "feed/link.h"
#include "viewer/source.h"

/* Takes the socket, whose greeting has been read, and asks for a frame. drawing outlives the source. */
tp_status tp_feed_source_create(int socket, tp_context *drawing, tp_route forced, tp_source **source);

/* Takes the letter's fd. False if the last one is still unopened, so that this one was never asked for. */
bool tp_feed_source_deliver(tp_source *source, tp_letter *letter);

#endif
