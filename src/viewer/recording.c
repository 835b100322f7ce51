/* The showing thread's side of a recording. It decides where each video frame ends, and the presenter draws it. */
#include "viewer/viewer.h"

static const double SLOWEST_RATE = 0.1, FASTEST_RATE = 1000;

/* Has the panes as they are now become a video frame. It blocks only until the presenter has taken their frames. */
static tp_status end_video_frame(tp_viewer *viewer)
{
    tp_draw_state *state = &viewer->state;
    uint64_t deadline = tp_deadline(2 * TP_PATIENCE_MS);
    tp_status status = TP_OK;
    pthread_mutex_lock(&state->mutex);
    state->video_frame_wanted = true;
    atomic_store(&state->news, true);
    pthread_cond_signal(&state->changed);
    while (status == TP_OK && (status = tp_draw_state_failure(state)) == TP_OK && state->scene.recording &&
           state->video_frame_wanted)
        if (!tp_cond_wait_until(&state->answered, &state->mutex, deadline) && state->video_frame_wanted)
            status = tp_fail(TP_ERROR_TIMEOUT, "the recording is still waiting for the last frame's stream");
    state->video_frame_wanted = false;
    pthread_mutex_unlock(&state->mutex);
    for (uint32_t pane = 0; pane < TP_MAX_PANES && status == TP_OK; pane++)
        viewer->recorded[pane] = atomic_load(&state->mailboxes[pane].written);
    return status;
}

tp_status tp_viewer_record_pane(tp_viewer *viewer, uint32_t pane)
{
    bool unrecorded = viewer->recording && viewer->recorded[pane] < atomic_load(&viewer->state.mailboxes[pane].written);
    return unrecorded ? end_video_frame(viewer) : TP_OK;
}

static tp_status stop(tp_viewer *viewer)
{
    tp_draw_state *state = &viewer->state;
    if (!viewer->recording)
        return tp_fail(TP_ERROR_STATE, "the viewer is not recording");
    tp_status status = TP_OK;
    for (uint32_t pane = 0; pane < TP_MAX_PANES && status == TP_OK && !viewer->watch; pane++)
        status = tp_viewer_record_pane(viewer, pane);
    pthread_mutex_lock(&state->mutex);
    state->scene.recording = viewer->recording = false;
    for (uint64_t step = state->steps; state->busy && state->steps == step;)
        pthread_cond_wait(&state->answered, &state->mutex);
    tp_video *video = state->video;
    state->video = NULL;
    tp_draw_state_unlock_changed(state);
    tp_status closed = tp_video_close(video);
    return closed == TP_OK ? status : closed;
}

tp_status tp_viewer_record_at(tp_viewer *viewer, const char *path, double frames_per_second)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    if (!path)
        return stop(viewer);
    if (viewer->recording)
        return tp_fail(TP_ERROR_STATE, "the viewer is recording already; a NULL path ends that");
    if (!(frames_per_second >= SLOWEST_RATE && frames_per_second <= FASTEST_RATE))
        return tp_fail(TP_ERROR_INVALID, "the frame rate is %g; it must be from %g to %g", frames_per_second,
                       SLOWEST_RATE, FASTEST_RATE);
    tp_draw_state *state = &viewer->state;
    tp_viewer_info window = {sizeof window};
    tp_video *video;
    TP_TRY(tp_viewer_get_info(viewer, &window));
    tp_size size = {TP_MAX(window.width, 1), TP_MAX(window.height, 1)};
    TP_TRY(tp_video_create(path, frames_per_second, size, &video));
    for (uint32_t pane = 0; pane < TP_MAX_PANES; pane++)
        viewer->recorded[pane] = atomic_load(&state->mailboxes[pane].written);
    pthread_mutex_lock(&state->mutex);
    state->video = video;
    state->video_size = size;
    state->scene.recording = viewer->recording = true;
    state->scene.paused = false;
    tp_draw_state_unlock_changed(state);
    return TP_OK;
}

tp_status tp_viewer_record(tp_viewer *viewer, const char *path, uint32_t frames_per_second)
{
    TP_ENTER();
    return tp_viewer_record_at(viewer, path, frames_per_second);
}
