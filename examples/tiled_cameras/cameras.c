#include "cameras.h"

#include "compute.h"
#include "scene.h"

enum { DEPTH = 3 };

struct cameras {
    host vk;
    scene scene;
    tp_ring *ring;
    VkFramebuffer framebuffers[DEPTH];
};

static void create_ring(cameras *self, uint32_t count, VkExtent2D tile)
{
    VkExtent2D atlas = scene_lay_out(count, tile).atlas;
    tp_ring_desc ring = {sizeof ring, TP_RING_EVERY, TP_RING_FROM_VULKAN, DEPTH};
    tp_image_desc colour = {sizeof colour, VK_FORMAT_R32G32B32A32_SFLOAT, atlas.width, atlas.height,
                            .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    tp_image_desc ids = colour, depth = colour;
    ids.format = VK_FORMAT_R32_UINT;
    depth.format = VK_FORMAT_D32_SFLOAT;
    depth.usage = VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    CHECK(tp_ring_create(self->vk.context, &ring, &self->ring));
    CHECK(tp_ring_add_image(self->ring, &colour));
    CHECK(tp_ring_add_image(self->ring, &ids));
    CHECK(tp_ring_add_image(self->ring, &depth));
}

cameras *cameras_create(tp_device tensors, uint32_t count, uint32_t width, uint32_t height)
{
    cameras *self = compute_alloc(TP_DEVICE_CPU, sizeof *self);
    VkExtent2D tile = {width, height};
    CHECK(host_init(&self->vk, &(host_desc){tensors}));
    create_ring(self, count, tile);
    scene_init_pipeline(&self->scene, &self->vk, count, tile, VK_FORMAT_R32G32B32A32_SFLOAT, true,
                        VK_FORMAT_D32_SFLOAT);
    for (uint32_t slot = 0; slot < DEPTH; slot++) {
        VkImageView views[] = {tp_image_vk_view(tp_ring_image(self->ring, slot, CAMERAS_COLOUR_IMAGE)),
                               tp_image_vk_view(tp_ring_image(self->ring, slot, CAMERAS_ID_IMAGE)),
                               tp_image_vk_view(tp_ring_image(self->ring, slot, CAMERAS_DEPTH_IMAGE))};
        self->framebuffers[slot] = host_create_framebuffer(&self->vk, &self->scene.pipeline, views, self->scene.atlas);
    }
    return self;
}

void cameras_destroy(cameras *self)
{
    tp_ring_destroy(self->ring);
    host_finish(&self->vk);
    compute_free(TP_DEVICE_CPU, self);
}

tp_ring *cameras_ring(const cameras *self)
{
    return self->ring;
}

tp_device cameras_device(const cameras *self)
{
    return tp_context_device(self->vk.context);
}

void cameras_draw(cameras *self, float time)
{
    tp_frame *frame;
    CHECK(tp_ring_vk_begin_write(self->ring, &frame));
    host_batch batch = host_begin(&self->vk, &self->vk.graphics, frame);
    scene_draw(&self->scene, batch.cmd, self->framebuffers[tp_frame_slot(frame)], time);
    host_submit(&batch);
}
