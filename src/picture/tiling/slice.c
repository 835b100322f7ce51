/* Which of a tiling's tiles are on show. */
#include "picture/tiling/tiling.h"

#include <math.h>

int tp_tiling_stepped_axis(const tp_tiling *tiling, uint32_t entry)
{
    int axis = 0;
    while (tiling->letters[axis] != 's' || entry--)
        axis++;
    return axis;
}

tp_status tp_tiling_read_index(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture)
{
    for (const char *letter = tiling->letters; *letter; letter++)
        tiling->stepped += *letter == 's';
    if (!picture->index_count)
        return TP_OK;
    if (!tiling->stepped)
        return tp_fail(TP_ERROR_INVALID, "there is an index for the shape %s; expected axes with an s for it to be on",
                       tp_shape_format(tensor).text);
    if (picture->index_count != tiling->stepped)
        return tp_fail(TP_ERROR_INVALID,
                       "index has the length %" PRIu64 ", and the shape %s has the axes %s; expected %u, a number for "
                       "each s",
                       picture->index_count, tp_shape_format(tensor).text, tiling->letters, tiling->stepped);
    TP_REQUIRE(picture->index);
    for (uint32_t entry = 0; entry < tiling->stepped; entry++) {
        int axis = tp_tiling_stepped_axis(tiling, entry);
        int64_t given = picture->index[entry], size = tensor->shape[axis];
        if (given < -size || given >= size)
            return tp_fail(TP_ERROR_INVALID,
                           "index is %" PRId64 " on axis %d of the shape %s; expected %" PRId64 " to %" PRId64, given,
                           axis, tp_shape_format(tensor).text, -size, size - 1);
        tiling->index[entry] = given < 0 ? given + size : given;
    }
    return TP_OK;
}

void tp_tiling_show_slice(tp_tiling *tiling, const int64_t index[TP_MAX_STEPPED_AXES])
{
    tp_slice slice = {.tiles = 1, .sizes = {1, 1, 1}, .strides = {1, 1, 1}};
    uint32_t run = 0, stride = 1, entry = tiling->stepped;
    for (int axis = tiling->ndim - 1; axis >= 0; axis--) {
        if (!tp_tiling_is_tiled_along(tiling, axis))
            continue;
        uint32_t size = (uint32_t)tiling->shape[axis];
        if (tiling->letters[axis] == 's') {
            entry--;
            slice.first += (uint32_t)TP_MIN(TP_MAX(index[entry], 0), size - 1) * stride;
        } else if (size > 1) {
            run += slice.sizes[run] > 1 && slice.sizes[run] * slice.strides[run] != stride;
            slice.strides[run] = slice.sizes[run] > 1 ? slice.strides[run] : stride;
            slice.sizes[run] *= size;
            slice.tiles *= size;
        }
        stride *= size;
    }
    uint32_t fewest = TP_DIV_UP(slice.tiles, TP_MAX_PICTURE_SIDE / tiling->tile_height);
    uint32_t usual =
        TP_MIN(TP_MAX((uint32_t)ceil(sqrt(slice.tiles)), fewest), TP_MAX_PICTURE_SIDE / tiling->tile_width);
    slice.columns = tiling->options.columns ? tiling->options.columns : usual;
    slice.rows = (slice.tiles - 1) / slice.columns + 1;
    tiling->shown = slice;
}

void tp_tiling_show_tile(tp_tiling *tiling, int64_t tile)
{
    tiling->shown = (tp_slice){(uint32_t)TP_MIN(TP_MAX(tile, 0), tiling->tiles - 1), 1, 1, 1, {1, 1, 1}, {1, 1, 1}};
}

uint32_t tp_slice_tile(const tp_slice *slice, uint32_t cell)
{
    uint32_t tile = slice->first;
    for (int run = 0; run < TP_MAX_RUNS; run++) {
        tile += cell % slice->sizes[run] * slice->strides[run];
        cell /= slice->sizes[run];
    }
    return tile;
}

int64_t tp_slice_cell(const tp_slice *slice, int64_t tile)
{
    int64_t cell = 0;
    for (int run = TP_MAX_RUNS - 1; run >= 0; run--)
        cell = cell * slice->sizes[run] + tile / slice->strides[run] % slice->sizes[run];
    return tile >= 0 && tp_slice_tile(slice, (uint32_t)cell) == tile ? cell : -1;
}
