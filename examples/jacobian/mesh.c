#include "mesh.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Every rasteriser keeps sixteenths of a pixel, so all of them agree on which pixels these vertices cover. */
static float snap(float pixels)
{
    return roundf(16 * pixels) / 16;
}

void mesh_init(mesh *self, float bend)
{
    for (int i = 0; i < VERTICES; i++) {
        int row = i / GRID;
        float u = (float)(i % GRID) / (GRID - 1), v = (float)row / (GRID - 1);
        self->vertices[i] = (vertex){snap(18.3f + 90 * u + 4 * v + bend * sinf(5 * v + 1)),
                                     snap(20.6f + 84 * v - 3 * u + bend * cosf(4 * u)),
                                     0.5f - v,
                                     u * u,
                                     u,
                                     v};
    }
    for (int i = 0; i < INDICES; i++) {
        const int corners[] = {0, 1, GRID, 1, GRID + 1, GRID};
        int cell = i / 6;
        self->indices[i] = (uint16_t)(cell / (GRID - 1) * GRID + cell % (GRID - 1) + corners[i % 6]);
    }
    for (int y = 0; y < TEXTURE; y++)
        for (int x = 0; x < TEXTURE; x++)
            self->texture[y][x] = (uint8_t)(128 + 70 * sin(1.1 * x + 0.3 * y) + 55 * cos(0.9 * y - 0.2 * x * x));
}

static double sample(const mesh *self, double u, double v)
{
    double x = u * TEXTURE - 0.5, y = v * TEXTURE - 0.5, sum = 0;
    for (int row = (int)floor(y); row <= (int)floor(y) + 1; row++)
        for (int column = (int)floor(x); column <= (int)floor(x) + 1; column++)
            sum += (1 - fabs(x - column)) * (1 - fabs(y - row)) *
                   self->texture[(row + TEXTURE) % TEXTURE][(column + TEXTURE) % TEXTURE];
    return sum / 255;
}

/* Twice the area that the edge makes with the point. A point on the edge is inside if that is a top or left one. */
static bool inside_edge(const vertex *from, const vertex *to, double x, double y, double *area)
{
    double dx = to->x - from->x, dy = to->y - from->y;
    *area = dx * (y - from->y) - dy * (x - from->x);
    return *area > 0 || (*area == 0 && (dy < 0 || (dy == 0 && dx > 0)));
}

static void rasterise_triangle(const mesh *self, const vertex *a, const vertex *b, const vertex *c, float *targets)
{
    for (int y = (int)fminf(a->y, fminf(b->y, c->y)); y <= (int)fmaxf(a->y, fmaxf(b->y, c->y)); y++)
        for (int x = (int)fminf(a->x, fminf(b->x, c->x)); x <= (int)fmaxf(a->x, fmaxf(b->x, c->x)); x++) {
            double wa, wb, wc;
            if (!inside_edge(b, c, x + 0.5, y + 0.5, &wa) || !inside_edge(c, a, x + 0.5, y + 0.5, &wb) ||
                !inside_edge(a, b, x + 0.5, y + 0.5, &wc))
                continue;
#define MIX(field) ((wa * a->field + wb * b->field + wc * c->field) / (wa + wb + wc))
            const double values[TARGETS] = {sample(self, MIX(u), MIX(v)), MIX(flow_x), MIX(flow_y), 1};
            for (int target = 0; target < TARGETS; target++)
                targets[(target * SIDE + y) * SIDE + x] = (float)values[target];
        }
}

void mesh_rasterise(const mesh *self, float *targets)
{
    memset(targets, 0, sizeof(float) * TARGETS * SIDE * SIDE);
    for (const uint16_t *index = self->indices; index < self->indices + INDICES; index += 3)
        rasterise_triangle(self, &self->vertices[index[0]], &self->vertices[index[1]], &self->vertices[index[2]],
                           targets);
}
