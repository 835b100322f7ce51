#include "feed/job/budget.h"

#include "feed/job/table.h"

#include <stdio.h>

enum {
    SHARE_OF_TOTAL = 16,
    SHARE_OF_FREE = 4,
    MIB = 1 << 20,
    IN_USE_MS = 60000,     /* for which a name that has been published again keeps its frame */
    MAX_EMPTY_FEEDS = 256, /* that have given their frames up; half of a viewer's panes */
};

/* `held` is what the feeds take of that memory already. */
static tp_status find_budget(const tp_publisher *self, tp_context *context, uint64_t held, uint64_t *budget)
{
    size_t total = tp_host_memory_bytes(), available = total;
    if ((*budget = self->budget) != UINT64_MAX)
        return TP_OK;
    if (context && context->backend->query_memory)
        TP_TRY(context->backend->query_memory(context->backend, &available, &total));
    *budget = TP_MIN(total / SHARE_OF_TOTAL, (available + held) / SHARE_OF_FREE);
    return TP_OK;
}

static bool is_in_use(const tp_published_feed *feed, uint64_t now)
{
    return now < feed->in_use_until || feed->channel.has_graphs;
}

typedef struct totals {
    uint64_t extra;   /* beyond each feed's first frame */
    uint64_t lasting; /* what trimming would leave */
    uint64_t unfreed; /* of frames that were given up */
} totals;

static totals add_up(tp_publisher *self, const tp_context *context)
{
    totals sum = {0};
    uint64_t now = tp_now();
    pthread_mutex_lock(&self->mutex);
    for (uint32_t i = 0; i < self->feed_count; i++) {
        const tp_published_feed *feed = self->feeds[i];
        tp_channel_usage usage = tp_channel_measure(&self->feeds[i]->channel);
        sum.extra += context ? 0 : usage.copy_bytes;
        if (feed->given_up) {
            sum.unfreed += usage.bytes;
        } else if (usage.context == context) {
            sum.extra += usage.bytes - usage.frame_bytes;
            sum.lasting += feed->closed ? 0 : is_in_use(feed, now) ? usage.bytes : usage.frame_bytes;
        }
    }
    pthread_mutex_unlock(&self->mutex);
    return sum;
}

tp_status tp_publisher_check_budget(tp_publisher *self, tp_context *context, uint64_t bytes)
{
    uint64_t extra = add_up(self, context).extra, budget;
    TP_TRY(find_budget(self, context, extra, &budget));
    if (extra + bytes > budget)
        return tp_fail(TP_ERROR_MEMORY, "%.3g MiB more would pass the job's TENSORPANE_MEMORY of %.4g MiB",
                       (double)bytes / MIB, (double)budget / MIB);
    return TP_OK;
}

/* Giving frames up ----------------------------------------------------------------------------------------------- */

static void close_empty_feeds(tp_publisher *self, const tp_published_feed *spared)
{
    uint32_t count = 0;
    for (tp_published_feed *feed = self->newest_feed, *older; feed; feed = older) {
        older = feed->older;
        if (feed != spared && feed->given_up && ++count > MAX_EMPTY_FEEDS)
            tp_publisher_end_feed(self, feed);
    }
}

/* Until those on that context have given up that many bytes. Returns whether any did. */
static bool give_up(tp_publisher *self, const tp_published_feed *spared, const tp_context *context, uint64_t bytes,
                    const char *cause, bool frees_now)
{
    uint64_t freed = 0, now = tp_now();
    for (tp_published_feed *feed = self->oldest_feed; feed && freed < bytes; feed = feed->newer) {
        if (feed == spared || feed->given_up || is_in_use(feed, now))
            continue;
        tp_channel_usage usage = tp_channel_measure(&feed->channel);
        if (usage.context != context || !usage.frame_bytes)
            continue;
        pthread_mutex_lock(&self->mutex);
        snprintf(feed->problem, sizeof feed->problem, "the job has freed it, since %s", cause);
        pthread_mutex_unlock(&self->mutex);
        feed->given_up = tp_channel_give_up(&feed->channel);
        feed->counted_bytes = 0;
        freed += usage.frame_bytes;
        if (frees_now)
            tp_storage_pool_trim(&feed->channel.pool, UINT64_MAX);
    }
    if (!freed)
        return false;
    tp_warn_once("", "the job frees the frames of the feeds least recently published", cause);
    close_empty_feeds(self, spared);
    self->needs_trim = true;
    tp_publisher_wake(self);
    return true;
}

void tp_publisher_count_frame(tp_publisher *self, tp_published_feed *feed, tp_context *context, uint64_t bytes)
{
    if (feed->has_frames)
        feed->in_use_until = tp_deadline(IN_USE_MS);
    feed->has_frames = true;
    if (feed->given_up)
        feed->given_up = 0;
    tp_publisher_make_newest(self, feed);
    if (bytes <= feed->counted_bytes)
        return;
    feed->counted_bytes = bytes;
    totals sum = add_up(self, context);
    uint64_t budget;
    if (find_budget(self, context, sum.lasting + sum.unfreed, &budget) != TP_OK || sum.lasting <= budget)
        return;
    char cause[128];
    snprintf(cause, sizeof cause, "newer feeds need its TENSORPANE_MEMORY of %.4g MiB", (double)budget / MIB);
    /* Freeing a GPU's memory may wait for the job's kernels, so another thread does it while that can keep up. */
    give_up(self, feed, context, sum.lasting - budget, cause, !context || sum.unfreed > budget);
}

bool tp_publisher_give_up_frames(tp_publisher *self, const tp_published_feed *feed, tp_context *context)
{
    return give_up(self, feed, context, UINT64_MAX, "a newer feed found no memory", true);
}

void tp_publisher_make_room_for_feed(tp_publisher *self)
{
    tp_published_feed *feed = self->open_count == TP_MAX_FEEDS ? self->oldest_feed : NULL;
    for (uint64_t now = tp_now(); feed && is_in_use(feed, now);)
        feed = feed->newer;
    if (!feed)
        return;
    tp_warn_once("", "the feeds least recently published are closed", "the job has as many as a publisher can");
    tp_publisher_end_feed(self, feed);
}

/* Trimming ------------------------------------------------------------------------------------------------------- */

/* Returns whether the feed may have more to give back later. */
static bool trim_feed(tp_publisher *self, tp_published_feed *feed, bool all)
{
    tp_channel *channel = &feed->channel;
    tp_channel_usage usage = tp_channel_measure(channel);
    uint64_t now = tp_now();
    bool needs_spares = !all && is_in_use(feed, now) && (feed->in_sight || now >= self->short_until);
    uint32_t frames = needs_spares ? feed->max_frames : 1;
    if (usage.bytes == (feed->given_up ? 0 : usage.frame_bytes) && !usage.copy_bytes && !feed->closed)
        return false;
    if (feed->closed && feed->owes_last)
        return true;
    tp_channel_shrink(channel, feed->closed ? 0 : frames > 1 && usage.far_ahead ? TP_MAX_DEPTH : frames);
    tp_storage_pool_trim(&channel->pool, all || feed->closed ? UINT64_MAX : tp_now());
    if (tp_storage_pool_bytes(&channel->pool) && tp_publisher_check_budget(self, usage.context, 0) != TP_OK)
        tp_storage_pool_trim(&channel->pool, UINT64_MAX);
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
