/* Moving about in a scene: zoom and pan, tiles, slices and pages. */
#include "viewer/scene/input.h"

#include <float.h>
#include <math.h>

void tp_input_lay_out(tp_input *input)
{
    tp_scene_gather(&input->scene, input->table, input->state);
    tp_scene_lay_out(&input->scene, input->state->window.size);
    tp_input_drop_lost_widgets(input);
}

/* The first picture, or else the first plot; or NULL. */
static const tp_scene_pane *first_to_move(const tp_scene *scene)
{
    const tp_scene_pane *pane = NULL;
    for (uint32_t place = scene->page.count; place-- > 0;) {
        const tp_scene_pane *each = scene->leaders[place];
        if (each->has_frame && (!pane || !tp_pane_is_plot(each) || tp_pane_is_plot(pane)))
            pane = each;
    }
    return pane;
}

/* Some of the picture always stays in the pane. */
static void move_picture(const tp_scene_pane *pane, tp_navigation *navigation, const double from[2], double factor,
                         double right, double down)
{
    const tp_view *view = &pane->view;
    /* The pixel's corner stays put, so that whole zooms keep elements on whole pixels. */
    const double pixel[] = {floor(from[0]) - pane->picture.x, floor(from[1]) - pane->picture.y}, move[] = {right, down};
    tp_view moved = *view;
    tp_view_set_zoom(&moved, tp_view_limit_zoom(view, factor > 0 ? tp_view_zoom(view) * factor : 1));
    for (int axis = 0; axis < 2; axis++) {
        double offset = pixel[axis] - view->area[axis] / 2.0,
               spot = view->corner[axis] + pixel[axis] / view->zoom[axis];
        /* The view is rounded to pixels, and that error would accumulate. */
        if (navigation->extent > 0 && !tp_view_fills(view, axis))
            spot = navigation->centre[axis] * view->size[axis] + offset / view->zoom[axis];
        double centre = spot - (offset + move[axis]) / moved.zoom[axis];
        navigation->centre[axis] = tp_view_limit_centre(&moved, axis, centre) / view->size[axis];
    }
    navigation->extent = tp_view_zoom(&moved) * TP_MAX(view->size[0], view->size[1]);
}

/* The span stays within the points. Once it has them all, it follows new ones again. */
static void move_plot(const tp_scene_pane *pane, tp_navigation *navigation, double from, double factor, double right)
{
    const double *all = pane->extent, *span = pane->span;
    double pixels = TP_MAX(pane->plot.width - 1, 1), fraction = fmin(fmax((floor(from) - pane->plot.x) / pixels, 0), 1);
    double spot = span[0] * (1 - fraction) + span[1] * fraction;
    double length = factor > 0 ? (span[1] - span[0]) / factor : pixels;
    length = fmax(length, fmax(fmax(fabs(spot), all[1] - all[0]) * 1e-12, DBL_MIN));
    double first = fmax(fmin(spot - (fraction + right / pixels) * length, all[1] - length), all[0]);
    bool shows_all = !(length < all[1] - all[0]);
    navigation->steps[0] = shows_all ? 0 : first;
    navigation->steps[1] = shows_all ? 0 : first + length;
}

/* A point that is on no pane stands for the middle of the first. */
void tp_input_move(tp_input *input, const double point[2], double factor, double right, double down, bool alone)
{
    const tp_scene_pane *hit = tp_scene_hit(&input->scene, point).pane;
    const tp_scene_pane *pane = hit || alone ? hit : first_to_move(&input->scene);
    if (!pane)
        return;
    tp_box box = pane->picture;
    const double middle[2] = {box.x + box.width / 2.0, box.y + box.height / 2.0}, *from = hit ? point : middle;
    tp_pane_state *own = &input->state->panes[pane->id];
    tp_navigation *navigation = alone || tp_pane_moves_alone(pane) ? &own->navigation : &input->state->navigation;
    *navigation = pane->state.navigation;
    own->own_navigation |= alone;
    if (tp_pane_is_plot(pane))
        move_plot(pane, navigation, from[0], factor, right);
    else
        move_picture(pane, navigation, from, factor, right, down);
}

void tp_input_click(tp_input *input, const double point[2])
{
    tp_hit hit = tp_scene_hit(&input->scene, point);
    if (!hit.pane)
        return;
    tp_pane_state *own = &input->state->panes[hit.pane->id];
    bool enlarges = hit.at.tile >= 0 && hit.pane->tiling.shown.tiles > 1;
    if (!enlarges && !own->enlarged)
        return;
    own->enlarged = enlarges ? 1 + (uint32_t)tp_slice_cell(&hit.pane->tiling.shown, hit.at.tile) : 0;
    own->own_navigation = enlarges;
    own->navigation = (tp_navigation){0};
}

void tp_input_set_index(tp_input *input, const tp_scene_pane *pane, uint32_t entry, int64_t index)
{
    tp_pane_state *own = &input->state->panes[pane->id];
    own->index[entry] = TP_MIN(TP_MAX(index, 0), pane->tiling.shape[tp_tiling_stepped_axis(&pane->tiling, entry)] - 1);
    own->moved |= 1u << entry;
    own->entry = entry;
}

void tp_input_turn_page(tp_input *input, int by)
{
    const tp_pane_table *table = input->table;
    tp_view_state *state = input->state;
    uint32_t to = (uint32_t)TP_MAX((int)(state->filling ? input->scene.page.first : state->page) + by, 0);
    if (state->filling)
        state->filling = 1u + table->order[table->places[TP_MIN(to, table->place_count - 1)]];
    else
        state->page = to;
}
