#include "viewer/compose/names.h"

#include "viewer/compose/text_line.h"

#include <math.h>

enum { MAX_TAG_CHARACTERS = 48, MAX_DRAWN_LABELS = 2048, MIN_TITLE_CHARACTERS = 5 };

/* In characters. A tag has a margin of a quarter of one at each end. */
static int tag_room(const tp_osd *osd, tp_box inside)
{
    return TP_MIN((inside.width - osd->metrics.advance / 4 * 2) / osd->metrics.advance, MAX_TAG_CHARACTERS);
}

/* Text on a panel, which is moved to lie inside a box. */
static void draw_tag(tp_osd *osd, tp_box inside, int x, int y, const char *text)
{
    tp_font_metrics font = osd->metrics;
    int margin = font.advance / 4, room = tag_room(osd, inside);
    int width = TP_MIN(tp_text_length(text), room) * font.advance + 2 * margin;
    x = TP_MAX(TP_MIN(x, inside.x + inside.width - width), inside.x);
    y = TP_MAX(TP_MIN(y, inside.y + inside.height - font.height), inside.y);
    tp_osd_fill(osd, (tp_box){x, y, width, font.height}, TP_INK_PANEL);
    tp_osd_text(osd, x + margin, y, 0xffffffff, text, room);
}

/* Each is inside its box's top left corner. */
static void draw_labels(tp_osd *osd, const tp_scene_pane *pane, const tp_pane_report *report)
{
    tp_box box = pane->picture;
    int inset = (int)TP_DIV_UP(pane->view.stroke_width, 2);
    for (uint32_t i = 0, drawn = 0; i < report->info.label_count && drawn < MAX_DRAWN_LABELS; i++) {
        tp_label label = {sizeof label};
        if (tp_canvas_get_label(report->canvas, i, &label) != TP_OK || !*label.text)
            continue;
        draw_tag(osd, box, box.x + (int)label.x + inset, box.y + (int)label.y + inset, label.text);
        drawn++;
    }
}

/* The tiles along one side of the grid. */
typedef struct tile_run {
    double pitch, size;  /* in texels: from one to the next, and of each */
    uint32_t first, end; /* of those in view */
} tile_run;

static tile_run run_along(const tp_scene_pane *pane, int side)
{
    const tp_view *view = &pane->view;
    double size = side ? pane->tiling.tile_height : pane->tiling.tile_width, pitch = size + view->gap[side];
    double count = side ? pane->tiling.shown.rows : pane->tiling.shown.columns;
    double end = ceil((view->corner[side] + view->area[side] / view->zoom[side]) / pitch);
    return (tile_run){pitch, size, (uint32_t)fmin(fmax(floor(view->corner[side] / pitch), 0), count),
                      (uint32_t)fmin(fmax(end, 0), count)};
}

/* In the window, and no further out than the picture's box. */
static int pixel_of(const tp_scene_pane *pane, int side, double texels)
{
    const tp_view *view = &pane->view;
    return (side ? pane->picture.y : pane->picture.x) +
           (int)fmin(fmax((texels - view->corner[side]) * view->zoom[side], 0), view->area[side]);
}

/* The names of the indices that tell a tile from the others on show. */
static tp_text describe_tile(const tp_tiling *tiling, const tp_canvas *canvas, uint32_t tile)
{
    tp_text text = {""};
    for (int axis = 0; axis < tiling->ndim; axis++) {
        tp_label name = {sizeof name};
        if (tp_tiling_has_titles_along(tiling, axis) &&
            tp_canvas_get_tick(canvas, (uint32_t)axis, tp_tiling_tile_index(tiling, tile, axis), &name) == TP_OK)
            tp_text_add(&text, "%s%s", *text.text ? ", " : "", name.text);
    }
    return text;
}

/* Titles tend to differ at their ends, so one that is too long loses its start. */
static tp_text keep_end(const char *title, int room)
{
    tp_text kept = {""};
    bool is_cut = tp_text_length(title) > room;
    while (is_cut && *title && (tp_text_length(title) >= room || (*title & 0xc0) == 0x80))
        title++;
    tp_text_add(&kept, "%s%s", is_cut ? "…" : "", title);
    return kept;
}

/* Each is above its tile, or in the tile's corner if the layout had no room for that. */
static void draw_titles(tp_osd *osd, const tp_scene_pane *pane, const tp_canvas *canvas)
{
    const tp_slice *shown = &pane->tiling.shown;
    tile_run across = run_along(pane, 0), down = run_along(pane, 1);
    double line = osd->metrics.height / pane->view.zoom[1]; /* in texels */
    int raised = pane->view.headroom && (shown->rows == 1 || pane->view.gap[1] >= line) ? osd->metrics.height : 0;
    if (across.size * pane->view.zoom[0] < MIN_TITLE_CHARACTERS * osd->metrics.advance ||
        (!raised && down.size < 2 * line))
        return;
    for (uint32_t row = down.first; row < down.end; row++)
        for (uint32_t column = across.first; column < across.end && row * shown->columns + column < shown->tiles;
             column++) {
            tp_text title = describe_tile(&pane->tiling, canvas, tp_slice_tile(shown, row * shown->columns + column));
            tp_box tile = {pixel_of(pane, 0, column * across.pitch), pixel_of(pane, 1, row * down.pitch) - raised};
            tile.width = pixel_of(pane, 0, column * across.pitch + across.size) - tile.x;
            tile.height = pixel_of(pane, 1, row * down.pitch + down.size) - tile.y;
            if (*title.text && tile.width > 2 * osd->metrics.advance && tile.height > osd->metrics.height)
                draw_tag(osd, tile, tile.x, tile.y, keep_end(title.text, tag_room(osd, tile)).text);
        }
}

/* A row's name ends at the picture's left edge, and a column's hangs from its lower edge, each with a mark. */
static void draw_name(tp_osd *osd, const tp_scene_pane *pane, int side, int middle, const char *name)
{
    tp_font_metrics font = osd->metrics;
    tp_box body = pane->body;
    int mark = font.advance / 2, length = tp_text_length(name);
    if (side) {
        int edge = pixel_of(pane, 0, 0);
        length = TP_MIN(length, (edge - body.x) / font.advance - 1);
        tp_osd_fill(osd, (tp_box){edge - mark, middle, mark, 1}, TP_INK_FAINT);
        int y = TP_MAX(TP_MIN(middle - font.height / 2, body.y + body.height - font.height), body.y);
        tp_osd_text(osd, edge - (length + 1) * font.advance, y, TP_INK_PLAIN, name, length);
        return;
    }
    int edge = pixel_of(pane, 1, pane->view.size[1]), below = (body.y + body.height - edge) / font.advance - 1;
    int beside = (int)fmin(pane->view.zoom[0] / font.advance - 1, MAX_TAG_CHARACTERS);
    tp_osd_fill(osd, (tp_box){middle, edge, 1, mark}, TP_INK_FAINT);
    if (beside >= TP_MIN(pane->tiling.tick_lengths[pane->tiling.axes.x], below)) {
        length = TP_MIN(length, beside);
        tp_osd_text(osd, middle - length * font.advance / 2, edge + mark, TP_INK_PLAIN, name, length);
    } else {
        length = TP_MIN(length, below);
        int x = TP_MAX(TP_MIN(middle - font.height / 2, body.x + body.width - font.height), body.x);
        tp_osd_text_up(osd, x, edge + (length + 1) * font.advance, TP_INK_PLAIN, name, length);
    }
}

/* Of the rows if side is 1, or else of the columns. Where they are too close for all names, one in so many has its own.
 */
static void draw_ticks(tp_osd *osd, const tp_scene_pane *pane, const tp_canvas *canvas, int side)
{
    const tp_view *view = &pane->view;
    int axis = side ? pane->tiling.axes.y : pane->tiling.axes.x, line = osd->metrics.height;
    bool flipped = side && pane->tiling.options.flags & TP_PICTURE_ORIGIN_LOWER;
    tile_run run = run_along(pane, side);
    if (axis < 0 || !pane->tiling.tick_lengths[axis] || run.pitch * view->zoom[side] < line)
        return;
    int64_t stride = (int64_t)ceil(line / view->zoom[side]), size = (int64_t)run.size;
    double free_from = 0;
    for (uint32_t tile = run.first; tile < run.end; tile++) {
        double start = tile * run.pitch - view->corner[side];
        for (int64_t at = (int64_t)fmin(fmax(-start, 0), run.size) / stride * stride; at < size; at += stride) {
            double middle = (start + (double)at + 0.5) * view->zoom[side];
            tp_label name = {sizeof name};
            if (middle >= view->area[side])
                break;
            if (middle < free_from ||
                tp_canvas_get_tick(canvas, (uint32_t)axis, flipped ? size - 1 - at : at, &name) != TP_OK)
                continue;
            draw_name(osd, pane, side, (side ? pane->picture.y : pane->picture.x) + (int)middle, name.text);
            free_from = middle + line - 1;
        }
    }
}

void tp_names_draw(tp_osd *osd, const tp_scene_pane *pane, const tp_pane_report *report)
{
    if (!osd->metrics.advance) /* a build with no font */
        return;
    tp_osd_clip(osd, pane->picture);
    draw_labels(osd, pane, report);
    if (!pane->tiling.layers.shapes[TP_TICKS].rows)
        return;
    tp_osd_clip(osd, pane->body);
    if (!pane->state.look.no_layers)
        draw_titles(osd, pane, report->canvas);
    for (int side = 0; side < 2; side++)
        draw_ticks(osd, pane, report->canvas, side);
}
