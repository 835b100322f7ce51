/* A presenter draws one viewer's scene: to its window, and into memory for captures, screenshots and video. It belongs
 * to the drawing thread, which takes it through these calls in each step. */
#ifndef TP_PRESENTER_H
#define TP_PRESENTER_H

#include "viewer/group.h"
#include "viewer/output/files.h"
#include "viewer/output/swapchain.h"
#include "viewer/playback.h"

/* A request for pixels. The drawing thread answers it by setting rgba to NULL. */
typedef struct tp_capture {
    uint8_t *rgba;
    tp_size size;
    uint64_t deadline;
    bool if_changed;              /* wait for a change since the last such request, and not for `after` */
    uint64_t after[TP_MAX_PANES]; /* the frames that must have arrived, by each mailbox's count */
    tp_status status;             /* TP_EMPTY at the deadline */
    char cause[TP_MESSAGE_SIZE];
} tp_capture;

typedef struct tp_presenter {
    tp_swapchain swapchain;
    tp_composer composer;
    tp_playback playback;
    tp_pane_contents contents;

    /* Copies of the viewer's state, for this step. */
    bool paused;
    uint64_t period;
    tp_capture capture;
    tp_scene scene;
    tp_video *video; /* NULL unless a video frame is to be written */
    tp_size video_size;
    bool screenshot;

    uint64_t seen;          /* tp_live_frames.count when it last looked */
    uint64_t shader_hashes; /* the sum of those on show */
    bool redraw;            /* the scene has changed since it was last output */
    bool fresh;             /* a new frame has not been output */
    bool video_ended;       /* ffmpeg has failed */
    bool failing;           /* the last draw found no memory */
    uint64_t next_draw, frames, last_tick, ticked_frames, message_until;
    double frame_rate;
    char message[TP_MESSAGE_SIZE];
} tp_presenter;

/* With the mutex held. Whether a new frame would be of use to the viewer, and when it next needs a step. */
bool tp_presenter_is_watching(const tp_viewer *viewer);
uint64_t tp_presenter_due(const tp_viewer *viewer, const tp_live_frames *live, uint64_t poll_at);

/* With the mutex held, once the step's frames are taken: copies the scene, and takes the requests that can be met. */
void tp_presenter_begin(tp_viewer *viewer, const tp_live_frames *live);

/* Without the mutex. After a failure it can be called again, and does what is left. */
tp_status tp_presenter_draw(tp_viewer *viewer, tp_painter *painter, const tp_live_frames *live);

/* After a draw: whether it found a NaN in the pane's live frame. */
bool tp_presenter_saw_nan(const tp_presenter *presenter, const tp_live_frames *live, uint32_t pane);

/* Gives up what is left of this step, for lack of memory or beyond a limit. The last error is the cause. */
void tp_presenter_give_up(tp_viewer *viewer, tp_status status);

/* With the mutex held: tells the viewer what was done. */
void tp_presenter_end(tp_viewer *viewer, const tp_live_frames *live);

/* Returns false if its work is stuck, and the viewer must be leaked. */
bool tp_presenter_finish(tp_presenter *presenter);

#endif
