/* The list of ways to get a frame from CUDA to a render target. */
#include "bench.h"

void run_frame_rows(bench *b, VkExtent2D size)
{
    static const struct {
        const char *name;
        gl_path path;
        int batch;
        draw_kind draw;
    } gl[] = {
        {"frame/gl-host", GL_PATH_HOST, 1},
        {"frame/gl-copy-sync", GL_PATH_COPY_SYNC, 1},
        {"frame/gl-surface", GL_PATH_SURFACE, 1},
        {"frame/gl-batch-3", GL_PATH_SURFACE, 3},
        {"frame/gl-batch-8", GL_PATH_SURFACE, 8},
        {"frame/gl-no-cuda", GL_PATH_NO_CUDA, 1},
        {"frame/gl-copy-sync-fragment", GL_PATH_COPY_SYNC, 1, DRAW_FRAGMENT},
        {"frame/gl-surface-fragment", GL_PATH_SURFACE, 1, DRAW_FRAGMENT},
        {"frame/gl-batch-3-fragment", GL_PATH_SURFACE, 3, DRAW_FRAGMENT},
    };
    static const struct {
        const char *name;
        vk_plan plan;
    } vulkan[] = {
        {"frame/vk-ring-1", {1}},
        {"frame/vk-ring-1-sleeping", {1, .sleeps = true}},
        {"frame/vk-ring-3", {3}},
        {"frame/vk-ring-8", {8}},
        {"frame/vk-ring-16", {16}},
        {"frame/vk-transfer", {3, DRAW_COPY}},
        {"frame/vk-ring-3-fragment", {3, DRAW_FRAGMENT}},
        {"frame/vk-ring-8-graphics-queue", {8, .on_graphics = true}},
        {"frame/vk-ring-8-prerecorded", {8, .prerecorded = true}},
        {"frame/vk-batch-3", {1, .batch = 3}},
        {"frame/vk-batch-8", {1, .batch = 8}},
        {"frame/vk-batch-8-ring-3", {3, .batch = 8}},
        {"frame/vk-ring-8-linear", {8, .linear = true}},
    };
    static const struct {
        const char *name;
        queue_plan plan;
    } queue[] = {
        {"frame/vk-queue", {1}},
        {"frame/vk-queue-2", {2}},
        {"frame/vk-queue-graphics", {1, .on_graphics = true}},
    };
    row result;
    inputs_fill(b, TP_F32);
    for (size_t i = 0; i < COUNT(gl) && b->has_gl; i++)
        if (report_begin(b, &result, gl[i].name, size))
            measure(b, &result, gl_frames(b, size, gl[i].path, gl[i].batch, gl[i].draw));
    for (size_t i = 0; i < COUNT(vulkan); i++)
        if (report_begin(b, &result, vulkan[i].name, size))
            measure(b, &result, vk_frames(b, size, vulkan[i].plan));
    for (size_t i = 0; i < COUNT(queue) && b->vk.can_launch; i++)
        if ((queue[i].plan.queues == 1 || b->vk.second_compute.handle) && report_begin(b, &result, queue[i].name, size))
            measure(b, &result, queue_frames(b, size, queue[i].plan));
}
