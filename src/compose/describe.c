#include "compose/describe.h"

#include "texel.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void tp_text_add(tp_text *text, const char *format, ...)
{
    size_t used = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->text + used, sizeof text->text - used, format, arguments);
    va_end(arguments);
}

tp_text tp_describe_tiling(const tp_tiling *tiling)
{
    tp_layout layout = tiling->options.layout;
    const char *axes = layout == TP_LAYOUT_HWC || layout == TP_LAYOUT_NHWC   ? "hwc"
                       : layout == TP_LAYOUT_CHW || layout == TP_LAYOUT_NCHW ? "chw"
                                                                             : "hw";
    tp_text text = {""};
    tp_text_add(&text, "%s %s", tp_tiling_shape_text(tiling).text, tp_dtype_name(tiling->dtype));
    if (tiling->stored != tiling->dtype)
        tp_text_add(&text, " as %s%s", tiling->dtype == TP_COMPLEX64 ? "abs " : "", tp_dtype_name(tiling->stored));
    tp_text_add(&text, " %s%s", tiling->ndim > (int)strlen(axes) ? "n" : "", axes);
    return text;
}

double tp_texel_value(const tp_tiling *tiling, const void *texel, uint32_t channel)
{
    uint32_t size = (uint32_t)tp_dtype_size(tiling->stored);
    return tp_decode(tiling->stored, tp_bits_load((const char *)texel + (size_t)channel * size, size));
}

tp_text tp_describe_value(const tp_tiling *tiling, double value, int most)
{
    enum { F32_DIGITS = 9 };
    tp_text best = {""}, next;
    if (!isfinite(value))
        return isnan(value) ? (tp_text){"NaN"} : value > 0 ? (tp_text){"inf"} : (tp_text){"-inf"};
    if (value == floor(value) && fabs(value) < 1e10 && snprintf(best.text, sizeof best.text, "%.0f", value) <= most)
        return best;
    for (int digits = 1; digits <= F32_DIGITS; digits++) {
        if (snprintf(next.text, sizeof next.text, "%.*g", digits, value) > most && digits > 1)
            break;
        best = next;
        if (tp_decode(tiling->stored, tp_encode(tiling->stored, strtod(best.text, NULL))) == value)
            break;
    }
    return best;
}

tp_text tp_describe_element(const tp_tiling *tiling, const tp_hit *hit, const void *texel)
{
    int64_t index[TP_MAX_AXES], rest = hit->tile;
    for (int axis = tiling->ndim - 1; axis >= 0; axis--) {
        bool batch = axis != tiling->axes.x && axis != tiling->axes.y && axis != tiling->axes.channel;
        index[axis] = batch ? rest % tiling->shape[axis] : (int64_t)(axis == tiling->axes.x ? hit->x : hit->y);
        rest /= batch ? tiling->shape[axis] : 1;
    }
    tp_text text = {"["};
    for (int axis = 0; axis < tiling->ndim; axis++) {
        if (axis == tiling->axes.channel)
            tp_text_add(&text, "%s:", axis ? ", " : "");
        else
            tp_text_add(&text, "%s%" PRId64, axis ? ", " : "", index[axis]);
    }
    for (uint32_t c = 0; c < tiling->channels; c++)
        tp_text_add(&text, "%s%s",
                    c ? ", " : "] = ", tp_describe_value(tiling, tp_texel_value(tiling, texel, c), INT32_MAX).text);
    return text;
}
