/* Copies a job's frames into the pipe's own memory. Vulkan starts only for a frame that is on a GPU. */
#pragma once

#include "feed/watch/subscription.h"

/* A list of the GPUs that frames have come from. NULL is an empty one. */
typedef struct tp_download_device tp_download_device;

/* Finds the GPU that a FRAME is on, or NULL for a frame in host memory. Returns TP_EMPTY while its driver starts, which
 * can take seconds. */
tp_status tp_download_find_device(tp_download_device **devices, const tp_message *frame, tp_download_device **found);

/* Takes the claimed frame, as tp_subscription_take does, and copies its texels, with no padding. Blocks until they are
 * there. */
tp_status tp_download_frame(tp_download_device *device, tp_subscription *subscription, char *texels);

/* Returns false if a copy is stuck; then the subscriptions must be leaked. */
bool tp_download_devices_destroy(tp_download_device *devices);
