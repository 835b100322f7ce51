/* Mistakes that would tear a frame, close another's, or hang a stream. Each is refused, and the ring goes on. */
#include "rig.h"

static void refuse_copies(tp_image *image, const char *words)
{
    uint32_t *memory = side->alloc(sizeof *memory * TEXELS);
    const tp_tensor tensor = rig_tensor(memory, TP_U32, HEIGHT, WIDTH);
    FAILS(TP_ERROR_STATE, words, tp_image_write(image, &tensor, NULL, stream));
    FAILS(TP_ERROR_STATE, words, tp_image_read(image, &tensor, NULL, stream));
    side->release(memory);
}

static void a_rings_image_is_copied_only_in_a_frame_of_the_tensor_side(void **state)
{
    for (tp_ring_mode mode = TP_RING_EVERY; mode <= TP_RING_TURNS; mode++) {
        tp_ring *ring = rig_ring(mode, TP_RING_TO_VULKAN, 0, 5000);
        tp_image *image = tp_ring_image(ring, 0, 0);
        tp_frame *frame;
        vk_end reader;
        vk_end_init(&reader, ring, false);
        refuse_copies(image, "has not been begun");
        OK(tp_ring_begin_write(ring, stream, &frame));
        OK(tp_frame_cancel(frame));
        refuse_copies(image, "frame has ended");
        OK(rig_write(ring, stream, 7, 0));
        refuse_copies(image, "frame has ended");
        OK(tp_ring_vk_begin_read(ring, &frame));
        assert_ptr_equal(tp_frame_image(frame, 0), image);
        refuse_copies(image, "on the Vulkan side");
        OK(vk_end_read_frame(&reader, frame, 7));
        refuse_copies(image, "frame has ended");
        vk_end_finish(&reader);
        assert_true(reader.last == 7 && !reader.wrong);
        tp_ring_destroy(ring);
    }
}

static void a_frame_whose_signal_nobody_fetched_is_not_submitted(void **state)
{
    tp_ring *ring = rig_ring(TP_RING_EVERY, TP_RING_FROM_VULKAN, 1, 0);
    tp_frame *frame;
    vk_end writer;
    vk_end_init(&writer, ring, false);
    for (uint32_t number = 1; number < 4; number++) { /* what an earlier frame fetched does not count */
        OK(tp_ring_vk_begin_write(ring, &frame));
        FAILS(TP_ERROR_STATE, "nobody asked tp_frame_vk_sync", tp_frame_vk_submitted(frame));
        OK(vk_end_write_frame(&writer, frame, number));
        assert_int_equal(rig_read(ring), number);
    }
    vk_end_finish(&writer);
    tp_ring_destroy(ring);
}

static void a_stale_handle_cannot_touch_its_slots_next_frame(void **state)
{
    tp_ring *ring = rig_ring(TP_RING_TURNS, TP_RING_TO_VULKAN, 0, 0);
    VkQueue queue = context->gpu->work->handle;
    tp_frame *stale, *frame;
    VkCommandBuffer cmd;
    OK(tp_ring_begin_write(ring, stream, &stale));
    OK(tp_frame_end(stale));
    for (int i = 0; i < 300; i++) {
        OK(tp_ring_begin_write(ring, stream, &frame));
        FAILS(TP_ERROR_STATE, "stale", tp_frame_end(stale));
        FAILS(TP_ERROR_STATE, "stale", tp_frame_cancel(stale));
        assert_true(!tp_frame_image(stale, 0) && !tp_frame_number(stale) && tp_frame_image(frame, 0));
        OK(tp_frame_end(frame));
    }

    OK(tp_ring_vk_begin_write(ring, &stale));
    OK(tp_frame_cancel(stale));
    OK(tp_ring_vk_begin_write(ring, &frame));
    assert_true(!tp_frame_vk_sync(stale) && !tp_frame_vk_sync2(stale) && tp_frame_vk_sync(frame));
    FAILS(TP_ERROR_STATE, "stale", tp_frame_vk_submitted(stale));
    FAILS(TP_ERROR_STATE, "stale", tp_frame_vk_use_image(stale, 0, NULL));
    FAILS(TP_ERROR_STATE, "stale", tp_frame_vk_commands(stale, &cmd));
    FAILS(TP_ERROR_STATE, "stale", tp_frame_vk_submit_acquire(stale, queue));
    OK(tp_frame_vk_commands(frame, &cmd));
    FAILS(TP_ERROR_STATE, "stale", tp_frame_cmd_release(stale, cmd));
    FAILS(TP_ERROR_STATE, "stale", tp_frame_vk_submit(stale, NULL));
    OK(tp_frame_vk_submit(frame, NULL));
    tp_ring_destroy(ring);
}

static void a_lent_command_buffer_is_closed_in_one_way(void **state)
{
    tp_ring *ring = rig_ring(TP_RING_EVERY, TP_RING_FROM_VULKAN, 1, 0);
    tp_gpu *gpu = context->gpu;
    const tp_vk_point none = {0};
    tp_frame *frame;
    VkCommandBuffer cmd, again;
    OK(tp_ring_vk_begin_write(ring, &frame));
    FAILS(TP_ERROR_STATE, "tp_frame_vk_commands first", tp_frame_vk_submit(frame, NULL));
    OK(tp_frame_vk_commands(frame, &cmd));
    OK(tp_frame_cancel(frame));

    OK(tp_ring_vk_begin_write(ring, &frame));
    OK(tp_frame_vk_commands(frame, &cmd));
    assert_non_null(tp_frame_vk_sync(frame));
    FAILS(TP_ERROR_STATE, "tp_frame_vk_submit must close it", tp_frame_vk_commands(frame, &again));
    FAILS(TP_ERROR_STATE, "tp_frame_vk_submit must close it", tp_frame_cmd_acquire(frame, cmd));
    FAILS(TP_ERROR_STATE, "tp_frame_vk_submit must close it", tp_frame_cmd_release(frame, cmd));
    FAILS(TP_ERROR_STATE, "tp_frame_vk_submit must close it", tp_frame_vk_submitted(frame));
    FAILS(TP_ERROR_STATE, "tp_frame_vk_submit must close it", tp_frame_vk_submit_acquire(frame, gpu->work->handle));
    FAILS(TP_ERROR_STATE, "give the uses before it", tp_frame_vk_use_image(frame, 0, NULL));
    FAILS(TP_ERROR_INVALID, "waits has no semaphore",
          tp_frame_vk_submit(frame, &(tp_vk_submit){sizeof(tp_vk_submit), .waits = &none, .wait_count = 1}));
    FAILS(TP_ERROR_LIMIT, "33 signals",
          tp_frame_vk_submit(frame, &(tp_vk_submit){sizeof(tp_vk_submit), .signal_count = TP_MAX_SUBMIT_POINTS + 1}));
    FAILS(TP_ERROR_INVALID, "tp_vk_submit.reserved",
          tp_frame_vk_submit(frame, &(tp_vk_submit){sizeof(tp_vk_submit), 1}));
    gpu->vk.vkCmdClearColorImage(cmd, tp_image_vk(tp_frame_image(frame, 0)), VK_IMAGE_LAYOUT_GENERAL,
                                 &(VkClearColorValue){.uint32 = {41}}, 1, &TP_COLOR_RANGE(1));
    OK(tp_frame_vk_submit(frame, NULL));
    assert_int_equal(rig_read(ring), 41);

    OK(tp_ring_vk_begin_write(ring, &frame));
    OK(tp_frame_vk_commands(frame, &cmd));
    tp_ring_destroy(ring); /* which takes the command buffer back */
}

#define RESERVED(type, ...) (&(type){sizeof(type), __VA_ARGS__, .reserved = 3})

/* test_launch.c has tp_module_desc and tp_launch. */
static void reserved_fields_must_be_zero(void **state)
{
    tp_ring *none, *ring = rig_ring(TP_RING_EVERY, TP_RING_FROM_VULKAN, 1, 0);
    tp_context *adopted;
    tp_image *image;
    tp_buffer *buffer;
    tp_frame *frame;
    const tp_image_desc *bad_image = RESERVED(tp_image_desc, TP_FORMAT_R8, 3, 2);
    FAILS(TP_ERROR_INVALID, "tp_image_desc.reserved is 3", tp_image_create(context, bad_image, &image));
    FAILS(TP_ERROR_INVALID, "tp_image_desc.reserved is 3", tp_ring_add_image(ring, bad_image));
    FAILS(TP_ERROR_INVALID, "tp_image_desc.reserved is 3",
          tp_ring_resize(ring, &(tp_resize){sizeof(tp_resize), .images = {bad_image}}));
    FAILS(TP_ERROR_INVALID, "tp_resize.reserved", tp_ring_resize(ring, RESERVED(tp_resize, .images = {NULL})));
    FAILS(TP_ERROR_INVALID, "tp_buffer_desc.reserved",
          tp_buffer_create(context, RESERVED(tp_buffer_desc, .bytes = 4), &buffer));
    FAILS(TP_ERROR_INVALID, "tp_ring_desc.reserved",
          tp_ring_create(context, RESERVED(tp_ring_desc, .depth = 1), &none));
    FAILS(TP_ERROR_INVALID, "tp_adopt_desc.reserved", tp_context_adopt(RESERVED(tp_adopt_desc, 0), &adopted));
    OK(tp_ring_vk_begin_write(ring, &frame));
    FAILS(TP_ERROR_INVALID, "tp_vk_use.reserved", tp_frame_vk_use_image(frame, 0, RESERVED(tp_vk_use, 0)));
    tp_ring_destroy(ring);
}

static void a_full_or_empty_ring_replaces_an_old_error(void **state)
{
    tp_ring *ring = rig_ring(TP_RING_EVERY, TP_RING_TO_VULKAN, 1, 0);
    tp_frame *frame;
    FAILS(TP_ERROR_INVALID, "NULL", tp_frame_end(NULL));
    const char *kept = tp_last_error();
    FAILS(TP_EMPTY, "no new frame to read", tp_ring_vk_begin_read(ring, &frame));
    OK(rig_write(ring, stream, 1, 0));
    FAILS(TP_FULL, "no frame to write", tp_ring_begin_write(ring, stream, &frame));
    assert_non_null(strstr(kept, "NULL"));
    OK(tp_ring_vk_begin_read(ring, &frame));
    FAILS(TP_ERROR_INVALID, "NULL", tp_frame_end(NULL));
    FAILS(TP_EMPTY, "no new frame to read", tp_ring_wait(ring, 0));
    tp_ring_destroy(ring);
}

int test_misuse(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_rings_image_is_copied_only_in_a_frame_of_the_tensor_side),
        RIG_TEST(a_frame_whose_signal_nobody_fetched_is_not_submitted),
        RIG_TEST(a_stale_handle_cannot_touch_its_slots_next_frame),
        RIG_TEST(a_lent_command_buffer_is_closed_in_one_way),
        RIG_TEST(reserved_fields_must_be_zero),
        RIG_TEST(a_full_or_empty_ring_replaces_an_old_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
