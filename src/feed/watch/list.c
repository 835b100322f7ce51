/* tp_feed_list: asking every job for its feeds. */
#include "feed/watch/filter.h"
#include "feed/watch/link.h"

#include <poll.h>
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
    tp_directories directories;
    tp_host host;
    tp_remote *remote;          /* that is being scanned */
    char lost[TP_MESSAGE_SIZE]; /* why the first machine that is left out is so */
    tp_status status;
    uint32_t link_count;
    tp_link *links[TP_MAX_JOBS]; /* that have yet to finish their lists */
    size_t count, room;
    entry *entries;
} listing;

/* Keeps the last error for the caller, if it is the first of its kind, and otherwise logs it. */
static void note_lost(listing *self)
{
    if (!*self->lost)
        snprintf(self->lost, sizeof self->lost, "%s", tp_last_error());
    else if (strcmp(self->lost, tp_last_error()) != 0)
        tp_log(TP_LOG_WARNING, "%s", tp_last_error());
}

static void connect_job(void *user, const char *name)
{
    listing *self = user;
    tp_link *link = NULL;
    if (self->status != TP_OK)
        return;
    for (uint32_t i = 0; i < self->link_count; i++) /* two commands may lead to the same machine */
        if (strcmp(self->links[i]->name, name) == 0)
            return;
    tp_status status = self->link_count < TP_MAX_JOBS
                           ? tp_link_create(self->remote, &self->directories, name, &link)
                           : tp_fail(TP_ERROR_LIMIT, "over %d jobs are publishing", TP_MAX_JOBS);
    if (status == TP_FULL)
        tp_log(TP_LOG_WARNING, "the job %s does not answer; is it stopped?", name);
    if (status == TP_ERROR_UNREACHABLE)
        note_lost(self);
    else
        self->status = TP_MIN(status, TP_OK);
    if (link && tp_feed_filter_takes_pid(&self->filter, link->pid))
        self->links[self->link_count++] = link;
    else
        tp_link_release(link);
}

static tp_status add_entry(listing *self, tp_link *link, const tp_message *feed)
{
    if (++link->feeds_listed > 2 * TP_MAX_FEEDS)
        return tp_malformed("it lists more feeds than a job can have");
    if (self->count == self->room) {
        entry *grown = reallocarray(self->entries, self->room = 2 * self->room + 16, sizeof *grown);
        if (!grown)
            return self->status = tp_fail(TP_ERROR_MEMORY, "there is no memory to list %zu feeds", self->count);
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

/* Reads what has come. Returns TP_EMPTY if there is more to come. */
static tp_status read_list(listing *self, tp_link *link)
{
    for (int turn = 0; turn < TP_MAX_FEEDS; turn++) {
        tp_packet packet;
        TP_TRY(tp_link_receive(link, 0, &packet));
        tp_close_if_open(packet.fd);
        const tp_message *message = &packet.message;
        if (message->kind == TP_LISTED || !tp_feed_filter_takes_rank(&self->filter, link->rank))
            return TP_OK;
        if (message->kind == TP_HELLO)
            tp_link_send(link, &(tp_message){TP_LIST});
        if (message->kind == TP_FEED && tp_feed_filter_takes_name(&self->filter, message->name))
            TP_TRY(add_entry(self, link, message));
    }
    return TP_EMPTY;
}

static void read_lists(listing *self)
{
    struct pollfd fds[TP_MAX_JOBS];
    uint64_t deadline = tp_deadline(self->filter.remotes ? TP_REMOTE_ANSWER_MS : TP_ANSWER_MS);
    while (self->link_count) {
        uint64_t now = tp_now();
        for (uint32_t i = 0; i < self->link_count; i++)
            fds[i] = (struct pollfd){self->links[i]->connection.socket, POLLIN};
        poll(fds, self->link_count, tp_ms_until(deadline));
        for (uint32_t i = self->link_count; i-- > 0;) {
            tp_link *link = self->links[i];
            tp_status status = self->status != TP_OK ? TP_CLOSED : fds[i].revents ? read_list(self, link) : TP_EMPTY;
            if (status == TP_EMPTY && now < deadline)
                continue;
            if (status == TP_ERROR_UNREACHABLE)
                note_lost(self);
            else if (status < TP_OK || status == TP_EMPTY)
                tp_log(TP_LOG_WARNING, "%s is left out: %s", tp_link_describe(link).text,
                       status == TP_EMPTY ? "it does not answer; is it stopped?" : tp_last_error());
            tp_link_release(link);
            self->links[i] = self->links[--self->link_count];
        }
    }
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
    tp_directories_init(&self.directories);
    TP_TRY(tp_directories_check(&self.directories));
    self.host = tp_this_host();
    tp_remote *remote;
    for (uint32_t i = 0; (remote = tp_remotes_at(self.filter.remotes, i)); i++)
        if (tp_remote_await(remote) != TP_OK)
            note_lost(&self);
    tp_directories_scan(&self.directories, connect_job, &self);
    for (uint32_t i = 0; (self.remote = tp_remotes_at(self.filter.remotes, i)); i++)
        tp_remote_scan(self.remote, connect_job, &self);
    read_lists(&self);
    if (self.count)
        qsort(self.entries, self.count, sizeof *self.entries, compare_entries);
    tp_paused_call paused = tp_call_pause();
    for (size_t i = 0; i < self.count && self.status == TP_OK; i++) {
        const entry *feed = &self.entries[i];
        visit(user, &(tp_feed_info){feed->address, feed->name, *feed->contents ? feed->contents : NULL, feed->pid,
                                    feed->rank, feed->status.frames, feed->status.bytes, feed->status.dropped,
                                    *feed->problem ? feed->problem : NULL, feed->host.name,
                                    feed->status.kind != TP_FRAME_PICTURE});
    }
    tp_call_resume(paused);
    free(self.entries);
    return self.status == TP_OK && *self.lost ? tp_fail(TP_ERROR_UNREACHABLE, "%s", self.lost) : self.status;
}
