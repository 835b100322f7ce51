/* Tensors: borrowed views of CUDA or CPU memory. */
#ifndef TENSORPANE_TENSOR_H
#define TENSORPANE_TENSOR_H

#include "base.h"

#define TP_MAX_AXES 8

/* A cudaStream_t or CUstream of any context on the device. NULL is the current context's legacy stream. Work on the CPU
 * ignores the stream and is done when the call returns. Only tp_image_write, tp_image_read and the calls that publish
 * accept a stream that is capturing a graph. */
typedef struct CUstream_st *tp_stream;

typedef enum tp_dtype {
    TP_BOOL = 1,
    TP_I8,
    TP_I16,
    TP_I32,
    TP_I64,
    TP_U8,
    TP_U16,
    TP_U32,
    TP_U64,
    TP_F16,
    TP_BF16,
    TP_F32,
    TP_F64,
    TP_F8_E4M3, /* the "fn" kind: no infinities, largest value 448 */
    TP_F8_E5M2,
    TP_COMPLEX64,
    TP_COMPLEX128,
} tp_dtype;

typedef enum tp_device {
    TP_DEVICE_AUTO = 0, /* when making a context: CUDA if it works here, else the CPU. Not valid in a tensor. */
    TP_DEVICE_CPU,
    TP_DEVICE_CUDA,
} tp_device;

/* What the last axes of a tensor mean. N stands for any number of leading axes. */
typedef enum tp_layout {
    TP_LAYOUT_AUTO = 0,
    TP_LAYOUT_HW,
    TP_LAYOUT_HWC,
    TP_LAYOUT_CHW,
    TP_LAYOUT_NHW,
    TP_LAYOUT_NHWC,
    TP_LAYOUT_NCHW,
    TP_LAYOUT_CDHW, /* a volume with its channels first; only for tp_copy */
} tp_layout;

/* Owns nothing, and will never grow. A tensor is read where it lies, in the order of the stream passed with it, so
 * it may be overwritten or freed on that stream as soon as a call returns. */
typedef struct tp_tensor {
    void *data; /* element [0, 0, ...]; needs no alignment */
    tp_dtype dtype;
    tp_device device;
    int32_t device_index; /* the CUDA ordinal, which is checked; -1: whichever device data is on */
    int32_t ndim;
    int64_t shape[TP_MAX_AXES];
    int64_t strides[TP_MAX_AXES]; /* in elements; negative and zero are fine */
} tp_tensor;

/* Describe contiguous, row-major memory; change the result's strides for anything else. Mistakes are reported by
 * the call that receives the tensor. Any thread; do not block. */
TP_API tp_tensor tp_tensor_cuda(const void *data, tp_dtype dtype, int ndim, const int64_t *shape);
TP_API tp_tensor tp_tensor_cpu(const void *data, tp_dtype dtype, int ndim, const int64_t *shape);

/* Such as "f32" or "bf16"; "unknown" for what is no tp_dtype. Any thread; does not block. */
TP_API const char *tp_dtype_name(tp_dtype dtype);

/* Bytes in one element, or 0 for an unknown type. Any thread; does not block. */
TP_API size_t tp_dtype_size(tp_dtype dtype);

#endif
