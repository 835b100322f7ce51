#include "interop/tensor/tensor.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static const struct {
    const char *name;
    uint8_t size;
} dtypes[] = {
    [0] = {"unknown", 0},
    [TP_BOOL] = {"bool", 1},
    [TP_I8] = {"i8", 1},
    [TP_I16] = {"i16", 2},
    [TP_I32] = {"i32", 4},
    [TP_I64] = {"i64", 8},
    [TP_U8] = {"u8", 1},
    [TP_U16] = {"u16", 2},
    [TP_U32] = {"u32", 4},
    [TP_U64] = {"u64", 8},
    [TP_F16] = {"f16", 2},
    [TP_BF16] = {"bf16", 2},
    [TP_F32] = {"f32", 4},
    [TP_F64] = {"f64", 8},
    [TP_F8_E4M3] = {"f8_e4m3", 1},
    [TP_F8_E5M2] = {"f8_e5m2", 1},
    [TP_COMPLEX64] = {"complex64", 8},
    [TP_COMPLEX128] = {"complex128", 16},
};

size_t tp_dtype_size(tp_dtype dtype)
{
    return (size_t)dtype < TP_COUNT(dtypes) ? dtypes[dtype].size : 0;
}

const char *tp_dtype_name(tp_dtype dtype)
{
    return dtypes[tp_dtype_size(dtype) ? dtype : 0].name;
}

bool tp_dtype_is_integer(tp_dtype dtype)
{
    return dtype >= TP_I8 && dtype <= TP_U64;
}

static tp_tensor contiguous(const void *data, tp_device device, tp_dtype dtype, int ndim, const int64_t *shape)
{
    tp_tensor tensor = {.data = (void *)data, .dtype = dtype, .device = device, .device_index = -1, .ndim = ndim};
    if (ndim < 0 || ndim > TP_MAX_AXES || !shape)
        return tensor;
    uint64_t stride = 1; /* unsigned, since a shape that overflows is only refused later */
    for (int axis = ndim - 1; axis >= 0; axis--) {
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = (int64_t)stride;
        stride *= (uint64_t)shape[axis];
    }
    return tensor;
}

tp_tensor tp_tensor_cuda(const void *data, tp_dtype dtype, int ndim, const int64_t *shape)
{
    return contiguous(data, TP_DEVICE_CUDA, dtype, ndim, shape);
}

tp_tensor tp_tensor_cpu(const void *data, tp_dtype dtype, int ndim, const int64_t *shape)
{
    return contiguous(data, TP_DEVICE_CPU, dtype, ndim, shape);
}

tp_shape_text tp_shape_format(const tp_tensor *tensor)
{
    tp_shape_text shape = {"["};
    size_t used = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64, axis ? ", " : "",
                                 tensor->shape[axis]);
    shape.text[used] = ']';
    return shape;
}

tp_status tp_tensor_check_shape(const tp_tensor *tensor)
{
    if (!tensor)
        return tp_fail(TP_ERROR_INVALID, "the tensor is NULL");
    int64_t bytes = (int64_t)tp_dtype_size(tensor->dtype);
    if (!bytes)
        return tp_fail(TP_ERROR_INVALID, "the tensor's dtype is %d, which is no tp_dtype", (int)tensor->dtype);
    if (tensor->ndim < 0 || tensor->ndim > TP_MAX_AXES)
        return tp_fail(tensor->ndim < 0 ? TP_ERROR_INVALID : TP_ERROR_LIMIT,
                       "the tensor has %d axes; 0 to %d are allowed", tensor->ndim, TP_MAX_AXES);
    for (int axis = 0; axis < tensor->ndim; axis++)
        if (tensor->shape[axis] < 1)
            return tp_fail(TP_ERROR_INVALID, "the tensor %s: its shape is %s",
                           tensor->shape[axis] ? "has a negative size" : "is empty", tp_shape_format(tensor).text);
    for (int axis = 0; axis < tensor->ndim; axis++)
        if (__builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
            return tp_fail(TP_ERROR_LIMIT, "the tensor is too large: the shape %s overflows 64 bits",
                           tp_shape_format(tensor).text);
    return TP_OK;
}

tp_status tp_tensor_check_device(const tp_tensor *tensor)
{
    if (tensor->device != TP_DEVICE_CPU && tensor->device != TP_DEVICE_CUDA)
        return tp_fail(TP_ERROR_INVALID, "the tensor's device is %d; it must be TP_DEVICE_CPU or TP_DEVICE_CUDA",
                       (int)tensor->device);
    if (tensor->device == TP_DEVICE_CUDA && tensor->device_index < -1)
        return tp_fail(TP_ERROR_DEVICE, "there is no CUDA device %d", tensor->device_index);
    return TP_OK;
}

tp_status tp_tensor_check(const tp_tensor *tensor, tp_span *span)
{
    TP_TRY(tp_tensor_check_shape(tensor));
    TP_TRY(tp_tensor_check_device(tensor));
    if (!tensor->data)
        return tp_fail(TP_ERROR_INVALID, "the tensor's data pointer is NULL");

    int64_t size = (int64_t)tp_dtype_size(tensor->dtype);
    int64_t first = (int64_t)(intptr_t)tensor->data, last;
    bool overflow = __builtin_add_overflow(first, size - 1, &last);
    for (int axis = 0; axis < tensor->ndim && !overflow; axis++) {
        int64_t offset;
        int64_t *end = tensor->strides[axis] < 0 ? &first : &last;
        overflow = __builtin_mul_overflow(tensor->strides[axis], (tensor->shape[axis] - 1) * size, &offset) ||
                   __builtin_add_overflow(*end, offset, end);
    }
    if (overflow || first <= 0)
        return tp_fail(TP_ERROR_INVALID, "the tensor's strides reach outside the address space; they count elements");
    span->first = (const char *)(intptr_t)first;
    span->last = (const char *)(intptr_t)last;
    return TP_OK;
}

bool tp_span_is_unreadable(tp_span span)
{
    char bytes[2];
    struct iovec into = {bytes, sizeof bytes}, ends[] = {{(void *)span.first, 1}, {(void *)span.last, 1}};
    ssize_t count = process_vm_readv(getpid(), &into, 1, ends, TP_COUNT(ends), 0);
    return count == 1 || (count < 0 && errno == EFAULT);
}

/* size is a constant at most calls, which turns the memcpy into one move. */
static inline void move_each(char *to, int64_t to_step, const char *from, int64_t from_step, uint32_t count,
                             size_t size)
{
    for (uint32_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

void tp_move_elements(char *to, int64_t to_step, const char *from, int64_t from_step, uint32_t count, uint32_t size)
{
    switch (to_step == size && from_step == size ? 0 : size) {
    case 0: memcpy(to, from, (size_t)count * size); break;
    case 1: move_each(to, to_step, from, from_step, count, 1); break;
    case 2: move_each(to, to_step, from, from_step, count, 2); break;
    case 4: move_each(to, to_step, from, from_step, count, 4); break;
    case 8: move_each(to, to_step, from, from_step, count, 8); break;
    default: move_each(to, to_step, from, from_step, count, size);
    }
}
