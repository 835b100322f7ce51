#include "bench.h"

#include <stdio.h>
#include <string.h>

static const struct {
    VkExtent2D size;
    uint32_t camera_columns;
} full[] = {{{512, 512}, 8}, {{1920, 1080}, 10}, {{3840, 2160}, 20}}, quick[] = {{{208, 120}, 4}};

static bool parse(bench *b, bool *json, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") == 0)
            *json = true;
        else if (strcmp(argv[i], "--quick") == 0)
            b->quick = true;
        else if (strcmp(argv[i], "--feed-watcher") == 0)
            b->is_feed_watcher = true;
        else if (strcmp(argv[i], "--only") == 0 && i + 1 < argc && !b->only)
            b->only = argv[++i];
        else
            return false;
    }
    return true;
}

static void run_all(bench *b)
{
    size_t count = b->quick ? COUNT(quick) : COUNT(full);
    for (size_t i = 0; i < count; i++)
        run_convert_rows(b, b->quick ? quick[i].size : full[i].size, i + 1 == count);
    for (size_t i = 0; i < count; i++)
        run_frame_rows(b, b->quick ? quick[i].size : full[i].size);
    run_glside_rows(b, b->quick ? quick[0].size : full[1].size);
    run_resize_row(b, b->quick ? quick[0].size : full[1].size);
    for (size_t i = 0; i < count && b->device == TP_DEVICE_CUDA; i++)
        run_roundtrip_rows(b, b->quick ? quick[i].size : full[i].size);
    for (size_t i = 0; i < count; i++)
        run_readback_rows(b, b->quick ? quick[i].size : full[i].size,
                          b->quick ? quick[i].camera_columns : full[i].camera_columns);
    run_paint_rows(b, b->quick ? quick[0].size : full[1].size);
    run_curve_row(b);
    run_slow_link_row(b, b->quick ? quick[0].size : full[1].size);
    run_interact_browser_row(b, b->quick ? quick[0].size : full[1].size);
    run_interact_window_row(b, b->quick ? quick[0].size : full[1].size);
    if (b->device != TP_DEVICE_CUDA)
        return;
    run_graph_rows(b);
    run_producer_rows(b, b->quick ? quick[0].size : full[1].size);
    for (size_t i = b->quick ? 0 : 1; i < count; i++)
        run_window_row(b, b->quick ? quick[i].size : full[i].size);
}

int main(int argc, char **argv)
{
    static bench b;
    bool json = false;
    if (!parse(&b, &json, argc, argv)) {
        fputs("usage: tensorpane-bench [--json] [--quick] [--only PATTERN]\n"
              "  --json          print JSON in place of a table\n"
              "  --quick         run a few small frames, which checks each row's output but does not time it well\n"
              "  --only PATTERN  run the rows whose names match, such as 'frame/*' or '@(frame|glside)/*'\n",
              stderr);
        return 2;
    }
    if (b.is_feed_watcher)
        return run_feed_watcher(&b, b.quick ? quick[0].size : full[1].size);
    CHECK(host_init(&b.vk, &(host_desc){.flags = TP_CONTEXT_LAUNCH | TP_CONTEXT_POOLS}));
    b.device = b.vk.tensors;
    /* glFinish and cudaStreamSynchronize spin, so this does too. Vulkan's own waits put the thread to sleep. */
    b.vk.spins = b.device == TP_DEVICE_CUDA;
    if (b.device != TP_DEVICE_CUDA) {
        fprintf(stderr,
                "There is no GPU to measure: %s.\nThe host back end's rows run briefly instead; their times say "
                "nothing about interop. The rows of OpenGL and CUDA are left out.\n",
                tp_last_error());
        b.quick = true;
    }
    if (b.device == TP_DEVICE_CUDA && tp_context_check_launch(b.vk.context) != TP_OK)
        fprintf(stderr, "The queue rows are left out: %s.\n", tp_last_error());
    device_init(&b);
    b.has_gl = b.device == TP_DEVICE_CUDA && gl_init();
    run_all(&b);

    VkPhysicalDeviceDriverProperties driver = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 gpu = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &driver};
    vkGetPhysicalDeviceProperties2(b.vk.physical, &gpu);
    bool has_rows = report_print(gpu.properties.deviceName, driver.driverInfo, json);
    if (!has_rows)
        fprintf(stderr, "No row that can run here matches '%s'.\n", b.only);
    device_finish(&b);
    host_finish(&b.vk);
    return !has_rows;
}
