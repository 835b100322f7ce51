/* tensorpane watch and set, and tensorpane pipe, which is their far end on another machine. */
#include "commands.h"
#include "output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct rank_text {
    char text[16];
} rank_text;

static rank_text describe_rank(int32_t number)
{
    rank_text rank = {"-"};
    if (number >= 0)
        snprintf(rank.text, sizeof rank.text, "%d", number);
    return rank;
}

static void print_feed(void *user, const tp_feed_info *feed)
{
    if (++*(int *)user == 1)
        printf("%-8s %-5s %6s %12s %8s  %-16s %-36s %s\n", "PID", "RANK", "FRAMES", "MEMORY", "DROPPED", "HOST",
               "LAST FRAME", "NAME");
    printf("%-8d %-5s %6" PRIu64 " %8.2f MiB %8" PRIu64 "  %-16s %-36s ", feed->pid, describe_rank(feed->rank).text,
           feed->frames, (double)feed->bytes / (1 << 20), feed->dropped, feed->host,
           feed->contents  ? feed->contents
           : feed->problem ? "dropped"
                           : "none yet");
    cli_print_name(stdout, feed->name);
    putchar('\n');
}

static void ignore_log(void *user, tp_log_level level, const char *message)
{
}

typedef struct list_counts {
    int feeds, controls;
} list_counts;

static void print_control(void *user, const tp_control_info *control)
{
    list_counts *counts = user;
    if (++counts->controls == 1)
        printf("%s%-8s %-5s %-16s %-9s %s\n", counts->feeds ? "\n" : "", "PID", "RANK", "HOST", "CONTROL",
               "NAME = VALUE (TAKES)");
    printf("%-8d %-5s %-16s %-9s ", control->pid, describe_rank(control->rank).text, control->host, control->type);
    cli_print_name(stdout, control->name);
    if (strcmp(control->type, "button") != 0) {
        fputs(" = ", stdout);
        cli_print_name(stdout, control->value);
        fputs(" (", stdout);
        cli_print_name(stdout, control->takes);
        putchar(')');
    }
    putchar('\n');
}

static int list(const tp_feed_filter *filter)
{
    list_counts counts = {0};
    tp_status status = tp_feed_list(filter, print_feed, &counts.feeds);
    if (status == TP_OK || status == TP_ERROR_UNREACHABLE) {
        tp_set_log(ignore_log, NULL); /* the jobs that do not answer have been named */
        tp_status second = tp_control_list(filter, print_control, &counts);
        status = second == TP_OK ? status : second;
        tp_set_log(NULL, NULL);
    }
    if (status != TP_OK)
        return cli_fail("%s", tp_last_error());
    if (!counts.feeds && !counts.controls)
        warnx("there are no such feeds");
    return EXIT_DONE;
}

/* Each job on another machine takes two file descriptors here, and each frame that waits for its pane takes one. */
static void raise_file_limit(void)
{
    enum { WANTED = 4096 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED) {
        limit.rlim_cur = limit.rlim_max < WANTED ? limit.rlim_max : WANTED;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Starts the links of --via. Returns an exit status. */
static int reach_machines(const cli_options *options, tp_feed_filter *filter)
{
    raise_file_limit();
    tp_status status =
        *options->vias ? tp_remotes_create(options->vias, options->remote_command, &filter->remotes) : TP_OK;
    if (status == TP_ERROR_INVALID)
        return cli_usage_error("%s", tp_last_error());
    return status == TP_OK ? EXIT_DONE : cli_fail("%s", tp_last_error());
}

int cli_watch(const cli_options *options)
{
    tp_feed_filter filter = options->filter;
    filter.names = (const char *const *)options->operands;
    filter.flags |= options->with_parent ? TP_FILTER_DESCENDANTS : 0;
    cli_format format = options->output ? cli_format_of(options->output) : FORMAT_PNG;
    if (format == FORMAT_OTHER)
        return cli_usage_error("-o %s: watch writes a .png, a .npy, an .npz, or a video such as .mp4", options->output);
    if (options->output && format == FORMAT_PNG && cli_check_png_path(options->output) != EXIT_DONE)
        return EXIT_USAGE;
    if (options->fps > 0 && (options->list || options->output) && format != FORMAT_VIDEO)
        return cli_usage_error("--fps is for a window or a video, and not for --list or one frame");
    if (options->frames && format != FORMAT_VIDEO)
        return cli_usage_error("--frames is for a video, such as -o OUT.mp4");
    if (options->follow && format != FORMAT_NPZ)
        return cli_usage_error("--follow is for a saved run, such as -o RUN.npz");
    if (options->every > 0 && !options->follow)
        return cli_usage_error("--every is for --follow");
    if (options->list && options->output)
        return cli_usage_error("give --list or -o, not both");
    if (options->with_parent && !filter.pid)
        return cli_usage_error("--with-parent needs the parent's --pid");
    if (options->with_parent && *options->vias)
        return cli_usage_error("--with-parent is for this machine alone, and not for --via");
    int result = reach_machines(options, &filter);
    if (result != EXIT_DONE)
        return result;
    result = options->list          ? list(&filter)
             : format == FORMAT_NPZ ? cli_watch_run(&filter, options)
             : options->output      ? cli_watch_save(&filter, options)
                                    : cli_watch_live(&filter, options);
    tp_remotes_destroy(filter.remotes);
    return result;
}

int cli_set(const cli_options *options)
{
    tp_feed_filter filter = options->filter;
    if (!options->operand_count)
        return cli_usage_error("set needs a control's name; `tensorpane watch --list` shows them");
    const char *name = options->operands[0];
    int result = reach_machines(options, &filter);
    if (result == EXIT_DONE && tp_control_set(&filter, name, options->operands[1]) != TP_OK)
        result = cli_fail_about(name, "%s", tp_last_error());
    tp_remotes_destroy(filter.remotes);
    return result;
}

int cli_pipe(const cli_options *options)
{
    /* Whatever a driver prints must stay out of the packets. */
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    signal(SIGPIPE, SIG_IGN);
    return tp_pipe_serve(STDIN_FILENO, output) == TP_OK ? EXIT_DONE : cli_fail("%s", tp_last_error());
}
