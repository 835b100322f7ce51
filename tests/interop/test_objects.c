/* Contexts, images, buffers and timelines without a ring. tests/interop/test_copies.py checks what copies do to values.
 */
#include "rig.h"

#include <stdio.h>

static void option_structs_may_be_older_or_newer(void **state)
{
    struct {
        tp_buffer_desc known;
        uint64_t later;
    } newer = {{sizeof newer, .bytes = 64}};
    tp_buffer *buffer;
    tp_ring *ring;
    OK(tp_buffer_create(context, &newer.known, &buffer));
    tp_buffer_destroy(buffer);
    newer.later = 1;
    FAILS(TP_ERROR_UNSUPPORTED, "upgrade", tp_buffer_create(context, &newer.known, &buffer));
    assert_null(buffer);
    FAILS(TP_ERROR_INVALID, "struct_size is 0", tp_buffer_create(context, &(tp_buffer_desc){.bytes = 64}, &buffer));
    OK(tp_ring_create(context, &(tp_ring_desc){offsetof(tp_ring_desc, depth), .depth = 999}, &ring));
    assert_int_equal(ring->depth, 3);
    tp_ring_destroy(ring);
}

static void impossible_objects_are_refused(void **state)
{
    tp_image *image;
    tp_buffer *buffer;
    const uint32_t size = sizeof(tp_image_desc);
    FAILS(TP_ERROR_INVALID, "empty", tp_image_create(context, &(tp_image_desc){size, TP_FORMAT_R8, 0, 4}, &image));
    FAILS(TP_ERROR_LIMIT, "allows", tp_image_create(context, &(tp_image_desc){size, TP_FORMAT_R8, 1 << 20, 4}, &image));
    FAILS(TP_ERROR_LIMIT, "layers",
          tp_image_create(context, &(tp_image_desc){size, TP_FORMAT_R8, 4, 4, 1 << 20}, &image));
    FAILS(TP_ERROR_UNSUPPORTED, "vkCmdCopyImageToBuffer",
          tp_image_create(context, &(tp_image_desc){size, VK_FORMAT_D24_UNORM_S8_UINT, 4, 4}, &image));
    FAILS(TP_ERROR_UNSUPPORTED, "VkFormat 23",
          tp_image_create(context, &(tp_image_desc){size, VK_FORMAT_R8G8B8_UNORM, 4, 4}, &image));
    FAILS(TP_ERROR_INVALID, "empty", tp_buffer_create(context, NULL, &buffer));
    FAILS(TP_ERROR_MEMORY, "more than",
          tp_buffer_create(context, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = UINT64_MAX}, &buffer));
}

static void impossible_copies_are_refused(void **state)
{
    tp_image *image;
    void *data = side->alloc(4096);
    const uint32_t size = sizeof(tp_copy);
    OK(tp_image_create(context, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_RG8, 8, 6}, &image));
    tp_tensor fits = rig_tensor(data, TP_U8, 6, 8), wide = rig_tensor(data, TP_U8, 6, 9), broadcast = fits, rgb = fits,
              square = fits;
    broadcast.strides[0] = 0;
    rgb.ndim = square.ndim = 3;
    rgb.shape[2] = 3;
    square.shape[0] = square.shape[2] = 2;
    FAILS(TP_ERROR_LIMIT, "high, and the image has room for", tp_image_write(image, &wide, NULL, stream));
    FAILS(TP_ERROR_LIMIT, "does not fit", tp_image_write(image, &fits, &(tp_copy){size, .x = 1}, stream));
    FAILS(TP_ERROR_INVALID, "leaves the 8x6 image",
          tp_image_write(image, &fits, &(tp_copy){size, .x = UINT32_MAX, .width = 9}, stream));
    FAILS(TP_ERROR_INVALID, "layer 1", tp_image_write(image, &fits, &(tp_copy){size, .layer = 1}, stream));
    FAILS(TP_ERROR_INVALID, "3 channels",
          tp_image_write(image, &rgb, &(tp_copy){size, .layout = TP_LAYOUT_HWC}, stream));
    FAILS(TP_ERROR_INVALID, "first or last", tp_image_write(image, &square, NULL, stream));
    FAILS(TP_ERROR_INVALID, "TP_COPY_SCALE", tp_image_write(image, &fits, &(tp_copy){size, .scale = {2}}, stream));
    FAILS(TP_ERROR_INVALID, "broadcast", tp_image_read(image, &broadcast, NULL, stream));
    OK(tp_image_write(image, &broadcast, NULL, stream));
    side->stream_finish(stream);
    tp_image_destroy(image);
    side->release(data);
}

static void a_buffer_is_a_tensor_and_a_timeline_orders_it(void **state)
{
    enum { WORDS = 1001 };
    tp_gpu *gpu = context->gpu;
    tp_buffer *buffer;
    tp_timeline *timeline;
    tp_tensor tensor;
    OK(tp_buffer_create(context, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = sizeof(uint32_t) * WORDS},
                        &buffer));
    OK(tp_timeline_create(context, &timeline));
    FAILS(TP_ERROR_LIMIT, "does not fit", tp_buffer_tensor(buffer, TP_U32, 1, (int64_t[]){WORDS + 1}, &tensor));
    OK(tp_buffer_tensor(buffer, TP_U32, 1, (int64_t[]){WORDS}, &tensor));
    assert_int_equal(tensor.device, tp_context_device(context));
    side->delay(stream, 20000);
    side->fill(stream, tensor.data, WORDS, 7);
    OK(tp_timeline_signal(timeline, 5, stream));

    /* Vulkan overwrites one of the words that the stream filled. */
    tp_recorder recorder;
    tp_barrier_batch acquire, release;
    tp_points waits = {0}, signals = {0};
    tp_barrier_batch_init(&acquire, testing_cuda(), gpu->work->family, true);
    tp_barrier_batch_init(&release, testing_cuda(), gpu->work->family, false);
    tp_barrier_batch_add(&acquire, &buffer->shared, NULL, false);
    tp_barrier_batch_add(&release, &buffer->shared, NULL, false);
    tp_points_add(&waits, (tp_vk_point){tp_timeline_vk(timeline), 5});
    tp_points_add(&signals, (tp_vk_point){tp_timeline_vk(timeline), 6});
    OK(tp_recorder_init(gpu, &recorder, gpu->work));
    OK(tp_recorder_begin(gpu, &recorder));
    tp_barrier_batch_record(&acquire, gpu, recorder.cmd);
    gpu->vk.vkCmdFillBuffer(recorder.cmd, tp_buffer_vk(buffer), sizeof(uint32_t) * (WORDS - 3), 4, 9);
    tp_barrier_batch_record(&release, gpu, recorder.cmd);
    OK(tp_recorder_submit(gpu, &recorder, &waits, &signals));

    uint32_t ends[2], *words = tensor.data;
    OK(tp_timeline_wait(timeline, 6, stream));
    side->span(stream, words, WORDS - 2, words + WORDS - 2);
    side->stream_finish(stream);
    side->copy(ends, words + WORDS - 2, sizeof ends);
    assert_int_equal(ends[0], 7);
    assert_int_equal(ends[1], 9);
    FAILS(TP_ERROR_INVALID, "only rises", tp_timeline_signal(timeline, 6, stream));
    assert_true(tp_recorder_finish(gpu, &recorder));
    tp_timeline_destroy(timeline);
    tp_buffer_destroy(buffer);
}

static char names[4096];

static VKAPI_ATTR VkResult keep_name(VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info)
{
    snprintf(names + strlen(names), sizeof names - strlen(names), "%d %s\n", (int)info->objectType, info->pObjectName);
    return VK_SUCCESS;
}

static void objects_have_names_and_tell_how_they_were_made(void **state)
{
    tp_ring *ring;
    tp_buffer *buffer;
    tp_painter *painter;
    tp_ring_desc desc = {sizeof desc, TP_RING_LATEST, .label = "100%s"};
    tp_vk_handles handles = {sizeof handles};
    assert_non_null(context->gpu->instance.vkSetDebugUtilsObjectNameEXT);
    context->gpu->instance.vkSetDebugUtilsObjectNameEXT = keep_name;
    OK(tp_ring_create(context, &desc, &ring));
    OK(tp_ring_add_image(ring, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_R8, 3, 2, .label = "%n mask"}));
    OK(tp_buffer_create(context, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = 64, .label = "weights"}, &buffer));
    OK(tp_painter_create(context, &painter));
    /* The numbers are of VkObjectType: semaphore, image, view, memory, buffer and pipeline. */
    const char *expected[] = {"5 100%s: writes",   "10 %n mask, slot 3", "14 %n mask, slot 0",
                              "8 %n mask, slot 1", "9 weights",          "19 tensorpane paint"};
    for (size_t i = 0; i < TP_COUNT(expected); i++)
        assert_non_null(strstr(names, expected[i]));

    OK(tp_ring_get_desc(ring, &desc));
    assert_true(desc.mode == TP_RING_LATEST && desc.depth == 4 && !desc.label);
    OK(tp_context_get_vk_handles(context, &handles));
    assert_true(handles.device == context->gpu->device && handles.transfer_queue == context->gpu->transfer->handle);
    assert_non_null(handles.get_proc(handles.instance, "vkGetDeviceProcAddr"));
    tp_painter_destroy(painter);
    tp_buffer_destroy(buffer);
    if (!testing_cuda())
        FAILS(TP_ERROR_UNSUPPORTED, "only a CUDA context",
              tp_buffer_import(context, names, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = 64}, &buffer));
    tp_ring_destroy(ring);
}

static void objects_outlive_their_context(void **state)
{
    tp_context *second;
    tp_painter *painter;
    uint8_t rgba[8], *data = side->alloc(2);
    const tp_tensor tensor = rig_tensor(data, TP_U8, 1, 2);
    side->copy(data, (uint8_t[]){3, 9}, 2);
    OK(tp_context_create(NULL, &second));
    assert_int_equal(tp_context_device(second),
                     tp_cuda_device_count(&(int){0}) == TP_OK ? TP_DEVICE_CUDA : TP_DEVICE_CPU);
    tp_context_destroy(second);
    OK(tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), side->device}, &second));
    OK(tp_painter_create(second, &painter));
    tp_context_destroy(second);
    FAILS(TP_ERROR_INVALID, "needs 8 bytes", tp_painter_render(painter, &tensor, NULL, NULL, rgba, 7));
    OK(tp_painter_render(painter, &tensor, &(tp_picture){sizeof(tp_picture), .colormap = TP_COLORMAP_GRAY}, NULL, rgba,
                         8));
    assert_memory_equal(rgba, ((uint8_t[]){0, 0, 0, 255, 255, 255, 255, 255}), 8);
    tp_painter_destroy(painter);
    side->release(data);
}

int test_objects(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(option_structs_may_be_older_or_newer),
        RIG_TEST(impossible_objects_are_refused),
        RIG_TEST(impossible_copies_are_refused),
        RIG_TEST(a_buffer_is_a_tensor_and_a_timeline_orders_it),
        RIG_TEST(objects_have_names_and_tell_how_they_were_made),
        RIG_TEST(objects_outlive_their_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
