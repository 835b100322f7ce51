/* test_kernels.c's kernels. They are built into the program for a stream, and as a fatbin for a queue. */
#include "kernels.h"

extern "C" __global__ void add_ramp(uint32_t *words, uint32_t step, double scale, long long count)
{
    long long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        words[i] += static_cast<uint32_t>(i * scale) * step;
}

/* A block for each texel. It dawdles between the read and the write, so that a missing barrier shows. */
extern "C" __global__ void add_place(cudaSurfaceObject_t surface)
{
    uint32_t texel = surf2Dread<uint32_t>(surface, 4 * blockIdx.x, blockIdx.y);
    for (long long until = clock64() + 20000; clock64() < until;)
        continue;
    surf2Dwrite(texel + blockIdx.x + 1000 * blockIdx.y, surface, 4 * blockIdx.x, blockIdx.y);
}

extern "C" __global__ void sample(sampling job)
{
    job.samples[blockIdx.y * gridDim.x + blockIdx.x] =
        tex2D<float4>(job.texture, (blockIdx.x + job.shift) * job.scale[0], (blockIdx.y + job.shift) * job.scale[1]);
}

void sample_on_a_stream(sampling job, int width, int height)
{
    sample<<<dim3(width, height), 1>>>(job);
}

extern "C" __global__ void look_up(cudaTextureObject_t texture, shape kind, float4 *points)
{
    float4 &p = points[threadIdx.x];
    p = kind == FLAT      ? tex2DLod<float4>(texture, p.x, p.y, p.w)
        : kind == LAYERED ? tex2DLayeredLod<float4>(texture, p.x, p.y, static_cast<int>(p.z), p.w)
        : kind == VOLUME  ? tex3DLod<float4>(texture, p.x, p.y, p.z, p.w)
                          : texCubemapLod<float4>(texture, p.x, p.y, p.z, p.w);
}

void look_up_on_a_stream(unsigned long long texture, shape kind, float4 *points, int count)
{
    look_up<<<1, count>>>(texture, kind, points);
}

/* Each block reverses its words through shared memory: STATIC of them, and then the dynamic ones. */
template <int STATIC> static __device__ void reverse(uint32_t *words, int count)
{
    __shared__ uint32_t fixed[STATIC ? STATIC : 1];
    extern __shared__ uint32_t dynamic[];
    auto place = [&](int i) -> uint32_t & { return STATIC && i < STATIC ? fixed[i] : dynamic[i - STATIC]; };
    words += blockIdx.x * count;
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        place(i) = words[i];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        words[i] = place(count - 1 - i);
}

extern "C" __global__ void reverse_dynamic(uint32_t *words, int count)
{
    reverse<0>(words, count);
}

extern "C" __global__ void reverse_mixed(uint32_t *words, int count)
{
    reverse<4096>(words, count);
}

extern "C" __global__ void reverse_static(uint32_t *words, int count)
{
    reverse<8192>(words, count);
}

__global__ void __launch_bounds__(64) mangled(float *)
{
}
