/* The image error: the sum, over four render targets, of the squared differences from what was observed. */
#include "compute.h"
#include "mesh.h"

#include <string.h>

typedef struct error_args {
    compute_image targets[TARGETS];
    const float *observed; /* [TARGETS, SIDE, SIDE] */
    double *total;
} error_args;

KERNEL(add_error, error_args)
{
    float squares = 0;
    for (int target = 0; target < TARGETS; target++) {
        uint32_t bits = image_load(args.targets[target], i % SIDE, i / SIDE);
        float drawn;
        memcpy(&drawn, &bits, sizeof drawn);
        float difference = drawn - args.observed[target * SIDE * SIDE + i];
        squares += difference * difference;
    }
    reduce_into(args.total, squares);
}
