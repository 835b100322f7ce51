/* What a job and its watchers say to each other, as bytes. docs/internals/feed-protocol.md describes it. Nothing here
 * makes a system call.
 *
 * A message is a header and then records, each with a type and a length. A reader skips the types that it does not
 * know. */
#pragma once

#include "feed/controls/control.h"
#include "picture/tiling/series.h"

#include <tensorpane/feed.h>

enum {
    TP_PROTOCOL_MAGIC = 0x64667074, /* "tpfd" */
    TP_PROTOCOL_VERSION = 11,
    TP_MAX_LANES = TP_MAX_PANES,                  /* feeds that one connection watches at once */
    TP_WIRE_SLOTS = 16,                           /* frames of one feed */
    TP_ENCODED_SIZE = 5120 + TP_MAX_SHADER_BYTES, /* room for any tp_message */
    TP_SAMPLES_IN_A_MESSAGE = 480,                /* which is then one packet */
};

typedef enum tp_message_kind {
    /* From the job. */
    TP_HELLO = 1,
    TP_FEED,      /* one for each feed, now and later, after a LIST */
    TP_LISTED,    /* every feed so far has been sent */
    TP_SAMPLES,   /* the next tp_samples of a curve, asked for or not; status.points counts those that it has had */
    TP_FRAME,     /* answers a REQUEST; its text says why a later frame was dropped, if one was */
    TP_UNCHANGED, /* answers a REQUEST whose round brings no newer frame of this feed */
    TP_DENIED,    /* answers a REQUEST that cannot have a frame */
    TP_CURRENT,   /* the watcher has the newest frame or every point, and the REQUEST stands */
    TP_TEXELS,    /* the next bytes of a FRAME from another machine */
    TP_SHADER,    /* the view shader of the frames that follow; it comes again when its file changes */
    TP_DROPPED,   /* the job has dropped a frame, or given it up */
    TP_FREED,     /* the job has freed memory that the watcher imported */
    TP_ENDED,     /* the feed is closed */
    TP_REFUSAL,   /* the job is about to close the connection */
    TP_CONTROL,   /* one for each control after a LIST, and again when it changes; its data has its texts */
    /* From the watcher. */
    TP_LIST,
    TP_CHOSEN,  /* answers a LISTED: the watcher has subscribed to those of the feeds that it wants */
    TP_REQUEST, /* the first in a lane subscribes, and each replaces the last */
    TP_LEAVE,
    TP_CHANGE, /* to a control */
} tp_message_kind;

/* The first two fields keep their place in every version. */
typedef struct tp_wire_header {
    uint32_t magic, version, kind, reserved;
    uint64_t length; /* of the message, this header included */
} tp_wire_header;

typedef struct tp_wire_job {
    int32_t rank;
    uint32_t reserved;
    uint64_t offers_offset; /* in the fd that comes with it: a word for each of TP_MAX_LANES */
} tp_wire_job;

/* A frame's number stands in its lane's word from the FRAME until either side swaps it for 0. The watcher does so to
 * take the frame, and the job to take it back from a watcher that has stopped. A curve's word has this bit and the
 * count of its points, so that a watcher knows what it lacks however the job ends. */
#define TP_OFFER_POINTS (UINT64_C(1) << 63)

/* A round is one REQUEST, or one for each feed of a bundle. Those are answered together, with frames of one moment,
 * once any of them has a newer frame. A job that ends answers in every lane, asked or not, as the last round. */
#define TP_LAST_ROUND UINT64_MAX

enum {
    TP_TARGET_MORE = 1 << 0,       /* REQUEST: another of its round follows */
    TP_TARGET_BACKGROUND = 1 << 1, /* REQUEST: nobody is looking, so other frames come first */
    TP_TARGET_NO_MEMORY = 1 << 2,  /* DENIED, DROPPED: the watcher lacks a frame for want of memory */
    TP_TARGET_ASK_AGAIN = 1 << 3,  /* DENIED: the job took its offer back */
    TP_TARGET_RECALL = 1 << 4,     /* DROPPED: the job needs the memory of the frame that the watcher keeps */
    TP_TARGET_WANTS_LAST = 1 << 5, /* REQUEST: if the feed is closed, a last round is to come before the ENDED */
};

typedef struct tp_wire_target {
    uint64_t feed;   /* its id, which the job never reuses */
    uint64_t bundle; /* from the job: the same for feeds that are published together, or 0 */
    uint64_t round;  /* chosen by a REQUEST, and repeated in what answers it */
    uint32_t lane;   /* the watcher's own number for its subscription */
    uint32_t flags;  /* TP_TARGET_* */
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
    uint64_t number, made_at;
    int64_t shape[8];
    int64_t index[6];
    double steps[2]; /* a line's least and greatest, if it has steps of its own */
    char axes[8];
    uint8_t tick_lengths[8];
    uint32_t ndim, dtype, device, kind, flags, shaded, has_steps, reserved;
    tp_wire_option
        options[TP_MAX_PICTURE_OPTIONS]; /* those that are not 0; the record leaves out the zeros at its end */
} tp_wire_picture;

typedef struct tp_wire_memory {
    uint64_t id, bytes;
    uint64_t offset; /* of shared memory, in its fd */
    uint32_t slot;
    /* CUDA only: what Vulkan needs to make the same image, which may be larger than the picture, and import it. */
    uint32_t width, height, linear;
    uint8_t device_uuid[16], driver_uuid[16];
} tp_wire_memory;

#define TP_AFTER_NEWEST UINT64_MAX
#define TP_NO_FRAME_WANTED UINT32_MAX

typedef struct tp_wire_request {
    uint64_t after;                     /* a frame's number, or TP_AFTER_NEWEST */
    uint64_t memory_ids[TP_WIRE_SLOTS]; /* what the watcher has imported */
    int32_t kept_slot;                  /* or -1; every other frame is given back */
    uint32_t delay_ms;                  /* before it wants the frame, or TP_NO_FRAME_WANTED */
    uint64_t points;                    /* of a curve, that it had before it subscribed */
} tp_wire_request;

typedef struct tp_wire_control {
    tp_control_state state;
    uint64_t taken, refused; /* the serials of the watcher's last CHANGE, and of the last that the job refused */
} tp_wire_control;

enum {
    TP_HAS_JOB = 1 << 0,
    TP_HAS_TARGET = 1 << 1,
    TP_HAS_STATUS = 1 << 2,
    TP_HAS_PICTURE = 1 << 3,
    TP_HAS_MEMORY = 1 << 4,
    TP_HAS_REQUEST = 1 << 5,
    TP_HAS_NAME = 1 << 6,
    TP_HAS_TEXT = 1 << 7,
    TP_HAS_CONTROL = 1 << 8,
    TP_HAS_CHANGE = 1 << 9,
    TP_HAS_DATA = 1 << 10,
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
    tp_wire_control control;
    tp_change change;
    tp_tiling tiling; /* of a decoded picture */
    /* Samples, texels, a control's texts, or a shader's text, whose id is memory.id. Once decoded, it points into the
     * bytes that came. */
    const char *data;
    size_t data_bytes;
} tp_message;

static inline bool tp_message_is_answer(const tp_message *message)
{
    return message->kind == TP_FRAME || message->kind == TP_UNCHANGED || message->kind == TP_DENIED;
}

/* A SAMPLES with those samples, of a curve that has had `total`. */
static inline tp_message tp_message_of_points(const tp_sample *samples, size_t count, uint64_t total)
{
    return (tp_message){TP_SAMPLES, .status.points = total, .data = (const char *)samples,
                        .data_bytes = count * sizeof *samples};
}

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
