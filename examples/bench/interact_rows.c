/* A user drags a camera at 60 Hz, and a job that has its frames ready answers each move with one. */
#include "interact.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAN_PIXELS = 4, FOV_DEGREES = 50, DISTANCE = 3, WARM_MOVES = 30 };

void drag_init(drag *self, const bench *b)
{
    *self = (drag){.moves = b->quick ? 12 : 600, .warm_moves = b->quick ? 2 : WARM_MOVES};
}

bool drag_next(drag *self)
{
    if (self->sent == self->moves)
        return false;
    self->began = self->sent ? self->began : now_us();
    double period = 1e6 / 60, elapsed = now_us() - self->began;
    usleep((useconds_t)(self->sent ? ceil(period - fmod(elapsed, period)) : 0));
    self->sent++;
    return true;
}

double drag_x(int move)
{
    return 10 + PAN_PIXELS * move;
}

int drag_find_move(tp_controls *controls, const char *name)
{
    const tp_camera_desc desc = {sizeof desc, TP_CAMERA_FULL_SIZE, {0, -DISTANCE, 0}, .fov = FOV_DEGREES};
    tp_camera camera = {sizeof camera};
    CHECK(tp_controls_camera(controls, name, &desc, &camera));
    return (int)lround(-camera.target[0] * camera.K[0][0] / DISTANCE / PAN_PIXELS);
}

static void send_pointer(tp_viewer *viewer, tp_event_type type, int move)
{
    CHECK(tp_viewer_send_event(viewer, &(tp_event){sizeof(tp_event), type, .button = TP_BUTTON_RIGHT,
                                                   .window_x = drag_x(move), .window_y = 100}));
}

static void show(bench *b, tp_viewer *viewer, VkExtent2D size, int frame)
{
    tp_tensor tensor = inputs_frame(b, size, frame);
    CHECK(tp_viewer_show(viewer, &tensor, NULL, b->stream));
    CHECK(tp_viewer_wait_frame(viewer, 20000));
}

static bool shows_frame(bench *b, tp_viewer *viewer, VkExtent2D size, int frame)
{
    size_t bytes = (size_t)4 * size.width * size.height;
    uint8_t *rgba = compute_alloc(TP_DEVICE_CPU, bytes);
    CHECK(tp_viewer_set_flags(viewer, TP_VIEWER_BARE));
    CHECK(tp_viewer_capture(viewer, size.width, size.height, rgba, bytes));
    bool same = inputs_frame_matches(b, size, frame, rgba);
    compute_free(TP_DEVICE_CPU, rgba);
    return same;
}

/* The time is from the event until the frame that answers it has been presented. */
void run_interact_window_row(bench *b, VkExtent2D size)
{
    row result;
    tp_viewer *viewer;
    if (!report_begin(b, &result, "interact/window", size))
        return;
    setenv("TENSORPANE_PAINT", "auto", 1);
    tp_viewer_desc desc = {sizeof desc, b->device == TP_DEVICE_CUDA ? TP_ROUTE_RELAY : TP_ROUTE_HOST,
                           .title = result.name};
    if (tp_viewer_create(&desc, &viewer) != TP_OK) {
        fprintf(stderr, "%s is left out: %s\n", result.name, tp_last_error());
        return;
    }
    tp_controls *controls = tp_viewer_controls(viewer);
    inputs_fill(b, TP_F32);
    show(b, viewer, size, drag_find_move(controls, ""));
    send_pointer(viewer, TP_EVENT_BUTTON_DOWN, 0);

    drag hand;
    drag_init(&hand, b);
    double *latencies = compute_alloc(TP_DEVICE_CPU, sizeof(double) * (size_t)hand.moves);
    bool right = true;
    while (drag_next(&hand)) {
        double began = now_us();
        send_pointer(viewer, TP_EVENT_MOVE, hand.sent);
        CHECK(tp_viewer_wait_input(viewer, 1000));
        right &= drag_find_move(controls, "") == hand.sent;
        show(b, viewer, size, hand.sent);
        latencies[hand.sent - 1] = now_us() - began;
    }
    result.new_frames = 1e6 * (hand.moves - 1) / (now_us() - latencies[hand.moves - 1] - hand.began);
    summarise(&result, latencies + hand.warm_moves, hand.moves - hand.warm_moves);
    result.latency_us = result.median_us;
    report_end(&result, right && shows_frame(b, viewer, size, hand.moves));
    compute_free(TP_DEVICE_CPU, latencies);
    tp_viewer_destroy(viewer);
}
