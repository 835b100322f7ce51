/* The tensorpane command. It uses the library's public headers alone. */
#ifndef CLI_H
#define CLI_H

#include <stdio.h>
#include <tensorpane/tensorpane.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { WAKE_MS = 200 }; /* how often a command with a window checks for signals and other work */

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* Options come in groups, and each command takes some of them. */
enum {
    TAKES_PICTURE = 1 << 0,
    TAKES_OUTPUT = 1 << 1,
    TAKES_ROUTE = 1 << 2,
    TAKES_FRAMES = 1 << 3,
    TAKES_DOCTOR = 1 << 4,
    TAKES_FEEDS = 1 << 5,
    TAKES_SERVE = 1 << 6,
};

enum { MAX_VIAS = 64, LAYER_FILES = 6 };

typedef struct cli_options {
    tp_picture picture;
    const char *layer_paths[LAYER_FILES]; /* of the overlay, boxes, lines, points, labels and colour table; or NULL */
    int64_t index[TP_MAX_STEPPED_AXES];   /* the picture's */
    tp_route route;
    const char *output;
    uint32_t frames; /* 0: no limit */
    tp_feed_filter filter;
    double fps;                     /* 0: the default */
    const char *host;               /* NULL: loopback */
    uint32_t port;                  /* 0: any that is free */
    const char *vias[MAX_VIAS + 1]; /* ends with NULL */
    const char *remote_command;     /* NULL: the default */
    bool json, present, list, with_parent, serve, help;
    char **operands;
    int operand_count;
} cli_options;

/* argv[0] is the command's name. Returns an exit status. */
int cli_parse(int argc, char **argv, unsigned takes, cli_options *options);

/* A picture's options, with the layers that their files hold. */
typedef struct cli_picture {
    tp_picture options;
    tp_tensor layers[LAYER_FILES];
} cli_picture;

/* Returns an exit status. Call cli_picture_finish even if it fails. */
int cli_picture_load(cli_picture *picture, const cli_options *options);
void cli_picture_finish(cli_picture *picture);

/* Print a line to stderr, and return EXIT_FAILED or EXIT_USAGE. */
int cli_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
int cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether SIGINT or SIGTERM has come, after cli_catch_signals. */
void cli_catch_signals(void);
bool cli_interrupted(void);

/* On the monotonic clock. */
double cli_seconds(void);

/* Each returns an exit status. */
int cli_demo(const cli_options *options);
int cli_doctor(const cli_options *options);
int cli_pipe(const cli_options *options);
int cli_render(const cli_options *options);
int cli_view(const cli_options *options);
int cli_watch(const cli_options *options);

/* Where demo, view and watch show their panes: in a window, or with --serve in a browser. */
typedef struct cli_server cli_server;
typedef struct cli_screen {
    tp_viewer *viewer;  /* offscreen with --serve, where each tab's viewer shares its panes */
    cli_server *server; /* NULL until cli_screen_start, and for a window */
    double fps;         /* 0: the library's default */
} cli_screen;

/* Creates the viewer. */
tp_status cli_screen_init(cli_screen *screen, const cli_options *options, const char *title);

/* Catches signals. With --serve, it also starts the server and prints its URL. Returns an exit status. */
int cli_screen_start(cli_screen *screen, const cli_options *options);

/* tp_viewer_show_as on the default stream, safe against tabs that open or close meanwhile. */
tp_status cli_screen_show(cli_screen *screen, const char *name, const tp_tensor *tensor, const tp_picture *picture);

/* For a loop that steps once a draw. TP_EMPTY if it is not time yet, as when the window or every tab is hidden. */
tp_status cli_screen_wait_frame(cli_screen *screen);

/* Tabs keep their last picture, and show the reason; NULL gives a general one. */
void cli_screen_finish(cli_screen *screen, const char *reason);

/* doctor's trials, with a CUDA tensor if `cuda` is set. Each returns NULL, or why it failed. The first takes one frame
 * across with no window. The second opens one, and prints what happens. */
const char *cli_try_frame(bool cuda);
const char *cli_try_window(bool cuda, tp_route route);

/* Paints a tensor offscreen. */
tp_status cli_paint(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, uint8_t *rgba, size_t bytes);

/* What watch does with neither --list nor -o. */
int cli_watch_live(const tp_feed_filter *filter, const cli_options *options);

/* What watch does with -o. */
int cli_watch_save(const tp_feed_filter *filter, const cli_options *options);

/* Escapes control characters, so that a feed's name cannot send commands to the terminal. */
void cli_print_name(FILE *file, const char *name);

/* Paints a tensor offscreen, and writes the PNG. `name` is what errors call the tensor. */
int cli_save(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, const char *name, const char *path);

/* What a path's extension asks for. One that no format is known by gets a PNG. */
typedef enum cli_format { FORMAT_PNG, FORMAT_NPY, FORMAT_VIDEO, FORMAT_OTHER } cli_format;
cli_format cli_format_of(const char *path);

/* Refuses another format's extension, and "-" on a terminal. Returns an exit status. */
int cli_check_png_path(const char *path);

/* A file that is there already is replaced whole, or not at all. "-" is standard output. Returns an exit status. */
typedef bool cli_encoder(FILE *file, const void *contents);
int cli_write(const char *path, cli_encoder *encoder, const void *contents);
int cli_write_png(const char *path, uint8_t *rgba, uint32_t width, uint32_t height);

#endif
