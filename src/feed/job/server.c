#include "feed/job/server.h"

#include "feed/job/budget.h"
#include "feed/job/table.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    TICK_MS = 500, /* between checks of the socket, and the longest sleep */
    TRIM_MS = 200,
    LAST_FRAMES_MS = 500,                 /* how long a job that ends waits for room in its sockets */
    SPARE_FDS = 16,                       /* that watchers leave to the job */
    MESSAGES_PER_TURN = 2 * TP_MAX_LANES, /* from one peer, so that none can keep the others waiting */
};

void tp_publisher_listen(tp_publisher *self)
{
    if (self->wakeup >= 0 && tp_listener_is_reachable(&self->listener))
        return;
    pthread_mutex_lock(&self->fd_mutex);
    if (self->wakeup < 0)
        self->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    tp_status status = tp_listener_open(&self->listener, &self->directories);
    pthread_mutex_unlock(&self->fd_mutex);
    if (status != TP_OK)
        tp_warn_once("", "for now no watcher can find this job", tp_last_error());
}

static void refuse(tp_connection *connection, const char *reason)
{
    tp_message refusal = {TP_REFUSAL};
    snprintf(refusal.text, sizeof refusal.text, "%s", reason);
    tp_connection_send(connection, &refusal, -1);
}

static tp_status add_peer(tp_publisher *self, const tp_connection *connection)
{
    if (self->peer_count == TP_MAX_PEERS)
        return tp_fail(TP_ERROR_LIMIT, "the job has %d connections already", TP_MAX_PEERS);
    /* A new file descriptor is the lowest that is free, so all below this one are in use. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)connection->socket + SPARE_FDS >= limit.rlim_cur)
        return tp_fail(TP_ERROR_LIMIT, "the job is short of file descriptors");
    tp_peer *peer = tp_alloc(sizeof *peer);
    tp_status status =
        peer ? tp_arena_alloc(&self->arena, TP_MAX_LANES * sizeof(uint64_t), &peer->offers) : TP_ERROR_MEMORY;
    if (status != TP_OK) {
        free(peer);
        return status;
    }
    peer->connection = *connection;
    self->peers[self->peer_count++] = peer;
    /* If the peer has gone already, the next poll says so. */
    tp_connection_send(&peer->connection, &(tp_message){TP_HELLO, .job = {self->rank, 0, peer->offers.offset}},
                       self->arena.fd);
    return TP_OK;
}

/* Returns false if the process is out of file descriptors. */
static bool accept_peer(tp_publisher *self)
{
    tp_connection connection;
    pthread_mutex_lock(&self->fd_mutex);
    tp_connection_init(&connection, accept4(self->listener.socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
    bool can_accept = connection.socket >= 0 || (errno != EMFILE && errno != ENFILE);
    tp_status status =
        connection.socket >= 0 && tp_socket_peer(connection.socket) >= 0 ? add_peer(self, &connection) : TP_CLOSED;
    if (status < TP_OK)
        refuse(&connection, tp_last_error());
    if (status != TP_OK)
        tp_connection_finish(&connection);
    pthread_mutex_unlock(&self->fd_mutex);
    return can_accept;
}

static void drop_peer(tp_publisher *self, uint32_t index)
{
    tp_peer *peer = self->peers[index];
    for (uint32_t lane = 0; lane < TP_MAX_LANES; lane++)
        tp_subscriber_leave(self, &peer->lanes[lane]);
    pthread_mutex_lock(&self->fd_mutex);
    tp_connection_finish(&peer->connection);
    self->peers[index] = self->peers[--self->peer_count];
    pthread_mutex_unlock(&self->fd_mutex);
    tp_block_free(&peer->offers);
    free(peer);
}

static tp_status receive(tp_publisher *self, tp_peer *peer)
{
    for (int turn = 0; turn < MESSAGES_PER_TURN && !peer->has_reply; turn++) {
        tp_message message;
        int fd;
        TP_TRY(tp_connection_receive(&peer->connection, &message, &fd));
        tp_close_if_open(fd);
        if (message.kind < TP_LIST)
            return tp_malformed("only a job sends that kind");
        if (message.kind != TP_LIST) {
            TP_TRY(tp_peer_handle(self, peer, &message));
        } else {
            peer->listing = true;
            peer->listed = false;
            peer->last_listed = 0;
        }
    }
    return TP_EMPTY;
}

static tp_message describe_feed(tp_publisher *self, tp_published_feed *feed)
{
    tp_tiling tiling;
    bool cuda;
    tp_channel_usage usage = tp_channel_measure(&feed->channel);
    tp_message message = {TP_FEED, .target.feed = feed->id,
                          .status = {feed->opened_at, usage.frames, usage.bytes + usage.copy_bytes, feed->dropped}};
    memcpy(message.name, feed->name, sizeof message.name);
    message.status.kind = feed->kind;
    if (feed->curve) {
        tp_curve_state curve = tp_curve_measure(feed->curve);
        message.status.points = curve.added;
        message.status.bytes = curve.bytes;
    }
    uint64_t number = tp_channel_newest(&feed->channel, &tiling, &cuda);
    if (number) {
        message.has |= TP_HAS_PICTURE;
        message.picture = tp_wire_picture_of(number, &tiling, cuda);
    }
    if (feed->failing) {
        message.has |= TP_HAS_TEXT;
        pthread_mutex_lock(&self->mutex);
        memcpy(message.text, feed->problem, sizeof message.text);
        pthread_mutex_unlock(&self->mutex);
    }
    return message;
}

static tp_status send_list(tp_publisher *self, tp_peer *peer)
{
    for (tp_published_feed *feed; (feed = tp_publisher_retain_feed(self, peer->last_listed + 1));) {
        tp_message message = describe_feed(self, feed);
        bool closed = feed->closed;
        peer->last_listed = feed->id;
        tp_publisher_release_feed(self, feed);
        if (!closed)
            TP_TRY(tp_connection_send(&peer->connection, &message, -1));
    }
    if (peer->listed)
        return TP_OK;
    peer->listed = true;
    return tp_connection_send(&peer->connection, &(tp_message){TP_LISTED}, -1);
}

/* Each message is made only when the socket has room, so a peer that does not read costs no memory. */
static tp_status send_all(tp_publisher *self, tp_peer *peer, uint64_t *wake_at)
{
    TP_TRY(tp_connection_flush(&peer->connection));
    if (peer->has_reply) {
        peer->has_reply = false;
        TP_TRY(tp_connection_send(&peer->connection, &peer->reply, -1));
    }
    for (uint32_t lane = 0; lane < TP_MAX_LANES; lane++)
        if (peer->lanes[lane].feed)
            TP_TRY(tp_subscriber_serve(self, peer, lane, wake_at));
    return peer->listing ? send_list(self, peer) : TP_OK;
}

static void *trim(void *publisher)
{
    tp_publisher *self = publisher;
    self->needs_trim = false;
    tp_publisher_trim(self, false);
    return NULL;
}

/* Sends what is due, sleeps until wake_at at the latest, and reads what has come. Returns false if it could not accept
 * a connection. */
static bool exchange(tp_publisher *self, uint64_t wake_at, bool accepting)
{
    struct pollfd fds[2 + TP_MAX_PEERS] = {{self->wakeup, POLLIN}, {accepting ? self->listener.socket : -1, POLLIN}};
    for (uint32_t i = self->peer_count; i-- > 0;) {
        tp_status status = send_all(self, self->peers[i], &wake_at);
        if (status != TP_OK && status != TP_FULL)
            drop_peer(self, i);
    }
    uint32_t count = self->peer_count;
    for (uint32_t i = 0; i < count; i++) {
        const tp_peer *peer = self->peers[i];
        fds[2 + i] = (struct pollfd){peer->connection.socket,
                                     (short)((peer->has_reply ? 0 : POLLIN) | (peer->connection.first ? POLLOUT : 0))};
    }
    /* poll fails at once if there are more entries than the process may have file descriptors. */
    if (poll(fds, 2 + count, tp_ms_until(wake_at)) < 0)
        poll(NULL, 0, TRIM_MS);
    if (fds[0].revents)
        eventfd_read(self->wakeup, &(eventfd_t){0});
    for (uint32_t i = count; i-- > 0;) {
        tp_status status = fds[2 + i].revents & ~POLLOUT ? receive(self, self->peers[i]) : TP_EMPTY;
        if (status < TP_OK)
            refuse(&self->peers[i]->connection, tp_last_error());
        if (status != TP_EMPTY)
            drop_peer(self, i);
    }
    return accepting && (!fds[1].revents || accept_peer(self));
}

static tp_status flush_by(tp_connection *connection, uint64_t deadline)
{
    tp_status status;
    while ((status = tp_connection_flush(connection)) == TP_FULL && tp_now() < deadline)
        poll(&(struct pollfd){connection->socket, POLLOUT}, 1, tp_ms_until(deadline));
    return status;
}

static void send_last_frames_and_disconnect(tp_publisher *self)
{
    tp_background_task_finish(&self->trimming);
    self->arena.keeps_contents = true;
    for (uint64_t end = tp_deadline(LAST_FRAMES_MS); self->peer_count; drop_peer(self, 0)) {
        /* Each peer gets an equal share of the time left, so that a stopped one cannot use it all. */
        uint64_t deadline = tp_deadline((uint32_t)tp_ms_until(end) / self->peer_count);
        tp_peer *peer = self->peers[0];
        tp_status status = flush_by(&peer->connection, deadline);
        for (uint32_t lane = 0; lane < TP_MAX_LANES && status == TP_OK; lane++)
            if (peer->lanes[lane].feed && (status = tp_subscriber_send_last(self, peer, lane)) == TP_FULL)
                status = flush_by(&peer->connection, deadline);
    }
}

void *tp_publisher_serve(void *publisher)
{
    tp_publisher *self = publisher;
    bool accepting = true;
    for (uint64_t tick_at = tp_deadline(TICK_MS), trim_at = 0; !self->stop;) {
        uint64_t now = tp_now();
        if (now >= tick_at) {
            tp_publisher_listen(self);
            accepting = true;
            tick_at = tp_deadline(TICK_MS);
        }
        if (self->needs_trim && now >= trim_at) {
            tp_background_task_start(&self->trimming, trim, self);
            trim_at = tp_deadline(TRIM_MS);
        }
        accepting = exchange(self, self->needs_trim ? TP_MIN(trim_at, tick_at) : tick_at, accepting);
    }
    send_last_frames_and_disconnect(self);
    return NULL;
}
