#include "picture/snapshot/unpack.h"

#include "texel.h"

#include <stdlib.h>

static int64_t count_elements(const tp_tensor *tensor)
{
    return tp_axes_batch(tensor, (tp_axes){-1, -1, -1});
}

static tp_status allocate(tp_tensor *tensor, tp_dtype dtype, int ndim, const int64_t *shape)
{
    *tensor = tp_tensor_cpu(NULL, dtype, ndim, shape);
    tensor->data = tp_alloc((size_t)count_elements(tensor) * tp_dtype_size(dtype));
    return tensor->data ? TP_OK : TP_ERROR_MEMORY;
}

tp_status tp_tensor_convert(const tp_tensor *from, tp_dtype dtype, tp_tensor *to)
{
    TP_TRY(allocate(to, dtype, from->ndim, from->shape));
    uint32_t from_size = (uint32_t)tp_dtype_size(from->dtype), size = (uint32_t)tp_dtype_size(dtype);
    int64_t index[TP_MAX_AXES] = {0}, offset = 0, count = count_elements(from);
    for (int64_t i = 0; i < count; i++) {
        double number = tp_number_load(from->dtype, (const char *)from->data + offset * from_size, from_size);
        tp_bits_store((char *)to->data + i * size, size, tp_encode(dtype, number));
        int axis = from->ndim - 1;
        for (; axis >= 0 && ++index[axis] == from->shape[axis]; axis--) {
            offset -= (from->shape[axis] - 1) * from->strides[axis];
            index[axis] = 0;
        }
        offset += axis >= 0 ? from->strides[axis] : 0;
    }
    return TP_OK;
}

/* For a tensor that owns its data. */
static tp_status widen(tp_tensor *tensor)
{
    tp_tensor old = *tensor;
    if (tp_dtype_widened(old.dtype) == old.dtype)
        return TP_OK;
    tp_status status = tp_tensor_convert(&old, tp_dtype_widened(old.dtype), tensor);
    free(old.data);
    return status;
}

/* The picture's axes that a layer has, as a set. 0 if it has planes, rows and columns of its own. */
static uint32_t followed_axes(const tp_tiling *tiling, tp_layer layer)
{
    const tp_layer_shape *shape = &tiling->layers.shapes[layer];
    uint32_t all = (1u << tiling->ndim) - 1;
    if (layer != TP_OVERLAY || tiling->axes.y < 0 || shape->rows != tiling->tile_height ||
        shape->columns != tiling->tile_width)
        return layer == TP_MASK ? all : 0;
    if (shape->planes == 1)
        return 1u << tiling->axes.y | 1u << tiling->axes.x;
    return tiling->axes.channel < 0 ? all : all & ~(1u << tiling->axes.channel);
}

static tp_status unpack_layer(tp_tensor *tensor, const tp_tiling *tiling, tp_layer layer, const char *texels)
{
    const tp_layer_shape *shape = &tiling->layers.shapes[layer];
    uint32_t axes = followed_axes(tiling, layer);
    int64_t sizes[TP_MAX_AXES] = {shape->planes, shape->rows, shape->columns}, spread[TP_MAX_AXES];
    int first = !axes && shape->planes == 1, end = axes ? 0 : layer == TP_LABELS || layer == TP_SCORES ? 2 : 3;
    for (int axis = 0; axes && axis < tiling->ndim; axis++) {
        spread[axis] = axes >> axis & 1 ? tiling->shape[axis] : 1;
        if (axes >> axis & 1)
            sizes[end++] = spread[axis];
    }
    TP_TRY(allocate(tensor, (tp_dtype)shape->dtype, layer == TP_MASK ? tiling->ndim : end - first, sizes + first));
    tp_tensor stored = axes ? tp_tensor_cpu(tensor->data, tensor->dtype, tiling->ndim, spread) : *tensor;
    stored = axes ? tp_tiling_order(tiling, &stored) : stored;
    tp_layers_read_back(&tiling->layers, layer, texels, tp_tiling_row_pitch(tiling), &stored);
    return widen(tensor);
}

/* Points to `count` entries of a list of texts, from `first` on. */
static void point_to_texts(const char **texts, const tp_tensor *list, int64_t first, int64_t count)
{
    size_t last = (size_t)list->shape[0] - 1, length;
    ((char *)list->data)[last] = '\0';
    for (int64_t i = 0; i < count; i++)
        texts[i] = tp_text_list_entry(list->data, last, (uint64_t)(first + i), &length);
}

/* The labels' own layer has only numbers that were made from the texts. */
static tp_status unpack_labels(tp_unpacked *self)
{
    int64_t count = count_elements(&self->layers[TP_LABELS]);
    if (!(self->texts = tp_alloc((size_t)(count + 1) * sizeof *self->texts)))
        return TP_ERROR_MEMORY;
    point_to_texts(self->texts, &self->layers[TP_LABEL_TEXT], 0, count);
    self->picture.labels = NULL;
    self->picture.label_texts = self->texts;
    return TP_OK;
}

static tp_status unpack_ticks(tp_unpacked *self, const tp_tiling *tiling)
{
    size_t room = (size_t)tp_tiling_first_tick(tiling, tiling->ndim) + TP_MAX_AXES;
    if (!(self->ticks = tp_alloc(room * sizeof *self->ticks)))
        return TP_ERROR_MEMORY;
    for (int axis = 0; axis < tiling->ndim; axis++) {
        int64_t first = tp_tiling_first_tick(tiling, axis);
        if (!tiling->tick_lengths[axis])
            continue;
        point_to_texts(self->ticks + first + axis, &self->layers[TP_TICKS], first, tiling->shape[axis]);
        self->picture.ticks[axis] = self->ticks + first + axis;
    }
    return TP_OK;
}

/* As [n, 2] doubles. */
static tp_status unpack_pairs(tp_tensor *pairs, const tp_tiling *tiling, const char *texels)
{
    TP_TRY(allocate(pairs, TP_F64, 2, (int64_t[]){tiling->shape[0], 2}));
    for (int64_t i = 0; i < tiling->shape[0]; i++)
        tp_line_point(tiling, texels, i, (double *)pairs->data + 2 * i);
    return TP_OK;
}

tp_status tp_unpack(tp_unpacked *self, const tp_tiling *tiling, char *texels)
{
    tp_picture *picture = &self->picture;
    *picture = tiling->options;
    picture->struct_size = sizeof *picture;
    picture->flags |= picture->step != 0 ? TP_PICTURE_STEP : 0; /* a count of the calls */
    picture->layout = tiling->kind == TP_FRAME_PICTURE ? picture->layout : TP_LAYOUT_AUTO;
    picture->axes = *tiling->letters ? tiling->letters : NULL;
    picture->index = tiling->stepped ? tiling->index : NULL;
    picture->index_count = tiling->stepped;

    if (tiling->layers.shapes[TP_STEPS].rows)
        return unpack_pairs(&self->tensor, tiling, texels);
    TP_TRY(allocate(&self->tensor, tiling->dtype, tiling->ndim, tiling->shape));
    tp_tiling_restore(tiling, texels, self->tensor.data);
    TP_TRY(widen(&self->tensor));

    for (const tp_option_row *row = tp_options; row->option.name; row++) {
        if (!tp_option_is_layer(row) || !tiling->layers.shapes[row->layer].rows)
            continue;
        tp_tensor *layer = &self->layers[row->layer];
        TP_TRY(unpack_layer(layer, tiling, row->layer, texels));
        if (row->option.type == TP_OPTION_TENSOR)
            *(const tp_tensor **)((char *)picture + row->offset) = layer;
    }
    TP_TRY(self->layers[TP_TICKS].data ? unpack_ticks(self, tiling) : TP_OK);
    return self->layers[TP_LABEL_TEXT].data ? unpack_labels(self) : TP_OK;
}

void tp_unpacked_finish(tp_unpacked *self)
{
    free(self->tensor.data);
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++)
        free(self->layers[layer].data);
    free((void *)self->texts);
    free((void *)self->ticks);
}
