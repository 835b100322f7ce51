/* A steady frame allocates nothing: not in C, not in Vulkan, and not in CUDA, where only imports do. */
#include "rig.h"
#include "submit.h"

#include "picture/paint/painter.h"

_Thread_local int rig_allocations;
static struct VolkDeviceTable driver;
static tp_backend backend;

/* The linker sends the library's calls here. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__real_calloc(size_t count, size_t size);
void *__real_malloc(size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    rig_allocations++;
    return __real_calloc(count, size);
}

void *__wrap_malloc(size_t size)
{
    rig_allocations++;
    return __real_malloc(size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static VKAPI_ATTR VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo *info,
                                           const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory)
{
    rig_allocations++;
    return driver.vkAllocateMemory(device, info, callbacks, memory);
}

static VKAPI_ATTR VkResult allocate_commands(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                             VkCommandBuffer *cmds)
{
    rig_allocations++;
    return driver.vkAllocateCommandBuffers(device, info, cmds);
}

static tp_status import_image(tp_backend *self, tp_backend_image *imported, const tp_memory_export *memory)
{
    rig_allocations++;
    return backend.import_image(self, imported, memory);
}

static void paint_frames(tp_ring *ring, tp_painter *painter, tp_recorder *recorder, const tp_tensor *tensor,
                         const tp_paint_target *target)
{
    for (int i = 0; i < 50; i++) {
        tp_frame *frame;
        OK(tp_ring_show(ring, tensor, NULL, stream));
        OK(tp_ring_wait(ring, 10000));
        OK(tp_ring_vk_begin_read(ring, &frame));
        OK(tp_recorder_begin(context->gpu, recorder));
        OK(tp_frame_cmd_acquire(frame, recorder->cmd));
        tp_cmd_layout(context->gpu, recorder->cmd, target->image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
        OK(tp_painter_cmd_paint(painter, recorder->cmd, frame, target));
        OK(tp_frame_cmd_release(frame, recorder->cmd));
        OK(submit_frame(frame, recorder));
        OK(tp_frame_vk_submitted(frame));
    }
}

static void a_steady_frame_allocates_nothing(void **state)
{
    tp_gpu *gpu = context->gpu;
    driver = gpu->vk;
    backend = *context->backend;
    gpu->vk.vkAllocateMemory = allocate_memory;
    gpu->vk.vkAllocateCommandBuffers = allocate_commands;
    context->backend->import_image = import_image;

    tp_painter *painter;
    tp_recorder recorder;
    tp_gpu_image canvas;
    tp_tensor tensor = rig_tensor(side->alloc(sizeof(float) * TEXELS), TP_F32, HEIGHT, WIDTH);
    OK(tp_painter_create(context, &painter));
    OK(tp_recorder_init(gpu, &recorder, gpu->work));
    OK(tp_gpu_canvas_init(gpu, &canvas, (VkExtent2D){90, 50}));
    tp_paint_target target = {sizeof target, VK_FORMAT_R8G8B8A8_UNORM, canvas.handle, .area.extent = canvas.size};
    for (tp_ring_mode mode = TP_RING_EVERY; mode <= TP_RING_LATEST; mode++) {
        tp_ring *ring;
        OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), mode}, &ring));
        rig_allocations = 0;
        paint_frames(ring, painter, &recorder, &tensor, &target);
        assert_true(rig_allocations > 0);
        rig_allocations = 0;
        paint_frames(ring, painter, &recorder, &tensor, &target);
        assert_int_equal(rig_allocations, 0);
        tp_ring_destroy(ring);
    }
    assert_true(tp_recorder_finish(gpu, &recorder));
    tp_gpu_image_finish(gpu, &canvas);
    tp_painter_destroy(painter);
    side->release(tensor.data);
}

int test_steady(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(a_steady_frame_allocates_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
