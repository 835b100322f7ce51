/* Which slot of a ring goes to whom. Pure state machines: no device, no lock, no clock. */
#pragma once

#include <tensorpane/frame.h>

#include <stdatomic.h>

enum { TP_NO_SLOT = -1 };

/* EVERY: a slot goes from free to writing to ready to reading. Each side takes the one that has waited longest. */

typedef enum tp_fifo_state { TP_FIFO_FREE, TP_FIFO_WRITING, TP_FIFO_READY, TP_FIFO_READING } tp_fifo_state;

typedef struct tp_fifo {
    uint32_t depth;
    uint64_t ends[2]; /* of writes and of reads */
    struct {
        tp_fifo_state state;
        uint64_t number; /* which write, or which read, last ended here */
    } slots[TP_MAX_DEPTH];
} tp_fifo;

int tp_fifo_next(const tp_fifo *fifo, bool reading);
void tp_fifo_begin(tp_fifo *fifo, int slot);
void tp_fifo_end(tp_fifo *fifo, int slot);
void tp_fifo_cancel(tp_fifo *fifo, int slot);

/* LATEST: each slot is one atomic word, so that neither side ever waits for the other. The word has the number of the
 * frame in the slot (0: empty), a bit for the writer and a bit for each reader.
 *
 * A side loads the words, picks a slot from that snapshot, and claims it by compare-and-swap, which fails if the word
 * has changed meanwhile. `finished` is the value of the writer's timeline, read before the snapshot. */

enum { TP_MAX_READERS = 7, TP_LATEST_WRITING = 1 << TP_MAX_READERS };

typedef _Atomic uint64_t tp_latest_word;

static inline uint64_t tp_latest_number(uint64_t word)
{
    return word >> (TP_MAX_READERS + 1);
}

/* Whether any reader has the slot. */
static inline bool tp_latest_is_held(uint64_t word)
{
    return word & (TP_LATEST_WRITING - 1);
}

/* Whether neither a reader nor the writer has it. */
static inline bool tp_latest_is_idle(uint64_t word)
{
    return !tp_latest_is_held(word) && !(word & TP_LATEST_WRITING);
}

void tp_latest_snapshot(const tp_latest_word *words, uint32_t depth, uint64_t *seen);

/* Picks the idle slot with the lowest frame number, if it is empty or older than the newest finished frame. Otherwise
 * picks the highest, which keeps the frames that will finish first when the writer's thread is far ahead of its
 * stream. */
int tp_latest_pick_write(const uint64_t *seen, uint32_t depth, uint64_t finished);

/* The newest finished frame after number `current`, unless taking it would leave the writer no slot. */
int tp_latest_pick_read(const uint64_t *seen, uint32_t depth, uint64_t finished, uint64_t current);

/* Whether a ring whose reader is starved may add a slot for frames of that size: up to 1 GiB in all. */
bool tp_latest_has_room(uint32_t depth, uint64_t frame_bytes);

bool tp_latest_claim_write(tp_latest_word *word, uint64_t seen);
bool tp_latest_claim_read(tp_latest_word *word, uint64_t seen, uint32_t reader);

/* Ends a write whose kernel, and then the signal of that number, are enqueued. Cancelling publishes the old number. */
void tp_latest_publish(tp_latest_word *word, uint64_t number);

/* Clears the reader's bit. Call it once the reader has moved on from the slot, and its reads there have finished. */
void tp_latest_release_read(tp_latest_word *word, uint32_t reader);
