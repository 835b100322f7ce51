#include "survey/route.h"

#include "share/share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *tp_route_name(tp_route route)
{
    static const char *const names[] = {"auto", "direct", "relay", "host"};
    return (size_t)route < TP_COUNT(names) ? names[route] : NULL;
}

tp_status tp_route_resolve(tp_route *route)
{
    if (!tp_route_name(*route))
        return tp_fail(TP_ERROR_INVALID, "the route is %d, which is no tp_route", (int)*route);
    const char *name = getenv("TENSORPANE_ROUTE");
    if (*route != TP_ROUTE_AUTO || !name || !*name)
        return TP_OK;
    for (tp_route known = TP_ROUTE_AUTO; tp_route_name(known); known++)
        if (strcmp(name, tp_route_name(known)) == 0) {
            *route = known;
            return TP_OK;
        }
    return tp_fail(TP_ERROR_INVALID, "TENSORPANE_ROUTE is \"%.40s\"; it must be auto, direct, relay or host", name);
}

/* Two device names and a phrase must fit in one sentence. */
#define NAME "%.120s"
#define DECIDE(decision, chosen, ...)                                                                                  \
    ((decision)->route = (chosen), snprintf((decision)->reason, sizeof(decision)->reason, __VA_ARGS__), TP_OK)

static tp_status decide_for_cpu(tp_route forced, tp_decision *decision)
{
    if (forced == TP_ROUTE_DIRECT)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the route direct was forced, but the tensor is on the CPU");
    if (forced == TP_ROUTE_RELAY)
        return DECIDE(decision, TP_ROUTE_RELAY, "it was forced; " NAME " draws", decision->draw_device->name);
    return DECIDE(decision, TP_ROUTE_HOST, "the tensor is on the CPU; " NAME " draws", decision->draw_device->name);
}

static tp_status decide_for_cuda(const tp_display *display, const tp_physical *own, tp_route forced,
                                 tp_decision *decision)
{
    const char *objection = tp_display_objection(display, own);
    if (!objection && own != decision->draw_device)
        objection = "another device draws this window already";
    if (forced == TP_ROUTE_DIRECT && objection)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the route direct was forced, but %s cannot present: %s", own->name,
                       objection);
    if (objection)
        return DECIDE(decision, TP_ROUTE_RELAY, NAME " cannot present (%s), so " NAME " draws", own->name, objection,
                      decision->draw_device->name);
    if (forced == TP_ROUTE_RELAY)
        return DECIDE(decision, TP_ROUTE_RELAY, "it was forced; " NAME " draws", decision->draw_device->name);
    return DECIDE(decision, TP_ROUTE_DIRECT, NAME " holds the tensor and can present", own->name);
}

tp_status tp_route_decide(const tp_display *display, const tp_physical *draw_device, int cuda_index, tp_route forced,
                          tp_decision *decision)
{
    const tp_physical *own = NULL;
    if (cuda_index >= 0 && forced == TP_ROUTE_HOST)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the route host was forced, but the tensor is on CUDA; relay takes it "
                                             "through host memory");
    if (cuda_index >= 0)
        TP_TRY(tp_match_cuda(display->physicals, cuda_index, &own));
    TP_TRY(tp_display_choose(display, draw_device ? draw_device : own, &decision->draw_device));
    return own ? decide_for_cuda(display, own, forced, decision) : decide_for_cpu(forced, decision);
}
