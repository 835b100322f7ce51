#include "fake_nvx.h"

#include <stdio.h>

struct fake_nvx nvx;

static VKAPI_ATTR VkResult create_module(VkDevice device, const VkCuModuleCreateInfoNVX *info,
                                         const VkAllocationCallbacks *callbacks, VkCuModuleNVX *module)
{
    nvx.module_bytes = info->dataSize;
    nvx.module_is_wide = info->pNext;
    nvx.modules += nvx.module_result == VK_SUCCESS;
    *module = (VkCuModuleNVX)&nvx;
    return nvx.module_result;
}

static VKAPI_ATTR void destroy_module(VkDevice device, VkCuModuleNVX module, const VkAllocationCallbacks *callbacks)
{
    assert_true(--nvx.modules > 0 || nvx.functions == 0);
}

/* A function's handle is its name. */
static VKAPI_ATTR VkResult create_function(VkDevice device, const VkCuFunctionCreateInfoNVX *info,
                                           const VkAllocationCallbacks *callbacks, VkCuFunctionNVX *function)
{
    nvx.functions++;
    *function = (VkCuFunctionNVX)strdup(info->pName);
    return VK_SUCCESS;
}

static VKAPI_ATTR void destroy_function(VkDevice device, VkCuFunctionNVX function,
                                        const VkAllocationCallbacks *callbacks)
{
    nvx.functions--;
    free(function);
}

static VKAPI_ATTR uint32_t view_handle(VkDevice device, const VkImageViewHandleInfoNVX *info)
{
    assert_int_equal(info->descriptorType,
                     info->sampler ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE);
    return info->sampler ? 0x30007e : SURFACE_HANDLE;
}

static VKAPI_ATTR VkDeviceAddress buffer_address(VkDevice device, const VkBufferDeviceAddressInfo *info)
{
    return QUEUE_ADDRESS;
}

/* The real device has no addresses. */
static VKAPI_ATTR VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                                         const VkAllocationCallbacks *callbacks, VkBuffer *buffer)
{
    VkBufferCreateInfo plain = *info;
    plain.usage &= ~(VkFlags)VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    return nvx.driver.vkCreateBuffer(device, &plain, callbacks, buffer);
}

static VKAPI_ATTR VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo *info,
                                           const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory)
{
    VkMemoryAllocateInfo plain = *info;
    plain.pNext = NULL;
    return nvx.driver.vkAllocateMemory(device, &plain, callbacks, memory);
}

static VKAPI_ATTR VkResult list_extensions(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                                           VkExtensionProperties *list)
{
    const char *const *names = tp_vk_launch_extensions(count);
    for (uint32_t i = 0; list && i < *count; i++) {
        snprintf(list[i].extensionName, sizeof list[i].extensionName, "%s", names[i]);
        list[i].specVersion = nvx.revision;
    }
    return VK_SUCCESS;
}

static bool has_address(tp_backend *backend, uint64_t address)
{
    return address == CUDA_POINTER;
}

static tp_status inspect_module(tp_backend *backend, const void *code, tp_kernel_visitor visit, void *user)
{
    return TP_OK;
}

int nvx_setup(void **state)
{
    rig_setup(state);
    tp_gpu *gpu = context->gpu;
    memset(&nvx, 0, sizeof nvx);
    nvx.driver = gpu->vk;
    nvx.revision = 2;
    gpu->vk.vkCreateCuModuleNVX = create_module;
    gpu->vk.vkDestroyCuModuleNVX = destroy_module;
    gpu->vk.vkCreateCuFunctionNVX = create_function;
    gpu->vk.vkDestroyCuFunctionNVX = destroy_function;
    gpu->vk.vkGetImageViewHandleNVX = view_handle;
    gpu->vk.vkGetBufferDeviceAddress = buffer_address;
    gpu->vk.vkCreateBuffer = create_buffer;
    gpu->vk.vkAllocateMemory = allocate_memory;
    gpu->instance.vkEnumerateDeviceExtensionProperties = list_extensions;
    gpu->lacks_for_launch = NULL;
    context->backend->capability = 9;
    context->backend->conversions = "";
    context->backend->inspect_module = inspect_module;
    context->backend->has_address = has_address;
    tp_launcher_init(context);
    OK(tp_context_check_launch(context));
    OK(tp_recorder_init(gpu, &nvx.recorder, gpu->work));
    OK(tp_recorder_begin(gpu, &nvx.recorder));
    return 0;
}

int nvx_teardown(void **state)
{
    assert_true(tp_recorder_finish(context->gpu, &nvx.recorder));
    rig_teardown(state);
    return nvx.modules || nvx.functions;
}
