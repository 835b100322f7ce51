/* Lets an example write each kernel once, in its kernels.h, and run it on CUDA or, where there is none, on the CPU.
 * nvcc compiles that file through kernels.cu, and the example's C includes it. All CUDA work is on the default stream,
 * or in a Vulkan queue by way of queue.h.
 * A program that only ever runs on CUDA needs none of this: see ../surface.cu. */
#ifndef COMPUTE_H
#define COMPUTE_H

#include <tensorpane/context.h>

#include <math.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zeroed memory on a device. */
void *compute_alloc(tp_device device, size_t bytes);
void compute_free(tp_device device, void *memory);

/* Copies between that device and the host, either way, and blocks until it is done. */
void compute_copy(tp_device device, void *to, const void *from, size_t bytes);

/* A shared image with 4 bytes to a texel, as a kernel sees it. */
typedef struct compute_image {
    unsigned long long surface;
    uint32_t *texels;
    int64_t pitch;
} compute_image;

compute_image compute_image_of(const tp_image *image);

#ifdef __cplusplus
}
#endif

/* KERNEL(name, Args) { ... } defines name(device, args, count), which runs the body for each i below count. On CUDA
 * that launches name_kernel(args, count). */
enum { KERNEL_THREADS = 256 };

#ifdef __CUDACC__

#define DEVICE static __device__ inline

#define KERNEL(name, Args)                                                                                             \
    DEVICE void name##_item(Args args, int i);                                                                         \
    extern "C" __global__ void name##_kernel(Args args, int count)                                                     \
    {                                                                                                                  \
        if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count)                                                  \
            name##_item(args, i);                                                                                      \
    }                                                                                                                  \
    extern "C" void name##_on_cuda(Args args, int count)                                                               \
    {                                                                                                                  \
        name##_kernel<<<(count + KERNEL_THREADS - 1) / KERNEL_THREADS, KERNEL_THREADS>>>(args, count);                 \
    }                                                                                                                  \
    DEVICE void name##_item(Args args, int i)

DEVICE uint32_t image_load(compute_image image, int x, int y)
{
    return surf2Dread<uint32_t>(image.surface, x * 4, y);
}

DEVICE void image_store(compute_image image, int x, int y, uint32_t texel)
{
    surf2Dwrite(texel, image.surface, x * 4, y);
}

/* Adds every item's value to *total. The count of items must be a multiple of 32. */
DEVICE void reduce_into(double *total, float value)
{
    for (int lanes = 16; lanes; lanes /= 2)
        value += __shfl_down_sync(~0u, value, lanes);
    if (threadIdx.x % 32 == 0 && value != 0)
        atomicAdd(total, value);
}

#else

#define DEVICE static inline

/* The CUDA half is weak, as a build without nvcc has none. */
#define KERNEL(name, Args)                                                                                             \
    DEVICE void name##_item(Args args, int i);                                                                         \
    void name##_on_cuda(Args args, int count) __attribute__((weak));                                                   \
    static inline void name(tp_device device, Args args, int count)                                                    \
    {                                                                                                                  \
        if (device == TP_DEVICE_CUDA)                                                                                  \
            name##_on_cuda(args, count);                                                                               \
        for (int i = 0; i < count && device == TP_DEVICE_CPU; i++)                                                     \
            name##_item(args, i);                                                                                      \
    }                                                                                                                  \
    DEVICE void name##_item(Args args, int i)

DEVICE uint32_t image_load(compute_image image, int x, int y)
{
    return image.texels[y * image.pitch + x];
}

DEVICE void image_store(compute_image image, int x, int y, uint32_t texel)
{
    image.texels[y * image.pitch + x] = texel;
}

DEVICE void reduce_into(double *total, float value)
{
    *total += value;
}

#endif

#endif
