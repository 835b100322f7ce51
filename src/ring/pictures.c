/* Rings that carry pictures. Each slot's storage follows the shape written to it, and what a change of shape leaves
 * over becomes a spare, to be reused or freed later. */
#include "ring/ring.h"

#include <stdlib.h>

enum { MOST_SPARES = 2 * TP_MAX_DEPTH };

void tp_storage_destroy(tp_storage *storage)
{
    if (storage)
        tp_image_destroy(storage->image);
    free(storage);
}

static tp_status storage_create(tp_ring *ring, const tp_tiling *tiling, uint32_t width, uint32_t height,
                                tp_storage **out)
{
    tp_image *image;
    TP_TRY(tp_image_create_lazy(ring->context, tiling, (VkExtent2D){width, height}, &image));
    if (!(*out = tp_alloc(sizeof **out))) {
        tp_image_destroy(image);
        return TP_ERROR_MEMORY;
    }
    image->shared.in_ring = true;
    (*out)->image = image;
    return TP_OK;
}

static bool is_idle(const tp_storage *spare)
{
    uint64_t reached;
    return tp_timeline_value(&spare->last_user->timeline, &reached) == TP_OK && reached >= spare->last_value;
}

void tp_ring_trim(tp_ring *ring, uint32_t unused_ms)
{
    tp_storage *doomed = NULL;
    uint64_t now = tp_now();
    pthread_mutex_lock(&ring->mutex);
    for (tp_storage **link = &ring->spares, *spare; (spare = *link);) {
        if (spare->spare_since + unused_ms * UINT64_C(1000000) <= now && is_idle(spare)) {
            *link = spare->next;
            spare->next = doomed;
            doomed = spare;
        } else {
            link = &spare->next;
        }
    }
    pthread_mutex_unlock(&ring->mutex);
    for (tp_storage *next; doomed; doomed = next) {
        next = doomed->next;
        tp_storage_destroy(doomed);
    }
}

bool tp_ring_has_spares(tp_ring *ring)
{
    pthread_mutex_lock(&ring->mutex);
    bool any = ring->spares;
    pthread_mutex_unlock(&ring->mutex);
    return any;
}

/* Takes a spare that holds the tiling, if there is one, and counts the others. */
static tp_storage *take_spare(tp_ring *ring, const tp_tiling *tiling, uint32_t *others)
{
    *others = 0;
    pthread_mutex_lock(&ring->mutex);
    tp_storage **link = &ring->spares;
    for (; *link && !tp_image_holds((*link)->image, tiling); link = &(*link)->next)
        ++*others;
    tp_storage *spare = *link;
    if (spare)
        *link = spare->next;
    pthread_mutex_unlock(&ring->mutex);
    return spare;
}

/* A side that has outgrown its image once will do so again, so it gets a quarter more. */
static uint32_t grown(uint32_t needed, uint32_t had, uint32_t limit)
{
    return needed <= had || needed > limit ? needed : TP_MIN(needed + needed / 4, limit);
}

/* Finds the open frame an image in place of `old`, which may be NULL. */
static tp_status replace_storage(tp_open_frame *opened, const tp_image *old, const tp_tiling *tiling)
{
    tp_ring *ring = opened->ring;
    uint32_t spares;
    tp_storage *spare = opened->replacement = take_spare(ring, tiling, &spares);
    if (spare)
        return tp_timeline_enqueue_wait(&spare->last_user->timeline, spare->last_value, opened->stream);

    if (spares >= MOST_SPARES)
        tp_ring_trim(ring, 0);
    uint32_t limit = ring->context->gpu->limits.maxImageDimension2D;
    bool outgrown = old && old->face.format == tp_tiling_format(tiling);
    uint32_t width = outgrown ? grown(tp_tiling_extent(tiling).width, old->face.extent.width, limit)
                              : tp_tiling_extent(tiling).width;
    uint32_t height = outgrown ? grown(tp_tiling_extent(tiling).height, old->face.extent.height, limit)
                               : tp_tiling_extent(tiling).height;
    tp_status status = storage_create(ring, tiling, width, height, &opened->replacement);
    if (status != TP_ERROR_MEMORY || (!spares && !outgrown))
        return status;
    tp_ring_trim(ring, 0);
    return storage_create(ring, tiling, tp_tiling_extent(tiling).width, tp_tiling_extent(tiling).height,
                          &opened->replacement);
}

void tp_open_frame_settle_storage(tp_open_frame *opened, bool cancelled)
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
    if (!spare)
        return;
    /* One that was taken from the spares and never used keeps the point that it came with. */
    if (!cancelled || !spare->last_user) {
        spare->last_user = opened->waits;
        spare->last_value = opened->wait_value;
    }
    spare->spare_since = tp_now();
    spare->next = ring->spares;
    ring->spares = spare;
}

/* Adds a slot if the reader has gone without for lack of one. Failing to is no error: the ring works as it is. */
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
        storage_create(ring, tiling, tp_tiling_extent(tiling).width, tp_tiling_extent(tiling).height, &slot->storage) !=
            TP_OK) {
        tp_log(TP_LOG_INFO, "the ring stays as deep as it is: %s", tp_last_error());
        tp_slot_destroy(slot);
        return;
    }
    pthread_mutex_lock(&ring->mutex);
    ring->slots[ring->depth++] = slot;
    ring->latest.may_grow = true;
    pthread_mutex_unlock(&ring->mutex);
}

static tp_status fit_storage(tp_open_frame *opened, const tp_tiling *tiling)
{
    tp_frame *frame = &opened->frame;
    tp_image *image = tp_frame_image(frame, 0);
    if (!image || !tp_image_holds(image, tiling)) {
        TP_TRY(replace_storage(opened, image, tiling));
        image = opened->replacement->image;
    }
    frame->objects = (tp_objects){.images = {image}, .image_count = 1};
    frame->has_tiling = true;
    frame->tiling = *tiling;
    return tp_handover_enqueue_wait(&image->shared, opened->stream);
}

tp_status tp_ring_begin_tiling(tp_ring *ring, const tp_tiling *tiling, tp_stream stream, tp_frame **frame)
{
    if (ring->has_objects || ring->desc.mode == TP_RING_TURNS)
        return tp_fail(TP_ERROR_STATE, "pictures need an EVERY or LATEST ring to which nothing has been added");
    tp_backend *backend = ring->context->backend;
    TP_TRY(tp_context_check_tiling(ring->context, tiling));
    uint64_t stream_id;
    TP_TRY(backend->check_stream(backend, stream, &stream_id));
    grow_if_starved(ring, tiling);

    tp_open_frame *opened;
    TP_TRY(tp_ring_begin_on_stream(ring, false, stream, stream_id, &opened));
    tp_status status = fit_storage(opened, tiling);
    if (status != TP_OK)
        return tp_frame_abandon(&opened->frame, status);
    *frame = &opened->frame;
    return TP_OK;
}

tp_status tp_ring_write_tiling(tp_ring *ring, const tp_tiling *tiling, const tp_tensor *tensor, tp_stream stream)
{
    tp_frame *frame = NULL;
    TP_TRY(tp_context_check_tensor(ring->context, tensor));
    TP_TRY(tp_ring_begin_tiling(ring, tiling, stream, &frame));
    tp_status status = tp_image_write_tiling(tp_frame_image(frame, 0), tiling, tensor, stream);
    if (status == TP_OK)
        status = tp_frame_end(frame);
    return status == TP_OK ? TP_OK : tp_frame_abandon(frame, status);
}

tp_status tp_ring_show(tp_ring *ring, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream)
{
    TP_ENTER();
    TP_REQUIRE(ring);
    tp_tiling tiling;
    TP_TRY(tp_tiling_init(&tiling, tensor, picture));
    return tp_ring_write_tiling(ring, &tiling, tensor, stream);
}
