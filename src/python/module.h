/* The extension. Tensors, options and handles cross as tuples and integers, and the typed layer gives them meaning. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <tensorpane/tensorpane.h>

/* Between a tp_tensor and (pointer, dtype, device, device index, shape, strides). The first is an "O&" converter. */
int tensor_from_tuple(PyObject *tuple, void *tensor);
PyObject *tensor_to_tuple(const tp_tensor *tensor);

PyObject *take_dlpack(PyObject *module, PyObject *capsule);
PyObject *make_dlpack(PyObject *module, PyObject *arguments);

/* picture.c. The options point into this struct, and into the list that they came from. */
typedef struct parsed_picture {
    tp_picture options;
    tp_tensor tensors[TP_MAX_PICTURE_OPTIONS];
} parsed_picture;

/* An "O&" converter, from a list of _options.Setting. */
int picture_from_settings(PyObject *settings, void *picture);
PyObject *check_settings(PyObject *module, PyObject *settings);

/* The name, type and help of the option at an index, or None after the last. */
PyObject *describe_option(PyObject *module, PyObject *index);

extern PyObject *bad_value_error; /* for a number outside its option's limits */
