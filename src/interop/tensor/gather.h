/* A gather: all that a back end needs to copy a picture's layers into the rows below it. CUDA compiles this too.
 *
 * Those rows are one run of bytes, whatever the image's format. Each layer is a flat array in it, of its tensor's own
 * type, and starts at a whole unit. */
#ifndef TP_GATHER_H
#define TP_GATHER_H

#include <tensorpane/tensor.h>

/* In the order in which they are stored. What a viewer reads back for labels comes first. */
typedef enum tp_layer {
    TP_BOXES,
    TP_LABELS,     /* a number for each box, or a hash of its text */
    TP_LABEL_TEXT, /* the offset of each box's text as a uint32_t, then the texts, each with its NUL */
    TP_LINES,
    TP_POINTS,
    TP_OVERLAY,
    TP_COLORS, /* the picture's own colour map */
    TP_MASK,   /* a plane for each channel of each tile */
    TP_LAYER_COUNT
} tp_layer;

enum { TP_GATHER_UNIT = 16 }; /* bytes */

/* A tensor whose axes have been merged where they can be. */
typedef struct tp_gather_source {
    const char *data;
    int64_t strides[TP_MAX_AXES]; /* in bytes; innermost first */
    uint32_t shape[TP_MAX_AXES];
    uint32_t axes, element_bytes;
    uint32_t count;  /* of elements; 0 if there is no such layer */
    uint32_t offset; /* of the first, in the run of bytes */
} tp_gather_source;

typedef struct tp_gather {
    tp_gather_source sources[TP_LAYER_COUNT];
    uint32_t top, row_bytes, bytes; /* the run's first row, its part of each row, and its length */
} tp_gather;

#endif
