/* What window_glfw.c and window_input.c share. */
#pragma once

#include "viewer/output/wayland.h"
#include "viewer/output/window.h"
#include "viewer/output/x11.h"

#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>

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
        bool by_position; /* the built-in keys have had it, so the character that it types is to be ignored */
    } last_press;
    _Atomic uint32_t events; /* counts what should end a wait */
    tp_x11 x11;
    tp_wayland wayland;
};

static inline tp_window *window_of(GLFWwindow *handle)
{
    return glfwGetWindowUserPointer(handle);
}

/* Starts sending the keyboard's and the mouse's events to the window's listener. */
void tp_window_listen(tp_window *window);
