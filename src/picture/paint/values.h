/* Text that describes a picture's values. */
#pragma once

#include "picture/tiling/tiling.h"

typedef struct tp_text {
    char text[TP_MESSAGE_SIZE];
} tp_text;

/* Appends what fits. */
void tp_text_add(tp_text *text, const char *format, ...) TP_PRINTF(2);

/* The fewest digits that tell a value from every other of its type, rounded to fit max_characters. For a complex
 * number, its magnitude. */
tp_text tp_describe_value(tp_dtype dtype, uint64_t bits, int max_characters);

/* "[:, 12, 40] = 0.25, 0.5, 1" */
tp_text tp_describe_element(const tp_tiling *tiling, tp_position at, const uint64_t bits[4]);

/* The ends of a range, with enough digits to tell them apart. */
void tp_describe_range(const double ends[2], tp_text labels[2]);

/* What is wrong with that many shapes whose leading column is no tile. */
tp_text tp_describe_strays(uint32_t count, uint32_t tiles);

/* What the first of these TP_HINT_* means, and the option that helps; with `keys`, also the viewer's key. */
tp_text tp_describe_hint(uint32_t hints, bool keys);
