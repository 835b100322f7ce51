/* The built-in monospaced font, through FreeType. One thread at a time may use one. */
#pragma once

#include "interop/base/base.h"

typedef struct tp_font tp_font;

typedef struct tp_font_metrics {
    int advance, ascent, height;
} tp_font_metrics;

typedef struct tp_glyph {
    uint32_t code;
    int left, top, width, height; /* top is above the baseline */
    uint8_t *coverage;
} tp_glyph;

/* Fails in a build that has no FreeType. */
tp_status tp_font_check(void);

/* Gives the font that size, and first creates it if *font is NULL. */
tp_status tp_font_use(tp_font **font, int pixels, tp_font_metrics *metrics);
void tp_font_destroy(tp_font *font);

/* The glyph is valid until the next call. A character that the font lacks shows its code. Returns NULL on failure. */
const tp_glyph *tp_font_glyph(tp_font *font, uint32_t code);
