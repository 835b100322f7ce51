/* Picks the command. */
#include "commands.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

#define ABOUT_FILES                                                                                                    \
    "A FILE is a .npy, an .npz or a .safetensors file, and so is an option's FILE.npy.\n"                              \
    "FILE:KEY is one of its arrays, or a pane of a saved run.\n"

static const struct command {
    const char *name, *operands, *summary, *notes;
    int (*run)(const cli_options *options);
    unsigned takes;
    int min_operands, max_operands;
} commands[] = {
    {"demo", "", "watch a simulation run",
     "With no display, it saves a picture instead: tensorpane-demo.png, or the file of -o.\n", cli_demo,
     TAKES_FRAMES | TAKES_OUTPUT | TAKES_ROUTE | TAKES_SERVE, 0, 0},
    {"view", "FILE...", "show the arrays in files, and follow their changes",
     ABOUT_FILES "A KEY may be a pattern, as in 'FILE:*.bias'.\n", cli_view, TAKES_PICTURE | TAKES_ROUTE | TAKES_SERVE,
     1, TP_MAX_PANES},
    {"render", "FILE -o OUT.png", "save an array as a picture, with one pixel for each element",
     ABOUT_FILES "If the file has several arrays and you give no KEY, the keys are listed.\n", cli_render,
     TAKES_PICTURE | TAKES_OUTPUT, 1, 1},
    {"watch", "[NAME...]", "show, list or save what running jobs publish",
     "With no NAME it takes every feed. What -o saves depends on the file's name:\n"
     "  OUT.png   a picture\n"
     "  OUT.npy   the exact values\n"
     "  OUT.mp4   a video, until Ctrl-C, the job's end or --frames N\n"
     "  RUN.npz   every feed that matches, for NumPy and for view; Ctrl+S saves the same from a window or a tab\n",
     cli_watch, TAKES_JOBS | TAKES_FEEDS | TAKES_FRAMES | TAKES_OUTPUT | TAKES_ROUTE | TAKES_SERVE, 0, TP_MAX_PANES},
    {"set", "NAME [VALUE]", "set a running job's control, or press its button",
     "VALUE is a number, true or false, or a choice. A button takes none. `tensorpane watch --list` lists them.\n",
     cli_set, TAKES_JOBS, 0, 2},
    {"doctor", "", "list the devices, the route and what is missing", "", cli_doctor, TAKES_DOCTOR | TAKES_ROUTE, 0, 0},
    {"pipe", "", "serve this machine's feeds to watch --via, which runs this command", "", cli_pipe, 0, 0, 0},
};

static int help(void)
{
    puts("Usage: tensorpane COMMAND [OPTIONS]\n");
    for (const struct command *each = commands; each < commands + COUNT(commands); each++)
        printf("  %-7s %-16s %s\n", each->name, each->operands, each->summary);
    puts("\n`tensorpane COMMAND --help` lists a command's options, and `tensorpane --version` prints the version.\n"
         "Exit status: 0 done, 1 failed, 2 wrong usage.");
    return EXIT_DONE;
}

static int help_with(const struct command *command)
{
    printf("Usage: tensorpane %s [OPTIONS]%s%s\n\n%c%s.\n%s", command->name, *command->operands ? " " : "",
           command->operands, toupper(*command->summary), command->summary + 1, command->notes);
    cli_print_options(command->takes);
    return EXIT_DONE;
}

static int run(const struct command *command, int argc, char **argv)
{
    cli_options options;
    if (cli_parse(argc, argv, command->takes, &options) != EXIT_DONE)
        return EXIT_USAGE;
    if (options.help)
        return help_with(command);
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
    int status = dispatch(argc, argv);
    return fflush(stdout) == 0 ? status : cli_fail("the output could not be written");
}
