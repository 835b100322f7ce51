#include "contents.h"
#include "cli.h"
#include "memory_check.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *contents_split(const char *operand, char path[PATH_MAX])
{
    struct stat about;
    snprintf(path, PATH_MAX, "%s", operand);
    if (lstat(operand, &about) == 0)
        return NULL;
    for (char *colon; (colon = strrchr(path, ':'));) {
        *colon = '\0';
        if (stat(path, &about) == 0 && !S_ISDIR(about.st_mode))
            return operand + (colon - path) + 1;
    }
    snprintf(path, PATH_MAX, "%s", operand);
    return NULL;
}

static const char *text_of(const json_t *object, const char *field)
{
    return json_string_value(json_object_get(object, field));
}

/* The array of a pane, or of one of its layers; or -1. */
static int64_t find_entry(const cli_contents *self, const json_t *about)
{
    const char *key = text_of(about, "entry");
    return key ? archive_find(self->archive, key) : -1;
}

bool contents_fail_index(const char *cause, npy_error *error)
{
    return npy_fail(error, "its index, " RUN_INDEX ", is malformed: %.200s", cause);
}

static bool parse_index(cli_contents *self, npy_error *error)
{
    tp_tensor text = {0};
    json_error_t why = {.text = "it is not a list of bytes"};
    if (!contents_load_entry(self, RUN_INDEX, &text, error))
        return false;
    bool is_text = text.dtype == TP_U8 && text.ndim == 1;
    bool fits = !is_text || memory_check_json("its index", text.data, (size_t)text.shape[0], error);
    if (is_text && fits)
        self->index = json_loadb(text.data, (size_t)text.shape[0], 0, &why);
    free(text.data);
    return fits && (self->index || contents_fail_index(why.text, error));
}

static bool add_panes(cli_contents *self, npy_error *error)
{
    json_int_t version = json_integer_value(json_object_get(self->index, "version"));
    json_t *panes = json_object_get(self->index, "panes");
    if (version > RUN_VERSION)
        return npy_fail(error, "its format has version %lld, and tensorpane %s reads up to version %d; upgrade it",
                        version, tp_version(), RUN_VERSION);
    if (version < 1 || !json_is_array(panes) || json_array_size(panes) > TP_MAX_PANES)
        return contents_fail_index("expected a version, and a list of no more panes than a window has", error);
    for (size_t i = 0; i < json_array_size(panes); i++) {
        json_t *pane = json_array_get(panes, i);
        const char *name = text_of(pane, "name"), *key = text_of(pane, "entry");
        if (!name)
            return contents_fail_index("a pane has no name", error);
        self->items[self->count++] = (contents_item){key ? key : name, find_entry(self, pane), pane};
    }
    return true;
}

static contents_item bare_array(const cli_contents *self, int64_t index)
{
    return (contents_item){archive_key(self->archive, index), index};
}

static bool add_items(cli_contents *self, npy_error *error)
{
    bool is_run = archive_find(self->archive, RUN_INDEX) >= 0;
    if (!(self->items = calloc(is_run ? TP_MAX_PANES : (size_t)archive_count(self->archive), sizeof *self->items)))
        return npy_fail(error, "out of memory");
    if (is_run)
        return parse_index(self, error) && add_panes(self, error);
    for (int64_t i = 0; i < archive_count(self->archive); i++)
        self->items[self->count++] = bare_array(self, i);
    return true;
}

typedef enum match_rule { PANES_KEY, PANES_NAME, PATTERN } match_rule;

static bool matches(const contents_item *item, match_rule rule, const char *key)
{
    switch (rule) {
    case PANES_KEY: return item->pane && strcmp(item->key, key) == 0;
    case PANES_NAME: return item->pane && strcmp(text_of(item->pane, "name"), key) == 0;
    default: return fnmatch(key, item->key, 0) == 0;
    }
}

/* Keeps the items that match. If none does, it keeps them all and returns false. */
static bool keep_matches(cli_contents *self, match_rule rule, const char *key)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++)
        if (matches(&self->items[i], rule, key))
            self->items[kept++] = self->items[i];
    self->count = kept ? kept : self->count;
    return kept;
}

static bool keep_array(cli_contents *self, const char *key)
{
    int64_t index = archive_find(self->archive, key);
    if (index < 0)
        return false;
    self->items[0] = bare_array(self, index);
    self->count = 1;
    return true;
}

static bool choose(cli_contents *self, const char *key, npy_error *error)
{
    if (archive_is_npy(self->archive))
        return npy_fail(error, "an NPY file has one array, and takes no key");
    if (keep_matches(self, PANES_KEY, key) || keep_matches(self, PANES_NAME, key) || keep_array(self, key) ||
        keep_matches(self, PATTERN, key))
        return true;
    contents_list(self);
    return npy_fail(error, "the file has no such key%s", self->count ? "; those that it has are listed above" : "");
}

bool contents_init(cli_contents *self, const char *operand, npy_error *error)
{
    char path[PATH_MAX];
    const char *key = contents_split(operand, path);
    cli_archive *archive = NULL;
    bool is_open = archive_open(path, &archive, error);
    *self = (cli_contents){archive};
    return is_open && add_items(self, error) && (!key || choose(self, key, error));
}

void contents_finish(cli_contents *self)
{
    archive_close(self->archive);
    json_decref(self->index);
    free(self->items);
    *self = (cli_contents){0};
}

/* Prints a line but for its end. What follows the key starts at `column`, if there is room. */
static void print_array(FILE *file, const cli_contents *self, int indent, const char *key, int64_t index, int column)
{
    tp_tensor tensor;
    npy_error error;
    int gap = column - indent - (int)strnlen(key, (size_t)column);
    fprintf(file, "%*s", indent, "");
    cli_print_name(file, key);
    fprintf(file, "%*s", gap > 2 ? gap : 2, "");
    if (index < 0) {
        fputs("no data", file);
    } else if (!archive_describe(self->archive, index, &tensor, &error)) {
        cli_print_name(file, error.text);
    } else {
        fputc('[', file);
        for (int axis = 0; axis < tensor.ndim; axis++)
            fprintf(file, "%s%" PRId64, axis ? ", " : "", tensor.shape[axis]);
        fprintf(file, "] %s", tp_dtype_name(tensor.dtype));
    }
}

static void print_item(FILE *file, const cli_contents *self, const contents_item *item, int column)
{
    print_array(file, self, 2, item->key, item->array, column);
    const char *kind = text_of(item->pane, "kind"), *name;
    if (kind && (strcmp(kind, "curve") == 0 || strcmp(kind, "line") == 0))
        fprintf(file, ", a %s", kind);
    fputc('\n', file);
    json_t *options = json_object_get(item->pane, "options"), *value;
    json_object_foreach(options, name, value)
    {
        if (!text_of(value, "entry"))
            continue;
        print_array(file, self, 4, text_of(value, "entry"), find_entry(self, value), column);
        fputc('\n', file);
    }
}

void contents_list(const cli_contents *self)
{
    enum { WIDEST_KEY = 72, ROOM_FOR_LAYER = 10 };
    size_t widest = 0, length = 0;
    for (size_t i = 0; i < self->count; i++) {
        size_t width = strnlen(self->items[i].key, WIDEST_KEY);
        widest = width > widest ? width : widest;
    }
    char *text = NULL;
    FILE *file = open_memstream(&text, &length); /* stderr would take a system call for each character */
    if (!file)
        return;
    for (size_t i = 0; i < self->count; i++)
        print_item(file, self, &self->items[i], 4 + (int)widest + (self->index ? ROOM_FOR_LAYER : 0));
    if (fclose(file) == 0)
        fwrite(text, 1, length, stderr);
    free(text);
}

bool contents_check_one(const cli_contents *self, npy_error *error)
{
    if (self->count < 2)
        return self->count || npy_fail(error, "the run has no panes");
    contents_list(self);
    return npy_fail(error, "there are %zu %s, listed above; choose one as FILE:KEY", self->count,
                    self->index ? "panes" : "arrays");
}

static uint64_t bytes_of(const cli_contents *self, int64_t index)
{
    return index < 0 ? 0 : archive_bytes(self->archive, index);
}

uint64_t contents_bytes(const cli_contents *self)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < self->count; i++) {
        const char *name;
        json_t *options = json_object_get(self->items[i].pane, "options"), *value;
        bytes = memory_add(bytes, bytes_of(self, self->items[i].array));
        json_object_foreach(options, name, value)
        {
            bytes = memory_add(bytes, bytes_of(self, find_entry(self, value)));
        }
    }
    return bytes;
}

bool contents_load_entry(const cli_contents *self, const char *key, tp_tensor *tensor, npy_error *error)
{
    int64_t index = archive_find(self->archive, key);
    return index >= 0 ? archive_load(self->archive, index, tensor, error)
                      : npy_fail(error, "its index names the array \"%.200s\", which it lacks", key);
}

bool contents_load_one(const char *operand, tp_tensor *tensor, npy_error *error)
{
    cli_contents self;
    bool loaded = contents_init(&self, operand, error) && contents_check_one(&self, error) &&
                  (self.items->array >= 0 ? archive_load(self.archive, self.items->array, tensor, error)
                                          : npy_fail(error, "that pane has no data"));
    contents_finish(&self);
    return loaded;
}
