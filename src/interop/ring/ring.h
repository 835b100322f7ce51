/* The ring's internals.
 *
 * Each slot has a timeline. In EVERY and TURNS whoever opens the slot waits for its last value and signals the next, so
 * values rise whichever streams and queues are used, and in whatever order frames are closed. In LATEST the writer
 * signals frame numbers on `written`, and the slot's timeline tells when the reader is done with the slot. */
#ifndef TP_RING_H
#define TP_RING_H

#include "interop/ring/slots.h"
#include "picture/storage/storage.h"

/* A timeline, and the last value whose signal has been enqueued. */
typedef struct tp_counter {
    tp_timeline timeline;
    uint64_t value;
    uint64_t vulkan_value; /* the last value that a Vulkan queue signals */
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

/* A frame as the ring hands it out. Each side of a slot has its own, so a stale handle cannot close the other's. */
typedef struct tp_open_frame {
    tp_frame frame;
    tp_ring *ring;
    int slot;
    bool reading;
    tp_stream stream;
    uint64_t stream_id;
    tp_counter *waits, *signals;
    uint64_t wait_value;
    tp_storage *replacement; /* takes the place of the slot's storage if the frame is ended */
} tp_open_frame;

typedef struct tp_slot {
    tp_counter counter;
    tp_versions objects[TP_KINDS][TP_MAX_FRAME_OBJECTS];
    tp_storage *storage;
    tp_tiling tiling;
    bool held;             /* LATEST: by the reader */
    uint64_t second_value; /* LATEST: second_reads' value when second_frame last read this slot */
    tp_open_frame open_frames[2];
} tp_slot;

struct tp_ring {
    tp_context *context;
    tp_ring_desc desc;
    uint32_t family;
    bool has_objects; /* or else it carries pictures */
    uint32_t counts[TP_KINDS];
    char label[64];
    tp_pool pool;           /* of a ring that carries pictures */
    tp_shader_text *shader; /* the writer's last */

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

    /* A thread that frees what a resize or a change of shape has replaced, since CUDA's frees can wait for its streams.
     */
    struct {
        pthread_t thread;
        pthread_cond_t changed;
        bool running, stopping;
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
        bool last_on_vulkan;
    } turns;

    struct {
        tp_latest_word words[TP_MAX_DEPTH];
        tp_counter written;
        uint64_t finished; /* written's value when it was last read */
        uint64_t writer_stream;
        uint32_t open[2]; /* frames open for writing, and for reading */
        /* For a second read that opens the same slot as the first. The two may run in either order, so the second
         * signals a timeline of its own. */
        tp_open_frame second_frame;
        tp_counter second_reads;
        int current; /* the reader's slot */
        uint64_t last_read;
        bool starved; /* frames finished, and were overwritten before the reader could have them */
        bool may_grow;
    } latest;
};

/* What each mode does, with the mutex held. */
typedef struct tp_ring_ops {
    /* Takes a slot and sets up the open frame's points and number, or returns TP_FULL or TP_EMPTY. */
    tp_status (*claim)(tp_ring *ring, bool on_vulkan, bool reading, tp_open_frame **opened);
    void (*close)(tp_open_frame *opened, bool cancelled);
    /* TP_OK if the reader would get a frame that it has not had. */
    tp_status (*peek)(tp_ring *ring);
    /* If nobody holds the slot or will read what is in it, empties it and returns true. */
    bool (*discard)(tp_ring *ring, int slot);
} tp_ring_ops;

const tp_ring_ops *tp_ring_ops_of(const tp_ring *ring);

/* ring.c */

tp_status tp_slot_create(tp_ring *ring, tp_slot **slot);
void tp_slot_destroy(tp_slot *slot);

/* Fails for NULL, and once a frame has been begun. */
tp_status tp_ring_check_unstarted(const tp_ring *ring);

/* Creates the counter's timeline, with the debug name "<ring label>: <name>". */
tp_status tp_counter_init(tp_counter *counter, tp_ring *ring, const char *name);

/* members.c. All but the last are called with the mutex held. */

/* The objects for a frame in that slot. A writer gets the pending ones. */
tp_objects tp_slot_open_objects(tp_ring *ring, tp_slot *slot, bool writing);
/* After a write, makes the opened objects current. If it was cancelled, makes them pending again. */
void tp_slot_close_objects(tp_ring *ring, tp_slot *slot, bool cancelled);
/* Makes the pending objects current in each slot that has nothing left to read. */
void tp_ring_apply_resize(tp_ring *ring);
/* Frees an idle member. Calls on_retire if `report` is set, and destroys the object if the ring made it. */
void tp_member_destroy(tp_ring *ring, tp_member *member, bool report);

/* retire.c */

/* Call both with the mutex held. tp_ring_retire queues a member, which may be NULL, for the retirer thread to destroy
 * after its last use. */
tp_status tp_ring_start_retirer(tp_ring *ring);
void tp_ring_retire(tp_ring *ring, tp_slot *slot, tp_member *member);
/* Ends the retirer thread. Members that it has not destroyed stay in its list. */
void tp_ring_stop_retirer(tp_ring *ring);

/* submit.c */

/* Returns false if one of the library's submits is stuck. */
bool tp_ring_finish_submitters(tp_ring *ring);

/* frames.c */

/* Opens a frame on the tensor side, whose stream has been checked. */
tp_status tp_ring_begin_on_stream(tp_ring *ring, bool reading, tp_stream stream, uint64_t stream_id,
                                  tp_open_frame **opened);

/* Closes a frame of either side that is still open when its ring is destroyed. */
void tp_open_frame_force_close(tp_open_frame *opened);

/* Cancels the frame after a failure, and keeps that failure's error text. Returns status. */
tp_status tp_frame_cancel_on_error(tp_frame *frame, tp_status status);

/* pictures.c */

/* With the mutex held, as a write frame closes: moves its replacement storage into the slot unless it was cancelled,
 * and gives the pool whichever storage is left over. */
void tp_open_frame_update_storage(tp_open_frame *opened, bool cancelled);

#endif
