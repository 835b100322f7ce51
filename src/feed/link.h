/* A watcher's connection to one feed, and the frame that it has from it. No call waits for the producer. */
#ifndef TP_LINK_H
#define TP_LINK_H

#include "feed/protocol.h"

/* A message that has come, and what came with it. */
typedef struct tp_packet {
    tp_message message;
    tp_tiling tiling;
    int fd;
} tp_packet;

typedef struct tp_link {
    int socket;
    tp_channel_frame kept; /* the frame that the job must leave alone; the watcher sets it */
    struct {
        tp_storage *storage;
        uint64_t memory_id;
    } imports[TP_MAX_DEPTH]; /* of the job's slots */
} tp_link;

/* A refusal is an error. TP_EMPTY and TP_CLOSED are as for tp_message_receive. */
tp_status tp_packet_receive(int socket, uint32_t timeout_ms, tp_packet *packet);

/* Asks for a frame after that number, and gives back every slot but that of link->kept. */
void tp_link_request(tp_link *link, uint64_t after);

/* Gives the frame in a packet, and takes the packet's fd. A CUDA frame needs a context that tp_context_can_import; one
 * in shared memory ignores the context. link->kept stays good whether or not this succeeds. */
tp_status tp_link_open(tp_link *link, tp_packet *packet, tp_context *context, tp_channel_frame *frame);

void tp_link_finish(tp_link *link);

/* Whether the context is on the device, and has the driver, that can import the frame. */
bool tp_context_can_import(const tp_context *context, const tp_frame_info *info);

/* filter has passed tp_feed_filter_read. */
tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs);
bool tp_feed_filter_matches(const tp_feed_filter *filter, const tp_message *hello, int pid);

#endif
