/* The library's own submits of a frame's acquire and release, around an engine's. */
#include "interop/ring/ring.h"

#include <stdlib.h>

enum { MAX_SUBMITTERS = 64 };

typedef struct tp_submitter {
    struct tp_submitter *next;
    tp_recorder recorder;
} tp_submitter;

static bool is_idle(tp_gpu *gpu, const tp_submitter *submitter)
{
    return tp_gpu_wait_for(gpu, submitter->recorder.done, 0) != TP_EMPTY;
}

/* Takes the oldest submitter from the list if it is idle, or if the list is full. Otherwise creates one. */
static tp_status take_submitter(tp_ring *ring, tp_queue *queue, tp_submitter **out)
{
    tp_gpu *gpu = ring->context->gpu;
    pthread_mutex_lock(&ring->mutex);
    tp_submitter *oldest = ring->submitters.first;
    *out = oldest && (ring->submitters.count >= MAX_SUBMITTERS || is_idle(gpu, oldest)) ? oldest : NULL;
    if (*out && !(ring->submitters.first = oldest->next))
        ring->submitters.end = &ring->submitters.first;
    ring->submitters.count -= *out != NULL;
    pthread_mutex_unlock(&ring->mutex);
    if (*out)
        return TP_OK;

    tp_submitter *made = tp_alloc(sizeof *made);
    if (!made)
        return TP_ERROR_MEMORY;
    tp_status status = tp_recorder_init(gpu, &made->recorder, queue);
    if (status == TP_OK) {
        *out = made;
    } else {
        tp_recorder_finish(gpu, &made->recorder);
        free(made);
    }
    return status;
}

static void put_submitter(tp_ring *ring, tp_submitter *submitter)
{
    submitter->next = NULL;
    pthread_mutex_lock(&ring->mutex);
    *ring->submitters.end = submitter;
    ring->submitters.end = &submitter->next;
    ring->submitters.count++;
    pthread_mutex_unlock(&ring->mutex);
}

bool tp_ring_finish_submitters(tp_ring *ring)
{
    for (tp_submitter *submitter; (submitter = ring->submitters.first);) {
        if (!tp_recorder_finish(ring->context->gpu, &submitter->recorder))
            return false;
        ring->submitters.first = submitter->next;
        free(submitter);
    }
    return true;
}

static tp_status record_and_submit(tp_frame *frame, tp_recorder *recorder, bool acquire)
{
    tp_gpu *gpu = frame->context->gpu;
    tp_points waits = {0}, signals = {0};
    tp_points_add(acquire ? &waits : &signals, acquire ? frame->sync.wait : frame->sync.signal);
    TP_TRY(tp_recorder_begin(gpu, recorder));
    tp_barrier_batch_record(acquire ? &frame->acquire : &frame->release, gpu, recorder->cmd);
    return tp_recorder_submit(gpu, recorder, &waits, &signals);
}

static tp_status submit(tp_open_frame *opened, VkQueue handle, bool acquire)
{
    tp_ring *ring = opened->ring;
    tp_gpu *gpu = ring->context->gpu;
    tp_queue other = {handle, ring->family, PTHREAD_MUTEX_INITIALIZER};
    tp_queue *queue = handle == gpu->work->handle       ? gpu->work
                      : handle == gpu->transfer->handle ? gpu->transfer
                                                        : &other;
    if (queue->family != ring->family)
        return tp_fail(
            TP_ERROR_INVALID,
            "the queue is of family %u, and the ring's frames are for family %u; see tp_ring_vk_set_queue_family",
            queue->family, ring->family);
    tp_submitter *submitter;
    TP_TRY(take_submitter(ring, queue, &submitter));
    submitter->recorder.queue = queue;
    tp_status status = record_and_submit(&opened->frame, &submitter->recorder, acquire);
    submitter->recorder.queue = NULL;
    put_submitter(ring, submitter);
    return status;
}

static void set_acquired_on(tp_open_frame *opened, VkQueue queue)
{
    pthread_mutex_lock(&opened->ring->mutex);
    opened->frame.acquired_on = queue;
    pthread_mutex_unlock(&opened->ring->mutex);
}

static bool is_acquired(const tp_open_frame *opened)
{
    return opened->frame.open && opened->frame.acquired_on;
}

/* Two open frames of a LATEST ring may share a slot, which cannot be acquired twice. Whether they do depends on timing,
 * so overlapping acquires are always refused. */
static tp_status check_no_overlap(tp_ring *ring)
{
    if (ring->desc.mode != TP_RING_LATEST)
        return TP_OK;
    pthread_mutex_lock(&ring->mutex);
    bool overlaps = is_acquired(&ring->latest.second_frame);
    for (uint32_t i = 0; i < ring->depth; i++)
        overlaps |= is_acquired(&ring->slots[i]->open_frames[true]);
    pthread_mutex_unlock(&ring->mutex);
    return overlaps ? tp_fail(TP_ERROR_STATE, "the other frame of this LATEST ring is acquired; release that first")
                    : TP_OK;
}

tp_status tp_frame_vk_submit_acquire(tp_frame *frame, VkQueue queue)
{
    TP_ENTER();
    TP_TRY(tp_frame_check_unsubmitted(frame));
    TP_REQUIRE(queue);
    tp_open_frame *opened = (tp_open_frame *)frame;
    TP_TRY(check_no_overlap(opened->ring));
    TP_TRY(submit(opened, queue, true));
    set_acquired_on(opened, queue);
    return TP_OK;
}

tp_status tp_frame_vk_submit_release(tp_frame *frame, VkQueue queue)
{
    TP_ENTER();
    TP_TRY(tp_frame_check(frame, true));
    TP_REQUIRE(queue);
    tp_open_frame *opened = (tp_open_frame *)frame;
    if (opened->frame.acquired_on != queue)
        return tp_fail(TP_ERROR_STATE, "tp_frame_vk_submit_acquire comes first, with the same queue");
    TP_TRY(submit(opened, queue, false));
    set_acquired_on(opened, VK_NULL_HANDLE);
    return tp_frame_vk_submitted(frame);
}
