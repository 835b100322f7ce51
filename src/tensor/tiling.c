#include "tensor/tiling.h"

#include <math.h>
#include <string.h>

enum { BOTH_BOUNDS = TP_PICTURE_VMIN | TP_PICTURE_VMAX };

static tp_status check_bound(const char *name, const char *flag, bool set, double value)
{
    if (!isfinite(value))
        return tp_fail(TP_ERROR_INVALID, "%s is not finite", name);
    if (!set && value != 0)
        return tp_fail(TP_ERROR_INVALID, "tp_picture has a %s, but not the flag %s", name, flag);
    return TP_OK;
}

static tp_status check_options(const tp_picture *options)
{
    const uint32_t known = (TP_PICTURE_SHARD << 1) - 1;
    if (options->flags & ~known || options->reserved)
        return tp_fail(TP_ERROR_INVALID, "tp_picture has unknown bits in flags (%#x) or reserved", options->flags);
    if ((uint32_t)options->colormap >= TP_COLORMAP_COUNT)
        return tp_fail(TP_ERROR_INVALID, "the colour map is %d, which is no tp_colormap", (int)options->colormap);
    if ((uint32_t)options->scale > TP_SCALE_LOG)
        return tp_fail(TP_ERROR_INVALID, "the scale is %d, which is no tp_scale", (int)options->scale);
    TP_TRY(check_bound("vmin", "TP_PICTURE_VMIN", options->flags & TP_PICTURE_VMIN, options->vmin));
    TP_TRY(check_bound("vmax", "TP_PICTURE_VMAX", options->flags & TP_PICTURE_VMAX, options->vmax));
    if ((options->flags & BOTH_BOUNDS) == BOTH_BOUNDS && options->vmin > options->vmax)
        return tp_fail(TP_ERROR_INVALID, "vmin (%g) is above vmax (%g)", options->vmin, options->vmax);
    if (options->scale == TP_SCALE_LOG && ((options->flags & TP_PICTURE_VMIN && options->vmin <= 0) ||
                                           (options->flags & TP_PICTURE_VMAX && options->vmax <= 0)))
        return tp_fail(TP_ERROR_INVALID, "on a log scale, vmin and vmax must be positive");
    for (int c = 0; c < 3; c++)
        if (!isfinite(options->mean[c]) || !isfinite(options->std[c]) || options->std[c] < 0)
            return tp_fail(TP_ERROR_INVALID, "mean must be finite, and std finite and positive");
    TP_TRY(check_bound("overlay_alpha", "TP_PICTURE_OVERLAY_ALPHA", options->flags & TP_PICTURE_OVERLAY_ALPHA,
                       options->overlay_alpha));
    if (options->overlay_alpha < 0 || options->overlay_alpha > 1)
        return tp_fail(TP_ERROR_INVALID, "overlay_alpha is %g; it must be from 0 to 1", options->overlay_alpha);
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

/* picture has been through tp_desc_read. */
static tp_status apply_rules(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    TP_TRY(check_options(picture));
    *tiling = (tp_tiling){.dtype = tensor->dtype, .stored = tensor->dtype};
    tiling->shaded = picture->shader || picture->shader_path;
    tiling->ndim = tensor->ndim;
    memcpy(tiling->shape, tensor->shape, sizeof *tiling->shape * (size_t)tensor->ndim);
    tp_picture *options = &tiling->options;
    memcpy(options, picture, offsetof(tp_picture, shader));
    options->struct_size = sizeof *options;
    options->overlay_alpha = picture->overlay_alpha;
    options->scale = picture->scale;
    if (picture->colormap || picture->colors || picture->flags & TP_PICTURE_REVERSED)
        options->flags |= TP_PICTURE_COLORMAP;
    if (options->layout == TP_LAYOUT_AUTO)
        options->layout = tp_layout_for_picture(tensor, tiling->shaded, &tiling->ambiguous);
    if (options->layout == TP_LAYOUT_CDHW)
        return tp_fail(TP_ERROR_INVALID, "the layout cdhw is for copies to a 3D image, not for pictures");
    TP_TRY(tp_axes_from_layout(tensor, options->layout, &tiling->axes));
    int64_t channels = tp_axis_size(tensor, tiling->axes.channel);
    if (channels < (tiling->shaded ? 2 : 3) || channels > 4)
        tiling->axes.channel = -1;

    int64_t tiles = tp_axes_batch(tensor, tiling->axes);
    int64_t columns = options->columns ? options->columns : (int64_t)ceil(sqrt((double)tiles));
    int64_t rows = (tiles - 1) / columns + 1;
    int64_t tile_width = tp_axis_size(tensor, tiling->axes.x), tile_height = tp_axis_size(tensor, tiling->axes.y);
    double width = (double)columns * (double)tile_width, height = (double)rows * (double)tile_height;
    if (width > TP_MAX_PICTURE_SIDE || height > TP_MAX_PICTURE_SIDE || tiles > INT32_MAX)
        return tp_fail(TP_ERROR_LIMIT, "the picture of a %s tensor is %.0fx%.0f pixels, more than any device allows",
                       tp_shape_format(tensor).text, width, height);

    tiling->channels = (uint32_t)tp_axis_size(tensor, tiling->axes.channel);
    tiling->tiles = (uint32_t)tiles;
    tiling->columns = (uint32_t)columns;
    tiling->rows = (uint32_t)rows;
    tiling->tile_width = (uint32_t)tile_width;
    tiling->tile_height = (uint32_t)tile_height;
    tiling->width = (uint32_t)width;
    tiling->height = (uint32_t)height;
    /* Drivers limit an image to 2 GiB. Below that, two planes also fit in 16384 texels a side. */
    if (tp_tiling_bytes(tiling) >= UINT64_C(1) << 31)
        tiling->stored = narrowed(tensor->dtype);
    return TP_OK;
}

tp_status tp_tiling_init(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    tp_picture options;
    TP_TRY(tp_tensor_check_shape(tensor));
    TP_TRY(tp_desc_read(&options, sizeof options, picture, "tp_picture"));
    return apply_rules(tiling, tensor, &options);
}

tp_status tp_tiling_add_layers(tp_tiling *tiling, const tp_layer_shape shapes[TP_LAYER_COUNT])
{
    const tp_layer_shape *mask = &shapes[TP_MASK];
    if (mask->rows && (mask->planes != (uint64_t)tiling->tiles * tiling->channels ||
                       mask->rows != tiling->tile_height || mask->columns != tiling->tile_width))
        return tp_fail(TP_ERROR_INVALID, "mask: the shape does not suit the picture");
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

/* Returns the number of planes. */
static uint32_t plan_planes(const tp_tiling *tiling, const tp_tensor *tensor, tp_plan plans[TP_MAX_PLANES])
{
    tp_plan *plan = &plans[0];
    tp_plan_init(plan, tensor, tiling->axes, tiling->options.flags & TP_PICTURE_ORIGIN_LOWER);
    if (is_wide(tiling)) { /* the strides are in bytes, so the words can be copied as a u32 tensor */
        plan->dtype = TP_U32;
        plan->element_bytes = sizeof(uint32_t);
    }
    tp_plan_set_texels(plan, is_wide(tiling) ? TP_U32 : tiling->stored, tp_tiling_format(tiling)->channels);
    plan->to_image = true;
    plan->columns = tiling->columns;
    plan->rows = tiling->rows;
    plan->row_step = (int32_t)tiling->tile_height;
    if (!is_wide(tiling))
        return 1;
    if (tiling->channels == 1) {
        plan->channels = 2;
        plan->stride_channel = sizeof(uint32_t);
        return 1;
    }
    plans[1] = *plan;
    plans[1].data += sizeof(uint32_t);
    plans[1].x = (int32_t)tp_tiling_high_plane(tiling).width;
    plans[1].y = (int32_t)tp_tiling_high_plane(tiling).height;
    return 2;
}

static tp_status init_upload(tp_upload *upload, const tp_tensor *tensor, const tp_picture *options)
{
    tp_tiling *tiling = &upload->tiling;
    tp_layer_shape shapes[TP_LAYER_COUNT];
    upload->tensor = tensor;
    upload->shader = options->shader;
    upload->shader_path = options->shader_path;
    TP_TRY(apply_rules(tiling, tensor, options));
    TP_TRY(tp_layers_read(&upload->layers, shapes, options, tensor, tiling->axes));
    TP_TRY(tp_tiling_add_layers(tiling, shapes));
    if (tensor->device == TP_DEVICE_CUDA)
        tiling->staged_bytes = tp_layers_host_bytes(&tiling->layers, &upload->layers);
    return TP_OK;
}

tp_status tp_upload_init(tp_upload *upload, const tp_tensor *tensor, const tp_picture *picture)
{
    tp_picture options;
    TP_TRY(tp_tensor_check(tensor, &upload->span));
    TP_TRY(tp_desc_read(&options, sizeof options, picture, "tp_picture"));
    TP_TRY(init_upload(upload, tensor, &options));
    upload->plan_count = plan_planes(&upload->tiling, tensor, upload->plans);
    return TP_OK;
}

tp_status tp_upload_init_for_surface(tp_upload *upload, const tp_tensor *shape, const tp_picture *picture)
{
    tp_picture options;
    TP_TRY(tp_tensor_check_shape(shape));
    TP_TRY(tp_tensor_check_device(shape));
    TP_TRY(tp_desc_read(&options, sizeof options, picture, "tp_picture"));
    if ((shape->ndim != 2 && (shape->ndim != 3 || shape->shape[2] != 4)) || tp_dtype_size(shape->dtype) > 4)
        return tp_fail(TP_ERROR_INVALID,
                       "a surface is [height, width] or [height, width, 4], of a type up to 32 bits; "
                       "this is %s of %s",
                       tp_shape_format(shape).text, tp_dtype_name(shape->dtype));
    if (options.layout || options.flags & TP_PICTURE_ORIGIN_LOWER)
        return tp_fail(TP_ERROR_INVALID, "a surface has no layout or origin to choose: its row 0 is at the top");
    options.layout = shape->ndim == 2 ? TP_LAYOUT_HW : TP_LAYOUT_HWC;
    TP_TRY(init_upload(upload, shape, &options));
    upload->tiling.surface = true;
    upload->plan_count = 0;
    return TP_OK;
}

tp_status tp_picture_size(const tp_tensor *tensor, const tp_picture *picture, uint32_t *width, uint32_t *height)
{
    TP_ENTER();
    TP_REQUIRE(width);
    TP_REQUIRE(height);
    tp_tiling tiling;
    TP_TRY(tp_tiling_init(&tiling, tensor, picture));
    *width = tiling.width;
    *height = tiling.height;
    return TP_OK;
}
