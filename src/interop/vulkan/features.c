/* The extensions and features that we need: asking for them, and noting which a device has. */
#include "interop/vulkan/gpu.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const for_cuda[] = {TP_CUDA_EXTENSIONS};
static const char *const for_launch[] = {VK_NVX_BINARY_IMPORT_EXTENSION_NAME, VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME};
static const char UVM[] = "/dev/nvidia-uvm";

static VkBool32 *extra_feature(const VkPhysicalDeviceFeatures *features)
{
    return (VkBool32 *)((char *)features + tp_needs.feature_offset);
}

const char *const *tp_vk_device_extensions(tp_device device, uint32_t *count)
{
    if (count)
        *count = tp_needs.extra_count + (device == TP_DEVICE_CPU ? 0 : TP_COUNT(for_cuda));
    return tp_needs.extensions;
}

void tp_vk_device_features(VkPhysicalDeviceFeatures *features, VkPhysicalDeviceVulkan12Features *features12)
{
    if (features && tp_needs.feature)
        *extra_feature(features) = VK_TRUE;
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

void tp_vk_pool_features(VkPhysicalDeviceFeatures *features, VkPhysicalDeviceVulkan12Features *features12)
{
    if (features)
        features->sparseBinding = features->sparseResidencyBuffer = VK_TRUE;
    if (features12)
        features12->bufferDeviceAddress = VK_TRUE;
}

/* The first of the features for pools in a CUDA context that is not among these, or NULL. features may be NULL. */
static const char *first_missing_for_pools(const VkPhysicalDeviceFeatures *features, bool addresses)
{
    return !addresses                              ? "bufferDeviceAddress"
           : !features || !features->sparseBinding ? "sparseBinding"
           : !features->sparseResidencyBuffer      ? "sparseResidencyBuffer"
                                                   : NULL;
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

/* The first of the extra needs that is not among these, or NULL. features may be NULL. */
static const char *first_missing_extra(const char *const *list, uint32_t count,
                                       const VkPhysicalDeviceFeatures *features)
{
    if (tp_needs.feature && !(features && *extra_feature(features)))
        return tp_needs.feature;
    return first_missing(tp_needs.extensions, tp_needs.extra_count, list, count);
}

tp_status tp_physical_add_extensions(const tp_instance *instance, const tp_physical *physical,
                                     const char *const *wanted, size_t wanted_count, tp_vk_requirements *to)
{
    uint32_t revisions[TP_COUNT(to->extensions)];
    TP_TRY(tp_physical_extension_revisions(instance, physical, wanted, wanted_count, revisions));
    for (size_t i = 0; i < wanted_count; i++)
        if (revisions[i])
            to->extensions[to->extension_count++] = wanted[i];
    return TP_OK;
}

tp_status tp_physical_check_launch(const tp_instance *instance, const tp_physical *physical)
{
    tp_vk_requirements offered = {.features12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &offered.features12};
    TP_TRY(tp_physical_add_extensions(instance, physical, for_launch, TP_COUNT(for_launch), &offered));
    const char *missing =
        physical->rank ? first_missing(for_launch, TP_COUNT(for_launch), offered.extensions, offered.extension_count)
                       : "Vulkan 1.2";
    if (!missing)
        instance->vkGetPhysicalDeviceFeatures2(physical->handle, &features);
    if (!offered.features12.bufferDeviceAddress)
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s lacks %s", physical->name, missing ? missing : "bufferDeviceAddress");
    /* The driver offers the extensions without its uvm module, and then fails vkCreateDevice. */
    if (access(UVM, R_OK | W_OK) != 0)
        return tp_fail(TP_ERROR_UNSUPPORTED, "%s needs %s: %s; start CUDA first, or run nvidia-modprobe -u -c=0",
                       for_launch[0], UVM, strerror(errno));
    return TP_OK;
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

/* A CPU context's pools need no feature, and have an address where the device offers that. */
static void add_pool_features(const tp_instance *instance, tp_vk_requirements *to)
{
    VkPhysicalDeviceVulkan12Features offered12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceFeatures2 offered = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &offered12};
    instance->vkGetPhysicalDeviceFeatures2(to->physical_device, &offered);
    bool for_cpu = to->tensors == TP_DEVICE_CPU;
    bool has_all = !first_missing_for_pools(&offered.features, offered12.bufferDeviceAddress);
    tp_vk_pool_features(has_all && !for_cpu ? &to->features : NULL,
                        offered12.bufferDeviceAddress ? &to->features12 : NULL);
    to->flags |= has_all || for_cpu ? TP_CONTEXT_POOLS : 0;
}

tp_status tp_physical_requirements(const tp_instance *instance, const tp_physical *physical, tp_device tensors,
                                   uint32_t flags, tp_vk_requirements *out)
{
    *out = (tp_vk_requirements){
        .tensors = tensors,
        .physical_device = physical->handle,
        .features12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
    };
    uint32_t count;
    const char *const *wanted = tp_vk_device_extensions(tensors, &count);
    VkPhysicalDeviceFeatures offered;
    instance->vkGetPhysicalDeviceFeatures(physical->handle, &offered);
    tp_vk_device_features(*extra_feature(&offered) ? &out->features : NULL, &out->features12);
    TP_TRY(tp_physical_add_extensions(instance, physical, wanted, count, out));
    if (flags & TP_CONTEXT_POOLS)
        add_pool_features(instance, out);

    bool launch = flags & TP_CONTEXT_LAUNCH && tensors == TP_DEVICE_CUDA;
    tp_status status = launch ? tp_physical_check_launch(instance, physical) : TP_ERROR_UNSUPPORTED;
    if (status != TP_OK)
        return status == TP_ERROR_UNSUPPORTED ? TP_OK : status;
    out->flags |= TP_CONTEXT_LAUNCH;
    tp_vk_launch_features(&out->features12);
    return tp_physical_add_extensions(instance, physical, for_launch, TP_COUNT(for_launch), out);
}

tp_status tp_physical_check_fit(const tp_instance *instance, tp_physical *physical)
{
    tp_vk_requirements has;
    TP_TRY(tp_physical_requirements(instance, physical, TP_DEVICE_CPU, 0, &has));
    const char *missing =
        physical->rank ? first_missing_extra(has.extensions, has.extension_count, &has.features) : "Vulkan 1.2";
    if (missing) {
        snprintf(physical->unfit_text, sizeof physical->unfit_text, "it lacks %s", missing);
        physical->unfit = physical->unfit_text;
    }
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
                                             "tp_vk_get_requirements lists what to enable");

    const char *const *enabled = info->ppEnabledExtensionNames;
    uint32_t count = info->enabledExtensionCount;
    gpu->lacks_extra = first_missing_extra(enabled, count, core);
    gpu->lacks_for_cuda = first_missing(for_cuda, TP_COUNT(for_cuda), enabled, count);
    gpu->lacks_for_launch = first_missing(for_launch, TP_COUNT(for_launch), enabled, count);
    if (!gpu->lacks_for_launch && !addresses)
        gpu->lacks_for_launch = "bufferDeviceAddress";
    /* With heaps, a kernel's handle is an index into the renderer's heap, where our views have no descriptor. */
    if (!first_missing((const char *[]){"VK_EXT_descriptor_heap"}, 1, enabled, count))
        gpu->no_image_handles = "the device has VK_EXT_descriptor_heap enabled";
    gpu->lacks_for_pools = first_missing_for_pools(core, addresses);
    gpu->has_addresses = addresses;
    gpu->shares_memory = !first_missing(for_cuda, 1, enabled, count);
    gpu->imports_host_memory = !first_missing(TP_HOST_IMPORT_EXTENSION, 1, enabled, count);
    return TP_OK;
}
