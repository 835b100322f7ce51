/* Two filters on an RGBA8 image. The blur goes from the image to scratch memory, and the Sobel pass comes back. */
#include "compute.h"

typedef struct filter_args {
    compute_image image;
    float *blurred; /* [height, width, 3], in codes */
    int width, height;
    float edge_gain;
} filter_args;

DEVICE int clamp_below(int value, int end)
{
    return value < 0 ? 0 : value < end ? value : end - 1;
}

KERNEL(blur, filter_args)
{
    const float taps[] = {1 / 16.f, 4 / 16.f, 6 / 16.f, 4 / 16.f, 1 / 16.f};
    float sums[3] = {0};
    for (int dy = 0; dy < 5; dy++)
        for (int dx = 0; dx < 5; dx++) {
            uint32_t texel = image_load(args.image, clamp_below(i % args.width + dx - 2, args.width),
                                        clamp_below(i / args.width + dy - 2, args.height));
            for (int c = 0; c < 3; c++)
                sums[c] += taps[dy] * taps[dx] * (float)(texel >> 8 * c & 255);
        }
    for (int c = 0; c < 3; c++)
        args.blurred[3 * i + c] = sums[c];
}

/* Adds the strength of the edges to the blurred picture. */
KERNEL(sobel, filter_args)
{
    int x = i % args.width, y = i / args.width;
    uint32_t texel = 0xff000000;
    for (int c = 0; c < 3; c++) {
        float across = 0, down = 0;
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++) {
                float value =
                    args.blurred[3 * (clamp_below(y + dy, args.height) * args.width + clamp_below(x + dx, args.width)) +
                                 c];
                across += value * (float)(dx * (2 - dy * dy));
                down += value * (float)(dy * (2 - dx * dx));
            }
        texel |= (uint32_t)fminf(args.blurred[3 * i + c] + args.edge_gain * hypotf(across, down) + 0.5f, 255) << 8 * c;
    }
    image_store(args.image, x, y, texel);
}
