/* Controls: values, a camera and events that travel from a watcher back to its job. docs/viewing/controls.md is the
 * guide.
 *
 * The calls are immediate. Each declares its control and gives the current value, with no callback and no wait.
 * Any thread may make them, but not a signal handler, and only the two tp_*_wait_input calls block.
 *
 * A call that fails gives its default. Once a control exists, a declaration with bad numbers or choices does not fail:
 * it is logged and ignored, since a job's data may have caused it. */
#ifndef TENSORPANE_CONTROLS_H
#define TENSORPANE_CONTROLS_H

#include "feed.h"

#define TP_MAX_CONTROLS 512       /* of one job, counting cameras and the panes that it takes events from */
#define TP_MAX_CHOICE_BYTES 65536 /* of all the choices of a control, each with its NUL */

typedef struct tp_controls tp_controls;

/* A publisher's controls appear in every viewer that watches it. A viewer's appear in that viewer, and in those that
 * share its panes. Both live as long as their owner. NULL gives NULL. Any thread; do not block. */
TP_API tp_controls *tp_publisher_controls(tp_publisher *publisher);
TP_API tp_controls *tp_viewer_controls(tp_viewer *viewer);

/* Widgets ------------------------------------------------------------------------------------------------------ */

/* A widget's name is 1 to TP_MAX_NAME bytes of UTF-8. Names that agree up to their last slash share a heading.
 * A widget has its `initial` value until a user sets another. */

enum {
    TP_SLIDER_INTEGER = 1 << 0, /* the three numbers are whole, and within 2^53 of 0 */
    TP_SLIDER_LOG = 1 << 1,     /* low is above 0 */
};

/* The value is always from low to high: bounds that change clamp it. The first call fails if `initial` is outside
 * them. */
TP_API tp_status tp_controls_slider(tp_controls *controls, const char *name, double low, double high, double initial,
                                    uint32_t flags, double *value);

TP_API tp_status tp_controls_checkbox(tp_controls *controls, const char *name, bool initial, bool *value);

/* `choices` ends with NULL. If it changes, the user's choice stays for as long as its text is among them. After the
 * first call, an `initial` past the end is taken for 0. */
TP_API tp_status tp_controls_choice(tp_controls *controls, const char *name, const char *const *choices,
                                    uint32_t initial, uint32_t *index);

/* *pressed is true once for each press. */
TP_API tp_status tp_controls_button(tp_controls *controls, const char *name, bool *pressed);

/* Removes the widgets, the camera and the events of that name; or with NULL, all of them. */
TP_API tp_status tp_controls_remove(tp_controls *controls, const char *name);

/* Cameras and events ------------------------------------------------------------------------------------------- */

/* A camera's name, and the name given for events, stand for the pane of that name and for the panes "NAME/...". */

enum { TP_CAMERA_FULL_SIZE = 1 << 0 }; /* the size is the pane's even while the camera moves */

typedef struct tp_camera_desc {
    uint32_t struct_size TP_SIZE_OF(tp_camera_desc);
    uint32_t flags;
    /* Its pose until a user moves it, and after a reset. It orbits the target. If the two are equal, it looks level at
     * the target from 3 units away. */
    double position[3], target[3];
    double up[3];             /* 0: +z */
    double fov;               /* vertical, in degrees, under 180; 0: 50 */
    uint32_t width, height;   /* until a viewer shows its pane; 0: 640 by 480 */
    const char *const *panes; /* further panes that share it; ends with NULL, and may be NULL */
} tp_camera_desc;

/* The axes are OpenCV's: x is right, y is down and z is forward. Pixel (i, j) has its centre at (i + 0.5, j + 0.5). */
typedef struct tp_camera {
    uint32_t struct_size TP_SIZE_OF(tp_camera);
    uint32_t width, height; /* to render at: the pane's pixels, or fewer while it moves if the job is slow */
    uint32_t moving;        /* 1 if a user has moved it in the last 0.2 s */
    uint32_t changed;       /* 1 on the first call, and if any other field differs from the last call's */
    uint32_t reserved;
    double c2w[4][4]; /* from the camera to the world, by rows */
    double K[3][3];   /* from the camera to pixels, by rows */
    double target[3];
} tp_camera;

/* Call it once in each step of the loop: the time between calls tells it how fast the job renders. */
TP_API tp_status tp_controls_camera(tp_controls *controls, const char *name, const tp_camera_desc *desc,
                                    tp_camera *camera);

/* Moves a camera that has been declared, as a user would. */
TP_API tp_status tp_controls_look_at(tp_controls *controls, const char *name, const double position[3],
                                     const double target[3]);

/* Asks for the pointer and the keys of those panes, and takes the oldest event, or returns TP_EMPTY. Its `name` lives
 * until this thread's next call. A drag goes on outside the pane, where `tile` is -1. The newest 1024 events are kept,
 * and beyond 512 a move replaces the move before it. No file is dropped on a job. */
TP_API tp_status tp_controls_next_event(tp_controls *controls, const char *name, tp_event *event);

/* Waiting ------------------------------------------------------------------------------------------------------ */

/* Blocks until a control has input that the job has not read, or returns TP_EMPTY after timeout_ms. Unless that is 0,
 * it also gives the job's frames up to a second to finish on their streams, so that a loop does not run ahead of the
 * GPU. Any thread, one at a time. */
TP_API tp_status tp_publisher_wait_input(tp_publisher *publisher, uint32_t timeout_ms);

/* The same. It handles the window's events, and returns TP_CLOSED, as tp_viewer_wait does. Main thread. */
TP_API tp_status tp_viewer_wait_input(tp_viewer *viewer, uint32_t timeout_ms);

/* Other jobs' widgets ------------------------------------------------------------------------------------------ */

/* The library owns this struct, and may add fields at its end. */
typedef struct tp_control_info {
    const char *name;
    const char *type;  /* "slider", "checkbox", "choice" or "button" */
    const char *value; /* as tp_control_set takes it; empty for a button */
    const char *takes; /* such as "0.01 to 0.2", or "rgb, depth"; a long list ends in "..." */
    const char *host;
    int32_t pid;
    int32_t rank; /* -1 if the job has none */
} tp_control_info;

/* Calls visit for each widget. The filter, the order of the jobs, blocking and errors are as for tp_feed_list. */
TP_API tp_status tp_control_list(const tp_feed_filter *filter,
                                 void (*visit)(void *user, const tp_control_info *control), void *user);

/* Sets a widget from text: a number, "true" or "false", a choice, or NULL to press a button. It must be in one job, or
 * in jobs whose ranks all differ, and each job that matches must answer. The filter's names are ignored.
 * TP_ERROR_INVALID says what the widget takes, or which widgets there are. Blocks as tp_feed_list does, and then as
 * long again until the jobs have taken the value. */
TP_API tp_status tp_control_set(const tp_feed_filter *filter, const char *name, const char *value);

#endif
