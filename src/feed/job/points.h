/* A curve reaches a watcher as frames in shared memory. Each has only the points that the watcher lacks. */
#pragma once

#include "feed/job/state.h"

typedef struct tp_point_frames {
    tp_storage *slots[2]; /* one for answers, and one that is sent unasked at the end */
} tp_point_frames;

/* Copies the curve's points from number `first` on into that slot, and returns as tp_channel_lend does. */
tp_status tp_point_frames_lend(tp_publisher *publisher, tp_point_frames *frames, uint32_t slot, tp_curve *curve,
                               uint64_t first, uint64_t after, tp_channel_frame *frame, bool *pending);

/* Frees what the watcher has finished with: a frame that held many points, or with `all` any. */
void tp_point_frames_free(tp_publisher *publisher, tp_point_frames *frames, bool all);
