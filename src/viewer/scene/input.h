/* What the window's events do: the built-in controls, and the queue for the program. Main thread only. */
#ifndef TP_INPUT_H
#define TP_INPUT_H

#include "viewer/scene/scene.h"

enum { TP_QUEUED_EVENTS = 256 };

typedef struct tp_input {
    uint32_t buttons;
    double drag_start[2]; /* where a drag began */
    bool dragged;         /* the cursor has left that spot, so this is no click */
    struct {
        bool held;
        uint32_t pane, entry;
    } slider;
    tp_event queue[TP_QUEUED_EVENTS];
    uint64_t added, taken;
    char *last_path;
} tp_input;

/* What a key asks for beyond a change to the scene. */
typedef enum tp_window_request {
    TP_REQUEST_NOTHING,
    TP_REQUEST_FULL_SCREEN,
    TP_REQUEST_SCREENSHOT,
    TP_REQUEST_CLOSE
} tp_window_request;

/* Queues the event and follows the mouse. It acts on no key. */
void tp_input_add(tp_input *input, tp_scene *scene, const tp_event *event);

/* keys.c. Acts on a TP_EVENT_KEY_DOWN whose key is the character typed. It reads key, modifiers and repeat, and queues
 * nothing.
 */
tp_window_request tp_input_press(tp_scene *scene, const tp_event *event);

/* Both of those, for an event that comes from no keyboard layout. */
tp_window_request tp_input_handle(tp_input *input, tp_scene *scene, const tp_event *event);

/* Removes the oldest event from the queue. Returns NULL if the queue is empty. */
const tp_event *tp_input_take(tp_input *input);
void tp_input_finish(tp_input *input);

/* Ends with NULLs. */
extern const struct tp_help_line {
    const char *keys, *effect;
} tp_help_lines[];

#endif
