/* Rings that carry pictures: each slot's storage follows the shape written to it. */
#include "picture/storage/ring.h"

#include "interop/ring/ring.h"

#include <tensorpane/ring.h>

#include <stdlib.h>

typedef struct pictures {
    tp_ring_extension extension;
    tp_storage_pool pool;
    tp_ring_picture slots[TP_MAX_DEPTH]; /* each belongs to whoever has its slot open */

    pthread_mutex_t mutex; /* writers share what follows */
    tp_shader_text *last_shader;
    bool cannot_grow;
} pictures;

static uint64_t trim(tp_ring_extension *extension)
{
    tp_storage_pool *pool = &((pictures *)extension)->pool;
    tp_storage_pool_trim(pool, tp_now());
    return tp_storage_pool_next_expiry(pool);
}

static void destroy(tp_ring_extension *extension)
{
    pictures *self = (pictures *)extension;
    for (int i = 0; i < TP_MAX_DEPTH; i++)
        tp_storage_destroy(self->slots[i].storage);
    tp_storage_pool_finish(&self->pool);
    tp_shader_text_assign(&self->last_shader, NULL);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

/* Makes them at the first call. NULL if there is no memory. */
static pictures *pictures_of(tp_ring *ring)
{
    static _Atomic uint64_t ring_count;
    pictures *made = ring->extension ? NULL : tp_alloc(sizeof *made);
    if (made) {
        made->extension = (tp_ring_extension){trim, destroy};
        for (uint64_t i = 0, id = ++ring_count; i < TP_MAX_DEPTH; i++)
            made->slots[i].ring_id = id;
        tp_storage_pool_init(&made->pool, NULL);
        pthread_mutex_init(&made->mutex, NULL);
        if (!atomic_compare_exchange_strong(&ring->extension, &(tp_ring_extension *){NULL}, &made->extension))
            destroy(&made->extension);
    }
    return (pictures *)ring->extension;
}

const tp_ring_picture *tp_open_frame_picture(const tp_open_frame *frame)
{
    const pictures *self = frame->ring && !frame->ring->has_members ? (pictures *)frame->ring->extension : NULL;
    return self ? &self->slots[frame->slot] : NULL;
}

/* Adds a slot if the reader has missed frames for lack of one. A failure is only logged: the ring still works. */
static void grow_if_starved(pictures *self, tp_ring *ring, const tp_tiling *tiling)
{
    if (!atomic_exchange(&ring->latest.starved, false) || self->cannot_grow ||
        !tp_latest_has_room(ring->depth, tp_tiling_bytes(tiling)))
        return;
    tp_storage **storage = &self->slots[ring->depth].storage;
    if (tp_storage_create(ring->context, tiling, tp_tiling_extent(tiling), storage) == TP_OK &&
        tp_ring_add_slot(ring) == TP_OK)
        return;
    tp_log(TP_LOG_INFO, "the ring stays as deep as it is: %s", tp_last_error());
    tp_storage_destroy(*storage);
    *storage = NULL;
    self->cannot_grow = true;
}

/* *storage is the slot's, and is replaced if the picture has outgrown it, even when this then fails. */
static tp_status write_storage(pictures *self, tp_open_frame *frame, const tp_upload *upload, tp_storage **storage)
{
    if (!*storage || !tp_storage_holds(*storage, frame->context, &upload->tiling))
        TP_TRY(tp_storage_pool_take(&self->pool, frame->context, &upload->tiling, *storage, frame->stream, storage));
    tp_storage *to = *storage;
    /* The CPU writes staging memory at once, so the stream must have read what was last put there. */
    if (upload->tiling.staged_bytes && to->timeline)
        TP_TRY(tp_timeline_host_wait(to->timeline, to->last_use));
    tp_open_frame_hold(frame, (tp_objects){.images = {to->image}, .image_count = 1}, 0);
    TP_TRY(tp_initial_release_enqueue_wait(&to->image->shared, frame->stream));
    return tp_storage_write(to, NULL, upload, frame->stream);
}

static tp_status write_frame(pictures *self, tp_open_frame *frame, const tp_upload *upload, tp_shader_text *shader)
{
    tp_ring *ring = frame->ring;
    tp_ring_picture *picture = &self->slots[frame->slot];
    tp_storage *old = picture->storage, *used = old;
    if (old) {
        old->timeline = &frame->waits->timeline;
        old->last_use = frame->wait_value;
    }
    tp_status status = write_storage(self, frame, upload, &used);
    if (status == TP_OK)
        status = tp_ring_signal_frame(frame);
    if (status == TP_OK) {
        *picture = (tp_ring_picture){used, upload->tiling, picture->ring_id};
        tp_shader_text_assign(&used->shader, shader);
        if (used != old) /* before the close, after which another writer may free `used` */
            tp_storage_pool_put(&self->pool, old, used);
        tp_ring_close_frame(frame, TP_FRAME_ENDED);
    } else {
        tp_frame_cancel_on_error(frame->handle, status);
        tp_storage_pool_put(&self->pool, used != old ? used : NULL, NULL);
    }
    if (used != old && (old || status != TP_OK))
        tp_ring_wake_retirer(ring);
    return status;
}

tp_status tp_ring_show(tp_ring *ring, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream)
{
    TP_ENTER();
    TP_TRY(tp_ring_check(ring));
    tp_upload upload;
    uint64_t stream_id;
    TP_TRY(tp_upload_init(&upload, tensor, picture));
    TP_TRY(tp_upload_check(&upload, ring->context, NULL));
    if (ring->has_members || ring->desc.mode == TP_RING_TURNS)
        return tp_fail(TP_ERROR_STATE, "pictures need an EVERY or LATEST ring to which nothing has been added");
    TP_TRY(ring->context->backend->check_stream(ring->context->backend, stream, &stream_id));
    pictures *self = pictures_of(ring);
    if (!self)
        return TP_ERROR_MEMORY;

    tp_shader_text *shader = NULL;
    pthread_mutex_lock(&self->mutex);
    tp_status status = tp_shader_text_choose(&self->last_shader, upload.shader, upload.shader_path);
    if (status == TP_OK) {
        tp_shader_text_assign(&shader, self->last_shader);
        grow_if_starved(self, ring, &upload.tiling);
    }
    pthread_mutex_unlock(&self->mutex);

    tp_open_frame *frame;
    if (status == TP_OK)
        status = tp_ring_begin_on_stream(ring, TP_WRITE, stream, stream_id, &frame);
    if (status == TP_OK)
        status = write_frame(self, frame, &upload, shader);
    tp_shader_text_assign(&shader, NULL);
    return status;
}
