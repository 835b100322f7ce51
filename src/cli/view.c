/* tensorpane view */
#include "commands.h"
#include "memory_check.h"
#include "run.h"
#include "screen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A file's status at the last load, and at the last poll. */
typedef struct file_status {
    struct stat read, seen;
} file_status;

typedef struct shown_file {
    char *operand; /* FILE or FILE:KEY */
    cli_run *run;  /* from when it is opened until it is shown */
    char name[TP_MAX_NAME + 1];
    bool is_npy;            /* it then has one pane of that name, with a history */
    bool is_one_of_several; /* an archive's panes then name it */
    file_status status;
} shown_file;

typedef struct view_state {
    cli_screen screen;
    cli_picture picture;
    file_status layers[TP_MAX_PICTURE_OPTIONS];
    int count, operand_count;
    shown_file files[TP_MAX_PANES];
} view_state;

static struct stat stat_or_zero(const char *operand)
{
    char path[PATH_MAX];
    struct stat about;
    contents_split(operand, path);
    return stat(path, &about) == 0 ? about : (struct stat){0};
}

static bool unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static bool open_file(view_state *self, shown_file *file, npy_error *error)
{
    file->status.read = file->status.seen = stat_or_zero(file->operand);
    return run_open(file->operand, &self->picture.options, file->is_npy ? RUN_ONE_PANE : RUN_ANY_PANES, &file->run,
                    error);
}

static bool has_layers(const view_state *self)
{
    for (int i = 0; i < TP_MAX_PICTURE_OPTIONS; i++)
        if (self->picture.paths[i])
            return true;
    return false;
}

/* A layer from the command line goes to every picture, and only the viewer can tell which of them it does not suit. */
static tp_status show_panes(view_state *self, shown_file *file)
{
    const tp_pane_copy *const *panes = run_panes(file->run);
    if (file->is_npy)
        return cli_screen_show(&self->screen, file->name, &(*panes)->tensor, (*panes)->picture);
    tp_status status;
    do
        status = cli_screen_restore(&self->screen, (uint32_t)(file - self->files), panes);
    while (status == TP_ERROR_INVALID && has_layers(self) && run_leave_out(file->run, tp_last_error()));
    return status;
}

/* A file that changes while it is read may be half old and half new, so a reload then keeps the previous picture. */
static bool show(view_state *self, shown_file *file, bool reloading, npy_error *error)
{
    if (!file->run && !open_file(self, file, error))
        return false;
    char path[PATH_MAX];
    contents_split(file->operand, path);
    if (!reloading)
        file->is_npy = archive_is_npy(run_contents(file->run)->archive);
    bool good = run_load(file->run, file->is_one_of_several ? basename(path) : NULL, error);
    struct stat after = stat_or_zero(file->operand);
    if (good && (!reloading || unchanged(&file->status.read, &after)) && show_panes(self, file) != TP_OK)
        good = npy_fail(error, "%s", tp_last_error());
    run_destroy(file->run);
    file->run = NULL;
    return good;
}

static bool is_added(const view_state *self, const char *operand)
{
    for (int i = 0; i < self->count; i++)
        if (strcmp(self->files[i].operand, operand) == 0)
            return true;
    return false;
}

static int add(view_state *self, const char *operand)
{
    if (self->count == TP_MAX_PANES)
        return cli_fail_about(operand, "a window has at most %d panes", TP_MAX_PANES);
    shown_file *file = &self->files[self->count];
    *file = (shown_file){strdup(operand), .is_one_of_several = self->count || self->operand_count > 1};
    if (!file->operand)
        return cli_fail_about(operand, "out of memory");
    cli_name_pane(file->name, operand, ++self->count); /* the number keeps two paths with the same end apart */
    return EXIT_DONE;
}

static void add_dropped(cli_screen *screen, const char *path)
{
    view_state *self = (view_state *)screen;
    npy_error error;
    if (is_added(self, path) || add(self, path) != EXIT_DONE ||
        show(self, &self->files[self->count - 1], false, &error))
        return;
    cli_warn_about(path, "%s", error.text);
    free(self->files[--self->count].operand);
}

/* The shards of a checkpoint may each fit, and not all together. So every file is opened before any is read, except a
 * pipe, whose writer may be waiting for an earlier one to be read. */
static int open_all(view_state *self)
{
    size_t panes = 0;
    uint64_t bytes = 0;
    npy_error error;
    for (shown_file *file = self->files; file < self->files + self->count; file++) {
        if (S_ISFIFO(stat_or_zero(file->operand).st_mode))
            continue;
        if (!open_file(self, file, &error))
            return cli_fail_about(file->operand, "%s", error.text);
        panes += run_contents(file->run)->count;
        bytes = memory_add(bytes, contents_bytes(run_contents(file->run)));
    }
    return run_check_room(panes, bytes, &error)
               ? EXIT_DONE
               : cli_fail("%s; give fewer files, or choose from each as FILE:KEY", error.text);
}

static int show_operands(view_state *self, char *const *operands)
{
    for (int i = 0; i < self->operand_count; i++)
        if (!is_added(self, operands[i]) && add(self, operands[i]) != EXIT_DONE)
            return EXIT_FAILED;
    if (open_all(self) != EXIT_DONE)
        return EXIT_FAILED;
    npy_error error;
    for (shown_file *file = self->files; file < self->files + self->count; file++)
        if (!show(self, file, false, &error))
            return cli_fail_about(file->operand, "%s", error.text);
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
static bool has_changed(const char *operand, file_status *status)
{
    struct stat now = stat_or_zero(operand);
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
        bool changed = has_changed(file->operand, &file->status);
        if ((changed || (new_layers && S_ISREG(file->status.seen.st_mode))) && !show(self, file, true, &error))
            cli_warn_about(file->operand, "%s; its last picture stays", error.text);
    }
}

static int run(view_state *self)
{
    self->screen.on_drop = add_dropped;
    tp_status status = TP_OK;
    for (double next_poll = 0; status == TP_OK && !cli_interrupted();) {
        status = cli_screen_wait(&self->screen);
        if (status != TP_OK || cli_seconds() < next_poll)
            continue;
        reload_what_changed(self);
        next_poll = cli_seconds() + WAKE_MS / 2000.0;
    }
    return status < TP_OK ? cli_fail("%s", tp_last_error()) : EXIT_DONE;
}

int cli_view(const cli_options *options)
{
    view_state self = {.picture = options->picture, .operand_count = options->operand_count};
    tp_status opened =
        cli_screen_init(&self.screen, options, options->operand_count == 1 ? options->operands[0] : NULL);
    if (opened != TP_OK)
        return cli_fail("%s%s", tp_last_error(),
                        opened == TP_ERROR_NO_DISPLAY ? "; --serve and `tensorpane render` need none" : "");
    int status = load_layers(&self);
    if (status == EXIT_DONE)
        status = show_operands(&self, options->operands);
    if (status == EXIT_DONE)
        status = cli_screen_start(&self.screen, options);
    if (status == EXIT_DONE)
        status = run(&self);
    cli_screen_finish(&self.screen, NULL);
    for (int i = 0; i < self.count; i++) {
        run_destroy(self.files[i].run);
        free(self.files[i].operand);
    }
    cli_picture_finish(&self.picture);
    return status;
}
