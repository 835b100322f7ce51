/* Which axes of a picture's tensor are rows, columns and channels. */
#include "picture/tiling/tiling.h"

#include <string.h>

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
