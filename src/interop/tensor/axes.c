/* Which axes of a tensor are rows, columns and channels. */
#include "interop/tensor/tensor.h"

#include <string.h>

tp_status tp_axes_from_layout(const tp_tensor *tensor, tp_layout layout, tp_axes *axes)
{
    static const struct {
        const char *name;
        int rank;
        bool batch;
        tp_axes from_end;
    } layouts[] = {
        [TP_LAYOUT_HW] = {"hw", 2, false, {2, 1, 0}},    [TP_LAYOUT_NHW] = {"nhw", 2, true, {2, 1, 0}},
        [TP_LAYOUT_HWC] = {"hwc", 3, false, {3, 2, 1}},  [TP_LAYOUT_NHWC] = {"nhwc", 3, true, {3, 2, 1}},
        [TP_LAYOUT_CHW] = {"chw", 3, false, {2, 1, 3}},  [TP_LAYOUT_NCHW] = {"nchw", 3, true, {2, 1, 3}},
        [TP_LAYOUT_CDHW] = {"cdhw", 4, true, {2, 1, 4}},
    };
    if (layout < TP_LAYOUT_HW || layout > TP_LAYOUT_CDHW)
        return tp_fail(TP_ERROR_INVALID, "the layout is %d, which is no tp_layout", (int)layout);

    int ndim = tensor->ndim;
    tp_axes from_end = layouts[layout].from_end;
    if (from_end.channel && ndim < layouts[layout].rank)
        return tp_fail(TP_ERROR_INVALID, "the layout %s needs %s axes, and the shape is %s", layouts[layout].name,
                       layouts[layout].rank == 3 ? "three" : "four", tp_shape_format(tensor).text);
    *axes = (tp_axes){
        .y = TP_MAX(ndim - from_end.y, -1),
        .x = TP_MAX(ndim - from_end.x, -1),
        .channel = from_end.channel ? ndim - from_end.channel : -1,
    };
    if (!layouts[layout].batch && tp_axes_batch(tensor, *axes) > 1)
        return tp_fail(TP_ERROR_INVALID, "the layout %s has too few axes for the shape %s; n%s takes a batch",
                       layouts[layout].name, tp_shape_format(tensor).text, layouts[layout].name);
    return TP_OK;
}

/* Returns -1 if the letter is not there, and -2 if it is there twice. */
static int find_letter(const char *letters, char letter)
{
    const char *first = strchr(letters, letter);
    return !first ? -1 : strchr(first + 1, letter) ? -2 : (int)(first - letters);
}

tp_status tp_axes_from_letters(const tp_tensor *tensor, const char *letters, tp_axes *axes)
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

int64_t tp_axes_batch(const tp_tensor *tensor, tp_axes axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        if (axis != axes.y && axis != axes.x && axis != axes.channel)
            count *= tensor->shape[axis];
    return count;
}

tp_layout tp_layout_for_picture(const tp_tensor *tensor, bool shaded, bool *ambiguous)
{
    if (tensor->ndim < 3)
        return TP_LAYOUT_HW;
    const int64_t *last = tensor->shape + tensor->ndim - 3;
    bool channels_first = last[0] == 1 || last[0] == 3 || (last[0] == 4 && tensor->dtype == TP_U8);
    bool channels_last = last[2] <= 4 && last[2] != last[1];
    channels_first |= shaded && last[0] == 2 && !channels_last; /* a field of vectors, such as optical flow */
    *ambiguous = channels_first && channels_last;
    if (*ambiguous && tp_is_first_time(tp_hash(tensor->shape, (size_t)tensor->ndim * sizeof *last)))
        tp_log(TP_LOG_WARNING, "the shape %s could have its channels first or last; taking first. Set layout to choose",
               tp_shape_format(tensor).text);
    return channels_first ? TP_LAYOUT_NCHW : channels_last ? TP_LAYOUT_NHWC : TP_LAYOUT_NHW;
}

tp_status tp_layout_for_image(const tp_tensor *tensor, uint32_t channels, bool volume, tp_layout *layout)
{
    int rank = volume ? 4 : 3;
    *layout = TP_LAYOUT_NHW;
    if (tensor->ndim < rank)
        return TP_OK;
    int64_t first = tensor->shape[tensor->ndim - rank], last = tensor->shape[tensor->ndim - 1];
    bool channels_first = first <= channels, channels_last = last <= channels;
    /* An error is better than a wrong guess, which would scramble the pixels. A single element is never ambiguous. */
    if (channels_first && channels_last && tp_axes_batch(tensor, (tp_axes){-1, -1, -1}) > 1)
        return tp_fail(TP_ERROR_INVALID,
                       "the shape %s could have its channels first or last; set tp_copy.layout to %s or TP_LAYOUT_NHWC",
                       tp_shape_format(tensor).text, volume ? "TP_LAYOUT_CDHW" : "TP_LAYOUT_NCHW");
    if (channels_first || channels_last)
        *layout = channels_last ? TP_LAYOUT_NHWC : volume ? TP_LAYOUT_CDHW : TP_LAYOUT_NCHW;
    return TP_OK;
}
