/* The extensions and features that we need: asking for them, and noting which a device has. */
#include "interop/vulkan/gpu.h"

#include <stdlib.h>
#include <string.h>

static const char *const required[] = {
    VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME, /* the painter's; the rest are CUDA's */
    VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
    VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME,
};
static const char *const for_launch[] = {VK_NVX_BINARY_IMPORT_EXTENSION_NAME, VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME};
static const char *const for_relay[] = {VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME};

const char *const *tp_vk_device_extensions(tp_device device, uint32_t *count)
{
    if (count)
        *count = device == TP_DEVICE_CPU ? 1 : TP_COUNT(required);
    return required;
}

void tp_vk_device_features(VkPhysicalDeviceFeatures *features, VkPhysicalDeviceVulkan12Features *features12)
{
    if (features)
        features->shaderStorageImageWriteWithoutFormat = VK_TRUE;
    if (features12)
        features12->timelineSemaphore = VK_TRUE;
}

const char *const *tp_vk_launch_extensions(uint32_t *count)
{
    if (count)
        *count = TP_COUNT(for_launch);
    return for_launch;
}

void tp_vk_launch_features(VkPhysicalDeviceVulkan12Features *features12)
{
    if (features12)
        features12->bufferDeviceAddress = VK_TRUE;
}

/* The first of the wanted extensions that is not in the list, or NULL. */
static const char *first_missing(const char *const *wanted, size_t wanted_count, const char *const *list,
                                 uint32_t count)
{
    for (size_t w = 0; w < wanted_count; w++) {
        uint32_t i = 0;
        while (i < count && strcmp(list[i], wanted[w]) != 0)
            i++;
        if (i == count)
            return wanted[w];
    }
    return NULL;
}

/* Revision 1 of VK_NVX_binary_import cannot give a kernel its sampler on Hopper. */
static bool is_too_old(const VkExtensionProperties *extension)
{
    return strcmp(extension->extensionName, VK_NVX_BINARY_IMPORT_EXTENSION_NAME) == 0 && extension->specVersion < 2;
}

/* Appends those of the wanted extensions that the device offers. */
static tp_status add_offered(const tp_instance *instance, VkPhysicalDevice physical, const char *const *wanted,
                             size_t wanted_count, const char **names, uint32_t *name_count)
{
    PFN_vkEnumerateDeviceExtensionProperties enumerate = instance->vkEnumerateDeviceExtensionProperties;
    uint32_t count = 0;
    TP_TRY(tp_vk_check(enumerate(physical, NULL, &count, NULL), "vkEnumerateDeviceExtensionProperties"));
    VkExtensionProperties *offered = tp_alloc((count + 1) * sizeof *offered);
    if (!offered)
        return TP_ERROR_MEMORY;
    VkResult result = enumerate(physical, NULL, &count, offered);
    for (size_t w = 0; w < wanted_count; w++)
        for (uint32_t i = 0; i < count; i++)
            if (strcmp(offered[i].extensionName, wanted[w]) == 0 && !is_too_old(&offered[i])) {
                names[(*name_count)++] = wanted[w];
                break;
            }
    free(offered);
    return tp_vk_check(result, "vkEnumerateDeviceExtensionProperties");
}

tp_status tp_physical_check_painter(const tp_instance *instance, tp_physical *physical)
{
    const char *offered;
    uint32_t count = 0;
    VkPhysicalDeviceFeatures features;
    TP_TRY(add_offered(instance, physical->handle, required, 1, &offered, &count));
    instance->vkGetPhysicalDeviceFeatures(physical->handle, &features);
    if (!physical->rank)
        physical->cannot_paint = "it lacks Vulkan 1.2";
    else if (!count)
        physical->cannot_paint = "it lacks " VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME;
    else if (!features.shaderStorageImageWriteWithoutFormat)
        physical->cannot_paint = "it lacks shaderStorageImageWriteWithoutFormat";
    return TP_OK;
}

tp_status tp_physical_check_launch(const tp_instance *instance, const tp_physical *physical)
{
    const char *offered[TP_COUNT(for_launch)];
    uint32_t count = 0;
    TP_TRY(add_offered(instance, physical->handle, for_launch, TP_COUNT(for_launch), offered, &count));
    const char *missing =
        physical->rank ? first_missing(for_launch, TP_COUNT(for_launch), offered, count) : "Vulkan 1.2";
    VkPhysicalDeviceVulkan12Features features12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &features12};
    if (!missing)
        instance->vkGetPhysicalDeviceFeatures2(physical->handle, &features);
    if (features12.bufferDeviceAddress)
        return TP_OK;
    return tp_fail(TP_ERROR_UNSUPPORTED, "%s lacks %s%s", physical->name, missing ? missing : "bufferDeviceAddress",
                   missing == for_launch[0] ? ", revision 2" : "");
}

tp_status tp_vk_check_launch(VkInstance instance, PFN_vkGetInstanceProcAddr get_proc, VkPhysicalDevice physical_device)
{
    TP_ENTER();
    TP_REQUIRE(instance);
    TP_REQUIRE(get_proc);
    TP_REQUIRE(physical_device);
    tp_instance borrowed;
    tp_physical physical;
    TP_TRY(tp_instance_borrow(&borrowed, instance, get_proc));
    tp_physical_init(&physical, &borrowed, physical_device);
    return tp_physical_check_launch(&borrowed, &physical);
}

tp_status tp_gpu_choose_features(const tp_gpu *gpu, bool launch, const char **extensions, uint32_t *extension_count,
                                 VkPhysicalDeviceFeatures *features, VkPhysicalDeviceVulkan12Features *features12)
{
    const tp_instance *instance = &gpu->instance;
    VkPhysicalDeviceFeatures offered;
    instance->vkGetPhysicalDeviceFeatures(gpu->physical.handle, &offered);
    tp_vk_device_features(offered.shaderStorageImageWriteWithoutFormat ? features : NULL, features12);
    TP_TRY(add_offered(instance, gpu->physical.handle, required, TP_COUNT(required), extensions, extension_count));
    TP_TRY(add_offered(instance, gpu->physical.handle, for_relay, TP_COUNT(for_relay), extensions, extension_count));

    tp_status status = launch ? tp_physical_check_launch(instance, &gpu->physical) : TP_ERROR_UNSUPPORTED;
    if (status != TP_OK)
        return status == TP_ERROR_UNSUPPORTED ? TP_OK : status;
    for (size_t i = 0; i < TP_COUNT(for_launch); i++)
        extensions[(*extension_count)++] = for_launch[i];
    tp_vk_launch_features(features12);
    return TP_OK;
}

tp_status tp_gpu_note_enabled(tp_gpu *gpu, const VkDeviceCreateInfo *info)
{
    const VkPhysicalDeviceFeatures *core = info->pEnabledFeatures;
    bool timelines = false, addresses = false;
    for (const VkBaseInStructure *next = info->pNext; next; next = next->pNext) {
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2) {
            core = &((const VkPhysicalDeviceFeatures2 *)next)->features;
        } else if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) {
            timelines = ((const VkPhysicalDeviceVulkan12Features *)next)->timelineSemaphore;
            addresses = ((const VkPhysicalDeviceVulkan12Features *)next)->bufferDeviceAddress;
        } else if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES) {
            timelines = ((const VkPhysicalDeviceTimelineSemaphoreFeatures *)next)->timelineSemaphore;
        } else if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES) {
            addresses = ((const VkPhysicalDeviceBufferDeviceAddressFeatures *)next)->bufferDeviceAddress;
        }
    }
    if (!timelines)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the device was made without the feature timelineSemaphore; "
                                             "tp_vk_device_features switches it on");

    const char *const *enabled = info->ppEnabledExtensionNames;
    uint32_t count = info->enabledExtensionCount;
    gpu->lacks_for_painter = core && core->shaderStorageImageWriteWithoutFormat
                                 ? first_missing(required, 1, enabled, count)
                                 : "shaderStorageImageWriteWithoutFormat";
    gpu->lacks_for_cuda = first_missing(required + 1, TP_COUNT(required) - 1, enabled, count);
    gpu->lacks_for_launch = first_missing(for_launch, TP_COUNT(for_launch), enabled, count);
    if (!gpu->lacks_for_launch && !addresses)
        gpu->lacks_for_launch = "bufferDeviceAddress";
    gpu->imports_host_memory = !first_missing(for_relay, TP_COUNT(for_relay), enabled, count);
    return TP_OK;
}
