/* Where a pane's frames come from: a channel in this process, or a feed. The drawing thread makes these calls. */
#pragma once

#include "picture/channel/channel.h"
#include "picture/tiling/series.h"

typedef struct tp_source tp_source;
struct tp_source {
    /* Lends the newest finished frame, or returns TP_EMPTY. An error drops one frame. *pending says whether a later
     * frame is on its way. A curve adds its new points to `curve` instead, and its frame has no storage. */
    tp_status (*lend)(tp_source *source, tp_channel_frame *frame, tp_series *curve, bool *pending);
    /* Follows each lend that did not return TP_EMPTY. It takes back every frame but `kept`, which may have no storage.
     */
    void (*keep)(tp_source *source, const tp_channel_frame *kept);
    /* Frees what has long gone unused. */
    void (*trim)(tp_source *source);
    void (*destroy)(tp_source *source);
    tp_source *next; /* on one of the group's lists */
};

/* Destroys every source on a list. */
static inline void tp_sources_destroy(tp_source *source)
{
    for (tp_source *next; source; source = next) {
        next = source->next;
        source->destroy(source);
    }
}
