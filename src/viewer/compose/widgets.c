#include "viewer/compose/widgets.h"

#include "viewer/compose/text_line.h"

#include <math.h>

static const uint32_t WELL = 0xff30333a, LIT = 0xff434751, FILL = 0xff4a4430, LIT_FILL = 0xff62582f, OFF = 0xff565b66;

/* How one widget is to be drawn. */
typedef struct style {
    uint32_t ink, label, well;
    bool is_lit;
} style;

static style style_of(const tp_scene *scene, const tp_widget *widget)
{
    const tp_widget_state *state = &scene->state.widgets;
    bool is_free = !state->held && (!state->menu || widget->type == TP_WIDGET_ITEM);
    bool is_lit = widget->subject == state->held ||
                  (widget->type == TP_WIDGET_MENU && widget->subject == state->menu) ||
                  (is_free && scene->has_cursor && tp_box_has(widget->box, scene->state.cursor));
    if (widget->is_disabled)
        return (style){widget->subject < TP_TOOLS ? OFF : TP_INK_PLAIN, widget->subject < TP_TOOLS ? OFF : TP_INK_FAINT,
                       TP_INK_BAR};
    return (style){TP_INK_BRIGHT, TP_INK_PLAIN, is_lit ? LIT : WELL, is_lit};
}

/* A value may run into the margin, since a field is narrow. */
static void draw_field(tp_osd *osd, const tp_scene *scene, const tp_widget *slider, style look)
{
    const tp_widget_state *state = &scene->state.widgets;
    bool is_typing = state->typing == slider->subject, is_empty = is_typing && !*state->typed;
    const char *text = is_typing && !is_empty ? state->typed : slider->value;
    int advance = osd->metrics.advance, room = slider->field.width / TP_MAX(advance, 1) - 1,
        line = TP_DIV_UP(advance, 8);
    tp_box box = {slider->field.x + line, slider->field.y, slider->field.width - line, slider->field.height};
    tp_text_line on = tp_text_bar_in(osd, box, is_typing ? TP_INK_ACCENT : look.well);
    if (is_typing)
        tp_osd_fill(osd, (tp_box){box.x + line, box.y + line, box.width - 2 * line, box.height - 2 * line}, TP_INK_BAR);
    text += is_typing && !is_empty ? TP_MAX(tp_text_length(text) - room, 0) : 0;
    int right = box.x + box.width - advance / 2;
    tp_osd_text(osd, right - TP_MIN(tp_text_length(text), room) * advance, on.y, is_empty ? TP_INK_FAINT : look.ink,
                text, room);
    if (is_typing)
        tp_osd_fill(osd, (tp_box){right, on.y, line, osd->metrics.height}, TP_INK_ACCENT);
}

static void draw_slider(tp_osd *osd, const tp_scene *scene, const tp_widget *slider, style look)
{
    tp_box track = tp_widget_track(slider), bar = track;
    int mark = TP_DIV_UP(osd->metrics.advance, 4);
    bool is_live = slider->subject == TP_TOOL_HISTORY && !scene->state.paused;
    tp_text_line on = tp_text_bar_in(osd, track, look.well);
    bar.width = (int)lround(slider->fraction * track.width);
    if (!is_live)
        tp_osd_fill(osd, bar, slider->is_disabled ? WELL : look.is_lit ? LIT_FILL : FILL);
    /* The mark runs along the bottom, so that it never crosses the label. */
    tp_osd_fill(osd, (tp_box){bar.x, bar.y + bar.height - mark, TP_MAX(bar.width, mark), mark},
                slider->is_disabled || is_live ? OFF : TP_INK_ACCENT);
    tp_put_left(&on, is_live ? look.label : look.ink, slider->label, INT32_MAX);
    if (slider->field.width)
        draw_field(osd, scene, slider, look);
}

static void draw_checkbox(tp_osd *osd, const tp_widget *checkbox, style look)
{
    tp_box box = checkbox->box;
    tp_text_line on = tp_text_line_in(osd, box);
    int advance = osd->metrics.advance, side = 2 * advance;
    tp_osd_fill(osd, (tp_box){box.x + advance / 2, box.y + (box.height - side) / 2, side, side}, look.well);
    if (checkbox->is_on)
        tp_osd_text(osd, box.x + advance, on.y, checkbox->is_disabled ? look.ink : TP_INK_ACCENT, "✓", 1);
    on.left = box.x + side + 3 * advance / 2;
    on.right = box.x + box.width;
    tp_put_left(&on, look.ink, checkbox->label, INT32_MAX);
}

static void draw_opener(tp_osd *osd, const tp_widget *menu, style look)
{
    tp_text_line on = tp_text_line_in(osd, menu->box);
    on.right = menu->field.x;
    tp_put_left(&on, menu->subject < TP_TOOLS ? look.label : look.ink, menu->label, INT32_MAX);
    on = tp_text_bar_in(osd, menu->field, look.well);
    on.right -= osd->metrics.advance;
    tp_osd_text(osd, on.right, on.y, look.label, "▾", 1);
    tp_put_left(&on, look.ink, menu->value, INT32_MAX);
}

static void draw_widget(tp_osd *osd, const tp_scene *scene, const tp_widget *widget)
{
    style look = style_of(scene, widget);
    tp_text_line on = tp_text_line_in(osd, widget->box);
    switch (widget->type) {
    case TP_WIDGET_SLIDER: draw_slider(osd, scene, widget, look); return;
    case TP_WIDGET_CHECKBOX: draw_checkbox(osd, widget, look); return;
    case TP_WIDGET_MENU: draw_opener(osd, widget, look); return;
    case TP_WIDGET_HEADING:
        on.left = widget->box.x;
        tp_put_left(&on, widget->is_on ? TP_INK_ACCENT : TP_INK_PLAIN, widget->label, INT32_MAX);
        on.left -= osd->metrics.advance;
        tp_osd_fill(osd, (tp_box){on.left, widget->box.y + widget->box.height / 2, widget->box.width, 1}, TP_INK_EDGE);
        return;
    case TP_WIDGET_BUTTON:
        tp_osd_fill(osd, widget->box, widget->subject == scene->state.widgets.held ? LIT_FILL : look.well);
        on.left += TP_MAX(on.right - on.left - tp_text_length(widget->label) * osd->metrics.advance, 0) / 2;
        break;
    case TP_WIDGET_ITEM: tp_osd_fill(osd, widget->box, look.well); break;
    }
    tp_put_left(&on, widget->is_on ? TP_INK_ACCENT : look.ink, widget->label, INT32_MAX);
}

static void draw_list(tp_osd *osd, const tp_scene *scene, const tp_widget_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        draw_widget(osd, scene, &list->rows[i]);
    tp_box bar = list->scroll_bar;
    if (!bar.width)
        return;
    int length = TP_MAX((int)((int64_t)bar.height * list->count / list->total), bar.width);
    int top = (int)((int64_t)(bar.height - length) * list->first / (list->total - list->count));
    tp_osd_clip(osd, bar);
    tp_osd_fill(osd, bar, TP_INK_BAR);
    tp_osd_fill(osd, (tp_box){bar.x + bar.width / 4, bar.y + top, bar.width / 2, length}, TP_INK_FAINT);
}

static void draw_panel_frame(tp_osd *osd, const tp_scene *scene)
{
    tp_box title = scene->panel_title, edge = {title.x, title.y, 1, scene->status.y - title.y};
    bool is_lit = scene->has_cursor && !scene->state.widgets.menu && tp_box_has(title, scene->state.cursor);
    tp_text_line on = tp_text_bar_in(osd, title, is_lit ? WELL : TP_INK_BAR);
    if (scene->state.widgets.is_folded) {
        int advance = osd->metrics.advance;
        tp_osd_text(osd, title.x + (title.width - advance) / 2, title.y + advance / 2, TP_INK_PLAIN, "◂", 1);
        tp_osd_text_up(osd, title.x + (title.width - osd->metrics.height) / 2, title.y + 12 * advance, TP_INK_BRIGHT,
                       "controls", INT32_MAX);
    } else {
        tp_put_right(&on, TP_INK_PLAIN, "▸");
        tp_put_left(&on, TP_INK_BRIGHT, "controls", INT32_MAX);
        tp_put_left(&on, TP_INK_ACCENT, scene->state.flags & TP_VIEWER_VIEW_ONLY ? "view only" : "", INT32_MAX);
    }
    tp_osd_clip(osd, edge);
    tp_osd_fill(osd, edge, TP_INK_EDGE);
}

void tp_widgets_draw(tp_osd *osd, const tp_scene *scene)
{
    tp_box bar = scene->toolbar.box, menu = scene->menu.box;
    tp_text_bar_in(osd, bar, TP_INK_BAR);
    tp_osd_fill(osd, (tp_box){bar.x, bar.y + bar.height - 1, bar.width, 1}, TP_INK_EDGE);
    draw_list(osd, scene, &scene->toolbar);
    if (scene->panel_title.width) {
        draw_panel_frame(osd, scene);
        draw_list(osd, scene, &scene->panel);
    }
    if (scene->menu.count) {
        tp_text_bar_in(osd, (tp_box){menu.x - 1, menu.y - 1, menu.width + 2, menu.height + 2}, OFF);
        draw_list(osd, scene, &scene->menu);
    }
}
