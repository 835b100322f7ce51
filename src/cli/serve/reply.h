/* The answer to a request, apart from the HTTP library. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HTTP_OK = 200,
    HTTP_NO_CONTENT = 204,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
    HTTP_TOO_LARGE = 413,
    HTTP_FAILED = 500,
    HTTP_BUSY = 503,
};

typedef struct reply {
    unsigned status;
    const char *type; /* of the body; NULL if there is none */
    void *body;       /* from malloc, and freed by whoever sends it */
    size_t bytes;
    uint32_t top, rows; /* of a patch: the rows of the view that it replaces */
} reply;

reply reply_text(unsigned status, const char *format, ...) __attribute__((format(printf, 2, 3)));
reply reply_out_of_memory(void);
