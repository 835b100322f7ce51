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
static tp_status map_shared_memory(tp_store *store, const tp_sheet *sheet, VkExtent2D size)
{
    store->face = (tp_image_face){tp_sheet_format(sheet), {size.width, size.height, 1}};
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

static bool store_holds(const tp_store *store, const tp_context *context, const tp_sheet *sheet)
{
    return store && (store->image ? store->image->shared.context : NULL) == context &&
           tp_face_holds(face_of(store), sheet);
}

static tp_status store_create(tp_publisher *publisher, tp_context *context, const tp_sheet *sheet, tp_store **out)
{
    tp_store *store = *out = tp_alloc(sizeof *store);
    if (!store)
        return TP_ERROR_MEMORY;
    *store = (tp_store){.id = ++publisher->stores_made, .fd = -1};
    VkExtent2D size = {sheet->width, sheet->height};
    tp_status status =
        context ? tp_image_create_lazy(context, sheet, size, &store->image) : map_shared_memory(store, sheet, size);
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

static tp_frame_note describe(const tp_store *store, const tp_sheet *sheet, uint32_t slot, uint64_t number)
{
    tp_frame_note note = {
        .number = number,
        .memory_id = store->id,
        .memory_bytes = store->image ? store->image->vk.memory.size : store->bytes,
        .picture = sheet->options,
        .ndim = sheet->ndim,
        .dtype = sheet->dtype,
        .device = store->image ? TP_DEVICE_CUDA : TP_DEVICE_CPU,
        .slot = slot,
        .width = face_of(store)->extent.width,
        .height = face_of(store)->extent.height,
    };
    note.picture.struct_size = sizeof note.picture;
    memcpy(note.shape, sheet->shape, sizeof note.shape);
    if (store->image) {
        const tp_physical *physical = &store->image->shared.context->gpu->physical;
        note.linear = store->image->face.texels != NULL;
        note.memory_type = store->image->vk.memory_type;
        memcpy(note.device_uuid, physical->uuid, sizeof note.device_uuid);
        memcpy(note.driver_uuid, physical->driver_uuid, sizeof note.driver_uuid);
    }
    return note;
}

uint64_t tp_outlet_finished(const tp_outlet *outlet)
{
    uint64_t reached = 0;
    if (outlet->last_on_cuda && tp_timeline_value(outlet->timeline, &reached) != TP_OK)
        return 0;
    return reached >= outlet->last_on_cuda ? outlet->written : reached;
}

/* Frames are numbered on one device's timeline. Moving to another, which is rare, waits for the last frame. */
static tp_status follow_device(tp_publisher *publisher, tp_outlet *outlet, tp_context *context)
{
    tp_timeline *old = outlet->timeline, *timeline;
    if (old && old->context == context)
        return TP_OK;
    if (old)
        TP_TRY(tp_gpu_wait(old->context->gpu, tp_timeline_point(old, outlet->last_on_cuda)));
    TP_TRY(tp_timeline_create(context, &timeline));
    pthread_mutex_lock(&publisher->mutex);
    outlet->timeline = timeline;
    outlet->last_on_cuda = 0;
    pthread_mutex_unlock(&publisher->mutex);
    tp_timeline_destroy(old);
    return TP_OK;
}

/* The server never lends the last free slot, so there is always one to write. */
static int claim(tp_publisher *publisher, tp_outlet *outlet, const tp_sheet *sheet, uint64_t *old_number)
{
    uint64_t seen[TP_MAX_DEPTH];
    pthread_mutex_lock(&publisher->mutex);
    outlet->depth += outlet->starved && tp_latest_has_room(outlet->depth, tp_sheet_bytes(sheet));
    outlet->starved = false;
    tp_latest_snapshot(outlet->words, outlet->depth, seen);
    int slot = tp_latest_pick_write(seen, outlet->depth, tp_outlet_finished(outlet));
    *old_number = tp_latest_number(seen[slot]);
    tp_latest_claim_write(&outlet->words[slot], seen[slot]);
    pthread_mutex_unlock(&publisher->mutex);
    return slot;
}

static tp_status enqueue(tp_publisher *publisher, tp_outlet *outlet, tp_store *store, const tp_sheet *sheet,
                         const tp_tensor *tensor, tp_stream stream, uint64_t stream_id)
{
    if (!store->image) {
        tp_plan plan;
        tp_sheet_plan(sheet, tensor, &plan);
        return publisher->host->copy(publisher->host, &plan, &store->face, NULL);
    }
    if (stream_id != outlet->stream_id) /* for its own last frame, so that the numbers stay in order */
        TP_TRY(tp_timeline_enqueue_wait(outlet->timeline, outlet->last_on_cuda, stream));
    TP_TRY(tp_handover_enqueue_wait(&store->image->shared, stream));
    TP_TRY(tp_image_write_sheet(store->image, sheet, tensor, stream));
    return tp_timeline_enqueue_signal(outlet->timeline, outlet->written + 1, stream);
}

tp_status tp_outlet_write(tp_publisher *publisher, tp_outlet *outlet, tp_context *context, const tp_sheet *sheet,
                          const tp_tensor *tensor, tp_stream stream)
{
    uint64_t stream_id = 0, old_number;
    if (context) {
        TP_TRY(context->backend->check_stream(context->backend, stream, &stream_id));
        TP_TRY(follow_device(publisher, outlet, context));
    }
    int slot = claim(publisher, outlet, sheet, &old_number);
    tp_store *old = outlet->stores[slot], *store = old;
    tp_status status = store_holds(old, context, sheet) ? TP_OK : store_create(publisher, context, sheet, &store);
    if (status == TP_OK)
        status = enqueue(publisher, outlet, store, sheet, tensor, stream, stream_id);

    pthread_mutex_lock(&publisher->mutex);
    tp_store *retired = store == old ? NULL : status == TP_OK ? old : store;
    if (retired) { /* the server frees it, since that can wait for the device */
        retired->next = outlet->retired;
        outlet->retired = retired;
    }
    if (status == TP_OK) {
        store->last_frame = ++outlet->written;
        outlet->stores[slot] = store;
        outlet->notes[slot] = outlet->last_note = describe(store, sheet, (uint32_t)slot, outlet->written);
        outlet->last_on_cuda = context ? outlet->written : outlet->last_on_cuda;
        outlet->stream_id = context ? stream_id : outlet->stream_id;
    }
    tp_latest_publish(&outlet->words[slot], status == TP_OK ? outlet->written : store == old ? 0 : old_number);
    bool awaited = status == TP_OK && atomic_exchange(&outlet->wanted, false);
    pthread_mutex_unlock(&publisher->mutex);
    if (awaited || retired)
        tp_publisher_ring_bell(publisher);
    return status;
}

void tp_outlet_destroy(tp_outlet *outlet)
{
    tp_timeline *timeline = outlet->timeline;
    if (timeline && !tp_gpu_drain(timeline->context->gpu, tp_timeline_point(timeline, outlet->last_on_cuda), "a feed"))
        return;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        tp_store_destroy(outlet->stores[slot]);
    tp_store_destroy(outlet->retired);
    tp_timeline_destroy(timeline);
    free(outlet);
}
