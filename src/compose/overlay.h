/* Text and rectangles, drawn by the CPU into small squares that the painter then blends over the window. Only the
 * squares that are drawn into exist, so the cost depends on the area drawn and not on the window's size. */
#ifndef TP_OVERLAY_H
#define TP_OVERLAY_H

#include "compose/font.h"
#include "paint/painter.h"

typedef struct tp_overlay {
    tp_font *font;
    tp_font_metrics metrics;
    tp_size size;
    tp_box clip; /* within the size */
    tp_gpu_buffer squares;
    uint32_t count;
    size_t map_length;
    uint32_t *map; /* for each grid position, its square's index plus 1; 0 if it has none */
} tp_overlay;

/* Empties an overlay that the GPU is not using. A zeroed one needs no other set-up. */
tp_status tp_overlay_begin(tp_overlay *overlay, tp_gpu *gpu, tp_size size, int font_pixels);
void tp_overlay_finish(tp_overlay *overlay, tp_gpu *gpu);

/* Confines what follows to a box. */
void tp_overlay_clip(tp_overlay *overlay, tp_box box);

/* Colours are 0xAARRGGBB, with straight alpha. */
void tp_overlay_fill(tp_overlay *overlay, tp_box box, uint32_t colour);

/* Draws one line from its top left corner, and returns the x after it. Text that is longer than max_characters ends in
 * an ellipsis. Control characters and bytes that are not UTF-8 are drawn as the replacement character. */
int tp_overlay_text(tp_overlay *overlay, int x, int y, uint32_t colour, const char *text, int max_characters);

/* In characters. */
int tp_text_length(const char *text);

#endif
