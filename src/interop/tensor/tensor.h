/* Checking tensors, and naming their axes. Nothing in this folder touches a device. */
#pragma once

#include "interop/base/base.h"

#include <tensorpane/tensor.h>

bool tp_dtype_is_integer(tp_dtype dtype); /* bool is not */

static inline bool tp_dtype_is_float(tp_dtype dtype)
{
    return dtype >= TP_F16; /* complex ones too */
}

static inline bool tp_dtype_is_complex(tp_dtype dtype)
{
    return dtype == TP_COMPLEX64 || dtype == TP_COMPLEX128;
}

/* The shape as "[3, 4]", for messages. */
typedef struct tp_shape_text {
    char text[TP_MAX_AXES * 22 + 3];
} tp_shape_text;
tp_shape_text tp_shape_format(const tp_tensor *tensor);

/* Checks the type and the shape, and neither strides nor data. */
tp_status tp_tensor_check_shape(const tp_tensor *tensor);

tp_status tp_tensor_check_device(const tp_tensor *tensor);

/* The addresses of a tensor's lowest and highest bytes. */
typedef struct tp_span {
    const char *first, *last;
} tp_span;

/* Checks all that can be checked without a device. After it, no element's byte offset overflows. */
tp_status tp_tensor_check(const tp_tensor *tensor, tp_span *span);

/* Whether the CPU would fault on the span's first or last byte, as with a CUDA pointer or a wild stride. It probes with
 * process_vm_readv, and returns false in a sandbox that forbids that call. */
bool tp_span_is_unreadable(tp_span span);

/* Copies `count` elements of that size in host memory. The steps are in bytes. */
void tp_move_elements(char *to, int64_t to_step, const char *from, int64_t from_step, uint32_t count, uint32_t size);

/* The index of each named axis, or -1 if the tensor lacks it. Every other axis is part of the batch. */
typedef struct tp_axes {
    int y, x, channel;
} tp_axes;

/* The axes that a layout other than AUTO names. */
tp_status tp_axes_from_layout(const tp_tensor *tensor, tp_layout layout, tp_axes *axes);

/* Resolves TP_LAYOUT_AUTO for a copy to or from an image with that many channels. */
tp_status tp_layout_for_image(const tp_tensor *tensor, uint32_t channels, bool volume, tp_layout *layout);

static inline int64_t tp_axis_size(const tp_tensor *tensor, int axis)
{
    return axis < 0 ? 1 : tensor->shape[axis];
}

/* The product of the batch axes. */
int64_t tp_axes_batch(const tp_tensor *tensor, tp_axes axes);
