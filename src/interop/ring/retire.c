/* The thread that frees what a resize or an extension has replaced, once the GPU has finished with it. */
#include "interop/ring/ring.h"

enum { SLICE_NS = 20000000 }; /* how soon a wait notices that the ring is being destroyed */

void tp_ring_retire(tp_ring *ring, tp_slot *slot, tp_member *member)
{
    if (!member)
        return;
    const tp_counter *own = &slot->counter, *written = &ring->latest.written, *second = &ring->latest.second_reads;
    /* Vulkan's values come first: the validation layer does not see CUDA's signals, and must see the submits end. */
    *member = (tp_member){member->object, member->owned,
                          .last_uses = {
                              tp_timeline_point(&own->timeline, own->vulkan_value),
                              tp_timeline_point(&written->timeline, written->vulkan_value),
                              tp_timeline_point(&second->timeline, slot->second_value),
                              tp_timeline_point(&own->timeline, own->value),
                              tp_timeline_point(&written->timeline, written->value),
                              tp_timeline_point(&ring->cancels.timeline, ring->cancels.value),
                              tp_initial_release_point(member->object),
                          }};
    *ring->retirer.end = member;
    ring->retirer.end = &member->next;
    pthread_cond_signal(&ring->retirer.changed);
}

/* Returns TP_EMPTY while the member is in use. The caller retries without limit, as a stream may be far behind. */
static tp_status await_last_uses(tp_ring *ring, const tp_member *member)
{
    for (size_t i = 0; i < TP_COUNT(member->last_uses); i++)
        TP_TRY(tp_gpu_wait_for(ring->context->gpu, member->last_uses[i], SLICE_NS));
    return TP_OK;
}

/* With the mutex held. */
static void trim_or_sleep(tp_ring *ring)
{
    tp_ring_extension *extension = ring->extension;
    ring->retirer.woken = false;
    pthread_mutex_unlock(&ring->mutex);
    uint64_t wake = extension ? extension->trim(extension) : UINT64_MAX;
    pthread_mutex_lock(&ring->mutex);
    if (!ring->retirer.stopping && !ring->retirer.first && !ring->retirer.woken)
        tp_cond_wait_until(&ring->retirer.changed, &ring->mutex, TP_MAX(wake, tp_now() + SLICE_NS));
}

static void *retire_members(void *user)
{
    tp_ring *ring = user;
    pthread_mutex_lock(&ring->mutex);
    while (!ring->retirer.stopping) {
        tp_member *member = ring->retirer.first;
        if (!member) {
            trim_or_sleep(ring);
            continue;
        }
        pthread_mutex_unlock(&ring->mutex);
        tp_status status = await_last_uses(ring, member);
        pthread_mutex_lock(&ring->mutex);
        if (status < TP_OK) /* the device is lost or out of memory */
            tp_cond_wait_until(&ring->retirer.changed, &ring->mutex, tp_now() + SLICE_NS);
        if (status != TP_OK)
            continue;
        if (!(ring->retirer.first = member->next))
            ring->retirer.end = &ring->retirer.first;
        pthread_mutex_unlock(&ring->mutex);
        tp_member_destroy(ring, member, true);
        pthread_mutex_lock(&ring->mutex);
    }
    pthread_mutex_unlock(&ring->mutex);
    return NULL;
}

tp_status tp_ring_start_retirer(tp_ring *ring)
{
    if (!ring->retirer.running)
        TP_TRY(tp_thread_start(&ring->retirer.thread, "tp-retire", retire_members, ring));
    ring->retirer.running = true;
    return TP_OK;
}

void tp_ring_wake_retirer(tp_ring *ring)
{
    pthread_mutex_lock(&ring->mutex);
    ring->retirer.woken = tp_ring_start_retirer(ring) == TP_OK;
    pthread_cond_signal(&ring->retirer.changed);
    pthread_mutex_unlock(&ring->mutex);
}

void tp_ring_stop_retirer(tp_ring *ring)
{
    if (!ring->retirer.running)
        return;
    pthread_mutex_lock(&ring->mutex);
    ring->retirer.stopping = true;
    pthread_cond_signal(&ring->retirer.changed);
    pthread_mutex_unlock(&ring->mutex);
    pthread_join(ring->retirer.thread, NULL);
    ring->retirer.running = false;
}
