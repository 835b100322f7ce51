#include "memory_check.h"
#include "run.h"

#include <stdlib.h>
#include <string.h>

/* A tp_pane_copy, and all that it points to but the index's texts. Each array has a place for each option. */
typedef struct run_pane {
    tp_pane_copy copy;
    tp_picture picture;
    char name[TP_MAX_NAME + 1], host[64];
    tp_tensor tensors[TP_MAX_PICTURE_OPTIONS];
    void *lists[TP_MAX_PICTURE_OPTIONS], *ticks[TP_MAX_AXES];
} run_pane;

struct cli_run {
    const char *operand;
    const tp_picture *given;
    cli_contents contents;
    size_t count;
    const tp_pane_copy *panes[TP_MAX_PANES + 1]; /* each is the start of a run_pane */
};

typedef struct reader {
    cli_run *run;
    const tp_picture *given;
    const char *origin;
    npy_error *error;
} reader;

static bool malformed(const reader *self, const char *cause)
{
    return contents_fail_index(cause, self->error);
}

static run_pane *add_pane(const reader *self, tp_pane_kind kind, const char *name, const char *host)
{
    run_pane *pane = calloc(1, sizeof *pane);
    if (!pane)
        return (void)npy_fail(self->error, "out of memory"), NULL;
    pane->copy = (tp_pane_copy){sizeof pane->copy, kind, pane->name, .picture = &pane->picture, .host = pane->host};
    pane->picture = kind == TP_PANE_PICTURE ? *self->given : (tp_picture){sizeof pane->picture};
    cli_name_pane(pane->name, name, 0);
    snprintf(pane->host, sizeof pane->host, "%s%s%s", self->origin ? self->origin : "",
             self->origin && *host ? " " : "", host);
    self->run->panes[self->run->count++] = &pane->copy;
    return pane;
}

static void drop_pane(cli_run *run, size_t index)
{
    run_pane *pane = (run_pane *)run->panes[index];
    for (run->count--; index <= run->count; index++)
        run->panes[index] = run->panes[index + 1];
    for (int i = 0; i < TP_MAX_PICTURE_OPTIONS; i++) {
        free(pane->tensors[i].data);
        free(pane->lists[i]);
    }
    for (int axis = 0; axis < TP_MAX_AXES; axis++)
        free(pane->ticks[axis]);
    free(pane->copy.tensor.data);
    free(pane);
}

static bool load_entry(const reader *self, const char *key, tp_tensor *tensor)
{
    return contents_load_entry(&self->run->contents, key, tensor, self->error);
}

static bool is_list_of_texts(const json_t *value)
{
    bool texts = json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        texts &= json_is_string(json_array_get(value, i));
    return texts;
}

/* Whether a value has the form that an option of that type is saved in. A path is never saved, so that opening a run
 * reads no other file. */
static bool has_form(const json_t *value, tp_option_type type)
{
    bool numbers = json_is_array(value), integers = numbers, ticks = numbers && json_array_size(value) <= TP_MAX_AXES;
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        numbers &= json_is_number(item);
        integers &= json_is_integer(item);
        ticks &= json_is_null(item) || is_list_of_texts(item);
    }
    switch (type) {
    case TP_OPTION_SWITCH: return json_is_boolean(value);
    case TP_OPTION_CHOICE:
    case TP_OPTION_TEXT: return json_is_string(value);
    case TP_OPTION_NUMBERS: return numbers || json_is_number(value);
    case TP_OPTION_INTEGERS: return integers;
    case TP_OPTION_TEXTS: return is_list_of_texts(value);
    case TP_OPTION_TICKS: return ticks;
    case TP_OPTION_TENSOR: return json_is_string(json_object_get(value, "entry"));
    default: return false;
    }
}

typedef union list_item {
    double number;
    int64_t integer;
    const char *text;
} list_item;

static list_item item_of(const json_t *value, tp_option_type type)
{
    return type == TP_OPTION_NUMBERS    ? (list_item){.number = json_number_value(value)}
           : type == TP_OPTION_INTEGERS ? (list_item){.integer = json_integer_value(value)}
                                        : (list_item){.text = json_string_value(value)};
}

/* It ends with a zeroed item. Returns NULL if there is no memory. */
static list_item *list_of(const json_t *value, size_t count, tp_option_type type)
{
    list_item *list = calloc(count + 1, sizeof *list);
    for (size_t i = 0; list && i < count; i++)
        list[i] = item_of(json_is_array(value) ? json_array_get(value, i) : value, type);
    return list;
}

static bool set_option(const reader *self, run_pane *pane, uint32_t index, const json_t *value)
{
    const tp_option *option = tp_picture_option(index);
    const bool on = json_is_true(value);
    const void *pointer = option->type == TP_OPTION_SWITCH ? (const void *)&on : json_string_value(value);
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (option->type == TP_OPTION_TENSOR) {
        if (!load_entry(self, json_string_value(json_object_get(value, "entry")), &pane->tensors[index]))
            return false;
        pointer = &pane->tensors[index];
    } else if (option->type == TP_OPTION_TICKS) {
        for (size_t axis = 0; axis < count; axis++) {
            const json_t *names = json_array_get(value, axis);
            if (!json_is_null(names) && !(pane->ticks[axis] = list_of(names, json_array_size(names), TP_OPTION_TEXTS)))
                return npy_fail(self->error, "out of memory");
        }
        pointer = (const void *)pane->ticks;
    } else if (!pointer && !(pointer = pane->lists[index] = list_of(value, count, option->type))) {
        return npy_fail(self->error, "out of memory");
    }
    return tp_picture_set(&pane->picture, option->name, option->type, pointer, count) == TP_OK ||
           malformed(self, tp_last_error());
}

/* Whether the command line's options replace a saved one. What the axes mean is replaced as a whole. */
static bool is_replaced(const tp_picture *given, const char *name)
{
    if (strcmp(name, "layout") == 0 || strcmp(name, "guessed") == 0 || strcmp(name, "axes") == 0 ||
        strcmp(name, "index") == 0)
        if (given->layout || given->axes)
            return true;
    const tp_option *option;
    for (uint32_t i = 0; (option = tp_picture_option(i)); i++)
        if (strcmp(option->name, name) == 0 &&
            tp_picture_get(given, name, option->type, &(tp_option_value){0}) == TP_OK)
            return true;
    return false;
}

static bool read_options(const reader *self, run_pane *pane, json_t *options)
{
    const char *name;
    json_t *value;
    json_object_foreach(options, name, value)
    {
        const tp_option *option;
        uint32_t index = 0;
        while ((option = tp_picture_option(index)) &&
               (strcmp(option->name, name) != 0 || !has_form(value, option->type)))
            index++;
        if (!option)
            return npy_fail(self->error, "%s: tensorpane %s has no option %.64s with such a value; a later one may",
                            pane->name, tp_version(), name);
        if (!(pane->copy.kind == TP_PANE_PICTURE && is_replaced(self->given, name)) &&
            !set_option(self, pane, index, value))
            return false;
    }
    return true;
}

static bool read_pane(const reader *self, json_t *about)
{
    const char *name, *kind_name, *key = NULL, *shown_as = "", *host = "", *problem = NULL;
    int pid = 0, rank = -1;
    json_t *options = NULL;
    json_error_t why;
    if (json_unpack_ex(about, &why, 0, "{ss ss s?s s?s s?s s?i s?i s?s s?o}", "name", &name, "kind", &kind_name,
                       "entry", &key, "shown_as", &shown_as, "host", &host, "pid", &pid, "rank", &rank, "problem",
                       &problem, "options", &options) != 0)
        return malformed(self, why.text);
    tp_pane_kind kind = TP_PANE_CURVE;
    while (kind && strcmp(RUN_KINDS[kind], kind_name) != 0)
        kind--;
    if (strcmp(RUN_KINDS[kind], kind_name) != 0 || !kind != !key || (options && !json_is_object(options)))
        return malformed(self, "a pane's kind, entry and options do not fit together");
    run_pane *pane = add_pane(self, kind, name, host);
    if (!pane)
        return false;
    for (tp_dtype dtype = TP_BOOL; tp_dtype_size(dtype); dtype++)
        if (strcmp(tp_dtype_name(dtype), shown_as) == 0)
            pane->copy.shown_as = dtype;
    pane->copy.pid = pid;
    pane->copy.flags = rank >= 0 ? TP_PANE_RANK : 0;
    pane->copy.rank = rank >= 0 ? rank : 0;
    pane->copy.problem = problem;
    return (!key || load_entry(self, key, &pane->copy.tensor)) && read_options(self, pane, options);
}

static bool read_array(const reader *self, const contents_item *item)
{
    run_pane *pane = add_pane(self, TP_PANE_PICTURE, item->key, "");
    return pane && archive_load(self->run->contents.archive, item->array, &pane->copy.tensor, self->error);
}

static bool can_be_picture(const cli_run *self, int64_t index, npy_error *error)
{
    cli_archive *archive = self->contents.archive;
    tp_tensor tensor;
    return (archive_describe(archive, index, &tensor, error) &&
            (tp_picture_size(&tensor, self->given, &(uint32_t){0}, &(uint32_t){0}) == TP_OK ||
             npy_refuse(error, "%s", tp_last_error()))) ||
           archive_blame(archive, index, error);
}

static bool keep_pictures(cli_run *self, npy_error *error)
{
    cli_contents *contents = &self->contents;
    size_t found = contents->count;
    contents->count = 0;
    for (const contents_item *item = contents->items; item < contents->items + found; item++)
        if (item->pane || can_be_picture(self, item->array, error))
            contents->items[contents->count++] = *item;
        else if (error->is_unsupported && found > 1)
            cli_warn_about(self->operand, "%s; it is left out", error->text);
        else
            return false;
    return contents->count || !found || npy_fail(error, "none of its arrays can be shown");
}

bool run_check_room(size_t panes, uint64_t bytes, npy_error *error)
{
    if (panes > TP_MAX_PANES)
        return npy_fail(error, "there are %zu arrays, and a window has at most %d panes", panes, TP_MAX_PANES);
    return memory_check(panes > 1 ? "the arrays" : "the array", bytes, MEMORY_COPIES, error);
}

static bool check_room(const cli_contents *contents, npy_error *error)
{
    npy_error cause;
    if (run_check_room(contents->count, contents_bytes(contents), &cause))
        return true;
    if (contents->count == 1)
        return npy_fail(error, "%s", cause.text);
    contents_list(contents);
    return npy_fail(error, "%.300s; choose from those listed above, as FILE:KEY or with a pattern such as 'FILE:*.0.*'",
                    cause.text);
}

bool run_open(const char *operand, const tp_picture *given, run_limit limit, cli_run **out, npy_error *error)
{
    cli_run *self = calloc(1, sizeof *self);
    if (!self)
        return npy_fail(error, "out of memory");
    self->operand = operand;
    self->given = given;
    if (!contents_init(&self->contents, operand, error) ||
        (limit == RUN_ONE_PANE && !contents_check_one(&self->contents, error)) || !keep_pictures(self, error) ||
        !check_room(&self->contents, error)) {
        run_destroy(self);
        return false;
    }
    *out = self;
    return true;
}

void run_destroy(cli_run *self)
{
    if (!self)
        return;
    while (self->count)
        drop_pane(self, self->count - 1);
    contents_finish(&self->contents);
    free(self);
}

const cli_contents *run_contents(const cli_run *self)
{
    return &self->contents;
}

bool run_load(cli_run *run, const char *origin, npy_error *error)
{
    const reader self = {run, run->given, origin, error};
    for (const contents_item *item = run->contents.items; item < run->contents.items + run->contents.count; item++)
        if (!(item->pane ? read_pane(&self, item->pane) : read_array(&self, item)))
            return false;
    return true;
}

const tp_pane_copy *const *run_panes(const cli_run *self)
{
    return self->panes;
}

bool run_leave_out(cli_run *self, const char *cause)
{
    for (size_t i = 0; i < self->count && self->count > 1; i++) {
        const tp_pane_copy *pane = self->panes[i];
        size_t length = strlen(pane->name);
        if (pane->kind == TP_PANE_PICTURE && strncmp(cause, pane->name, length) == 0 &&
            strncmp(cause + length, ": ", 2) == 0) {
            cli_warn_about(self->operand, "%s; it is left out", cause);
            drop_pane(self, i);
            return true;
        }
    }
    return false;
}
