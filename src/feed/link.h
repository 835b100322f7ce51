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

/* One of the producer's slots, as this process sees it. */
typedef struct tp_import {
    tp_frame_note note; /* that it was made from */
    const tp_format *format;
    tp_gpu *gpu; /* of the image */
    tp_image image;
    const char *mapping;
} tp_import;

typedef struct tp_link {
    int socket;
    tp_frame_note kept;
    tp_import imports[TP_MAX_DEPTH];
    tp_image *copy; /* of a frame in shared memory */
    tp_frame frame;
} tp_link;

/* A refusal is an error. TP_EMPTY and TP_CLOSED are as for tp_message_receive. */
tp_status tp_packet_receive(int socket, uint32_t timeout_ms, tp_packet *packet);

/* Asks for a frame newer than the one kept, and gives back every other. */
void tp_link_request(tp_link *link);

/* Makes the frame in a packet link->frame, on a CPU context whose device, for a CUDA frame, has that frame's UUID.
 * It takes the fd. Work on the last frame must have finished. The frame needs no semaphore, as it has finished too. */
tp_status tp_link_keep(tp_link *link, tp_packet *packet, tp_context *context, uint32_t family);

void tp_link_finish(tp_link *link);

/* A CPU context on the device that can take the frame in a note. */
tp_status tp_context_for_note(const tp_frame_note *note, tp_context **context);
bool tp_context_suits_note(const tp_context *context, const tp_frame_note *note);

/* filter has passed tp_feed_filter_read. */
tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs);
bool tp_feed_filter_matches(const tp_feed_filter *filter, const tp_message *hello, int pid);

#endif
