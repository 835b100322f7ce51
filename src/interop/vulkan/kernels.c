/* CUDA code on a Vulkan device. The NVX extensions validate almost nothing, so callers must check the arguments. */
#include "interop/vulkan/gpu.h"

#include <dlfcn.h>

#if VK_NVX_BINARY_IMPORT_SPEC_VERSION < 2
#define VK_STRUCTURE_TYPE_CU_MODULE_TEXTURING_MODE_CREATE_INFO_NVX ((VkStructureType)1000029004)
typedef struct VkCuModuleTexturingModeCreateInfoNVX {
    VkStructureType sType;
    const void *pNext;
    VkBool32 use64bitTexturing;
} VkCuModuleTexturingModeCreateInfoNVX;
#endif

enum { HOPPER = 9 };

/* On Hopper a 32-bit handle has the view's index in its low bits, and the sampler's above them. */
enum { VIEW_BITS = 20 };

static void *library_of(PFN_vkVoidFunction function)
{
    Dl_info info;
    return dladdr((void *)(uintptr_t)function, &info) ? info.dli_fbase : NULL;
}

/* A layer that predates the 64-bit call lets it pass, so the driver would get the layer's wrapped VkImageView. The two
 * calls then lead into different libraries. */
static PFN_vkVoidFunction find_wide_handle_call(const tp_gpu *gpu)
{
    const tp_instance *instance = &gpu->instance;
    PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)instance->get_proc(instance->handle, "vkGetDeviceProcAddr");
    PFN_vkVoidFunction wide = find(gpu->device, "vkGetImageViewHandle64NVX");
    return wide && library_of(wide) == library_of((PFN_vkVoidFunction)gpu->vk.vkGetImageViewHandleNVX) ? wide : NULL;
}

tp_status tp_gpu_prepare_kernels(tp_gpu *gpu, int capability)
{
    gpu->wide_textures = capability >= HOPPER;
    if (!gpu->wide_textures)
        return TP_OK;
    uint32_t revision;
    const char *name = VK_NVX_BINARY_IMPORT_EXTENSION_NAME;
    TP_TRY(tp_physical_extension_revisions(&gpu->instance, &gpu->physical, &name, 1, &revision));
    if (revision < 2) /* which brought the 64-bit texturing mode */
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s needs revision 2 of %s; update the driver", gpu->physical.name, name);
    gpu->get_wide_handle = (uint64_t(*)(VkDevice, const VkImageViewHandleInfoNVX *))find_wide_handle_call(gpu);
    if (!gpu->get_wide_handle && capability > HOPPER)
        gpu->no_image_handles =
            "the driver, or a Vulkan layer that is in use, is too old for vkGetImageViewHandle64NVX";
    return TP_OK;
}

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
    if (gpu->get_wide_handle)
        return gpu->get_wide_handle(gpu->device, &info);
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
