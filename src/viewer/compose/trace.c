#include "viewer/compose/trace.h"

#include "viewer/compose/palette.h"

#include <math.h>

static const uint32_t NAN_EDGE = 0xffff00ff, NAN_RUN = 0x28ff00ff;
static const double BAND_ALPHA = 0.35, MIN_BAND_ALPHA = 0.18, SHARED_LINE_ALPHA = 0.85;

enum { MAX_PASSES = 16 };

/* One pass of one member. */
typedef struct trace {
    const tp_figure *figure;
    const tp_axis *axis;
    const tp_column *columns;
    uint32_t colour;
} trace;

static tp_column *row_of(const tp_traces *traces, const tp_figure *figure, int row)
{
    return traces->columns + (size_t)row * (size_t)figure->across.width;
}

/* A new pass starts wherever the step goes back, as after a checkpoint. The last takes all the remaining points. */
static void visit_passes(const tp_traces *traces, const tp_figure *figure, const tp_axis *axis,
                         void (*visit)(const trace *, void *), void *user)
{
    tp_column *spare = row_of(traces, figure, figure->count);
    for (int i = 0; i < axis->members.count; i++) {
        int number = axis->members.numbers[i];
        tp_plot_points points = figure->members[number].points;
        trace each = {figure, axis, row_of(traces, figure, number), tp_palette_colour(number)};
        visit(&each, user);
        each.columns = spare;
        for (size_t first = traces->rest[number], pass = 2; first < points.count; pass++) {
            first = tp_columns_reduce(&figure->across, points, first, pass < MAX_PASSES, spare);
            visit(&each, user);
        }
    }
}

static void widen_range(const trace *self, void *user)
{
    double *range = user;
    for (int x = 0; x < self->axis->box.width; x++) {
        range[0] = TP_MIN(range[0], self->columns[x].low);
        range[1] = TP_MAX(range[1], self->columns[x].high);
    }
}

void tp_traces_reduce(tp_traces *traces, const tp_figure *figure, const tp_axis *axis, double range[2])
{
    for (int i = 0; i < axis->members.count; i++) {
        int number = axis->members.numbers[i];
        traces->rest[number] =
            tp_columns_reduce(&figure->across, figure->members[number].points, 0, true, row_of(traces, figure, number));
    }
    range[0] = INFINITY;
    range[1] = -INFINITY;
    visit_passes(traces, figure, axis, widen_range, range);
}

/* The pixels at its ends are covered in part, which smooths a slope. */
static void draw_span(tp_osd *osd, int x, int width, double top, double bottom, uint32_t colour)
{
    int first = (int)ceil(top), end = (int)floor(bottom);
    tp_osd_fill(osd, (tp_box){x, first - 1, width, 1}, tp_faded(colour, first - top));
    tp_osd_fill(osd, (tp_box){x, first, width, end - first}, colour);
    tp_osd_fill(osd, (tp_box){x, end, width, 1}, tp_faded(colour, bottom - end));
}

static bool has_value(const trace *self, int x)
{
    return x >= 0 && x < self->axis->box.width && self->columns[x].low <= self->columns[x].high;
}

/* A spike is as wide as a stroke, and yet no pixel is tinted twice. Bands are fainter the more of them overlap. */
static void draw_band(const trace *self, void *unused)
{
    int stroke = self->figure->stroke;
    uint32_t colour = tp_faded(self->colour, fmax(BAND_ALPHA / sqrt(self->axis->members.count), MIN_BAND_ALPHA));
    for (int x = 0; x < self->axis->box.width; x++) {
        double low = INFINITY, high = -INFINITY;
        for (int from = x - (stroke - 1) / 2; from <= x + stroke / 2; from++) {
            const tp_column *column = has_value(self, from) ? &self->columns[from] : NULL;
            if (column && (column->low < column->line[0] || column->high > column->line[1])) {
                low = TP_MIN(low, column->low);
                high = TP_MAX(high, column->high);
            }
        }
        if (low <= high)
            draw_span(self->figure->osd, self->axis->box.x + x, 1, tp_axis_y(self->axis, high) - 0.75 * stroke,
                      tp_axis_y(self->axis, low) + 0.75 * stroke, colour);
    }
}

/* A point with no neighbour is a dot. */
static void draw_stroke(const trace *self, int x, double top, double bottom)
{
    int stroke = self->figure->stroke;
    bool dot = top == bottom && !has_value(self, x - 1) && !has_value(self, x + 1);
    int width = stroke * (dot ? 3 : 1);
    double half = dot ? width / 2.0 : 0.75 * stroke;
    draw_span(self->figure->osd, self->axis->box.x + x - width / 2, width, top - half, bottom + half,
              tp_faded(self->colour, self->axis->members.count > 1 ? SHARED_LINE_ALPHA : 1));
}

/* A value that is off the scale reaches from the band to that edge. */
static void draw_line(const trace *self)
{
    const tp_axis *axis = self->axis;
    double top = axis->box.y + 0.5, bottom = axis->box.y + axis->box.height - 0.5;
    for (int x = 0; x < axis->box.width; x++) {
        const tp_column *column = &self->columns[x];
        bool on_scale = has_value(self, x);
        if (column->line[0] <= column->line[1])
            draw_stroke(self, x, tp_axis_y(axis, column->line[1]), tp_axis_y(axis, column->line[0]));
        if (column->above)
            draw_stroke(self, x, top, on_scale ? tp_axis_y(axis, column->high) : column->below ? bottom : top);
        if (column->below)
            draw_stroke(self, x, on_scale ? tp_axis_y(axis, column->low) : bottom, bottom);
    }
}

/* A run of NaNs starts with a line, and goes on as a tint. */
static void draw_nans(const trace *self)
{
    tp_box box = self->axis->box;
    for (int x = 0; x < box.width; x++) {
        bool starts = !x || !self->columns[x - 1].nan;
        if (self->columns[x].nan)
            tp_osd_fill(self->figure->osd, (tp_box){box.x + x, box.y, starts ? self->figure->stroke : 1, box.height},
                        starts ? NAN_EDGE : NAN_RUN);
    }
}

static void draw_line_and_nans(const trace *self, void *unused)
{
    draw_line(self);
    draw_nans(self);
}

/* No band may cover another member's line. */
void tp_traces_draw(const tp_traces *traces, const tp_figure *figure, const tp_axis *axis)
{
    visit_passes(traces, figure, axis, draw_band, NULL);
    visit_passes(traces, figure, axis, draw_line_and_nans, NULL);
}
