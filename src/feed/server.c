/* The publisher's thread, which answers watchers. It holds the mutex except while it sleeps. */
#include "feed/publisher.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MS = 1, LONGEST_POLL_MS = 8, OUT_OF_FDS_MS = 100 };

_Static_assert(TP_MAX_WATCHERS == TP_MAX_READERS && TP_LEAST_FEED_DEPTH + 2 * TP_MAX_WATCHERS <= TP_MAX_DEPTH,
               "each watcher has a bit and two slots");

void tp_publisher_ring_bell(const tp_publisher *publisher)
{
    eventfd_write(publisher->bell, 1);
}

static void take_back(tp_peer *peer, int kept_slot)
{
    for (int slot = 0; slot < TP_MAX_DEPTH && peer->reader >= 0; slot++)
        if (slot != kept_slot)
            tp_latest_let_go(&peer->published_feed->words[slot], (uint32_t)peer->reader);
}

static bool refuse(const tp_peer *peer, const char *reason)
{
    tp_message refusal = {.kind = TP_REFUSAL};
    snprintf(refusal.text, sizeof refusal.text, "%s", reason);
    tp_message_send(peer->socket, refusal, -1);
    return false;
}

/* Each of these returns false if the peer is to be dropped. */

static bool listen_to(tp_peer *peer)
{
    tp_message message;
    int fd;
    tp_status status = tp_message_receive(peer->socket, &message, &(tp_tiling){0}, &fd);
    if (fd >= 0)
        close(fd);
    if (status != TP_OK)
        return status == TP_EMPTY || (status < TP_OK && refuse(peer, tp_last_error()));
    if (message.kind != TP_REQUEST || peer->waiting)
        return refuse(peer, "a watcher sends one request at a time, and nothing else");
    tp_published_feed *published_feed = peer->published_feed;
    if (peer->reader < 0 && __builtin_popcount(published_feed->readers) == TP_MAX_WATCHERS)
        return refuse(peer, "the feed has seven watchers already");
    if (peer->reader < 0) {
        peer->reader = __builtin_ctz(~published_feed->readers);
        published_feed->readers |= 1u << peer->reader;
        published_feed->depth = TP_MAX(published_feed->depth,
                                       TP_LEAST_FEED_DEPTH + 2 * (uint32_t)__builtin_popcount(published_feed->readers));
    }
    take_back(peer, message.frame.number ? (int)message.frame.slot : TP_NO_SLOT);
    peer->request = message;
    peer->waiting = true;
    return true;
}

/* *pending says that a frame for it is on its way. */
static bool answer(tp_peer *peer, bool *pending)
{
    tp_published_feed *published_feed = peer->published_feed;
    uint64_t seen[TP_MAX_DEPTH], finished = tp_published_feed_finished(published_feed),
                                 has = peer->request.frame.number;
    tp_latest_snapshot(published_feed->words, published_feed->depth, seen);
    int slot = tp_latest_pick_read(seen, published_feed->depth, finished, has);
    if (slot == TP_NO_SLOT) {
        published_feed->starved |= finished > has;
        *pending |= published_feed->written > has;
        return true;
    }
    tp_latest_claim_read(&published_feed->words[slot], seen[slot], (uint32_t)peer->reader);
    peer->waiting = false;
    bool known = peer->request.memory_ids[slot] == published_feed->stores[slot]->id;
    int fd = known ? -1 : tp_store_export(published_feed->stores[slot]);
    if (!known && fd < 0)
        return refuse(peer, "the job could not export the frame's memory");
    bool sent = tp_message_send(peer->socket, (tp_message){.kind = TP_FRAME, .frame = published_feed->notes[slot]}, fd);
    if (fd >= 0)
        close(fd);
    return sent;
}

static void drop(tp_publisher *self, tp_peer *peer)
{
    take_back(peer, TP_NO_SLOT);
    if (peer->reader >= 0)
        peer->published_feed->readers &= ~(1u << peer->reader);
    close(peer->socket);
    *peer = self->peers[--self->peer_count];
}

/* Returns false if it is out of file descriptors. */
static bool welcome(tp_publisher *self, tp_published_feed *published_feed)
{
    tp_peer peer = {accept4(published_feed->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK), published_feed, -1};
    if (peer.socket < 0)
        return errno != EMFILE && errno != ENFILE;
    tp_message hello = {.kind = TP_HELLO, .rank = self->rank, .frame = published_feed->last_note};
    memcpy(hello.text, published_feed->name, sizeof hello.text);
    if (tp_socket_peer(peer.socket) >= 0 && tp_message_send(peer.socket, hello, -1) &&
        (self->peer_count < TP_MOST_PEERS || refuse(&peer, "the job has too many connections")))
        self->peers[self->peer_count++] = peer;
    else
        close(peer.socket);
    return true;
}

static void *free_stores(void *first)
{
    tp_store_destroy(first);
    return NULL;
}

/* Sends off the end of the list that has finished. Returns whether some are left. */
static bool free_retired(tp_publisher *self, tp_published_feed *published_feed)
{
    if (!published_feed->retired)
        return false;
    uint64_t finished = tp_published_feed_finished(published_feed);
    tp_store **rest = &published_feed->retired;
    for (tp_store *store = published_feed->retired; store; store = store->next)
        if (store->last_frame > finished)
            rest = &store->next;
    if (*rest && tp_background_task_start(&self->freeing, free_stores, *rest))
        *rest = NULL;
    return published_feed->retired;
}

/* Returns whether to look again soon. */
static bool tend(tp_publisher *self)
{
    bool pending = false;
    for (uint32_t i = 0; i < self->published_feed_count; i++)
        pending |= free_retired(self, self->published_feeds[i]);
    for (uint32_t i = self->peer_count; i-- > 0;)
        if (self->peers[i].waiting && !answer(&self->peers[i], &pending))
            drop(self, &self->peers[i]);
    for (uint32_t i = 0; i < self->published_feed_count; i++) {
        bool wanted = false;
        for (const tp_peer *peer = self->peers; peer < self->peers + self->peer_count; peer++)
            wanted |= peer->published_feed == self->published_feeds[i] && peer->waiting &&
                      peer->request.frame.number >= peer->published_feed->written;
        atomic_store(&self->published_feeds[i]->wanted, wanted);
    }
    return pending;
}

void *tp_publisher_serve(void *publisher)
{
    tp_publisher *self = publisher;
    struct pollfd fds[1 + TP_MOST_PEERS + TP_MAX_FEEDS];
    int timeout = -1;
    bool accepting = true;
    pthread_mutex_lock(&self->mutex);
    while (!self->stop) {
        timeout = tend(self) ? TP_MIN(TP_MAX(timeout, 0) + POLL_MS, LONGEST_POLL_MS) : accepting ? -1 : OUT_OF_FDS_MS;
        uint32_t peers = self->peer_count, published_feeds = accepting ? self->published_feed_count : 0;
        fds[0] = (struct pollfd){self->bell, POLLIN};
        for (uint32_t i = 0; i < peers + published_feeds; i++)
            fds[1 + i] =
                (struct pollfd){i < peers ? self->peers[i].socket : self->published_feeds[i - peers]->listener, POLLIN};
        pthread_mutex_unlock(&self->mutex);
        if (poll(fds, 1 + peers + published_feeds, timeout) > 0)
            timeout = 0;
        eventfd_read(self->bell, &(eventfd_t){0});
        pthread_mutex_lock(&self->mutex);

        for (uint32_t i = peers; i-- > 0;)
            if (fds[1 + i].revents && !listen_to(&self->peers[i]))
                drop(self, &self->peers[i]);
        accepting = true;
        for (uint32_t i = 0; i < published_feeds; i++)
            if (fds[1 + peers + i].revents)
                accepting &= welcome(self, self->published_feeds[i]);
    }
    pthread_mutex_unlock(&self->mutex);
    tp_background_task_finish(&self->freeing);
    return NULL;
}
