#include "viewer/survey/route.h"

#include <stdio.h>

const char *tp_route_name(tp_route route)
{
    static const char *const names[] = {"auto", "direct", "relay", "host"};
    return (size_t)route < TP_COUNT(names) ? names[route] : NULL;
}

/* Why a device cannot be the presenter, or NULL. It must be able to paint too, as the painter of last resort. */
static const char *why_not_presenter(const tp_machine *machine, int device)
{
    return machine->cannot_present[device] ? machine->cannot_present[device] : machine->cannot_paint[device];
}

/* The best presenter: `preferred` if it can, and otherwise the one of the highest rank that can. */
static int choose_presenter(const tp_machine *machine, int preferred)
{
    /* A forced relay works around a broken NVIDIA swapchain. Offscreen, both it and TENSORPANE_PAINT=screen mean that
     * the tensor's GPU should not paint. */
    bool avoid_nvidia = machine->forced == TP_ROUTE_RELAY || (machine->offscreen && machine->paint_on_screen);
    int best = TP_NO_DEVICE;
    uint64_t best_score = 0;
    for (int i = 0; i < (int)machine->physicals->count; i++) {
        const tp_physical *physical = &machine->physicals->devices[i];
        bool avoided = avoid_nvidia && tp_physical_is_nvidia(physical);
        uint64_t score = (uint64_t)!avoided << 33 | (uint64_t)(i == preferred) << 32 | (uint32_t)physical->rank;
        if (!why_not_presenter(machine, i) && score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static const char *name_of(const tp_machine *machine, int device)
{
    return machine->physicals->devices[device % TP_SECOND_DEVICE].name;
}

static bool is_cuda(int tensor_device)
{
    return tensor_device >= 0 || tensor_device == TP_CUDA_ONLY;
}

/* Truncates a device name, so that three names and a phrase fit in one message. */
#define NAME "%.100s"
#define FORMAT_TEXT(text, ...) snprintf(text, TP_MESSAGE_SIZE, __VA_ARGS__)

/* Why a CUDA tensor does not take the direct route. */
static void explain_relay(const tp_machine *machine, int gpu, const tp_route_choice *decision, char *text)
{
    const char *name = gpu >= 0 ? name_of(machine, gpu) : NULL;
    if (!name)
        FORMAT_TEXT(text, "the tensor's GPU has no Vulkan driver");
    else if (machine->cannot_paint[gpu])
        FORMAT_TEXT(text, NAME " cannot paint: %s", name, machine->cannot_paint[gpu]);
    else if (machine->cannot_present[gpu])
        FORMAT_TEXT(text, NAME " cannot present: %s", name, machine->cannot_present[gpu]);
    else if (machine->offscreen && machine->paint_on_screen)
        FORMAT_TEXT(text, "TENSORPANE_PAINT is screen");
    else
        FORMAT_TEXT(text, NAME " cannot %s: another device does so already", name,
                    decision->painter == gpu ? "present" : "paint");
}

static tp_status name_route(const tp_machine *machine, int tensor_device, tp_route_choice *decision)
{
    char why[TP_MESSAGE_SIZE] = "it was forced";
    bool direct = decision->painter == tensor_device && (machine->offscreen || decision->presenter == tensor_device);
    decision->route = machine->forced == TP_ROUTE_RELAY ? TP_ROUTE_RELAY
                      : !is_cuda(tensor_device)         ? TP_ROUTE_HOST
                      : direct                          ? TP_ROUTE_DIRECT
                                                        : TP_ROUTE_RELAY;
    if (decision->route == TP_ROUTE_DIRECT) {
        FORMAT_TEXT(decision->reason, NAME " holds the tensor and %s", name_of(machine, tensor_device),
                    machine->offscreen ? "paints" : "can present");
        return TP_OK;
    }
    if (decision->route == TP_ROUTE_HOST)
        FORMAT_TEXT(why, "the tensor is on the CPU");
    else if (machine->forced != TP_ROUTE_RELAY)
        explain_relay(machine, tensor_device, decision, why);
    if (machine->forced == TP_ROUTE_DIRECT && tensor_device != TP_NO_DEVICE)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the route direct was forced, but %s", why);
    if (machine->offscreen || decision->painter == decision->presenter)
        FORMAT_TEXT(decision->reason, "%.250s; " NAME " draws", why, name_of(machine, decision->painter));
    else
        FORMAT_TEXT(decision->reason, "%.250s; " NAME " paints, and " NAME " presents", why,
                    name_of(machine, decision->painter), name_of(machine, decision->presenter));
    return TP_OK;
}

tp_status tp_route_choose(const tp_machine *machine, int tensor_device, tp_route_choice *decision)
{
    bool relay = machine->forced == TP_ROUTE_RELAY;
    if (is_cuda(tensor_device) && machine->forced == TP_ROUTE_HOST)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the route host was forced, but the tensor is on CUDA; relay takes it "
                                             "through host memory");
    int presenter = machine->presenter >= 0 ? machine->presenter : choose_presenter(machine, tensor_device);
    if (presenter < 0)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "no Vulkan device can %s here (%s: %s); install mesa-vulkan-drivers, whose lavapipe can",
                       machine->offscreen ? "paint" : "present", name_of(machine, 0), why_not_presenter(machine, 0));

    /* A CPU tensor is written straight to whichever device paints, unless it is to be relayed. */
    int holder = tensor_device == TP_CPU && relay ? presenter : tensor_device;
    bool holder_paints =
        holder >= 0 && !machine->cannot_paint[holder] && !machine->paint_on_screen && !(relay && machine->offscreen);
    holder += relay && holder == presenter ? TP_SECOND_DEVICE : 0;
    int painter = machine->painter >= 0 ? machine->painter : holder_paints ? holder : presenter;
    *decision = (tp_route_choice){.holder = holder >= 0 ? holder : painter,
                                  .painter = painter,
                                  .presenter = presenter,
                                  .pins_painter = painter == holder || (machine->offscreen && holder >= 0)};
    return name_route(machine, tensor_device, decision);
}
