/* The pictures in a ring's frames. */
#pragma once

#include "interop/ring/frame.h"
#include "picture/storage/storage.h"

/* What tp_ring_show last wrote into a slot. */
typedef struct tp_ring_picture {
    tp_storage *storage;
    tp_tiling tiling;
    uint64_t ring_id; /* never reused in the process */
} tp_ring_picture;

/* The picture in a frame that is open for reading, or NULL if its ring carries none. */
const tp_ring_picture *tp_open_frame_picture(const tp_open_frame *frame);
