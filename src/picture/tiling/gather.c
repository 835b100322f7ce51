/* Copying layers that are in host memory, and planning the copy of the others. */
#include "picture/tiling/layers.h"

#include "texel.h"

/* A run of bytes that is laid out in rows, and how far it has been written or read. */
typedef struct run {
    char *texels;
    uint64_t row_pitch;
    uint32_t row_bytes, offset;
    bool is_read;
} run;

static char *next_bytes(const run *of, size_t *room)
{
    *room = of->row_bytes - of->offset % of->row_bytes;
    return of->texels + of->offset / of->row_bytes * of->row_pitch + of->offset % of->row_bytes;
}

static void append(run *to, const void *bytes, size_t count)
{
    for (size_t done = 0, part; done < count; done += part, to->offset += (uint32_t)part) {
        char *next = next_bytes(to, &part);
        memcpy(next, (const char *)bytes + done, part = TP_MIN(count - done, part));
    }
}

static tp_gather_source source_of(const tp_tensor *tensor)
{
    uint32_t size = (uint32_t)tp_dtype_size(tensor->dtype);
    tp_gather_source source = {tensor->data, {size}, {1}, 1, size, 1};
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        uint32_t length = (uint32_t)tensor->shape[axis], last = source.axes - 1;
        int64_t stride = length > 1 ? tensor->strides[axis] * size : 0;
        if (length == 1 || stride == source.strides[last] * source.shape[last]) {
            source.shape[last] *= length;
        } else {
            source.axes += source.count > 1;
            source.shape[source.axes - 1] = length;
            source.strides[source.axes - 1] = stride;
        }
        source.count *= length;
    }
    return source;
}

/* Between the run and a tensor, as much of its innermost axis at a time as one row has. No element spans two rows. */
static void copy_tensor(run *layer, const tp_tensor *tensor)
{
    tp_gather_source source = source_of(tensor);
    uint32_t size = source.element_bytes;
    for (uint32_t index = 0, count; index < source.count; index += count, layer->offset += count * size) {
        size_t room;
        char *stored = next_bytes(layer, &room), *elements = (char *)tp_gather_locate(&source, index);
        count = TP_MIN(source.shape[0] - index % source.shape[0], (uint32_t)room / size);
        if (layer->is_read)
            tp_move_elements(elements, source.strides[0], stored, size, count, size);
        else
            tp_move_elements(stored, size, elements, source.strides[0], count, size);
    }
}

/* Writes one list: the offset of each text, and then the texts. Some of the arrays may be NULL. */
static void append_texts(run *to, const char *const *const *arrays, int array_count)
{
    run offsets = *to;
    const uint32_t start = to->offset;
    for (int i = 0; i < array_count; i++)
        for (const char *const *text = arrays[i]; text && *text; text++)
            to->offset += (uint32_t)sizeof(uint32_t);
    for (int i = 0; i < array_count; i++)
        for (const char *const *text = arrays[i]; text && *text; text++) {
            append(&offsets, &(uint32_t){to->offset - start}, sizeof(uint32_t));
            append(to, *text, strlen(*text) + 1);
        }
}

static void append_layer(run *to, const tp_layer_inputs *inputs, tp_layer layer)
{
    if (inputs->tensors[layer].data)
        copy_tensor(to, &inputs->tensors[layer]);
    else if (layer == TP_TICKS)
        append_texts(to, inputs->ticks, TP_MAX_AXES);
    else if (layer == TP_LABEL_TEXT)
        append_texts(to, &inputs->label_texts, 1);
    for (const char *const *text = inputs->label_texts; layer == TP_LABELS && text && *text; text++)
        append(to, &(uint8_t){(uint8_t)(1 + tp_hash(*text, strlen(*text)) % (TP_DISTINCT_LABELS - 1))}, 1);
}

void tp_layers_write(const tp_layers *layers, const tp_layer_inputs *inputs, char *texels, uint64_t row_pitch)
{
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++)
        append_layer(&(run){texels + layers->top * row_pitch, row_pitch, layers->row_bytes, layers->offsets[layer]},
                     inputs, layer);
}

void tp_layers_read_back(const tp_layers *layers, tp_layer layer, const char *texels, uint64_t row_pitch,
                         const tp_tensor *tensor)
{
    char *first = (char *)texels + layers->top * row_pitch;
    copy_tensor(&(run){first, row_pitch, layers->row_bytes, layers->offsets[layer], true}, tensor);
}

static bool is_on_cuda(const tp_layer_inputs *inputs, tp_layer layer)
{
    return inputs->tensors[layer].device == TP_DEVICE_CUDA;
}

/* With the padding after it. */
static uint32_t bytes_of(const tp_layers *layers, tp_layer layer)
{
    return (layer + 1 < TP_LAYER_COUNT ? layers->offsets[layer + 1] : layers->bytes) - layers->offsets[layer];
}

uint32_t tp_layers_host_bytes(const tp_layers *layers, const tp_layer_inputs *inputs)
{
    uint32_t bytes = 0;
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++)
        bytes += is_on_cuda(inputs, layer) ? 0 : bytes_of(layers, layer);
    return bytes;
}

void tp_layers_stage(const tp_layers *layers, const tp_layer_inputs *inputs, char *staging, tp_gather *gather)
{
    *gather = (tp_gather){.top = layers->top, .row_bytes = layers->row_bytes, .bytes = layers->bytes};
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++) {
        tp_gather_source *source = &gather->sources[layer];
        uint32_t bytes = bytes_of(layers, layer);
        if (is_on_cuda(inputs, layer)) {
            *source = source_of(&inputs->tensors[layer]);
        } else if (bytes) {
            append_layer(&(run){staging, 0, bytes}, inputs, layer);
            *source = (tp_gather_source){staging, {1}, {bytes}, 1, 1, bytes};
            staging += bytes;
        }
        source->offset = layers->offsets[layer];
    }
}
