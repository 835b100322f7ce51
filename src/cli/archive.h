/* Reading a file of arrays: an .npz, a .safetensors file, or an NPY file, which has one. Contents tell them apart. */
#pragma once

#include "npy.h"

typedef struct cli_archive cli_archive;

/* Reads the list of arrays alone. Refuses a file that has none, or whose list claims more than the file can hold. Only
 * an NPY file may be a pipe, and its array can be loaded once. */
bool archive_open(const char *path, cli_archive **archive, npy_error *error);
void archive_close(cli_archive *archive);

/* Its array has the key "". */
bool archive_is_npy(const cli_archive *archive);

/* A key that is not there has index -1. */
int64_t archive_count(const cli_archive *archive);
const char *archive_key(const cli_archive *archive, int64_t index);
int64_t archive_find(const cli_archive *archive, const char *key);

/* The most that loading the array allocates. */
uint64_t archive_bytes(const cli_archive *archive, int64_t index);

/* Gives the array's type and shape, and reads none of its data. */
bool archive_describe(cli_archive *archive, int64_t index, tp_tensor *tensor, npy_error *error);

/* Reads an array into a CPU tensor, whose data the caller frees. The text of an error starts with its key. */
bool archive_load(cli_archive *archive, int64_t index, tp_tensor *tensor, npy_error *error);

/* Puts the array's key, unless it has none, before the text of an error. Returns false. */
bool archive_blame(const cli_archive *archive, int64_t index, npy_error *error);
