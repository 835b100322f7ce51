/* Waves on a pond. Each step overwrites the older of two height fields. */
#include "compute.h"

typedef struct pond {
    float *now, *before;
    int width, height;
    float finger_x, finger_y, pressure;
} pond;

KERNEL(step_waves, pond)
{
    int x = i % args.width, y = i / args.width;
    if (x == 0 || y == 0 || x == args.width - 1 || y == args.height - 1)
        return;
    float here = args.now[i];
    float curve = args.now[i - 1] + args.now[i + 1] + args.now[i - args.width] + args.now[i + args.width] - 4 * here;
    float dx = (float)x + 0.5f - args.finger_x, dy = (float)y + 0.5f - args.finger_y;
    float touch = dx * dx + dy * dy < 400 ? expf(-(dx * dx + dy * dy) / 18) : 0;
    args.before[i] = 0.9995f * (here + 0.996f * (here - args.before[i]) + 0.25f * curve) + args.pressure * touch;
}
