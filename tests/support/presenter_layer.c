/* A Vulkan layer that stands in for a driver's presentation, so that a GPU which cannot present runs the direct route.
 * Its swapchain's images are plain ones, and a present copies one to the X window. It lies under the validation layer,
 * which takes it for the driver. It reports out-of-date and suboptimal images far more often than a driver does. */
#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>
#include <vulkan/vulkan_core.h>
#include <xcb/xcb.h>

#include <vulkan/vulkan_xcb.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define MUST(call) ((call) == VK_SUCCESS ? (void)0 : (fprintf(stderr, "the stand-in failed: %s\n", #call), abort()))
#define NEXT(device, name) ((PFN_##name)next_device_call(device, #name))
#define CALL(device, name, ...) NEXT(device, name)(device, __VA_ARGS__)

enum { IMAGES = 3, STALE_ACQUIRE = 7, STALE_PRESENT = 11, SUBOPTIMAL_PRESENT = 13 };
static const VkSurfaceFormatKHR FORMAT = {VK_FORMAT_B8G8R8A8_UNORM, VK_COLOR_SPACE_SRGB_NONLINEAR_KHR};

/* Tests read these. */
EXPORT _Atomic unsigned swapchains_created, images_acquired, images_presented;

/* The loader's own, which are the same for every instance and device. */
static PFN_vkGetInstanceProcAddr next_instance_call;
static PFN_vkGetDeviceProcAddr next_device_call;
static struct {
    PFN_vkCreateDevice vkCreateDevice;
    PFN_vkCreateXcbSurfaceKHR vkCreateXcbSurfaceKHR;
    PFN_vkGetPhysicalDeviceMemoryProperties vkGetPhysicalDeviceMemoryProperties;
} next;

/* A viewer has one device that presents, with one queue. The tests open one viewer at a time. */
static struct {
    VkDevice device;
    VkQueue queue;
    uint32_t family;
    VkPhysicalDeviceMemoryProperties memory;
} presenter;

static struct {
    xcb_connection_t *connection;
    xcb_window_t window;
} surface;

/* An acquire submits too, and its caller holds no queue's lock. */
static pthread_mutex_t queue_mutex = PTHREAD_MUTEX_INITIALIZER;

typedef struct swapchain {
    VkExtent2D size;
    uint32_t next;
    VkImage images[IMAGES];
    VkBuffer buffer;
    VkDeviceMemory memories[IMAGES + 1]; /* the last is the buffer's */
    void *pixels;
    VkCommandPool pool;
    VkCommandBuffer cmd;
    VkFence copied;
} swapchain;

/* The surface ------------------------------------------------------------------------------------------------------ */

static VkResult create_surface(VkInstance instance, const VkXcbSurfaceCreateInfoKHR *info,
                               const VkAllocationCallbacks *callbacks, VkSurfaceKHR *made)
{
    surface.connection = info->connection;
    surface.window = info->window;
    return next.vkCreateXcbSurfaceKHR(instance, info, callbacks, made);
}

/* All zero once the window has gone. */
static xcb_get_geometry_reply_t geometry(void)
{
    xcb_get_geometry_cookie_t asked = xcb_get_geometry(surface.connection, surface.window);
    xcb_get_geometry_reply_t *reply = xcb_get_geometry_reply(surface.connection, asked, NULL), copy = {0};
    if (reply)
        copy = *reply;
    free(reply);
    return copy;
}

static VkResult give_list(const void *items, uint32_t item_count, size_t item_bytes, uint32_t *count, void *list)
{
    if (!list || *count > item_count)
        *count = item_count;
    if (list)
        memcpy(list, items, *count * item_bytes);
    return *count < item_count ? VK_INCOMPLETE : VK_SUCCESS;
}

static VkResult get_support(VkPhysicalDevice physical, uint32_t family, VkSurfaceKHR handle, VkBool32 *supported)
{
    *supported = VK_TRUE;
    return VK_SUCCESS;
}

static VkResult get_formats(VkPhysicalDevice physical, VkSurfaceKHR handle, uint32_t *count, VkSurfaceFormatKHR *list)
{
    return give_list(&FORMAT, 1, sizeof FORMAT, count, list);
}

static VkResult get_modes(VkPhysicalDevice physical, VkSurfaceKHR handle, uint32_t *count, VkPresentModeKHR *list)
{
    return give_list(&(VkPresentModeKHR){VK_PRESENT_MODE_FIFO_KHR}, 1, sizeof *list, count, list);
}

static VkResult get_capabilities(VkPhysicalDevice physical, VkSurfaceKHR handle, VkSurfaceCapabilitiesKHR *out)
{
    xcb_get_geometry_reply_t window = geometry();
    *out = (VkSurfaceCapabilitiesKHR){
        .minImageCount = IMAGES,
        .maxImageCount = IMAGES,
        .currentExtent = {window.width, window.height},
        .minImageExtent = {1, 1},
        .maxImageExtent = {UINT16_MAX, UINT16_MAX},
        .maxImageArrayLayers = 1,
        .supportedTransforms = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
        .currentTransform = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
        .supportedCompositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
        .supportedUsageFlags = VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
    };
    return window.depth ? VK_SUCCESS : VK_ERROR_SURFACE_LOST_KHR;
}

/* The validation layer asks this way. */
static VkResult get_capabilities_2(VkPhysicalDevice physical, const VkPhysicalDeviceSurfaceInfo2KHR *info,
                                   VkSurfaceCapabilities2KHR *out)
{
    return get_capabilities(physical, info->surface, &out->surfaceCapabilities);
}

/* The swapchain ---------------------------------------------------------------------------------------------------- */

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags)
{
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           (presenter.memory.memoryTypes[info.memoryTypeIndex].propertyFlags & flags) != flags)
        info.memoryTypeIndex++;
    VkDeviceMemory memory;
    MUST(CALL(presenter.device, vkAllocateMemory, &info, NULL, &memory));
    return memory;
}

static VkResult create_swapchain(VkDevice device, const VkSwapchainCreateInfoKHR *info,
                                 const VkAllocationCallbacks *callbacks, VkSwapchainKHR *made)
{
    swapchain *self = calloc(1, sizeof *self);
    if (!self)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    self->size = info->imageExtent;
    VkMemoryRequirements needs;
    const VkImageCreateInfo image = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = info->imageFormat,
        .extent = {self->size.width, self->size.height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = info->imageUsage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT,
    };
    for (int i = 0; i < IMAGES; i++) {
        MUST(CALL(device, vkCreateImage, &image, NULL, &self->images[i]));
        CALL(device, vkGetImageMemoryRequirements, self->images[i], &needs);
        self->memories[i] = allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
        MUST(CALL(device, vkBindImageMemory, self->images[i], self->memories[i], 0));
    }

    const VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = (VkDeviceSize)4 * self->size.width * self->size.height,
                                       .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    MUST(CALL(device, vkCreateBuffer, &buffer, NULL, &self->buffer));
    CALL(device, vkGetBufferMemoryRequirements, self->buffer, &needs);
    self->memories[IMAGES] = allocate(needs, VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    MUST(CALL(device, vkBindBufferMemory, self->buffer, self->memories[IMAGES], 0));
    MUST(CALL(device, vkMapMemory, self->memories[IMAGES], 0, VK_WHOLE_SIZE, 0, &self->pixels));

    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = presenter.family};
    MUST(CALL(device, vkCreateCommandPool, &pool, NULL, &self->pool));
    const VkCommandBufferAllocateInfo cmd = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = self->pool,
                                             .commandBufferCount = 1};
    MUST(CALL(device, vkAllocateCommandBuffers, &cmd, &self->cmd));
    *(void **)self->cmd = *(void **)device; /* the loader's dispatch table */
    MUST(CALL(device, vkCreateFence, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &self->copied));
    swapchains_created++;
    *made = (VkSwapchainKHR)self;
    return VK_SUCCESS;
}

static void destroy_swapchain(VkDevice device, VkSwapchainKHR handle, const VkAllocationCallbacks *callbacks)
{
    swapchain *self = (swapchain *)handle;
    CALL(device, vkDestroyFence, self->copied, NULL);
    CALL(device, vkDestroyCommandPool, self->pool, NULL);
    CALL(device, vkDestroyBuffer, self->buffer, NULL);
    for (int i = 0; i < IMAGES; i++)
        CALL(device, vkDestroyImage, self->images[i], NULL);
    for (int i = 0; i <= IMAGES; i++)
        CALL(device, vkFreeMemory, self->memories[i], NULL);
    free(self);
}

static VkResult get_images(VkDevice device, VkSwapchainKHR handle, uint32_t *count, VkImage *list)
{
    return give_list(((swapchain *)handle)->images, IMAGES, sizeof(VkImage), count, list);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence)
{
    pthread_mutex_lock(&queue_mutex);
    VkResult result = NEXT(presenter.device, vkQueueSubmit)(queue, count, infos, fence);
    pthread_mutex_unlock(&queue_mutex);
    return result;
}

static bool fits(const swapchain *self, xcb_get_geometry_reply_t window)
{
    return window.width == self->size.width && window.height == self->size.height;
}

static VkResult acquire(VkDevice device, VkSwapchainKHR handle, uint64_t timeout, VkSemaphore semaphore, VkFence fence,
                        uint32_t *index)
{
    swapchain *self = (swapchain *)handle;
    if (++images_acquired % STALE_ACQUIRE == 0 || !fits(self, geometry()))
        return VK_ERROR_OUT_OF_DATE_KHR;
    *index = self->next++ % IMAGES;
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .signalSemaphoreCount = 1,
                               .pSignalSemaphores = &semaphore};
    return submit(presenter.queue, 1, &info, fence);
}

static void download(swapchain *self, VkQueue queue, const VkPresentInfoKHR *present)
{
    VkDevice device = presenter.device;
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkImageMemoryBarrier readable = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
        .oldLayout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .image = self->images[*present->pImageIndices],
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    const VkBufferImageCopy whole = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                     .imageExtent = {self->size.width, self->size.height, 1}};
    const VkMemoryBarrier visible = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    MUST(NEXT(device, vkBeginCommandBuffer)(self->cmd, &begin));
    NEXT(device, vkCmdPipelineBarrier)(self->cmd, all, all, 0, 0, NULL, 0, NULL, 1, &readable);
    NEXT(device, vkCmdCopyImageToBuffer)(self->cmd, readable.image, readable.newLayout, self->buffer, 1, &whole);
    NEXT(device, vkCmdPipelineBarrier)(self->cmd, all, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &visible, 0, NULL, 0, NULL);
    MUST(NEXT(device, vkEndCommandBuffer)(self->cmd));
    const VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .waitSemaphoreCount = 1,
        .pWaitSemaphores = present->pWaitSemaphores,
        .pWaitDstStageMask = &all,
        .commandBufferCount = 1,
        .pCommandBuffers = &self->cmd,
    };
    MUST(submit(queue, 1, &info, self->copied));
    MUST(CALL(device, vkWaitForFences, 1, &self->copied, VK_TRUE, UINT64_MAX));
    MUST(CALL(device, vkResetFences, 1, &self->copied));
}

/* An out-of-date present still waits for its semaphore, and shows nothing. */
static VkResult present(VkQueue queue, const VkPresentInfoKHR *info)
{
    swapchain *self = (swapchain *)*info->pSwapchains;
    download(self, queue, info);
    xcb_get_geometry_reply_t window = geometry();
    unsigned number = ++images_presented;
    if (number % STALE_PRESENT == 0 || !fits(self, window))
        return VK_ERROR_OUT_OF_DATE_KHR;
    xcb_gcontext_t gc = xcb_generate_id(surface.connection);
    xcb_create_gc(surface.connection, gc, surface.window, 0, NULL);
    xcb_put_image(surface.connection, XCB_IMAGE_FORMAT_Z_PIXMAP, surface.window, gc, window.width, window.height, 0, 0,
                  0, window.depth, 4u * window.width * window.height, self->pixels);
    xcb_free_gc(surface.connection, gc);
    xcb_flush(surface.connection);
    return number % SUBOPTIMAL_PRESENT ? VK_SUCCESS : VK_SUBOPTIMAL_KHR;
}

/* The loader's interface ------------------------------------------------------------------------------------------- */

/* The struct by which the loader tells of the next layer. Instances' and devices' begin alike. */
static void *find_link(const void *chain, VkStructureType type)
{
    const VkLayerInstanceCreateInfo *each = chain;
    while (each->sType != type || each->function != VK_LAYER_LINK_INFO)
        each = each->pNext;
    return (void *)each;
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *callbacks,
                                VkInstance *made)
{
    VkLayerInstanceCreateInfo *link = find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_instance_call = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)next_instance_call(NULL, "vkCreateInstance"))(info, callbacks, made);
    if (result != VK_SUCCESS)
        return result;
        /* Asked later, the loader would answer with the top layer's calls. */
#define KEEP(name) next.name = (PFN_##name)next_instance_call(*made, #name)
    KEEP(vkCreateDevice);
    KEEP(vkCreateXcbSurfaceKHR);
    KEEP(vkGetPhysicalDeviceMemoryProperties);
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *callbacks, VkDevice *made)
{
    VkLayerDeviceCreateInfo *link = find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_device_call = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = next.vkCreateDevice(physical, info, callbacks, made);
    for (uint32_t i = 0; i < info->enabledExtensionCount && result == VK_SUCCESS; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], VK_KHR_SWAPCHAIN_EXTENSION_NAME) == 0) {
            presenter.device = *made;
            presenter.family = info->pQueueCreateInfos->queueFamilyIndex;
            CALL(*made, vkGetDeviceQueue, presenter.family, 0, &presenter.queue);
            next.vkGetPhysicalDeviceMemoryProperties(physical, &presenter.memory);
        }
    return result;
}

#define OFFER(name, function)                                                                                          \
    if (strcmp(wanted, #name) == 0)                                                                                    \
        return (PFN_vkVoidFunction)(PFN_##name)                                                                        \
        {                                                                                                              \
            function                                                                                                   \
        }

static PFN_vkVoidFunction device_call(VkDevice device, const char *wanted)
{
    OFFER(vkGetDeviceProcAddr, device_call);
    if (device == presenter.device) {
        OFFER(vkCreateSwapchainKHR, create_swapchain);
        OFFER(vkDestroySwapchainKHR, destroy_swapchain);
        OFFER(vkGetSwapchainImagesKHR, get_images);
        OFFER(vkAcquireNextImageKHR, acquire);
        OFFER(vkQueuePresentKHR, present);
        OFFER(vkQueueSubmit, submit);
    }
    return next_device_call(device, wanted);
}

static PFN_vkVoidFunction instance_call(VkInstance instance, const char *wanted)
{
    OFFER(vkGetInstanceProcAddr, instance_call);
    OFFER(vkCreateInstance, create_instance);
    OFFER(vkCreateDevice, create_device);
    OFFER(vkCreateXcbSurfaceKHR, create_surface);
    OFFER(vkGetPhysicalDeviceSurfaceSupportKHR, get_support);
    OFFER(vkGetPhysicalDeviceSurfaceFormatsKHR, get_formats);
    OFFER(vkGetPhysicalDeviceSurfacePresentModesKHR, get_modes);
    OFFER(vkGetPhysicalDeviceSurfaceCapabilitiesKHR, get_capabilities);
    OFFER(vkGetPhysicalDeviceSurfaceCapabilities2KHR, get_capabilities_2);
    return next_instance_call(instance, wanted);
}

EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = instance_call;
    pVersionStruct->pfnGetDeviceProcAddr = device_call;
    return VK_SUCCESS;
}
