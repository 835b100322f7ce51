#include "viewer/survey/environment.h"

#include <stdlib.h>
#include <string.h>

static const double MIN_FPS = 0.2, MAX_FPS = 1000;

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

tp_status tp_route_read_paint(bool *on_screen)
{
    const char *name = getenv("TENSORPANE_PAINT");
    *on_screen = name && strcmp(name, "screen") == 0;
    if (name && *name && !*on_screen && strcmp(name, "auto") != 0)
        return tp_fail(TP_ERROR_INVALID, "TENSORPANE_PAINT is \"%.40s\"; it must be auto or screen", name);
    return TP_OK;
}

static bool is_frame_rate(double fps)
{
    return fps >= MIN_FPS && fps <= MAX_FPS;
}

tp_status tp_max_fps_resolve(double *max_fps)
{
    char *end;
    const char *text = getenv("TENSORPANE_FPS");
    if (*max_fps != 0 && !is_frame_rate(*max_fps))
        return tp_fail(TP_ERROR_INVALID, "the frame rate is %g; it must be from %g to %g", *max_fps, MIN_FPS, MAX_FPS);
    if (*max_fps != 0 || !text || !*text)
        return TP_OK;
    *max_fps = strtod(text, &end);
    if (*end || !is_frame_rate(*max_fps))
        return tp_fail(TP_ERROR_INVALID, "TENSORPANE_FPS is \"%.40s\"; it must be from %g to %g", text, MIN_FPS,
                       MAX_FPS);
    return TP_OK;
}
