/* A window's life, size and visibility. Every call that GLFW may take to an X server is behind TP_X11_GUARD. */
#include "viewer/output/window_glfw.h"

#include <stdlib.h>

enum { VISIBILITY_CHECK_MS = 1000, TOGGLE_MS = 1000 };

/* Each is there only if GLFW was built for that platform. */
extern unsigned long glfwGetX11Window(GLFWwindow *handle) __attribute__((weak));
extern void *glfwGetWaylandDisplay(void) __attribute__((weak));
extern void *glfwGetWaylandWindow(GLFWwindow *handle) __attribute__((weak));

static const char *glfw_error(void)
{
    const char *text = NULL;
    glfwGetError(&text);
    return text ? text : "GLFW gave no reason";
}

static void on_size(GLFWwindow *handle, int width, int height)
{
    window_of(handle)->state.size = (tp_size){(uint32_t)width, (uint32_t)height};
    window_of(handle)->events++;
    tp_wayland_presume_visible(&window_of(handle)->wayland);
}

static void on_damage(GLFWwindow *handle)
{
    window_of(handle)->state.damage++;
    window_of(handle)->events++;
    window_of(handle)->next_visibility_check = 0;
}

static void on_iconify(GLFWwindow *handle, int iconified)
{
    on_damage(handle);
}

static void on_focus(GLFWwindow *handle, int focused)
{
    window_of(handle)->last_press.held = false; /* its release may go to another window */
    window_of(handle)->modifiers = 0;
    window_of(handle)->next_visibility_check = 0;
}

static void on_window_size(GLFWwindow *handle, int width, int height)
{
    window_of(handle)->size[0] = width;
    window_of(handle)->size[1] = height;
}

static void on_scale(GLFWwindow *handle, float across, float down)
{
    window_of(handle)->state.scale = across;
    on_damage(handle);
}

/* The fastest monitor's rate: the window may move to that monitor, and on a slower one vsync sets the pace. */
static uint32_t refresh_hz(void)
{
    int count = 0, fastest = 0;
    GLFWmonitor **monitors = glfwGetMonitors(&count);
    for (int i = 0; i < count; i++) {
        const GLFWvidmode *mode = glfwGetVideoMode(monitors[i]);
        fastest = TP_MAX(fastest, mode ? mode->refreshRate : 0);
    }
    return fastest > 0 ? (uint32_t)fastest : TP_DEFAULT_REFRESH_HZ;
}

static tp_status no_server(void)
{
    return tp_fail(TP_ERROR_NO_DISPLAY, "the X server has gone, and GLFW cannot connect a second time");
}

static tp_status open_window(tp_window *window, uint32_t width, uint32_t height, const char *title)
{
    TP_X11_GUARD(no_server());
    glfwDefaultWindowHints();
    glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
    glfwWindowHint(GLFW_VISIBLE, GLFW_FALSE);
    glfwWindowHintString(GLFW_X11_CLASS_NAME, "tensorpane");
    glfwWindowHintString(GLFW_X11_INSTANCE_NAME, "tensorpane");
    glfwWindowHint(GLFW_SCALE_TO_MONITOR, !width && !height);
    glfwWindowHint(GLFW_AUTO_ICONIFY, GLFW_FALSE);
    window->handle = glfwCreateWindow(width ? (int)width : TP_DEFAULT_WIDTH, height ? (int)height : TP_DEFAULT_HEIGHT,
                                      title, NULL, NULL);
    glfwDefaultWindowHints();
    if (!window->handle)
        return tp_fail(TP_ERROR_NO_DISPLAY, "the window could not be opened (%s)", glfw_error());
    glfwSetWindowUserPointer(window->handle, window);
    glfwSetFramebufferSizeCallback(window->handle, on_size);
    glfwSetWindowRefreshCallback(window->handle, on_damage);
    glfwSetWindowIconifyCallback(window->handle, on_iconify);
    glfwSetWindowFocusCallback(window->handle, on_focus);
    glfwSetWindowSizeCallback(window->handle, on_window_size);
    glfwSetWindowContentScaleCallback(window->handle, on_scale);
    glfwGetWindowSize(window->handle, &window->size[0], &window->size[1]);
    glfwGetWindowContentScale(window->handle, &window->state.scale, NULL);
    int pixels[2];
    glfwGetFramebufferSize(window->handle, &pixels[0], &pixels[1]);
    on_size(window->handle, pixels[0], pixels[1]);
    window->state.refresh_hz = refresh_hz();
    return TP_OK;
}

static tp_status window_create(uint32_t width, uint32_t height, const char *title, tp_window **out)
{
    *out = NULL;
    /* Never terminated: the program may have windows of its own, and GLFW keeps no count. */
    if (!glfwInit())
        return tp_fail(TP_ERROR_NO_DISPLAY, "there is no display to open a window on (%s)", glfw_error());
    TP_NEW(tp_window, window);
    TP_TRY_OR(open_window(window, width, height, title), free(window));
    *out = window;
    return TP_OK;
}

static void close_window(tp_window *window)
{
    TP_X11_GUARD();
    glfwDestroyWindow(window->handle);
}

static void window_destroy(tp_window *window)
{
    tp_x11_finish(&window->x11);
    tp_wayland_finish(&window->wayland);
    close_window(window);
    free(window);
}

static void window_show(tp_window *window, tp_window_listener listener, void *user)
{
    TP_X11_GUARD();
    window->listener = listener;
    window->user = user;
    tp_window_listen(window);
    glfwShowWindow(window->handle);
}

/* The monitor that has that point, or else the first. */
static GLFWmonitor *monitor_at(int x, int y)
{
    int count = 0, left, top, width, height;
    GLFWmonitor **monitors = glfwGetMonitors(&count);
    while (count-- > 0) {
        glfwGetMonitorWorkarea(monitors[count], &left, &top, &width, &height);
        if (count == 0 || (x >= left && x < left + width && y >= top && y < top + height))
            return monitors[count];
    }
    return NULL;
}

static void toggle_full_screen(tp_window *window)
{
    TP_X11_GUARD();
    int *was = window->windowed;
    if (glfwGetWindowMonitor(window->handle)) {
        glfwSetWindowMonitor(window->handle, NULL, was[0], was[1], was[2], was[3], GLFW_DONT_CARE);
        return;
    }
    glfwGetWindowPos(window->handle, &was[0], &was[1]);
    glfwGetWindowSize(window->handle, &was[2], &was[3]);
    GLFWmonitor *monitor = monitor_at(was[0] + was[2] / 2, was[1] + was[3] / 2);
    const GLFWvidmode *mode = monitor ? glfwGetVideoMode(monitor) : NULL;
    if (mode)
        glfwSetWindowMonitor(window->handle, monitor, 0, 0, mode->width, mode->height, mode->refreshRate);
}

/* GLFW changes the size at once, as if it had dispatched an event. */
static void window_toggle_full_screen(tp_window *window)
{
    if (!window->wayland.surface) {
        toggle_full_screen(window);
    } else if (tp_wayland_begin_dispatch(tp_deadline(TOGGLE_MS))) {
        toggle_full_screen(window);
        tp_wayland_end_dispatch();
    }
}

static void window_set_title(tp_window *window, const char *title)
{
    TP_X11_GUARD();
    glfwSetWindowTitle(window->handle, title);
}

static tp_status window_connect(tp_window *window, tp_instance *instance, VkSurfaceKHR *surface)
{
    TP_X11_GUARD(no_server());
    uint32_t count = 0;
    const char **extensions = glfwGetRequiredInstanceExtensions(&count);
    TP_TRY(tp_instance_init(instance, extensions, count));
    if (!extensions)
        return tp_fail(TP_ERROR_UNSUPPORTED, "no Vulkan driver can draw on this display; install mesa-vulkan-drivers");
    unsigned long id = glfwGetX11Window ? glfwGetX11Window(window->handle) : 0;
    if (id && tp_x11_init(&window->x11) && instance->get_proc(instance->handle, "vkCreateXcbSurfaceKHR")) {
        glfwGetWindowAttrib(window->handle, GLFW_VISIBLE); /* a round trip, so that the window exists on the server */
        return tp_x11_create_surface(&window->x11, instance, (uint32_t)id, surface);
    }
    if (!id && glfwGetWaylandWindow)
        tp_wayland_init(&window->wayland, glfwGetWaylandDisplay(), glfwGetWaylandWindow(window->handle));
    if (tp_wayland_is_lost(&window->wayland))
        return tp_fail(TP_ERROR_NO_DISPLAY, "the compositor has gone, and GLFW cannot connect a second time");
    return tp_vk_check(glfwCreateWindowSurface(instance->handle, window->handle, NULL, surface),
                       "glfwCreateWindowSurface");
}

static bool window_lacks_glx(const tp_window *window)
{
    return window->x11.connection && !window->x11.has_glx;
}

static bool window_is_on_wayland(const tp_window *window)
{
    return window->wayland.display;
}

static bool window_is_lost(const tp_window *window)
{
    return tp_x11_is_lost(&window->x11) || tp_wayland_is_lost(&window->wayland);
}

static void dispatch(uint32_t timeout_ms)
{
    if (timeout_ms)
        glfwWaitEventsTimeout(timeout_ms / 1000.0);
    else
        glfwPollEvents();
}

/* Each present interrupts the wait, which goes on afterwards. */
static void dispatch_between_presents(tp_window *window, uint32_t timeout_ms)
{
    uint64_t deadline = tp_deadline(timeout_ms);
    bool interrupted = true;
    while (interrupted && tp_wayland_begin_dispatch(deadline)) {
        dispatch(window->events ? 0 : (uint32_t)tp_ms_until(deadline));
        window->state.visible = !tp_wayland_is_hidden(&window->wayland);
        interrupted = tp_wayland_end_dispatch() && !window->events && !glfwWindowShouldClose(window->handle) &&
                      tp_now() < deadline;
    }
    window->events = 0;
}

static void pump(tp_window *window, uint32_t timeout_ms)
{
    TP_X11_GUARD();
    if (window->wayland.surface) {
        dispatch_between_presents(window, timeout_ms);
        return;
    }
    dispatch(timeout_ms);
    /* No event reports that a window was hidden, and each query is a round trip to the server, so poll at intervals. */
    if (tp_now() >= window->next_visibility_check) {
        window->state.visible =
            glfwGetWindowAttrib(window->handle, GLFW_VISIBLE) && !glfwGetWindowAttrib(window->handle, GLFW_ICONIFIED);
        window->next_visibility_check = tp_deadline(VISIBILITY_CHECK_MS);
    }
}

static tp_window_state window_pump(tp_window *window, uint32_t timeout_ms)
{
    if (!window_is_lost(window))
        pump(window, timeout_ms);
    bool lost = window_is_lost(window);
    if (lost && !window->state.closed)
        tp_log(TP_LOG_WARNING, "the window was closed, as its display has gone");
    window->state.closed = lost || glfwWindowShouldClose(window->handle);
    window->state.visible &= !lost;
    return window->state;
}

static void window_wake(tp_window *window)
{
    TP_X11_GUARD();
    window->events++;
    if (window->wayland.surface)
        tp_wayland_wake(&window->wayland);
    else
        glfwPostEmptyEvent();
}

static bool window_begin_present(tp_window *window, tp_size size)
{
    if (!window->wayland.surface)
        return true;
    tp_wayland_begin_present(&window->wayland);
    return size.width == window->state.size.width && size.height == window->state.size.height;
}

static void window_end_present(tp_window *window, bool presented)
{
    if (window->wayland.surface)
        tp_wayland_end_present(&window->wayland, presented);
}

const tp_window_calls tp_windows = {.create = window_create,
                                    .destroy = window_destroy,
                                    .show = window_show,
                                    .toggle_full_screen = window_toggle_full_screen,
                                    .set_title = window_set_title,
                                    .connect = window_connect,
                                    .lacks_glx = window_lacks_glx,
                                    .is_on_wayland = window_is_on_wayland,
                                    .pump = window_pump,
                                    .wake = window_wake,
                                    .is_lost = window_is_lost,
                                    .begin_present = window_begin_present,
                                    .end_present = window_end_present};
