/* Opening and closing frames, on either side and in any mode. */
#include "interop/ring/ring.h"

#include <stdio.h>

/* A reader that is blocked by its own unfinished reads has no single event to wait for, so it polls. */
enum { POLL_NS = 1000000 };

/* Sleeps, with the mutex released, until a claim may succeed. Returns TP_EMPTY after the deadline. */
static tp_status await_change(tp_ring *ring, uint64_t deadline)
{
    uint64_t now = tp_now();
    if (now >= deadline)
        return TP_EMPTY;
    tp_counter *written = &ring->latest.written;
    if (ring->latest.finished >= written->value) {
        bool unread = written->value > ring->latest.last_read;
        tp_cond_wait_until(&ring->changed, &ring->mutex, unread ? TP_MIN(deadline, now + POLL_NS) : deadline);
        return TP_OK;
    }
    tp_vk_point next = tp_timeline_point(&written->timeline, ring->latest.finished + 1);
    pthread_mutex_unlock(&ring->mutex);
    tp_status status = tp_gpu_wait_for(ring->context->gpu, next, deadline - now);
    pthread_mutex_lock(&ring->mutex);
    return TP_MIN(status, TP_OK);
}

static tp_status check_role(const tp_ring *ring, bool on_vulkan, bool reading)
{
    bool vulkan_reads = ring->desc.direction == TP_RING_TO_VULKAN;
    if (ring->desc.mode != TP_RING_TURNS && reading != (on_vulkan == vulkan_reads))
        return tp_fail(TP_ERROR_STATE, "the %s side cannot %s this ring, which goes %s Vulkan",
                       on_vulkan ? "Vulkan" : "tensor", reading ? "read" : "write", vulkan_reads ? "to" : "from");
    return TP_OK;
}

static void open_frame(tp_open_frame *opened, bool on_vulkan, bool reading)
{
    tp_slot *slot = opened->ring->slots[opened->slot];
    tp_frame *frame = &opened->frame;
    opened->reading = reading;
    frame->open = true;
    frame->on_vulkan = on_vulkan;
    frame->slot = (uint32_t)opened->slot;
    opened->frame.acquired_on = VK_NULL_HANDLE;
    frame->objects = tp_slot_open_objects(opened->ring, slot, !reading);
    frame->has_tiling = slot->storage != NULL;
    if (frame->has_tiling) {
        frame->objects = (tp_objects){.images = {slot->storage->image}, .image_count = 1};
        frame->tiling = slot->tiling;
        frame->shader = slot->storage->shader;
    }
    for (uint32_t i = 0; on_vulkan && i < tp_objects_count(&frame->objects); i++)
        tp_shared_note_acquire(tp_objects_at(&frame->objects, i), opened->ring->family);
    frame->sync.wait = tp_timeline_point(&opened->waits->timeline, opened->wait_value);
    frame->sync.signal = tp_timeline_point(&opened->signals->timeline, opened->signals->value + 1);
}

static tp_status begin(tp_ring *ring, bool on_vulkan, bool reading, tp_open_frame **opened)
{
    TP_TRY(check_role(ring, on_vulkan, reading));
    TP_TRY(tp_gpu_check_alive(ring->context->gpu));
    uint64_t deadline = ring->desc.timeout_ms ? tp_deadline(ring->desc.timeout_ms) : 0;
    pthread_mutex_lock(&ring->mutex);
    tp_status status, waited = TP_OK;
    while ((status = tp_ring_ops_of(ring)->claim(ring, on_vulkan, reading, opened)) > TP_OK && waited == TP_OK)
        waited = await_change(ring, deadline);
    if (status == TP_OK) {
        ring->started = true;
        open_frame(*opened, on_vulkan, reading);
    }
    tp_ring_apply_resize(ring);
    pthread_mutex_unlock(&ring->mutex);
    return status > TP_OK && waited < TP_OK ? waited : status;
}

static void close_frame(tp_open_frame *opened, bool cancelled)
{
    tp_ring *ring = opened->ring;
    pthread_mutex_lock(&ring->mutex);
    opened->frame.open = false;
    for (uint32_t i = 0; i < tp_objects_count(&opened->frame.objects); i++) {
        tp_shared *object = tp_objects_at(&opened->frame.objects, i);
        if (opened->frame.on_vulkan)
            tp_shared_note_release(object);
        else if (!cancelled)
            object->initial_release.ordered_for_queues = true;
    }
    if (!opened->reading && !ring->has_objects)
        tp_open_frame_update_storage(opened, cancelled);
    if (!cancelled)
        opened->signals->value++;
    if (!cancelled && opened->frame.on_vulkan)
        opened->signals->vulkan_value = opened->signals->value;
    tp_ring_ops_of(ring)->close(opened, cancelled);
    if (!opened->reading)
        tp_slot_close_objects(ring, ring->slots[opened->slot], cancelled);
    tp_ring_apply_resize(ring);
    pthread_cond_broadcast(&ring->changed);
    pthread_mutex_unlock(&ring->mutex);
}

static tp_status enqueue_waits(tp_open_frame *opened)
{
    tp_ring *ring = opened->ring;
    for (uint32_t i = 0; ring->has_objects && i < tp_objects_count(&opened->frame.objects); i++) {
        TP_TRY(tp_initial_release_submit(tp_objects_at(&opened->frame.objects, i)));
        TP_TRY(tp_initial_release_enqueue_wait(tp_objects_at(&opened->frame.objects, i), opened->stream));
    }
    bool latest = ring->desc.mode == TP_RING_LATEST;
    /* A LATEST slot is known to be idle, so its writer waits only to keep frame numbers in order across streams. */
    if (latest && !opened->reading && opened->stream_id == ring->latest.writer_stream)
        return TP_OK;
    /* Likewise for a reader that comes back to its slot on another stream. */
    if (latest && opened->reading)
        TP_TRY(
            tp_timeline_enqueue_wait(&opened->signals->timeline, opened->frame.sync.signal.value - 1, opened->stream));
    return tp_timeline_enqueue_wait(&opened->waits->timeline, opened->wait_value, opened->stream);
}

tp_status tp_ring_begin_on_stream(tp_ring *ring, bool reading, tp_stream stream, uint64_t stream_id,
                                  tp_open_frame **opened)
{
    TP_TRY(begin(ring, false, reading, opened));
    (*opened)->stream = stream;
    (*opened)->stream_id = stream_id;
    tp_status status = enqueue_waits(*opened);
    return status == TP_OK ? TP_OK : tp_frame_cancel_on_error(&(*opened)->frame, status);
}

static tp_status begin_on_vulkan(tp_ring *ring, bool reading, tp_open_frame **opened)
{
    TP_TRY(begin(ring, true, reading, opened));
    tp_frame *frame = &(*opened)->frame;
    for (uint32_t i = 0; i < tp_objects_count(&frame->objects); i++) {
        tp_shared *object = tp_objects_at(&frame->objects, i);
        /* A frame has only one semaphore wait, so wait on the host for an initial release whose own frame was
         * cancelled. */
        tp_status status = tp_initial_release_wait(object);
        if (status != TP_OK)
            return tp_frame_cancel_on_error(frame, status);
        /* The first open frame takes a new CPU picture out of PREINITIALIZED. */
        if (*opened == &ring->latest.second_frame)
            tp_shared_note_barrier(object);
    }
    tp_frame_prepare_barriers(frame, ring->family);
    return TP_OK;
}

static tp_status begin_for_user(tp_ring *ring, bool on_vulkan, bool reading, tp_stream stream, tp_frame **frame)
{
    if (frame)
        *frame = NULL;
    if (!ring || !frame)
        return tp_fail(TP_ERROR_INVALID, "the ring, or the place for the frame, is NULL");
    if (!ring->has_objects && !(on_vulkan && reading))
        return tp_fail(TP_ERROR_STATE, "the ring's frames are empty; add an image or a buffer, or use tp_ring_show");
    tp_open_frame *opened;
    if (on_vulkan) {
        TP_TRY(begin_on_vulkan(ring, reading, &opened));
    } else {
        tp_backend *backend = ring->context->backend;
        uint64_t stream_id;
        TP_TRY(backend->check_stream(backend, stream, &stream_id));
        TP_TRY(tp_ring_begin_on_stream(ring, reading, stream, stream_id, &opened));
    }
    *frame = &opened->frame;
    return TP_OK;
}

tp_status tp_ring_begin_write(tp_ring *ring, tp_stream stream, tp_frame **frame)
{
    TP_ENTER();
    return begin_for_user(ring, false, false, stream, frame);
}

tp_status tp_ring_begin_read(tp_ring *ring, tp_stream stream, tp_frame **frame)
{
    TP_ENTER();
    return begin_for_user(ring, false, true, stream, frame);
}

tp_status tp_ring_vk_begin_write(tp_ring *ring, tp_frame **frame)
{
    TP_ENTER();
    return begin_for_user(ring, true, false, NULL, frame);
}

tp_status tp_ring_vk_begin_read(tp_ring *ring, tp_frame **frame)
{
    TP_ENTER();
    return begin_for_user(ring, true, true, NULL, frame);
}

/* The stream may have begun a capture since the frame was opened. */
static tp_status recheck_stream(const tp_open_frame *opened)
{
    tp_backend *backend = opened->ring->context->backend;
    uint64_t id;
    return backend->check_stream(backend, opened->stream, &id);
}

tp_status tp_frame_end(tp_frame *frame)
{
    TP_ENTER();
    TP_TRY(tp_frame_check(frame, false));
    if (frame->close)
        return frame->close(frame, false);
    tp_open_frame *opened = (tp_open_frame *)frame;
    TP_TRY(recheck_stream(opened));
    /* The signal goes first: once the frame is closed, the other side may enqueue its wait. */
    TP_TRY(tp_timeline_enqueue_signal(&opened->signals->timeline, frame->sync.signal.value, opened->stream));
    close_frame(opened, false);
    return TP_OK;
}

tp_status tp_frame_vk_submitted(tp_frame *frame)
{
    TP_ENTER();
    TP_TRY(tp_frame_check_unsubmitted(frame));
    tp_frame_note_barriers(frame);
    close_frame((tp_open_frame *)frame, false);
    return TP_OK;
}

static tp_status signal_cancel(tp_open_frame *opened)
{
    tp_counter *cancels = &opened->ring->cancels;
    TP_TRY(recheck_stream(opened));
    TP_TRY(tp_timeline_enqueue_wait(&cancels->timeline, cancels->value, opened->stream));
    TP_TRY(tp_timeline_enqueue_signal(&cancels->timeline, cancels->value + 1, opened->stream));
    pthread_mutex_lock(&opened->ring->mutex); /* a resize reads cancels->value */
    cancels->value++;
    pthread_mutex_unlock(&opened->ring->mutex);
    return TP_OK;
}

tp_status tp_frame_cancel(tp_frame *frame)
{
    TP_ENTER();
    TP_TRY(tp_frame_check(frame, frame && frame->on_vulkan));
    if (frame->close)
        return frame->close(frame, true);
    tp_open_frame *opened = (tp_open_frame *)frame;
    if (frame->on_vulkan && !frame->context->gpu->lost_at)
        TP_TRY(tp_frame_check_unsubmitted(frame));
    if (!frame->on_vulkan) {
        /* Every failure path ends in a cancel, so the cancel goes ahead even if the signal fails. */
        pthread_mutex_lock(&opened->ring->cancel_mutex);
        (void)signal_cancel(opened);
        pthread_mutex_unlock(&opened->ring->cancel_mutex);
    }
    close_frame(opened, true);
    return TP_OK;
}

void tp_open_frame_force_close(tp_open_frame *opened)
{
    if (opened->frame.open && opened->frame.acquired_on &&
        tp_frame_vk_submit_release(&opened->frame, opened->frame.acquired_on) != TP_OK)
        opened->frame.acquired_on = VK_NULL_HANDLE;
    if (opened->frame.open)
        tp_frame_cancel(&opened->frame);
}

tp_status tp_frame_cancel_on_error(tp_frame *frame, tp_status status)
{
    char cause[TP_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", tp_last_error());
    tp_frame_cancel(frame);
    return tp_fail(status, "%s", cause);
}

tp_status tp_ring_wait(tp_ring *ring, uint32_t timeout_ms)
{
    TP_ENTER();
    TP_REQUIRE(ring);
    uint64_t deadline = tp_deadline(timeout_ms);
    pthread_mutex_lock(&ring->mutex);
    tp_status status, waited = TP_OK;
    while ((status = tp_ring_ops_of(ring)->peek(ring)) == TP_EMPTY && waited == TP_OK)
        waited = await_change(ring, deadline);
    pthread_mutex_unlock(&ring->mutex);
    return status == TP_EMPTY ? waited : status;
}
