/* Which jobs and feeds a tp_feed_filter chooses. */
#pragma once

#include <tensorpane/feed.h>

/* Checks a caller's filter. */
tp_status tp_feed_filter_read(tp_feed_filter *filter, const tp_feed_filter *theirs);

/* The pid is known from the start, and the rank from the HELLO. */
bool tp_feed_filter_takes_pid(const tp_feed_filter *filter, int pid);
bool tp_feed_filter_takes_rank(const tp_feed_filter *filter, int32_t rank);
bool tp_feed_filter_takes_name(const tp_feed_filter *filter, const char *name);
