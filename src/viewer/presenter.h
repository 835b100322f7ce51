/* The thread that draws a window, and the board through which other threads tell it what to draw. */
#ifndef TP_PRESENTER_H
#define TP_PRESENTER_H

#include "viewer/display.h"
#include "viewer/source.h"

typedef struct tp_board {
    atomic_bool news;            /* a frame was written since the presenter last looked */
    _Atomic(tp_source *) source; /* that was written last */

    /* Guards all that follows, and is only ever held for a moment. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    tp_window_state window;
    bool dirty; /* the window needs drawing, new frame or not */
    bool stop;
    uint64_t frames_drawn;
    tp_status failure;
    char failure_text[TP_MESSAGE_SIZE];
} tp_board;

/* Says that a source has been written to. It takes the mutex at most once for each frame that is drawn. */
void tp_board_announce(tp_board *board, tp_source *source);

typedef struct tp_presenter tp_presenter;

/* Starts drawing with a context on the device that presents. */
tp_status tp_presenter_create(tp_board *board, const tp_display *display, tp_context *context, tp_presenter **presenter);

/* Returns false if its work is stuck; then the window and the sources must be leaked. */
bool tp_presenter_destroy(tp_presenter *presenter);

#endif
