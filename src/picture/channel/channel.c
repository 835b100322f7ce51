#include "picture/channel/channel.h"

#include <stdlib.h>

void tp_channel_init(tp_channel *channel)
{
    *channel = (tp_channel){.depth = TP_CHANNEL_MIN_DEPTH};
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
