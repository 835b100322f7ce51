/* Fails each allocation, and each of the Vulkan and CUDA calls listed below, in turn. Every run must end in a status
 * and a sentence, and leave no reference or file descriptor. The validation layer and ASan look for other leaks. */
#include "check.h"
#include "side.h"

#include "share/share.h"

#ifdef TESTS_HAVE_CUDA
#include "cuda/state.h"
#endif

#include <dirent.h>
#include <sys/stat.h>

static _Atomic int countdown = -1; /* calls until the one that fails */
static const char *_Atomic failed_call;

static bool fails_now(const char *call)
{
    if (countdown < 0 || atomic_fetch_sub(&countdown, 1) != 0)
        return false;
    failed_call = call;
    return true;
}

/* Every argument of these calls travels as an integer, so one shape of function can stand in for them all. */
typedef int (*any_call)(long, long, long, long, long, long, long, long);

#define STAND_IN(name, error)                                                                                          \
    static any_call real_##name;                                                                                       \
    static int faulty_##name(long a, long b, long c, long d, long e, long f, long g, long h)                           \
    {                                                                                                                  \
        return fails_now(#name) ? (error) : real_##name(a, b, c, d, e, f, g, h);                                       \
    }

#define INSTALL(name)                                                                                                  \
    if (table->name) {                                                                                                 \
        memcpy(&real_##name, &table->name, sizeof real_##name);                                                        \
        memcpy(&table->name, &(any_call){faulty_##name}, sizeof real_##name);                                          \
    }

/* clang-format off */
#define VULKAN_CALLS(X) \
    X(vkAllocateCommandBuffers) X(vkAllocateMemory) X(vkBeginCommandBuffer) \
    X(vkBindBufferMemory) X(vkBindImageMemory) X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) \
    X(vkCreateDescriptorSetLayout) X(vkCreateImage) X(vkCreateImageView) X(vkCreatePipelineLayout) \
    X(vkCreateSemaphore) X(vkCreateShaderModule) X(vkEndCommandBuffer) X(vkGetMemoryFdKHR) \
    X(vkGetSemaphoreCounterValue) X(vkGetSemaphoreFdKHR) \
    X(vkMapMemory) X(vkQueueSubmit) X(vkResetCommandBuffer) X(vkSignalSemaphore)
#define INSTANCE_CALLS(X) \
    X(vkCreateDevice) X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) \
    X(vkGetPhysicalDeviceImageFormatProperties2)
#define CUDA_CALLS(X) \
    X(cudaCreateSurfaceObject) X(cudaCreateTextureObject) X(cudaExternalMemoryGetMappedBuffer) \
    X(cudaExternalMemoryGetMappedMipmappedArray) X(cudaGetMipmappedArrayLevel) X(cudaImportExternalMemory) \
    X(cudaImportExternalSemaphore) X(cudaLaunchKernel) X(cudaSignalExternalSemaphoresAsync) X(cudaStreamGetId) \
    X(cudaWaitExternalSemaphoresAsync) X(cuPointerGetAttributes)
/* clang-format on */

#define VULKAN_STAND_IN(name) STAND_IN(name, VK_ERROR_OUT_OF_DEVICE_MEMORY)
VULKAN_CALLS(VULKAN_STAND_IN)
INSTANCE_CALLS(VULKAN_STAND_IN)

/* The linker sends the library's calls here. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__real_tp_alloc(size_t bytes);
tp_status __real_tp_instance_init(tp_instance *table, const char *const *extensions, uint32_t count);
void __real_tp_instance_load_device(const tp_instance *instance, VkDevice device, struct VolkDeviceTable *table);

void *__wrap_tp_alloc(size_t bytes)
{
    if (!fails_now("tp_alloc"))
        return __real_tp_alloc(bytes);
    tp_set_error("out of host memory");
    return NULL;
}

tp_status __wrap_tp_instance_init(tp_instance *table, const char *const *extensions, uint32_t count)
{
    TP_TRY(__real_tp_instance_init(table, extensions, count));
    INSTANCE_CALLS(INSTALL)
    return TP_OK;
}

void __wrap_tp_instance_load_device(const tp_instance *instance, VkDevice device, struct VolkDeviceTable *table)
{
    __real_tp_instance_load_device(instance, device, table);
    VULKAN_CALLS(INSTALL)
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#ifdef TESTS_HAVE_CUDA
#define CUDA_STAND_IN(name) STAND_IN(name, cudaErrorMemoryAllocation)
CUDA_CALLS(CUDA_STAND_IN)
#endif

static tp_context *context;
static tp_tensor small, large;

static int count_fds(void)
{
    int count = 0;
    DIR *listing = opendir("/proc/self/fd");
    /* A driver's shader cache opens ordinary files on a thread of its own. */
    struct stat about;
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        count += fstatat(dirfd(listing), entry->d_name, &about, 0) == 0 && !S_ISREG(about.st_mode) &&
                 !S_ISDIR(about.st_mode);
    if (listing)
        closedir(listing);
    return count;
}

static void fail_each_call(tp_status (*scenario)(void), int least_calls)
{
    OK(scenario());
    int fds = count_fds(), calls = 0, noticed = 0;
    for (;; calls++) {
        tp_set_error("%s", "");
        failed_call = NULL;
        countdown = calls;
        tp_status status = scenario();
        countdown = -1;
        if (!failed_call) {
            OK(status);
            break;
        }
        /* Some failures have a way round, and then the run succeeds. */
        noticed += status != TP_OK;
        if (status > TP_OK || (status < TP_OK && !*tp_last_error()) || atomic_load(&context->references) != 1 ||
            count_fds() != fds)
            fail_msg("call %d, %s: status %d, \"%s\", %d file descriptors left over", calls, failed_call, status,
                     tp_last_error(), count_fds() - fds);
    }
    print_message("%d calls were failed, and %d of them ended the run\n", calls, noticed);
    assert_true(noticed >= least_calls);
}

static tp_status make_a_context(void)
{
    tp_context *made;
    TP_TRY(tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), TP_DEVICE_CPU}, &made));
    tp_context_destroy(made);
    return TP_OK;
}

static tp_status use_rings(tp_ring **objects, tp_ring **pictures)
{
    tp_frame *frame;
    TP_TRY(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), .depth = 2}, objects));
    TP_TRY(tp_ring_add_image(*objects, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_R8, 16, 16}));
    TP_TRY(tp_ring_add_buffer(*objects, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = 64}));
    TP_TRY(tp_ring_begin_write(*objects, NULL, &frame));
    TP_TRY(tp_image_write(tp_frame_image(frame, 0), &small, NULL, NULL));
    TP_TRY(tp_frame_end(frame));
    TP_TRY(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_LATEST, .depth = 3}, pictures));
    for (int i = 0; i < 6; i++)
        TP_TRY(tp_ring_show(*pictures, i < 3 ? &small : &large, NULL, NULL));
    return TP_OK;
}

static tp_status make_rings(void)
{
    tp_ring *objects = NULL, *pictures = NULL;
    tp_status status = use_rings(&objects, &pictures);
    tp_ring_destroy(objects);
    tp_ring_destroy(pictures);
    return status;
}

static tp_status render_twice(void)
{
    uint8_t rgba[4 * 16 * 16];
    tp_painter *painter;
    TP_TRY(tp_painter_create(context, &painter));
    tp_status status = tp_painter_render(painter, &small, NULL, NULL, rgba, sizeof rgba);
    if (status == TP_OK)
        status = tp_painter_render(painter, &large, NULL, NULL, rgba, sizeof rgba);
    tp_painter_destroy(painter);
    return status;
}

static void contexts(void **state)
{
    fail_each_call(make_a_context, 8);
}

static void rings(void **state)
{
    fail_each_call(make_rings, 60);
}

static void painters(void **state)
{
    fail_each_call(render_twice, 50);
}

int main(void)
{
    const test_side *side = testing_cuda() ? &cuda_side : &cpu_side;
    if (!side || tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), side->device}, &context) != TP_OK)
        return 2;
#ifdef TESTS_HAVE_CUDA
    if (testing_cuda()) {
        tp_cuda_calls *table = &((tp_cuda *)context->backend)->api;
        CUDA_CALLS(INSTALL)
    }
#endif
    small = tp_context_tensor(context, side->alloc(256), TP_U8, 2, (int64_t[]){3, 5});
    large = tp_context_tensor(context, small.data, TP_U8, 2, (int64_t[]){16, 16});
    /* Contexts come last, since each new device's calls replace those that the stand-ins pass on to. */
    const struct CMUnitTest tests[] = {cmocka_unit_test(rings), cmocka_unit_test(painters), cmocka_unit_test(contexts)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    side->release(small.data);
    tp_context_destroy(context);
    return failures != 0;
}
