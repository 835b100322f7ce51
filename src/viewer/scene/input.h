/* What a viewer's events do: they change its state, join a queue for the program, and steer jobs. Main thread only,
 * but for tp_input_fly. */
#pragma once

#include "viewer/scene/scene.h"

#include <string.h>

enum { TP_QUEUED_EVENTS = 256, TP_MAX_HELD_KEYS = 16 };
enum { TP_KEY_F11 = TP_KEY_F1 + 10, TP_KEY_KEYPAD_ENTER = 335, TP_KEY_LEFT_SHIFT = 340, TP_KEY_RIGHT_SHIFT = 344 };

static inline bool tp_key_is_one_of(int key, const char *characters)
{
    return key > 0 && key <= '~' && strchr(characters, key);
}

/* A pane that input goes to, which may leave the scene meanwhile. Zero is none. */
typedef struct tp_steered_pane {
    uint32_t id;
    uint64_t camera, listener;
    tp_size size; /* the camera's */
    char name[TP_MAX_NAME + 1];
} tp_steered_pane;

/* A camera that keys are moving. */
typedef struct tp_flight {
    uint32_t keys; /* a bit for each that is held */
    bool is_fast;
    uint64_t camera;
    tp_size size;
    uint64_t stepped_at;
} tp_flight;

typedef struct tp_input {
    const tp_pane_table *table;
    tp_view_state *state;
    uint32_t buttons;
    double drag_start[2];                                     /* where a drag began */
    bool dragged;                                             /* the cursor has left that spot, so this is no click */
    enum { TP_FOR_VIEW, TP_FOR_WIDGETS, TP_FOR_JOB } pointer; /* what it acts on; that stays while a button is held */
    tp_steered_pane pointed;
    struct tp_held_key {
        int key;              /* 0 if the entry is free */
        tp_steered_pane pane; /* that got its press, and so gets its repeats and its release */
    } held_keys[TP_MAX_HELD_KEYS];
    bool has_set_widget; /* so the viewers that share this one's panes must be drawn again */
    tp_flight flight;
    bool holds_scroll_bar;
    double scrolled;               /* the part of a row that a list has yet to scroll by */
    char message[TP_MESSAGE_SIZE]; /* for the status line, until the presenter takes it; any thread may set it */
    struct {
        bool held;
        uint32_t pane, entry;
    } slider;
    tp_event queue[TP_QUEUED_EVENTS];
    uint64_t added, taken;
    char *last_path;
    void *names;    /* a tsearch tree with one copy of each name that an event has had */
    tp_scene scene; /* as it was when the event at hand came */
} tp_input;

/* input.c. With the group's mutex held: queues the event, follows the mouse, and steers. It acts on no built-in key.
 * Returns whether the viewer should be drawn again now. A drag that steers a job waits for the job's next frame, which
 * a draw of the old one would only delay. */
bool tp_input_add(tp_input *input, const tp_event *event);

/* Queues an event for the program, and does nothing else. */
void tp_input_announce(tp_input *input, const tp_event *event);

/* Removes the oldest event from the queue. Returns NULL if the queue is empty. */
const tp_event *tp_input_take(tp_input *input);
void tp_input_finish(tp_input *input);

/* keys.c. With the mutex held: acts on a TP_EVENT_KEY_DOWN whose key is the character typed. It reads key, modifiers
 * and repeat, and queues nothing. */
void tp_input_press(tp_input *input, const tp_event *event);

void tp_input_toggle_pause(tp_input *input);
void tp_input_take_screenshot(tp_input *input);

enum { TP_HELP_PANEL = 1 << 28, TP_HELP_CAMERA = 1 << 29, TP_HELP_STEERED = 1 << 30 };

/* Ends with NULLs. */
extern const struct tp_help_line {
    const char *keys, *effect;
    uint32_t flags; /* TP_VIEWER_* and TP_HELP_*, which must all hold for the line to be shown */
} tp_help_lines[];

/* navigate.c. Brings input->scene up to date. The calls below read that, and change input->state. */
void tp_input_lay_out(tp_input *input);

/* Zooms about a point of the window, by a factor or to 1:1 if that is 0, and then pans by some pixels. With `alone`,
 * the pane at the point parts from the others. */
void tp_input_move(tp_input *input, const double point[2], double factor, double right, double down, bool alone);

/* Enlarges the tile at a point, or shows all tiles again. */
void tp_input_click(tp_input *input, const double point[2]);

/* Moves one of a pane's s axes to that index, or to the nearest that it has. */
void tp_input_set_index(tp_input *input, const tp_scene_pane *pane, uint32_t entry, int64_t index);

/* Moves on by that many pages; or panes, while one fills the window. */
void tp_input_turn_page(tp_input *input, int by);

/* toolbar.c. `item` is of the tool's menu, if it has one. */
void tp_input_use_tool(tp_input *input, uint64_t tool, uint32_t item);

/* widget_input.c */

/* Whether the pointer's event is for the widgets. A press anywhere ends the typing of a value. */
bool tp_input_is_on_widgets(tp_input *input, const tp_event *event);
void tp_input_work_widgets(tp_input *input, const tp_event *event);

/* Adds a key to the value that is being typed. */
void tp_input_type(tp_input *input, int key);

/* Closes a menu, and ends the typing, whose widget is no longer in the scene. */
void tp_input_drop_lost_widgets(tp_input *input);

/* steer.c */

/* Sets input->pointed to the pane under the cursor, unless the pointer `is_taken`. Returns whether that steers a job.
 */
bool tp_input_aim(tp_input *input, const tp_event *event, bool is_taken);

/* For an event of the pointer, which has moved by that much; and for one of a key. */
void tp_input_steer(tp_input *input, const tp_event *event, const double by[2]);
void tp_input_steer_by_key(tp_input *input, const tp_event *event);

/* For a viewer that is going: gives its jobs a release for each key and button that is held. */
void tp_input_release_all(tp_input *input);

/* Acts on a character that was typed. Returns whether the key belongs to a camera, and so is no built-in one. */
bool tp_input_press_on_camera(tp_input *input, const tp_event *event);

/* Moves the camera on, while input->flight has keys. The drawing thread calls it, with the group's mutex held. */
void tp_input_fly(tp_input *input);
