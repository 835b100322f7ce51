/* A launch's arguments: making them, checking them against the kernel, and looking up the queue's own values. */
#include "interop/launch/launch.h"

#include <string.h>

enum {
    NUMBER_32 = 1,
    NUMBER_64,
    BYTES,
    POINTER,
    BUFFER,
    SURFACE,
    TEXTURE,
    FILTERED_TEXTURE,
    VK_BUFFER,
    VK_SURFACE,
    VK_TEXTURE
};

/* CUDA's allocators, apart from its memory pools, return addresses above this. Two small 32-bit numbers side by side
 * stay below it, so they are never mistaken for a pointer. */
static const uint64_t MIN_POINTER = UINT64_C(1) << 40;

tp_arg tp_arg_i32(int32_t value)
{
    return (tp_arg){NUMBER_32, .value = (uint32_t)value};
}

tp_arg tp_arg_i64(int64_t value)
{
    return (tp_arg){NUMBER_64, .value = (uint64_t)value};
}

tp_arg tp_arg_f32(float value)
{
    tp_arg arg = {NUMBER_32};
    memcpy(&arg.value, &value, sizeof value);
    return arg;
}

tp_arg tp_arg_f64(double value)
{
    tp_arg arg = {NUMBER_64};
    memcpy(&arg.value, &value, sizeof value);
    return arg;
}

tp_arg tp_arg_bytes(const void *value, size_t size)
{
    return (tp_arg){BYTES, .object = value, .value = size};
}

/* tp_arg.member is the offset plus 1. */
tp_arg tp_arg_member(size_t offset, tp_arg member)
{
    member.member = (uint32_t)TP_MIN(offset, UINT32_MAX - 1) + 1;
    return member;
}

tp_arg tp_arg_pointer(const void *pointer)
{
    return pointer ? (tp_arg){POINTER, .object = pointer} : tp_arg_i64(0);
}

tp_arg tp_arg_buffer(const tp_buffer *buffer, uint64_t offset)
{
    return (tp_arg){BUFFER, .object = buffer, .value = offset};
}

tp_arg tp_arg_surface(const tp_image *image, uint32_t level)
{
    return (tp_arg){SURFACE, .object = image, .value = level};
}

tp_arg tp_arg_texture(const tp_image *image)
{
    return (tp_arg){TEXTURE, .object = image};
}

tp_arg tp_arg_filtered_texture(const tp_image *image)
{
    return (tp_arg){FILTERED_TEXTURE, .object = image};
}

tp_arg tp_arg_vk_buffer(VkBuffer buffer, VkDeviceSize offset)
{
    return (tp_arg){VK_BUFFER, .object = buffer, .value = offset};
}

tp_arg tp_arg_vk_surface(VkImageView view)
{
    return (tp_arg){VK_SURFACE, .object = view};
}

tp_arg tp_arg_vk_texture(VkImageView view, VkSampler sampler)
{
    return (tp_arg){VK_TEXTURE, .object = view, .value = (uintptr_t)sampler};
}

tp_status tp_queue_check_usable(const tp_context *context, const tp_shared *object)
{
    const char *noun = tp_shared_noun(object);
    if (object->context != context)
        return tp_fail(TP_ERROR_INVALID, "the %s belongs to another context", noun);
    if (!object->acquires && object->in_ring)
        return tp_fail(TP_ERROR_STATE, "the %s's frame is not open on the Vulkan side", noun);
    if (!object->acquires)
        return tp_fail(TP_ERROR_STATE, "the %s is %s; record %s first", noun,
                       object->fresh ? "deferred" : "on the tensor side",
                       object->is_image ? "tp_image_cmd_acquire" : "tp_buffer_cmd_acquire");
    uint32_t family = object->family;
    if (!(context->gpu->physical.families[family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        return tp_fail(TP_ERROR_STATE, "the %s was acquired for queue family %u, which does not support compute", noun,
                       family);
    return TP_OK;
}

static tp_status check_offset(uint64_t offset, uint64_t bytes)
{
    if (offset >= bytes)
        return tp_fail(TP_ERROR_INVALID, "the offset %" PRIu64 " is past the buffer's %" PRIu64 " bytes", offset,
                       bytes);
    return TP_OK;
}

tp_status tp_queue_address(const tp_context *context, const tp_buffer *buffer, uint64_t offset, uint64_t *address)
{
    TP_TRY(tp_queue_check_usable(context, &buffer->shared));
    if (!buffer->queue_address)
        return tp_fail(TP_ERROR_INVALID,
                       "the buffer has no address: its usage lacks VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT");
    *address = buffer->queue_address + offset;
    return check_offset(offset, buffer->desc.bytes);
}

static tp_status check_takes_images(const tp_context *context)
{
    if (context->gpu->no_image_handles)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "a kernel in a queue cannot take an image, because %s; use a buffer, or a ring",
                       context->gpu->no_image_handles);
    return TP_OK;
}

tp_status tp_queue_surface(const tp_context *context, const tp_image *image, uint64_t level, uint64_t *surface)
{
    TP_TRY(check_takes_images(context));
    TP_TRY(tp_queue_check_usable(context, &image->shared));
    TP_TRY(tp_image_check_level(image, level));
    if (!image->queue_surfaces[level].view)
        return tp_fail(TP_ERROR_INVALID, "the image has no surface in a queue: %s",
                       tp_format_is_depth(image->desc.format)
                           ? "it is a depth image; use tp_arg_texture, or vkCmdCopyImageToBuffer"
                           : "its usage lacks VK_IMAGE_USAGE_STORAGE_BIT");
    *surface = image->queue_surfaces[level].handle;
    return TP_OK;
}

static tp_status queue_texture(const tp_context *context, const tp_image *image, bool filtered, uint64_t *texture)
{
    const tp_kernel_view *view = filtered ? &image->queue_filtered_texture : &image->queue_texture;
    TP_TRY(check_takes_images(context));
    TP_TRY(tp_queue_check_usable(context, &image->shared));
    if (filtered && !tp_format_is_filterable(image->imported.format))
        return tp_fail(TP_ERROR_INVALID, "a texture of format %s reads integers, which cannot be filtered",
                       image->imported.format->name);
    if (!filtered && !image->imported.cube && (image->desc.layers > 1 || image->desc.depth))
        return tp_fail(TP_ERROR_UNSUPPORTED, "a queue has no texel coordinates for an array or 3D texture; use "
                                             "tp_arg_surface or tp_arg_filtered_texture");
    if (!view->view)
        return tp_fail(TP_ERROR_INVALID, "the image has no texture in a queue: %s",
                       image->desc.usage & VK_IMAGE_USAGE_SAMPLED_BIT
                           ? "Vulkan would decode its format, and CUDA would not; wrap it with MUTABLE_FORMAT, or use "
                             "tp_arg_vk_texture"
                           : "its usage lacks VK_IMAGE_USAGE_SAMPLED_BIT");
    *texture = view->handle;
    return TP_OK;
}

static tp_status vk_buffer_address(tp_gpu *gpu, VkBuffer buffer, uint64_t offset, uint64_t *address)
{
    VkMemoryRequirements needs;
    gpu->vk.vkGetBufferMemoryRequirements(gpu->device, buffer, &needs);
    TP_TRY(check_offset(offset, needs.size));
    *address = tp_gpu_buffer_address(gpu, buffer) + offset;
    return TP_OK;
}

/* The pool that a pointer leads into, or NULL. A pointer may be the end of its block, as an iterator is. */
static const tp_pool *pool_of(tp_context *context, uint64_t pointer)
{
    tp_pool_block block;
    bool found = tp_context_find_block(context, pointer, &block) == TP_IN_BLOCK ||
                 tp_context_find_block(context, pointer - 1, &block) == TP_IN_BLOCK;
    return found ? block.pool : NULL;
}

static tp_status check_pointer(tp_context *context, const void *pointer)
{
    const tp_pool *pool = pool_of(context, (uintptr_t)pointer);
    if (!pool)
        return tp_fail(TP_ERROR_INVALID, "%p lies in no block of this context's pools, so a queue cannot use it",
                       pointer);
    return tp_queue_check_usable(context, &pool->buffer->shared);
}

static tp_status look_up(const tp_kernel *kernel, const tp_arg *arg, uint64_t *value)
{
    tp_context *context = kernel->context;
    if ((arg->kind == TEXTURE || arg->kind == FILTERED_TEXTURE || arg->kind == VK_TEXTURE) && !kernel->takes_samplers)
        return tp_fail(
            TP_ERROR_UNSUPPORTED,
            "this module may ignore a texture's sampler in a queue; build it with tensorpane_add_kernels, or load PTX");
    *value = arg->value;
    switch (arg->kind) {
    case POINTER: *value = (uintptr_t)arg->object; return check_pointer(context, arg->object);
    case BUFFER: return tp_queue_address(context, arg->object, arg->value, value);
    case SURFACE: return tp_queue_surface(context, arg->object, arg->value, value);
    case TEXTURE:
    case FILTERED_TEXTURE: return queue_texture(context, arg->object, arg->kind == FILTERED_TEXTURE, value);
    case VK_BUFFER: return vk_buffer_address(context->gpu, (VkBuffer)arg->object, arg->value, value);
    case VK_SURFACE:
    case VK_TEXTURE:
        TP_TRY(check_takes_images(context));
        *value = tp_gpu_view_handle(context->gpu, (VkImageView)arg->object, (VkSampler)(uintptr_t)arg->value);
        break;
    }
    return TP_OK;
}

static uint64_t size_of(const tp_arg *arg)
{
    return arg->kind == BYTES ? arg->value : arg->kind == NUMBER_32 ? 4 : 8;
}

static tp_status check_arg(const tp_arg *arg)
{
    if (arg->kind < NUMBER_32 || arg->kind > VK_TEXTURE)
        return tp_fail(TP_ERROR_INVALID, "it was not made by one of the functions such as tp_arg_i32");
    if ((arg->kind >= BYTES && !arg->object) || (arg->kind == VK_TEXTURE && !arg->value))
        return tp_fail(TP_ERROR_INVALID, "it was made from NULL; a null pointer is tp_arg_i64(0)");
    return TP_OK;
}

static uint64_t word_at(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A pool lies above 4 GiB, so a smaller number needs no search. */
static const tp_pool *pool_of_word(tp_context *context, uint64_t word)
{
    return word >> 32 ? pool_of(context, word) : NULL;
}

static tp_status check_plain_pointers(tp_context *context, const char *bytes, size_t size)
{
    tp_backend *backend = context->backend;
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
        uint64_t word = word_at(bytes + offset);
        const tp_pool *pool = pool_of_word(context, word);
        if (pool)
            TP_TRY(tp_queue_check_usable(context, &pool->buffer->shared));
        else if (word >= MIN_POINTER && word >> 56 == 0 && backend->has_address(backend, word))
            return tp_fail(TP_ERROR_INVALID,
                           "it holds the CUDA pointer %#" PRIx64
                           " at offset %zu, which means nothing in a queue; put the data in a pool, or in a "
                           "tp_buffer and use tp_arg_buffer%s",
                           word, offset, size > sizeof word ? " in a tp_arg_member" : "");
    }
    return TP_OK;
}

/* Fills one parameter from `count` arguments: args[0] and the members after it. On failure, args[*at] is at fault. */
static tp_status fill(const tp_kernel *kernel, char *parameter, size_t size, const tp_arg *args, uint32_t count,
                      uint32_t *at)
{
    *at = 0;
    TP_TRY(check_arg(args));
    if (size_of(args) != size)
        return tp_fail(TP_ERROR_INVALID, "it has %" PRIu64 " bytes, and the kernel takes %zu there", size_of(args),
                       size);
    if (args->kind == BYTES && size == sizeof(uint64_t) && count == 1 &&
        !pool_of_word(kernel->context, word_at(args->object)))
        return tp_fail(TP_ERROR_INVALID,
                       "8 plain bytes may be a CUDA pointer, surface or texture, and none of them works in a "
                       "queue; use tp_arg_buffer, tp_arg_surface or tp_arg_texture, or tp_arg_i64 for a number");

    /* Only what the caller gave as plain data is searched for pointers, so looked-up values go in afterwards. */
    for (*at = 0; *at < count; ++*at) {
        const tp_arg *arg = &args[*at];
        size_t offset = *at ? arg->member - 1 : 0;
        TP_TRY(check_arg(arg));
        if (*at && (args->kind != BYTES || size_of(arg) > size || offset > size - size_of(arg)))
            return tp_fail(TP_ERROR_INVALID, "a member at offset %zu must lie within the tp_arg_bytes before it",
                           offset);
        if (arg->kind <= BYTES)
            memcpy(parameter + offset, arg->kind == BYTES ? arg->object : &arg->value, size_of(arg));
        else
            memset(parameter + offset, 0, size_of(arg));
    }
    *at = 0;
    TP_TRY(check_plain_pointers(kernel->context, parameter, size));
    for (; *at < count; ++*at) {
        uint64_t value;
        if (args[*at].kind <= BYTES)
            continue;
        TP_TRY(look_up(kernel, &args[*at], &value));
        memcpy(parameter + (*at ? args[*at].member - 1 : 0), &value, sizeof value);
    }
    return TP_OK;
}

tp_status tp_parameters_init(tp_parameters *parameters, const tp_kernel *kernel, const tp_arg *args, uint32_t count)
{
    const tp_kernel_info *info = &kernel->info;
    if (count && !args)
        return tp_fail(TP_ERROR_INVALID, "tp_launch.args is NULL");
    if (count && args[0].member)
        return tp_fail(TP_ERROR_INVALID, "args[0] is a member, with no tp_arg_bytes before it");
    parameters->count = 0;
    for (uint32_t i = 0; i < count; i++)
        parameters->count += !args[i].member;
    if (parameters->count != info->parameter_count)
        return tp_fail(TP_ERROR_INVALID, "the launch has %u arguments, and %.200s takes %u", parameters->count,
                       info->name, info->parameter_count);

    char *next = parameters->bytes;
    for (uint32_t index = 0, first = 0, end; first < count; index++, first = end) {
        for (end = first + 1; end < count && args[end].member;)
            end++;
        uint32_t at;
        size_t size = info->parameter_sizes[index];
        tp_status status = fill(kernel, next, size, args + first, end - first, &at);
        if (status != TP_OK)
            return tp_fail(status, "args[%u] of %.200s: %s", first + at, info->name, tp_last_error());
        parameters->pointers[index] = next;
        next += TP_ROUND_UP(size, 8);
    }
    return TP_OK;
}
