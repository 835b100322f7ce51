/* Fails each allocation and each Vulkan and CUDA call in turn, across create, frame, resize and destroy. Every run must
 * end in a status and a sentence, and leave no reference or file descriptor. The validation layer and ASan look for
 * other leaks. */
#include "check.h"
#include "faults.h"
#include "side.h"
#include "usage.h"

#include "interop/share/share.h"

#include <unistd.h>

enum { SIDE = 16, PATIENCE_MS = 20000, EVERY_REPEAT = 100 };

static tp_context *context;
static tp_tensor small, large;
static uint8_t rgba[4 * 300 * 300];

static void fail_each_call(tp_status (*scenario)(void), int repeats, int least_calls)
{
    faults_begin("", 0);
    OK(scenario());
    int fds = count_fds(), calls = 0, noticed = 0;
    /* On a GPU, only the calls that a machine without one never makes, and only twice round a loop. */
    for (faults_begin(testing_cuda() ? "@(cu*|*Fd*|*NVX)" : "*", testing_cuda() ? TP_MIN(repeats, 2) : repeats);;
         calls++) {
        tp_set_error("%s", "");
        faults_arm();
        tp_status status = scenario();
        faults_disarm();
        context->gpu->lost_at = 0; /* it was only said to be */
        if (!faults_failed_call()) {
            OK(status);
            break;
        }
        /* Some failures have a way round, and then the run succeeds. */
        noticed += status != TP_OK;
        if (status > TP_OK || (status < TP_OK && !*tp_last_error()) || atomic_load(&context->references) != 1 ||
            count_fds() != fds || faults_bad_closes())
            fail_msg("call %d, %s: status %d, \"%s\", %d file descriptors left over, %d closed twice", calls,
                     faults_failed_call(), status, tp_last_error(), count_fds() - fds, faults_bad_closes());
    }
    print_message("%d calls were failed, and %d of them ended the run\n", calls, noticed);
    assert_true(noticed >= least_calls);
}

/* On a GPU the calls that matter all come after the device, which is slow to make. */
static tp_status make_a_context(void)
{
    tp_context *made;
    TP_TRY(testing_cuda() ? tp_context_create_on(context->gpu, context->backend->index, &made)
                          : tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), TP_DEVICE_CPU}, &made));
    tp_context_destroy(made);
    return TP_OK;
}

static tp_status use_rings(tp_ring **objects, tp_ring **pictures)
{
    tp_frame *frame;
    TP_TRY(tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), .depth = 2}, objects));
    TP_TRY(tp_ring_add_image(*objects, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_R8, SIDE, SIDE}));
    TP_TRY(tp_ring_add_buffer(*objects, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = 64}));
    TP_TRY(tp_ring_begin_write(*objects, NULL, &frame));
    TP_TRY(tp_image_write(tp_frame_image(frame, 0), &small, NULL, NULL));
    TP_TRY(tp_frame_end(frame));
    const tp_image_desc volume = {sizeof volume, TP_FORMAT_R8, 3, 2, .depth = 2, .levels = 2};
    const tp_buffer_desc larger = {sizeof larger, .bytes = 128};
    TP_TRY(tp_ring_resize(*objects, &(tp_resize){sizeof(tp_resize), .images = {&volume}, .buffers = {&larger}}));
    TP_TRY(tp_ring_vk_begin_read(*objects, &frame));
    TP_TRY(tp_frame_vk_submit_acquire(frame, context->gpu->work->handle));
    TP_TRY(tp_frame_vk_submit_release(frame, context->gpu->work->handle));
    VkCommandBuffer cmd;
    TP_TRY(tp_ring_begin_write(*objects, NULL, &frame));
    TP_TRY(tp_frame_end(frame));
    TP_TRY(tp_ring_vk_begin_read(*objects, &frame));
    TP_TRY(tp_frame_vk_commands(frame, &cmd));
    TP_TRY(tp_frame_vk_submit(frame, NULL));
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

static tp_status share_by_handle(void)
{
    const tp_image_desc desc = {sizeof desc, TP_FORMAT_R8, SIDE, SIDE,
                                .flags = TP_IMAGE_EXPORTABLE | TP_IMAGE_DEFERRED};
    tp_handle handle = {sizeof handle};
    tp_image *image;
    tp_timeline *timeline;
    TP_TRY(tp_image_create(context, &desc, &image));
    tp_status status = tp_image_export(image, &handle);
    tp_image_destroy(image);
    TP_TRY(status);
    status = tp_image_import_handle(context, &handle, &desc, &image);
    tp_image_destroy(image);
    close(handle.fd);
    if (status != TP_OK || !testing_cuda())
        return status;
    TP_TRY(tp_timeline_create(context, &timeline));
    status = tp_timeline_export(timeline, &handle);
    tp_timeline_destroy(timeline);
    TP_TRY(status);
    status = tp_timeline_import_handle(context, &handle, &timeline);
    tp_timeline_destroy(timeline);
    close(handle.fd);
    return status;
}

static tp_status use_pool(tp_pool *pool)
{
    void *block;
    TP_TRY(tp_pool_allocate(pool, 1, &block));
    TP_TRY(tp_pool_allocate(pool, 3 << 20, &block));
    return tp_pool_free(pool, block);
}

static tp_status make_a_pool(void)
{
    tp_pool *pool;
    TP_TRY(tp_pool_create(context, &(tp_pool_desc){sizeof(tp_pool_desc), .max_bytes = 8 << 20}, &pool));
    tp_status status = use_pool(pool);
    tp_pool_destroy(pool);
    return status;
}

static tp_status load_a_module(void)
{
    static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n.entry idle(.param .u32 x) { ret; }\n";
    tp_module *module;
    tp_kernel *kernel;
    TP_TRY(tp_module_create(context, &(tp_module_desc){sizeof(tp_module_desc), .code = ptx, .bytes = sizeof ptx},
                            &module));
    tp_status status = tp_module_kernel(module, "idle", &kernel);
    tp_module_destroy(module);
    return status;
}

static tp_status render_twice(void)
{
    tp_painter *painter;
    TP_TRY(tp_painter_create(context, &painter));
    tp_status status = tp_painter_render(painter, &small, NULL, NULL, rgba, sizeof rgba);
    tp_tensor box = tp_tensor_cpu((float[]){1, 2, 3, 4}, TP_F32, 2, (int64_t[]){1, 4});
    if (status == TP_OK)
        status = tp_painter_render(painter, &large, &(tp_picture){sizeof(tp_picture), .boxes = &box}, NULL, rgba,
                                   sizeof rgba);
    tp_painter_destroy(painter);
    return status;
}

/* Dropping vsync remakes the swapchain, and the capture outgrows the canvas, as a resize would. */
static tp_status use_viewer(tp_viewer *viewer)
{
    TP_TRY(tp_viewer_show(viewer, &small, NULL, NULL));
    TP_TRY(tp_viewer_wait_frame(viewer, PATIENCE_MS));
    TP_TRY(tp_viewer_set_flags(viewer, TP_VIEWER_NO_VSYNC));
    TP_TRY(tp_viewer_show(viewer, &large, NULL, NULL));
    TP_TRY(tp_viewer_wait_frame(viewer, PATIENCE_MS));
    return tp_viewer_capture(viewer, 300, 300, rgba, sizeof rgba);
}

static tp_status make_a_viewer(void)
{
    tp_viewer *viewer;
    TP_TRY(tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), TP_ROUTE_RELAY, 120, 120}, &viewer));
    tp_status status = use_viewer(viewer);
    tp_viewer_destroy(viewer);
    return status;
}

static void keep_address(void *address, const tp_feed_info *feed)
{
    snprintf(address, NAME_MAX, "%s", feed->address);
}

static tp_status use_feed(tp_publisher *publisher, tp_feed **feed)
{
    char address[NAME_MAX] = "";
    uint32_t width, height;
    TP_TRY(tp_publish(publisher, "x", &small, NULL, NULL));
    TP_TRY(tp_feed_list(&(tp_feed_filter){sizeof(tp_feed_filter), .pid = getpid()}, keep_address, address));
    TP_TRY(tp_feed_attach(address, feed));
    TP_TRY(tp_feed_next(*feed, PATIENCE_MS, &width, &height));
    TP_TRY(tp_publish(publisher, "x", &large, NULL, NULL));
    TP_TRY(tp_feed_next(*feed, PATIENCE_MS, &width, &height));
    TP_TRY(tp_feed_render(*feed, rgba, sizeof rgba));
    TP_TRY(tp_publisher_close_feed(publisher, "x"));

    tp_controls *controls = tp_publisher_controls(publisher);
    TP_TRY(tp_controls_choice(controls, "mode", (const char *[]){"a", "b", NULL}, 0, &width));
    TP_TRY(tp_controls_camera(controls, "x", NULL, &(tp_camera){sizeof(tp_camera)}));
    TP_TRY(tp_control_set(&(tp_feed_filter){sizeof(tp_feed_filter), .pid = getpid()}, "mode", "b"));

    tp_tensor scalar = tp_context_tensor(context, small.data, TP_U8, 0, NULL);
    TP_TRY(tp_publish_plot(publisher, "curve", &scalar, NULL, NULL));
    TP_TRY(tp_feed_list(&(tp_feed_filter){sizeof(tp_feed_filter), .pid = getpid()}, keep_address, address));
    tp_feed_destroy(*feed);
    TP_TRY(tp_feed_attach(address, feed));
    TP_TRY(tp_feed_next(*feed, PATIENCE_MS, &width, &height));
    return tp_feed_read(*feed, &scalar);
}

static tp_status make_a_feed(void)
{
    tp_publisher *publisher;
    tp_feed *feed = NULL;
    TP_TRY(tp_publisher_create(&publisher));
    tp_status status = use_feed(publisher, &feed);
    tp_feed_destroy(feed);
    tp_publisher_destroy(publisher);
    return status;
}

/* A watching window logs a feed that fails, and goes on. */
static tp_status use_watcher(tp_viewer *viewer)
{
    tp_viewer_info info = {sizeof info};
    TP_TRY(tp_viewer_watch(viewer, &(tp_feed_filter){sizeof(tp_feed_filter), .pid = getpid()}));
    for (uint64_t deadline = tp_deadline(PATIENCE_MS); !info.frames_drawn && !faults_failed_call();) {
        TP_TRY(tp_now() < deadline ? tp_viewer_wait(viewer, 2) : TP_EMPTY);
        TP_TRY(tp_viewer_get_info(viewer, &info));
    }
    return tp_viewer_capture(viewer, 120, 120, rgba, sizeof rgba);
}

static tp_status make_a_watcher(void)
{
    tp_viewer *viewer = NULL;
    faults_disarm(); /* another test fails the calls that start a viewer */
    OK(tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), .width = 120, .height = 120}, &viewer));
    OK(tp_viewer_capture(viewer, 120, 120, rgba, sizeof rgba));
    faults_arm();
    tp_status status = use_watcher(viewer);
    tp_viewer_destroy(viewer);
    return status;
}

static void contexts(void **state)
{
    fail_each_call(make_a_context, EVERY_REPEAT, 6);
}

static void rings(void **state)
{
    fail_each_call(make_rings, EVERY_REPEAT, 40);
    fail_each_call(share_by_handle, EVERY_REPEAT, 6);
}

static void pools(void **state)
{
    fail_each_call(make_a_pool, EVERY_REPEAT, 10);
}

static void modules(void **state)
{
    fail_each_call(load_a_module, EVERY_REPEAT, 12);
}

static void painters(void **state)
{
    fail_each_call(render_twice, EVERY_REPEAT, 20);
}

static void viewers(void **state)
{
    fail_each_call(make_a_viewer, 1, 30);
}

static void feeds(void **state)
{
    fail_each_call(make_a_feed, 1, 20);
}

static void watchers(void **state)
{
    tp_publisher *publisher;
    OK(tp_publisher_create(&publisher));
    OK(tp_publish(publisher, "x", &small, NULL, NULL));
    fail_each_call(make_a_watcher, 1, 10);
    tp_publisher_destroy(publisher);
}

/* The test's runner lists the driver twice, so that there is a second device. */
static void a_device_that_makes_no_swapchain_is_passed_over(void **state)
{
    const tp_survey *survey;
    faults_begin("vkCreateSwapchainKHR", 1);
    faults_arm();
    OK(make_a_viewer());
    assert_non_null(faults_failed_call());
    faults_arm();
    OK(tp_survey_create(TP_ROUTE_AUTO, &survey));
    assert_non_null(strstr(survey->vulkan_devices[0]->cannot_present, "no swapchain"));
    assert_null(survey->vulkan_devices[1]->cannot_present);
    tp_survey_destroy(survey);
}

int main(int argc, char **argv)
{
    const test_side *side = testing_cuda() ? &cuda_side : &cpu_side;
    const char *test = argc > 1 ? argv[1] : "";
    uint32_t flags = strcmp(test, "modules") == 0 ? TP_CONTEXT_LAUNCH
                     : strcmp(test, "pools") == 0 ? TP_CONTEXT_POOLS
                                                  : 0;
    if (!side ||
        tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), side->device, .flags = flags}, &context) != TP_OK)
        return 2;
    if (!testing_cuda())
        cpu_side_take_turns(context);
    small = tp_context_tensor(context, side->alloc((size_t)SIDE * SIDE), TP_U8, 2, (int64_t[]){3, 5});
    large = tp_context_tensor(context, small.data, TP_U8, 2, (int64_t[]){SIDE, SIDE});
    const struct CMUnitTest tests[] = {cmocka_unit_test(contexts),
                                       cmocka_unit_test(rings),
                                       cmocka_unit_test(pools),
                                       cmocka_unit_test(painters),
                                       cmocka_unit_test(modules),
                                       cmocka_unit_test(viewers),
                                       cmocka_unit_test(feeds),
                                       cmocka_unit_test(watchers),
                                       cmocka_unit_test(a_device_that_makes_no_swapchain_is_passed_over)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    side->release(small.data);
    tp_context_destroy(context);
    return failures != 0;
}
