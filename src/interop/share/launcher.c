/* What a context and its images need so that kernels can run in a queue. All of it is created in advance, so that
 * recording a launch allocates nothing. */
#include "interop/share/share.h"

#include <stdio.h>

static tp_status check_support(const tp_context *context)
{
    const tp_gpu *gpu = context->gpu;
    if (!context->backend->conversions)
        return tp_fail(TP_ERROR_UNSUPPORTED, "its tensors are on the CPU");
    if (gpu->lacks_for_launch)
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s is not enabled on %s; see %s", gpu->lacks_for_launch,
                       gpu->physical.name,
                       gpu->owned ? "TP_CONTEXT_LAUNCH"
                                  : "tp_vk_get_requirements with TP_CONTEXT_LAUNCH, or tp_vk_launch_extensions");
    if (!context->backend->inspect_module)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the NVIDIA driver is older than CUDA 12.4");
    return TP_OK;
}

static tp_status create_sampler(tp_gpu *gpu, uint32_t kind, VkSampler *sampler)
{
    bool filtered = kind == TP_SAMPLER_FILTERED;
    VkSamplerCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
        .magFilter = filtered ? VK_FILTER_LINEAR : VK_FILTER_NEAREST,
        .minFilter = filtered ? VK_FILTER_LINEAR : VK_FILTER_NEAREST,
        .mipmapMode = filtered ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST,
        .addressModeU = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
        .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
        .addressModeW = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
        .maxLod = filtered ? VK_LOD_CLAMP_NONE : 0,
        .unnormalizedCoordinates = kind == TP_SAMPLER_TEXELS,
    };
    TP_TRY(TP_VK(gpu, vkCreateSampler, &info, NULL, sampler));
    tp_gpu_name(gpu, VK_OBJECT_TYPE_SAMPLER, *sampler, "tensorpane sampler");
    return TP_OK;
}

static tp_status load(tp_context *context)
{
    tp_gpu *gpu = context->gpu;
    tp_launcher *launcher = &context->launcher;
    TP_TRY(check_support(context));
    TP_TRY(tp_gpu_prepare_kernels(gpu, context->backend->capability));
    for (uint32_t i = 0; i < TP_SAMPLER_COUNT; i++)
        TP_TRY(create_sampler(gpu, i, &launcher->samplers[i]));
    TP_TRY(tp_gpu_module_create(gpu, context->backend->conversions, context->backend->conversions_bytes,
                                &launcher->module));
    for (uint32_t i = 0; i < TP_KERNEL_COUNT; i++)
        TP_TRY(tp_gpu_function_create(gpu, launcher->module, tp_conversion_name(i).text, &launcher->conversions[i]));
    return tp_gpu_function_create(gpu, launcher->module, "tp_transfer", &launcher->transfer);
}

void tp_launcher_init(tp_context *context)
{
    char last_error[TP_MESSAGE_SIZE];
    snprintf(last_error, sizeof last_error, "%s", tp_last_error());
    context->launcher.ready = load(context) == TP_OK;
    snprintf(context->launcher.cause, sizeof context->launcher.cause, "%s", tp_last_error());
    tp_set_error("%s", last_error); /* the caller's call has not failed */
}

void tp_launcher_finish(tp_context *context)
{
    tp_gpu *gpu = context->gpu;
    tp_launcher *launcher = &context->launcher;
    for (uint32_t i = 0; i < TP_KERNEL_COUNT; i++)
        tp_gpu_function_destroy(gpu, launcher->conversions[i]);
    tp_gpu_function_destroy(gpu, launcher->transfer);
    tp_gpu_module_destroy(gpu, launcher->module);
    for (uint32_t i = 0; i < TP_SAMPLER_COUNT; i++)
        gpu->vk.vkDestroySampler(gpu->device, launcher->samplers[i], NULL);
    *launcher = (tp_launcher){0};
}

tp_status tp_context_check_launch(const tp_context *context)
{
    TP_ENTER();
    TP_REQUIRE(context);
    if (!context->launcher.ready)
        return tp_fail(TP_ERROR_UNSUPPORTED, "this context cannot launch kernels in a queue: %s",
                       context->launcher.cause);
    return TP_OK;
}

/* A texture with a sampler, or a surface without. desc has the levels and the one usage that the view is for. */
static tp_status init_view(tp_image *image, tp_kernel_view *view, tp_image_desc desc, uint32_t level, VkSampler sampler)
{
    tp_gpu *gpu = image->shared.context->gpu;
    uint32_t seen_as = tp_format_for_kernels(image->imported.format);
    if (desc.flags & TP_IMAGE_MUTABLE)
        desc.format = seen_as;
    /* A surface is raw bytes in any format, but a texture would be decoded. */
    if (sampler && desc.format != seen_as)
        return TP_OK;
    TP_TRY(tp_gpu_view_create(gpu, image->vk.handle, &desc, level, &view->view));
    view->handle = view->view ? tp_gpu_view_handle(gpu, view->view, sampler) : 0;
    return TP_OK;
}

tp_status tp_image_init_kernel_views(tp_image *image)
{
    const tp_launcher *launcher = &image->shared.context->launcher;
    if (!launcher->ready || image->shared.context->gpu->no_image_handles)
        return TP_OK;
    tp_image_desc surface = image->desc, texture = image->desc;
    surface.usage &= VK_IMAGE_USAGE_STORAGE_BIT;
    surface.flags &= ~(uint32_t)TP_IMAGE_CUBE; /* a surface reaches the faces as layers */
    surface.levels = 1;
    for (uint32_t level = 0; level < image->desc.levels; level++)
        TP_TRY(init_view(image, &image->queue_surfaces[level], surface, level, VK_NULL_HANDLE));

    texture.usage &= VK_IMAGE_USAGE_SAMPLED_BIT;
    if (tp_format_is_filterable(image->imported.format))
        TP_TRY(init_view(image, &image->queue_filtered_texture, texture, 0, launcher->samplers[TP_SAMPLER_FILTERED]));
    /* Vulkan has texel coordinates only for a plain 2D view. */
    if (!image->imported.cube && (image->desc.layers > 1 || image->desc.depth))
        return TP_OK;
    texture.levels = 1;
    return init_view(image, &image->queue_texture, texture, 0,
                     launcher->samplers[image->imported.cube ? TP_SAMPLER_CUBE : TP_SAMPLER_TEXELS]);
}

void tp_image_finish_kernel_views(tp_image *image)
{
    tp_gpu *gpu = image->shared.context->gpu;
    for (uint32_t level = 0; level < image->desc.levels; level++)
        gpu->vk.vkDestroyImageView(gpu->device, image->queue_surfaces[level].view, NULL);
    gpu->vk.vkDestroyImageView(gpu->device, image->queue_texture.view, NULL);
    gpu->vk.vkDestroyImageView(gpu->device, image->queue_filtered_texture.view, NULL);
}
