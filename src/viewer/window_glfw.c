#include "viewer/window.h"

#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>

#include <dlfcn.h>
#include <stdlib.h>

enum { USUAL_REFRESH_HZ = 60, VISIBILITY_CHECK_MS = 100 };

struct tp_window {
    GLFWwindow *handle;
    tp_window_state state;
    uint64_t next_visibility_check;
};

static const char *glfw_error(void)
{
    const char *text = NULL;
    glfwGetError(&text);
    return text ? text : "GLFW gave no reason";
}

static tp_window *window_of(GLFWwindow *handle)
{
    return glfwGetWindowUserPointer(handle);
}

static void on_size(GLFWwindow *handle, int width, int height)
{
    window_of(handle)->state.size = (VkExtent2D){(uint32_t)width, (uint32_t)height};
}

static void on_damage(GLFWwindow *handle)
{
    window_of(handle)->state.damage++;
    window_of(handle)->next_visibility_check = 0;
}

static void on_iconify(GLFWwindow *handle, int iconified)
{
    on_damage(handle);
}

/* The fastest monitor's: the window may move to it, and a slower one holds the swapchain back by itself. */
static uint32_t refresh_hz(void)
{
    int count = 0, fastest = 0;
    GLFWmonitor **monitors = glfwGetMonitors(&count);
    for (int i = 0; i < count; i++) {
        const GLFWvidmode *mode = glfwGetVideoMode(monitors[i]);
        fastest = TP_MAX(fastest, mode ? mode->refreshRate : 0);
    }
    return fastest > 0 ? (uint32_t)fastest : USUAL_REFRESH_HZ;
}

tp_status tp_window_create(uint32_t width, uint32_t height, const char *title, tp_window **out)
{
    *out = NULL;
    /* Never terminated: the program may have windows of its own, and GLFW keeps no count. */
    if (!glfwInit())
        return tp_fail(TP_ERROR_NO_DISPLAY, "there is no display to open a window on (%s)", glfw_error());
    tp_window *window = tp_alloc(sizeof *window);
    if (!window)
        return TP_ERROR_MEMORY;
    glfwDefaultWindowHints();
    glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
    glfwWindowHint(GLFW_VISIBLE, GLFW_FALSE);
    glfwWindowHintString(GLFW_X11_CLASS_NAME, "tensorpane");
    glfwWindowHintString(GLFW_X11_INSTANCE_NAME, "tensorpane");
    window->handle = glfwCreateWindow((int)width, (int)height, title, NULL, NULL);
    glfwDefaultWindowHints();
    if (!window->handle) {
        free(window);
        return tp_fail(TP_ERROR_NO_DISPLAY, "the window could not be opened (%s)", glfw_error());
    }
    glfwSetWindowUserPointer(window->handle, window);
    glfwSetFramebufferSizeCallback(window->handle, on_size);
    glfwSetWindowRefreshCallback(window->handle, on_damage);
    glfwSetWindowIconifyCallback(window->handle, on_iconify);
    int pixels[2];
    glfwGetFramebufferSize(window->handle, &pixels[0], &pixels[1]);
    on_size(window->handle, pixels[0], pixels[1]);
    window->state.refresh_hz = refresh_hz();
    *out = window;
    return TP_OK;
}

void tp_window_destroy(tp_window *window)
{
    if (window)
        glfwDestroyWindow(window->handle);
    free(window);
}

void tp_window_show(tp_window *window)
{
    glfwShowWindow(window->handle);
}

void tp_window_set_title(tp_window *window, const char *title)
{
    glfwSetWindowTitle(window->handle, title);
}

tp_status tp_window_connect(tp_window *window, tp_instance *instance, VkSurfaceKHR *surface)
{
    uint32_t count = 0;
    const char **extensions = glfwGetRequiredInstanceExtensions(&count);
    TP_TRY(tp_instance_init(instance, extensions, count));
    if (!extensions)
        return tp_fail(TP_ERROR_UNSUPPORTED, "no Vulkan driver can draw on this display; install mesa-vulkan-drivers");
    return tp_vk_check(glfwCreateWindowSurface(instance->handle, window->handle, NULL, surface),
                       "glfwCreateWindowSurface");
}

/* Only a GLFW that was built for X11 has this. */
extern void *glfwGetX11Display(void) __attribute__((weak));

bool tp_window_lacks_glx(const tp_window *window)
{
    void *display = glfwGetX11Display ? glfwGetX11Display() : NULL;
    void *xlib = display ? dlopen("libX11.so.6", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!xlib)
        return false;
    int (*query)(void *display, const char *name, int *opcode, int *event, int *error), unused;
    *(void **)&query = dlsym(xlib, "XQueryExtension");
    bool lacks = query && !query(display, "GLX", &unused, &unused, &unused);
    dlclose(xlib);
    return lacks;
}

tp_window_state tp_window_pump(tp_window *window, uint32_t timeout_ms)
{
    if (timeout_ms)
        glfwWaitEventsTimeout(timeout_ms / 1000.0);
    else
        glfwPollEvents();
    /* No event says that a window was hidden, and each question is a round trip to the server. */
    if (tp_now() >= window->next_visibility_check) {
        window->state.visible =
            glfwGetWindowAttrib(window->handle, GLFW_VISIBLE) && !glfwGetWindowAttrib(window->handle, GLFW_ICONIFIED);
        window->next_visibility_check = tp_deadline(VISIBILITY_CHECK_MS);
    }
    window->state.closed = glfwWindowShouldClose(window->handle);
    return window->state;
}

void tp_window_wake(tp_window *window)
{
    glfwPostEmptyEvent();
}
