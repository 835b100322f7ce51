/* The thread that finds jobs, gives their feeds panes, and receives their messages. */
#include "viewer/feed_source.h"
#include "viewer/viewer.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { SCAN_MS = 250, RETRY_MS = 3000, MESSAGES_PER_TURN = 256 };

/* A job's socket. It is remembered for as long as it is there, so that only a failure leads to a second connection. */
typedef struct seen_job {
    char name[TP_SOCKET_NAME_SIZE];
    tp_link *link;     /* NULL once it is of no more interest */
    bool listed;       /* in the last scan */
    uint64_t retry_at; /* after a failure; or 0 */
    bool left_out;     /* it has a feed that found no pane */
} seen_job;

typedef enum pane_state {
    PANE_LIVE,
    PANE_GONE,   /* its job has ended, and it keeps the last frame */
    PANE_LOST,   /* its machine cannot be reached, and it keeps the last frame */
    PANE_FAILED, /* its link has failed, and the job may overwrite the frame on show */
    PANE_CLOSED, /* its feed was closed, and it is hidden */
} pane_state;

typedef struct watched_pane {
    char name[TP_MAX_NAME + 1];
    char job[TP_SOCKET_NAME_SIZE];
    const tp_remote *remote;
    int32_t rank;
    const tp_link *link; /* NULL unless it is live */
    uint64_t feed;
    pane_state state;
    tp_source *source;
    tp_source *former; /* its last source, until the drawing thread has been handed that */
} watched_pane;

struct tp_watch {
    tp_group *group;
    tp_feed_filter filter;
    char **names; /* the filter's */
    tp_directories directories;
    tp_host host;                           /* this machine, if there are others to tell it from */
    tp_remote *remotes[TP_MAX_REMOTES + 1]; /* ends with NULL */
    tp_remote *scanned;                     /* the machine that a scan has come to */
    pthread_t thread;
    bool running;
    atomic_bool stop;
    uint32_t job_count, pane_count;
    seen_job jobs[TP_MAX_JOBS];
    watched_pane panes[TP_MAX_PANES];
};

static seen_job *find_job(tp_watch *self, const char *name)
{
    for (uint32_t i = 0; i < self->job_count; i++)
        if (strcmp(self->jobs[i].name, name) == 0)
            return &self->jobs[i];
    return NULL;
}

/* A job is known by its name alone, so one that two commands lead to has its panes once. */
static void connect_if_new(void *user, const char *name)
{
    tp_watch *self = user;
    seen_job *job = find_job(self, name);
    tp_link *link;
    if (job) {
        job->listed = true;
    } else if (self->job_count < TP_MAX_JOBS &&
               tp_link_create(self->scanned, &self->directories, name, &link) == TP_OK) {
        job = &self->jobs[self->job_count];
        bool taken = tp_feed_filter_takes_pid(&self->filter, link->pid);
        *job = (seen_job){.link = taken ? link : NULL, .listed = true};
        memcpy(job->name, link->name, sizeof job->name);
        self->job_count++;
        if (!taken)
            tp_link_release(link);
    }
}

static void set_state(tp_watch *self, uint32_t index, pane_state state)
{
    static const char *const notes[] = {[PANE_GONE] = "producer gone",
                                        [PANE_LOST] = "link lost",
                                        [PANE_FAILED] = "cannot be shown",
                                        [PANE_CLOSED] = NULL};
    self->panes[index].state = state;
    pthread_mutex_lock(&self->group->mutex);
    self->group->labels[index].note = notes[state];
    self->group->labels[index].hidden = state == PANE_CLOSED;
    tp_group_unlock_relabelled(self->group);
}

/* Once a link is back, the panes of jobs that ended meanwhile say so. */
static void scan_remote(tp_watch *self, tp_remote *remote)
{
    bool up = tp_remote_scan(self->scanned = remote, connect_if_new, self);
    for (uint32_t i = 0; up && i < self->pane_count; i++)
        if (self->panes[i].state == PANE_LOST && self->panes[i].remote == remote && !find_job(self, self->panes[i].job))
            set_state(self, i, PANE_GONE);
}

/* A machine that was never reached has no pane to say so, and whoever looks at a browser does not see the log. */
static void update_notice(tp_watch *self)
{
    tp_group *group = self->group;
    char notice[sizeof group->notice] = "";
    for (tp_remote **remote = self->remotes; *remote && !*notice; remote++)
        if (tp_remote_check(*remote) != TP_OK)
            snprintf(notice, sizeof notice, "link down: %.240s", tp_last_error());
    if (strcmp(notice, group->notice) == 0) /* only this thread writes it */
        return;
    pthread_mutex_lock(&group->mutex);
    memcpy(group->notice, notice, sizeof notice);
    tp_group_unlock_relabelled(group);
}

static void scan(tp_watch *self)
{
    for (seen_job *job = self->jobs; job < self->jobs + self->job_count; job++) {
        job->listed = false;
        if (job->link)
            tp_link_flush(job->link);
    }
    self->scanned = NULL;
    tp_directories_scan(&self->directories, connect_if_new, self);
    for (tp_remote **remote = self->remotes; *remote; remote++)
        scan_remote(self, *remote);
    update_notice(self);
    for (uint32_t i = self->job_count; i-- > 0;)
        if (!self->jobs[i].link &&
            (!self->jobs[i].listed || (self->jobs[i].retry_at && tp_now() > self->jobs[i].retry_at)))
            self->jobs[i] = self->jobs[--self->job_count];
}

/* Hands the drawing thread a source to destroy, once it shows another. */
static bool retire_former(tp_watch *self, uint32_t index)
{
    watched_pane *pane = &self->panes[index];
    tp_source *none = NULL;
    if (pane->former && atomic_compare_exchange_strong(&self->group->mailboxes[index].retired, &none, pane->former))
        pane->former = NULL;
    return !pane->former;
}

/* The pane has no former source. */
static void replace_source(tp_watch *self, uint32_t index, tp_source *source)
{
    self->panes[index].former = self->panes[index].source;
    self->panes[index].source = source;
    tp_group_announce(self->group, index, source);
    retire_former(self, index);
}

static int find_pane(const tp_watch *self, const tp_link *link, uint64_t feed)
{
    for (uint32_t i = 0; i < self->pane_count; i++)
        if (self->panes[i].link == link && self->panes[i].feed == feed)
            return (int)i;
    return -1;
}

static bool is_same_feed(const watched_pane *pane, const tp_link *link, const tp_message *feed)
{
    return pane->state != PANE_CLOSED && pane->feed == feed->target.feed && strcmp(pane->job, link->name) == 0;
}

/* A lost pane waits for its own feed, whose job may still be running. */
static bool is_successor(const watched_pane *pane, const tp_link *link, const tp_message *feed)
{
    return pane->feed && pane->state != PANE_CLOSED && pane->state != PANE_LOST && pane->rank == link->rank &&
           (pane->remote == link->remote || link->rank >= 0) && strcmp(pane->name, feed->name) == 0;
}

/* This machine's panes come first, and then each other's. Their clocks cannot be compared. */
static uint64_t order_of(const tp_watch *self, const tp_link *link, const tp_message *feed)
{
    enum { MACHINE_BITS = 7 };
    uint64_t machine = 0;
    while (link->remote && self->remotes[machine++] != link->remote)
        continue;
    return machine << (64 - MACHINE_BITS) | feed->status.opened_at >> MACHINE_BITS;
}

/* A feed that is found again gets its own pane back, and a job that is started again takes over its old one. Failing
 * that, an unused pane, or any whose job has gone. */
static int choose_pane(tp_watch *self, const tp_link *link, const tp_message *feed)
{
    int unused = self->pane_count < TP_MAX_PANES ? (int)self->pane_count : -1, successor = -1, gone = -1;
    for (uint32_t i = 0; i < self->pane_count; i++) {
        if (self->panes[i].link || !retire_former(self, i))
            continue;
        if (is_same_feed(&self->panes[i], link, feed))
            return (int)i;
        if (is_successor(&self->panes[i], link, feed))
            successor = successor < 0 ? (int)i : successor;
        else if (self->panes[i].state == PANE_CLOSED)
            unused = (int)i;
        else
            gone = (int)i;
    }
    return successor >= 0 ? successor : unused >= 0 ? unused : gone;
}

static tp_status add_feed(tp_watch *self, seen_job *job, const tp_message *feed)
{
    tp_group *group = self->group;
    tp_link *link = job->link;
    if (!tp_feed_filter_takes_name(&self->filter, feed->name) || find_pane(self, link, feed->target.feed) >= 0)
        return TP_OK;
    int index = choose_pane(self, link, feed);
    tp_source *source;
    tp_status status =
        index < 0
            ? tp_fail(TP_ERROR_LIMIT, "a window has at most %d panes and curves; name the feeds to watch", TP_MAX_PANES)
            : tp_feed_source_create(link, feed->target.feed, group, index < TP_PANES_ON_A_PAGE, &source);
    if (status == TP_ERROR_LIMIT) {
        tp_warn_once("", "feeds are left out", tp_last_error());
        job->left_out = true;
        return TP_OK;
    }
    TP_TRY(status);

    watched_pane *pane = &self->panes[index];
    bool keeps_place = is_same_feed(pane, link, feed) || is_successor(pane, link, feed);
    pthread_mutex_lock(&group->mutex);
    tp_pane_label *label = &group->labels[index];
    *label = (tp_pane_label){.kind = feed->status.kind,
                             .from_feed = true,
                             .pid = link->pid == self->filter.pid ? 0 : link->pid,
                             .rank = link->rank,
                             .order = keeps_place ? label->order : order_of(self, link, feed)};
    memcpy(label->name, feed->name, sizeof label->name);
    snprintf(label->host, sizeof label->host, "%s", link->remote ? link->host.name : self->host.name);
    group->pane_count = self->pane_count = TP_MAX(self->pane_count, (uint32_t)index + 1);
    tp_group_unlock_relabelled(group);
    *pane = (watched_pane){
        .remote = link->remote, .rank = link->rank, .link = link, .feed = feed->target.feed, .source = pane->source};
    memcpy(pane->name, feed->name, sizeof pane->name);
    memcpy(pane->job, link->name, sizeof pane->job);
    replace_source(self, (uint32_t)index, source);
    return TP_OK;
}

static void end_pane(tp_watch *self, uint32_t index, pane_state state)
{
    tp_feed_source_disconnect(self->panes[index].source);
    self->panes[index].link = NULL;
    set_state(self, index, state);
}

/* Gives that state to the job's panes that are still lost, now that it has been reached again. */
static void settle_lost_panes(tp_watch *self, const seen_job *job, pane_state state)
{
    for (uint32_t i = 0; i < self->pane_count; i++)
        if (self->panes[i].state == PANE_LOST && strcmp(self->panes[i].job, job->name) == 0)
            set_state(self, i, state);
}

/* Frees what closed and failed feeds have left, and offers the panes that are free to the feeds that found none. */
static void recycle_panes(tp_watch *self)
{
    bool has_room = false;
    for (uint32_t i = 0; i < self->pane_count; i++) {
        bool loses_frame = self->panes[i].state == PANE_CLOSED || self->panes[i].state == PANE_FAILED;
        if (retire_former(self, i) && loses_frame && self->panes[i].source)
            replace_source(self, i, NULL);
        has_room |= !self->panes[i].link;
    }
    for (seen_job *job = self->jobs; has_room && job < self->jobs + self->job_count; job++)
        if (job->link && job->left_out) {
            job->left_out = false;
            tp_link_send(job->link, &(tp_message){TP_LIST});
        }
}

static void disconnect(tp_watch *self, seen_job *job, pane_state state)
{
    for (uint32_t i = 0; i < self->pane_count; i++)
        if (self->panes[i].link == job->link)
            end_pane(self, i, state);
    settle_lost_panes(self, job, state);
    recycle_panes(self);
    shutdown(job->link->connection.socket, SHUT_RDWR);
    tp_link_release(job->link);
    job->link = NULL;
    job->retry_at = state == PANE_GONE ? 0 : tp_deadline(state == PANE_FAILED ? RETRY_MS : 0);
}

/* Returns TP_CLOSED if the job is of no interest. */
static tp_status handle(tp_watch *self, seen_job *job, const tp_packet *packet)
{
    const tp_message *message = &packet->message;
    if (message->kind == TP_HELLO) {
        if (!tp_feed_filter_takes_rank(&self->filter, job->link->rank))
            return TP_CLOSED;
        tp_link_send(job->link, &(tp_message){TP_LIST});
    }
    if (message->kind == TP_LISTED)
        settle_lost_panes(self, job, PANE_CLOSED);
    if (message->kind == TP_FEED)
        return add_feed(self, job, message);
    int index = message->has & TP_HAS_TARGET ? find_pane(self, job->link, message->target.feed) : -1;
    if (index < 0) {
        tp_close_if_open(packet->fd);
    } else if (message->kind == TP_ENDED) {
        end_pane(self, (uint32_t)index, PANE_CLOSED);
    } else if (message->kind == TP_DROPPED) {
        tp_set_error("%s", message->text);
        tp_group_report_problem(self->group, (uint32_t)index, atomic_load(&self->group->mailboxes[index].written));
    } else if (tp_feed_source_deliver(self->panes[index].source, packet)) {
        tp_group_announce(self->group, (uint32_t)index, self->panes[index].source);
    }
    return TP_OK;
}

static void receive(tp_watch *self, seen_job *job)
{
    tp_status status = TP_OK;
    tp_packet packet;
    for (int turn = 0; turn < MESSAGES_PER_TURN && status == TP_OK; turn++)
        if ((status = tp_link_receive(job->link, 0, &packet)) == TP_OK)
            status = handle(self, job, &packet);
    pane_state state = status == TP_ERROR_UNREACHABLE ? PANE_LOST : status < TP_OK ? PANE_FAILED : PANE_GONE;
    if (state == PANE_FAILED)
        tp_warn_once(tp_link_describe(job->link).text, "for now it cannot be watched", tp_last_error());
    if (status < TP_OK || status == TP_CLOSED)
        disconnect(self, job, state);
}

static void *run(void *user)
{
    tp_watch *self = user;
    struct pollfd fds[TP_MAX_JOBS];
    for (uint64_t next_scan = 0; !atomic_load(&self->stop);) {
        if (tp_now() >= next_scan) {
            scan(self);
            recycle_panes(self);
            next_scan = tp_deadline(SCAN_MS);
        }
        for (uint32_t i = 0; i < self->job_count; i++)
            fds[i] = (struct pollfd){self->jobs[i].link ? self->jobs[i].link->connection.socket : -1, POLLIN};
        poll(fds, self->job_count, SCAN_MS);
        for (uint32_t i = 0; i < self->job_count; i++)
            if (fds[i].revents && self->jobs[i].link)
                receive(self, &self->jobs[i]);
    }
    return NULL;
}

static tp_status start(tp_watch *self)
{
    if (!(self->names = tp_strings_copy(self->filter.names)))
        return TP_ERROR_MEMORY;
    self->filter.names = (const char *const *)self->names;
    for (uint32_t i = 0; (self->remotes[i] = tp_remotes_at(self->filter.remotes, i)); i++)
        tp_remote_retain(self->remotes[i]);
    if (*self->remotes)
        self->host = tp_this_host();
    tp_directories_init(&self->directories);
    TP_TRY(tp_directories_check(&self->directories));
    TP_TRY(tp_group_start(self->group));
    TP_TRY(tp_thread_start(&self->thread, "tp-watcher", run, self));
    self->running = true;
    return TP_OK;
}

tp_status tp_viewer_watch(tp_viewer *viewer, const tp_feed_filter *user_filter)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    tp_feed_filter filter;
    TP_TRY(tp_feed_filter_read(&filter, user_filter));
    if (viewer->group->watch || viewer->group->channels[0])
        return tp_fail(TP_ERROR_STATE, "the viewer is watching already, or has been shown a tensor");
    tp_watch *self = tp_alloc(sizeof *self);
    if (!self)
        return TP_ERROR_MEMORY;
    self->group = viewer->group;
    self->filter = filter;
    tp_status status = start(self);
    if (status == TP_OK)
        viewer->group->watch = self;
    else
        tp_watch_destroy(self);
    return status;
}

void tp_watch_stop(tp_watch *self)
{
    if (self && self->running) {
        atomic_store(&self->stop, true);
        pthread_join(self->thread, NULL);
        self->running = false;
    }
}

void tp_watch_destroy(tp_watch *self)
{
    if (!self)
        return;
    for (uint32_t i = 0; i < self->job_count; i++)
        tp_link_release(self->jobs[i].link);
    for (uint32_t i = 0; i < self->pane_count; i++) {
        tp_source *sources[] = {self->panes[i].source, self->panes[i].former,
                                atomic_load(&self->group->mailboxes[i].retired)};
        for (size_t k = 0; k < TP_COUNT(sources); k++)
            if (sources[k])
                sources[k]->destroy(sources[k]);
    }
    for (tp_remote **remote = self->remotes; *remote; remote++)
        tp_remote_release(*remote);
    free(self->names);
    free(self);
}
