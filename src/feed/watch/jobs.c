#include "feed/watch/jobs.h"

#include "feed/watch/filter.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

typedef struct listing {
    tp_feed_filter filter;
    tp_job_visitor visit;
    void *user;
    tp_directories directories;
    tp_remote *remote;          /* that is being scanned */
    char lost[TP_MESSAGE_SIZE]; /* why the first machine that is left out is so */
    tp_status status;
    uint32_t *left_out;
    uint32_t link_count;
    tp_link *links[TP_MAX_JOBS]; /* that have yet to finish their lists */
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
    if (status == TP_FULL && tp_feed_filter_takes_pid(&self->filter, name, tp_socket_name_pid(name))) {
        ++*self->left_out;
        tp_log(TP_LOG_WARNING, "the job %s does not answer; is it stopped?", name);
    }
    if (status == TP_ERROR_UNREACHABLE)
        note_lost(self);
    else
        self->status = TP_MIN(status, TP_OK);
    if (link && tp_feed_filter_takes_pid(&self->filter, name, link->local_pid))
        self->links[self->link_count++] = link;
    else
        tp_link_release(link);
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
        tp_status status =
            message->kind == TP_FEED || message->kind == TP_CONTROL ? self->visit(self->user, link, message) : TP_OK;
        if (status == TP_ERROR_MEMORY)
            self->status = status;
        TP_TRY(status);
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
            *self->left_out += status < TP_OK || status == TP_EMPTY;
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

tp_status tp_jobs_list(const tp_feed_filter *filter, tp_job_visitor visit, void *user, uint32_t *left_out)
{
    listing self = {*filter, visit, user, .left_out = left_out};
    *left_out = 0;
    tp_directories_init(&self.directories);
    TP_TRY(tp_directories_check(&self.directories));
    tp_remote *remote;
    for (uint32_t i = 0; (remote = tp_remotes_at(self.filter.remotes, i)); i++)
        if (tp_remote_await(remote) != TP_OK)
            note_lost(&self);
    tp_directories_scan(&self.directories, connect_job, &self);
    for (uint32_t i = 0; (self.remote = tp_remotes_at(self.filter.remotes, i)); i++)
        tp_remote_scan(self.remote, connect_job, &self);
    read_lists(&self);
    return self.status == TP_OK && *self.lost ? tp_fail(TP_ERROR_UNREACHABLE, "%s", self.lost) : self.status;
}
