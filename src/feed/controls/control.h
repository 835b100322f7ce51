/* One control, and the changes that a user makes to it. A job and its watchers apply the same checks to these.
 * The three structs without pointers go on the wire as they are. */
#pragma once

#include "feed/controls/pose.h"
#include "interop/base/base.h"

#include <tensorpane/controls.h>

enum { TP_MAX_CAMERA_SIDE = 16384 };

typedef enum tp_control_type {
    TP_CONTROL_REMOVED,
    TP_CONTROL_SLIDER,
    TP_CONTROL_CHECKBOX,
    TP_CONTROL_CHOICE,
    TP_CONTROL_BUTTON,
    TP_CONTROL_CAMERA,
    TP_CONTROL_EVENTS,
} tp_control_type;

typedef struct tp_control_state {
    uint64_t id;   /* rises in the order of declaration */
    uint32_t slot; /* its place in the job's table, which a later control may take */
    uint32_t type, flags, reserved;
    double low, high, value; /* a checkbox has 0 to 1, and a choice the indices of its texts */
    tp_pose pose, home;
    double up[3], fov; /* a unit vector, and degrees */
} tp_control_state;

typedef struct tp_pane_event {
    uint32_t type;
    int32_t key;
    uint32_t button, buttons, modifiers, repeat;
    double scroll, window_x, window_y, x, y;
    int64_t tile;
    char pane[TP_MAX_NAME + 1];
} tp_pane_event;

enum {
    TP_CHANGE_POSE = 1 << 0, /* a camera's change has a pose besides its size */
    TP_CHANGE_RESET = 1 << 1,
    TP_CHANGE_INTERIM = 1 << 2, /* one of very many, such as a drag's; a link that is backed up drops it */
};

typedef struct tp_change {
    uint64_t id;
    uint64_t serial; /* rises with each change that a watcher sends */
    uint32_t flags, reserved;
    double value;
    uint64_t text_hash; /* of a choice, whose index may have changed meanwhile */
    tp_size size;
    tp_pose pose;
    tp_pane_event event;
} tp_change;

/* A job that a watcher has a connection to. */
typedef struct tp_origin {
    void *link; /* NULL for a control of this process */
    uint32_t serial;
    int32_t pid, rank;
    char host[64];
} tp_origin;

typedef struct tp_control {
    tp_control_state state;
    char name[TP_MAX_NAME + 1];
    uint64_t name_hash;
    char *texts; /* the choices, or a camera's further panes, each with its NUL */
    size_t text_bytes;
    uint64_t key;     /* identifies it within its table */
    uint64_t version; /* the table's, when its state last changed */

    /* In the job. */
    bool is_touched; /* a user has set it, so it no longer follows its default */
    bool has_news;   /* input that the job has neither read nor been woken for */
    uint64_t presses;
    struct tp_camera_history *camera;
    struct tp_event_queue *events;

    /* In a watcher. */
    tp_origin origin;
    uint64_t sent_serial, answered_serial; /* while they differ, the job's word on its value is out of date */
    bool was_refused;
    uint64_t leader; /* the key of the widget that stands for this one in a panel: its own, or another rank's */
} tp_control;

static inline bool tp_control_is_widget(tp_control_type type)
{
    return type >= TP_CONTROL_SLIDER && type <= TP_CONTROL_BUTTON;
}

/* NULL past the last. */
const char *tp_control_text(const tp_control *control, uint32_t index);

/* The index of the text with that hash, preferring `guess`; or -1. */
int tp_control_find_text(const tp_control *control, uint64_t hash, uint32_t guess);
uint64_t tp_text_hash(const char *text);

/* Whether a camera, or a request for events, is for the pane of that name. It is 0 if not, and is higher for a
 * longer name. */
size_t tp_control_covers(const tp_control *control, const char *pane);

/* Checks a declaration, with its value, whether it is this process's or a peer's. */
tp_status tp_control_check(const tp_control_state *state, const char *texts, size_t text_bytes);

/* Checks a change, and makes it to the control's state. */
tp_status tp_control_change(tp_control *control, const tp_change *change);

/* The change that gives a widget that value, or that choice. */
tp_change tp_change_to(const tp_control *control, double value);

/* text.c: widgets' values as users read and type them. */

const char *tp_control_type_name(tp_control_type type);
void tp_control_print_value(const tp_control *control, char *text, size_t size);
void tp_control_print_range(const tp_control *control, char *text, size_t size);

/* An error says what the widget takes. `text` may be NULL. */
tp_status tp_control_parse(const tp_control *control, const char *text, tp_change *change);

/* Appends an item to a list with commas, which ends in "..." once there is no room. */
void tp_list_append(char *list, size_t size, const char *item);
