/* Words for a tiling and for its values. */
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

/* One channel of a texel. */
double tp_texel_value(const tp_tiling *tiling, const void *texel, uint32_t channel);

/* The fewest digits that tell a value from every other of its type. With `most` characters or fewer, it is rounded. */
tp_text tp_describe_value(const tp_tiling *tiling, double value, int most);

/* "[:, 12, 40] = 0.25, 0.5, 1" */
tp_text tp_describe_element(const tp_tiling *tiling, const tp_hit *hit, const void *texel);

#endif
