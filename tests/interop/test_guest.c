/* The shared library inside a renderer, through the public headers alone. It is built twice: for a host that links
 * the Vulkan loader, and for one that brings its own volk. */
#include "check.h"
#include "compute.h"
#include "host.h"

#include <pthread.h>

enum { WIDTH = 37, HEIGHT = 21, TEXELS = WIDTH * HEIGHT };
static const VkExtent2D SIZE = {WIDTH, HEIGHT};
static const tp_image_desc IMAGE = {sizeof IMAGE, VK_FORMAT_R32_UINT, WIDTH, HEIGHT,
                                    .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};

static tp_device device(void)
{
    return testing_cuda() ? TP_DEVICE_CUDA : TP_DEVICE_CPU;
}

static tp_tensor tensor_of(const void *data, tp_dtype dtype)
{
    return (testing_cuda() ? tp_tensor_cuda : tp_tensor_cpu)(data, dtype, 2, (int64_t[]){HEIGHT, WIDTH});
}

static void fill_pattern(uint32_t *words, uint32_t seed)
{
    for (uint32_t i = 0; i < TEXELS; i++)
        words[i] = seed * 100003 + i * i;
}

/* Writes a pattern to the frame's image, and to its buffer if it has one. */
static void write_pattern(tp_ring *ring, void *scratch, uint32_t seed)
{
    uint32_t words[TEXELS];
    tp_frame *frame;
    tp_tensor tensor = tensor_of(scratch, TP_U32);
    fill_pattern(words, seed);
    OK(tp_ring_begin_write(ring, NULL, &frame));
    if (tp_frame_buffer(frame, 0))
        OK(tp_buffer_tensor(tp_frame_buffer(frame, 0), TP_U32, 2, tensor_of(NULL, TP_U32).shape, &tensor));
    compute_copy(device(), tensor.data, words, sizeof words);
    OK(tp_image_write(tp_frame_image(frame, 0), &tensor, NULL, NULL));
    OK(tp_frame_end(frame));
}

static void record_barriers(VkCommandBuffer cmd, const tp_vk_barriers *barriers)
{
    vkCmdPipelineBarrier(cmd, barriers->src_stages, barriers->dst_stages, 0, 0, NULL, barriers->buffer_count,
                         barriers->buffers, barriers->image_count, barriers->images);
}

/* Reads as a render graph would, with the barriers as data. Returns whether the frame has the pattern. */
static bool read_pattern(host *vk, host_queue *queue, tp_frame *frame, host_buffer into, uint32_t seed)
{
    uint32_t words[TEXELS];
    bool has_buffer = tp_frame_buffer(frame, 0);
    host_batch batch = host_begin(vk, queue, NULL);
    record_barriers(batch.cmd, &tp_frame_vk_sync(frame)->acquire);
    if (has_buffer)
        vkCmdCopyBuffer(batch.cmd, tp_buffer_vk(tp_frame_buffer(frame, 0)), into.handle, 1,
                        &(VkBufferCopy){0, sizeof words, sizeof words});
    host_copy_out(batch.cmd, tp_image_vk(tp_frame_image(frame, 0)), SIZE, into.handle);
    record_barriers(batch.cmd, &tp_frame_vk_sync(frame)->release);
    VK_CHECK(vkEndCommandBuffer(batch.cmd));
    batch.frame = frame;
    host_submit_recorded(&batch);
    host_wait(vk, &batch);
    fill_pattern(words, seed);
    return memcmp(into.mapped, words, sizeof words) == 0 &&
           (!has_buffer || memcmp((uint32_t *)into.mapped + TEXELS, words, sizeof words) == 0);
}

static void pass_patterns(host *vk, host_queue *queue, tp_ring *ring)
{
    void *scratch = compute_alloc(device(), sizeof(uint32_t) * TEXELS);
    host_buffer into = host_create_buffer(vk, 2 * sizeof(uint32_t) * TEXELS, 0);
    for (uint32_t seed = 0; seed < 8; seed += 2) {
        tp_frame *frames[2];
        write_pattern(ring, scratch, seed);
        write_pattern(ring, scratch, seed + 1);
        OK(tp_ring_vk_begin_read(ring, &frames[0]));
        OK(tp_ring_vk_begin_read(ring, &frames[1]));
        assert_true(read_pattern(vk, queue, frames[1], into, seed + 1));
        assert_true(read_pattern(vk, queue, frames[0], into, seed));
    }
    compute_free(device(), scratch);
}

static tp_ring *create_ring(host *vk, bool with_image)
{
    tp_ring *ring;
    OK(tp_ring_create(vk->context, &(tp_ring_desc){sizeof(tp_ring_desc), .depth = 2, .timeout_ms = 10000}, &ring));
    if (with_image)
        OK(tp_ring_add_image(ring, &IMAGE));
    return ring;
}

static void frames_cross_on_each_queue_family(void **state)
{
    host vk;
    OK(host_init(&vk, &(host_desc){device()}));
    assert_int_equal(tp_context_device(vk.context), device());
    host_queue *queues[] = {&vk.graphics, &vk.compute, &vk.transfer};
    assert_true(vk.transfer.handle || !testing_cuda());
    for (size_t i = 0; i < COUNT(queues); i++) {
        if (!queues[i]->handle)
            continue;
        tp_ring *ring = create_ring(&vk, true);
        OK(tp_ring_add_buffer(ring, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = sizeof(uint32_t) * TEXELS}));
        OK(tp_ring_vk_set_queue_family(ring, queues[i]->family));
        pass_patterns(&vk, queues[i], ring);
        tp_ring_destroy(ring);
    }
    host_finish(&vk);
}

/* Each submit also signals a binary semaphore that the next waits for, as a swapchain's would. */
static void a_lent_command_buffer_runs_on_each_queue_family(void **state)
{
    host vk;
    OK(host_init(&vk, &(host_desc){device()}));
    uint32_t words[TEXELS];
    void *scratch = compute_alloc(device(), sizeof words);
    host_buffer into = host_create_buffer(&vk, sizeof words, 0);
    host_queue *queues[] = {&vk.graphics, &vk.compute, &vk.transfer};
    for (size_t i = 0; i < COUNT(queues); i++) {
        if (!queues[i]->handle)
            continue;
        tp_ring *ring = create_ring(&vk, true);
        OK(tp_ring_vk_set_queue_family(ring, queues[i]->family));
        tp_vk_point binary = {0};
        VK_CHECK(vkCreateSemaphore(vk.device, &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO}, NULL,
                                   &binary.semaphore));
        host_keep(&vk, VK_OBJECT_TYPE_SEMAPHORE, binary.semaphore);
        for (uint32_t seed = 0; seed < 5; seed++) {
            tp_frame *frame;
            VkCommandBuffer cmd;
            tp_vk_submit submit = {sizeof submit,          .waits = &binary,  .signals = &binary,
                                   .wait_count = seed > 0, .signal_count = 1, .fence = queues[i]->fences[0]};
            write_pattern(ring, scratch, seed);
            OK(tp_ring_vk_begin_read(ring, &frame));
            OK(tp_frame_vk_commands(frame, &cmd));
            host_copy_out(cmd, tp_image_vk(tp_frame_image(frame, 0)), SIZE, into.handle);
            VK_CHECK(vkResetFences(vk.device, 1, &submit.fence));
            if (queues[i] == &vk.compute) { /* which the context was not given */
                FAILS(TP_ERROR_INVALID, "give a queue of that family", tp_frame_vk_submit(frame, &submit));
                submit.queue = vk.compute.handle;
            }
            OK(tp_frame_vk_submit(frame, &submit));
            host_wait(&vk, &(host_batch){.fence = submit.fence});
            fill_pattern(words, seed);
            assert_memory_equal(into.mapped, words, sizeof words);
        }
        tp_ring_destroy(ring);
    }
    compute_free(device(), scratch);
    host_finish(&vk);
}

static bool lists(const tp_vk_requirements *needs, const char *extension)
{
    for (uint32_t i = 0; i < needs->extension_count; i++)
        if (strcmp(needs->extensions[i], extension) == 0)
            return true;
    return false;
}

static void requirements_are_those_of_the_tensors_real_device(void **state)
{
    host vk;
    OK(host_init(&vk, &(host_desc){device()}));
    tp_vk_requirements needs = {sizeof needs};
    for (uint32_t flags = 0; flags <= TP_CONTEXT_LAUNCH; flags++) {
        const tp_context_desc desc = {sizeof desc, TP_DEVICE_AUTO, .flags = flags};
        bool launches = flags && testing_cuda();
        OK(tp_vk_get_requirements(vk.instance, vkGetInstanceProcAddr, vk.physical, &desc, &needs));
        assert_true(needs.tensors == device() && needs.physical_device == vk.physical);
        assert_true(needs.features12.timelineSemaphore && needs.features.shaderStorageImageWriteWithoutFormat);
        assert_true(lists(&needs, VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME));
        assert_int_equal(lists(&needs, VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME), testing_cuda());
        assert_int_equal(lists(&needs, VK_NVX_BINARY_IMPORT_EXTENSION_NAME), launches);
        assert_int_equal(needs.features12.bufferDeviceAddress, launches);
        assert_int_equal(needs.flags, launches ? TP_CONTEXT_LAUNCH : 0);
        assert_int_equal(needs.extension_count, 1 + 2 * testing_cuda() + 2 * launches);
    }
    VkPhysicalDeviceVulkan12Features features12 = {0};
    tp_vk_launch_features(&features12);
    assert_true(features12.bufferDeviceAddress);
    const tp_context_desc missing = {sizeof missing, TP_DEVICE_CUDA, 99};
    assert_true(tp_vk_get_requirements(vk.instance, vkGetInstanceProcAddr, VK_NULL_HANDLE, &missing, &needs) < TP_OK);
    host_finish(&vk);
}

static void another_context_leaves_the_hosts_calls_alone(void **state)
{
    host vk;
    tp_context *own;
    tp_image *image;
    OK(host_init(&vk, &(host_desc){device()}));
    PFN_vkQueueSubmit submit = vkQueueSubmit;
    tp_ring *ring = create_ring(&vk, true);
    OK(tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), device()}, &own));
    OK(tp_image_create(own, &IMAGE, &image));
    pass_patterns(&vk, &vk.graphics, ring);
    tp_image_destroy(image);
    tp_context_destroy(own);
    pass_patterns(&vk, &vk.graphics, ring);
    assert_true(submit == vkQueueSubmit);
    tp_ring_destroy(ring);
    host_finish(&vk);
}

#ifndef HOST_USES_VOLK /* whose globals serve one instance */
static void two_renderers_live_side_by_side(void **state)
{
    host vk[2];
    tp_ring *rings[2];
    for (int i = 0; i < 2; i++) {
        OK(host_init(&vk[i], &(host_desc){device()}));
        rings[i] = create_ring(&vk[i], true);
    }
    for (int i = 0; i < 2; i++) {
        for (int alive = i; alive < 2; alive++)
            pass_patterns(&vk[alive], &vk[alive].graphics, rings[alive]);
        tp_ring_destroy(rings[i]);
        host_finish(&vk[i]);
    }
}
#endif

/* The host's own objects: two images and two buffers. */
typedef struct own_objects {
    VkImage images[2];
    VkBuffer buffers[2];
    tp_vk_memory memory[4];
} own_objects;

static void create_own(host *vk, own_objects *own, VkMemoryRequirements needs[4])
{
    const VkExternalMemoryHandleTypeFlags type = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    VkExternalMemoryImageCreateInfo image_chain = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO, NULL, type};
    VkExternalMemoryBufferCreateInfo buffer_chain = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, type};
    VkImageCreateInfo image = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               testing_cuda() ? &image_chain : NULL,
                               0,
                               VK_IMAGE_TYPE_2D,
                               IMAGE.format,
                               {WIDTH, HEIGHT, 1},
                               1,
                               1,
                               VK_SAMPLE_COUNT_1_BIT,
                               testing_cuda() ? VK_IMAGE_TILING_OPTIMAL : VK_IMAGE_TILING_LINEAR,
                               IMAGE.usage};
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, testing_cuda() ? &buffer_chain : NULL, 0,
                                 sizeof(uint32_t) * TEXELS, VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    for (int i = 0; i < 2; i++) {
        VK_CHECK(vkCreateImage(vk->device, &image, NULL, &own->images[i]));
        VK_CHECK(vkCreateBuffer(vk->device, &buffer, NULL, &own->buffers[i]));
        host_keep(vk, VK_OBJECT_TYPE_IMAGE, own->images[i]);
        host_keep(vk, VK_OBJECT_TYPE_BUFFER, own->buffers[i]);
        vkGetImageMemoryRequirements(vk->device, own->images[i], &needs[i]);
        vkGetBufferMemoryRequirements(vk->device, own->buffers[i], &needs[2 + i]);
    }
}

static tp_vk_memory allocate(host *vk, VkMemoryRequirements needs, const VkMemoryDedicatedAllocateInfo *dedicated)
{
    VkExportMemoryAllocateInfo export = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, dedicated,
                                         VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    tp_vk_memory memory = {
        sizeof memory, dedicated ? TP_MEMORY_DEDICATED : 0,
        host_allocate(vk, needs, !testing_cuda(), testing_cuda() ? (const void *)&export : dedicated), needs.size};
    if (!testing_cuda())
        VK_CHECK(vkMapMemory(vk->device, memory.memory, 0, VK_WHOLE_SIZE, 0, &memory.mapped));
    return memory;
}

static void bind_own(host *vk, own_objects *own, bool pooled)
{
    const VkDeviceSize spacing = 1 << 17;
    VkMemoryRequirements needs[4];
    create_own(vk, own, needs);
    VkMemoryRequirements all = {5 * spacing, spacing, needs[0].memoryTypeBits & needs[2].memoryTypeBits};
    tp_vk_memory pool = pooled ? allocate(vk, all, NULL) : (tp_vk_memory){0};
    for (int i = 0; i < 4; i++) {
        VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, NULL,
                                                   i < 2 ? own->images[i] : NULL, i < 2 ? NULL : own->buffers[i - 2]};
        pool.offset = (i + 1) * spacing - (i < 2 ? 0 : 3 * needs[i].alignment);
        const tp_vk_memory *memory = &own->memory[i];
        own->memory[i] = pooled ? pool : allocate(vk, needs[i], &dedicated);
        VK_CHECK(i < 2 ? vkBindImageMemory(vk->device, dedicated.image, memory->memory, memory->offset)
                       : vkBindBufferMemory(vk->device, dedicated.buffer, memory->memory, memory->offset));
    }
}

static void the_hosts_objects_are_wrapped_dedicated_or_pooled(void **state)
{
    host vk;
    const tp_buffer_desc bytes = {sizeof bytes, .bytes = sizeof(uint32_t) * TEXELS};
    OK(host_init(&vk, &(host_desc){device()}));
    for (int pooled = 0; pooled < 2; pooled++) {
        own_objects own;
        tp_image *images[2];
        tp_buffer *buffers[2];
        bind_own(&vk, &own, pooled);
        tp_vk_memory outside = own.memory[0];
        outside.offset = outside.size;
        FAILS(TP_ERROR_INVALID, "cannot be at offset",
              tp_image_wrap(vk.context, own.images[0], &IMAGE, &outside, &images[0]));
        for (int i = 0; i < 2; i++) {
            OK(tp_image_wrap(vk.context, own.images[i], &IMAGE, &own.memory[i], &images[i]));
            OK(tp_buffer_wrap(vk.context, own.buffers[i], &bytes, &own.memory[2 + i], &buffers[i]));
        }
        tp_ring *ring = create_ring(&vk, false);
        OK(tp_ring_attach_images(ring, images, 2));
        OK(tp_ring_attach_buffers(ring, buffers, 2));
        pass_patterns(&vk, &vk.graphics, ring);
        tp_ring_destroy(ring);
        for (int i = 0; i < 2; i++) {
            tp_image_destroy(images[i]);
            tp_buffer_destroy(buffers[i]);
        }
    }
    host_finish(&vk); /* the validation layer would object here if the library had destroyed any of them */
}

static void drop_timelines(VkDeviceCreateInfo *info)
{
    info->pNext = NULL;
}

static void drop_features(VkDeviceCreateInfo *info)
{
    info->pEnabledFeatures = NULL;
}

static void drop_extensions(VkDeviceCreateInfo *info)
{
    info->enabledExtensionCount = 0;
}

static void what_the_device_lacks_is_named(void **state)
{
    host vk;
    tp_painter *painter;
    FAILS(TP_ERROR_UNSUPPORTED, "timelineSemaphore",
          host_init(&vk, &(host_desc){device(), .edit_device = drop_timelines}));
    host_finish(&vk);
    OK(host_init(&vk, &(host_desc){device(), .edit_device = drop_features}));
    FAILS(TP_ERROR_UNSUPPORTED, "shaderStorageImageWriteWithoutFormat", tp_painter_create(vk.context, &painter));
    host_finish(&vk);
    tp_status status = host_init(&vk, &(host_desc){device(), .edit_device = drop_extensions});
    FAILS(TP_ERROR_UNSUPPORTED, testing_cuda() ? "VK_KHR_external_memory_fd" : "VK_KHR_push_descriptor",
          status == TP_OK ? tp_painter_create(vk.context, &painter) : status);
    host_finish(&vk);
    FAILS(TP_ERROR_INVALID, "get_proc is NULL", tp_context_adopt(NULL, &vk.context));
}

/* This is the direct route without the window. */
static void the_painter_fills_its_area_of_any_target(void **state)
{
    enum { LEFT = 5, TOP = 3, ZOOM = 2, TARGET_WIDTH = ZOOM * WIDTH + 9, TARGET_HEIGHT = ZOOM * HEIGHT + 7 };
    const VkExtent2D size = {TARGET_WIDTH, TARGET_HEIGHT};
    const VkFormat formats[] = {VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_B8G8R8A8_SRGB, VK_FORMAT_R8G8B8A8_SRGB};
    host vk;
    tp_ring *ring;
    tp_painter *painter;
    uint8_t rgb[HEIGHT][WIDTH][3];
    for (size_t i = 0; i < sizeof rgb; i++)
        ((uint8_t *)rgb)[i] = (uint8_t)(i * i / 7);
    OK(host_init(&vk, &(host_desc){device()}));
    tp_tensor tensor = (testing_cuda() ? tp_tensor_cuda : tp_tensor_cpu)(compute_alloc(device(), sizeof rgb), TP_U8, 3,
                                                                         (int64_t[]){HEIGHT, WIDTH, 3});
    compute_copy(device(), tensor.data, rgb, sizeof rgb);
    host_buffer into = host_create_buffer(&vk, sizeof(uint32_t) * TARGET_WIDTH * TARGET_HEIGHT, 0);
    OK(tp_ring_create(vk.context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST, .timeout_ms = 10000}, &ring));
    OK(tp_painter_create(vk.context, &painter));
    OK(tp_ring_show(ring, &tensor, NULL, NULL));

    for (size_t f = 0; f < COUNT(formats); f++) {
        host_image image =
            host_create_image(&vk, formats[f], size, f ? VK_IMAGE_USAGE_SAMPLED_BIT : VK_IMAGE_USAGE_STORAGE_BIT);
        tp_paint_target target = {sizeof target,
                                  formats[f],
                                  image.handle,
                                  f ? NULL : image.view,
                                  {{LEFT, TOP}, {ZOOM * WIDTH, ZOOM * HEIGHT}}};
        tp_frame *frame;
        OK(tp_ring_vk_begin_read(ring, &frame));
        OK(tp_frame_vk_use_image(frame, 0, &(tp_vk_use){sizeof(tp_vk_use), VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL}));
        FAILS(TP_ERROR_STATE, "GENERAL", tp_painter_cmd_paint(painter, vk.graphics.cmds[0], frame, &target));
        OK(tp_frame_vk_use_image(frame, 0, NULL));
        host_batch batch = host_begin(&vk, &vk.graphics, frame);
        host_layout(batch.cmd, image.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
        vkCmdClearColorImage(batch.cmd, image.handle, VK_IMAGE_LAYOUT_GENERAL, &(VkClearColorValue){0}, 1,
                             &(VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1});
        host_barrier(batch.cmd);
        OK(tp_painter_cmd_paint(painter, batch.cmd, frame, &target));
        host_copy_out(batch.cmd, image.handle, size, into.handle);
        host_submit(&batch);
        host_wait(&vk, &batch);
        for (int i = 0; i < TARGET_WIDTH * TARGET_HEIGHT; i++) {
            int x = i % TARGET_WIDTH - LEFT, y = i / TARGET_WIDTH - TOP, red = f == 1 ? 2 : 0;
            const uint8_t *v =
                x >= 0 && y >= 0 && x < ZOOM * WIDTH && y < ZOOM * HEIGHT ? rgb[y / ZOOM][x / ZOOM] : NULL;
            assert_int_equal(((uint32_t *)into.mapped)[i], v ? 0xff000000 | v[2 - red] << 16 | v[1] << 8 | v[red] : 0);
        }
    }
    tp_ring_destroy(ring);
    tp_painter_destroy(painter);
    compute_free(device(), tensor.data);
    host_finish(&vk);
}

enum { THREAD_FRAMES = 300 };

typedef struct renderer {
    host vk;
    tp_ring *ring;
    host_buffer into;
    pthread_mutex_t queues;
    uint32_t good_frames, locks; /* guarded by that mutex alone */
} renderer;

static void lock_queue(void *user, VkQueue queue)
{
    pthread_mutex_lock(&((renderer *)user)->queues);
    ((renderer *)user)->locks++;
}

static void unlock_queue(void *user, VkQueue queue)
{
    pthread_mutex_unlock(&((renderer *)user)->queues);
}

static void *render(void *user)
{
    renderer *self = user;
    tp_frame *frame;
    for (uint32_t seed = 0; seed < THREAD_FRAMES && tp_ring_vk_begin_read(self->ring, &frame) == TP_OK; seed++) {
        pthread_mutex_lock(&self->queues);
        self->good_frames += read_pattern(&self->vk, &self->vk.graphics, frame, self->into, seed);
        pthread_mutex_unlock(&self->queues);
    }
    return NULL;
}

static void the_host_submits_from_a_second_thread(void **state)
{
    renderer self = {.queues = PTHREAD_MUTEX_INITIALIZER};
    pthread_t thread;
    OK(host_init(&self.vk,
                 &(host_desc){device(), .lock_queue = lock_queue, .unlock_queue = unlock_queue, .user = &self}));
    void *scratch = compute_alloc(device(), sizeof(uint32_t) * TEXELS);
    self.ring = create_ring(&self.vk, true);
    self.into = host_create_buffer(&self.vk, sizeof(uint32_t) * TEXELS, 0);
    self.locks = 0;
    assert_int_equal(pthread_create(&thread, NULL, render, &self), 0);
    for (uint32_t seed = 0; seed < THREAD_FRAMES; seed++) {
        tp_image *image = NULL;
        write_pattern(self.ring, scratch, seed);
        if (seed % 10 == 0) /* this submits, while the other thread does */
            OK(tp_image_create(self.vk.context, &IMAGE, &image));
        tp_image_destroy(image);
    }
    pthread_join(thread, NULL);
    assert_int_equal(self.good_frames, THREAD_FRAMES);
    assert_int_equal(self.locks, 2 * THREAD_FRAMES / 10); /* an empty submit, and the barrier */
    tp_ring_destroy(self.ring);
    compute_free(device(), scratch);
    host_finish(&self.vk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_cross_on_each_queue_family),
        cmocka_unit_test(a_lent_command_buffer_runs_on_each_queue_family),
        cmocka_unit_test(requirements_are_those_of_the_tensors_real_device),
        cmocka_unit_test(another_context_leaves_the_hosts_calls_alone),
#ifndef HOST_USES_VOLK
        cmocka_unit_test(two_renderers_live_side_by_side),
#endif
        cmocka_unit_test(the_hosts_objects_are_wrapped_dedicated_or_pooled),
        cmocka_unit_test(what_the_device_lacks_is_named),
        cmocka_unit_test(the_painter_fills_its_area_of_any_target),
        cmocka_unit_test(the_host_submits_from_a_second_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
