/* A brush and sliders steer a CUDA simulation. The left button lifts the water, the right one presses it, and Escape
 * quits. With --publish it opens no window: `tensorpane watch`, or `tensorpane watch --serve`, then steers it alike. */
#include "kernels.h"

#include "flags.h"
#include "host.h"

#include <string.h>

enum { STEPS_A_FRAME = 4 }; /* even, so that `now` ends where it began */

static const char PANE[] = "drag to make waves";

static float slider(tp_controls *controls, const char *name, double low, double high, double initial, uint32_t kind)
{
    double value;
    CHECK(tp_controls_slider(controls, name, low, high, initial, kind, &value));
    return (float)value;
}

/* Returns false to quit. */
static bool follow_user(tp_controls *controls, tp_device device, pond *water, stroke *brush)
{
    uint32_t edges;
    bool calms;
    int count = water->width * water->height;
    brush->radius = slider(controls, "brush", 1, 40, 5, TP_SLIDER_INTEGER);
    water->speed = slider(controls, "water/speed", 0, 0.7, 0.5, 0);
    water->damping = slider(controls, "water/damping", 0.0001, 0.1, 0.004, TP_SLIDER_LOG);
    CHECK(tp_controls_choice(controls, "water/edges", (const char *[]){"walls", "wrap round", NULL}, 0, &edges));
    CHECK(tp_controls_button(controls, "water/calm", &calms));
    water->has_walls = edges == 0;
    if (calms) /* a brush so wide that it is even */
        draw_stroke(device, (stroke){*water, .radius = 1e9f}, count);

    for (tp_event event = {sizeof event}; tp_controls_next_event(controls, PANE, &event) == TP_OK;) {
        if (event.type == TP_EVENT_KEY_DOWN && event.key == TP_KEY_ESCAPE)
            return false;
        brush->to_x = (float)event.x; /* in elements, whatever the zoom */
        brush->to_y = (float)event.y;
        if (brush->height != 0)
            draw_stroke(device, *brush, count);
        brush->x = brush->to_x;
        brush->y = brush->to_y;
        brush->height = event.buttons & TP_BUTTON_LEFT ? 1.f : event.buttons & TP_BUTTON_RIGHT ? -1.f : 0.f;
    }
    if (brush->height != 0)
        draw_stroke(device, *brush, count);
    return true;
}

static void step(tp_device device, pond *water)
{
    for (int i = 0; i < STEPS_A_FRAME; i++) {
        step_waves(device, *water, water->width * water->height);
        float *newest = water->before;
        water->before = water->now;
        water->now = newest;
    }
}

/* Shows a frame, and waits until the next is due. Returns false once the window is closed. */
static bool show(tp_viewer *viewer, tp_publisher *publisher, const tp_tensor *heights)
{
    const tp_picture picture = {sizeof picture, TP_PICTURE_VMIN | TP_PICTURE_VMAX, .colormap = TP_COLORMAP_COOLWARM,
                                .vmin = -1, .vmax = 1};
    CHECK(viewer ? tp_viewer_show_as(viewer, PANE, heights, &picture, NULL)
                 : tp_publish(publisher, PANE, heights, &picture, NULL));
    tp_status status = viewer ? tp_viewer_wait_frame(viewer, 100) : tp_publisher_wait_input(publisher, 16);
    host_check(status >= TP_OK, "waiting", tp_last_error);
    return status != TP_CLOSED;
}

int main(int argc, char **argv)
{
    bool publishes = argc > 1 && strcmp(argv[argc - 1], "--publish") == 0;
    flags options = {.width = 640, .height = 360};
    flags_parse(&options, argc - publishes, argv);
    tp_context *any;
    CHECK(tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), options.tensors}, &any));
    tp_device device = tp_context_device(any);
    tp_context_destroy(any);

    size_t bytes = sizeof(float) * options.width * options.height;
    pond water = {compute_alloc(device, bytes), compute_alloc(device, bytes), (int)options.width, (int)options.height};
    stroke brush = {water};
    tp_tensor heights = (device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        water.now, TP_F32, 2, (int64_t[]){options.height, options.width});

    tp_viewer *viewer = NULL;
    tp_publisher *publisher = NULL;
    CHECK(publishes ? tp_publisher_create(&publisher)
                    : tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), .title = "paint"}, &viewer));
    tp_controls *controls = viewer ? tp_viewer_controls(viewer) : tp_publisher_controls(publisher);
    for (uint32_t frame = 0; frame < flags_frames(&options, true) && follow_user(controls, device, &water, &brush);
         frame++) {
        step(device, &water);
        if (!show(viewer, publisher, &heights))
            break;
    }
    tp_viewer_destroy(viewer);
    tp_publisher_destroy(publisher);
    compute_free(device, water.now);
    compute_free(device, water.before);
    return 0;
}
