/* The instance and the device, and their adoption by tensorpane. */
#include "host.h"

#include <stdio.h>
#include <stdlib.h>

void host_fail(const char *call, const char *(*why)(void))
{
    fprintf(stderr, "%s failed%s%s\n", call, why ? ": " : "", why ? why() : "");
    exit(1);
}

static void create_instance(host *vk, const host_desc *desc)
{
#ifdef HOST_USES_VOLK
    VK_CHECK(volkInitialize());
#endif
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &(VkApplicationInfo){VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2},
        .enabledExtensionCount = desc->window_extension_count,
        .ppEnabledExtensionNames = desc->window_extensions,
    };
    VK_CHECK(vkCreateInstance(&info, NULL, &vk->instance));
#ifdef HOST_USES_VOLK
    volkLoadInstance(vk->instance);
#endif
}

/* CPU tensors share linear images, which a software device can draw into and many GPUs cannot. */
static VkPhysicalDevice find_software_device(const host *vk)
{
    VkPhysicalDevice all[16];
    uint32_t count = COUNT(all);
    VK_CHECK(vkEnumeratePhysicalDevices(vk->instance, &count, all));
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(all[i], &properties);
        if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU)
            return all[i];
    }
    return VK_NULL_HANDLE;
}

/* Step 1: ask which physical device to use, and what to enable on it. */
static tp_vk_requirements get_requirements(const host *vk, const host_desc *desc)
{
    tp_context_desc wanted = {.struct_size = sizeof wanted, .device = desc->tensors, .flags = desc->flags};
    tp_vk_requirements needs = {.struct_size = sizeof needs};
    CHECK(tp_vk_get_requirements(vk->instance, vkGetInstanceProcAddr, VK_NULL_HANDLE, &wanted, &needs));
    if (needs.tensors == TP_DEVICE_CPU)
        CHECK(tp_vk_get_requirements(vk->instance, vkGetInstanceProcAddr, find_software_device(vk), &wanted, &needs));
    return needs;
}

/* The first family whose kinds of work include `has` and none of `lacks`. Returns its number of queues. */
static uint32_t find_family(const host *vk, VkQueueFlags has, VkQueueFlags lacks, uint32_t *family)
{
    VkQueueFamilyProperties families[16];
    uint32_t count = COUNT(families);
    vkGetPhysicalDeviceQueueFamilyProperties(vk->physical, &count, families);
    for (*family = 0; *family < count; ++*family)
        if ((families[*family].queueFlags & (has | lacks)) == has)
            return families[*family].queueCount;
    return 0;
}

static void init_queue(host *vk, host_queue *queue, uint32_t family, uint32_t index)
{
    queue->family = family;
    vkGetDeviceQueue(vk->device, family, index, &queue->handle);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = queue->family};
    VK_CHECK(vkCreateCommandPool(vk->device, &pool, NULL, &queue->pool));
    host_keep(vk, VK_OBJECT_TYPE_COMMAND_POOL, queue->pool);
    VkCommandBufferAllocateInfo cmds = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = queue->pool,
                                        .commandBufferCount = HOST_IN_FLIGHT};
    VK_CHECK(vkAllocateCommandBuffers(vk->device, &cmds, queue->cmds));
    for (int i = 0; i < HOST_IN_FLIGHT; i++) {
        VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, .flags = VK_FENCE_CREATE_SIGNALED_BIT};
        VK_CHECK(vkCreateFence(vk->device, &fence, NULL, &queue->fences[i]));
        host_keep(vk, VK_OBJECT_TYPE_FENCE, queue->fences[i]);
    }
}

/* Step 3: lend it the device. */
static tp_status adopt(host *vk, const host_desc *desc, const VkDeviceCreateInfo *device_info)
{
    tp_adopt_desc adoption = {
        .struct_size = sizeof adoption,
        .tensors = vk->tensors,
        .get_proc = vkGetInstanceProcAddr,
        .instance = vk->instance,
        .physical_device = vk->physical,
        .device = vk->device,
        .device_info = device_info,
        .queue = vk->graphics.handle,
        .queue_family = vk->graphics.family,
        .transfer_queue = vk->transfer.handle,
        .transfer_queue_family = vk->transfer.family,
        .lock_queue = desc->lock_queue,
        .unlock_queue = desc->unlock_queue,
        .user = desc->user,
    };
    if (desc->edit_adoption)
        desc->edit_adoption(&adoption);
    tp_status status = tp_context_adopt(&adoption, &vk->context);
    vk->can_launch = status == TP_OK && vk->tensors == TP_DEVICE_CUDA && tp_context_check_launch(vk->context) == TP_OK;
    return status;
}

tp_status host_init(host *vk, const host_desc *desc)
{
    *vk = (host){0};
    create_instance(vk, desc);
    tp_vk_requirements needs = get_requirements(vk, desc);
    vk->physical = needs.physical_device;
    vk->tensors = needs.tensors;

    /* Step 2: make the device, with that and with what we need ourselves. */
    if (desc->window_extensions)
        needs.extensions[needs.extension_count++] = VK_KHR_SWAPCHAIN_EXTENSION_NAME;

    const VkQueueFlags kinds[] = {VK_QUEUE_GRAPHICS_BIT, VK_QUEUE_COMPUTE_BIT, VK_QUEUE_TRANSFER_BIT};
    host_queue *all[] = {&vk->graphics, &vk->compute, &vk->transfer}, *found[COUNT(all)];
    VkDeviceQueueCreateInfo queues[COUNT(all)];
    const float priorities[] = {1, 1};
    uint32_t queue_count = 0;
    for (uint32_t i = 0, family, count; i < COUNT(all); i++)
        if ((count = find_family(vk, kinds[i], kinds[i] - 1, &family))) {
            found[queue_count] = all[i];
            queues[queue_count++] = (VkDeviceQueueCreateInfo){
                VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = family,
                .queueCount = all[i] == &vk->compute && count > 1 ? 2 : 1, .pQueuePriorities = priorities};
        }

    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &needs.features12,
        .queueCreateInfoCount = queue_count,
        .pQueueCreateInfos = queues,
        .enabledExtensionCount = needs.extension_count,
        .ppEnabledExtensionNames = needs.extensions,
        .pEnabledFeatures = &needs.features,
    };
    if (desc->edit_device)
        desc->edit_device(&info);
    VK_CHECK(vkCreateDevice(vk->physical, &info, NULL, &vk->device));
    for (uint32_t i = 0; i < queue_count; i++)
        for (uint32_t index = 0; index < queues[i].queueCount; index++)
            init_queue(vk, index ? &vk->second_compute : found[i], queues[i].queueFamilyIndex, index);
    vk->push_descriptors = (PFN_vkCmdPushDescriptorSetKHR)vkGetDeviceProcAddr(vk->device, "vkCmdPushDescriptorSetKHR");
    return adopt(vk, desc, &info);
}

void host_keep(host *vk, VkObjectType type, void *handle)
{
    host_check(vk->object_count < HOST_MOST_OBJECTS, "keeping one more object", NULL);
    vk->objects[vk->object_count].type = type;
    vk->objects[vk->object_count++].handle = handle;
}

void host_destroy_from(host *vk, uint32_t object_count)
{
    vkDeviceWaitIdle(vk->device);
    while (vk->object_count > object_count) {
        void *handle = vk->objects[--vk->object_count].handle;
        switch (vk->objects[vk->object_count].type) {
        case VK_OBJECT_TYPE_BUFFER: vkDestroyBuffer(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_COMMAND_POOL: vkDestroyCommandPool(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT: vkDestroyDescriptorSetLayout(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_DEVICE_MEMORY: vkFreeMemory(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_FENCE: vkDestroyFence(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_FRAMEBUFFER: vkDestroyFramebuffer(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_IMAGE: vkDestroyImage(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_IMAGE_VIEW: vkDestroyImageView(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_PIPELINE: vkDestroyPipeline(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_PIPELINE_LAYOUT: vkDestroyPipelineLayout(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_RENDER_PASS: vkDestroyRenderPass(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_SAMPLER: vkDestroySampler(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_SEMAPHORE: vkDestroySemaphore(vk->device, handle, NULL); break;
        case VK_OBJECT_TYPE_SHADER_MODULE: vkDestroyShaderModule(vk->device, handle, NULL); break;
        default: host_check(false, "destroying an unknown kind of object", NULL);
        }
    }
}

void host_finish(host *vk)
{
    tp_context_destroy(vk->context);
    host_destroy_from(vk, 0);
    vkDestroyDevice(vk->device, NULL);
    vkDestroyInstance(vk->instance, NULL);
}
