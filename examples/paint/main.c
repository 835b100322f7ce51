/* The mouse disturbs a CUDA simulation. The left button lifts the water, the right one presses it, and Escape quits. */
#include "kernels.h"

#include "flags.h"
#include "host.h"

enum { STEPS_A_FRAME = 4 };

/* Returns false to quit. */
static bool follow_mouse(tp_viewer *viewer, pond *water)
{
    for (tp_event event = {sizeof event}; tp_viewer_next_event(viewer, &event) == TP_OK;) {
        if (event.type == TP_EVENT_KEY_DOWN && event.key == TP_KEY_ESCAPE)
            return false;
        water->finger_x = (float)event.x; /* in elements, whatever the window's size */
        water->finger_y = (float)event.y;
        water->pressure = event.tile < 0                    ? 0
                          : event.buttons & TP_BUTTON_LEFT  ? 0.04f
                          : event.buttons & TP_BUTTON_RIGHT ? -0.04f
                                                            : 0;
    }
    return true;
}

int main(int argc, char **argv)
{
    flags options = {.width = 640, .height = 360};
    flags_parse(&options, argc, argv);
    tp_context *any;
    CHECK(tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), options.tensors}, &any));
    tp_device device = tp_context_device(any);
    tp_context_destroy(any);

    int count = (int)(options.width * options.height);
    pond water = {compute_alloc(device, sizeof(float) * count), compute_alloc(device, sizeof(float) * count),
                  (int)options.width, (int)options.height};
    tp_tensor heights = (device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        water.now, TP_F32, 2, (int64_t[]){options.height, options.width});
    const tp_picture picture = {sizeof picture, TP_PICTURE_VMIN | TP_PICTURE_VMAX, .colormap = TP_COLORMAP_COOLWARM,
                                .vmin = -1, .vmax = 1};

    tp_viewer *viewer;
    CHECK(tp_viewer_create(
        &(tp_viewer_desc){sizeof(tp_viewer_desc), .title = "paint", .flags = TP_VIEWER_NO_NAVIGATION}, &viewer));
    tp_status status = TP_OK;
    for (uint32_t frame = 0;
         status != TP_CLOSED && frame < flags_frames(&options, true) && follow_mouse(viewer, &water); frame++) {
        for (int i = 0; i < STEPS_A_FRAME; i++) { /* an even number, so that `now` ends where it began */
            step_waves(device, water, count);
            float *newest = water.before;
            water.before = water.now;
            water.now = newest;
        }
        CHECK(tp_viewer_show_as(viewer, "drag to make waves", &heights, &picture, NULL));
        status = tp_viewer_wait_frame(viewer, 100);
        host_check(status >= TP_OK, "tp_viewer_wait_frame", tp_last_error);
    }
    tp_viewer_destroy(viewer);
    compute_free(device, water.now);
    compute_free(device, water.before);
    return 0;
}
