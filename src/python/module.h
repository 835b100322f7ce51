/* The extension. Tensors, options and handles cross as tuples and integers, and the typed layer gives them meaning. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define VK_NO_PROTOTYPES
#include <tensorpane/graph.h>
#include <tensorpane/vulkan.h>

#include <string.h>

extern PyObject *error_type;

/* An error becomes an exception with the library's sentence, and any other status is returned. */
PyObject *result_of(tp_status status);

/* Makes a call that may block without the GIL, and returns from the calling function unless it gives TP_OK. */
#define CALL(call)                                                                                                     \
    do {                                                                                                               \
        PyThreadState *thread_ = PyEval_SaveThread();                                                                  \
        tp_status status_ = (call);                                                                                    \
        PyEval_RestoreThread(thread_);                                                                                 \
        if (status_ != TP_OK)                                                                                          \
            return result_of(status_);                                                                                 \
    } while (0)

#define PARSE(...)                                                                                                     \
    do {                                                                                                               \
        if (!PyArg_ParseTuple(arguments, __VA_ARGS__))                                                                 \
            return NULL;                                                                                               \
    } while (0)

#define FUNCTION(name) static PyObject *name(PyObject *module, PyObject *arguments)

/* clang-format off */
#define METHOD(name) {#name, name, METH_VARARGS}
/* clang-format on */
#define ADDRESS(pointer) ((unsigned long long)(uintptr_t)(pointer))

/* "O&" converters: to a pointer from an integer or an object's capsule, and to a uint32_t from an integer that fits. */
int pointer_from(PyObject *given, void *pointer);
int count_from(PyObject *given, void *count);
#define HANDLE(variable) pointer_from, &(variable)
#define COUNT(variable) count_from, &(variable)
#define TENSOR(variable) tensor_from_tuple, &(variable)

/* Between a tp_tensor and (pointer, dtype, device, device index, shape, strides). The first is an "O&" converter. */
int tensor_from_tuple(PyObject *tuple, void *tensor);
PyObject *tensor_to_tuple(const tp_tensor *tensor);

/* As _events.Received. */
PyObject *event_to_tuple(const tp_event *event);

PyObject *take_dlpack(PyObject *module, PyObject *capsule);
PyObject *make_dlpack(PyObject *module, PyObject *arguments);

/* objects.c, rings.c, frames.c, pools.c, allocator.c and controls.c */

typedef enum object_kind { IMAGE = 1, BUFFER, TIMELINE, RING, CONTEXT, POOL, BLOCK, GRAPH, TRACKING } object_kind;
#define OBJECT_CAPSULE "tensorpane object"

/* A capsule that destroys the object, and only then lets go of `keeps`. On failure the object is destroyed. A block
 * keeps its pool's capsule. */
PyObject *capsule_of(void *object, object_kind kind, PyObject *keeps);

/* (VkImage, VkImageView, width, height), (VkBuffer, bytes) or (VkSemaphore,) */
PyObject *describe_object(const void *object, object_kind kind);

/* "O&" converters, from the tuples of _objects.py. */
int image_desc_from_tuple(PyObject *tuple, void *desc);
int buffer_desc_from_tuple(PyObject *tuple, void *desc);

extern PyMethodDef object_methods[], ring_methods[], pool_methods[], allocator_methods[], control_methods[];
int add_frames(PyObject *module);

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
