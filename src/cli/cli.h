/* What every part of the tensorpane command needs. The command uses the library's public headers alone. */
#pragma once

#include <err.h>
#include <jansson.h>
#include <pthread.h>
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

/* Prints "tensorpane: SUBJECT: TEXT" to stderr, with both escaped in that way. */
void cli_warn_about(const char *subject, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same, which evaluates to EXIT_FAILED. */
#define cli_fail_about(...) (cli_warn_about(__VA_ARGS__), EXIT_FAILED)

/* JSON takes only UTF-8, so any other text gets a question mark for each byte beyond ASCII. NULL becomes null. */
json_t *cli_json_string(const char *text);

/* Held to show a tensor, and to create or destroy a tab's viewer. It is taken after the view table's mutex. */
extern pthread_mutex_t cli_panes_mutex;

/* Keeps the end of a text that is too long for a pane's name, after `number` unless that is 0. */
void cli_name_pane(char name[TP_MAX_NAME + 1], const char *text, int number);

/* Ctrl+S, which the toolbar also gives. */
static inline bool cli_is_save_key(const tp_event *event)
{
    return event->type == TP_EVENT_KEY_DOWN && event->key == 'S' && !event->repeat &&
           (event->modifiers & (TP_MODIFIER_CONTROL | TP_MODIFIER_ALT)) == TP_MODIFIER_CONTROL;
}

/* A zombie counts as ended. */
bool cli_process_has_ended(int pid);

/* Whether SIGINT or SIGTERM has come, after cli_catch_signals. */
void cli_catch_signals(void);
void cli_catch_hang_up(void); /* the same for SIGHUP, in a command that has a file to finish */
bool cli_interrupted(void);

/* On the monotonic clock. */
double cli_seconds(void);
