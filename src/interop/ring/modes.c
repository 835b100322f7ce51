/* The three modes: who gets which slot, and what they wait for and signal. */
#include "interop/ring/ring.h"

enum {
    READER = 0,         /* a ring has one */
    MAX_OPEN_READS = 2, /* frames that a LATEST reader has open */
};

/* Sets up an open frame that waits on and signals the slot's own timeline. */
static tp_open_frame *open_slot(tp_ring *ring, int slot, bool on_vulkan, uint64_t number)
{
    tp_open_frame *opened = &ring->slots[slot]->open_frames[on_vulkan];
    opened->slot = slot;
    opened->waits = opened->signals = &ring->slots[slot]->counter;
    opened->wait_value = opened->waits->value;
    opened->frame.number = number;
    return opened;
}

static tp_status every_claim(tp_ring *ring, bool on_vulkan, bool reading, tp_open_frame **opened)
{
    int slot = tp_fifo_next(&ring->fifo, reading);
    if (slot == TP_NO_SLOT)
        return reading ? TP_EMPTY : TP_FULL;
    tp_fifo_begin(&ring->fifo, slot);
    *opened = open_slot(ring, slot, on_vulkan, reading ? ring->fifo.slots[slot].number : 0);
    return TP_OK;
}

static void every_close(tp_open_frame *opened, bool cancelled)
{
    (cancelled ? tp_fifo_cancel : tp_fifo_end)(&opened->ring->fifo, opened->slot);
}

static tp_status every_peek(tp_ring *ring)
{
    return tp_fifo_next(&ring->fifo, true) == TP_NO_SLOT ? TP_EMPTY : TP_OK;
}

static bool every_discard(tp_ring *ring, int slot)
{
    return ring->fifo.slots[slot].state == TP_FIFO_FREE;
}

static tp_status turns_claim(tp_ring *ring, bool on_vulkan, bool reading, tp_open_frame **opened)
{
    if (ring->turns.held || (reading && (!ring->turns.count || ring->turns.last_on_vulkan == on_vulkan)))
        return reading ? TP_EMPTY : TP_FULL;
    ring->turns.held = true;
    *opened = open_slot(ring, 0, on_vulkan, ring->turns.count);
    return TP_OK;
}

static void turns_close(tp_open_frame *opened, bool cancelled)
{
    tp_ring *ring = opened->ring;
    ring->turns.held = false;
    if (!cancelled) {
        ring->turns.count++;
        ring->turns.last_on_vulkan = opened->frame.on_vulkan;
    }
}

static tp_status turns_peek(tp_ring *ring)
{
    return tp_fail(TP_ERROR_STATE, "a TURNS ring has no one reader to wait for; give it a timeout_ms, and begin");
}

/* Either side may still read the frame, so it stays until the next write. */
static bool turns_discard(tp_ring *ring, int slot)
{
    return false;
}

static bool is_being_read(const tp_ring *ring, int slot)
{
    const tp_open_frame *open_frames = ring->slots[slot]->open_frames, *second = &ring->latest.second_frame;
    return open_frames[0].frame.open || open_frames[1].frame.open || (second->frame.open && second->slot == slot);
}

/* Gives back the slots that the reader has moved on from, once its work on them has finished. */
static tp_status latest_reclaim(tp_ring *ring)
{
    for (int i = 0; i < (int)ring->depth; i++) {
        tp_slot *slot = ring->slots[i];
        if (!slot->held || i == ring->latest.current || is_being_read(ring, i))
            continue;
        uint64_t reached, second_reached = 0;
        TP_TRY(tp_timeline_value(&slot->counter.timeline, &reached));
        if (slot->second_value)
            TP_TRY(tp_timeline_value(&ring->latest.second_reads.timeline, &second_reached));
        if (reached >= slot->counter.value && second_reached >= slot->second_value) {
            slot->second_value = 0;
            slot->held = false;
            tp_latest_release_read(&ring->latest.words[i], READER);
        }
    }
    return TP_OK;
}

static uint64_t latest_number_in(const tp_ring *ring, int slot)
{
    return slot == TP_NO_SLOT ? 0 : tp_latest_number(atomic_load(&ring->latest.words[slot]));
}

/* Picks the slot that a side should move to. *word is that slot's word in the snapshot. */
static tp_status latest_pick(tp_ring *ring, bool reading, int *slot, uint64_t *word)
{
    TP_TRY(latest_reclaim(ring));
    TP_TRY(tp_timeline_value(&ring->latest.written.timeline, &ring->latest.finished));
    uint64_t seen[TP_MAX_DEPTH], finished = ring->latest.finished;
    uint64_t current = TP_MAX(latest_number_in(ring, ring->latest.current), ring->latest.last_read);
    tp_latest_snapshot(ring->latest.words, ring->depth, seen);
    *slot = reading ? tp_latest_pick_read(seen, ring->depth, finished, current)
                    : tp_latest_pick_write(seen, ring->depth, finished);
    if (*slot != TP_NO_SLOT)
        *word = seen[*slot];
    else if (reading && TP_MIN(finished, ring->latest.written.value) > current)
        ring->latest.starved = true;
    return TP_OK;
}

static tp_status latest_advance(tp_ring *ring)
{
    int slot;
    uint64_t word = 0;
    TP_TRY(latest_pick(ring, true, &slot, &word));
    if (slot == TP_NO_SLOT || !tp_latest_claim_read(&ring->latest.words[slot], word, READER))
        return TP_EMPTY;
    ring->slots[slot]->held = true;
    ring->latest.current = slot;
    return TP_OK;
}

static tp_open_frame *open_slot_again(tp_ring *ring, int slot)
{
    tp_open_frame *opened = &ring->latest.second_frame;
    opened->slot = slot;
    opened->signals = &ring->latest.second_reads;
    opened->frame.number = latest_number_in(ring, slot);
    return opened;
}

static tp_status latest_claim(tp_ring *ring, bool on_vulkan, bool reading, tp_open_frame **opened)
{
    if (!reading && ring->latest.open[reading])
        return tp_fail(TP_ERROR_STATE,
                       "the writer of a LATEST ring holds one frame at a time, and the last is still open");
    if (ring->latest.open[reading] == MAX_OPEN_READS)
        return tp_fail(TP_ERROR_STATE,
                       "the reader of a LATEST ring holds two frames at a time, and both are still open");
    int slot;
    if (reading) {
        tp_status status = latest_advance(ring);
        slot = ring->latest.current;
        if (status < TP_OK || slot == TP_NO_SLOT)
            return status < TP_OK ? status : TP_EMPTY;
    } else {
        uint64_t word = 0;
        TP_TRY(latest_pick(ring, false, &slot, &word));
        if (slot == TP_NO_SLOT || !tp_latest_claim_write(&ring->latest.words[slot], word))
            return TP_FULL;
    }

    ring->latest.open[reading]++;
    *opened = reading && ring->slots[slot]->open_frames[on_vulkan].frame.open
                  ? open_slot_again(ring, slot)
                  : open_slot(ring, slot, on_vulkan, latest_number_in(ring, slot));
    (*opened)->waits = &ring->latest.written;
    (*opened)->wait_value = reading ? (*opened)->frame.number : ring->latest.written.value;
    if (!reading)
        (*opened)->signals = &ring->latest.written;
    return TP_OK;
}

static void latest_close(tp_open_frame *opened, bool cancelled)
{
    tp_ring *ring = opened->ring;
    ring->latest.open[opened->reading]--;
    if (!cancelled && opened == &ring->latest.second_frame)
        ring->slots[opened->slot]->second_value = opened->signals->value;
    if (!opened->reading)
        tp_latest_publish(&ring->latest.words[opened->slot],
                          cancelled ? opened->frame.number : ring->latest.written.value);
    if (!cancelled && opened->reading)
        ring->latest.last_read = TP_MAX(ring->latest.last_read, opened->frame.number);
    if (!cancelled && !opened->reading)
        ring->latest.writer_stream = opened->stream_id;
}

static tp_status latest_peek(tp_ring *ring)
{
    int slot;
    uint64_t word;
    TP_TRY(latest_pick(ring, true, &slot, &word));
    return slot != TP_NO_SLOT || latest_number_in(ring, ring->latest.current) > ring->latest.last_read ? TP_OK
                                                                                                       : TP_EMPTY;
}

static bool latest_discard(tp_ring *ring, int slot)
{
    tp_latest_word *word = &ring->latest.words[slot];
    uint64_t seen = atomic_load(word);
    if (ring->slots[slot]->held || seen & TP_LATEST_WRITING || tp_latest_number(seen) > ring->latest.last_read)
        return false;
    tp_latest_publish(word, 0);
    return true;
}

const tp_ring_ops *tp_ring_ops_of(const tp_ring *ring)
{
    static const tp_ring_ops ops[] = {
        [TP_RING_EVERY] = {every_claim, every_close, every_peek, every_discard},
        [TP_RING_LATEST] = {latest_claim, latest_close, latest_peek, latest_discard},
        [TP_RING_TURNS] = {turns_claim, turns_close, turns_peek, turns_discard},
    };
    return &ops[ring->desc.mode];
}
