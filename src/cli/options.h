/* Reading the command line. */
#pragma once

#include "picture.h"

/* Options come in groups, and each command takes some of them. */
enum {
    TAKES_PICTURE = 1 << 0,
    TAKES_OUTPUT = 1 << 1,
    TAKES_ROUTE = 1 << 2,
    TAKES_FRAMES = 1 << 3,
    TAKES_DOCTOR = 1 << 4,
    TAKES_FEEDS = 1 << 5,
    TAKES_SERVE = 1 << 6,
    TAKES_JOBS = 1 << 7,
};

enum { MAX_VIAS = 64 };

typedef struct cli_options {
    cli_picture picture;
    tp_route route;
    const char *output;
    uint32_t frames; /* 0: no limit */
    tp_feed_filter filter;
    double fps;                     /* 0: the default */
    double every;                   /* seconds; 0: the default */
    const char *host;               /* NULL: loopback */
    uint32_t port;                  /* 0: any that is free */
    const char *vias[MAX_VIAS + 1]; /* ends with NULL */
    const char *remote_command;     /* NULL: the default */
    bool json, present, list, follow, with_parent, serve, allow_input, help;
    char **operands;
    int operand_count;
} cli_options;

/* The help of those groups. */
void cli_print_options(unsigned takes);

/* argv[0] is the command's name. Returns an exit status. */
int cli_parse(int argc, char **argv, unsigned takes, cli_options *options);
