/* A group is what viewers can share: the panes and their sources, the devices, and the thread that draws. A window is
 * alone in its group. */
#pragma once

#include "picture/channel/gate.h"
#include "picture/paint/painter.h"
#include "viewer/history.h"
#include "viewer/source.h"
#include "viewer/survey/devices.h"

typedef struct tp_watch tp_watch;
typedef struct tp_snapshot_request tp_snapshot_request;

/* A pane that is tp_viewer_restore's for good. Its source is NULL while no set has it. */
typedef struct tp_restored_pane {
    bool is_used;
    uint32_t set;
} tp_restored_pane;

/* tp_viewer_wanted is not told which pane it is asked about, so it answers for a round: one frame of each pane that the
 * program asks before showing. It says yes from when a round is due until the round is complete.
 *
 * A pane that comes twice shows that the program has been through all of its panes, but that second frame is wasted.
 * So the panes are counted that way only now and then, and other rounds end when they have had that many. */
typedef struct tp_rounds {
    _Atomic uint64_t last_began; /* the time of the first frame of the last complete round */
    _Atomic uint64_t granted;    /* the asking viewer's period, from a yes until the next picture; otherwise 0 */

    /* The showing thread's. */
    uint64_t began, first;  /* the time and the number of the open round's first frame */
    uint32_t fed, expected; /* the panes that the open round has had, and that the last count found */
    uint64_t recount_at;
} tp_rounds;

typedef struct tp_group {
    tp_devices devices;
    tp_pane_table table;
    tp_controls controls;     /* its own, and those of the jobs that it watches */
    _Atomic uint64_t written; /* frames, of all panes */
    atomic_bool news;         /* a frame was written since the drawing thread last looked */
    _Atomic(const tp_device_route *) last_route;
    _Atomic uint64_t captured_at; /* when the last capture began */
    atomic_uint recordings;
    tp_rounds rounds;
    tp_gate gate; /* of the channels */

    /* A group that has a watch has none of the rest. They belong to the thread that shows. */
    tp_watch *watch;
    bool keeps_closed_feeds;
    tp_source *channels; /* a list of show.c's */
    uint64_t bundle;     /* that is open, from its first frame on */
    uint32_t restored_count;
    tp_restored_pane restored[TP_MAX_PANES];

    pthread_mutex_t start_mutex; /* guards the next two */
    bool started;                /* the first frame or capture has started the drawing thread */
    pthread_t thread;
    bool stuck; /* a viewer's work on the GPU is, so the frames and the devices must be leaked */

    /* The drawing thread's. */
    tp_painter *painter;
    tp_history history;
    uint64_t changes;          /* to the live frames and curves that are in sight */
    uint64_t frames_taken;     /* which gives tp_pane.frame its number */
    uint32_t request_delay_ms; /* how long after a feed's frame the next is of any use */

    /* Guards what follows, and the parts of the table and of each viewer that say so. `show` takes it, so no work that
     * grows with a frame or a curve is ever done under it. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;  /* wakes the drawing thread */
    pthread_cond_t answered; /* it has finished a step, or taken a video frame */
    uint32_t viewer_count;
    tp_viewer *viewers[TP_MAX_SHARING_VIEWERS];
    tp_source *retired; /* a list of sources that no pane has any longer, for the drawing thread to destroy */
    tp_snapshot_request *snapshot; /* the one that is waiting, or NULL */
    bool stop;
    uint64_t steps; /* rises as each step begins and as it ends, so it is odd during one */
    tp_status failure;
    char failure_text[TP_MESSAGE_SIZE];
} tp_group;

/* group.c */

/* Says that a pane's source has a new frame. It takes the mutex at most once for each frame that is drawn. */
void tp_group_announce(tp_group *group, tp_pane *pane, tp_source *source);

/* Notes the route of a frame of that kind, for the status line and tp_viewer_get_info. */
void tp_group_note_route(tp_group *group, const tp_device_route *route, tp_frame_kind kind);

/* Puts the last error's text in a pane, until a frame after number `written` arrives there. Returns false if the pane
 * had a problem already. */
bool tp_group_report_problem(tp_group *group, tp_pane *pane, uint64_t written);

/* Gives a pane another source, or NULL. It needs the mutex, and comes before the pane's label changes. The drawing
 * thread may be using the former source, so that thread destroys it. If `name` is not NULL and the pane has another,
 * what the users did to the pane is undone. */
void tp_group_replace_source(tp_group *group, uint32_t id, tp_source *source, const char *name);

/* Call it after changing a label or the notice. It has every viewer drawn again, and unlocks the mutex. */
void tp_group_unlock_relabelled(tp_group *group);

/* For tp_controls.redraw. */
void tp_group_redraw(void *group);

/* These two need the mutex. The first says why drawing has stopped, or TP_OK. The second waits until the drawing thread
 * has left the step that it is in. */
tp_status tp_group_failure(const tp_group *group);
void tp_group_await_step(tp_group *group);

/* thread.c */

/* Opens the devices and starts the drawing thread, unless that has been done. */
tp_status tp_group_start(tp_group *group);

/* Ends the thread, and frees what it holds. Returns false if its work is stuck; then the group must be leaked. */
bool tp_group_stop(tp_group *group);

/* recording.c. Call it before writing to a pane: it ends a frame of each video that lacks the pane's last picture. */
tp_status tp_group_record_pane(tp_group *group, const tp_pane *pane);

/* restore.c. Once the drawing thread has ended. */
void tp_group_destroy_restored(tp_group *group);

/* wanted.c. Call it once a frame is announced. */
void tp_rounds_add(tp_rounds *rounds, tp_pane *pane, tp_frame_kind kind);

/* watch.c. Stops watching, and retires every feed's source. Accepts NULL. */
void tp_watch_destroy(tp_watch *watch);
