/* A copy plan: all that a back end needs to move values between a tensor and an image. CUDA compiles this too. */
#pragma once

#include "interop/tensor/format.h"

enum { TP_MAX_BATCH_AXES = TP_MAX_AXES - 2 };

typedef struct tp_plan {
    /* The tensor, as tiles of height x width x channels. Strides are in bytes, and 0 for an axis of size 1. */
    char *data;
    int64_t stride_x, stride_y, stride_channel;
    int64_t batch_strides[TP_MAX_BATCH_AXES]; /* innermost first */
    uint32_t batch_shape[TP_MAX_BATCH_AXES];
    uint32_t batch_axes;
    uint32_t tiles, height, width, channels;
    tp_dtype dtype;
    uint32_t element_bytes;

    /* The image: a grid of columns x rows tiles in each layer, with the first tile at (x, y, layer). */
    int32_t x, y, layer;
    int32_t row_step; /* from one row of tiles to the next; negative if y points up */
    uint32_t columns, rows;
    tp_dtype texel_dtype;
    uint32_t component_bytes, texel_channels;
    bool column_major;
    bool bgra;
    tp_packing packing; /* if packed, a texel is one component that holds all the channels */

    /* The values. */
    bool to_image;
    bool verbatim;    /* bits are copied, and scale and bias are not used */
    uint32_t fill[4]; /* the bits written to channels that the tensor lacks */
    double scale[4];  /* destination = source * scale + bias, with UNORM texels counted in codes */
    double bias[4];
    double min_code; /* SNORM: the code of -1, to which lower codes are clamped. Otherwise -infinity. */
} tp_plan;

typedef struct tp_extent {
    uint32_t width, height, layers;
    bool volume; /* the layers are the slices of a 3D image */
} tp_extent;

#ifndef __cplusplus
#include "interop/tensor/tensor.h"

/* Plans tp_image_write or tp_image_read, for a tensor that has passed tp_tensor_check. copy has been through
 * tp_desc_read, and extent is that of its level. */
tp_status tp_plan_copy(tp_plan *plan, const tp_tensor *tensor, const tp_copy *copy, const tp_format *format,
                       tp_extent extent, bool to_image);

/* Fills in the plan's tensor fields. Every size must fit in 32 bits. With flip, each tile is upside down. */
void tp_plan_init(tp_plan *plan, const tp_tensor *tensor, tp_axes axes, bool flip);

/* Sets what the texels hold. A plan is verbatim if the types are equal, and otherwise keeps each number's value. */
void tp_plan_set_texels(tp_plan *plan, tp_dtype dtype, uint32_t channels);
#endif
