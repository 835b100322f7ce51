/* Painting a caller's image. */
#include "picture/paint/canvas.h"

/* The image's texels as a tensor's picture. A packed format has three channels, as the shaders unpack it. */
static tp_status tiling_of(const tp_format *format, tp_extent extent, tp_tiling *tiling)
{
    bool ten_bits = format->packing == TP_PACKED_10_10_10_2;
    int64_t channels = format->packing ? 3 : format->channels;
    tp_tensor shape = tp_tensor_cpu(NULL,
                                    !format->packing ? format->dtype
                                    : ten_bits       ? TP_U16
                                                     : TP_F16,
                                    channels > 1 ? 3 : 2, (int64_t[]){extent.height, extent.width, channels});
    /* A format says how many bits its colours have. */
    double top = ten_bits                                                                  ? 1023
                 : format->dtype == TP_U16 && format->encoding == TP_UNORM && channels > 2 ? UINT16_MAX
                                                                                           : 0;
    tp_picture options = {
        .struct_size = sizeof options,
        .flags = top > 0 ? TP_PICTURE_VMAX : 0,
        .layout = channels > 1 ? TP_LAYOUT_HWC : TP_LAYOUT_HW,
        .vmax = top,
        .shader = "", /* so that two channels stay channels */
    };
    return tp_tiling_apply_rules(tiling, &shape, &options);
}

tp_status tp_canvas_reserve_copy(tp_canvas *self, const tp_canvas_source *source, tp_painting *painting)
{
    const tp_image *image = source->image;
    const tp_format *format = image->imported.format;
    tp_gpu *gpu = self->context->gpu;
    if (image->shared.context->gpu->device != gpu->device)
        return tp_fail(TP_ERROR_DEVICE, "the image and the painter are on different Vulkan devices");
    if (!(image->desc.usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT))
        return tp_fail(TP_ERROR_INVALID, "the image needs VK_IMAGE_USAGE_TRANSFER_SRC_BIT to be painted");
    TP_TRY(tp_image_check_level(image, source->level));
    tp_extent extent = tp_image_level_extent(&image->desc, source->level);
    if (source->layer >= extent.layers)
        return tp_fail(TP_ERROR_INVALID, "the layer is %u, and level %u of the image has %u", source->layer,
                       source->level, extent.layers);
    TP_TRY(tiling_of(format, extent, &painting->tiling));

    const tp_format *raw = tp_format_raw(tp_dtype_size(format->dtype), format->channels);
    tp_gpu_image *copy = &self->copies[raw - tp_format_raw(1, 1)];
    TP_TRY(tp_outgrown_reserve_image(&self->outgrown, gpu, copy, (VkFormat)raw->id, TP_DEFAULT_IMAGE_USAGE,
                                     (VkExtent2D){extent.width, extent.height}));
    if (tp_format_is_depth(format->id))
        TP_TRY(tp_outgrown_reserve_buffer(&self->outgrown, gpu, &self->depth_copy, tp_tiling_bytes(&painting->tiling),
                                          TP_MEMORY_DEVICE));
    painting->image = copy->handle;
    painting->input = (tp_paint_input){copy->view, format, painting->tiling, .now = tp_now(),
                                       .stored_channels = painting->tiling.channels};
    return TP_OK;
}

void tp_canvas_cmd_copy(tp_canvas *self, VkCommandBuffer cmd, const tp_canvas_source *source,
                        const tp_painting *painting)
{
    const VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    const VkPipelineStageFlags transfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
    const tp_image *image = source->image;
    tp_gpu *gpu = self->context->gpu;
    bool volume = image->desc.depth;
    VkImageCopy region = {
        .srcSubresource = {tp_image_desc_range(&image->desc).aspectMask, source->level, volume ? 0 : source->layer, 1},
        .srcOffset.z = volume ? (int32_t)source->layer : 0,
        .dstSubresource = TP_COLOR_LAYERS(1),
        .extent = {painting->tiling.width, painting->tiling.height, 1},
    };
    tp_cmd_barrier(gpu, cmd, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, transfer);
    tp_cmd_layout(gpu, cmd, painting->image, VK_IMAGE_LAYOUT_UNDEFINED, general);
    if (tp_format_is_depth(image->desc.format)) { /* Vulkan copies depth to a colour image only by way of a buffer */
        VkBufferImageCopy rows = {.imageSubresource = region.srcSubresource, .imageExtent = region.extent};
        gpu->vk.vkCmdCopyImageToBuffer(cmd, image->vk.handle, general, self->depth_copy.handle, 1, &rows);
        tp_cmd_barrier(gpu, cmd, transfer, transfer);
        rows.imageSubresource = region.dstSubresource;
        gpu->vk.vkCmdCopyBufferToImage(cmd, self->depth_copy.handle, painting->image, general, 1, &rows);
    } else {
        gpu->vk.vkCmdCopyImage(cmd, image->vk.handle, general, painting->image, general, 1, &region);
    }
    tp_cmd_barrier(gpu, cmd, transfer, transfer | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
}
