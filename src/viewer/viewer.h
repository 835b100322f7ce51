/* The viewer's insides: one view of a group's panes. */
#ifndef TP_VIEWER_H
#define TP_VIEWER_H

#include "viewer/presenter.h"
#include "viewer/scene/input.h"

struct tp_viewer {
    tp_group *group;
    tp_window *window; /* NULL offscreen */
    tp_input input;
    bool toggle_full_screen;
    uint64_t min_period;     /* nanoseconds between draws, by tp_viewer_desc.max_fps or TENSORPANE_FPS; or 0 */
    _Atomic uint64_t period; /* nanoseconds between frames that are wanted; 0 while none is */
    tp_presenter presenter;  /* the drawing thread's */

    /* The group's mutex guards what follows. */
    tp_scene scene;
    bool closed;
    bool dirty;                            /* the scene has changed */
    bool asked;                            /* there is a new request for the drawing thread */
    bool screenshot;                       /* one is asked for */
    bool awaited;                          /* tp_viewer_wait_frame is waiting */
    uint64_t awaited_counts[TP_MAX_PANES]; /* what each mailbox had written when that call began */
    tp_capture capture;
    uint64_t drawn[TP_MAX_PANES]; /* what each mailbox had written when its last frame was drawn */
    uint64_t frames_drawn;

    tp_video *video; /* the drawing thread may write to it during a step that began with scene.recording set */
    tp_size video_size;
    bool video_frame_wanted; /* of all that has been written; no more is written until the drawing thread clears this */
    uint64_t recorded[TP_MAX_PANES]; /* what each mailbox had written at the last video frame */
};

/* The nanoseconds between draws of that scene, which is the viewer's or its presenter's copy; 0 if they are not paced.
 */
uint64_t tp_viewer_period(const tp_viewer *viewer, const tp_scene *scene);

/* Has the drawing thread and tp_viewer_wanted look at the viewer again, and unlocks the group's mutex. */
void tp_viewer_unlock_changed(tp_viewer *viewer);

/* Fails if either side is over the limit. `what` is for the message. */
tp_status tp_check_window_size(const char *what, uint32_t width, uint32_t height);

/* events.c: its user is the viewer */
extern const tp_window_listener tp_viewer_listener;

#endif
