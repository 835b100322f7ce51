/* Rings that are resized while frames are in flight. */
#include "rig.h"

#include <unistd.h>

enum { TIMEOUT_MS = 10000, STORM_FRAMES = 600 };

static atomic_int retired_images, retired_buffers;

static void count_retired(void *user, tp_image *image, tp_buffer *buffer)
{
    assert_true(user == &retired_images && !image != !buffer);
    ++*(image ? &retired_images : &retired_buffers);
}

static tp_image_desc image_of(uint32_t width, uint32_t height)
{
    return (tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_R32UI, width, height};
}

/* The buffer has as many bytes as the image has texels, which shows that the two change together. */
static tp_status resize(tp_ring *ring, uint32_t width, uint32_t height)
{
    tp_image_desc image = image_of(width, height);
    tp_buffer_desc buffer = {sizeof buffer, .bytes = (uint64_t)width * height};
    return tp_ring_resize(ring, &(tp_resize){sizeof(tp_resize), .images = {&image}, .buffers = {&buffer}});
}

static tp_ring *create_ring(tp_ring_mode mode, tp_ring_direction direction, uint32_t depth, uint32_t timeout_ms)
{
    tp_ring *ring;
    tp_image_desc image = image_of(WIDTH, HEIGHT);
    tp_ring_desc desc = {
        sizeof desc, mode, direction, depth, timeout_ms, .on_retire = count_retired, .user = &retired_images};
    retired_images = retired_buffers = 0;
    OK(tp_ring_create(context, &desc, &ring));
    OK(tp_ring_add_image(ring, &image));
    OK(tp_ring_add_buffer(ring, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = TEXELS}));
    return ring;
}

static uint32_t width_of(const tp_frame *frame)
{
    tp_image_desc image = {sizeof image};
    tp_buffer_desc buffer = {sizeof buffer};
    OK(tp_image_get_desc(tp_frame_image(frame, 0), &image));
    OK(tp_buffer_get_desc(tp_frame_buffer(frame, 0), &buffer));
    assert_int_equal(buffer.bytes, image.width * image.height);
    return image.width;
}

static void await_retired(int count)
{
    for (uint64_t deadline = tp_deadline(TIMEOUT_MS); retired_buffers < count && tp_now() < deadline;)
        usleep(1000);
    usleep(20000); /* long enough for one too many */
    assert_int_equal(retired_images, count);
    assert_int_equal(retired_buffers, count);
}

static void read_next(vk_end *reader, uint32_t width)
{
    tp_frame *frame;
    OK(tp_ring_vk_begin_read(reader->ring, &frame));
    assert_int_equal(width_of(frame), width);
    OK(vk_end_read_frame(reader, frame, tp_frame_number(frame)));
}

static void a_resize_waits_for_nothing_and_storage_goes_with_its_last_use(void **state)
{
    tp_ring *ring = create_ring(TP_RING_EVERY, TP_RING_TO_VULKAN, 3, 0);
    tp_timeline *gate;
    vk_end reader;
    vk_end_init(&reader, ring, false);
    OK(tp_timeline_create(context, &gate));
    side->delay(stream, 1500000);
    OK(tp_timeline_signal(gate, 1, stream));
    OK(rig_write(ring, stream, 1, 0));
    OK(rig_write(ring, stream, 2, 0));
    read_next(&reader, WIDTH);

    uint64_t opened;
    OK(resize(ring, 9, 5));
    OK(rig_write(ring, stream, 3, 0));
    int retired_early = retired_images;
    OK(tp_timeline_value(gate, &opened));
    assert_int_equal(opened, 0);
    assert_in_range(retired_early, 0, 1); /* the slot that was never used */
    assert_int_equal(tp_ring_image(ring, 1, 0)->desc.width, 9);
    assert_int_equal(tp_ring_buffer(ring, 1, 0)->desc.bytes, 45);

    side->stream_finish(stream);
    await_retired(2); /* and the one that was read */
    read_next(&reader, WIDTH);
    await_retired(3);
    read_next(&reader, 9);
    vk_end_finish(&reader);
    assert_true(reader.distinct == 3 && !reader.wrong);
    tp_ring_destroy(ring);
    await_retired(6);
    tp_timeline_destroy(gate);
}

static void a_cancelled_write_keeps_the_frame_that_it_would_have_replaced(void **state)
{
    tp_ring *ring = create_ring(TP_RING_TURNS, TP_RING_TO_VULKAN, 1, 0);
    tp_frame *frame;
    vk_end end;
    vk_end_init(&end, ring, false);
    OK(rig_write(ring, stream, 1, 0));
    for (uint32_t width = 5; width <= 6; width++) {
        OK(resize(ring, width, 3));
        OK(tp_ring_begin_write(ring, stream, &frame));
        assert_int_equal(width_of(frame), width);
        if (width == 6)
            OK(resize(ring, 7, 3));
        OK(tp_frame_cancel(frame));
    }
    await_retired(2);
    read_next(&end, WIDTH);

    /* Its first barrier was submitted for a frame that was then cancelled, and Vulkan is the first to use it. */
    OK(tp_ring_begin_write(ring, stream, &frame));
    OK(tp_frame_cancel(frame));
    OK(vk_end_write(&end, 2));
    assert_int_equal(rig_read(ring), 2);
    await_retired(3);
    vk_end_finish(&end);
    assert_true(end.last == 1 && !end.wrong);
    tp_ring_destroy(ring);
}

static void a_latest_reader_keeps_its_frame_until_there_is_a_newer(void **state)
{
    tp_ring *ring = create_ring(TP_RING_LATEST, TP_RING_TO_VULKAN, 4, TIMEOUT_MS);
    vk_end reader;
    vk_end_init(&reader, ring, false);
    OK(rig_write(ring, stream, 1, 0));
    OK(resize(ring, 9, 5));
    read_next(&reader, WIDTH);
    await_retired(3);
    read_next(&reader, WIDTH);
    OK(rig_write(ring, stream, 2, 0));
    OK(tp_ring_wait(ring, TIMEOUT_MS));
    vk_end_flush(&reader);
    read_next(&reader, 9);
    read_next(&reader, 9);
    await_retired(4);
    vk_end_finish(&reader);
    assert_true(reader.last == 2 && !reader.wrong);
    tp_ring_destroy(ring);
}

static void the_callers_objects_come_back_and_a_bad_resize_changes_nothing(void **state)
{
    tp_ring *pictures, *ring = create_ring(TP_RING_EVERY, TP_RING_FROM_VULKAN, 2, 0);
    tp_image_desc good = image_of(9, 5), empty = image_of(0, 5);
    tp_image *own[2];
    const uint32_t size = sizeof(tp_resize);
    good.flags = TP_IMAGE_DEFERRED;
    for (int i = 0; i < 2; i++)
        OK(tp_image_create(context, &good, &own[i]));
    OK(tp_ring_create(context, NULL, &pictures));
    tp_image *before = tp_ring_image(ring, 0, 0);
    FAILS(TP_ERROR_STATE, "no images or buffers", resize(pictures, 9, 5));
    FAILS(TP_ERROR_INVALID, "empty", tp_ring_resize(ring, &(tp_resize){size, .images = {&empty}}));
    FAILS(TP_ERROR_INVALID, "no image 1", tp_ring_resize(ring, &(tp_resize){size, .images = {&good, &good}}));
    FAILS(TP_ERROR_INVALID, "both",
          tp_ring_resize(ring, &(tp_resize){size, .images = {&good}, .attached_images = {own}}));
    FAILS(TP_ERROR_INVALID, "in a ring already",
          tp_ring_resize(ring, &(tp_resize){size, .attached_images = {(tp_image *[]){own[0], own[0]}}}));
    FAILS(TP_ERROR_INVALID, "empty",
          tp_ring_resize(ring, &(tp_resize){size, .buffers = {&(tp_buffer_desc){sizeof(tp_buffer_desc)}},
                                            .attached_images = {own}}));
    assert_ptr_equal(tp_ring_image(ring, 0, 0), before);
    assert_int_equal(retired_images, 0);

    vk_end writer;
    vk_end_init(&writer, ring, false);
    OK(tp_ring_resize(ring, &(tp_resize){size, .attached_images = {own}}));
    assert_ptr_equal(tp_ring_image(ring, 1, 0), own[1]);
    OK(vk_end_write(&writer, 7));
    assert_int_equal(rig_read(ring), 7);
    vk_end_finish(&writer);
    tp_ring_destroy(ring);
    assert_true(retired_images == 4 && retired_buffers == 2);
    FAILS(TP_ERROR_INVALID, "slot 2", tp_ring_attach_images(pictures, (tp_image *[]){own[0], own[1], NULL}, 3));
    tp_ring_destroy(pictures);
    for (int i = 0; i < 2; i++)
        tp_image_destroy(own[i]);
}

typedef struct storm {
    tp_ring *ring;
    atomic_bool over;
    atomic_uint frames;
    atomic_int resizes;
    _Atomic tp_status resized;
    tp_status written;
} storm;

/* Resizes as fast as it can, but at most twice for each frame. */
static void *resize_all_along(void *user)
{
    storm *self = user;
    for (; !self->over && self->resized == TP_OK; self->resizes++) {
        while (!self->over && self->resizes > 2 * (int)self->frames)
            usleep(50);
        self->resized = resize(self->ring, 1 + self->resizes * 7 % WIDTH, 2 + self->resizes * 5 % (HEIGHT - 1));
    }
    return NULL;
}

/* On a busy GPU a resize can outlast hundreds of frames, so the writer lets the resizes keep up. */
static void count_frames(storm *self, uint32_t count)
{
    self->frames += count;
    while (self->resized == TP_OK && self->resizes < (int)self->frames / 40)
        usleep(100);
}

static void *write_all(void *user)
{
    storm *self = user;
    for (uint32_t number = 1; number <= STORM_FRAMES && self->written == TP_OK; number++) {
        self->written = rig_write(self->ring, stream, number, number % 3 * 100);
        count_frames(self, 1);
        usleep(500);
    }
    return NULL;
}

/* Three threads. Returns how many different frames arrived. */
static uint64_t storm_to_vulkan(storm *self)
{
    pthread_t writer;
    vk_end reader;
    uint32_t changes = 0, last_width = 0;
    vk_end_init(&reader, self->ring, false);
    assert_int_equal(pthread_create(&writer, NULL, write_all, self), 0);
    for (uint64_t number = 0; number < STORM_FRAMES;) {
        tp_frame *frame;
        OK(tp_ring_wait(self->ring, TIMEOUT_MS));
        OK(tp_ring_vk_begin_read(self->ring, &frame));
        number = tp_frame_number(frame);
        changes += width_of(frame) != last_width;
        last_width = width_of(frame);
        OK(vk_end_read_frame(&reader, frame, number));
    }
    pthread_join(writer, NULL);
    OK(self->written);
    vk_end_finish(&reader);
    assert_true(!reader.wrong && !reader.backwards && changes > 10);
    return reader.distinct;
}

/* Vulkan writes as many frames as the ring holds before any is read. */
static void storm_from_vulkan(storm *self, uint32_t ahead)
{
    vk_end writer;
    vk_end_init(&writer, self->ring, false);
    for (uint32_t number = 1; number <= STORM_FRAMES; number += ahead, count_frames(self, ahead)) {
        for (uint32_t i = 0; i < ahead; i++)
            OK(vk_end_write(&writer, number + i));
        for (uint32_t i = 0; i < ahead; i++)
            assert_int_equal(rig_read(self->ring), number + i);
    }
    vk_end_finish(&writer);
}

static void a_storm_of_resizes_loses_and_tears_no_frame(void **state)
{
    for (int i = 0; i < 5; i++) {
        tp_ring_mode mode = i / 2;
        uint32_t depth = mode == TP_RING_TURNS ? 1 : mode == TP_RING_EVERY ? 3 : 4;
        tp_ring_direction direction = i % 2 || mode == TP_RING_TURNS ? TP_RING_FROM_VULKAN : TP_RING_TO_VULKAN;
        storm self = {create_ring(mode, direction, depth, TIMEOUT_MS)};
        pthread_t resizer;
        assert_int_equal(pthread_create(&resizer, NULL, resize_all_along, &self), 0);
        if (direction == TP_RING_TO_VULKAN) {
            assert_in_range(storm_to_vulkan(&self), mode == TP_RING_EVERY ? STORM_FRAMES : 10, STORM_FRAMES);
        } else if (mode != TP_RING_LATEST) {
            storm_from_vulkan(&self, depth);
        } else {
            vk_end writer;
            vk_end_init(&writer, self.ring, false);
            for (uint32_t number = 1; number <= STORM_FRAMES; number++, count_frames(&self, 1)) {
                OK(vk_end_write(&writer, number));
                OK(tp_ring_wait(self.ring, TIMEOUT_MS));
                assert_int_equal(rig_read(self.ring), number);
            }
            vk_end_finish(&writer);
        }
        self.over = true;
        pthread_join(resizer, NULL);
        OK(self.resized);
        tp_ring_destroy(self.ring);
        print_message("%d resizes\n", self.resizes);
        assert_true(self.resizes > 10);
        assert_int_equal(retired_images, (self.resizes + 1) * depth);
        assert_int_equal(retired_buffers, retired_images);
    }
}

static void a_resize_keeps_the_usage_unless_it_gives_one(void **state)
{
    const uint32_t drawn_into = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, vertices = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT;
    tp_image_desc image = image_of(WIDTH, HEIGHT);
    tp_buffer_desc buffer = {sizeof buffer, vertices, .bytes = TEXELS};
    tp_ring *ring;
    image.usage = drawn_into;
    OK(tp_ring_create(context, NULL, &ring));
    OK(tp_ring_add_image(ring, &image));
    OK(tp_ring_add_buffer(ring, &buffer));
    OK(resize(ring, 7, 5));
    OK(tp_image_get_desc(tp_ring_image(ring, 1, 0), &image));
    OK(tp_buffer_get_desc(tp_ring_buffer(ring, 1, 0), &buffer));
    assert_true(image.width == 7 && image.usage == drawn_into && buffer.usage & vertices);

    image.usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    OK(tp_ring_resize(ring, &(tp_resize){sizeof(tp_resize), .images = {&image}}));
    OK(tp_image_get_desc(tp_ring_image(ring, 1, 0), &image));
    assert_int_equal(image.usage, VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    tp_ring_destroy(ring);
}

int test_resize(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_resize_waits_for_nothing_and_storage_goes_with_its_last_use),
        RIG_TEST(a_cancelled_write_keeps_the_frame_that_it_would_have_replaced),
        RIG_TEST(a_latest_reader_keeps_its_frame_until_there_is_a_newer),
        RIG_TEST(the_callers_objects_come_back_and_a_bad_resize_changes_nothing),
        RIG_TEST(a_resize_keeps_the_usage_unless_it_gives_one),
        RIG_TEST(a_storm_of_resizes_loses_and_tears_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
