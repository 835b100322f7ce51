#include "viewer/compose/text_line.h"

tp_text_line tp_text_line_in(tp_osd *osd, tp_box box)
{
    int margin = osd->metrics.advance;
    tp_osd_clip(osd, box);
    return (tp_text_line){osd, box.x + margin, box.x + box.width - margin,
                          box.y + (box.height - osd->metrics.height) / 2};
}

tp_text_line tp_text_bar_in(tp_osd *osd, tp_box box, uint32_t colour)
{
    tp_text_line line = tp_text_line_in(osd, box);
    tp_osd_fill(osd, box, colour);
    return line;
}

int tp_text_line_room(const tp_text_line *line)
{
    return (line->right - line->left) / TP_MAX(line->osd->metrics.advance, 1);
}

void tp_put_left(tp_text_line *line, uint32_t colour, const char *text, int most)
{
    if (*text)
        line->left = tp_osd_text(line->osd, line->left, line->y, colour, text, TP_MIN(most, tp_text_line_room(line))) +
                     2 * line->osd->metrics.advance;
}

void tp_put_right(tp_text_line *line, uint32_t colour, const char *text)
{
    int length = tp_text_length(text);
    if (!length || length > tp_text_line_room(line))
        return;
    line->right -= length * line->osd->metrics.advance;
    tp_osd_text(line->osd, line->right, line->y, colour, text, length);
    line->right -= 2 * line->osd->metrics.advance;
}
