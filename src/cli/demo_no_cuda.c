/* Takes the place of demo_cuda.cu in a build without nvcc. */
#include "demo.h"

const char *demo_cuda_create(const float *first, int width, int height, demo_engine **engine)
{
    return "this build has no CUDA";
}

const char *demo_cuda_upload(const void *bytes, size_t size, void **copy)
{
    return "this build has no CUDA";
}

void demo_cuda_free(void *copy)
{
}
