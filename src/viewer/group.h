/* A group is what viewers can share: the panes and their sources, the devices, and the thread that draws. A window is
 * alone in its group. */
#ifndef TP_GROUP_H
#define TP_GROUP_H

#include "viewer/scene/scene.h"
#include "viewer/source.h"
#include "viewer/survey/devices.h"

/* The part of a pane's state that needs no lock. */
typedef struct tp_mailbox {
    _Atomic(tp_source *) source;
    _Atomic(tp_source *) retired; /* for the drawing thread to destroy, once `source` is another */
    _Atomic uint64_t written;     /* frames */
    _Atomic uint64_t problem_at;  /* 1 + `written` when the pane's problem arose; 0 if it has none */
} tp_mailbox;

typedef struct tp_pane_channel tp_pane_channel;
typedef struct tp_draw_thread tp_draw_thread;
typedef struct tp_watch tp_watch;

typedef struct tp_group {
    tp_devices devices;
    atomic_bool news; /* a frame was written since the drawing thread last looked */
    tp_mailbox mailboxes[TP_MAX_PANES];
    _Atomic(const tp_device_route *) last_route;
    _Atomic uint64_t shown_at;
    _Atomic uint64_t captured_at; /* when the last capture began */
    atomic_uint recordings;
    uint32_t request_delay_ms; /* the drawing thread's: how long after a feed's frame the next is of any use */

    /* A group has one of these two. They belong to the thread that shows. */
    tp_pane_channel *channels[TP_MAX_PANES];
    tp_watch *watch;

    pthread_mutex_t start_mutex;
    bool stuck;             /* a viewer's work on the GPU is, so the frames and the devices must be leaked */
    tp_draw_thread *thread; /* started by the first frame or capture */

    /* Guards what follows, and the parts of each viewer that say so. It is only ever held for a moment. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;  /* wakes the drawing thread */
    pthread_cond_t answered; /* it has finished a step, or taken a video frame */
    uint32_t viewer_count;
    tp_viewer *viewers[TP_MAX_SHARING_VIEWERS];
    uint32_t pane_count;
    tp_pane_label labels[TP_MAX_PANES];
    char notice[sizeof((tp_scene *)0)->notice];
    bool stop;
    bool busy; /* the drawing thread is in a step */
    uint64_t steps;
    tp_status failure;
    char failure_text[TP_MESSAGE_SIZE];
} tp_group;

/* group.c */

tp_status tp_group_create(const tp_viewer_desc *desc, tp_group **group);

/* Returns false if the GPU is stuck, and the group has been leaked with its window. */
bool tp_group_destroy(tp_group *group);

/* Opens the devices and starts the drawing thread, unless that has been done. */
tp_status tp_group_start(tp_group *group);

/* Says that a pane's source has a new frame. It takes the mutex at most once for each frame that is drawn. */
void tp_group_announce(tp_group *group, uint32_t pane, tp_source *source);

/* Gives the number of frames that each mailbox has had. */
void tp_group_count_written(const tp_group *group, uint64_t counts[TP_MAX_PANES]);

/* Puts the last error's text in a pane, until a frame after the `written`-th arrives there. */
void tp_group_report_problem(tp_group *group, uint32_t pane, uint64_t written);

/* With the mutex held: copies the panes' count, their labels and the notice to a viewer's scene. */
void tp_group_label_panes(const tp_group *group, tp_viewer *viewer);

/* Does that for every viewer, and unlocks the mutex. */
void tp_group_unlock_relabelled(tp_group *group);

/* These two need the mutex. The first says why drawing has stopped, or TP_OK. The second waits until the drawing thread
 * has left the step that it is in. */
tp_status tp_group_failure(const tp_group *group);
void tp_group_await_step(tp_group *group);

/* thread.c */

tp_status tp_draw_thread_create(tp_group *group, tp_draw_thread **thread);

/* Accepts NULL. Returns false if its work is stuck; then the group must be leaked. */
bool tp_draw_thread_destroy(tp_draw_thread *thread);

/* show.c */
void tp_group_close_channels(tp_group *group);

/* recording.c. Call it before writing to a pane: it ends a frame of each video that lacks the pane's last picture. */
tp_status tp_group_record_pane(tp_group *group, uint32_t pane);

/* watch.c. The watching thread stops before the drawing thread does, and its sources go after. Both accept NULL. */
void tp_watch_stop(tp_watch *watch);
void tp_watch_destroy(tp_watch *watch);

#endif
