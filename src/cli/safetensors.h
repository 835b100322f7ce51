/* The start of a .safetensors file: a length of 8 bytes, and that much JSON. Nothing here reads a file. */
#pragma once

#include "stored.h"

enum { SAFETENSORS_PRELUDE = 8, SAFETENSORS_MAX_HEADER = 100000000 }; /* the format's own limit */

/* The format has no signature, and its length can look like another's. So ask this first. */
bool safetensors_recognises(const uint8_t *bytes, size_t count);

/* From the first bytes of a file of that size, finds the length of its header. */
bool safetensors_parse_prelude(const uint8_t *bytes, size_t count, uint64_t file_bytes, size_t *length,
                               npy_error *error);

/* Lists the arrays by key, with numbers in their natural order. Each lies within the file, and apart from the others.
 * text needs no terminator. */
bool safetensors_parse_header(const char *text, size_t length, uint64_t file_bytes, stored_list *list,
                              npy_error *error);
