/* tp_feed_list. */
#include "feed/watch/filter.h"
#include "feed/watch/jobs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    char address[2 * TP_SOCKET_NAME_SIZE], name[TP_MAX_NAME + 1];
    char contents[sizeof(tp_shape_text) + 32], problem[TP_MESSAGE_SIZE];
    tp_host host;
    int32_t pid, rank;
    tp_wire_status status;
} entry;

typedef struct listing {
    tp_feed_filter filter;
    tp_host host;
    size_t count, room;
    entry *entries;
} listing;

static tp_status add_entry(void *user, tp_link *link, const tp_message *feed)
{
    listing *self = user;
    if (feed->kind != TP_FEED || !tp_feed_filter_takes_name(&self->filter, feed->name))
        return TP_OK;
    if (++link->feeds_listed > 2 * TP_MAX_FEEDS)
        return tp_malformed("it lists more feeds than a job can have");
    if (self->count == self->room) {
        entry *grown = reallocarray(self->entries, self->room = 2 * self->room + 16, sizeof *grown);
        if (!grown)
            return tp_fail(TP_ERROR_MEMORY, "there is no memory to list %zu feeds", self->count);
        self->entries = grown;
    }
    entry *added = &self->entries[self->count++];
    *added = (entry){
        .host = link->remote ? link->host : self->host, .pid = link->pid, .rank = link->rank, .status = feed->status};
    char remote[sizeof "4294967295:"] = "";
    if (link->remote)
        snprintf(remote, sizeof remote, "%u:", tp_remote_id(link->remote));
    snprintf(added->address, sizeof added->address, "%s%s/%" PRIu64, remote, link->name, feed->target.feed);
    memcpy(added->name, feed->name, sizeof added->name);
    memcpy(added->problem, feed->text, sizeof added->problem);
    if (feed->status.points)
        snprintf(added->contents, sizeof added->contents, "a curve of %" PRIu64 " point%s", feed->status.points,
                 feed->status.points == 1 ? "" : "s");
    else if (feed->has & TP_HAS_PICTURE)
        snprintf(added->contents, sizeof added->contents, "%s %s on %s", tp_tiling_shape_text(&feed->tiling).text,
                 tp_dtype_name(feed->tiling.dtype), feed->picture.device == TP_DEVICE_CUDA ? "CUDA" : "the CPU");
    return TP_OK;
}

static int compare_entries(const void *one, const void *other)
{
    const entry *a = one, *b = other;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    int by_host = strverscmp(a->host.name, b->host.name);
    return by_host ? by_host : a->pid != b->pid ? a->pid - b->pid : strcmp(a->name, b->name);
}

tp_status tp_feed_list(const tp_feed_filter *filter, void (*visit)(void *user, const tp_feed_info *feed), void *user)
{
    TP_ENTER();
    TP_REQUIRE(visit);
    listing self = {0};
    TP_TRY(tp_feed_filter_read(&self.filter, filter));
    self.host = tp_this_host();
    tp_status status = tp_jobs_list(&self.filter, add_entry, &self, &(uint32_t){0});
    char cause[TP_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", tp_last_error());
    if (self.count)
        qsort(self.entries, self.count, sizeof *self.entries, compare_entries);
    tp_paused_call paused = tp_call_pause();
    for (size_t i = 0; i < self.count && (status == TP_OK || status == TP_ERROR_UNREACHABLE); i++) {
        const entry *feed = &self.entries[i];
        visit(user, &(tp_feed_info){feed->address, feed->name, *feed->contents ? feed->contents : NULL, feed->pid,
                                    feed->rank, feed->status.frames, feed->status.bytes, feed->status.dropped,
                                    *feed->problem ? feed->problem : NULL, feed->host.name,
                                    feed->status.kind != TP_FRAME_PICTURE});
    }
    tp_call_resume(paused);
    free(self.entries);
    return status == TP_OK ? TP_OK : tp_fail(status, "%s", cause);
}
