/* Asking every job that matches a filter what it has. */
#pragma once

#include "feed/watch/link.h"

/* Gets each FEED and CONTROL. It may retain the link. An error leaves that job out, and TP_ERROR_MEMORY ends the
 * search. */
typedef tp_status (*tp_job_visitor)(void *user, tp_link *link, const tp_message *message);

/* `filter` has been checked. Blocks, logs and fails as tp_feed_list does. After TP_ERROR_UNREACHABLE, the other
 * machines' jobs have been visited. *left_out counts the jobs that did not answer in full. */
tp_status tp_jobs_list(const tp_feed_filter *filter, tp_job_visitor visit, void *user, uint32_t *left_out);
