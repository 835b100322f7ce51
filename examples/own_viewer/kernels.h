/* Two sets of ripples that interfere. */
#include "compute.h"

typedef struct pond {
    float *heights;
    int width;
    float time;
} pond;

KERNEL(ripple, pond)
{
    int row = i / args.width;
    float x = (float)(i % args.width), y = (float)row;
    args.heights[i] = sinf(hypotf(x - 150, y - 100) / 9 - args.time) + sinf(hypotf(x - 420, y - 260) / 14 - args.time);
}
