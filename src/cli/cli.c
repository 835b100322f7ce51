#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

pthread_mutex_t cli_panes_mutex = PTHREAD_MUTEX_INITIALIZER;

void cli_print_name(FILE *file, const char *name)
{
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        bool c1_control = c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;
        if (*c < ' ' || *c == 0x7f || *c == '\\' || c1_control)
            fprintf(file, "\\x%02x", c1_control ? *++c : *c);
        else
            fputc(*c, file);
    }
}

void cli_warn_about(const char *subject, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fputs("tensorpane: ", stderr);
    cli_print_name(stderr, subject);
    fputs(": ", stderr);
    cli_print_name(stderr, text);
    fputc('\n', stderr);
}

json_t *cli_json_string(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    char *copy = string ? NULL : strdup(text);
    for (char *c = copy; c && *c; c++)
        *c = (char)(*c & 0x80 ? '?' : *c);
    string = copy ? json_string(copy) : string;
    free(copy);
    return string;
}

void cli_name_pane(char name[TP_MAX_NAME + 1], const char *text, int number)
{
    enum { TAIL = 100 };
    size_t length = strlen(text);
    if (length <= TP_MAX_NAME)
        snprintf(name, TP_MAX_NAME + 1, "%s", text);
    else
        snprintf(name, TP_MAX_NAME + 1, "%.0d%s...%s", number, number ? ": " : "", text + length - TAIL);
}

bool cli_process_has_ended(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
    interrupted = 1;
}

void cli_catch_signals(void)
{
    /* A second signal ends the program at once. */
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void cli_catch_hang_up(void)
{
    /* nohup has it ignored. A terminal that closes may send it twice. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

bool cli_interrupted(void)
{
    return interrupted;
}

double cli_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
