/* CUDA code on a Vulkan device. The NVX extensions validate almost nothing, so callers must check the arguments. */
#include "interop/vulkan/gpu.h"

#if VK_NVX_BINARY_IMPORT_SPEC_VERSION < 2
#define VK_STRUCTURE_TYPE_CU_MODULE_TEXTURING_MODE_CREATE_INFO_NVX ((VkStructureType)1000029004)
typedef struct VkCuModuleTexturingModeCreateInfoNVX {
    VkStructureType sType;
    const void *pNext;
    VkBool32 use64bitTexturing;
} VkCuModuleTexturingModeCreateInfoNVX;
#endif

/* A 32-bit handle has the view's index in its low bits, and the sampler's above them. */
enum { VIEW_BITS = 20 };

tp_status tp_gpu_module_create(tp_gpu *gpu, const void *code, size_t bytes, VkCuModuleNVX *module)
{
    VkCuModuleCreateInfoNVX info = {
        .sType = VK_STRUCTURE_TYPE_CU_MODULE_CREATE_INFO_NVX, .dataSize = bytes, .pData = code};
    VkCuModuleTexturingModeCreateInfoNVX wide = {.sType = VK_STRUCTURE_TYPE_CU_MODULE_TEXTURING_MODE_CREATE_INFO_NVX,
                                                 .use64bitTexturing = VK_TRUE};
    info.pNext = gpu->wide_textures ? &wide : NULL;
    VkCuModuleNVX made;
    TP_TRY(TP_VK(gpu, vkCreateCuModuleNVX, &info, NULL, &made));
    *module = made;
    return TP_OK;
}

tp_status tp_gpu_function_create(tp_gpu *gpu, VkCuModuleNVX module, const char *name, VkCuFunctionNVX *function)
{
    VkCuFunctionCreateInfoNVX info = {
        .sType = VK_STRUCTURE_TYPE_CU_FUNCTION_CREATE_INFO_NVX, .module = module, .pName = name};
    VkCuFunctionNVX made;
    TP_TRY(TP_VK(gpu, vkCreateCuFunctionNVX, &info, NULL, &made));
    *function = made;
    return TP_OK;
}

void tp_gpu_module_destroy(tp_gpu *gpu, VkCuModuleNVX module)
{
    if (module)
        gpu->vk.vkDestroyCuModuleNVX(gpu->device, module, NULL);
}

void tp_gpu_function_destroy(tp_gpu *gpu, VkCuFunctionNVX function)
{
    if (function)
        gpu->vk.vkDestroyCuFunctionNVX(gpu->device, function, NULL);
}

uint64_t tp_gpu_buffer_address(tp_gpu *gpu, VkBuffer buffer)
{
    VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
    return gpu->vk.vkGetBufferDeviceAddress(gpu->device, &info);
}

uint64_t tp_gpu_view_handle(tp_gpu *gpu, VkImageView view, VkSampler sampler)
{
    VkImageViewHandleInfoNVX info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_HANDLE_INFO_NVX,
        .imageView = view,
        .descriptorType = sampler ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
        .sampler = sampler,
    };
    /* vkGetImageViewHandle64NVX gives the same value, but a validation layer that does not know that call passes its
     * wrapped handles on to the driver. */
    uint64_t handle = gpu->vk.vkGetImageViewHandleNVX(gpu->device, &info);
    return gpu->wide_textures ? handle >> VIEW_BITS << 32 | handle % (1 << VIEW_BITS) : handle;
}

void tp_cmd_launch(tp_gpu *gpu, VkCommandBuffer cmd, VkCuFunctionNVX function, const uint32_t grid[3],
                   const uint32_t block[3], uint32_t shared_bytes, const void *const *parameters, uint32_t count)
{
    VkCuLaunchInfoNVX info = {
        .sType = VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX,
        .function = function,
        .gridDimX = grid[0],
        .gridDimY = grid[1],
        .gridDimZ = grid[2],
        .blockDimX = block[0],
        .blockDimY = block[1],
        .blockDimZ = block[2],
        .sharedMemBytes = shared_bytes,
        .paramCount = count,
        .pParams = parameters,
    };
    gpu->vk.vkCmdCuLaunchKernelNVX(cmd, &info);
}
