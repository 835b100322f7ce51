#include "feed/pipe/download.h"

#include "picture/channel/relay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tp_download_device {
    tp_download_device *next;
    uint8_t uuid[VK_UUID_SIZE];
    pthread_t starter;
    atomic_bool started; /* only `starter` may touch `context` and `problem` until this is set */
    tp_context *context; /* NULL if it could not be made; then `problem` says why */
    char problem[TP_MESSAGE_SIZE];
    tp_relay relay;
};

static void *start_driver(void *user)
{
    tp_download_device *device = user;
    if (tp_context_create_for_cpu(device->uuid, &device->context) != TP_OK)
        snprintf(device->problem, sizeof device->problem, "%s", tp_last_error());
    device->started = true;
    return NULL;
}

tp_status tp_download_find_device(tp_download_device **devices, const tp_message *frame, tp_download_device **found)
{
    *found = NULL;
    if (frame->picture.device != TP_DEVICE_CUDA)
        return TP_OK;
    while (*devices && memcmp((*devices)->uuid, frame->memory.device_uuid, VK_UUID_SIZE) != 0)
        devices = &(*devices)->next;
    if (!*devices) {
        TP_NEW(tp_download_device, device);
        memcpy(device->uuid, frame->memory.device_uuid, sizeof device->uuid);
        TP_TRY_OR(tp_thread_start(&device->starter, "tp-driver", start_driver, device), free(device));
        *devices = device;
    }
    *found = *devices;
    return (*found)->started ? TP_OK : TP_EMPTY;
}

tp_status tp_download_frame(tp_download_device *device, tp_subscription *subscription, char *texels)
{
    tp_channel_frame frame;
    if (device && !device->context)
        return tp_fail(TP_ERROR_DEVICE, "%s", device->problem);
    if (device)
        TP_TRY(tp_context_check_tiling(device->context, &subscription->claimed.packet.message.tiling));
    TP_TRY(tp_subscription_take(subscription, device ? device->context : NULL, &frame));
    return tp_relay_read(device ? &device->relay : &(tp_relay){0}, &frame, texels);
}

bool tp_download_devices_destroy(tp_download_device *devices)
{
    for (tp_download_device *device; (device = devices); free(device)) {
        pthread_join(device->starter, NULL);
        if (!tp_relay_finish(&device->relay))
            return false;
        tp_context_destroy(device->context);
        devices = device->next;
    }
    return true;
}
