/* Ripples in a tensor of floats, and a moving plaid in a shared image. */
#include "compute.h"

typedef struct pond {
    float *heights;
    int width, step;
} pond;

KERNEL(ripple, pond)
{
    int row = i / args.width;
    float x = (float)(i % args.width), y = (float)row, time = 0.1f * (float)args.step;
    args.heights[i] = sinf(hypotf(x - 35, y - 30) / 3 - time) + sinf(hypotf(x - 90, y - 65) / 5 - time);
}

typedef struct cloth {
    compute_image image;
    int width, step;
} cloth;

KERNEL(weave, cloth)
{
    int x = i % args.width, y = i / args.width;
    uint32_t red = x * x / 40 & 255, green = (3 * y + x / 4) & 255, blue = ((x ^ y) * 2 + args.step) & 255;
    image_store(args.image, x, y, red | green << 8 | blue << 16 | 255u << 24);
}
