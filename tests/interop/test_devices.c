/* Choosing among devices and memory types that no test machine has, through the call tables. */
#include "rig.h"

#include <stdio.h>

typedef struct fake_device {
    VkPhysicalDeviceType type;
    VkDriverId driver;
    bool push_descriptors, formatless_writes;
    const char *boot_vga; /* that file's text in sysfs; NULL if there is no such file */
} fake_device;

static const VkDriverId NVK = (VkDriverId)24; /* newer than some headers */

/* All have one UUID, and NVIDIA's vendor id. */
static fake_device machine[4];
static uint32_t machine_count;

static VkResult enumerate_devices(VkInstance instance, uint32_t *count, VkPhysicalDevice *handles)
{
    for (*count = 0; *count < machine_count; ++*count)
        handles[*count] = (VkPhysicalDevice)&machine[*count];
    return VK_SUCCESS;
}

static void get_properties(VkPhysicalDevice handle, VkPhysicalDeviceProperties *properties)
{
    *properties = (VkPhysicalDeviceProperties){
        .apiVersion = VK_API_VERSION_1_2, .vendorID = 0x10de, .deviceType = ((fake_device *)handle)->type};
}

static void get_properties2(VkPhysicalDevice handle, VkPhysicalDeviceProperties2 *properties)
{
    for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext)
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
            ((VkPhysicalDeviceDriverProperties *)next)->driverID = ((fake_device *)handle)->driver;
        else if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)
            *(VkPhysicalDevicePCIBusInfoPropertiesEXT *)next = (VkPhysicalDevicePCIBusInfoPropertiesEXT){
                next->sType, next->pNext, 0xabcd, 0xe, 0x1f, (uint32_t)((fake_device *)handle - machine)};
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

FILE *__wrap_fopen(const char *path, const char *mode)
{
    char index;
    if (sscanf(path, "/sys/bus/pci/devices/abcd:0e:1f.%c/boot_vga", &index) != 1)
        return __real_fopen(path, mode);
    const char *text = machine[index - '0'].boot_vga;
    return text ? fmemopen((char *)text, strlen(text), "r") : NULL;
}

static void get_features(VkPhysicalDevice handle, VkPhysicalDeviceFeatures *features)
{
    features->shaderStorageImageWriteWithoutFormat = ((fake_device *)handle)->formatless_writes;
}

static void get_families(VkPhysicalDevice handle, uint32_t *count, VkQueueFamilyProperties *families)
{
    *count = 0;
}

static VkResult enumerate_extensions(VkPhysicalDevice handle, const char *layer, uint32_t *count,
                                     VkExtensionProperties *extensions)
{
    static const VkExtensionProperties all[] = {{VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 2},
                                                {VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME, 2}};
    *count = 1 + ((fake_device *)handle)->push_descriptors;
    if (extensions)
        memcpy(extensions, all, *count * sizeof *all);
    return VK_SUCCESS;
}

static tp_physicals *list_devices(uint32_t count)
{
    const tp_instance instance = {
        .vkEnumeratePhysicalDevices = enumerate_devices,
        .vkGetPhysicalDeviceProperties = get_properties,
        .vkGetPhysicalDeviceProperties2 = get_properties2,
        .vkGetPhysicalDeviceFeatures = get_features,
        .vkGetPhysicalDeviceQueueFamilyProperties = get_families,
        .vkEnumerateDeviceExtensionProperties = enumerate_extensions,
    };
    tp_physicals *list;
    machine_count = count;
    OK(tp_physicals_create(&instance, &list));
    return list;
}

static void a_device_that_cannot_paint_is_passed_over(void **state)
{
    machine[0] = (fake_device){VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, NVK, true, false};
    machine[1] = (fake_device){VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, NVK, false, true};
    machine[2] = (fake_device){VK_PHYSICAL_DEVICE_TYPE_CPU, VK_DRIVER_ID_MESA_LLVMPIPE, true, true};
    machine[3] = (fake_device){VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, NVK, true, true};
    for (uint32_t count = 2; count <= 4; count++) {
        tp_physicals *list = list_devices(count);
        assert_ptr_equal(tp_physicals_best(list), &list->devices[count - 1]);
        assert_string_equal(list->devices[0].unfit, "it lacks shaderStorageImageWriteWithoutFormat");
        assert_string_equal(list->devices[1].unfit, "it lacks VK_KHR_push_descriptor");
        free(list);
    }
}

static void cpu_tensors_leave_a_laptops_discrete_gpu_alone(void **state)
{
    const char *const integrated[] = {"1\n", "0\n", NULL}; /* in a laptop, and in two desktops */
    for (size_t i = 0; i < TP_COUNT(integrated); i++) {
        machine[0] = (fake_device){VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_DRIVER_ID_NVIDIA_PROPRIETARY, true, true};
        machine[1] =
            (fake_device){VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_DRIVER_ID_MESA_RADV, true, true, integrated[i]};
        tp_physicals *list = list_devices(2);
        assert_ptr_equal(tp_physicals_best(list), &list->devices[i == 0]);
        free(list);
    }
}

static void only_nvidias_own_driver_matches_a_cuda_device(void **state)
{
    machine[0] = (fake_device){VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, NVK, true, true};
    machine[1] = (fake_device){VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_DRIVER_ID_NVIDIA_PROPRIETARY, true, true};
    for (uint32_t count = 1; count <= 2; count++) {
        tp_physicals *list = list_devices(count);
        assert_ptr_equal(tp_physicals_find(list, list->devices[0].uuid), count == 2 ? &list->devices[1] : NULL);
        free(list);
    }
}

static int flushes, invalidations;

static VkResult count_flush(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges)
{
    flushes++;
    return VK_SUCCESS;
}

static VkResult count_invalidation(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges)
{
    invalidations++;
    return VK_SUCCESS;
}

static PFN_vkGetBufferMemoryRequirements real_requirements;
static PFN_vkAllocateMemory real_allocate;
static uint32_t real_type, asked_type;

static void allow_any_type(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs)
{
    real_requirements(device, buffer, needs);
    needs->memoryTypeBits = UINT32_MAX;
}

static VkResult note_type(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *allocator,
                          VkDeviceMemory *memory)
{
    VkMemoryAllocateInfo real = *info;
    asked_type = info->memoryTypeIndex;
    real.memoryTypeIndex = real_type;
    return real_allocate(device, &real, allocator, memory);
}

static void downloads_go_to_cached_memory_even_if_that_is_not_coherent(void **state)
{
    const VkMemoryPropertyFlags coherent = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    tp_context *own;
    OK(tp_context_create_for_cpu(NULL, &own));
    tp_gpu *gpu = own->gpu;
    assert_true(tp_gpu_find_memory_type(gpu, UINT32_MAX, coherent | cached, &real_type));
    real_requirements = gpu->vk.vkGetBufferMemoryRequirements;
    real_allocate = gpu->vk.vkAllocateMemory;
    gpu->vk.vkGetBufferMemoryRequirements = allow_any_type;
    gpu->vk.vkAllocateMemory = note_type;
    gpu->vk.vkFlushMappedMemoryRanges = count_flush;
    gpu->vk.vkInvalidateMappedMemoryRanges = count_invalidation;
    gpu->memory.memoryTypes[0] = (VkMemoryType){coherent};
    gpu->memory.memoryTypes[1] = (VkMemoryType){cached};
    gpu->memory.memoryTypes[2] = (VkMemoryType){coherent | cached};
    for (uint32_t best = 0; best < 3; best++) {
        tp_gpu_buffer download = {0}, upload = {0};
        gpu->memory.memoryTypeCount = best + 1;
        flushes = invalidations = 0;
        OK(tp_gpu_download_reserve(gpu, &download, 100));
        assert_int_equal(asked_type, best);
        OK(tp_gpu_download_invalidate(gpu, &download));
        assert_true(flushes == (best == 1) && invalidations == (best == 1));
        OK(tp_gpu_upload_reserve(gpu, &upload, 100));
        assert_int_equal(asked_type, best == 1 ? 0 : best);
        tp_gpu_buffer_finish(gpu, &download);
        tp_gpu_buffer_finish(gpu, &upload);
    }
    tp_context_destroy(own);
}

int test_devices(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_device_that_cannot_paint_is_passed_over),
                                       cmocka_unit_test(cpu_tensors_leave_a_laptops_discrete_gpu_alone),
                                       cmocka_unit_test(only_nvidias_own_driver_matches_a_cuda_device),
                                       cmocka_unit_test(downloads_go_to_cached_memory_even_if_that_is_not_coherent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
