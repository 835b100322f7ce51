/* Checking layers, and laying them out. */
#include "picture/tiling/options.h"

#include "texel.h"

enum { MAX_OVERLAY_SIDE = 65535, MAX_BYTES = 1 << 30 };

const char *tp_layer_name(tp_layer layer)
{
    const tp_option_row *row = tp_options;
    while (!tp_option_is_layer(row) || row->layer != layer)
        row++;
    return row->option.name;
}

uint64_t tp_layer_strokes(const tp_layers *layers, tp_layer layer, uint32_t tiles)
{
    const tp_layer_shape *shape = &layers->shapes[layer];
    return (uint64_t)shape->rows * (shape->columns > tp_layer_coordinates(layer) ? 1 : tiles);
}

/* A size that does not fit is beyond every limit. */
static uint32_t saturated(int64_t size)
{
    return (uint32_t)TP_MIN(size, UINT32_MAX);
}

/* A detector with nothing to report gives [0, 4], and an empty list is [0]. */
static bool has_no_rows(const tp_tensor *tensor)
{
    return tensor->ndim >= 1 && tensor->ndim <= 2 && tensor->shape[0] == 0;
}

static tp_status read_tensor(tp_layer_inputs *inputs, tp_layer layer, const tp_tensor *tensor)
{
    if (!tensor || (layer < TP_OVERLAY && has_no_rows(tensor)))
        return TP_OK;
    tp_status status = tp_tensor_check(tensor, &inputs->spans[layer]);
    if (status != TP_OK)
        return tp_fail(status, "%s: %s", tp_layer_name(layer), tp_last_error());
    inputs->tensors[layer] = tensor;
    return TP_OK;
}

static tp_status read_strokes(tp_layer_shape *shape, tp_layer layer, const tp_tensor *tensor)
{
    int64_t columns = tp_layer_coordinates(layer);
    if (tensor->ndim != 2 || (tensor->shape[1] != columns && tensor->shape[1] != columns + 1))
        return tp_fail(TP_ERROR_INVALID, "%s has the shape %s; expected [K, %d], or [K, %d] with the tile first",
                       tp_layer_name(layer), tp_shape_format(tensor).text, (int)columns, (int)columns + 1);
    *shape = (tp_layer_shape){tensor->dtype, 1, saturated(tensor->shape[0]), (uint32_t)tensor->shape[1]};
    return TP_OK;
}

/* The last two axes are a plane; or else the two before a last axis of size 1. */
static tp_status read_overlay(tp_layer_shape *shape, const tp_tensor *overlay, const tp_tensor *picture, uint32_t tiles)
{
    for (int x = overlay->ndim - 1; x >= 1 && x >= overlay->ndim - 2; x--) {
        int64_t planes = tp_axes_batch(overlay, (tp_axes){x - 1, x, -1});
        if (planes == 1 || planes == tiles) {
            *shape = (tp_layer_shape){overlay->dtype, (uint32_t)planes, saturated(overlay->shape[x - 1]),
                                      saturated(overlay->shape[x])};
            return TP_OK;
        }
        if (overlay->shape[x] != 1)
            break;
    }
    return tp_fail(TP_ERROR_INVALID,
                   "the overlay has the shape %s; expected [height, width], or a plane for each tile, and the picture "
                   "%s has %u",
                   tp_shape_format(overlay).text, tp_shape_format(picture).text, tiles);
}

static tp_status read_colors(tp_layer_shape *shape, const tp_tensor *table, tp_span span)
{
    if (table->ndim != 2 || table->shape[1] < 3 || table->shape[1] > 4)
        return tp_fail(TP_ERROR_INVALID, "cmap has the shape %s; expected [N, 3] or [N, 4]",
                       tp_shape_format(table).text);
    if (table->dtype == TP_BOOL || (tp_dtype_is_integer(table->dtype) && table->dtype != TP_U8))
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
        double part = tp_decode(table->dtype, tp_bits_load((const char *)table->data + offset, (uint32_t)size));
        if (!(fabs(part - 0.5) <= 0.501))
            return tp_fail(TP_ERROR_INVALID, "cmap has %g in row %" PRId64 "; give floats from 0 to 1, or u8", part,
                           row);
    }
    return TP_OK;
}

static void append_axis(tp_tensor *to, const tp_tensor *from, int axis)
{
    if (axis < 0)
        return;
    to->shape[to->ndim] = from->shape[axis];
    to->strides[to->ndim++] = from->strides[axis];
}

static tp_status read_mask(tp_layer_inputs *inputs, tp_layer_shape *shape, const tp_tensor *picture, tp_axes axes)
{
    const tp_tensor *mask = inputs->tensors[TP_MASK];
    if (mask->dtype != TP_BOOL || mask->ndim != picture->ndim ||
        memcmp(mask->shape, picture->shape, (size_t)mask->ndim * sizeof *mask->shape) != 0)
        return tp_fail(TP_ERROR_INVALID, "the mask is %s of %s; expected bool, and the picture's shape %s",
                       tp_shape_format(mask).text, tp_dtype_name(mask->dtype), tp_shape_format(picture).text);
    inputs->mask = *mask;
    inputs->mask.ndim = 0;
    inputs->tensors[TP_MASK] = &inputs->mask;
    for (int axis = 0; axis < mask->ndim; axis++)
        append_axis(&inputs->mask, mask, axis == axes.channel || axis == axes.y || axis == axes.x ? -1 : axis);
    append_axis(&inputs->mask, mask, axes.channel);
    append_axis(&inputs->mask, mask, axes.y);
    append_axis(&inputs->mask, mask, axes.x);
    *shape = (tp_layer_shape){TP_BOOL, saturated(tp_axes_batch(mask, (tp_axes){axes.y, axes.x, -1})),
                              saturated(tp_axis_size(mask, axes.y)), saturated(tp_axis_size(mask, axes.x))};
    return TP_OK;
}

static tp_status read_shape(tp_layer_inputs *inputs, tp_layer_shape *shape, tp_layer layer, const tp_tensor *picture,
                            tp_axes axes)
{
    const tp_tensor *tensor = inputs->tensors[layer];
    switch (layer) {
    case TP_LABELS: return TP_OK; /* read_labels needs the boxes */
    case TP_OVERLAY: return read_overlay(shape, tensor, picture, (uint32_t)tp_axes_batch(picture, axes));
    case TP_COLORS: return read_colors(shape, tensor, inputs->spans[layer]);
    case TP_MASK: return read_mask(inputs, shape, picture, axes);
    default: return read_strokes(shape, layer, tensor);
    }
}

static tp_status read_labels(tp_layer_inputs *inputs, tp_layer_shape shapes[TP_LAYER_COUNT], const tp_picture *picture)
{
    if (picture->labels && picture->label_texts)
        return tp_fail(TP_ERROR_INVALID, "tp_picture has both labels and label_texts");
    tp_tensor labels = picture->labels ? *picture->labels : (tp_tensor){.dtype = TP_U32, .ndim = 1};
    int64_t text_bytes = 0;
    for (const char *const *text = picture->label_texts; text && *text; text++, labels.shape[0]++)
        text_bytes += (int64_t)(sizeof(uint32_t) + strlen(*text) + 1);
    uint32_t count = shapes[TP_BOXES].rows;
    if (!picture->boxes && labels.shape[0])
        return tp_fail(TP_ERROR_INVALID, "there are labels of the shape %s, and no boxes",
                       tp_shape_format(&labels).text);
    if (picture->boxes && (labels.shape[0] != count || (count && tp_axes_batch(&labels, (tp_axes){0, -1, -1}) != 1)))
        return tp_fail(TP_ERROR_INVALID, "labels has the shape %s and boxes %s; expected one label for each box",
                       tp_shape_format(&labels).text, tp_shape_format(picture->boxes).text);
    if (count)
        shapes[TP_LABELS] = (tp_layer_shape){labels.dtype, 1, count, 1};
    if (text_bytes) {
        shapes[TP_LABEL_TEXT] = (tp_layer_shape){TP_U8, 1, saturated(text_bytes), 1};
        inputs->texts = picture->label_texts;
    }
    return TP_OK;
}

tp_status tp_layers_read(tp_layer_inputs *inputs, tp_layer_shape shapes[TP_LAYER_COUNT], const tp_picture *picture,
                         const tp_tensor *tensor, tp_axes axes)
{
    const tp_tensor *given[TP_LAYER_COUNT] = {0};
    for (const tp_option_row *row = tp_options; row->option.name; row++)
        if (row->option.type == TP_OPTION_TENSOR)
            given[row->layer] = *(const tp_tensor *const *)((const char *)picture + row->offset);
    *inputs = (tp_layer_inputs){0};
    memset(shapes, 0, TP_LAYER_COUNT * sizeof *shapes);
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++) {
        TP_TRY(read_tensor(inputs, layer, given[layer]));
        const tp_tensor *found = inputs->tensors[layer];
        if (found && found->device == TP_DEVICE_CUDA && tensor->device != TP_DEVICE_CUDA)
            return tp_fail(TP_ERROR_DEVICE, "%s: the tensor is on CUDA, and the picture on the CPU; move one of them",
                           tp_layer_name(layer));
        if (found)
            TP_TRY(read_shape(inputs, &shapes[layer], layer, tensor, axes));
    }
    return picture->labels || picture->label_texts ? read_labels(inputs, shapes, picture) : TP_OK;
}

static bool is_well_formed(const tp_layer_shape *shapes, tp_layer layer, uint32_t tiles)
{
    const tp_layer_shape *shape = &shapes[layer];
    if (!shape->rows)
        return !shape->planes && !shape->columns;
    if (layer == TP_MASK) /* tp_tiling_add_layers checks its sizes */
        return shape->dtype == TP_BOOL;
    if (!tp_dtype_size((tp_dtype)shape->dtype) ||
        (shape->planes != 1 && (layer != TP_OVERLAY || shape->planes != tiles)))
        return false;
    switch (layer) {
    case TP_OVERLAY: return shape->columns;
    case TP_COLORS: return shape->columns == 3 || shape->columns == 4;
    case TP_LABELS: return shape->columns == 1 && shape->rows == shapes[TP_BOXES].rows;
    case TP_LABEL_TEXT:
        return shape->columns == 1 && shape->dtype == TP_U8 && shapes[TP_LABELS].rows &&
               shape->rows / sizeof(uint32_t) >= shapes[TP_LABELS].rows;
    default: return shape->columns - tp_layer_coordinates(layer) <= 1;
    }
}

static tp_status check_shape(const tp_layers *layers, tp_layer layer, uint32_t tiles)
{
    const tp_layer_shape *shape = &layers->shapes[layer];
    if (!is_well_formed(layers->shapes, layer, tiles))
        return tp_fail(TP_ERROR_INVALID, "%s: the shape does not suit the picture", tp_layer_name(layer));
    if (shape->dtype == TP_COMPLEX64)
        return tp_fail(TP_ERROR_INVALID, "%s: a layer cannot be complex", tp_layer_name(layer));
    if (layer == TP_OVERLAY && TP_MAX(shape->rows, shape->columns) > MAX_OVERLAY_SIDE)
        return tp_fail(TP_ERROR_LIMIT, "the overlay is %ux%u, and the limit is %d a side", shape->columns, shape->rows,
                       MAX_OVERLAY_SIDE);
    if (layer == TP_COLORS && shape->rows > TP_MAX_COLORS)
        return tp_fail(TP_ERROR_LIMIT, "cmap has %u colours, and the limit is %d", shape->rows, TP_MAX_COLORS);
    bool strokes = layer == TP_BOXES || layer == TP_LINES || layer == TP_POINTS;
    if (strokes && tp_layer_strokes(layers, layer, tiles) > TP_MAX_SHAPES)
        return tp_fail(TP_ERROR_LIMIT, "%" PRIu64 " %s would be drawn, on all tiles together, and the limit is %d",
                       tp_layer_strokes(layers, layer, tiles), tp_layer_name(layer), TP_MAX_SHAPES);
    return TP_OK;
}

tp_status tp_layers_init(tp_layers *layers, const tp_layer_shape shapes[TP_LAYER_COUNT], uint32_t tiles,
                         tp_size picture, uint32_t texel_bytes)
{
    *layers = (tp_layers){.top = picture.height};
    memcpy(layers->shapes, shapes, sizeof layers->shapes);
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++) {
        const tp_layer_shape *shape = &shapes[layer];
        TP_TRY(check_shape(layers, layer, tiles));
        double bytes = (double)shape->planes * shape->rows * shape->columns * (double)tp_dtype_size(shape->dtype);
        if (layers->bytes + bytes > MAX_BYTES)
            return tp_fail(TP_ERROR_LIMIT, "%s: the layers take over %d MiB", tp_layer_name(layer), MAX_BYTES >> 20);
        layers->offsets[layer] = layers->bytes;
        layers->bytes += TP_DIV_UP((uint32_t)bytes, TP_GATHER_UNIT) * TP_GATHER_UNIT;
    }
    if (!layers->bytes)
        return TP_OK;
    /* As wide as the picture, unless the image would then be much taller than it is wide. */
    uint32_t square = (uint32_t)sqrt((double)layers->bytes * texel_bytes) / TP_GATHER_UNIT + 1;
    layers->row_bytes = TP_MAX(picture.width * texel_bytes / TP_GATHER_UNIT, square) * TP_GATHER_UNIT;
    layers->size = (tp_size){layers->row_bytes / texel_bytes, TP_DIV_UP(layers->bytes, layers->row_bytes)};
    return TP_OK;
}
