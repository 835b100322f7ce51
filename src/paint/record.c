/* Recording the painter's passes. */
#include "paint/painter.h"

#include <math.h>

enum {
    COMPUTE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    TRANSFER = VK_PIPELINE_STAGE_TRANSFER_BIT,
    GROUPS_IN_A_ROW = 1024,
};

static tp_outgrown *outgrow(tp_painter *painter)
{
    tp_outgrown *old = tp_alloc(sizeof *old);
    if (old) {
        old->next = painter->outgrown;
        painter->outgrown = old;
    }
    return old;
}

static tp_status reserve_scratch(tp_painter *painter, tp_gpu_buffer *scratch, VkDeviceSize bytes)
{
    if (bytes <= scratch->bytes)
        return TP_OK;
    tp_gpu *gpu = painter->context->gpu;
    if (bytes > gpu->limits.maxStorageBufferRange)
        return tp_fail(TP_ERROR_LIMIT, "the picture has too many tiles for %s to give each a range",
                       gpu->physical.name);
    bytes = TP_MIN(TP_MAX(bytes, 2 * scratch->bytes), gpu->limits.maxStorageBufferRange);
    if (scratch->bytes) {
        tp_outgrown *old = outgrow(painter);
        if (!old)
            return TP_ERROR_MEMORY;
        old->buffer = *scratch;
    } else {
        tp_gpu_buffer_finish(gpu, scratch); /* a failure may have left it half made */
    }
    return tp_gpu_buffer_init(gpu, scratch, bytes,
                              VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                  VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
                              TP_MEMORY_DEVICE);
}

static uint32_t doubled_to(uint32_t needed, uint32_t had, uint32_t limit)
{
    return needed <= had ? had : TP_MAX(needed, TP_MIN(2 * had, limit));
}

static tp_status reserve_intermediate(tp_painter *painter, VkExtent2D size)
{
    VkExtent2D had = painter->intermediate.size;
    if (painter->intermediate.view && size.width <= had.width && size.height <= had.height)
        return TP_OK;
    tp_gpu *gpu = painter->context->gpu;
    tp_outgrown *old = outgrow(painter);
    if (!old)
        return TP_ERROR_MEMORY;
    old->image = painter->intermediate;
    had = old->image.view ? had : size;
    uint32_t limit = gpu->limits.maxImageDimension2D;
    size = (VkExtent2D){doubled_to(size.width, had.width, limit), doubled_to(size.height, had.height, limit)};
    return tp_gpu_canvas_init(gpu, &painter->intermediate, size);
}

/* A pass's descriptors. Those that the pass does not use are VK_NULL_HANDLE. */
typedef struct bindings {
    VkImageView values;
    VkBuffer buffer;
    VkImageView target;
} bindings;

/* Runs a pass over `work` texels or pixels, in at least that many invocations. */
static void dispatch(tp_painter *painter, VkCommandBuffer cmd, tp_pass pass, bindings bound,
                     const struct tp_paint_params *params, VkExtent2D invocations, uint64_t work)
{
    const struct VolkDeviceTable *vk = &painter->context->gpu->vk;
    const VkDescriptorImageInfo values = {VK_NULL_HANDLE, bound.values, VK_IMAGE_LAYOUT_GENERAL};
    const VkDescriptorImageInfo pixels = {VK_NULL_HANDLE, bound.target, VK_IMAGE_LAYOUT_GENERAL};
    const VkDescriptorBufferInfo buffer = {bound.buffer, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet writes[] = {
        {.descriptorType = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, .pImageInfo = &values},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = &buffer},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, .pImageInfo = &pixels},
    };
    for (uint32_t i = 0; i < TP_COUNT(writes); i++) {
        writes[i].sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
        writes[i].dstBinding = i;
        writes[i].descriptorCount = 1;
    }
    uint32_t first = bound.values ? 0 : 1, end = bound.target ? 3 : 2;
    vk->vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, tp_painter_pipeline(painter, pass, params, work));
    vk->vkCmdPushDescriptorSetKHR(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, painter->layout, 0, end - first, writes + first);
    vk->vkCmdPushConstants(cmd, painter->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof *params, params);
    vk->vkCmdDispatch(cmd, TP_DIV_UP(invocations.width, TP_GROUP_WIDTH), TP_DIV_UP(invocations.height, TP_GROUP_HEIGHT),
                      1);
}

/* The invocations of that many workgroups, wrapped into rows that fit every device's dispatch limit. */
static VkExtent2D invocations_for_groups(uint32_t groups)
{
    return (VkExtent2D){TP_MIN(groups, GROUPS_IN_A_ROW) * TP_GROUP_WIDTH,
                        TP_DIV_UP(groups, GROUPS_IN_A_ROW) * TP_GROUP_HEIGHT};
}

static uint32_t count_ranges(const struct tp_paint_params *params)
{
    return params->flags & TP_PAINT_PER_TILE ? params->tiles : 1;
}

static VkDeviceSize scratch_bytes(const struct tp_paint_params *params)
{
    return sizeof(struct tp_paint_header) + (VkDeviceSize)count_ranges(params) * sizeof(struct tp_paint_range);
}

tp_status tp_painter_reserve(tp_painter *painter, const tp_paint_input *input)
{
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    TP_TRY(reserve_scratch(painter, input->scratch, scratch_bytes(&params)));
    return tp_dtype_size(input->tiling.stored) == 8 ? tp_painter_prepare_wide(painter) : TP_OK;
}

tp_status tp_painter_cmd_measure(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input)
{
    tp_gpu *gpu = painter->context->gpu;
    const tp_tiling *tiling = &input->tiling;
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    VkDeviceSize bytes = scratch_bytes(&params);
    bool wide = tp_dtype_size(tiling->stored) == 8;
    TP_TRY(tp_painter_reserve(painter, input));
    bindings bound = {input->values, input->scratch->handle};

    tp_cmd_barrier(gpu, cmd, COMPUTE | TRANSFER, TRANSFER); /* the last picture's passes are done with the scratch */
    if (tiling->options.colormap != TP_COLORMAP_LABELS)
        gpu->vk.vkCmdUpdateBuffer(cmd, bound.buffer, 0, sizeof *tp_colormaps, tp_colormaps[tiling->options.colormap]);
    gpu->vk.vkCmdFillBuffer(cmd, bound.buffer, sizeof *tp_colormaps, bytes - sizeof *tp_colormaps, 0);
    tp_cmd_barrier(gpu, cmd, TRANSFER, COMPUTE);

    bool counts = input->statistics && (params.type & 255) >= TP_KIND_FLOAT;
    if (counts || ~params.flags & (TP_PAINT_LOW_SET | TP_PAINT_HIGH_SET)) {
        VkExtent2D strips = {tiling->width, tiling->rows * TP_DIV_UP(tiling->tile_height, TP_MEASURE_ROWS)};
        struct tp_paint_params search = params;
        for (int word = 0; word <= wide; word++) {
            dispatch(painter, cmd, TP_PASS_MEASURE, bound, &search, strips, (uint64_t)tiling->width * tiling->height);
            tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE);
            search.flags |= TP_PAINT_LOW_WORDS;
        }
    }
    dispatch(painter, cmd, TP_PASS_RESOLVE, bound, &params,
             invocations_for_groups(TP_DIV_UP(count_ranges(&params), TP_GROUP_WIDTH * TP_GROUP_HEIGHT)), 0);
    tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE);
    if (input->statistics) {
        VkExtent2D samples = {TP_MIN(tiling->width, TP_HISTOGRAM_SIDE), TP_MIN(tiling->height, TP_HISTOGRAM_SIDE)};
        dispatch(painter, cmd, TP_PASS_HISTOGRAM, bound, &params, samples, 0);
        tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE | TRANSFER);
    }
    return TP_OK;
}

void tp_painter_cmd_overlay(tp_painter *painter, VkCommandBuffer cmd, VkBuffer squares, uint32_t count,
                            const tp_paint_target *target, uint32_t flags)
{
    struct tp_paint_params params = {.flags = flags,
                                     .tiles = count,
                                     .area_width = target->area.extent.width,
                                     .area_height = target->area.extent.height};
    dispatch(painter, cmd, TP_PASS_OVERLAY, (bindings){.buffer = squares, .target = target->view}, &params,
             invocations_for_groups(count), 0);
}

/* A copy moves bytes as they are, where a blit would encode them for an sRGB target. */
static void copy_intermediate(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_target *target)
{
    tp_gpu *gpu = painter->context->gpu;
    VkImageCopy region = {
        .srcSubresource = TP_COLOR_LAYERS(1),
        .dstSubresource = TP_COLOR_LAYERS(1),
        .dstOffset = {target->area.offset.x, target->area.offset.y, 0},
        .extent = {target->area.extent.width, target->area.extent.height, 1},
    };
    tp_cmd_barrier(gpu, cmd, COMPUTE, TRANSFER);
    gpu->vk.vkCmdCopyImage(cmd, painter->intermediate.handle, VK_IMAGE_LAYOUT_GENERAL, target->image,
                           VK_IMAGE_LAYOUT_GENERAL, 1, &region);
}

tp_status tp_painter_cmd_draw(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input,
                              const tp_paint_target *target, tp_view view)
{
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    params.flags |= view.flags | (view.zoom < 1 ? TP_PAINT_REDUCED : 0);
    /* Starting an invocation is slow on a software device, which also limits an invocation's loop iterations. */
    params.rows = view.zoom < 1 / 32.0 ? 1 : 8;
    params.gap = view.gap;
    params.seam_width = (float)(view.seam_width / view.zoom);
    params.area_width = target->area.extent.width;
    params.area_height = target->area.extent.height;
    params.corner_x = (int32_t)floor(view.x);
    params.corner_y = (int32_t)floor(view.y);
    params.fraction_x = (float)(view.x - params.corner_x);
    params.fraction_y = (float)(view.y - params.corner_y);
    params.texels_per_pixel = (float)(1 / view.zoom);
    bindings bound = {input->values, input->scratch->handle, target->view};
    VkExtent2D invocations = {params.area_width, TP_DIV_UP(params.area_height, params.rows)};
    uint64_t work = (uint64_t)((double)params.area_width * params.area_height / fmin(view.zoom * view.zoom, 1));

    if (target->view) {
        params.area_x = target->area.offset.x;
        params.area_y = target->area.offset.y;
        dispatch(painter, cmd, TP_PASS_PAINT, bound, &params, invocations, work);
        return TP_OK;
    }
    TP_TRY(reserve_intermediate(painter, target->area.extent));
    params.flags |= tp_format_is_bgra(target->format) ? TP_PAINT_SWAP_RED_BLUE : 0;
    tp_cmd_layout(painter->context->gpu, cmd, painter->intermediate.handle, VK_IMAGE_LAYOUT_UNDEFINED,
                  VK_IMAGE_LAYOUT_GENERAL);
    bound.target = painter->intermediate.view;
    dispatch(painter, cmd, TP_PASS_PAINT, bound, &params, invocations, work);
    copy_intermediate(painter, cmd, target);
    return TP_OK;
}

static tp_status check_target(const tp_paint_target *target)
{
    VkRect2D area = target->area;
    if (!area.extent.width || !area.extent.height || area.offset.x < 0 || area.offset.y < 0)
        return tp_fail(TP_ERROR_INVALID, "the area to paint, %ux%u at (%d, %d), is empty or outside the image",
                       area.extent.width, area.extent.height, area.offset.x, area.offset.y);
    if (target->view)
        return TP_OK;
    TP_REQUIRE(target->image);
    if (!tp_format_is_bgra(target->format) && target->format != VK_FORMAT_R8G8B8A8_UNORM &&
        target->format != VK_FORMAT_R8G8B8A8_SRGB)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "a target of VkFormat %d needs a storage view; only 8-bit RGBA and BGRA "
                       "can do without",
                       (int)target->format);
    return TP_OK;
}

tp_status tp_painter_cmd_paint(tp_painter *painter, VkCommandBuffer cmd, const tp_frame *frame,
                               const tp_paint_target *user_target)
{
    TP_ENTER();
    TP_REQUIRE(painter);
    TP_REQUIRE(cmd);
    TP_TRY(tp_frame_check(frame, true));
    if (!frame->has_tiling)
        return tp_fail(TP_ERROR_INVALID, "the frame has no picture; the painter takes frames written by tp_ring_show");
    if (frame->context->gpu->device != painter->context->gpu->device)
        return tp_fail(TP_ERROR_DEVICE, "the frame and the painter are on different Vulkan devices");
    if (frame->image_uses[0].stages && frame->image_uses[0].layout != VK_IMAGE_LAYOUT_GENERAL)
        return tp_fail(TP_ERROR_STATE,
                       "the painter reads the frame in VK_IMAGE_LAYOUT_GENERAL, and its use has another");
    tp_paint_target target;
    TP_TRY(tp_desc_read(&target, sizeof target, user_target, "tp_paint_target"));
    TP_TRY(check_target(&target));
    tp_paint_input input = tp_paint_input_of(painter, frame->objects.images[0], &frame->tiling);
    TP_TRY(tp_painter_cmd_measure(painter, cmd, &input));
    return tp_painter_cmd_draw(painter, cmd, &input, &target,
                               tp_view_fit(tp_tiling_size_with_gaps(&frame->tiling, 0),
                                           (tp_size){target.area.extent.width, target.area.extent.height}));
}
