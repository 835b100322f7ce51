/* A channel's life, and its readers. */
#include "picture/channel/slots.h"

#include <stdlib.h>

enum { MIN_DEPTH = 2, SLOTS_PER_READER = 2 }; /* a frame to keep and one to write, and those that readers hold */

_Static_assert(MIN_DEPTH + SLOTS_PER_READER * TP_MAX_READERS <= TP_MAX_DEPTH, "readers never take the writer's slots");

void tp_channel_init(tp_channel *channel)
{
    *channel = (tp_channel){.depth = MIN_DEPTH};
    pthread_mutex_init(&channel->mutex, NULL);
    tp_pool_init(&channel->pool, NULL);
}

void tp_channel_init_reserving(tp_channel *channel, tp_arena *arena)
{
    tp_channel_init(channel);
    channel->depth = TP_MAX_DEPTH;
    channel->reserves = true;
    channel->pool.arena = arena;
}

bool tp_channel_finish(tp_channel *channel)
{
    if (channel->open.active)
        tp_channel_cancel(channel);
    tp_background_task_finish(&channel->trimming);
    for (const tp_channel_timeline *on = channel->timelines; on; on = on->next)
        if (!tp_timeline_drain(on->timeline, on->last_signal, "a channel"))
            return false;
    tp_channel_clear(channel);
    tp_pool_finish(&channel->pool);
    tp_shader_text_assign(&channel->shader, NULL);
    for (tp_channel_timeline *on; (on = channel->timelines); free(on)) {
        channel->timelines = on->next;
        tp_timeline_destroy(on->timeline);
    }
    pthread_mutex_destroy(&channel->mutex);
    return true;
}

static void *trim_pool(void *pool)
{
    tp_pool_trim(pool, tp_now());
    return NULL;
}

bool tp_channel_trim(tp_channel *channel)
{
    uint64_t expiry = tp_pool_next_expiry(&channel->pool);
    if (expiry <= tp_now())
        tp_background_task_start(&channel->trimming, trim_pool, &channel->pool);
    return expiry != UINT64_MAX;
}

int tp_channel_add_reader(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    int reader = __builtin_ctz(~channel->readers);
    if (reader < TP_MAX_READERS)
        channel->readers |= 1u << reader;
    uint32_t needed = MIN_DEPTH + SLOTS_PER_READER * (uint32_t)__builtin_popcount(channel->readers);
    channel->depth = TP_MAX(channel->depth, needed);
    pthread_mutex_unlock(&channel->mutex);
    return reader < TP_MAX_READERS ? reader : -1;
}

void tp_channel_remove_reader(tp_channel *channel, int reader)
{
    tp_channel_take_back(channel, reader, TP_NO_SLOT);
    pthread_mutex_lock(&channel->mutex);
    channel->readers &= ~(1u << reader);
    pthread_mutex_unlock(&channel->mutex);
}

uint64_t tp_channel_newest(tp_channel *channel, tp_tiling *tiling, bool *cuda)
{
    pthread_mutex_lock(&channel->mutex);
    int slot = newest_slot(channel);
    uint64_t number = number_in(channel, slot);
    if (number && tiling) {
        const tp_context *context = tp_storage_context(channel->storage[slot]);
        *tiling = channel->tilings[slot];
        *cuda = context && tp_context_is_cuda(context);
    }
    pthread_mutex_unlock(&channel->mutex);
    return number;
}

/* Empties the idle slots whose frames a reader has had. The writer spares the newest finished frame, and would
 * otherwise overwrite the one after it again and again, before that can finish. */
static void forget_frames(tp_channel *channel, int newest, uint64_t up_to)
{
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++) {
        uint64_t word = channel->words[slot];
        if (slot != newest && tp_latest_is_idle(word) && tp_latest_number(word) <= up_to)
            tp_latest_publish(&channel->words[slot], 0);
    }
}

/* As tp_latest_pick_read, for a channel that reserves. *needs_frame says whether tp_channel_grow would help. */
static int pick_reserved(tp_channel *channel, const uint64_t *seen, int reader, uint64_t finished, uint64_t after,
                         bool *needs_frame)
{
    int newest = newest_slot(channel), best = tp_latest_pick_read(seen, TP_MAX_DEPTH, finished, after);
    if (best == TP_NO_SLOT && finished > after)
        forget_frames(channel, newest, after);
    if (count_writable(channel, newest) > 1 || (best != TP_NO_SLOT && !is_writable(channel, best, newest)))
        return best;
    *needs_frame = finished > after;

    /* A reader that moves on to a frame which another holds gives its own back, and that makes room. */
    uint64_t held[TP_MAX_DEPTH];
    bool holds_one = false;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++) {
        held[slot] = tp_latest_is_held(seen[slot]) ? seen[slot] : 0;
        holds_one |= seen[slot] >> reader & 1;
    }
    return holds_one ? tp_latest_pick_read(held, TP_MAX_DEPTH, finished, after) : TP_NO_SLOT;
}

static tp_status lend_locked(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame, bool *pending)
{
    uint64_t seen[TP_MAX_DEPTH], finished, newest = number_in(channel, newest_slot(channel));
    *pending = newest > after;
    if (!*pending)
        return TP_EMPTY;
    TP_TRY(finished_number(channel, &finished));
    tp_latest_snapshot(channel->words, channel->depth, seen);
    bool needs_frame = false;
    int slot = channel->reserves ? pick_reserved(channel, seen, reader, finished, after, &needs_frame)
                                 : tp_latest_pick_read(seen, channel->depth, finished, after);
    if (slot == TP_NO_SLOT) {
        channel->starved |= finished > after;
        return needs_frame ? TP_FULL : TP_EMPTY;
    }
    channel->starved &= !channel->reserves;
    tp_latest_claim_read(&channel->words[slot], seen[slot], (uint32_t)reader);
    *frame =
        (tp_channel_frame){channel->storage[slot], number_in(channel, slot), (uint32_t)slot, channel->tilings[slot]};
    frame->tiling.staged_bytes = 0;
    *pending = newest > frame->number;
    return TP_OK;
}

tp_status tp_channel_lend(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame, bool *pending)
{
    pthread_mutex_lock(&channel->mutex);
    tp_status status = lend_locked(channel, reader, after, frame, pending);
    pthread_mutex_unlock(&channel->mutex);
    return status;
}

void tp_channel_take_back(tp_channel *channel, int reader, int kept_slot)
{
    pthread_mutex_lock(&channel->mutex);
    for (int slot = 0; slot < (int)channel->depth; slot++)
        if (slot != kept_slot)
            tp_latest_release_read(&channel->words[slot], (uint32_t)reader);
    pthread_mutex_unlock(&channel->mutex);
}
