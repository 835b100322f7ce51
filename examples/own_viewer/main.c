/* A viewer of your own: your GLFW window, swapchain and command buffer, with a tensor drawn by the painter. */
#include "kernels.h"

#include "screen.h"

int main(int argc, char **argv)
{
    flags options = {.width = 640, .height = 360};
    flags_parse(&options, argc, argv);
    screen window;
    host *vk = &window.vk;
    screen_init(&window, &options, "own viewer");

    int count = (int)(options.width * options.height);
    pond water = {compute_alloc(vk->tensors, sizeof(float) * count), (int)options.width};
    tp_tensor heights = (vk->tensors == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        water.heights, TP_F32, 2, (int64_t[]){options.height, options.width});
    const tp_picture picture = {sizeof picture, .colormap = TP_COLORMAP_COOLWARM};

    /* A ring to which nothing is added carries pictures. EVERY draws each step; a simulation on a thread of its own
     * would use LATEST, and never wait for the window. */
    tp_ring *ring;
    tp_painter *painter;
    CHECK(tp_ring_create(vk->context, NULL, &ring));
    CHECK(tp_painter_create(vk->context, &painter));

    while (screen_running(&window)) {
        water.time = 0.1f * (float)window.frame;
        ripple(vk->tensors, water, count);
        CHECK(tp_ring_show(ring, &heights, &picture, NULL));

        tp_frame *frame;
        CHECK(tp_ring_vk_begin_read(ring, &frame));
        host_batch batch = host_begin(vk, &vk->graphics, frame);
        VkImage image = screen_acquire(&window, &batch);
        tp_paint_target target = {sizeof target, SCREEN_FORMAT, image, .area.extent = window.size};
        CHECK(tp_painter_cmd_paint(painter, batch.cmd, frame, &target));
        screen_present(&window, &batch);
    }

    tp_ring_destroy(ring); /* waits for the submits that painted its frames */
    tp_painter_destroy(painter);
    compute_free(vk->tensors, water.heights);
    screen_finish(&window);
    return 0;
}
