/* A relay copies a frame to another Vulkan device, through host memory. A CUDA frame leaves on its device's transfer
 * queue, which does not interrupt CUDA. One thread uses a relay, and a zeroed one is ready. */
#pragma once

#include "picture/channel/channel.h"

typedef struct tp_relay {
    tp_channel_frame copy; /* has no storage until a copy has succeeded */
    tp_storage *storage;

    /* On the device that the last frame came from. */
    tp_gpu *gpu;
    tp_recorder recorder;
    tp_gpu_buffer host_buffer; /* over the storage's own memory, if that device can import it */
    tp_gpu_buffer staging;     /* used otherwise */
    bool import_tried;
} tp_relay;

/* Copies a frame into relay->copy on a CPU context, and blocks until it is there. Work on the last copy must have
 * finished. That copy stays if there is no memory for this one. */
tp_status tp_relay_copy(tp_relay *relay, const tp_channel_frame *frame, tp_context *to);

/* Copies a frame's texels into tp_tiling_bytes of host memory, with no padding, and blocks until they are there. A
 * relay is used for this or for copies, never both. A frame in shared memory leaves it zeroed. */
tp_status tp_relay_read(tp_relay *relay, const tp_channel_frame *frame, char *texels);

/* Moves the copy, if there is one, to that context. It stays where it is if this fails. */
tp_status tp_relay_move(tp_relay *relay, tp_context *to);

/* Gives a frame that the context's device can read: the same one if it is there already, and otherwise a copy. Either
 * way it ends the last copy. */
tp_status tp_relay_bring(tp_relay *relay, const tp_channel_frame *frame, tp_context *to, tp_channel_frame *there);

/* Leaves the relay zeroed. Returns false if its copy is stuck, and nothing was freed. */
bool tp_relay_finish(tp_relay *relay);
