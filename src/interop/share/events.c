#include "interop/share/events.h"

#include <stdlib.h>

typedef struct signalled {
    struct signalled *next;
    tp_backend_event event;
    uint64_t value;
} signalled;

/* It has as many events as the thread was ever signals ahead of its stream, which CUDA's launch queue bounds. */
struct tp_event_timeline {
    tp_backend *backend;
    pthread_mutex_t mutex;
    uint64_t reached;
    signalled *pending, **pending_end; /* oldest first */
    signalled *unused;
};

tp_status tp_event_timeline_create(tp_backend *backend, tp_event_timeline **out)
{
    TP_NEW(tp_event_timeline, self);
    *out = self;
    *self = (tp_event_timeline){backend, .pending_end = &self->pending};
    pthread_mutex_init(&self->mutex, NULL);
    return TP_OK;
}

void tp_event_timeline_destroy(tp_event_timeline *self)
{
    if (!self)
        return;
    *self->pending_end = self->unused;
    for (signalled *each; (each = self->pending); free(each)) {
        self->pending = each->next;
        if (each->event)
            (void)self->backend->destroy_event(self->backend, each->event);
    }
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

static void push_unused(tp_event_timeline *self, signalled *done)
{
    done->next = self->unused;
    self->unused = done;
}

tp_status tp_event_timeline_signal(tp_event_timeline *self, uint64_t value, tp_stream stream)
{
    pthread_mutex_lock(&self->mutex);
    signalled *added = self->unused;
    self->unused = added ? added->next : NULL;
    pthread_mutex_unlock(&self->mutex);
    if (!added && !(added = tp_alloc(sizeof *added)))
        return TP_ERROR_MEMORY;

    /* Outside the mutex, since this blocks while the stream's launch queue is full. */
    tp_status status = self->backend->record_event(self->backend, &added->event, stream);
    pthread_mutex_lock(&self->mutex);
    if (status == TP_OK) {
        *added = (signalled){NULL, added->event, value};
        *self->pending_end = added;
        self->pending_end = &added->next;
    } else {
        push_unused(self, added);
    }
    pthread_mutex_unlock(&self->mutex);
    return status;
}

tp_status tp_event_timeline_wait(tp_event_timeline *self, uint64_t value, tp_stream stream)
{
    pthread_mutex_lock(&self->mutex);
    const signalled *first = value > self->reached ? self->pending : NULL;
    while (first && first->value < value)
        first = first->next;
    tp_backend_event event = first ? first->event : NULL;
    pthread_mutex_unlock(&self->mutex);
    /* Only this thread records the event again. */
    return event ? self->backend->wait_event(self->backend, event, stream) : TP_OK;
}

tp_status tp_event_timeline_value(tp_event_timeline *self, uint64_t *value)
{
    tp_status status = TP_OK;
    pthread_mutex_lock(&self->mutex);
    while (self->pending && (status = self->backend->query_event(self->backend, self->pending->event)) == TP_OK) {
        signalled *done = self->pending;
        self->reached = done->value;
        if (!(self->pending = done->next))
            self->pending_end = &self->pending;
        push_unused(self, done);
    }
    *value = self->reached;
    pthread_mutex_unlock(&self->mutex);
    return TP_MIN(status, TP_OK);
}
