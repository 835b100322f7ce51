/* tensorpane watch */
#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FRAME_MS = 10000, FRESH_FRAME_MS = 2000, DEFAULT_FPS = 60 };

/* Escapes control characters, so that a feed's name cannot send commands to the terminal. */
static void print_name(FILE *file, const char *name)
{
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        bool c1_control = c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;
        if (*c < ' ' || *c == 0x7f || *c == '\\' || c1_control)
            fprintf(file, "\\x%02x", c1_control ? *++c : *c);
        else
            fputc(*c, file);
    }
}

static void print_feed(void *user, const tp_feed_info *feed)
{
    char rank[16] = "-";
    if (feed->rank >= 0)
        snprintf(rank, sizeof rank, "%d", feed->rank);
    if (++*(int *)user == 1)
        printf("%-8s %-5s %6s %12s %8s  %-36s %s\n", "PID", "RANK", "FRAMES", "MEMORY", "DROPPED", "LAST FRAME",
               "NAME");
    printf("%-8d %-5s %6" PRIu64 " %8.2f MiB %8" PRIu64 "  %-36s ", feed->pid, rank, feed->frames,
           (double)feed->bytes / (1 << 20), feed->dropped, feed->contents ? feed->contents : "none yet");
    print_name(stdout, feed->name);
    putchar('\n');
}

static int list(const tp_feed_filter *filter)
{
    int count = 0;
    if (tp_feed_list(filter, print_feed, &count) != TP_OK)
        return cli_fail("%s", tp_last_error());
    if (!count)
        fputs("tensorpane: there are no such feeds\n", stderr);
    return EXIT_DONE;
}

typedef struct choice {
    int count;
    char address[64], name[TP_MAX_NAME + 1];
    int pid;
    bool has_frame;
    char problem[512];
} choice;

static void choose_first(void *user, const tp_feed_info *feed)
{
    choice *chosen = user;
    if (chosen->count++)
        return;
    snprintf(chosen->address, sizeof chosen->address, "%s", feed->address);
    snprintf(chosen->name, sizeof chosen->name, "%s", feed->name);
    chosen->pid = feed->pid;
    chosen->has_frame = feed->contents;
    snprintf(chosen->problem, sizeof chosen->problem, "%s", feed->problem ? feed->problem : "");
}

/* Waits for a fresh frame, since a job that asks first may have published its last long ago. */
static tp_status fetch_frame(const choice *chosen, tp_feed **feed, uint32_t *width, uint32_t *height)
{
    tp_status status = tp_feed_attach(chosen->address, feed);
    if (status == TP_OK && chosen->has_frame && (status = tp_feed_skip(*feed)) == TP_OK &&
        (status = tp_feed_next(*feed, FRESH_FRAME_MS, width, height)) != TP_EMPTY)
        return status;
    if (status == TP_EMPTY) {
        fprintf(stderr, "tensorpane: no new frame came in two seconds, so this is the last one%s%s\n",
                *chosen->problem ? "; a later one was dropped: " : "", chosen->problem);
        tp_feed_destroy(*feed);
        status = tp_feed_attach(chosen->address, feed);
    }
    return status == TP_OK ? tp_feed_next(*feed, FRAME_MS, width, height) : status;
}

static int save_frame(const choice *chosen, tp_feed **feed, const char *path)
{
    uint32_t width, height;
    tp_status status = fetch_frame(chosen, feed, &width, &height);
    if (status == TP_EMPTY)
        return cli_fail("no frame came in ten seconds%s%s", *chosen->problem ? "; the last was dropped: " : "",
                        chosen->problem);
    if (status != TP_OK)
        return cli_fail("%s", status == TP_CLOSED ? "the producer has gone" : tp_last_error());
    size_t bytes = (size_t)4 * width * height;
    uint8_t *rgba = malloc(bytes);
    if (!rgba)
        return cli_fail("out of memory for a picture of %ux%u", width, height);
    int result = tp_feed_render(*feed, rgba, bytes) == TP_OK ? cli_write_png(path, rgba, width, height)
                                                             : cli_fail("%s", tp_last_error());
    free(rgba);
    return result;
}

static int save(const tp_feed_filter *filter, const char *path)
{
    choice chosen = {0};
    tp_feed *feed = NULL;
    if (tp_feed_list(filter, choose_first, &chosen) != TP_OK)
        return cli_fail("%s", tp_last_error());
    if (!chosen.count)
        return cli_fail("there is no such feed; `tensorpane watch --list` shows those that there are");
    if (chosen.count > 1) {
        fprintf(stderr, "tensorpane: %d feeds match, and --pid or --rank would choose; saving that of process %d, ",
                chosen.count, chosen.pid);
        print_name(stderr, chosen.name);
        fputc('\n', stderr);
    }
    int result = save_frame(&chosen, &feed, path);
    tp_feed_destroy(feed);
    return result;
}

/* A zombie counts as ended. */
static bool has_ended(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static int show(const tp_feed_filter *filter, const cli_options *options)
{
    tp_viewer *viewer;
    tp_status status =
        tp_viewer_create(&(tp_viewer_desc){sizeof(tp_viewer_desc), options->route, .title = "tensorpane watch",
                                           .max_fps = options->fps > 0 ? options->fps : DEFAULT_FPS},
                         &viewer);
    if (status == TP_OK)
        status = tp_viewer_watch(viewer, filter);
    cli_catch_signals();
    while (status == TP_OK && !cli_interrupted() && !(options->with_parent && has_ended(filter->pid)))
        status = tp_viewer_wait(viewer, WAKE_MS);
    if (status < TP_OK)
        cli_fail("%s%s", tp_last_error(), status == TP_ERROR_NO_DISPLAY ? "; --list and -o need none" : "");
    tp_viewer_destroy(viewer);
    return status < TP_OK ? EXIT_FAILED : EXIT_DONE;
}

int cli_watch(const cli_options *options)
{
    tp_feed_filter filter = options->filter;
    filter.names = (const char *const *)options->operands;
    filter.flags |= options->with_parent ? TP_FILTER_DESCENDANTS : 0;
    if (options->fps > 0 && (options->list || options->output))
        return cli_usage_error("--fps is for a window, and not for --list or -o");
    if (options->list && options->output)
        return cli_usage_error("give --list or -o, not both");
    if (options->with_parent && !filter.pid)
        return cli_usage_error("--with-parent needs the parent's --pid");
    return options->list ? list(&filter) : options->output ? save(&filter, options->output) : show(&filter, options);
}
