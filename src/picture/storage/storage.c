/* Making, writing and sharing one frame's storage. */
#include "picture/storage/storage.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    OVERSIZED_MS = 2000,
    SMALL_BYTES = 1 << 20,
    SMALL_IMAGE_BYTES = 4 * TP_DOUBLING_BYTES, /* or one that has doubled would shrink, and grow again */
    ROW_ALIGNMENT = 128,
    MIN_STAGING_BYTES = 16384
};

static tp_backend *backend_of(tp_context *context)
{
    return context ? context->backend : tp_host_backend();
}

/* `capturing` is NULL, or a stream that is capturing a graph, which may itself allocate the memory. */
static tp_status check_memory(tp_context *context, tp_span span, const tp_stream *capturing)
{
    tp_backend *backend = backend_of(context);
    return capturing ? backend->check_copy(backend, span, *capturing, &(bool){false})
                     : backend->check_memory(backend, span);
}

/* For a layer or a step, which may be NULL. */
static tp_status check_extra(const char *name, const tp_tensor *tensor, tp_span span, tp_context *context,
                             const tp_stream *capturing)
{
    tp_status status =
        tensor ? check_memory(tensor->device == TP_DEVICE_CUDA ? context : NULL, span, capturing) : TP_OK;
    return status == TP_OK ? TP_OK : tp_fail(status, "%s: %s", name, tp_last_error());
}

tp_status tp_context_check_tiling(const tp_context *context, const tp_tiling *tiling)
{
    uint32_t limit = tp_context_max_side(context);
    tp_size all = tp_tiling_extent(tiling);
    if (all.width > limit || all.height > limit)
        return tp_fail(TP_ERROR_LIMIT, "the frame needs an image of %ux%u, and %s allows %u a side", all.width,
                       all.height, context->gpu ? context->gpu->physical.name : "CUDA", limit);
    return TP_OK;
}

tp_status tp_upload_check(const tp_upload *upload, tp_context *context, const tp_stream *capturing)
{
    if (capturing && upload->tiling.options.flags & TP_PICTURE_STEP)
        return tp_fail(TP_ERROR_STATE, "the stream is capturing a graph, which would replay a fixed step for ever; "
                                       "leave the step out, to count replays, or give it as a CUDA scalar");
    const tp_layer_inputs *layers = &upload->layers;
    bool has_data = !upload->tiling.surface;
    if (context && has_data)
        TP_TRY(tp_context_check_device(context, upload->tensor));
    if (context)
        TP_TRY(tp_context_check_tiling(context, &upload->tiling));
    for (tp_layer layer = 0; layer < TP_VALUES; layer++)
        if (layers->tensors[layer].data)
            TP_TRY(
                check_extra(tp_layer_name(layer), &layers->tensors[layer], layers->spans[layer], context, capturing));
    TP_TRY(check_extra("step", upload->step, upload->step_span, context, capturing));
    return has_data ? check_memory(context, upload->span, capturing) : TP_OK;
}

static tp_storage *allocate(void)
{
    static _Atomic uint64_t made;
    tp_storage *storage = tp_alloc(sizeof *storage);
    if (storage)
        *storage = (tp_storage){.id = ++made, .imported = &storage->mapping, .filled_at = tp_now()};
    return storage;
}

static tp_status finish_create(tp_status status, tp_storage *storage, tp_storage **out)
{
    TP_TRY_OR(status, tp_storage_destroy(storage));
    if (storage->image) {
        storage->context = storage->image->shared.context;
        storage->imported = &storage->image->imported;
        storage->image->shared.in_ring = true;
    }
    *out = storage;
    return TP_OK;
}

static tp_status allocate_plain(tp_storage *storage, tp_context *context, const tp_format *format, tp_size size)
{
    uint64_t row_pitch = TP_ROUND_UP((uint64_t)size.width * tp_format_bytes(format), ROW_ALIGNMENT);
    void *texels;
    TP_TRY(context->backend->allocate(context->backend, row_pitch * size.height, &texels));
    storage->context = tp_context_retain(context);
    storage->mapping =
        (tp_backend_image){format, {size.width, size.height, 1}, .row_pitch = row_pitch, .texels = texels};
    return TP_OK;
}

/* A power of two, since the number of boxes changes from frame to frame. */
static tp_status allocate_staging(tp_storage *storage, tp_backend *backend, uint32_t needed)
{
    uint32_t bytes = MIN_STAGING_BYTES;
    while (bytes < needed)
        bytes *= 2;
    TP_TRY(backend->allocate_staging(backend, bytes, &storage->staging));
    storage->staging_bytes = bytes;
    return TP_OK;
}

tp_status tp_storage_create(tp_context *context, const tp_tiling *tiling, tp_size size, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate();
    if (!storage)
        return TP_ERROR_MEMORY;
    const tp_format *format = tp_tiling_format(tiling);
    tp_status status = context->gpu ? tp_image_create_lazy(context, format, size, tiling->surface, &storage->image)
                                    : allocate_plain(storage, context, format, size);
    if (status == TP_OK && tiling->staged_bytes)
        status = allocate_staging(storage, context->backend, tiling->staged_bytes);
    return finish_create(status, storage, out);
}

tp_status tp_storage_create_shared(tp_arena *arena, const tp_tiling *tiling, uint64_t bytes, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate();
    if (!storage)
        return TP_ERROR_MEMORY;
    TP_TRY(finish_create(tp_arena_alloc(arena, bytes, &storage->block), storage, out));
    tp_storage_lay_out(storage, tiling);
    return TP_OK;
}

tp_status tp_storage_import(tp_context *context, const tp_tiling *tiling, tp_size size, bool linear,
                            const tp_handle *handle, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate();
    if (!storage)
        return TP_ERROR_MEMORY;
    tp_status status = tp_image_import_lazy(context, tp_tiling_format(tiling), size, linear, handle, &storage->image);
    return finish_create(status, storage, out);
}

tp_status tp_storage_import_shared(int fd, uint64_t offset, uint64_t bytes, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate();
    tp_status status = storage ? tp_block_import(fd, offset, bytes, false, &storage->block) : TP_ERROR_MEMORY;
    close(fd);
    return finish_create(status, storage, out);
}

void tp_storage_lay_out(tp_storage *storage, const tp_tiling *tiling)
{
    if (storage->context)
        return;
    tp_size size = tp_tiling_extent(tiling);
    storage->mapping = (tp_backend_image){tp_tiling_format(tiling), {size.width, size.height, 1}};
    storage->mapping.row_pitch = tp_tiling_row_pitch(tiling);
    storage->mapping.texels = storage->block.data;
}

static void destroy_one(tp_storage *storage)
{
    tp_shader_text_assign(&storage->shader, NULL);
    if (storage->staging_bytes)
        (void)storage->context->backend->deallocate_staging(storage->context->backend, storage->staging);
    if (storage->pinned_by)
        (void)storage->pinned_by->unpin(storage->pinned_by, storage->block.data);
    if (tp_storage_is_plain(storage)) {
        (void)storage->context->backend->deallocate(storage->context->backend, storage->mapping.texels);
        tp_context_destroy(storage->context);
    }
    tp_image_destroy(storage->image);
    tp_block_free(&storage->block);
    free(storage);
}

void tp_storage_destroy(tp_storage *storage)
{
    if (storage && storage->host_copy)
        destroy_one(storage->host_copy);
    if (storage)
        destroy_one(storage);
}

bool tp_storage_is_oversized(tp_storage *storage, const tp_tiling *tiling)
{
    uint64_t now = tp_now();
    /* An image's rows are padded, so its size is judged by its texels. */
    const tp_backend_image *image = storage->imported;
    uint64_t room = storage->context
                        ? (uint64_t)image->extent.width * image->extent.height * tp_format_bytes(image->format)
                        : storage->block.bytes;
    if (room <= TP_MAX(4 * tp_tiling_bytes(tiling), storage->context ? SMALL_IMAGE_BYTES : SMALL_BYTES))
        storage->filled_at = now;
    return now - storage->filled_at > (uint64_t)TP_NS_PER_MS * OVERSIZED_MS;
}

bool tp_storage_holds(const tp_storage *storage, const tp_context *context, const tp_tiling *tiling)
{
    if (!storage || storage->context != context)
        return false;
    if (!context)
        return tp_tiling_bytes(tiling) <= storage->block.bytes;
    const tp_backend_image *imported = storage->imported;
    tp_size needed = tp_tiling_extent(tiling);
    bool lacks_surface = tiling->surface && tp_context_is_cuda(context) && !imported->surface;
    return !lacks_surface && imported->format == tp_tiling_format(tiling) && imported->extent.width >= needed.width &&
           imported->extent.height >= needed.height && storage->staging_bytes >= tiling->staged_bytes;
}

tp_status tp_storage_write(tp_storage *storage, const tp_target *redirect, const tp_upload *upload, tp_stream stream)
{
    tp_storage_lay_out(storage, &upload->tiling);
    tp_backend *backend = backend_of(storage->context);
    tp_backend_image image = *storage->imported;
    image.redirect = redirect;
    if (upload->has_plan)
        TP_TRY(backend->copy(backend, &upload->plan, &image, stream));
    const tp_layers *layers = &upload->tiling.layers;
    if (layers->bytes && backend->gather) {
        tp_gather gather;
        tp_layers_stage(layers, &upload->layers, storage->staging, &gather);
        return backend->gather(backend, &gather, &image, stream);
    }
    if (layers->bytes)
        tp_layers_write(layers, &upload->layers, image.texels, image.row_pitch);
    return TP_OK;
}

tp_status tp_storage_download(const tp_storage *storage, const tp_backend_image *to, tp_size size)
{
    return storage->context->backend->download(storage->context->backend, to, storage->imported, size);
}

void tp_storage_cmd_barrier(const tp_storage *storage, VkCommandBuffer cmd, uint32_t family, bool acquire)
{
    tp_shared *object = &storage->image->shared;
    tp_barrier_batch batch;
    tp_initial_release_observe(object);
    tp_barrier_batch_init(&batch, object->foreign || tp_context_is_cuda(object->context), family, acquire);
    tp_barrier_batch_add(&batch, object, NULL, false);
    tp_barrier_batch_record(&batch, object->context->gpu, cmd);
}
