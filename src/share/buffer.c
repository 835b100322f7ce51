/* Shared buffers. */
#include "share/share.h"

#include <stdlib.h>

enum {
    DEFAULT_USAGE =
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    KNOWN_USAGE = 2 * VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT - 1, /* the flags of Vulkan 1.0 */
};

static tp_status make(tp_buffer *buffer)
{
    tp_context *context = buffer->shared.context;
    tp_buffer_desc *desc = &buffer->desc;
    VkBufferUsageFlags address = context->launcher.ready ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0;
    if (desc->usage & ~(KNOWN_USAGE | address))
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the usage %#x goes beyond Vulkan 1.0's; make the buffer yourself, and "
                       "use tp_buffer_wrap",
                       desc->usage);
    desc->usage |= address;
    return tp_gpu_buffer_init(context->gpu, &buffer->vk, desc->bytes, desc->usage, tp_context_memory_kind(context));
}

static tp_status wrap(tp_buffer *buffer, VkBuffer handle, const tp_vk_memory *memory)
{
    tp_gpu *gpu = buffer->shared.context->gpu;
    buffer->shared.wrapped = true;
    buffer->vk.handle = handle;
    VkMemoryRequirements needs;
    gpu->vk.vkGetBufferMemoryRequirements(gpu->device, handle, &needs);
    if (buffer->face.bytes > needs.size)
        return tp_fail(TP_ERROR_INVALID, "tp_buffer_desc describes more than the %" PRIu64 " bytes of this VkBuffer",
                       needs.size);
    return tp_memory_read(buffer->shared.context, &buffer->vk.memory, memory, needs);
}

static tp_status share(tp_buffer *buffer)
{
    tp_context *context = buffer->shared.context;
    if (context->launcher.ready && buffer->desc.usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
        buffer->queue_address = tp_gpu_buffer_address(context->gpu, buffer->vk.handle);
    tp_memory_export export;
    TP_TRY(tp_memory_export_init(context, &buffer->vk.memory, &export));
    TP_TRY(context->backend->import_buffer(context->backend, &buffer->face, &export));
    TP_TRY(tp_handover_submit(&buffer->shared));
    return tp_handover_wait(&buffer->shared);
}

/* Wraps handle, or makes a buffer if there is none. */
static tp_status create(tp_context *context, VkBuffer handle, const tp_buffer_desc *user_desc,
                        const tp_vk_memory *memory, tp_buffer **out)
{
    TP_REQUIRE(context);
    tp_buffer_desc desc;
    TP_TRY(tp_desc_read(&desc, sizeof desc, user_desc, "tp_buffer_desc"));
    if (!desc.bytes)
        return tp_fail(TP_ERROR_INVALID, "the buffer is empty: tp_buffer_desc.bytes is 0");
    tp_buffer *buffer = tp_alloc(sizeof *buffer);
    if (!buffer)
        return TP_ERROR_MEMORY;
    buffer->shared.context = tp_context_retain(context);
    buffer->desc = desc;
    buffer->desc.usage = desc.usage ? desc.usage : DEFAULT_USAGE;
    buffer->face.bytes = desc.bytes;

    tp_status status = handle ? wrap(buffer, handle, memory) : make(buffer);
    if (status == TP_OK)
        status = share(buffer);
    if (status == TP_OK)
        *out = buffer;
    else
        tp_buffer_destroy(buffer);
    return status;
}

tp_status tp_buffer_create(tp_context *context, const tp_buffer_desc *desc, tp_buffer **buffer)
{
    TP_REQUIRE(buffer);
    *buffer = NULL;
    return create(context, VK_NULL_HANDLE, desc, NULL, buffer);
}

tp_status tp_buffer_wrap(tp_context *context, VkBuffer handle, const tp_buffer_desc *desc, const tp_vk_memory *memory,
                         tp_buffer **buffer)
{
    TP_REQUIRE(buffer);
    *buffer = NULL;
    TP_REQUIRE(handle);
    return create(context, handle, desc, memory, buffer);
}

void tp_buffer_destroy(tp_buffer *buffer)
{
    if (!buffer || !tp_handover_finish(&buffer->shared))
        return;
    tp_context *context = buffer->shared.context;
    context->backend->release_buffer(context->backend, &buffer->face);
    if (!buffer->shared.wrapped)
        tp_gpu_buffer_finish(context->gpu, &buffer->vk);
    free(buffer);
    tp_context_destroy(context);
}

VkBuffer tp_buffer_vk(const tp_buffer *buffer)
{
    return buffer ? buffer->vk.handle : VK_NULL_HANDLE;
}

tp_status tp_buffer_tensor(const tp_buffer *buffer, tp_dtype dtype, int ndim, const int64_t *shape, tp_tensor *tensor)
{
    TP_REQUIRE(buffer);
    TP_REQUIRE(tensor);
    tp_tensor view = tp_context_tensor(buffer->shared.context, buffer->face.data, dtype, ndim, shape);
    tp_span span;
    TP_TRY(tp_tensor_check(&view, &span));
    if ((uint64_t)(span.last - span.first) >= buffer->face.bytes)
        return tp_fail(TP_ERROR_LIMIT, "a %s tensor of %s does not fit in a buffer of %" PRIu64 " bytes",
                       tp_shape_format(&view).text, tp_dtype_name(dtype), buffer->face.bytes);
    *tensor = view;
    return TP_OK;
}
