#ifndef TEST_KERNELS_H
#define TEST_KERNELS_H

#include <stdint.h>
#include <vector_types.h>

/* Samples a texture at ((x + shift) * scale[0], (y + shift) * scale[1]) for each block (x, y). */
typedef struct sampling {
    float shift, scale[2];
    unsigned long long texture;
    float4 *samples;
} sampling;

typedef enum shape { FLAT, LAYERED, VOLUME, CUBE } shape;

#ifdef __cplusplus
extern "C" {
#endif
void sample_on_a_stream(sampling job, int width, int height);
/* Replaces each of the points, (x, y, z or layer, level), with the texture's value there. */
void look_up_on_a_stream(unsigned long long texture, shape kind, float4 *points, int count);
#ifdef __cplusplus
}
#endif

#endif
