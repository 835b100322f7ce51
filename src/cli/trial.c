/* The pattern is a view that slides along a wider tensor, so each frame differs from the last. */
#include "trial.h"
#include "demo.h"
#include "output.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WIDTH = 321, HEIGHT = 181, FRAMES = 60, SPEED = 2, STAGES = 3, PITCH = WIDTH + SPEED * FRAMES * STAGES };
enum { PATIENCE_MS = 10000, MAX_FPS = 60 };

typedef struct pattern {
    uint8_t rgb[HEIGHT][PITCH][3], rgba[HEIGHT][WIDTH][4];
    void *on_cuda;
    int left; /* the view's first column */
} pattern;

static const tp_picture HWC = {sizeof HWC, .layout = TP_LAYOUT_HWC};

/* Slanted red stripes, on a ground that is blue at the top and green at the bottom. */
static const char *create_pattern(bool cuda, pattern **out)
{
    pattern *self = *out = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < PITCH; x++) {
            self->rgb[y][x][0] = (uint8_t)((x + y / 2) % 61 * 4);
            self->rgb[y][x][1] = (uint8_t)y;
            self->rgb[y][x][2] = (uint8_t)(HEIGHT - y);
        }
    return cuda ? demo_cuda_upload(self->rgb, sizeof self->rgb, &self->on_cuda) : NULL;
}

static void destroy_pattern(pattern *self)
{
    if (self && self->on_cuda)
        demo_cuda_free(self->on_cuda);
    free(self);
}

static tp_tensor view_of(pattern *self)
{
    const int64_t shape[] = {HEIGHT, PITCH, 3};
    size_t offset = (size_t)3 * self->left;
    tp_tensor view = self->on_cuda ? tp_tensor_cuda((char *)self->on_cuda + offset, TP_U8, 3, shape)
                                   : tp_tensor_cpu((char *)self->rgb + offset, TP_U8, 3, shape);
    view.shape[1] = WIDTH;
    return view;
}

/* `status` is that of the call that filled in rgba. */
static const char *compare(const pattern *self, tp_status status)
{
    static char text[64];
    int wrong = 0;
    if (status != TP_OK)
        return status < TP_OK ? tp_last_error() : "the frame did not arrive in time";
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            const uint8_t *got = self->rgba[y][x], *sent = self->rgb[y][self->left + x];
            wrong += got[0] != sent[0] || got[1] != sent[1] || got[2] != sent[2];
        }
    snprintf(text, sizeof text, "%d of %d pixels came back wrong", wrong, WIDTH * HEIGHT);
    return wrong ? text : NULL;
}

const char *cli_try_frame(bool cuda)
{
    pattern *self;
    const char *why = create_pattern(cuda, &self);
    if (!why) {
        tp_tensor view = view_of(self);
        why = compare(self, cli_paint(&view, &HWC, NULL, (uint8_t *)self->rgba, sizeof self->rgba));
    }
    destroy_pattern(self);
    return why;
}

static const char *run_stage(pattern *self, tp_viewer *viewer, const char *name, tp_viewer_info *info)
{
    uint64_t drawn = info->frames_drawn;
    double began = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        self->left += SPEED;
        tp_tensor view = view_of(self);
        tp_status status = tp_viewer_show(viewer, &view, &HWC, NULL);
        if (status == TP_OK)
            status = tp_viewer_wait_frame(viewer, PATIENCE_MS);
        if (status != TP_OK)
            return status < TP_OK        ? tp_last_error()
                   : status == TP_CLOSED ? "the window was closed"
                                         : "the window drew nothing for ten seconds; is it hidden?";
        began = frame ? began : cli_seconds(); /* the first frame starts the drivers */
    }
    double rate = (FRAMES - 1) / (cli_seconds() - began);
    if (tp_viewer_get_info(viewer, info) != TP_OK)
        return tp_last_error();
    const char *why = compare(self, tp_viewer_capture(viewer, WIDTH, HEIGHT, (uint8_t *)self->rgba, sizeof self->rgba));
    printf("  %-12s %ux%u, route %s, %" PRIu64 " of %d frames presented, %.0f a second, pixels %s\n", name, info->width,
           info->height, tp_route_name(info->route), info->frames_drawn - drawn, FRAMES, rate, why ? "WRONG" : "right");
    return why;
}

/* F11 changes the size even where a window manager would refuse a request to. */
static const char *run_stages(pattern *self, tp_viewer *viewer)
{
    static const char *const names[STAGES] = {"window", "full screen", "window again"};
    const tp_event f11 = {sizeof f11, TP_EVENT_KEY_DOWN, TP_KEY_F1 + 10};
    tp_viewer_info info = {sizeof info};
    for (int stage = 0; stage < STAGES; stage++) {
        uint32_t width = info.width, height = info.height;
        fflush(stdout); /* a driver may crash */
        if (stage && tp_viewer_send_event(viewer, &f11) != TP_OK)
            return tp_last_error();
        const char *why = run_stage(self, viewer, names[stage], &info);
        if (why)
            return why;
        if (info.width == width && info.height == height)
            puts("               the size did not change, so resizing was not tried");
    }
    return NULL;
}

const char *cli_try_window(bool cuda, tp_route route)
{
    static char cause[1024];
    pattern *self;
    tp_viewer *viewer = NULL;
    tp_viewer_desc desc = {sizeof desc,         route,          2 * WIDTH,         2 * HEIGHT,
                           "tensorpane doctor", TP_VIEWER_BARE, .max_fps = MAX_FPS};
    const char *why = create_pattern(cuda, &self);
    if (!why)
        why = tp_viewer_create(&desc, &viewer) == TP_OK ? run_stages(self, viewer) : tp_last_error();
    snprintf(cause, sizeof cause, "%s", why ? why : "");
    tp_viewer_destroy(viewer);
    destroy_pattern(self);
    return why ? cause : NULL;
}
