/* A small 3D scene, drawn by any number of cameras into the tiles of one target. */
#ifndef SCENE_H
#define SCENE_H

#include "host.h"

enum { SCENE_OBJECTS = 10, SCENE_BOX_VERTICES = 36 };

typedef struct scene {
    uint32_t cameras, columns, rows;
    VkExtent2D tile, atlas;
    host_pipeline pipeline;
    host_image depth;
} scene;

/* The grid alone. */
scene scene_lay_out(uint32_t cameras, VkExtent2D tile);

/* The targets are the colour, then the object ids as R32_UINT if wanted, then self->depth. */
void scene_init(scene *self, host *vk, uint32_t cameras, VkExtent2D tile, VkFormat colour, bool ids);

/* The same for a depth image of your own. */
void scene_init_pipeline(scene *self, host *vk, uint32_t cameras, VkExtent2D tile, VkFormat colour, bool ids,
                         VkFormat depth);

/* A camera's tile, and what scene.vert is given for it. */
VkRect2D scene_view(const scene *self, uint32_t camera, float time, float view[4]);

void scene_draw(const scene *self, VkCommandBuffer cmd, VkFramebuffer framebuffer, float time);

#endif
