/* The tensorpane command. It uses the library's public headers alone. */
#ifndef CLI_H
#define CLI_H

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
    TAKES_JSON = 1 << 4,
    TAKES_FEEDS = 1 << 5,
};

typedef struct cli_options {
    tp_picture picture;
    tp_route route;
    const char *output;
    uint32_t frames; /* 0: no limit */
    tp_feed_filter filter;
    double fps; /* 0: the default */
    bool json, list, with_parent, help;
    char **operands;
    int operand_count;
} cli_options;

/* argv[0] is the command's name. Returns an exit status. */
int cli_parse(int argc, char **argv, unsigned takes, cli_options *options);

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
int cli_render(const cli_options *options);
int cli_view(const cli_options *options);
int cli_watch(const cli_options *options);

/* Paints a tensor offscreen, and writes the PNG. `name` is what errors call the tensor. */
int cli_save(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, const char *name, const char *path);

/* Writes 8-bit RGBA. A file that is there already is replaced whole, or not at all. */
int cli_write_png(const char *path, const uint8_t *rgba, uint32_t width, uint32_t height);

#endif
