#include "scene/scene.h"

#include <math.h>

enum {
    FONT_PIXELS = 13,
    LINE_PIXELS = 24,
    FOOTER_PIXELS = 40,
    SPACING_PIXELS = 8,
    STROKE_PIXELS = 2,
    SEAM_LINE_MIN_ZOOM = 6
};

static int scaled(const tp_scene *scene, int pixels)
{
    return (int)lround(pixels * fmin(fmax(scene->window.scale, 0.75), 8));
}

int tp_scene_font_pixels(const tp_scene *scene)
{
    return scaled(scene, FONT_PIXELS);
}

int tp_scene_line_height(const tp_scene *scene)
{
    return scaled(scene, LINE_PIXELS);
}

static bool is_bare(const tp_scene *scene)
{
    return scene->flags & TP_VIEWER_BARE;
}

tp_box tp_scene_status_box(const tp_scene *scene)
{
    int line = tp_scene_line_height(scene), height = (int)scene->window.size.height;
    line = is_bare(scene) || height < 4 * line ? 0 : line;
    return (tp_box){0, height - line, (int)scene->window.size.width, line};
}

/* The number of columns that shows the pictures largest. */
static uint32_t choose_columns(const tp_scene *scene, uint32_t count, double width, double height)
{
    uint32_t best = 1;
    double best_area = 0;
    for (uint32_t columns = 1; columns <= count; columns++) {
        uint32_t rows = TP_DIV_UP(count, columns);
        double across = width / columns,
               down = fmax(height / rows - (is_bare(scene) ? 0 : 2 * tp_scene_line_height(scene)), 1), area = 0;
        for (const tp_pane *pane = scene->panes; pane < scene->panes + scene->pane_count; pane++) {
            double aspect = pane->has_frame ? fmin(fmax((double)pane->tiling.width / pane->tiling.height, 0.5), 2) : 1;
            area += pane->label.hidden ? 0 : log(fmin(across * across / aspect, down * down * aspect) + 1);
        }
        if (area > best_area) {
            best = columns;
            best_area = area;
        }
    }
    return best;
}

static tp_box cell_of(const tp_scene *scene, uint32_t count, int columns, uint32_t place)
{
    int width = (int)scene->window.size.width, height = tp_scene_status_box(scene).y;
    int rows = TP_MAX(TP_DIV_UP((int)count, columns), 1);
    int column = (int)place % columns, row = (int)place / columns,
        space = is_bare(scene) ? 0 : scaled(scene, SPACING_PIXELS);
    int left = column * (width + space) / columns, top = row * height / rows;
    return (tp_box){left, top, (column + 1) * (width + space) / columns - space - left,
                    (row + 1) * height / rows - top};
}

static tp_size size_of(tp_box box)
{
    return (tp_size){(uint32_t)TP_MAX(box.width, 1), (uint32_t)TP_MAX(box.height, 1)};
}

static tp_view choose_view(const tp_scene *scene, const tp_tiling *tiling, tp_size area)
{
    /* A gutter is whole texels, so that it hides none. Where texels are large it is a line over the seam instead. */
    double fitted = tp_view_fit(tp_tiling_size_with_gaps(tiling, 0), area).zoom;
    uint32_t gutter = is_bare(scene) ? 0 : (uint32_t)scaled(scene, 2);
    uint32_t gap = fitted >= SEAM_LINE_MIN_ZOOM || !gutter ? 0 : (uint32_t)fmax(round(gutter / fitted), 1);
    gap = TP_MIN(gap, TP_DIV_UP(TP_MIN(tiling->tile_width, tiling->tile_height), 8));
    tp_size size = tp_tiling_size_with_gaps(tiling, gap);

    const tp_navigation *navigation = &scene->navigation;
    tp_view view = tp_view_fit(size, area);
    if (navigation->extent > 0) {
        view.zoom = tp_view_limit_zoom(navigation->extent / TP_MAX(size.width, size.height), size, area);
        view.x = round(navigation->centre[0] * size.width * view.zoom - area.width / 2.0) / view.zoom;
        view.y = round(navigation->centre[1] * size.height * view.zoom - area.height / 2.0) / view.zoom;
    }
    view.gap = gap;
    view.stroke_width = (uint32_t)scaled(scene, STROKE_PIXELS);
    view.seam_width = gap || view.zoom < 2 * gutter ? 0 : gutter;
    return view;
}

static tp_pane_layout lay_out_pane(const tp_scene *scene, uint32_t pane, tp_box cell)
{
    int line = tp_scene_line_height(scene), header = is_bare(scene) || cell.height < 3 * line ? 0 : line;
    int footer = is_bare(scene) || cell.height < 7 * line ? 0 : scaled(scene, FOOTER_PIXELS);
    tp_pane_layout layout = {
        .header = {cell.x, cell.y, cell.width, header},
        .picture = {cell.x, cell.y + header, cell.width, cell.height - header - footer},
        .footer = {cell.x, cell.y + cell.height - footer, cell.width, footer},
        .view.zoom = 1,
    };
    if (scene->panes[pane].has_frame)
        layout.view = choose_view(scene, &scene->panes[pane].tiling, size_of(layout.picture));
    return layout;
}

uint32_t tp_scene_shown_panes(const tp_scene *scene)
{
    uint32_t count = 0;
    for (uint32_t pane = 0; pane < scene->pane_count; pane++)
        count += !scene->panes[pane].label.hidden;
    return count;
}

static uint32_t place_of(const tp_scene *scene, uint32_t pane)
{
    uint64_t order = scene->panes[pane].label.order;
    uint32_t place = 0;
    for (uint32_t other = 0; other < scene->pane_count; other++) {
        const tp_pane_label *label = &scene->panes[other].label;
        place += !label->hidden && (label->order < order || (label->order == order && other < pane));
    }
    return place;
}

void tp_scene_lay_out(tp_scene *scene)
{
    uint32_t count = tp_scene_shown_panes(scene);
    int columns = (int)choose_columns(scene, count, scene->window.size.width, tp_scene_status_box(scene).y);
    for (uint32_t pane = 0; pane < scene->pane_count; pane++)
        scene->layouts[pane] = scene->panes[pane].label.hidden
                                   ? (tp_pane_layout){.view.zoom = 1}
                                   : lay_out_pane(scene, pane, cell_of(scene, count, columns, place_of(scene, pane)));
}

static int pane_at(const tp_scene *scene, const double point[2])
{
    for (uint32_t pane = 0; pane < scene->pane_count; pane++) {
        tp_box box = scene->layouts[pane].picture;
        if (scene->panes[pane].has_frame && point[0] >= box.x && point[0] < box.x + box.width && point[1] >= box.y &&
            point[1] < box.y + box.height)
            return (int)pane;
    }
    return -1;
}

tp_hit tp_scene_hit(const tp_scene *scene, const double point[2])
{
    int pane = pane_at(scene, point);
    if (pane < 0)
        return (tp_hit){-1, -1};
    const tp_pane_layout *layout = &scene->layouts[pane];
    tp_position at = tp_view_locate(&layout->view, &scene->panes[pane].tiling, point[0] - layout->picture.x,
                                    point[1] - layout->picture.y);
    return (tp_hit){pane, at.tile, at.x, at.y};
}

/* The pane at a point. If there is none, returns the first pane with a picture, and moves the point to its middle. */
static int pane_to_move(const tp_scene *scene, double point[2])
{
    int pane = pane_at(scene, point);
    for (uint32_t first = 0; pane < 0 && first < scene->pane_count; first++) {
        tp_box box = scene->layouts[first].picture;
        point[0] = box.x + box.width / 2.0;
        point[1] = box.y + box.height / 2.0;
        pane = scene->panes[first].has_frame ? (int)first : -1;
    }
    return pane;
}

/* Zooms about the spot under a point, then moves it. Some of the picture always stays in the pane. */
static void move(tp_scene *scene, const double at[2], double right, double down, double factor)
{
    double from[2] = {at[0], at[1]};
    int pane = pane_to_move(scene, from);
    if (pane < 0)
        return;
    tp_pane_layout layout = scene->layouts[pane];
    tp_size size = tp_tiling_size_with_gaps(&scene->panes[pane].tiling, layout.view.gap);
    tp_navigation *navigation = &scene->navigation;
    /* The pixel's corner stays put, so that whole zooms keep elements on whole pixels. */
    double from_x = floor(from[0]) - layout.picture.x, from_y = floor(from[1]) - layout.picture.y;
    double spot[2] = {layout.view.x + from_x / layout.view.zoom, layout.view.y + from_y / layout.view.zoom};
    if (navigation->extent > 0) { /* the view is rounded to pixels, and that error would accumulate */
        spot[0] = navigation->centre[0] * size.width + (from_x - layout.picture.width / 2.0) / layout.view.zoom;
        spot[1] = navigation->centre[1] * size.height + (from_y - layout.picture.height / 2.0) / layout.view.zoom;
    }
    navigation->extent = (factor > 0 ? layout.view.zoom * factor : 1) * TP_MAX(size.width, size.height);
    double zoom = choose_view(scene, &scene->panes[pane].tiling, size_of(layout.picture)).zoom; /* within its limits */
    navigation->extent = zoom * TP_MAX(size.width, size.height);
    double x = spot[0] - (from_x + right - layout.picture.width / 2.0) / zoom;
    double y = spot[1] - (from_y + down - layout.picture.height / 2.0) / zoom;
    navigation->centre[0] = tp_view_limit_centre(x, zoom, size.width, size_of(layout.picture).width) / size.width;
    navigation->centre[1] = tp_view_limit_centre(y, zoom, size.height, size_of(layout.picture).height) / size.height;
    tp_scene_lay_out(scene);
}

void tp_scene_zoom(tp_scene *scene, const double point[2], double factor)
{
    move(scene, point, 0, 0, factor);
}

void tp_scene_pan(tp_scene *scene, const double point[2], double right, double down)
{
    move(scene, point, right, down, 1);
}
