/* A channel carries pictures from one writer to up to seven readers, and keeps the latest. The viewer, feeds and
 * tp_painter_render all use one.
 *
 * The writer never waits, and may change shape, type and device with every frame. A reader is lent only frames that
 * have finished, and gives one back only when its own work on it has. So no reader waits on a semaphore or signals one,
 * and a reader in another process needs nothing but the memory. */
#pragma once

#include "interop/ring/slots.h"
#include "picture/storage/storage.h"

enum { TP_CHANNEL_MIN_DEPTH = 2 }; /* a frame to keep, and one to write */

/* A finished picture. */
typedef struct tp_channel_frame {
    const tp_storage *storage; /* NULL if there is no frame */
    uint64_t number;           /* rises with each write */
    uint32_t slot;
    tp_tiling tiling;
} tp_channel_frame;

/* One device's streams signal the numbers of their frames here. */
typedef struct tp_channel_timeline {
    struct tp_channel_timeline *next;
    tp_timeline *timeline;
    uint64_t last_signal, last_stream;
} tp_channel_timeline;

typedef struct tp_replays tp_replays;

typedef struct tp_channel {
    /* The writer's open frame. */
    struct {
        bool active;
        int slot;
        tp_storage *storage; /* the slot's, or its replacement */
        tp_tiling tiling;
        tp_channel_timeline *timeline; /* NULL for shared memory, which the calling thread writes */
        tp_stream stream;
        uint64_t stream_id;
        bool written; /* the slot's old frame may be spoiled */
    } open;
    tp_shader_text *shader; /* the writer's last */
    atomic_bool has_graphs; /* a write has been captured in one */

    tp_storage_pool pool;
    tp_background_task trimming;

    /* Guards what follows. It is never held across a wait, an allocation or a call on a stream. */
    pthread_mutex_t mutex;
    tp_channel_timeline *timelines;
    uint64_t last_number; /* a cancelled frame uses up a number too */
    uint32_t depth;
    uint32_t readers;    /* a bit for each */
    bool starved;        /* a reader missed frames for lack of a slot */
    bool reserves;       /* see reserve.c */
    uint64_t ahead_at;   /* when the writer's thread was last far ahead of its stream */
    tp_replays *replays; /* NULL until a write is captured in a graph, or has its step on the device */
    tp_latest_word words[TP_MAX_DEPTH];
    tp_storage *storage[TP_MAX_DEPTH];
    tp_tiling tilings[TP_MAX_DEPTH];
} tp_channel;

void tp_channel_init(tp_channel *channel);

/* The same for a channel that reserves, and whose shared memory comes from that arena. */
void tp_channel_init_reserving(tp_channel *channel, tp_arena *arena);

/* Cancels an open frame, and waits for the writer's streams. Returns false if they are stuck: then the channel must be
 * leaked. */
bool tp_channel_finish(tp_channel *channel);

/* Starts to free expired spares, on another thread. Returns whether the channel has any spares. One thread at a time.
 */
bool tp_channel_trim(tp_channel *channel);

/* writer.c. One thread at a time. A context of NULL means shared memory. */

/* Opens a frame, whose storage is channel->open.storage. It allocates if the picture has outgrown the slot's. */
tp_status tp_channel_begin(tp_channel *channel, tp_context *context, const tp_tiling *tiling, tp_stream stream);

/* tp_upload_check, tp_channel_begin, and the upload's copies. The frame is open unless this fails. */
tp_status tp_channel_begin_upload(tp_channel *channel, tp_context *context, const tp_upload *upload, tp_stream stream);

/* Makes it the newest frame, behind the work on its stream. It stays open if this fails. */
tp_status tp_channel_end(tp_channel *channel);

/* Closes it unwritten. */
void tp_channel_cancel(tp_channel *channel);

/* tp_channel_begin_upload and tp_channel_end. In a channel that reserves, the stream may be capturing a graph, and the
 * upload may have its step on the device. */
tp_status tp_channel_write(tp_channel *channel, tp_context *context, const tp_upload *upload, tp_stream stream);

/* Blocks until every frame has finished. */
tp_status tp_channel_wait(tp_channel *channel);

/* Turns all storage into spares, so that the next frame can reuse any of it. It ends every loan, so no reader may
 * be at work, and no frame open. */
void tp_channel_clear(tp_channel *channel);

/* reader.c. Any thread. */

/* Returns the reader's index, or -1 if there are TP_MAX_READERS already. */
int tp_channel_add_reader(tp_channel *channel);
void tp_channel_remove_reader(tp_channel *channel, int reader);

/* Lends the newest finished frame after number `after`, or returns TP_EMPTY. A reader holds two at most. *pending says
 * whether a later frame is on its way. A channel that reserves returns TP_FULL if it needs tp_channel_grow first. */
tp_status tp_channel_lend(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame, bool *pending);

/* Lends the newest frame if it comes after that number, even if it has yet to finish; or returns TP_EMPTY. Returns
 * TP_FULL if that frame is being written over, or as tp_channel_lend does. A frame that a graph has yet to leave comes
 * with no storage; then call again. */
tp_status tp_channel_hold(tp_channel *channel, int reader, uint64_t after, tp_channel_frame *frame);

/* TP_EMPTY until that frame has finished. Then it gives it the step that the device found, if any. */
tp_status tp_channel_query(tp_channel *channel, tp_channel_frame *frame);

/* Whether a frame has yet to finish on its stream. False if its device has failed. */
bool tp_channel_is_busy(tp_channel *channel);

/* Takes back all that the reader holds except kept_slot, which may be TP_NO_SLOT. */
void tp_channel_take_back(tp_channel *channel, int reader, int kept_slot);

/* The number of the newest frame, finished or not, or 0 if there is none. Unless tiling is NULL, it also gives
 * the tiling, and whether CUDA wrote the frame. */
uint64_t tp_channel_newest(tp_channel *channel, tp_tiling *tiling, bool *cuda);

/* reserve.c. In a channel that reserves, the writer never allocates on a reader's behalf. It keeps one frame, and a
 * frame is lent only if another is left that could take its place. The readers' side adds and removes the others. */

typedef struct tp_channel_usage {
    tp_context *context; /* of the newest frame */
    uint32_t frames;
    uint64_t bytes;       /* of all frames and spares */
    uint64_t copy_bytes;  /* of their host copies */
    uint64_t frame_bytes; /* of the newest frame */
    bool starved;         /* a reader is missing frames because the writer's thread is far ahead of its stream */
    bool far_ahead;       /* that thread has been so in the last two seconds */
} tp_channel_usage;

tp_channel_usage tp_channel_measure(tp_channel *channel);

/* Adds an empty frame like the newest. Blocks while it allocates. One thread at a time. */
tp_status tp_channel_grow(tp_channel *channel);

/* For a lent frame in plain device memory: points it at a copy in shared memory, which is good for as long as the loan.
 * Blocks while it allocates and copies. One thread at a time. */
tp_status tp_channel_copy_to_host(tp_channel *channel, tp_channel_frame *frame);

/* Discards frames that no reader holds, down to that many, and any that the picture has outgrown. Unless `frames` is 0
 * it leaves the newest frame, if there is one, and one to write to. With no readers the host copies go too.
 * tp_storage_pool_trim frees them. */
void tp_channel_shrink(tp_channel *channel, uint32_t frames);

/* For the writer, unless it has_graphs: lends none of its frames again, and discards those that no reader holds.
 * Returns the number that the newest had. */
uint64_t tp_channel_give_up(tp_channel *channel);

/* The id of each slot's storage, or of its host copy if it has one; or 0. */
void tp_channel_storage_ids(tp_channel *channel, uint64_t ids[TP_MAX_DEPTH]);

/* For a writer that has ended: any frame may be lent from now on. */
void tp_channel_stop_reserving(tp_channel *channel);

/* The same, once every frame has finished, for which it blocks. If graphs write to the
 * channel, it waits as tp_cuda_finish does. */
void tp_channel_seal(tp_channel *channel);
