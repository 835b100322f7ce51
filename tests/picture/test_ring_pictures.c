/* Rings that carry pictures. */
#include "rig.h"

#include <stdio.h>

static void a_bad_tensor_costs_no_frame(void **state)
{
    tp_ring *ring;
    vk_end reader;
    uint32_t *words = side->alloc(sizeof *words * TEXELS);
    OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), .depth = 1}, &ring));
    vk_end_init(&reader, ring, false);
    const tp_tensor good = rig_tensor(words, TP_U32, HEIGHT, WIDTH);
    struct {
        tp_status status;
        const char *words;
        tp_tensor tensor;
    } cases[] = {
        {TP_ERROR_INVALID, "is empty", rig_tensor(words, TP_U32, 0, 5)},
        {TP_ERROR_INVALID, "negative size", rig_tensor(words, TP_U32, -1, 5)},
        {TP_ERROR_INVALID, "pointer is NULL", rig_tensor(NULL, TP_U32, 2, 5)},
        {TP_ERROR_INVALID, "no tp_dtype", rig_tensor(words, 99, 2, 5)},
        {TP_ERROR_LIMIT, "overflows", rig_tensor(words, TP_U32, INT64_MAX, 5)},
        {TP_ERROR_LIMIT, "1000000 a side", rig_tensor(words, TP_U32, 1, 1000001)},
        {TP_ERROR_LIMIT, "4095 MiB", good},
        {TP_ERROR_DEVICE, "the context is for tensors on", good},
        {TP_ERROR_LIMIT, "9 axes", good},
        {TP_ERROR_INVALID, "address space", good},
        {TP_ERROR_DEVICE, "shape", good},
    };
    cases[6].tensor.shape[0] = cases[6].tensor.shape[1] = 40000;
    cases[6].tensor.strides[0] = cases[6].tensor.strides[1] = 0;
    cases[7].tensor.device = TP_DEVICE_CPU + TP_DEVICE_CUDA - good.device;
    cases[8].tensor.ndim = 9;
    cases[9].tensor.strides[0] = INT64_MAX;
    cases[10].tensor.strides[0] = INT64_C(1) << 42;
    for (uint32_t i = 0; i < TP_COUNT(cases); i++) {
        FAILS(cases[i].status, cases[i].words, tp_ring_show(ring, &cases[i].tensor, NULL, stream));
        side->fill(stream, words, TEXELS, i + 1);
        OK(tp_ring_show(ring, &good, NULL, stream));
        OK(vk_end_read(&reader));
    }
    vk_end_finish(&reader);
    assert_int_equal(reader.wrong, 0);
    assert_int_equal(reader.distinct, TP_COUNT(cases));
    tp_ring_destroy(ring);
    side->release(words);
}

static uint32_t vulkan_allocations, vulkan_waits;
static PFN_vkAllocateMemory real_allocate;
static PFN_vkWaitSemaphores real_wait;
static _Thread_local bool counting;

static VKAPI_ATTR VkResult count_allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                                          const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory)
{
    if (counting)
        vulkan_allocations++;
    return real_allocate(device, info, callbacks, memory);
}

static VKAPI_ATTR VkResult count_wait(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    if (counting)
        vulkan_waits++;
    return real_wait(device, info, timeout);
}

static void showing_waits_for_nothing_and_stops_allocating(void **state)
{
    tp_ring *ring;
    uint32_t *words = side->alloc(sizeof *words * TEXELS);
    const tp_tensor shapes[] = {rig_tensor(words, TP_U32, HEIGHT, WIDTH), rig_tensor(words, TP_U8, 9, 200)};
    OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST}, &ring));
    struct VolkDeviceTable *vk = &context->gpu->vk;
    real_allocate = vk->vkAllocateMemory;
    real_wait = vk->vkWaitSemaphores;
    vk->vkAllocateMemory = count_allocate;
    vk->vkWaitSemaphores = count_wait;

    /* The stream is held up by a timeline that is signalled only afterwards, so any wait for it would never end. */
    tp_timeline *gate;
    OK(tp_timeline_create(context, &gate));
    OK(tp_timeline_wait(gate, 1, stream));
    counting = true;
    for (int i = 0; i < 100; i++)
        OK(tp_ring_show(ring, &shapes[i % 2], NULL, stream));
    counting = false;
    GIVES(TP_EMPTY, tp_ring_wait(ring, 0));
    OK(gate->imported.host_signal(gate, 1));
    OK(tp_ring_wait(ring, 5000));
    assert_int_equal(vulkan_waits, 0);
    assert_in_range(vulkan_allocations, 2, 2 * ring->depth);
    tp_ring_destroy(ring);
    tp_timeline_destroy(gate);
    side->release(words);
}

enum { WRITERS = 2, WRITES = 150 };

typedef struct writer {
    tp_ring *ring;
    uint32_t width; /* of its pictures, which its shader's text has too */
    tp_status status;
} writer;

static void *show_with_own_shader(void *user)
{
    writer *self = user;
    char shader[16];
    uint32_t *words = side->alloc(sizeof *words * TEXELS);
    const tp_tensor tensor = rig_tensor(words, TP_U32, 2, self->width);
    snprintf(shader, sizeof shader, "%u", self->width);
    for (int i = 0; i < WRITES && self->status == TP_OK; i++)
        self->status = tp_ring_show(self->ring, &tensor, &(tp_picture){sizeof(tp_picture), .shader = shader}, NULL);
    side->copy(shader, words, 1); /* waits for the default stream */
    side->release(words);
    return NULL;
}

static void two_writers_each_keep_their_own_shader(void **state)
{
    tp_ring *ring;
    pthread_t threads[WRITERS];
    writer writers[WRITERS];
    OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), .depth = 4, .timeout_ms = 10000}, &ring));
    for (uint32_t i = 0; i < WRITERS; i++) {
        writers[i] = (writer){ring, 11 + 12 * i};
        assert_int_equal(pthread_create(&threads[i], NULL, show_with_own_shader, &writers[i]), 0);
    }
    for (int i = 0; i < WRITERS * WRITES; i++) {
        tp_frame *frame;
        tp_open_frame *opened;
        VkCommandBuffer cmd;
        OK(tp_ring_vk_begin_read(ring, &frame));
        OK(tp_frame_find(frame, &opened));
        const tp_ring_picture *picture = tp_open_frame_picture(opened);
        char *shader = tp_shader_text_copy(picture->storage->shader);
        assert_int_equal(strtol(shader, NULL, 10), picture->tiling.width);
        free(shader);
        OK(tp_frame_vk_commands(frame, &cmd));
        OK(tp_frame_vk_submit(frame, NULL));
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
        OK(writers[i].status);
    }
    tp_ring_destroy(ring);
}

int test_ring_pictures(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_bad_tensor_costs_no_frame),
        RIG_TEST(showing_waits_for_nothing_and_stops_allocating),
        RIG_TEST(two_writers_each_keep_their_own_shader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
