#include "interop/ring/slots.h"

int tp_fifo_next(const tp_fifo *fifo, bool reading)
{
    int best = TP_NO_SLOT;
    for (int i = 0; i < (int)fifo->depth; i++)
        if (fifo->slots[i].state == (reading ? TP_FIFO_READY : TP_FIFO_FREE) &&
            (best == TP_NO_SLOT || fifo->slots[i].number < fifo->slots[best].number))
            best = i;
    return best;
}

void tp_fifo_begin(tp_fifo *fifo, int slot)
{
    fifo->slots[slot].state = fifo->slots[slot].state == TP_FIFO_READY ? TP_FIFO_READING : TP_FIFO_WRITING;
}

void tp_fifo_end(tp_fifo *fifo, int slot)
{
    bool reading = fifo->slots[slot].state == TP_FIFO_READING;
    fifo->slots[slot].state = reading ? TP_FIFO_FREE : TP_FIFO_READY;
    fifo->slots[slot].number = ++fifo->ends[reading];
}

void tp_fifo_cancel(tp_fifo *fifo, int slot)
{
    fifo->slots[slot].state = fifo->slots[slot].state == TP_FIFO_READING ? TP_FIFO_READY : TP_FIFO_FREE;
}

static bool is_writing(uint64_t word)
{
    return word & TP_LATEST_WRITING;
}

void tp_latest_snapshot(const tp_latest_word *words, uint32_t depth, uint64_t *seen)
{
    for (uint32_t i = 0; i < depth; i++)
        seen[i] = atomic_load(&words[i]);
}

static int newest_finished(const uint64_t *seen, uint32_t depth, uint64_t finished, uint64_t after)
{
    int best = TP_NO_SLOT;
    for (int i = 0; i < (int)depth; i++) {
        uint64_t number = tp_latest_number(seen[i]);
        if (!is_writing(seen[i]) && number > after && number <= finished) {
            best = i;
            after = number;
        }
    }
    return best;
}

int tp_latest_pick_write(const uint64_t *seen, uint32_t depth, uint64_t finished)
{
    int lowest = TP_NO_SLOT, highest = TP_NO_SLOT;
    for (int i = 0; i < (int)depth; i++) {
        if (!tp_latest_is_idle(seen[i]))
            continue;
        if (lowest == TP_NO_SLOT || seen[i] < seen[lowest])
            lowest = i;
        if (highest == TP_NO_SLOT || seen[i] > seen[highest])
            highest = i;
    }
    if (lowest == TP_NO_SLOT || seen[lowest] == 0)
        return lowest;
    int newest = newest_finished(seen, depth, finished, tp_latest_number(seen[lowest]));
    return newest == TP_NO_SLOT ? highest : lowest;
}

int tp_latest_pick_read(const uint64_t *seen, uint32_t depth, uint64_t finished, uint64_t current)
{
    int newest = newest_finished(seen, depth, finished, current);
    uint32_t held = 0;
    for (int i = 0; i < (int)depth; i++)
        held += tp_latest_is_held(seen[i]) || i == newest;
    return held < depth ? newest : TP_NO_SLOT;
}

bool tp_latest_has_room(uint32_t depth, uint64_t frame_bytes)
{
    return depth < TP_MAX_DEPTH && (depth + 1) * frame_bytes <= UINT64_C(1) << 30;
}

bool tp_latest_claim_write(tp_latest_word *word, uint64_t seen)
{
    return atomic_compare_exchange_strong(word, &seen, seen | TP_LATEST_WRITING);
}

bool tp_latest_claim_read(tp_latest_word *word, uint64_t seen, uint32_t reader)
{
    return atomic_compare_exchange_strong(word, &seen, seen | UINT64_C(1) << reader);
}

void tp_latest_publish(tp_latest_word *word, uint64_t number)
{
    atomic_store(word, number << (TP_MAX_READERS + 1));
}

void tp_latest_release_read(tp_latest_word *word, uint32_t reader)
{
    atomic_fetch_and(word, ~(UINT64_C(1) << reader));
}
