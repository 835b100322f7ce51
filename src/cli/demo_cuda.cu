/* The demo's simulation on CUDA. */
#include "demo.h"

#include <new>

namespace
{

constexpr int TILE_X = 32, TILE_Y = 8;

struct Moments {
    double sum[DEMO_CHANNELS], squares[DEMO_CHANNELS];
};

struct Engine : demo_engine {
    int width, height;
    float *state, *next;
    Moments *moments;
};

__global__ void convolve(const float *state, float *next, Moments *moments, int width, int height,
                         const __grid_constant__ demo_weights weights)
{
    __shared__ float tile[DEMO_CHANNELS][TILE_Y + DEMO_TAPS - 1][TILE_X + DEMO_TAPS - 1];
    int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y;
    for (int c = 0; c < DEMO_CHANNELS; c++)
        for (int y = threadIdx.y; y < TILE_Y + DEMO_TAPS - 1; y += TILE_Y)
            for (int x = threadIdx.x; x < TILE_X + DEMO_TAPS - 1; x += TILE_X)
                tile[c][y][x] = state[(c * height + (top + y - DEMO_RADIUS + height) % height) * width +
                                      (left + x - DEMO_RADIUS + width) % width];
    __syncthreads();

    float values[DEMO_CHANNELS] = {};
    for (int from = 0; from < DEMO_CHANNELS; from++)
        for (int y = 0; y < DEMO_TAPS; y++)
            for (int x = 0; x < DEMO_TAPS; x++)
                for (int to = 0; to < DEMO_CHANNELS; to++)
                    values[to] += weights.taps[to][from][y][x] * tile[from][threadIdx.y + y][threadIdx.x + x];

    int x = left + threadIdx.x, y = top + threadIdx.y;
    bool inside = x < width && y < height;
    for (int c = 0; c < DEMO_CHANNELS; c++) {
        if (inside)
            next[(c * height + y) * width + x] = values[c];
        float sum = inside ? values[c] : 0, squares = sum * sum;
        for (int lanes = TILE_X / 2; lanes; lanes /= 2) {
            sum += __shfl_down_sync(~0u, sum, lanes);
            squares += __shfl_down_sync(~0u, squares, lanes);
        }
        if (threadIdx.x == 0) {
            atomicAdd(&moments->sum[c], sum);
            atomicAdd(&moments->squares[c], squares);
        }
    }
}

__global__ void renormalise(const float *next, float *state, float *shown, const Moments *moments, int plane)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, c = blockIdx.y;
    if (i >= plane)
        return;
    float mean = float(moments->sum[c]) / plane, variance = float(moments->squares[c]) / plane - mean * mean;
    float value = (next[c * plane + i] - mean) * rsqrtf(fmaxf(variance, 0) + 1e-12f);
    state[c * plane + i] = value;
    shown[c * plane + i] = fabsf(tanhf(value));
}

const char *why(cudaError_t error)
{
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

const char *step(demo_engine *engine, const demo_weights *weights)
{
    auto *self = static_cast<Engine *>(engine);
    int plane = self->width * self->height;
    dim3 tiles((self->width + TILE_X - 1) / TILE_X, (self->height + TILE_Y - 1) / TILE_Y);
    cudaMemsetAsync(self->moments, 0, sizeof(Moments));
    convolve<<<tiles, dim3(TILE_X, TILE_Y)>>>(self->state, self->next, self->moments, self->width, self->height,
                                              *weights);
    renormalise<<<dim3((plane + 255) / 256, DEMO_CHANNELS), 256>>>(
        self->next, self->state, static_cast<float *>(self->shown.data), self->moments, plane);
    return why(cudaGetLastError());
}

void destroy(demo_engine *engine)
{
    auto *self = static_cast<Engine *>(engine);
    cudaFree(self->moments);
    delete self;
}

} // namespace

const char *demo_cuda_create(const float *first, int width, int height, demo_engine **engine)
{
    auto *self = new (std::nothrow) Engine{{{}, step, destroy}, width, height};
    if (!self)
        return "out of memory";
    size_t count = size_t(DEMO_CHANNELS) * width * height;
    cudaError_t error = cudaMalloc(&self->moments, sizeof(Moments) + 3 * count * sizeof(float));
    if (error == cudaSuccess) {
        self->state = reinterpret_cast<float *>(self->moments + 1);
        self->next = self->state + count;
        const int64_t shape[] = {DEMO_CHANNELS, height, width};
        self->shown = tp_tensor_cuda(self->next + count, TP_F32, 3, shape);
        error = cudaMemcpy(self->state, first, count * sizeof(float), cudaMemcpyHostToDevice);
    }
    if (error == cudaSuccess)
        *engine = self;
    else
        destroy(self);
    return why(error);
}

const char *demo_cuda_upload(const void *bytes, size_t size, void **copy)
{
    cudaError_t error = cudaMalloc(copy, size);
    return why(error == cudaSuccess ? cudaMemcpy(*copy, bytes, size, cudaMemcpyHostToDevice) : error);
}

void demo_cuda_free(void *copy)
{
    cudaFree(copy);
}
