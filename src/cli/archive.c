#include "archive.h"
#include "foreign.h"
#include "memory_check.h"
#include "npz.h"
#include "safetensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct cli_archive {
    FILE *file; /* NULL for an .npz */
    zip_t *zip;
    bool is_npy;
    stored_list list;
};

/* The first bytes of a file, and its size, which is UINT64_MAX for a pipe. */
typedef struct file_start {
    uint8_t bytes[NPY_PRELUDE];
    size_t count;
    uint64_t file_bytes;
} file_start;

static bool open_npy(cli_archive *self, const file_start *start, npy_error *error)
{
    stored_array *array = self->list.arrays = calloc(1, sizeof *array);
    if (!array || !(array->key = strdup("")))
        return npy_fail(error, "out of memory");
    self->list.count = 1;
    self->is_npy = true;
    bool good = npy_read_header(self->file, start->bytes, start->count, start->file_bytes, &array->header, error);
    array->bytes = array->header.data_bytes;
    return good;
}

static bool open_safetensors(cli_archive *self, const file_start *start, npy_error *error)
{
    size_t length = 0;
    if (!safetensors_parse_prelude(start->bytes, start->count, start->file_bytes, &length, error))
        return false;
    char *text = malloc(length + 1);
    if (!text)
        return npy_fail(error, "out of memory");
    bool is_read =
        fseeko(self->file, SAFETENSORS_PRELUDE, SEEK_SET) == 0 && fread(text, 1, length, self->file) == length;
    bool good = (is_read || npy_fail_to_read(self->file, "header", error)) &&
                memory_check_json("its header", text, length, error) &&
                safetensors_parse_header(text, length, start->file_bytes, &self->list, error);
    free(text);
    return good;
}

static bool open_npz(cli_archive *self, const char *path, const file_start *start, npy_error *error)
{
    fclose(self->file);
    self->file = NULL;
    return npz_open(path, start->file_bytes, &self->zip, &self->list, error);
}

static bool list_arrays(cli_archive *self, const char *path, npy_error *error)
{
    struct stat about;
    if (!(self->file = fopen(path, "rbe")) || fstat(fileno(self->file), &about) != 0)
        return npy_fail(error, "%s", strerror(errno));
    file_start start = {.file_bytes = S_ISREG(about.st_mode) ? (uint64_t)about.st_size : UINT64_MAX};
    start.count = fread(start.bytes, 1, sizeof start.bytes, self->file);
    bool is_safetensors = safetensors_recognises(start.bytes, start.count);
    bool is_npz = !is_safetensors && npz_recognises(start.bytes, start.count);
    if (!is_safetensors && !is_npz) {
        if (npy_recognises(start.bytes, start.count))
            return open_npy(self, &start, error);
        if (foreign_recognises(path, start.bytes, start.count, error))
            return false;
        const char *dot = strrchr(path, '.'); /* so that a damaged one is told what is wrong with it */
        if (!dot || strcmp(dot, ".safetensors") != 0)
            return npy_fail(error, "this is not an NPY file, nor an .npz or a .safetensors file");
    }
    if (!S_ISREG(about.st_mode))
        return npy_fail(error, "only an NPY file can be read from a pipe; save this to a file first");
    return is_npz ? open_npz(self, path, &start, error) : open_safetensors(self, &start, error);
}

bool archive_open(const char *path, cli_archive **out, npy_error *error)
{
    cli_archive *self = calloc(1, sizeof *self);
    if (!self)
        return npy_fail(error, "out of memory");
    if (!list_arrays(self, path, error) || !(self->list.count || npy_fail(error, "this archive has no array in it"))) {
        archive_close(self);
        return false;
    }
    *out = self;
    return true;
}

void archive_close(cli_archive *self)
{
    if (!self)
        return;
    for (int64_t i = 0; i < self->list.count; i++)
        free(self->list.arrays[i].key);
    free(self->list.arrays);
    if (self->zip)
        zip_discard(self->zip);
    if (self->file)
        fclose(self->file);
    free(self);
}

bool archive_is_npy(const cli_archive *self)
{
    return self->is_npy;
}

int64_t archive_count(const cli_archive *self)
{
    return self->list.count;
}

const char *archive_key(const cli_archive *self, int64_t index)
{
    return self->list.arrays[index].key;
}

int64_t archive_find(const cli_archive *self, const char *key)
{
    int64_t index = self->list.count - 1;
    while (index >= 0 && strcmp(archive_key(self, index), key) != 0)
        index--;
    return index;
}

uint64_t archive_bytes(const cli_archive *self, int64_t index)
{
    return self->list.arrays[index].bytes;
}

static bool read_array(cli_archive *self, int64_t index, bool with_data, tp_tensor *tensor, npy_error *error)
{
    const stored_array *array = &self->list.arrays[index];
    *tensor = array->header.tensor;
    if (*array->unsupported)
        return npy_refuse(error, "%s", array->unsupported);
    if (with_data && !memory_check("the array", array->bytes, MEMORY_COPIES, error))
        return false;
    if (self->zip)
        return npz_read(self->zip, array, with_data, tensor, error);
    if (with_data && !self->is_npy && fseeko(self->file, (off_t)array->at, SEEK_SET) != 0)
        return npy_fail(error, "%s", strerror(errno));
    return !with_data || npy_read_data(self->file, &array->header, tensor, error);
}

bool archive_describe(cli_archive *self, int64_t index, tp_tensor *tensor, npy_error *error)
{
    return read_array(self, index, false, tensor, error);
}

bool archive_load(cli_archive *self, int64_t index, tp_tensor *tensor, npy_error *error)
{
    if (read_array(self, index, true, tensor, error))
        return true;
    free(tensor->data);
    tensor->data = NULL;
    return archive_blame(self, index, error);
}

bool archive_blame(const cli_archive *self, int64_t index, npy_error *error)
{
    npy_error cause = *error;
    if (!self->is_npy)
        snprintf(error->text, sizeof error->text, "%.127s: %.380s", archive_key(self, index), cause.text);
    return false;
}
