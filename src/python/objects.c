/* Contexts, images, buffers, timelines and handles. */
#include "module.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static unsigned forks; /* between the process that imported the module and this one */

static void count_fork(void)
{
    forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

/* The cycle collector cannot see a capsule's reference to `keeps`, so it never frees that before the capsule. */
typedef struct owner {
    object_kind kind;
    unsigned forks;
    PyObject *keeps;
} owner;

static void destroy(void *object, object_kind kind, PyObject *keeps)
{
    tp_pool *pool = kind == BLOCK ? PyCapsule_GetPointer(keeps, OBJECT_CAPSULE) : NULL;
    PyThreadState *thread = PyEval_SaveThread();
    switch (kind) {
    case IMAGE: tp_image_destroy(object); break;
    case BUFFER: tp_buffer_destroy(object); break;
    case TIMELINE: tp_timeline_destroy(object); break;
    case RING: tp_ring_destroy(object); break;
    case CONTEXT: tp_context_destroy(object); break;
    case POOL: tp_pool_destroy(object); break;
    case BLOCK: tp_pool_free(pool, object); break;
    case GRAPH: tp_graph_destroy(object); break;
    case TRACKING: tp_code_tracking_end(); break;
    }
    PyEval_RestoreThread(thread);
}

/* A forked child must leave its parent's objects alone. At exit, an adopted device or a GL context may be gone. */
static void destroy_capsule(PyObject *capsule)
{
    owner *self = PyCapsule_GetContext(capsule);
    if (self->forks == forks && Py_IsInitialized()) {
        destroy(PyCapsule_GetPointer(capsule, OBJECT_CAPSULE), self->kind, self->keeps);
        Py_DECREF(self->keeps);
    }
    free(self);
}

PyObject *capsule_of(void *object, object_kind kind, PyObject *keeps)
{
    owner *self = malloc(sizeof *self);
    PyObject *capsule = self ? PyCapsule_New(object, OBJECT_CAPSULE, destroy_capsule) : PyErr_NoMemory();
    if (!self || !capsule) {
        destroy(object, kind, keeps);
        free(self);
        return NULL;
    }
    *self = (owner){kind, forks, Py_NewRef(keeps)};
    PyCapsule_SetContext(capsule, self);
    return capsule;
}

int pointer_from(PyObject *given, void *result)
{
    bool is_object = PyCapsule_CheckExact(given);
    *(void **)result = is_object ? PyCapsule_GetPointer(given, OBJECT_CAPSULE) : PyLong_AsVoidPtr(given);
    if (is_object && *(void **)result && ((owner *)PyCapsule_GetContext(given))->forks != forks)
        PyErr_SetString(error_type, "the object was made before a fork, and only the parent can use it; spawn the "
                                    "process, and send it what export() gives");
    return !PyErr_Occurred();
}

FUNCTION(context_create)
{
    tp_context_desc desc = {sizeof desc};
    tp_context *context;
    PyObject *keeps;
    PARSE("iiIO", &desc.device, &desc.device_index, &desc.flags, &keeps);
    CALL(tp_context_create(&desc, &context));
    return capsule_of(context, CONTEXT, keeps);
}

/* A device has an extension if it has that one's function. The first two are for sharing, and the rest
 * concern kernels in a queue. */
static const char *const EXTENSIONS[][2] = {
    {"vkGetMemoryFdKHR", VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME},
    {"vkGetSemaphoreFdKHR", VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME},
    {"vkCreateCuModuleNVX", VK_NVX_BINARY_IMPORT_EXTENSION_NAME},
    {"vkGetImageViewHandleNVX", VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME},
    {"vkCmdBindResourceHeapEXT", "VK_EXT_descriptor_heap"},
};

/* Fills in the loader and the queue if they are missing, and finds which of those extensions the device has. */
static const char *complete(tp_adopt_desc *desc, uint32_t flags, const char **extensions)
{
    void *loader = desc->get_proc ? NULL : dlopen("libvulkan.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (loader)
        *(void **)&desc->get_proc = dlsym(loader, "vkGetInstanceProcAddr");
    if (!desc->get_proc)
        return "this process has not loaded libvulkan.so.1, so give the renderer's vkGetInstanceProcAddr as get_proc";
    if (!desc->instance || !desc->physical_device || !desc->device)
        return "the instance, the physical device or the device is 0";
    PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)desc->get_proc(desc->instance, "vkGetDeviceProcAddr");
    for (size_t i = 0; i < (flags & TP_CONTEXT_LAUNCH ? sizeof EXTENSIONS / sizeof *EXTENSIONS : 2); i++)
        if (find(desc->device, EXTENSIONS[i][0]))
            extensions[desc->extension_count++] = EXTENSIONS[i][1];
    uint32_t families = 0;
    ((PFN_vkGetPhysicalDeviceQueueFamilyProperties)desc->get_proc(
        desc->instance, "vkGetPhysicalDeviceQueueFamilyProperties"))(desc->physical_device, &families, NULL);
    if (desc->queue_family >= families)
        return "the device has no such queue_family";
    if (!desc->queue)
        ((PFN_vkGetDeviceQueue)find(desc->device, "vkGetDeviceQueue"))(desc->device, desc->queue_family, 0,
                                                                       &desc->queue);
    return NULL;
}

FUNCTION(context_adopt)
{
    const char *extensions[sizeof EXTENSIONS / sizeof *EXTENSIONS];
    uint32_t flags;
    VkPhysicalDeviceVulkan12Features features12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                   .timelineSemaphore = VK_TRUE};
    VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &features12};
    tp_adopt_desc desc = {sizeof desc, .features = &features, .extensions = extensions};
    tp_context *context;
    PyObject *keeps;
    PARSE("i(O&O&O&O&O&O&)IO", &desc.tensors, HANDLE(desc.get_proc), HANDLE(desc.instance),
          HANDLE(desc.physical_device), HANDLE(desc.device), HANDLE(desc.queue), COUNT(desc.queue_family), &flags,
          &keeps);
    if (flags & TP_CONTEXT_POOLS)
        tp_vk_pool_features(&features.features, &features12);
    const char *mistake = complete(&desc, flags, extensions);
    if (mistake)
        return PyErr_Format(PyExc_ValueError, "%s", mistake);
    CALL(tp_context_adopt(&desc, &context));
    return capsule_of(context, CONTEXT, keeps);
}

/* Its CUDA ordinal, whether its device has VK_NVX_binary_import, and its handles. */
FUNCTION(context_describe)
{
    tp_context *context;
    tp_vk_handles vk = {sizeof vk};
    PARSE("O&", HANDLE(context));
    CALL(tp_context_get_vk_handles(context, &vk));
    PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)vk.get_proc(vk.instance, "vkGetDeviceProcAddr");
    return Py_BuildValue("iN(KKKKKI)", tp_context_device_index(context),
                         PyBool_FromLong(find(vk.device, "vkCreateCuModuleNVX") != NULL), ADDRESS(vk.get_proc),
                         ADDRESS(vk.instance), ADDRESS(vk.physical_device), ADDRESS(vk.device), ADDRESS(vk.queue),
                         vk.queue_family);
}

FUNCTION(format_from_name)
{
    const char *name;
    uint32_t format;
    PARSE("s", &name);
    CALL(tp_format_from_name(name, &format));
    return PyLong_FromUnsignedLong(format);
}

int image_desc_from_tuple(PyObject *tuple, void *result)
{
    tp_image_desc *desc = result;
    *desc = (tp_image_desc){sizeof *desc};
    return PyArg_ParseTuple(tuple, "O&O&O&O&O&O&O&O&", COUNT(desc->format), COUNT(desc->width), COUNT(desc->height),
                            COUNT(desc->layers), COUNT(desc->depth), COUNT(desc->levels), COUNT(desc->usage),
                            COUNT(desc->flags));
}

int buffer_desc_from_tuple(PyObject *tuple, void *result)
{
    tp_buffer_desc *desc = result;
    *desc = (tp_buffer_desc){sizeof *desc};
    return PyArg_ParseTuple(tuple, "LO&I", &desc->bytes, COUNT(desc->usage), &desc->flags);
}

static int handle_from_tuple(PyObject *tuple, void *result)
{
    tp_handle *handle = result;
    const char *device, *driver;
    Py_ssize_t device_size, driver_size;
    if (!PyArg_ParseTuple(tuple, "iipLLy#y#", &handle->kind, &handle->fd, &handle->flags, &handle->size,
                          &handle->offset, &device, &device_size, &driver, &driver_size))
        return 0;
    handle->type = TP_HANDLE_OPAQUE_FD;
    memcpy(handle->device_uuid, device, (size_t)Py_MIN(device_size, VK_UUID_SIZE));
    memcpy(handle->driver_uuid, driver, (size_t)Py_MIN(driver_size, VK_UUID_SIZE));
    return 1;
}

/* Takes a kind, a context, a description and optionally a handle. Makes a new object, or imports the handle. */
FUNCTION(object_create)
{
    object_kind kind;
    PyObject *keeps, *described;
    tp_context *context;
    tp_handle handle = {sizeof handle};
    tp_image_desc image;
    tp_buffer_desc buffer;
    union {
        tp_image *image;
        tp_buffer *buffer;
        tp_timeline *timeline;
        void *any;
    } made;
    PARSE("iOO|O&", &kind, &keeps, &described, handle_from_tuple, &handle);
    if (!pointer_from(keeps, &context) || (kind == IMAGE && !image_desc_from_tuple(described, &image)) ||
        (kind == BUFFER && !buffer_desc_from_tuple(described, &buffer)))
        return NULL;
    if (handle.type)
        CALL(kind == IMAGE    ? tp_image_import_handle(context, &handle, &image, &made.image)
             : kind == BUFFER ? tp_buffer_import_handle(context, &handle, &buffer, &made.buffer)
                              : tp_timeline_import_handle(context, &handle, &made.timeline));
    else
        CALL(kind == IMAGE    ? tp_image_create(context, &image, &made.image)
             : kind == BUFFER ? tp_buffer_create(context, &buffer, &made.buffer)
                              : tp_timeline_create(context, &made.timeline));
    return capsule_of(made.any, kind, keeps);
}

FUNCTION(object_export)
{
    object_kind kind;
    void *object;
    tp_handle h = {sizeof h};
    PARSE("iO&", &kind, HANDLE(object));
    CALL((kind == IMAGE    ? tp_image_export(object, &h)
          : kind == BUFFER ? tp_buffer_export(object, &h)
                           : tp_timeline_export(object, &h)));
    return Py_BuildValue("iiIKKy#y#", h.kind, h.fd, h.flags, h.size, h.offset, h.device_uuid, (Py_ssize_t)VK_UUID_SIZE,
                         h.driver_uuid, (Py_ssize_t)VK_UUID_SIZE);
}

PyObject *describe_object(const void *object, object_kind kind)
{
    tp_image_desc image = {sizeof image};
    tp_buffer_desc buffer = {sizeof buffer};
    if (kind == IMAGE && tp_image_get_desc(object, &image) == TP_OK)
        return Py_BuildValue("KKII", ADDRESS(tp_image_vk(object)), ADDRESS(tp_image_vk_view(object)), image.width,
                             image.height);
    if (kind == BUFFER && tp_buffer_get_desc(object, &buffer) == TP_OK)
        return Py_BuildValue("KK", ADDRESS(tp_buffer_vk(object)), buffer.bytes);
    return kind == TIMELINE ? Py_BuildValue("(K)", ADDRESS(tp_timeline_vk(object))) : result_of(TP_ERROR_INVALID);
}

FUNCTION(object_describe)
{
    object_kind kind;
    void *object;
    PARSE("iO&", &kind, HANDLE(object));
    return describe_object(object, kind);
}

FUNCTION(buffer_tensor)
{
    tp_buffer *buffer;
    tp_tensor tensor;
    PARSE("O&O&", HANDLE(buffer), TENSOR(tensor));
    CALL(tp_buffer_tensor(buffer, tensor.dtype, tensor.ndim, tensor.shape, &tensor));
    return tensor_to_tuple(&tensor);
}

/* The arguments from the region on are given only where they are not the defaults. */
FUNCTION(image_copy)
{
    tp_image *image;
    int writing, bottom_up;
    tp_tensor tensor;
    tp_stream stream;
    const char *layout;
    tp_copy c = {sizeof c};
    PARSE("O&pO&O&sIp|(O&O&O&O&)O&O&(ffff)(ffff)", HANDLE(image), &writing, TENSOR(tensor), HANDLE(stream), &layout,
          &c.flags, &bottom_up, COUNT(c.x), COUNT(c.y), COUNT(c.width), COUNT(c.height), COUNT(c.layer), COUNT(c.level),
          &c.scale[0], &c.scale[1], &c.scale[2], &c.scale[3], &c.bias[0], &c.bias[1], &c.bias[2], &c.bias[3]);
    tp_picture named = {sizeof named};
    if (tp_picture_set(&named, "layout", TP_OPTION_CHOICE, layout, 0) != TP_OK)
        return result_of(TP_ERROR_INVALID);
    c.layout = named.layout;
    tp_image_desc desc = {sizeof desc};
    if (bottom_up && tp_image_get_desc(image, &desc) == TP_OK && !(desc.flags & TP_IMAGE_CUBE))
        c.flags |= TP_COPY_FLIP_Y; /* a cube map's faces are top down even in GL */
    CALL((writing ? tp_image_write : tp_image_read)(image, &tensor, &c, stream));
    Py_RETURN_NONE;
}

FUNCTION(timeline_enqueue)
{
    tp_timeline *timeline;
    int signal;
    PyObject *given;
    tp_stream stream;
    PARSE("O&pOO&", HANDLE(timeline), &signal, &given, HANDLE(stream));
    uint64_t value = PyLong_AsUnsignedLongLong(given);
    if (PyErr_Occurred())
        return NULL;
    CALL((signal ? tp_timeline_signal : tp_timeline_wait)(timeline, value, stream));
    Py_RETURN_NONE;
}

/* clang-format off */
PyMethodDef object_methods[] = {
    METHOD(context_create), METHOD(context_adopt), METHOD(context_describe), METHOD(format_from_name),
    METHOD(object_create), METHOD(object_export), METHOD(object_describe),
    METHOD(buffer_tensor), METHOD(image_copy), METHOD(timeline_enqueue),
    {0},
};
/* clang-format on */
