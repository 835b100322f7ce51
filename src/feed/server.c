/* The publisher's thread, which answers watchers. It holds the mutex except while it sleeps. */
#include "feed/publisher.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long it sleeps while a frame's kernel is unfinished, and while it has spares to free or no fd to accept with. */
enum { POLL_MS = 1, MAX_POLL_MS = 8, RETRY_MS = 100 };

_Static_assert(TP_MAX_WATCHERS == TP_MAX_READERS, "each watcher is a reader of the channel");

void tp_publisher_wake(const tp_publisher *publisher)
{
    eventfd_write(publisher->wakeup, 1);
}

static bool refuse(const tp_peer *peer, const char *reason)
{
    tp_message refusal = {.kind = TP_REFUSAL};
    snprintf(refusal.text, sizeof refusal.text, "%s", reason);
    tp_message_send(peer->socket, refusal, -1);
    return false;
}

/* Returns false if the peer must be dropped. */
static bool receive_request(tp_peer *peer)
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
    tp_channel *channel = &peer->feed->channel;
    if (peer->reader < 0 && (peer->reader = tp_channel_add_reader(channel)) < 0)
        return refuse(peer, "the feed has seven watchers already");
    tp_channel_take_back(channel, peer->reader, message.frame.number ? (int)message.frame.slot : TP_NO_SLOT);
    peer->request = message;
    peer->waiting = true;
    return true;
}

static tp_frame_info describe_picture(uint64_t number, const tp_tiling *tiling, bool cuda)
{
    tp_frame_info info = {
        .number = number,
        .picture = tiling->options,
        .ndim = tiling->ndim,
        .dtype = tiling->dtype,
        .device = cuda ? TP_DEVICE_CUDA : TP_DEVICE_CPU,
    };
    info.picture.struct_size = sizeof info.picture;
    memcpy(info.shape, tiling->shape, sizeof info.shape);
    return info;
}

static tp_frame_info describe_frame(const tp_channel_frame *frame)
{
    const tp_storage *storage = frame->storage;
    tp_frame_info info = describe_picture(frame->number, &frame->tiling, storage->image);
    info.slot = frame->slot;
    info.memory_id = storage->id;
    info.memory_bytes = storage->image ? storage->image->vk.memory.size : storage->mapped_bytes;
    info.width = storage->imported->extent.width;
    info.height = storage->imported->extent.height;
    if (storage->image) {
        const tp_physical *physical = &tp_storage_context(storage)->gpu->physical;
        info.linear = storage->imported->texels != NULL;
        info.memory_type = storage->image->vk.memory_type;
        memcpy(info.device_uuid, physical->uuid, sizeof info.device_uuid);
        memcpy(info.driver_uuid, physical->driver_uuid, sizeof info.driver_uuid);
    }
    return info;
}

/* Sends the peer a newer frame, if one has finished. Returns false if the peer must be dropped. */
static bool answer_request(tp_peer *peer)
{
    tp_channel_frame frame;
    if (tp_channel_lend(&peer->feed->channel, peer->reader, peer->request.frame.number, &frame, &(bool){false}) !=
        TP_OK)
        return true;
    peer->waiting = false;
    tp_message message = {.kind = TP_FRAME, .frame = describe_frame(&frame)};
    int fd = -1;
    if (peer->request.memory_ids[frame.slot] != frame.storage->id && tp_storage_export(frame.storage, &fd) != TP_OK)
        snprintf(message.text, sizeof message.text, "%s", tp_last_error());
    bool sent = tp_message_send(peer->socket, message, fd);
    if (fd >= 0)
        close(fd);
    return sent;
}

static void drop_peer(tp_publisher *self, tp_peer *peer)
{
    if (peer->reader >= 0)
        tp_channel_remove_reader(&peer->feed->channel, peer->reader);
    close(peer->socket);
    *peer = self->peers[--self->peer_count];
}

/* Returns false if the process is out of file descriptors. */
static bool accept_peer(tp_publisher *self, tp_published_feed *feed)
{
    tp_peer peer = {accept4(feed->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK), feed, -1};
    if (peer.socket < 0)
        return errno != EMFILE && errno != ENFILE;
    tp_tiling tiling = {0};
    bool cuda = false;
    uint64_t number = tp_channel_newest(&feed->channel, &tiling, &cuda);
    tp_message hello = {.kind = TP_HELLO, .rank = self->rank, .frame = describe_picture(number, &tiling, cuda)};
    memcpy(hello.text, feed->name, sizeof hello.text);
    if (tp_socket_peer(peer.socket) >= 0 && tp_message_send(peer.socket, hello, -1) &&
        (self->peer_count < TP_MAX_PEERS || refuse(&peer, "the job has too many connections")))
        self->peers[self->peer_count++] = peer;
    else
        close(peer.socket);
    return true;
}

/* Returns whether a watcher waits for a frame whose kernel has yet to finish. */
static bool answer_requests(tp_publisher *self)
{
    bool pending = false;
    for (uint32_t i = self->peer_count; i-- > 0;)
        if (self->peers[i].waiting && !answer_request(&self->peers[i]))
            drop_peer(self, &self->peers[i]);
    for (uint32_t i = 0; i < self->feed_count; i++) {
        tp_published_feed *feed = self->feeds[i];
        uint64_t least = UINT64_MAX, most = 0; /* of the numbers that its waiting watchers have */
        for (const tp_peer *peer = self->peers; peer < self->peers + self->peer_count; peer++)
            if (peer->feed == feed && peer->waiting) {
                least = TP_MIN(least, peer->request.frame.number);
                most = TP_MAX(most, peer->request.frame.number);
            }
        bool waiting = least <= most;
        atomic_store(&feed->wanted, waiting && most >= tp_channel_newest(&feed->channel, NULL, NULL));
        /* This looks again, since a frame that was published just before that store did not wake the thread. */
        pending |= waiting && least < tp_channel_newest(&feed->channel, NULL, NULL);
    }
    return pending;
}

/* Returns whether any feed still has spares. */
static bool trim_feeds(tp_publisher *self)
{
    bool any = false;
    atomic_store(&self->trimming, false);
    for (uint32_t i = 0; i < self->feed_count; i++)
        any |= tp_channel_trim(&self->feeds[i]->channel);
    if (any)
        atomic_store(&self->trimming, true);
    return any;
}

void *tp_publisher_serve(void *publisher)
{
    tp_publisher *self = publisher;
    struct pollfd fds[1 + TP_MAX_PEERS + TP_MAX_FEEDS];
    int timeout = -1;
    bool accepting = true;
    pthread_mutex_lock(&self->mutex);
    while (!self->stop) {
        bool retry = trim_feeds(self) || !accepting;
        timeout = answer_requests(self) ? TP_MIN(TP_MAX(timeout, 0) + POLL_MS, MAX_POLL_MS) : retry ? RETRY_MS : -1;
        uint32_t peers = self->peer_count, feeds = accepting ? self->feed_count : 0;
        fds[0] = (struct pollfd){self->wakeup, POLLIN};
        for (uint32_t i = 0; i < peers + feeds; i++)
            fds[1 + i] = (struct pollfd){i < peers ? self->peers[i].socket : self->feeds[i - peers]->listener, POLLIN};
        pthread_mutex_unlock(&self->mutex);
        if (poll(fds, 1 + peers + feeds, timeout) > 0)
            timeout = 0;
        eventfd_read(self->wakeup, &(eventfd_t){0});
        pthread_mutex_lock(&self->mutex);

        for (uint32_t i = peers; i-- > 0;)
            if (fds[1 + i].revents && !receive_request(&self->peers[i]))
                drop_peer(self, &self->peers[i]);
        accepting = true;
        for (uint32_t i = 0; i < feeds; i++)
            if (fds[1 + peers + i].revents)
                accepting &= accept_peer(self, self->feeds[i]);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}
