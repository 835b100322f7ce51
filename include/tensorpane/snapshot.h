/* Snapshots: copies in host memory of what a viewer or a feed holds. tp_viewer_snapshot and tp_feed_snapshot make
 * them, and tp_viewer_restore shows them again. */
#ifndef TENSORPANE_SNAPSHOT_H
#define TENSORPANE_SNAPSHOT_H

#include "picture.h"

typedef struct tp_snapshot tp_snapshot;

/* What a pane has, and so what its tensor is. */
typedef enum tp_pane_kind {
    TP_PANE_EMPTY = 0, /* no frame, and no tensor */
    TP_PANE_PICTURE,   /* of the shape that was shown */
    TP_PANE_LINE,      /* [n]; or as a curve, if it has steps of its own */
    TP_PANE_CURVE,     /* [n, 2] of TP_F64: each point's step and value, in the order of the calls */
} tp_pane_kind;

enum { TP_PANE_RANK = 1 << 0 }; /* rank is set */

/* One picture, line or curve. A snapshot's tensors, layers included, are contiguous and on the CPU. */
typedef struct tp_pane_copy {
    uint32_t struct_size TP_SIZE_OF(tp_pane_copy);
    tp_pane_kind kind;
    const char *name; /* NULL: "" */
    tp_tensor tensor;
    /* The options, with the mask, the layers and the shader's text. A line has only a step, and a curve none. */
    const tp_picture *picture;
    /* The type that was shown, or 0 if it is the tensor's. TP_BF16 and the 8-bit floats are widened to TP_F32, which is
     * exact. */
    tp_dtype shown_as;
    uint32_t flags;
    /* The job, as far as the pane's header names it. Otherwise NULL and 0. */
    const char *host;
    int32_t pid, rank;
    const char *problem; /* why the pane lacks what was last sent to it; NULL if it lacks nothing */
} tp_pane_copy;

/* The panes, in the order of their places; ends with NULL. They live as long as the snapshot, which needs no viewer.
 * Any thread; does not block. */
TP_API const tp_pane_copy *const *tp_snapshot_panes(const tp_snapshot *snapshot);

/* Any thread; does not block. */
TP_API void tp_snapshot_destroy(tp_snapshot *snapshot);

#endif
