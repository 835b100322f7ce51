/* Copying layers that are in host memory, and planning the copy of the others. */
#include "picture/tiling/layers.h"

#include "texel.h"

/* A run of bytes that is laid out in rows, and how far it has been written. */
typedef struct run {
    char *texels;
    uint64_t row_pitch;
    uint32_t row_bytes, offset;
} run;

static void append(run *to, const void *bytes, size_t count)
{
    for (size_t done = 0, part; done < count; done += part, to->offset += (uint32_t)part) {
        uint32_t x = to->offset % to->row_bytes;
        part = TP_MIN(count - done, to->row_bytes - x);
        memcpy(to->texels + to->offset / to->row_bytes * to->row_pitch + x, (const char *)bytes + done, part);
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

static void append_tensor(run *to, const tp_tensor *tensor)
{
    tp_gather_source from = source_of(tensor);
    uint32_t size = from.element_bytes, step = from.strides[0] == size ? from.shape[0] : 1;
    for (uint32_t index = 0; index < from.count; index += step)
        append(to, tp_gather_locate(&from, index), (size_t)step * size);
}

/* As TP_LABELS and TP_LABEL_TEXT describe. */
static void append_texts(run *to, const char *const *texts, uint32_t count, bool hashes)
{
    uint32_t offset = count * (uint32_t)sizeof offset;
    for (uint32_t i = 0; i < count; i++) {
        size_t length = strlen(texts[i]);
        append(to, &(uint32_t){hashes ? (uint32_t)tp_hash(texts[i], length) : offset}, sizeof offset);
        offset += (uint32_t)length + 1;
    }
    for (uint32_t i = 0; i < count && !hashes; i++)
        append(to, texts[i], strlen(texts[i]) + 1);
}

static void append_layer(run *to, const tp_layers *layers, const tp_layer_inputs *inputs, tp_layer layer)
{
    if (inputs->tensors[layer])
        append_tensor(to, inputs->tensors[layer]);
    else if (layers->shapes[layer].rows)
        append_texts(to, inputs->texts, layers->shapes[TP_BOXES].rows, layer == TP_LABELS);
}

void tp_layers_write(const tp_layers *layers, const tp_layer_inputs *inputs, char *texels, uint64_t row_pitch)
{
    for (tp_layer layer = 0; layer < TP_LAYER_COUNT; layer++)
        append_layer(&(run){texels + layers->top * row_pitch, row_pitch, layers->row_bytes, layers->offsets[layer]},
                     layers, inputs, layer);
}

static bool is_on_cuda(const tp_layer_inputs *inputs, tp_layer layer)
{
    return inputs->tensors[layer] && inputs->tensors[layer]->device == TP_DEVICE_CUDA;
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
            *source = source_of(inputs->tensors[layer]);
        } else if (bytes) {
            append_layer(&(run){staging, 0, bytes}, layers, inputs, layer);
            *source = (tp_gather_source){staging, {1}, {bytes}, 1, 1, bytes};
            staging += bytes;
        }
        source->offset = layers->offsets[layer];
    }
}
