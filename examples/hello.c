/* Vulkan draws a triangle, and a tensor receives it: on CUDA if there is a GPU, and otherwise on the CPU.
 * It links tensorpane::interop alone. */
#include "triangle/triangle.h"

#include <tensorpane/interop.h>

#include <stdio.h>
#include <stdlib.h>

#ifdef EXAMPLES_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

enum { WIDTH = 61, HEIGHT = 19 };

static void check(tp_status status)
{
    if (status != TP_OK) {
        fprintf(stderr, "%s\n", tp_last_error());
        exit(1);
    }
}

static float pixels[3][HEIGHT][WIDTH];

/* Stands for a tensor of your own. */
static tp_tensor make_tensor(tp_device device)
{
    const int64_t shape[] = {3, HEIGHT, WIDTH};
#ifdef EXAMPLES_HAVE_CUDA
    void *data;
    if (device == TP_DEVICE_CUDA && cudaMalloc(&data, sizeof pixels) == cudaSuccess)
        return tp_tensor_cuda(data, TP_F32, 3, shape);
#endif
    return tp_tensor_cpu(pixels, TP_F32, 3, shape);
}

/* Prints each pixel as the letter of its strongest channel, and frees the tensor. */
static void print_tensor(tp_tensor tensor)
{
#ifdef EXAMPLES_HAVE_CUDA
    if (tensor.device == TP_DEVICE_CUDA) {
        cudaMemcpy(pixels, tensor.data, sizeof pixels, cudaMemcpyDeviceToHost);
        cudaFree(tensor.data);
    }
#endif
    for (int y = 0; y < HEIGHT; y++, putchar('\n'))
        for (int x = 0; x < WIDTH; x++) {
            float r = pixels[0][y][x], g = pixels[1][y][x], b = pixels[2][y][x];
            putchar(r + g + b == 0 ? '.' : r >= g && r >= b ? 'r' : g >= b ? 'g' : 'b');
        }
}

int main(void)
{
    const tp_ring_desc ring_desc = {.struct_size = sizeof ring_desc, .direction = TP_RING_FROM_VULKAN};
    const tp_image_desc image_desc = {.struct_size = sizeof image_desc,
                                      .format = TP_FORMAT_RGBA8,
                                      .width = WIDTH,
                                      .height = HEIGHT,
                                      .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    tp_vk_handles vk = {.struct_size = sizeof vk};
    tp_context *context;
    tp_ring *ring;
    check(tp_context_create(NULL, &context));
    check(tp_context_get_vk_handles(context, &vk));
    check(tp_ring_create(context, &ring_desc, &ring));
    check(tp_ring_add_image(ring, &image_desc));

    tp_frame *frame;
    VkCommandBuffer cmd;
    check(tp_ring_vk_begin_write(ring, &frame));
    check(tp_frame_vk_commands(frame, &cmd));
    triangle drawn = triangle_draw(vk.device, cmd, tp_image_vk_view(tp_frame_image(frame, 0)), WIDTH, HEIGHT);
    check(tp_frame_vk_submit(frame, NULL));

    tp_tensor tensor = make_tensor(tp_context_device(context));
    check(tp_ring_begin_read(ring, NULL, &frame));
    check(tp_image_read(tp_frame_image(frame, 0), &tensor, NULL, NULL));
    check(tp_frame_end(frame));
    print_tensor(tensor);

    tp_ring_destroy(ring);
    triangle_finish(vk.device, &drawn);
    tp_context_destroy(context);
    return 0;
}
