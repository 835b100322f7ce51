/* Status codes, error text and the log.
 *
 * Conventions, which hold unless a comment says otherwise:
 *  - A call that can fail returns a tp_status, and tp_last_error() has the sentence. A failed call changes nothing,
 *    and leaves NULL in the handle that it would have returned.
 *  - Option structs start with struct_size, and zero is each field's default. NULL stands for all defaults.
 *    A field named reserved must be 0.
 *  - Arguments are not referenced after a call returns, apart from tensor memory that a stream has yet to reach.
 *  - Destroy functions accept NULL, and must not race with other calls on the same object.
 *  - The calling thread's current CUDA device and context are left as they were.
 */
#ifndef TENSORPANE_BASE_H
#define TENSORPANE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TP_API extern "C" __attribute__((visibility("default")))
#else
#define TP_API extern __attribute__((visibility("default")))
#endif

/* In C++ an option struct sets its own struct_size, so `tp_image_desc desc{};` is ready to use. */
#if defined(__cplusplus) && __cplusplus >= 201402L
#define TP_SIZE_OF(type) = sizeof(type)
#else
#define TP_SIZE_OF(type)
#endif

/* Errors are negative. Positive values are ordinary outcomes in which the call did nothing. */
typedef enum tp_status {
    TP_OK = 0,
    TP_CLOSED = 1, /* the window was closed */
    TP_FULL = 2,   /* the ring has no frame to write yet */
    TP_EMPTY = 3,  /* there is no frame to read yet */

    TP_ERROR_INVALID = -1,     /* an argument is wrong in itself */
    TP_ERROR_STATE = -2,       /* the call is out of order */
    TP_ERROR_DEVICE = -3,      /* a tensor or stream is of another device or context, or a device is missing */
    TP_ERROR_LIMIT = -4,       /* too large for this library or this device */
    TP_ERROR_UNSUPPORTED = -5, /* this machine, driver or build cannot do it */
    TP_ERROR_NO_DISPLAY = -6,  /* no window can be opened */
    TP_ERROR_MEMORY = -7,      /* out of host or device memory */
    TP_ERROR_TIMEOUT = -8,     /* work that was enqueued did not finish */
    TP_ERROR_DRIVER = -9,      /* a CUDA or Vulkan call failed */
    /* The Vulkan device is lost, or a kernel has faulted and ended the CUDA context. All that is left is to destroy the
     * context and its objects, which then waits for nothing. */
    TP_ERROR_LOST = -10,
    TP_ERROR_UNREACHABLE = -11, /* the link to another machine is down */
} tp_status;

/* Why the calling thread's last call that returned anything but TP_OK did so, as a sentence. The next such call on that
 * thread replaces it. Any thread; does not block. */
TP_API const char *tp_last_error(void);

/* The library's version, as "major.minor.patch". Any thread; does not block. */
TP_API const char *tp_version(void);

typedef enum tp_log_level { TP_LOG_ERROR = 1, TP_LOG_WARNING, TP_LOG_INFO } tp_log_level;

/* Called from any thread, the library's own included, one call at a time. It must not call the library. */
typedef void (*tp_log_callback)(void *user, tp_log_level level, const char *message);

/* Sends every message to callback. NULL restores the default, which prints errors and warnings to stderr, and the
 * rest too if TENSORPANE_LOG is "info". Errors that a call returns are not logged.
 * Any thread; waits for a running callback to return. */
TP_API void tp_set_log(tp_log_callback callback, void *user);

#endif
