/* From the picture rules to the shaders' push constants. */
#include "paint/painter.h"

#include "texel.h"

#include <float.h>

static const uint32_t SIGN = UINT32_C(1) << 31;

static uint32_t kind_of(tp_dtype dtype)
{
    switch (dtype) {
    case TP_BOOL: return TP_KIND_BOOL;
    case TP_I8:
    case TP_I16:
    case TP_I32: return TP_KIND_SIGNED;
    case TP_F8_E4M3: return TP_KIND_FLOAT_NO_INFINITY;
    default: return tp_dtype_is_integer(dtype) ? TP_KIND_UNSIGNED : TP_KIND_FLOAT;
    }
}

static uint32_t type_word(tp_dtype dtype)
{
    tp_minifloat type = dtype == TP_F32 ? (tp_minifloat){.mantissa_bits = 23, .bias = 127} : tp_minifloat_of(dtype);
    return kind_of(dtype) | 8 * (uint32_t)tp_dtype_size(dtype) << 8 | (uint32_t)type.mantissa_bits << 16 |
           (uint32_t)type.bias << 24;
}

static void set_end(tp_dtype dtype, double value, uint32_t *key, float *rest)
{
    uint32_t kind = kind_of(dtype);
    if (kind >= TP_KIND_FLOAT) {
        uint32_t bits = tp_float_to_bits((float)fmax(fmin(value, FLT_MAX), -FLT_MAX));
        *key = bits & SIGN ? ~bits : bits | SIGN;
        return;
    }
    tp_dtype wide = kind == TP_KIND_SIGNED ? TP_I32 : TP_U32;
    uint32_t nearest = (uint32_t)tp_encode(wide, value);
    *key = kind == TP_KIND_SIGNED ? nearest ^ SIGN : nearest;
    *rest = (float)fmax(fmin(value - tp_decode(wide, nearest), 1e30), -1e30);
}

/* The top of a range that starts at 0 and does not depend on the values; or 0 if it does depend on them. */
static double fixed_top(const tp_tiling *tiling)
{
    if (tp_tiling_denormalises(tiling))
        return 1;
    if (tiling->channels == 1)
        return 0;
    return tiling->stored == TP_U8 ? UINT8_MAX : tiling->stored == TP_U16 ? UINT16_MAX : tiling->stored == TP_BOOL;
}

void tp_paint_params_init(struct tp_paint_params *params, const tp_subject *subject)
{
    const tp_tiling *tiling = &subject->tiling;
    const tp_picture *options = &tiling->options;
    double top = fixed_top(tiling);
    bool labels = options->colormap == TP_COLORMAP_LABELS && tiling->channels == 1;
    bool low_set = labels || top > 0 || options->flags & TP_PICTURE_VMIN;
    bool high_set = labels || top > 0 || options->flags & TP_PICTURE_VMAX;
    bool per_tile = options->flags & TP_PICTURE_PER_TILE && !(low_set && high_set);
    *params = (struct tp_paint_params){
        .flags = (low_set ? TP_PAINT_LOW_SET : 0) | (high_set ? TP_PAINT_HIGH_SET : 0) |
                 (per_tile ? TP_PAINT_PER_TILE : 0) | (tp_tiling_denormalises(tiling) ? TP_PAINT_DENORMALISE : 0) |
                 (labels ? TP_PAINT_LABELS : 0) | (subject->symmetric ? TP_PAINT_SYMMETRIC : 0) |
                 (subject->statistics ? TP_PAINT_COUNT : 0) |
                 (tiling->columns * tiling->rows > 1 ? TP_PAINT_TILED : 0) | subject->channel << TP_PAINT_CHANNEL_SHIFT,
        .type = type_word(tiling->stored),
        .channels = tiling->channels,
        .tiles = tiling->tiles,
        .columns = tiling->columns,
        .tile_width = tiling->tile_width,
        .tile_height = tiling->tile_height,
        .gain = exp2f(subject->exposure),
    };
    set_end(tiling->stored, options->vmin, &params->low_key, &params->low_rest);
    set_end(tiling->stored, options->flags & TP_PICTURE_VMAX ? options->vmax : top, &params->high_key,
            &params->high_rest);
    for (int c = 0; c < 3; c++) {
        params->mean[c] = options->mean[c];
        params->deviation[c] = options->std[c] > 0 ? options->std[c] : 1;
    }
}

void tp_paint_range_ends(const struct tp_paint_range *range, tp_dtype stored, double ends[2])
{
    uint32_t kind = kind_of(stored);
    double origin = kind >= TP_KIND_FLOAT ? 0 : kind == TP_KIND_SIGNED ? (double)range->origin - SIGN : range->origin;
    ends[0] = origin + ldexp(range->low, range->exponent);
    ends[1] = ends[0] + ldexp(range->span, range->exponent);
}

tp_subject tp_subject_of(tp_painter *painter, const tp_frame *frame)
{
    return (tp_subject){frame->objects.images[0]->vk.view, frame->tiling, &painter->scratch};
}
