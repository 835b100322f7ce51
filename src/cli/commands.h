/* The commands, and their larger parts. Each returns an exit status. */
#pragma once

#include "options.h"

int cli_demo(const cli_options *options);
int cli_doctor(const cli_options *options);
int cli_pipe(const cli_options *options);
int cli_render(const cli_options *options);
int cli_set(const cli_options *options);
int cli_view(const cli_options *options);
int cli_watch(const cli_options *options);

/* What watch does with neither --list nor -o. */
int cli_watch_live(const tp_feed_filter *filter, const cli_options *options);

/* What watch does with -o: one feed as a picture, values or a video; or every feed as an .npz. */
int cli_watch_save(const tp_feed_filter *filter, const cli_options *options);
int cli_watch_run(const tp_feed_filter *filter, const cli_options *options);

/* How long those wait for a feed's first frame, and for a newer one than it had. */
enum { FRAME_MS = 10000, FRESH_FRAME_MS = 2000 };

#define NO_SUCH_FEED                                                                                                   \
    "there is no such feed; `tensorpane watch --list` shows those that there are. A dict's are named NAME/KEY"
