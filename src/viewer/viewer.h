/* The viewer's insides: one view of a group's panes. */
#pragma once

#include "viewer/group.h"
#include "viewer/presenter.h"
#include "viewer/scene/input.h"

struct tp_viewer {
    tp_group *group;
    tp_window *window; /* NULL offscreen */
    tp_input input;
    uint64_t min_period;     /* nanoseconds between draws, by tp_viewer_desc.max_fps or TENSORPANE_FPS; or 0 */
    uint64_t input_period;   /* the same by input_fps; or UINT64_MAX */
    _Atomic uint64_t period; /* nanoseconds between frames that are wanted; 0 while none is */
    tp_presenter presenter;  /* the drawing thread's */
    tp_playback playback;    /* likewise */

    /* The group's mutex guards what follows. */
    tp_view_state state;
    tp_pane_state panes[TP_MAX_PANES]; /* the state's */
    bool dirty;                        /* the state or a label has changed */
    bool asked;                        /* there is a new request for the drawing thread */
    uint64_t awaited;                  /* the number of the frame that tp_viewer_wait_frame is waiting for; or 0 */
    tp_capture *capture;               /* the drawing thread answers it by setting this to NULL */
    uint64_t drawn[TP_MAX_PANES];      /* the number of each pane's last frame that was drawn */

    tp_video *video; /* the drawing thread may write to it during a step that began with state.recording set */
    tp_size video_size;
    uint64_t video_period;   /* in nanoseconds */
    bool video_frame_wanted; /* of all that has been written; no more is written until the drawing thread clears this */
    uint64_t recorded;       /* the number of the last frame that the video has */
};

/* group.c. The nanoseconds between draws in that state, which is the viewer's or a scene's; 0 if they are not paced. */
uint64_t tp_viewer_period(const tp_viewer *viewer, const tp_view_state *state);

/* Has the drawing thread and tp_viewer_wanted look at the viewer again, and unlocks the group's mutex. */
void tp_viewer_unlock_changed(tp_viewer *viewer);

/* viewer.c. Fails if either side is 0 or over the limit. `what` is for the message. */
tp_status tp_check_window_size(const char *what, uint32_t width, uint32_t height);

/* events.c: a tp_window_listener whose user is the viewer */
void tp_viewer_handle_event(void *user, const tp_event *event, bool typed);
