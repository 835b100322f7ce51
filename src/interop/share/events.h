/* A timeline made of CUDA events. Vulkan cannot wait on it. Unlike a shared semaphore, it takes no file descriptor and
 * no Vulkan device. One thread signals and enqueues waits, and any may read the value. */
#pragma once

#include "backend.h"

typedef struct tp_event_timeline tp_event_timeline;

tp_status tp_event_timeline_create(tp_backend *backend, tp_event_timeline **timeline);
void tp_event_timeline_destroy(tp_event_timeline *timeline); /* accepts NULL */

/* Values must rise, in the order in which the streams reach them. */
tp_status tp_event_timeline_signal(tp_event_timeline *timeline, uint64_t value, tp_stream stream);

/* The value must have been signalled already. */
tp_status tp_event_timeline_wait(tp_event_timeline *timeline, uint64_t value, tp_stream stream);

tp_status tp_event_timeline_value(tp_event_timeline *timeline, uint64_t *value);
