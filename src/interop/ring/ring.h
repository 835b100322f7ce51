/* The ring's internals.
 *
 * Each slot has a timeline. In EVERY and TURNS whoever opens the slot waits for its last value and signals the next, so
 * values rise whichever streams and queues are used, and in whatever order frames are closed. In LATEST the writer
 * signals frame numbers on `written`, and the slot's timeline tells when the reader is done with the slot. */
#pragma once

#include "interop/ring/frame.h"
#include "interop/ring/slots.h"

/* A timeline, and the last value whose signal has been enqueued. */
typedef struct tp_counter {
    tp_timeline timeline;
    uint64_t value;
    uint64_t vulkan_value; /* the last value that a Vulkan queue, or GL, signals */
} tp_counter;

/* An image or a buffer of a ring's. */
typedef struct tp_member {
    tp_shared *object;
    bool owned; /* the ring made it */
    /* Set when the member is retired: the next in the retirer's list, and the points after which nothing uses it. */
    struct tp_member *next;
    tp_vk_point last_uses[7];
} tp_member;

/* The versions of one of a slot's images or buffers during a resize. */
typedef struct tp_versions {
    tp_member *current;
    tp_member *opened;  /* in the open write frame; becomes current if that frame is ended */
    tp_member *pending; /* for the next write frame */
} tp_versions;

enum { TP_IMAGES, TP_BUFFERS, TP_KINDS };

typedef struct tp_slot {
    tp_counter counter;
    tp_versions objects[TP_KINDS][TP_MAX_FRAME_OBJECTS];
    tp_objects written;      /* in a ring with no members: what the last writer put into its frame */
    bool held;               /* LATEST: by the reader */
    uint64_t second_value;   /* LATEST: second_reads' value when second_frame last read this slot */
    tp_open_frame frames[2]; /* the tensor side's, and then Vulkan's or GL's */
} tp_slot;

/* A ring with no members can be written by a layer above, which keeps the objects itself and puts them into each frame
 * with tp_open_frame_hold. This is that layer's state. */
typedef struct tp_ring_extension {
    /* Frees what it no longer needs, on the retirer's thread. Returns when to call it again. */
    uint64_t (*trim)(struct tp_ring_extension *extension);
    /* Called once the ring is idle. */
    void (*destroy)(struct tp_ring_extension *extension);
} tp_ring_extension;

/* The GL side, as the rest of a ring sees it. */
typedef struct tp_ring_gl {
    /* Fails if GL can have no such image, and otherwise adds the usage that GL needs to desc. */
    tp_status (*adapt_image)(struct tp_ring_gl *gl, tp_image_desc *desc);
    /* Fails if GL cannot use an object that the caller has made. */
    tp_status (*check_object)(struct tp_ring_gl *gl, const tp_shared *object);
    tp_status (*close)(tp_open_frame *frame, bool cancelled);
    /* Called once the ring is idle. */
    void (*destroy)(struct tp_ring_gl *gl);
} tp_ring_gl;

struct tp_ring {
    const void *library; /* the copy of the library that made it. It must stay first, in every release. */
    tp_context *context;
    tp_ring_desc desc;
    uint32_t family;
    bool has_members;
    uint32_t counts[TP_KINDS];
    uint32_t usages[TP_KINDS][TP_MAX_FRAME_OBJECTS]; /* as they were described when added */
    char label[64];
    _Atomic(tp_ring_extension *) extension;
    tp_ring_gl *gl; /* NULL unless GL takes Vulkan's place */
    _Atomic uint64_t last_serial;

    /* Signalled on a cancelled frame's stream, so that destroy can wait for what was enqueued there. */
    pthread_mutex_t cancel_mutex;
    tp_counter cancels;

    /* Guards all that follows. It is never held across a wait, an allocation or a call on a stream. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool started;
    uint32_t depth;
    tp_slot *slots[TP_MAX_DEPTH];
    bool resizing; /* some slot has a pending member */

    /* A thread that frees what has been replaced, since CUDA's frees can wait for its streams. */
    struct {
        pthread_t thread;
        pthread_cond_t changed;
        bool running, woken, stopping;
        tp_member *first, **end;
    } retirer;

    /* The command buffers of the library's own submits for frames, oldest first. */
    struct {
        struct tp_submitter *first, **end;
        uint32_t count;
    } submitters;

    tp_fifo fifo;

    struct {
        bool held;
        uint64_t count;
        tp_side last;
    } turns;

    struct {
        tp_latest_word words[TP_MAX_DEPTH];
        tp_counter written;
        uint64_t finished; /* written's value when it was last read */
        uint64_t writer_stream;
        uint32_t open[2]; /* how many frames are, by tp_frame_access */
        /* For a second read that opens the same slot as the first. The two may run in either order, so the second
         * signals a timeline of its own. */
        tp_open_frame second_frame;
        tp_counter second_reads;
        int current; /* the reader's slot */
        uint64_t last_read;
        atomic_bool starved; /* frames finished, and were overwritten before the reader could have them */
    } latest;
};

/* What each mode does, with the mutex held. */
typedef struct tp_ring_ops {
    /* Takes a slot and sets up the open frame's points and number, or returns TP_FULL or TP_EMPTY. */
    tp_status (*claim)(tp_ring *ring, tp_side side, tp_frame_access access, tp_open_frame **frame);
    void (*close)(tp_open_frame *frame, bool cancelled);
    /* TP_OK if the reader would get a frame that it has not had. */
    tp_status (*peek)(tp_ring *ring);
    /* If nobody holds the slot or will read what is in it, empties it and returns true. */
    bool (*discard)(tp_ring *ring, int slot);
} tp_ring_ops;

const tp_ring_ops *tp_ring_ops_of(const tp_ring *ring);

/* ring.c */

/* Both fail for NULL, and for another copy of the library's ring. The second also fails once a frame has been begun. */
tp_status tp_ring_check(const tp_ring *ring);
tp_status tp_ring_check_unstarted(const tp_ring *ring);

/* Makes a LATEST ring with no members one frame deeper. One thread at a time. */
tp_status tp_ring_add_slot(tp_ring *ring);

/* members.c. All but the last are called with the mutex held. */

/* The objects for a frame in that slot. A writer gets the pending ones. */
tp_objects tp_slot_open_objects(tp_ring *ring, tp_slot *slot, tp_frame_access access);
/* After a write, makes its objects current. If it was cancelled, written is NULL, and they are pending again. */
void tp_slot_close_objects(tp_ring *ring, tp_slot *slot, const tp_objects *written);
/* Makes the pending objects current in each slot that has nothing left to read. */
void tp_ring_apply_resize(tp_ring *ring);
/* Frees an idle member. Calls on_retire if `report` is set, and drops the ring's reference to the object. */
void tp_member_destroy(tp_ring *ring, tp_member *member, bool report);

/* retire.c */

/* Call both with the mutex held. tp_ring_retire queues a member, which may be NULL, for the retirer thread to destroy
 * after its last use. */
tp_status tp_ring_start_retirer(tp_ring *ring);
void tp_ring_retire(tp_ring *ring, tp_slot *slot, tp_member *member);
/* Has the extension trimmed soon. If no thread can be started, the next call tries again. */
void tp_ring_wake_retirer(tp_ring *ring);
/* Ends the retirer thread. Members that it has not destroyed stay in its list. */
void tp_ring_stop_retirer(tp_ring *ring);

/* submitters.c: the command buffers of the library's own submits */

typedef struct tp_submitter {
    struct tp_submitter *next;
    tp_recorder recorder;
} tp_submitter;

/* Takes one that is recording, for the ring's family. Put it back afterwards, which sets *submitter to NULL. */
tp_status tp_ring_take_submitter(tp_ring *ring, tp_submitter **submitter);
void tp_ring_put_submitter(tp_ring *ring, tp_submitter **submitter);

/* Returns false if one of their submits is stuck. */
bool tp_ring_finish_submitters(tp_ring *ring);

/* submit.c */

/* Submits the release and the signal of a frame whose acquire the library has submitted. */
tp_status tp_ring_submit_release(tp_open_frame *frame);

/* crossing.c */

/* Opens a frame on any side, and enqueues nothing. */
tp_status tp_ring_open_frame(tp_ring *ring, tp_side side, tp_frame_access access, tp_open_frame **frame);

/* Opens a frame on the tensor side, whose stream has been checked. */
tp_status tp_ring_begin_on_stream(tp_ring *ring, tp_frame_access access, tp_stream stream, uint64_t stream_id,
                                  tp_open_frame **frame);

/* Enqueues the signal of a frame on the tensor side. */
tp_status tp_ring_signal_frame(tp_open_frame *frame);

typedef enum tp_outcome {
    TP_FRAME_ENDED,     /* its signal is enqueued, so the other side may now enqueue its wait */
    TP_FRAME_CANCELLED, /* it has no signal */
    TP_FRAME_ABANDONED, /* cancelled, but with its signal enqueued, since it may have work on the GPU */
} tp_outcome;

void tp_ring_close_frame(tp_open_frame *frame, tp_outcome outcome);

/* Returns status. If that is a failure, it cancels the frame and keeps the failure's error text. */
tp_status tp_frame_cancel_on_error(tp_frame *frame, tp_status status);
