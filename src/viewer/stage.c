#include "viewer/stage.h"

#include <math.h>

enum {
    FONT_PIXELS = 13,
    LINE_PIXELS = 24,
    FOOTER_PIXELS = 40,
    SPACING_PIXELS = 8,
    LARGEST_ZOOM = 1024,
    RULED_FROM_ZOOM = 6
};

static int scaled(const tp_stage *stage, int pixels)
{
    return (int)lround(pixels * fmin(fmax(stage->window.scale, 0.75), 8));
}

int tp_stage_font_pixels(const tp_stage *stage)
{
    return scaled(stage, FONT_PIXELS);
}

int tp_stage_line(const tp_stage *stage)
{
    return scaled(stage, LINE_PIXELS);
}

static bool is_bare(const tp_stage *stage)
{
    return stage->flags & TP_VIEWER_BARE;
}

tp_box tp_stage_status_box(const tp_stage *stage)
{
    int line = tp_stage_line(stage), height = (int)stage->window.size.height;
    line = is_bare(stage) || height < 4 * line ? 0 : line;
    return (tp_box){0, height - line, (int)stage->window.size.width, line};
}

/* The number of columns that shows the pictures largest. */
static uint32_t choose_columns(const tp_stage *stage, double width, double height)
{
    uint32_t best = 1;
    double best_area = 0;
    for (uint32_t columns = 1; columns <= stage->pane_count; columns++) {
        uint32_t rows = TP_DIV_UP(stage->pane_count, columns);
        double across = width / columns,
               down = fmax(height / rows - (is_bare(stage) ? 0 : 2 * tp_stage_line(stage)), 1), area = 0;
        for (const tp_pane *pane = stage->panes; pane < stage->panes + stage->pane_count; pane++) {
            double aspect = pane->has_frame ? fmin(fmax((double)pane->sheet.width / pane->sheet.height, 0.5), 2) : 1;
            area += log(fmin(across * across / aspect, down * down * aspect) + 1);
        }
        if (area > best_area) {
            best = columns;
            best_area = area;
        }
    }
    return best;
}

static tp_box cell_of(const tp_stage *stage, uint32_t pane)
{
    int width = (int)stage->window.size.width, height = tp_stage_status_box(stage).y;
    int columns = (int)choose_columns(stage, width, height), rows = TP_DIV_UP((int)stage->pane_count, columns);
    int column = (int)pane % columns, row = (int)pane / columns,
        space = is_bare(stage) ? 0 : scaled(stage, SPACING_PIXELS);
    int left = column * (width + space) / columns, top = row * height / rows;
    return (tp_box){left, top, (column + 1) * (width + space) / columns - space - left,
                    (row + 1) * height / rows - top};
}

static VkExtent2D size_of(tp_box box)
{
    return (VkExtent2D){(uint32_t)TP_MAX(box.width, 1), (uint32_t)TP_MAX(box.height, 1)};
}

static tp_view choose_view(const tp_stage *stage, const tp_sheet *sheet, VkExtent2D area)
{
    /* A gutter is whole texels, so that it hides none. Where texels are large it is a line over the seam instead. */
    double fitted = tp_view_fit(tp_sheet_spread(sheet, 0), area).zoom;
    uint32_t gutter = is_bare(stage) ? 0 : (uint32_t)scaled(stage, 2);
    uint32_t gap = fitted >= RULED_FROM_ZOOM || !gutter ? 0 : (uint32_t)fmax(round(gutter / fitted), 1);
    gap = TP_MIN(gap, TP_DIV_UP(TP_MIN(sheet->tile_width, sheet->tile_height), 8));
    VkExtent2D size = tp_sheet_spread(sheet, gap);

    const tp_navigation *navigation = &stage->navigation;
    tp_view view = tp_view_fit(size, area);
    if (navigation->extent > 0) {
        view.zoom = fmin(fmax(navigation->extent / TP_MAX(size.width, size.height), fmin(view.zoom / 8, 1)),
                         fmax(view.zoom, LARGEST_ZOOM));
        view.x = round(navigation->centre[0] * size.width * view.zoom - area.width / 2.0) / view.zoom;
        view.y = round(navigation->centre[1] * size.height * view.zoom - area.height / 2.0) / view.zoom;
    }
    view.gap = gap;
    view.rule = gap || view.zoom < 2 * gutter ? 0 : gutter;
    return view;
}

tp_place tp_stage_place(const tp_stage *stage, uint32_t pane)
{
    tp_box cell = cell_of(stage, pane);
    int line = tp_stage_line(stage), header = is_bare(stage) || cell.height < 3 * line ? 0 : line;
    int footer = is_bare(stage) || cell.height < 7 * line ? 0 : scaled(stage, FOOTER_PIXELS);
    tp_place place = {
        .header = {cell.x, cell.y, cell.width, header},
        .picture = {cell.x, cell.y + header, cell.width, cell.height - header - footer},
        .footer = {cell.x, cell.y + cell.height - footer, cell.width, footer},
        .view.zoom = 1,
    };
    if (stage->panes[pane].has_frame)
        place.view = choose_view(stage, &stage->panes[pane].sheet, size_of(place.picture));
    return place;
}

static int pane_at(const tp_stage *stage, const double point[2])
{
    for (uint32_t pane = 0; pane < stage->pane_count; pane++) {
        tp_box box = tp_stage_place(stage, pane).picture;
        if (stage->panes[pane].has_frame && point[0] >= box.x && point[0] < box.x + box.width && point[1] >= box.y &&
            point[1] < box.y + box.height)
            return (int)pane;
    }
    return -1;
}

/* The point of the picture, gaps included, in the middle of a pixel. */
static void to_picture(const tp_place *place, const double point[2], double spot[2])
{
    spot[0] = place->view.x + (floor(point[0]) + 0.5 - place->picture.x) / place->view.zoom;
    spot[1] = place->view.y + (floor(point[1]) + 0.5 - place->picture.y) / place->view.zoom;
}

tp_hit tp_stage_hit(const tp_stage *stage, const double point[2])
{
    tp_hit hit = {pane_at(stage, point), -1};
    if (hit.pane < 0)
        return hit;
    const tp_sheet *sheet = &stage->panes[hit.pane].sheet;
    tp_place place = tp_stage_place(stage, (uint32_t)hit.pane);
    double spot[2], pitch_x = sheet->tile_width + place.view.gap, pitch_y = sheet->tile_height + place.view.gap;
    to_picture(&place, point, spot);
    double column = fmin(fmax(floor(spot[0] / pitch_x), 0), sheet->columns - 1);
    double row = fmin(fmax(floor(spot[1] / pitch_y), 0), sheet->rows - 1);
    double x = spot[0] - column * pitch_x, y = spot[1] - row * pitch_y, tile = row * sheet->columns + column;
    hit.x = x;
    hit.y = sheet->options.flags & TP_PICTURE_ORIGIN_LOWER ? nextafter(sheet->tile_height - y, -INFINITY) : y;
    if (x >= 0 && x < sheet->tile_width && y >= 0 && y < sheet->tile_height && tile < sheet->tiles) {
        hit.tile = (int64_t)tile;
        hit.texel = (VkOffset2D){(int32_t)(column * sheet->tile_width + floor(x)),
                                 (int32_t)(row * sheet->tile_height + floor(y))};
    }
    return hit;
}

/* The pane at a point, or else the first with a picture, and then the point becomes its middle. */
static int pane_to_move(const tp_stage *stage, double point[2])
{
    int pane = pane_at(stage, point);
    for (uint32_t first = 0; pane < 0 && first < stage->pane_count; first++) {
        tp_box box = tp_stage_place(stage, first).picture;
        point[0] = box.x + box.width / 2.0;
        point[1] = box.y + box.height / 2.0;
        pane = stage->panes[first].has_frame ? (int)first : -1;
    }
    return pane;
}

/* Zooms about the spot under a point, then moves it. Some of the picture always stays in the pane. */
static void move(tp_stage *stage, const double at[2], double right, double down, double factor)
{
    double from[2] = {at[0], at[1]};
    int pane = pane_to_move(stage, from);
    if (pane < 0)
        return;
    tp_place place = tp_stage_place(stage, (uint32_t)pane);
    VkExtent2D size = tp_sheet_spread(&stage->panes[pane].sheet, place.view.gap);
    tp_navigation *navigation = &stage->navigation;
    /* The pixel's corner stays put, so that whole zooms keep elements on whole pixels. */
    double from_x = floor(from[0]) - place.picture.x, from_y = floor(from[1]) - place.picture.y;
    double spot[2] = {place.view.x + from_x / place.view.zoom, place.view.y + from_y / place.view.zoom};
    if (navigation->extent > 0) { /* the view is rounded to pixels, which would add up */
        spot[0] = navigation->centre[0] * size.width + (from_x - place.picture.width / 2.0) / place.view.zoom;
        spot[1] = navigation->centre[1] * size.height + (from_y - place.picture.height / 2.0) / place.view.zoom;
    }
    navigation->extent = (factor > 0 ? place.view.zoom * factor : 1) * TP_MAX(size.width, size.height);
    double zoom = tp_stage_place(stage, (uint32_t)pane).view.zoom; /* within its limits */
    navigation->extent = zoom * TP_MAX(size.width, size.height);
    double x = spot[0] - (from_x + right - place.picture.width / 2.0) / zoom;
    double y = spot[1] - (from_y + down - place.picture.height / 2.0) / zoom;
    double slack_x = 0.4 * place.picture.width / zoom, slack_y = 0.4 * place.picture.height / zoom;
    navigation->centre[0] = fmin(fmax(x, -slack_x), size.width + slack_x) / size.width;
    navigation->centre[1] = fmin(fmax(y, -slack_y), size.height + slack_y) / size.height;
}

void tp_stage_zoom(tp_stage *stage, const double point[2], double factor)
{
    move(stage, point, 0, 0, factor);
}

void tp_stage_pan(tp_stage *stage, const double point[2], double right, double down)
{
    move(stage, point, right, down, 1);
}
