/* Files that the command does not read, and what to do with each instead. */
#pragma once

#include "npy.h"

/* If the first bytes of a file are those of such a format, sets the error and returns true. */
bool foreign_recognises(const char *path, const uint8_t *bytes, size_t count, npy_error *error);

/* Sets the error for what torch.save or torch.jit.save wrote, and returns false. */
bool foreign_refuse_torch(const char *path, bool is_script, npy_error *error);
