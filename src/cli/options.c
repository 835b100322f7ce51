#include "options.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

#define AT(member) offsetof(cli_options, member)

/* The options that are not a picture's. */
static const struct own_option {
    const char *name, *argument, *help;
    unsigned group; /* 0: every command */
    enum { SWITCH, TEXT, WHOLE, NUMBER, ROUTE, VIA } kind;
    size_t offset;
    const char *expected;
    double min, max;
} own[] = {
    {"help", "", "print this text; -h for short", 0, SWITCH, AT(help)},
    {"output", "OUT", "write that file and open no window; -o for short. With -, a PNG goes to standard output",
     TAKES_OUTPUT, TEXT, AT(output), "a path"},
    {"route", "R", "how frames reach the screen: auto, direct, relay or host (default: auto)", TAKES_ROUTE, ROUTE,
     AT(route), "auto, direct, relay, host"},
    {"frames", "N", "stop after that many frames", TAKES_FRAMES, WHOLE, AT(frames),
     "a whole number from 1 to 2147483647", 1, INT32_MAX},
    {"json", "", "print the report as JSON", TAKES_DOCTOR, SWITCH, AT(json)},
    {"present", "", "also try a window, which goes full screen for a second", TAKES_DOCTOR, SWITCH, AT(present)},
    {"list", "", "print the feeds and the controls, and open no window", TAKES_FEEDS, SWITCH, AT(list)},
    {"pid", "N", "take only the job with that process ID", TAKES_JOBS, WHOLE, AT(filter.pid),
     "a whole number from 1 to 2147483647", 1, INT32_MAX},
    {"rank", "N", "take only the jobs of that rank", TAKES_JOBS, WHOLE, AT(filter.rank), "a rank, from 0", 0,
     INT32_MAX},
    {"fps", "N", "frames a second (default: 60; 30 in a video, and in a browser that has no input)", TAKES_FEEDS,
     NUMBER, AT(fps), "a number from 0.2 to 1000", 0.2, 1000},
    {"follow", "", "save RUN.npz again and again, until Ctrl-C or the jobs' end", TAKES_FEEDS, SWITCH, AT(follow)},
    {"every", "N", "the seconds between those saves (default: 10)", TAKES_FEEDS, NUMBER, AT(every),
     "a number of seconds from 0.2 to 86400", 0.2, 86400},
    {"with-parent", "", "also take the workers of the --pid process, and end when that process does", TAKES_FEEDS,
     SWITCH, AT(with_parent)},
    {"via", "COMMAND", "also reach another machine, as with 'ssh node2'; give it once for each machine", TAKES_JOBS,
     VIA, AT(vias), "a command, such as 'ssh node2', and at most 64 of them"},
    {"remote-command", "P", "the path of tensorpane on those machines", TAKES_JOBS, TEXT, AT(remote_command), "a path"},
    {"serve", "", "print a URL for a browser, and open no window", TAKES_SERVE, SWITCH, AT(serve)},
    {"host", "ADDRESS", "the address to serve on (default: loopback)", TAKES_SERVE, TEXT, AT(host), "an address"},
    {"port", "N", "the port to serve on (default: any that is free)", TAKES_SERVE, WHOLE, AT(port),
     "a port from 1 to 65535, or 0 for any", 0, UINT16_MAX},
    {"allow-input", "", "let tabs steer a job even with a --host beyond loopback", TAKES_SERVE, SWITCH,
     AT(allow_input)},
};

void cli_print_options(unsigned takes)
{
    puts("\nOptions:");
    for (const struct own_option *option = own; option < own + COUNT(own); option++) {
        if (option->group & ~takes)
            continue;
        int used = printf("  --%s %s", option->name, option->argument);
        printf("%*s%s\n", CLI_HELP_INDENT - used, " ", option->help);
    }
    if (takes & TAKES_PICTURE) {
        puts("\nPicture options:");
        cli_picture_print_help();
    }
}

/* What getopt_long returns for the first option of each table. -h and -o are the first two of our own. */
enum { FIRST_OWN = 256, FIRST_PICTURE = FIRST_OWN + COUNT(own) };

/* Returns false if the text is not what the option expects. */
static bool store(const struct own_option *option, const char *text, void *field)
{
    double number;
    const char **texts = field;
    switch (option->kind) {
    case SWITCH: *(bool *)field = true; return true;
    case VIA:
        while (*texts)
            texts++;
        if (texts == (const char **)field + MAX_VIAS)
            return false;
        /* fall through */
    case TEXT: *texts = text; return *text;
    case ROUTE:
        for (tp_route *route = memset(field, 0, sizeof *route); tp_route_name(*route); ++*route)
            if (strcmp(text, tp_route_name(*route)) == 0)
                return true;
        return false;
    default:
        if (!cli_parse_numbers(text, &number, 1) || !(number >= option->min && number <= option->max))
            return false;
        if (option->kind == NUMBER)
            *(double *)field = number;
        else
            *(uint32_t *)field = (uint32_t)number;
        return option->kind == NUMBER || number == floor(number);
    }
}

/* A picture option's text goes into `given`, so that the last one counts. */
static int take(int id, char **argv, unsigned takes, cli_options *options, const char **given)
{
    if (id == ':')
        return cli_usage_error("%s needs a value", argv[optind - 1]);
    if (id == '?' && optopt > 0 && optopt < FIRST_OWN && strncmp(argv[optind - 1], "--", 2) != 0)
        return cli_usage_error("there is no option -%c", optopt);
    if (id == '?')
        return cli_usage_error(optopt ? "%s has a value, and that option takes none" : "there is no option %s",
                               argv[optind - 1]);
    if (id >= FIRST_PICTURE) {
        uint32_t index = (uint32_t)id - FIRST_PICTURE;
        if (!(takes & TAKES_PICTURE))
            return cli_usage_error("%s does not take --%s", argv[0], cli_picture_flag(index));
        if (tp_picture_option(index)->type == TP_OPTION_TICKS) /* each is for an axis of its own */
            return cli_picture_set(&options->picture, index, optarg);
        given[index] = optarg ? optarg : "";
        return EXIT_DONE;
    }
    const struct own_option *option = &own[id == 'h' ? 0 : id == 'o' ? 1 : id - FIRST_OWN];
    if (option->group & ~takes)
        return cli_usage_error("%s does not take --%s", argv[0], option->name);
    if (!store(option, optarg, (char *)options + option->offset))
        return cli_usage_error("--%s is \"%s\"; expected %s", option->name, optarg, option->expected);
    options->filter.flags |= option->offset == AT(filter.rank) ? TP_FILTER_RANK : 0;
    return EXIT_DONE;
}

/* Blanks the sign of the first negative number that follows no option, and returns its place; or NULL. */
static char *hide_negative_number(int argc, char **argv)
{
    for (int i = 2; i < argc; i++)
        if (*argv[i] == '-' && argv[i][1] && strchr("0123456789.", argv[i][1]) && *argv[i - 1] != '-')
            return memset(argv[i], ' ', 1);
    return NULL;
}

int cli_parse(int argc, char **argv, unsigned takes, cli_options *options)
{
    *options = (cli_options){{{sizeof(tp_picture)}}, .filter = {sizeof(tp_feed_filter)}};
    struct option table[COUNT(own) + TP_MAX_PICTURE_OPTIONS + 1] = {0}, *next = table;
    for (size_t i = 0; i < COUNT(own); i++)
        *next++ = (struct option){own[i].name, own[i].kind != SWITCH, NULL, FIRST_OWN + (int)i};
    for (uint32_t i = 0; tp_picture_option(i); i++)
        if (cli_picture_flag(i) && (!i || strcmp(tp_picture_option(i)->name, tp_picture_option(i - 1)->name) != 0))
            *next++ = (struct option){cli_picture_flag(i), tp_picture_option(i)->type != TP_OPTION_SWITCH, NULL,
                                      FIRST_PICTURE + (int)i};
    const char *given[TP_MAX_PICTURE_OPTIONS] = {0};
    /* set's value may be a negative number, which getopt would take for options. */
    char *negative = takes == TAKES_JOBS ? hide_negative_number(argc, argv) : NULL;
    for (int id; (id = getopt_long(argc, argv, ":ho:", table, NULL)) != -1;)
        if (take(id, argv, takes, options, given) != EXIT_DONE)
            return EXIT_USAGE;
    for (uint32_t i = 0; i < TP_MAX_PICTURE_OPTIONS; i++)
        if (given[i] && cli_picture_set(&options->picture, i, given[i]) != EXIT_DONE)
            return EXIT_USAGE;
    if (negative)
        *negative = '-';
    options->operands = argv + optind;
    options->operand_count = argc - optind;

    const tp_picture *picture = &options->picture.options;
    if (picture->flags & TP_PICTURE_VMIN && picture->flags & TP_PICTURE_VMAX && picture->vmin > picture->vmax)
        return cli_usage_error("--vmin (%g) is above --vmax (%g)", picture->vmin, picture->vmax);
    if (picture->axes && picture->layout)
        return cli_usage_error("give --axes or --layout, not both");
    if (!options->serve && (options->host || options->port || options->allow_input))
        return cli_usage_error(options->allow_input ? "--allow-input is for --serve"
                                                    : "--host and --port are for --serve");
    if (options->serve && (options->list || options->output))
        return cli_usage_error("give --serve or %s, not both", options->list ? "--list" : "-o");
    if (options->remote_command && !*options->vias)
        return cli_usage_error("--remote-command is for --via");
    return EXIT_DONE;
}
