/* The Vulkan loader, instances and physical devices. */
#pragma once

#include "interop/base/base.h"

#include <volk.h>

/* The version of volk that we use has a table for device calls only, so instance calls are listed here. */
/* clang-format off */
#define TP_INSTANCE_CALLS(X)                          \
    X(vkCreateDevice)                                 \
    X(vkDestroyInstance)                              \
    X(vkDestroySurfaceKHR)                            \
    X(vkEnumerateDeviceExtensionProperties)           \
    X(vkEnumeratePhysicalDevices)                     \
    X(vkGetPhysicalDeviceExternalSemaphoreProperties) \
    X(vkGetPhysicalDeviceFeatures)                    \
    X(vkGetPhysicalDeviceFeatures2)                   \
    X(vkGetPhysicalDeviceFormatProperties)            \
    X(vkGetPhysicalDeviceImageFormatProperties2)      \
    X(vkGetPhysicalDeviceMemoryProperties)            \
    X(vkGetPhysicalDeviceProperties)                  \
    X(vkGetPhysicalDeviceProperties2)                 \
    X(vkGetPhysicalDeviceQueueFamilyProperties)       \
    X(vkGetPhysicalDeviceSurfaceCapabilitiesKHR)      \
    X(vkGetPhysicalDeviceSurfaceFormatsKHR)           \
    X(vkGetPhysicalDeviceSurfacePresentModesKHR)      \
    X(vkGetPhysicalDeviceSurfaceSupportKHR)           \
    X(vkSetDebugUtilsObjectNameEXT) /* NULL unless the instance has VK_EXT_debug_utils */
/* clang-format on */

typedef struct tp_instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr get_proc;
    bool owned;
#define TP_DECLARE(name) PFN_##name name;
    TP_INSTANCE_CALLS(TP_DECLARE)
#undef TP_DECLARE
} tp_instance;

/* TP_OK for any success code, or an error that names the call. */
tp_status tp_vk_check(VkResult result, const char *call);

/* Opens the system's loader, once. */
tp_status tp_loader_open(PFN_vkGetInstanceProcAddr *get_proc);

tp_status tp_instance_init(tp_instance *instance, const char *const *extensions, uint32_t extension_count);
tp_status tp_instance_borrow(tp_instance *instance, VkInstance handle, PFN_vkGetInstanceProcAddr get_proc);
void tp_instance_finish(tp_instance *instance);

void tp_instance_load_device(const tp_instance *instance, VkDevice device, struct VolkDeviceTable *table);

enum { TP_MAX_PHYSICAL = 64, TP_MAX_FAMILIES = 16 };

typedef struct tp_physical {
    VkPhysicalDevice handle;
    char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    uint8_t uuid[VK_UUID_SIZE], driver_uuid[VK_UUID_SIZE];
    char driver[VK_MAX_DRIVER_NAME_SIZE + VK_MAX_DRIVER_INFO_SIZE]; /* its name and version */
    VkDriverId driver_id;
    uint32_t driver_version; /* in its vendor's encoding */
    const char *unfit;       /* what it lacks of tp_needs, as a phrase in unfit_text; or NULL */
    char unfit_text[64];
    int rank; /* for tensors that are on no GPU, higher is better; 0 if it lacks Vulkan 1.2 */
    bool software, discrete;
    uint32_t family_count;
    VkQueueFamilyProperties families[TP_MAX_FAMILIES];
} tp_physical;

/* Whether its driver is NVIDIA's own. NVK has the same vendor id, and shares nothing with CUDA. */
static inline bool tp_physical_is_nvidia(const tp_physical *physical)
{
    return physical->driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
}

typedef struct tp_physicals {
    uint32_t count;
    tp_physical devices[TP_MAX_PHYSICAL];
} tp_physicals;

void tp_physical_init(tp_physical *physical, const tp_instance *instance, VkPhysicalDevice handle);

/* Gives the revision in which the device offers each of those extensions, or 0. */
tp_status tp_physical_extension_revisions(const tp_instance *instance, const tp_physical *physical,
                                          const char *const *names, size_t name_count, uint32_t *revisions);

/* Fails unless the device has that queue family. */
tp_status tp_physical_check_family(const tp_physical *physical, uint32_t family);

/* Lists the devices in the loader's order. The caller frees the list. Fails if there are none. */
tp_status tp_physicals_create(const tp_instance *instance, tp_physicals **list);

/* Returns NULL if no Vulkan 1.2 device with NVIDIA's driver has that UUID. */
const tp_physical *tp_physicals_find(const tp_physicals *list, const uint8_t uuid[VK_UUID_SIZE]);

/* The device of the highest rank among those that are fit or, if none is, among all. */
const tp_physical *tp_physicals_best(const tp_physicals *list);

/* features.c: sets physical->unfit. */
tp_status tp_physical_check_fit(const tp_instance *instance, tp_physical *physical);
