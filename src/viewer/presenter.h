/* A presenter draws one viewer's scene: to its window, and into memory for captures, screenshots and video. It belongs
 * to the drawing thread, which takes it through these calls in each step. */
#pragma once

#include "viewer/compose/composer.h"
#include "viewer/output/files.h"
#include "viewer/playback.h"

/* A request for pixels. Its caller waits until it is answered. */
typedef struct tp_capture {
    uint8_t *rgba;
    tp_size size;
    bool overdue;     /* give it up unless it can be drawn now */
    bool if_changed;  /* wait for a change since the last such request, and not for `after` */
    uint64_t after;   /* the frames up to this number must have arrived */
    tp_status status; /* TP_EMPTY until it has been drawn or given up */
    char cause[TP_MESSAGE_SIZE];
} tp_capture;

typedef struct tp_presenter {
    tp_swapchain swapchain;
    tp_composer composer;

    /* This step's. */
    bool paused; /* as the viewer was when the step began */
    tp_capture *capture;
    bool records; /* a video frame is to be written */
    bool laid_out;
    bool has_steered; /* a camera, so tp_viewer_wait_input must wake */
    tp_scene scene;

    uint64_t seen;           /* tp_group.changes when it last looked */
    uint64_t hashes;         /* the sum of those of the shaders and the notes on show */
    bool redraw;             /* the scene has changed since it was last output */
    bool fresh;              /* a new frame has not been output */
    bool video_ended;        /* ffmpeg has failed */
    bool failing;            /* the last draw found no memory */
    _Atomic uint64_t frames; /* different ones that were output; any thread may read it */
    uint64_t clock_lag;      /* tp_now less the scene's clock, modulo 2^64 */
    uint64_t next_draw, text_due_at, last_tick, ticked_frames, message_until;
    char message[TP_MESSAGE_SIZE];
} tp_presenter;

/* With the mutex held. Whether a new frame would be of use to the viewer, and when it next needs a step. */
bool tp_presenter_is_watching(const tp_viewer *viewer);
uint64_t tp_presenter_due(const tp_viewer *viewer, uint64_t poll_at);

/* With the mutex held, once the step's frames are taken: gathers the scene, and takes the requests that can be met. */
void tp_presenter_begin(tp_viewer *viewer);

/* Without the mutex. It lays the scene out once, and again only for an output of another size. After a failure it can
 * be called again, and does what is left. */
tp_status tp_presenter_draw(tp_viewer *viewer);

/* After a draw: whether it found a NaN in the pane's live frame. */
bool tp_presenter_saw_nan(const tp_viewer *viewer, uint32_t id);

/* Gives up what is left of this step, for lack of memory or beyond a limit. The last error is the cause. */
void tp_presenter_give_up(tp_viewer *viewer, tp_status status);

/* With the mutex held: tells the viewer what was done. */
void tp_presenter_end(tp_viewer *viewer);

/* Returns false if its work is stuck, and the viewer must be leaked. */
bool tp_presenter_finish(tp_viewer *viewer);
