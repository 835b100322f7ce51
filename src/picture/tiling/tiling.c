#include "picture/tiling/tiling.h"

#include <math.h>
#include <string.h>

enum { BOTH_BOUNDS = TP_PICTURE_VMIN | TP_PICTURE_VMAX, PLOT_ROW_LENGTH = 4096 };

/* The rules between options. The table has those for each one alone. */
static tp_status check_options(const tp_picture *options)
{
    if ((options->flags & BOTH_BOUNDS) == BOTH_BOUNDS && options->vmin > options->vmax)
        return tp_fail(TP_ERROR_INVALID, "vmin (%g) is above vmax (%g)", options->vmin, options->vmax);
    if (options->scale == TP_SCALE_LOG && ((options->flags & TP_PICTURE_VMIN && options->vmin <= 0) ||
                                           (options->flags & TP_PICTURE_VMAX && options->vmax <= 0)))
        return tp_fail(TP_ERROR_INVALID, "on a log scale, vmin and vmax must be positive");
    if (options->shader && options->shader_path)
        return tp_fail(TP_ERROR_INVALID, "tp_picture has both a shader and a shader_path");
    return TP_OK;
}

static tp_dtype narrowed(tp_dtype dtype)
{
    switch (dtype) {
    case TP_I64: return TP_I32;
    case TP_U64: return TP_U32;
    case TP_F64:
    case TP_COMPLEX64: return TP_F32;
    default: return dtype;
    }
}

static tp_status find_axes(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    tp_layout *layout = &tiling->options.layout;
    if (picture->axes && *layout)
        return tp_fail(TP_ERROR_INVALID, "there are both axes and a layout for the shape %s; expected one of them",
                       tp_shape_format(tensor).text);
    if (picture->axes) {
        TP_TRY(tp_axes_from_letters(tensor, picture->axes, &tiling->axes));
        memcpy(tiling->letters, picture->axes, (size_t)tensor->ndim);
    } else {
        *layout = *layout ? *layout : tp_layout_for_picture(tensor, tiling->shaded, &tiling->ambiguous);
        TP_TRY(tp_axes_from_layout(tensor, *layout, &tiling->axes));
    }
    int64_t channels = tp_axis_size(tensor, tiling->axes.channel);
    if (channels < (tiling->shaded ? 2 : 3) || channels > 4)
        tiling->axes.channel = -1;
    return tp_tiling_read_index(tiling, tensor, picture);
}

/* With s axes, the tiles are stored in a grid that is about square, whatever the grid of a slice. */
static tp_status lay_out_tiles(tp_tiling *tiling, const tp_tensor *tensor)
{
    int64_t tiles = tp_axes_batch(tensor, tiling->axes), asked = tiling->options.columns;
    int64_t tile_width = tp_axis_size(tensor, tiling->axes.x), tile_height = tp_axis_size(tensor, tiling->axes.y);
    double squared = (double)tiles * (tiling->stepped ? (double)tile_height / (double)tile_width : 1);
    int64_t columns = asked && !tiling->stepped ? asked : TP_MIN((int64_t)ceil(sqrt(squared)), tiles);
    int64_t rows = (tiles - 1) / columns + 1;
    double width = (double)columns * (double)tile_width, height = (double)rows * (double)tile_height;
    if (width <= TP_MAX_PICTURE_SIDE && height <= TP_MAX_PICTURE_SIDE && tiles <= INT32_MAX) {
        tiling->tiles = (uint32_t)tiles;
        tiling->columns = (uint32_t)columns;
        tiling->rows = (uint32_t)rows;
        tiling->tile_width = (uint32_t)tile_width;
        tiling->tile_height = (uint32_t)tile_height;
        tiling->width = (uint32_t)width;
        tiling->height = (uint32_t)height;
        tp_tiling_show_slice(tiling, tiling->index);
        width = (double)tiling->shown.columns * (double)tile_width;
        height = (double)tiling->shown.rows * (double)tile_height;
    }
    if (width > TP_MAX_PICTURE_SIDE || height > TP_MAX_PICTURE_SIDE || tiles > INT32_MAX)
        return tp_fail(TP_ERROR_LIMIT, "the picture of a %s tensor is %.0fx%.0f pixels%s, more than any device allows",
                       tp_shape_format(tensor).text, width, height,
                       tiling->stepped && !tiling->tiles ? " with all its slices" : "");
    return TP_OK;
}

tp_status tp_tiling_apply_rules(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    *tiling = (tp_tiling){.dtype = tensor->dtype, .stored = tensor->dtype};
    tp_picture *options = &tiling->options;
    if (picture->layout == TP_LAYOUT_CDHW)
        return tp_fail(TP_ERROR_INVALID, "the layout cdhw is for copies to a 3D image, not for pictures");
    TP_TRY(tp_options_read(options, picture));
    TP_TRY(check_options(picture));
    tiling->has_colormap = picture->colormap || picture->flags & TP_PICTURE_REVERSED;
    tiling->shaded = picture->shader || picture->shader_path;
    tiling->ndim = tensor->ndim;
    memcpy(tiling->shape, tensor->shape, sizeof *tiling->shape * (size_t)tensor->ndim);
    TP_TRY(find_axes(tiling, tensor, picture));
    TP_TRY(lay_out_tiles(tiling, tensor));
    tiling->channels = (uint32_t)tp_axis_size(tensor, tiling->axes.channel);
    /* Two channels under a shader are a vector, not a colour. Small values would vanish in a range of 0 to 1. */
    if (tiling->shaded && tiling->channels == 2 && !options->scale && !tp_tiling_denormalises(tiling))
        options->scale = TP_SCALE_MINMAX;
    /* Drivers limit an image to 2 GiB. Below that, two planes also fit in 16384 texels a side. */
    if (tp_tiling_bytes(tiling) >= UINT64_C(1) << 31)
        tiling->stored = narrowed(tensor->dtype);
    return TP_OK;
}

tp_status tp_tiling_init_plot(tp_tiling *tiling, tp_frame_kind kind, const tp_tensor *tensor)
{
    TP_TRY(tp_tensor_check_shape(tensor));
    int64_t length = tp_axes_batch(tensor, (tp_axes){-1, -1, -1});
    for (int axis = 0; axis < tensor->ndim; axis++)
        if (tensor->shape[axis] > 1 && tensor->shape[axis] < length)
            return tp_fail(TP_ERROR_INVALID, "the tensor to plot has the shape %s; expected one number, or one axis",
                           tp_shape_format(tensor).text);
    if (length > TP_MAX_LINE_LENGTH)
        return tp_fail(TP_ERROR_LIMIT, "the tensor to plot has the shape %s, and the limit is %d elements",
                       tp_shape_format(tensor).text, TP_MAX_LINE_LENGTH);
    tp_tensor rows = tp_tensor_cpu(NULL, tensor->dtype, 2,
                                   (int64_t[]){TP_DIV_UP(length, PLOT_ROW_LENGTH), TP_MIN(length, PLOT_ROW_LENGTH)});
    TP_TRY(tp_tiling_apply_rules(tiling, &rows, &(tp_picture){0}));
    tiling->kind = kind;
    tiling->ndim = 1;
    tiling->shape[0] = length;
    tiling->shape[1] = 0;
    tiling->axes = (tp_axes){-1, 0, -1};
    return TP_OK;
}

tp_status tp_tiling_init(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    tp_picture options;
    TP_TRY(tp_tensor_check_shape(tensor));
    TP_TRY(tp_desc_read(&options, sizeof options, picture, "tp_picture"));
    return tp_tiling_apply_rules(tiling, tensor, &options);
}

tp_status tp_tiling_add_layers(tp_tiling *tiling, const tp_layer_shape shapes[TP_LAYER_COUNT])
{
    const tp_layer_shape *mask = &shapes[TP_MASK];
    if (mask->rows && (mask->planes != (uint64_t)tiling->tiles * tiling->channels ||
                       mask->rows != tiling->tile_height || mask->columns != tiling->tile_width))
        return tp_fail(TP_ERROR_INVALID, "mask: the shape does not suit the picture");
    tiling->has_colormap |= shapes[TP_COLORS].rows > 0;
    TP_TRY(tp_layers_init(&tiling->layers, shapes, tiling->tiles, tp_tiling_extent(tiling),
                          tp_format_bytes(tp_tiling_format(tiling))));
    if (tiling->layers.bytes && tp_tiling_extent(tiling).height > TP_MAX_PICTURE_SIDE)
        return tp_fail(TP_ERROR_LIMIT, "the picture and its layers need more rows than any device allows");
    return TP_OK;
}

static bool is_wide(const tp_tiling *tiling)
{
    return tp_dtype_size(tiling->stored) == 8;
}

const tp_format *tp_tiling_format(const tp_tiling *tiling)
{
    return tp_format_raw(TP_MIN(tp_dtype_size(tiling->stored), 4), tiling->channels > 1 ? 4 : is_wide(tiling) ? 2 : 1);
}

tp_size tp_tiling_high_plane(const tp_tiling *tiling)
{
    if (!is_wide(tiling) || tiling->channels == 1)
        return (tp_size){0};
    return tiling->width < tiling->height ? (tp_size){.width = tiling->width} : (tp_size){.height = tiling->height};
}

tp_size tp_tiling_extent(const tp_tiling *tiling)
{
    tp_size high = tp_tiling_high_plane(tiling), layers = tiling->layers.size;
    return (tp_size){TP_MAX(high.width + tiling->width, layers.width), high.height + tiling->height + layers.height};
}

tp_shape_text tp_tiling_shape_text(const tp_tiling *tiling)
{
    tp_tensor tensor = {.ndim = tiling->ndim};
    memcpy(tensor.shape, tiling->shape, sizeof tensor.shape);
    return tp_shape_format(&tensor);
}

uint64_t tp_tiling_bytes(const tp_tiling *tiling)
{
    tp_size extent = tp_tiling_extent(tiling);
    return (uint64_t)extent.width * extent.height * tp_format_bytes(tp_tiling_format(tiling));
}

bool tp_tiling_denormalises(const tp_tiling *tiling)
{
    for (int c = 0; c < 3; c++)
        if (tiling->options.mean[c] != 0 || tiling->options.std[c] != 0)
            return true;
    return false;
}

tp_status tp_picture_size(const tp_tensor *tensor, const tp_picture *picture, uint32_t *width, uint32_t *height)
{
    TP_ENTER();
    TP_REQUIRE(width);
    TP_REQUIRE(height);
    tp_tiling tiling;
    TP_TRY(tp_tiling_init(&tiling, tensor, picture));
    *width = tiling.shown.columns * tiling.tile_width;
    *height = tiling.shown.rows * tiling.tile_height;
    return TP_OK;
}
