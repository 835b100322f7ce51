/* What every part of the tensorpane command needs. The command uses the library's public headers alone. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <tensorpane/tensorpane.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { WAKE_MS = 200 }; /* how often a command with a window checks for signals and other work */

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* Print a line to stderr, and evaluate to EXIT_FAILED or EXIT_USAGE. */
#define cli_fail(...) (warnx(__VA_ARGS__), EXIT_FAILED)
#define cli_usage_error(...) (warnx(__VA_ARGS__), fputs("Try `tensorpane --help`.\n", stderr), EXIT_USAGE)

/* Escapes control characters, so that a feed's name cannot send commands to the terminal. */
void cli_print_name(FILE *file, const char *name);

/* Whether SIGINT or SIGTERM has come, after cli_catch_signals. */
void cli_catch_signals(void);
bool cli_interrupted(void);

/* On the monotonic clock. */
double cli_seconds(void);
