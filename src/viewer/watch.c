/* The thread that finds jobs, gives their feeds panes, and receives their messages. */
#include "feed/watch/controls.h"
#include "feed/watch/filter.h"
#include "viewer/feed_source.h"
#include "viewer/viewer.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { RETRY_MS = 3000, MESSAGES_PER_TURN = 256 };

/* A job's socket. It is remembered for as long as it is there, so that only a failure leads to a second connection. */
typedef struct seen_job {
    char name[TP_SOCKET_NAME_SIZE];
    tp_link *link;     /* NULL once it is of no more interest */
    bool listed;       /* in the last scan */
    uint64_t retry_at; /* after a failure; or 0 */
    bool has_pane;     /* it has had one, so its controls are shown whatever their names */
    bool hid_controls; /* before that */
    bool left_out;     /* it has a feed that found no pane */
} seen_job;

typedef enum watch_state {
    PANE_LIVE,
    PANE_GONE,   /* its job has ended, and it keeps the last frame */
    PANE_LOST,   /* its machine cannot be reached, and it keeps the last frame */
    PANE_FAILED, /* its link has failed, and the job may overwrite the frame on show */
    PANE_CLOSED, /* its feed was closed, and it is hidden */
    PANE_KEPT,   /* the same with TP_FILTER_KEEP_CLOSED: it keeps the last frame */
} watch_state;

/* What the watching thread knows of a pane, beyond its label. No other thread writes a label's name, rank or order. */
typedef struct watched_pane {
    char job[TP_SOCKET_NAME_SIZE];
    const tp_remote *remote;
    const tp_link *link; /* NULL unless it is live */
    uint64_t feed;
    watch_state state;

    /* Once it is no longer live. */
    bool has_curve;
    uint64_t ended_at;
} watched_pane;

struct tp_watch {
    tp_group *group;
    tp_pane_table *table; /* the group's */
    tp_feed_filter filter;
    char **names; /* the filter's */
    tp_directories directories;
    tp_presence presence;
    tp_host host;                           /* this machine, if there are others to tell it from */
    tp_remote *remotes[TP_MAX_REMOTES + 1]; /* ends with NULL */
    tp_remote *scanned;                     /* the machine that a scan has come to */
    pthread_t thread;
    atomic_bool stop;
    uint32_t job_count;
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
        bool taken = tp_feed_filter_takes_pid(&self->filter, name, link->local_pid);
        *job = (seen_job){.link = taken ? link : NULL, .listed = true};
        memcpy(job->name, link->name, sizeof job->name);
        self->job_count++;
        if (!taken)
            tp_link_release(link);
    }
}

static void set_state(tp_watch *self, uint32_t index, watch_state state)
{
    static const char *const notes[] = {[PANE_GONE] = "producer gone",
                                        [PANE_LOST] = "link lost",
                                        [PANE_FAILED] = "cannot be shown",
                                        [PANE_KEPT] = "feed closed"};
    self->panes[index].state = state;
    pthread_mutex_lock(&self->group->mutex);
    self->table->panes[index].label.note = notes[state];
    self->table->panes[index].label.ended = state == PANE_GONE;
    self->table->panes[index].label.hidden = state == PANE_CLOSED;
    tp_group_unlock_relabelled(self->group);
}

/* Once a link is back, the panes of jobs that ended meanwhile say so. */
static void scan_remote(tp_watch *self, tp_remote *remote)
{
    bool up = tp_remote_scan(self->scanned = remote, connect_if_new, self);
    for (uint32_t i = 0; up && i < self->table->count; i++)
        if (self->panes[i].state == PANE_LOST && self->panes[i].remote == remote && !find_job(self, self->panes[i].job))
            set_state(self, i, PANE_GONE);
}

/* A machine that was never reached has no pane to say so, and whoever looks at a browser does not see the log. */
static void update_notice(tp_watch *self)
{
    char notice[sizeof self->table->notice] = "";
    for (tp_remote **remote = self->remotes; *remote && !*notice; remote++)
        if (tp_remote_check(*remote) != TP_OK)
            snprintf(notice, sizeof notice, "link down: %.240s", tp_last_error());
    if (strcmp(notice, self->table->notice) == 0) /* only this thread writes it */
        return;
    pthread_mutex_lock(&self->group->mutex);
    memcpy(self->table->notice, notice, sizeof notice);
    tp_group_unlock_relabelled(self->group);
}

static void scan(tp_watch *self)
{
    for (seen_job *job = self->jobs; job < self->jobs + self->job_count; job++) {
        job->listed = false;
        if (job->link)
            tp_link_flush(job->link);
    }
    self->scanned = NULL;
    tp_presence_renew(&self->presence, &self->directories);
    tp_directories_scan(&self->directories, connect_if_new, self);
    for (tp_remote **remote = self->remotes; *remote; remote++)
        scan_remote(self, *remote);
    update_notice(self);
    for (uint32_t i = self->job_count; i-- > 0;)
        if (!self->jobs[i].link &&
            (!self->jobs[i].listed || (self->jobs[i].retry_at && tp_now() > self->jobs[i].retry_at)))
            self->jobs[i] = self->jobs[--self->job_count];
}

static void remove_source(tp_group *group, uint32_t index)
{
    pthread_mutex_lock(&group->mutex);
    tp_group_replace_source(group, index, NULL, NULL);
    tp_group_unlock_relabelled(group);
    tp_group_announce(group, &group->table.panes[index], NULL);
}

static int find_pane(const tp_watch *self, const tp_link *link, uint64_t feed)
{
    for (uint32_t i = 0; i < self->table->count; i++)
        if (self->panes[i].link == link && self->panes[i].feed == feed)
            return (int)i;
    return -1;
}

static bool is_same_feed(const watched_pane *pane, const tp_link *link, const tp_message *feed)
{
    return pane->state != PANE_CLOSED && pane->feed == feed->target.feed && strcmp(pane->job, link->name) == 0;
}

/* A lost pane waits for its own feed, whose job may still be running. */
static bool is_successor(const tp_watch *self, uint32_t index, const tp_link *link, const tp_message *feed)
{
    const watched_pane *pane = &self->panes[index];
    const tp_pane_label *label = &self->table->panes[index].label;
    return pane->feed && pane->state != PANE_CLOSED && pane->state != PANE_LOST && label->rank == link->rank &&
           (pane->remote == link->remote || link->rank >= 0) && strcmp(label->name, feed->name) == 0;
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

/* A feed that is found again gets its own pane back, and a job that is started again takes over its old one, or of
 * several curves the latest. Failing that, an unused pane, or one whose job has gone. A curve's goes last, and in a
 * viewer that keeps closed feeds never. */
static int choose_pane(tp_watch *self, const tp_link *link, const tp_message *feed)
{
    int unused = self->table->count < TP_MAX_PANES ? (int)self->table->count : -1, successor = -1, gone = -1;
    for (uint32_t i = 0; i < self->table->count; i++) {
        const watched_pane *pane = &self->panes[i];
        if (pane->link)
            continue;
        if (is_same_feed(pane, link, feed))
            return (int)i;
        if (is_successor(self, i, link, feed))
            successor = successor < 0 || (pane->has_curve && pane->ended_at > self->panes[successor].ended_at)
                            ? (int)i
                            : successor;
        else if (pane->state == PANE_CLOSED)
            unused = (int)i;
        else if (pane->has_curve && self->group->keeps_closed_feeds)
            continue;
        else if (gone < 0 || pane->has_curve < self->panes[gone].has_curve ||
                 (pane->has_curve == self->panes[gone].has_curve && pane->ended_at < self->panes[gone].ended_at))
            gone = (int)i;
    }
    if (successor < 0 && unused < 0)
        self->table->overflowed = true;
    return successor >= 0 ? successor : unused >= 0 ? unused : gone;
}

/* Subscribes, and gives the pane to the feed. */
static tp_status take_pane(tp_watch *self, uint32_t index, tp_link *link, tp_packet *packet)
{
    const tp_message *feed = &packet->message;
    tp_group *group = self->group;
    tp_pane *pane = &self->table->panes[index];
    tp_pane_label *label = &pane->label;
    bool is_same = is_same_feed(&self->panes[index], link, feed);
    bool keeps_place = is_same || is_successor(self, index, link, feed);
    tp_source *source;
    TP_TRY(tp_feed_source_create(link, packet, group, keeps_place ? pane->source : NULL, is_same, &source));
    self->panes[index] = (watched_pane){.remote = link->remote, .link = link, .feed = feed->target.feed};
    memcpy(self->panes[index].job, link->name, sizeof link->name);

    pthread_mutex_lock(&group->mutex);
    tp_group_replace_source(group, index, source, feed->name);
    *label = (tp_pane_label){.kind = feed->status.kind,
                             .from_feed = true,
                             .lacks_points = label->lacks_points && keeps_place && !is_same,
                             .pid = link->pid == self->filter.pid ? 0 : link->pid,
                             .rank = link->rank,
                             .link_serial = link->serial,
                             .order = keeps_place ? label->order : order_of(self, link, feed)};
    memcpy(label->name, feed->name, sizeof label->name);
    snprintf(label->host, sizeof label->host, "%s", link->remote ? link->host.name : self->host.name);
    self->table->count += index == self->table->count;
    tp_group_unlock_relabelled(group);
    tp_group_announce(group, pane, source);
    return TP_OK;
}

static tp_status add_feed(tp_watch *self, seen_job *job, tp_packet *packet)
{
    const tp_message *feed = &packet->message;
    if (!tp_feed_filter_takes_name(&self->filter, feed->name) || find_pane(self, job->link, feed->target.feed) >= 0)
        return TP_OK;
    int index = choose_pane(self, job->link, feed);
    tp_status status =
        index < 0
            ? tp_fail(TP_ERROR_LIMIT, "a window has at most %d panes and curves; name the feeds to watch", TP_MAX_PANES)
            : take_pane(self, (uint32_t)index, job->link, packet);
    if (status == TP_OK && !job->has_pane && job->hid_controls)
        tp_link_send(job->link, &(tp_message){TP_LIST});
    job->has_pane |= status == TP_OK;
    if (status != TP_ERROR_LIMIT)
        return status;
    tp_warn_once("", "feeds are left out", tp_last_error());
    job->left_out = true;
    return TP_OK;
}

/* A control that is hidden counts as removed, since it may have taken the slot of one that is shown. */
static tp_status add_control(tp_watch *self, seen_job *job, tp_message *control)
{
    if (!job->has_pane && !tp_feed_filter_takes_name(&self->filter, control->name)) {
        job->hid_controls = true;
        control->control.state.type = TP_CONTROL_REMOVED;
    }
    tp_status status = tp_link_mirror_control(job->link, control, &self->group->controls);
    if (status == TP_ERROR_LIMIT)
        tp_warn_once("", "controls are left out", tp_last_error());
    return status == TP_ERROR_LIMIT ? TP_OK : status;
}

static void end_pane(tp_watch *self, uint32_t index, watch_state state)
{
    tp_pane *pane = &self->table->panes[index];
    tp_subscription *subscription = tp_feed_source_subscription(pane->source);
    tp_subscription_end(subscription, self->panes[index].link);
    tp_subscription_state last = tp_subscription_poll(subscription);
    pthread_mutex_lock(&self->group->mutex);
    pane->label.lacks_points |= tp_subscription_lacks_points(last);
    pthread_mutex_unlock(&self->group->mutex);
    self->panes[index].link = NULL;
    self->panes[index].has_curve = last.points;
    self->panes[index].ended_at = tp_now();
    set_state(self, index, state);
}

/* Gives that state to the job's panes that are kept, or are still lost though it has been reached again. */
static void settle_lost_panes(tp_watch *self, const seen_job *job, watch_state state)
{
    for (uint32_t i = 0; i < self->table->count; i++)
        if ((self->panes[i].state == PANE_LOST || self->panes[i].state == PANE_KEPT) &&
            strcmp(self->panes[i].job, job->name) == 0)
            set_state(self, i, state);
}

/* Frees what closed and failed feeds have left, and offers the panes that are free to the feeds that found none. */
static void recycle_panes(tp_watch *self)
{
    bool has_room = false;
    for (uint32_t i = 0; i < self->table->count; i++) {
        bool loses_frame =
            self->panes[i].state == PANE_CLOSED || (self->panes[i].state == PANE_FAILED && !self->panes[i].has_curve);
        if (loses_frame && self->table->panes[i].source)
            remove_source(self->group, i);
        has_room |= !self->panes[i].link;
    }
    for (seen_job *job = self->jobs; has_room && job < self->jobs + self->job_count; job++)
        if (job->link && job->left_out) {
            job->left_out = false;
            tp_link_send(job->link, &(tp_message){TP_LIST});
        }
}

static void disconnect(tp_watch *self, seen_job *job, watch_state state)
{
    for (uint32_t i = 0; i < self->table->count; i++)
        if (self->panes[i].link == job->link)
            end_pane(self, i, state);
    settle_lost_panes(self, job, state);
    recycle_panes(self);
    tp_controls_forget(&self->group->controls, job->link);
    shutdown(job->link->connection.socket, SHUT_RDWR);
    tp_link_release(job->link);
    job->link = NULL;
    job->retry_at = state == PANE_GONE ? 0 : tp_deadline(state == PANE_FAILED ? RETRY_MS : 0);
}

/* Returns TP_CLOSED if the job is of no interest. */
static tp_status handle(tp_watch *self, seen_job *job, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    if (message->kind == TP_HELLO) {
        if (!tp_feed_filter_takes_rank(&self->filter, job->link->rank))
            return TP_CLOSED;
        tp_link_send(job->link, &(tp_message){TP_LIST});
    }
    watch_state closed = self->group->keeps_closed_feeds ? PANE_KEPT : PANE_CLOSED;
    if (message->kind == TP_LISTED) {
        settle_lost_panes(self, job, closed);
        tp_link_send(job->link, &(tp_message){TP_CHOSEN});
    }
    if (message->kind == TP_FEED)
        return add_feed(self, job, packet);
    if (message->kind == TP_CONTROL)
        return add_control(self, job, &packet->message);
    int index = message->has & TP_HAS_TARGET ? find_pane(self, job->link, message->target.feed) : -1;
    if (index < 0) {
        tp_close_if_open(packet->fd);
        return TP_OK;
    }
    tp_pane *pane = &self->table->panes[index];
    tp_status status = tp_feed_source_receive(pane->source, packet);
    if (status == TP_OK)
        tp_group_announce(self->group, pane, pane->source);
    if (message->kind == TP_ENDED)
        end_pane(self, (uint32_t)index, closed);
    if (message->kind == TP_DROPPED && message->target.flags != TP_TARGET_RECALL) {
        tp_set_error("%s", message->text);
        tp_group_report_problem(self->group, pane, atomic_load(&pane->written));
    }
    return TP_MIN(status, TP_OK);
}

static void receive(tp_watch *self, seen_job *job)
{
    tp_status status = TP_OK;
    tp_packet packet;
    for (int turn = 0; turn < MESSAGES_PER_TURN && status == TP_OK; turn++)
        if ((status = tp_link_receive(job->link, 0, &packet)) == TP_OK)
            status = handle(self, job, &packet);
    watch_state state = status == TP_ERROR_UNREACHABLE ? PANE_LOST : status < TP_OK ? PANE_FAILED : PANE_GONE;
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
            next_scan = tp_deadline(TP_SCAN_MS);
        }
        for (uint32_t i = 0; i < self->job_count; i++)
            fds[i] = (struct pollfd){self->jobs[i].link ? self->jobs[i].link->connection.socket : -1, POLLIN};
        poll(fds, self->job_count, tp_ms_until(next_scan));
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
    return tp_thread_start(&self->thread, "tp-watcher", run, self);
}

tp_status tp_viewer_watch(tp_viewer *viewer, const tp_feed_filter *user_filter)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    tp_feed_filter filter;
    TP_TRY(tp_feed_filter_read(&filter, user_filter));
    if (viewer->group->watch || viewer->group->channels || viewer->group->restored_count)
        return tp_fail(TP_ERROR_STATE, "the viewer is watching already, or has been shown a tensor");
    TP_NEW(tp_watch, self);
    self->group = viewer->group;
    self->table = &viewer->group->table;
    self->filter = filter;
    self->group->keeps_closed_feeds = filter.flags & TP_FILTER_KEEP_CLOSED;
    tp_presence_init(&self->presence);
    TP_TRY_OR(start(self), tp_watch_destroy(self));
    viewer->group->watch = self;
    return TP_OK;
}

void tp_watch_destroy(tp_watch *self)
{
    if (!self)
        return;
    atomic_store(&self->stop, true);
    if (self->group->watch) /* otherwise its thread never started */
        pthread_join(self->thread, NULL);
    for (uint32_t i = 0; i < self->job_count; i++)
        if (self->jobs[i].link) {
            tp_controls_forget(&self->group->controls, self->jobs[i].link);
            tp_link_release(self->jobs[i].link);
        }
    for (uint32_t i = 0; i < self->table->count; i++)
        remove_source(self->group, i);
    for (tp_remote **remote = self->remotes; *remote; remote++)
        tp_remote_release(*remote);
    tp_presence_finish(&self->presence);
    free(self->names);
    free(self);
}
