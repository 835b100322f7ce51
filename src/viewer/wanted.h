/* tp_viewer_wanted is not told which pane it is asked about, so it answers for a round: one frame of each pane that the
 * program asks before showing. It says yes from when a round is due until the round is complete.
 *
 * A pane that comes twice shows that the program has been through all of its panes, but that second frame is wasted.
 * So the panes are counted that way only now and then, and other rounds end when they have had that many. */
#ifndef TP_WANTED_H
#define TP_WANTED_H

#include "viewer/scene/panes.h"

typedef struct tp_rounds {
    _Atomic uint64_t last_began; /* the time of the first frame of the last complete round */
    _Atomic uint64_t granted;    /* the asking viewer's period, from a yes until the next frame; otherwise 0 */

    /* The showing thread's. */
    uint64_t began, first;  /* the time and the number of the open round's first frame */
    uint32_t fed, expected; /* the panes that the open round has had, and that the last count found */
    uint64_t recount_at;
} tp_rounds;

/* Call it once a frame is announced. */
void tp_rounds_add(tp_rounds *rounds, tp_pane *pane, tp_frame_kind kind);

#endif
