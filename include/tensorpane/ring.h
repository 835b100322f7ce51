/* Rings that carry pictures. frame.h has the rings themselves. */
#ifndef TENSORPANE_RING_H
#define TENSORPANE_RING_H

#include "frame.h"
#include "picture.h"

/* Writes a tensor as the next picture: begin, one kernel, end. The ring must go to Vulkan and have had nothing
 * added. Blocks as tp_ring_begin_write does, and allocates when the picture outgrows the frame. A LATEST ring
 * also adds frames when its writer runs far ahead. With label texts,
 * or CPU layers beside a CUDA picture, it also waits until the GPU has finished with the frame that it reuses. */
TP_API tp_status tp_ring_show(tp_ring *ring, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream);

#endif
