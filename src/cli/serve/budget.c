#include "budget.h"
#include "cli.h"

#include <math.h>

enum { FIRST_BYTES = 48 << 10, MIN_BYTES = 4 << 10, MAX_GROWTH = 3, MAX_CUT = 4 };

static const double TARGET_SECONDS = 0.08;

void budget_init(link_budget *self)
{
    *self = (link_budget){.bytes = FIRST_BYTES, .round_trip = INFINITY};
}

void budget_note_sent(link_budget *self, uint64_t number, size_t bytes)
{
    self->sent[number % IN_FLIGHT] = (struct sent_reply){number, cli_seconds(), bytes};
}

void budget_note_acknowledged(link_budget *self, uint64_t number)
{
    struct sent_reply *sent = &self->sent[number % IN_FLIGHT];
    if (!number || sent->number != number)
        return;
    sent->number = 0;
    double delay = cli_seconds() - sent->at, bytes = (double)sent->bytes;
    /* An empty reply is sent only when the link is idle, so it measures the round trip afresh. */
    self->round_trip = sent->bytes ? fmin(self->round_trip, delay) : delay;
    double excess = fmax(delay - self->round_trip, TARGET_SECONDS / MAX_GROWTH);
    double affordable = bytes * fmax(TARGET_SECONDS / excess, 1.0 / MAX_CUT);
    if (excess <= TARGET_SECONDS)
        self->bytes = fmax(self->bytes, affordable);
    else if (sent->bytes > MIN_BYTES) /* a smaller reply was late because of the one before it */
        self->bytes = fmin(self->bytes, fmax(affordable, MIN_BYTES));
}
