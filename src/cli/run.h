/* A saved run: a snapshot as an .npz, with an index that says how its arrays were shown. docs/reference/run-format.md
 * has the format. Every release must open what the earlier ones wrote. */
#pragma once

#include "cli.h"
#include "contents.h"

#define RUN_KINDS ((const char *const[]){"empty", "picture", "line", "curve"}) /* by tp_pane_kind */

/* run_write.c. A cli_encoder, whose contents are a tp_snapshot. */
bool run_write(void *snapshot, FILE *file);

/* run_read.c. Any other file is read as a run too, with a picture for each array. */

typedef struct cli_run cli_run;

typedef enum run_limit { RUN_ONE_PANE, RUN_ANY_PANES } run_limit;

/* Finds the panes of FILE or FILE:KEY, and reads none of their data. Of several arrays, those that cannot be pictures
 * are left out with a warning. If the rest exceed the limit, a window or memory, it lists them and fails. The options
 * that `given` has replace each picture's own. They and the operand must outlive the run. */
bool run_open(const char *operand, const tp_picture *given, run_limit limit, cli_run **run, npy_error *error);
void run_destroy(cli_run *run);

/* What run_open has found. */
const cli_contents *run_contents(const cli_run *run);

/* Fails unless that many panes fit in a window, and arrays of that many bytes in memory. */
bool run_check_room(size_t panes, uint64_t bytes, npy_error *error);

/* Reads the data, once. Unless `origin` is NULL, it is put before each pane's host. */
bool run_load(cli_run *run, const char *origin, npy_error *error);

/* Ends with NULL. */
const tp_pane_copy *const *run_panes(const cli_run *run);

/* Leaves out, with a warning, the picture that an error of tp_viewer_restore names. Returns false if it names none, or
 * the only pane. */
bool run_leave_out(cli_run *run, const char *cause);
