/* Where a scene's panes and their parts lie in an image. */
#include "viewer/scene/scene.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    FONT_PIXELS = 13,
    FOOTER_PIXELS = 40,
    SPACING_PIXELS = 8,
    STROKE_PIXELS = 2,
    SLIDER_PIXELS = 18,
    SLIDER_LABEL_PIXELS = 168,
    AXIS_PIXELS = 72, /* left of a plot, for its values */
    TITLE_PIXELS = 18,
    MAX_NAME_CHARACTERS = 16, /* of a row or a column */
    SEAM_LINE_MIN_ZOOM = 6
};

static const double PLOT_ASPECT = 1.6, CAMERA_ASPECT = 1.3;

int tp_scene_scaled(const tp_scene *scene, int pixels)
{
    return (int)lround(pixels * fmin(fmax(scene->state.window.scale, 0.75), 8));
}

/* The same for a part that a bare viewer leaves out. */
static int unless_bare(const tp_scene *scene, int pixels)
{
    return scene->state.flags & TP_VIEWER_BARE ? 0 : tp_scene_scaled(scene, pixels);
}

int tp_scene_font_pixels(const tp_scene *scene)
{
    return tp_scene_scaled(scene, FONT_PIXELS);
}

static double aspect_of(const tp_scene_pane *pane)
{
    if (pane->camera) /* its picture follows the layout, so the layout must not follow the picture */
        return CAMERA_ASPECT;
    if (!tp_pane_has_picture(pane))
        return tp_pane_is_plot(pane) ? PLOT_ASPECT : 1;
    tp_size size = tp_tiling_shown_size(&pane->tiling);
    return fmin(fmax((double)size.width / size.height, 0.5), 2);
}

/* The number of columns that shows the pictures largest. */
static uint32_t choose_columns(const tp_scene *scene, double width, double height)
{
    uint32_t best = 1, count = scene->page.count;
    double best_area = 0, aspects[TP_PLACES_ON_A_PAGE];
    for (uint32_t place = 0; place < count; place++)
        aspects[place] = aspect_of(scene->leaders[place]);
    for (uint32_t columns = 1; columns <= count; columns++) {
        uint32_t rows = TP_DIV_UP(count, columns);
        double across = width / columns, down = fmax(height / rows - 2 * unless_bare(scene, TP_LINE_PIXELS), 1),
               area = 0;
        for (uint32_t place = 0; place < count; place++)
            area += log(fmin(across * across / aspects[place], down * down * aspects[place]) + 1);
        if (area > best_area) {
            best = columns;
            best_area = area;
        }
    }
    return best;
}

static tp_box cell_of(const tp_scene *scene, int columns, int place)
{
    int width = scene->area.width, height = scene->area.height, rows = TP_DIV_UP((int)scene->page.count, columns);
    int column = place % columns, row = place / columns, space = unless_bare(scene, SPACING_PIXELS);
    int left = column * (width + space) / columns, top = row * height / rows;
    return (tp_box){left, scene->area.y + top, (column + 1) * (width + space) / columns - space - left,
                    (row + 1) * height / rows - top};
}

static tp_view choose_view(const tp_scene *scene, const tp_scene_pane *pane, uint32_t headroom)
{
    const tp_tiling *tiling = &pane->tiling;
    tp_size area = tp_box_size(pane->picture);
    /* A gutter is whole texels, so that it hides none. Where texels are large it is a line over the seam instead. */
    tp_view view = tp_view_fit(tiling, area, 0, headroom);
    double fitted = tp_view_zoom(&view);
    uint32_t gutter = (uint32_t)unless_bare(scene, 2);
    uint32_t gap = fitted >= SEAM_LINE_MIN_ZOOM || !gutter ? 0 : (uint32_t)fmax(round(gutter / fitted), 1);
    uint32_t side = !view.stretched       ? TP_MIN(tiling->tile_width, tiling->tile_height)
                    : view.stretched == 1 ? tiling->tile_height
                                          : tiling->tile_width;
    view = tp_view_fit(tiling, area, TP_MIN(gap, TP_MIN(TP_DIV_UP(side, 8), TP_MAX_GAP)), headroom);

    const tp_navigation *navigation = &pane->state.navigation;
    if (navigation->extent > 0)
        tp_view_set_zoom(&view, tp_view_limit_zoom(&view, navigation->extent / TP_MAX(view.size[0], view.size[1])));
    for (int axis = 0; axis < 2 && navigation->extent > 0; axis++) {
        double centre = (tp_view_fills(&view, axis) ? 0.5 : navigation->centre[axis]) * view.size[axis];
        view.corner[axis] = round(centre * view.zoom[axis] - view.area[axis] / 2.0) / view.zoom[axis];
    }
    view.stroke_width = (uint32_t)tp_scene_scaled(scene, STROKE_PIXELS);
    view.seam_width = fmax(view.zoom[0], view.zoom[1]) < 2 * gutter ? 0 : gutter;
    return view;
}

/* The room for the longest name along an axis. */
static int name_pixels(const tp_scene *scene, const tp_tiling *tiling, int axis)
{
    int length = axis < 0 ? 0 : TP_MIN(tiling->tick_lengths[axis], MAX_NAME_CHARACTERS);
    return length ? (length + 2) * unless_bare(scene, TP_CHARACTER_PIXELS) : 0;
}

/* The names of columns lie on their side, unless each column is as wide as the longest. */
static void make_room_for_names(const tp_scene *scene, tp_scene_pane *pane)
{
    tp_box *box = &pane->picture;
    int left = TP_MIN(name_pixels(scene, &pane->tiling, pane->tiling.axes.y), box->width / 3);
    int longest = name_pixels(scene, &pane->tiling, pane->tiling.axes.x), line = unless_bare(scene, TP_LINE_PIXELS);
    box->x += left;
    box->width -= left;
    if (!longest)
        return;
    tp_view view = tp_view_fit(&pane->tiling, tp_box_size((tp_box){0, 0, box->width, box->height - line}), 0, 0);
    box->height -= TP_MIN(view.zoom[0] >= longest ? line : TP_MAX(longest, line), box->height / 3);
}

/* A line above each row of tiles, unless that would take over a third of the height. Returns the view's headroom. */
static uint32_t make_room_for_titles(const tp_scene *scene, tp_scene_pane *pane)
{
    const tp_tiling *tiling = &pane->tiling;
    tp_box *box = &pane->picture;
    int64_t line = unless_bare(scene, TITLE_PIXELS), lines = tiling->shown.rows * line;
    bool has_titles = false;
    for (int axis = 0; axis < tiling->ndim; axis++)
        has_titles |= tp_tiling_has_titles_along(tiling, axis);
    if (!has_titles || 3 * lines > box->height)
        return 0;
    tp_view view = tp_view_fit(tiling, tp_box_size((tp_box){0, 0, box->width, box->height - (int)lines}), 0, 0);
    box->y += (int)line;
    box->height -= (int)line;
    return (uint32_t)fmin(ceil((double)line / view.zoom[1]), TP_MAX_GAP);
}

static void lay_out_plot(const tp_scene *scene, tp_scene_pane *pane)
{
    int left = unless_bare(scene, AXIS_PIXELS), margin = unless_bare(scene, SPACING_PIXELS);
    int below = unless_bare(scene, TP_LINE_PIXELS);
    tp_box body = pane->plot = pane->picture;
    if (body.width >= 2 * left && body.height >= 3 * below)
        pane->plot = (tp_box){body.x + left, body.y + margin, body.width - left - margin, body.height - margin - below};

    double least = INFINITY, greatest = -INFINITY;
    for (const tp_scene_pane *member = pane; member < pane + pane->members; member++)
        if (member->has_frame) {
            least = fmin(least, member->tiling.steps[0]);
            greatest = fmax(greatest, member->tiling.steps[1]);
        }
    double only = isfinite(least) ? least : 0, room = fmax(fabs(only) * 1e-9, 1);
    pane->extent[0] = least < greatest ? least : fmax(only - room, -DBL_MAX);
    pane->extent[1] = least < greatest ? greatest : fmin(only + room, DBL_MAX);
    const double *chosen = pane->state.navigation.steps;
    memcpy(pane->span, chosen[0] == chosen[1] ? pane->extent : chosen, sizeof pane->span);
}

static void lay_out_pane(const tp_scene *scene, tp_scene_pane *pane, tp_box cell)
{
    int line = unless_bare(scene, TP_LINE_PIXELS), header = cell.height < 3 * line ? 0 : line;
    int sliders = (int)pane->tiling.stepped * unless_bare(scene, SLIDER_PIXELS);
    sliders = cell.height < 3 * line + sliders ? 0 : sliders;
    int footer = tp_pane_is_plot(pane) || cell.height < 7 * line + sliders ? 0 : unless_bare(scene, FOOTER_PIXELS);
    pane->cell = cell;
    pane->header = (tp_box){cell.x, cell.y, cell.width, header};
    pane->picture = pane->body = (tp_box){cell.x, cell.y + header, cell.width, cell.height - header - sliders - footer};
    pane->sliders = (tp_box){cell.x, cell.y + cell.height - sliders - footer, cell.width, sliders};
    pane->footer = (tp_box){cell.x, cell.y + cell.height - footer, cell.width, footer};
    if (!tp_pane_moves_alone(pane))
        pane->state.navigation = scene->state.navigation;
    pane->view = (tp_view){.zoom = {1, 1}};
    if (tp_pane_has_picture(pane)) {
        make_room_for_names(scene, pane);
        pane->view = choose_view(scene, pane, make_room_for_titles(scene, pane));
    }
    if (tp_pane_is_plot(pane))
        lay_out_plot(scene, pane);
}

void tp_scene_lay_out(tp_scene *scene, tp_size size)
{
    int line = unless_bare(scene, TP_LINE_PIXELS), status = (int)size.height < 4 * line ? 0 : line;
    scene->size = size;
    scene->has_cursor = scene->state.has_cursor && tp_size_equal(size, scene->state.window.size);
    scene->status = (tp_box){0, (int)size.height - status, (int)size.width, status};
    scene->area = tp_scene_lay_out_widgets(scene, (tp_box){0, 0, (int)size.width, scene->status.y});
    int columns = (int)choose_columns(scene, scene->area.width, scene->area.height);
    for (uint32_t place = 0; place < scene->page.count; place++)
        lay_out_pane(scene, scene->leaders[place], cell_of(scene, columns, (int)place));
}

tp_box tp_pane_slider_row(const tp_scene_pane *pane, uint32_t entry)
{
    tp_box box = pane->sliders;
    box.height /= (int)pane->tiling.stepped;
    box.y += (int)entry * box.height;
    return box;
}

tp_box tp_scene_slider_track(const tp_scene *scene, const tp_scene_pane *pane, uint32_t entry)
{
    tp_box row = tp_pane_slider_row(pane, entry);
    int label = TP_MIN(tp_scene_scaled(scene, SLIDER_LABEL_PIXELS), row.width * 2 / 3),
        margin = tp_scene_scaled(scene, SPACING_PIXELS);
    return (tp_box){row.x + label, row.y, TP_MAX(row.width - label - margin, 1), row.height};
}

const tp_scene_pane *tp_scene_pane_at(const tp_scene *scene, const double point[2])
{
    for (uint32_t place = 0; place < scene->page.count; place++)
        if (tp_box_has(scene->leaders[place]->cell, point))
            return scene->leaders[place];
    return NULL;
}

const tp_scene_pane *tp_scene_focus(const tp_scene *scene)
{
    const tp_scene_pane *pane = scene->has_cursor ? tp_scene_pane_at(scene, scene->state.cursor) : NULL;
    return pane || !scene->page.count ? pane : scene->leaders[0];
}

tp_hit tp_scene_hit(const tp_scene *scene, const double point[2])
{
    const tp_scene_pane *pane = tp_box_has(scene->menu.box, point) ? NULL : tp_scene_pane_at(scene, point);
    tp_hit hit = {pane && pane->has_frame && tp_box_has(pane->picture, point) ? pane : NULL, {.tile = -1}};
    if (hit.pane && !tp_pane_is_plot(pane))
        hit.at = tp_view_locate(&pane->view, &pane->tiling, point[0] - pane->picture.x, point[1] - pane->picture.y);
    return hit;
}
