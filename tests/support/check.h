/* cmocka, and assertions about statuses. */
#ifndef CHECK_H
#define CHECK_H

#include <tensorpane/base.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static inline void check_status(tp_status got, tp_status expected, const char *words, const char *file, int line)
{
    if (got == expected && strstr(tp_last_error(), words))
        return;
    print_error("the status is %d, not %d with \"%s\"; the last error is: %s\n", got, expected, words, tp_last_error());
    _fail(file, line);
    abort(); /* tells the analyser that _fail does not return */
}

#define OK(call) check_status((call), TP_OK, "", __FILE__, __LINE__)
#define GIVES(status, call) check_status((call), (status), "", __FILE__, __LINE__)
#define FAILS(status, words, call) check_status((call), (status), (words), __FILE__, __LINE__)

/* TP_TEST_DEVICE is cuda for the GPU suite. */
static inline bool testing_cuda(void)
{
    const char *device = getenv("TP_TEST_DEVICE");
    return device && strcmp(device, "cuda") == 0;
}

#endif
