/* A watcher's connection to one job, and its subscriptions to that job's feeds. No call waits for the job, unless it
 * takes a timeout. */
#ifndef TP_LINK_H
#define TP_LINK_H

#include "feed/remote/remote.h"
#include "feed/wire/connection.h"
#include "picture/channel/channel.h"
#include "picture/tiling/series.h"

enum {
    TP_ANSWER_MS = 2000, /* after which a job counts as stopped */
    TP_REMOTE_ANSWER_MS = 5000,
};

/* link.c. One thread receives. Any may send, retain and release. */

typedef struct tp_link {
    atomic_int references;
    pthread_mutex_t send_mutex;
    tp_connection connection;
    char name[TP_SOCKET_NAME_SIZE];
    tp_remote *remote; /* NULL for a job on this machine; then the next two are unset */
    uint32_t failures; /* as in tp_remote_socket */
    tp_host host;
    int pid;
    int32_t rank;
    uint32_t feeds_listed;           /* for tp_feed_list */
    tp_block offers;                 /* mapped once the HELLO has come */
    atomic_bool lanes[TP_MAX_LANES]; /* whether each is in use */
} tp_link;

/* A message that has come, and the fd that came with it, or -1. */
typedef struct tp_packet {
    tp_message message;
    int fd;
} tp_packet;

/* Connects to a job on that machine; or, if remote is NULL, in those directories. Returns as tp_remote_connect or
 * tp_socket_connect does. */
tp_status tp_link_create(tp_remote *remote, const tp_directories *directories, const char *name, tp_link **link);
void tp_link_release(tp_link *link); /* accepts NULL */

typedef struct tp_link_text {
    char text[32 + TP_HOST_SIZE];
} tp_link_text;

/* "process 123", with " on node2" for another machine's. */
tp_link_text tp_link_describe(const tp_link *link);

/* If the job has gone, the next receive says so. What the socket has no room for waits for the next send, receive or
 * flush. */
void tp_link_send(tp_link *link, const tp_message *message);
void tp_link_flush(tp_link *link);

/* Returns as tp_connection_receive does, and a refusal is an error. So is the loss of the link to the job's machine,
 * which is TP_ERROR_UNREACHABLE. The first message is the HELLO. */
tp_status tp_link_receive(tp_link *link, uint64_t deadline, tp_packet *packet);

/* Checks a caller's filter. */
tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs);

/* The pid is known from the start, and the rank from the HELLO. */
bool tp_feed_filter_takes_pid(const tp_feed_filter *filter, int pid);
bool tp_feed_filter_takes_rank(const tp_feed_filter *filter, int32_t rank);
bool tp_feed_filter_takes_name(const tp_feed_filter *filter, const char *name);

/* subscription.c. One thread at a time. */

typedef struct tp_subscription {
    tp_link *link; /* NULL once it has left */
    tp_wire_target target;
    uint64_t last;          /* the number of the last frame that was taken */
    uint64_t points;        /* how many of a curve's it has had; the watcher sets it */
    tp_channel_frame kept;  /* the frame that the job must leave alone; the watcher sets it */
    tp_shader_text *shader; /* from the last SHADER; the watcher sets it */
    struct {
        tp_storage *storage;
        uint64_t memory_id;
    } imports[TP_MAX_DEPTH]; /* of the job's slots */
} tp_subscription;

/* The link has had its HELLO. The first request subscribes. */
tp_status tp_subscription_init(tp_subscription *subscription, tp_link *link, uint64_t feed);

/* The same in a lane that the caller chooses, which must be free. */
void tp_subscription_init_at(tp_subscription *subscription, tp_link *link, tp_wire_target target);

/* Gives up the link, and all memory but the kept frame's. */
void tp_subscription_leave(tp_subscription *subscription);
void tp_subscription_finish(tp_subscription *subscription);

/* Asks for a frame after that number, and gives back all but the kept one. The values are as in tp_wire_request. */
void tp_subscription_request(tp_subscription *subscription, uint64_t after, uint32_t delay_ms);

/* Whether the job still offers the frame in that message. */
bool tp_subscription_is_offered(const tp_subscription *subscription, const tp_message *frame);

/* Whether a frame is crossing from another machine. */
bool tp_subscription_is_receiving(const tp_subscription *subscription);

/* Takes the frame in a FRAME, or returns TP_EMPTY if the job has taken it back. It consumes the packet's fd. A CUDA
 * frame needs a context that tp_context_can_import. The kept frame stays good whether or not this succeeds. */
tp_status tp_subscription_take(tp_subscription *subscription, tp_packet *packet, tp_context *context,
                               tp_channel_frame *frame);

/* Adds a curve's frame that has been taken to the series, and notes that its points have come. */
tp_status tp_subscription_add_points(tp_subscription *subscription, const tp_channel_frame *frame, tp_series *series);

/* Acts on a FREED. */
void tp_subscription_forget(tp_subscription *subscription, uint32_t slot, uint64_t memory_id);

/* Whether the context is on the device, and has the driver, that can import the frame. */
bool tp_context_can_import(const tp_context *context, const tp_message *frame);

#endif
