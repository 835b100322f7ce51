#include "picture/tiling/view.h"

#include <math.h>

enum { MAX_ZOOM = 1024 };

tp_size tp_tiling_size_with_gaps(const tp_tiling *tiling, uint32_t gap)
{
    return (tp_size){tiling->shown.columns * (tiling->tile_width + gap) - gap,
                     tiling->shown.rows * (tiling->tile_height + gap) - gap};
}

tp_view tp_view_fit(tp_size picture, tp_size area)
{
    double zoom = fmin((double)area.width / picture.width, (double)area.height / picture.height);
    /* Margins of whole pixels keep a picture at 1:1 sharp. */
    return (tp_view){
        .x = -floor(fmax(area.width - picture.width * zoom, 0) / 2) / zoom,
        .y = -floor(fmax(area.height - picture.height * zoom, 0) / 2) / zoom,
        .zoom = zoom,
    };
}

static bool is_flipped(const tp_tiling *tiling)
{
    return tiling->options.flags & TP_PICTURE_ORIGIN_LOWER;
}

tp_position tp_view_locate(const tp_view *view, const tp_tiling *tiling, double x, double y)
{
    const tp_slice *shown = &tiling->shown;
    double pitch_x = tiling->tile_width + view->gap, pitch_y = tiling->tile_height + view->gap;
    x = view->x + (floor(x) + 0.5) / view->zoom;
    y = view->y + (floor(y) + 0.5) / view->zoom;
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
    pixel[0] = ((double)column * (tiling->tile_width + view->gap) + position.x - view->x) * view->zoom;
    pixel[1] = ((double)row * (tiling->tile_height + view->gap) + y - view->y) * view->zoom;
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

double tp_view_limit_zoom(double zoom, tp_size picture, tp_size area)
{
    double fitted = tp_view_fit(picture, area).zoom;
    return fmin(fmax(zoom, fmin(fitted / 8, 1)), fmax(fitted, MAX_ZOOM));
}

double tp_view_limit_centre(double centre, double zoom, uint32_t picture, uint32_t area)
{
    double slack = 0.4 * area / zoom;
    return fmin(fmax(centre, -slack), picture + slack);
}
