#include "viewer/output/swapchain.h"

#include <string.h>

static const uint64_t ACQUIRE_TIMEOUT_NS = 50000000;

static tp_status create_semaphore(tp_gpu *gpu, VkSemaphore *semaphore)
{
    VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    return TP_VK(gpu, vkCreateSemaphore, &info, NULL, semaphore);
}

tp_status tp_swapchain_init(tp_swapchain *swapchain, tp_gpu *gpu, const tp_display *display)
{
    *swapchain = (tp_swapchain){
        .gpu = gpu,
        .display = display,
        .format = tp_display_format(display, gpu->physical.handle),
        .stale = true,
    };
    if (swapchain->format.format == VK_FORMAT_UNDEFINED)
        return tp_fail(TP_ERROR_DRIVER, "%s no longer offers a format for the window", gpu->physical.name);
    TP_TRY(tp_recorder_init(gpu, &swapchain->recorder, gpu->work));
    return create_semaphore(gpu, &swapchain->acquired);
}

static void retire(tp_swapchain *swapchain)
{
    tp_gpu *gpu = swapchain->gpu;
    if (!swapchain->handle)
        return;
    /* Core Vulkan has no other way to learn that presents have finished. The device is the viewer's own, and nothing
     * on this queue waits for unfinished CUDA work. */
    tp_queue_lock(gpu, gpu->work);
    gpu->vk.vkQueueWaitIdle(gpu->work->handle);
    tp_queue_unlock(gpu, gpu->work);
    gpu->vk.vkDestroySwapchainKHR(gpu->device, swapchain->handle, NULL);
    swapchain->handle = VK_NULL_HANDLE;
    for (uint32_t i = 0; i < TP_MAX_SWAPCHAIN_IMAGES; i++) {
        gpu->vk.vkDestroySemaphore(gpu->device, swapchain->drawn[i], NULL);
        swapchain->drawn[i] = VK_NULL_HANDLE;
    }
}

void tp_swapchain_finish(tp_swapchain *swapchain)
{
    if (!swapchain->gpu)
        return;
    retire(swapchain);
    if (tp_recorder_finish(swapchain->gpu, &swapchain->recorder))
        tp_gpu_buffer_finish(swapchain->gpu, &swapchain->upload);
    swapchain->gpu->vk.vkDestroySemaphore(swapchain->gpu->device, swapchain->acquired, NULL);
    *swapchain = (tp_swapchain){0};
}

/* Without vsync, mailbox is preferred to immediate because it does not tear. Wayland, recognised by its undefined
 * currentExtent, gets the same choice with vsync too: a FIFO present blocks there while the window is hidden. The
 * viewer's presenter paces frames itself. */
static VkPresentModeKHR choose_mode(const tp_swapchain *swapchain, const VkSurfaceCapabilitiesKHR *caps, bool vsync)
{
    VkPresentModeKHR offered[16], best = VK_PRESENT_MODE_FIFO_KHR;
    uint32_t count = TP_COUNT(offered);
    if ((vsync && caps->currentExtent.width != UINT32_MAX) ||
        swapchain->display->instance.vkGetPhysicalDeviceSurfacePresentModesKHR(
            swapchain->gpu->physical.handle, swapchain->display->surface, &count, offered) < 0)
        return best;
    for (uint32_t i = 0; i < count && best != VK_PRESENT_MODE_MAILBOX_KHR; i++)
        if (offered[i] == VK_PRESENT_MODE_MAILBOX_KHR || offered[i] == VK_PRESENT_MODE_IMMEDIATE_KHR)
            best = offered[i];
    return best;
}

static VkExtent2D choose_size(const VkSurfaceCapabilitiesKHR *caps, tp_size window)
{
    if (caps->currentExtent.width != UINT32_MAX)
        return caps->currentExtent;
    return (VkExtent2D){TP_MIN(TP_MAX(window.width, caps->minImageExtent.width), caps->maxImageExtent.width),
                        TP_MIN(TP_MAX(window.height, caps->minImageExtent.height), caps->maxImageExtent.height)};
}

static tp_status query_capabilities(const tp_swapchain *swapchain, VkSurfaceCapabilitiesKHR *caps)
{
    return tp_vk_check(swapchain->display->instance.vkGetPhysicalDeviceSurfaceCapabilitiesKHR(
                           swapchain->gpu->physical.handle, swapchain->display->surface, caps),
                       "vkGetPhysicalDeviceSurfaceCapabilitiesKHR");
}

static bool was_resized(const tp_swapchain *swapchain, const VkSurfaceCapabilitiesKHR *before)
{
    VkSurfaceCapabilitiesKHR now;
    return query_capabilities(swapchain, &now) == TP_OK && (now.currentExtent.width != before->currentExtent.width ||
                                                            now.currentExtent.height != before->currentExtent.height);
}

static tp_status recreate(tp_swapchain *swapchain, const VkSurfaceCapabilitiesKHR *caps, VkExtent2D size, bool vsync)
{
    tp_gpu *gpu = swapchain->gpu;
    VkCompositeAlphaFlagsKHR alphas = caps->supportedCompositeAlpha;
    VkSwapchainCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
        .surface = swapchain->display->surface,
        .minImageCount = caps->minImageCount,
        .imageFormat = swapchain->format.format,
        .imageColorSpace = swapchain->format.colorSpace,
        .imageExtent = size,
        .imageArrayLayers = 1,
        .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        .preTransform = caps->currentTransform,
        .compositeAlpha = (VkCompositeAlphaFlagBitsKHR)(alphas & -alphas), /* opaque is the lowest bit */
        .presentMode = choose_mode(swapchain, caps, vsync),
        .clipped = VK_TRUE,
        .oldSwapchain = swapchain->handle,
    };
    VkSwapchainKHR handle = VK_NULL_HANDLE;
    VkResult result = gpu->vk.vkCreateSwapchainKHR(gpu->device, &info, NULL, &handle);
    retire(swapchain);
    /* Some drivers return INITIALIZATION_FAILED if the window was resized after the capabilities query. */
    if (result == VK_ERROR_OUT_OF_DATE_KHR ||
        (result == VK_ERROR_INITIALIZATION_FAILED && was_resized(swapchain, caps)))
        return TP_EMPTY;
    TP_TRY(tp_vk_check(result, "vkCreateSwapchainKHR"));
    swapchain->handle = handle;
    swapchain->size = size;

    uint32_t count = 0;
    TP_TRY(TP_VK(gpu, vkGetSwapchainImagesKHR, handle, &count, NULL));
    if (count > TP_MAX_SWAPCHAIN_IMAGES)
        return tp_fail(TP_ERROR_LIMIT, "the swapchain has %u images; the limit is %d", count, TP_MAX_SWAPCHAIN_IMAGES);
    TP_TRY(TP_VK(gpu, vkGetSwapchainImagesKHR, handle, &count, swapchain->images));
    for (uint32_t i = 0; i < count; i++)
        TP_TRY(create_semaphore(gpu, &swapchain->drawn[i]));
    return TP_OK;
}

tp_status tp_swapchain_fit(tp_swapchain *swapchain, tp_size window_size, bool vsync)
{
    swapchain->stale |= window_size.width != swapchain->window_size.width ||
                        window_size.height != swapchain->window_size.height || vsync != swapchain->vsync;
    if (!swapchain->stale || swapchain->image_acquired)
        return TP_OK;
    VkSurfaceCapabilitiesKHR caps;
    TP_TRY(query_capabilities(swapchain, &caps));
    VkExtent2D size = choose_size(&caps, window_size);
    if (!size.width || !size.height)
        return TP_EMPTY;
    TP_TRY(recreate(swapchain, &caps, size, vsync));
    swapchain->window_size = window_size;
    swapchain->vsync = vsync;
    swapchain->stale = false;
    return TP_OK;
}

tp_status tp_swapchain_probe(tp_gpu *gpu, const tp_display *display)
{
    tp_swapchain trial;
    tp_status status = tp_swapchain_init(&trial, gpu, display);
    if (status == TP_OK)
        status = tp_swapchain_fit(&trial, (tp_size){1, 1}, true);
    tp_swapchain_finish(&trial);
    return TP_MIN(status, TP_OK);
}

static tp_status acquire(tp_swapchain *swapchain)
{
    if (swapchain->image_acquired)
        return TP_OK;
    tp_gpu *gpu = swapchain->gpu;
    VkResult result = gpu->vk.vkAcquireNextImageKHR(gpu->device, swapchain->handle, ACQUIRE_TIMEOUT_NS,
                                                    swapchain->acquired, VK_NULL_HANDLE, &swapchain->current);
    /* A suboptimal image has been acquired all the same. */
    swapchain->stale |= result == VK_ERROR_OUT_OF_DATE_KHR || result == VK_SUBOPTIMAL_KHR;
    if (result == VK_ERROR_OUT_OF_DATE_KHR || result == VK_TIMEOUT || result == VK_NOT_READY)
        return TP_EMPTY;
    swapchain->image_acquired = result >= VK_SUCCESS;
    return tp_gpu_check(gpu, result, "vkAcquireNextImageKHR");
}

/* With no canvas, it copies from the upload buffer. */
tp_status tp_swapchain_cmd_copy(tp_swapchain *swapchain, VkCommandBuffer cmd, VkImage canvas, tp_points *waits,
                                tp_points *signals)
{
    const VkImageLayout into = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    TP_TRY(acquire(swapchain));
    tp_gpu *gpu = swapchain->gpu;
    VkImage image = swapchain->images[swapchain->current];
    VkExtent3D extent = {swapchain->size.width, swapchain->size.height, 1};
    tp_cmd_barrier(gpu, cmd, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT);
    tp_cmd_layout(gpu, cmd, image, VK_IMAGE_LAYOUT_UNDEFINED, into);
    if (canvas)
        gpu->vk.vkCmdCopyImage(cmd, canvas, VK_IMAGE_LAYOUT_GENERAL, image, into, 1,
                               &(VkImageCopy){TP_COLOR_LAYERS(1), {0}, TP_COLOR_LAYERS(1), {0}, extent});
    else
        gpu->vk.vkCmdCopyBufferToImage(
            cmd, swapchain->upload.handle, image, into, 1,
            &(VkBufferImageCopy){.imageSubresource = TP_COLOR_LAYERS(1), .imageExtent = extent});
    tp_cmd_layout(gpu, cmd, image, into, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
    tp_points_add(waits, (tp_vk_point){swapchain->acquired, 0});
    tp_points_add(signals, (tp_vk_point){swapchain->drawn[swapchain->current], 0});
    return TP_OK;
}

tp_status tp_swapchain_present(tp_swapchain *swapchain)
{
    tp_gpu *gpu = swapchain->gpu;
    VkPresentInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
        .waitSemaphoreCount = 1,
        .pWaitSemaphores = &swapchain->drawn[swapchain->current],
        .swapchainCount = 1,
        .pSwapchains = &swapchain->handle,
        .pImageIndices = &swapchain->current,
    };
    tp_window *window = swapchain->display->window;
    VkResult result = VK_ERROR_OUT_OF_DATE_KHR;
    if (tp_windows.begin_present(window, swapchain->window_size)) {
        tp_queue_lock(gpu, gpu->work);
        result = gpu->vk.vkQueuePresentKHR(gpu->work->handle, &info);
        tp_queue_unlock(gpu, gpu->work);
    }
    tp_windows.end_present(window, result >= VK_SUCCESS);
    swapchain->stale |= result == VK_ERROR_OUT_OF_DATE_KHR || result == VK_SUBOPTIMAL_KHR;
    swapchain->image_acquired = false;
    tp_status status = result == VK_ERROR_OUT_OF_DATE_KHR ? TP_OK : tp_gpu_check(gpu, result, "vkQueuePresentKHR");
    /* A present that runs out of memory leaves its semaphore signalled. Recreating the swapchain replaces those. */
    swapchain->stale |= status == TP_ERROR_MEMORY;
    TP_TRY(status);
    return swapchain->stale ? TP_EMPTY : TP_OK;
}

tp_status tp_swapchain_show_pixels(tp_swapchain *swapchain, const tp_pixels *pixels)
{
    tp_gpu *gpu = swapchain->gpu;
    tp_points waits = {0}, signals = {0};
    size_t bytes = (size_t)4 * pixels->width * pixels->height;
    TP_TRY(tp_recorder_begin(gpu, &swapchain->recorder));
    TP_TRY(tp_gpu_upload_reserve(gpu, &swapchain->upload, bytes));
    memcpy(swapchain->upload.memory.mapped, pixels->rgba, bytes);
    TP_TRY(tp_swapchain_cmd_copy(swapchain, swapchain->recorder.cmd, VK_NULL_HANDLE, &waits, &signals));
    TP_TRY(tp_recorder_submit(gpu, &swapchain->recorder, &waits, &signals));
    tp_status presented = tp_swapchain_present(swapchain);
    TP_TRY(tp_gpu_wait(gpu, swapchain->recorder.done));
    return presented;
}
