/* How many bytes a reply may have, so that a slow link never holds much.
 *
 * A reply's delay is the time until the tab acknowledges it. The least delay is the link's round trip, and the rest is
 * spent in queues and on the wire. The budget keeps that rest near a target. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { IN_FLIGHT = 2 }; /* replies that a tab has yet to acknowledge, at most */

typedef struct link_budget {
    double bytes;
    double round_trip; /* seconds */
    struct sent_reply {
        uint64_t number; /* 0 once it is acknowledged */
        double at;
        size_t bytes;
    } sent[IN_FLIGHT];
} link_budget;

void budget_init(link_budget *budget);

/* Replies are numbered from 1, in order. `bytes` is 0 for one with no picture. */
void budget_note_sent(link_budget *budget, uint64_t number, size_t bytes);
void budget_note_acknowledged(link_budget *budget, uint64_t number);
