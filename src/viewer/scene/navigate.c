/* Moving about in a scene: zoom and pan, tiles, slices and pages. */
#include "viewer/scene/scene.h"

#include <float.h>
#include <math.h>

/* The pane at a point. If there is none, returns the first picture, or else the first plot, and moves the point to its
 * middle. */
static int pane_to_move(const tp_scene *scene, double point[2])
{
    int pane = tp_scene_hit(scene, point).pane;
    if (pane >= 0)
        return pane;
    for (uint32_t place = scene->shown_count; place-- > 0;) {
        const tp_pane *each = &scene->panes[tp_scene_shown(scene, place)];
        if (each->has_frame && (pane < 0 || tp_pane_has_picture(each) || !tp_pane_has_picture(&scene->panes[pane])))
            pane = (int)tp_scene_shown(scene, place);
    }
    tp_box box = pane < 0 ? (tp_box){0} : scene->layouts[pane].picture;
    point[0] = box.x + box.width / 2.0;
    point[1] = box.y + box.height / 2.0;
    return pane;
}

/* Some of the picture always stays in the pane. */
static void move_picture(tp_scene *scene, uint32_t pane, tp_navigation *navigation, const double from[2],
                         const double by[2], double factor)
{
    tp_pane_layout layout = scene->layouts[pane];
    tp_size size = tp_tiling_size_with_gaps(&scene->panes[pane].tiling, layout.view.gap);
    tp_size area = tp_box_size(layout.picture);
    /* The pixel's corner stays put, so that whole zooms keep elements on whole pixels. */
    double from_x = floor(from[0]) - layout.picture.x, from_y = floor(from[1]) - layout.picture.y;
    double spot[2] = {layout.view.x + from_x / layout.view.zoom, layout.view.y + from_y / layout.view.zoom};
    if (navigation->extent > 0) { /* the view is rounded to pixels, and that error would accumulate */
        spot[0] = navigation->centre[0] * size.width + (from_x - layout.picture.width / 2.0) / layout.view.zoom;
        spot[1] = navigation->centre[1] * size.height + (from_y - layout.picture.height / 2.0) / layout.view.zoom;
    }
    double zoom = tp_view_limit_zoom(factor > 0 ? layout.view.zoom * factor : 1, size, area);
    navigation->extent = zoom * TP_MAX(size.width, size.height);
    double x = spot[0] - (from_x + by[0] - layout.picture.width / 2.0) / zoom;
    double y = spot[1] - (from_y + by[1] - layout.picture.height / 2.0) / zoom;
    navigation->centre[0] = tp_view_limit_centre(x, zoom, size.width, area.width) / size.width;
    navigation->centre[1] = tp_view_limit_centre(y, zoom, size.height, area.height) / size.height;
}

/* The span stays within the points. Once it has them all, it follows new ones again. */
static void move_plot(const tp_scene *scene, uint32_t pane, tp_navigation *navigation, double from, double by,
                      double factor)
{
    tp_box box = scene->layouts[pane].plot;
    double all[2], span[2], pixels = TP_MAX(box.width - 1, 1);
    tp_scene_plot_extent(scene, pane, all);
    tp_scene_plot_span(scene, pane, span);
    double fraction = fmin(fmax((floor(from) - box.x) / pixels, 0), 1);
    double spot = span[0] * (1 - fraction) + span[1] * fraction;
    double length = factor > 0 ? (span[1] - span[0]) / factor : pixels;
    length = fmax(length, fmax(fmax(fabs(spot), all[1] - all[0]) * 1e-12, DBL_MIN));
    double first = fmax(fmin(spot - (fraction + by / pixels) * length, all[1] - length), all[0]);
    bool shows_all = !(length < all[1] - all[0]);
    navigation->steps[0] = shows_all ? 0 : first;
    navigation->steps[1] = shows_all ? 0 : first + length;
}

/* Zooms about the spot under a point, then moves it. */
static void move(tp_scene *scene, const double at[2], const double by[2], double factor, bool alone)
{
    double from[2] = {at[0], at[1]};
    int pane = alone ? tp_scene_hit(scene, from).pane : pane_to_move(scene, from);
    if (pane < 0)
        return;
    tp_pane_controls *controls = &scene->panes[pane].controls;
    if (alone) {
        controls->navigation = *tp_scene_navigation(scene, (uint32_t)pane);
        controls->own_navigation = true;
    }
    tp_navigation *navigation = (tp_navigation *)tp_scene_navigation(scene, (uint32_t)pane);
    if (tp_pane_has_picture(&scene->panes[pane]))
        move_picture(scene, (uint32_t)pane, navigation, from, by, factor);
    else
        move_plot(scene, (uint32_t)pane, navigation, from[0], by[0], factor);
    tp_scene_lay_out(scene);
}

void tp_scene_zoom(tp_scene *scene, const double point[2], double factor, bool alone)
{
    move(scene, point, (double[]){0, 0}, factor, alone);
}

void tp_scene_pan(tp_scene *scene, const double point[2], double right, double down, bool alone)
{
    move(scene, point, (double[]){right, down}, 1, alone);
}

void tp_scene_click(tp_scene *scene, const double point[2])
{
    tp_hit hit = tp_scene_hit(scene, point);
    if (hit.pane < 0)
        return;
    tp_pane *pane = &scene->panes[hit.pane];
    bool enlarges = hit.tile >= 0 && pane->tiling.shown.tiles > 1;
    if (!enlarges && !pane->controls.enlarged)
        return;
    pane->controls.enlarged = enlarges ? 1 + (uint32_t)tp_slice_cell(&pane->tiling.shown, hit.tile) : 0;
    pane->controls.own_navigation = enlarges;
    pane->controls.navigation = (tp_navigation){0};
    tp_scene_lay_out(scene);
}

void tp_scene_set_index(tp_scene *scene, uint32_t pane, uint32_t entry, int64_t index)
{
    const tp_tiling *tiling = &scene->panes[pane].tiling;
    tp_pane_controls *controls = &scene->panes[pane].controls;
    controls->index[entry] = TP_MIN(TP_MAX(index, 0), tiling->shape[tp_tiling_stepped_axis(tiling, entry)] - 1);
    controls->moved |= 1u << entry;
    controls->entry = entry;
    tp_scene_lay_out(scene);
}

void tp_scene_turn_page(tp_scene *scene, int by)
{
    int to = TP_MAX((int)(scene->filling ? scene->first_shown : scene->page) + by, 0);
    if (scene->filling)
        scene->filling = 1u + scene->leaders[TP_MIN((uint32_t)to, scene->leader_count - 1)];
    else
        scene->page = (uint32_t)to;
    tp_scene_lay_out(scene);
}
