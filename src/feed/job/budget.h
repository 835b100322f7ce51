/* How much memory watchers may cost a job, and giving it back. */
#pragma once

#include "feed/job/state.h"

/* Fails, with the cause, unless that many more bytes fit the budget. A context of NULL means shared memory. */
tp_status tp_publisher_check_budget(tp_publisher *publisher, tp_context *context, uint64_t bytes);

/* Frees the frames that no watcher needs; or with `all`, every one that a publish can do without. Blocks as
 * tp_storage_destroy does. */
void tp_publisher_trim(tp_publisher *publisher, bool all);
