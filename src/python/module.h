/* The extension. Tensors, options and handles cross as tuples and integers, and the typed layer gives them meaning. */
#ifndef TP_PYTHON_MODULE_H
#define TP_PYTHON_MODULE_H

#include <Python.h>

#include <tensorpane/tensorpane.h>

/* Between a tp_tensor and (pointer, dtype, device, device index, shape, strides). The first is an "O&" converter. */
int tensor_from_tuple(PyObject *tuple, void *tensor);
PyObject *tensor_to_tuple(const tp_tensor *tensor);

PyObject *take_dlpack(PyObject *module, PyObject *capsule);
PyObject *make_dlpack(PyObject *module, PyObject *arguments);

/* picture.c. The options point into this struct, and into the tuple that they came from. */
enum { LAYER_COUNT = 7 };
typedef struct parsed_picture {
    tp_picture options;
    tp_tensor layers[LAYER_COUNT];
    int64_t index[TP_MAX_STEPPED_AXES];
} parsed_picture;

/* A converter for a zeroed parsed_picture, which must be finished even if this fails. */
int picture_from_tuple(PyObject *tuple, void *result);
void parsed_picture_finish(parsed_picture *picture);

#endif
