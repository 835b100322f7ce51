#include "npz.h"
#include "foreign.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEFLATE_RATIO = 1032 };

bool npz_recognises(const uint8_t *bytes, size_t count)
{
    return count >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "PK\5\6", 4) == 0);
}

/* `room` is the part of the file that no member has claimed yet. */
static bool add_member(zip_t *zip, uint64_t index, uint64_t *room, stored_list *list, npy_error *error)
{
    zip_stat_t member;
    if (zip_stat_index(zip, index, 0, &member) != 0)
        return npy_fail(error, "%s", zip_strerror(zip));
    const char *dot = strrchr(member.name, '.');
    if (!dot || strcmp(dot, ".npy") != 0)
        return true;
    bool deflated = member.comp_method == ZIP_CM_DEFLATE;
    if (!deflated && member.comp_method != ZIP_CM_STORE)
        return npy_fail(error, "%.127s is compressed by a method that NumPy does not use", member.name);
    if (member.comp_size > *room || member.size > member.comp_size * (deflated ? MAX_DEFLATE_RATIO : 1))
        return npy_fail(error, "the file is damaged: %.127s claims %" PRIu64 " bytes, which is more than it holds",
                        member.name, member.size);
    *room -= member.comp_size;
    stored_array *added = &list->arrays[list->count++];
    *added = (stored_array){strndup(member.name, (size_t)(dot - member.name)), index, member.size};
    return added->key || npy_fail(error, "out of memory");
}

bool npz_open(const char *path, uint64_t file_bytes, zip_t **out, stored_list *list, npy_error *error)
{
    int code;
    zip_t *zip = *out = zip_open(path, ZIP_RDONLY, &code);
    if (!zip) {
        zip_error_t why;
        zip_error_init_with_code(&why, code);
        (void)npy_fail(error, "the archive is truncated, damaged or unreadable: %s", zip_error_strerror(&why));
        zip_error_fini(&why);
        return false;
    }
    uint64_t members = (uint64_t)zip_get_num_entries(zip, 0);
    if (!(list->arrays = calloc(members + 1, sizeof *list->arrays)))
        return npy_fail(error, "out of memory");
    for (uint64_t i = 0; i < members; i++)
        if (!add_member(zip, i, &file_bytes, list, error))
            return false;
    if (!list->count && zip_name_locate(zip, "data.pkl", ZIP_FL_NODIR) >= 0)
        return foreign_refuse_torch(path, zip_name_locate(zip, "constants.pkl", ZIP_FL_NODIR) >= 0, error);
    return true;
}

static ssize_t read_bytes(void *member, char *bytes, size_t count)
{
    return zip_fread(member, bytes, count);
}

/* The checksum is checked only by a read at the member's end. */
static bool read_member(zip_file_t *member, uint64_t bytes, bool with_data, tp_tensor *tensor, npy_error *error)
{
    char buffer[1 << 16]; /* glibc reads a cookie's stream through its buffer alone */
    FILE *file = fopencookie(member, "r", (cookie_io_functions_t){.read = read_bytes});
    if (!file)
        return npy_fail(error, "out of memory");
    setvbuf(file, buffer, _IOFBF, with_data ? sizeof buffer : NPY_WRITTEN_HEADER);
    uint8_t prelude[NPY_PRELUDE];
    npy_header header = {0};
    bool good = npy_read_header(file, prelude, fread(prelude, 1, sizeof prelude, file), bytes, &header, error);
    *tensor = header.tensor;
    if (good && with_data)
        good = npy_read_data(file, &header, tensor, error) &&
               (fgetc(file) == EOF || npy_fail(error, "the file is damaged: there is more data than the shape needs"));
    if (ferror(file))
        good = npy_fail(error, "the file is damaged: %s", zip_file_strerror(member));
    fclose(file);
    return good;
}

bool npz_read(zip_t *zip, const stored_array *array, bool with_data, tp_tensor *tensor, npy_error *error)
{
    zip_file_t *member = zip_fopen_index(zip, array->at, 0);
    if (!member)
        return npy_fail(error, "%s", zip_strerror(zip));
    bool good = read_member(member, array->bytes, with_data, tensor, error);
    zip_fclose(member);
    return good;
}
