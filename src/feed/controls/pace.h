/* How far to lower a moving camera's resolution, so that its job keeps up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zero is a new one. A level is an index into a few sizes, of which 0 is the full one. */
typedef struct tp_pace {
    uint32_t level; /* of the last frame */
    double full_ms; /* a step's time at the full size, or 0 */
    uint32_t reduced_level;
    double reduced_ms;                    /* and at that level, or 0 */
    double last_full_ms, last_reduced_ms; /* as measured */
} tp_pace;

/* The step that rendered the last frame took that long. */
void tp_pace_note(tp_pace *pace, double milliseconds);

/* Chooses the next frame's level, and returns what to divide its sides by. While the camera keeps moving the size never
 * grows, so the picture does not flicker. */
double tp_pace_choose(tp_pace *pace, bool is_moving);
