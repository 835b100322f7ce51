/* The on-screen display: text and rectangles, drawn by the CPU into small squares that are then blended over the
 * window. Only the squares that are drawn into exist, so the cost depends on the area drawn and not on the window's
 * size. */
#pragma once

#include "picture/paint/painter.h"
#include "viewer/compose/font.h"

typedef struct tp_osd {
    tp_font *font;
    tp_font_metrics metrics;
    tp_size size;
    tp_box clip; /* within the size */
    tp_gpu_buffer squares;
    uint32_t count;
    size_t map_length;
    uint32_t *map; /* for each grid position, its square's index plus 1; 0 if it has none */
} tp_osd;

/* Empties an OSD that the GPU is not using. A zeroed one needs no other set-up. */
tp_status tp_osd_begin(tp_osd *osd, tp_gpu *gpu, tp_size size, int font_pixels);
void tp_osd_finish(tp_osd *osd, tp_gpu *gpu);

/* Confines what follows to a box. */
void tp_osd_clip(tp_osd *osd, tp_box box);

/* Colours are 0xAARRGGBB, with straight alpha. */
void tp_osd_fill(tp_osd *osd, tp_box box, uint32_t colour);

/* Draws one line from its top left corner, and returns the x after it. Text that is longer than max_characters ends in
 * an ellipsis. Control characters and bytes that are not UTF-8 are drawn as the replacement character. */
int tp_osd_text(tp_osd *osd, int x, int y, uint32_t colour, const char *text, int max_characters);

/* The same turned to read upwards, from its bottom left corner. */
void tp_osd_text_up(tp_osd *osd, int x, int y, uint32_t colour, const char *text, int max_characters);

/* Blends the squares over an image of the OSD's size in host memory, as tp_painter_cmd_osd does on a device. */
void tp_osd_blend(const tp_osd *osd, uint32_t *image, bool bgra);

static inline uint32_t tp_swap_red_blue(uint32_t pixel)
{
    return (pixel & 0xff00ff00) | (pixel >> 16 & 0xff) | (pixel & 0xff) << 16;
}

/* In characters. */
int tp_text_length(const char *text);
