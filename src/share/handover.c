/* The submit that first hands a new image or buffer to the tensor side. */
#include "share/share.h"

/* Can be called again after a failure: it keeps the pool and the private timeline that it has made. */
static tp_status init_queue(tp_context *context, tp_handover_queue *on, tp_queue *queue)
{
    tp_gpu *gpu = context->gpu;
    if (!on->pool)
        TP_TRY(tp_gpu_pool_create(gpu, queue, &on->pool));
    if (!on->private_timeline)
        TP_TRY(tp_gpu_timeline_create(gpu, false, &on->private_timeline));
    tp_timeline_finish(&on->timeline);
    TP_TRY(tp_timeline_init(&on->timeline, context));
    on->queue = queue;
    return TP_OK;
}

tp_status tp_handovers_init(tp_context *context)
{
    /* A CPU object is never released to the external family, so it starts in the family most likely to use it. */
    return init_queue(context, &context->handovers,
                      tp_context_is_cuda(context) ? context->gpu->transfer : context->gpu->work);
}

bool tp_handovers_finish(tp_context *context)
{
    tp_gpu *gpu = context->gpu;
    tp_handover_queue *both[] = {&context->handovers, &context->content_handovers};
    for (size_t i = 0; i < TP_COUNT(both); i++)
        if (!tp_gpu_drain(gpu, (tp_vk_point){both[i]->private_timeline, both[i]->count}, "a context"))
            return false;
    for (size_t i = 0; i < TP_COUNT(both); i++) {
        tp_timeline_finish(&both[i]->timeline);
        gpu->vk.vkDestroySemaphore(gpu->device, both[i]->private_timeline, NULL);
        gpu->vk.vkDestroyCommandPool(gpu->device, both[i]->pool, NULL);
    }
    return true;
}

static tp_status record_release(const tp_shared *object, const tp_handover_queue *on, VkCommandBuffer *cmd)
{
    tp_gpu *gpu = object->context->gpu;
    tp_crossing release;
    tp_crossing_init(&release, tp_context_is_cuda(object->context), on->queue->family, false);
    tp_crossing_add(&release, object, NULL, true);
    TP_TRY(tp_gpu_cmd_create(gpu, on->pool, cmd));
    TP_TRY(tp_gpu_cmd_begin(gpu, *cmd));
    tp_crossing_record(&release, gpu, *cmd);
    return TP_OK;
}

static tp_status submit_locked(const tp_shared *object, bool with_release, tp_handover *handover)
{
    tp_context *context = object->context;
    tp_gpu *gpu = context->gpu;
    tp_handover_queue *on = &context->handovers;
    if (object->layout != VK_IMAGE_LAYOUT_UNDEFINED && on->queue != gpu->work) {
        on = &context->content_handovers;
        if (!on->queue)
            TP_TRY(init_queue(context, on, gpu->work));
    }

    VkCommandBuffer cmd = VK_NULL_HANDLE;
    tp_points waits = {0}, signals = {0};
    tp_points_add(&signals, tp_timeline_point(&on->timeline, on->count + 1));
    tp_points_add(&signals, (tp_vk_point){on->private_timeline, on->count + 1});
    tp_status status = with_release ? record_release(object, on, &cmd) : TP_OK;
    if (status == TP_OK)
        status = tp_gpu_submit(gpu, on->queue, cmd, &waits, &signals);
    if (status == TP_OK)
        *handover = (tp_handover){on, cmd, ++on->count};
    else
        gpu->vk.vkFreeCommandBuffers(gpu->device, on->pool, 1, &cmd);
    return status;
}

/* Submits the handover's signals, after the object's release barrier if with_release is set. */
static tp_status submit(const tp_shared *object, bool with_release, tp_handover *handover)
{
    pthread_mutex_lock(&object->context->handover_mutex);
    tp_status status = submit_locked(object, with_release, handover);
    pthread_mutex_unlock(&object->context->handover_mutex);
    return status;
}

static tp_vk_point point_of(const tp_handover *handover)
{
    return (tp_vk_point){handover->on ? handover->on->private_timeline : VK_NULL_HANDLE, handover->value};
}

tp_vk_point tp_handover_point(const tp_shared *object)
{
    return point_of(&object->handover);
}

tp_status tp_handover_submit(tp_shared *object)
{
    if (!object->fresh)
        return TP_OK;
    TP_TRY(submit(object, true, &object->handover));
    tp_shared_note_barrier(object);
    return TP_OK;
}

tp_status tp_handover_wait(tp_shared *object)
{
    tp_handover *handover = &object->handover;
    if (!handover->on || handover->ordered_for_queues)
        return TP_OK;
    TP_TRY(tp_gpu_wait(object->context->gpu, point_of(handover)));
    handover->has_run = handover->ordered_for_queues = handover->host_waited = true;
    return TP_OK;
}

tp_status tp_handover_run(tp_shared *object)
{
    /* A submitted barrier cannot be withdrawn, and after a failure the caller may destroy the object. So first wait for
     * an empty submit, to find out whether the queue is stuck. */
    tp_handover empty;
    TP_TRY(submit(object, false, &empty));
    TP_TRY(tp_gpu_wait(object->context->gpu, point_of(&empty)));
    TP_TRY(tp_handover_submit(object));
    tp_status status = tp_handover_wait(object);
    if (status != TP_ERROR_TIMEOUT)
        return status;
    tp_log(TP_LOG_WARNING,
           "the first barrier of a new %s is held up in its queue; the library's calls will wait for it, but your own "
           "kernels will not",
           tp_shared_noun(object));
    return TP_OK;
}

void tp_handover_observe(tp_shared *object)
{
    tp_handover *handover = &object->handover;
    if (!handover->on || handover->host_waited)
        return;
    tp_gpu *gpu = object->context->gpu;
    /* A borrowed queue may be held up by its owner's work. */
    uint64_t timeout_ns = UINT64_C(1000000) * (gpu->owned ? gpu->patience_ms : 5);
    if (handover->on->queue != gpu->work)
        (void)tp_gpu_wait_for(gpu, point_of(handover), timeout_ns);
    handover->host_waited = true;
}

tp_status tp_handover_enqueue_wait(tp_shared *object, tp_stream stream)
{
    tp_handover *handover = &object->handover;
    if (!handover->on || handover->has_run)
        return TP_OK;
    uint64_t reached;
    TP_TRY(TP_VK(object->context->gpu, vkGetSemaphoreCounterValue, handover->on->private_timeline, &reached));
    if (reached < handover->value)
        return tp_timeline_enqueue_wait(&handover->on->timeline, handover->value, stream);
    handover->has_run = true;
    return TP_OK;
}

bool tp_handover_drain(const tp_shared *object)
{
    return object->handover.has_run ||
           tp_gpu_drain(object->context->gpu, point_of(&object->handover), "a new image or buffer");
}

bool tp_handover_finish(tp_shared *object)
{
    tp_context *context = object->context;
    tp_handover *handover = &object->handover;
    if (!handover->on)
        return true;
    if (!tp_handover_drain(object))
        return false;
    pthread_mutex_lock(&context->handover_mutex);
    context->gpu->vk.vkFreeCommandBuffers(context->gpu->device, handover->on->pool, 1, &handover->cmd);
    pthread_mutex_unlock(&context->handover_mutex);
    return true;
}
