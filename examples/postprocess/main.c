/* Vulkan renders, CUDA filters the same image in place, and Vulkan presents it, all in one frame and with no wait on
 * the host. --count is 1 for no filter, 2 for a blur, and 3 for the blur with Sobel edges. */
#include "kernels.h"

#include "scene.h"
#include "screen.h"

int main(int argc, char **argv)
{
    flags options = {.width = 960, .height = 540, .count = 3};
    flags_parse(&options, argc, argv);
    VkExtent2D size = {options.width, options.height};
    int pixels = (int)(size.width * size.height);
    screen window;
    host *vk = &window.vk;
    screen_init(&window, &options, "postprocess");

    /* TURNS: one image, whose contents last while the two sides work on it in turn. */
    tp_ring *ring;
    tp_image_desc desc = {sizeof desc, VK_FORMAT_R8G8B8A8_UNORM, size.width, size.height,
                          .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    CHECK(tp_ring_create(vk->context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_TURNS}, &ring));
    CHECK(tp_ring_add_image(ring, &desc));
    tp_image *image = tp_ring_image(ring, 0, 0);

    scene world;
    scene_init(&world, vk, 1, size, desc.format, false);
    VkFramebuffer framebuffer =
        host_create_framebuffer(vk, &world.pipeline, (VkImageView[]){tp_image_vk_view(image), world.depth.view}, size);
    filter_args filter = {compute_image_of(image), compute_alloc(vk->tensors, 3 * sizeof(float) * pixels),
                          (int)size.width, (int)size.height, options.count > 2 ? 0.75f : 0};

    while (screen_running(&window)) {
        tp_frame *frame;
        CHECK(tp_ring_vk_begin_write(ring, &frame));
        host_batch batch = host_begin(vk, &vk->graphics, frame);
        scene_draw(&world, batch.cmd, framebuffer, 0.01f * (float)window.frame);
        host_submit(&batch);

        CHECK(tp_ring_begin_read(ring, NULL, &frame));
        if (options.count > 1) {
            blur(vk->tensors, filter, pixels);
            sobel(vk->tensors, filter, pixels);
        }
        CHECK(tp_frame_end(frame));

        CHECK(tp_ring_vk_begin_read(ring, &frame));
        batch = host_begin(vk, &vk->graphics, frame);
        screen_blit(&window, &batch, tp_image_vk(image), size);
        screen_present(&window, &batch);
    }

    tp_ring_destroy(ring);
    compute_free(vk->tensors, filter.blurred);
    screen_finish(&window);
    return 0;
}
