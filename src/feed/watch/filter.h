/* Which jobs and feeds a tp_feed_filter chooses. */
#pragma once

#include <tensorpane/feed.h>

/* Checks a caller's filter. */
tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs);

/* A job in a container has two pids: the one in its socket's name, and a tp_link's local_pid. A filter takes either,
 * unless it follows a process of ours with its descendants. The rank is known only from the HELLO. */
bool tp_feed_filter_takes_pid(const tp_feed_filter *filter, const char *socket_name, int local_pid);
bool tp_feed_filter_takes_rank(const tp_feed_filter *filter, int32_t rank);
bool tp_feed_filter_takes_name(const tp_feed_filter *filter, const char *name);
