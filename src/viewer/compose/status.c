#include "viewer/compose/status.h"

#include "viewer/compose/describe.h"
#include "viewer/compose/text_line.h"
#include "viewer/scene/input.h"

enum { MAX_HELP_LINES = 48 };

static tp_text describe_time(const tp_scene *scene)
{
    const tp_history_status *history = &scene->history;
    tp_text text = {""};
    tp_text_add(&text, "%s", scene->state.recording ? "recording" : scene->state.paused ? "paused" : "");
    if (history->browsing && history->at_nan)
        tp_text_add(&text, " at a NaN, step %s", tp_describe_number(history->step, INT32_MAX).text);
    else if (history->browsing)
        tp_text_add(&text, " at step %s, %" PRIu64 " back", tp_describe_number(history->step, INT32_MAX).text,
                    history->back);
    return text;
}

static tp_text describe_page(const tp_scene *scene)
{
    tp_text text = {""};
    if (scene->state.filling)
        tp_text_add(&text, "pane %u of %u", scene->page.first + 1, scene->page.total);
    else if (scene->page.total > TP_PLACES_ON_A_PAGE)
        tp_text_add(&text, "PgDn: page %u of %u", scene->state.page + 1,
                    TP_DIV_UP(scene->page.total, TP_PLACES_ON_A_PAGE));
    return text;
}

void tp_status_line_draw(tp_osd *osd, const tp_scene *scene, const char *readout)
{
    tp_text_line on = tp_text_bar_in(osd, scene->status, TP_INK_BAR);
    tp_put_left(&on, TP_INK_ACCENT, describe_time(scene).text, INT32_MAX);
    const char *message = scene->message ? scene->message : *readout ? NULL : scene->notice;
    tp_put_left(&on, message ? TP_INK_ACCENT : TP_INK_BRIGHT, message ? message : readout, INT32_MAX);

    const tp_scene_pane *pane = tp_scene_focus(scene);
    bool is_plot = pane && tp_pane_is_plot(pane);
    tp_text zoom = {""}, rate = {""}, nan = {""};
    if (scene->route)
        tp_text_add(&rate, "%s", tp_route_name(scene->route));
    if (scene->route && scene->frame_rate >= 0.5)
        tp_text_add(&rate, "  %.0f fps", scene->frame_rate);
    if (pane && !is_plot)
        tp_text_add(&zoom, "%.0f%%", 100 * tp_view_zoom(&pane->view));
    if (scene->history.has_nan && !scene->history.at_nan)
        tp_text_add(&nan, "N: NaN at step %s", tp_describe_number(scene->history.nan_step, INT32_MAX).text);
    tp_put_right(&on, TP_INK_FAINT, scene->state.flags & TP_VIEWER_NO_NAVIGATION ? "" : "H: help");
    tp_put_right(&on, TP_INK_ALARM, nan.text);
    tp_put_right(&on, TP_INK_ACCENT, describe_page(scene).text);
    tp_put_right(&on, TP_INK_PLAIN, rate.text);
    tp_put_right(&on, TP_INK_PLAIN, zoom.text);
    tp_text look =
        tp_describe_look(pane ? &pane->state.look : &scene->state.look, pane && pane->has_frame ? &pane->tiling : NULL);
    bool is_in_toolbar = scene->toolbar.count && pane && !pane->state.own_look && pane->state.look.exposure == 0;
    tp_put_right(&on, TP_INK_PLAIN, is_plot || is_in_toolbar ? "" : look.text);
    if (pane && pane->camera && !scene->state.paused && !*readout)
        tp_put_left(&on, TP_INK_FAINT, "drag: orbit  right drag: pan  wheel: dolly  WASD: fly  F: reset", INT32_MAX);
}

/* Returns their number. */
static int choose_help_lines(const tp_scene *scene, const struct tp_help_line *lines[MAX_HELP_LINES])
{
    uint32_t flags = scene->state.flags | (scene->panel.total ? TP_HELP_PANEL : 0);
    for (uint32_t place = 0; place < scene->page.count; place++)
        flags |= scene->leaders[place]->camera     ? TP_HELP_CAMERA | TP_HELP_STEERED
                 : scene->leaders[place]->listener ? TP_HELP_STEERED
                                                   : 0;
    int count = 0;
    for (const struct tp_help_line *line = tp_help_lines; line->keys && count < MAX_HELP_LINES; line++)
        if (!(line->flags & ~flags))
            lines[count++] = line;
    return count;
}

/* In a low window the lines close up, and then they take two columns if there is room. */
void tp_help_draw(tp_osd *osd, const tp_scene *scene)
{
    enum { KEY_CHARACTERS = 14, CHARACTERS = 60 };
    tp_font_metrics font = osd->metrics;
    int width = (int)scene->size.width, height = (int)scene->size.height;
    const struct tp_help_line *lines[MAX_HELP_LINES];
    int count = choose_help_lines(scene, lines), margin = 2 * font.advance, pitch = (CHARACTERS + 1) * font.advance;
    int columns = count * font.height + 2 * margin > height && 2 * pitch + margin <= width ? 2 : 1;
    int rows = TP_DIV_UP(count, columns);
    int spacing = TP_MAX(TP_MIN(font.height * 5 / 4, (height - 2 * margin) / TP_MAX(rows, 1)), font.height * 3 / 4);
    tp_box box = {0, 0, columns * pitch + 2 * margin, rows * spacing + 2 * margin};
    box.x = TP_MAX(width - box.width, 0) / 2;
    box.y = TP_MAX(height - box.height, 0) / 2;
    tp_box border = {box.x - 1, box.y - 1, box.width + 2, box.height + 2};
    tp_osd_clip(osd, border);
    tp_osd_fill(osd, border, TP_INK_EDGE);
    tp_osd_fill(osd, box, TP_INK_PANEL);
    for (int i = 0; i < count; i++) {
        int x = box.x + margin + i / rows * pitch, y = box.y + margin + i % rows * spacing;
        tp_osd_text(osd, x, y, TP_INK_ACCENT, lines[i]->keys, KEY_CHARACTERS);
        tp_osd_text(osd, x + KEY_CHARACTERS * font.advance, y, TP_INK_BRIGHT, lines[i]->effect,
                    CHARACTERS - KEY_CHARACTERS);
    }
}
