/* The CUDA back end: creating and destroying it, and the work that it enqueues on streams. */
#include "interop/cuda/state.h"

#include <stdlib.h>

static tp_status check_memory(tp_backend *backend, tp_span span)
{
    const tp_cuda_calls *api = &((tp_cuda *)backend)->api;
    int first, last;
    bool managed;
    TP_TRY(tp_cuda_locate(api, span.first, &first, &managed));
    if (first != backend->index && !managed)
        return tp_fail(TP_ERROR_DEVICE, "the tensor is on CUDA device %d, and the context on device %d", first,
                       backend->index);
    /* A fault in a kernel would end all of the caller's CUDA work, so catch what can be caught. */
    tp_status status = tp_cuda_locate(api, span.last, &last, &managed);
    if (status == TP_ERROR_DEVICE || (status == TP_OK && last != first))
        return tp_fail(TP_ERROR_DEVICE, "the tensor's shape and strides span %zu bytes, which runs past its memory",
                       (size_t)(span.last - span.first) + 1);
    return status;
}

static tp_status refuse_capture(const tp_cuda_calls *api, tp_stream stream)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = api->cuStreamIsCapturing(stream, &capture);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return tp_fail(TP_ERROR_STATE, "the stream is capturing a graph, which would replay one frame's semaphore "
                                       "values for ever; make this call outside the capture");
    /* A thread with no context has no default stream to be capturing. */
    return result == CUDA_ERROR_INVALID_CONTEXT ? TP_OK : tp_cuda_check((cudaError_t)result, "cuStreamIsCapturing");
}

tp_status tp_cuda_refuse_capture(tp_stream stream)
{
    tp_cuda_calls api;
    TP_TRY(tp_cuda_calls_load(&api));
    return refuse_capture(&api, stream);
}

static tp_status inspect_stream(tp_cuda *cuda, tp_stream stream, uint64_t *id)
{
    TP_TRY(refuse_capture(&cuda->api, stream));
    int device;
    TP_TRY(TP_CUDA(cuda, cudaStreamGetDevice, stream, &device));
    if (device != cuda->backend.index)
        return tp_fail(TP_ERROR_DEVICE, "the stream is on CUDA device %d, and the context on device %d", device,
                       cuda->backend.index);
    unsigned long long number;
    TP_TRY(TP_CUDA(cuda, cudaStreamGetId, stream, &number));
    *id = number;
    return TP_OK;
}

#define NOT_PRIMARY                                                                                                    \
    "CUDA context is not its device's primary one, which tensorpane works in; with PyCUDA, import "                    \
    "pycuda.autoprimaryctx in place of pycuda.autoinit"

/* Warns if the current context is on our device and is not the primary one: our kernels would not wait for its default
 * stream. A context on another device is usual, and gets no warning. */
static void warn_of_other_context(tp_cuda *cuda)
{
    CUcontext current;
    CUdevice theirs, ours;
    if (cuda->api.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current && current != cuda->context &&
        cuda->api.cuCtxGetDevice(&theirs) == CUDA_SUCCESS &&
        cuda->api.cuDeviceGet(&ours, cuda->backend.index) == CUDA_SUCCESS && theirs == ours)
        tp_warn_once("", "frames may be stale", "the current " NOT_PRIMARY);
}

/* Our semaphores fail on the stream of another context, even of a green one. */
static tp_status refuse_other_context(tp_cuda *cuda, tp_stream stream)
{
    CUcontext owner;
    TP_TRY(TP_CUDA(cuda, cuStreamGetCtx, stream, &owner));
    return owner == cuda->context ? TP_OK : tp_fail(TP_ERROR_DEVICE, "the stream's " NOT_PRIMARY);
}

/* Like tp_cuda_leave, but if the call failed because the stream is of another context, the error says so. */
static tp_status leave_stream(tp_cuda *cuda, tp_stream stream, tp_status status)
{
    bool foreign = status == TP_ERROR_DRIVER && refuse_other_context(cuda, stream) == TP_ERROR_DEVICE;
    return tp_cuda_leave(cuda, foreign ? TP_ERROR_DEVICE : status);
}

static tp_status check_stream(tp_backend *backend, tp_stream stream, uint64_t *id)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    warn_of_other_context(cuda);
    TP_TRY(tp_cuda_enter(cuda));
    tp_status status = inspect_stream(cuda, stream, id);
    return tp_cuda_leave(cuda, status == TP_OK ? refuse_other_context(cuda, stream) : status);
}

static tp_status check_copy(tp_backend *backend, tp_span span, tp_stream stream, bool *capturing)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    uint64_t id;
    warn_of_other_context(cuda);
    TP_TRY(tp_cuda_enter(cuda));
    /* Other queries would invalidate a capturing stream's graph. A launch on another device's stream fails anyway. */
    *capturing =
        cuda->api.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    TP_TRY(tp_cuda_leave(cuda, *capturing ? TP_OK : inspect_stream(cuda, stream, &id)));
    /* Memory that the graph allocates has an address, but CUDA does not recognise it until the graph runs. */
    if (*capturing && !backend->has_address(backend, (uintptr_t)span.first) && tp_span_is_unreadable(span))
        return TP_OK;
    return check_memory(backend, span);
}

static tp_status enqueue_wait(tp_backend *backend, tp_backend_timeline *imported, uint64_t value, tp_stream stream)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    struct cudaExternalSemaphoreWaitParams params = {.params.fence.value = value};
    TP_TRY(tp_cuda_enter(cuda));
    return leave_stream(cuda, stream,
                        TP_CUDA(cuda, cudaWaitExternalSemaphoresAsync, &imported->semaphore, &params, 1, stream));
}

static tp_status enqueue_signal(tp_backend *backend, tp_backend_timeline *imported, uint64_t value, tp_stream stream)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    struct cudaExternalSemaphoreSignalParams params = {.params.fence.value = value};
    TP_TRY(tp_cuda_enter(cuda));
    return tp_cuda_leave(cuda,
                         TP_CUDA(cuda, cudaSignalExternalSemaphoresAsync, &imported->semaphore, &params, 1, stream));
}

static tp_status enqueue_copy(tp_backend *backend, const tp_plan *plan, const tp_backend_image *imported,
                              tp_stream stream)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    tp_conversion conversion;
    tp_conversion_prepare(&conversion, plan, imported);
    const uint32_t *grid = conversion.grid, *block = conversion.block;
    void *arguments[] = {&conversion.job};
    TP_TRY(tp_cuda_enter(cuda));
    return leave_stream(cuda, stream,
                        TP_CUDA(cuda, cuLaunchKernel, cuda->kernels[conversion.kernel], grid[0], grid[1], grid[2],
                                block[0], block[1], block[2], 0, stream, arguments, NULL));
}

static tp_status enqueue_gather(tp_backend *backend, const tp_gather *gather, const tp_backend_image *imported,
                                tp_stream stream)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    tp_gather_job job = {*gather, imported->surface, imported->texels, imported->row_pitch};
    void *arguments[] = {&job};
    TP_TRY(tp_cuda_enter(cuda));
    return tp_cuda_leave(cuda, TP_CUDA(cuda, cuLaunchKernel, cuda->gather,
                                       TP_DIV_UP(gather->bytes, TP_GATHER_UNIT * TP_BLOCK_THREADS), 1, 1,
                                       TP_BLOCK_THREADS, 1, 1, 0, stream, arguments, NULL));
}

static tp_status enqueue_scalar(tp_backend *backend, uint64_t *to, const void *element, tp_dtype dtype,
                                tp_stream stream)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    void *arguments[] = {(void *)&to, (void *)&element, &dtype, &(uint32_t){(uint32_t)tp_dtype_size(dtype)}};
    TP_TRY(tp_cuda_enter(cuda));
    return tp_cuda_leave(
        cuda, TP_CUDA(cuda, cuLaunchKernel, cuda->store_scalar, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

/* On success, the caller must call tp_cuda_leave_relaxed. */
static tp_status open_device(tp_cuda *cuda)
{
    CUdevice device;
    TP_TRY(tp_cuda_calls_load(&cuda->api));
    TP_TRY(TP_CUDA(cuda, cuDeviceGet, &device, cuda->backend.index));
    /* Never released: the runtime linked into this library holds the context from now on in any case. */
    TP_TRY(TP_CUDA(cuda, cuDevicePrimaryCtxRetain, &cuda->context, device));
    return tp_cuda_enter_relaxed(cuda);
}

tp_status tp_cuda_check_alive(int index)
{
    tp_cuda cuda = {.backend.index = index};
    CUstreamCaptureStatus capture;
    TP_TRY(open_device(&cuda));
    /* After a fault, every stream reports it. */
    CUresult result = cuda.api.cuStreamIsCapturing(CU_STREAM_PER_THREAD, &capture);
    if (result == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_NONE)
        result = cuda.api.cuStreamQuery(CU_STREAM_PER_THREAD);
    return tp_cuda_leave_relaxed(
        &cuda, result == CUDA_ERROR_NOT_READY ? TP_OK : tp_cuda_check((cudaError_t)result, "a kernel"));
}

static tp_status query_memory(tp_backend *backend, size_t *free_bytes, size_t *total_bytes)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY(tp_cuda_enter_relaxed(cuda));
    return tp_cuda_leave_relaxed(cuda, TP_CUDA(cuda, cudaMemGetInfo, free_bytes, total_bytes));
}

static void destroy(tp_backend *backend)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    if (cuda->downloads && tp_cuda_enter_relaxed(cuda) == TP_OK)
        tp_cuda_leave_relaxed(cuda, TP_CUDA(cuda, cudaStreamDestroy, cuda->downloads));
    free(backend);
}

tp_status tp_cuda_backend_create(int index, tp_backend **backend)
{
    *backend = NULL;
    TP_NEW(tp_cuda, cuda);
    cuda->backend = (tp_backend){
        .device = TP_DEVICE_CUDA,
        .index = index,
        .destroy = destroy,
        .query_memory = query_memory,
        .check_memory = check_memory,
        .check_stream = check_stream,
        .check_copy = check_copy,
        .wait = enqueue_wait,
        .signal = enqueue_signal,
        .copy = enqueue_copy,
        .gather = enqueue_gather,
        .store_scalar = enqueue_scalar,
    };
    tp_cuda_init_imports(&cuda->backend);
    tp_cuda_init_releases(&cuda->backend);
    tp_cuda_init_unshared(&cuda->backend);
    TP_TRY_OR(open_device(cuda), destroy(&cuda->backend));
    TP_TRY_OR(tp_cuda_leave_relaxed(cuda, tp_cuda_init_modules(cuda)), destroy(&cuda->backend));
    *backend = &cuda->backend;
    return TP_OK;
}
