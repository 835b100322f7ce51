/* tensorpane watch -o: one feed as a picture, as its values, or as a video. */
#include "commands.h"
#include "npy.h"
#include "output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { VIDEO_FPS = 30 };

typedef struct choice {
    int count;
    char address[64], host[64], name[TP_MAX_NAME + 1];
    int pid, rank;
    bool has_frame, is_plot;
    bool is_curve; /* as far as its last frame tells */
    char problem[512];
    tp_feed_filter filter;
    tp_viewer *plotter; /* draws a plot, which is no picture in itself; made when it is first needed */
} choice;

static void choose_first(void *user, const tp_feed_info *feed)
{
    choice *chosen = user;
    if (chosen->count++)
        return;
    snprintf(chosen->address, sizeof chosen->address, "%s", feed->address);
    snprintf(chosen->name, sizeof chosen->name, "%s", feed->name);
    snprintf(chosen->host, sizeof chosen->host, "%s", feed->host);
    chosen->pid = feed->pid;
    chosen->rank = feed->rank;
    chosen->has_frame = feed->contents;
    chosen->is_plot = feed->is_plot;
    snprintf(chosen->problem, sizeof chosen->problem, "%s", feed->problem ? feed->problem : "");
}

/* Waits for a fresh picture, since a job that asks first may have published its last long ago. */
static tp_status fetch_frame(const choice *chosen, tp_feed **feed, uint32_t *width, uint32_t *height, bool *is_fresh)
{
    tp_status status = tp_feed_attach(chosen->address, feed);
    *is_fresh = !chosen->is_plot;
    if (status == TP_OK && chosen->has_frame && !chosen->is_plot && (status = tp_feed_skip(*feed)) == TP_OK &&
        (status = tp_feed_next(*feed, FRESH_FRAME_MS, width, height)) != TP_EMPTY)
        return status;
    if (status == TP_EMPTY) {
        *is_fresh = false;
        tp_feed_destroy(*feed);
        status = tp_feed_attach(chosen->address, feed);
    }
    return status == TP_OK ? tp_feed_next(*feed, FRAME_MS, width, height) : status;
}

/* Returns an exit status, for what tp_feed_next said of a feed's first frame. */
static int check_first_frame(const choice *chosen, tp_status status)
{
    if (status == TP_EMPTY)
        return cli_fail("no frame came in ten seconds%s%s", *chosen->problem ? "; the last was dropped: " : "",
                        chosen->problem);
    return status == TP_OK ? EXIT_DONE
                           : cli_fail("%s", status == TP_CLOSED ? "the producer has gone" : tp_last_error());
}

static tp_status draw_plot(choice *chosen, tp_feed *feed, uint8_t *rgba)
{
    tp_snapshot *snapshot;
    tp_status status = tp_feed_snapshot(feed, &snapshot);
    if (status != TP_OK)
        return status;
    tp_pane_copy pane = **tp_snapshot_panes(snapshot);
    pane.name = chosen->name;
    pane.host = chosen->filter.remotes ? chosen->host : NULL;
    pane.flags = chosen->rank >= 0 ? TP_PANE_RANK : 0;
    pane.rank = chosen->rank >= 0 ? chosen->rank : 0;
    chosen->is_curve = pane.kind == TP_PANE_CURVE;
    status = cli_plot(&chosen->plotter, &pane, rgba);
    tp_snapshot_destroy(snapshot);
    return status;
}

/* Returns pixels for the caller to free, or prints why there are none. It gives a plot its size. */
static uint8_t *paint(choice *chosen, tp_feed *feed, uint32_t *width, uint32_t *height)
{
    bool is_plot = !*width;
    *width = is_plot ? PLOT_WIDTH : *width;
    *height = is_plot ? PLOT_HEIGHT : *height;
    size_t bytes = (size_t)4 * *width * *height;
    uint8_t *rgba = malloc(bytes);
    if (rgba && (is_plot ? draw_plot(chosen, feed, rgba) : tp_feed_render(feed, rgba, bytes)) == TP_OK)
        return rgba;
    warnx("cannot paint a picture of %ux%u: %s", *width, *height, rgba ? tp_last_error() : "out of memory");
    free(rgba);
    return NULL;
}

static bool encode_npy(void *tensor, FILE *file)
{
    return npy_write(file, tensor);
}

/* Returns false if an element is masked, and its type has no NaN. */
static bool put_nan_where_masked(const tp_tensor *values, const tp_tensor *mask)
{
    bool doubles = values->dtype == TP_F64 || values->dtype == TP_COMPLEX128;
    const void *nan = values->dtype == TP_F16 ? (const void *)&(uint16_t){0x7e00}
                      : doubles               ? (const void *)(double[]){NAN, NAN}
                                              : (const void *)(float[]){NAN, NAN};
    bool has_nan = doubles || values->dtype == TP_F16 || values->dtype == TP_F32 || values->dtype == TP_COMPLEX64;
    size_t size = tp_dtype_size(values->dtype), count = mask != NULL;
    for (int axis = 0; axis < values->ndim; axis++)
        count *= (size_t)values->shape[axis];
    for (size_t i = 0; i < count; i++) {
        if (!((const uint8_t *)mask->data)[i])
            continue;
        if (!has_nan)
            return false;
        memcpy((char *)values->data + i * size, nan, size);
    }
    return true;
}

static int save_picture_values(const tp_pane_copy *pane, const char *path)
{
    if (!put_nan_where_masked(&pane->tensor, pane->picture->mask))
        return cli_fail("the frame has masked elements, and %s has no NaN for them; -o FILE.npz saves the mask too",
                        tp_dtype_name(pane->tensor.dtype));
    return cli_write(path, encode_npy, &pane->tensor);
}

static int save_values(tp_feed *feed, const tp_pane_copy *pane, const char *path)
{
    tp_tensor points;
    if (pane->kind == TP_PANE_PICTURE)
        return save_picture_values(pane, path);
    return tp_feed_read(feed, &points) == TP_OK ? cli_write(path, encode_npy, &points)
                                                : cli_fail("%s", tp_last_error());
}

static int save_png(choice *chosen, tp_feed *feed, uint32_t width, uint32_t height, const char *path)
{
    uint8_t *rgba = paint(chosen, feed, &width, &height);
    int result = rgba ? cli_write_png(path, rgba, width, height) : EXIT_FAILED;
    free(rgba);
    return result;
}

/* Refuses a frame that is older than one which was dropped. */
static int save_frame(choice *chosen, tp_feed **feed, const char *path)
{
    uint32_t width = 0, height = 0;
    bool is_fresh;
    tp_snapshot *snapshot;
    if (check_first_frame(chosen, fetch_frame(chosen, feed, &width, &height, &is_fresh)) != EXIT_DONE)
        return EXIT_FAILED;
    if (tp_feed_snapshot(*feed, &snapshot) != TP_OK)
        return cli_fail("%s", tp_last_error());
    const tp_pane_copy *pane = *tp_snapshot_panes(snapshot);
    int result = EXIT_FAILED;
    if (pane->problem) {
        cli_warn_about(chosen->name,
                       "nothing is saved, since the last frame was dropped: %s. -o FILE.npz saves the one before",
                       pane->problem);
    } else {
        if (!is_fresh && !chosen->is_plot)
            warnx("no new frame came in two seconds, so this is the last one");
        result = cli_format_of(path) == FORMAT_NPY ? save_values(*feed, pane, path)
                                                   : save_png(chosen, *feed, width, height, path);
    }
    tp_snapshot_destroy(snapshot);
    return result;
}

static int add_to_video(tp_viewer *recorder, choice *chosen, tp_feed *feed, uint32_t width, uint32_t height)
{
    uint8_t *rgba = paint(chosen, feed, &width, &height);
    if (!rgba)
        return EXIT_FAILED;
    tp_tensor pixels = tp_tensor_cpu(rgba, TP_U8, 3, (int64_t[]){height, width, 4});
    tp_status status =
        tp_viewer_show(recorder, &pixels, &(tp_picture){sizeof(tp_picture), .layout = TP_LAYOUT_HWC}, NULL);
    free(rgba);
    return status == TP_OK ? EXIT_DONE : cli_fail("%s", tp_last_error());
}

/* Asks for a frame no sooner than `due`. Returns TP_CLOSED once the job has ended, or a signal has come. */
static tp_status wait_for_frame(tp_feed *feed, double due, uint32_t *width, uint32_t *height)
{
    double early = due - cli_seconds();
    if (early > 0 && !cli_interrupted())
        nanosleep(&(struct timespec){(time_t)early, (long)((early - (double)(time_t)early) * 1e9)}, NULL);
    tp_status status = TP_EMPTY;
    while (status == TP_EMPTY)
        status = cli_interrupted() ? TP_CLOSED : tp_feed_next(feed, WAKE_MS, width, height);
    return status;
}

/* The same for a curve, whose points are taken as they come, so that none is still with the job when it ends. */
static tp_status wait_for_points(tp_feed *feed, double due)
{
    bool has_more = false;
    tp_status status = TP_EMPTY;
    while ((status == TP_OK || status == TP_EMPTY) && !(has_more && cli_seconds() >= due)) {
        uint32_t timeout_ms = has_more ? (uint32_t)fmin(fmax(1000 * (due - cli_seconds()), 1), WAKE_MS) : WAKE_MS;
        status = cli_interrupted() ? TP_CLOSED : tp_feed_next(feed, timeout_ms, &(uint32_t){0}, &(uint32_t){0});
        has_more |= status == TP_OK;
    }
    return has_more && status >= TP_OK ? TP_OK : status;
}

/* The feed has its first frame, of that size. */
static int record(tp_viewer *recorder, choice *chosen, tp_feed *feed, uint32_t width, uint32_t height, double fps,
                  uint32_t frames)
{
    tp_status status = TP_OK;
    for (uint32_t count = 1; status == TP_OK; count++) {
        double due = cli_seconds() + 1 / fps;
        if (add_to_video(recorder, chosen, feed, width, height) != EXIT_DONE)
            return EXIT_FAILED;
        status = count == frames    ? TP_CLOSED
                 : chosen->is_curve ? wait_for_points(feed, due)
                                    : wait_for_frame(feed, due, &width, &height);
    }
    return status == TP_CLOSED ? EXIT_DONE : cli_fail("the video ends early: %s", tp_last_error());
}

/* A bare viewer of the first picture's size does the encoding, and fits any later picture into that. */
static int save_video(choice *chosen, tp_feed **feed, const cli_options *options)
{
    tp_viewer_desc desc = {sizeof desc, TP_ROUTE_HOST,
                           .flags = TP_VIEWER_OFFSCREEN | TP_VIEWER_BARE | TP_VIEWER_NO_VSYNC |
                                    TP_VIEWER_NO_NAVIGATION | TP_VIEWER_VIEW_ONLY};
    uint32_t width = 0, height = 0;
    tp_status status = tp_feed_attach(chosen->address, feed);
    if (status == TP_OK)
        status = tp_feed_next(*feed, FRAME_MS, &width, &height);
    desc.width = width ? width : PLOT_WIDTH;
    desc.height = width ? height : PLOT_HEIGHT;
    if (check_first_frame(chosen, status) != EXIT_DONE)
        return EXIT_FAILED;
    cli_catch_signals();
    cli_catch_hang_up();
    double fps = options->fps > 0 ? options->fps : VIDEO_FPS;
    tp_viewer *recorder = NULL;
    if ((status = tp_viewer_create(&desc, &recorder)) == TP_OK)
        status = tp_viewer_record(recorder, options->output, fps);
    tp_viewer_info info = {sizeof info};
    if (status == TP_OK && (status = tp_viewer_get_info(recorder, &info)) == TP_OK)
        warnx("recording %s as %s", options->output, info.codec);
    int result = status == TP_OK ? record(recorder, chosen, *feed, width, height, fps, options->frames)
                                 : cli_fail("%s", tp_last_error());
    if (status == TP_OK && tp_viewer_record(recorder, NULL, 0) != TP_OK && result == EXIT_DONE)
        result = cli_fail("%s", tp_last_error());
    tp_viewer_destroy(recorder);
    return result;
}

int cli_watch_save(const tp_feed_filter *filter, const cli_options *options)
{
    choice chosen = {.filter = *filter};
    tp_feed *feed = NULL;
    if (tp_feed_list(filter, choose_first, &chosen) != TP_OK)
        return cli_fail("%s", tp_last_error());
    if (!chosen.count)
        return cli_fail(NO_SUCH_FEED);
    if (chosen.count > 1) {
        fprintf(stderr,
                "tensorpane: %d feeds match; choose one by its name, --pid or --rank, or save all with -o FILE.npz. "
                "This file gets only that of process %d on %s, ",
                chosen.count, chosen.pid, chosen.host);
        cli_print_name(stderr, chosen.name);
        fputc('\n', stderr);
    }
    int result = cli_format_of(options->output) == FORMAT_VIDEO ? save_video(&chosen, &feed, options)
                                                                : save_frame(&chosen, &feed, options->output);
    tp_viewer_destroy(chosen.plotter);
    tp_feed_destroy(feed);
    return result;
}
