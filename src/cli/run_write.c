#include "archive_write.h"
#include "cli.h"
#include "run.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_SIZE = 2 * TP_MAX_NAME + 2 }; /* for a name, and all that is added to it */

typedef struct writer {
    json_t *keys; /* a set of those that are taken */
    archive_entry *entries;
    size_t count;
    bool failed; /* for lack of memory */
} writer;

static void put(writer *self, json_t *object, const char *key, json_t *value)
{
    self->failed |= json_object_set_new(object, key, value) != 0;
}

static void append(writer *self, json_t *array, json_t *value)
{
    self->failed |= json_array_append_new(array, value) != 0;
}

/* numpy.load looks a key up as a member's whole name first, so "a.npy" would find the array of "a". */
static bool is_taken(const writer *self, const char *key)
{
    char other[KEY_SIZE + sizeof ".npy"];
    snprintf(other, sizeof other, "%s.npy", key);
    if (json_object_get(self->keys, key) || json_object_get(self->keys, other))
        return true;
    const char *dot = strrchr(key, '.');
    snprintf(other, sizeof other, "%.*s", dot ? (int)(dot - key) : 0, key);
    return dot && strcmp(dot, ".npy") == 0 && json_object_get(self->keys, other);
}

/* Adds an array under that key, or under the first of KEY#2, KEY#3 and so on that is free. Returns its key. */
static const char *add_entry(writer *self, const char *wanted, const tp_tensor *tensor)
{
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "%s", wanted);
    for (int number = 2; is_taken(self, key); number++)
        snprintf(key, sizeof key, "%.*s#%d", KEY_SIZE - 16, wanted, number);
    put(self, self->keys, key, json_true());
    archive_entry *entry = &self->entries[self->count++];
    *entry = (archive_entry){strdup(key), *tensor};
    self->failed |= !entry->key;
    return entry->key ? entry->key : "";
}

/* A key is a path once the archive is unpacked, so it must not lead out of that folder. */
static void make_safe(char *key)
{
    for (char *c = key; *c; c++) {
        if ((c == key || c[-1] == '/') && strncmp(c, "../", 3) == 0)
            c[0] = c[1] = '_';
        if ((unsigned char)*c < ' ' || *c == 0x7f || *c == '\\' || (c == key && *c == '/'))
            *c = '_';
    }
}

/* Its name, and its job if other panes have that name too. */
static void propose_key(const tp_pane_copy *const *panes, const tp_pane_copy *pane, char key[KEY_SIZE])
{
    int namesakes = 0;
    for (; *panes; panes++)
        namesakes += strcmp((*panes)->name, pane->name) == 0;
    json_t *name = cli_json_string(pane->name);
    int length = snprintf(key, KEY_SIZE, "%s", json_string_length(name) ? json_string_value(name) : "_");
    json_decref(name);
    bool has_rank = pane->flags & TP_PANE_RANK;
    if (namesakes > 1 && (has_rank || pane->pid))
        snprintf(key + length, KEY_SIZE - length, "@%s%d", has_rank ? "rank" : "pid",
                 has_rank ? pane->rank : pane->pid);
    make_safe(key);
}

/* The names that are keys as they are go first, so that no other takes their place. */
static void add_panes_entries(writer *self, const tp_pane_copy *const *panes, const char *keys[TP_MAX_PANES])
{
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; panes[i]; i++) {
            char key[KEY_SIZE];
            if (keys[i] || panes[i]->kind == TP_PANE_EMPTY)
                continue;
            propose_key(panes, panes[i], key);
            if (pass || (strcmp(key, panes[i]->name) == 0 && !is_taken(self, key)))
                keys[i] = add_entry(self, key, &panes[i]->tensor);
        }
}

/* null if there are none. */
static json_t *describe_texts(writer *self, const char *const *texts)
{
    json_t *list = texts ? json_array() : json_null();
    for (; texts && *texts; texts++)
        append(self, list, cli_json_string(*texts));
    return list;
}

static json_t *describe_option(writer *self, const tp_option *option, const tp_option_value *got, const char *pane_key)
{
    char key[KEY_SIZE];
    switch (option->type) {
    case TP_OPTION_SWITCH: return json_true();
    case TP_OPTION_TENSOR:
        snprintf(key, sizeof key, "%s:%s", pane_key, option->name);
        return json_pack("{ss}", "entry", add_entry(self, key, got->value));
    case TP_OPTION_NUMBERS:
        if (got->count == 1)
            return json_real(*got->numbers);
        break;
    case TP_OPTION_INTEGERS:
    case TP_OPTION_TICKS: break;
    case TP_OPTION_TEXTS: return describe_texts(self, got->value);
    default: return cli_json_string(got->value);
    }
    json_t *list = json_array();
    for (int axis = 0; option->type == TP_OPTION_TICKS && axis < TP_MAX_AXES; axis++)
        append(self, list, describe_texts(self, ((const char *const *const *)got->value)[axis]));
    for (size_t i = 0; i < got->count; i++)
        append(self, list,
               option->type == TP_OPTION_NUMBERS ? json_real(got->numbers[i])
                                                 : json_integer(((const int64_t *)got->value)[i]));
    return list;
}

static json_t *describe_pane(writer *self, const tp_pane_copy *pane, const char *key)
{
    json_t *about = json_object(), *options = json_object();
    put(self, about, "name", cli_json_string(pane->name));
    put(self, about, "kind", json_string(RUN_KINDS[pane->kind]));
    if (key)
        put(self, about, "entry", json_string(key));
    if (pane->shown_as)
        put(self, about, "shown_as", json_string(tp_dtype_name(pane->shown_as)));
    if (pane->host)
        put(self, about, "host", cli_json_string(pane->host));
    if (pane->pid)
        put(self, about, "pid", json_integer(pane->pid));
    if (pane->flags & TP_PANE_RANK)
        put(self, about, "rank", json_integer(pane->rank));
    if (pane->problem)
        put(self, about, "problem", cli_json_string(pane->problem));
    const tp_option *option;
    tp_option_value got;
    for (uint32_t i = 0; key && (option = tp_picture_option(i)); i++)
        if (tp_picture_get(pane->picture, option->name, option->type, &got) == TP_OK)
            put(self, options, option->name, describe_option(self, option, &got, key));
    put(self, about, "options", options);
    return about;
}

/* Adds every entry, and returns the text of the first, which is the index. */
static char *add_entries(writer *self, const tp_pane_copy *const *panes)
{
    const char *keys[TP_MAX_PANES] = {0};
    add_entry(self, RUN_INDEX, &(tp_tensor){0});
    add_panes_entries(self, panes, keys);
    json_t *list = json_array();
    for (size_t i = 0; panes[i]; i++)
        append(self, list, describe_pane(self, panes[i], keys[i]));
    json_t *index = json_pack("{siso}", "version", RUN_VERSION, "panes", list);
    char *text = json_dumps(index, JSON_INDENT(1));
    json_decref(index);
    if (text)
        self->entries[0].tensor = tp_tensor_cpu(text, TP_U8, 1, (int64_t[]){(int64_t)strlen(text)});
    return text;
}

bool run_write(void *snapshot, FILE *file)
{
    const tp_pane_copy *const *panes = tp_snapshot_panes(snapshot);
    size_t most = 1;
    for (size_t i = 0; panes[i]; i++)
        most += TP_MAX_PICTURE_OPTIONS;
    writer self = {json_object(), calloc(most, sizeof(archive_entry))};
    char *index = self.entries ? add_entries(&self, panes) : NULL;
    errno = ENOMEM;
    bool written = index && !self.failed && archive_write(file, self.entries, self.count);
    int error = errno;
    for (size_t i = 0; i < self.count; i++)
        free(self.entries[i].key);
    free(self.entries);
    free(index);
    json_decref(self.keys);
    errno = error;
    return written;
}
