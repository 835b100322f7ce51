/* A gather: all that a back end needs to pack several tensors into some rows of an image. CUDA compiles this too.
 *
 * Those rows are one run of bytes, whatever the image's format. Each tensor is a flat array in it, of its own
 * type, and starts at a whole unit. */
#pragma once

#include <tensorpane/tensor.h>

enum { TP_GATHER_SOURCES = 12, TP_GATHER_UNIT = 16 /* bytes */ };

/* A tensor whose axes have been merged where they can be. */
typedef struct tp_gather_source {
    const char *data;
    int64_t strides[TP_MAX_AXES]; /* in bytes; innermost first */
    uint32_t shape[TP_MAX_AXES];
    uint32_t axes, element_bytes;
    uint32_t count;  /* of elements; 0 if there is no such tensor */
    uint32_t offset; /* of the first, in the run of bytes */
} tp_gather_source;

typedef struct tp_gather {
    tp_gather_source sources[TP_GATHER_SOURCES];
    uint32_t top, row_bytes, bytes; /* the run's first row, its part of each row, and its length */
} tp_gather;
