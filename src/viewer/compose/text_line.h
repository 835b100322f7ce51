/* The window's colours, and a line of text that is filled from both ends and drops what does not fit. */
#pragma once

#include "viewer/compose/osd.h"

#define TP_INK_BAR 0xff23252au
#define TP_INK_PANEL 0xf21d1f23u
#define TP_INK_EDGE 0xff3a3d45u
#define TP_INK_BRIGHT 0xfff0f1f3u
#define TP_INK_PLAIN 0xffaeb3bdu
#define TP_INK_FAINT 0xff7d838fu
#define TP_INK_ACCENT 0xffffc857u
#define TP_INK_ALARM 0xffff66ffu

typedef struct tp_text_line {
    tp_osd *osd;
    int left, right, y;
} tp_text_line;

/* It also clips the OSD to the box. */
tp_text_line tp_text_line_in(tp_osd *osd, tp_box box);

/* The same on a bar that fills the box. */
tp_text_line tp_text_bar_in(tp_osd *osd, tp_box box, uint32_t colour);

/* In characters. */
int tp_text_line_room(const tp_text_line *line);

/* Text on the left is cut to `most` characters, or to the room. Text on the right is whole or absent. */
void tp_put_left(tp_text_line *line, uint32_t colour, const char *text, int most);
void tp_put_right(tp_text_line *line, uint32_t colour, const char *text);
