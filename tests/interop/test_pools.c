/* Pools on the side under test, and the order of a sparse pool's calls against a fake driver. test_addresses.c has
 * what needs a GPU's shaders and kernels. */
#include "rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)

static tp_pool *make_pool(uint64_t max_bytes)
{
    tp_pool *pool;
    OK(tp_pool_create(context, &(tp_pool_desc){sizeof(tp_pool_desc), .max_bytes = max_bytes}, &pool));
    return pool;
}

static char *allocate(tp_pool *pool, uint64_t bytes)
{
    void *data;
    OK(tp_pool_allocate(pool, bytes, &data));
    return data;
}

static VkDeviceSize offset_of(tp_pool *pool, const void *data)
{
    VkBuffer buffer;
    VkDeviceSize offset;
    OK(tp_pool_locate(pool, data, &buffer, &offset));
    assert_ptr_equal(buffer, tp_buffer_vk(tp_pool_buffer(pool)));
    return offset;
}

static void it_grows_and_gives_memory_back(void **state)
{
    tp_pool *pool = make_pool(16 * MIB);
    assert_int_equal(tp_pool_bytes(pool), 0);
    char *small = allocate(pool, 1), *other = allocate(pool, 256), *large = allocate(pool, 4 * MIB + 1);
    assert_int_equal(tp_pool_bytes(pool), 8 * MIB);
    assert_int_equal(offset_of(pool, large + 4 * MIB) - offset_of(pool, small), large + 4 * MIB - small);
    char *last = allocate(pool, 8 * MIB);
    FAILS(TP_ERROR_MEMORY, "max_bytes is 16777216", tp_pool_allocate(pool, 257, &(void *){0}));
    OK(tp_pool_free(pool, large));
    OK(tp_pool_free(pool, small));
    assert_int_equal(tp_pool_bytes(pool), 10 * MIB);
    FAILS(TP_ERROR_MEMORY, "in one piece", tp_pool_allocate(pool, 6 * MIB + 1, &(void *){0}));
    OK(tp_pool_free(pool, other));
    assert_ptr_equal(allocate(pool, 8 * MIB), small);
    OK(tp_pool_free(pool, last));
    assert_int_equal(tp_pool_bytes(pool), 8 * MIB);
    tp_pool_destroy(pool);
}

static void blocks_never_overlap_and_small_ones_are_packed(void **state)
{
    enum { BLOCKS = 64 };
    struct {
        char *data;
        uint64_t bytes;
    } live[BLOCKS] = {0};
    tp_pool *pool = make_pool(0);
    unsigned seed = 5;
    for (int step = 0; step < (testing_cuda() ? 300 : 5000); step++) {
        int at = rand_r(&seed) % BLOCKS;
        OK(tp_pool_free(pool, live[at].data));
        live[at].bytes = 1 + (uint64_t)rand_r(&seed) % (64 << rand_r(&seed) % 17);
        live[at].data = allocate(pool, live[at].bytes);
        assert_int_equal(offset_of(pool, live[at].data) % 256, 0);
        for (int i = 0; i < BLOCKS; i++)
            assert_true(i == at || !live[i].data || live[i].data + live[i].bytes <= live[at].data ||
                        live[at].data + live[at].bytes <= live[i].data);
    }
    for (int i = 0; i < BLOCKS; i++)
        OK(tp_pool_free(pool, live[i].data));
    assert_int_equal(tp_pool_bytes(pool), 0);
    for (int i = 0; i < 8193; i++)
        allocate(pool, 200);
    assert_int_equal(tp_pool_bytes(pool), 4 * MIB);
    tp_pool_destroy(pool);
}

static void lavapipe_gets_its_pages_back(void **state)
{
    tp_pool *pool = make_pool(0);
    char *block;
    OK(tp_pool_allocate(pool, 8 * MIB, (void **)&block));
    memset(block, 1, 8 * MIB);
    char *page = block + MIB - (uintptr_t)block % MIB;
    for (unsigned char resident, freed = 0; freed < 2; freed++) {
        assert_int_equal(mincore(page, 1, &resident), 0);
        assert_int_equal(resident & 1, !freed);
        OK(tp_pool_free(pool, freed ? NULL : block));
    }
    tp_pool_destroy(pool);
}

/* The ring outlives the pool's handle, and the second block is made while Vulkan has the pool. */
static void whole_blocks_cross_in_a_ring(void **state)
{
    enum { WORDS = 1234567, BYTES = WORDS * sizeof(uint32_t) };
    tp_pool *pool = make_pool(0);
    tp_ring *ring;
    tp_frame *frame;
    VkCommandBuffer cmd;
    uint32_t *expected = malloc(BYTES), *seen = malloc(BYTES), *from = (uint32_t *)allocate(pool, BYTES);
    for (uint32_t i = 0; i < WORDS; i++)
        expected[i] = i * 2654435761u;
    side->copy(from, expected, BYTES);
    OK(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_TURNS}, &ring));
    OK(tp_ring_attach_buffers(ring, (tp_buffer *[]){tp_pool_buffer(pool)}, 1));
    OK(tp_ring_begin_write(ring, stream, &frame));
    side->increment(stream, from, WORDS);
    OK(tp_frame_end(frame));

    OK(tp_ring_vk_begin_write(ring, &frame));
    uint32_t *to = (uint32_t *)allocate(pool, BYTES);
    VkBuffer buffer = tp_buffer_vk(tp_frame_buffer(frame, 0));
    OK(tp_frame_vk_commands(frame, &cmd));
    context->gpu->vk.vkCmdCopyBuffer(cmd, buffer, buffer, 1,
                                     &(VkBufferCopy){offset_of(pool, from), offset_of(pool, to), BYTES});
    OK(tp_frame_vk_submit(frame, NULL));
    tp_pool_destroy(pool);

    OK(tp_ring_begin_read(ring, stream, &frame));
    side->increment(stream, to, WORDS);
    OK(tp_frame_end(frame));
    side->stream_finish(stream);
    side->copy(seen, to, BYTES);
    for (uint32_t i = 0; i < WORDS; i++)
        expected[i] += 2;
    assert_true(memcmp(seen, expected, BYTES) == 0);
    tp_ring_destroy(ring);
    free(expected);
    free(seen);
}

static void mistakes_are_named(void **state)
{
    const tp_status invalid = TP_ERROR_INVALID;
    tp_pool *pool = make_pool(1), *other = make_pool(1);
    char *block = allocate(pool, 100), *kept = allocate(pool, 100);
    VkBuffer buffer;
    VkDeviceSize offset;
    void *data;
    FAILS(invalid, "bytes is 0", tp_pool_allocate(pool, 0, &data));
    FAILS(TP_ERROR_MEMORY, "max_bytes is 2097152", tp_pool_allocate(pool, UINT64_MAX, &data));
    FAILS(invalid, "none of this pool's blocks", tp_pool_locate(pool, block + 100, &buffer, &offset));
    FAILS(invalid, "none of this pool's blocks", tp_pool_locate(other, block, &buffer, &offset));
    FAILS(invalid, "none of this pool's blocks", tp_pool_locate(pool, NULL, &buffer, &offset));
    FAILS(invalid, "not from this pool's", tp_pool_free(pool, block + 1));
    FAILS(invalid, "not from this pool's", tp_pool_free(other, block));
    OK(tp_pool_free(pool, block));
    FAILS(invalid, "freed already", tp_pool_free(pool, block));
    FAILS(invalid, "none of this pool's blocks", tp_pool_locate(pool, block, &buffer, &offset));
    assert_true(tp_pool_address(pool, kept) && !tp_pool_address(pool, block) && !tp_pool_address(NULL, kept));
    FAILS(invalid, "allocate from the pool",
          tp_buffer_tensor(tp_pool_buffer(pool), TP_U8, 1, (int64_t[]){1}, &(tp_tensor){0}));
    FAILS(TP_ERROR_UNSUPPORTED, "cannot be exported",
          tp_buffer_export(tp_pool_buffer(pool), &(tp_handle){sizeof(tp_handle)}));
    tp_pool_destroy(pool);
    tp_pool_destroy(other);
    if (!testing_cuda())
        FAILS(TP_ERROR_MEMORY, "more than",
              tp_pool_create(context, &(tp_pool_desc){sizeof(tp_pool_desc), .max_bytes = UINT64_MAX}, &pool));
}

static void the_features_are_enabled_only_when_asked_for(void **state)
{
    const tp_gpu *gpu = context->gpu;
    for (uint32_t flags = 0; flags <= TP_CONTEXT_POOLS; flags += TP_CONTEXT_POOLS) {
        tp_vk_requirements needs = {sizeof needs};
        OK(tp_vk_get_requirements(gpu->instance.handle, gpu->instance.get_proc, gpu->physical.handle,
                                  &(tp_context_desc){sizeof(tp_context_desc), side->device, .flags = flags}, &needs));
        assert_int_equal(needs.flags, flags);
        assert_int_equal(needs.features12.bufferDeviceAddress, !!flags);
        assert_int_equal(needs.features.sparseResidencyBuffer, flags && testing_cuda());
        for (uint32_t i = 0; i < needs.extension_count; i++)
            assert_null(strstr(needs.extensions[i], "NVX"));
    }
    VkPhysicalDeviceFeatures features = {0};
    VkPhysicalDeviceVulkan12Features features12 = {0};
    tp_vk_pool_features(&features, &features12);
    assert_true(features.sparseBinding && features.sparseResidencyBuffer && features12.bufferDeviceAddress);
}

/* The fake writes a word for each call, and fails the call whose word is `failing`. */

#define TOP_ADDRESS UINT64_C(0xdefdfc0000)

static struct {
    struct VolkDeviceTable driver;
    char calls[256];
    const char *failing;
    uint64_t address;    /* of the last buffer. As in NVIDIA's driver, the next lies below it. */
    uint64_t taken_from; /* CUDA can reserve only below this */
    VkSparseMemoryBind bind;
    int fd;
} fake;

static bool succeeds(const char *word)
{
    size_t used = strlen(fake.calls);
    snprintf(fake.calls + used, sizeof fake.calls - used, "%s%s", used ? " " : "", word);
    return !fake.failing || strcmp(word, fake.failing) != 0;
}

#define assert_calls(words)                                                                                            \
    do {                                                                                                               \
        assert_string_equal(fake.calls, (words));                                                                      \
        *fake.calls = '\0';                                                                                            \
    } while (0)

static VKAPI_ATTR VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                                         const VkAllocationCallbacks *callbacks, VkBuffer *buffer)
{
    assert_true(info->flags & VK_BUFFER_CREATE_SPARSE_RESIDENCY_BIT && info->usage & VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
    if (info->size > fake.address)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    fake.address -= info->size;
    return fake.driver.vkCreateBuffer(
        device, &(VkBufferCreateInfo){info->sType, .size = 256, .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT}, callbacks,
        buffer);
}

static VKAPI_ATTR VkDeviceAddress buffer_address(VkDevice device, const VkBufferDeviceAddressInfo *info)
{
    return fake.address;
}

static VKAPI_ATTR VkResult import_memory(VkDevice device, const VkMemoryAllocateInfo *info,
                                         const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory)
{
    if (!succeeds("import"))
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    const VkImportMemoryFdInfoKHR *import = ((const VkMemoryAllocateFlagsInfo *)info->pNext)->pNext;
    assert_true(import->sType == VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR && close(import->fd) == 0);
    *memory = (VkDeviceMemory)&fake;
    return VK_SUCCESS;
}

static VKAPI_ATTR void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *callbacks)
{
    if (memory == (VkDeviceMemory)&fake)
        succeeds("free");
    else
        fake.driver.vkFreeMemory(device, memory, callbacks);
}

static VKAPI_ATTR VkResult bind_sparse(VkQueue queue, uint32_t count, const VkBindSparseInfo *info, VkFence fence)
{
    fake.bind = *info->pBufferBinds->pBinds;
    if (!succeeds(fake.bind.memory ? "bind" : "unbind"))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkSubmitInfo signal = {VK_STRUCTURE_TYPE_SUBMIT_INFO, info->pNext, .signalSemaphoreCount = 1,
                           .pSignalSemaphores = info->pSignalSemaphores};
    return fake.driver.vkQueueSubmit(queue, 1, &signal, fence);
}

/* The stand-in for the sparse buffer has no memory. */
static VKAPI_ATTR void skip_barrier(VkCommandBuffer cmd, VkPipelineStageFlags from, VkPipelineStageFlags to,
                                    VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier *barriers,
                                    uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                                    const VkImageMemoryBarrier *images)
{
}

static tp_status reserve_range(tp_backend *backend, uint64_t address, uint64_t bytes)
{
    return (address | bytes) % TP_RANGE_UNIT || address + bytes > fake.taken_from ? TP_FULL
           : succeeds("reserve")                                                  ? TP_OK
                                                                                  : TP_ERROR_DRIVER;
}

static void release_range(tp_backend *backend, uint64_t address, uint64_t bytes)
{
    succeeds("release");
}

static tp_status map_range(tp_backend *backend, uint64_t address, uint64_t bytes, int *fd)
{
    if (!succeeds("map"))
        return tp_fail(TP_ERROR_MEMORY, "cuMemCreate failed");
    *fd = fake.fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return TP_OK;
}

static void unmap_range(tp_backend *backend, uint64_t address, uint64_t bytes)
{
    succeeds("unmap");
}

static tp_status finish(tp_backend *backend)
{
    return succeeds("finish") ? TP_OK : tp_fail(TP_ERROR_TIMEOUT, "a kernel is stuck");
}

static int fake_setup(void **state)
{
    rig_setup(state);
    tp_gpu *gpu = context->gpu;
    memset(&fake, 0, sizeof fake);
    fake.driver = gpu->vk;
    fake.address = fake.taken_from = TOP_ADDRESS;
    gpu->has_addresses = false; /* so that only the search for a range asks for one */
    gpu->instance.vkSetDebugUtilsObjectNameEXT = NULL;
    gpu->vk.vkCreateBuffer = create_buffer;
    gpu->vk.vkGetBufferDeviceAddress = buffer_address;
    gpu->vk.vkAllocateMemory = import_memory;
    gpu->vk.vkFreeMemory = free_memory;
    gpu->vk.vkQueueBindSparse = bind_sparse;
    gpu->vk.vkCmdPipelineBarrier = skip_barrier;
    context->backend->reserve_range = reserve_range;
    context->backend->release_range = release_range;
    context->backend->map_range = map_range;
    context->backend->unmap_range = unmap_range;
    context->backend->finish = finish;

    tp_pool *pool;
    gpu->lacks_for_pools = "sparseBinding";
    FAILS(TP_ERROR_UNSUPPORTED, "sparseBinding, which is not enabled", tp_pool_create(context, NULL, &pool));
    gpu->lacks_for_pools = NULL;
    gpu->physical.families[0].queueFlags &= ~(VkQueueFlags)VK_QUEUE_SPARSE_BINDING_BIT;
    FAILS(TP_ERROR_UNSUPPORTED, "a queue with sparse binding", tp_pool_create(context, NULL, &pool));
    gpu->physical.families[0].queueFlags |= VK_QUEUE_SPARSE_BINDING_BIT;
    return 0;
}

static void a_pointer_is_the_sparse_buffers_address(void **state)
{
    tp_pool *pool;
    fake.taken_from = UINT64_C(1) << 32;
    FAILS(TP_ERROR_MEMORY, "addresses is free in both", tp_pool_create(context, NULL, &pool));
    fake.address = TOP_ADDRESS;
    fake.taken_from = TOP_ADDRESS / 4;
    pool = make_pool(0);
    allocate(pool, 1);
    assert_calls("reserve map import bind");
    char *block = allocate(pool, 3 * MIB);
    assert_int_equal((uintptr_t)block, fake.address + offset_of(pool, block));
    assert_true(fake.bind.resourceOffset == offset_of(pool, block) && fake.bind.size == 4 * MIB &&
                !fake.bind.memoryOffset);
    OK(tp_pool_free(pool, block));
    assert_calls("map import bind finish unbind free unmap");
    tp_pool_destroy(pool);
    assert_calls("finish free unmap release");

    fake.address = TOP_ADDRESS;
    block = allocate(pool = make_pool(1), 2 * MIB);
    assert_true((uintptr_t)block < fake.taken_from && (uintptr_t)block == fake.address + offset_of(pool, block));
    assert_true(offset_of(pool, block) + 2 * MIB <= tp_pool_buffer(pool)->desc.bytes);
    tp_pool_destroy(pool);
}

static void a_failure_leaves_nothing_behind_and_unmaps_nothing_in_use(void **state)
{
    const char *const growth[][2] = {
        {"map", "map"}, {"import", "map import unmap"}, {"bind", "map import bind free unmap"}};
    tp_pool *pool = make_pool(0);
    void *data;
    assert_calls("reserve");
    for (size_t i = 0; i < TP_COUNT(growth); i++) {
        fake.failing = growth[i][0];
        assert_true(tp_pool_allocate(pool, 1, &data) < TP_OK && !data && tp_pool_bytes(pool) == 0);
        assert_true(i == 0 || fcntl(fake.fd, F_GETFD) < 0);
        assert_calls(growth[i][1]);
    }
    fake.failing = "finish";
    OK(tp_pool_free(pool, allocate(pool, 1)));
    assert_calls("map import bind finish");
    fake.failing = "unbind";
    OK(tp_pool_free(pool, allocate(pool, 1)));
    assert_calls("map import bind finish unbind");
    assert_int_equal(tp_pool_bytes(pool), 4 * MIB);
    tp_pool_destroy(pool);
    assert_calls("finish free unmap free unmap release");
}

int test_pools(void)
{
    const struct CMUnitTest both[] = {
        RIG_TEST(it_grows_and_gives_memory_back),
        RIG_TEST(blocks_never_overlap_and_small_ones_are_packed),
        RIG_TEST(whole_blocks_cross_in_a_ring),
        RIG_TEST(mistakes_are_named),
        RIG_TEST(the_features_are_enabled_only_when_asked_for),
    };
    const struct CMUnitTest host[] = {
        RIG_TEST(lavapipe_gets_its_pages_back),
        cmocka_unit_test_setup_teardown(a_pointer_is_the_sparse_buffers_address, fake_setup, rig_teardown),
        cmocka_unit_test_setup_teardown(a_failure_leaves_nothing_behind_and_unmaps_nothing_in_use, fake_setup,
                                        rig_teardown),
    };
    rig_flags = TP_CONTEXT_POOLS;
    return cmocka_run_group_tests(both, NULL, NULL) + (testing_cuda() ? 0 : cmocka_run_group_tests(host, NULL, NULL));
}
