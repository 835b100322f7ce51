/* From the layers that a caller gives to their shapes in a frame. */
#include "picture/tiling/tiling.h"

#include "texel.h"

/* A size that does not fit is beyond every limit. */
static uint32_t saturated(int64_t size)
{
    return (uint32_t)TP_MIN(size, UINT32_MAX);
}

static int64_t count_elements(const tp_tensor *tensor)
{
    return tp_axes_batch(tensor, (tp_axes){-1, -1, -1});
}

/* A detector with nothing to report gives [0, 4] or [N, 0, 4], and an empty list is [0]. */
static bool is_empty(const tp_tensor *tensor)
{
    for (int axis = 0; axis < TP_MIN(tensor->ndim, TP_MAX_AXES); axis++)
        if (!tensor->shape[axis])
            return true;
    return false;
}

static tp_status read_strokes(tp_layer_shape *shape, tp_layer layer, const tp_tensor *tensor, const tp_tiling *tiling)
{
    int last = tensor->ndim - 1, columns = layer == TP_POINTS ? 2 : 4;
    const char *name = tp_layer_name(layer);
    if (last >= 1 && tensor->shape[last] > columns)
        return tp_fail(TP_ERROR_INVALID,
                       "%s has the shape %s; expected [K, %d], or [N, K, %d] or a list for N tiles. A further column "
                       "could be a tile, a score or a visibility, so leave it out%s",
                       name, tp_shape_format(tensor).text, columns, columns,
                       layer == TP_BOXES ? "; there are scores and labels for those" : "");
    int64_t planes = last >= 1 ? tp_axes_batch(tensor, (tp_axes){last - 1, last, -1}) : 0;
    if (!planes || tensor->shape[last] != columns || (last > 1 && planes != tiling->tiles))
        return tp_fail(
            TP_ERROR_INVALID,
            "%s has the shape %s; expected [K, %d], or [N, K, %d] for N tiles, and the picture %s has %u tile%s", name,
            tp_shape_format(tensor).text, columns, columns, tp_tiling_shape_text(tiling).text, tiling->tiles,
            tiling->tiles == 1 ? "" : "s");
    *shape = (tp_layer_shape){tensor->dtype, (uint32_t)planes, saturated(tensor->shape[last - 1]), (uint32_t)columns};
    return TP_OK;
}

/* Gives an overlay the picture's axes, if it has the sizes of those that are in the set. It repeats along the rest. */
static bool follow_axes(tp_tensor *overlay, const tp_tiling *tiling, uint32_t set)
{
    tp_tensor followed = *overlay;
    bool has_planes = count_elements(overlay) > (int64_t)tiling->tile_width * tiling->tile_height;
    if (overlay->ndim != __builtin_popcount(set))
        return false;
    followed.ndim = tiling->ndim;
    for (int axis = 0, own = 0; axis < tiling->ndim; axis++) {
        bool has = set >> axis & 1;
        if (has && overlay->shape[own] != tiling->shape[axis])
            return false;
        followed.shape[axis] = has || (has_planes && axis != tiling->axes.channel) ? tiling->shape[axis] : 1;
        followed.strides[axis] = has ? overlay->strides[own++] : 0;
    }
    *overlay = tp_tiling_order(tiling, &followed);
    return true;
}

/* Unless it follows the picture's axes, its last two are a plane; or else the two before a last axis of size 1. */
static tp_status read_overlay(tp_layer_shape *shape, tp_tensor *overlay, const tp_tiling *tiling)
{
    uint32_t all = (1u << tiling->ndim) - 1, channel = tiling->channel_axis < 0 ? 0 : 1u << tiling->channel_axis;
    if (tiling->axes.y >= 0 && (follow_axes(overlay, tiling, 1u << tiling->axes.y | 1u << tiling->axes.x) ||
                                follow_axes(overlay, tiling, all & ~channel) ||
                                (tiling->channels == 1 && follow_axes(overlay, tiling, all)))) {
        int64_t planes = count_elements(overlay) / tiling->tile_width / tiling->tile_height;
        *shape = (tp_layer_shape){overlay->dtype, (uint32_t)planes, tiling->tile_height, tiling->tile_width};
        return TP_OK;
    }
    for (int x = overlay->ndim - 1; x >= 1 && x >= overlay->ndim - 2; x--) {
        int64_t planes = tp_axes_batch(overlay, (tp_axes){x - 1, x, -1});
        if (planes == 1 || planes == tiling->tiles) {
            *shape = (tp_layer_shape){overlay->dtype, (uint32_t)planes, saturated(overlay->shape[x - 1]),
                                      saturated(overlay->shape[x])};
            return TP_OK;
        }
        if (overlay->shape[x] != 1)
            break;
    }
    return tp_fail(TP_ERROR_INVALID,
                   "the overlay has the shape %s; expected [height, width], or a plane for each tile, and the picture "
                   "%s has %u tile%s. For scores of classes, give their argmax",
                   tp_shape_format(overlay).text, tp_tiling_shape_text(tiling).text, tiling->tiles,
                   tiling->tiles == 1 ? "" : "s");
}

static tp_status read_colors(tp_layer_shape *shape, const tp_tensor *table, tp_span span)
{
    if (table->ndim != 2 || table->shape[1] < 3 || table->shape[1] > 4)
        return tp_fail(TP_ERROR_INVALID, "cmap has the shape %s; expected [N, 3] or [N, 4]",
                       tp_shape_format(table).text);
    if (!tp_dtype_is_float(table->dtype) && table->dtype != TP_U8)
        return tp_fail(TP_ERROR_INVALID,
                       "cmap is of %s, whose numbers could run to 1 or to 255; give floats from 0 to 1, or u8",
                       tp_dtype_name(table->dtype));
    *shape = (tp_layer_shape){table->dtype, 1, saturated(table->shape[0]), (uint32_t)table->shape[1]};
    if (table->device == TP_DEVICE_CUDA || table->dtype == TP_U8) /* the shader clamps what cannot be read here */
        return TP_OK;
    if (tp_span_is_unreadable(span))
        return tp_fail(TP_ERROR_DEVICE, "cmap: the tensor is marked as CPU memory, and the CPU cannot read it");
    for (int64_t i = 0; i < TP_MIN(table->shape[0], TP_MAX_COLORS) * shape->columns; i++) {
        int64_t size = (int64_t)tp_dtype_size(table->dtype), row = i / shape->columns;
        int64_t offset = (row * table->strides[0] + i % shape->columns * table->strides[1]) * size;
        double part = tp_number_load(table->dtype, (const char *)table->data + offset, (uint32_t)size);
        if (!(fabs(part - 0.5) <= 0.501))
            return tp_fail(TP_ERROR_INVALID, "cmap has %g in row %" PRId64 "; give floats from 0 to 1, or u8", part,
                           row);
    }
    return TP_OK;
}

static tp_status read_mask(tp_layer_shape *shape, tp_tensor *mask, const tp_tiling *tiling)
{
    if (mask->dtype != TP_BOOL || mask->ndim != tiling->ndim ||
        memcmp(mask->shape, tiling->shape, (size_t)mask->ndim * sizeof *mask->shape) != 0)
        return tp_fail(TP_ERROR_INVALID, "the mask is %s of %s; expected bool, and the picture's shape %s",
                       tp_shape_format(mask).text, tp_dtype_name(mask->dtype), tp_tiling_shape_text(tiling).text);
    *mask = tp_tiling_order(tiling, mask);
    *shape = tp_tiling_values_shape(tiling, TP_BOOL);
    return TP_OK;
}

/* For labels and scores, which may be empty. The boxes have been read. */
static tp_status read_per_box(tp_layer_shape shapes[TP_LAYER_COUNT], tp_layer layer, const tp_tensor *tensor,
                              const tp_tensor *given_boxes)
{
    const tp_layer_shape *boxes = &shapes[TP_BOXES];
    int64_t count = is_empty(tensor) ? 0 : count_elements(tensor);
    int last = tensor->ndim - 1;
    while (last > 0 && tensor->shape[last] == 1 && boxes->rows > 1)
        last--;
    if (!given_boxes && count)
        return tp_fail(TP_ERROR_INVALID, "there are %s of the shape %s, and no boxes", tp_layer_name(layer),
                       tp_shape_format(tensor).text);
    if (count != (int64_t)boxes->planes * boxes->rows || (count && last > 0 && tensor->shape[last] != boxes->rows))
        return tp_fail(TP_ERROR_INVALID, "%s has the shape %s and boxes %s; expected one %s for each box",
                       tp_layer_name(layer), tp_shape_format(tensor).text, tp_shape_format(given_boxes).text,
                       layer == TP_LABELS ? "label" : "score");
    if (count)
        shapes[layer] = (tp_layer_shape){tensor->dtype, boxes->planes, boxes->rows, 1};
    return TP_OK;
}

static tp_status read_tensor(tp_layer_inputs *inputs, tp_layer_shape shapes[TP_LAYER_COUNT], tp_layer layer,
                             const tp_tensor *const given[TP_LAYER_COUNT], const tp_tiling *tiling, tp_device device)
{
    tp_tensor *tensor = &inputs->tensors[layer];
    bool per_box = layer == TP_LABELS || layer == TP_SCORES;
    if (layer < TP_OVERLAY && is_empty(given[layer]))
        return per_box ? read_per_box(shapes, layer, given[layer], given[TP_BOXES]) : TP_OK;
    tp_status status = tp_tensor_check(given[layer], &inputs->spans[layer]);
    if (status != TP_OK)
        return tp_fail(status, "%s: %s", tp_layer_name(layer), tp_last_error());
    *tensor = *given[layer];
    if (tensor->device == TP_DEVICE_CUDA && device != TP_DEVICE_CUDA)
        return tp_fail(TP_ERROR_DEVICE, "%s: the tensor is on CUDA, and the picture on the CPU; move one of them",
                       tp_layer_name(layer));
    switch (layer) {
    case TP_OVERLAY: return read_overlay(&shapes[layer], tensor, tiling);
    case TP_COLORS: return read_colors(&shapes[layer], tensor, inputs->spans[layer]);
    case TP_MASK: return read_mask(&shapes[layer], tensor, tiling);
    default:
        return per_box ? read_per_box(shapes, layer, tensor, given[TP_BOXES])
                       : read_strokes(&shapes[layer], layer, tensor, tiling);
    }
}

/* Adds the texts to a list's shape, and returns their count. */
static int64_t measure_texts(tp_layer_shape *list, const char *const *texts, size_t *longest)
{
    int64_t count = 0;
    for (; texts[count]; count++) {
        size_t length = strlen(texts[count]);
        *longest = TP_MAX(*longest, length);
        *list = (tp_layer_shape){TP_U8, 1, saturated((int64_t)(list->rows + sizeof(uint32_t) + length + 1)), 1};
    }
    return count;
}

static tp_status read_ticks(tp_layer_inputs *inputs, tp_layer_shape *shape, const tp_picture *picture,
                            tp_tiling *tiling)
{
    for (int axis = 0; axis < TP_MAX_AXES; axis++) {
        size_t longest = 1;
        if (!(inputs->ticks[axis] = picture->ticks[axis]))
            continue;
        int64_t count = measure_texts(shape, picture->ticks[axis], &longest);
        if (axis >= tiling->ndim)
            return tp_fail(TP_ERROR_INVALID, "ticks has names for axis %d, which the shape %s lacks", axis,
                           tp_tiling_shape_text(tiling).text);
        if (count != tiling->shape[axis])
            return tp_fail(TP_ERROR_INVALID,
                           "ticks has %" PRId64 " name%s for axis %d, and the shape is %s; expected one for each index",
                           count, count == 1 ? "" : "s", axis, tp_tiling_shape_text(tiling).text);
        tiling->tick_lengths[axis] = (uint8_t)TP_MIN(longest, UINT8_MAX);
    }
    return TP_OK;
}

tp_status tp_layer_inputs_read(tp_layer_inputs *inputs, tp_layer_shape shapes[TP_LAYER_COUNT],
                               const tp_picture *picture, tp_tiling *tiling, tp_device device)
{
    const tp_tensor *given[TP_LAYER_COUNT] = {0};
    for (const tp_option_row *row = tp_options; row->option.name; row++)
        if (row->option.type == TP_OPTION_TENSOR)
            given[row->layer] = *(const tp_tensor *const *)((const char *)picture + row->offset);
    if (picture->labels && picture->label_texts)
        return tp_fail(TP_ERROR_INVALID, "tp_picture has both labels and label_texts");
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++)
        if (given[layer])
            TP_TRY(read_tensor(inputs, shapes, layer, given, tiling, device));
    if ((inputs->label_texts = picture->label_texts)) {
        int64_t count = measure_texts(&shapes[TP_LABEL_TEXT], picture->label_texts, &(size_t){0});
        TP_TRY(
            read_per_box(shapes, TP_LABELS, &(tp_tensor){.dtype = TP_U8, .ndim = 1, .shape = {count}}, picture->boxes));
    }
    return read_ticks(inputs, &shapes[TP_TICKS], picture, tiling);
}
