/* tensorpane view */
#include "cli.h"
#include "npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct shown_file {
    char *path;
    char name[TP_MAX_NAME + 1];
    struct stat read, seen; /* the file's status at the last load, and at the last poll */
} shown_file;

typedef struct view_state {
    const tp_picture *picture;
    tp_viewer *viewer;
    int count;
    shown_file files[TP_MAX_PANES];
} view_state;

static struct stat stat_or_zero(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 ? about : (struct stat){0};
}

static bool unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* A file that changes while it is read may be half old and half new, so a reload then keeps the previous picture. */
static bool show(view_state *self, shown_file *file, bool reloading, npy_error *error)
{
    tp_tensor tensor;
    file->read = file->seen = stat_or_zero(file->path);
    if (!npy_load(file->path, &tensor, error))
        return false;
    struct stat after = stat_or_zero(file->path);
    bool good = (reloading && !unchanged(&file->read, &after)) ||
                tp_viewer_show_as(self->viewer, file->name, &tensor, self->picture, NULL) == TP_OK;
    free(tensor.data);
    return good || npy_fail(error, "%s", tp_last_error());
}

static int add(view_state *self, const char *path)
{
    for (int i = 0; i < self->count; i++)
        if (strcmp(self->files[i].path, path) == 0)
            return EXIT_DONE;
    if (self->count == TP_MAX_PANES)
        return cli_fail("%s: a window has at most %d panes", path, TP_MAX_PANES);
    /* The end of a long path says the most, and a number keeps two with the same end apart. */
    enum { TAIL = 100 };
    shown_file *file = &self->files[self->count];
    size_t length = strlen(path);
    if (length <= TP_MAX_NAME)
        snprintf(file->name, sizeof file->name, "%s", path);
    else
        snprintf(file->name, sizeof file->name, "%d: ...%s", self->count + 1, path + length - TAIL);
    npy_error error = {"out of memory"};
    if (!(file->path = strdup(path)) || !show(self, file, false, &error)) {
        free(file->path);
        return cli_fail("%s: %s", path, error.text);
    }
    self->count++;
    return EXIT_DONE;
}

/* Reloads a changed file once it is stable for one poll. Unlike inotify, polling works on network file systems. */
static void reload_if_changed(view_state *self, shown_file *file)
{
    struct stat now = stat_or_zero(file->path);
    bool stable = unchanged(&now, &file->seen);
    file->seen = now;
    npy_error error;
    if (stable && S_ISREG(now.st_mode) && !unchanged(&now, &file->read) && !show(self, file, true, &error))
        cli_fail("%s: %s; its last picture stays", file->path, error.text);
}

static int run(view_state *self)
{
    tp_status status = TP_OK;
    cli_catch_signals();
    for (double next_poll = 0; status == TP_OK && !cli_interrupted();) {
        status = tp_viewer_wait(self->viewer, WAKE_MS);
        for (tp_event event = {sizeof event}; status == TP_OK && tp_viewer_next_event(self->viewer, &event) == TP_OK;)
            if (event.type == TP_EVENT_DROP)
                add(self, event.path);
        if (status != TP_OK || cli_seconds() < next_poll)
            continue;
        for (int i = 0; i < self->count; i++)
            reload_if_changed(self, &self->files[i]);
        next_poll = cli_seconds() + WAKE_MS / 2000.0;
    }
    return status < TP_OK ? cli_fail("%s", tp_last_error()) : EXIT_DONE;
}

int cli_view(const cli_options *options)
{
    view_state self = {&options->picture};
    tp_viewer_desc desc = {sizeof desc, options->route,
                           .title = options->operand_count == 1 ? options->operands[0] : NULL};
    tp_status opened = tp_viewer_create(&desc, &self.viewer);
    if (opened != TP_OK)
        return cli_fail("%s%s", tp_last_error(),
                        opened == TP_ERROR_NO_DISPLAY ? "; `tensorpane render` needs none" : "");
    int status = EXIT_DONE;
    for (int i = 0; i < options->operand_count && status == EXIT_DONE; i++)
        status = add(&self, options->operands[i]);
    if (status == EXIT_DONE)
        status = run(&self);
    tp_viewer_destroy(self.viewer);
    for (int i = 0; i < self.count; i++)
        free(self.files[i].path);
    return status;
}
