/* The table of picture options for Python, and a tp_picture from the settings that Python makes by it. */
#include "module.h"

PyObject *bad_value_error;

int picture_from_settings(PyObject *settings, void *result)
{
    parsed_picture *picture = result;
    picture->options = (tp_picture){sizeof picture->options};
    for (Py_ssize_t i = 0; i < PyList_Size(settings) && i < TP_MAX_PICTURE_OPTIONS; i++) {
        const char *name;
        int type;
        PyObject *given;
        Py_ssize_t count;
        if (!PyArg_ParseTuple(PyList_GetItem(settings, i), "siOn", &name, &type, &given, &count))
            return 0;
        void *value = type == TP_OPTION_TENSOR ? (void *)&picture->tensors[i] : PyBytes_AsString(given);
        if (!value || (type == TP_OPTION_TENSOR && !tensor_from_tuple(given, value)))
            return 0;
        tp_status status = tp_picture_set(&picture->options, name, type, value, (size_t)count);
        if (status != TP_OK) {
            PyErr_Format(status == TP_ERROR_LIMIT ? bad_value_error : PyExc_ValueError, "%s", tp_last_error());
            return 0;
        }
    }
    return !PyErr_Occurred();
}

PyObject *check_settings(PyObject *module, PyObject *settings)
{
    parsed_picture picture;
    return picture_from_settings(settings, &picture) ? Py_NewRef(Py_None) : NULL;
}

PyObject *describe_option(PyObject *module, PyObject *index)
{
    const tp_option *option = tp_picture_option((uint32_t)PyLong_AsUnsignedLongMask(index));
    if (!option)
        return Py_NewRef(Py_None);
    char choices[1024] = "";
    for (size_t i = 0, used = 0; option->choices && option->choices[i] && used < sizeof choices; i++)
        used += (size_t)snprintf(choices + used, sizeof choices - used, "%s%s", i ? ", " : "", option->choices[i]);
    return Py_BuildValue("sizs", option->name, option->type, option->help, choices);
}
