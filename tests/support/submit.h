/* Submitting a frame's commands through the library's own recorder. */
#ifndef SUBMIT_H
#define SUBMIT_H

#include "interop/share/share.h"

static inline tp_status submit_frame(const tp_frame *frame, tp_recorder *recorder)
{
    tp_points waits = {0}, signals = {0};
    tp_points_add(&waits, frame->sync.wait);
    tp_points_add(&signals, frame->sync.signal);
    return tp_recorder_submit(frame->context->gpu, recorder, &waits, &signals);
}

#endif
