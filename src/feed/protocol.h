/* What a publisher and its watchers say to each other. docs/feeds.md describes it. */
#ifndef TP_PROTOCOL_H
#define TP_PROTOCOL_H

#include "channel/channel.h"

#include <tensorpane/feed.h>

enum { TP_PROTOCOL_MAGIC = 0x64667074 /* "tpfd" */, TP_PROTOCOL_VERSION = 2 };

typedef enum tp_message_kind { TP_HELLO = 1, TP_REQUEST, TP_FRAME, TP_REFUSAL } tp_message_kind;

/* Everything about a frame but its pixels. */
typedef struct tp_frame_info {
    uint64_t number;                  /* 0: there is no frame yet */
    uint64_t memory_id, memory_bytes; /* a HELLO has nothing about memory */
    int64_t shape[TP_MAX_AXES];
    tp_picture picture;
    int32_t ndim;
    tp_dtype dtype;
    tp_device device;
    uint32_t slot;
    uint32_t width, height; /* of the image, which may be larger than the picture */
    /* CUDA only: what Vulkan needs to make the same image and import its memory. */
    uint32_t linear, memory_type;
    uint8_t device_uuid[VK_UUID_SIZE], driver_uuid[VK_UUID_SIZE];
} tp_frame_info;

/* Every message has this one size. The first two fields keep their place in every version. */
typedef struct tp_message {
    uint32_t magic, version;
    tp_message_kind kind;
    int32_t rank;               /* HELLO */
    char text[TP_MAX_NAME + 1]; /* HELLO: the name; REFUSAL: the reason; FRAME: why its fd is missing */
    tp_frame_info frame;        /* HELLO: the newest; FRAME: one lent; REQUEST: the last seen, and the slot kept */
    uint64_t memory_ids[TP_MAX_DEPTH]; /* REQUEST: whose fd the watcher has, for each slot */
} tp_message;

/* Checks bytes from a peer, with no system call. *tiling is filled in if the message describes a frame. */
tp_status tp_message_check(const tp_message *message, size_t bytes, tp_tiling *tiling);

/* Neither blocks. fd is -1 for none. Sending fails if the peer has gone or has stopped reading. Receiving gives
 * TP_EMPTY if nothing has come and TP_CLOSED if the peer has gone, and hands over the fd only with TP_OK. */
bool tp_message_send(int socket, tp_message message, int fd);
tp_status tp_message_receive(int socket, tp_message *message, tp_tiling *tiling, int *fd);

/* sockets.c */

enum { TP_ADDRESS_SIZE = 32 };

/* Opens this user's directory of sockets, making it if need be. */
tp_status tp_directory_open(int *directory);

/* Makes a listening socket under a new address. */
tp_status tp_socket_listen(int directory, char address[TP_ADDRESS_SIZE], int *listener);

/* TP_CLOSED if nothing listens there, and then the stale socket is removed. TP_FULL if it has no room just now. */
tp_status tp_socket_connect(int directory, const char *address, int *connection);

/* The peer's pid; or -1 if it is another user's. */
int tp_socket_peer(int connection);

/* Calls visit with each address in the directory. */
void tp_directory_scan(int directory, void (*visit)(void *user, const char *address), void *user);

#endif
