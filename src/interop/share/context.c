/* Pairing a Vulkan device with a back end. */
#include "interop/share/share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tp_status init(tp_context *context, int cuda_index)
{
    tp_gpu *gpu = context->gpu;
    if (gpu && cuda_index >= 0 && gpu->lacks_for_cuda)
        return tp_fail(TP_ERROR_UNSUPPORTED, "sharing with CUDA needs %s, which is not enabled on %s",
                       gpu->lacks_for_cuda, gpu->physical.name);
    TP_TRY(cuda_index >= 0 ? tp_cuda_backend_create(cuda_index, &context->backend)
                           : tp_host_backend_create(&context->backend));
    if (!gpu)
        return TP_OK;
    tp_launcher_init(context);
    if (cuda_index >= 0) {
        gpu->cuda_index = cuda_index;
        gpu->check_cuda = tp_cuda_check_alive;
    }
    return tp_initial_releases_init(context);
}

tp_status tp_context_create_on(tp_gpu *gpu, int cuda_index, tp_context **out)
{
    *out = NULL;
    tp_context *context = tp_alloc(sizeof *context);
    if (!context)
        return TP_ERROR_MEMORY;
    atomic_init(&context->references, 1);
    pthread_mutex_init(&context->release_mutex, NULL);
    context->gpu = gpu ? tp_gpu_retain(gpu) : NULL;
    tp_status status = init(context, cuda_index);
    if (status == TP_OK)
        *out = context;
    else
        tp_context_destroy(context);
    return status;
}

tp_status tp_context_create_without_vulkan(int cuda_index, const char *why, tp_context **context)
{
    char cause[TP_MESSAGE_SIZE]; /* a copy, since it may be the last error's text */
    snprintf(cause, sizeof cause, "%s", why);
    TP_TRY(tp_context_create_on(NULL, cuda_index, context));
    static atomic_bool said;
    if (!atomic_exchange(&said, true))
        tp_log(TP_LOG_WARNING, "CUDA frames go through host memory, which is slower: %s", cause);
    return TP_OK;
}

tp_context *tp_context_retain(tp_context *context)
{
    atomic_fetch_add(&context->references, 1);
    return context;
}

void tp_context_destroy(tp_context *context)
{
    TP_ENTER();
    if (!context || atomic_fetch_sub(&context->references, 1) > 1)
        return;
    tp_gpu *gpu = context->gpu;
    if (gpu && !tp_initial_releases_finish(context))
        return;
    if (gpu)
        tp_launcher_finish(context);
    if (context->backend)
        context->backend->destroy(context->backend);
    pthread_mutex_destroy(&context->release_mutex);
    free(context);
    tp_gpu_release(gpu);
}

tp_backend *tp_context_backend_for_release(tp_context *context)
{
    if (context->gpu->lost_at)
        context->backend->streams_stuck = true;
    return context->backend;
}

tp_status tp_context_get_vk_handles(const tp_context *context, tp_vk_handles *handles)
{
    TP_ENTER();
    TP_REQUIRE(context);
    TP_REQUIRE(handles);
    const tp_gpu *gpu = context->gpu;
    tp_vk_handles ours = {
        .get_proc = gpu->instance.get_proc,
        .instance = gpu->instance.handle,
        .physical_device = gpu->physical.handle,
        .device = gpu->device,
        .queue = gpu->work->handle,
        .transfer_queue = gpu->transfer->handle,
        .queue_family = gpu->work->family,
        .transfer_queue_family = gpu->transfer->family,
    };
    return tp_desc_write(handles, &ours, sizeof ours, "tp_vk_handles");
}

tp_device tp_context_device(const tp_context *context)
{
    return context ? context->backend->device : TP_DEVICE_AUTO;
}

tp_status tp_match_cuda(const tp_physicals *list, int cuda_index, const tp_physical **match)
{
    tp_cuda_device cuda;
    TP_TRY(tp_cuda_device_describe(cuda_index, &cuda));
    if (!(*match = tp_physicals_find(list, cuda.uuid)))
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "no Vulkan device has the UUID of CUDA device %d (%s); NVIDIA's own Vulkan "
                       "driver is missing, or this is a MIG slice. `tensorpane doctor` says more",
                       cuda_index, cuda.name);
    return TP_OK;
}

tp_status tp_vk_physical_device(VkInstance instance, PFN_vkGetInstanceProcAddr get_proc, int32_t device_index,
                                VkPhysicalDevice *physical_device)
{
    TP_ENTER();
    TP_REQUIRE(physical_device);
    *physical_device = VK_NULL_HANDLE;
    TP_REQUIRE(instance);
    TP_REQUIRE(get_proc);
    tp_instance borrowed;
    tp_physicals *list;
    const tp_physical *match;
    TP_TRY(tp_instance_borrow(&borrowed, instance, get_proc));
    TP_TRY(tp_physicals_create(&borrowed, &list));
    tp_status status = tp_match_cuda(list, device_index, &match);
    if (status == TP_OK)
        *physical_device = match->handle;
    free(list);
    return status;
}

static tp_status check_device(tp_device device)
{
    if ((uint32_t)device > TP_DEVICE_CUDA)
        return tp_fail(TP_ERROR_INVALID, "the device is %d, which is no tp_device", (int)device);
    return TP_OK;
}

/* Falls back to the CPU, by setting *cuda_index to -1, if CUDA is unsupported and `wanted` is TP_DEVICE_AUTO. */
static tp_status fall_back(tp_status status, tp_device wanted, int *cuda_index)
{
    if (status != TP_ERROR_UNSUPPORTED || wanted != TP_DEVICE_AUTO)
        return status;
    tp_log(TP_LOG_INFO, "tensors will be on the CPU: %s", tp_last_error());
    *cuda_index = -1;
    return TP_OK;
}

static tp_status choose(const tp_physicals *list, const tp_context_desc *desc, const uint8_t *uuid,
                        const tp_physical **physical, int *cuda_index)
{
    *cuda_index = desc->device == TP_DEVICE_CPU ? -1 : desc->device_index;
    if (desc->device != TP_DEVICE_CPU)
        TP_TRY(fall_back(tp_match_cuda(list, desc->device_index, physical), desc->device, cuda_index));
    if (uuid && !(*physical = tp_physicals_find(list, uuid)))
        return tp_fail(TP_ERROR_DEVICE, "no Vulkan device here has the UUID of the GPU that the frame is on");
    if (*cuda_index < 0 && !uuid)
        *physical = tp_physicals_best(list);
    return TP_OK;
}

static tp_status create(const tp_context_desc *desc, const uint8_t *uuid, tp_context **context)
{
    *context = NULL;
    tp_instance instance;
    tp_physicals *list = NULL;
    const tp_physical *physical = NULL;
    tp_gpu *gpu = NULL;
    int cuda_index = -1;
    tp_status status = tp_instance_init(&instance, NULL, 0);
    if (status == TP_OK)
        status = tp_physicals_create(&instance, &list);
    if (status == TP_OK)
        status = choose(list, desc, uuid, &physical, &cuda_index);
    if (status == TP_OK)
        status = tp_gpu_create(&instance, physical, (tp_gpu_options){.launch = desc->flags & TP_CONTEXT_LAUNCH}, &gpu);
    if (status == TP_OK)
        status = tp_context_create_on(gpu, cuda_index, context);
    tp_gpu_release(gpu);
    free(list);
    tp_instance_finish(&instance);
    return status;
}

tp_status tp_context_create(const tp_context_desc *user_desc, tp_context **context)
{
    TP_ENTER();
    TP_REQUIRE(context);
    *context = NULL;
    tp_context_desc desc;
    TP_TRY(tp_desc_read(&desc, sizeof desc, user_desc, "tp_context_desc"));
    TP_TRY(check_device(desc.device));
    if (desc.flags & ~(uint32_t)TP_CONTEXT_LAUNCH)
        return tp_fail(TP_ERROR_INVALID, "tp_context_desc.flags is %#x, which has unknown bits", desc.flags);
    return create(&desc, NULL, context);
}

tp_status tp_context_create_for_cpu(const uint8_t *uuid, tp_context **context)
{
    return create(&(tp_context_desc){.device = TP_DEVICE_CPU}, uuid, context);
}

static tp_status find_cuda_index(const tp_physical *physical, int *index)
{
    int count;
    TP_TRY(tp_cuda_device_count(&count));
    for (*index = 0; *index < count; ++*index) {
        tp_cuda_device cuda;
        TP_TRY(tp_cuda_device_describe(*index, &cuda));
        if (memcmp(cuda.uuid, physical->uuid, sizeof cuda.uuid) == 0)
            return TP_OK;
    }
    return tp_fail(TP_ERROR_UNSUPPORTED, "no CUDA device has the UUID of %s; tp_vk_physical_device finds one that does",
                   physical->name);
}

tp_status tp_context_adopt(const tp_adopt_desc *user_desc, tp_context **context)
{
    TP_ENTER();
    TP_REQUIRE(context);
    *context = NULL;
    tp_adopt_desc desc;
    TP_TRY(tp_desc_read(&desc, sizeof desc, user_desc, "tp_adopt_desc"));
    TP_TRY(check_device(desc.tensors));
    tp_gpu *gpu;
    TP_TRY(tp_gpu_adopt(&desc, &gpu));
    int cuda_index = -1;
    tp_status status = TP_OK;
    if (desc.tensors != TP_DEVICE_CPU)
        status = fall_back(find_cuda_index(&gpu->physical, &cuda_index), desc.tensors, &cuda_index);
    if (status == TP_OK)
        status = tp_context_create_on(gpu, cuda_index, context);
    tp_gpu_release(gpu);
    return status;
}

tp_tensor tp_context_tensor(const tp_context *context, void *data, tp_dtype dtype, int ndim, const int64_t *shape)
{
    bool cuda = tp_context_is_cuda(context);
    tp_tensor tensor = (cuda ? tp_tensor_cuda : tp_tensor_cpu)(data, dtype, ndim, shape);
    tensor.device_index = cuda ? context->backend->index : -1;
    return tensor;
}

tp_status tp_context_check_device(const tp_context *context, const tp_tensor *tensor)
{
    const tp_backend *backend = context->backend;
    if (tensor->device != backend->device)
        return tp_fail(TP_ERROR_DEVICE, "the tensor is on %s, and the context is for tensors on %s",
                       tensor->device == TP_DEVICE_CUDA ? "CUDA" : "the CPU",
                       tp_context_is_cuda(context) ? "CUDA" : "the CPU");
    if (tp_context_is_cuda(context) && tensor->device_index != -1 && tensor->device_index != backend->index)
        return tp_fail(TP_ERROR_DEVICE, "the tensor is said to be on CUDA device %d, and the context is on device %d",
                       tensor->device_index, backend->index);
    return TP_OK;
}

tp_status tp_context_check_tiling(const tp_context *context, const tp_tiling *tiling)
{
    uint32_t limit = tp_context_max_side(context);
    if (context->gpu && (tiling->width > limit || tiling->height > limit))
        return tp_fail(TP_ERROR_LIMIT, "the picture is %ux%u, and %s allows %u a side", tiling->width, tiling->height,
                       context->gpu->physical.name, limit);
    tp_size all = tp_tiling_extent(tiling);
    if (context->gpu && tiling->layers.bytes && (all.width > limit || all.height > limit))
        return tp_fail(TP_ERROR_LIMIT, "the picture and its layers need an image of %ux%u, and %s allows %u a side",
                       all.width, all.height, context->gpu->physical.name, limit);
    return TP_OK;
}

tp_status tp_tensor_locate(const tp_tensor *tensor, int *cuda_index)
{
    *cuda_index = tensor->device == TP_DEVICE_CUDA ? tensor->device_index : -1;
    return tensor->device == TP_DEVICE_CUDA && *cuda_index < 0 ? tp_cuda_device_of(tensor->data, cuda_index) : TP_OK;
}
