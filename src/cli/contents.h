/* What FILE or FILE:KEY names: some of a file's arrays, or some of a saved run's panes. docs/viewing/files.md has the
 * rules. */
#pragma once

#include "archive.h"

#include <jansson.h>
#include <limits.h>

#define RUN_INDEX "tensorpane.json"

enum { RUN_VERSION = 1 };

typedef struct contents_item {
    const char *key; /* an empty pane has its name here */
    int64_t array;   /* its index in the archive, or -1 */
    json_t *pane;    /* its part of a saved run's index; NULL for a bare array */
} contents_item;

typedef struct cli_contents {
    cli_archive *archive;
    json_t *index; /* NULL unless it is a saved run */
    contents_item *items;
    size_t count;
} cli_contents;

/* Finds the file: the whole operand, or else the longest part before a colon that is a file. Returns the key, which is
 * the end of the operand, or NULL. */
const char *contents_split(const char *operand, char path[PATH_MAX]);

/* Reads no array but a saved run's index. If the key matches nothing, it lists those that there are. Finish the
 * contents even after a failure. */
bool contents_init(cli_contents *contents, const char *operand, npy_error *error);
void contents_finish(cli_contents *contents);

/* Prints each item's key, shape and type to stderr, with a pane's layers below it. */
void contents_list(const cli_contents *contents);

/* Fails unless there is exactly one item, and lists them if there are more. */
bool contents_check_one(const cli_contents *contents, npy_error *error);

/* The most that loading all the items allocates, layers included. */
uint64_t contents_bytes(const cli_contents *contents);

/* Reads an array that a saved run's index names. The caller frees the data. */
bool contents_load_entry(const cli_contents *contents, const char *key, tp_tensor *tensor, npy_error *error);

/* Reads the one array that an operand names. The caller frees the data. */
bool contents_load_one(const char *operand, tp_tensor *tensor, npy_error *error);

/* Sets the error for a saved run's index, and returns false. */
bool contents_fail_index(const char *cause, npy_error *error);
