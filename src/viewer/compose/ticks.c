#include "viewer/compose/ticks.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* unit is the power of ten of the last digit that tells the ticks apart. */
static void add_tick(tp_ticks *ticks, double value, int unit)
{
    if (ticks->count == TP_MAX_TICKS)
        return;
    char *label = ticks->labels[ticks->count];
    ticks->values[ticks->count++] = value;
    int digits = value == 0 ? 1 : (int)floor(log10(fabs(value)) + 1e-12) - unit + 1;
    if (value == 0)
        snprintf(label, sizeof *ticks->labels, "0");
    else if (fabs(value) >= 1e-4 && fabs(value) < (digits > 3 ? 1e15 : 1e7))
        snprintf(label, sizeof *ticks->labels, "%.*f", TP_MIN(TP_MAX(-unit, 0), DBL_DIG), value);
    else
        snprintf(label, sizeof *ticks->labels, "%.*g", TP_MIN(TP_MAX(digits, 1), DBL_DECIMAL_DIG), value);
}

/* Multiples of 1, 2 or 5 times a power of ten. */
static void choose_linear(tp_ticks *ticks, const double ends[2], int most)
{
    double least = fmax((ends[1] / 2 - ends[0] / 2) / TP_MAX(most - 1, 2) * 2, 1e-300);
    int unit = (int)floor(log10(least));
    double times = least / pow(10, unit);
    times = times <= 1 ? 1 : times <= 2 ? 2 : times <= 5 ? 5 : 1;
    unit += times * pow(10, unit) < least * (1 - 1e-9);
    double pitch = times * pow(10, unit), first = ceil(ends[0] / pitch);
    for (int i = 0; i < most && (first + i) * pitch <= ends[1]; i++)
        add_tick(ticks, (first + i) * pitch, unit);
}

/* Powers of ten, with 2 and 5 times each if there is room. */
static void choose_decades(tp_ticks *ticks, const double ends[2], int most)
{
    static const double multiples[] = {1, 2, 5};
    double decades = log10(ends[1]) - log10(ends[0]);
    int stride = (int)ceil(decades / TP_MAX(most - 1, 1));
    for (int unit = (int)floor(log10(ends[0])); unit <= log10(ends[1]); unit++)
        for (size_t i = 0; i < (3 * decades + 1 <= most ? TP_COUNT(multiples) : 1) && unit % stride == 0; i++) {
            double value = multiples[i] * pow(10, unit);
            if (value >= ends[0] && value <= ends[1])
                add_tick(ticks, value, unit);
        }
}

void tp_ticks_choose(tp_ticks *ticks, const double ends[2], int most, bool log)
{
    most = TP_MIN(most, TP_MAX_TICKS);
    /* An axis needs two ticks to be read. Rounding the spacing up can leave one, so try again with room for more. */
    do {
        ticks->count = 0;
        if (log && ends[1] >= 10 * ends[0])
            choose_decades(ticks, ends, most);
        else
            choose_linear(ticks, ends, most);
    } while (ticks->count < 2 && most > 1 && ++most <= 6);
}
