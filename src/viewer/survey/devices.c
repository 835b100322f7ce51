#include "viewer/survey/devices.h"

#include "viewer/output/swapchain.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct tp_route_entry {
    struct tp_route_entry *next;
    int cuda_index; /* -1 for CPU tensors, and for another process's frames */
    int device;     /* as tp_route_choose takes it */
    int painter;    /* the painter when the route was chosen; the entry is stale once that changes */
    tp_device_route route;
} tp_route_entry;

tp_status tp_devices_init(tp_devices *devices, const tp_viewer_desc *desc, bool paint_on_screen)
{
    tp_display *display = &devices->display;
    tp_machine *machine = &devices->machine;
    *devices = (tp_devices){.painter_index = TP_NO_DEVICE};
    *machine = (tp_machine){.offscreen = desc->flags & TP_VIEWER_OFFSCREEN,
                            .paint_on_screen = paint_on_screen,
                            .forced = desc->route,
                            .presenter = TP_NO_DEVICE,
                            .painter = TP_NO_DEVICE};
    pthread_mutex_init(&devices->mutex, NULL);
    TP_TRY(tp_display_init(display, desc));
    machine->physicals = display->physicals;
    for (uint32_t i = 0; i < display->physicals->count; i++) {
        machine->cannot_present[i] = display->presents[i].cannot;
        machine->cannot_paint[i] = display->physicals->devices[i].unfit;
    }
    return tp_route_choose(machine, TP_NO_DEVICE, &(tp_route_choice){0});
}

void tp_devices_finish(tp_devices *devices)
{
    for (tp_route_entry *entry; (entry = devices->routes); free(entry)) {
        devices->routes = entry->next;
        tp_context_destroy(entry->route.context);
    }
    for (size_t i = 0; i < TP_COUNT(devices->contexts); i++) {
        /* A leaked object keeps its device alive, so the instance must be leaked too. */
        tp_context *context = devices->contexts[i];
        if (context && atomic_load(&context->gpu->references) + atomic_load(&context->references) > 2)
            devices->display.instance.owned = false;
        tp_context_destroy(context);
    }
    tp_display_finish(&devices->display);
    pthread_mutex_destroy(&devices->mutex);
}

/* Some drivers report present support and then fail to create a swapchain, so a presenter must create one here. */
static tp_status open_device(tp_devices *devices, int index, bool presents)
{
    if (devices->contexts[index])
        return TP_OK;
    const tp_display *display = &devices->display;
    tp_instance borrowed = display->instance;
    borrowed.owned = false;
    tp_gpu *gpu;
    TP_TRY(tp_gpu_create(&borrowed, &display->physicals->devices[index % TP_SECOND_DEVICE],
                         (tp_gpu_options){presents ? &display->presents[index].family : NULL, .compute_only = true},
                         &gpu));
    tp_status status = presents ? tp_swapchain_probe(gpu, display) : TP_OK;
    if (status == TP_OK)
        status = tp_context_create_on(gpu, -1, &devices->contexts[index]);
    tp_gpu_release(gpu);
    return status;
}

/* Sets *cannot, a device's cannot_present or cannot_paint entry, unless no other device could take over. Returns
 * whether it did. Keeps the error text. */
static bool rule_out(tp_devices *devices, const char **cannot, const char *reason)
{
    char cause[TP_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", tp_last_error());
    *cannot = reason;
    bool has_other = tp_route_choose(&devices->machine, TP_NO_DEVICE, &(tp_route_choice){0}) == TP_OK;
    if (has_other)
        tp_log(TP_LOG_INFO, "another device takes over: %s", cause);
    else
        *cannot = NULL;
    tp_set_error("%s", cause);
    return has_other;
}

/* Chooses, and opens the presenter and the painter. */
static tp_status open_decision(tp_devices *devices, int tensor_device, tp_route_choice *decision)
{
    tp_machine *machine = &devices->machine;
    for (;;) {
        TP_TRY(tp_route_choose(machine, tensor_device, decision));
        tp_status status = machine->offscreen ? TP_OK : open_device(devices, decision->presenter, true);
        if (status != TP_OK) {
            if (!rule_out(devices, &machine->cannot_present[decision->presenter],
                          "its driver accepts this display, but makes no swapchain for it"))
                return status;
            continue;
        }
        if (!machine->offscreen) {
            machine->presenter = decision->presenter;
            devices->presenter = devices->contexts[decision->presenter];
        }
        if ((status = open_device(devices, decision->painter, false)) == TP_OK)
            break;
        if (!rule_out(devices, &machine->cannot_paint[decision->painter % TP_SECOND_DEVICE],
                      "its driver makes no device"))
            return status;
    }
    return TP_OK;
}

static void set_painter(tp_devices *devices, const tp_route_choice *decision)
{
    if (decision->pins_painter)
        devices->machine.painter = decision->painter;
    devices->painter_index = decision->painter;
    devices->painter = devices->contexts[decision->painter];
}

/* A stale entry for the same CUDA device shares its context, so that the device's channels keep their storage. */
static tp_status open_route(tp_devices *devices, tp_route_entry *entry, const tp_route_entry *stale)
{
    tp_route_choice *decision = &entry->route.decision;
    TP_TRY(open_decision(devices, entry->device, decision));
    TP_TRY(open_device(devices, decision->holder, false));
    tp_context *holder = devices->contexts[decision->holder];
    if (entry->cuda_index < 0)
        entry->route.context = tp_context_retain(holder);
    else if (stale && (stale->route.context->gpu == holder->gpu || entry->device == TP_CUDA_ONLY))
        entry->route.context = tp_context_retain(stale->route.context);
    else if (entry->device == TP_CUDA_ONLY)
        TP_TRY(tp_context_create_without_vulkan(entry->cuda_index, decision->reason, &entry->route.context));
    else
        TP_TRY(tp_context_create_on(holder->gpu, entry->cuda_index, &entry->route.context));
    set_painter(devices, decision);
    entry->painter = decision->painter;
    tp_log(TP_LOG_INFO, "route %s: %s", tp_route_name(decision->route), decision->reason);
    return TP_OK;
}

/* With the mutex held. For a CUDA device, `device` is ignored. */
static tp_status find_route(tp_devices *devices, int cuda_index, int device, tp_stream stream,
                            const tp_device_route **route)
{
    const tp_route_entry *last = devices->routes;
    while (last && (last->cuda_index != cuda_index || (cuda_index < 0 && last->device != device)))
        last = last->next;
    if (last && last->painter == devices->painter_index) {
        *route = &last->route;
        return TP_OK;
    }
    if (cuda_index >= 0) {
        const tp_physical *match;
        TP_TRY(tp_cuda_refuse_capture(stream));
        tp_status matched = tp_match_cuda(devices->machine.physicals, cuda_index, &match);
        TP_TRY(matched == TP_ERROR_UNSUPPORTED ? TP_OK : matched);
        device = matched == TP_OK ? (int)(match - devices->machine.physicals->devices) : TP_CUDA_ONLY;
    }
    TP_NEW(tp_route_entry, entry);
    *entry = (tp_route_entry){devices->routes, cuda_index, device};
    TP_TRY_OR(open_route(devices, entry, last), free(entry));
    devices->routes = entry;
    *route = &entry->route;
    return TP_OK;
}

tp_status tp_devices_route_tensor(tp_devices *devices, int cuda_index, tp_stream stream, const tp_device_route **route)
{
    pthread_mutex_lock(&devices->mutex);
    tp_status status = find_route(devices, cuda_index, TP_CPU, stream, route);
    pthread_mutex_unlock(&devices->mutex);
    return status;
}

tp_status tp_devices_route_gpu(tp_devices *devices, const uint8_t uuid[VK_UUID_SIZE], const tp_device_route **route)
{
    const tp_physicals *list = devices->machine.physicals;
    const tp_physical *match = tp_physicals_find(list, uuid);
    if (!match)
        return tp_fail(TP_ERROR_DEVICE, "no Vulkan device here has the UUID of the GPU that the frame is on");
    pthread_mutex_lock(&devices->mutex);
    tp_status status = find_route(devices, -1, (int)(match - list->devices), NULL, route);
    pthread_mutex_unlock(&devices->mutex);
    return status;
}

tp_status tp_devices_start(tp_devices *devices)
{
    tp_route_choice decision;
    tp_status status = TP_OK;
    pthread_mutex_lock(&devices->mutex);
    if (!devices->painter && (status = open_decision(devices, TP_NO_DEVICE, &decision)) == TP_OK)
        set_painter(devices, &decision);
    pthread_mutex_unlock(&devices->mutex);
    return status;
}

bool tp_devices_drop_painter(tp_devices *devices, const char *reason)
{
    tp_machine *machine = &devices->machine;
    tp_route_choice decision;
    pthread_mutex_lock(&devices->mutex);
    int painter = devices->painter_index, fixed = machine->painter;
    machine->painter = TP_NO_DEVICE;
    bool dropped = painter != machine->presenter &&
                   rule_out(devices, &machine->cannot_paint[painter % TP_SECOND_DEVICE], reason) &&
                   open_decision(devices, TP_NO_DEVICE, &decision) == TP_OK;
    if (dropped)
        set_painter(devices, &decision);
    else
        machine->painter = fixed;
    pthread_mutex_unlock(&devices->mutex);
    return dropped;
}
