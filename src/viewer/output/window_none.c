/* Takes the place of GLFW and libpng in a build with TENSORPANE_VIEWER=OFF. */
#include "viewer/output/files.h"
#include "viewer/output/window.h"

static tp_status refuse(uint32_t width, uint32_t height, const char *title, tp_window **window)
{
    *window = NULL;
    return tp_fail(TP_ERROR_NO_DISPLAY, "this build of tensorpane has no window, as TENSORPANE_VIEWER was OFF");
}

const tp_window_calls tp_windows = {.create = refuse};

tp_status tp_screenshot_save(const tp_pixels *pixels, char *name, size_t name_size)
{
    return tp_fail(TP_ERROR_UNSUPPORTED, "this build of tensorpane saves no screenshots, as TENSORPANE_VIEWER was OFF");
}
