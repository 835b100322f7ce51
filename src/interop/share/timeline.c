/* Timelines: shared semaphores, or events where no queue waits on one. */
#include "interop/share/share.h"

#include <stdlib.h>

tp_status tp_timeline_value(const tp_timeline *timeline, uint64_t *value)
{
    return timeline->events ? tp_event_timeline_value(timeline->events, value)
                            : TP_VK(timeline->context->gpu, vkGetSemaphoreCounterValue, timeline->semaphore, value);
}

typedef struct awaited_value {
    const tp_timeline *timeline;
    uint64_t value;
} awaited_value;

static tp_status query_value(void *user)
{
    const awaited_value *awaited = user;
    uint64_t reached;
    TP_TRY(tp_timeline_value(awaited->timeline, &reached));
    return reached >= awaited->value ? TP_OK : TP_EMPTY;
}

tp_status tp_timeline_host_wait(const tp_timeline *timeline, uint64_t value)
{
    return timeline->events ? tp_poll_gpu(query_value, &(awaited_value){timeline, value})
                            : tp_gpu_wait(timeline->context->gpu, tp_timeline_point(timeline, value));
}

bool tp_timeline_drain(const tp_timeline *timeline, uint64_t value, const char *what)
{
    if (!timeline->events)
        return tp_gpu_drain(timeline->context->gpu, tp_timeline_point(timeline, value), what);
    if (tp_timeline_host_wait(timeline, value) != TP_ERROR_TIMEOUT)
        return true;
    tp_log(TP_LOG_ERROR, "leaking %s, which the GPU may still use: %s", what, tp_last_error());
    return false;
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
    return tp_timeline_host_wait(owner, value);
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
    tp_event_timeline_destroy(timeline->events);
    if (timeline->semaphore) {
        context->backend->release_timeline(tp_context_backend_for_release(context), &timeline->imported);
        context->gpu->vk.vkDestroySemaphore(context->gpu->device, timeline->semaphore, NULL);
    }
    *timeline = (tp_timeline){0};
}

tp_status tp_timeline_create(tp_context *context, tp_timeline **out)
{
    TP_ENTER();
    TP_REQUIRE_OUT(out, "timeline");
    TP_REQUIRE(context);
    TP_NEW(tp_timeline, timeline);
    TP_TRY_OR(tp_timeline_init(timeline, tp_context_retain(context)), tp_timeline_destroy(timeline));
    *out = timeline;
    return TP_OK;
}

tp_status tp_timeline_create_unshared(tp_context *context, tp_timeline **out)
{
    if (!context->backend->record_event)
        return tp_timeline_create(context, out);
    *out = NULL;
    TP_NEW(tp_timeline, timeline);
    TP_TRY_OR(tp_event_timeline_create(context->backend, &timeline->events), free(timeline));
    timeline->context = tp_context_retain(context);
    *out = timeline;
    return TP_OK;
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
    if (timeline->events)
        return tp_event_timeline_wait(timeline->events, value, stream);
    TP_TRY(tp_gpu_check_alive(timeline->context->gpu)); /* a lost device would never signal */
    return value ? backend->wait(backend, &timeline->imported, value, stream) : TP_OK;
}

tp_status tp_timeline_enqueue_signal(tp_timeline *timeline, uint64_t value, tp_stream stream)
{
    tp_backend *backend = timeline->context->backend;
    return timeline->events ? tp_event_timeline_signal(timeline->events, value, stream)
                            : backend->signal(backend, &timeline->imported, value, stream);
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
