/* tp_needs for the whole library: what the painter adds. */
#include "interop/vulkan/gpu.h"

const tp_device_needs tp_needs = {
    .extensions = {VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME, TP_CUDA_EXTENSIONS},
    .extra_count = 1,
    .feature = "shaderStorageImageWriteWithoutFormat",
    .feature_offset = offsetof(VkPhysicalDeviceFeatures, shaderStorageImageWriteWithoutFormat),
};
