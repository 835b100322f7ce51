#include "viewer/scene/scene.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    FONT_PIXELS = 13,
    LINE_PIXELS = 24,
    FOOTER_PIXELS = 40,
    SPACING_PIXELS = 8,
    STROKE_PIXELS = 2,
    SLIDER_PIXELS = 18,
    SLIDER_LABEL_PIXELS = 168,
    AXIS_PIXELS = 72, /* left of a plot, for its values */
    SEAM_LINE_MIN_ZOOM = 6
};

static const double PLOT_ASPECT = 1.6;

void tp_scene_copy(tp_scene *to, const tp_scene *from)
{
    memcpy(to, from, offsetof(tp_scene, panes) + from->pane_count * sizeof *from->panes);
    memcpy(to->layouts, from->layouts, from->pane_count * sizeof *from->layouts);
}

const tp_colouring *tp_scene_colouring(const tp_scene *scene, uint32_t pane)
{
    const tp_pane_controls *controls = &scene->panes[pane].controls;
    return controls->own_colouring ? &controls->colouring : &scene->colouring;
}

const tp_navigation *tp_scene_navigation(const tp_scene *scene, uint32_t pane)
{
    const tp_pane *of = &scene->panes[pane];
    return of->controls.own_navigation || tp_pane_kind(of) == TP_FRAME_LINE ? &of->controls.navigation
                                                                            : &scene->navigation;
}

void tp_pane_index(const tp_pane *pane, int64_t index[TP_MAX_STEPPED_AXES])
{
    const tp_tiling *tiling = &pane->tiling;
    memcpy(index, tiling->index, sizeof tiling->index);
    for (uint32_t entry = 0; entry < tiling->stepped; entry++)
        if (pane->controls.moved >> entry & 1)
            index[entry] =
                TP_MIN(pane->controls.index[entry], tiling->shape[tp_tiling_stepped_axis(tiling, entry)] - 1);
}

void tp_scene_plot_extent(const tp_scene *scene, uint32_t pane, double steps[2])
{
    steps[0] = INFINITY;
    steps[1] = -INFINITY;
    for (int member = (int)pane; member >= 0; member = scene->layouts[member].next)
        if (scene->panes[member].has_frame) {
            steps[0] = fmin(steps[0], scene->panes[member].steps[0]);
            steps[1] = fmax(steps[1], scene->panes[member].steps[1]);
        }
    if (steps[0] < steps[1])
        return;
    double only = isfinite(steps[0]) ? steps[0] : 0, margin = fmax(fabs(only) * 1e-9, 1);
    steps[0] = fmax(only - margin, -DBL_MAX);
    steps[1] = fmin(only + margin, DBL_MAX);
}

void tp_scene_plot_span(const tp_scene *scene, uint32_t pane, double steps[2])
{
    memcpy(steps, tp_scene_navigation(scene, pane)->steps, 2 * sizeof *steps);
    if (steps[0] == steps[1])
        tp_scene_plot_extent(scene, pane, steps);
}

size_t tp_name_stem(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) : strlen(name);
}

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

static double aspect_of(const tp_pane *pane)
{
    if (!tp_pane_has_picture(pane))
        return tp_pane_kind(pane) == TP_FRAME_PICTURE ? 1 : PLOT_ASPECT;
    tp_size size = tp_tiling_size_with_gaps(&pane->tiling, 0);
    return fmin(fmax((double)size.width / size.height, 0.5), 2);
}

/* The number of columns that shows the pictures largest. */
static uint32_t choose_columns(const tp_scene *scene, double width, double height)
{
    uint32_t best = 1, count = scene->shown_count;
    double best_area = 0, aspects[TP_PANES_ON_A_PAGE];
    for (uint32_t place = 0; place < count; place++)
        aspects[place] = aspect_of(&scene->panes[tp_scene_shown(scene, place)]);
    for (uint32_t columns = 1; columns <= count; columns++) {
        uint32_t rows = TP_DIV_UP(count, columns);
        double across = width / columns,
               down = fmax(height / rows - (is_bare(scene) ? 0 : 2 * tp_scene_line_height(scene)), 1), area = 0;
        for (uint32_t place = 0; place < count; place++)
            area += log(fmin(across * across / aspects[place], down * down * aspects[place]) + 1);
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

static tp_view choose_view(const tp_scene *scene, uint32_t pane, tp_size area)
{
    const tp_tiling *tiling = &scene->panes[pane].tiling;
    /* A gutter is whole texels, so that it hides none. Where texels are large it is a line over the seam instead. */
    double fitted = tp_view_fit(tp_tiling_size_with_gaps(tiling, 0), area).zoom;
    uint32_t gutter = is_bare(scene) ? 0 : (uint32_t)scaled(scene, 2);
    uint32_t gap = fitted >= SEAM_LINE_MIN_ZOOM || !gutter ? 0 : (uint32_t)fmax(round(gutter / fitted), 1);
    gap = TP_MIN(gap, TP_DIV_UP(TP_MIN(tiling->tile_width, tiling->tile_height), 8));
    tp_size size = tp_tiling_size_with_gaps(tiling, gap);

    const tp_navigation *navigation = tp_scene_navigation(scene, pane);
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

static tp_box plot_box(const tp_scene *scene, tp_box body)
{
    int left = scaled(scene, AXIS_PIXELS), margin = scaled(scene, SPACING_PIXELS), below = tp_scene_line_height(scene);
    if (is_bare(scene) || body.width < 2 * left || body.height < 3 * below)
        return body;
    return (tp_box){body.x + left, body.y + margin, body.width - left - margin, body.height - margin - below};
}

static void lay_out_pane(tp_scene *scene, uint32_t index, tp_box cell)
{
    const tp_pane *pane = &scene->panes[index];
    tp_pane_layout *layout = &scene->layouts[index];
    bool is_plot = tp_pane_kind(pane) != TP_FRAME_PICTURE;
    int line = tp_scene_line_height(scene), header = is_bare(scene) || cell.height < 3 * line ? 0 : line;
    int sliders = tp_pane_has_picture(pane) ? (int)pane->tiling.stepped * scaled(scene, SLIDER_PIXELS) : 0;
    sliders = is_bare(scene) || cell.height < 3 * line + sliders ? 0 : sliders;
    int footer = is_bare(scene) || is_plot || cell.height < 7 * line + sliders ? 0 : scaled(scene, FOOTER_PIXELS);
    layout->cell = cell;
    layout->header = (tp_box){cell.x, cell.y, cell.width, header};
    layout->picture = (tp_box){cell.x, cell.y + header, cell.width, cell.height - header - sliders - footer};
    layout->sliders = (tp_box){cell.x, cell.y + cell.height - sliders - footer, cell.width, sliders};
    layout->footer = (tp_box){cell.x, cell.y + cell.height - footer, cell.width, footer};
    if (is_plot)
        layout->plot = plot_box(scene, layout->picture);
    else if (pane->has_frame)
        layout->view = choose_view(scene, index, tp_box_size(layout->picture));
    for (int member = (int)index; member >= 0; member = scene->layouts[member].next)
        scene->layouts[member].in_sight = true;
}

tp_box tp_scene_slider_row(const tp_scene *scene, uint32_t pane, uint32_t entry)
{
    tp_box box = scene->layouts[pane].sliders;
    box.height /= (int)scene->panes[pane].tiling.stepped;
    box.y += (int)entry * box.height;
    return box;
}

tp_box tp_scene_slider_track(const tp_scene *scene, uint32_t pane, uint32_t entry)
{
    tp_box row = tp_scene_slider_row(scene, pane, entry);
    int label = TP_MIN(scaled(scene, SLIDER_LABEL_PIXELS), row.width * 2 / 3), margin = scaled(scene, SPACING_PIXELS);
    return (tp_box){row.x + label, row.y, TP_MAX(row.width - label - margin, 1), row.height};
}

static void choose_slice(tp_pane *pane)
{
    int64_t index[TP_MAX_STEPPED_AXES];
    tp_pane_index(pane, index);
    tp_tiling_show_slice(&pane->tiling, index);
    if (pane->controls.enlarged > pane->tiling.shown.tiles)
        pane->controls.enlarged = 0;
    if (pane->controls.enlarged)
        tp_tiling_show_tile(&pane->tiling, tp_slice_tile(&pane->tiling.shown, pane->controls.enlarged - 1));
}

/* Returns how many are not hidden. They are nearly always in order already, which suits an insertion sort. */
static uint32_t sort_panes(const tp_scene *scene, uint16_t sorted[TP_MAX_PANES])
{
    uint32_t count = 0;
    for (uint32_t pane = 0; pane < scene->pane_count; pane++) {
        if (scene->panes[pane].label.hidden)
            continue;
        uint32_t place = count++;
        for (; place && scene->panes[sorted[place - 1]].label.order > scene->panes[pane].label.order; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = (uint16_t)pane;
    }
    return count;
}

/* Sets scene->leaders, and links each plot to the next in its place. */
static void find_leaders(tp_scene *scene)
{
    uint16_t sorted[TP_MAX_PANES], last[TP_MAX_PANES];
    uint64_t keys[TP_MAX_PANES]; /* 0 for a picture */
    scene->leader_count = 0;
    for (uint32_t i = 0, count = sort_panes(scene, sorted); i < count; i++) {
        const tp_pane *pane = &scene->panes[sorted[i]];
        tp_frame_kind kind = tp_pane_kind(pane);
        uint64_t key = kind ? tp_hash(pane->label.name, tp_name_stem(pane->label.name)) << 2 | kind : 0;
        uint32_t place = key ? 0 : scene->leader_count;
        while (place < scene->leader_count && keys[place] != key)
            place++;
        if (place < scene->leader_count)
            scene->layouts[last[place]].next = sorted[i];
        else
            scene->leaders[scene->leader_count++] = sorted[i];
        keys[place] = key;
        last[place] = sorted[i];
    }
}

static void choose_page(tp_scene *scene)
{
    uint32_t filling = 0, count = scene->leader_count;
    while (filling < count && scene->leaders[filling] + 1u != scene->filling)
        filling++;
    scene->filling = filling < count ? scene->filling : 0;
    scene->page = scene->filling ? filling / TP_PANES_ON_A_PAGE
                                 : TP_MIN(scene->page, (TP_MAX(count, 1) - 1) / TP_PANES_ON_A_PAGE);
    scene->first_shown = scene->filling ? filling : scene->page * TP_PANES_ON_A_PAGE;
    scene->shown_count = scene->filling ? 1 : TP_MIN(count - scene->first_shown, TP_PANES_ON_A_PAGE);
}

void tp_scene_lay_out(tp_scene *scene)
{
    for (uint32_t pane = 0; pane < scene->pane_count; pane++)
        scene->layouts[pane] = (tp_pane_layout){.next = -1, .view.zoom = 1};
    find_leaders(scene);
    choose_page(scene);
    for (uint32_t place = 0; place < scene->shown_count; place++)
        if (tp_pane_has_picture(&scene->panes[tp_scene_shown(scene, place)]))
            choose_slice(&scene->panes[tp_scene_shown(scene, place)]);
    int columns = (int)choose_columns(scene, scene->window.size.width, tp_scene_status_box(scene).y);
    for (uint32_t place = 0; place < scene->shown_count; place++)
        lay_out_pane(scene, tp_scene_shown(scene, place), cell_of(scene, scene->shown_count, columns, place));
}

int tp_scene_pane_at(const tp_scene *scene, const double point[2])
{
    for (uint32_t place = 0; place < scene->shown_count; place++)
        if (tp_box_has(scene->layouts[tp_scene_shown(scene, place)].cell, point))
            return (int)tp_scene_shown(scene, place);
    return -1;
}

tp_hit tp_scene_hit(const tp_scene *scene, const double point[2])
{
    int pane = tp_scene_pane_at(scene, point);
    if (pane < 0 || !scene->panes[pane].has_frame || !tp_box_has(scene->layouts[pane].picture, point))
        return (tp_hit){-1, -1};
    if (!tp_pane_has_picture(&scene->panes[pane]))
        return (tp_hit){pane, -1};
    const tp_pane_layout *layout = &scene->layouts[pane];
    tp_position at = tp_view_locate(&layout->view, &scene->panes[pane].tiling, point[0] - layout->picture.x,
                                    point[1] - layout->picture.y);
    return (tp_hit){pane, at.tile, at.x, at.y};
}
