/* libFuzzer target: a .safetensors file is refused with a sentence, or its arrays lie within it and apart. */
#include "cli/safetensors.h"

#include <assert.h>
#include <stdlib.h>

static void check(const stored_array *array, uint64_t start, uint64_t file_bytes)
{
    const tp_tensor *tensor = &array->header.tensor;
    assert(array->at >= start && array->at <= file_bytes && array->bytes <= file_bytes - array->at);
    if (*array->unsupported)
        return;
    assert(array->header.data_bytes == array->bytes && tp_dtype_size(tensor->dtype));
    assert(tensor->ndim >= 0 && tensor->ndim <= TP_MAX_AXES);
    int64_t last = 0;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        assert(tensor->shape[axis] >= 0);
        if (!tensor->shape[axis]) {
            assert(!array->bytes);
            return;
        }
    }
    for (int axis = 0; axis < tensor->ndim; axis++)
        last += (tensor->shape[axis] - 1) * tensor->strides[axis];
    assert((uint64_t)(last + 1) * tp_dtype_size(tensor->dtype) == array->bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    enum { DATA_BYTES = 64 };
    npy_error error = {""};
    stored_list list = {0};
    size_t length;
    safetensors_recognises(bytes, count);
    if (safetensors_parse_prelude(bytes, count, count, &length, &error))
        assert(SAFETENSORS_PRELUDE + length <= count);
    if (count < SAFETENSORS_PRELUDE)
        return 0;
    /* The header is what the input has left, whatever its length says, so that ASan sees any read past its end. */
    *error.text = '\0';
    bool good = safetensors_parse_header((const char *)bytes + SAFETENSORS_PRELUDE, count - SAFETENSORS_PRELUDE,
                                         count + DATA_BYTES, &list, &error);
    assert(good || *error.text);
    for (const stored_array *a = list.arrays; good && a < list.arrays + list.count; a++) {
        check(a, count, count + DATA_BYTES);
        for (const stored_array *b = list.arrays; b < a; b++)
            assert(!a->bytes || !b->bytes || a->at + a->bytes <= b->at || b->at + b->bytes <= a->at);
    }
    for (int64_t i = 0; i < list.count; i++)
        free(list.arrays[i].key);
    free(list.arrays);
    return 0;
}
