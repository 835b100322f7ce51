/* The thread that finds feeds, gives them panes, and receives their packets. */
#include "viewer/feed_source.h"
#include "viewer/viewer.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_SEEN = 1024, SCAN_MS = 250 };

/* A socket in the directory. It is remembered for as long as it is there, so that it is connected to only once. */
typedef struct seen_feed {
    char address[TP_ADDRESS_SIZE];
    int socket; /* -1 once it is of no more interest */
    int pane;   /* -1 until its HELLO has come; after that its source owns the socket */
    bool listed;
} seen_feed;

typedef struct watched_pane {
    char name[TP_MAX_NAME + 1];
    int32_t rank;
    tp_source *source;
    tp_source *former; /* of a job that has gone, until the drawing thread has left it */
    bool gone;
} watched_pane;

struct tp_watch {
    tp_group *group;
    tp_feed_filter filter;
    int directory;
    pthread_t thread;
    bool running;
    atomic_bool stop;
    uint32_t seen_count, pane_count;
    seen_feed seen[MAX_SEEN];
    watched_pane panes[TP_MAX_PANES];
    char *names[];
};

static void connect_if_new(void *user, const char *address)
{
    tp_watch *self = user;
    seen_feed *feed = self->seen;
    while (feed < self->seen + self->seen_count && strcmp(feed->address, address) != 0)
        feed++;
    if (feed < self->seen + self->seen_count) {
        feed->listed = true;
    } else if (self->seen_count < MAX_SEEN && tp_socket_connect(self->directory, address, &feed->socket) == TP_OK) {
        snprintf(feed->address, sizeof feed->address, "%s", address);
        feed->pane = -1;
        feed->listed = true;
        self->seen_count++;
    }
}

static void scan(tp_watch *self)
{
    for (uint32_t i = 0; i < self->seen_count; i++)
        self->seen[i].listed = false;
    tp_directory_scan(self->directory, connect_if_new, self);
    for (uint32_t i = self->seen_count; i-- > 0;)
        if (!self->seen[i].listed && self->seen[i].socket < 0)
            self->seen[i] = self->seen[--self->seen_count];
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

/* A job that is started again takes over its old pane. Failing that, a new pane, or any whose job has gone. */
static int choose_pane(tp_watch *self, const tp_message *hello)
{
    int any_gone = -1;
    for (uint32_t i = 0; i < self->pane_count; i++) {
        if (!self->panes[i].gone || !retire_former(self, i))
            continue;
        if (self->panes[i].rank == hello->rank && strcmp(self->panes[i].name, hello->text) == 0)
            return (int)i;
        any_gone = (int)i;
    }
    return self->pane_count < TP_MAX_PANES ? (int)self->pane_count : any_gone;
}

static void handle_hello(tp_watch *self, seen_feed *feed, const tp_message *hello)
{
    tp_group *group = self->group;
    int socket = feed->socket, pid = tp_socket_peer(socket);
    bool matches = tp_feed_filter_matches(&self->filter, hello, pid);
    int index = matches ? choose_pane(self, hello) : -1;
    tp_source *source;
    feed->socket = -1;
    if (index < 0) {
        if (matches)
            tp_log(TP_LOG_WARNING, "a feed of process %d is left out: a window has at most %d panes", pid,
                   TP_MAX_PANES);
        close(socket);
        return;
    }
    if (tp_feed_source_create(socket, group, &source) != TP_OK) {
        tp_log(TP_LOG_ERROR, "a feed of process %d is left out: %s", pid, tp_last_error());
        return;
    }
    feed->socket = socket;
    feed->pane = index;
    watched_pane *pane = &self->panes[index];
    *pane = (watched_pane){.rank = hello->rank, .source = source, .former = pane->source};
    memcpy(pane->name, hello->text, sizeof pane->name);
    self->pane_count = TP_MAX(self->pane_count, (uint32_t)index + 1);

    pthread_mutex_lock(&group->mutex);
    tp_pane_label *label = &group->labels[index];
    memcpy(label->name, hello->text, sizeof label->name);
    label->pid = self->filter.pid ? 0 : pid;
    label->rank = hello->rank;
    label->from_feed = true;
    label->note = NULL;
    *label->problem = '\0';
    group->pane_count = self->pane_count;
    tp_group_unlock_relabelled(group);
    tp_group_announce(group, (uint32_t)index, source);
    retire_former(self, (uint32_t)index);
}

static void disconnect(tp_watch *self, seen_feed *feed, bool failed)
{
    tp_group *group = self->group;
    if (feed->pane < 0) {
        close(feed->socket);
    } else {
        shutdown(feed->socket, SHUT_RDWR);
        self->panes[feed->pane].gone = true;
        pthread_mutex_lock(&group->mutex);
        group->labels[feed->pane].note = failed ? "cannot be shown" : "producer gone";
        tp_group_unlock_relabelled(group);
    }
    feed->socket = -1;
}

static void receive(tp_watch *self, seen_feed *feed)
{
    tp_packet packet;
    tp_status status = tp_packet_receive(feed->socket, 0, &packet);
    if (status == TP_OK && feed->pane < 0)
        handle_hello(self, feed, &packet.message);
    else if (status == TP_OK && tp_feed_source_deliver(self->panes[feed->pane].source, &packet))
        tp_group_announce(self->group, (uint32_t)feed->pane, self->panes[feed->pane].source);
    else if (status == TP_OK)
        status = tp_fail(TP_ERROR_INVALID, "it sent a frame that was not asked for");
    if (status < TP_OK)
        tp_log(TP_LOG_WARNING, "a feed of process %d is left: %s", tp_socket_peer(feed->socket), tp_last_error());
    if (status < TP_OK || status == TP_CLOSED)
        disconnect(self, feed, status < TP_OK);
    if (packet.fd >= 0)
        close(packet.fd);
}

static void *run(void *user)
{
    tp_watch *self = user;
    struct pollfd fds[MAX_SEEN];
    for (uint64_t next_scan = 0; !atomic_load(&self->stop);) {
        if (tp_now() >= next_scan) {
            scan(self);
            next_scan = tp_deadline(SCAN_MS);
        }
        for (uint32_t i = 0; i < self->seen_count; i++)
            fds[i] = (struct pollfd){self->seen[i].socket, POLLIN};
        poll(fds, self->seen_count, SCAN_MS);
        for (uint32_t i = 0; i < self->seen_count; i++)
            if (fds[i].revents)
                receive(self, &self->seen[i]);
    }
    return NULL;
}

static tp_status start(tp_watch *self, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!(self->names[i] = tp_alloc(strlen(names[i]) + 1)))
            return TP_ERROR_MEMORY;
        memcpy(self->names[i], names[i], strlen(names[i]) + 1);
    }
    self->filter.names = (const char *const *)self->names;
    TP_TRY(tp_directory_open(&self->directory));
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
    size_t count = 0;
    while (filter.names && filter.names[count])
        count++;
    tp_watch *self = tp_alloc(sizeof *self + (count + 1) * sizeof *self->names);
    if (!self)
        return TP_ERROR_MEMORY;
    self->group = viewer->group;
    self->filter = filter;
    self->directory = -1;
    tp_status status = start(self, filter.names, count);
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
    for (uint32_t i = 0; i < self->seen_count; i++)
        if (self->seen[i].pane < 0 && self->seen[i].socket >= 0)
            close(self->seen[i].socket);
    for (uint32_t i = 0; i < self->pane_count; i++) {
        tp_source *sources[] = {self->panes[i].source, self->panes[i].former,
                                atomic_load(&self->group->mailboxes[i].retired)};
        for (size_t k = 0; k < TP_COUNT(sources); k++)
            if (sources[k])
                sources[k]->destroy(sources[k]);
    }
    for (char **name = self->names; *name; name++)
        free(*name);
    if (self->directory >= 0)
        close(self->directory);
    free(self);
}
