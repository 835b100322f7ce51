/* Long runs leave memory and file descriptors flat. CUDA counts the whole card's memory, so nothing else may be using
 * the GPU meanwhile. */
#include "rig.h"
#include "usage.h"

enum { MIB = 1 << 20 };

typedef struct usage {
    long device, resident;
    int fds;
} usage;

static usage measure(void)
{
    side->stream_finish(stream);
    return (usage){side->bytes_in_use ? side->bytes_in_use() : 0, resident_bytes(), count_fds()};
}

static void assert_flat(usage before)
{
    usage after = measure();
    print_message("device memory %+ld KiB, resident memory %+ld KiB, file descriptors %+d\n",
                  (after.device - before.device) / 1024, (after.resident - before.resident) / 1024,
                  after.fds - before.fds);
    assert_true(after.device - before.device <= 4L * MIB);
    assert_true(after.resident - before.resident <= 4L * MIB);
    assert_int_equal(after.fds, before.fds);
}

/* Shows a frame that has its number in every texel. */
static void show(tp_ring *ring, uint32_t *word, uint32_t number, int64_t height, int64_t width)
{
    tp_tensor tensor = rig_tensor(word, TP_U32, height, width);
    tensor.strides[0] = tensor.strides[1] = 0;
    side->fill(stream, word, 1, number);
    OK(tp_ring_show(ring, &tensor, NULL, stream));
}

static void read_last(vk_end *reader, uint32_t number)
{
    side->stream_finish(stream);
    vk_end_flush(reader);
    OK(tp_ring_wait(reader->ring, TP_GPU_TIMEOUT_MS));
    OK(vk_end_read(reader));
    vk_end_finish(reader);
    assert_int_equal(reader->last, number);
    assert_int_equal(reader->wrong + reader->backwards, 0);
}

static void a_million_frames(void **state)
{
    enum { FRAMES = 1000000, WARM = FRAMES / 10, BETWEEN_READS = 50 };
    uint32_t *word = side->alloc(sizeof *word);
    usage before = {0};
    tp_ring *ring;
    vk_end reader;
    OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST, .depth = TP_MAX_DEPTH}, &ring));
    vk_end_init(&reader, ring, true);
    for (uint32_t number = 1; number <= FRAMES; number++) {
        show(ring, word, number, 5, 7);
        if (number == WARM)
            before = measure();
        if (number % BETWEEN_READS == 1)
            assert_true(vk_end_read(&reader) >= TP_OK);
    }
    assert_flat(before);
    read_last(&reader, FRAMES);
    assert_true(reader.distinct > 100);
    tp_ring_destroy(ring);
    side->release(word);
}

static void cycle(uint32_t *word, int64_t extra)
{
    tp_context *own;
    tp_ring *ring;
    vk_end reader;
    OK(tp_context_create_on(context->gpu, tp_context_is_cuda(context) ? context->backend->index : -1, &own));
    side->prepare(own);
    OK(tp_ring_create(own, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST, .depth = 3}, &ring));
    vk_end_init(&reader, ring, true);
    show(ring, word, 1, 9, 20 + extra);
    show(ring, word, 2, 30 + extra, 40);
    show(ring, word, 3, 60, 90 - extra);
    read_last(&reader, 3);
    tp_ring_destroy(ring);
    tp_context_destroy(own);
}

static void a_thousand_cycles_of_create_resize_and_destroy(void **state)
{
    uint32_t *word = side->alloc(sizeof *word);
    for (int i = 0; i < 50; i++)
        cycle(word, i);
    usage before = measure();
    for (int i = 0; i < 1000; i++)
        cycle(word, i % 50);
    assert_flat(before);
    side->release(word);
}

int test_soak(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(a_million_frames),
                                       RIG_TEST(a_thousand_cycles_of_create_resize_and_destroy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
