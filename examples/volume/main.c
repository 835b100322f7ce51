/* A 3D simulation becomes a 3D image, which a compute shader ray-marches. --count is the steps in a frame. */
#include "kernels.h"

#include "screen.h"

static const uint32_t march_code[] = {
#include "march.comp.inc"
};

enum { MARCH_GROUP_SIDE = 8 };

static void advance(tp_device device, wave *field, uint64_t step)
{
    double angle = 0.21 * (double)step, strength = 0.4 * fmin((double)step / 20, 1);
    field->dipole[0] = (float)(strength * cos(angle));
    field->dipole[1] = (float)(strength * sin(angle) * 0.28); /* its plane is tilted */
    field->dipole[2] = (float)(strength * sin(angle) * 0.96);
    propagate(device, *field, GRID_CELLS);
    *field = (wave){field->other, field->now};
}

static tp_tensor as_tensor(tp_device device, const wave *field)
{
    return (device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        field->now, TP_F32, 3, (int64_t[]){GRID_DEPTH, GRID_HEIGHT, GRID_WIDTH});
}

int main(int argc, char **argv)
{
    flags options = {.width = 800, .height = 500, .count = 1};
    flags_parse(&options, argc, argv);
    screen window;
    host *vk = &window.vk;
    screen_init(&window, &options, "volume");

    VkExtent2D size = {options.width, options.height};
    host_image canvas = host_create_image(vk, VK_FORMAT_R8G8B8A8_UNORM, size, VK_IMAGE_USAGE_STORAGE_BIT);
    host_pipeline march = host_create_compute(vk, HOST_CODE(march_code));
    VkSampler sampler = host_create_sampler(vk, VK_FILTER_LINEAR);
    wave field = {compute_alloc(vk->tensors, sizeof(float) * GRID_CELLS),
                  compute_alloc(vk->tensors, sizeof(float) * GRID_CELLS)};

    /* A depth makes the image 3D. Every device can filter half floats, and the write converts to them. */
    tp_ring *ring;
    tp_image_desc volume = {sizeof volume, TP_FORMAT_R16F, GRID_WIDTH, GRID_HEIGHT, .depth = GRID_DEPTH};
    CHECK(tp_ring_create(vk->context, NULL, &ring));
    CHECK(tp_ring_add_image(ring, &volume));

    for (uint64_t step = 0; screen_running(&window);) {
        for (uint32_t i = 0; i < options.count; i++)
            advance(vk->tensors, &field, step++);

        tp_frame *frame;
        tp_tensor cells = as_tensor(vk->tensors, &field);
        CHECK(tp_ring_begin_write(ring, NULL, &frame));
        CHECK(tp_image_write(tp_frame_image(frame, 0), &cells, NULL, NULL));
        CHECK(tp_frame_end(frame));

        CHECK(tp_ring_vk_begin_read(ring, &frame));
        host_batch batch = host_begin(vk, &vk->graphics, frame);
        float camera_angle = 1 + 0.004f * (float)window.frame;
        host_layout(batch.cmd, canvas.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
        vkCmdBindPipeline(batch.cmd, march.bind_point, march.handle);
        host_bind(vk, batch.cmd, &march, tp_image_vk_view(tp_frame_image(frame, 0)), sampler);
        host_bind(vk, batch.cmd, &march, canvas.view, VK_NULL_HANDLE);
        host_push(batch.cmd, &march, &camera_angle, sizeof camera_angle);
        vkCmdDispatch(batch.cmd, (size.width + MARCH_GROUP_SIDE - 1) / MARCH_GROUP_SIDE,
                      (size.height + MARCH_GROUP_SIDE - 1) / MARCH_GROUP_SIDE, 1);
        host_barrier(batch.cmd);
        screen_blit(&window, &batch, canvas.handle, size);
        screen_present(&window, &batch);
    }
    tp_tensor cells = as_tensor(vk->tensors, &field);
    flags_save(&options, "field", &cells);

    tp_ring_destroy(ring);
    compute_free(vk->tensors, field.now);
    compute_free(vk->tensors, field.other);
    screen_finish(&window);
    return 0;
}
