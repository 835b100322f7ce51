/* Where a window's frames come from. */
#ifndef TP_SOURCE_H
#define TP_SOURCE_H

#include "ring/ring.h"

/* The presenter's thread makes these calls. */
typedef struct tp_source tp_source;
struct tp_source {
    /* Moves on to the newest finished frame, and gives its tiling; or returns TP_EMPTY. *pending says whether a later
     * one is on its way. */
    tp_status (*advance)(tp_source *source, tp_tiling *tiling, bool *pending);
    /* Opens the frame that it last moved on to, for one submit on the device that draws. */
    tp_status (*open)(tp_source *source, tp_frame **frame);
    void (*close)(tp_source *source, tp_frame *frame, bool submitted);
    /* Frees what has long gone unused. */
    void (*trim)(tp_source *source);
    void (*destroy)(tp_source *source);

    tp_route route;     /* of a feed's frame; AUTO for any other source */
    atomic_bool failed; /* it has logged why it will have no more frames */
};

/* A source that this process writes to through *ring, and whose frames are opened for that queue family. */
tp_status tp_ring_source_create(tp_context *context, uint32_t family, tp_ring **ring, tp_source **source);

/* Replaces a source, whose frames are for the transfer queue of `from`, with one that carries them to a CPU context.
 * The new one owns the old. */
tp_status tp_source_add_relay(tp_source **source, tp_gpu *from, tp_context *to);

#endif
