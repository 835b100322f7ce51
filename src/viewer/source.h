/* Where a pane's frames come from: a channel in this process, a feed, or a copy. The drawing thread makes these calls.
 *
 * It deals with the sources of one bundle as a set, and with any other source as a set of one. */
#pragma once

#include "picture/channel/channel.h"
#include "picture/tiling/series.h"

typedef struct tp_source tp_source;
struct tp_source {
    /* Lends the newest finished frame, or returns TP_EMPTY. An error drops one frame. TP_CLOSED means that the pane
     * must give up the frame that it has, and the last error says why. *pending says whether a later frame is on its
     * way. A curve adds its new points to `curve` instead, and its frame has no storage. */
    tp_status (*lend)(tp_source *source, tp_channel_frame *frame, tp_series *curve, bool *pending);
    /* Follows each lend that did not return TP_EMPTY. It takes back every frame but `kept`, which may have no storage.
     */
    void (*keep)(tp_source *source, const tp_channel_frame *kept);
    /* Frees what has long gone unused. */
    void (*trim)(tp_source *source);
    void (*destroy)(tp_source *source);

    /* May be NULL. It comes before the set's lends, and sees that they give frames of one moment, or none. */
    void (*gather)(tp_source *const *set, uint32_t count);
    /* Only a source that lends while out of sight has this. It follows the set's lends, and asks for their next frames.
     * Returns whether any is on its way that a capture should wait for. */
    bool (*ask)(tp_source *const *set, uint32_t count, bool in_sight);

    /* May be NULL. Whether a frame that this process has shown has yet to finish. Any thread, with the group's mutex.
     */
    bool (*is_busy)(tp_source *source);

    _Atomic uint64_t bundle; /* the same for the sources of one; or 0 */
    uint64_t lineage;        /* the same as its forerunner's if it goes on with that one's curve; or 0 */
    tp_source *next;         /* on one of the group's lists */
};

/* Destroys every source on a list. */
static inline void tp_sources_destroy(tp_source *source)
{
    for (tp_source *next; source; source = next) {
        next = source->next;
        source->destroy(source);
    }
}
