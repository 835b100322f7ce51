/* The draw that ends every Vulkan row's frame, and the image that it draws into. */
#include "bench.h"

static const uint32_t compute_code[] = {
#include "draw.comp.inc"
};
static const uint32_t vertex_code[] = {
#include "draw.vert.inc"
};
static const uint32_t fragment_code[] = {
#include "draw.frag.inc"
};

void target_init(target *self, host *vk, VkExtent2D size, draw_kind draw, bool on_graphics)
{
    host_queue *queue = draw == DRAW_COPY                      ? &vk->transfer
                        : draw == DRAW_COMPUTE && !on_graphics ? &vk->compute
                                                               : &vk->graphics;
    *self = (target){vk, queue->handle ? queue : &vk->graphics, draw, size, .first_object = vk->object_count};
    bool fragment = draw == DRAW_FRAGMENT;
    self->image = host_create_image(vk, VK_FORMAT_R8G8B8A8_UNORM, size,
                                    fragment ? VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT : VK_IMAGE_USAGE_STORAGE_BIT);
    self->sampler = host_create_sampler(vk, VK_FILTER_NEAREST);
    if (fragment) {
        self->pipeline = host_create_graphics(
            vk, &(host_pipeline_desc){
                    HOST_CODE(vertex_code), HOST_CODE(fragment_code), {VK_FORMAT_R8G8B8A8_UNORM}, .covers = true});
        self->framebuffer = host_create_framebuffer(vk, &self->pipeline, &self->image.view, size);
    } else {
        self->pipeline = host_create_compute(vk, HOST_CODE(compute_code));
    }
    host_batch batch = host_begin(vk, self->queue, NULL);
    host_layout(batch.cmd, self->image.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    host_submit(&batch);
}

void target_finish(target *self)
{
    host_destroy_from(self->vk, self->first_object);
}

void target_cmd_draw(const target *self, VkCommandBuffer cmd, VkImage image, VkImageView view)
{
    const VkImageSubresourceLayers colour = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    if (self->draw == DRAW_COPY) {
        VkImageCopy region = {colour, {0}, colour, {0}, {self->size.width, self->size.height, 1}};
        vkCmdCopyImage(cmd, image, VK_IMAGE_LAYOUT_GENERAL, self->image.handle, VK_IMAGE_LAYOUT_GENERAL, 1, &region);
    } else if (self->draw == DRAW_FRAGMENT) {
        host_begin_pass(cmd, &self->pipeline, self->framebuffer, self->size);
        host_bind(self->vk, cmd, &self->pipeline, view, self->sampler);
        vkCmdDraw(cmd, 3, 1, 0, 0);
        vkCmdEndRenderPass(cmd);
    } else {
        vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, self->pipeline.handle);
        host_bind(self->vk, cmd, &self->pipeline, view, self->sampler);
        host_bind(self->vk, cmd, &self->pipeline, self->image.view, VK_NULL_HANDLE);
        vkCmdDispatch(cmd, (self->size.width + DRAW_COLUMNS - 1) / DRAW_COLUMNS,
                      (self->size.height + DRAW_ROWS - 1) / DRAW_ROWS, 1);
    }
}

void target_drain(const target *self)
{
    queue_drain(self->vk, self->queue);
}

const uint8_t *target_fetch(const target *self)
{
    host_buffer pixels = host_create_buffer(self->vk, (VkDeviceSize)4 * self->size.width * self->size.height, 0);
    host_batch batch = host_begin(self->vk, self->queue, NULL);
    host_copy_out(batch.cmd, self->image.handle, self->size, pixels.handle);
    host_submit(&batch);
    host_wait(self->vk, &batch);
    return pixels.mapped;
}
