/* The wave equation on a grid, driven by a dipole that spins at its centre and so sends out a double spiral. */
#include "compute.h"

enum { GRID_WIDTH = 101, GRID_HEIGHT = 59, GRID_DEPTH = 91 };
enum { GRID_SLICE = GRID_WIDTH * GRID_HEIGHT, GRID_CELLS = GRID_SLICE * GRID_DEPTH };

typedef struct wave {
    float *now;
    float *other; /* the step before now, which the kernel replaces with the step after */
    float dipole[3];
} wave;

/* One leapfrog step, in which the wave moves half a cell. The outermost cells stay 0. */
KERNEL(propagate, wave)
{
    int column = i % GRID_WIDTH, row = i / GRID_WIDTH % GRID_HEIGHT, slice = i / GRID_SLICE;
    const float reach_x = 0.5f * (GRID_WIDTH - 1), reach_y = 0.5f * (GRID_HEIGHT - 1),
                reach_z = 0.5f * (GRID_DEPTH - 1);
    float x = (float)column - reach_x, y = (float)row - reach_y, z = (float)slice - reach_z;
    float to_wall = fminf(reach_x - fabsf(x), fminf(reach_y - fabsf(y), reach_z - fabsf(z)));
    if (to_wall == 0)
        return;

    const float *u = args.now + i;
    float laplacian = u[-1] + u[1] + u[-GRID_WIDTH] + u[GRID_WIDTH] + u[-GRID_SLICE] + u[GRID_SLICE] - 6 * u[0];
    float source = fmaxf(1 - (x * x + y * y + z * z) / 25, 0);
    float force = source * source * (x * args.dipole[0] + y * args.dipole[1] + z * args.dipole[2]);
    /* Damping near the walls absorbs what they would reflect. */
    float sponge = fmaxf(1 - to_wall / 14, 0), damping = 0.35f * sponge * sponge;
    args.other[i] = (2 * u[0] - (1 - damping) * args.other[i] + 0.25f * laplacian + force) / (1 + damping);
}
