/* Where a window's frames come from. */
#ifndef TP_SOURCE_H
#define TP_SOURCE_H

#include "ring/ring.h"

/* The presenter's thread makes these calls. */
typedef struct tp_source tp_source;
struct tp_source {
    /* Moves on to the newest finished frame, and gives its sheet; or returns TP_EMPTY. *pending says whether a later
     * one is on its way. */
    tp_status (*advance)(tp_source *source, tp_sheet *sheet, bool *pending);
    /* Opens the frame that it last moved on to, for one submit on the device that draws. */
    tp_status (*open)(tp_source *source, tp_frame **frame);
    void (*close)(tp_source *source, tp_frame *frame, bool submitted);
    /* Frees what has long gone unused. */
    void (*trim)(tp_source *source);
    void (*destroy)(tp_source *source);
};

/* A source that this process writes to, through *ring, which is a LATEST ring on `context`. If relay_to is not NULL,
 * frames are carried over to that CPU context. */
tp_status tp_ring_source_create(tp_context *context, tp_context *relay_to, tp_ring **ring, tp_source **source);

#endif
