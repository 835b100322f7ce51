/* NumPy's .npy files. It reads versions 1 to 3, either byte order, and C or Fortran order. */
#pragma once

#include <stdio.h>
#include <tensorpane/tensor.h>

enum {
    NPY_PRELUDE = 12,        /* enough to hold the magic, the version and the header's length */
    NPY_MAX_HEADER = 65536,  /* far more than 8 axes need */
    NPY_WRITTEN_HEADER = 256 /* with its prelude; room for 8 axes, and aligned as NumPy wants */
};

typedef struct npy_error {
    char text[512];
    bool is_unsupported; /* the array is sound, and of a kind that cannot be shown */
} npy_error;

/* Sets the text, and evaluates to false. */
#define npy_fail(error, ...)                                                                                           \
    (snprintf((error)->text, sizeof(error)->text, __VA_ARGS__), (error)->is_unsupported = false)

/* The same for an array that is sound. */
#define npy_refuse(error, ...) ((void)npy_fail(error, __VA_ARGS__), (error)->is_unsupported = true, false)

typedef struct npy_header {
    tp_tensor tensor;    /* with no data, and of the type that the elements will have once they are read */
    uint32_t part_bytes; /* in the file, of an element or of half a complex one */
    uint32_t parts;      /* in an element */
    bool big_endian;
    uint64_t data_bytes; /* in the file */
} npy_header;

/* Whether a file starts as an NPY file does, for as far as it goes. */
bool npy_recognises(const uint8_t *bytes, size_t count);

/* From the first bytes of a file, finds where its header starts and ends. */
bool npy_parse_prelude(const uint8_t *bytes, size_t count, size_t *start, size_t *end, npy_error *error);

/* Parses the header, a Python dictionary. text needs no terminator. */
bool npy_parse_header(const char *text, size_t length, npy_header *header, npy_error *error);

/* Sets the strides and data_bytes, from the shape and the size of an element. */
bool npy_lay_out(npy_header *header, bool fortran, npy_error *error);

/* NumPy's code for a type, such as "f4"; NULL if it has none. */
const char *npy_code_of(tp_dtype dtype);

/* Reads the rest of the header from a stream whose first `count` bytes, up to NPY_PRELUDE, have been read. The stream
 * has file_bytes in all, or UINT64_MAX if that is unknown. */
bool npy_read_header(FILE *file, const uint8_t *prelude, size_t count, uint64_t file_bytes, npy_header *header,
                     npy_error *error);

/* Reads the elements into a CPU tensor, whose data the caller frees even after a failure. */
bool npy_read_data(FILE *file, const npy_header *header, tp_tensor *tensor, npy_error *error);

/* Sets the error after a short read in that part of a file, and returns false. */
bool npy_fail_to_read(FILE *file, const char *where, npy_error *error);

/* Writes a contiguous CPU tensor, of a type that NumPy has. */
bool npy_write(FILE *file, const tp_tensor *tensor);

/* What npy_write puts before the data. Returns the size of the data. */
size_t npy_format_header(const tp_tensor *tensor, char header[NPY_WRITTEN_HEADER]);
