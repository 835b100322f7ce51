/* The showing thread's side of a recording. It decides where each video frame ends, and the drawing thread writes it.
 */
#include "viewer/viewer.h"

static const double SLOWEST_RATE = 0.1, FASTEST_RATE = 1000;

/* With the mutex held: has the panes as they are now become a frame of the viewer's video, if it lacks the frame with
 * that number. It blocks only until the drawing thread has taken their frames. */
static tp_status end_video_frame(tp_viewer *viewer, uint64_t number)
{
    tp_group *group = viewer->group;
    if (!viewer->state.recording || viewer->recorded >= number)
        return TP_OK;
    tp_timeout timeout = tp_timeout_start(2 * TP_GPU_TIMEOUT_MS);
    tp_status status = TP_OK;
    bool in_bundle = group->gate.in_bundle; /* whose first frame this precedes */
    tp_gate_end_bundle(&group->gate);
    viewer->video_frame_wanted = viewer->asked = true;
    pthread_cond_signal(&group->changed);
    while (status == TP_OK && (status = tp_group_failure(group)) == TP_OK && viewer->state.recording &&
           viewer->video_frame_wanted)
        if (!tp_cond_wait_within(&group->answered, &group->mutex, &timeout))
            status = tp_fail(TP_ERROR_TIMEOUT, "the recording is still waiting for the last frame's stream");
    viewer->video_frame_wanted = false;
    if (in_bundle)
        tp_gate_begin_bundle(&group->gate);
    return status;
}

tp_status tp_group_record_pane(tp_group *group, const tp_pane *pane)
{
    if (!atomic_load(&group->recordings))
        return TP_OK;
    tp_status status = TP_OK;
    pthread_mutex_lock(&group->mutex);
    for (uint32_t i = 0; i < group->viewer_count && status == TP_OK; i++)
        status = end_video_frame(group->viewers[i], atomic_load(&pane->written));
    pthread_mutex_unlock(&group->mutex);
    return status;
}

static tp_status stop(tp_viewer *viewer)
{
    tp_group *group = viewer->group;
    if (!viewer->video)
        return tp_fail(TP_ERROR_STATE, "the viewer is not recording");
    pthread_mutex_lock(&group->mutex);
    tp_status status = group->watch ? TP_OK : end_video_frame(viewer, atomic_load(&group->written));
    viewer->state.recording = false;
    tp_group_await_step(group);
    tp_video *video = viewer->video;
    viewer->video = NULL;
    viewer->dirty = true;
    group->recordings--;
    tp_viewer_unlock_changed(viewer);
    tp_status closed = tp_video_close(video);
    return closed == TP_OK ? status : closed;
}

tp_status tp_viewer_record(tp_viewer *viewer, const char *path, double frames_per_second)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    if (!path)
        return stop(viewer);
    if (viewer->video)
        return tp_fail(TP_ERROR_STATE, "the viewer is recording already; end that recording first");
    if (!(frames_per_second >= SLOWEST_RATE && frames_per_second <= FASTEST_RATE))
        return tp_fail(TP_ERROR_INVALID, "the frame rate is %g; it must be from %g to %g", frames_per_second,
                       SLOWEST_RATE, FASTEST_RATE);
    tp_group *group = viewer->group;
    pthread_mutex_lock(&group->mutex);
    tp_size size = viewer->state.window.size;
    pthread_mutex_unlock(&group->mutex);
    viewer->video_size = (tp_size){TP_MAX(size.width, 1), TP_MAX(size.height, 1)};
    TP_TRY(tp_video_create(path, frames_per_second, viewer->video_size, &viewer->video));
    pthread_mutex_lock(&group->mutex);
    viewer->recorded = atomic_load(&group->written);
    viewer->video_period = (uint64_t)(1e9 / frames_per_second);
    viewer->state.recording = viewer->dirty = true;
    viewer->state.paused = false;
    group->recordings++;
    tp_viewer_unlock_changed(viewer);
    return TP_OK;
}
