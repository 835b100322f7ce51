/* Controls. No call but the wait blocks, so they keep the GIL.
 *
 * Each takes its controls as a list that has their address, which their owner empties before it frees them. The address
 * is read after all Python code that the arguments may run, so no other thread can free it during the call. */
#include "module.h"

#include <math.h>

static tp_controls *controls_in(PyObject *holder)
{
    return PyList_Size(holder) > 0 ? PyLong_AsVoidPtr(PyList_GetItem(holder, 0)) : NULL;
}

#define HOLDER(variable) &PyList_Type, &(variable)

FUNCTION(controls_of)
{
    void *owner;
    int is_viewer;
    PARSE("O&p", HANDLE(owner), &is_viewer);
    return PyLong_FromVoidPtr(is_viewer ? tp_viewer_controls(owner) : tp_publisher_controls(owner));
}

/* A tensor or an array of floats has __index__ too, and raises from it. */
static bool is_integer(PyObject *number)
{
    PyObject *index = PyIndex_Check(number) ? PyNumber_Index(number) : NULL;
    PyErr_Clear();
    Py_XDECREF(index);
    return index;
}

FUNCTION(slider)
{
    PyObject *holder, *given[3];
    const char *name;
    int is_log;
    PARSE("O!sOOOp", HOLDER(holder), &name, &given[0], &given[1], &given[2], &is_log);
    double numbers[3], value;
    int integers = 0;
    for (int i = 0; i < 3; i++) {
        numbers[i] = PyFloat_AsDouble(given[i]);
        if (numbers[i] == -1 && PyErr_Occurred())
            return NULL;
        integers += is_integer(given[i]);
    }
    bool is_whole = integers == 3;
    tp_status status = tp_controls_slider(controls_in(holder), name, numbers[0], numbers[1], numbers[2],
                                          (is_whole ? TP_SLIDER_INTEGER : 0) | (is_log ? TP_SLIDER_LOG : 0), &value);
    if (status != TP_OK)
        return result_of(status);
    /* Bad bounds are ignored, so the value may be that of a slider of the other sort. */
    is_whole = (is_whole || (integers && !isfinite(numbers[1] - numbers[0]))) && value == floor(value);
    return is_whole ? PyLong_FromDouble(value) : PyFloat_FromDouble(value);
}

FUNCTION(checkbox)
{
    PyObject *holder;
    const char *name;
    int initial;
    bool value;
    PARSE("O!sp", HOLDER(holder), &name, &initial);
    tp_status status = tp_controls_checkbox(controls_in(holder), name, initial, &value);
    return status == TP_OK ? PyBool_FromLong(value) : result_of(status);
}

FUNCTION(button)
{
    PyObject *holder;
    const char *name;
    bool is_pressed;
    PARSE("O!s", HOLDER(holder), &name);
    tp_status status = tp_controls_button(controls_in(holder), name, &is_pressed);
    return status == TP_OK ? PyBool_FromLong(is_pressed) : result_of(status);
}

/* The texts of a tuple of str, with a NULL after them, for PyMem_Free. They point into the tuple. */
static const char **texts_of(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    const char **texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    for (Py_ssize_t i = 0; texts && i < count; i++)
        if (!(texts[i] = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(tuple, i), NULL))) {
            PyMem_Free((void *)texts);
            return NULL;
        }
    return texts ? texts : (void *)PyErr_NoMemory();
}

FUNCTION(choice)
{
    PyObject *holder, *labels;
    const char *name;
    uint32_t initial, index;
    PARSE("O!sO!I", HOLDER(holder), &name, &PyTuple_Type, &labels, &initial);
    const char **texts = texts_of(labels);
    if (!texts)
        return NULL;
    tp_status status = tp_controls_choice(controls_in(holder), name, texts, initial, &index);
    PyMem_Free((void *)texts);
    return status == TP_OK ? PyLong_FromUnsignedLong(index) : result_of(status);
}

#define VECTOR(array) &(array)[0], &(array)[1], &(array)[2]

/* Returns (width, height, moving, changed, the doubles of c2w, K and the target). */
FUNCTION(camera)
{
    PyObject *holder, *panes;
    const char *name;
    tp_camera_desc desc = {sizeof desc};
    tp_camera got = {sizeof got};
    PARSE("O!s(ddd)(ddd)(ddd)d(O&O&)O!p", HOLDER(holder), &name, VECTOR(desc.position), VECTOR(desc.target),
          VECTOR(desc.up), &desc.fov, COUNT(desc.width), COUNT(desc.height), &PyTuple_Type, &panes, &desc.flags);
    if (!(desc.panes = texts_of(panes)))
        return NULL;
    tp_status status = tp_controls_camera(controls_in(holder), name, &desc, &got);
    PyMem_Free((void *)desc.panes);
    return status != TP_OK ? result_of(status)
                           : Py_BuildValue("IINNy#", got.width, got.height, PyBool_FromLong(got.moving),
                                           PyBool_FromLong(got.changed), (char *)&got + offsetof(tp_camera, c2w),
                                           (Py_ssize_t)(sizeof got - offsetof(tp_camera, c2w)));
}

FUNCTION(look_at)
{
    PyObject *holder;
    const char *name;
    double position[3], target[3];
    PARSE("O!s(ddd)(ddd)", HOLDER(holder), &name, VECTOR(position), VECTOR(target));
    return result_of(tp_controls_look_at(controls_in(holder), name, position, target));
}

FUNCTION(next_event)
{
    PyObject *holder;
    const char *name;
    tp_event event = {sizeof event};
    PARSE("O!s", HOLDER(holder), &name);
    tp_status status = tp_controls_next_event(controls_in(holder), name, &event);
    return status == TP_OK ? event_to_tuple(&event) : status == TP_EMPTY ? Py_NewRef(Py_None) : result_of(status);
}

FUNCTION(remove_controls)
{
    PyObject *holder;
    const char *name;
    PARSE("O!z", HOLDER(holder), &name);
    return result_of(tp_controls_remove(controls_in(holder), name));
}

FUNCTION(wait_input)
{
    void *owner;
    int is_viewer;
    uint32_t milliseconds;
    PARSE("O&pI", HANDLE(owner), &is_viewer, &milliseconds);
    CALL(is_viewer ? tp_viewer_wait_input(owner, milliseconds) : tp_publisher_wait_input(owner, milliseconds));
    return result_of(TP_OK);
}

/* clang-format off */
PyMethodDef control_methods[] = {
    METHOD(controls_of), METHOD(slider), METHOD(checkbox), METHOD(button), METHOD(choice), METHOD(camera),
    METHOD(look_at), METHOD(next_event), METHOD(remove_controls), METHOD(wait_input),
    {0},
};
/* clang-format on */
