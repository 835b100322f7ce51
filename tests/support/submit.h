/* Submitting a frame's commands through the library's own recorder. */
#ifndef SUBMIT_H
#define SUBMIT_H

#include "interop/ring/frame.h"

static inline tp_status submit_frame(const tp_frame *frame, tp_recorder *recorder)
{
    tp_open_frame *opened;
    TP_TRY(tp_frame_find(frame, &opened));
    tp_points waits = {0}, signals = {0};
    tp_points_add(&waits, tp_frame_vk_sync(frame)->wait);
    tp_points_add(&signals, tp_frame_vk_sync(frame)->signal);
    return tp_recorder_submit(opened->context->gpu, recorder, &waits, &signals);
}

#endif
