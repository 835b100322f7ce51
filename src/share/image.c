/* Shared images. */
#include "share/share.h"

#include <stdlib.h>

enum {
    KNOWN_USAGE = TP_USUAL_IMAGE_USAGE | VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                  VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT,
};

/* Reads the description, fills in its defaults, and makes an image with nothing behind it yet. */
static tp_status allocate(tp_context *context, const tp_image_desc *user_desc, tp_image **out)
{
    TP_REQUIRE(context);
    const tp_format *format;
    tp_image_desc ours, *desc = &ours;
    TP_TRY(tp_desc_read(desc, sizeof *desc, user_desc, "tp_image_desc"));
    TP_TRY(tp_format_find(desc->format, &format));
    if (!desc->width || !desc->height)
        return tp_fail(TP_ERROR_INVALID, "the image is empty: its size is %ux%u", desc->width, desc->height);
    if (desc->usage & ~(uint32_t)KNOWN_USAGE)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the usage %#x cannot be shared; transfer, sampled, storage, colour "
                       "attachment and input attachment can",
                       desc->usage);
    if (desc->flags & ~(uint32_t)TP_IMAGE_LINEAR)
        return tp_fail(TP_ERROR_INVALID, "tp_image_desc.flags is %#x, which has unknown bits", desc->flags);
    if (desc->flags & TP_IMAGE_LINEAR && desc->layers > 1)
        return tp_fail(TP_ERROR_LIMIT, "a linear image has one layer, not %u", desc->layers);
    desc->layers = desc->layers ? desc->layers : 1;

    tp_image *image = *out = tp_alloc(sizeof *image);
    if (!image)
        return TP_ERROR_MEMORY;
    image->shared = (tp_shared){.context = tp_context_retain(context), .is_image = true};
    image->desc = ours;
    image->layout = VK_IMAGE_LAYOUT_GENERAL;
    image->face = (tp_image_face){
        .format = format,
        .extent = {desc->width, desc->height, desc->layers},
        .attachment = desc->usage & VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
    };
    return TP_OK;
}

static tp_memory_kind kind_of(const tp_context *context, const tp_image_desc *desc)
{
    tp_memory_kind kind = tp_context_memory_kind(context);
    return kind == TP_MEMORY_EXPORTABLE && desc->flags & TP_IMAGE_LINEAR ? TP_MEMORY_EXPORTABLE_LINEAR : kind;
}

static tp_status import(tp_image *image)
{
    const tp_image_desc *desc = &image->desc;
    tp_context *context = image->shared.context;
    VkSubresourceLayout linear = {0};
    if (kind_of(context, desc) != TP_MEMORY_EXPORTABLE)
        context->gpu->vk.vkGetImageSubresourceLayout(context->gpu->device, image->vk.handle,
                                                     &(VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT, 0, 0}, &linear);
    image->face.row_pitch = linear.rowPitch;
    image->face.layer_pitch = image->face.extent.layers > 1 ? linear.arrayPitch : 0;

    tp_memory_export export;
    TP_TRY(tp_image_init_kernel_views(image));
    TP_TRY(tp_memory_export_init(context, &image->vk.memory, &export));
    export.offset += linear.offset;
    return context->backend->import_image(context->backend, &image->face, &export);
}

/* Kernels in a queue reach an image through views, in the format in which CUDA sees it. */
static void suit_kernels(tp_image *image, bool default_usage)
{
    tp_context *context = image->shared.context;
    tp_image_desc wanted = image->desc;
    wanted.usage |= default_usage ? VK_IMAGE_USAGE_STORAGE_BIT : 0;
    if (tp_format_for_kernels(image->face.format) != wanted.format &&
        wanted.usage & (VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT))
        wanted.flags |= TP_IMAGE_MUTABLE;
    if (context->launcher.ready && tp_gpu_image_check(context->gpu, &wanted, kind_of(context, &wanted)) == TP_OK)
        image->desc = wanted;
}

static tp_status make(tp_image *image)
{
    tp_image_desc *desc = &image->desc;
    bool default_usage = !desc->usage;
    desc->usage = default_usage ? TP_USUAL_IMAGE_USAGE : desc->usage;
    suit_kernels(image, default_usage);
    TP_TRY(tp_gpu_image_init(image->shared.context->gpu, &image->vk, desc, kind_of(image->shared.context, desc)));
    return import(image);
}

static tp_status hand_over(tp_image *image)
{
    TP_TRY(tp_handover_submit(&image->shared));
    return tp_handover_wait(&image->shared);
}

static tp_status keep_if_made(tp_status status, tp_image **image)
{
    if (status != TP_OK) {
        tp_image_destroy(*image);
        *image = NULL;
    }
    return status;
}

tp_status tp_image_create(tp_context *context, const tp_image_desc *user_desc, tp_image **image)
{
    TP_REQUIRE(image);
    *image = NULL;
    TP_TRY(allocate(context, user_desc, image));
    tp_status status = make(*image);
    return keep_if_made(status == TP_OK ? hand_over(*image) : status, image);
}

tp_status tp_image_create_lazy(tp_context *context, const tp_sheet *sheet, VkExtent2D size, tp_image **image)
{
    *image = NULL;
    tp_image_desc wanted = {sizeof wanted,       tp_sheet_format(sheet)->id, size.width, size.height, 1,
                            TP_USUAL_IMAGE_USAGE};
    /* Plain stores are faster than surface stores, and every frame is written while few are drawn. */
    if (!sheet->surface &&
        tp_gpu_image_check(context->gpu, &wanted,
                           tp_context_is_cuda(context) ? TP_MEMORY_EXPORTABLE_LINEAR : TP_MEMORY_MAPPED) == TP_OK)
        wanted.flags = TP_IMAGE_LINEAR;
    TP_TRY(allocate(context, &wanted, image));
    tp_status status = make(*image);
    if (!tp_context_is_cuda(context))
        (*image)->layout = VK_IMAGE_LAYOUT_PREINITIALIZED; /* the CPU may write it, and the first acquire keeps that */
    else if (status == TP_OK)
        status = tp_handover_submit(&(*image)->shared);
    return keep_if_made(status, image);
}

static tp_status wrap(tp_image *image, VkImage handle, const tp_vk_memory *memory)
{
    tp_image_desc *desc = &image->desc;
    desc->usage = desc->usage ? desc->usage : TP_USUAL_IMAGE_USAGE;
    tp_gpu *gpu = image->shared.context->gpu;
    image->shared.wrapped = true;
    image->vk = (tp_gpu_image){.handle = handle, .size = {desc->width, desc->height}};
    VkMemoryRequirements needs;
    gpu->vk.vkGetImageMemoryRequirements(gpu->device, handle, &needs);
    TP_TRY(tp_gpu_image_check(gpu, desc, kind_of(image->shared.context, desc)));
    if ((uint64_t)desc->width * desc->height * desc->layers * tp_format_bytes(image->face.format) > needs.size)
        return tp_fail(TP_ERROR_INVALID, "tp_image_desc describes more than the %" PRIu64 " bytes of this VkImage",
                       needs.size);
    TP_TRY(tp_memory_read(image->shared.context, &image->vk.memory, memory, needs));
    TP_TRY(tp_gpu_view_create(gpu, handle, desc, &image->vk.view));
    TP_TRY(import(image));
    return hand_over(image);
}

tp_status tp_image_wrap(tp_context *context, VkImage handle, const tp_image_desc *user_desc, const tp_vk_memory *memory,
                        tp_image **image)
{
    TP_REQUIRE(image);
    *image = NULL;
    TP_REQUIRE(handle);
    TP_TRY(allocate(context, user_desc, image));
    return keep_if_made(wrap(*image, handle, memory), image);
}

void tp_image_destroy(tp_image *image)
{
    if (!image || !tp_handover_finish(&image->shared))
        return;
    tp_context *context = image->shared.context;
    if (image->visitor)
        tp_gpu_buffer_finish(image->visitor, &image->visitors_buffer);
    tp_gpu_release(image->visitor);
    context->backend->release_image(context->backend, &image->face);
    tp_image_finish_kernel_views(image);
    if (image->shared.wrapped)
        image->vk = (tp_gpu_image){.view = image->vk.view};
    tp_gpu_image_finish(context->gpu, &image->vk);
    free(image);
    tp_context_destroy(context);
}

unsigned long long tp_image_surface(const tp_image *image)
{
    return image ? image->face.surface : 0;
}

unsigned long long tp_image_texture(const tp_image *image)
{
    return image ? image->face.texture : 0;
}

struct cudaArray *tp_image_array(const tp_image *image)
{
    return image ? image->face.array : NULL;
}

VkImage tp_image_vk(const tp_image *image)
{
    return image ? image->vk.handle : VK_NULL_HANDLE;
}

VkImageView tp_image_vk_view(const tp_image *image)
{
    return image ? image->vk.view : VK_NULL_HANDLE;
}

tp_status tp_image_tensor(const tp_image *image, tp_tensor *tensor)
{
    TP_REQUIRE(image);
    TP_REQUIRE(tensor);
    if (!image->face.texels)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the image has no linear address; use its surface, tp_image_read or TP_IMAGE_LINEAR");
    const tp_image_face *face = &image->face;
    int64_t shape[] = {face->extent.layers, face->extent.height, face->extent.width, face->format->channels};
    *tensor = tp_context_tensor(image->shared.context, face->texels, face->format->dtype, TP_COUNT(shape), shape);
    tensor->strides[0] = (int64_t)(face->layer_pitch / tp_dtype_size(tensor->dtype));
    tensor->strides[1] = (int64_t)(face->row_pitch / tp_dtype_size(tensor->dtype));
    return TP_OK;
}

static tp_status copy_tensor(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream,
                             bool to_image)
{
    if (!image)
        return tp_fail(TP_ERROR_INVALID, "the image is NULL");
    if (image->shared.acquires && !image->shared.in_ring)
        return tp_fail(TP_ERROR_STATE, "the image is on the Vulkan side; tp_image_cmd_release gives it back");
    tp_backend *backend = image->shared.context->backend;
    tp_plan plan;
    uint64_t stream_id;
    TP_TRY(backend->check_stream(backend, stream, &stream_id));
    TP_TRY(tp_context_check_tensor(image->shared.context, tensor));
    TP_TRY(tp_plan_copy(&plan, tensor, copy, image->face.format, image->face.extent, to_image));
    return backend->copy(backend, &plan, &image->face, stream);
}

tp_status tp_image_write(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream)
{
    return copy_tensor(image, tensor, copy, stream, true);
}

tp_status tp_image_read(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream)
{
    return copy_tensor(image, tensor, copy, stream, false);
}

bool tp_face_holds(const tp_image_face *face, const tp_sheet *sheet)
{
    return face->format == tp_sheet_format(sheet) && face->extent.width >= sheet->width &&
           face->extent.height >= sheet->height;
}

bool tp_image_holds(const tp_image *image, const tp_sheet *sheet)
{
    if (sheet->surface && tp_context_is_cuda(image->shared.context) && !image->face.surface)
        return false;
    return tp_face_holds(&image->face, sheet);
}

tp_status tp_image_write_sheet(tp_image *image, const tp_sheet *sheet, const tp_tensor *tensor, tp_stream stream)
{
    tp_backend *backend = image->shared.context->backend;
    tp_plan plan;
    tp_sheet_plan(sheet, tensor, &plan);
    return backend->copy(backend, &plan, &image->face, stream);
}
