#include "viewer/compose/plot_text.h"

#include "viewer/compose/describe.h"
#include "viewer/compose/text_line.h"

#include <math.h>
#include <string.h>

enum { JOB_CHARACTERS = 16, LAST_CHARACTERS = 7, SHARED_READOUT_CHARACTERS = sizeof "-3.4028235e+38" - 1 };

tp_text tp_describe_member(const tp_figure *self, int number)
{
    const tp_pane_label *label = &self->members[number].label;
    const char *slash = strrchr(label->name, '/');
    tp_text text = {""};
    tp_text_add(&text, "%s", slash ? slash + 1 : label->name);
    tp_text job = tp_describe_job(label, JOB_CHARACTERS);
    if (self->several_jobs && *job.text)
        tp_text_add(&text, " %s", job.text);
    return text;
}

tp_text tp_describe_last(const tp_figure *self, int number)
{
    tp_plot_points points = self->members[number].points;
    bool has_last = points.count && self->is_curve;
    return has_last ? tp_describe_number(points.series->samples[points.count - 1].value, LAST_CHARACTERS)
                    : (tp_text){""};
}

static void draw_dot(const tp_figure *self, const tp_axis *axis, const tp_sample *at)
{
    int x = self->box.x + tp_columns_locate(&self->across, at->step), radius = 2 * self->stroke;
    int y = (int)tp_axis_y(axis, at->value);
    tp_osd_fill(self->osd, (tp_box){x - radius, y - radius, 2 * radius + 1, 2 * radius + 1}, TP_INK_BRIGHT);
}

/* *step is the last that the readout has named. */
static void read_axis(const tp_figure *self, const tp_axis *axis, tp_aim aim, double *step, tp_text *readout)
{
    for (int i = 0; i < axis->members.count; i++) {
        int number = axis->members.numbers[i];
        const tp_sample *at = tp_columns_pick(&self->across, self->members[number].points, aim);
        if (!at)
            continue;
        if (at->step != *step)
            tp_text_add(readout, "%s%s %s:", *readout->text ? "  " : "", self->is_curve ? "step" : "index",
                        tp_describe_number(*step = at->step, INT32_MAX).text);
        else
            tp_text_add(readout, ",");
        tp_text name = tp_describe_member(self, number);
        tp_text_add(readout, " %s%s%s", name.text, *name.text ? " = " : "",
                    tp_describe_number(at->value, self->count > 1 ? SHARED_READOUT_CHARACTERS : INT32_MAX).text);
        if (!isnan(at->value))
            draw_dot(self, axis, at);
    }
}

void tp_figure_read_cursor(const tp_figure *self, tp_text *readout)
{
    const double *cursor = self->scene->state.cursor;
    const tp_axis *under = self->axes, *end = self->axes + self->axis_count;
    while (under + 1 < end && cursor[1] >= under[1].legend.y)
        under++;
    double step = NAN;
    tp_aim aim = {(int)cursor[0] - self->box.x, tp_axis_value(under, cursor[1]), NAN};
    read_axis(self, under, aim, &step, readout);
    aim.step = step;
    for (const tp_axis *axis = self->axes; axis < end; axis++)
        if (axis != under)
            read_axis(self, axis, aim, &step, readout);
}

static tp_text describe_first_nan(const tp_figure *self)
{
    double step = INFINITY;
    for (int i = 0; i < self->count; i++) {
        tp_plot_points points = self->members[i].points;
        if (points.count && points.series->has_nan &&
            points.series->first_nan.number <= points.series->samples[points.count - 1].number)
            step = fmin(step, points.series->first_nan.step);
    }
    tp_text text = {""};
    if (isfinite(step))
        tp_text_add(&text, "first NaN at %s %s", self->is_curve ? "step" : "index",
                    tp_describe_number(step, INT32_MAX).text);
    return text;
}

void tp_figure_draw_header(const tp_figure *self)
{
    const tp_scene_pane *pane = self->members;
    tp_text_line on = tp_text_bar_in(self->osd, pane->header, TP_INK_BAR);
    tp_text name = {""}, about = {""}, note = {""};
    tp_text_add(&name, "%.*s", self->count > 1 ? (int)tp_name_stem(pane->label.name) : TP_MAX_NAME, pane->label.name);
    bool lacks_points = false;
    for (int i = 0; i < self->count; i++) {
        note = *note.text ? note : tp_describe_note(&self->members[i]);
        lacks_points |= self->members[i].label.lacks_points;
    }
    if (self->count == 1)
        about = !pane->has_frame ? (tp_text){"no frame yet"}
                : self->is_curve ? tp_describe_last(self, 0)
                                 : tp_describe_tiling(&pane->tiling);
    tp_put_left(&on, TP_INK_BRIGHT, name.text, tp_text_line_room(&on) * 2 / 3);
    tp_put_right(&on, TP_INK_ALARM, lacks_points ? "points missing" : "");
    tp_put_right(&on, TP_INK_ALARM, describe_first_nan(self).text);
    tp_put_right(&on, TP_INK_ACCENT, note.text);
    if (!self->several_jobs)
        tp_put_left(&on, TP_INK_ACCENT, tp_describe_job(&pane->label, tp_text_line_room(&on)).text, INT32_MAX);
    /* A number that is cut would be another number. */
    if (!self->is_curve || !pane->has_frame || tp_text_length(about.text) <= tp_text_line_room(&on))
        tp_put_left(&on, TP_INK_PLAIN, about.text, INT32_MAX);
    tp_put_right(&on, TP_INK_PLAIN, self->across.log ? "log" : "");
    tp_put_right(&on, TP_INK_PLAIN,
                 self->is_curve ? "" : tp_describe_frame_step(pane, self->scene->history.browsing).text);
}
