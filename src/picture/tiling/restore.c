/* From a frame's texels back to its tensor. */
#include "picture/tiling/tiling.h"

#include <string.h>

/* The index in the tensor of a tile's first element. */
static int64_t find_tile(const tp_tiling *tiling, const tp_tensor *tensor, int64_t tile)
{
    int64_t index = 0;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--)
        if (axis != tiling->axes.x && axis != tiling->axes.y && axis != tiling->axes.channel) {
            index += tile % tensor->shape[axis] * tensor->strides[axis];
            tile /= tensor->shape[axis];
        }
    return index;
}

static size_t stride_of(const tp_tensor *tensor, int axis)
{
    return axis < 0 ? 0 : (size_t)tensor->strides[axis] * tp_dtype_size(tensor->dtype);
}

void tp_tiling_restore(const tp_tiling *tiling, const char *texels, char *elements)
{
    tp_tensor tensor = tp_tensor_cpu(elements, tiling->stored, tiling->ndim, tiling->shape);
    tp_size high = tp_tiling_high_plane(tiling);
    size_t size = tp_dtype_size(tiling->stored), texel = tp_format_bytes(tp_tiling_format(tiling));
    size_t pitch = tp_tiling_extent(tiling).width * texel, to_high = high.height * pitch + high.width * texel;
    size_t part = to_high ? size / 2 : size; /* of an element, in one plane */
    size_t across = stride_of(&tensor, tiling->axes.x), down = stride_of(&tensor, tiling->axes.y),
           to_channel = stride_of(&tensor, tiling->axes.channel);
    for (size_t tile = 0; tile < tiling->tiles; tile++) {
        char *corner = elements + (size_t)find_tile(tiling, &tensor, (int64_t)tile) * size;
        for (size_t y = 0; y < tiling->tile_height; y++) {
            size_t row = tiling->options.flags & TP_PICTURE_ORIGIN_LOWER ? tiling->tile_height - 1 - y : y;
            const char *from = texels + (tile / tiling->columns * tiling->tile_height + row) * pitch +
                               tile % tiling->columns * tiling->tile_width * texel;
            for (size_t x = 0; x < tiling->tile_width; x++, from += texel)
                for (size_t c = 0; c < tiling->channels; c++) {
                    char *to = corner + y * down + x * across + c * to_channel;
                    memcpy(to, from + c * part, part);
                    if (to_high)
                        memcpy(to + part, from + to_high + c * part, part);
                }
        }
    }
}
