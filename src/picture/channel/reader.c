/* Lending a channel's frames to its readers. */
#include "picture/channel/replays.h"
#include "picture/channel/slots.h"

enum { SLOTS_PER_READER = 2 };

_Static_assert(TP_CHANNEL_MIN_DEPTH + SLOTS_PER_READER * TP_MAX_READERS <= TP_MAX_DEPTH,
               "readers never take the writer's slots");

int tp_channel_add_reader(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    int reader = __builtin_ctz(~channel->readers);
    if (reader < TP_MAX_READERS)
        channel->readers |= 1u << reader;
    uint32_t needed = TP_CHANNEL_MIN_DEPTH + SLOTS_PER_READER * (uint32_t)__builtin_popcount(channel->readers);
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
    tp_channel_frame newest = tp_replays_newest(channel);
    if (newest.number && tiling) {
        *tiling = newest.tiling;
        *cuda = newest.storage->context && tp_context_is_cuda(newest.storage->context);
    }
    pthread_mutex_unlock(&channel->mutex);
    return newest.number;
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

static void lend_slot(tp_channel *channel, int reader, int slot, tp_channel_frame *frame)
{
    tp_latest_claim_read(&channel->words[slot], channel->words[slot], (uint32_t)reader);
    *frame =
        (tp_channel_frame){channel->storage[slot], number_in(channel, slot), (uint32_t)slot, channel->tilings[slot]};
    frame->tiling.staged_bytes = 0;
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
    lend_slot(channel, reader, slot, frame);
    *pending = newest > frame->number;
    return TP_OK;
}

static tp_status lend_with_replays(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame,
                                   bool *pending)
{
    tp_status status = tp_replays_collect(channel, reader, after);
    /* A reader that moves on to a frame which another holds gives its own back, and that makes room. */
    if (status == TP_OK || (status == TP_FULL && after && number_in(channel, newest_slot(channel)) > after))
        status = lend_locked(channel, reader, after, frame, pending);
    else
        *pending = true;
    if (status == TP_OK)
        tp_replays_set_step(channel, frame);
    *pending |= tp_replays_are_running(channel);
    return status;
}

tp_status tp_channel_lend(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame, bool *pending)
{
    pthread_mutex_lock(&channel->mutex);
    tp_status status = (channel->replays ? lend_with_replays : lend_locked)(channel, reader, after, frame, pending);
    pthread_mutex_unlock(&channel->mutex);
    return status;
}

static tp_status hold_locked(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame)
{
    tp_status status = channel->replays ? tp_replays_collect(channel, reader, after) : TP_OK;
    frame->storage = NULL;
    if (status != TP_OK)
        return status == TP_EMPTY ? TP_OK : status;
    int newest = newest_slot(channel);
    if (number_in(channel, newest) <= after)
        return TP_EMPTY;
    if (channel->words[newest] & TP_LATEST_WRITING ||
        (channel->reserves && is_writable(channel, newest, newest) && count_writable(channel, newest) == 1))
        return TP_FULL;
    lend_slot(channel, reader, newest, frame);
    return TP_OK;
}

tp_status tp_channel_hold(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame)
{
    pthread_mutex_lock(&channel->mutex);
    tp_status status = hold_locked(channel, reader, after, frame);
    pthread_mutex_unlock(&channel->mutex);
    return status;
}

tp_status tp_channel_query(tp_channel *channel, tp_channel_frame *frame)
{
    uint64_t finished;
    pthread_mutex_lock(&channel->mutex);
    tp_status status = finished_number(channel, &finished);
    if (status == TP_OK && finished < frame->number)
        status = TP_EMPTY;
    if (status == TP_OK && channel->replays)
        tp_replays_set_step(channel, frame);
    pthread_mutex_unlock(&channel->mutex);
    return status;
}

bool tp_channel_is_busy(tp_channel *channel)
{
    uint64_t finished;
    pthread_mutex_lock(&channel->mutex);
    bool is_busy = finished_number(channel, &finished) == TP_OK && finished < channel->last_number;
    pthread_mutex_unlock(&channel->mutex);
    return is_busy;
}

void tp_channel_take_back(tp_channel *channel, int reader, int kept_slot)
{
    pthread_mutex_lock(&channel->mutex);
    for (int slot = 0; slot < (int)channel->depth; slot++)
        if (slot != kept_slot)
            tp_latest_release_read(&channel->words[slot], (uint32_t)reader);
    pthread_mutex_unlock(&channel->mutex);
}
