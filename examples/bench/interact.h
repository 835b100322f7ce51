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

/* Sleeps until the next move is due, at 60 Hz, and counts it as sent. Returns false after the last. */
bool drag_next(drag *self);

/* The cursor's x at a move. The button goes down at move 0. */
double drag_x(int move);

/* Declares the camera, and returns the last move that has reached it. */
int drag_find_move(tp_controls *controls, const char *name);

#endif
