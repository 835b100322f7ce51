#include "interop/vulkan/instance.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Guards volk's globals, which are private to this library and are used only to fill in tables. */
TP_GLOBAL_MUTEX(volk_mutex);

static const char *result_name(VkResult result)
{
#define NAME(code)                                                                                                     \
    case code: return #code
    switch (result) {
        NAME(VK_ERROR_OUT_OF_HOST_MEMORY);
        NAME(VK_ERROR_OUT_OF_DEVICE_MEMORY);
        NAME(VK_ERROR_INITIALIZATION_FAILED);
        NAME(VK_ERROR_DEVICE_LOST);
        NAME(VK_ERROR_MEMORY_MAP_FAILED);
        NAME(VK_ERROR_LAYER_NOT_PRESENT);
        NAME(VK_ERROR_EXTENSION_NOT_PRESENT);
        NAME(VK_ERROR_FEATURE_NOT_PRESENT);
        NAME(VK_ERROR_INCOMPATIBLE_DRIVER);
        NAME(VK_ERROR_TOO_MANY_OBJECTS);
        NAME(VK_ERROR_FORMAT_NOT_SUPPORTED);
        NAME(VK_ERROR_UNKNOWN);
        NAME(VK_ERROR_INVALID_EXTERNAL_HANDLE);
        NAME(VK_ERROR_SURFACE_LOST_KHR);
        NAME(VK_ERROR_NATIVE_WINDOW_IN_USE_KHR);
        NAME(VK_ERROR_OUT_OF_DATE_KHR);
    default: return "an uncommon error";
    }
}

tp_status tp_vk_check(VkResult result, const char *call)
{
    if (result >= VK_SUCCESS)
        return TP_OK;
    bool memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
    return tp_fail(memory                           ? TP_ERROR_MEMORY
                   : result == VK_ERROR_DEVICE_LOST ? TP_ERROR_LOST
                                                    : TP_ERROR_DRIVER,
                   "%s failed with %s (%d)", call, result_name(result), (int)result);
}

tp_status tp_loader_open(PFN_vkGetInstanceProcAddr *get_proc)
{
    static PFN_vkGetInstanceProcAddr system_get_proc;
    pthread_mutex_lock(&volk_mutex);
    if (!system_get_proc && volkInitialize() == VK_SUCCESS)
        system_get_proc = vkGetInstanceProcAddr;
    *get_proc = system_get_proc;
    pthread_mutex_unlock(&volk_mutex);
    return *get_proc ? TP_OK : tp_fail(TP_ERROR_UNSUPPORTED, "the Vulkan loader, libvulkan.so.1, cannot be opened");
}

/* Returns with volk_mutex held. */
static void load_globals(const tp_instance *instance)
{
    pthread_mutex_lock(&volk_mutex);
    volkInitializeCustom(instance->get_proc);
    volkLoadInstanceOnly(instance->handle);
}

tp_status tp_instance_borrow(tp_instance *instance, VkInstance handle, PFN_vkGetInstanceProcAddr get_proc)
{
    *instance = (tp_instance){.handle = handle, .get_proc = get_proc};
    load_globals(instance);
#define KEEP(name) instance->name = name;
    TP_INSTANCE_CALLS(KEEP)
    pthread_mutex_unlock(&volk_mutex);
    if (!instance->vkGetPhysicalDeviceProperties2)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the Vulkan instance is too old; set its apiVersion to 1.2 or later");
    return TP_OK;
}

void tp_instance_load_device(const tp_instance *instance, VkDevice device, struct VolkDeviceTable *table)
{
    load_globals(instance);
    volkLoadDeviceTable(table, device);
    pthread_mutex_unlock(&volk_mutex);
}

static tp_status no_driver(void)
{
    return tp_fail(TP_ERROR_UNSUPPORTED, "the Vulkan loader found no driver with a device");
}

/* The loader unloads a driver with its last instance. NVIDIA's takes static thread-local storage each time that it is
 * loaded, and after some 30 times there is none left. Its manifest names one of these two libraries. */
static void keep_nvidia_loaded(void)
{
    static const char *const names[] = {"libGLX_nvidia.so.0", "libEGL_nvidia.so.0"};
    for (size_t i = 0; i < TP_COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        if (library)
            dlclose(library);
    }
}

tp_status tp_instance_init(tp_instance *instance, const char *const *extensions, uint32_t extension_count)
{
    *instance = (tp_instance){0};
    PFN_vkGetInstanceProcAddr get_proc;
    TP_TRY(tp_loader_open(&get_proc));
    /* The loader itself provides debug utils. A window needs two extensions. */
    const char *names[8] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME};
    uint32_t name_count = 1;
    for (uint32_t i = 0; i < extension_count && name_count < TP_COUNT(names); i++)
        names[name_count++] = extensions[i];
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &(VkApplicationInfo){.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                                 .pEngineName = "tensorpane",
                                                 .apiVersion = VK_API_VERSION_1_2},
        .enabledExtensionCount = name_count,
        .ppEnabledExtensionNames = names,
    };
    VkInstance handle;
    VkResult result = ((PFN_vkCreateInstance)get_proc(NULL, "vkCreateInstance"))(&info, NULL, &handle);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        return no_driver();
    TP_TRY(tp_vk_check(result, "vkCreateInstance"));
    keep_nvidia_loaded();
    tp_status status = tp_instance_borrow(instance, handle, get_proc);
    instance->owned = true;
    if (status != TP_OK)
        tp_instance_finish(instance);
    return status;
}

void tp_instance_finish(tp_instance *instance)
{
    if (instance->owned)
        instance->vkDestroyInstance(instance->handle, NULL);
    *instance = (tp_instance){0};
}

tp_status tp_physical_extension_revisions(const tp_instance *instance, const tp_physical *physical,
                                          const char *const *names, size_t name_count, uint32_t *revisions)
{
    PFN_vkEnumerateDeviceExtensionProperties enumerate = instance->vkEnumerateDeviceExtensionProperties;
    uint32_t count = 0;
    TP_TRY(tp_vk_check(enumerate(physical->handle, NULL, &count, NULL), "vkEnumerateDeviceExtensionProperties"));
    VkExtensionProperties *offered = tp_alloc((count + 1) * sizeof *offered);
    if (!offered)
        return TP_ERROR_MEMORY;
    VkResult result = enumerate(physical->handle, NULL, &count, offered);
    for (size_t n = 0; n < name_count; n++) {
        revisions[n] = 0;
        for (uint32_t i = 0; i < count; i++)
            if (strcmp(offered[i].extensionName, names[n]) == 0)
                revisions[n] = offered[i].specVersion;
    }
    free(offered);
    return tp_vk_check(result, "vkEnumerateDeviceExtensionProperties");
}

/* Whether the firmware chose that GPU for the screen. */
static bool drives_the_screen(const tp_instance *instance, const tp_physical *physical)
{
    VkPhysicalDevicePCIBusInfoPropertiesEXT pci = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &pci};
    const char *extension = VK_EXT_PCI_BUS_INFO_EXTENSION_NAME;
    uint32_t revision;
    if (tp_physical_extension_revisions(instance, physical, &extension, 1, &revision) != TP_OK || !revision)
        return false;
    instance->vkGetPhysicalDeviceProperties2(physical->handle, &all);
    char path[96];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%04x:%02x:%02x.%x/boot_vga", pci.pciDomain, pci.pciBus,
             pci.pciDevice, pci.pciFunction);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool drives = fgetc(file) == '1';
    fclose(file);
    return drives;
}

/* Where the integrated GPU has the screen, as in a hybrid laptop, the discrete one sleeps unless a device is open. */
static int rank(const tp_instance *instance, const tp_physical *physical, const VkPhysicalDeviceProperties *properties)
{
    if (properties->apiVersion < VK_API_VERSION_1_2)
        return 0;
    switch (properties->deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return drives_the_screen(instance, physical) ? 4 : 2;
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return 2;
    default: return 1;
    }
}

void tp_physical_init(tp_physical *physical, const tp_instance *instance, VkPhysicalDevice handle)
{
    VkPhysicalDeviceDriverProperties driver = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &ids};
    instance->vkGetPhysicalDeviceProperties(handle, &all.properties);
    ids.pNext = all.properties.apiVersion >= VK_API_VERSION_1_2 ? &driver : NULL;
    if (all.properties.apiVersion >= VK_API_VERSION_1_1)
        instance->vkGetPhysicalDeviceProperties2(handle, &all);
    *physical = (tp_physical){
        .handle = handle,
        .driver_id = driver.driverID,
        .driver_version = all.properties.driverVersion,
        .software = all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
        .discrete = all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
        .family_count = TP_MAX_FAMILIES,
    };
    physical->rank = rank(instance, physical, &all.properties);
    memcpy(physical->name, all.properties.deviceName, sizeof physical->name);
    snprintf(physical->driver, sizeof physical->driver, "%s %s", driver.driverName, driver.driverInfo);
    memcpy(physical->uuid, ids.deviceUUID, sizeof physical->uuid);
    memcpy(physical->driver_uuid, ids.driverUUID, sizeof physical->driver_uuid);
    instance->vkGetPhysicalDeviceQueueFamilyProperties(handle, &physical->family_count, physical->families);
}

tp_status tp_physical_check_family(const tp_physical *physical, uint32_t family)
{
    if (family >= physical->family_count)
        return tp_fail(TP_ERROR_INVALID, "there is no queue family %u; %s has %u", family, physical->name,
                       physical->family_count);
    return TP_OK;
}

tp_status tp_physicals_create(const tp_instance *instance, tp_physicals **list)
{
    *list = NULL;
    VkPhysicalDevice handles[TP_MAX_PHYSICAL];
    uint32_t count = TP_MAX_PHYSICAL;
    VkResult result = instance->vkEnumeratePhysicalDevices(instance->handle, &count, handles);
    if (result == VK_ERROR_INITIALIZATION_FAILED || count == 0)
        return no_driver();
    TP_TRY(tp_vk_check(result, "vkEnumeratePhysicalDevices"));
    if (!(*list = tp_alloc(sizeof **list)))
        return TP_ERROR_MEMORY;
    (*list)->count = count;
    tp_status status = TP_OK;
    for (uint32_t i = 0; i < count && status == TP_OK; i++) {
        tp_physical_init(&(*list)->devices[i], instance, handles[i]);
        status = tp_physical_check_fit(instance, &(*list)->devices[i]);
    }
    if (status != TP_OK) {
        free(*list);
        *list = NULL;
    }
    return status;
}

const tp_physical *tp_physicals_find(const tp_physicals *list, const uint8_t uuid[VK_UUID_SIZE])
{
    for (uint32_t i = 0; i < list->count; i++)
        if (tp_physical_is_nvidia(&list->devices[i]) && memcmp(list->devices[i].uuid, uuid, VK_UUID_SIZE) == 0)
            return &list->devices[i];
    return NULL;
}

const tp_physical *tp_physicals_best(const tp_physicals *list)
{
    const tp_physical *best = list->devices;
    for (const tp_physical *each = best + 1; each < list->devices + list->count; each++)
        if (!each->unfit == !best->unfit ? each->rank > best->rank : !each->unfit)
            best = each;
    return best;
}
