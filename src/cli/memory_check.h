/* Whether there is memory for a file. malloc cannot say: the kernel grants it, and kills the process that uses it. */
#pragma once

#include "npy.h"

enum { MEMORY_COPIES = 2 }; /* an array is held as it was read, and again as a frame */

/* The bytes that the machine has available, or that the process's cgroups have left if that is less. `root` is put
 * before /proc and /sys. */
uint64_t memory_available(const char *root);

/* Fails unless there is room for that many copies of so many bytes. The error starts with `subject`. */
bool memory_check(const char *subject, uint64_t bytes, uint32_t copies, npy_error *error);

/* The same for the tree that Jansson would build from a text, which can be a hundred times its size. */
bool memory_check_json(const char *subject, const char *text, size_t length, npy_error *error);

/* A sum of sizes that files claim, which stops at UINT64_MAX. */
static inline uint64_t memory_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}
