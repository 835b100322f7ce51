#include "scene.h"

#include <math.h>

static const uint32_t vertex_code[] = {
#include "scene.vert.inc"
};
static const uint32_t fragment_code[] = {
#include "scene.frag.inc"
};
static const uint32_t fragment_ids_code[] = {
#include "scene_ids.frag.inc"
};

scene scene_lay_out(uint32_t cameras, VkExtent2D tile)
{
    uint32_t columns = (uint32_t)ceil(sqrt(cameras)), rows = (cameras + columns - 1) / columns;
    return (scene){cameras, columns, rows, tile, {columns * tile.width, rows * tile.height}};
}

void scene_init_pipeline(scene *self, host *vk, uint32_t cameras, VkExtent2D tile, VkFormat colour, bool ids,
                         VkFormat depth)
{
    *self = scene_lay_out(cameras, tile);
    host_pipeline_desc desc = {
        .vertex = HOST_CODE(vertex_code),
        .fragment = ids ? HOST_CODE(fragment_ids_code) : HOST_CODE(fragment_code),
        .colors = {colour, ids ? VK_FORMAT_R32_UINT : VK_FORMAT_UNDEFINED},
        .depth = depth,
    };
    self->pipeline = host_create_graphics(vk, &desc);
}

void scene_init(scene *self, host *vk, uint32_t cameras, VkExtent2D tile, VkFormat colour, bool ids)
{
    scene_init_pipeline(self, vk, cameras, tile, colour, ids, HOST_DEPTH_FORMAT);
    self->depth = host_create_image(vk, HOST_DEPTH_FORMAT, self->atlas, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT);
}

VkRect2D scene_view(const scene *self, uint32_t camera, float time, float view[4])
{
    view[0] = (float)camera;
    view[1] = (float)self->tile.width / (float)self->tile.height;
    view[2] = view[3] = time;
    return (VkRect2D){
        {(int)(camera % self->columns * self->tile.width), (int)(camera / self->columns * self->tile.height)},
        self->tile};
}

void scene_draw(const scene *self, VkCommandBuffer cmd, VkFramebuffer framebuffer, float time)
{
    host_begin_pass(cmd, &self->pipeline, framebuffer, self->atlas);
    for (uint32_t camera = 0; camera < self->cameras; camera++) {
        float view[4];
        VkRect2D tile = scene_view(self, camera, time, view);
        vkCmdSetViewport(cmd, 0, 1,
                         &(VkViewport){(float)tile.offset.x, (float)tile.offset.y, (float)tile.extent.width,
                                       (float)tile.extent.height, 0, 1});
        vkCmdSetScissor(cmd, 0, 1, &tile);
        host_push(cmd, &self->pipeline, view, sizeof view);
        vkCmdDraw(cmd, SCENE_BOX_VERTICES, SCENE_OBJECTS, 0, 0);
    }
    vkCmdEndRenderPass(cmd);
}
