/* Adding and removing frames in a channel that reserves: one whose writer never allocates for a reader. */
#include "picture/channel/replays.h"
#include "picture/channel/slots.h"

#include <string.h>

static const uint64_t FAR_AHEAD_NS = 2000000000;

tp_channel_usage tp_channel_measure(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    const tp_storage *newest = tp_replays_newest(channel).storage;
    tp_channel_usage usage = {
        .context = newest ? newest->context : NULL,
        .bytes = tp_storage_pool_bytes(&channel->pool),
        .frame_bytes = newest ? tp_storage_bytes(newest) : 0,
        .far_ahead = channel->ahead_at && tp_now() < channel->ahead_at + FAR_AHEAD_NS,
    };
    if (channel->replays)
        tp_replays_measure(channel, &usage);
    usage.starved = usage.far_ahead && channel->starved;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        if (channel->storage[slot]) {
            usage.frames++;
            const tp_storage *copy = channel->storage[slot]->host_copy;
            usage.bytes += tp_storage_bytes(channel->storage[slot]);
            usage.copy_bytes += copy ? tp_storage_bytes(copy) : 0;
        }
    pthread_mutex_unlock(&channel->mutex);
    return usage;
}

static void adopt(tp_channel *channel, tp_storage *storage)
{
    pthread_mutex_lock(&channel->mutex);
    int slot = 0;
    while (slot < TP_MAX_DEPTH && (channel->storage[slot] || channel->words[slot]))
        slot++;
    if (slot < TP_MAX_DEPTH)
        channel->storage[slot] = storage;
    else
        tp_storage_pool_put(&channel->pool, storage, storage);
    channel->starved = false;
    pthread_mutex_unlock(&channel->mutex);
}

tp_status tp_channel_grow(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    tp_channel_frame newest = tp_replays_newest(channel);
    const tp_storage *like = newest.number ? newest.storage : NULL;
    tp_tiling tiling = newest.tiling;
    tp_context *context = like ? like->context : NULL;
    tp_extent extent = context ? like->imported->extent : (tp_extent){0};
    uint64_t bytes = like ? tp_storage_bytes(like) : 0;
    pthread_mutex_unlock(&channel->mutex);
    if (!bytes)
        return TP_EMPTY;

    tp_storage *storage;
    TP_TRY(context ? tp_storage_create(context, &tiling, (tp_size){extent.width, extent.height}, &storage)
                   : tp_storage_create_shared(channel->pool.arena, &tiling, bytes, &storage));
    if (!context) /* so that the page faults are not the writer's */
        memset(storage->block.data, 0, tp_tiling_bytes(&tiling));
    adopt(channel, storage);
    return TP_OK;
}

static tp_status add_host_copy(tp_channel *channel, tp_storage *storage, const tp_tiling *tiling)
{
    tp_backend *backend = storage->context->backend;
    tp_storage *copy;
    TP_TRY(tp_storage_create_shared(channel->pool.arena, tiling, tp_storage_bytes(storage), &copy));
    memset(copy->block.data, 0, copy->block.bytes); /* so that the page faults come while no lock of CUDA's is held */
    if (backend->pin(backend, copy->block.data, copy->block.bytes) == TP_OK)
        copy->pinned_by = backend;
    pthread_mutex_lock(&channel->mutex);
    storage->host_copy = copy;
    storage->copied = 0;
    pthread_mutex_unlock(&channel->mutex);
    return TP_OK;
}

tp_status tp_channel_copy_to_host(tp_channel *channel, tp_channel_frame *frame)
{
    tp_storage *storage = channel->storage[frame->slot]; /* which stays, since a reader holds it */
    if (!storage->host_copy)
        TP_TRY(add_host_copy(channel, storage, &frame->tiling));
    if (storage->copied != frame->number) {
        tp_storage_lay_out(storage->host_copy, &frame->tiling);
        TP_TRY(tp_storage_download(storage, storage->host_copy->imported, tp_tiling_extent(&frame->tiling)));
        tp_shader_text_assign(&storage->host_copy->shader, storage->shader);
        storage->copied = frame->number;
    }
    frame->storage = storage->host_copy;
    return TP_OK;
}

/* With the mutex held: the number of the newest finished frame. A reader has no use for an older one. */
static uint64_t newest_finished(const tp_channel *channel)
{
    uint64_t finished, number = 0;
    (void)finished_number(channel, &finished); /* after a failure, no frame is of use */
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        if (number_in(channel, slot) <= finished)
            number = TP_MAX(number, number_in(channel, slot));
    return number;
}

static void discard_host_copy(tp_channel *channel, tp_storage *storage)
{
    tp_storage_pool_put(&channel->pool, storage->host_copy, storage->host_copy);
    storage->host_copy = NULL;
}

void tp_channel_shrink(tp_channel *channel, uint32_t frames)
{
    pthread_mutex_lock(&channel->mutex);
    if (channel->replays && frames <= 1)
        tp_replays_shrink(channel);
    frames = tp_replays_newest(channel).number ? frames : 0;
    int newest = newest_slot(channel);
    uint64_t useful = frames > 1 ? TP_MAX(newest_finished(channel), 1) : UINT64_MAX;
    uint32_t count = 0;
    bool writing = false;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++) {
        uint64_t word = channel->words[slot];
        /* One of another kind than the newest stays a spare for a while, in case the pictures alternate. */
        if (channel->storage[slot] && tp_latest_is_idle(word) && slot != newest && tp_latest_number(word) < useful &&
            !is_writable(channel, slot, newest))
            discard(channel, slot, channel->storage[newest]);
        if (channel->storage[slot] && !channel->readers)
            discard_host_copy(channel, channel->storage[slot]);
        count += channel->storage[slot] != NULL;
        writing |= channel->storage[slot] && word & TP_LATEST_WRITING;
    }
    /* A writer that never rests always has one of two frames open, so the other must go even if it is the newest. */
    int spared = writing && frames == 1 ? TP_NO_SLOT : newest;
    for (int slot = 0; slot < TP_MAX_DEPTH && count > frames; slot++) {
        bool needed = slot == spared || (is_writable(channel, slot, newest) && count_writable(channel, newest) == 1);
        if (channel->storage[slot] && tp_latest_is_idle(channel->words[slot]) && (!frames || !needed)) {
            discard(channel, slot, channel->storage[slot]);
            count--;
        }
    }
    pthread_mutex_unlock(&channel->mutex);
}

uint64_t tp_channel_give_up(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    uint64_t number = number_in(channel, newest_slot(channel));
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        channel->words[slot] &= TP_LATEST_WRITING - 1; /* which leaves the readers' bits */
    pthread_mutex_unlock(&channel->mutex);
    tp_channel_shrink(channel, 0);
    return number;
}

void tp_channel_storage_ids(tp_channel *channel, uint64_t ids[TP_MAX_DEPTH])
{
    pthread_mutex_lock(&channel->mutex);
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++) {
        const tp_storage *storage = channel->storage[slot];
        ids[slot] = !storage ? 0 : storage->host_copy ? storage->host_copy->id : storage->id;
    }
    pthread_mutex_unlock(&channel->mutex);
}

void tp_channel_stop_reserving(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    channel->reserves = false;
    pthread_mutex_unlock(&channel->mutex);
}

void tp_channel_seal(tp_channel *channel)
{
    (void)tp_channel_wait(channel); /* a frame that is stuck is not lent */
    if (channel->replays)
        tp_replays_seal(channel);
    tp_channel_stop_reserving(channel);
}
