/* Rings that carry pictures: each slot's storage follows the shape written to it. */
#include "interop/ring/ring.h"

void tp_open_frame_update_storage(tp_open_frame *opened, bool cancelled)
{
    tp_ring *ring = opened->ring;
    tp_slot *slot = ring->slots[opened->slot];
    tp_storage *spare = opened->replacement;
    opened->replacement = NULL;
    if (!cancelled)
        slot->tiling = opened->frame.tiling;
    if (!cancelled && spare) {
        tp_storage *replacement = spare;
        spare = slot->storage;
        slot->storage = replacement;
    }
    if (!cancelled && slot->storage)
        tp_shader_text_assign(&slot->storage->shader, ring->shader);
    if (!spare)
        return;
    /* Storage that came from the pool and was never used keeps its old timeline and last_use. */
    if (!cancelled || !spare->timeline) {
        spare->timeline = &opened->waits->timeline;
        spare->last_use = opened->wait_value;
    }
    tp_pool_put(&ring->pool, spare, cancelled ? NULL : slot->storage);
    if (tp_ring_start_retirer(ring) == TP_OK) /* if not, the next change of shape tries again */
        pthread_cond_signal(&ring->retirer.changed);
}

/* Adds a slot if the reader has missed frames for lack of one. A failure is only logged: the ring still works. */
static void grow_if_starved(tp_ring *ring, const tp_tiling *tiling)
{
    pthread_mutex_lock(&ring->mutex);
    bool grow =
        ring->latest.starved && ring->latest.may_grow && tp_latest_has_room(ring->depth, tp_tiling_bytes(tiling));
    ring->latest.starved = false;
    ring->latest.may_grow &= !grow;
    pthread_mutex_unlock(&ring->mutex);
    if (!grow)
        return;

    tp_slot *slot;
    if (tp_slot_create(ring, &slot) != TP_OK ||
        tp_storage_create(ring->context, tiling, tp_tiling_extent(tiling), &slot->storage) != TP_OK) {
        tp_log(TP_LOG_INFO, "the ring stays as deep as it is: %s", tp_last_error());
        tp_slot_destroy(slot);
        return;
    }
    pthread_mutex_lock(&ring->mutex);
    ring->slots[ring->depth++] = slot;
    ring->latest.may_grow = true;
    pthread_mutex_unlock(&ring->mutex);
}

/* The CPU writes staging memory at once, so the stream must have read what was last put there. */
static tp_status await_staging(const tp_open_frame *opened)
{
    const tp_storage *spare = opened->replacement;
    if (spare)
        return spare->timeline ? tp_timeline_host_wait(spare->timeline, spare->last_use) : TP_OK;
    return tp_timeline_host_wait(&opened->waits->timeline, opened->wait_value);
}

static tp_status write_and_end(tp_open_frame *opened, const tp_upload *upload)
{
    tp_ring *ring = opened->ring;
    tp_storage *storage = ring->slots[opened->slot]->storage;
    if (!tp_storage_holds(storage, ring->context, &upload->tiling)) {
        TP_TRY(
            tp_pool_take(&ring->pool, ring->context, &upload->tiling, storage, opened->stream, &opened->replacement));
        storage = opened->replacement;
    }
    if (upload->tiling.staged_bytes)
        TP_TRY(await_staging(opened));
    opened->frame.objects = (tp_objects){.images = {storage->image}, .image_count = 1};
    opened->frame.tiling = upload->tiling;
    TP_TRY(tp_initial_release_enqueue_wait(&storage->image->shared, opened->stream));
    TP_TRY(tp_storage_write(storage, upload, opened->stream));
    return tp_frame_end(&opened->frame);
}

tp_status tp_ring_show(tp_ring *ring, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream)
{
    TP_ENTER();
    TP_REQUIRE(ring);
    tp_backend *backend = ring->context->backend;
    tp_upload upload;
    tp_open_frame *opened;
    uint64_t stream_id;
    TP_TRY(tp_upload_init(&upload, tensor, picture));
    TP_TRY(tp_upload_check(&upload, ring->context));
    if (ring->has_objects || ring->desc.mode == TP_RING_TURNS)
        return tp_fail(TP_ERROR_STATE, "pictures need an EVERY or LATEST ring to which nothing has been added");
    TP_TRY(backend->check_stream(backend, stream, &stream_id));
    TP_TRY(tp_shader_text_choose(&ring->shader, upload.shader, upload.shader_path));
    grow_if_starved(ring, &upload.tiling);
    TP_TRY(tp_ring_begin_on_stream(ring, false, stream, stream_id, &opened));
    tp_status status = write_and_end(opened, &upload);
    return status == TP_OK ? TP_OK : tp_frame_cancel_on_error(&opened->frame, status);
}
