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

/* Estimates, in steps. */
enum { INVOCATION_STEPS = 400, TEXEL_STEPS = 200, ATOMIC_STEPS = 64, NARROWING_STEPS = 4000 };

enum {
    MAX_PIXEL_STEPS = 1 << 22, /* for the loops of a view shader */
    UNPACED_SLICES = 8,        /* the most that a view shader may add to a user's command buffer */
    UNPACED_TAPS = 16,         /* in a pixel there, if it has loops */
};

const char tp_overrun_text[] = "the shader was stopped: its loops take too many turns for one pixel, or never end";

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
    return params->flags & TP_PAINT_PER_TILE ? (uint32_t)fmin(log2(texels) - 2, TP_PERCENTILE_BITS)
                                             : TP_PERCENTILE_BITS;
}

static bool finds_percentiles(const struct tp_paint_params *params)
{
    return params->flags & TP_PAINT_ROBUST && searches_range(params);
}

/* As percentile_windows.glsl lays them out. */
static VkDeviceSize searches_bytes(const struct tp_paint_params *params)
{
    if (!finds_percentiles(params) || tp_paint_percentile_pass(params) == TP_PASS_PERCENTILE_SMALL)
        return 0;
    return tp_paint_count_ranges(params) *
           (sizeof(struct tp_percentile_search) + (4 * sizeof(uint32_t) << percentile_bits(params)));
}

static VkDeviceSize scratch_bytes(const struct tp_paint_params *params)
{
    return tp_paint_searches_offset(params) + searches_bytes(params);
}

/* As strokes.comp lays them out. */
static VkDeviceSize marks_bytes(VkExtent2D area, uint64_t boxes)
{
    return ((VkDeviceSize)area.width * area.height + boxes) * sizeof(uint32_t);
}

tp_status tp_painter_reserve(tp_painter *painter, const tp_paint_input *input, const tp_paint_target *target,
                             tp_view view)
{
    tp_gpu *gpu = painter->context->gpu;
    struct tp_paint_params params = tp_paint_place(gpu, input, view);
    VkExtent2D area = target->area.extent;
    VkDeviceSize marks = params.flags & TP_PAINT_STROKES
                             ? marks_bytes(area, tp_layer_elements(&input->tiling.layers.shapes[TP_BOXES]) / 4)
                             : 0;
    if (scratch_bytes(&params) > gpu->limits.maxStorageBufferRange)
        return tp_fail(TP_ERROR_LIMIT, "the picture has too many tiles for %s to give each a range",
                       gpu->physical.name);
    if (marks > gpu->limits.maxStorageBufferRange)
        return tp_fail(TP_ERROR_LIMIT, "an area of %ux%u is too large for %s to draw boxes, lines or points on",
                       area.width, area.height, gpu->physical.name);
    TP_TRY(
        tp_outgrown_reserve_buffer(&painter->outgrown, gpu, input->scratch, scratch_bytes(&params), TP_MEMORY_DEVICE));
    TP_TRY(tp_outgrown_reserve_buffer(&painter->outgrown, gpu, &painter->marks, marks, TP_MEMORY_DEVICE));
    TP_TRY(tp_choices_reserve(painter, input->choices, tp_paint_count_ranges(&params)));
    if (input->shader && input->shader->has_loops)
        TP_TRY(
            tp_outgrown_reserve_buffer(&painter->outgrown, gpu, &painter->overran, sizeof(uint32_t), TP_MEMORY_MAPPED));
    if (!target->view)
        TP_TRY(tp_outgrown_reserve_image(&painter->outgrown, gpu, &painter->intermediate, VK_FORMAT_R8G8B8A8_UNORM,
                                         VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT, area));
    return tp_painter_prepare(painter, input, &params);
}

/* Writes the layers' places, the colours and the rules, and clears what is to be measured. */
static void reset_scratch(tp_gpu *gpu, VkCommandBuffer cmd, const tp_paint_input *input,
                          const struct tp_paint_layers *layers, VkDeviceSize bytes)
{
    tp_colormap colormap = tp_colormap_after(input->tiling.options.colormap, 0);
    const tp_palette *palette = &tp_palettes[colormap == TP_COLORMAP_LABELS ? TP_COLORMAP_VIRIDIS : colormap];
    struct scratch_start {
        struct tp_paint_layers layers;
        char padding[TP_HEADER_OFFSET - sizeof(struct tp_paint_layers)];
        struct tp_paint_header header;
    } start = {*layers};
    const size_t given = offsetof(struct scratch_start, header.nan_count);
    start.header.color_count = input->tiling.layers.shapes[TP_COLORS].rows ? TP_BAR_COLORS : palette->count;
    memcpy(start.header.colormap, palette->colors, palette->count * sizeof *palette->colors);
    _Static_assert(TP_LABEL_COLORS == TP_DISTINCT_LABELS, "a label's text picks one of the chosen colours");
    memcpy(start.header.label_colors, tp_palettes[TP_COLORMAP_LABELS].colors, sizeof start.header.label_colors);
    start.header.rules = tp_paint_rules_of(input);
    start.header.now = (uint32_t)(input->now / TP_NS_PER_MS) | 1;
    tp_choices_cmd_renew(gpu, cmd, input);
    gpu->vk.vkCmdUpdateBuffer(cmd, input->scratch->handle, 0, given, &start);
    gpu->vk.vkCmdFillBuffer(cmd, input->scratch->handle, given, bytes - given, 0);
}

/* For a redraw that measures nothing. The slice and a shader's limits may have changed. */
static void update_scratch(tp_gpu *gpu, VkCommandBuffer cmd, const tp_paint_input *input,
                           const struct tp_paint_layers *layers)
{
    gpu->vk.vkCmdUpdateBuffer(cmd, input->scratch->handle, 0, sizeof *layers, layers);
    gpu->vk.vkCmdFillBuffer(cmd, input->scratch->handle, TP_HEADER_OFFSET + offsetof(struct tp_paint_header, overran),
                            sizeof(uint32_t), 0);
}

/* The workgroups of measure_layers.comp: 0 if it has nothing to do. */
static uint32_t count_layer_groups(const tp_layers *layers)
{
    const tp_layer_shape *overlay = &layers->shapes[TP_OVERLAY];
    if (!layers->shapes[TP_COLORS].rows && !tp_dtype_is_float((tp_dtype)overlay->dtype))
        return 0;
    uint32_t invocations = (uint32_t)TP_DIV_UP(tp_layer_elements(overlay), TP_MEASURE_ROWS);
    return TP_DIV_UP(TP_MAX(invocations, TP_BAR_COLORS), GROUP_SIZE);
}

static double texel_steps(const struct tp_paint_params *params)
{
    uint32_t bits = params->type >> 8 & 255;
    uint32_t reading = bits >= 64 ? bits / 16 : params->flags & TP_PAINT_PACKED ? 2 : 1;
    return TEXEL_STEPS * reading * (params->flags & TP_PAINT_MASKED ? 2 : 1);
}

/* For a pass that reads the whole picture as strips.glsl does, and takes that many times the usual for a texel. */
static tp_pass_work strips_work(const tp_tiling *tiling, const struct tp_paint_params *params, double factor)
{
    return (tp_pass_work){{tiling->width, tiling->rows * TP_DIV_UP(tiling->tile_height, TP_MEASURE_ROWS)},
                          INVOCATION_STEPS +
                              TP_MIN(tiling->tile_height, TP_MEASURE_ROWS) * texel_steps(params) * factor,
                          (uint64_t)tiling->width * tiling->height};
}

static tp_pass_work groups_work(uint32_t groups, double steps)
{
    return (tp_pass_work){invocations_for_groups(groups), INVOCATION_STEPS + steps};
}

static tp_pass_work measure_work(const tp_paint_input *input, const struct tp_paint_params *params)
{
    const tp_tiling *tiling = &input->tiling;
    if (tp_paint_measure_pass(input, params) == TP_PASS_MEASURE)
        return strips_work(tiling, params, 1);
    uint64_t elements = tp_layer_elements(&tiling->layers.shapes[TP_VALUES]);
    uint64_t groups = TP_DIV_UP(elements * tp_dtype_size(tiling->dtype), TP_GATHER_UNIT * TP_MEASURE_ROWS * GROUP_SIZE);
    tp_pass_work work = groups_work((uint32_t)groups, TP_MEASURE_ROWS * 2 * TEXEL_STEPS);
    work.texels = elements;
    return work;
}

enum { PERCENTILE_FACTOR = 4 };

/* Records as many rounds as the worst picture needs. Two usually do, and then the others return at once. */
static tp_status find_percentiles(tp_commands to, tp_bindings bound, struct tp_paint_params params,
                                  const tp_tiling *tiling)
{
    tp_gpu *gpu = to.painter->context->gpu;
    if (tp_paint_percentile_pass(&params) == TP_PASS_PERCENTILE_SMALL) {
        double steps = texel_steps(&params) * PERCENTILE_FACTOR * params.tile_width * params.tile_height;
        TP_TRY(tp_dispatch(to, TP_PASS_PERCENTILE_SMALL, bound, &params,
                           groups_work(TP_DIV_UP(params.tiles, GROUP_SIZE), steps)));
        tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE);
        return TP_OK;
    }
    tp_pass_work strips = strips_work(tiling, &params, PERCENTILE_FACTOR);
    uint32_t type_bits = TP_MIN(params.type >> 8 & 255, 64);
    bool floats = (params.type & 255) >= TP_KIND_FLOAT || params.flags & TP_PAINT_DENORMALISE;
    params.rows = percentile_bits(&params);
    params.area_width = TP_DIV_UP(strips.invocations.width, TP_GROUP_WIDTH);
    params.area_height = TP_DIV_UP(strips.invocations.height, TP_GROUP_HEIGHT);
    struct tp_paint_params narrowing = params;
    narrowing.flags |= TP_PAINT_NARROW;
    for (uint32_t settled = 0; settled < (floats ? TP_MAX(type_bits, 32) : type_bits); settled += params.rows) {
        TP_TRY(tp_dispatch(to, TP_PASS_PERCENTILE, bound, &params, strips));
        tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE);
        if (params.flags & TP_PAINT_PER_TILE) {
            TP_TRY(tp_dispatch(to, TP_PASS_PERCENTILE, bound, &narrowing, groups_work(params.tiles, NARROWING_STEPS)));
            tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE);
        }
    }
    return TP_OK;
}

static bool scans(const tp_paint_input *input, const struct tp_paint_params *params)
{
    bool floats = tp_dtype_is_float(input->tiling.dtype);
    bool judges_alpha = params->channels == 4 && (floats || input->tiling.dtype == TP_U16);
    return (input->statistics && floats) || judges_alpha || searches_range(params);
}

/* It ends with a barrier. */
static tp_status measure(tp_commands to, const tp_paint_input *input)
{
    tp_gpu *gpu = to.painter->context->gpu;
    const tp_tiling *tiling = &input->tiling;
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    bool wide = tp_dtype_size(tiling->dtype) >= 8, scanning = scans(input, &params);
    tp_bindings bound = {input->values, input->scratch->handle, .own = input->choices->buffer.handle};

    uint32_t layer_groups = count_layer_groups(&tiling->layers);
    if (layer_groups) {
        TP_TRY(tp_dispatch(to, TP_PASS_MEASURE_LAYERS, bound, &params,
                           groups_work(layer_groups, TP_MEASURE_ROWS * TEXEL_STEPS)));
        tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE);
    }
    struct tp_paint_params search = params;
    for (int word = 0; word <= wide && scanning; word++) {
        TP_TRY(tp_dispatch(to, tp_paint_measure_pass(input, &params), bound, &search, measure_work(input, &params)));
        tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE);
        search.flags |= TP_PAINT_LOW_WORDS;
    }
    if (finds_percentiles(&params))
        TP_TRY(find_percentiles(to, bound, params, tiling));
    uint32_t range_groups = TP_DIV_UP(tp_paint_count_ranges(&params), GROUP_SIZE);
    TP_TRY(tp_dispatch(to, TP_PASS_RESOLVE, bound, &params, groups_work(range_groups, 4 * texel_steps(&params))));
    tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE | TRANSFER);
    if (input->statistics) {
        uint64_t box_rows = TP_DIV_UP(tp_layer_elements(&tiling->layers.shapes[TP_BOXES]) / 4, TP_HISTOGRAM_SIDE);
        VkExtent2D samples = {box_rows ? TP_HISTOGRAM_SIDE : TP_MIN(tiling->width, TP_HISTOGRAM_SIDE),
                              (uint32_t)TP_MIN(TP_MAX(tiling->height, box_rows), TP_HISTOGRAM_SIDE)};
        TP_TRY(tp_dispatch(to, TP_PASS_HISTOGRAM, bound, &params, (tp_pass_work){samples, 4 * texel_steps(&params)}));
        tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE | TRANSFER);
    }
    return TP_OK;
}

void tp_painter_cmd_osd(tp_painter *painter, VkCommandBuffer cmd, VkBuffer squares, uint32_t count,
                        const tp_paint_target *target, uint32_t flags)
{
    struct tp_paint_params params = {.flags = flags,
                                     .tiles = count,
                                     .area_width = target->area.extent.width,
                                     .area_height = target->area.extent.height};
    tp_dispatch((tp_commands){painter, cmd}, TP_PASS_OSD, (tp_bindings){.target = target->view, .squares = squares},
                &params, groups_work(count, 0));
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

static uint32_t stroke_width(tp_view view)
{
    return TP_MIN(TP_MAX(view.stroke_width, 1), TP_MAX_STROKE_WIDTH);
}

/* As strokes.comp shares them out. A line may cross the whole area. */
static tp_pass_work strokes_work(const tp_layers *layers, const struct tp_paint_params *params, uint32_t width)
{
    const tp_layer_shape *shapes = layers->shapes;
    uint64_t tiles = params->tiles, points = shapes[TP_POINTS].rows * tiles;
    uint64_t rows =
        (4 * (uint64_t)shapes[TP_BOXES].rows + shapes[TP_LINES].rows) * tiles + TP_DIV_UP(points, TP_GROUP_WIDTH);
    uint32_t line_marks = TP_DIV_UP(TP_MAX(params->area_width, params->area_height), TP_GROUP_WIDTH) * width;
    uint32_t point_marks = points ? (2 * width + 1) * (2 * width + 1) : 0;
    return groups_work((uint32_t)TP_DIV_UP(rows, TP_GROUP_HEIGHT),
                       (double)ATOMIC_STEPS * TP_MAX(line_marks, point_marks));
}

static tp_status mark_strokes(tp_commands to, const tp_paint_input *input, struct tp_paint_params params,
                              uint32_t width)
{
    tp_bindings bound = {input->values, input->scratch->handle, .own = to.painter->marks.handle};
    params.rows = width;
    return tp_dispatch(to, TP_PASS_STROKES, bound, &params, strokes_work(&input->tiling.layers, &params, width));
}

/* Bounds what a view shader may do in one pixel: a costly one gets fewer of the texels that the pixel covers. A pacer
 * lets it take as long as it needs. A user's command buffer cannot be stopped, so there the pixels share a budget. */
static void limit_shader(tp_commands to, const tp_view_shader *shader, const tp_view *view,
                         struct tp_paint_params *params, struct tp_paint_layers *layers)
{
    double share = UNPACED_SLICES * tp_slice_steps(to.painter->context->gpu) / params->area_width / params->area_height;
    double pixel_steps = to.pacer ? MAX_PIXEL_STEPS : fmin(share, MAX_PIXEL_STEPS);
    double loop_steps = !shader->has_loops ? 0 : to.pacer ? shader->loop_steps : pixel_steps / UNPACED_TAPS;
    tp_paint_limit_taps(params, view, fmax(floor(sqrt(pixel_steps / fmax(shader->steps, loop_steps))), 1));
    if (shader->has_loops)
        layers->loop_steps = (uint32_t)(to.pacer ? loop_steps * tp_paint_count_taps(params, view) : pixel_steps);
}

static tp_pass_work paint_work(const tp_paint_input *input, const tp_view *view, const struct tp_paint_params *params,
                               uint32_t loop_steps)
{
    double taps = tp_paint_count_taps(params, view), overlay_taps = tp_paint_count_overlay_taps(params, input);
    double pixel_steps = taps * (texel_steps(params) + (input->shader ? input->shader->steps : 0)) +
                         overlay_taps * TEXEL_STEPS + loop_steps;
    double texels = view->area[0] / fmin(view->zoom[0], 1) * view->area[1] / fmin(view->zoom[1], 1);
    return (tp_pass_work){{params->area_width, TP_DIV_UP(params->area_height, params->rows)},
                          INVOCATION_STEPS + params->rows * pixel_steps,
                          (uint64_t)fmin(texels, 0x1p62)};
}

static double total_steps(tp_pass_work work)
{
    return work.steps * work.invocations.width * work.invocations.height;
}

double tp_paint_estimate(const tp_gpu *gpu, const tp_paint_input *input, tp_view view)
{
    struct tp_paint_params params = tp_paint_place(gpu, input, view);
    return scans(input, &params) * total_steps(measure_work(input, &params)) +
           finds_percentiles(&params) * total_steps(strips_work(&input->tiling, &params, PERCENTILE_FACTOR)) +
           total_steps(strokes_work(&input->tiling.layers, &params, stroke_width(view))) +
           total_steps(paint_work(input, &view, &params, 0));
}

static tp_status draw(tp_commands to, const tp_paint_input *input, const tp_paint_target *target,
                      struct tp_paint_params params, tp_pass_work work)
{
    tp_painter *painter = to.painter;
    tp_gpu *gpu = painter->context->gpu;
    /* With no strokes the marks are never read, and any buffer will do. */
    tp_bindings bound = {
        input->values, input->scratch->handle, target->view ? target->view : painter->intermediate.view,
        params.flags & TP_PAINT_STROKES ? painter->marks.handle : input->scratch->handle, input->shader};
    if (target->view) {
        params.area_x = target->area.offset.x;
        params.area_y = target->area.offset.y;
    } else {
        params.flags |= tp_format_is_bgra(target->format) ? TP_PAINT_SWAP_RED_BLUE : 0;
        tp_cmd_layout(gpu, to.cmd, painter->intermediate.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    }
    TP_TRY(tp_dispatch(to, TP_PASS_PAINT, bound, &params, work));
    if (input->shader) /* it may write to the scratch */
        tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE | TRANSFER);
    if (!target->view)
        copy_intermediate(painter, to.cmd, target);
    return TP_OK;
}

/* TP_FULL if a pacer finds that the shader's loops ran out of steps. */
static tp_status record(tp_commands to, const tp_paint_input *input, const tp_paint_target *target, tp_view view,
                        bool measures, bool marks)
{
    tp_gpu *gpu = to.painter->context->gpu;
    struct tp_paint_params params = tp_paint_place(gpu, input, view);
    struct tp_paint_layers layers = tp_paint_layers_of(input);
    if (input->shader)
        limit_shader(to, input->shader, &view, &params, &layers);
    marks &= (params.flags & TP_PAINT_STROKES) != 0;
    if (measures || marks || params.flags & TP_PAINT_SLICED || input->shader) {
        /* The last picture's passes are done with the buffers. */
        tp_cmd_barrier(gpu, to.cmd, COMPUTE | TRANSFER, TRANSFER);
        if (measures)
            reset_scratch(gpu, to.cmd, input, &layers, scratch_bytes(&params));
        else
            update_scratch(gpu, to.cmd, input, &layers);
        if (marks)
            gpu->vk.vkCmdFillBuffer(to.cmd, to.painter->marks.handle, 0, marks_bytes(target->area.extent, 0), 0);
        tp_cmd_barrier(gpu, to.cmd, TRANSFER, COMPUTE | TRANSFER);
    }
    if (marks)
        TP_TRY(mark_strokes(to, input, params, stroke_width(view)));
    if (measures)
        TP_TRY(measure(to, input));
    else if (marks)
        tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE);
    return draw(to, input, target, params, paint_work(input, &view, &params, layers.loop_steps));
}

/* How long a loop runs is known only afterwards. So a shader starts with few steps and large slices, and is run again
 * with more steps and smaller slices until it finishes. */
tp_status tp_painter_record(tp_commands to, const tp_paint_input *input, const tp_paint_target *target, tp_view view,
                            bool measures)
{
    tp_status status = record(to, input, target, view, measures, true);
    if (status != TP_FULL || !to.pacer)
        return status;
    tp_view_shader *shader = input->shader;
    uint32_t had = shader->loop_steps;
    while (status == TP_FULL && shader->loop_steps < MAX_PIXEL_STEPS) {
        shader->loop_steps = TP_MIN(4 * shader->loop_steps, MAX_PIXEL_STEPS);
        status = record(to, input, target, view, false, false);
    }
    shader->loop_steps = status == TP_OK ? shader->loop_steps : had;
    to.pacer->gave_up |= status == TP_FULL;
    return status == TP_FULL ? tp_fail(TP_ERROR_LIMIT, "%s", tp_overrun_text) : status;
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
    input.choices = tp_painter_choices(painter, picture->ring_id);
    tp_view view = tp_view_fit(&picture->tiling, (tp_size){target.area.extent.width, target.area.extent.height}, 0, 0);
    TP_TRY(tp_painter_reserve(painter, &input, &target, view));
    return tp_painter_record((tp_commands){painter, cmd}, &input, &target, view, true);
}
