/* The start of an NPY file. Nothing here reads a file or allocates. */
#include "npy.h"

#include <ctype.h>
#include <string.h>

bool npy_recognises(const uint8_t *bytes, size_t count)
{
    static const char magic[] = "\x93NUMPY";
    return memcmp(bytes, magic, count < strlen(magic) ? count : strlen(magic)) == 0;
}

bool npy_parse_prelude(const uint8_t *bytes, size_t count, size_t *start, size_t *end, npy_error *error)
{
    if (count == 0)
        return npy_fail(error, "the file is empty");
    if (!npy_recognises(bytes, count))
        return npy_fail(error, "this is not an NPY file");
    if (count < NPY_PRELUDE)
        return npy_fail(error, "the file is truncated: it ends inside its header");
    if (bytes[6] < 1 || bytes[6] > 3 || bytes[7] != 0)
        return npy_fail(error, "the NPY version is %d.%d; 1.0, 2.0 and 3.0 are known", bytes[6], bytes[7]);
    *start = bytes[6] == 1 ? 10 : 12;
    size_t length = 0;
    for (size_t i = *start; i-- > 8;)
        length = length << 8 | bytes[i];
    if (length > NPY_MAX_HEADER)
        return npy_fail(error, "the header is %zu bytes long; the limit is %d", length, NPY_MAX_HEADER);
    *end = *start + length;
    return *end > NPY_PRELUDE || npy_fail(error, "the header is malformed: it is too short to describe an array");
}

typedef struct scanner {
    const char *at, *end;
} scanner;

typedef struct word {
    char text[24];
} word;

static char peek(scanner *s)
{
    while (s->at < s->end && isspace((unsigned char)*s->at))
        s->at++;
    return s->at < s->end ? *s->at : '\0';
}

static bool accept(scanner *s, const char *token)
{
    size_t length = strlen(token);
    if (!peek(s) || (size_t)(s->end - s->at) < length || memcmp(s->at, token, length) != 0)
        return false;
    s->at += length;
    return true;
}

/* A short, printable string in quotes, which Python 2 may have marked with u. */
static bool scan_string(scanner *s, word *string)
{
    accept(s, "u");
    char quote = peek(s);
    if (!accept(s, "'") && !accept(s, "\""))
        return false;
    *string = (word){""};
    for (size_t i = 0; i < sizeof string->text && s->at < s->end && isprint((unsigned char)*s->at); i++) {
        if (*s->at++ == quote)
            return true;
        string->text[i] = s->at[-1];
    }
    return false;
}

static bool malformed(npy_error *error, const char *expected)
{
    return npy_fail(error, "the header is malformed: expected %s", expected);
}

static bool scan_shape(scanner *s, tp_tensor *tensor, npy_error *error)
{
    if (!accept(s, "("))
        return malformed(error, "a tuple as the shape");
    for (tensor->ndim = 0; !accept(s, ")"); tensor->ndim++) {
        if (!isdigit((unsigned char)peek(s)))
            return malformed(error, "sizes that are whole numbers, and not negative, in the shape");
        if (tensor->ndim == TP_MAX_AXES)
            return npy_refuse(error, "the array has more than %d axes", TP_MAX_AXES);
        int64_t *size = &tensor->shape[tensor->ndim];
        for (*size = 0; s->at < s->end && isdigit((unsigned char)*s->at); s->at++)
            if (__builtin_mul_overflow(*size, 10, size) || __builtin_add_overflow(*size, *s->at - '0', size))
                return npy_fail(error, "the shape overflows 64 bits");
        accept(s, "L"); /* Python 2 */
        if (!accept(s, ",") && peek(s) != ')')
            return malformed(error, "a comma in the shape");
    }
    return true;
}

static bool refuse_dtype(const char *descr, char kind, npy_error *error)
{
    switch (kind) {
    case 'O': return npy_refuse(error, "this is an object array, which is a pickle; only numbers can be shown");
    case 'S':
    case 'a':
    case 'U': return npy_refuse(error, "this is a string array (%s); only numbers can be shown", descr);
    case 'M':
    case 'm': return npy_refuse(error, "this is an array of dates or durations (%s); only numbers can be shown", descr);
    case 'V':
        return npy_refuse(error,
                          "the elements are raw bytes (%s), as NumPy saves bfloat16 and float8; save them as "
                          "float32",
                          descr);
    default: return npy_refuse(error, "the dtype %s is unknown", descr);
    }
}

static const struct {
    const char *code;
    tp_dtype dtype;
    uint32_t part_bytes;
} types[] = {
    {"b1", TP_BOOL, 1},         {"?", TP_BOOL, 1},   {"i1", TP_I8, 1},        {"i2", TP_I16, 2},
    {"i4", TP_I32, 4},          {"i8", TP_I64, 8},   {"u1", TP_U8, 1},        {"u2", TP_U16, 2},
    {"u4", TP_U32, 4},          {"u8", TP_U64, 8},   {"f2", TP_F16, 2},       {"f4", TP_F32, 4},
    {"f8", TP_F64, 8},          {"f16", TP_F64, 16}, {"c8", TP_COMPLEX64, 4}, {"c16", TP_COMPLEX128, 8},
    {"c32", TP_COMPLEX128, 16},
};

const char *npy_code_of(tp_dtype dtype)
{
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (types[i].dtype == dtype)
            return types[i].code;
    return NULL;
}

static bool scan_dtype(scanner *s, npy_header *header, npy_error *error)
{
    word descr;
    if (peek(s) == '[' || peek(s) == '(' || peek(s) == '{')
        return npy_refuse(error, "this is a structured array; save one of its fields");
    if (!scan_string(s, &descr))
        return malformed(error, "a dtype as descr");
    const char *code = descr.text + (descr.text[0] && strchr("<>|=", descr.text[0]));
    header->big_endian = descr.text[0] == '>';
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strcmp(code, types[i].code) == 0) {
            header->tensor.dtype = types[i].dtype;
            header->part_bytes = types[i].part_bytes;
            header->parts = *code == 'c' ? 2 : 1;
            return true;
        }
    return refuse_dtype(descr.text, *code, error);
}

bool npy_lay_out(npy_header *header, bool fortran, npy_error *error)
{
    tp_tensor *tensor = &header->tensor;
    int64_t element = (int64_t)header->part_bytes * header->parts, bytes = element;
    for (int i = 0; i < tensor->ndim; i++) {
        int axis = fortran ? i : tensor->ndim - 1 - i;
        tensor->strides[axis] = bytes / element;
        if (__builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
            return npy_fail(error, "the shape overflows 64 bits");
    }
    header->data_bytes = (uint64_t)bytes;
    return true;
}

bool npy_parse_header(const char *text, size_t length, npy_header *header, npy_error *error)
{
    *header = (npy_header){.tensor = {.device = TP_DEVICE_CPU, .device_index = -1, .ndim = -1}};
    scanner s = {text, text + length};
    int fortran = -1;
    if (!accept(&s, "{"))
        return malformed(error, "a dictionary");
    while (!accept(&s, "}")) {
        word key;
        if (!scan_string(&s, &key) || !accept(&s, ":"))
            return malformed(error, "a key");
        bool good;
        if (strcmp(key.text, "descr") == 0) {
            good = scan_dtype(&s, header, error);
        } else if (strcmp(key.text, "shape") == 0) {
            good = scan_shape(&s, &header->tensor, error);
        } else if (strcmp(key.text, "fortran_order") == 0) {
            fortran = accept(&s, "True");
            good = fortran || accept(&s, "False") || malformed(error, "True or False as fortran_order");
        } else {
            good = npy_fail(error, "the header is malformed: it has the unknown key \"%s\"", key.text);
        }
        if (!good || !(accept(&s, ",") || peek(&s) == '}' || malformed(error, "a comma")))
            return false;
    }
    if (!header->parts || header->tensor.ndim < 0 || fortran < 0)
        return malformed(error, "all of descr, fortran_order and shape");
    if (peek(&s) || s.at != s.end)
        return malformed(error, "only spaces after the dictionary");
    return npy_lay_out(header, fortran, error);
}
