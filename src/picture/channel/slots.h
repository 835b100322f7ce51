/* Helpers for a channel's slots. The caller holds the channel's mutex. */
#pragma once

#include "picture/channel/channel.h"

static inline uint64_t number_in(const tp_channel *channel, int slot)
{
    return tp_latest_number(channel->words[slot]);
}

/* The number up to which all frames have finished. */
static inline tp_status finished_number(const tp_channel *channel, uint64_t *finished)
{
    *finished = channel->last_number;
    for (const tp_channel_timeline *on = channel->timelines; on; on = on->next) {
        uint64_t reached;
        TP_TRY(tp_timeline_value(on->timeline, &reached));
        if (reached < on->last_signal)
            *finished = TP_MIN(*finished, reached);
    }
    return TP_OK;
}

/* The slot with the highest number, which is 0 in an empty channel. */
static inline int newest_slot(const tp_channel *channel)
{
    int newest = 0;
    for (int slot = 1; slot < (int)channel->depth; slot++)
        newest = number_in(channel, slot) > number_in(channel, newest) ? slot : newest;
    return newest;
}

/* Whether the writer could put a picture like the newest in that slot, with no allocation. */
static inline bool is_writable(const tp_channel *channel, int slot, int newest)
{
    return channel->storage[newest] && !tp_latest_is_held(channel->words[slot]) &&
           tp_storage_holds(channel->storage[slot], channel->storage[newest]->context, &channel->tilings[newest]);
}

static inline uint32_t count_writable(const tp_channel *channel, int newest)
{
    uint32_t count = 0;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        count += is_writable(channel, slot, newest);
    return count;
}

/* `successor` is as for tp_storage_pool_put. */
static inline void discard(tp_channel *channel, int slot, const tp_storage *successor)
{
    tp_storage_pool_put(&channel->pool, channel->storage[slot], successor);
    channel->storage[slot] = NULL;
    tp_latest_publish(&channel->words[slot], 0);
}
