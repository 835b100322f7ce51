/* Making, writing and sharing one frame's storage. */
#include "share/storage.h"

#include <stdlib.h>
#include <unistd.h>

enum { OVERSIZED_MS = 2000, SMALL_BYTES = 1 << 20 };

static tp_backend *backend_of(tp_context *context)
{
    return context ? context->backend : tp_host_backend();
}

tp_status tp_upload_check(const tp_upload *upload, tp_context *context)
{
    if (context) {
        TP_TRY(tp_context_check_device(context, upload->tensor));
        TP_TRY(tp_context_check_tiling(context, &upload->tiling));
    }
    return backend_of(context)->check_memory(backend_of(context), upload->span);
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
    if (status != TP_OK) {
        tp_storage_destroy(storage);
        return status;
    }
    if (storage->image) {
        storage->imported = &storage->image->imported;
        storage->image->shared.in_ring = true;
    }
    *out = storage;
    return TP_OK;
}

tp_status tp_storage_create(tp_context *context, const tp_tiling *tiling, tp_size size, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate();
    if (!storage)
        return TP_ERROR_MEMORY;
    return finish_create(tp_image_create_lazy(context, tiling, size, &storage->image), storage, out);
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
                            tp_foreign_memory memory, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate();
    if (!storage) {
        close(memory.fd);
        return TP_ERROR_MEMORY;
    }
    return finish_create(tp_image_import(context, tiling, size, linear, memory, &storage->image), storage, out);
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
    if (storage->image)
        return;
    tp_size size = tp_tiling_extent(tiling);
    storage->mapping = (tp_backend_image){tp_tiling_format(tiling), {size.width, size.height, 1}};
    storage->mapping.row_pitch = (uint64_t)size.width * tp_format_bytes(storage->mapping.format);
    storage->mapping.texels = storage->block.data;
}

void tp_storage_destroy(tp_storage *storage)
{
    if (!storage)
        return;
    tp_image_destroy(storage->image);
    tp_block_free(&storage->block);
    free(storage);
}

bool tp_storage_is_oversized(tp_storage *storage, const tp_tiling *tiling)
{
    uint64_t now = tp_now();
    /* An image's rows are padded, so its size is judged by its texels. */
    const tp_backend_image *image = storage->imported;
    uint64_t room = storage->image
                        ? (uint64_t)image->extent.width * image->extent.height * tp_format_bytes(image->format)
                        : storage->block.bytes;
    if (room <= TP_MAX(4 * tp_tiling_bytes(tiling), SMALL_BYTES))
        storage->filled_at = now;
    return now - storage->filled_at > (uint64_t)TP_NS_PER_MS * OVERSIZED_MS;
}

bool tp_storage_holds(const tp_storage *storage, const tp_context *context, const tp_tiling *tiling)
{
    if (!storage || tp_storage_context(storage) != context)
        return false;
    if (!context)
        return tp_tiling_bytes(tiling) <= storage->block.bytes;
    const tp_backend_image *imported = storage->imported;
    tp_size needed = tp_tiling_extent(tiling);
    bool lacks_surface = tiling->surface && tp_context_is_cuda(context) && !imported->surface;
    return !lacks_surface && imported->format == tp_tiling_format(tiling) && imported->extent.width >= needed.width &&
           imported->extent.height >= needed.height;
}

tp_status tp_storage_write(tp_storage *storage, const tp_upload *upload, tp_stream stream)
{
    tp_backend *backend = backend_of(tp_storage_context(storage));
    tp_storage_lay_out(storage, &upload->tiling);
    for (uint32_t i = 0; i < upload->plan_count; i++)
        TP_TRY(backend->copy(backend, &upload->plans[i], storage->imported, stream));
    return TP_OK;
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
