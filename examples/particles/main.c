/* CUDA integrates a million points in the vertex buffer that Vulkan draws, and writes the draw command too. */
#include "kernels.h"

#include "screen.h"

static const uint32_t vertex_code[] = {
#include "point.vert.inc"
};
static const uint32_t fragment_code[] = {
#include "point.frag.inc"
};

enum { VERTICES, DRAW };

static void *data_of(const tp_buffer *buffer, tp_dtype dtype, int64_t rows)
{
    tp_tensor tensor;
    CHECK(tp_buffer_tensor(buffer, dtype, 2, (int64_t[]){rows, 4}, &tensor));
    return tensor.data;
}

int main(int argc, char **argv)
{
    flags options = {.width = 720, .height = 720, .count = 1000000};
    flags_parse(&options, argc, argv);
    options.count = options.count < 4 ? 4 : options.count; /* four threads write the draw command */
    VkExtent2D size = {options.width, options.height};
    screen window;
    host *vk = &window.vk;
    screen_init(&window, &options, "particles");

    tp_ring *ring;
    tp_buffer_desc vertices = {sizeof vertices, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, options.count * sizeof(particle)};
    tp_buffer_desc draw = {sizeof draw, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT, sizeof(VkDrawIndirectCommand)};
    CHECK(tp_ring_create(vk->context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_TURNS}, &ring));
    CHECK(tp_ring_add_buffer(ring, &vertices));
    CHECK(tp_ring_add_buffer(ring, &draw));
    swarm all = {data_of(tp_ring_buffer(ring, 0, VERTICES), TP_F32, options.count),
                 data_of(tp_ring_buffer(ring, 0, DRAW), TP_U32, 1), options.count};

    host_pipeline pipeline = host_create_graphics(
        vk,
        &(host_pipeline_desc){
            HOST_CODE(vertex_code), HOST_CODE(fragment_code), {VK_FORMAT_R8G8B8A8_UNORM}, .points = true, .vec4s = 1});
    host_image target = host_create_image(vk, VK_FORMAT_R8G8B8A8_UNORM, size, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    VkFramebuffer framebuffer = host_create_framebuffer(vk, &pipeline, &target.view, size);

    while (screen_running(&window)) {
        tp_frame *frame;
        CHECK(tp_ring_begin_write(ring, NULL, &frame));
        if (window.frame == 0)
            scatter(vk->tensors, all, (int)all.count);
        all.time = 0.025f * (float)window.frame;
        integrate(vk->tensors, all, (int)all.count);
        CHECK(tp_frame_end(frame));

        CHECK(tp_ring_vk_begin_read(ring, &frame));
        VkBuffer points = tp_buffer_vk(tp_frame_buffer(frame, VERTICES));
        host_batch batch = host_begin(vk, &vk->graphics, frame);
        host_begin_pass(batch.cmd, &pipeline, framebuffer, size);
        vkCmdBindVertexBuffers(batch.cmd, 0, 1, &points, &(VkDeviceSize){0});
        vkCmdDrawIndirect(batch.cmd, tp_buffer_vk(tp_frame_buffer(frame, DRAW)), 0, 1, 0);
        vkCmdEndRenderPass(batch.cmd);
        screen_blit(&window, &batch, target.handle, size);
        screen_present(&window, &batch);
    }

    tp_ring_destroy(ring);
    screen_finish(&window);
    return 0;
}
