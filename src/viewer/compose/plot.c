#include "viewer/compose/plot.h"

#include "viewer/compose/hold.h"
#include "viewer/compose/legend.h"
#include "viewer/compose/palette.h"
#include "viewer/compose/plot_text.h"
#include "viewer/compose/text_line.h"
#include "viewer/compose/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const uint32_t GRID = 0xff2b2d33;

enum { CHARACTERS_FOR_A_TICK = 11 };

/* A bare or a tiny pane has no margins for them. */
static bool has_ticks(const tp_figure *self)
{
    return self->members->plot.width < self->members->picture.width;
}

/* A curve that comes or goes changes the pane anyway, and must not wait on another's axis. */
static tp_hold_clock start_clock(const tp_figure *self, tp_plot_choices *held, uint64_t *settles_at)
{
    uint32_t ids[TP_MAX_PANES];
    for (int i = 0; i < self->count; i++)
        ids[i] = self->members[i].id << 1 | (self->members[i].points.count > 0);
    uint64_t members = tp_hash(ids, (size_t)self->count * sizeof *ids), now = self->scene->now;
    bool afresh = members != held->members || now - held->drawn_at >= (uint64_t)TP_HOLD_MS * TP_NS_PER_MS;
    held->members = members;
    held->drawn_at = now;
    return (tp_hold_clock){now, afresh, settles_at};
}

static bool cuts_differ(const tp_axis_link *a, const tp_axis_link *b, int count, int room)
{
    uint16_t axes[2][TP_MAX_PANES];
    tp_grouping_cut(a, count, room, axes[0]);
    tp_grouping_cut(b, count, room, axes[1]);
    return memcmp(axes[0], axes[1], (size_t)count * sizeof **axes) != 0;
}

/* Returns how many axes there are. Links are held and not axes, since a window and its video may differ in room. */
static int choose_axes(const tp_figure *self, tp_plot_memory *memory, const tp_hold_clock *clock, uint16_t *axis_of)
{
    tp_axis_link fresh[TP_MAX_PANES], held[TP_MAX_PANES];
    int count = self->count, room = tp_figure_room(self);
    tp_grouping_link(self->members, fresh);
    for (int i = 0; i < count; i++)
        held[i] = memory->links[self->members[i].id];
    bool disagrees =
        !clock->afresh && (cuts_differ(fresh, held, count, room) || cuts_differ(fresh, held, count, count));
    if (!tp_hold_yields(clock, &memory->choices[self->members->id].links_due, disagrees))
        return tp_grouping_cut(held, count, room, axis_of);
    for (int i = 0; i < count; i++)
        memory->links[self->members[i].id] = fresh[i];
    return tp_grouping_cut(fresh, count, room, axis_of);
}

/* Fits the axes to what is in view at that indent, and returns the indent that their labels need. */
static int fit_axes(tp_figure *self, tp_traces *traces, int indent)
{
    tp_font_metrics font = self->osd->metrics;
    tp_box plot = self->members->plot;
    int longest = 0, most = plot.width / 2;
    self->box.x = plot.x + TP_MIN(indent, most);
    self->box.width = self->across.width = plot.width - TP_MIN(indent, most);
    for (tp_axis *axis = self->axes; axis < self->axes + self->axis_count; axis++) {
        double range[2];
        axis->box.x = self->box.x;
        axis->box.width = self->box.width;
        tp_traces_reduce(traces, self, axis, range);
        tp_axis_fit(axis, range[0], range[1], self->members->state.look.exposure, font.height);
        for (int i = 0; i < axis->ticks.count; i++)
            longest = TP_MAX(longest, tp_text_length(axis->ticks.labels[i]));
    }
    int needed = (longest + 1) * font.advance - (plot.x - self->members->picture.x);
    return has_ticks(self) ? TP_MIN(TP_MAX(needed, 0), most) : 0;
}

/* The indent grows at once, since no label may be cut, and is held before it shrinks. */
static void fit_with_indent(tp_figure *self, tp_traces *traces, tp_plot_choices *held, const tp_hold_clock *clock)
{
    held->indent = has_ticks(self) ? held->indent : 0;
    int needed = fit_axes(self, traces, held->indent);
    bool yields = tp_hold_yields(clock, &held->indent_due, needed < held->indent);
    for (; needed > held->indent || (yields && needed < held->indent); yields = false)
        needed = fit_axes(self, traces, held->indent = needed);
}

/* A label that would be cut, or would touch the one before, is left out. */
static void draw_step_ticks(const tp_figure *self)
{
    tp_osd *osd = self->osd;
    tp_font_metrics font = osd->metrics;
    tp_box box = self->box, body = self->members->picture;
    tp_ticks ticks;
    tp_ticks_choose(&ticks, self->across.steps, box.width / (CHARACTERS_FOR_A_TICK * font.advance) + 1, false);
    for (int i = 0, free_from = body.x; i < ticks.count; i++) {
        int x = box.x + tp_columns_locate(&self->across, ticks.values[i]);
        int width = tp_text_length(ticks.labels[i]) * font.advance;
        int left = TP_MIN(x - width / 2, body.x + body.width - width);
        for (const tp_axis *axis = self->axes; axis < self->axes + self->axis_count; axis++)
            tp_osd_fill(osd, (tp_box){x, axis->box.y, 1, axis->box.height}, GRID);
        if (left >= free_from)
            free_from = font.advance + tp_osd_text(osd, left, box.y + box.height + font.height / 4, TP_INK_PLAIN,
                                                   ticks.labels[i], INT32_MAX);
    }
}

/* The same holds for these, and each stays beside its own axis. Digits fill under three quarters of a line. */
static void draw_value_ticks(const tp_figure *self, const tp_axis *axis)
{
    tp_font_metrics font = self->osd->metrics;
    tp_box box = axis->box;
    int pitch = font.height * 3 / 4, inset = font.height / 3;
    for (int i = 0, free_to = INT32_MAX; i < axis->ticks.count; i++) {
        const char *label = axis->ticks.labels[i];
        int y = (int)tp_axis_y(axis, axis->ticks.values[i]), left = box.x - (tp_text_length(label) + 1) * font.advance;
        int middle = TP_MIN(TP_MAX(y, box.y + inset), box.y + box.height - 1 - inset);
        if (left < self->members->picture.x || middle > free_to)
            continue;
        tp_osd_fill(self->osd, (tp_box){box.x, y, box.width, 1}, GRID);
        tp_osd_text(self->osd, left, middle - font.height / 2, TP_INK_PLAIN, label, INT32_MAX);
        free_to = middle - pitch;
    }
}

/* A strip of its members' colours ties an axis to a legend that it shares. */
static void draw_strip(const tp_figure *self, const tp_axis *axis)
{
    tp_box box = axis->box;
    for (int i = 0, count = axis->members.count; i < count; i++) {
        int top = i * box.height / count, bottom = (i + 1) * box.height / count;
        tp_osd_fill(self->osd, (tp_box){box.x - 6 * self->stroke, box.y + top, 3 * self->stroke, bottom - top},
                    tp_palette_colour(axis->members.numbers[i]));
    }
}

static void draw_history_mark(const tp_figure *self, const tp_axis *axis)
{
    int column = tp_columns_locate(&self->across, self->scene->history.step);
    if (column >= 0 && column < axis->box.width)
        tp_osd_fill(self->osd, (tp_box){axis->box.x + column, axis->box.y, self->stroke, axis->box.height},
                    tp_faded(TP_INK_ACCENT, 0.6));
}

static void draw_body(const tp_figure *self, const tp_traces *traces, tp_text *readout)
{
    const tp_scene *scene = self->scene;
    tp_osd_clip(self->osd, self->members->picture);
    if (has_ticks(self))
        draw_step_ticks(self);
    for (const tp_axis *axis = self->axes; axis < self->axes + self->axis_count; axis++) {
        if (has_ticks(self))
            draw_value_ticks(self, axis);
        if (has_ticks(self) && self->one_legend && self->axis_count > 1)
            draw_strip(self, axis);
        if (self->is_curve && scene->history.browsing)
            draw_history_mark(self, axis);
        tp_traces_draw(traces, self, axis);
    }
    if (!(scene->state.flags & TP_VIEWER_BARE) && scene->has_cursor && tp_box_has(self->box, scene->state.cursor))
        tp_figure_read_cursor(self, readout);
    for (int a = 0; a < self->axis_count; a++)
        tp_legend_draw(self, &self->axes[a]);
}

static bool same_job(const tp_pane_label *a, const tp_pane_label *b)
{
    return a->pid == b->pid && a->rank == b->rank && strcmp(a->host, b->host) == 0;
}

void tp_plot_draw(tp_osd *osd, const tp_scene *scene, const tp_scene_pane *leader, tp_plot_memory *memory,
                  uint64_t *settles_at, tp_text *readout)
{
    tp_figure self = {osd,
                      scene,
                      leader,
                      (int)leader->members,
                      .is_curve = leader->tiling.kind == TP_FRAME_CURVE,
                      .stroke = TP_MAX((int)lroundf(scene->state.window.scale), 1),
                      .box = leader->plot,
                      .across = {{leader->span[0], leader->span[1]}, leader->plot.width, leader->state.look.log_plots}};
    for (int i = 1; i < self.count; i++)
        self.several_jobs |= !same_job(&leader[i].label, &leader->label);
    if (leader->header.height)
        tp_figure_draw_header(&self);
    if (self.box.width <= 0 || self.box.height <= 0)
        return;

    uint16_t axis_of[TP_MAX_PANES];
    tp_plot_choices *held = &memory->choices[leader->id];
    tp_hold_clock clock = start_clock(&self, held, settles_at);
    self.axis_count = choose_axes(&self, memory, &clock, axis_of);
    self.axes = tp_alloc((size_t)self.axis_count * sizeof *self.axes);
    tp_traces traces = {tp_alloc((size_t)(self.count + 1) * (size_t)self.box.width * sizeof(tp_column))};
    if (self.axes && traces.columns) {
        tp_figure_stack(&self, axis_of);
        fit_with_indent(&self, &traces, held, &clock);
        draw_body(&self, &traces, readout);
    }
    free(traces.columns);
    free(self.axes);
}
