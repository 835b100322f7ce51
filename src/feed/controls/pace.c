#include "feed/controls/pace.h"

#include <math.h>

/* There are few, since a job may compile or allocate for each size. */
static const double divisors[] = {1, 1.5, 2, 3, 4};
enum { LAST_LEVEL = sizeof divisors / sizeof *divisors - 1 };

static const double FAST_ENOUGH_MS = 1000.0 / 30, WORTHWHILE_GAIN = 1.25;

static double area_at(uint32_t level)
{
    return 1 / (divisors[level] * divisors[level]);
}

/* One slow step, as when a kernel compiles, is not believed: the estimate is the lesser of the last two. */
static double blend(double *last, double measured)
{
    double estimate = *last > 0 ? fmin(*last, measured) : measured;
    *last = measured;
    return estimate;
}

void tp_pace_note(tp_pace *self, double milliseconds)
{
    if (self->level) {
        self->last_reduced_ms = self->level == self->reduced_level ? self->last_reduced_ms : 0;
        self->reduced_ms = blend(&self->last_reduced_ms, milliseconds);
        self->reduced_level = self->level;
    } else {
        self->full_ms = blend(&self->last_full_ms, milliseconds);
    }
}

/* A step takes a fixed time, as for training, and a time for each pixel. Only the second can be saved. */
static double predict_ms(const tp_pace *self, uint32_t level)
{
    double for_pixels = self->full_ms;
    if (self->reduced_ms > 0)
        for_pixels = (self->full_ms - self->reduced_ms) / (1 - area_at(self->reduced_level));
    return self->full_ms - fmin(fmax(for_pixels, 0), self->full_ms) * (1 - area_at(level));
}

double tp_pace_choose(tp_pace *self, bool is_moving)
{
    double goal_ms = fmax(FAST_ENOUGH_MS, WORTHWHILE_GAIN * predict_ms(self, LAST_LEVEL));
    while (is_moving && self->level < LAST_LEVEL && predict_ms(self, self->level) > goal_ms)
        self->level++;
    return divisors[self->level = is_moving ? self->level : 0];
}
