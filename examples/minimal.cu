/* The shortest program that shows a CUDA tensor. */
#include <tensorpane/tensorpane.h>

#include <cstdio>

static __global__ void ripple(float *values, float time)
{
    float x = threadIdx.x, y = blockIdx.x;
    values[blockIdx.x * blockDim.x + threadIdx.x] = sinf(hypotf(x - 200, y - 120) / 12 - time);
}

int main()
{
    const int64_t shape[] = {360, 640};
    float *values = nullptr;
    cudaMalloc(&values, shape[0] * shape[1] * sizeof(float));
    tp_tensor tensor = tp_tensor_cuda(values, TP_F32, 2, shape);

    tp_viewer *viewer;
    tp_status status = tp_viewer_create(nullptr, &viewer);
    for (int step = 0; status == TP_OK; step++) {
        ripple<<<shape[0], shape[1]>>>(values, step * 0.1f);
        status = tp_viewer_show(viewer, &tensor, nullptr, nullptr); // one kernel, one signal, no wait
        if (status == TP_OK)
            status = tp_viewer_wait(viewer, 16);
    }
    if (status != TP_CLOSED)
        fprintf(stderr, "%s\n", tp_last_error());
    tp_viewer_destroy(viewer);
    cudaFree(values);
    return status != TP_CLOSED;
}
