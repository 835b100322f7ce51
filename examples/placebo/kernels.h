/* An HDR picture in linear light, where 1 is SDR white: an orange lamp drifts across grey ripples. */
#include "compute.h"

enum { PEAK = 8 };

typedef struct hdr_picture {
    float *rgb; /* [height, width, 3] */
    int width, height, frame;
} hdr_picture;

KERNEL(shine, hdr_picture)
{
    int x = i % args.width, y = i / args.width;
    int dx = x - (args.width / 4 + 3 * args.frame) % args.width, dy = y - args.height / 3;
    bool lamp = dx * dx + dy * dy < args.height * args.height / 64;
    float wave = sinf(hypotf((float)dx, (float)dy) - (float)args.frame);
    float grey = PEAK * exp2f(wave - 1 - 6 * (float)y / (float)args.height);
    args.rgb[3 * i + 0] = lamp ? 6.0f : grey;
    args.rgb[3 * i + 1] = lamp ? 2.0f : grey;
    args.rgb[3 * i + 2] = lamp ? 0.5f : grey;
}
