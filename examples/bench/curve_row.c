/* paint/curve: an offscreen viewer draws a noisy curve of a million points, which gains one before each image. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = 1280, HEIGHT = 720, ROUNDS = 9, REPEATS = 20, POINTS = 1000000, QUICK_POINTS = 10000 };

static void add_point(tp_viewer *viewer, float value)
{
    tp_tensor point = tp_tensor_cpu(&value, TP_F32, 0, NULL);
    CHECK(tp_viewer_plot(viewer, "loss", &point, NULL, NULL));
}

/* The curve's one NaN is a magenta column, and its one spike is all that tints the top quarter blue. */
static bool is_right(const uint32_t *pixels)
{
    const uint32_t magenta = 0xffff00ff;
    int nans = 0, spikes = 0;
    for (int x = 0; x < WIDTH; x++) {
        uint32_t pixel = pixels[HEIGHT / 5 * WIDTH + x];
        nans += pixel == magenta;
        spikes += (pixel >> 16 & 0xff) > (pixel & 0xff) + 40;
    }
    return nans == 1 && spikes >= 1 && spikes <= 2;
}

void run_curve_row(bench *b)
{
    row result;
    if (!report_begin(b, &result, "paint/curve", (VkExtent2D){WIDTH, HEIGHT}))
        return;
    tp_viewer *viewer;
    CHECK(tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), .width = WIDTH, .height = HEIGHT,
                                             .flags = TP_VIEWER_OFFSCREEN | TP_VIEWER_NO_VSYNC},
                           &viewer));
    int count = b->quick ? QUICK_POINTS : POINTS, rounds = b->quick ? 1 : ROUNDS;
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < count; i++)
        add_point(viewer, i == count / 3 ? NAN : i == count / 2 ? 3 : (float)(exp(-4.0 * i / count) + erand48(seed)));
    size_t bytes = (size_t)4 * WIDTH * HEIGHT;
    uint8_t *rgba = compute_alloc(TP_DEVICE_CPU, bytes);
    double times[ROUNDS];
    CHECK(tp_viewer_capture(viewer, WIDTH, HEIGHT, rgba, bytes));
    for (int i = 0; i < rounds; i++) {
        double start = now_us();
        for (int k = 0; k < REPEATS; k++) {
            add_point(viewer, 0.5f);
            CHECK(tp_viewer_capture(viewer, WIDTH, HEIGHT, rgba, bytes));
        }
        times[i] = (now_us() - start) / REPEATS;
    }
    summarise(&result, times, rounds);
    result.new_frames = 1e6 / result.median_us;
    report_end(&result, is_right((const uint32_t *)rgba));
    compute_free(TP_DEVICE_CPU, rgba);
    tp_viewer_destroy(viewer);
}
