/* One JPEG from several threads. */
#pragma once

#include "reply.h"

enum { MAX_STRIPS = 8 }; /* of a JPEG, each on a thread */

/* Whole rows of an RGBA8 image. */
typedef struct band {
    const uint8_t *rgba; /* the first of them */
    uint32_t width, top, rows;
} band;

/* The compressors start as NULL, and the caller destroys them. */
reply compress_in_strips(void *compressors[MAX_STRIPS], band pixels, int quality);
