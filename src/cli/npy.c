/* Loading and writing an NPY file. It is read, not mapped: a mapped file that is rewritten meanwhile raises SIGBUS. */
#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(long double) == 16, "NumPy's float128 is this machine's long double");

bool npy_fail_to_read(FILE *file, const char *where, npy_error *error)
{
    return ferror(file) ? npy_fail(error, "%s", strerror(errno))
                        : npy_fail(error, "the file is truncated: it ends inside its %s", where);
}

bool npy_read_header(FILE *file, const uint8_t *prelude, size_t count, uint64_t file_bytes, npy_header *header,
                     npy_error *error)
{
    static _Thread_local uint8_t bytes[NPY_PRELUDE + NPY_MAX_HEADER];
    size_t start, end;
    if (ferror(file))
        return npy_fail_to_read(file, "header", error);
    if (!npy_parse_prelude(prelude, count, &start, &end, error))
        return false;
    memcpy(bytes, prelude, count);
    if (fread(bytes + count, 1, end - count, file) != end - count)
        return npy_fail_to_read(file, "header", error);
    if (!npy_parse_header((const char *)bytes + start, end - start, header, error))
        return false;
    return end + header->data_bytes <= file_bytes ||
           npy_fail(error,
                    "the file is truncated, or its shape is wrong: the shape needs %" PRIu64
                    " bytes of data, and there are %" PRId64,
                    header->data_bytes, (int64_t)(file_bytes - end));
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

/* The library has no long double, so each part becomes a double, in place. */
static void narrow(char *data, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        long double part;
        memcpy(&part, data + i * sizeof part, sizeof part);
        memcpy(data + i * sizeof(double), &(double){(double)part}, sizeof(double));
    }
}

bool npy_read_data(FILE *file, const npy_header *header, tp_tensor *tensor, npy_error *error)
{
    *tensor = header->tensor;
    if (!(tensor->data = malloc(header->data_bytes + 1)))
        return npy_fail(error, "out of memory: the array needs %" PRIu64 " bytes", header->data_bytes);
    if (fread(tensor->data, 1, header->data_bytes, file) != header->data_bytes)
        return npy_fail_to_read(file, "data", error);
    if (header->big_endian)
        swap_bytes(tensor->data, header->data_bytes, header->part_bytes);
    if (header->part_bytes == sizeof(long double))
        narrow(tensor->data, header->data_bytes / header->part_bytes);
    return true;
}

size_t npy_format_header(const tp_tensor *tensor, char header[NPY_WRITTEN_HEADER])
{
    enum { PRELUDE = 10 };
    size_t bytes = tp_dtype_size(tensor->dtype);
    char *end = header + NPY_WRITTEN_HEADER, *at = header + PRELUDE;
    memcpy(header, (uint8_t[PRELUDE]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_WRITTEN_HEADER - PRELUDE}, PRELUDE);
    at += snprintf(at, end - at, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", bytes == 1 ? '|' : '<',
                   npy_code_of(tensor->dtype));
    for (int axis = 0; axis < tensor->ndim; axis++) {
        at += snprintf(at, end - at, "%" PRId64 ", ", tensor->shape[axis]);
        bytes *= (size_t)tensor->shape[axis];
    }
    snprintf(at, end - at, "%-*s", (int)(end - at - 1), ")}");
    end[-1] = '\n';
    return bytes;
}

bool npy_write(FILE *file, const tp_tensor *tensor)
{
    char header[NPY_WRITTEN_HEADER];
    size_t bytes = npy_format_header(tensor, header);
    return fwrite(header, sizeof header, 1, file) == 1 && fwrite(tensor->data, 1, bytes, file) == bytes;
}
