/* From GLFW's keyboard and mouse callbacks to events. */
#include "viewer/output/window_glfw.h"

static void emit_event(GLFWwindow *handle, tp_event event)
{
    tp_window *window = window_of(handle);
    window->events++;
    event.modifiers = window->modifiers;
    event.window_x = window->cursor[0] * window->state.size.width / TP_MAX(window->size[0], 1);
    event.window_y = window->cursor[1] * window->state.size.height / TP_MAX(window->size[1], 1);
    window->listener(window->user, &event, false);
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
    window->listener(window->user, &press, true);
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

void tp_window_listen(tp_window *window)
{
    glfwSetKeyCallback(window->handle, on_key);
    glfwSetCharCallback(window->handle, on_character);
    glfwSetMouseButtonCallback(window->handle, on_button);
    glfwSetCursorPosCallback(window->handle, on_cursor);
    glfwSetCursorEnterCallback(window->handle, on_enter);
    glfwSetScrollCallback(window->handle, on_scroll);
    glfwSetDropCallback(window->handle, on_drop);
}
