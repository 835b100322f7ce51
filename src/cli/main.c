/* Picks the command. */
#include "commands.h"
#include "server.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static const char usage[] =
    "Usage:\n"
    "  tensorpane demo   [--frames N] [-o OUT.png]              watch a state evolve; with no display, save it\n"
    "  tensorpane view   FILE... [PICTURE OPTIONS]              show the arrays in files, and follow them\n"
    "  tensorpane render FILE -o OUT.png [PICTURE OPTIONS]      save one of them, one pixel per element\n"
    "  tensorpane watch  [NAME...] [--list] [-o OUT]            show, list or save what running jobs publish\n"
    "  tensorpane set    NAME [VALUE]                           set a running job's control, or press its button\n"
    "  tensorpane doctor [--json | --present]                   list the devices, the route and what is missing\n"
    "  tensorpane pipe                                          what watch --via runs on the other machine\n"
    "  tensorpane --help | --version\n"
    "\n"
    "Picture options:\n";

static const char notes[] =
    "\n"
    "A FILE is a .npy, an .npz or a .safetensors file, and so is an option's FILE.npy. FILE:KEY is one of its arrays,\n"
    "or a pane of a saved run; given several, render lists the keys. view also takes a pattern, as in 'FILE:*.bias'.\n"
    "demo, view and watch take --serve [--host ADDRESS] [--port N], which prints a URL and opens no window.\n"
    "With a --host beyond loopback, tabs cannot steer a job unless you add --allow-input.\n"
    "watch and set take --pid N and --rank N to choose a job. watch --fps N draws less or more often (default: 60,\n"
    "or in a browser 30, and 60 while there is input).\n"
    "watch -o OUT.png saves a picture, OUT.npy the exact values, and OUT.mp4 a video, at --fps (default: 30), until\n"
    "Ctrl-C, the job's end or --frames N. -o - writes a PNG to standard output.\n"
    "watch -o RUN.npz saves every feed that matches, for NumPy and for view. With --follow it saves again every ten\n"
    "seconds, or --every N, until Ctrl-C or the jobs' end. Ctrl+S saves the same from a window or a browser.\n"
    "With --with-parent watch also shows the workers of the --pid process, and ends when that does.\n"
    "With --via 'ssh node2', which may be repeated, watch and set reach that machine too; --remote-command PATH says\n"
    "where tensorpane is there.\n"
    "doctor --present also tries a window, which goes full screen for a second, and reports on it.\n"
    "demo, view, watch and doctor take --route auto, direct, relay or host.\n"
    "Exit status: 0 done, 1 failed, 2 wrong usage.\n";

static const struct command {
    const char *name;
    int (*run)(const cli_options *options);
    unsigned takes;
    int min_operands, max_operands;
} commands[] = {
    {"demo", cli_demo, TAKES_FRAMES | TAKES_OUTPUT | TAKES_ROUTE | TAKES_SERVE, 0, 0},
    {"view", cli_view, TAKES_PICTURE | TAKES_ROUTE | TAKES_SERVE, 1, TP_MAX_PANES},
    {"render", cli_render, TAKES_PICTURE | TAKES_OUTPUT, 1, 1},
    {"watch", cli_watch, TAKES_JOBS | TAKES_FEEDS | TAKES_FRAMES | TAKES_OUTPUT | TAKES_ROUTE | TAKES_SERVE, 0,
     TP_MAX_PANES},
    {"set", cli_set, TAKES_JOBS, 0, 2},
    {"doctor", cli_doctor, TAKES_DOCTOR | TAKES_ROUTE, 0, 0},
    {"pipe", cli_pipe, 0, 0, 0},
};

static int help(void)
{
    fputs(usage, stdout);
    cli_picture_print_help();
    fputs(notes, stdout);
    return EXIT_DONE;
}

static int run(const struct command *command, int argc, char **argv)
{
    cli_options options;
    if (cli_parse(argc, argv, command->takes, &options) != EXIT_DONE)
        return EXIT_USAGE;
    if (options.help)
        return help();
    if (options.operand_count < command->min_operands)
        return cli_usage_error("%s needs a file: .npy, .npz or .safetensors", command->name);
    if (options.operand_count > TP_MAX_PANES && command->max_operands == TP_MAX_PANES)
        return cli_usage_error("%s takes at most %d files or names", command->name, TP_MAX_PANES);
    if (options.operand_count > command->max_operands)
        return cli_usage_error("%s does not expect \"%s\"", command->name, options.operands[command->max_operands]);
    return command->run(&options);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return cli_usage_error("give a command: demo, view, render, watch, set or doctor");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return help();
    if (strcmp(argv[1], "--version") == 0) {
        printf("tensorpane %s\n", tp_version());
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return run(&commands[i], argc - 1, argv + 1);
    return cli_usage_error("there is no command \"%s\"", argv[1]);
}

int main(int argc, char **argv)
{
    program_invocation_short_name = (char *)"tensorpane"; /* what warnx starts a line with */
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then a failed write, which is cleaned up */
    server_prepare();
    int status = dispatch(argc, argv);
    return fflush(stdout) == 0 ? status : cli_fail("the output could not be written");
}
