/* A drag with the right button, which pans a camera. The job tells from the pose which move it is answering. */
#ifndef INTERACT_H
#define INTERACT_H

#include "bench.h"

typedef struct drag {
    int moves, warm_moves; /* the first few are left out of the figures */
    int sent;
    double began;
} drag;

void drag_init(drag *self, const bench *b);

/* Sleeps until the next tick of a 60 Hz clock, and counts a move as sent. Returns false after the last. A tick that is
 * missed lowers the frame rate, and is not made up for: a window merges the moves that pile up. */
bool drag_next(drag *self);

/* The cursor's x at a move. The button goes down at move 0. */
double drag_x(int move);

/* Declares the camera, and returns the last move that has reached it. */
int drag_find_move(tp_controls *controls, const char *name);

#endif
