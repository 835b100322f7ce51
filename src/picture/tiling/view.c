#include "picture/tiling/view.h"

#include <math.h>

enum { MAX_ZOOM = 1024 };

double tp_tiling_side_ratio(const tp_tiling *tiling)
{
    tp_size size = tp_tiling_shown_size(tiling);
    return (double)TP_MAX(size.width, size.height) / TP_MIN(size.width, size.height);
}

static double fitting_zoom(const tp_view *view, int axis)
{
    return (double)view->area[axis] / view->size[axis];
}

tp_view tp_view_fit(const tp_tiling *tiling, tp_size area, uint32_t gap, uint32_t headroom)
{
    tp_aspect aspect = tiling->options.aspect;
    tp_size size = tp_tiling_shown_size(tiling);
    tp_view view = {.gap = {gap, gap}, .size = {size.width, size.height}, .area = {area.width, area.height}};
    if (aspect ? aspect == TP_ASPECT_AUTO : tiling->channels == 1 && tp_tiling_side_ratio(tiling) > TP_THIN_RATIO) {
        int axis = fitting_zoom(&view, 1) > fitting_zoom(&view, 0);
        view.stretched = 1 + (uint32_t)axis;
        view.gap[axis] = (uint32_t)(gap * fitting_zoom(&view, !axis) / fitting_zoom(&view, axis));
    }
    view.gap[1] += view.headroom = headroom;
    view.size[0] += (tiling->shown.columns - 1) * view.gap[0];
    view.size[1] += (tiling->shown.rows - 1) * view.gap[1];
    tp_view_set_zoom(&view, fmin(fitting_zoom(&view, 0), fitting_zoom(&view, 1)));
    /* Margins of whole pixels keep a picture at 1:1 sharp. */
    for (int axis = 0; axis < 2; axis++)
        view.corner[axis] = -floor(fmax(view.area[axis] - view.size[axis] * view.zoom[axis], 0) / 2) / view.zoom[axis];
    return view;
}

void tp_view_set_zoom(tp_view *view, double zoom)
{
    for (int axis = 0; axis < 2; axis++)
        view->zoom[axis] = view->stretched == 1u + axis ? fmax(zoom, fitting_zoom(view, axis)) : zoom;
}

double tp_view_limit_zoom(const tp_view *view, double zoom)
{
    double fitted = fmin(fitting_zoom(view, 0), fitting_zoom(view, 1));
    return fmin(fmax(zoom, fmin(fitted / 8, 1)), fmax(fitted, MAX_ZOOM));
}

bool tp_view_fills(const tp_view *view, int axis)
{
    return view->stretched == 1u + axis && view->zoom[axis] == fitting_zoom(view, axis);
}

double tp_view_limit_centre(const tp_view *view, int axis, double centre)
{
    double slack = 0.4 * view->area[axis] / view->zoom[axis];
    return tp_view_fills(view, axis) ? view->size[axis] / 2.0 : fmin(fmax(centre, -slack), view->size[axis] + slack);
}

static bool is_flipped(const tp_tiling *tiling)
{
    return tiling->options.flags & TP_PICTURE_ORIGIN_LOWER;
}

tp_position tp_view_locate(const tp_view *view, const tp_tiling *tiling, double x, double y)
{
    const tp_slice *shown = &tiling->shown;
    double pitch_x = tiling->tile_width + view->gap[0], pitch_y = tiling->tile_height + view->gap[1];
    x = view->corner[0] + (floor(x) + 0.5) / view->zoom[0];
    y = view->corner[1] + (floor(y) + 0.5) / view->zoom[1];
    double column = fmin(fmax(floor(x / pitch_x), 0), shown->columns - 1);
    double row = fmin(fmax(floor(y / pitch_y), 0), shown->rows - 1), cell = row * shown->columns + column;
    x -= column * pitch_x;
    y -= row * pitch_y;
    bool inside = x >= 0 && x < tiling->tile_width && y >= 0 && y < tiling->tile_height && cell < shown->tiles;
    return (tp_position){inside ? (int64_t)tp_slice_tile(shown, (uint32_t)cell) : -1, x,
                         is_flipped(tiling) ? nextafter(tiling->tile_height - y, -INFINITY) : y};
}

bool tp_view_project(const tp_view *view, const tp_tiling *tiling, tp_position position, double pixel[2])
{
    int64_t cell = tp_slice_cell(&tiling->shown, position.tile);
    int64_t column = cell % tiling->shown.columns, row = cell / tiling->shown.columns;
    double y = is_flipped(tiling) ? tiling->tile_height - position.y : position.y;
    pixel[0] = ((double)column * (tiling->tile_width + view->gap[0]) + position.x - view->corner[0]) * view->zoom[0];
    pixel[1] = ((double)row * (tiling->tile_height + view->gap[1]) + y - view->corner[1]) * view->zoom[1];
    return cell >= 0;
}

/* For a tile that is in that cell of a grid with that many columns. */
static bool find_in_grid(const tp_tiling *tiling, tp_position position, int64_t cell, uint32_t columns, uint32_t at[2])
{
    if (!(cell >= 0 && position.tile < tiling->tiles && position.x >= 0 && position.x < tiling->tile_width &&
          position.y >= 0 && position.y < tiling->tile_height))
        return false;
    uint32_t y = (uint32_t)position.y;
    at[0] = (uint32_t)cell % columns * tiling->tile_width + (uint32_t)position.x;
    at[1] = (uint32_t)cell / columns * tiling->tile_height + (is_flipped(tiling) ? tiling->tile_height - 1 - y : y);
    return true;
}

bool tp_tiling_find_texel(const tp_tiling *tiling, tp_position position, uint32_t texel[2])
{
    return find_in_grid(tiling, position, position.tile, tiling->columns, texel);
}

bool tp_tiling_find_shown(const tp_tiling *tiling, tp_position position, uint32_t point[2])
{
    return find_in_grid(tiling, position, tp_slice_cell(&tiling->shown, position.tile), tiling->shown.columns, point);
}
