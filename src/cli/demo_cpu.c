/* The demo's simulation on the CPU. */
#include "demo.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct cpu_engine {
    demo_engine engine;
    size_t width, height;
    float *state, *next, *shown;
    float *wrapped; /* one row, with the torus's margin at each end */
    float memory[];
} cpu_engine;

static void add_taps(float *restrict sums, const float *restrict row, const float *restrict taps, size_t width)
{
    for (size_t x = 0; x < width; x++) {
        float sum = sums[x];
        for (size_t i = 0; i < DEMO_TAPS; i++)
            sum += taps[i] * row[x + i];
        sums[x] = sum;
    }
}

/* Adds the contribution of one row of one channel to the rows around it, in every channel. */
static void spread_row(cpu_engine *self, const demo_weights *weights, size_t from, size_t y)
{
    size_t width = self->width, height = self->height;
    const float *row = self->state + (from * height + y) * width;
    for (size_t x = 0; x < width + DEMO_TAPS - 1; x++)
        self->wrapped[x] = row[(x + width - DEMO_RADIUS) % width];
    for (size_t to = 0; to < DEMO_CHANNELS; to++)
        for (size_t tap = 0; tap < DEMO_TAPS; tap++)
            add_taps(self->next + (to * height + (y + height + DEMO_RADIUS - tap) % height) * width, self->wrapped,
                     weights->taps[to][from][tap], width);
}

static void renormalise(const float *next, float *state, float *shown, size_t count)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += next[i];
        squares += (double)next[i] * next[i];
    }
    double mean = sum / (double)count, scale = 1 / sqrt(squares / (double)count - mean * mean + 1e-12);
    for (size_t i = 0; i < count; i++) {
        state[i] = (float)((next[i] - mean) * scale);
        shown[i] = fabsf(tanhf(state[i]));
    }
}

static const char *step(demo_engine *engine, const demo_weights *weights)
{
    cpu_engine *self = (cpu_engine *)engine;
    size_t plane = self->width * self->height;
    memset(self->next, 0, DEMO_CHANNELS * plane * sizeof(float));
    for (size_t c = 0; c < DEMO_CHANNELS; c++)
        for (size_t y = 0; y < self->height; y++)
            spread_row(self, weights, c, y);
    for (size_t c = 0; c < DEMO_CHANNELS; c++)
        renormalise(self->next + c * plane, self->state + c * plane, self->shown + c * plane, plane);
    return NULL;
}

static void destroy(demo_engine *engine)
{
    free(engine);
}

const char *demo_cpu_create(const float *first, int width, int height, demo_engine **engine)
{
    size_t count = (size_t)DEMO_CHANNELS * width * height;
    cpu_engine *self = calloc(1, sizeof *self + (3 * count + width + DEMO_TAPS) * sizeof(float));
    if (!self)
        return "out of memory";
    self->width = width;
    self->height = height;
    self->state = memcpy(self->memory, first, count * sizeof(float));
    self->next = self->state + count;
    self->shown = self->next + count;
    self->wrapped = self->shown + count;
    self->engine =
        (demo_engine){tp_tensor_cpu(self->shown, TP_F32, 3, (int64_t[]){DEMO_CHANNELS, height, width}), step, destroy};
    *engine = &self->engine;
    return NULL;
}
