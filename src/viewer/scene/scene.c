/* Gathering what is in a viewer's sight. */
#include "viewer/scene/scene.h"

#include <string.h>

tp_page tp_page_of(const tp_pane_table *table, tp_view_state *state)
{
    uint32_t filled = 0, total = table->place_count;
    while (filled < total && table->order[table->places[filled]] + 1u != state->filling)
        filled++;
    state->filling = filled < total ? state->filling : 0;
    state->page = state->filling ? filled / TP_PLACES_ON_A_PAGE
                                 : TP_MIN(state->page, (TP_MAX(total, 1) - 1) / TP_PLACES_ON_A_PAGE);
    uint32_t first = state->filling ? filled : state->page * TP_PLACES_ON_A_PAGE;
    uint32_t count = state->filling ? 1 : TP_MIN(total - first, TP_PLACES_ON_A_PAGE);
    return (tp_page){first, count, total, table->places[first], table->places[first + count]};
}

void tp_scene_pane_fill(tp_scene_pane *pane, const tp_pane_content *content)
{
    tp_tiling *tiling = &pane->tiling;
    tp_pane_state *state = &pane->state;
    pane->has_frame = content->has_frame;
    *tiling = content->has_frame ? content->tiling : (tp_tiling){.kind = pane->label.kind};
    if (!tp_pane_has_picture(pane))
        return;
    for (uint32_t entry = 0; entry < tiling->stepped; entry++) {
        int64_t last = tiling->shape[tp_tiling_stepped_axis(tiling, entry)] - 1;
        state->index[entry] = state->moved >> entry & 1 ? TP_MIN(state->index[entry], last) : tiling->index[entry];
    }
    tp_tiling_show_slice(tiling, state->index);
    if (state->enlarged > tiling->shown.tiles)
        state->enlarged = 0;
    if (state->enlarged)
        tp_tiling_show_tile(tiling, tp_slice_tile(&tiling->shown, state->enlarged - 1));
}

static void restart_list(tp_widget_list *list, uint32_t first)
{
    list->total = list->gathered = list->chosen = 0;
    list->first = first;
}

/* A list that has lost the rows that it was scrolled to starts at its top. */
static void gather_widgets(tp_scene *scene, const tp_pane_table *table, tp_widget_state *state)
{
    restart_list(&scene->toolbar, 0);
    restart_list(&scene->panel, state->first_row);
    restart_list(&scene->menu, state->first_item);
    if (!(scene->state.flags & TP_VIEWER_NO_NAVIGATION))
        tp_scene_gather_toolbar(scene);
    tp_scene_gather_controls(scene, table->controls);
    state->first_row = scene->panel.gathered ? state->first_row : 0;
    state->first_item = scene->menu.gathered ? state->first_item : 0;
    if (state->first_row != scene->panel.first || state->first_item != scene->menu.first) {
        restart_list(&scene->panel, state->first_row);
        restart_list(&scene->menu, state->first_item);
        tp_scene_gather_controls(scene, table->controls);
    }
}

void tp_scene_gather(tp_scene *scene, const tp_pane_table *table, tp_view_state *state)
{
    tp_page page = scene->page = tp_page_of(table, state);
    scene->state = *state;
    scene->state.panes = NULL;
    memcpy(scene->notice, table->notice, sizeof scene->notice);
    memset(scene->in_sight, 0, sizeof scene->in_sight);
    scene->pane_count = page.end - page.begin;
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        uint32_t id = table->order[page.begin + i];
        tp_pane_state *own = &state->panes[id];
        tp_scene_pane *pane = &scene->panes[i];
        *pane = (tp_scene_pane){.id = id, .label = table->panes[id].label, .state = *own};
        pane->state.look = own->own_look ? own->look : state->look;
        tp_scene_pane_fill(pane, tp_content_on_show(table, state, id));
        own->enlarged = pane->state.enlarged;
        scene->in_sight[id] = true;
    }
    for (uint32_t place = 0; place < page.count; place++) {
        const uint16_t *starts = &table->places[page.first + place];
        scene->leaders[place] = &scene->panes[starts[0] - page.begin];
        scene->leaders[place]->members = starts[1] - starts[0];
    }
    gather_widgets(scene, table, &state->widgets);
}
