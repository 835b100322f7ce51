#include "safetensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

bool safetensors_recognises(const uint8_t *bytes, size_t count)
{
    return count > SAFETENSORS_PRELUDE && memcmp(bytes + 4, "\0\0\0\0{", 5) == 0;
}

bool safetensors_parse_prelude(const uint8_t *bytes, size_t count, uint64_t file_bytes, size_t *length,
                               npy_error *error)
{
    if (count < SAFETENSORS_PRELUDE || file_bytes < SAFETENSORS_PRELUDE)
        return npy_fail(error, "the file is truncated: it ends inside its header");
    *length = 0;
    for (size_t i = SAFETENSORS_PRELUDE; i-- > 0;)
        *length = *length << 8 | bytes[i];
    if (*length > file_bytes - SAFETENSORS_PRELUDE)
        return npy_fail(error, "the file is truncated or damaged: its header claims %zu bytes, more than it holds",
                        *length);
    return *length <= SAFETENSORS_MAX_HEADER ||
           npy_fail(error, "the header is %zu bytes long; the limit is %d", *length, SAFETENSORS_MAX_HEADER);
}

/* 0 for a type that the library lacks. */
static tp_dtype dtype_of(const char *name)
{
    static const char *const names[] = {
        [TP_BOOL] = "BOOL", [TP_I8] = "I8",           [TP_I16] = "I16",         [TP_I32] = "I32",
        [TP_I64] = "I64",   [TP_U8] = "U8",           [TP_U16] = "U16",         [TP_U32] = "U32",
        [TP_U64] = "U64",   [TP_F16] = "F16",         [TP_BF16] = "BF16",       [TP_F32] = "F32",
        [TP_F64] = "F64",   [TP_F8_E4M3] = "F8_E4M3", [TP_F8_E5M2] = "F8_E5M2", [TP_COMPLEX64] = "C64",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return (tp_dtype)i;
    return 0;
}

static bool are_sizes(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_integer(json_array_get(list, i)) || json_integer_value(json_array_get(list, i)) < 0)
            return false;
    return json_is_array(list);
}

static bool lay_out_array(stored_array *array, tp_dtype dtype, const json_t *shape, npy_error *error)
{
    npy_header *header = &array->header;
    *header = (npy_header){.tensor = {NULL, dtype, TP_DEVICE_CPU, -1, (int32_t)json_array_size(shape)},
                           .part_bytes = (uint32_t)tp_dtype_size(dtype),
                           .parts = 1};
    for (int axis = 0; axis < header->tensor.ndim; axis++)
        header->tensor.shape[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
    if (!npy_lay_out(header, false, error))
        return npy_fail(error, "%.127s: the shape overflows 64 bits", array->key);
    return header->data_bytes == array->bytes ||
           npy_fail(error, "the file is damaged: the shape of %.127s needs %" PRIu64 " bytes, and it has %" PRIu64,
                    array->key, header->data_bytes, array->bytes);
}

/* Offsets count from `start`, where the header ends. */
static bool parse_array(stored_array *array, const json_t *about, uint64_t start, uint64_t file_bytes, npy_error *error)
{
    const char *type = json_string_value(json_object_get(about, "dtype"));
    const json_t *shape = json_object_get(about, "shape"), *offsets = json_object_get(about, "data_offsets");
    uint64_t begin = (uint64_t)json_integer_value(json_array_get(offsets, 0)),
             end = (uint64_t)json_integer_value(json_array_get(offsets, 1));
    if (!type || !are_sizes(shape) || !are_sizes(offsets) || json_array_size(offsets) != 2 || begin > end)
        return npy_fail(error, "the header is malformed: expected a dtype, a shape and two data_offsets for %.127s",
                        array->key);
    if (end > file_bytes - start)
        return npy_fail(error,
                        "the file is truncated or damaged: %.127s ends %" PRIu64 " bytes into the data, which is more "
                        "than it holds",
                        array->key, end);
    array->at = start + begin;
    array->bytes = end - begin;
    if (!dtype_of(type))
        snprintf(array->unsupported, sizeof array->unsupported, "tensorpane has no type %.24s", type);
    else if (json_array_size(shape) > TP_MAX_AXES)
        snprintf(array->unsupported, sizeof array->unsupported, "the array has more than %d axes", TP_MAX_AXES);
    return *array->unsupported || lay_out_array(array, dtype_of(type), shape, error);
}

static bool parse_arrays(json_t *header, uint64_t start, uint64_t file_bytes, stored_list *list, npy_error *error)
{
    if (!(list->arrays = calloc(json_object_size(header) + 1, sizeof *list->arrays)))
        return npy_fail(error, "out of memory");
    const char *key;
    json_t *about;
    json_object_foreach(header, key, about)
    {
        if (strcmp(key, "__metadata__") == 0)
            continue;
        stored_array *array = &list->arrays[list->count++];
        if (!(array->key = strdup(key)))
            return npy_fail(error, "out of memory");
        if (!parse_array(array, about, start, file_bytes, error))
            return false;
    }
    return true;
}

static int by_offset(const void *one, const void *other)
{
    const stored_array *a = one, *b = other;
    return (a->at > b->at) - (a->at < b->at);
}

static int by_key(const void *one, const void *other)
{
    return strverscmp(((const stored_array *)one)->key, ((const stored_array *)other)->key);
}

static bool check_apart(stored_list *list, npy_error *error)
{
    qsort(list->arrays, (size_t)list->count, sizeof *list->arrays, by_offset);
    const stored_array *last = NULL;
    for (const stored_array *array = list->arrays; array < list->arrays + list->count; array++) {
        if (!array->bytes)
            continue;
        if (last && array->at < last->at + last->bytes)
            return npy_fail(error, "the file is damaged: %.127s and %.127s claim the same bytes", last->key,
                            array->key);
        last = array;
    }
    return true;
}

bool safetensors_parse_header(const char *text, size_t length, uint64_t file_bytes, stored_list *list, npy_error *error)
{
    json_error_t why;
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &why);
    bool good = json_is_object(header)
                    ? parse_arrays(header, SAFETENSORS_PRELUDE + length, file_bytes, list, error)
                    : npy_fail(error, "the header is malformed: %s", header ? "expected an object" : why.text);
    json_decref(header);
    if (!good || !check_apart(list, error))
        return false;
    qsort(list->arrays, (size_t)list->count, sizeof *list->arrays, by_key);
    return true;
}
