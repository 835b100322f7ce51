/* The commands, and their larger parts. Each returns an exit status. */
#pragma once

#include "options.h"

int cli_demo(const cli_options *options);
int cli_doctor(const cli_options *options);
int cli_pipe(const cli_options *options);
int cli_render(const cli_options *options);
int cli_view(const cli_options *options);
int cli_watch(const cli_options *options);

/* What watch does with neither --list nor -o. */
int cli_watch_live(const tp_feed_filter *filter, const cli_options *options);

/* What watch does with -o. */
int cli_watch_save(const tp_feed_filter *filter, const cli_options *options);
