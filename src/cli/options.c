/* Reading the command line. */
#include "cli.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LAYOUT = 256,
    AXES,
    INDEX,
    SCALE,
    BGR,
    VMIN,
    VMAX,
    MEAN,
    STD,
    PER_TILE,
    COLUMNS,
    ORIGIN,
    SHADER,
    OVERLAY_ALPHA,
    OVERLAY, /* these six are in the order of layer_paths */
    BOXES,
    LINES,
    POINTS,
    LABELS,
    CMAP,
    ROUTE,
    FRAMES,
    JSON,
    PRESENT,
    LIST,
    PID,
    RANK,
    FPS,
    WITH_PARENT,
    VIA,
    REMOTE_COMMAND,
    SERVE,
    HOST,
    PORT
};

static const struct {
    struct option option;
    unsigned group; /* 0: every command */
} known[] = {
    {{"layout", required_argument, NULL, LAYOUT}, TAKES_PICTURE},
    {{"axes", required_argument, NULL, AXES}, TAKES_PICTURE},
    {{"index", required_argument, NULL, INDEX}, TAKES_PICTURE},
    {{"cmap", required_argument, NULL, CMAP}, TAKES_PICTURE},
    {{"scale", required_argument, NULL, SCALE}, TAKES_PICTURE},
    {{"bgr", no_argument, NULL, BGR}, TAKES_PICTURE},
    {{"vmin", required_argument, NULL, VMIN}, TAKES_PICTURE},
    {{"vmax", required_argument, NULL, VMAX}, TAKES_PICTURE},
    {{"mean", required_argument, NULL, MEAN}, TAKES_PICTURE},
    {{"std", required_argument, NULL, STD}, TAKES_PICTURE},
    {{"per-tile", no_argument, NULL, PER_TILE}, TAKES_PICTURE},
    {{"columns", required_argument, NULL, COLUMNS}, TAKES_PICTURE},
    {{"origin", required_argument, NULL, ORIGIN}, TAKES_PICTURE},
    {{"shader", required_argument, NULL, SHADER}, TAKES_PICTURE},
    {{"overlay-alpha", required_argument, NULL, OVERLAY_ALPHA}, TAKES_PICTURE},
    {{"overlay", required_argument, NULL, OVERLAY}, TAKES_PICTURE},
    {{"boxes", required_argument, NULL, BOXES}, TAKES_PICTURE},
    {{"lines", required_argument, NULL, LINES}, TAKES_PICTURE},
    {{"points", required_argument, NULL, POINTS}, TAKES_PICTURE},
    {{"labels", required_argument, NULL, LABELS}, TAKES_PICTURE},
    {{"output", required_argument, NULL, 'o'}, TAKES_OUTPUT},
    {{"route", required_argument, NULL, ROUTE}, TAKES_ROUTE},
    {{"frames", required_argument, NULL, FRAMES}, TAKES_FRAMES},
    {{"json", no_argument, NULL, JSON}, TAKES_DOCTOR},
    {{"present", no_argument, NULL, PRESENT}, TAKES_DOCTOR},
    {{"list", no_argument, NULL, LIST}, TAKES_FEEDS},
    {{"pid", required_argument, NULL, PID}, TAKES_FEEDS},
    {{"rank", required_argument, NULL, RANK}, TAKES_FEEDS},
    {{"fps", required_argument, NULL, FPS}, TAKES_FEEDS},
    {{"with-parent", no_argument, NULL, WITH_PARENT}, TAKES_FEEDS},
    {{"via", required_argument, NULL, VIA}, TAKES_FEEDS},
    {{"remote-command", required_argument, NULL, REMOTE_COMMAND}, TAKES_FEEDS},
    {{"serve", no_argument, NULL, SERVE}, TAKES_SERVE},
    {{"host", required_argument, NULL, HOST}, TAKES_SERVE},
    {{"port", required_argument, NULL, PORT}, TAKES_SERVE},
    {{"help", no_argument, NULL, 'h'}, 0},
};

#define COLORMAPS "viridis, magma, inferno, plasma, cividis, turbo, gray, coolwarm, labels, jet, hot, RdBu, twilight"

/* Each parse_* function returns NULL on success, or else a description of the value that it expected. */

/* `choices` lists names in the order of their enum, with ", " between them. */
static const char *parse_choice(const char *text, const char *choices, uint32_t *index)
{
    const char *name = choices;
    for (*index = 0; *name; ++*index) {
        size_t length = strcspn(name, ",");
        if (strlen(text) == length && strncmp(text, name, length) == 0)
            return NULL;
        name += length + strspn(name + length, ", ");
    }
    return choices;
}

static const char *parse_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end == text || *end || !isfinite(*number) ? "a finite number" : NULL;
}

static const char *parse_count(const char *text, uint32_t *count)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    *count = (uint32_t)number;
    return end == text || *end || number < 1 || number > INT32_MAX ? "a whole number from 1 to 2147483647" : NULL;
}

static const char *parse_triple(const char *text, bool positive, float triple[3])
{
    const char *wanted = positive ? "a positive number, or three as R,G,B" : "a finite number, or three as R,G,B";
    for (int c = 0; c < 3; c++) {
        char *end;
        triple[c] = strtof(text, &end);
        if (end == text || !isfinite(triple[c]) || (positive && triple[c] <= 0))
            return wanted;
        if (c == 0 && !*end) {
            triple[2] = triple[1] = triple[0];
            break;
        }
        if (*end != (c < 2 ? ',' : '\0'))
            return wanted;
        text = end + 1;
    }
    return NULL;
}

static const char *parse_index(const char *text, cli_options *options)
{
    options->picture.index = options->index;
    for (uint64_t count = 1; count <= TP_MAX_STEPPED_AXES; count++) {
        char *end;
        options->index[count - 1] = strtoll(text, &end, 10);
        options->picture.index_count = count;
        if (end == text || (*end && *end != ','))
            break;
        if (!*end)
            return NULL;
        text = end + 1;
    }
    return "a whole number for each s of --axes, such as 3 or 3,0";
}

/* A name, which may end in _r, or a table's file. */
static const char *parse_colormap(const char *text, cli_options *options)
{
    tp_picture *picture = &options->picture;
    size_t length = strlen(text);
    bool reversed = length > 2 && strcmp(text + length - 2, "_r") == 0, is_table = strpbrk(text, "./");
    char name[16] = "";
    uint32_t index = 0;
    snprintf(name, sizeof name, "%.*s", (int)(reversed ? length - 2 : length), text);
    if (!is_table && parse_choice(name, COLORMAPS, &index))
        return COLORMAPS ", one of those with _r, or a FILE.npy of colours";
    options->layer_paths[CMAP - OVERLAY] = is_table ? text : NULL;
    picture->colormap = (tp_colormap)index;
    picture->flags &= ~(uint32_t)TP_PICTURE_REVERSED;
    picture->flags |= TP_PICTURE_COLORMAP_CHOSEN | (reversed && !is_table ? TP_PICTURE_REVERSED : 0);
    return NULL;
}

static const char *add_via(const char *command, const char **vias)
{
    for (int i = 0; i < MAX_VIAS; i++)
        if (!vias[i]) {
            vias[i] = command;
            return *command ? NULL : "a command, such as 'ssh node2'";
        }
    return "at most 64 of them";
}

static const char *apply(int id, const char *text, cli_options *options)
{
    tp_picture *picture = &options->picture;
    const char *wanted = NULL;
    uint32_t index = 0;
    double alpha = 0;
    switch (id) {
    case LAYOUT:
        wanted = parse_choice(text, "auto, hw, hwc, chw, nhw, nhwc, nchw", &index);
        picture->layout = (tp_layout)index;
        break;
    case AXES: picture->axes = text; break;
    case INDEX: return parse_index(text, options);
    case SCALE:
        wanted = parse_choice(text, "auto, minmax, robust, symmetric, log", &index);
        picture->scale = (tp_scale)index;
        break;
    case ORIGIN:
        wanted = parse_choice(text, "upper, lower", &index);
        picture->flags = (picture->flags & ~(uint32_t)TP_PICTURE_ORIGIN_LOWER) | (index ? TP_PICTURE_ORIGIN_LOWER : 0);
        break;
    case ROUTE:
        wanted = parse_choice(text, "auto, direct, relay, host", &index);
        options->route = (tp_route)index;
        break;
    case VMIN: picture->flags |= TP_PICTURE_VMIN; return parse_number(text, &picture->vmin);
    case VMAX: picture->flags |= TP_PICTURE_VMAX; return parse_number(text, &picture->vmax);
    case MEAN:
        /* --mean 0 must still select the range 0..1, and tp_picture can only say so with a non-zero std. */
        for (int c = 0; c < 3; c++)
            picture->std[c] = picture->std[c] > 0 ? picture->std[c] : 1;
        return parse_triple(text, false, picture->mean);
    case STD: return parse_triple(text, true, picture->std);
    case COLUMNS: return parse_count(text, &picture->columns);
    case FRAMES: return parse_count(text, &options->frames);
    case CMAP: return parse_colormap(text, options);
    case BGR: picture->flags |= TP_PICTURE_BGR; break;
    case PER_TILE: picture->flags |= TP_PICTURE_PER_TILE; break;
    case SHADER: picture->shader_path = text; return *text ? NULL : "a path";
    case OVERLAY_ALPHA:
        picture->flags |= TP_PICTURE_OVERLAY_ALPHA;
        if (parse_number(text, &alpha) || alpha < 0 || alpha > 1)
            return "a number from 0 to 1";
        picture->overlay_alpha = (float)alpha;
        break;
    case OVERLAY:
    case BOXES:
    case LINES:
    case POINTS:
    case LABELS: options->layer_paths[id - OVERLAY] = text; return *text ? NULL : "a path";
    case FPS:
        return parse_number(text, &options->fps) || options->fps < 0.2 || options->fps > 1000
                   ? "a number from 0.2 to 1000"
                   : NULL;
    case JSON: options->json = true; break;
    case PRESENT: options->present = true; break;
    case LIST: options->list = true; break;
    case WITH_PARENT: options->with_parent = true; break;
    case VIA: return add_via(text, options->vias);
    case REMOTE_COMMAND: options->remote_command = text; return *text ? NULL : "a path";
    case SERVE: options->serve = true; break;
    case HOST: options->host = text; return *text ? NULL : "an address";
    case PORT:
        options->port = 0;
        return strcmp(text, "0") == 0 || (!parse_count(text, &options->port) && options->port <= UINT16_MAX)
                   ? NULL
                   : "a port from 1 to 65535, or 0 for any";
    case PID: return parse_count(text, (uint32_t *)&options->filter.pid);
    case RANK:
        options->filter.flags = TP_FILTER_RANK;
        options->filter.rank = 0;
        return strcmp(text, "0") == 0 || !parse_count(text, (uint32_t *)&options->filter.rank) ? NULL
                                                                                               : "a rank, from 0";
    case 'o': options->output = text; return *text ? NULL : "a path";
    default: options->help = true; break;
    }
    return wanted;
}

static int take(int id, char **argv, unsigned takes, cli_options *options)
{
    if (id == ':')
        return cli_usage_error("%s needs a value", argv[optind - 1]);
    for (size_t i = 0; i < COUNT(known); i++) {
        if (known[i].option.val != id)
            continue;
        if (known[i].group & ~takes)
            return cli_usage_error("%s does not take --%s", argv[0], known[i].option.name);
        const char *wanted = apply(id, optarg, options);
        return wanted ? cli_usage_error("--%s is \"%s\"; expected %s", known[i].option.name, optarg, wanted)
                      : EXIT_DONE;
    }
    if (optopt > 0 && optopt < LAYOUT && strncmp(argv[optind - 1], "--", 2) != 0)
        return cli_usage_error("there is no option -%c", optopt);
    return cli_usage_error("there is no option %s", argv[optind - 1]);
}

int cli_parse(int argc, char **argv, unsigned takes, cli_options *options)
{
    *options = (cli_options){.picture.struct_size = sizeof(tp_picture), .filter.struct_size = sizeof(tp_feed_filter)};
    struct option table[COUNT(known) + 1] = {0};
    for (size_t i = 0; i < COUNT(known); i++)
        table[i] = known[i].option;
    for (int id; (id = getopt_long(argc, argv, ":ho:", table, NULL)) != -1;)
        if (take(id, argv, takes, options) != EXIT_DONE)
            return EXIT_USAGE;
    options->operands = argv + optind;
    options->operand_count = argc - optind;

    const tp_picture *picture = &options->picture;
    if (picture->flags & TP_PICTURE_VMIN && picture->flags & TP_PICTURE_VMAX && picture->vmin > picture->vmax)
        return cli_usage_error("--vmin (%g) is above --vmax (%g)", picture->vmin, picture->vmax);
    if (picture->axes && picture->layout)
        return cli_usage_error("give --axes or --layout, not both");
    if (!options->serve && (options->host || options->port))
        return cli_usage_error("--host and --port are for --serve");
    if (options->serve && (options->list || options->output))
        return cli_usage_error("give --serve or %s, not both", options->list ? "--list" : "-o");
    if (options->remote_command && !*options->vias)
        return cli_usage_error("--remote-command is for --via");
    return EXIT_DONE;
}
