#include "feed/wire/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { PACKET_BYTES = 16384, MAX_QUEUED = 2 * TP_MAX_FEEDS };

typedef struct tp_queued_message {
    struct tp_queued_message *next;
    int fd;
    size_t length;
    char bytes[];
} tp_queued_message;

typedef union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} control;

void tp_connection_init(tp_connection *self, int socket, uint64_t max_length)
{
    *self = (tp_connection){socket, max_length, {.fd = -1}, {.fd = -1}};
}

static void reset(tp_transfer *transfer)
{
    free(transfer->bytes);
    tp_close_if_open(transfer->fd);
    *transfer = (tp_transfer){.fd = -1};
}

static void dequeue(tp_connection *self)
{
    tp_queued_message *first = self->first;
    self->first = first->next;
    self->queued--;
    tp_close_if_open(first->fd);
    free(first);
}

void tp_connection_finish(tp_connection *self)
{
    while (self->first)
        dequeue(self);
    tp_close_if_open(self->socket);
    reset(&self->in);
    reset(&self->out);
}

/* Advances *done. The fd goes with the first packet. */
static tp_status send_packets(int socket, const char *bytes, size_t count, size_t *done, int fd)
{
    control extra = {.bytes = {0}};
    extra.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(extra.bytes + CMSG_LEN(0), &fd, sizeof fd);
    while (*done < count) {
        bool with_fd = fd >= 0 && !*done;
        struct msghdr header = {.msg_iov = &(struct iovec){(char *)bytes + *done, TP_MIN(count - *done, PACKET_BYTES)},
                                .msg_iovlen = 1,
                                .msg_control = with_fd ? &extra : NULL,
                                .msg_controllen = with_fd ? sizeof extra : 0};
        ssize_t sent = sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN ? TP_FULL : TP_CLOSED;
        *done += (size_t)sent;
    }
    return TP_OK;
}

tp_status tp_connection_send_bytes(tp_connection *self, const char *bytes, size_t count, int fd)
{
    size_t done = 0;
    tp_status status = send_packets(self->socket, bytes, count, &done, fd);
    if (status != TP_FULL)
        return status;
    bool keeps_fd = fd >= 0 && !done;
    self->out = (tp_transfer){tp_alloc(count), count, done, keeps_fd ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1};
    if (!self->out.bytes || (keeps_fd && self->out.fd < 0))
        return tp_fail(TP_ERROR_MEMORY, "there is no memory or no file descriptor to keep a message with");
    memcpy(self->out.bytes, bytes, count);
    return TP_FULL;
}

tp_status tp_connection_send(tp_connection *self, const tp_message *message, int fd)
{
    char bytes[TP_ENCODED_SIZE];
    return tp_connection_send_bytes(self, bytes, tp_message_encode(message, bytes), fd);
}

tp_status tp_connection_flush(tp_connection *self)
{
    tp_transfer *out = &self->out;
    if (out->bytes) {
        TP_TRY(send_packets(self->socket, out->bytes, out->count, &out->done, out->fd));
        reset(out);
    }
    tp_status status = TP_OK;
    for (; status == TP_OK && self->first; dequeue(self))
        status = tp_connection_send_bytes(self, self->first->bytes, self->first->length, self->first->fd);
    return status;
}

tp_status tp_connection_queue(tp_connection *self, const tp_message *message, int fd)
{
    char bytes[TP_ENCODED_SIZE];
    size_t length = tp_message_encode(message, bytes);
    if (!self->out.bytes && !self->first) {
        tp_status status = tp_connection_send_bytes(self, bytes, length, fd);
        tp_close_if_open(fd);
        return status;
    }
    tp_queued_message *added = self->queued < MAX_QUEUED ? tp_alloc(sizeof *added + length) : NULL;
    if (!added) {
        tp_close_if_open(fd);
        return tp_fail(TP_ERROR_MEMORY, "the peer has left %u messages unread", self->queued);
    }
    added->fd = fd;
    added->length = length;
    memcpy(added->bytes, bytes, length);
    *(self->first ? &self->last->next : &self->first) = added;
    self->last = added;
    self->queued++;
    return tp_connection_flush(self);
}

/* Appends a packet to self->in, which has room for one. */
static tp_status receive_packet(tp_connection *self)
{
    tp_transfer *in = &self->in;
    control extra = {.bytes = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){in->bytes + in->done, PACKET_BYTES},
                            .msg_iovlen = 1,
                            .msg_control = &extra,
                            .msg_controllen = sizeof extra};
    ssize_t count = recvmsg(self->socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that closes with messages unread causes ECONNRESET once, ahead of what it had sent. */
    if (count < 0)
        return errno == EAGAIN || errno == EINTR || errno == ECONNRESET ? TP_EMPTY : TP_CLOSED;

    /* The padding after one fd has room for a second. */
    int fds[2] = {-1, -1};
    if (header.msg_controllen >= CMSG_LEN(sizeof(int)) && extra.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, extra.bytes + CMSG_LEN(0), TP_MIN(extra.header.cmsg_len - CMSG_LEN(0), sizeof fds));
    bool surplus = fds[1] >= 0 || (fds[0] >= 0 && in->done);
    tp_close_if_open(fds[1]);
    if (in->done)
        tp_close_if_open(fds[0]);
    else
        in->fd = fds[0];
    in->done += (size_t)count;
    if (surplus || header.msg_flags & MSG_TRUNC)
        return tp_malformed("a packet is too long, or has too many file descriptors");
    if (header.msg_flags & MSG_CTRUNC)
        return tp_fail(TP_ERROR_MEMORY, "this process is out of file descriptors");
    return count ? TP_OK : TP_CLOSED;
}

/* The buffer grows with what has come, and not with what the header claims. */
static tp_status reserve_packet(tp_transfer *in)
{
    if (in->done + PACKET_BYTES <= in->count)
        return TP_OK;
    size_t room = 2 * in->done + PACKET_BYTES;
    char *grown = realloc(in->bytes, room);
    if (!grown)
        return tp_fail(TP_ERROR_MEMORY, "there is no memory for a message of over %zu bytes", in->done);
    in->bytes = grown;
    in->count = room;
    return TP_OK;
}

tp_status tp_connection_receive(tp_connection *self, tp_message *message, int *fd)
{
    tp_transfer *in = &self->in;
    *fd = -1;
    if (!in->done && in->count > PACKET_BYTES) /* only now, since the last message pointed into it */
        reset(in);
    for (uint64_t length = UINT64_MAX; in->done < length;) {
        TP_TRY(reserve_packet(in));
        TP_TRY(receive_packet(self));
        TP_TRY(tp_message_length(in->bytes, in->done, &length));
        if (length > self->max_length)
            return tp_malformed("it is too long");
    }
    TP_TRY(tp_message_decode(in->bytes, in->done, message));
    if (in->fd >= 0 && message->kind != TP_HELLO && message->kind != TP_FRAME)
        return tp_malformed("it came with a file descriptor");
    *fd = in->fd;
    in->fd = -1;
    in->done = 0;
    return TP_OK;
}
