/* Recording and submitting. This is all that a renderer's frame loop owes to a ring. */
#include "host.h"

static const uint64_t TIMEOUT_NS = 30000000000;
enum { MOST_POLLS = 1 << 24 };

void host_wait(host *vk, const host_batch *batch)
{
    for (int polls = 0; vk->spins && polls < MOST_POLLS; polls++)
        if (vkGetFenceStatus(vk->device, batch->fence) != VK_NOT_READY)
            break;
    host_check(vkWaitForFences(vk->device, 1, &batch->fence, VK_TRUE, TIMEOUT_NS) == VK_SUCCESS, "vkWaitForFences",
               NULL);
}

host_batch host_next(host *vk, host_queue *queue, tp_frame *frame)
{
    uint32_t index = queue->next++ % HOST_IN_FLIGHT;
    host_batch batch = {queue, queue->cmds[index], queue->fences[index], frame};
    host_wait(vk, &batch);
    VK_CHECK(vkResetFences(vk->device, 1, &batch.fence));
    return batch;
}

host_batch host_begin(host *vk, host_queue *queue, tp_frame *frame)
{
    host_batch batch = host_next(vk, queue, frame);
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VK_CHECK(vkBeginCommandBuffer(batch.cmd, &info));
    if (frame)
        CHECK(tp_frame_cmd_acquire(frame, batch.cmd));
    return batch;
}

void host_submit(host_batch *batch)
{
    if (batch->frame)
        CHECK(tp_frame_cmd_release(batch->frame, batch->cmd));
    VK_CHECK(vkEndCommandBuffer(batch->cmd));
    host_submit_recorded(batch);
}

void host_submit_recorded(const host_batch *batch)
{
    VkSemaphore waits[3] = {batch->acquired}, signals[2] = {batch->drawn};
    uint64_t wait_values[3] = {0}, signal_values[2] = {0};
    uint32_t count = batch->acquired ? 1 : 0;
    if (batch->frame) {
        const tp_vk_sync *sync = tp_frame_vk_sync(batch->frame);
        waits[count] = sync->wait.semaphore;
        wait_values[count] = sync->wait.value;
        signals[count] = sync->signal.semaphore;
        signal_values[count++] = sync->signal.value;
    }
    waits[count] = batch->wait.semaphore;
    wait_values[count] = batch->wait.value;
    uint32_t wait_count = batch->wait.semaphore ? count + 1 : count;
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, stages[3] = {all, all, all};
    VkTimelineSemaphoreSubmitInfo values = {
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, wait_count, wait_values, count, signal_values};
    VkSubmitInfo info = {
        VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, wait_count, waits, stages, 1, &batch->cmd, count, signals};
    VK_CHECK(vkQueueSubmit(batch->queue->handle, 1, &info, batch->fence));
    if (batch->frame)
        CHECK(tp_frame_vk_submitted(batch->frame));
}

void host_barrier(VkCommandBuffer cmd)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(cmd, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0,
                         NULL);
}

void host_compute_barrier(VkCommandBuffer cmd)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                               VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    vkCmdPipelineBarrier(cmd, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1,
                         &barrier, 0, NULL, 0, NULL);
}

void host_layout(VkCommandBuffer cmd, VkImage image, VkImageLayout from, VkImageLayout to)
{
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    vkCmdPipelineBarrier(cmd, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0,
                         NULL, 1, &barrier);
}

void host_copy_out(VkCommandBuffer cmd, VkImage image, VkExtent2D size, VkBuffer buffer)
{
    VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                .imageExtent = {size.width, size.height, 1}};
    host_barrier(cmd);
    vkCmdCopyImageToBuffer(cmd, image, VK_IMAGE_LAYOUT_GENERAL, buffer, 1, &region);
    host_barrier(cmd);
}
