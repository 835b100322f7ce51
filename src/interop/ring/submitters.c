/* A ring's own command buffers. Each is used again once its last submit has finished. */
#include "interop/ring/ring.h"

#include <stdlib.h>

enum { MAX_SUBMITTERS = 64 };

/* The oldest submitter if it is idle, or if the list is full. Otherwise NULL. */
static tp_submitter *take_oldest(tp_ring *ring)
{
    pthread_mutex_lock(&ring->mutex);
    tp_submitter *oldest = ring->submitters.first;
    if (oldest && ring->submitters.count < MAX_SUBMITTERS &&
        tp_gpu_wait_for(ring->context->gpu, oldest->recorder.done, 0) == TP_EMPTY)
        oldest = NULL;
    if (oldest && !(ring->submitters.first = oldest->next))
        ring->submitters.end = &ring->submitters.first;
    ring->submitters.count -= oldest != NULL;
    pthread_mutex_unlock(&ring->mutex);
    return oldest;
}

static tp_status create(tp_ring *ring, tp_submitter **out)
{
    TP_NEW(tp_submitter, made);
    tp_gpu *gpu = ring->context->gpu;
    TP_TRY_OR(tp_recorder_init(gpu, &made->recorder, &(tp_queue){.family = ring->family}),
              (tp_recorder_finish(gpu, &made->recorder), free(made)));
    made->recorder.queue = NULL; /* each submit names its own */
    *out = made;
    return TP_OK;
}

tp_status tp_ring_take_submitter(tp_ring *ring, tp_submitter **submitter)
{
    if (!(*submitter = take_oldest(ring)))
        TP_TRY(create(ring, submitter));
    TP_TRY_OR(tp_recorder_begin(ring->context->gpu, &(*submitter)->recorder), tp_ring_put_submitter(ring, submitter));
    return TP_OK;
}

void tp_ring_put_submitter(tp_ring *ring, tp_submitter **submitter)
{
    if (!*submitter)
        return;
    pthread_mutex_lock(&ring->mutex);
    (*submitter)->next = NULL;
    *ring->submitters.end = *submitter;
    ring->submitters.end = &(*submitter)->next;
    ring->submitters.count++;
    pthread_mutex_unlock(&ring->mutex);
    *submitter = NULL;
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
