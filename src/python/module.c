#include "module.h"

PyObject *error_type;

PyObject *result_of(tp_status status)
{
    if (status >= TP_OK)
        return PyLong_FromLong(status);
    bool wrong_value = status == TP_ERROR_INVALID || status == TP_ERROR_LIMIT || status == TP_ERROR_DEVICE;
    return PyErr_Format(wrong_value ? PyExc_ValueError : error_type, "%s", tp_last_error());
}

int count_from(PyObject *given, void *result)
{
    long long count = PyIndex_Check(given) ? PyLong_AsLongLong(given) : 0;
    if (!PyIndex_Check(given))
        PyErr_Format(PyExc_TypeError, "%.60R cannot be a size, a place or a count, which are integers", given);
    if (!PyErr_Occurred() && (count < 0 || count > UINT32_MAX))
        PyErr_Format(PyExc_ValueError, "%lld cannot be a size, a place or a count, which are from 0 to 2**32 - 1",
                     count);
    *(uint32_t *)result = (uint32_t)count;
    return !PyErr_Occurred();
}

int tensor_from_tuple(PyObject *tuple, void *result)
{
    tp_tensor *tensor = result;
    PyObject *shape, *strides;
    *tensor = (tp_tensor){0};
    if (!PyArg_ParseTuple(tuple, "O&iiiO!O!", HANDLE(tensor->data), &tensor->dtype, &tensor->device,
                          &tensor->device_index, &PyTuple_Type, &shape, &PyTuple_Type, &strides))
        return 0;
    if (PyTuple_Size(shape) > TP_MAX_AXES || !tp_dtype_size(tensor->dtype)) {
        PyErr_Format(PyExc_ValueError, "the tensor has %zd axes, of which %d are allowed, or an unknown dtype",
                     PyTuple_Size(shape), TP_MAX_AXES);
        return 0;
    }
    tensor->ndim = (int32_t)PyTuple_Size(shape);
    for (int axis = 0; axis < tensor->ndim && !PyErr_Occurred(); axis++) {
        PyObject *stride = PyTuple_GetItem(strides, axis);
        tensor->shape[axis] = stride ? PyLong_AsLongLong(PyTuple_GetItem(shape, axis)) : 0;
        tensor->strides[axis] = PyErr_Occurred() ? 0 : PyLong_AsLongLong(stride);
    }
    return !PyErr_Occurred();
}

static PyObject *tuple_of(const int64_t *numbers, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count && tuple; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *tensor_to_tuple(const tp_tensor *tensor)
{
    return Py_BuildValue("NiiiNN", PyLong_FromVoidPtr(tensor->data), tensor->dtype, tensor->device,
                         tensor->device_index, tuple_of(tensor->shape, tensor->ndim),
                         tuple_of(tensor->strides, tensor->ndim));
}

#define PICTURE(variable) picture_from_settings, &(variable)

static PyObject *address_of(PyObject *module, PyObject *memory)
{
    Py_buffer view;
    if (PyObject_GetBuffer(memory, &view, PyBUF_STRIDES) < 0)
        return NULL;
    void *address = view.buf;
    PyBuffer_Release(&view);
    return PyLong_FromVoidPtr(address);
}

FUNCTION(publisher_create)
{
    tp_publisher *publisher;
    CALL(tp_publisher_create(&publisher));
    return PyLong_FromVoidPtr(publisher);
}

FUNCTION(publisher_destroy)
{
    tp_publisher *publisher;
    PARSE("O&", HANDLE(publisher));
    CALL((tp_publisher_destroy(publisher), TP_OK));
    Py_RETURN_NONE;
}

/* It never waits, so it keeps the GIL, which a busy thread would be slow to hand back. */
FUNCTION(wanted)
{
    tp_publisher *publisher;
    const char *name;
    PARSE("O&s", HANDLE(publisher), &name);
    return PyBool_FromLong(tp_publisher_wanted(publisher, name));
}

FUNCTION(drop_frame)
{
    tp_publisher *publisher;
    const char *name, *cause;
    PARSE("O&yy", HANDLE(publisher), &name, &cause);
    CALL((tp_publisher_report_drop(publisher, name, cause), TP_OK));
    Py_RETURN_NONE;
}

FUNCTION(close_feed)
{
    tp_publisher *publisher;
    const char *name;
    PARSE("O&z", HANDLE(publisher), &name);
    CALL(tp_publisher_close_feed(publisher, name));
    Py_RETURN_NONE;
}

/* For a viewer, or else for a publisher. */
FUNCTION(set_bundle)
{
    void *target;
    int to_viewer, open;
    PARSE("O&pp", HANDLE(target), &to_viewer, &open);
    if (to_viewer)
        (open ? tp_viewer_begin_bundle : tp_viewer_end_bundle)(target);
    else
        (open ? tp_publisher_begin_bundle : tp_publisher_end_bundle)(target);
    Py_RETURN_NONE;
}

/* To a viewer, or else to a publisher, which may also be given a tensor for the step. */
FUNCTION(send_frame)
{
    void *target;
    int to_viewer;
    const char *name;
    tp_tensor tensor, step = {0};
    parsed_picture picture;
    tp_stream stream;
    PARSE("O&psO&O&O&|O&", HANDLE(target), &to_viewer, &name, TENSOR(tensor), PICTURE(picture), HANDLE(stream),
          TENSOR(step));
    CALL(to_viewer ? tp_viewer_show_as(target, name, &tensor, &picture.options, stream)
                   : tp_publish_at(target, name, &tensor, &picture.options, step.dtype ? &step : NULL, stream));
    Py_RETURN_NONE;
}

/* The same for a plot, whose step may be None. */
FUNCTION(send_plot)
{
    void *target;
    int to_viewer;
    const char *name;
    tp_tensor tensor, at = {0};
    PyObject *given;
    tp_stream stream;
    PARSE("O&psO&OO&|O&", HANDLE(target), &to_viewer, &name, TENSOR(tensor), &given, HANDLE(stream), TENSOR(at));
    const double *step = given == Py_None ? NULL : &(double){PyFloat_AsDouble(given)};
    if (PyErr_Occurred())
        return NULL;
    CALL(to_viewer  ? tp_viewer_plot(target, name, &tensor, step, stream)
         : at.dtype ? tp_publish_plot_at(target, name, &tensor, &at, stream)
                    : tp_publish_plot(target, name, &tensor, step, stream));
    Py_RETURN_NONE;
}

FUNCTION(painter_create)
{
    tp_context_desc desc = {sizeof desc};
    tp_context *context;
    tp_painter *painter;
    tp_status status;
    PARSE("ii", &desc.device, &desc.device_index);
    desc.device = desc.device == TP_DEVICE_CUDA ? TP_DEVICE_AUTO : desc.device; /* the GPU may lack Vulkan */
    CALL(tp_context_create(&desc, &context));
    CALL((status = tp_painter_create(context, &painter), tp_context_destroy(context), status));
    return PyLong_FromVoidPtr(painter);
}

FUNCTION(picture_size)
{
    tp_tensor tensor;
    parsed_picture picture;
    uint32_t width, height;
    PARSE("O&O&", TENSOR(tensor), PICTURE(picture));
    CALL(tp_picture_size(&tensor, &picture.options, &width, &height));
    return Py_BuildValue("II", width, height);
}

FUNCTION(render)
{
    tp_painter *painter;
    tp_tensor tensor;
    parsed_picture picture;
    tp_stream stream;
    uint8_t *rgba;
    Py_ssize_t bytes;
    PARSE("O&O&O&O&O&n", HANDLE(painter), TENSOR(tensor), PICTURE(picture), HANDLE(stream), HANDLE(rgba), &bytes);
    CALL(tp_painter_render(painter, &tensor, &picture.options, stream, rgba, (size_t)bytes));
    Py_RETURN_NONE;
}

FUNCTION(viewer_create)
{
    tp_viewer_desc desc = {sizeof desc};
    tp_viewer *viewer;
    PARSE("sIIIO&d", &desc.title, &desc.width, &desc.height, &desc.flags, HANDLE(desc.share), &desc.max_fps);
    CALL(tp_viewer_create(&desc, &viewer));
    return PyLong_FromVoidPtr(viewer);
}

FUNCTION(viewer_destroy)
{
    tp_viewer *viewer;
    PARSE("O&", HANDLE(viewer));
    CALL((tp_viewer_destroy(viewer), TP_OK));
    Py_RETURN_NONE;
}

FUNCTION(viewer_wait)
{
    tp_viewer *viewer;
    uint32_t milliseconds;
    int for_frame;
    PARSE("O&Ip", HANDLE(viewer), &milliseconds, &for_frame);
    CALL((for_frame ? tp_viewer_wait_frame : tp_viewer_wait)(viewer, milliseconds));
    return result_of(TP_OK);
}

FUNCTION(viewer_state)
{
    tp_viewer *viewer;
    tp_viewer_info info = {sizeof info};
    PARSE("O&", HANDLE(viewer));
    CALL(tp_viewer_get_info(viewer, &info));
    return Py_BuildValue("IIs", info.width, info.height, tp_route_name(info.route));
}

FUNCTION(viewer_wanted)
{
    tp_viewer *viewer;
    const char *name;
    bool is_wanted;
    PARSE("O&z", HANDLE(viewer), &name);
    CALL((is_wanted = name ? tp_viewer_wanted_as(viewer, name) : tp_viewer_wanted(viewer), TP_OK));
    return PyBool_FromLong(is_wanted);
}

FUNCTION(viewer_set_title)
{
    tp_viewer *viewer;
    const char *title;
    PARSE("O&s", HANDLE(viewer), &title);
    CALL(tp_viewer_set_title(viewer, title));
    Py_RETURN_NONE;
}

PyObject *event_to_tuple(const tp_event *e)
{
    return Py_BuildValue("iiIIIdddLyyIdd", e->type, e->key, e->button, e->buttons, e->modifiers, e->scroll, e->x, e->y,
                         (long long)e->tile, e->name, e->path, e->repeat, e->window_x, e->window_y);
}

FUNCTION(viewer_next_event)
{
    tp_viewer *viewer;
    tp_event event = {sizeof event};
    PARSE("O&", HANDLE(viewer));
    return tp_viewer_next_event(viewer, &event) == TP_OK ? event_to_tuple(&event) : Py_NewRef(Py_None);
}

FUNCTION(viewer_send_event)
{
    tp_viewer *viewer;
    tp_event e = {sizeof e};
    const char *path;
    PARSE("O&(iiII)d(dd)yI", HANDLE(viewer), &e.type, &e.key, &e.button, &e.modifiers, &e.scroll, &e.window_x,
          &e.window_y, &path, &e.repeat);
    e.path = *path ? path : NULL;
    CALL(tp_viewer_send_event(viewer, &e));
    Py_RETURN_NONE;
}

FUNCTION(viewer_resize)
{
    tp_viewer *viewer;
    uint32_t width, height;
    float scale;
    PARSE("O&IIf", HANDLE(viewer), &width, &height, &scale);
    CALL(tp_viewer_resize(viewer, width, height, scale));
    Py_RETURN_NONE;
}

/* The names are as _options.pointers_to makes them, and a rank of -1 matches any. */
FUNCTION(viewer_watch)
{
    tp_viewer *viewer;
    Py_ssize_t bytes;
    tp_feed_filter filter = {sizeof filter};
    PARSE("O&y#ii", HANDLE(viewer), &filter.names, &bytes, &filter.pid, &filter.rank);
    filter.flags = filter.rank >= 0 ? TP_FILTER_RANK : 0;
    filter.rank = filter.flags ? filter.rank : 0;
    CALL(tp_viewer_watch(viewer, &filter));
    Py_RETURN_NONE;
}

FUNCTION(viewer_next_image)
{
    tp_viewer *viewer;
    uint32_t milliseconds;
    uint8_t *rgba;
    Py_ssize_t bytes;
    PARSE("O&IO&n", HANDLE(viewer), &milliseconds, HANDLE(rgba), &bytes);
    CALL(tp_viewer_next_image(viewer, milliseconds, rgba, (size_t)bytes));
    return result_of(TP_OK);
}

FUNCTION(viewer_capture)
{
    tp_viewer *viewer;
    uint32_t width, height;
    uint8_t *rgba;
    PARSE("O&IIO&", HANDLE(viewer), &width, &height, HANDLE(rgba));
    CALL(tp_viewer_capture(viewer, width, height, rgba, (size_t)4 * width * height));
    Py_RETURN_NONE;
}

FUNCTION(viewer_record)
{
    tp_viewer *viewer;
    const char *path;
    double rate;
    PARSE("O&zd", HANDLE(viewer), &path, &rate);
    CALL(tp_viewer_record(viewer, path, rate));
    Py_RETURN_NONE;
}

static bool write_bytes(void *user, FILE *file)
{
    const Py_buffer *bytes = user;
    return fwrite(bytes->buf, 1, (size_t)bytes->len, file) == (size_t)bytes->len;
}

/* Raises the OSError that open or write would. */
FUNCTION(replace_file)
{
    const char *path;
    Py_buffer bytes;
    PARSE("yy#", &path, &bytes.buf, &bytes.len);
    PyThreadState *thread = PyEval_SaveThread();
    tp_status status = tp_file_replace(path, write_bytes, &bytes);
    PyEval_RestoreThread(thread); /* which keeps errno */
    return status == TP_OK ? Py_NewRef(Py_None) : PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
}

/* clang-format off */
static PyMethodDef methods[] = {
    {"address_of", address_of, METH_O}, {"take_dlpack", take_dlpack, METH_O},
    {"check_settings", check_settings, METH_O}, {"describe_option", describe_option, METH_O}, METHOD(make_dlpack),
    METHOD(publisher_create), METHOD(publisher_destroy), METHOD(wanted), METHOD(send_frame),
    METHOD(send_plot), METHOD(drop_frame), METHOD(close_feed), METHOD(set_bundle),
    METHOD(painter_create), METHOD(picture_size), METHOD(render), METHOD(replace_file),
    METHOD(viewer_create), METHOD(viewer_destroy), METHOD(viewer_wait), METHOD(viewer_state), METHOD(viewer_set_title),
    METHOD(viewer_next_event), METHOD(viewer_send_event), METHOD(viewer_resize), METHOD(viewer_watch),
    METHOD(viewer_next_image), METHOD(viewer_capture), METHOD(viewer_record), METHOD(viewer_wanted),
    {0},
};
/* clang-format on */

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tensorpane._core", NULL, -1, methods};
    PyObject *module = PyModule_Create(&definition);
    error_type = PyErr_NewExceptionWithDoc("tensorpane.Error",
                                           "The machine or a driver cannot do it, or a call is out of order.",
                                           PyExc_RuntimeError, NULL);
    bad_value_error = error_type ? PyErr_NewException("tensorpane._core.BadValueError", PyExc_ValueError, NULL) : NULL;
    if (module &&
        (add_frames(module) < 0 || PyModule_AddFunctions(module, object_methods) < 0 ||
         PyModule_AddFunctions(module, ring_methods) < 0 || PyModule_AddFunctions(module, pool_methods) < 0 ||
         PyModule_AddFunctions(module, allocator_methods) < 0 || PyModule_AddFunctions(module, control_methods) < 0 ||
         PyModule_AddObjectRef(module, "BadValueError", bad_value_error) < 0 ||
         PyModule_AddObjectRef(module, "Error", error_type) < 0 ||
         PyModule_AddIntConstant(module, "MAX_OPTIONS", TP_MAX_PICTURE_OPTIONS) < 0 ||
         PyModule_AddStringConstant(module, "VERSION", tp_version()) < 0))
        Py_CLEAR(module);
    return module;
}
