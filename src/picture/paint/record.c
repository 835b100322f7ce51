/* Recording the painter's passes. */
#include "picture/paint/painter.h"

#include <math.h>
#include <string.h>

enum {
    COMPUTE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    TRANSFER = VK_PIPELINE_STAGE_TRANSFER_BIT,
    GROUP_SIZE = TP_GROUP_WIDTH * TP_GROUP_HEIGHT,
    GROUPS_IN_A_ROW = 1024,
};

/* A pass's descriptors, and the user's shader for it. Those that the pass does not use are NULL. */
typedef struct bindings {
    VkImageView values;
    VkBuffer scratch;
    VkImageView target;
    VkBuffer marks;
    tp_view_shader *shader;
    VkBuffer squares; /* of the OSD, which has no scratch */
} bindings;

static uint32_t count_ranges(const struct tp_paint_params *params)
{
    return params->flags & TP_PAINT_PER_TILE ? params->tiles : 1;
}

static VkDeviceSize searches_offset(const struct tp_paint_params *params)
{
    VkDeviceSize ranges = (VkDeviceSize)count_ranges(params) * sizeof(struct tp_paint_range);
    return TP_HEADER_OFFSET + TP_DIV_UP(sizeof(struct tp_paint_header) + ranges, TP_BIND_ALIGNMENT) * TP_BIND_ALIGNMENT;
}

/* Runs a pass over `work` texels or pixels, in at least that many invocations. */
static void dispatch(tp_painter *painter, VkCommandBuffer cmd, tp_pass pass, bindings bound,
                     const struct tp_paint_params *params, VkExtent2D invocations, uint64_t work)
{
    const struct VolkDeviceTable *vk = &painter->context->gpu->vk;
    const VkDescriptorImageInfo values = {VK_NULL_HANDLE, bound.values, VK_IMAGE_LAYOUT_GENERAL};
    const VkDescriptorImageInfo pixels = {VK_NULL_HANDLE, bound.target, VK_IMAGE_LAYOUT_GENERAL};
    const VkDescriptorBufferInfo header = {bound.scratch, TP_HEADER_OFFSET, VK_WHOLE_SIZE};
    const VkDescriptorBufferInfo layers = {bound.scratch, 0, sizeof(struct tp_paint_layers)};
    const VkDescriptorBufferInfo searches = {bound.scratch, searches_offset(params), VK_WHOLE_SIZE};
    const VkDescriptorBufferInfo marks = {bound.marks, 0, VK_WHOLE_SIZE}, squares = {bound.squares, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet writes[] = {
        {.descriptorType = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, .pImageInfo = &values},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = bound.squares ? &squares : &header},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, .pImageInfo = &pixels},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
         .pBufferInfo = pass == TP_PASS_PERCENTILE ? &searches : &marks},
        {.descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, .pBufferInfo = &layers},
    };
    uint32_t count = 0;
    for (uint32_t i = 0; i < TP_COUNT(writes); i++) {
        writes[i].sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
        writes[i].dstBinding = i;
        writes[i].descriptorCount = 1;
        if (writes[i].pImageInfo ? writes[i].pImageInfo->imageView != NULL : writes[i].pBufferInfo->buffer != NULL)
            writes[count++] = writes[i];
    }
    vk->vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_COMPUTE,
                          tp_painter_pipeline(painter, bound.shader, pass, params, work));
    vk->vkCmdPushDescriptorSetKHR(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, painter->layout, 0, count, writes);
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

static bool searches_range(const struct tp_paint_params *params)
{
    return ~params->flags & (TP_PAINT_LOW_SET | TP_PAINT_HIGH_SET);
}

/* The bits of a key that one round settles. Small tiles get few, so that their histograms are no larger than they. */
static uint32_t percentile_bits(const struct tp_paint_params *params)
{
    double texels = (double)params->tile_width * params->tile_height;
    return params->flags & TP_PAINT_PER_TILE ? (uint32_t)fmin(fmax(log2(texels) - 2, 2), TP_PERCENTILE_BITS)
                                             : TP_PERCENTILE_BITS;
}

/* As percentile_windows.glsl lays them out. */
static VkDeviceSize searches_bytes(const struct tp_paint_params *params)
{
    if (!(params->flags & TP_PAINT_ROBUST) || !searches_range(params))
        return 0;
    return count_ranges(params) *
           (sizeof(struct tp_percentile_search) + (4 * sizeof(uint32_t) << percentile_bits(params)));
}

static VkDeviceSize scratch_bytes(const struct tp_paint_params *params)
{
    return searches_offset(params) + searches_bytes(params);
}

/* As strokes.comp lays them out. */
static VkDeviceSize marks_bytes(VkExtent2D area, uint32_t boxes)
{
    return ((VkDeviceSize)area.width * area.height + boxes) * sizeof(uint32_t);
}

tp_status tp_painter_reserve(tp_painter *painter, const tp_paint_input *input, const tp_paint_target *target)
{
    tp_gpu *gpu = painter->context->gpu;
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    VkExtent2D area = target->area.extent;
    VkDeviceSize marks =
        params.flags & TP_PAINT_STROKES ? marks_bytes(area, input->tiling.layers.shapes[TP_BOXES].rows) : 0;
    if (scratch_bytes(&params) > gpu->limits.maxStorageBufferRange)
        return tp_fail(TP_ERROR_LIMIT, "the picture has too many tiles for %s to give each a range",
                       gpu->physical.name);
    if (marks > gpu->limits.maxStorageBufferRange)
        return tp_fail(TP_ERROR_LIMIT, "an area of %ux%u is too large for %s to draw boxes, lines or points on",
                       area.width, area.height, gpu->physical.name);
    TP_TRY(
        tp_outgrown_reserve_buffer(&painter->outgrown, gpu, input->scratch, scratch_bytes(&params), TP_MEMORY_DEVICE));
    TP_TRY(tp_outgrown_reserve_buffer(&painter->outgrown, gpu, &painter->marks, marks, TP_MEMORY_DEVICE));
    if (!target->view)
        TP_TRY(tp_outgrown_reserve_image(&painter->outgrown, gpu, &painter->intermediate, VK_FORMAT_R8G8B8A8_UNORM,
                                         VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT, area));
    return tp_painter_prepare(painter, input);
}

/* Writes the layers' places and the colour map, and clears what is to be measured. */
static void reset_scratch(tp_gpu *gpu, VkCommandBuffer cmd, const tp_paint_input *input, VkDeviceSize bytes)
{
    tp_colormap colormap = tp_colormap_after(input->tiling.options.colormap, 0);
    const tp_palette *palette = &tp_palettes[colormap == TP_COLORMAP_LABELS ? TP_COLORMAP_VIRIDIS : colormap];
    struct scratch_start {
        struct tp_paint_layers layers;
        char padding[TP_HEADER_OFFSET - sizeof(struct tp_paint_layers)];
        struct tp_paint_header header;
    } start = {tp_paint_layers_of(input)};
    const size_t given = offsetof(struct scratch_start, header.nan_count);
    start.header.color_count = input->tiling.layers.shapes[TP_COLORS].rows ? TP_BAR_COLORS : palette->count;
    memcpy(start.header.colormap, palette->colors, palette->count * sizeof *palette->colors);
    gpu->vk.vkCmdUpdateBuffer(cmd, input->scratch->handle, 0, given, &start);
    gpu->vk.vkCmdFillBuffer(cmd, input->scratch->handle, given, bytes - given, 0);
}

/* Rewrites the uniform buffer for a redraw that measures nothing, since the slice may have changed. */
static void update_slice(tp_gpu *gpu, VkCommandBuffer cmd, const tp_paint_input *input)
{
    struct tp_paint_layers layers = tp_paint_layers_of(input);
    gpu->vk.vkCmdUpdateBuffer(cmd, input->scratch->handle, 0, sizeof layers, &layers);
}

/* The workgroups of measure_layers.comp: 0 if it has nothing to do. */
static uint32_t count_layer_groups(const tp_layers *layers)
{
    const tp_layer_shape *overlay = &layers->shapes[TP_OVERLAY];
    uint32_t invocations = tp_dtype_is_integer((tp_dtype)overlay->dtype) || overlay->dtype == TP_BOOL
                               ? 0
                               : TP_DIV_UP(overlay->planes * overlay->rows * overlay->columns, TP_MEASURE_ROWS);
    for (tp_layer layer = 0; layer < TP_OVERLAY; layer++)
        if (layers->shapes[layer].columns > tp_layer_coordinates(layer))
            invocations = TP_MAX(invocations, layers->shapes[layer].rows);
    return TP_DIV_UP(TP_MAX(invocations, layers->shapes[TP_COLORS].rows ? TP_BAR_COLORS : 0), GROUP_SIZE);
}

/* Records as many rounds as the worst picture needs. Two usually do, and then the others return at once. */
static void find_percentiles(tp_painter *painter, VkCommandBuffer cmd, bindings bound, struct tp_paint_params params,
                             VkExtent2D strips, uint64_t texels)
{
    uint32_t type_bits = params.type >> 8 & 255;
    bool floats = (params.type & 255) >= TP_KIND_FLOAT || params.flags & TP_PAINT_DENORMALISE;
    params.rows = percentile_bits(&params);
    struct tp_paint_params narrowing = params;
    narrowing.flags |= TP_PAINT_NARROW;
    for (uint32_t settled = 0; settled < (floats ? TP_MAX(type_bits, 32) : type_bits); settled += params.rows) {
        dispatch(painter, cmd, TP_PASS_PERCENTILE, bound, &params, strips, texels);
        tp_cmd_barrier(painter->context->gpu, cmd, COMPUTE, COMPUTE);
        if (params.flags & TP_PAINT_PER_TILE) {
            dispatch(painter, cmd, TP_PASS_PERCENTILE, bound, &narrowing, invocations_for_groups(params.tiles), 0);
            tp_cmd_barrier(painter->context->gpu, cmd, COMPUTE, COMPUTE);
        }
    }
}

/* It ends with a barrier. */
static void measure(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input)
{
    tp_gpu *gpu = painter->context->gpu;
    const tp_tiling *tiling = &input->tiling;
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    bool wide = tp_dtype_size(tiling->stored) == 8;
    bindings bound = {input->values, input->scratch->handle};

    bool counts = input->statistics && (params.type & 255) >= TP_KIND_FLOAT;
    if (counts || searches_range(&params)) {
        uint64_t texels = (uint64_t)tiling->width * tiling->height;
        VkExtent2D strips = {tiling->width, tiling->rows * TP_DIV_UP(tiling->tile_height, TP_MEASURE_ROWS)};
        struct tp_paint_params search = params;
        for (int word = 0; word <= wide; word++) {
            dispatch(painter, cmd, TP_PASS_MEASURE, bound, &search, strips, texels);
            tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE);
            search.flags |= TP_PAINT_LOW_WORDS;
        }
        if (searches_bytes(&params))
            find_percentiles(painter, cmd, bound, params, strips, texels);
    }
    dispatch(painter, cmd, TP_PASS_RESOLVE, bound, &params,
             invocations_for_groups(TP_DIV_UP(count_ranges(&params), GROUP_SIZE)), 0);
    tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE | TRANSFER);
    uint32_t layer_groups = count_layer_groups(&tiling->layers);
    if (layer_groups) {
        dispatch(painter, cmd, TP_PASS_MEASURE_LAYERS, bound, &params, invocations_for_groups(layer_groups), 0);
        tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE | TRANSFER);
    }
    if (input->statistics) {
        VkExtent2D samples = {TP_MIN(tiling->width, TP_HISTOGRAM_SIDE), TP_MIN(tiling->height, TP_HISTOGRAM_SIDE)};
        dispatch(painter, cmd, TP_PASS_HISTOGRAM, bound, &params, samples, 0);
        tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE | TRANSFER);
    }
}

void tp_painter_cmd_osd(tp_painter *painter, VkCommandBuffer cmd, VkBuffer squares, uint32_t count,
                        const tp_paint_target *target, uint32_t flags)
{
    struct tp_paint_params params = {.flags = flags,
                                     .tiles = count,
                                     .area_width = target->area.extent.width,
                                     .area_height = target->area.extent.height};
    dispatch(painter, cmd, TP_PASS_OSD, (bindings){.target = target->view, .squares = squares}, &params,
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

static void mark_strokes(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input,
                         struct tp_paint_params params, uint32_t width)
{
    const tp_layers *layers = &input->tiling.layers;
    uint64_t rows = 4 * tp_layer_strokes(layers, TP_BOXES, params.tiles) +
                    tp_layer_strokes(layers, TP_LINES, params.tiles) +
                    TP_DIV_UP(tp_layer_strokes(layers, TP_POINTS, params.tiles), TP_GROUP_WIDTH);
    params.rows = TP_MIN(TP_MAX(width, 1), TP_MAX_STROKE_WIDTH);
    dispatch(painter, cmd, TP_PASS_STROKES,
             (bindings){input->values, input->scratch->handle, .marks = painter->marks.handle}, &params,
             invocations_for_groups((uint32_t)TP_DIV_UP(rows, TP_GROUP_HEIGHT)), 0);
}

static void place(struct tp_paint_params *params, VkExtent2D area, tp_view view)
{
    params->flags |= view.flags | (view.zoom < 1 ? TP_PAINT_REDUCED : 0);
    /* Starting an invocation is slow on a software device, which also limits an invocation's loop iterations. */
    params->rows = view.zoom < 1 / 32.0 ? 1 : 8;
    params->gap = view.gap;
    params->seam_width = (float)(view.seam_width / view.zoom);
    params->area_width = area.width;
    params->area_height = area.height;
    params->corner_x = (int32_t)floor(view.x);
    params->corner_y = (int32_t)floor(view.y);
    params->fraction_x = (float)(view.x - params->corner_x);
    params->fraction_y = (float)(view.y - params->corner_y);
    params->texels_per_pixel = (float)(1 / view.zoom);
}

static void draw(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input, const tp_paint_target *target,
                 struct tp_paint_params params, double zoom)
{
    /* With no strokes the marks are never read, and any buffer will do. */
    bindings bound = {input->values, input->scratch->handle, target->view,
                      params.flags & TP_PAINT_STROKES ? painter->marks.handle : input->scratch->handle, input->shader};
    VkExtent2D invocations = {params.area_width, TP_DIV_UP(params.area_height, params.rows)};
    uint64_t work = (uint64_t)((double)params.area_width * params.area_height / fmin(zoom * zoom, 1));

    if (target->view) {
        params.area_x = target->area.offset.x;
        params.area_y = target->area.offset.y;
        dispatch(painter, cmd, TP_PASS_PAINT, bound, &params, invocations, work);
        return;
    }
    params.flags |= tp_format_is_bgra(target->format) ? TP_PAINT_SWAP_RED_BLUE : 0;
    tp_cmd_layout(painter->context->gpu, cmd, painter->intermediate.handle, VK_IMAGE_LAYOUT_UNDEFINED,
                  VK_IMAGE_LAYOUT_GENERAL);
    bound.target = painter->intermediate.view;
    dispatch(painter, cmd, TP_PASS_PAINT, bound, &params, invocations, work);
    copy_intermediate(painter, cmd, target);
}

void tp_painter_record(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input,
                       const tp_paint_target *target, tp_view view, bool measures)
{
    tp_gpu *gpu = painter->context->gpu;
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    place(&params, target->area.extent, view);
    bool strokes = params.flags & TP_PAINT_STROKES, sliced = tp_tiling_is_sliced(&input->tiling);
    params.flags |= sliced ? TP_PAINT_SLICED : 0;
    if (measures || strokes || sliced) {
        tp_cmd_barrier(gpu, cmd, COMPUTE | TRANSFER,
                       TRANSFER); /* the last picture's passes are done with the buffers */
        if (measures)
            reset_scratch(gpu, cmd, input, scratch_bytes(&params));
        else
            update_slice(gpu, cmd, input);
        if (strokes)
            gpu->vk.vkCmdFillBuffer(cmd, painter->marks.handle, 0, marks_bytes(target->area.extent, 0), 0);
        tp_cmd_barrier(gpu, cmd, TRANSFER, COMPUTE | TRANSFER);
    }
    if (strokes)
        mark_strokes(painter, cmd, input, params, view.stroke_width);
    if (measures)
        measure(painter, cmd, input);
    else if (strokes)
        tp_cmd_barrier(gpu, cmd, COMPUTE, COMPUTE);
    draw(painter, cmd, input, target, params, view.zoom);
}

tp_status tp_gpu_canvas_init(tp_gpu *gpu, tp_gpu_image *image, VkExtent2D size)
{
    tp_image_desc desc = {
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .width = size.width,
        .height = size.height,
        .layers = 1,
        .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        .flags = gpu->owned ? TP_IMAGE_BOTH_QUEUES : 0,
    };
    return tp_gpu_image_init(gpu, image, &desc, TP_MEMORY_DEVICE);
}

tp_status tp_paint_target_check(const tp_paint_target *target)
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

tp_status tp_painter_find_picture(const tp_painter *painter, const tp_frame *handle, const tp_ring_picture **picture)
{
    tp_open_frame *frame;
    TP_TRY(tp_frame_find_on(handle, TP_VULKAN_SIDE, &frame));
    if (!(*picture = tp_open_frame_picture(frame)))
        return tp_fail(TP_ERROR_INVALID, "the frame has no picture; the painter takes frames written by tp_ring_show");
    if (frame->context->gpu->device != painter->context->gpu->device)
        return tp_fail(TP_ERROR_DEVICE, "the frame and the painter are on different Vulkan devices");
    if (frame->uses[0].stages && frame->uses[0].layout != VK_IMAGE_LAYOUT_GENERAL)
        return tp_fail(TP_ERROR_STATE,
                       "the painter reads the frame in VK_IMAGE_LAYOUT_GENERAL, and its use has another");
    tp_shader_text_refresh((*picture)->storage->shader);
    return TP_OK;
}

tp_status tp_painter_cmd_paint(tp_painter *painter, VkCommandBuffer cmd, const tp_frame *frame,
                               const tp_paint_target *user_target)
{
    TP_ENTER();
    TP_REQUIRE(painter);
    TP_REQUIRE(cmd);
    const tp_ring_picture *picture;
    tp_paint_target target;
    TP_TRY(tp_painter_find_picture(painter, frame, &picture));
    TP_TRY(tp_desc_read(&target, sizeof target, user_target, "tp_paint_target"));
    TP_TRY(tp_paint_target_check(&target));
    tp_paint_input input = tp_paint_input_of(painter, picture->storage->image, &picture->tiling);
    TP_TRY(tp_paint_input_shade(&input, painter, picture->storage->shader));
    TP_TRY(tp_painter_reserve(painter, &input, &target));
    tp_size area = {target.area.extent.width, target.area.extent.height};
    tp_painter_record(painter, cmd, &input, &target, tp_view_fit(tp_tiling_size_with_gaps(&picture->tiling, 0), area),
                      true);
    return TP_OK;
}
