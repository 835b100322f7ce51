/* The memory that holds one frame of a picture, and is replaced when the picture outgrows it or changes format. Rings
 * and channels both keep frames in it.
 *
 * It is an image, or plain device memory in a context without Vulkan. Where these calls take a context, NULL means
 * shared host memory, which needs no driver. */
#pragma once

#include "interop/share/share.h"
#include "picture/storage/arena.h"
#include "picture/storage/shader_text.h"
#include "picture/tiling/tiling.h"

enum { TP_DOUBLING_BYTES = 4 << 20 }; /* of a picture whose image doubles its sides when it is outgrown */

typedef struct tp_storage {
    uint64_t id;                      /* never reused in the process that made it */
    const tp_backend_image *imported; /* the image's, or `mapping` */
    tp_context *context;              /* NULL for shared memory */
    tp_image *image;                  /* NULL for shared memory and for plain device memory */
    tp_backend_image mapping;         /* of either of those; a block is laid out for the frame that is in it */
    tp_block block;
    tp_backend *pinned_by; /* if the block is page-locked */

    tp_shader_text *shader; /* of the frame that is in it, or NULL */

    /* Layers on their way from the host to CUDA. Only the stream that writes this storage reads them. */
    void *staging;
    uint32_t staging_bytes;

    /* Another process cannot import plain device memory, so it is lent this copy, in shared memory. */
    struct tp_storage *host_copy;
    uint64_t copied; /* the number of the frame that is in the copy */

    uint64_t filled_at; /* when a frame last needed a quarter of it or more */

    /* The storage is idle once timeline has reached last_use. timeline is NULL if no work was ever enqueued on it. */
    tp_timeline *timeline;
    uint64_t last_use;

    struct tp_storage *next; /* in a pool */
    uint64_t expires;
} tp_storage;

/* The longest side of an image, in texels. */
static inline uint32_t tp_context_max_side(const tp_context *context)
{
    return context->gpu ? context->gpu->limits.maxImageDimension2D : TP_MAX_IMAGE_SIDE;
}

/* Fails if the frame is larger than the device's largest image. */
tp_status tp_context_check_tiling(const tp_context *context, const tp_tiling *tiling);

/* Fails unless the tensor's memory is on the context's device, each layer's is there or on the host, and the device has
 * images large enough. `capturing` is NULL, or a stream that is capturing a graph; then a fixed step fails too. */
tp_status tp_upload_check(const tp_upload *upload, tp_context *context, const tp_stream *capturing);

tp_status tp_storage_create(tp_context *context, const tp_tiling *tiling, tp_size size, tp_storage **storage);

/* Shared memory holds a picture of any shape and format that fits its bytes. */
tp_status tp_storage_create_shared(tp_arena *arena, const tp_tiling *tiling, uint64_t bytes, tp_storage **storage);

/* Storage over another process's image or block, for reading. The second consumes the fd, even on failure. */
tp_status tp_storage_import(tp_context *context, const tp_tiling *tiling, tp_size size, bool linear,
                            const tp_handle *handle, tp_storage **storage);
tp_status tp_storage_import_shared(int fd, uint64_t offset, uint64_t bytes, tp_storage **storage);

/* Lays shared memory out for a tiling that it holds. Does nothing to other storage. */
void tp_storage_lay_out(tp_storage *storage, const tp_tiling *tiling);

static inline uint64_t tp_storage_bytes(const tp_storage *storage)
{
    return storage->image     ? storage->image->vk.memory.size
           : storage->context ? storage->mapping.row_pitch * storage->mapping.extent.height
                              : storage->block.bytes;
}

static inline bool tp_storage_is_plain(const tp_storage *storage)
{
    return storage->context && !storage->image;
}

/* Copies plain device memory's texels to memory that the CPU has mapped, and blocks until they are there. */
tp_status tp_storage_download(const tp_storage *storage, const tp_backend_image *to, tp_size size);

/* The storage must be idle, or NULL. CUDA may make this wait for all of the program's kernels. */
void tp_storage_destroy(tp_storage *storage);

/* Whether the storage, which may be NULL, is that context's, and has the format and the room for the tiling. */
bool tp_storage_holds(const tp_storage *storage, const tp_context *context, const tp_tiling *tiling);

/* For the writer, before each frame: whether its pictures have left three quarters of the storage unused for two
 * seconds. */
bool tp_storage_is_oversized(tp_storage *storage, const tp_tiling *tiling);

/* Enqueues the upload's copies. The stream must have waited for the image's initial release. `redirect` is NULL, or
 * names the destination image as in tp_backend_image. The staging memory is this storage's either way. */
tp_status tp_storage_write(tp_storage *storage, const tp_target *redirect, const tp_upload *upload, tp_stream stream);

/* Records the barrier that acquires the image for a queue family, or releases it to the tensor side. Once the commands
 * are submitted, call tp_shared_note_barrier. */
void tp_storage_cmd_barrier(const tp_storage *storage, VkCommandBuffer cmd, uint32_t family, bool acquire);

/* pool.c: the spare storage that changes of shape leave over. Any thread may call these. */

typedef struct tp_storage_pool {
    pthread_mutex_t mutex;
    tp_storage *spares;
    tp_arena *arena; /* for shared memory */
} tp_storage_pool;

/* arena may be NULL if every call has a context. */
void tp_storage_pool_init(tp_storage_pool *pool, tp_arena *arena);

/* Every spare must be idle. */
void tp_storage_pool_finish(tp_storage_pool *pool);

/* Finds storage to replace `old`, which may be NULL: a spare, whose last use the stream then waits for, or a new one.
 * *storage may be set even on failure, and must then be passed to tp_storage_pool_put. */
tp_status tp_storage_pool_take(tp_storage_pool *pool, tp_context *context, const tp_tiling *tiling,
                               const tp_storage *old, tp_stream stream, tp_storage **storage);

/* Makes the storage, which may be NULL, a spare. It expires in two seconds, or at once if `successor`, which may be
 * NULL, is of the same kind and has replaced it for good. Passing the storage itself discards it. */
void tp_storage_pool_put(tp_storage_pool *pool, tp_storage *storage, const tp_storage *successor);

/* The bytes that the spares take. */
uint64_t tp_storage_pool_bytes(tp_storage_pool *pool);

/* When the first spare expires, or UINT64_MAX if there is none. */
uint64_t tp_storage_pool_next_expiry(tp_storage_pool *pool);

/* Destroys the idle spares that expire by that time. It blocks as tp_storage_destroy does, so the thread that makes
 * frames should not call it. */
void tp_storage_pool_trim(tp_storage_pool *pool, uint64_t time);
