/* Making, writing and sharing one frame's storage. */
#include "share/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

static tp_storage *allocate(const tp_tiling *tiling, tp_size size)
{
    static _Atomic uint64_t made;
    tp_storage *storage = tp_alloc(sizeof *storage);
    if (!storage)
        return NULL;
    *storage = (tp_storage){.id = ++made, .imported = &storage->mapping, .fd = -1};
    storage->mapping = (tp_backend_image){tp_tiling_format(tiling), {size.width, size.height, 1}};
    storage->mapping.row_pitch = (uint64_t)size.width * tp_format_bytes(storage->mapping.format);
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

static bool map(tp_storage *storage, int fd, size_t bytes, int protection)
{
    void *texels = mmap(NULL, bytes, protection, MAP_SHARED, fd, 0);
    if (texels == MAP_FAILED)
        return false;
    madvise(texels, bytes, MADV_DONTFORK);
    storage->mapping.texels = texels;
    storage->mapped_bytes = bytes;
    return true;
}

/* The seals keep either process from shrinking the memory, which would make the other fault. */
static tp_status create_shared_memory(tp_storage *storage)
{
    size_t bytes = storage->mapping.row_pitch * storage->mapping.extent.height;
    int fd = storage->fd = memfd_create("tensorpane", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0 ||
        !map(storage, fd, bytes, PROT_READ | PROT_WRITE))
        return tp_fail(TP_ERROR_MEMORY, "%zu bytes of shared memory could not be had: %s", bytes, strerror(errno));
    return TP_OK;
}

tp_status tp_storage_create(tp_context *context, const tp_tiling *tiling, tp_size size, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate(tiling, size);
    if (!storage)
        return TP_ERROR_MEMORY;
    return finish_create(context ? tp_image_create_lazy(context, tiling, size, &storage->image)
                                 : create_shared_memory(storage),
                         storage, out);
}

static tp_status import_shared_memory(tp_storage *storage, tp_foreign_memory memory)
{
    struct stat file;
    int seals = fcntl(memory.fd, F_GET_SEALS);
    bool valid =
        seals >= 0 && seals & F_SEAL_SHRINK && fstat(memory.fd, &file) == 0 && (uint64_t)file.st_size >= memory.size;
    tp_status status = valid && map(storage, memory.fd, memory.size, PROT_READ)
                           ? TP_OK
                           : tp_fail(TP_ERROR_INVALID, "the frame's shared memory cannot be mapped: %s",
                                     valid ? strerror(errno) : "it is not sealed, or is smaller than the job said");
    close(memory.fd);
    return status;
}

tp_status tp_storage_import(tp_context *context, const tp_tiling *tiling, tp_size size, bool linear,
                            tp_foreign_memory memory, tp_storage **out)
{
    *out = NULL;
    tp_storage *storage = allocate(tiling, size);
    if (!storage) {
        close(memory.fd);
        return TP_ERROR_MEMORY;
    }
    return finish_create(context ? tp_image_import(context, tiling, size, linear, memory, &storage->image)
                                 : import_shared_memory(storage, memory),
                         storage, out);
}

tp_status tp_storage_export(const tp_storage *storage, int *fd)
{
    tp_memory_export export = {.fd = -1};
    if (storage->image)
        TP_TRY(tp_memory_export_init(tp_storage_context(storage), &storage->image->vk.memory, &export));
    else if ((export.fd = fcntl(storage->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return tp_fail(TP_ERROR_MEMORY, "a file descriptor could not be had: %s", strerror(errno));
    *fd = export.fd;
    return TP_OK;
}

void tp_storage_destroy(tp_storage *storage)
{
    if (!storage)
        return;
    tp_image_destroy(storage->image);
    if (storage->mapping.texels)
        munmap(storage->mapping.texels, storage->mapped_bytes);
    if (storage->fd >= 0)
        close(storage->fd);
    free(storage);
}

bool tp_storage_holds(const tp_storage *storage, const tp_context *context, const tp_tiling *tiling)
{
    if (!storage || tp_storage_context(storage) != context)
        return false;
    const tp_backend_image *imported = storage->imported;
    tp_size needed = tp_tiling_extent(tiling);
    bool lacks_surface = tiling->surface && context && tp_context_is_cuda(context) && !imported->surface;
    return !lacks_surface && imported->format == tp_tiling_format(tiling) && imported->extent.width >= needed.width &&
           imported->extent.height >= needed.height;
}

tp_status tp_storage_write(tp_storage *storage, const tp_upload *upload, tp_stream stream)
{
    tp_backend *backend = backend_of(tp_storage_context(storage));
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
