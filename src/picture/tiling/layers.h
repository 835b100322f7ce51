/* A frame's layers: arrays that lie in one run of bytes in its image, so whatever carries a frame carries them too. */
#pragma once

#include "interop/tensor/gather.h"
#include "interop/tensor/tensor.h"
#include "picture/tiling/screen.h"

#include <tensorpane/picture.h>

/* In the order in which they are stored. What a canvas reads back for its text comes first. */
typedef enum tp_layer {
    TP_TICKS, /* a list of texts: the names along each axis that has some, one axis after another */
    TP_BOXES,
    TP_LABELS,     /* a number for each box, or one that is made from its text */
    TP_LABEL_TEXT, /* a list of texts */
    TP_SCORES,
    TP_LINES,
    TP_POINTS,
    TP_OVERLAY,
    TP_COLORS, /* the picture's own colour map */
    TP_MASK,   /* in the order of TP_VALUES */
    TP_STEPS,  /* of a line that has its own, as TP_F64 */
    TP_VALUES, /* of a packed tiling, as tp_tiling_order arranges them */
    TP_LAYER_COUNT
} tp_layer;

_Static_assert((int)TP_LAYER_COUNT == TP_GATHER_SOURCES, "each layer is one source of a gather");

/* A list of texts is rows of TP_U8: the offset of each text as a uint32_t, and then the texts, each with its NUL. */
typedef struct tp_layer_shape {
    uint32_t dtype;
    uint32_t planes, rows, columns; /* all 0 if there is no such layer */
} tp_layer_shape;

typedef struct tp_layers {
    tp_layer_shape shapes[TP_LAYER_COUNT];
    uint32_t offsets[TP_LAYER_COUNT];
    uint32_t bytes;          /* of all of them; 0 if there are none */
    uint32_t top, row_bytes; /* as in tp_gather */
    tp_size size;            /* of those rows, in texels */
} tp_layers;

/* The caller's layers, for the length of a call. */
typedef struct tp_layer_inputs {
    tp_tensor
        tensors[TP_LAYER_COUNT]; /* with their axes in the stored order; the data is NULL for one that is absent */
    tp_span spans[TP_LAYER_COUNT];
    const char *const *label_texts, *const *ticks[TP_MAX_AXES];
} tp_layer_inputs;

enum { TP_DISTINCT_LABELS = 256 }; /* from 0 on; their colours are chosen to differ */

/* layers.c */

/* What messages call a layer. */
const char *tp_layer_name(tp_layer layer);

static inline uint64_t tp_layer_elements(const tp_layer_shape *shape)
{
    return (uint64_t)shape->planes * shape->rows * shape->columns;
}

/* Checks shapes, which may be a peer's, for that many tiles of that size. */
tp_status tp_layers_check(const tp_layer_shape shapes[TP_LAYER_COUNT], uint32_t tiles, tp_size tile);

/* Lays checked shapes out below a picture of that size. */
tp_status tp_layers_init(tp_layers *layers, const tp_layer_shape shapes[TP_LAYER_COUNT], tp_size picture,
                         uint32_t texel_bytes);

/* An entry of a list of texts, which may be a peer's. It has *length bytes, and may lack its NUL. */
const char *tp_text_list_entry(const char *list, size_t bytes, uint64_t index, size_t *length);

/* gather.c */

/* For a CUDA picture: the bytes of those layers that are in host memory. */
uint32_t tp_layers_host_bytes(const tp_layers *layers, const tp_layer_inputs *inputs);

/* Copies the layers, all of which are in host memory, into an image that the CPU has mapped. */
void tp_layers_write(const tp_layers *layers, const tp_layer_inputs *inputs, char *texels, uint64_t row_pitch);

/* The way back for one layer, into a CPU tensor that has its axes in the stored order. */
void tp_layers_read_back(const tp_layers *layers, tp_layer layer, const char *texels, uint64_t row_pitch,
                         const tp_tensor *tensor);

/* Plans the copy for a CUDA picture. Layers in host memory are first copied to `staging`, and the plan reads them
 * there. */
void tp_layers_stage(const tp_layers *layers, const tp_layer_inputs *inputs, char *staging, tp_gather *gather);
