/* The demo's simulation. Each step convolves a 3-channel state, on a torus, with an 11x11 kernel, gives each channel
 * mean 0 and variance 1 again, and leaves |tanh| of it to be shown. */
#pragma once

#include <stddef.h>
#include <tensorpane/tensor.h>

enum { DEMO_CHANNELS = 3, DEMO_TAPS = 11, DEMO_RADIUS = DEMO_TAPS / 2 };

typedef struct demo_weights {
    float taps[DEMO_CHANNELS][DEMO_CHANNELS][DEMO_TAPS][DEMO_TAPS]; /* to, from, y, x */
} demo_weights;

/* Calls that can fail return NULL, or why they did. */
typedef struct demo_engine demo_engine;
struct demo_engine {
    tp_tensor shown; /* [3, height, width] */
    const char *(*step)(demo_engine *engine, const demo_weights *weights);
    void (*destroy)(demo_engine *engine);
};

#ifdef __cplusplus
extern "C" {
#endif

/* The first state is [3, height, width] in host memory. CUDA work goes on the default stream. */
const char *demo_cpu_create(const float *first, int width, int height, demo_engine **engine);
const char *demo_cuda_create(const float *first, int width, int height, demo_engine **engine);

/* For doctor: a copy of those bytes on CUDA device 0. */
const char *demo_cuda_upload(const void *bytes, size_t size, void **copy);
void demo_cuda_free(void *copy);

#ifdef __cplusplus
}
#endif
