/* libFuzzer target: the start of an NPY file is refused with a sentence, or describes exactly its data. */
#include "cli/npy.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    npy_error error = {""};
    npy_header header;
    size_t start, end;
    bool good = npy_parse_prelude(bytes, count < NPY_PRELUDE ? count : NPY_PRELUDE, &start, &end, &error);
    assert(!good || (start < end && end >= NPY_PRELUDE && end <= NPY_PRELUDE + NPY_MAX_HEADER));
    /* The header is what the input has left, whatever its length says, so that ASan sees any read past its end. */
    if (!good || !npy_parse_header((const char *)bytes + start, count - start, &header, &error)) {
        assert(*error.text);
        return 0;
    }
    if (!header.data_bytes)
        return 0;
    int64_t last = 0;
    for (int axis = 0; axis < header.tensor.ndim; axis++) {
        assert(header.tensor.shape[axis] > 0 && header.tensor.strides[axis] > 0);
        last += (header.tensor.shape[axis] - 1) * header.tensor.strides[axis];
    }
    int64_t element = (int64_t)header.part_bytes * header.parts;
    assert((last + 1) * element == (int64_t)header.data_bytes);
    assert(tp_dtype_size(header.tensor.dtype) && (int64_t)tp_dtype_size(header.tensor.dtype) <= element);
    return 0;
}
