/* Text that describes a tiling and its values. */
#ifndef TP_DESCRIBE_H
#define TP_DESCRIBE_H

#include "scene/scene.h"

typedef struct tp_text {
    char text[384];
} tp_text;

/* Appends what fits. */
void tp_text_add(tp_text *text, const char *format, ...) TP_PRINTF(2);

/* "[3, 480, 640] f32 chw" */
tp_text tp_describe_tiling(const tp_tiling *tiling);

/* The bits of each channel of one element. */
typedef struct tp_element {
    uint64_t bits[4];
} tp_element;

/* Loads an element from its texel in each plane. high is ignored if the tiling has one plane. */
tp_element tp_element_load(const tp_tiling *tiling, const void *low, const void *high);

/* The fewest digits that tell a value from every other of its type, rounded to fit max_characters. For a complex
 * number, its magnitude. */
tp_text tp_describe_value(tp_dtype dtype, uint64_t bits, int max_characters);

/* "[:, 12, 40] = 0.25, 0.5, 1" */
tp_text tp_describe_element(const tp_tiling *tiling, const tp_hit *hit, tp_element element);

/* The ends of a range, with enough digits to tell them apart. */
void tp_describe_range(const double ends[2], tp_text labels[2]);

#endif
