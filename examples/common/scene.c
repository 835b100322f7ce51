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

void scene_init(scene *self, host *vk, uint32_t cameras, VkExtent2D tile, VkFormat colour, bool ids)
{
    *self = scene_lay_out(cameras, tile);
    host_pipeline_desc desc = {
        .vertex = HOST_CODE(vertex_code),
        .fragment = ids ? HOST_CODE(fragment_ids_code) : HOST_CODE(fragment_code),
        .colors = {colour, ids ? VK_FORMAT_R32_UINT : VK_FORMAT_UNDEFINED},
        .depth = true,
    };
    self->pipeline = host_create_graphics(vk, &desc);
    self->depth = host_create_image(vk, HOST_DEPTH_FORMAT, self->atlas, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT);
}

void scene_view(const scene *self, float time, float view[4])
{
    view[0] = (float)self->columns;
    view[1] = (float)self->rows;
    view[2] = (float)self->tile.width / (float)self->tile.height;
    view[3] = time;
}

void scene_draw(const scene *self, VkCommandBuffer cmd, VkFramebuffer framebuffer, float time)
{
    float view[4];
    scene_view(self, time, view);
    host_begin_pass(cmd, &self->pipeline, framebuffer, self->atlas);
    host_push(cmd, &self->pipeline, view, sizeof view);
    vkCmdDraw(cmd, SCENE_BOX_VERTICES, self->cameras * SCENE_OBJECTS, 0, 0);
    vkCmdEndRenderPass(cmd);
}
