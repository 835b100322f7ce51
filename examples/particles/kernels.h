/* A disc of particles in the gravity of a turning bar. */
#include "compute.h"

typedef struct particle {
    float x, y, vx, vy;
} particle;

typedef struct swarm {
    particle *particles; /* Vulkan's vertex buffer */
    uint32_t *draw;      /* its indirect buffer: a VkDrawIndirectCommand */
    uint32_t count;
    float time;
} swarm;

/* From 0 to 1. */
DEVICE float random_unit(uint32_t seed)
{
    for (int round = 0; round < 3; round++)
        seed = (seed ^ seed >> 15) * 0x9e3779b1u + 1;
    return (float)(seed >> 8) / 16777216;
}

KERNEL(scatter, swarm)
{
    float radius = 0.05f + 0.8f * random_unit(2 * i), angle = 6.2831853f * random_unit(2 * i + 1);
    float speed = 0.5f * radius / sqrtf(radius * radius + 0.04f);
    particle p = {radius * cosf(angle), radius * sinf(angle), -speed * sinf(angle), speed * cosf(angle)};
    args.particles[i] = p;
    if (i < 4)
        args.draw[i] = i == 0 ? args.count : i == 1;
}

KERNEL(integrate, swarm)
{
    const float step = 0.02f;
    particle p = args.particles[i];
    for (int end = -1; end <= 1; end += 2) {
        float dx = 0.12f * (float)end * cosf(args.time) - p.x, dy = 0.12f * (float)end * sinf(args.time) - p.y;
        float pull = 0.125f / (dx * dx + dy * dy + 0.04f);
        p.vx += step * pull * dx;
        p.vy += step * pull * dy;
    }
    p.x += step * p.vx;
    p.y += step * p.vy;
    args.particles[i] = p;
}
