#include "viewer/survey/environment.h"

#include <stdlib.h>
#include <string.h>

static const double MIN_FPS = 0.2, MAX_FPS = 1000;

/* An empty variable counts as unset. */
static const char *variable_or(const char *name, const char *otherwise)
{
    const char *text = getenv(name);
    return text && *text ? text : otherwise;
}

tp_status tp_environment_apply(tp_viewer_desc *desc, bool *paint_on_screen)
{
    if (!tp_route_name(desc->route))
        return tp_fail(TP_ERROR_INVALID, "the route is %d, which is no tp_route", (int)desc->route);
    const char *route = desc->route ? NULL : variable_or("TENSORPANE_ROUTE", NULL);
    while (route && strcmp(route, tp_route_name(desc->route)) != 0)
        if (!tp_route_name(++desc->route))
            return tp_fail(TP_ERROR_INVALID, "TENSORPANE_ROUTE is \"%.40s\"; it must be auto, direct, relay or host",
                           route);

    const char *paint = variable_or("TENSORPANE_PAINT", "auto");
    *paint_on_screen = strcmp(paint, "screen") == 0;
    if (!*paint_on_screen && strcmp(paint, "auto") != 0)
        return tp_fail(TP_ERROR_INVALID, "TENSORPANE_PAINT is \"%.40s\"; it must be auto or screen", paint);

    char *end;
    const char *fps = desc->max_fps != 0 ? NULL : variable_or("TENSORPANE_FPS", NULL);
    desc->max_fps = fps ? strtod(fps, &end) : desc->max_fps;
    bool in_range = desc->max_fps >= MIN_FPS && desc->max_fps <= MAX_FPS;
    if (fps && (*end || !in_range))
        return tp_fail(TP_ERROR_INVALID, "TENSORPANE_FPS is \"%.40s\"; it must be from %g to %g", fps, MIN_FPS,
                       MAX_FPS);
    if (desc->max_fps != 0 && !in_range)
        return tp_fail(TP_ERROR_INVALID, "the frame rate is %g; it must be from %g to %g", desc->max_fps, MIN_FPS,
                       MAX_FPS);
    return TP_OK;
}
