#include "interop/tensor/plan.h"

#include <math.h>

static int64_t byte_stride(const tp_tensor *tensor, int axis)
{
    return tp_axis_size(tensor, axis) > 1 ? tensor->strides[axis] * (int64_t)tp_dtype_size(tensor->dtype) : 0;
}

void tp_plan_init(tp_plan *plan, const tp_tensor *tensor, tp_axes axes, bool flip)
{
    *plan = (tp_plan){
        .data = tensor->data,
        .stride_x = byte_stride(tensor, axes.x),
        .stride_y = byte_stride(tensor, axes.y),
        .stride_channel = byte_stride(tensor, axes.channel),
        .tiles = (uint32_t)tp_axes_batch(tensor, axes),
        .height = (uint32_t)tp_axis_size(tensor, axes.y),
        .width = (uint32_t)tp_axis_size(tensor, axes.x),
        .channels = (uint32_t)tp_axis_size(tensor, axes.channel),
        .dtype = tensor->dtype,
        .element_bytes = (uint32_t)tp_dtype_size(tensor->dtype),
    };
    for (int axis = tensor->ndim - 1; axis >= 0; axis--)
        if (axis != axes.y && axis != axes.x && axis != axes.channel && tensor->shape[axis] > 1) {
            plan->batch_shape[plan->batch_axes] = (uint32_t)tensor->shape[axis];
            plan->batch_strides[plan->batch_axes++] = byte_stride(tensor, axis);
        }
    if (flip) {
        plan->data += plan->stride_y * (plan->height - 1);
        plan->stride_y = -plan->stride_y;
    }
}

void tp_plan_set_texels(tp_plan *plan, tp_dtype dtype, uint32_t channels)
{
    plan->texel_dtype = dtype;
    plan->component_bytes = (uint32_t)tp_dtype_size(dtype);
    plan->texel_channels = channels;
    plan->verbatim = dtype == plan->dtype;
    plan->min_code = -INFINITY;
    for (int c = 0; c < 4; c++) {
        plan->scale[c] = 1;
        plan->bias[c] = -0.0; /* adding +0 would lose the sign of a zero */
    }
}

/* The code that means 1 in a channel of a UNORM or SNORM format. */
static uint32_t largest_code(const tp_format *format, uint32_t channel)
{
    if (format->packing)
        return channel == 3 ? 3 : 1023;
    return (UINT32_C(1) << (8 * tp_dtype_size(format->dtype) - (format->encoding == TP_SNORM))) - 1;
}

static uint32_t opaque_alpha_bits(const tp_format *format)
{
    if (format->encoding != TP_PLAIN)
        return largest_code(format, 3);
    return format->dtype == TP_F32 ? 0x3f800000 : format->dtype == TP_F16 ? 0x3c00 : 1;
}

static tp_status plan_values(tp_plan *plan, const tp_copy *copy, const tp_format *format)
{
    tp_plan_set_texels(plan, format->dtype, format->channels);
    plan->bgra = format->bgra;
    plan->packing = format->packing;
    plan->verbatim &= !format->packing;
    plan->fill[3] = opaque_alpha_bits(format);
    if (plan->to_image && plan->channels == 1 && tp_format_tensor_channels(format) >= 3)
        plan->channels = 3; /* grey: the stride of the one channel is 0 */

    bool normalized = format->encoding != TP_PLAIN && !tp_dtype_is_integer(plan->dtype);
    if (normalized && format->encoding == TP_SNORM)
        plan->min_code = -(double)largest_code(format, 0);
    for (uint32_t c = 0; c < plan->channels; c++) {
        double unit = normalized ? largest_code(format, c) : 1;
        double bias = copy->bias[c], scale = copy->scale[c] == 0 && bias == 0 ? 1 : copy->scale[c];
        if (!isfinite(scale) || !isfinite(bias))
            return tp_fail(TP_ERROR_INVALID, "the scale or the bias of channel %u is not finite", c);
        if (!(copy->flags & TP_COPY_SCALE) && (copy->scale[c] != 0 || copy->bias[c] != 0))
            return tp_fail(TP_ERROR_INVALID, "tp_copy has a scale or a bias, but not the flag TP_COPY_SCALE");
        plan->scale[c] = plan->to_image ? scale * unit : scale / unit;
        if (bias != 0)
            plan->bias[c] = plan->to_image ? bias * unit : bias;
        plan->verbatim &= scale == 1 && bias == 0;
    }
    return TP_OK;
}

/* Lays a grid of tiles over the region, or says why they do not fit. */
static tp_status plan_region(tp_plan *plan, const tp_tensor *tensor, tp_axes axes, const tp_copy *copy,
                             tp_extent extent)
{
    int64_t tiles = tp_axes_batch(tensor, axes);
    int64_t tile_width = tp_axis_size(tensor, axes.x), tile_height = tp_axis_size(tensor, axes.y);
    int64_t room_x = (int64_t)extent.width - copy->x, room_y = (int64_t)extent.height - copy->y;
    if (copy->layer >= extent.layers)
        return tp_fail(TP_ERROR_INVALID, "layer %u leaves the image, whose last is %u", copy->layer, extent.layers - 1);
    if (room_x < TP_MAX(copy->width, 1) || room_y < TP_MAX(copy->height, 1))
        return tp_fail(TP_ERROR_INVALID, "the region %ux%u at (%u, %u) leaves the %ux%u image", copy->width,
                       copy->height, copy->x, copy->y, extent.width, extent.height);
    bool whole = copy->flags & TP_COPY_WHOLE, to_edge = whole || (tiles > 1 && !extent.volume);
    int64_t width = copy->width ? copy->width : to_edge ? room_x : TP_MIN(tile_width, room_x);
    int64_t height = copy->height ? copy->height : to_edge ? room_y : TP_MIN(tile_height, room_y);
    int64_t columns = width / tile_width, rows = height / tile_height;
    if (extent.volume) {
        columns = TP_MIN(columns, 1);
        rows = TP_MIN(rows, 1);
    }
    int64_t capacity = TP_MIN(columns * rows * (extent.layers - copy->layer), INT32_MAX);
    if (tiles == 1 && !capacity)
        return tp_fail(TP_ERROR_LIMIT,
                       "the tensor %s does not fit: it is %" PRId64 " texels wide and %" PRId64
                       " high, and the image has room for %" PRId64 " and %" PRId64,
                       tp_shape_format(tensor).text, tile_width, tile_height, copy->width ? width : room_x,
                       copy->height ? height : room_y);
    if (tiles > capacity)
        return tp_fail(TP_ERROR_LIMIT,
                       "the tensor %s does not fit: it is %" PRId64 " tiles of %" PRId64 "x%" PRId64
                       " texels, and a region of %" PRId64 "x%" PRId64 " in this image holds %" PRId64,
                       tp_shape_format(tensor).text, tiles, tile_width, tile_height, width, height, capacity);
    bool flip = copy->flags & TP_COPY_FLIP_Y, column_major = copy->flags & TP_COPY_COLUMN_MAJOR;
    int64_t across = TP_MIN(column_major ? TP_DIV_UP(tiles, rows) : tiles, columns) * tile_width;
    int64_t down = TP_MIN(column_major ? tiles : TP_DIV_UP(tiles, columns), rows) * tile_height;
    if (whole && (across < width || down < height))
        return tp_fail(TP_ERROR_INVALID,
                       "the tensor %s spans %" PRId64 "x%" PRId64 " of the %" PRId64 "x%" PRId64
                       " texels; give a tensor for the image's size, or a region to copy only a part",
                       tp_shape_format(tensor).text, across, down, width, height);

    tp_plan_init(plan, tensor, axes, flip);
    plan->x = (int32_t)copy->x;
    plan->y = (int32_t)(copy->y + (flip ? height - tile_height : 0));
    plan->layer = (int32_t)copy->layer;
    plan->row_step = (int32_t)(flip ? -tile_height : tile_height);
    plan->columns = (uint32_t)columns;
    plan->rows = (uint32_t)rows;
    plan->column_major = column_major;
    return TP_OK;
}

tp_status tp_plan_copy(tp_plan *plan, const tp_tensor *tensor, const tp_copy *copy, const tp_format *format,
                       tp_extent extent, bool to_image)
{
    tp_layout layout = copy->layout;
    uint32_t channels = tp_format_tensor_channels(format);
    if (copy->flags & ~(uint32_t)(TP_COPY_SCALE | TP_COPY_FLIP_Y | TP_COPY_COLUMN_MAJOR | TP_COPY_WHOLE))
        return tp_fail(TP_ERROR_INVALID, "tp_copy.flags is %#x, which has unknown bits", copy->flags);
    if (layout == TP_LAYOUT_AUTO)
        TP_TRY(tp_layout_for_image(tensor, channels, extent.volume, &layout));
    tp_axes axes;
    TP_TRY(tp_axes_from_layout(tensor, layout, &axes));
    if (tp_axis_size(tensor, axes.channel) > channels)
        return tp_fail(TP_ERROR_INVALID, "the tensor %s has %" PRId64 " channels, and an image of format %s has %u",
                       tp_shape_format(tensor).text, tp_axis_size(tensor, axes.channel), format->name, channels);
    for (int axis = 0; axis < tensor->ndim && !to_image; axis++)
        if (tensor->shape[axis] > 1 && tensor->strides[axis] == 0)
            return tp_fail(TP_ERROR_INVALID, "cannot read into a broadcast tensor: the stride of axis %d is 0", axis);

    TP_TRY(plan_region(plan, tensor, axes, copy, extent));
    if (extent.volume && plan->batch_axes > 1)
        return tp_fail(TP_ERROR_INVALID, "the tensor %s is more than one volume for an image of format %s",
                       tp_shape_format(tensor).text, format->name);
    plan->to_image = to_image;
    return plan_values(plan, copy, format);
}
