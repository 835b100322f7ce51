/* The textured mesh, and a CPU renderer of it that shares nothing with the Vulkan one. */
#ifndef MESH_H
#define MESH_H

#include <stdint.h>

enum {
    SIDE = 128,   /* of each target */
    TARGETS = 4,  /* intensity, flow x, flow y, mask */
    GRID = 5,     /* vertices along a side of the mesh */
    TEXTURE = 16, /* texels along a side; it repeats */
    VERTICES = GRID * GRID,
    INDICES = (GRID - 1) * (GRID - 1) * 6,
};

typedef struct vertex {
    float x, y; /* in pixels */
    float flow_x, flow_y;
    float u, v;
    float unused[2];
} vertex;

typedef struct mesh {
    vertex vertices[VERTICES];
    uint16_t indices[INDICES];
    uint8_t texture[TEXTURE][TEXTURE];
} mesh;

/* A square that is bent by about `bend` pixels. */
void mesh_init(mesh *self, float bend);

/* Fills [TARGETS, SIDE, SIDE]. */
void mesh_rasterise(const mesh *self, float *targets);

#endif
