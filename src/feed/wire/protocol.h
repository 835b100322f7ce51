/* What a job and its watchers say to each other, as bytes. docs/feeds.md describes it. Nothing here makes a system
 * call.
 *
 * A message is a header and then records, each with a type and a length. A reader skips the types that it does not
 * know. */
#pragma once

#include "picture/tiling/tiling.h"

#include <tensorpane/feed.h>

enum {
    TP_PROTOCOL_MAGIC = 0x64667074, /* "tpfd" */
    TP_PROTOCOL_VERSION = 7,
    TP_MAX_LANES = TP_MAX_PANES,                  /* feeds that one connection watches at once */
    TP_WIRE_SLOTS = 16,                           /* frames of one feed */
    TP_ENCODED_SIZE = 4096 + TP_MAX_SHADER_BYTES, /* room for any tp_message */
};

typedef enum tp_message_kind {
    /* From the job. */
    TP_HELLO = 1,
    TP_FEED,    /* one for each feed, now and later, after a LIST */
    TP_LISTED,  /* every feed so far has been sent */
    TP_FRAME,   /* answers a REQUEST */
    TP_DENIED,  /* answers a REQUEST that cannot have a frame */
    TP_CURRENT, /* there is no newer frame yet, and the REQUEST stands */
    TP_DROPPED, /* the job has dropped a frame */
    TP_FREED,   /* the job has freed memory that the watcher imported */
    TP_ENDED,   /* the feed is closed */
    TP_REFUSAL, /* the job is about to close the connection */
    TP_SHADER,  /* the view shader of the frames that follow; it comes again when its file changes */
    /* From the watcher. */
    TP_LIST,
    TP_REQUEST,
    TP_LEAVE,
} tp_message_kind;

/* The first two fields keep their place in every version. */
typedef struct tp_wire_header {
    uint32_t magic, version, kind, reserved;
    uint64_t length; /* of the message, this header included */
} tp_wire_header;

typedef struct tp_wire_job {
    int32_t rank;
    uint32_t reserved;
    uint64_t offers_offset; /* in the fd that comes with it: TP_MAX_LANES words, as tp_subscriber.offer describes */
} tp_wire_job;

typedef struct tp_wire_target {
    uint64_t feed;            /* its id, which the job never reuses */
    uint32_t lane;            /* the watcher's own number for its subscription */
    uint32_t short_of_memory; /* DENIED */
} tp_wire_target;

typedef struct tp_wire_status {
    uint64_t opened_at; /* on the monotonic clock */
    uint64_t frames, bytes, dropped;
    uint64_t points;         /* that its curve has had */
    uint32_t kind, reserved; /* a tp_frame_kind, if the feed's first call has told */
} tp_wire_status;

/* An option goes by its name and type in the table, so a new one changes nothing here. */
typedef struct tp_wire_option {
    char name[20];
    uint32_t type;
    char value[24]; /* its field of tp_picture, or a layer's tp_layer_shape */
} tp_wire_option;

typedef struct tp_wire_picture {
    uint64_t number;
    int64_t shape[8];
    int64_t index[6];
    char axes[8];
    uint32_t ndim, dtype, device, kind, flags, shaded, ambiguous, reserved;
    tp_wire_option
        options[TP_MAX_PICTURE_OPTIONS]; /* those that are not 0; the record leaves out the zeros at its end */
} tp_wire_picture;

typedef struct tp_wire_memory {
    uint64_t id, bytes;
    uint64_t offset; /* of shared memory, in its fd */
    uint32_t slot;
    /* CUDA only: what Vulkan needs to make the same image, which may be larger than the picture, and import it. */
    uint32_t width, height, linear, type, reserved;
    uint8_t device_uuid[16], driver_uuid[16];
} tp_wire_memory;

#define TP_AFTER_NEWEST UINT64_MAX
#define TP_NO_FRAME_WANTED UINT32_MAX

typedef struct tp_wire_request {
    uint64_t after;                     /* a frame's number, or TP_AFTER_NEWEST */
    uint64_t memory_ids[TP_WIRE_SLOTS]; /* what the watcher has imported */
    int32_t kept_slot;                  /* or -1; every other frame is given back */
    uint32_t delay_ms;                  /* before it wants the frame, or TP_NO_FRAME_WANTED */
    uint64_t points;                    /* of a curve: a frame has the points from this number on, and below its own */
} tp_wire_request;

enum {
    TP_HAS_JOB = 1 << 0,
    TP_HAS_TARGET = 1 << 1,
    TP_HAS_STATUS = 1 << 2,
    TP_HAS_PICTURE = 1 << 3,
    TP_HAS_MEMORY = 1 << 4,
    TP_HAS_REQUEST = 1 << 5,
    TP_HAS_NAME = 1 << 6,
    TP_HAS_TEXT = 1 << 7,
    TP_HAS_SHADER = 1 << 8,
};

typedef struct tp_message {
    tp_message_kind kind;
    uint32_t has; /* TP_HAS_*; a sender sets only those that its kind does not require */
    tp_wire_job job;
    tp_wire_target target;
    tp_wire_status status;
    tp_wire_picture picture;
    tp_wire_memory memory;
    tp_wire_request request;
    char name[TP_MAX_NAME + 1];
    char text[TP_MESSAGE_SIZE]; /* printable ASCII, once decoded */
    tp_tiling tiling;           /* of a decoded picture */
    /* A shader's text, whose id is memory.id. Once decoded, it points into the bytes that came. */
    const char *shader;
    size_t shader_bytes;
} tp_message;

tp_wire_picture tp_wire_picture_of(uint64_t number, const tp_tiling *tiling, bool cuda);

/* Returns the length. */
size_t tp_message_encode(const tp_message *message, char bytes[TP_ENCODED_SIZE]);

/* Checks the first `count` bytes of a message, and gives the length of the whole. */
tp_status tp_message_length(const char *bytes, size_t count, uint64_t *length);

/* Checks a whole message from a peer. */
tp_status tp_message_decode(const char *bytes, size_t count, tp_message *message);

/* Replaces all but printable ASCII with '?', so that a peer's text cannot send commands to a terminal. */
void tp_make_printable(char *text);

/* Evaluates to the error for a peer that has broken the protocol. */
#define tp_malformed(what) tp_fail(TP_ERROR_INVALID, "the peer sent a malformed message: %s", what)
