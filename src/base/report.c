/* Error text and the log. */
#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char last_error[TP_MESSAGE_SIZE];

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;
static tp_log_callback log_callback;
static void *log_user;

const char *tp_version(void)
{
    return TP_VERSION;
}

const char *tp_last_error(void)
{
    return last_error;
}

void tp_set_error(const char *format, ...)
{
    char text[TP_MESSAGE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, sizeof text);
}

void tp_set_log(tp_log_callback callback, void *user)
{
    pthread_mutex_lock(&log_mutex);
    log_callback = callback;
    log_user = user;
    pthread_mutex_unlock(&log_mutex);
}

static void log_to_stderr(tp_log_level level, const char *message)
{
    static const char *const prefixes[] = {
        [TP_LOG_ERROR] = "error: ", [TP_LOG_WARNING] = "warning: ", [TP_LOG_INFO] = ""};
    const char *wanted = getenv("TENSORPANE_LOG");
    if (level != TP_LOG_INFO || (wanted && strcmp(wanted, "info") == 0))
        fprintf(stderr, "tensorpane: %s%s\n", prefixes[level], message);
}

void tp_log(tp_log_level level, const char *format, ...)
{
    char text[2 * TP_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&log_mutex);
    if (log_callback)
        log_callback(log_user, level, text);
    else
        log_to_stderr(level, text);
    pthread_mutex_unlock(&log_mutex);
}
