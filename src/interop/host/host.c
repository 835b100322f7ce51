/* The CPU back end. Vulkan's memory is mapped, and all work runs synchronously on the calling thread. */
#include "backend.h"
#include "texel.h"

#include <stdlib.h>

static void destroy(tp_backend *backend)
{
    free(backend);
}

static tp_status import_image(tp_backend *backend, tp_backend_image *imported, const tp_memory_export *memory)
{
    for (uint32_t level = 0; level <= imported->mip_count; level++)
        tp_backend_image_level(imported, level)->texels =
            memory->mapped + memory->offset + tp_backend_image_level(imported, level)->offset;
    return TP_OK;
}

static tp_status import_buffer(tp_backend *backend, tp_backend_buffer *imported, const tp_memory_export *memory)
{
    imported->data = memory->mapped + memory->offset;
    return TP_OK;
}

static tp_status import_timeline(tp_backend *backend, tp_backend_timeline *imported, int fd)
{
    return TP_OK;
}

static void release_image(tp_backend *backend, tp_backend_image *imported)
{
    imported->texels = NULL;
}

static void release_buffer(tp_backend *backend, tp_backend_buffer *imported)
{
    imported->data = NULL;
}

static void release_timeline(tp_backend *backend, tp_backend_timeline *imported)
{
}

static tp_status check_memory(tp_backend *backend, tp_span span)
{
    if (tp_span_is_unreadable(span))
        return tp_fail(TP_ERROR_DEVICE,
                       "the CPU cannot read the tensor from %p to %p; is it CUDA memory, or are its "
                       "shape or strides wrong?",
                       (const void *)span.first, (const void *)span.last);
    return TP_OK;
}

static tp_status check_stream(tp_backend *backend, tp_stream stream, uint64_t *id)
{
    *id = 0;
    return TP_OK;
}

static tp_status check_copy(tp_backend *backend, tp_span span, tp_stream stream, bool *capturing)
{
    *capturing = false;
    return check_memory(backend, span);
}

static tp_status wait_now(tp_backend *backend, tp_backend_timeline *imported, uint64_t value, tp_stream stream)
{
    return imported->host_wait(imported->owner, value);
}

static tp_status signal_now(tp_backend *backend, tp_backend_timeline *imported, uint64_t value, tp_stream stream)
{
    return imported->host_signal(imported->owner, value);
}

/* Channel c of one row of a tile. */
static void copy_channel(const tp_plan *plan, char *pixels, char *texels, uint32_t c)
{
    uint32_t size = plan->component_bytes;
    int64_t step = (int64_t)size * plan->texel_channels;
    char *components = texels + (size_t)tp_component(plan, c) * size;

    if (c >= plan->channels) {
        tp_move_elements(components, step, (const char *)&plan->fill[c], 0, plan->width, size);
    } else if (plan->verbatim && plan->to_image) {
        tp_move_elements(components, step, pixels + c * plan->stride_channel, plan->stride_x, plan->width, size);
    } else if (plan->verbatim) {
        tp_move_elements(pixels + c * plan->stride_channel, plan->stride_x, components, step, plan->width, size);
    } else if (plan->to_image) {
        for (uint32_t x = 0; x < plan->width; x++)
            tp_bits_store(components + x * step, size, tp_channel_from_tensor(plan, pixels + x * plan->stride_x, c));
    } else {
        for (uint32_t x = 0; x < plan->width; x++)
            tp_channel_to_tensor(plan, pixels + x * plan->stride_x, c, tp_bits_load(components + x * step, size));
    }
}

static void copy_packed_row(const tp_plan *plan, char *pixels, char *texels)
{
    for (uint32_t x = 0; x < plan->width; x++, pixels += plan->stride_x, texels += sizeof(uint32_t)) {
        if (plan->to_image)
            tp_bits_store(texels, sizeof(uint32_t), tp_packed_from_tensor(plan, pixels));
        else
            tp_packed_to_tensor(plan, pixels, (uint32_t)tp_bits_load(texels, sizeof(uint32_t)));
    }
}

static void copy_row(const tp_plan *plan, char *pixels, char *texels)
{
    if (plan->packing)
        copy_packed_row(plan, pixels, texels);
    else
        for (uint32_t c = 0; c < (plan->to_image ? plan->texel_channels : plan->channels); c++)
            copy_channel(plan, pixels, texels, c);
}

static tp_status copy(tp_backend *backend, const tp_plan *plan, const tp_backend_image *imported, tp_stream stream)
{
    for (uint32_t index = 0; index < plan->tiles; index++) {
        tp_tile tile = tp_tile_locate(plan, index);
        char *corner = imported->texels + (size_t)tile.layer * imported->layer_pitch +
                       (size_t)tile.y * imported->row_pitch +
                       (size_t)tile.x * plan->component_bytes * plan->texel_channels;
        for (uint32_t y = 0; y < plan->height; y++)
            copy_row(plan, tile.data + y * plan->stride_y, corner + y * imported->row_pitch);
    }
    return TP_OK;
}

tp_backend *tp_host_backend(void)
{
    static tp_backend table = {
        .device = TP_DEVICE_CPU,
        .destroy = destroy,
        .import_image = import_image,
        .import_buffer = import_buffer,
        .import_timeline = import_timeline,
        .release_image = release_image,
        .release_buffer = release_buffer,
        .release_timeline = release_timeline,
        .check_memory = check_memory,
        .check_stream = check_stream,
        .check_copy = check_copy,
        .wait = wait_now,
        .signal = signal_now,
        .copy = copy,
    };
    return &table;
}

tp_status tp_host_backend_create(tp_backend **backend)
{
    if (!(*backend = tp_alloc(sizeof **backend)))
        return TP_ERROR_MEMORY;
    **backend = *tp_host_backend();
    return TP_OK;
}
