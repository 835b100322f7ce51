/* Text that describes a picture's values. */
#pragma once

#include "picture/tiling/tiling.h"

struct tp_element;

typedef struct tp_text {
    char text[TP_MESSAGE_SIZE];
} tp_text;

/* Appends what fits. */
void tp_text_add(tp_text *text, const char *format, ...) TP_PRINTF(2);

/* The fewest digits that tell a value from every other of its type, rounded to fit max_characters. It never rounds to
 * under four digits, so it may take TP_VALUE_CHARACTERS whatever the limit, and one more beyond the range of f32. For a
 * complex64, it gives the magnitude. */
enum { TP_VALUE_CHARACTERS = 10 };
tp_text tp_describe_value(tp_dtype dtype, uint64_t bits, int max_characters);

/* The same, spelled as tightly as a cell of that width needs: "-.1234", "-1.234e-5". With `may_wrap`, an exponent that
 * still has no room goes in lines[1], so six characters are always enough. */
void tp_describe_cell(tp_dtype dtype, uint64_t bits, int max_characters, bool may_wrap, tp_text lines[2]);

/* "0.25, 0.5, 1", with every digit. */
void tp_text_add_element(tp_text *text, const struct tp_element *element, uint32_t channels);

/* The ends of a range, with enough digits to tell them apart. */
void tp_describe_range(const double ends[2], tp_text labels[2]);

/* What the first of these TP_HINT_* means, and the option that helps; with `keys`, also the viewer's key. */
tp_text tp_describe_hint(uint32_t hints, bool keys);
