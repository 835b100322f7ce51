/* A picture's layers: checking the caller's, and where they lie in a frame. They share the picture's image, so whatever
 * carries a frame carries them too. */
#pragma once

#include "interop/tensor/gather.h"
#include "interop/tensor/tensor.h"
#include "picture/tiling/screen.h"

#include <tensorpane/picture.h>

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

_Static_assert((int)TP_LAYER_COUNT == TP_GATHER_SOURCES, "each layer is one source of a gather");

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
    const tp_tensor *tensors[TP_LAYER_COUNT]; /* NULL for one that is absent or empty, and for texts */
    tp_span spans[TP_LAYER_COUNT];
    const char *const *texts;
    tp_tensor mask; /* the caller's, with its axes in the order in which they are stored */
} tp_layer_inputs;

/* What messages call a layer. */
const char *tp_layer_name(tp_layer layer);

/* The columns of a box, a line or a point, without the tile. */
static inline uint32_t tp_layer_coordinates(tp_layer layer)
{
    return layer == TP_POINTS ? 2 : 4;
}

/* How many times a layer's shapes are drawn, in all. */
uint64_t tp_layer_strokes(const tp_layers *layers, tp_layer layer, uint32_t tiles);

/* Checks the layers of a picture with that tensor and those axes, and gives their shapes. */
tp_status tp_layers_read(tp_layer_inputs *inputs, tp_layer_shape shapes[TP_LAYER_COUNT], const tp_picture *picture,
                         const tp_tensor *tensor, tp_axes axes);

/* Checks shapes, which may be a peer's, and lays them out below a picture of that size. */
tp_status tp_layers_init(tp_layers *layers, const tp_layer_shape shapes[TP_LAYER_COUNT], uint32_t tiles,
                         tp_size picture, uint32_t texel_bytes);

/* For a CUDA picture: the bytes of those layers that are in host memory. */
uint32_t tp_layers_host_bytes(const tp_layers *layers, const tp_layer_inputs *inputs);

/* Copies the layers, all of which are in host memory, into an image that the CPU has mapped. */
void tp_layers_write(const tp_layers *layers, const tp_layer_inputs *inputs, char *texels, uint64_t row_pitch);

/* Plans the copy for a CUDA picture. Layers in host memory are first copied to `staging`, and the plan reads them
 * there. */
void tp_layers_stage(const tp_layers *layers, const tp_layer_inputs *inputs, char *staging, tp_gather *gather);
