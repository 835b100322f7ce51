/* A window, with GLFW hidden behind it. Calls are for the main thread, unless they say otherwise. */
#pragma once

#include "interop/vulkan/instance.h"
#include "picture/tiling/screen.h"

#include <tensorpane/viewer.h>

typedef struct tp_window tp_window;

/* Gets the type, key, repeat, button, modifiers, scroll and path of each event, and the cursor in pixels.
 *
 * With `typed` it gets a key press once more, for the built-in keys: key is the character typed, in upper case, or a
 * key that does not print. That follows the press's event, under an input method perhaps in a later `pump`. */
typedef void (*tp_window_listener)(void *user, const tp_event *event, bool typed);

typedef struct tp_window_calls {
    /* Returns TP_ERROR_NO_DISPLAY if no window can be opened. The window starts hidden. A size of 0 means the default.
     */
    tp_status (*create)(uint32_t width, uint32_t height, const char *title, tp_window **window);
    void (*destroy)(tp_window *window);
    void (*show)(tp_window *window, tp_window_listener listener, void *user);
    void (*toggle_full_screen)(tp_window *window);
    void (*set_title)(tp_window *window, const char *title);

    /* Makes an instance that has the window system's extensions, and the window's surface on it. */
    tp_status (*connect)(tp_window *window, tp_instance *instance, VkSurfaceKHR *surface);

    /* Whether the window is on an X server that has no GLX. */
    bool (*lacks_glx)(const tp_window *window);
    bool (*is_on_wayland)(const tp_window *window);

    /* Handles the events of every window, after waiting up to timeout_ms for one. */
    tp_window_state (*pump)(tp_window *window, uint32_t timeout_ms);

    /* Ends the wait in `pump`, from any thread. */
    void (*wake)(tp_window *window);

    /* Whether the X server or the compositor has gone, which closes the window. Any thread. */
    bool (*is_lost)(const tp_window *window);

    /* The drawing thread calls both around each present. The first returns false if the image must not be presented, as
     * the window no longer has the size that it was drawn for. */
    bool (*begin_present)(tp_window *window, tp_size size);
    void (*end_present)(tp_window *window, bool presented);
} tp_window_calls;

/* A build with no window has only `create`, which fails. */
extern const tp_window_calls tp_windows;
