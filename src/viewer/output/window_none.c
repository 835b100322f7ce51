/* Takes the place of GLFW and libpng in a build with TENSORPANE_VIEWER=OFF. No window is ever made, so of the
 * window's calls only create is reached. */
#include "viewer/output/files.h"
#include "viewer/output/window.h"

tp_status tp_window_create(uint32_t width, uint32_t height, const char *title, tp_window **window)
{
    *window = NULL;
    return tp_fail(TP_ERROR_NO_DISPLAY, "this build of tensorpane has no window, as TENSORPANE_VIEWER was OFF");
}

void tp_window_destroy(tp_window *window)
{
}

void tp_window_show(tp_window *window, tp_window_listener listener, void *user)
{
}

void tp_window_toggle_full_screen(tp_window *window)
{
}

void tp_window_set_title(tp_window *window, const char *title)
{
}

tp_status tp_window_connect(tp_window *window, tp_instance *instance, VkSurfaceKHR *surface)
{
    return TP_ERROR_NO_DISPLAY;
}

bool tp_window_lacks_glx(const tp_window *window)
{
    return false;
}

tp_window_state tp_window_pump(tp_window *window, uint32_t timeout_ms)
{
    return (tp_window_state){.closed = true};
}

void tp_window_wake(tp_window *window)
{
}

bool tp_window_is_lost(const tp_window *window)
{
    return true;
}

bool tp_window_begin_present(tp_window *window, tp_size size)
{
    return false;
}

void tp_window_end_present(tp_window *window, bool presented)
{
}

tp_status tp_screenshot_save(const tp_pixels *pixels, char *name, size_t name_size)
{
    return tp_fail(TP_ERROR_UNSUPPORTED, "this build of tensorpane saves no screenshots, as TENSORPANE_VIEWER was OFF");
}
