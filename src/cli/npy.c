/* Loading an NPY file. It is read, not mapped: a mapped file that is rewritten meanwhile raises SIGBUS. */
#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(sizeof(long double) == 16, "NumPy's float128 is this machine's long double");

static bool short_read(FILE *file, const char *where, npy_error *error)
{
    return ferror(file) ? npy_fail(error, "%s", strerror(errno))
                        : npy_fail(error, "the file is truncated: it ends inside its %s", where);
}

static bool read_header(FILE *file, npy_header *header, size_t *end, npy_error *error)
{
    static _Thread_local uint8_t bytes[NPY_PRELUDE + NPY_MAX_HEADER];
    size_t start, count = fread(bytes, 1, NPY_PRELUDE, file);
    if (ferror(file))
        return short_read(file, "header", error);
    if (!npy_parse_prelude(bytes, count, &start, end, error))
        return false;
    if (fread(bytes + count, 1, *end - count, file) != *end - count)
        return short_read(file, "header", error);
    return npy_parse_header((const char *)bytes + start, *end - start, header, error);
}

static void swap_bytes(uint8_t *data, uint64_t bytes, uint32_t size)
{
    for (uint8_t *part = data; part < data + bytes; part += size)
        for (uint32_t low = 0, high = size - 1; low < high; low++, high--) {
            uint8_t byte = part[low];
            part[low] = part[high];
            part[high] = byte;
        }
}

/* Narrows each float of a type that the library lacks, in place: longdouble to f64, and complex128 to complex64. */
static void narrow(uint8_t *data, uint64_t bytes, uint32_t size, size_t narrow_size)
{
    for (uint64_t i = 0; i < bytes / size; i++) {
        union {
            float f32;
            double f64;
            long double f128;
        } part;
        memcpy(&part, data + i * size, size);
        part.f64 = size == sizeof(double) ? part.f64 : (double)part.f128;
        if (narrow_size == sizeof(float))
            part.f32 = (float)part.f64;
        memcpy(data + i * narrow_size, &part, narrow_size);
    }
}

static bool read_array(FILE *file, tp_tensor *tensor, npy_error *error)
{
    npy_header header = {0};
    size_t start = 0;
    struct stat about;
    if (!read_header(file, &header, &start, error))
        return false;
    if (fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode) &&
        start + header.data_bytes > (uint64_t)about.st_size)
        return npy_fail(error,
                        "the file is truncated, or its shape is wrong: the shape needs %" PRIu64
                        " bytes of data, and there are %" PRId64,
                        header.data_bytes, about.st_size - (int64_t)start);
    *tensor = header.tensor;
    if (!(tensor->data = malloc(header.data_bytes)))
        return npy_fail(error, "out of memory: the array needs %" PRIu64 " bytes", header.data_bytes);
    if (fread(tensor->data, 1, header.data_bytes, file) != header.data_bytes)
        return short_read(file, "data", error);
    if (header.big_endian)
        swap_bytes(tensor->data, header.data_bytes, header.part_bytes);
    if ((size_t)header.part_bytes * header.parts > tp_dtype_size(tensor->dtype))
        narrow(tensor->data, header.data_bytes, header.part_bytes, tp_dtype_size(tensor->dtype) / header.parts);
    return true;
}

bool npy_load(const char *path, tp_tensor *tensor, npy_error *error)
{
    *tensor = (tp_tensor){0};
    FILE *file = fopen(path, "rbe");
    if (!file)
        return npy_fail(error, "%s", strerror(errno));
    bool loaded = read_array(file, tensor, error);
    fclose(file);
    if (!loaded) {
        free(tensor->data);
        tensor->data = NULL;
    }
    return loaded;
}
