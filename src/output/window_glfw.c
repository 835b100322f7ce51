#include "output/window.h"

#include "output/x11.h"

#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>

#include <stdlib.h>

enum { VISIBILITY_CHECK_MS = 1000 };

struct tp_window {
    GLFWwindow *handle;
    tp_window_state state;
    uint64_t next_visibility_check;
    tp_window_listener listener;
    void *user;
    double cursor[2]; /* in screen coordinates */
    int size[2];      /* likewise */
    int windowed[4];  /* the place and size to come back to from full screen */
    uint32_t modifiers;
    struct {
        int scancode;
        uint32_t modifiers;
        bool held, repeat;
        bool by_position; /* the controls have had it, so the character that it types is to be ignored */
    } last_press;
    tp_x11 x11;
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
    window_of(handle)->state.size = (tp_size){(uint32_t)width, (uint32_t)height};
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

static void emit_event(GLFWwindow *handle, tp_event event)
{
    tp_window *window = window_of(handle);
    event.modifiers = window->modifiers;
    event.window_x = window->cursor[0] * window->state.size.width / TP_MAX(window->size[0], 1);
    event.window_y = window->cursor[1] * window->state.size.height / TP_MAX(window->size[1], 1);
    window->listener.event(window->user, &event);
}

_Static_assert(TP_KEY_ESCAPE == GLFW_KEY_ESCAPE && TP_KEY_PAGE_DOWN == GLFW_KEY_PAGE_DOWN && TP_KEY_F1 == GLFW_KEY_F1 &&
                   TP_KEY_UNKNOWN == GLFW_KEY_UNKNOWN && TP_MODIFIER_CONTROL == GLFW_MOD_CONTROL &&
                   TP_MODIFIER_ALT == GLFW_MOD_ALT,
               "keys and modifiers have GLFW's values");

/* Unlike toupper, this ignores the locale. */
static int upper_case(int character)
{
    return character >= 'a' && character <= 'z' ? character - 'a' + 'A' : character;
}

static bool is_letter(int key)
{
    return key >= 'A' && key <= 'Z';
}

/* GLFW numbers keys by their position on a US keyboard. Returns the character that the user's layout has there, in
 * upper case, or 0 if that is not ASCII. */
static int ascii_at(int position)
{
    const char *name = position == GLFW_KEY_UNKNOWN ? NULL : glfwGetKeyName(position, 0);
    return name && name[0] > ' ' && !name[1] ? upper_case(name[0]) : 0;
}

static bool layout_is_latin(void)
{
    for (int position = GLFW_KEY_A; position <= GLFW_KEY_Z; position++)
        if (is_letter(ascii_at(position)))
            return true;
    return false;
}

/* Returns the character that a printing key stands for whatever it types, or 0 if what it types counts. The keypad's
 * digits need no Num Lock, and keyboards for other scripts have the US characters on their keycaps too. */
static int character_by_position(int position, bool shift)
{
    if (position >= GLFW_KEY_KP_0 && position <= GLFW_KEY_KP_9)
        return '0' + position - GLFW_KEY_KP_0;
    if (position <= ' ' || position > '~' || layout_is_latin())
        return 0;
    return is_letter(position) || (!shift && !ascii_at(position)) ? position : 0;
}

static void emit_typed(tp_window *window, int key)
{
    const tp_event press = {.type = TP_EVENT_KEY_DOWN,
                            .key = key,
                            .modifiers = window->last_press.modifiers,
                            .repeat = window->last_press.repeat};
    window->listener.typed(window->user, &press);
}

/* X11 gives the modifiers as they were before the key, and the mouse's later events need them as they are. */
static uint32_t modifiers_after(int position, int action, uint32_t before)
{
    uint32_t own = position == GLFW_KEY_LEFT_SHIFT || position == GLFW_KEY_RIGHT_SHIFT       ? TP_MODIFIER_SHIFT
                   : position == GLFW_KEY_LEFT_CONTROL || position == GLFW_KEY_RIGHT_CONTROL ? TP_MODIFIER_CONTROL
                   : position == GLFW_KEY_LEFT_ALT                                           ? TP_MODIFIER_ALT
                                                                                             : 0;
    /* The right Alt key is AltGr on many layouts, so only its release is certain. */
    return action == GLFW_RELEASE ? before & ~(position == GLFW_KEY_RIGHT_ALT ? TP_MODIFIER_ALT : own) : before | own;
}

static void on_key(GLFWwindow *handle, int position, int scancode, int action, int modifiers)
{
    tp_window *window = window_of(handle);
    int ascii = position >= GLFW_KEY_0 && position <= GLFW_KEY_9 ? 0 : ascii_at(position);
    int key = ascii ? ascii : position;
    bool held = window->last_press.held && window->last_press.scancode == scancode;
    window->modifiers = (uint32_t)modifiers;
    if (action == GLFW_RELEASE) {
        window->last_press.held &= !held;
        emit_event(handle, (tp_event){.type = TP_EVENT_KEY_UP, .key = key});
        window->modifiers = modifiers_after(position, action, window->modifiers);
        return;
    }
    int character = character_by_position(position, modifiers & GLFW_MOD_SHIFT);
    if (!character && modifiers & GLFW_MOD_ALT && key > ' ' && key <= '~') /* no character will follow */
        character = modifiers & GLFW_MOD_SHIFT && (key == '[' || key == ']') ? key + '{' - '[' : key;
    window->last_press.scancode = scancode;
    window->last_press.modifiers = window->modifiers;
    window->last_press.held = true;
    window->last_press.repeat = action == GLFW_REPEAT || held; /* GLFW marks no repeat of an unknown key */
    window->last_press.by_position = character != 0;
    emit_event(handle, (tp_event){.type = TP_EVENT_KEY_DOWN, .key = key, .repeat = window->last_press.repeat});
    if (character || position == GLFW_KEY_SPACE || position >= GLFW_KEY_ESCAPE)
        emit_typed(window, character ? character : position);
    window->modifiers = modifiers_after(position, action, window->modifiers);
}

/* GLFW calls this after on_key, with Shift, AltGr, Caps Lock and dead keys applied, and never under Control or Alt. */
static void on_character(GLFWwindow *handle, unsigned int character)
{
    tp_window *window = window_of(handle);
    if (character > ' ' && character <= '~' && !window->last_press.by_position)
        emit_typed(window, upper_case((int)character));
}

static void on_button(GLFWwindow *handle, int button, int action, int modifiers)
{
    window_of(handle)->modifiers = (uint32_t)modifiers;
    emit_event(handle, (tp_event){.type = action == GLFW_RELEASE ? TP_EVENT_BUTTON_UP : TP_EVENT_BUTTON_DOWN,
                                  .button = 1u << button});
}

static void on_cursor(GLFWwindow *handle, double x, double y)
{
    window_of(handle)->cursor[0] = x;
    window_of(handle)->cursor[1] = y;
    emit_event(handle, (tp_event){.type = TP_EVENT_MOVE});
}

static void on_enter(GLFWwindow *handle, int entered)
{
    if (entered)
        glfwGetCursorPos(handle, &window_of(handle)->cursor[0], &window_of(handle)->cursor[1]);
    emit_event(handle, (tp_event){.type = entered ? TP_EVENT_MOVE : TP_EVENT_LEAVE});
}

static void on_scroll(GLFWwindow *handle, double across, double up)
{
    emit_event(handle, (tp_event){.type = TP_EVENT_SCROLL, .scroll = up});
}

static void on_drop(GLFWwindow *handle, int count, const char **paths)
{
    for (int i = 0; i < count; i++)
        emit_event(handle, (tp_event){.type = TP_EVENT_DROP, .path = paths[i]});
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
    glfwWindowHint(GLFW_SCALE_TO_MONITOR, !width && !height);
    glfwWindowHint(GLFW_AUTO_ICONIFY, GLFW_FALSE);
    window->handle = glfwCreateWindow(width ? (int)width : TP_DEFAULT_WIDTH, height ? (int)height : TP_DEFAULT_HEIGHT,
                                      title, NULL, NULL);
    glfwDefaultWindowHints();
    if (!window->handle) {
        free(window);
        return tp_fail(TP_ERROR_NO_DISPLAY, "the window could not be opened (%s)", glfw_error());
    }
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
    *out = window;
    return TP_OK;
}

void tp_window_destroy(tp_window *window)
{
    if (!window)
        return;
    tp_x11_finish(&window->x11);
    glfwDestroyWindow(window->handle);
    free(window);
}

void tp_window_show(tp_window *window, tp_window_listener listener, void *user)
{
    window->listener = listener;
    window->user = user;
    glfwSetKeyCallback(window->handle, on_key);
    glfwSetCharCallback(window->handle, on_character);
    glfwSetMouseButtonCallback(window->handle, on_button);
    glfwSetCursorPosCallback(window->handle, on_cursor);
    glfwSetCursorEnterCallback(window->handle, on_enter);
    glfwSetScrollCallback(window->handle, on_scroll);
    glfwSetDropCallback(window->handle, on_drop);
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

void tp_window_toggle_full_screen(tp_window *window)
{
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

void tp_window_set_title(tp_window *window, const char *title)
{
    glfwSetWindowTitle(window->handle, title);
}

/* Only a GLFW that was built for X11 has this. */
extern unsigned long glfwGetX11Window(GLFWwindow *handle) __attribute__((weak));

tp_status tp_window_connect(tp_window *window, tp_instance *instance, VkSurfaceKHR *surface)
{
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
    return tp_vk_check(glfwCreateWindowSurface(instance->handle, window->handle, NULL, surface),
                       "glfwCreateWindowSurface");
}

bool tp_window_lacks_glx(const tp_window *window)
{
    return window->x11.connection && !window->x11.has_glx;
}

tp_window_state tp_window_pump(tp_window *window, uint32_t timeout_ms)
{
    if (timeout_ms)
        glfwWaitEventsTimeout(timeout_ms / 1000.0);
    else
        glfwPollEvents();
    /* No event reports that a window was hidden, and each query is a round trip to the server, so poll at intervals. */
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
