/* Shared timeline semaphores. */
#include "share/share.h"

#include <stdlib.h>

tp_status tp_timeline_value(const tp_timeline *timeline, uint64_t *value)
{
    return TP_VK(timeline->context->gpu, vkGetSemaphoreCounterValue, timeline->semaphore, value);
}

static tp_status host_signal(void *owner, uint64_t value)
{
    tp_timeline *timeline = owner;
    tp_gpu *gpu = timeline->context->gpu; /* after the signal, another thread may destroy the timeline */
    VkSemaphoreSignalInfo info = {
        .sType = VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, .semaphore = timeline->semaphore, .value = value};
    return TP_VK(gpu, vkSignalSemaphore, &info);
}

static tp_status host_wait(void *owner, uint64_t value)
{
    tp_timeline *timeline = owner;
    return tp_gpu_wait(timeline->context->gpu, tp_timeline_point(timeline, value));
}

tp_status tp_timeline_init(tp_timeline *timeline, tp_context *context)
{
    *timeline = (tp_timeline){
        .context = context,
        .imported = {.owner = timeline, .host_signal = host_signal, .host_wait = host_wait},
    };
    bool cuda = tp_context_is_cuda(context);
    TP_TRY(tp_gpu_timeline_create(context->gpu, cuda, &timeline->semaphore));
    VkSemaphoreGetFdInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR,
        .semaphore = timeline->semaphore,
        .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT,
    };
    int fd = -1;
    if (cuda)
        TP_TRY(TP_VK(context->gpu, vkGetSemaphoreFdKHR, &info, &fd));
    return context->backend->import_timeline(context->backend, &timeline->imported, fd);
}

void tp_timeline_finish(tp_timeline *timeline)
{
    tp_context *context = timeline->context;
    if (!context)
        return;
    context->backend->release_timeline(tp_context_backend_for_release(context), &timeline->imported);
    context->gpu->vk.vkDestroySemaphore(context->gpu->device, timeline->semaphore, NULL);
    *timeline = (tp_timeline){0};
}

tp_status tp_timeline_create(tp_context *context, tp_timeline **out)
{
    TP_ENTER();
    TP_REQUIRE_AS(out, "timeline");
    *out = NULL;
    TP_REQUIRE(context);
    tp_timeline *timeline = tp_alloc(sizeof *timeline);
    if (!timeline)
        return TP_ERROR_MEMORY;
    tp_status status = tp_timeline_init(timeline, tp_context_retain(context));
    if (status == TP_OK)
        *out = timeline;
    else
        tp_timeline_destroy(timeline);
    return status;
}

void tp_timeline_destroy(tp_timeline *timeline)
{
    TP_ENTER();
    if (!timeline)
        return;
    tp_context *context = timeline->context;
    tp_timeline_finish(timeline);
    free(timeline);
    tp_context_destroy(context);
}

VkSemaphore tp_timeline_vk(const tp_timeline *timeline)
{
    return timeline ? timeline->semaphore : VK_NULL_HANDLE;
}

tp_status tp_timeline_enqueue_wait(tp_timeline *timeline, uint64_t value, tp_stream stream)
{
    tp_backend *backend = timeline->context->backend;
    TP_TRY(tp_gpu_check_alive(timeline->context->gpu)); /* a lost device would never signal */
    return value ? backend->wait(backend, &timeline->imported, value, stream) : TP_OK;
}

tp_status tp_timeline_enqueue_signal(tp_timeline *timeline, uint64_t value, tp_stream stream)
{
    tp_backend *backend = timeline->context->backend;
    return backend->signal(backend, &timeline->imported, value, stream);
}

static tp_status check_stream(const tp_timeline *timeline, tp_stream stream)
{
    if (!timeline)
        return tp_fail(TP_ERROR_INVALID, "the timeline is NULL");
    uint64_t id;
    return timeline->context->backend->check_stream(timeline->context->backend, stream, &id);
}

tp_status tp_timeline_wait(tp_timeline *timeline, uint64_t value, tp_stream stream)
{
    TP_ENTER();
    TP_TRY(check_stream(timeline, stream));
    return tp_timeline_enqueue_wait(timeline, value, stream);
}

tp_status tp_timeline_signal(tp_timeline *timeline, uint64_t value, tp_stream stream)
{
    TP_ENTER();
    uint64_t reached;
    TP_TRY(check_stream(timeline, stream));
    TP_TRY(tp_timeline_value(timeline, &reached));
    if (value <= reached)
        return tp_fail(TP_ERROR_INVALID, "cannot signal %" PRIu64 ": the timeline is at %" PRIu64 " and only rises",
                       value, reached);
    return tp_timeline_enqueue_signal(timeline, value, stream);
}
