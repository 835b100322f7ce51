/* tensorpane watch */
#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FRAME_MS = 10000 };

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
        printf("%-8s %-5s %-36s %s\n", "PID", "RANK", "LAST FRAME", "NAME");
    printf("%-8d %-5s %-36s ", feed->pid, rank, feed->contents ? feed->contents : "none yet");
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
} choice;

static void choose_first(void *user, const tp_feed_info *feed)
{
    choice *chosen = user;
    if (chosen->count++)
        return;
    snprintf(chosen->address, sizeof chosen->address, "%s", feed->address);
    snprintf(chosen->name, sizeof chosen->name, "%s", feed->name);
    chosen->pid = feed->pid;
}

static int save_frame(tp_feed *feed, const char *path)
{
    uint32_t width, height;
    tp_status status = tp_feed_next(feed, FRAME_MS, &width, &height);
    if (status != TP_OK)
        return cli_fail("%s", status == TP_EMPTY    ? "no frame came in ten seconds"
                              : status == TP_CLOSED ? "the producer has gone"
                                                    : tp_last_error());
    size_t bytes = (size_t)4 * width * height;
    uint8_t *rgba = malloc(bytes);
    if (!rgba)
        return cli_fail("out of memory for a picture of %ux%u", width, height);
    int result = tp_feed_render(feed, rgba, bytes) == TP_OK ? cli_write_png(path, rgba, width, height)
                                                            : cli_fail("%s", tp_last_error());
    free(rgba);
    return result;
}

static int save(const tp_feed_filter *filter, const char *path)
{
    choice chosen = {0};
    tp_feed *feed;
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
    if (tp_feed_attach(chosen.address, &feed) != TP_OK)
        return cli_fail("%s", tp_last_error());
    int result = save_frame(feed, path);
    tp_feed_destroy(feed);
    return result;
}

static int show(const tp_feed_filter *filter, const cli_options *options)
{
    tp_viewer *viewer;
    tp_status status = tp_viewer_create(
        &(tp_viewer_desc){sizeof(tp_viewer_desc), options->route, .title = "tensorpane watch"}, &viewer);
    if (status == TP_OK)
        status = tp_viewer_watch(viewer, filter);
    cli_catch_signals();
    while (status == TP_OK && !cli_interrupted() && !(options->with_parent && getppid() != filter->pid))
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
    if (options->list && options->output)
        return cli_usage_error("give --list or -o, not both");
    if (options->with_parent && !filter.pid)
        return cli_usage_error("--with-parent needs the parent's --pid");
    return options->list ? list(&filter) : options->output ? save(&filter, options->output) : show(&filter, options);
}
