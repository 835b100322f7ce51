#include "compute.h"

#include "host.h"

#include <stdlib.h>
#include <string.h>

#ifdef EXAMPLES_HAVE_CUDA
#include <cuda_runtime_api.h>

static const char *cuda_error(void)
{
    return cudaGetErrorString(cudaGetLastError());
}
#define ON_CUDA(call) host_check((call) == cudaSuccess, #call, cuda_error)
#else
#define ON_CUDA(call) host_check(false, "using CUDA in a build without nvcc", NULL)
#endif

void *compute_alloc(tp_device device, size_t bytes)
{
    void *memory = NULL;
    if (device == TP_DEVICE_CUDA) {
        ON_CUDA(cudaMalloc(&memory, bytes));
        ON_CUDA(cudaMemset(memory, 0, bytes));
    } else {
        memory = calloc(1, bytes);
        host_check(memory, "calloc", NULL);
    }
    return memory;
}

void compute_free(tp_device device, void *memory)
{
    if (device == TP_DEVICE_CUDA)
        ON_CUDA(cudaFree(memory));
    else
        free(memory);
}

void compute_copy(tp_device device, void *to, const void *from, size_t bytes)
{
    if (device == TP_DEVICE_CUDA)
        ON_CUDA(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    else
        memcpy(to, from, bytes);
}

compute_image compute_image_of(const tp_image *image)
{
    if (tp_image_surface(image))
        return (compute_image){.surface = tp_image_surface(image)};
    tp_tensor texels;
    CHECK(tp_image_tensor(image, &texels));
    return (compute_image){.texels = texels.data,
                           .pitch = texels.strides[1] * (int64_t)tp_dtype_size(texels.dtype) / 4};
}
