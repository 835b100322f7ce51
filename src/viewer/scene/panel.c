/* A job's controls in a scene: the panel's rows, a choice's menu, and the panes that have a camera or give events. */
#include "viewer/scene/scene.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

double tp_slider_value_at(const tp_control_state *slider, double fraction)
{
    double low = slider->low, high = slider->high;
    if (!(fraction > 0 && fraction < 1 && low < high))
        return fraction > 0 ? high : low;
    bool is_log = slider->flags & TP_SLIDER_LOG;
    double value = is_log ? exp(log(low) + fraction * (log(high) - log(low))) : low + fraction * (high - low);
    /* It is rounded to about a pixel's worth, so that the panel can show all its digits. */
    double pixel = (is_log ? value * (log(high) - log(low)) : high - low) / 200, exponent = floor(log10(pixel));
    exponent = slider->flags & TP_SLIDER_INTEGER ? fmax(exponent, 0) : exponent;
    double unit = pow(10, fabs(exponent));
    value = exponent < 0 ? round(value * unit) / unit : round(value / unit) * unit;
    return fmin(fmax(value + 0.0, low), high); /* the sum turns -0 into 0 */
}

static double fraction_of(const tp_control_state *slider)
{
    if (!(slider->low < slider->high))
        return 1;
    if (slider->flags & TP_SLIDER_LOG)
        return fmin((log(slider->value) - log(slider->low)) / (log(slider->high) - log(slider->low)), 1);
    return (slider->value - slider->low) / (slider->high - slider->low);
}

static void add_heading(tp_widget_list *panel, bool is_job, const char *text, size_t length)
{
    tp_widget *heading = tp_widget_list_add(panel, TP_WIDGET_HEADING, TP_NO_SUBJECT);
    if (!heading)
        return;
    heading->is_on = is_job;
    snprintf(heading->label, sizeof heading->label, "%.*s", (int)length, text);
}

static void add_job_heading(tp_widget_list *panel, const tp_origin *job)
{
    char text[TP_MAX_NAME + 1] = "this program";
    int length = job->link ? snprintf(text, sizeof text, "%s%spid %d", job->host, *job->host ? " " : "", job->pid) : 0;
    if (job->link && job->rank >= 0)
        snprintf(text + length, sizeof text - (size_t)length, ", rank %d", job->rank);
    add_heading(panel, true, text, strlen(text));
}

static void add_choices(tp_widget_list *menu, const tp_control *control)
{
    menu->chosen = (uint32_t)control->state.value;
    for (size_t at = 0; at < control->text_bytes; at += strlen(control->texts + at) + 1) {
        tp_widget *item = tp_widget_list_add(menu, TP_WIDGET_ITEM, TP_TOOLS + control->key);
        if (!item)
            continue;
        item->is_on = menu->total - 1 == menu->chosen;
        snprintf(item->label, sizeof item->label, "%s", control->texts + at);
    }
}

static void add_control(tp_scene *scene, const tp_control *control, const char *label)
{
    static const tp_widget_type types[] = {[TP_CONTROL_SLIDER] = TP_WIDGET_SLIDER,
                                           [TP_CONTROL_CHECKBOX] = TP_WIDGET_CHECKBOX,
                                           [TP_CONTROL_CHOICE] = TP_WIDGET_MENU,
                                           [TP_CONTROL_BUTTON] = TP_WIDGET_BUTTON};
    const tp_control_state *state = &control->state;
    tp_widget *widget = tp_widget_list_add(&scene->panel, types[state->type], TP_TOOLS + control->key);
    if (!widget)
        return;
    snprintf(widget->label, sizeof widget->label, "%s", label);
    tp_control_print_value(control, widget->value, sizeof widget->value);
    if (state->type == TP_CONTROL_SLIDER && strlen(widget->value) > TP_FIELD_CHARACTERS)
        snprintf(widget->value, sizeof widget->value, "%.4g", state->value);
    widget->fraction = state->type == TP_CONTROL_SLIDER ? fraction_of(state) : 0;
    widget->is_on = state->type == TP_CONTROL_CHECKBOX && state->value != 0;
    widget->is_disabled = scene->state.flags & TP_VIEWER_VIEW_ONLY;
    if (scene->state.widgets.menu == widget->subject)
        add_choices(&scene->menu, control);
}

static void add_rows(tp_scene *scene, const tp_controls *controls)
{
    const tp_control *last = NULL;
    for (uint32_t i = 0; i < controls->widget_count; last = controls->widgets[i++]) {
        const tp_control *each = controls->widgets[i];
        const char *slash = strrchr(each->name, '/');
        size_t stem = slash ? (size_t)(slash - each->name) : 0;
        bool starts_job = !last || last->origin.serial != each->origin.serial;
        if (starts_job && controls->has_several_jobs)
            add_job_heading(&scene->panel, &each->origin);
        if (slash && (starts_job || strncmp(last->name, each->name, stem + 1) != 0 || tp_name_stem(last->name) != stem))
            add_heading(&scene->panel, false, each->name, stem);
        add_control(scene, each, slash ? slash + 1 : each->name);
    }
}

/* The key of the control of that type for a pane, or 0. The one with the longest name has it. */
static uint64_t find_for_pane(const tp_controls *controls, tp_control_type type, const tp_pane_label *label)
{
    uint64_t key = 0;
    for (size_t i = 0, best = 0; i < controls->count; i++) {
        const tp_control *each = controls->all[i];
        bool may_have = each->state.type == type && (!each->origin.link || each->origin.serial == label->link_serial);
        size_t fit = may_have ? tp_control_covers(each, label->name) : 0;
        key = fit > best ? each->key : key;
        best = TP_MAX(best, fit);
    }
    return key;
}

void tp_scene_gather_controls(tp_scene *scene, tp_controls *controls)
{
    tp_controls_lock(controls);
    tp_controls_arrange(controls);
    add_rows(scene, controls);
    for (uint32_t place = 0; place < scene->page.count; place++) {
        tp_scene_pane *pane = scene->leaders[place];
        if (tp_pane_is_plot(pane) || scene->state.flags & TP_VIEWER_VIEW_ONLY)
            continue;
        pane->camera = find_for_pane(controls, TP_CONTROL_CAMERA, &pane->label);
        pane->listener = find_for_pane(controls, TP_CONTROL_EVENTS, &pane->label);
    }
    tp_controls_unlock(controls);
}
