/* A tp_picture, from the tuple that _options.py and _layers.py make. */
#include "module.h"

static int texts_from_tuple(PyObject *tuple, parsed_picture *picture)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return 0;
    const char **texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!(picture->options.label_texts = texts)) {
        PyErr_NoMemory();
        return 0;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        if (!(texts[i] = PyBytes_AsString(PyTuple_GetItem(tuple, i))))
            return 0;
    return 1;
}

static int optional_text(PyObject *bytes, void *result)
{
    return bytes == Py_None || PyBytes_AsStringAndSize(bytes, result, NULL) == 0;
}

/* One that is too long is refused by the library, which knows the shape. */
static int index_from_tuple(PyObject *tuple, parsed_picture *picture)
{
    picture->options.index = picture->index;
    picture->options.index_count = (uint64_t)PyTuple_Size(tuple);
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple) && i < TP_MAX_STEPPED_AXES && !PyErr_Occurred(); i++)
        picture->index[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    return !PyErr_Occurred();
}

int picture_from_tuple(PyObject *tuple, void *result)
{
    parsed_picture *picture = result;
    tp_picture *p = &picture->options;
    const tp_tensor **fields[LAYER_COUNT] = {&p->overlay, &p->boxes,  &p->lines, &p->points,
                                             &p->labels,  &p->colors, &p->mask};
    PyObject *layers[LAYER_COUNT] = {0}, *texts = Py_None, *index;
    p->struct_size = sizeof *p;
    if (!PyArg_ParseTuple(tuple, "Iiidd(fff)(fff)IfiO&O&O&O!d|OOOOOOOO", &p->flags, &p->layout, &p->colormap, &p->vmin,
                          &p->vmax, &p->mean[0], &p->mean[1], &p->mean[2], &p->std[0], &p->std[1], &p->std[2],
                          &p->columns, &p->overlay_alpha, &p->scale, optional_text, &p->shader, optional_text,
                          &p->shader_path, optional_text, &p->axes, &PyTuple_Type, &index, &p->step, &layers[0],
                          &layers[1], &layers[2], &layers[3], &layers[4], &layers[5], &layers[6], &texts) ||
        !index_from_tuple(index, picture))
        return 0;
    for (int i = 0; i < LAYER_COUNT; i++) {
        if (!layers[i] || layers[i] == Py_None)
            continue;
        if (!tensor_from_tuple(layers[i], &picture->layers[i]))
            return 0;
        *fields[i] = &picture->layers[i];
    }
    return texts == Py_None || texts_from_tuple(texts, picture);
}

void parsed_picture_finish(parsed_picture *picture)
{
    PyMem_Free((void *)picture->options.label_texts);
}
