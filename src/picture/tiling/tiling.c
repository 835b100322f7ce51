#include "picture/tiling/tiling.h"

#include <math.h>
#include <string.h>

enum {
    BOTH_BOUNDS = TP_PICTURE_VMIN | TP_PICTURE_VMAX,
    USUAL_IMAGE_SIDE = 16384, /* that every device has. A tiling is the same on all of them. */
};

/* The rules between options. The table has those for each one alone. */
static tp_status check_options(const tp_picture *options)
{
    if ((options->flags & BOTH_BOUNDS) == BOTH_BOUNDS && options->vmin > options->vmax)
        return tp_fail(TP_ERROR_INVALID, "vmin (%g) is above vmax (%g)", options->vmin, options->vmax);
    if (options->scale == TP_SCALE_LOG && ((options->flags & TP_PICTURE_VMIN && options->vmin <= 0) ||
                                           (options->flags & TP_PICTURE_VMAX && options->vmax <= 0)))
        return tp_fail(TP_ERROR_INVALID, "on a log scale, vmin and vmax must be positive");
    if (options->flags & TP_PICTURE_OVERLAY_RANGE && options->overlay_range[0] >= options->overlay_range[1])
        return tp_fail(TP_ERROR_INVALID, "overlay_range is %g to %g; it must rise", options->overlay_range[0],
                       options->overlay_range[1]);
    if (options->shader && options->shader_path)
        return tp_fail(TP_ERROR_INVALID, "tp_picture has both a shader and a shader_path");
    return TP_OK;
}

static tp_status check_size(const tp_tensor *tensor, const char *what, double width, double height)
{
    if (fmax(width, height) <= TP_MAX_PICTURE_SIDE && width * height <= 0x1p32)
        return TP_OK;
    return tp_fail(TP_ERROR_LIMIT,
                   "%s of a %s tensor is %.0fx%.0f elements, and the limit is %d a side and 2^32 in all", what,
                   tp_shape_format(tensor).text, width, height, TP_MAX_PICTURE_SIDE);
}

/* The tiles are stored as they are shown; or, with s axes or a long side, in a grid that is about square. */
static tp_status lay_out_tiles(tp_tiling *tiling, const tp_tensor *tensor)
{
    const tp_slice *shown = &tiling->shown;
    double tiles = (double)tp_axes_batch(tensor, tiling->axes);
    double width = (double)tp_axis_size(tensor, tiling->axes.x), height = (double)tp_axis_size(tensor, tiling->axes.y);
    TP_TRY(check_size(tensor, tiles > 1 ? "a tile" : "the picture", width, height));
    if (tiles > INT32_MAX || tiles * width * height > 0x1p32)
        return tp_fail(TP_ERROR_LIMIT, "the tensor %s has more elements than a frame can hold; show a part of it",
                       tp_shape_format(tensor).text);
    tiling->tiles = (uint32_t)tiles;
    tiling->tile_width = (uint32_t)width;
    tiling->tile_height = (uint32_t)height;
    tp_tiling_show_slice(tiling, tiling->index);
    TP_TRY(check_size(tensor, "the picture", shown->columns * width, shown->rows * height));
    bool as_shown = !tiling->stepped && fmax(shown->columns * width, shown->rows * height) <= USUAL_IMAGE_SIDE;
    tiling->columns = as_shown ? shown->columns : (uint32_t)fmin(ceil(sqrt(tiles * height / width)), tiles);
    tiling->rows = (tiling->tiles - 1) / tiling->columns + 1;
    tiling->width = tiling->columns * tiling->tile_width;
    tiling->height = tiling->rows * tiling->tile_height;
    return TP_OK;
}

tp_status tp_tiling_apply_rules(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    *tiling = (tp_tiling){.dtype = tensor->dtype};
    tp_picture *options = &tiling->options;
    if (picture->layout == TP_LAYOUT_CDHW)
        return tp_fail(TP_ERROR_INVALID, "the layout cdhw is for copies to a 3D image, not for pictures");
    TP_TRY(tp_options_read(options, picture));
    TP_TRY(check_options(picture));
    tiling->has_colormap = picture->colormap || picture->flags & TP_PICTURE_REVERSED || picture->colors;
    tiling->shaded = picture->shader || picture->shader_path;
    tiling->ndim = tensor->ndim;
    memcpy(tiling->shape, tensor->shape, sizeof *tiling->shape * (size_t)tensor->ndim);
    TP_TRY(tp_tiling_find_axes(tiling, tensor, picture));
    TP_TRY(tp_tiling_read_index(tiling, tensor, picture));
    TP_TRY(lay_out_tiles(tiling, tensor));
    tiling->channels = (uint32_t)tp_axis_size(tensor, tiling->axes.channel);
    /* Two channels under a shader are a vector, not a colour. Small values would vanish in a range of 0 to 1. */
    if (tiling->shaded && tiling->channels == 2 && !options->scale && !tp_tiling_denormalises(tiling))
        options->scale = TP_SCALE_MINMAX;
    return TP_OK;
}

tp_status tp_tiling_init_line(tp_tiling *tiling, const tp_tensor *tensor)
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
    *tiling = (tp_tiling){.kind = TP_FRAME_LINE,
                          .options = {sizeof(tp_picture)},
                          .ndim = 1,
                          .shape = {length},
                          .axes = {-1, 0, -1},
                          .dtype = tensor->dtype,
                          .channels = 1,
                          .tiles = 1,
                          .tile_width = (uint32_t)length,
                          .tile_height = 1,
                          .steps = {0, (double)length - 1},
                          .packed = true};
    return TP_OK;
}

tp_status tp_tiling_init(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    tp_picture options;
    TP_TRY(tp_tensor_check_shape(tensor));
    TP_TRY(tp_desc_read(&options, sizeof options, picture, "tp_picture"));
    TP_TRY(tp_tiling_apply_rules(tiling, tensor, &options));
    return tp_tiling_add_layers(tiling, (tp_layer_shape[TP_LAYER_COUNT]){0});
}

tp_layer_shape tp_tiling_values_shape(const tp_tiling *tiling, tp_dtype dtype)
{
    return (tp_layer_shape){dtype, tiling->tiles, tiling->tile_height, tiling->tile_width * tiling->channels};
}

/* Whether a layer is absent, or has an element for each of the tensor's. */
static bool follows_values(const tp_tiling *tiling, const tp_layer_shape *shape, tp_dtype dtype)
{
    tp_layer_shape expected = tp_tiling_values_shape(tiling, dtype);
    return !shape->rows || memcmp(shape, &expected, sizeof expected) == 0;
}

/* Some drivers limit an image to 2 GiB, and a packed one wastes nothing on a fourth channel or an empty cell. */
static bool fits_usual_image(const tp_tiling *tiling)
{
    tp_size extent = tp_tiling_extent(tiling);
    return TP_MAX(extent.width, extent.height) <= USUAL_IMAGE_SIDE && tp_tiling_bytes(tiling) < UINT64_C(1) << 31;
}

tp_status tp_tiling_add_layers(tp_tiling *tiling, tp_layer_shape shapes[TP_LAYER_COUNT])
{
    if (!follows_values(tiling, &shapes[TP_MASK], TP_BOOL) || !follows_values(tiling, &shapes[TP_STEPS], TP_F64))
        return tp_fail(TP_ERROR_INVALID, "the mask or the steps do not suit the tensor's shape");
    if (shapes[TP_TICKS].rows / sizeof(uint32_t) < (uint64_t)tp_tiling_first_tick(tiling, tiling->ndim))
        return tp_fail(TP_ERROR_INVALID, "ticks: the shape does not suit the picture");
    TP_TRY(tp_layers_check(shapes, tiling->tiles, (tp_size){tiling->tile_width, tiling->tile_height}));
    tiling->packed |= tp_dtype_size(tiling->dtype) > sizeof(uint32_t);
    if (!tiling->packed) {
        TP_TRY(tp_layers_init(&tiling->layers, shapes, (tp_size){tiling->width, tiling->height},
                              tp_format_bytes(tp_tiling_format(tiling))));
        if (tiling->surface || fits_usual_image(tiling))
            return TP_OK;
    }
    tiling->packed = true;
    shapes[TP_VALUES] = tp_tiling_values_shape(tiling, tiling->dtype);
    return tp_layers_init(&tiling->layers, shapes, (tp_size){0}, TP_GATHER_UNIT);
}

/* Three channels take four. As three planes they would be fewer bytes, but lavapipe paints those about 60% slower. */
const tp_format *tp_tiling_format(const tp_tiling *tiling)
{
    return tiling->packed ? tp_format_raw(sizeof(uint32_t), 4)
                          : tp_format_raw(tp_dtype_size(tiling->dtype), tiling->channels > 1 ? 4 : 1);
}

tp_size tp_tiling_extent(const tp_tiling *tiling)
{
    tp_size layers = tiling->layers.size;
    return tiling->packed ? layers : (tp_size){TP_MAX(tiling->width, layers.width), tiling->height + layers.height};
}

tp_shape_text tp_tiling_shape_text(const tp_tiling *tiling)
{
    tp_tensor tensor = {.ndim = tiling->ndim};
    memcpy(tensor.shape, tiling->shape, sizeof tensor.shape);
    return tp_shape_format(&tensor);
}

uint64_t tp_tiling_row_pitch(const tp_tiling *tiling)
{
    return (uint64_t)tp_tiling_extent(tiling).width * tp_format_bytes(tp_tiling_format(tiling));
}

uint64_t tp_tiling_bytes(const tp_tiling *tiling)
{
    return tp_tiling_row_pitch(tiling) * tp_tiling_extent(tiling).height;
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
    *width = tp_tiling_shown_size(&tiling).width;
    *height = tp_tiling_shown_size(&tiling).height;
    return TP_OK;
}
