/* The toolbar: what it shows, and what its menus do. */
#include "viewer/scene/input.h"

#include <stdio.h>

static const char *const channel_names[] = {"all", "R", "G", "B", "A"};

const char *tp_look_colormap_name(const tp_user_look *look, const tp_tiling *tiling, const char **suffix)
{
    bool is_own = !tp_look_has_colormap(look);
    *suffix = is_own && tiling->options.flags & TP_PICTURE_REVERSED ? "_r" : "";
    return is_own && tiling->layers.shapes[TP_COLORS].rows ? "table" : tp_colormap_name(tp_look_colormap(look, tiling));
}

const char *tp_range_name(tp_range_mode range, const tp_tiling *tiling)
{
    static const char *const names[TP_RANGE_MODES] = {"auto", "hold",   "per tile", "symmetric",
                                                      "log",  "minmax", "robust"};
    return tiling && !range ? tp_option_find("scale", TP_OPTION_CHOICE)->option.choices[tiling->options.scale]
                            : names[range];
}

/* What the toolbar needs to know of the pictures in sight. */
typedef struct pictures {
    const tp_tiling *first, *first_mapped; /* the second has a colour map; each may be NULL */
    uint32_t channels;                     /* the most that any has, or 0 if each has one */
    bool have_layers;
} pictures;

static pictures survey_pictures(const tp_scene *scene)
{
    pictures found = {0};
    for (uint32_t place = scene->page.count; place-- > 0;) {
        const tp_scene_pane *pane = scene->leaders[place];
        if (!tp_pane_has_picture(pane))
            continue;
        found.first = &pane->tiling;
        found.first_mapped = tp_look_is_mapped(&scene->state.look, &pane->tiling) ? &pane->tiling : found.first_mapped;
        found.channels = TP_MAX(found.channels, pane->tiling.channels > 1 ? pane->tiling.channels : 0);
        for (tp_layer layer = TP_BOXES; layer <= TP_OVERLAY; layer++)
            found.have_layers |= pane->tiling.layers.shapes[layer].rows > 0;
    }
    return found;
}

static tp_widget *add_tool(tp_scene *scene, tp_widget_type type, uint64_t tool, const char *label, const char *value)
{
    tp_widget *widget = &scene->toolbar.rows[scene->toolbar.gathered++];
    *widget = (tp_widget){type, tool};
    snprintf(widget->label, sizeof widget->label, "%s", label);
    snprintf(widget->value, sizeof widget->value, "%s", value);
    return widget;
}

static void add_item(tp_scene *scene, uint64_t tool, const char *label, uint32_t chosen)
{
    tp_widget *item = scene->state.widgets.menu == tool ? tp_widget_list_add(&scene->menu, TP_WIDGET_ITEM, tool) : NULL;
    if (!item)
        return;
    item->is_on = scene->menu.total - 1 == chosen;
    snprintf(item->label, sizeof item->label, "%s", label);
}

static void add_look_tools(tp_scene *scene)
{
    const tp_user_look *look = &scene->state.look;
    pictures seen = survey_pictures(scene);
    const char *suffix = "",
               *name = seen.first_mapped ? tp_look_colormap_name(look, seen.first_mapped, &suffix) : "none";
    tp_widget *map = add_tool(scene, TP_WIDGET_MENU, TP_TOOL_COLORMAP, "map", "");
    snprintf(map->value, sizeof map->value, "%s%s", name, suffix);
    map->is_disabled = !seen.first_mapped;
    uint32_t chosen = seen.first_mapped && tp_look_has_colormap(look) ? tp_look_colormap(look, seen.first_mapped) : 0;
    for (tp_colormap each = 0; each <= (tp_colormap)TP_COLORMAP_COUNT; each++)
        add_item(scene, TP_TOOL_COLORMAP, each ? tp_colormap_name(each) : "default", chosen);

    add_tool(scene, TP_WIDGET_MENU, TP_TOOL_RANGE, "range", tp_range_name(look->range, seen.first))->is_disabled =
        !seen.first;
    for (tp_range_mode each = 0; each < TP_RANGE_MODES; each++)
        add_item(scene, TP_TOOL_RANGE, tp_range_name(each, NULL), look->range);

    add_tool(scene, TP_WIDGET_MENU, TP_TOOL_CHANNEL, "channel", channel_names[look->channel])->is_disabled =
        !seen.channels && !look->channel;
    for (uint32_t each = 0; each <= seen.channels; each++)
        add_item(scene, TP_TOOL_CHANNEL, channel_names[each], look->channel);

    tp_widget *layers = add_tool(scene, TP_WIDGET_CHECKBOX, TP_TOOL_LAYERS, "layers", "");
    layers->is_on = !look->no_layers;
    layers->is_disabled = !seen.have_layers;
}

void tp_scene_gather_toolbar(tp_scene *scene)
{
    const tp_view_state *state = &scene->state;
    add_look_tools(scene);
    tp_widget *pause = add_tool(scene, TP_WIDGET_BUTTON, TP_TOOL_PAUSE, state->paused ? "play" : "pause", "");
    tp_widget *history = add_tool(scene, TP_WIDGET_SLIDER, TP_TOOL_HISTORY, "history", "");
    pause->is_on = state->paused;
    history->fraction = scene->history.browsing ? scene->history.fraction : 1;
    pause->is_disabled = history->is_disabled = state->recording;
    add_tool(scene, TP_WIDGET_MENU, TP_TOOL_SAVE, "", "save");
    add_item(scene, TP_TOOL_SAVE, "screenshot (.png)", UINT32_MAX);
    if (state->flags & TP_VIEWER_SAVES)
        add_item(scene, TP_TOOL_SAVE, "all values (.npz)", UINT32_MAX);
}

static void choose_look(tp_user_look *look, uint64_t tool, uint32_t item)
{
    if (tool == TP_TOOL_COLORMAP) {
        look->colormap = item;
        look->colormap_steps = 0;
    }
    look->range = tool == TP_TOOL_RANGE ? item : look->range;
    look->channel = tool == TP_TOOL_CHANNEL ? item : look->channel;
    look->no_layers = tool == TP_TOOL_LAYERS ? item : look->no_layers;
}

void tp_input_use_tool(tp_input *input, uint64_t tool, uint32_t item)
{
    tp_view_state *state = input->state;
    if (tool == TP_TOOL_PAUSE) {
        tp_input_toggle_pause(input);
    } else if (tool == TP_TOOL_SAVE && item) {
        tp_input_announce(input, &(tp_event){.type = TP_EVENT_KEY_DOWN, .key = 'S', .modifiers = TP_MODIFIER_CONTROL});
        tp_input_announce(input, &(tp_event){.type = TP_EVENT_KEY_UP, .key = 'S', .modifiers = TP_MODIFIER_CONTROL});
    } else if (tool == TP_TOOL_SAVE) {
        tp_input_take_screenshot(input);
    } else if (tool == TP_TOOL_FOLD) {
        state->widgets.is_folded ^= true;
    } else {
        item = tool == TP_TOOL_LAYERS ? !state->look.no_layers : item;
        choose_look(&state->look, tool, item);
        for (uint32_t id = 0; id < input->table->count; id++)
            choose_look(&state->panes[id].look, tool, item);
    }
}
