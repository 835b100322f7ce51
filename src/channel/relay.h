/* The relay carries pictures from one Vulkan device to a ring on another, through host memory. It uses the
 * first device's transfer queue, which takes no turn from CUDA. It has no thread: its reader drives it. */
#ifndef TP_RELAY_H
#define TP_RELAY_H

#include "ring/ring.h"

typedef struct tp_relay tp_relay;

/* Becomes the writer of `to`, which is on a CPU context. The device and the ring outlive the relay. */
tp_status tp_relay_create(tp_gpu *from, tp_ring *to, tp_relay **relay);
void tp_relay_destroy(tp_relay *relay);

/* Writes the picture in a frame, which is open for the transfer queue's family, and blocks while it is copied. The
 * caller closes the frame, as *submitted says. */
tp_status tp_relay_copy(tp_relay *relay, tp_frame *frame, bool *submitted);

#endif
