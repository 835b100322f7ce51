/* DLPack capsules, legacy and versioned. The structs follow the DLPack 1 ABI; Debian 12's header stops at 0.6. */
#include "module.h"

#include <stdlib.h>

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13, DL_READ_ONLY = 1 };

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

static const char LEGACY[] = "dltensor", VERSIONED[] = "dltensor_versioned";

static const uint8_t codes[] = {
    [TP_BOOL] = 6, [TP_I8] = 0,       [TP_I16] = 0,      [TP_I32] = 0,       [TP_I64] = 0,        [TP_U8] = 1,
    [TP_U16] = 1,  [TP_U32] = 1,      [TP_U64] = 1,      [TP_F16] = 2,       [TP_BF16] = 4,       [TP_F32] = 2,
    [TP_F64] = 2,  [TP_F8_E4M3] = 10, [TP_F8_E5M2] = 12, [TP_COMPLEX64] = 5, [TP_COMPLEX128] = 5,
};

/* The destructor of every capsule here. One that has been renamed belongs to its consumer. */
static void delete_unless_used(PyObject *capsule)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback); /* a deleter may run Python code */
    dl_legacy *legacy = PyCapsule_IsValid(capsule, LEGACY) ? PyCapsule_GetPointer(capsule, LEGACY) : NULL;
    dl_versioned *versioned = PyCapsule_IsValid(capsule, VERSIONED) ? PyCapsule_GetPointer(capsule, VERSIONED) : NULL;
    if (legacy && legacy->deleter)
        legacy->deleter(legacy);
    if (versioned && versioned->deleter)
        versioned->deleter(versioned);
    PyErr_Restore(type, value, traceback);
}

static PyObject *describe(const dl_tensor *from)
{
    tp_dtype dtype = TP_BOOL;
    while (dtype < sizeof codes && (codes[dtype] != from->code || 8 * tp_dtype_size(dtype) != from->bits))
        dtype++;
    if (dtype == sizeof codes || from->lanes != 1)
        return PyErr_Format(PyExc_TypeError, "the DLPack dtype with code %d, %d bits and %d lanes is not supported",
                            from->code, from->bits, from->lanes);
    bool cuda = from->device_type == DL_CUDA || from->device_type == DL_CUDA_MANAGED;
    if (!cuda && from->device_type != DL_CPU && from->device_type != DL_CUDA_HOST)
        return PyErr_Format(PyExc_TypeError,
                            "the tensor is on DLPack device type %d, which is neither the CPU nor CUDA",
                            from->device_type);
    if (from->ndim < 0 || from->ndim > TP_MAX_AXES)
        return PyErr_Format(PyExc_ValueError, "the tensor has %d axes; 0 to %d are allowed", from->ndim, TP_MAX_AXES);
    tp_tensor tensor = (cuda ? tp_tensor_cuda : tp_tensor_cpu)((void *)((uintptr_t)from->data + from->byte_offset),
                                                               dtype, from->ndim, from->shape);
    tensor.device_index = cuda ? from->device_id : -1;
    /* CuPy 14 divides a negative stride in bytes as if it were unsigned. Multiplying it back restores the sign. */
    int64_t size = from->bits / 8;
    for (int axis = 0; axis < from->ndim && from->strides; axis++)
        tensor.strides[axis] = (int64_t)((uint64_t)from->strides[axis] * (uint64_t)size) / size;
    return tensor_to_tuple(&tensor);
}

/* Returns (tensor, read-only, keeper). The deleter runs once: when the keeper goes, which on a refusal is at once. */
PyObject *take_dlpack(PyObject *module, PyObject *capsule)
{
    bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
    const char *name = is_versioned ? VERSIONED : LEGACY;
    if (!PyCapsule_IsValid(capsule, name))
        return PyErr_Format(PyExc_TypeError, "this is not a DLPack capsule, or it has been consumed already");
    void *managed = PyCapsule_GetPointer(capsule, name);
    PyObject *keeper = PyCapsule_New(managed, name, delete_unless_used);
    if (!keeper)
        return NULL;
    PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");

    const dl_versioned *versioned = managed;
    PyObject *tensor =
        is_versioned && versioned->major != 1
            ? PyErr_Format(PyExc_TypeError, "the capsule is of DLPack %u; version 1 is known", versioned->major)
            : describe(is_versioned ? &versioned->tensor : &((dl_legacy *)managed)->tensor);
    PyObject *result =
        tensor
            ? Py_BuildValue("NOO", tensor, is_versioned && versioned->flags & DL_READ_ONLY ? Py_True : Py_False, keeper)
            : NULL;
    Py_DECREF(keeper);
    return result;
}

typedef struct exported {
    dl_legacy legacy;
    dl_versioned versioned;
    tp_tensor tensor;
    PyObject *owner;
} exported;

/* A consumer may call this on any thread, and even after Python has gone. */
static void release(exported *self)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(self->owner);
        PyGILState_Release(state);
    }
    free(self);
}

static void delete_legacy(dl_legacy *self)
{
    release(self->context);
}

static void delete_versioned(dl_versioned *self)
{
    release(self->context);
}

PyObject *make_dlpack(PyObject *module, PyObject *arguments)
{
    tp_tensor given;
    PyObject *owner;
    int versioned, read_only;
    if (!PyArg_ParseTuple(arguments, "O&Opp", tensor_from_tuple, &given, &owner, &versioned, &read_only))
        return NULL;
    exported *self = malloc(sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    bool cuda = given.device == TP_DEVICE_CUDA;
    dl_tensor tensor = {given.data, cuda ? DL_CUDA : DL_CPU, cuda ? given.device_index : 0,
                        given.ndim, codes[given.dtype],      (uint8_t)(8 * tp_dtype_size(given.dtype)),
                        1,          self->tensor.shape,      self->tensor.strides};
    *self = (exported){{tensor, self, delete_legacy},
                       {1, 0, self, delete_versioned, read_only ? DL_READ_ONLY : 0, tensor},
                       given,
                       Py_NewRef(owner)};
    PyObject *capsule = versioned ? PyCapsule_New(&self->versioned, VERSIONED, delete_unless_used)
                                  : PyCapsule_New(&self->legacy, LEGACY, delete_unless_used);
    if (!capsule)
        release(self);
    return capsule;
}
