/* Keeping a pane's choices steady while frames stream. */
#pragma once

#include "interop/base/base.h"

#include "interface.h"

/* One drawing of a pane. */
typedef struct tp_hold_clock {
    uint64_t now;
    bool afresh;          /* no stream of frames leads up to it, so there is nothing to keep steady */
    uint64_t *settles_at; /* is brought forward to when a held choice falls due; 0 is never */
} tp_hold_clock;

static inline void tp_hold_settle_by(uint64_t *settles_at, uint64_t due)
{
    *settles_at = *settles_at ? TP_MIN(*settles_at, due) : due;
}

/* Whether to take this frame's choice in place of the held one: only after TP_HOLD_MS of frames that disagree. *due
 * belongs to the choice, and starts at 0. */
static inline bool tp_hold_yields(const tp_hold_clock *clock, uint64_t *due, bool disagrees)
{
    bool yields = clock->afresh || (disagrees && *due && clock->now >= *due);
    *due = yields || !disagrees ? 0 : *due ? *due : clock->now + (uint64_t)TP_HOLD_MS * TP_NS_PER_MS;
    if (*due)
        tp_hold_settle_by(clock->settles_at, *due);
    return yields;
}
