/* tensorpane watch -o RUN.npz: every feed that matches, once or until the jobs end. A viewer that nobody looks at
 * gathers them. */
#include "commands.h"
#include "output.h"
#include "run.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 20, FOLLOW_SECONDS = 10 };

/* What the jobs say that they have. */
typedef struct feed_counts {
    uint32_t feeds, filled; /* filled: with a frame or points */
    bool may_send_more;     /* a feed may publish once it is watched, or has yet to tell a watcher of a drop */
} feed_counts;

typedef struct saver {
    const tp_feed_filter *filter;
    const char *path;
    tp_viewer *viewer;
    tp_snapshot *snapshot; /* the last */
} saver;

static void count_feed(void *user, const tp_feed_info *feed)
{
    feed_counts *found = user;
    found->feeds++;
    found->filled += feed->contents != NULL;
    found->may_send_more |= !feed->is_plot || !feed->contents || feed->problem;
}

static int count_feeds(const saver *self, feed_counts *found)
{
    *found = (feed_counts){0};
    if (tp_feed_list(self->filter, count_feed, found) != TP_OK)
        return cli_fail("%s", tp_last_error());
    return found->feeds <= TP_MAX_PANES
               ? EXIT_DONE
               : cli_fail("%u feeds match, and a saved run has at most %d; name the ones to save", found->feeds,
                          TP_MAX_PANES);
}

static tp_viewer_info info_of(const saver *self)
{
    tp_viewer_info info = {sizeof info};
    tp_viewer_get_info(self->viewer, &info);
    return info;
}

static int take_snapshot(saver *self)
{
    tp_snapshot_destroy(self->snapshot);
    return tp_viewer_snapshot(self->viewer, &self->snapshot) == TP_OK ? EXIT_DONE : cli_fail("%s", tp_last_error());
}

/* With `or_explained`, a pane that says why it is empty counts too. */
static uint32_t count_filled(const saver *self, bool or_explained)
{
    uint32_t count = 0;
    for (const tp_pane_copy *const *pane = tp_snapshot_panes(self->snapshot); *pane; pane++)
        count += (*pane)->kind != TP_PANE_EMPTY || (or_explained && (*pane)->problem);
    return count;
}

/* Writes the last snapshot for good. It is a failure if that lacks anything, though what it has is still saved. */
static int finish(const saver *self)
{
    int status = count_filled(self, false) ? cli_write(self->path, run_write, self->snapshot)
                                           : cli_fail("no feed has had a frame, so %s is not written", self->path);
    bool written = status == EXIT_DONE;
    for (const tp_pane_copy *const *each = tp_snapshot_panes(self->snapshot); *each; each++) {
        const tp_pane_copy *pane = *each;
        if (pane->problem) {
            cli_warn_about(pane->name, "%s what was last sent: %s",
                           written ? "the file is saved, and lacks" : "it lacks", pane->problem);
            status = EXIT_FAILED;
        }
    }
    return status;
}

/* Waits until the time is up, or until every job has ended. */
static void idle(const saver *self, uint32_t milliseconds)
{
    double until = cli_seconds() + milliseconds / 1000.0;
    for (tp_viewer_info info = info_of(self); info.ended_panes < info.panes && cli_seconds() < until;
         info = info_of(self))
        if (tp_viewer_wait(self->viewer, POLL_MS) != TP_OK)
            return;
}

static int save_once(saver *self, const feed_counts *found)
{
    double until = cli_seconds() + FRAME_MS / 1000.0;
    while (info_of(self).panes < found->feeds && cli_seconds() < until &&
           tp_viewer_wait(self->viewer, POLL_MS) == TP_OK)
        continue;
    /* The first snapshot tells the jobs that frames are wanted. */
    int status = take_snapshot(self);
    for (bool again = found->may_send_more; status == EXIT_DONE; again = false) {
        if (!again && (count_filled(self, true) >= found->filled || cli_seconds() > until))
            break;
        if (again)
            idle(self, FRESH_FRAME_MS);
        else
            tp_viewer_wait(self->viewer, WAKE_MS);
        status = take_snapshot(self);
    }
    if (status != EXIT_DONE)
        return status;
    status = finish(self);
    uint32_t came = count_filled(self, true);
    return came >= found->filled ? status
                                 : cli_fail("%u of the %u feeds sent nothing in ten seconds, and are left out",
                                            found->filled - came, found->filled);
}

/* Without a pid on this machine to go by, it waits for a first job to come. */
static bool jobs_have_ended(const saver *self, const tp_viewer_info *info)
{
    const tp_feed_filter *filter = self->filter;
    return info->ended_panes == info->panes &&
           (filter->pid && !filter->remotes ? cli_process_has_ended(filter->pid) : info->panes > 0);
}

/* The file may be all that is left of a job that has been requeued, so RUN.npz becomes RUN.1.npz, or the next that is
 * free. */
static int keep_earlier_run(const char *path)
{
    struct stat about;
    char earlier[PATH_MAX], kept[PATH_MAX + 16];
    if (!realpath(path, earlier) || stat(earlier, &about) != 0 || !S_ISREG(about.st_mode) || !about.st_size)
        return EXIT_DONE;
    int stem = (int)strlen(earlier) - (cli_format_of(earlier) == FORMAT_NPZ ? (int)strlen(".npz") : 0), number = 0;
    do
        snprintf(kept, sizeof kept, "%.*s.%d.npz", stem, earlier, ++number);
    while (lstat(kept, &about) == 0);
    if (link(earlier, kept) != 0 && rename(earlier, kept) != 0) /* not every file system has links */
        return cli_fail("%s is there already, and cannot be kept as %s: %s", path, kept, strerror(errno));
    warnx("%s was there already, and is kept as %s", path, kept);
    return EXIT_DONE;
}

/* A failure of the first save ends it, since the path is likely wrong. After a later one it goes on, as a disk may get
 * room again. */
static int follow(saver *self, double period)
{
    bool saved = false;
    uint32_t ended = 0;
    cli_catch_signals();
    cli_catch_hang_up();
    for (double due = 0; tp_viewer_wait(self->viewer, WAKE_MS) == TP_OK && !cli_interrupted();) {
        tp_viewer_info info = info_of(self);
        if (jobs_have_ended(self, &info))
            break;
        bool is_due = info.panes && (cli_seconds() >= due || info.ended_panes > ended);
        ended = info.ended_panes;
        if (!is_due)
            continue;
        due = cli_seconds() + period;
        if (take_snapshot(self) != EXIT_DONE || !count_filled(self, false))
            continue;
        if (!saved && keep_earlier_run(self->path) != EXIT_DONE)
            return EXIT_FAILED;
        if (cli_write(self->path, run_write, self->snapshot) != EXIT_DONE && !saved)
            return EXIT_FAILED;
        saved = true;
    }
    if (take_snapshot(self) != EXIT_DONE ||
        (!saved && count_filled(self, false) && keep_earlier_run(self->path) != EXIT_DONE) || finish(self) != EXIT_DONE)
        return EXIT_FAILED;
    return info_of(self).overflowed
               ? cli_fail("the file is saved, and lacks some feeds: over %d matched; name the ones to save",
                          TP_MAX_PANES)
               : EXIT_DONE;
}

int cli_watch_run(const tp_feed_filter *filter, const cli_options *options)
{
    saver self = {filter, options->output};
    feed_counts found;
    if (count_feeds(&self, &found) != EXIT_DONE)
        return EXIT_FAILED;
    if (!found.feeds && !options->follow)
        return cli_fail(NO_SUCH_FEED);
    if (!found.feeds)
        warnx("no feed matches yet; waiting for one");
    tp_viewer_desc desc = {sizeof desc, options->route,
                           .flags = TP_VIEWER_OFFSCREEN | TP_VIEWER_NO_NAVIGATION | TP_VIEWER_VIEW_ONLY};
    tp_feed_filter keeping = *filter;
    keeping.flags |= TP_FILTER_KEEP_CLOSED;
    int status = tp_viewer_create(&desc, &self.viewer) != TP_OK || tp_viewer_watch(self.viewer, &keeping) != TP_OK
                     ? cli_fail("%s", tp_last_error())
                 : options->follow ? follow(&self, options->every > 0 ? options->every : FOLLOW_SECONDS)
                                   : save_once(&self, &found);
    tp_snapshot_destroy(self.snapshot);
    tp_viewer_destroy(self.viewer);
    return status;
}
