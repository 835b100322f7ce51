/* tensorpane view */
#include "commands.h"
#include "npy.h"
#include "screen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A file's status at the last load, and at the last poll. */
typedef struct file_status {
    struct stat read, seen;
} file_status;

typedef struct shown_file {
    char *path;
    char name[TP_MAX_NAME + 1];
    file_status status;
} shown_file;

typedef struct view_state {
    cli_picture picture;
    file_status layers[TP_MAX_PICTURE_OPTIONS];
    cli_screen screen;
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
    file->status.read = file->status.seen = stat_or_zero(file->path);
    if (!npy_load(file->path, &tensor, error))
        return false;
    struct stat after = stat_or_zero(file->path);
    bool good = (reloading && !unchanged(&file->status.read, &after)) ||
                cli_screen_show(&self->screen, file->name, &tensor, &self->picture.options) == TP_OK;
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

static int load_layers(view_state *self)
{
    for (int i = 0; i < TP_MAX_PICTURE_OPTIONS; i++)
        if (self->picture.paths[i])
            self->layers[i].read = stat_or_zero(self->picture.paths[i]);
    return cli_picture_load(&self->picture);
}

/* Whether a file has changed, and then been stable for one poll. Unlike inotify, polling works on network file
 * systems. */
static bool has_changed(const char *path, file_status *status)
{
    struct stat now = stat_or_zero(path);
    bool stable = unchanged(&now, &status->seen);
    status->seen = now;
    return stable && S_ISREG(now.st_mode) && !unchanged(&now, &status->read);
}

static void reload_what_changed(view_state *self)
{
    bool new_layers = false;
    for (int i = 0; i < TP_MAX_PICTURE_OPTIONS; i++)
        new_layers |= self->picture.paths[i] && has_changed(self->picture.paths[i], &self->layers[i]);
    new_layers = new_layers && load_layers(self) == EXIT_DONE;
    for (shown_file *file = self->files; file < self->files + self->count; file++) {
        npy_error error;
        bool changed = has_changed(file->path, &file->status);
        if ((changed || (new_layers && S_ISREG(file->status.seen.st_mode))) && !show(self, file, true, &error))
            warnx("%s: %s; its last picture stays", file->path, error.text);
    }
}

static int run(view_state *self)
{
    tp_viewer *viewer = self->screen.viewer;
    tp_status status = TP_OK;
    for (double next_poll = 0; status == TP_OK && !cli_interrupted();) {
        status = tp_viewer_wait(viewer, WAKE_MS);
        for (tp_event event = {sizeof event}; status == TP_OK && tp_viewer_next_event(viewer, &event) == TP_OK;)
            if (event.type == TP_EVENT_DROP)
                add(self, event.path);
        if (status != TP_OK || cli_seconds() < next_poll)
            continue;
        reload_what_changed(self);
        next_poll = cli_seconds() + WAKE_MS / 2000.0;
    }
    return status < TP_OK ? cli_fail("%s", tp_last_error()) : EXIT_DONE;
}

int cli_view(const cli_options *options)
{
    view_state self = {options->picture};
    tp_status opened =
        cli_screen_init(&self.screen, options, options->operand_count == 1 ? options->operands[0] : NULL);
    if (opened != TP_OK)
        return cli_fail("%s%s", tp_last_error(),
                        opened == TP_ERROR_NO_DISPLAY ? "; --serve and `tensorpane render` need none" : "");
    int status = load_layers(&self);
    for (int i = 0; i < options->operand_count && status == EXIT_DONE; i++)
        status = add(&self, options->operands[i]);
    if (status == EXIT_DONE)
        status = cli_screen_start(&self.screen, options);
    if (status == EXIT_DONE)
        status = run(&self);
    cli_screen_finish(&self.screen, NULL);
    for (int i = 0; i < self.count; i++)
        free(self.files[i].path);
    cli_picture_finish(&self.picture);
    return status;
}
