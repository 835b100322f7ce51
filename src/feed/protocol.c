#include "feed/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert(sizeof(tp_message) == 488, "a change to the messages needs a new TP_PROTOCOL_VERSION");

static tp_status malformed(const char *what)
{
    return tp_fail(TP_ERROR_INVALID, "the peer sent a malformed message: %s", what);
}

/* The tiling is worked out afresh from the shape and the options, so nothing in it rests on the peer's word. */
static tp_status check_frame(const tp_frame_info *info, tp_tiling *tiling)
{
    tp_tensor shape = {.dtype = info->dtype, .device = info->device, .ndim = info->ndim};
    memcpy(shape.shape, info->shape, sizeof shape.shape);
    if (info->picture.struct_size != sizeof info->picture || info->picture.layout == TP_LAYOUT_AUTO ||
        info->slot >= TP_MAX_DEPTH)
        return malformed("its options or its slot");
    if (tp_tensor_check_device(&shape) != TP_OK || tp_tiling_init(tiling, &shape, &info->picture) != TP_OK)
        return malformed(tp_last_error());
    return TP_OK;
}

static tp_status check_memory(const tp_frame_info *info, const tp_tiling *tiling)
{
    tp_size extent = tp_tiling_extent(tiling);
    if (info->width < extent.width || info->height < extent.height || info->width > TP_MAX_PICTURE_SIDE ||
        info->height > TP_MAX_PICTURE_SIDE || !info->memory_id ||
        info->memory_bytes < (uint64_t)info->width * info->height * tp_format_bytes(tp_tiling_format(tiling)))
        return malformed("its picture does not fit its memory");
    return TP_OK;
}

tp_status tp_message_check(const tp_message *message, size_t bytes, tp_tiling *tiling)
{
    if (bytes < offsetof(tp_message, kind) || message->magic != TP_PROTOCOL_MAGIC)
        return malformed("it is not of this protocol");
    if (message->version != TP_PROTOCOL_VERSION)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the peer speaks version %u of the feed protocol, and this tensorpane version %d; "
                       "watch with the release that the job uses",
                       message->version, TP_PROTOCOL_VERSION);
    if (bytes != sizeof *message || message->kind < TP_HELLO || message->kind > TP_REFUSAL ||
        message->text[TP_MAX_NAME])
        return malformed("its size, kind or text");
    if (message->kind == TP_REQUEST && message->frame.slot >= TP_MAX_DEPTH)
        return malformed("its slot");
    if (message->kind == TP_FRAME && !message->frame.number)
        return malformed("its frame has no number");
    bool has_frame = message->frame.number && (message->kind == TP_HELLO || message->kind == TP_FRAME);
    if (has_frame)
        TP_TRY(check_frame(&message->frame, tiling));
    return message->kind == TP_FRAME ? check_memory(&message->frame, tiling) : TP_OK;
}

typedef union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} control;

bool tp_message_send(int socket, tp_message message, int fd)
{
    message.magic = TP_PROTOCOL_MAGIC;
    message.version = TP_PROTOCOL_VERSION;
    control extra = {.bytes = {0}};
    extra.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(extra.bytes + CMSG_LEN(0), &fd, sizeof fd);
    struct msghdr header = {.msg_iov = &(struct iovec){&message, sizeof message},
                            .msg_iovlen = 1,
                            .msg_control = fd < 0 ? NULL : &extra,
                            .msg_controllen = fd < 0 ? 0 : sizeof extra};
    return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof message;
}

tp_status tp_message_receive(int socket, tp_message *message, tp_tiling *tiling, int *fd)
{
    control extra = {.bytes = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){message, sizeof *message},
                            .msg_iovlen = 1,
                            .msg_control = &extra,
                            .msg_controllen = sizeof extra};
    *fd = -1;
    ssize_t bytes = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (bytes < 0)
        return errno == EAGAIN || errno == EINTR ? TP_EMPTY : TP_CLOSED;

    /* The padding after one fd has room for a second. */
    int fds[2] = {-1, -1};
    if (header.msg_controllen >= CMSG_LEN(sizeof(int)) && extra.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, extra.bytes + CMSG_LEN(0), TP_MIN(extra.header.cmsg_len - CMSG_LEN(0), sizeof fds));
    tp_status status =
        bytes ? tp_message_check(message, (size_t)bytes + (header.msg_flags & MSG_TRUNC ? 1 : 0), tiling) : TP_CLOSED;
    if (status == TP_OK && (fds[1] >= 0 || header.msg_flags & MSG_CTRUNC || (fds[0] >= 0 && message->kind != TP_FRAME)))
        status = malformed("it came with the wrong file descriptors");
    if (status == TP_OK)
        *fd = fds[0];
    for (int i = 0; i < 2 && status != TP_OK; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return status;
}
