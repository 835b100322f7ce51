/* The thread that draws a window, and the state through which other threads tell it what to draw. */
#ifndef TP_PRESENTER_H
#define TP_PRESENTER_H

#include "compose/composer.h"
#include "output/files.h"
#include "output/swapchain.h"

/* The part of a pane's state that needs no lock. */
typedef struct tp_mailbox {
    _Atomic(tp_source *) source;  /* that was written last */
    _Atomic(tp_source *) retired; /* for the presenter to destroy, once `source` is another */
    _Atomic uint64_t written;     /* frames */
    _Atomic uint64_t drawn;       /* what `written` was when its last frame had been drawn */
} tp_mailbox;

typedef struct tp_draw_state {
    atomic_bool news; /* a frame was written since the presenter last looked */
    tp_mailbox mailboxes[TP_MAX_PANES];

    /* Guards all that follows, and is only ever held for a moment. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;  /* for the presenter */
    pthread_cond_t answered; /* by it */
    tp_scene scene;
    bool dirty; /* the scene has changed */
    bool stop;
    bool wake_window; /* the main thread is waiting for a draw */
    bool screenshot;
    struct {
        uint8_t *rgba; /* NULL: none is wanted */
        tp_size size;
        uint64_t after[TP_MAX_PANES]; /* what each mailbox must have drawn first */
    } capture;
    tp_video *video; /* the presenter's to write while scene.recording or busy is set */
    tp_size video_size;
    bool video_frame_wanted; /* of all that has been written; no more is written until the presenter clears this */
    bool busy;               /* it is in a step */
    uint64_t steps;
    uint64_t frames_drawn;
    tp_status failure;
    char failure_text[TP_MESSAGE_SIZE];
} tp_draw_state;

/* Says that a pane's source has a new frame. It takes the mutex at most once for each frame that is drawn. */
void tp_draw_state_announce(tp_draw_state *state, uint32_t pane, tp_source *source);

/* Says that the scene has changed, and unlocks the mutex. */
void tp_draw_state_unlock_changed(tp_draw_state *state);

/* With the mutex held: why drawing has stopped, or TP_OK. */
tp_status tp_draw_state_failure(const tp_draw_state *state);

typedef struct tp_presenter tp_presenter;

/* Starts drawing with a context on the device that presents. */
tp_status tp_presenter_create(tp_draw_state *state, const tp_display *display, tp_context *context,
                              tp_presenter **presenter);

/* Returns false if its work is stuck; then the window and the sources must be leaked. */
bool tp_presenter_destroy(tp_presenter *presenter);

#endif
