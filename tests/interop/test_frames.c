/* Frames that carry their number in every texel cross from a writer's thread to a reader's. */
#include "rig.h"

#include <unistd.h>

#ifdef __SANITIZE_THREAD__ /* which is several times slower */
enum { FRAMES = 1500 };
#else
enum { FRAMES = 10000 };
#endif
enum { AHEAD = 300, TIMEOUT_MS = 10000 };

typedef struct race {
    tp_ring *ring;
    uint32_t frames;
    uint32_t writer_delay_us; /* on its stream, in the middle of each frame */
    uint32_t reader_delay_us;
    bool ahead;    /* the writer's thread is let run AHEAD frames before its stream */
    bool pictures; /* through tp_ring_show, in shapes that change */
    tp_status written;
} race;

static tp_status show(const race *self, uint32_t *words, uint32_t number)
{
    tp_tensor tensor = rig_tensor(words, TP_U32, HEIGHT - number / 700 % 3 * 9, 20 + number / 500 % 4 * 15);
    side->fill(stream, words, TEXELS, number);
    if (self->writer_delay_us)
        side->delay(stream, self->writer_delay_us);
    return tp_ring_show(self->ring, &tensor, NULL, stream);
}

static void *write_all(void *user)
{
    race *self = user;
    uint32_t *words = side->alloc(sizeof *words * TEXELS);
    for (uint32_t number = 1; number <= self->frames && self->written == TP_OK; number++) {
        if (self->ahead && number % AHEAD == 1) { /* the stream stands still while the next lot is enqueued */
            side->stream_finish(stream);
            side->delay(stream, 30000);
        } else if (!self->ahead && number % 8 == 0) {
            side->stream_finish(stream);
        }
        self->written =
            self->pictures ? show(self, words, number) : rig_write(self->ring, stream, number, self->writer_delay_us);
    }
    side->stream_finish(stream);
    side->release(words);
    return NULL;
}

/* Reads until the last frame has come. */
static vk_end run(race *self, bool skip_wait)
{
    vk_end reader;
    pthread_t writer;
    vk_end_init(&reader, self->ring, false);
    reader.skip_wait = skip_wait;
    assert_int_equal(pthread_create(&writer, NULL, write_all, self), 0);
    for (uint64_t number = 0; number < self->frames;) {
        tp_frame *frame;
        OK(tp_ring_wait(self->ring, TIMEOUT_MS));
        OK(tp_ring_vk_begin_read(self->ring, &frame));
        number = tp_frame_number(frame);
        if (self->reader_delay_us)
            usleep(self->reader_delay_us);
        OK(vk_end_read_frame(&reader, frame, number));
    }
    pthread_join(writer, NULL);
    OK(self->written);
    vk_end_finish(&reader);
    return reader;
}

static vk_end run_whole(race self, tp_ring_mode mode, uint32_t depth)
{
    uint32_t timeout = mode == TP_RING_EVERY ? TIMEOUT_MS : 0; /* so a LATEST writer fails if it ever has to wait */
    if (self.pictures)
        OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), mode, .depth = depth, .timeout_ms = timeout},
                          &self.ring));
    else
        self.ring = rig_ring(mode, TP_RING_TO_VULKAN, depth, timeout);
    self.frames = FRAMES;
    vk_end reader = run(&self, false);
    print_message("%" PRIu64 " different frames arrived, at depth %u\n", reader.distinct, self.ring->depth);
    tp_ring_destroy(self.ring);
    assert_int_equal(reader.wrong, 0);
    assert_int_equal(reader.backwards, 0);
    assert_int_equal(reader.last, FRAMES);
    assert_in_range(reader.distinct, mode == TP_RING_EVERY ? FRAMES : FRAMES / AHEAD, FRAMES);
    return reader;
}

static void every_with_a_slow_writer(void **state)
{
    run_whole((race){.writer_delay_us = 100}, TP_RING_EVERY, 3);
}

static void every_with_a_slow_reader(void **state)
{
    run_whole((race){.reader_delay_us = 100}, TP_RING_EVERY, 3);
}

static void every_with_a_writer_that_wants_to_run_ahead(void **state)
{
    run_whole((race){.ahead = true, .pictures = true}, TP_RING_EVERY, 8);
}

static void latest_with_a_slow_writer(void **state)
{
    run_whole((race){.writer_delay_us = 100}, TP_RING_LATEST, 4);
}

static void latest_with_a_slow_reader(void **state)
{
    assert_true(run_whole((race){.writer_delay_us = 20, .reader_delay_us = 2000}, TP_RING_LATEST, 4).distinct < FRAMES);
}

static void latest_with_a_writer_300_frames_ahead(void **state)
{
    run_whole((race){.writer_delay_us = 20, .ahead = true}, TP_RING_LATEST, 4);
}

static void latest_pictures_with_a_writer_300_frames_ahead(void **state)
{
    run_whole((race){.writer_delay_us = 20, .ahead = true, .pictures = true}, TP_RING_LATEST, 4);
}

static void every_fails_without_the_semaphore_wait(void **state)
{
    race self = {rig_ring(TP_RING_EVERY, TP_RING_TO_VULKAN, 3, TIMEOUT_MS), 50, .writer_delay_us = 10000};
    vk_end reader = run(&self, true);
    tp_ring_destroy(self.ring);
    print_message("%" PRIu64 " of %u frames were torn or stale\n", reader.wrong, self.frames);
    assert_true(reader.wrong > 0);
}

static void every_from_vulkan_on_each_queue(void **state)
{
    for (int transfer = 0; transfer < 2; transfer++) {
        tp_ring *ring = rig_ring(TP_RING_EVERY, TP_RING_FROM_VULKAN, 3, 0);
        vk_end writer;
        vk_end_init(&writer, ring, transfer);
        for (uint32_t written = 0, read = 0; read < 1000;) {
            while (vk_end_write(&writer, written + 1) == TP_OK)
                written++;
            assert_int_equal(written, read + 3);
            for (uint32_t count = read % 3 + 1; count; count--)
                assert_int_equal(rig_read(ring), ++read);
        }
        vk_end_finish(&writer);
        tp_ring_destroy(ring);
    }
}

static void latest_from_vulkan(void **state)
{
    tp_ring *ring = rig_ring(TP_RING_LATEST, TP_RING_FROM_VULKAN, 0, 0);
    vk_end writer;
    vk_end_init(&writer, ring, false);
    uint32_t written = 0, seen = 0;
    while (written < 1000) {
        for (uint32_t count = written % 7 + 1; count; count--)
            OK(vk_end_write(&writer, ++written));
        OK(tp_ring_wait(ring, TIMEOUT_MS));
        uint32_t number = rig_read(ring);
        assert_in_range(number, seen + 1, written);
        seen = number;
    }
    vk_end_finish(&writer);
    assert_int_equal(rig_read(ring), written);
    tp_ring_destroy(ring);
}

static void writers_may_change_streams(void **state)
{
    tp_stream streams[] = {stream, side->stream_create()};
    for (tp_ring_mode mode = TP_RING_EVERY; mode <= TP_RING_LATEST; mode++) {
        tp_ring *ring = rig_ring(mode, TP_RING_TO_VULKAN, 4, 0);
        vk_end reader;
        vk_end_init(&reader, ring, true);
        for (uint32_t number = 0; number < 400; number += 2) {
            OK(rig_write(ring, streams[0], number + 1, 1000));
            OK(rig_write(ring, streams[1], number + 2, 0));
            for (int i = 0; i < (mode == TP_RING_EVERY ? 2 : 1); i++) {
                OK(tp_ring_wait(ring, TIMEOUT_MS));
                OK(vk_end_read(&reader));
            }
        }
        vk_end_finish(&reader);
        assert_int_equal(reader.wrong + reader.backwards, 0);
        assert_true(reader.distinct >= 200);
        tp_ring_destroy(ring);
    }
    side->stream_destroy(streams[1]);
}

int test_frames(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_with_a_slow_writer),
        RIG_TEST(every_with_a_slow_reader),
        RIG_TEST(every_with_a_writer_that_wants_to_run_ahead),
        RIG_TEST(latest_with_a_slow_writer),
        RIG_TEST(latest_with_a_slow_reader),
        RIG_TEST(latest_with_a_writer_300_frames_ahead),
        RIG_TEST(latest_pictures_with_a_writer_300_frames_ahead),
        RIG_TEST(every_fails_without_the_semaphore_wait),
        RIG_TEST(every_from_vulkan_on_each_queue),
        RIG_TEST(latest_from_vulkan),
        RIG_TEST(writers_may_change_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
