/* A table of controls. A job's holds their values. A watcher's mirrors the tables of its jobs, and passes changes on.
 *
 * The mutex guards everything, and is never held across a wait. A viewer takes it after its group's. */
#pragma once

#include "feed/controls/control.h"

#include <stdatomic.h>

struct tp_controls {
    /* The owner sets these before any other thread has the table. Each may be NULL. */
    void *user;
    void (*redraw)(void *user);                        /* a panel would look different; called without the mutex */
    bool (*send)(void *link, const tp_change *change); /* for a mirrored control; false if it dropped the change */

    bool forked; /* this is a forked child's copy, and its mutex may be held for good */
    pthread_mutex_t mutex;
    pthread_cond_t news;
    uint32_t count, room;
    tp_control **all; /* a job's are by slot, and keep the slots of removed ones */
    uint64_t last_key, last_serial;
    _Atomic uint64_t version; /* rises with each change that a watcher must be told of */
    bool needs_redraw;

    bool is_arranged;
    uint32_t widget_count;
    tp_control **widgets; /* in a panel's order, from tp_controls_arrange */
    bool has_several_jobs;

    uint64_t idle_ns;    /* that the job has spent waiting for input, in all */
    uint64_t busy_since; /* when a wait first found input while a frame was unfinished; or 0 */
};

/* table.c */

void tp_controls_init(tp_controls *controls);
void tp_controls_finish(tp_controls *controls);

static inline void tp_controls_lock(tp_controls *controls)
{
    pthread_mutex_lock(&controls->mutex);
}

static inline void tp_controls_unlock(tp_controls *controls)
{
    pthread_mutex_unlock(&controls->mutex);
}

/* The start of each of a job's calls, which takes the mutex unless it fails; and their end, which returns `status`. */
tp_status tp_controls_enter(tp_controls *controls, const char *name);
tp_status tp_controls_leave(tp_controls *controls, tp_status status);

/* From here on a call needs the mutex, unless it says otherwise. */

/* This process's control of that name. The four types of widget share their names, and the other two have their own. */
tp_control *tp_controls_find(const tp_controls *controls, tp_control_type type, const char *name);
tp_control *tp_controls_at(const tp_controls *controls, uint64_t key);

/* Appends a zeroed control, or returns NULL if there is no memory. */
tp_control *tp_controls_add(tp_controls *controls);
void tp_control_clear(tp_control *control);

/* Adds a control, or brings it up to date. `state` has the default as its value and its pose; `texts` ends with NULL,
 * and may be NULL. If the control exists, a bad declaration is logged and leaves it as it was. */
tp_status tp_controls_declare(tp_controls *controls, const char *name, const tp_control_state *state,
                              const char *const *texts, tp_control **control);

/* Notes that the control's state has changed. */
void tp_controls_publish(tp_controls *controls, tp_control *control);

/* The control that changed next after that version, or NULL. */
const tp_control *tp_controls_after(const tp_controls *controls, uint64_t version);

/* accept.c. Makes a user's change to one of this process's controls. */
tp_status tp_controls_accept(tp_controls *controls, tp_control *control, const tp_change *change);

/* mirror.c */

/* Takes what a job says of a control, which has been checked. `taken` and `refused` are the serials of the last changes
 * of this watcher's that the job had dealt with, and had refused. Takes the mutex itself, as does the next. */
tp_status tp_controls_mirror(tp_controls *controls, const tp_origin *origin, const tp_control *theirs, uint64_t taken,
                             uint64_t refused);
void tp_controls_forget(tp_controls *controls, const void *link);

/* By rank, host and pid, and then in the order of declaration. */
void tp_controls_sort_by_job(tp_control **controls, uint32_t count);

/* Brings `widgets` and each widget's leader up to date. */
void tp_controls_arrange(tp_controls *controls);

/* Makes a user's change to a control, and to the other ranks' widgets that it stands for, wherever they are. */
tp_status tp_controls_steer(tp_controls *controls, tp_control *control, tp_change change);

/* camera.c and events.c, for tp_controls_accept */

void tp_camera_note_change(tp_control *control, const tp_change *change);
void tp_events_add(tp_control *control, const tp_pane_event *event);

/* A watcher may go while its user holds a key or a button. The first call follows what each holds. The second, which
 * takes the mutex itself, gives the job the releases. */
void tp_events_note_sender(tp_control *control, const tp_pane_event *event, const void *sender);
void tp_events_release_all(tp_controls *controls, const void *sender);

/* When a camera that the job last saw moving comes to rest, or UINT64_MAX. The second call ends that prospect. */
uint64_t tp_camera_rests_at(const tp_control *control);
void tp_camera_note_rest(tp_control *control);

/* wait.c. Neither call may have the mutex. */

typedef struct tp_waiter {
    void *user;
    tp_status (*sleep)(void *user, uint32_t milliseconds); /* ends early if input comes */
    bool (*is_busy)(void *user);                           /* a frame has yet to finish on its stream */
} tp_waiter;

tp_status tp_controls_wait(tp_controls *controls, const tp_waiter *waiter, uint32_t timeout_ms);

/* A `sleep` for an owner that has nothing else to attend to. */
void tp_controls_sleep(tp_controls *controls, uint32_t milliseconds);
