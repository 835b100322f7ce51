#include "feed/job/server.h"

#include "feed/job/budget.h"
#include "feed/job/input.h"
#include "feed/job/table.h"
#include "feed/wire/process.h"
#include "picture/channel/point_log.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    WATCHED_TICK_MS = 40, /* between the times that points, and controls that the job has changed, are sent */
    DRAIN_MS = 100,
    LISTEN_MS = 500, /* between checks of the socket */
    TRIM_MS = 200,
    /* A job that ends waits for a watcher that lacks something: for a second after it last read or spoke, and in all
       for ten. */
    PATIENCE_MS = 1000,
    MAX_ENDING_MS = 10000,
    ENDING_POLL_MS = 10,
    MIN_LIFE_MS = 3 * TP_SCAN_MS,         /* of a job on a machine that has watchers, so that they find it */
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
    tp_connection_send(connection, &refusal);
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
    peer->active_at = tp_now();
    self->peers[self->peer_count++] = peer;
    /* If the peer has gone already, the next poll says so. */
    tp_connection_try_send(&peer->connection, &(tp_message){TP_HELLO, .job = {self->rank, 0, peer->offers.offset}},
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
        tp_subscriber_leave(self, peer->lanes[lane]);
    tp_events_release_all(&self->controls, peer);
    pthread_mutex_lock(&self->fd_mutex);
    tp_connection_finish(&peer->connection);
    self->peers[index] = self->peers[--self->peer_count];
    pthread_mutex_unlock(&self->fd_mutex);
    tp_block_free(&peer->offers);
    free(peer);
}

static tp_status receive(tp_publisher *self, tp_peer *peer)
{
    for (int turn = 0; turn < MESSAGES_PER_TURN; turn++) {
        tp_message message;
        int fd;
        TP_TRY(tp_connection_receive(&peer->connection, &message, &fd));
        tp_close_if_open(fd);
        if (message.kind < TP_LIST)
            return tp_malformed("only a job sends that kind");
        peer->has_spoken = true;
        peer->active_at = tp_now();
        if (message.kind == TP_LIST) {
            peer->listing = peer->owes_listed = true;
            peer->last_listed = peer->controls_told = 0;
        } else if (message.kind == TP_CHOSEN) {
            peer->unchosen -= peer->unchosen > 0;
        } else if (message.kind == TP_CHANGE) {
            tp_peer_handle_change(self, peer, &message.change);
        } else {
            TP_TRY(tp_peer_handle(self, peer, &message));
        }
    }
    return TP_EMPTY;
}

static tp_message describe_feed(tp_publisher *self, tp_published_feed *feed)
{
    tp_tiling tiling;
    bool cuda;
    tp_channel_usage usage = tp_channel_measure(&feed->channel);
    tp_message message = {TP_FEED, .target = {feed->id, feed->bundle},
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
    if (feed->failing || feed->given_up)
        tp_publisher_add_problem(self, feed, &message);
    return message;
}

static tp_status send_list(tp_publisher *self, tp_peer *peer)
{
    for (tp_published_feed *feed; (feed = tp_publisher_retain_feed(self, peer->last_listed + 1));) {
        tp_message message = describe_feed(self, feed);
        bool closed = feed->closed;
        peer->last_listed = feed->id;
        tp_publisher_release_feed(self, feed);
        peer->owes_listed |= !closed;
        if (!closed)
            TP_TRY(tp_connection_send(&peer->connection, &message));
    }
    TP_TRY(tp_peer_send_controls(self, peer));
    if (!peer->owes_listed)
        return TP_OK;
    peer->owes_listed = false;
    peer->unchosen++;
    return tp_connection_send(&peer->connection, &(tp_message){TP_LISTED});
}

/* Returns false if the connection has ended. */
static bool note_sent(tp_peer *peer, tp_status status)
{
    peer->is_full |= status == TP_FULL;
    return status == TP_OK || status == TP_FULL;
}

/* Each message is made only when the socket has room, so a peer that does not read costs no memory. */
static bool send_all(tp_publisher *self, tp_peer *peer, uint64_t *wake_at)
{
    uint64_t sent_before = peer->connection.sent_bytes;
    bool open = peer->is_full || note_sent(peer, tp_connection_flush(&peer->connection));
    if (open && peer->listing && !peer->is_full)
        open = note_sent(peer, send_list(self, peer));
    for (uint32_t i = 0, first = peer->first_lane; i < TP_MAX_LANES && open; i++) {
        uint32_t lane = (first + i) % TP_MAX_LANES;
        tp_status status = peer->lanes[lane] ? tp_subscriber_serve(self, peer->lanes[lane], wake_at) : TP_OK;
        peer->first_lane = status == TP_FULL ? lane + 1 : peer->first_lane;
        open = note_sent(peer, status);
    }
    if (peer->connection.sent_bytes != sent_before)
        peer->active_at = tp_now();
    return open;
}

static void *trim(void *publisher)
{
    tp_publisher *self = publisher;
    self->needs_trim = false;
    tp_publisher_trim(self, false);
    return NULL;
}

/* Sends what is due. Returns wake_at, or an earlier time at which more will be. */
static uint64_t send_to_peers(tp_publisher *self, uint64_t wake_at)
{
    self->passes++;
    for (uint32_t i = self->peer_count; i-- > 0;)
        if (!send_all(self, self->peers[i], &wake_at))
            drop_peer(self, i);
    return wake_at;
}

/* Sleeps until wake_at at the latest, and reads what has come. Returns false if it could not accept a connection. */
static bool receive_from_peers(tp_publisher *self, uint64_t wake_at, bool accepting)
{
    struct pollfd fds[2 + TP_MAX_PEERS] = {{self->wakeup, POLLIN}, {accepting ? self->listener.socket : -1, POLLIN}};
    uint32_t count = self->peer_count;
    for (uint32_t i = 0; i < count; i++)
        fds[2 + i] =
            (struct pollfd){self->peers[i]->connection.socket, self->peers[i]->is_full ? POLLIN | POLLOUT : POLLIN};
    uint64_t now = tp_now(), left = wake_at - TP_MIN(wake_at, now);
    /* ppoll fails at once if there are more entries than the process may have file descriptors. */
    if (ppoll(fds, 2 + count, &(struct timespec){(time_t)(left / 1000000000), (long)(left % 1000000000)}, NULL) < 0)
        poll(NULL, 0, DRAIN_MS);
    if (fds[0].revents)
        eventfd_read(self->wakeup, &(eventfd_t){0});
    for (uint32_t i = count; i-- > 0;) {
        self->peers[i]->is_full &= !(fds[2 + i].revents & POLLOUT);
        tp_status status = fds[2 + i].revents & ~POLLOUT ? receive(self, self->peers[i]) : TP_EMPTY;
        if (status < TP_OK)
            refuse(&self->peers[i]->connection, tp_last_error());
        if (status != TP_EMPTY)
            drop_peer(self, i);
    }
    return accepting && (!fds[1].revents || accept_peer(self));
}

/* Whether any watcher that is running has yet to subscribe, or to be sent all of its last round. */
static bool awaits_peers(const tp_publisher *self)
{
    for (uint32_t i = 0; i < self->peer_count; i++) {
        const tp_peer *peer = self->peers[i];
        if ((peer->is_full || !peer->has_spoken || peer->unchosen) && tp_is_within(peer->active_at, PATIENCE_MS) &&
            !tp_process_is_stopped(tp_socket_peer(peer->connection.socket)))
            return true;
    }
    return false;
}

static void send_last_rounds_and_disconnect(tp_publisher *self)
{
    tp_background_task_finish(&self->trimming);
    self->ending = true;
    uint64_t earliest = self->created_at + (uint64_t)MIN_LIFE_MS * TP_NS_PER_MS, latest = tp_deadline(MAX_ENDING_MS);
    if (tp_now() < earliest && !tp_listener_has_watchers(&self->listener))
        earliest = 0;
    for (uint32_t i = 0; i < self->peer_count; i++)
        self->peers[i]->active_at = tp_now();
    bool accepting = true;
    uint64_t wake_at = 0;
    do {
        accepting = receive_from_peers(self, wake_at, accepting);
        wake_at = send_to_peers(self, tp_deadline(ENDING_POLL_MS));
    } while (tp_now() < earliest || (tp_now() < latest && awaits_peers(self)));
    self->arena.keeps_contents = true;
    while (self->peer_count)
        drop_peer(self, 0);
}

/* With CUDA, a tick also empties the log of the points that graphs plot, which has a limited size. */
static uint64_t tick_after(const tp_publisher *self, uint64_t time)
{
    uint64_t milliseconds = self->subscriber_count ? WATCHED_TICK_MS : self->uses_cuda ? DRAIN_MS : LISTEN_MS;
    return time + milliseconds * TP_NS_PER_MS;
}

void *tp_publisher_serve(void *publisher)
{
    tp_publisher *self = publisher;
    bool accepting = true;
    for (uint64_t listen_at = 0, ticked_at = 0, trim_at = 0; !self->stop;) {
        uint64_t now = tp_now();
        if (now >= tick_after(self, ticked_at)) {
            tp_point_log_drain();
            ticked_at = now;
        }
        self->tick_at = tick_after(self, ticked_at);
        if (now >= listen_at) {
            tp_publisher_listen(self);
            accepting = true;
            listen_at = now + (uint64_t)LISTEN_MS * TP_NS_PER_MS;
        }
        if (self->needs_trim && now >= trim_at) {
            tp_background_task_start(&self->trimming, trim, self);
            trim_at = tp_deadline(TRIM_MS);
        }
        uint64_t wake_at = self->needs_trim ? TP_MIN(trim_at, self->tick_at) : self->tick_at;
        accepting = receive_from_peers(self, send_to_peers(self, wake_at), accepting);
    }
    send_last_rounds_and_disconnect(self);
    return NULL;
}
