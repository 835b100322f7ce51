/* Shared buffers. */
#include "interop/share/pool.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_USAGE =
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    KNOWN_USAGE = 2 * VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT - 1, /* the flags of Vulkan 1.0 */
};

tp_status tp_buffer_allocate(tp_context *context, const tp_buffer_desc *their_desc, tp_buffer **out)
{
    TP_REQUIRE(context);
    tp_buffer_desc desc;
    TP_READ_DESC(&desc, their_desc, tp_buffer_desc);
    if (!desc.bytes)
        return tp_fail(TP_ERROR_INVALID, "the buffer is empty: tp_buffer_desc.bytes is 0");
    if (desc.flags & ~(uint32_t)(TP_BUFFER_DEFERRED | TP_BUFFER_EXPORTABLE))
        return tp_fail(TP_ERROR_INVALID, "tp_buffer_desc.flags is %#x, which has unknown bits", desc.flags);
    TP_NEW(tp_buffer, buffer);
    *out = buffer;
    buffer->shared = (tp_shared){.context = tp_context_retain(context), .references = 1, .fresh = true};
    buffer->desc = desc;
    buffer->desc.usage = desc.usage ? desc.usage : DEFAULT_USAGE;
    buffer->imported.bytes = desc.bytes;
    return TP_OK;
}

/* Checks the usage of a VkBuffer that the library will create, and adds a device address if the context can launch. */
static tp_status resolve_usage(tp_buffer *buffer)
{
    VkBufferUsageFlags address = buffer->shared.context->launcher.ready ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0;
    if (buffer->desc.usage & ~(KNOWN_USAGE | address))
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the usage %#x goes beyond Vulkan 1.0's; make the buffer yourself, and "
                       "use tp_buffer_wrap",
                       buffer->desc.usage);
    buffer->desc.usage |= address;
    return TP_OK;
}

static tp_status share(tp_buffer *buffer, const tp_handle *handle)
{
    tp_context *context = buffer->shared.context;
    tp_memory_export export;
    TP_TRY(tp_memory_export_or_duplicate(context, &buffer->vk.memory, handle, &export));
    TP_TRY(context->backend->import_buffer(context->backend, &buffer->imported, &export));
    return buffer->desc.flags & TP_BUFFER_DEFERRED || handle ? TP_OK : tp_initial_release_run(&buffer->shared);
}

/* In new memory, or else in a handle's. */
static tp_status make(tp_buffer *buffer, const tp_handle *handle)
{
    tp_context *context = buffer->shared.context;
    buffer->shared.foreign = buffer->desc.flags & TP_BUFFER_EXPORTABLE && context->gpu->shares_memory;
    if (handle)
        tp_shared_note_import(&buffer->shared);
    TP_TRY(resolve_usage(buffer));
    TP_TRY(tp_gpu_buffer_import(context->gpu, &buffer->vk, buffer->desc.bytes, buffer->desc.usage,
                                tp_context_memory_kind(context, buffer->shared.foreign), handle));
    return share(buffer, handle);
}

static tp_status wrap(tp_buffer *buffer, VkBuffer handle, const tp_vk_memory *memory)
{
    tp_gpu *gpu = buffer->shared.context->gpu;
    buffer->shared.wrapped = true;
    buffer->vk.handle = handle;
    VkMemoryRequirements needs;
    gpu->vk.vkGetBufferMemoryRequirements(gpu->device, handle, &needs);
    if (buffer->imported.bytes > needs.size)
        return tp_fail(TP_ERROR_INVALID, "tp_buffer_desc describes more than the %" PRIu64 " bytes of this VkBuffer",
                       needs.size);
    TP_TRY(tp_memory_read(buffer->shared.context, &buffer->vk.memory, memory, needs));
    return share(buffer, NULL);
}

static tp_status import(tp_buffer *buffer, void *data)
{
    tp_context *context = buffer->shared.context;
    tp_backend *backend = context->backend;
    tp_memory_export memory;
    if (!backend->export_memory)
        return tp_fail(TP_ERROR_UNSUPPORTED, "only a CUDA context can import memory, and this one is for the CPU");
    TP_TRY(resolve_usage(buffer));
    TP_TRY(backend->export_memory(backend, data, buffer->desc.bytes, &memory));
    buffer->imported.data = data;
    tp_shared_note_import(&buffer->shared);
    tp_handle handle = {.fd = memory.fd, .size = memory.size, .offset = memory.offset};
    tp_status status = tp_gpu_buffer_import(context->gpu, &buffer->vk, buffer->desc.bytes, buffer->desc.usage,
                                            TP_MEMORY_EXPORTABLE, &handle);
    close(memory.fd);
    return status;
}

tp_status tp_buffer_complete(tp_status status, tp_buffer **out)
{
    tp_buffer *buffer = *out;
    *out = status == TP_OK ? buffer : NULL;
    TP_TRY_OR(status, tp_buffer_destroy(buffer));
    tp_context *context = buffer->shared.context;
    if ((context->launcher.ready || buffer->pool) && buffer->desc.usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
        buffer->queue_address = tp_gpu_buffer_address(context->gpu, buffer->vk.handle);
    if (buffer->desc.label && !buffer->shared.wrapped)
        tp_gpu_buffer_name(context->gpu, &buffer->vk, buffer->desc.label);
    buffer->desc.label = NULL;
    return TP_OK;
}

tp_status tp_buffer_create(tp_context *context, const tp_buffer_desc *desc, tp_buffer **buffer)
{
    TP_ENTER();
    TP_REQUIRE_OUT(buffer, "buffer");
    TP_TRY(tp_buffer_allocate(context, desc, buffer));
    return tp_buffer_complete(make(*buffer, NULL), buffer);
}

tp_status tp_buffer_wrap(tp_context *context, VkBuffer handle, const tp_buffer_desc *desc, const tp_vk_memory *memory,
                         tp_buffer **buffer)
{
    TP_ENTER();
    TP_REQUIRE_OUT(buffer, "buffer");
    TP_REQUIRE(handle);
    TP_TRY(tp_buffer_allocate(context, desc, buffer));
    return tp_buffer_complete(wrap(*buffer, handle, memory), buffer);
}

tp_status tp_buffer_import(tp_context *context, void *data, const tp_buffer_desc *desc, tp_buffer **buffer)
{
    TP_ENTER();
    TP_REQUIRE_OUT(buffer, "buffer");
    TP_REQUIRE(data);
    TP_TRY(tp_buffer_allocate(context, desc, buffer));
    return tp_buffer_complete(import(*buffer, data), buffer);
}

tp_status tp_buffer_import_handle(tp_context *context, const tp_handle *handle, const tp_buffer_desc *desc,
                                  tp_buffer **buffer)
{
    TP_ENTER();
    TP_REQUIRE_OUT(buffer, "buffer");
    tp_handle ours;
    TP_TRY(tp_handle_read(context, &ours, handle, TP_HANDLE_BUFFER));
    TP_TRY(tp_buffer_allocate(context, desc, buffer));
    return tp_buffer_complete(make(*buffer, &ours), buffer);
}

tp_buffer *tp_buffer_retain(tp_buffer *buffer)
{
    if (buffer)
        buffer->shared.references++;
    return buffer;
}

void tp_buffer_destroy(tp_buffer *buffer)
{
    TP_ENTER();
    if (!buffer || --buffer->shared.references || !tp_initial_release_finish(&buffer->shared))
        return;
    if (buffer->pool && !tp_pool_finish(buffer->pool))
        return;
    tp_context *context = buffer->shared.context;
    context->backend->release_buffer(tp_context_backend_for_release(context), &buffer->imported);
    if (!buffer->shared.wrapped)
        tp_gpu_buffer_finish(context->gpu, &buffer->vk);
    free(buffer);
    tp_context_destroy(context);
}

tp_status tp_buffer_get_desc(const tp_buffer *buffer, tp_buffer_desc *desc)
{
    TP_ENTER();
    TP_REQUIRE(buffer);
    TP_REQUIRE(desc);
    return tp_desc_write(desc, &buffer->desc, sizeof buffer->desc, "tp_buffer_desc");
}

VkBuffer tp_buffer_vk(const tp_buffer *buffer)
{
    return buffer ? buffer->vk.handle : VK_NULL_HANDLE;
}

tp_status tp_buffer_tensor(const tp_buffer *buffer, tp_dtype dtype, int ndim, const int64_t *shape, tp_tensor *tensor)
{
    TP_ENTER();
    TP_REQUIRE(buffer);
    TP_REQUIRE(tensor);
    if (buffer->pool)
        return tp_fail(TP_ERROR_INVALID, "a pool's buffer has no tensor of its own; allocate from the pool instead");
    tp_tensor view = tp_context_tensor(buffer->shared.context, buffer->imported.data, dtype, ndim, shape);
    tp_span span;
    TP_TRY(tp_tensor_check(&view, &span));
    if ((uint64_t)(span.last - span.first) >= buffer->imported.bytes)
        return tp_fail(TP_ERROR_LIMIT, "a %s tensor of %s does not fit in a buffer of %" PRIu64 " bytes",
                       tp_shape_format(&view).text, tp_dtype_name(dtype), buffer->imported.bytes);
    *tensor = view;
    return TP_OK;
}
