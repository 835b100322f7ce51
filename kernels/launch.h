/* Choosing the kernel for a plan. The CUDA back end, which is C, launches it. */
#ifndef TP_LAUNCH_H
#define TP_LAUNCH_H

#include "tensor/plan.h"

/* How a thread reaches its pixels in the tensor. */
typedef enum tp_access {
    TP_ACCESS_SCALAR,      /* an element at a time: any strides */
    TP_ACCESS_PLANAR,      /* a vector for each channel */
    TP_ACCESS_INTERLEAVED, /* vectors of whole pixels, with three or four channels */
    TP_ACCESS_VERBATIM,    /* the tensor's rows are the image's, byte for byte */
} tp_access;

/* The one argument of every kernel. */
typedef struct tp_job {
    tp_plan plan;
    unsigned long long surface;
    char *texels; /* of a linear image, which has no surface */
    uint64_t row_pitch;
    uint32_t blocks_across; /* a tile; the grid repeats along x when z cannot count all the tiles */
    bool layered;
    bool lanes_along_y; /* threadIdx.x runs down the tile, because the tensor's memory does */
    bool wide;          /* a thread's pixels are neighbours, and one aligned 16-byte access in the image */
    tp_access access;
    float scale[4], scale_rest[4], bias[4]; /* the plan's scale is scale + scale_rest */
} tp_job;

/* In the tuned kernels a thread moves this many bytes of image in each of a few rows. */
enum { TP_UNIT_BYTES = 16, TP_BLOCK_THREADS = 128 };
#define TP_UNIT_ROWS(component_bytes) ((component_bytes) == 4 ? 4 : 2)

/* The widest access, of up to 16 bytes, into which a run of bytes divides. */
#define TP_VECTOR_BYTES(run) (((run) | 16) & -((run) | 16))

typedef struct tp_launch {
    const void *kernel;
    uint32_t grid[3], block[2];
    tp_job job;
} tp_launch;

#ifdef __cplusplus
extern "C" {
#endif

struct tp_image_face;
void tp_launch_prepare(tp_launch *launch, const tp_plan *plan, const struct tp_image_face *image);

/* The tuned kernels, for elements and components of 1, 2 or 4 bytes and texels of 1 or 4 channels. */
const void *tp_kernel_write(uint32_t element_bytes, uint32_t component_bytes, uint32_t texel_channels);
const void *tp_kernel_read(uint32_t element_bytes, uint32_t component_bytes, uint32_t texel_channels);

/* The kernel that runs any plan, with a thread for each texel. */
const void *tp_kernel_general(void);

/* Every kernel in turn, then NULL: a kernel's first launch would load it, which can synchronise the device. */
const void *tp_kernel_at(uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
