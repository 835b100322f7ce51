/* Round numbers along an axis. */
#pragma once

#include "interop/base/base.h"

enum { TP_MAX_TICKS = 32 };

typedef struct tp_ticks {
    int count;
    double values[TP_MAX_TICKS];
    char labels[TP_MAX_TICKS][32];
} tp_ticks;

/* At most `most` between two finite ends, which are in order, and on a log scale positive. */
void tp_ticks_choose(tp_ticks *ticks, const double ends[2], int most, bool log);
