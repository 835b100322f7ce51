/* Waves on a pond. Each step overwrites the older of two height fields. */
#include "compute.h"

typedef struct pond {
    float *now, *before;
    int width, height;
    float speed, damping;
    bool has_walls; /* or else it wraps round */
} pond;

KERNEL(step_waves, pond)
{
    int x = i % args.width, y = i / args.width, count = args.width * args.height;
    bool is_edge = x == 0 || y == 0 || x == args.width - 1 || y == args.height - 1;
    const float *row = args.now + (i - x);
    float here = args.now[i];
    float curve = row[(x + 1) % args.width] + row[(x + args.width - 1) % args.width] +
                  args.now[(i + args.width) % count] + args.now[(i + count - args.width) % count] - 4 * here;
    float next = here + (1 - args.damping) * (here - args.before[i]) + args.speed * args.speed * curve;
    args.before[i] = is_edge && args.has_walls ? 0 : 0.9995f * next;
}

/* A stroke of the brush, from one point to another. It moves the water towards a height, and calms it there. */
typedef struct stroke {
    pond water;
    float x, y, to_x, to_y;
    float radius, height;
} stroke;

KERNEL(draw_stroke, stroke)
{
    int column = i % args.water.width, row = i / args.water.width;
    float dx = (float)column + 0.5f - args.x, dy = (float)row + 0.5f - args.y;
    float along_x = args.to_x - args.x, along_y = args.to_y - args.y;
    float part = fminf(fmaxf((dx * along_x + dy * along_y) / (along_x * along_x + along_y * along_y + 1e-6f), 0), 1);
    float distance = hypotf(dx - part * along_x, dy - part * along_y) / args.radius;
    float touch = distance < 3 ? expf(-distance * distance) : 0;
    args.water.now[i] += touch * (args.height - args.water.now[i]);
    args.water.before[i] += touch * (args.height - args.water.before[i]);
}
