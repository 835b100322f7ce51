#include "probe.h"

#include "submit.h"

#include "viewer/viewer.h"

#include <stdlib.h>
#include <string.h>

const test_side *probe_side(bool cuda)
{
    return cuda ? &cuda_side : &cpu_side;
}

static tp_status transfer(tp_image *image, tp_recorder *recorder, tp_gpu_buffer *staging, tp_timeline *timeline,
                          uint32_t level, bool upload)
{
    tp_gpu *gpu = image->shared.context->gpu;
    tp_extent extent = tp_image_level_extent(&image->desc, level);
    tp_points waits = {0}, signals = {0};
    VkBufferImageCopy region = {
        .imageSubresource = {tp_image_desc_range(&image->desc).aspectMask, level, 0, image->desc.layers},
        .imageExtent = {extent.width, extent.height, extent.volume ? extent.layers : 1}};
    tp_points_add(&waits, tp_timeline_point(timeline, 1));
    tp_points_add(&signals, tp_timeline_point(timeline, 2));
    TP_TRY(tp_timeline_signal(timeline, 1, NULL));
    TP_TRY(tp_recorder_begin(gpu, recorder));
    TP_TRY(tp_image_cmd_acquire(image, recorder->cmd, gpu->work->family, NULL));
    if (upload)
        gpu->vk.vkCmdCopyBufferToImage(recorder->cmd, staging->handle, image->vk.handle, VK_IMAGE_LAYOUT_GENERAL, 1,
                                       &region);
    else
        gpu->vk.vkCmdCopyImageToBuffer(recorder->cmd, image->vk.handle, VK_IMAGE_LAYOUT_GENERAL, staging->handle, 1,
                                       &region);
    tp_cmd_barrier(gpu, recorder->cmd, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT);
    TP_TRY(tp_image_cmd_release(image, recorder->cmd, gpu->work->family, NULL));
    TP_TRY(tp_recorder_submit(gpu, recorder, &waits, &signals));
    TP_TRY(tp_timeline_wait(timeline, 2, NULL));
    TP_TRY(tp_timeline_signal(timeline, 3, NULL));
    /* The validation layer takes the submit for a late one if it hears of 3 before it has seen the submit finish. */
    TP_TRY(tp_gpu_wait(gpu, recorder->done));
    return tp_gpu_wait(gpu, tp_timeline_point(timeline, 3));
}

tp_status probe_transfer(tp_image *image, void *texels, size_t bytes, uint32_t level, bool upload)
{
    tp_gpu *gpu = image->shared.context->gpu;
    tp_recorder recorder = {0};
    tp_gpu_buffer staging;
    tp_timeline *timeline = NULL;
    tp_status status = tp_gpu_buffer_init(
        gpu, &staging, bytes, VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT, TP_MEMORY_MAPPED);
    if (status == TP_OK && (status = tp_timeline_create(image->shared.context, &timeline)) == TP_OK &&
        (status = tp_recorder_init(gpu, &recorder, gpu->work)) == TP_OK) {
        memcpy(staging.memory.mapped, texels, bytes);
        status = transfer(image, &recorder, &staging, timeline, level, upload);
        memcpy(texels, staging.memory.mapped, bytes);
    }
    tp_recorder_finish(gpu, &recorder);
    tp_timeline_destroy(timeline);
    tp_gpu_buffer_finish(gpu, &staging);
    return status;
}

tp_status probe_run(tp_context *context, tp_status (*record)(VkCommandBuffer cmd, uint32_t family))
{
    tp_gpu *gpu = context->gpu;
    tp_recorder recorder;
    tp_points waits = {0}, signals = {0};
    TP_TRY(tp_recorder_init(gpu, &recorder, gpu->work));
    TP_TRY(tp_recorder_begin(gpu, &recorder));
    tp_status status = record(recorder.cmd, gpu->work->family);
    if (status == TP_OK)
        status = tp_recorder_submit(gpu, &recorder, &waits, &signals);
    tp_recorder_finish(gpu, &recorder);
    return status;
}

tp_status probe_read_frame(tp_ring *ring, tp_image *image, tp_status (*record)(VkCommandBuffer cmd, tp_frame *frame))
{
    tp_gpu *gpu = image->shared.context->gpu;
    tp_recorder recorder;
    tp_frame *frame;
    TP_TRY(tp_ring_vk_begin_read(ring, &frame));
    TP_TRY(tp_recorder_init(gpu, &recorder, gpu->work));
    TP_TRY(tp_recorder_begin(gpu, &recorder));
    TP_TRY(tp_frame_cmd_acquire(frame, recorder.cmd));
    TP_TRY(tp_image_cmd_acquire(image, recorder.cmd, gpu->work->family, NULL));
    tp_status status = record(recorder.cmd, frame);
    TP_TRY(tp_image_cmd_release(image, recorder.cmd, gpu->work->family, NULL));
    TP_TRY(tp_frame_cmd_release(frame, recorder.cmd));
    TP_TRY(submit_frame(frame, &recorder));
    TP_TRY(tp_frame_vk_submitted(frame));
    tp_recorder_finish(gpu, &recorder);
    return status;
}

tp_status probe_hazard(tp_context *context)
{
    tp_gpu *gpu = context->gpu;
    tp_recorder recorder;
    tp_gpu_buffer buffer;
    TP_TRY(tp_gpu_buffer_init(gpu, &buffer, 4, VK_BUFFER_USAGE_TRANSFER_DST_BIT, TP_MEMORY_DEVICE));
    TP_TRY(tp_recorder_init(gpu, &recorder, gpu->work));
    TP_TRY(tp_recorder_begin(gpu, &recorder));
    for (uint32_t i = 0; i < 2; i++)
        gpu->vk.vkCmdFillBuffer(recorder.cmd, buffer.handle, 0, 4, i);
    tp_recorder_finish(gpu, &recorder);
    tp_gpu_buffer_finish(gpu, &buffer);
    return TP_OK;
}

static struct VolkDeviceTable driver;
static _Atomic VkResult acquire_fault, present_fault;

static VKAPI_ATTR VkResult faulty_acquire(VkDevice device, VkSwapchainKHR swapchain, uint64_t timeout,
                                          VkSemaphore semaphore, VkFence fence, uint32_t *index)
{
    VkResult fault = atomic_exchange(&acquire_fault, VK_SUCCESS);
    VkResult result =
        fault < 0 ? fault : driver.vkAcquireNextImageKHR(device, swapchain, timeout, semaphore, fence, index);
    return result == VK_SUCCESS ? fault : result;
}

static VKAPI_ATTR VkResult faulty_present(VkQueue queue, const VkPresentInfoKHR *info)
{
    VkResult result = driver.vkQueuePresentKHR(queue, info), fault = atomic_exchange(&present_fault, VK_SUCCESS);
    return fault ? fault : result;
}

static _Atomic int swapchains_made;

static VKAPI_ATTR VkResult counted_create(VkDevice device, const VkSwapchainCreateInfoKHR *info,
                                          const VkAllocationCallbacks *callbacks, VkSwapchainKHR *swapchain)
{
    swapchains_made++;
    return driver.vkCreateSwapchainKHR(device, info, callbacks, swapchain);
}

int probe_inject(tp_viewer *viewer, VkResult on_acquire, VkResult on_present)
{
    struct VolkDeviceTable *vk = &atomic_load(&viewer->group->devices.presenter)->gpu->vk;
    if (vk->vkQueuePresentKHR != faulty_present) {
        driver = *vk;
        vk->vkAcquireNextImageKHR = faulty_acquire;
        vk->vkQueuePresentKHR = faulty_present;
        vk->vkCreateSwapchainKHR = counted_create;
    }
    acquire_fault = on_acquire;
    present_fault = on_present;
    return swapchains_made;
}

static PFN_vkAllocateMemory driver_allocate;
static _Atomic(VkDevice) full_device;

static VKAPI_ATTR VkResult faulty_allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                                           const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory)
{
    const VkBaseInStructure *next = info->pNext;
    while (next && next->sType != VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT)
        next = next->pNext;
    return device == full_device && !next ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                          : driver_allocate(device, info, callbacks, memory);
}

void probe_fill_painter(tp_viewer *viewer)
{
    tp_gpu *gpu = viewer ? atomic_load(&viewer->group->devices.painter)->gpu : NULL;
    if (gpu && gpu->vk.vkAllocateMemory != faulty_allocate) {
        driver_allocate = gpu->vk.vkAllocateMemory;
        gpu->vk.vkAllocateMemory = faulty_allocate;
    }
    full_device = gpu ? gpu->device : VK_NULL_HANDLE;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_access(const char *path, int mode);
int __wrap_access(const char *path, int mode);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* presenter_layer.c needs no device node to present. */
int __wrap_access(const char *path, int mode)
{
    const char *layers = getenv("VK_INSTANCE_LAYERS");
    bool has_stand_in = layers && strstr(layers, "VK_LAYER_TENSORPANE_presenter");
    return has_stand_in && strcmp(path, "/dev/nvidia-modeset") == 0 ? 0 : __real_access(path, mode);
}
