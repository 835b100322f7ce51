/* Writing a feed's frames. */
#include "feed/publisher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void tp_store_destroy(tp_store *store)
{
    for (tp_store *next; store; store = next) {
        next = store->next;
        tp_image_destroy(store->image);
        if (store->face.texels)
            munmap(store->face.texels, store->bytes);
        if (store->fd >= 0)
            close(store->fd);
        free(store);
    }
}

/* Sealed, so that neither side can be made to fault by the other's shrinking it. */
static tp_status map_shared_memory(tp_store *store, const tp_tiling *tiling, VkExtent2D size)
{
    store->face = (tp_image_face){tp_tiling_format(tiling), {size.width, size.height, 1}};
    store->face.row_pitch = (uint64_t)size.width * tp_format_bytes(store->face.format);
    store->bytes = store->face.row_pitch * size.height;
    store->fd = memfd_create("tensorpane", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *texels = MAP_FAILED;
    if (store->fd >= 0 && ftruncate(store->fd, (off_t)store->bytes) == 0 &&
        fcntl(store->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        texels = mmap(NULL, store->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, store->fd, 0);
    if (texels == MAP_FAILED)
        return tp_fail(TP_ERROR_MEMORY, "%zu bytes of shared memory could not be had: %s", store->bytes,
                       strerror(errno));
    madvise(texels, store->bytes, MADV_DONTFORK);
    store->face.texels = texels;
    return TP_OK;
}

static const tp_image_face *face_of(const tp_store *store)
{
    return store->image ? &store->image->face : &store->face;
}

static bool store_holds(const tp_store *store, const tp_context *context, const tp_tiling *tiling)
{
    return store && (store->image ? store->image->shared.context : NULL) == context &&
           tp_face_holds(face_of(store), tiling);
}

static tp_status store_create(tp_publisher *publisher, tp_context *context, const tp_tiling *tiling, tp_store **out)
{
    tp_store *store = *out = tp_alloc(sizeof *store);
    if (!store)
        return TP_ERROR_MEMORY;
    *store = (tp_store){.id = ++publisher->stores_made, .fd = -1};
    VkExtent2D size = {tp_tiling_extent(tiling).width, tp_tiling_extent(tiling).height};
    tp_status status =
        context ? tp_image_create_lazy(context, tiling, size, &store->image) : map_shared_memory(store, tiling, size);
    if (status != TP_OK) {
        tp_store_destroy(store);
        *out = NULL;
    }
    return status;
}

int tp_store_export(const tp_store *store)
{
    if (!store->image)
        return fcntl(store->fd, F_DUPFD_CLOEXEC, 0);
    tp_memory_export export;
    return tp_memory_export_init(store->image->shared.context, &store->image->vk.memory, &export) == TP_OK ? export.fd
                                                                                                           : -1;
}

static tp_frame_note describe(const tp_store *store, const tp_tiling *tiling, uint32_t slot, uint64_t number)
{
    tp_frame_note note = {
        .number = number,
        .memory_id = store->id,
        .memory_bytes = store->image ? store->image->vk.memory.size : store->bytes,
        .picture = tiling->options,
        .ndim = tiling->ndim,
        .dtype = tiling->dtype,
        .device = store->image ? TP_DEVICE_CUDA : TP_DEVICE_CPU,
        .slot = slot,
        .width = face_of(store)->extent.width,
        .height = face_of(store)->extent.height,
    };
    note.picture.struct_size = sizeof note.picture;
    memcpy(note.shape, tiling->shape, sizeof note.shape);
    if (store->image) {
        const tp_physical *physical = &store->image->shared.context->gpu->physical;
        note.linear = store->image->face.texels != NULL;
        note.memory_type = store->image->vk.memory_type;
        memcpy(note.device_uuid, physical->uuid, sizeof note.device_uuid);
        memcpy(note.driver_uuid, physical->driver_uuid, sizeof note.driver_uuid);
    }
    return note;
}

uint64_t tp_published_feed_finished(const tp_published_feed *published_feed)
{
    uint64_t reached = 0;
    if (published_feed->last_on_cuda && tp_timeline_value(published_feed->timeline, &reached) != TP_OK)
        return 0;
    return reached >= published_feed->last_on_cuda ? published_feed->written : reached;
}

/* Frames are numbered on one device's timeline. Moving to another, which is rare, waits for the last frame. */
static tp_status follow_device(tp_publisher *publisher, tp_published_feed *published_feed, tp_context *context)
{
    tp_timeline *old = published_feed->timeline, *timeline;
    if (old && old->context == context)
        return TP_OK;
    if (old)
        TP_TRY(tp_gpu_wait(old->context->gpu, tp_timeline_point(old, published_feed->last_on_cuda)));
    TP_TRY(tp_timeline_create(context, &timeline));
    pthread_mutex_lock(&publisher->mutex);
    published_feed->timeline = timeline;
    published_feed->last_on_cuda = 0;
    pthread_mutex_unlock(&publisher->mutex);
    tp_timeline_destroy(old);
    return TP_OK;
}

/* The server never lends the last free slot, so there is always one to write. */
static int claim(tp_publisher *publisher, tp_published_feed *published_feed, const tp_tiling *tiling,
                 uint64_t *old_number)
{
    uint64_t seen[TP_MAX_DEPTH];
    pthread_mutex_lock(&publisher->mutex);
    published_feed->depth +=
        published_feed->starved && tp_latest_has_room(published_feed->depth, tp_tiling_bytes(tiling));
    published_feed->starved = false;
    tp_latest_snapshot(published_feed->words, published_feed->depth, seen);
    int slot = tp_latest_pick_write(seen, published_feed->depth, tp_published_feed_finished(published_feed));
    *old_number = tp_latest_number(seen[slot]);
    tp_latest_claim_write(&published_feed->words[slot], seen[slot]);
    pthread_mutex_unlock(&publisher->mutex);
    return slot;
}

static tp_status enqueue(tp_publisher *publisher, tp_published_feed *published_feed, tp_store *store,
                         const tp_tiling *tiling, const tp_tensor *tensor, tp_stream stream, uint64_t stream_id)
{
    if (!store->image) {
        tp_plan plans[TP_MAX_PLANES];
        for (uint32_t i = 0, count = tp_tiling_plan(tiling, tensor, plans); i < count; i++)
            TP_TRY(publisher->host->copy(publisher->host, &plans[i], &store->face, NULL));
        return TP_OK;
    }
    if (stream_id != published_feed->stream_id) /* for its own last frame, so that the numbers stay in order */
        TP_TRY(tp_timeline_enqueue_wait(published_feed->timeline, published_feed->last_on_cuda, stream));
    TP_TRY(tp_handover_enqueue_wait(&store->image->shared, stream));
    TP_TRY(tp_image_write_tiling(store->image, tiling, tensor, stream));
    return tp_timeline_enqueue_signal(published_feed->timeline, published_feed->written + 1, stream);
}

tp_status tp_published_feed_write(tp_publisher *publisher, tp_published_feed *published_feed, tp_context *context,
                                  const tp_tiling *tiling, const tp_tensor *tensor, tp_stream stream)
{
    uint64_t stream_id = 0, old_number;
    if (context) {
        TP_TRY(context->backend->check_stream(context->backend, stream, &stream_id));
        TP_TRY(follow_device(publisher, published_feed, context));
    }
    int slot = claim(publisher, published_feed, tiling, &old_number);
    tp_store *old = published_feed->stores[slot], *store = old;
    tp_status status = store_holds(old, context, tiling) ? TP_OK : store_create(publisher, context, tiling, &store);
    if (status == TP_OK)
        status = enqueue(publisher, published_feed, store, tiling, tensor, stream, stream_id);

    pthread_mutex_lock(&publisher->mutex);
    tp_store *retired = store == old ? NULL : status == TP_OK ? old : store;
    if (retired) { /* the server frees it, since that can wait for the device */
        retired->next = published_feed->retired;
        published_feed->retired = retired;
    }
    if (status == TP_OK) {
        store->last_frame = ++published_feed->written;
        published_feed->stores[slot] = store;
        published_feed->notes[slot] = published_feed->last_note =
            describe(store, tiling, (uint32_t)slot, published_feed->written);
        published_feed->last_on_cuda = context ? published_feed->written : published_feed->last_on_cuda;
        published_feed->stream_id = context ? stream_id : published_feed->stream_id;
    }
    tp_latest_publish(&published_feed->words[slot], status == TP_OK ? published_feed->written
                                                    : store == old  ? 0
                                                                    : old_number);
    bool awaited = status == TP_OK && atomic_exchange(&published_feed->wanted, false);
    pthread_mutex_unlock(&publisher->mutex);
    if (awaited || retired)
        tp_publisher_ring_bell(publisher);
    return status;
}

void tp_published_feed_destroy(tp_published_feed *published_feed)
{
    tp_timeline *timeline = published_feed->timeline;
    if (timeline &&
        !tp_gpu_drain(timeline->context->gpu, tp_timeline_point(timeline, published_feed->last_on_cuda), "a feed"))
        return;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        tp_store_destroy(published_feed->stores[slot]);
    tp_store_destroy(published_feed->retired);
    tp_timeline_destroy(timeline);
    free(published_feed);
}
