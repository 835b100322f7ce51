/* Which axes of a picture's tensor are rows, columns and channels. */
#include "picture/tiling/tiling.h"

#include <tensorpane/canvas.h>

#include <string.h>

/* Returns -1 if the letter is not there, and -2 if it is there twice. */
static int find_letter(const char *letters, char letter)
{
    const char *first = strchr(letters, letter);
    return !first ? -1 : strchr(first + 1, letter) ? -2 : (int)(first - letters);
}

static tp_status read_letters(const tp_tensor *tensor, const char *letters, tp_axes *axes)
{
    if (strnlen(letters, TP_MAX_AXES + 1) == (size_t)tensor->ndim && !letters[strspn(letters, "hwcns")]) {
        *axes = (tp_axes){find_letter(letters, 'h'), find_letter(letters, 'w'), find_letter(letters, 'c')};
        if (axes->y >= 0 && axes->x >= 0 && axes->channel >= -1)
            return TP_OK;
    }
    return tp_fail(TP_ERROR_INVALID,
                   "axes is \"%.16s\", and the shape is %s; expected a letter for each of its %d axes: one h, one w, "
                   "at most one c (channels), and n (tiled) or s (stepped through) for the rest",
                   letters, tp_shape_format(tensor).text, tensor->ndim);
}

/* Each of these looks at the last three axes. */

static bool could_be_first(const tp_tiling *tiling)
{
    int64_t channels = tiling->shape[tiling->ndim - 3];
    return channels == 1 || channels == 3 || (channels == 4 && tiling->dtype == TP_U8);
}

static bool could_be_last(const tp_tiling *tiling)
{
    const int64_t *last = tiling->shape + tiling->ndim - 3;
    return last[2] <= 4 && last[2] != last[1];
}

/* As tiles they would be thin strips, whereas the first two axes would make a usual picture. */
static bool could_be_features(const tp_tiling *tiling)
{
    const int64_t *last = tiling->shape + tiling->ndim - 3;
    return last[0] > 4 && TP_MAX(last[0], last[1]) / 2 <= TP_MIN(last[0], last[1]) &&
           TP_MAX(last[1], last[2]) / 4 >= TP_MIN(last[1], last[2]);
}

static tp_layout guess_layout(const tp_tiling *tiling)
{
    if (tiling->ndim < 3)
        return TP_LAYOUT_HW;
    bool is_field = tiling->shaded && tiling->shape[tiling->ndim - 3] == 2; /* of vectors, such as optical flow */
    return could_be_first(tiling)  ? TP_LAYOUT_NCHW
           : could_be_last(tiling) ? TP_LAYOUT_NHWC
           : is_field              ? TP_LAYOUT_NCHW
                                   : TP_LAYOUT_NHW;
}

uint32_t tp_tiling_doubt(const tp_tiling *tiling)
{
    if (!(tiling->options.flags & TP_PICTURE_GUESSED) || tiling->ndim < 3)
        return 0;
    if (could_be_first(tiling) && could_be_last(tiling))
        return TP_HINT_LAYOUT;
    return tiling->options.layout == TP_LAYOUT_NHW && could_be_features(tiling) ? TP_HINT_CHANNELS_LAST : 0;
}

static void warn_of_doubt(const tp_tiling *tiling)
{
    uint32_t doubt = tp_tiling_doubt(tiling);
    if (doubt && tp_is_first_time(tp_hash(tiling->shape, (size_t)tiling->ndim * sizeof *tiling->shape)))
        tp_log(TP_LOG_WARNING, "the shape %s could have its channels %s", tp_tiling_shape_text(tiling).text,
               doubt == TP_HINT_LAYOUT ? "first or last; taking first. Set layout to choose"
                                       : "last; taking it as thin tiles. Set layout to nhwc or nhw to choose");
}

/* A colour map says that the planes are no colours, unless it is there for an overlay or a shader. */
static bool wants_planes(const tp_tiling *tiling, const tp_picture *picture)
{
    bool is_first = tiling->options.layout == TP_LAYOUT_NCHW;
    return tiling->options.flags & TP_PICTURE_GUESSED && !picture->overlay && !tiling->shaded &&
           (is_first ? tiling->has_colormap : picture->colormap == TP_COLORMAP_LABELS);
}

tp_status tp_tiling_find_axes(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    tp_picture *options = &tiling->options;
    if (picture->axes && options->layout)
        return tp_fail(TP_ERROR_INVALID, "there are both axes and a layout for the shape %s; expected one of them",
                       tp_shape_format(tensor).text);
    if (picture->axes) {
        TP_TRY(read_letters(tensor, picture->axes, &tiling->axes));
        memcpy(tiling->letters, picture->axes, (size_t)tensor->ndim);
        options->flags &= ~(uint32_t)TP_PICTURE_GUESSED;
    } else {
        if (!options->layout) {
            options->layout = guess_layout(tiling);
            options->flags |= TP_PICTURE_GUESSED;
            warn_of_doubt(tiling);
        }
        TP_TRY(tp_axes_from_layout(tensor, options->layout, &tiling->axes));
    }
    int64_t channels = tp_axis_size(tensor, tiling->channel_axis = tiling->axes.channel);
    if (channels < (tiling->shaded ? 2 : 3) || channels > 4 || wants_planes(tiling, picture))
        tiling->axes.channel = -1;
    return TP_OK;
}

int64_t tp_tiling_tile_index(const tp_tiling *tiling, int64_t tile, int axis)
{
    for (int inner = tiling->ndim - 1; inner > axis; inner--)
        tile /= tp_tiling_is_tiled_along(tiling, inner) ? tiling->shape[inner] : 1;
    return tile % tiling->shape[axis];
}

int64_t tp_tiling_first_tick(const tp_tiling *tiling, int axis)
{
    int64_t first = 0;
    while (axis-- > 0)
        first += tiling->tick_lengths[axis] ? tiling->shape[axis] : 0;
    return first;
}

static void append_axis(tp_tensor *to, const tp_tensor *from, int axis)
{
    if (axis < 0)
        return;
    to->shape[to->ndim] = from->shape[axis];
    to->strides[to->ndim++] = from->strides[axis];
}

tp_tensor tp_tiling_order(const tp_tiling *tiling, const tp_tensor *tensor)
{
    tp_tensor ordered = *tensor;
    ordered.ndim = 0;
    for (int axis = 0; axis < tensor->ndim; axis++)
        append_axis(&ordered, tensor, tp_tiling_is_tiled_along(tiling, axis) ? axis : -1);
    append_axis(&ordered, tensor, tp_tiling_is_planar(tiling) ? tiling->axes.channel : -1);
    append_axis(&ordered, tensor, tiling->axes.y);
    append_axis(&ordered, tensor, tiling->axes.x);
    append_axis(&ordered, tensor, tp_tiling_is_planar(tiling) ? -1 : tiling->axes.channel);
    return ordered;
}
