/* Where the toolbar, the panel and a menu lie in an image. */
#include "viewer/scene/scene.h"

#include <string.h>

enum {
    TOOLBAR_PIXELS = 28,
    ROW_PIXELS = 26,
    ITEM_PIXELS = 22,
    GAP_PIXELS = 3, /* on each side of a widget */
    SCROLL_BAR_PIXELS = 10,
    PANEL_PIXELS = 280,
    FOLDED_PIXELS = 22,
    TOOLBAR_MIN_WIDTH = 640, /* of the image */
    TOOLBAR_MIN_HEIGHT = 360,
    LABELS_MIN_WIDTH = 880,
    PANEL_MIN_WIDTH = 240,
};

static int characters(const tp_scene *scene, int count)
{
    return tp_scene_scaled(scene, count * TP_CHARACTER_PIXELS);
}

static tp_box inset(tp_box box, int across, int down)
{
    return (tp_box){box.x + across, box.y + down, box.width - 2 * across, box.height - 2 * down};
}

static tp_box right_part(tp_box box, int width)
{
    return (tp_box){box.x + box.width - width, box.y, width, box.height};
}

/* The slider through the history takes the room that the others leave. */
static void lay_out_toolbar(tp_scene *scene)
{
    static const int widths[TP_TOOLS] = {[TP_TOOL_COLORMAP] = 14, [TP_TOOL_RANGE] = 13, [TP_TOOL_CHANNEL] = 7,
                                         [TP_TOOL_LAYERS] = 10,   [TP_TOOL_PAUSE] = 7,  [TP_TOOL_SAVE] = 8};
    tp_widget_list *bar = &scene->toolbar;
    int gap = tp_scene_scaled(scene, GAP_PIXELS), x = gap, left = bar->box.width - 2 * gap;
    bool has_labels = bar->box.width >= tp_scene_scaled(scene, LABELS_MIN_WIDTH);
    for (tp_widget *tool = bar->rows; tool < bar->rows + bar->count; tool++) {
        int label = tool->type == TP_WIDGET_MENU && has_labels && *tool->label ? (int)strlen(tool->label) + 2 : 0;
        tool->field.width = tool->type == TP_WIDGET_MENU ? characters(scene, widths[tool->subject]) : 0;
        tool->box.width = characters(scene, label + widths[tool->subject]);
        left -= tool->box.width + 2 * gap;
    }
    for (tp_widget *tool = bar->rows; tool < bar->rows + bar->count; tool++) {
        int width = tool->subject == TP_TOOL_HISTORY ? TP_MAX(left, 1) : tool->box.width;
        tool->box = inset((tp_box){x, bar->box.y, width + 2 * gap, bar->box.height}, gap, gap);
        tool->field = right_part(tool->box, tool->field.width);
        x += width + 2 * gap;
    }
}

/* Gives each row that has room its box, and the list a scroll bar if any has none. */
static void lay_out_column(const tp_scene *scene, tp_widget_list *list, int row_height)
{
    tp_box box = list->box;
    list->pitch = row_height;
    list->count = TP_MIN(list->gathered, (uint32_t)TP_MAX(box.height / row_height, 0));
    list->scroll_bar = right_part(box, list->count < list->total ? tp_scene_scaled(scene, SCROLL_BAR_PIXELS) : 0);
    for (uint32_t i = 0; i < list->count; i++)
        list->rows[i].box =
            (tp_box){box.x, box.y + (int)i * row_height, box.width - list->scroll_bar.width, row_height};
}

static void lay_out_panel(tp_scene *scene, tp_box area)
{
    tp_widget_list *panel = &scene->panel;
    int row = tp_scene_scaled(scene, ROW_PIXELS), gap = tp_scene_scaled(scene, GAP_PIXELS);
    bool is_folded = scene->state.widgets.is_folded;
    int width = is_folded ? tp_scene_scaled(scene, FOLDED_PIXELS)
                          : TP_MIN(tp_scene_scaled(scene, PANEL_PIXELS), area.width / 2);
    scene->panel_title = right_part(area, width);
    scene->panel_title.height = is_folded ? area.height : tp_scene_scaled(scene, TP_LINE_PIXELS);
    panel->box = right_part(area, width);
    panel->box.y += scene->panel_title.height + (is_folded ? 0 : gap);
    panel->box.height -= panel->box.y - area.y;
    lay_out_column(scene, panel, row);
    for (tp_widget *each = panel->rows; each < panel->rows + panel->count; each++) {
        each->box = inset(each->box, 2 * gap + 1, gap - 1);
        int field = each->type == TP_WIDGET_SLIDER ? TP_MIN(characters(scene, TP_FIELD_CHARACTERS + 1), width / 2)
                    : each->type == TP_WIDGET_MENU ? each->box.width * 5 / 9
                                                   : 0;
        each->field = right_part(each->box, field);
    }
}

static const tp_widget *find_widget(const tp_widget_list *list, uint64_t subject)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->rows[i].subject == subject)
            return &list->rows[i];
    return NULL;
}

const tp_widget *tp_scene_find_widget(const tp_scene *scene, uint64_t subject)
{
    return subject ? find_widget(subject < TP_TOOLS ? &scene->toolbar : &scene->panel, subject) : NULL;
}

/* A menu hangs under its widget, as far as the image allows. */
static void lay_out_menu(tp_scene *scene, const tp_widget *opener)
{
    enum { MAX_CHARACTERS = 64 };
    tp_widget_list *menu = &scene->menu;
    int row = tp_scene_scaled(scene, ITEM_PIXELS), width = opener->field.width;
    for (uint32_t i = 0; i < menu->gathered; i++)
        width = TP_MAX(width, characters(scene, (int)strnlen(menu->rows[i].label, MAX_CHARACTERS) + 4));
    width = TP_MIN(width, (int)scene->size.width);
    int height = row * (int)TP_MIN(TP_MIN(menu->total, TP_MAX_ROWS), scene->size.height / (uint32_t)row);
    menu->box = (tp_box){TP_MIN(opener->field.x, (int)scene->size.width - width),
                         TP_MIN(opener->box.y + opener->box.height, (int)scene->size.height - height), width, height};
    lay_out_column(scene, menu, row);
}

static void clear_layout(tp_widget_list *list)
{
    list->box = list->scroll_bar = (tp_box){0};
    list->count = 0;
}

tp_box tp_scene_lay_out_widgets(tp_scene *scene, tp_box area)
{
    bool is_bare = scene->state.flags & TP_VIEWER_BARE;
    clear_layout(&scene->toolbar);
    clear_layout(&scene->panel);
    clear_layout(&scene->menu);
    scene->panel_title = (tp_box){0};
    if (!is_bare && scene->toolbar.gathered && area.width >= tp_scene_scaled(scene, TOOLBAR_MIN_WIDTH) &&
        (int)scene->size.height >= tp_scene_scaled(scene, TOOLBAR_MIN_HEIGHT)) {
        scene->toolbar.box = (tp_box){0, 0, area.width, tp_scene_scaled(scene, TOOLBAR_PIXELS)};
        scene->toolbar.count = scene->toolbar.gathered;
        lay_out_toolbar(scene);
        area.y += scene->toolbar.box.height;
        area.height -= scene->toolbar.box.height;
    }
    if (!is_bare && scene->panel.total && area.width >= tp_scene_scaled(scene, PANEL_MIN_WIDTH)) {
        lay_out_panel(scene, area);
        area.width -= scene->panel_title.width;
    }
    const tp_widget *opener = tp_scene_find_widget(scene, scene->state.widgets.menu);
    if (opener && opener->type == TP_WIDGET_MENU)
        lay_out_menu(scene, opener);
    return area;
}
