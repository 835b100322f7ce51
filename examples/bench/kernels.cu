#include "kernels.h"

static __global__ void fill_random(void *array, tp_dtype dtype, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        store_code(array, dtype, i, random_code(i));
}

void launch_random(void *array, tp_dtype dtype, size_t count, tp_stream stream)
{
    fill_random<<<2048, 256, 0, stream>>>(array, dtype, count);
}

static __global__ void delay(int microseconds)
{
    for (long long until = clock64() + 2000ll * microseconds; clock64() < until;)
        continue;
}

void launch_delay(int microseconds, tp_stream stream)
{
    delay<<<1, 1, 0, stream>>>(microseconds);
}

static __global__ void busy(float *sink, int work)
{
    float value = threadIdx.x;
    for (int i = 0; i < work; i++)
        value = value * 0.999f + 1;
    sink[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

void launch_busy(float *sink, int work, tp_stream stream)
{
    busy<<<4096, 256, 0, stream>>>(sink, work);
}

static __device__ uint32_t pack(float r, float g, float b)
{
    auto code = [](float value) { return __float2uint_rn(__saturatef(value) * 255); };
    return code(r) | code(g) << 8 | code(b) << 16 | 0xff000000;
}

static __global__ void convert(const float4 *chw, cudaSurfaceObject_t surface, uint4 *linear, int quads, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * quads + x;
    if (x >= quads || y >= height)
        return;
    float4 r = chw[i], g = chw[i + quads * height], b = chw[i + 2 * quads * height];
    uint4 texels = {pack(r.x, g.x, b.x), pack(r.y, g.y, b.y), pack(r.z, g.z, b.z), pack(r.w, g.w, b.w)};
    if (surface)
        surf2Dwrite(texels, surface, x * sizeof texels, y);
    else
        linear[i] = texels;
}

static dim3 blocks_for(int quads, int height, int planes = 1)
{
    return dim3((quads + 31) / 32, (height + 7) / 8, planes);
}

void launch_convert(const float *chw, unsigned long long surface, void *linear, int width, int height, tp_stream stream)
{
    convert<<<blocks_for(width / 4, height), dim3(32, 8), 0, stream>>>(reinterpret_cast<const float4 *>(chw), surface,
                                                                       static_cast<uint4 *>(linear), width / 4, height);
}

static __global__ void untile(cudaSurfaceObject_t surface, const uint4 *linear, float4 *nchw, int quads, int height,
                              int columns, int rows)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= quads * columns || y >= height * rows)
        return;
    uint4 texels = surface ? surf2Dread<uint4>(surface, x * sizeof texels, y) : linear[y * quads * columns + x];
    float4 *out = nchw + ((y / height * columns + x / quads) * 3 * height + y % height) * quads + x % quads;
    for (int c = 0; c < 3; c++) {
        auto value = [c](uint32_t texel) { return (texel >> 8 * c & 255) * (1 / 255.f); };
        out[c * quads * height] = {value(texels.x), value(texels.y), value(texels.z), value(texels.w)};
    }
}

void launch_untile(unsigned long long surface, const void *linear, const tp_tensor *nchw, int columns, tp_stream stream)
{
    int rows = nchw->shape[0] / columns, height = nchw->shape[2], quads = nchw->shape[3] / 4;
    untile<<<blocks_for(quads * columns, height * rows), dim3(32, 8), 0, stream>>>(
        surface, static_cast<const uint4 *>(linear), static_cast<float4 *>(nchw->data), quads, height, columns, rows);
}
