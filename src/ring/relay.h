/* The relay carries pictures from a ring on one Vulkan device to a ring on another, through host memory. It uses the
 * first device's transfer queue, which takes no turn from CUDA. It has no thread: its reader drives it. */
#ifndef TP_RELAY_H
#define TP_RELAY_H

#include "ring/ring.h"

typedef struct tp_relay tp_relay;

/* Becomes the reader of `from`, which has had no frame yet, and the writer of `to`, which is on a CPU context. Both
 * outlive the relay. */
tp_status tp_relay_create(tp_ring *from, tp_ring *to, tp_relay **relay);
void tp_relay_destroy(tp_relay *relay);

/* Reads a frame and writes it, blocking while it is copied. TP_EMPTY if there is none. */
tp_status tp_relay_carry(tp_relay *relay);

#endif
