#include "viewer/compose/legend.h"

#include "viewer/compose/palette.h"
#include "viewer/compose/plot_text.h"
#include "viewer/compose/text_line.h"

/* In characters. */
enum { SWATCH = 2, SPACE = 1, MAX_NAME = 32, COUNTER = sizeof "999 more" - 1 };

/* Entries follow each other as words do. The widths are in characters. */
typedef struct flow {
    const tp_figure *figure;
    int width, value;
    int x, row; /* where the last entry ends */
} flow;

static flow start_flow(const tp_figure *figure, int pixels, bool with_values)
{
    return (flow){figure, pixels / TP_MAX(figure->osd->metrics.advance, 1) - 2 * SPACE,
                  with_values ? SPACE + TP_VALUE_CHARACTERS : 0, -SPACE};
}

static int entry_width(const flow *self, int number)
{
    return SWATCH + TP_MIN(tp_text_length(tp_describe_member(self->figure, number).text), MAX_NAME) + self->value;
}

/* Returns where the entry starts. One that is wider than a row is cut. */
static int place(flow *self, int number)
{
    int width = TP_MIN(entry_width(self, number), self->width);
    bool wraps = self->x + SPACE + width > self->width;
    int start = wraps ? 0 : self->x + SPACE;
    self->row += wraps;
    self->x = start + width;
    return start;
}

static int count_rows(flow from, tp_members members)
{
    for (int i = 0; i < members.count; i++)
        place(&from, members.numbers[i]);
    return from.row + 1;
}

static flow choose_flow(const tp_figure *figure, tp_members members, int pixels, int most)
{
    flow full = start_flow(figure, pixels, figure->is_curve);
    bool fits = count_rows(full, members) <= most;
    for (int i = 0; i < members.count && fits; i++)
        fits = entry_width(&full, members.numbers[i]) <= full.width;
    return fits ? full : start_flow(figure, pixels, false);
}

tp_members tp_legend_members(const tp_figure *figure, const tp_axis *axis)
{
    return figure->one_legend ? (tp_members){figure->order, figure->count} : axis->members;
}

int tp_legend_rows(const tp_figure *figure, tp_members members, int width, int most)
{
    int rows = count_rows(choose_flow(figure, members, width, most), members);
    return TP_MIN(rows, most);
}

static void draw_entry(const flow *self, int number, int x, int y)
{
    const tp_figure *figure = self->figure;
    tp_osd *osd = figure->osd;
    tp_font_metrics font = osd->metrics;
    tp_osd_fill(osd, (tp_box){x, y + font.height / 2 - figure->stroke, font.advance * 3 / 2, 3 * figure->stroke},
                tp_palette_colour(number));
    x = tp_osd_text(osd, x + SWATCH * font.advance, y, TP_INK_BRIGHT, tp_describe_member(figure, number).text,
                    TP_MIN(self->width - SWATCH, MAX_NAME));
    if (self->value)
        tp_osd_text(osd, x + SPACE * font.advance, y, TP_INK_PLAIN, tp_describe_last(figure, number).text, INT32_MAX);
}

void tp_legend_draw(const tp_figure *figure, const tp_axis *axis)
{
    tp_font_metrics font = figure->osd->metrics;
    tp_box box = axis->legend;
    if (!box.height)
        return;
    tp_members members = tp_legend_members(figure, axis);
    int last_row = box.height / TP_MAX(font.height, 1) - 1, left = box.x + SPACE * font.advance;
    flow at = choose_flow(figure, members, box.width, last_row + 1);
    bool all = count_rows(at, members) <= last_row + 1;
    tp_osd_clip(figure->osd, box);
    for (int i = 0; i < members.count; i++) {
        int after = at.row == last_row ? at.x + SPACE : 0, start = place(&at, members.numbers[i]);
        if (!all && (at.row > last_row || (at.row == last_row && at.x + SPACE + COUNTER > at.width))) {
            tp_text more = {""};
            tp_text_add(&more, "%d %s", members.count - i, i ? "more" : "plots");
            tp_osd_text(figure->osd, left + after * font.advance, box.y + last_row * font.height, TP_INK_FAINT,
                        more.text, at.width - after);
            return;
        }
        draw_entry(&at, members.numbers[i], left + start * font.advance, box.y + at.row * font.height);
    }
}
