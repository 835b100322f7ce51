/* tp_needs for the interop library, which has no layer above it. */
#include "interop/vulkan/gpu.h"

const tp_device_needs tp_needs = {{TP_CUDA_EXTENSIONS}};
