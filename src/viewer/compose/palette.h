/* The colours of the curves in a pane. */
#pragma once

#include <stdint.h>

/* Opaque. They repeat after 64. */
uint32_t tp_palette_colour(int number);

static inline uint32_t tp_faded(uint32_t colour, double part)
{
    return (uint32_t)((colour >> 24) * part + 0.5) << 24 | (colour & 0xffffff);
}
