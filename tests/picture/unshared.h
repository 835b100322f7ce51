/* A context without Vulkan, on the side under test. On the CPU its events and device memory are made up of the side's
 * streams and the heap, which tests their order and their lifetimes. */
#ifndef UNSHARED_H
#define UNSHARED_H

#include "rig.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct fake_event {
    tp_backend_timeline timeline;
    uint64_t recorded;
    _Atomic uint64_t passed;
} fake_event;

static tp_status pass_event(void *event, uint64_t value)
{
    ((fake_event *)event)->passed = value;
    return TP_OK;
}

static tp_status await_event(void *event, uint64_t value)
{
    while (((fake_event *)event)->passed < value)
        usleep(100);
    return TP_OK;
}

static tp_status record_event(tp_backend *backend, tp_backend_event *handle, tp_stream on)
{
    fake_event *event = (fake_event *)*handle;
    if (!event) {
        *handle = (tp_backend_event)(event = calloc(1, sizeof *event));
        event->timeline = (tp_backend_timeline){event, pass_event, await_event};
    }
    return backend->signal(backend, &event->timeline, ++event->recorded, on);
}

static tp_status query_event(tp_backend *backend, tp_backend_event event)
{
    return ((fake_event *)event)->passed == ((fake_event *)event)->recorded ? TP_OK : TP_EMPTY;
}

static tp_status wait_event(tp_backend *backend, tp_backend_event event, tp_stream on)
{
    return backend->wait(backend, &((fake_event *)event)->timeline, ((fake_event *)event)->recorded, on);
}

static tp_status destroy_event(tp_backend *backend, tp_backend_event event)
{
    free(event);
    return TP_OK;
}

static tp_status allocate(tp_backend *backend, uint64_t bytes, void **data)
{
    return (*data = malloc(bytes)) ? TP_OK : TP_ERROR_MEMORY;
}

static tp_status deallocate(tp_backend *backend, void *data)
{
    free(data);
    return TP_OK;
}

static tp_status refuse_to_pin(tp_backend *backend, void *data, uint64_t bytes)
{
    return TP_ERROR_DRIVER;
}

static tp_status download(tp_backend *backend, const tp_backend_image *to, const tp_backend_image *from, tp_size size)
{
    for (uint32_t y = 0; y < size.height; y++)
        memcpy(to->texels + y * to->row_pitch, from->texels + y * from->row_pitch,
               (size_t)size.width * tp_format_bytes(from->format));
    return TP_OK;
}

static tp_context *create_context_without_vulkan(void)
{
    tp_context *made;
    OK(tp_context_create_on(NULL, side->device == TP_DEVICE_CUDA ? 0 : -1, &made));
    side->prepare(made);
    tp_backend *backend = made->backend;
    if (side->device == TP_DEVICE_CPU) {
        backend->record_event = record_event;
        backend->query_event = query_event;
        backend->wait_event = wait_event;
        backend->destroy_event = destroy_event;
        backend->allocate = allocate;
        backend->deallocate = deallocate;
        backend->pin = refuse_to_pin;
        backend->download = download;
    }
    return made;
}

#endif
