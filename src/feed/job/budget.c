#include "feed/job/budget.h"

#include "feed/job/table.h"

enum { SHARE_OF_TOTAL = 16, SHARE_OF_FREE = 4, MIB = 1 << 20 };

/* What feeds hold on that context beyond their first frames. */
static uint64_t extra_bytes(tp_publisher *self, const tp_context *context)
{
    uint64_t extra = context ? 0 : self->points_bytes;
    pthread_mutex_lock(&self->mutex);
    for (uint32_t i = 0; i < self->feed_count; i++) {
        tp_channel_usage usage = tp_channel_measure(&self->feeds[i]->channel);
        extra += usage.context == context ? usage.bytes - usage.frame_bytes : 0;
        extra += context ? 0 : usage.copy_bytes;
    }
    pthread_mutex_unlock(&self->mutex);
    return extra;
}

tp_status tp_publisher_check_budget(tp_publisher *self, tp_context *context, uint64_t bytes)
{
    uint64_t extra = extra_bytes(self, context), budget = self->budget;
    if (budget == UINT64_MAX) {
        size_t total = tp_host_memory_bytes(), available = total;
        if (context && context->backend->query_memory)
            TP_TRY(context->backend->query_memory(context->backend, &available, &total));
        budget = TP_MIN(total / SHARE_OF_TOTAL, (available + extra) / SHARE_OF_FREE);
    }
    if (extra + bytes > budget)
        return tp_fail(TP_ERROR_MEMORY, "%.3g MiB more would pass the job's TENSORPANE_MEMORY of %.4g MiB",
                       (double)bytes / MIB, (double)budget / MIB);
    return TP_OK;
}

/* Returns whether the feed may have more to give back later. */
static bool trim_feed(tp_publisher *self, tp_published_feed *feed, bool all)
{
    tp_channel *channel = &feed->channel;
    tp_channel_usage usage = tp_channel_measure(channel);
    uint32_t frames = all ? 1 : feed->max_frames;
    if (usage.bytes == usage.frame_bytes && !usage.copy_bytes && !feed->closed)
        return false;
    tp_channel_shrink(channel, feed->closed ? 0 : frames > 1 && usage.far_ahead ? TP_MAX_DEPTH : frames);
    tp_pool_trim(&channel->pool, all || feed->closed ? UINT64_MAX : tp_now());
    if (tp_pool_bytes(&channel->pool) && tp_publisher_check_budget(self, usage.context, 0) != TP_OK)
        tp_pool_trim(&channel->pool, UINT64_MAX);
    return true;
}

void tp_publisher_trim(tp_publisher *self, bool all)
{
    bool more = false;
    uint64_t id = 0;
    for (tp_published_feed *feed; (feed = tp_publisher_retain_feed(self, id));) {
        id = feed->id + 1;
        more |= trim_feed(self, feed, all);
        tp_publisher_release_or_free_feed(self, feed);
    }
    if (more)
        self->needs_trim = true;
}
