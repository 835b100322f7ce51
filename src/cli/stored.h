/* What the reader of each format gives to archive.c: a list of the arrays in a file. */
#pragma once

#include "npy.h"

typedef struct stored_array {
    char *key;
    uint64_t at;          /* its index in a ZIP file, or its offset in a .safetensors file */
    uint64_t bytes;       /* that it has unpacked */
    npy_header header;    /* but not in a ZIP file, where each member has its own */
    char unsupported[80]; /* why a sound array cannot be loaded, or "" */
} stored_array;

/* The caller frees the keys and the arrays, even after a failure. */
typedef struct stored_list {
    stored_array *arrays;
    int64_t count;
} stored_list;
