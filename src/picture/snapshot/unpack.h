/* From a frame's texels back to the tensor and the options that made it. */
#pragma once

#include "picture/tiling/tiling.h"

/* The picture points into this struct and into the tiling, so neither may move. */
typedef struct tp_unpacked {
    tp_tensor tensor, layers[TP_LAYER_COUNT];
    tp_picture picture;
    const char **texts, **ticks;
} tp_unpacked;

/* For a zeroed struct, which must be finished even if this fails. The texels have no padding, and may be a peer's. */
tp_status tp_unpack(tp_unpacked *unpacked, const tp_tiling *tiling, char *texels);
void tp_unpacked_finish(tp_unpacked *unpacked);

/* The type in which a snapshot has values of that type: TP_F32 for those that NumPy lacks. */
static inline tp_dtype tp_dtype_widened(tp_dtype dtype)
{
    return dtype == TP_BF16 || dtype == TP_F8_E4M3 || dtype == TP_F8_E5M2 ? TP_F32 : dtype;
}

/* Makes a contiguous copy of a CPU tensor of real numbers, in that type. The caller frees its data. */
tp_status tp_tensor_convert(const tp_tensor *from, tp_dtype dtype, tp_tensor *to);
