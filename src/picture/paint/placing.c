/* The push constants that put a picture in a view, and how much of it each pixel reads. */
#include "picture/paint/painter.h"

#include <math.h>

enum {
    MAX_TURNS = 60000, /* of all loops in one invocation; lavapipe allows 65,535 */
    MAX_ROWS = 8,      /* of pixels in one invocation. Starting one is slow on a software device. */
};

static const double MAX_CORNER = 1e9;

/* The most texels that a pixel touches along an axis on which it is that wide. */
static double span_of(double width, double size)
{
    return width > 1 ? fmin(ceil(width) + 1, size) : 1;
}

static void find_spans(const struct tp_paint_params *params, const tp_view *view, double spans[2])
{
    for (int axis = 0; axis < 2; axis++)
        spans[axis] = span_of(params->texels_per_pixel[axis], view->size[axis]);
}

static void find_overlay_spans(const struct tp_paint_params *params, const tp_paint_input *input, double spans[2])
{
    const tp_layer_shape *overlay = &input->tiling.layers.shapes[TP_OVERLAY];
    const float sides[] = {(float)overlay->columns, (float)overlay->rows};
    const float tile[] = {(float)params->tile_width, (float)params->tile_height};
    for (int axis = 0; axis < 2; axis++)
        spans[axis] = span_of(params->texels_per_pixel[axis] * (sides[axis] / tile[axis]), sides[axis]);
}

static double count_taps(const double spans[2], const float steps[2])
{
    return ceil(spans[0] / steps[0]) * ceil(spans[1] / steps[1]);
}

/* An axis that needs few taps leaves more for the other. */
static void choose_steps(const double spans[2], double taps, float steps[2])
{
    for (int axis = 0; axis < 2; axis++)
        steps[axis] = (float)ceil(spans[axis] / floor(fmax(sqrt(taps), taps / spans[!axis])));
}

/* The turns that layers.glsl takes to read an element. */
static double layer_turns(const tp_paint_input *input, tp_layer layer)
{
    double bytes = (double)tp_dtype_size((tp_dtype)input->tiling.layers.shapes[layer].dtype);
    return ceil(bytes / (double)tp_dtype_size(input->format->dtype));
}

/* A pixel shares its turns between the picture and the overlay. Only a software device counts the inner loops. */
static void share_turns(struct tp_paint_params *params, const tp_gpu *gpu, const tp_paint_input *input,
                        const tp_view *view)
{
    double spans[2], overlay_spans[2], tap = 1, overlay_tap = 1, table = 4 * layer_turns(input, TP_COLORS);
    if (gpu->physical.software) {
        tap += table + 2 * input->stored_channels * layer_turns(input, TP_MASK) + (input->tiling.packed ? 4 : 0);
        overlay_tap += layer_turns(input, TP_OVERLAY);
    }
    find_spans(params, view, spans);
    find_overlay_spans(params, input, overlay_spans);
    /* At one pixel for each element, an element has the overlay's nearest value. */
    if (overlay_spans[0] * overlay_spans[1] > 1 && (view->zoom[0] != 1 || view->zoom[1] != 1))
        params->flags |= TP_PAINT_OVERLAY_REDUCED;
    choose_steps(overlay_spans, MAX_TURNS / 2.0 / overlay_tap, params->overlay_step);
    double overlay_turns = tp_paint_count_overlay_taps(params, input) * overlay_tap + 2 * table;
    choose_steps(spans, (MAX_TURNS - overlay_turns) / tap, params->tap_step);
    double taps = count_taps(spans, params->tap_step);
    bool is_light = MAX_ROWS * (taps * tap + spans[1] + overlay_turns) < MAX_TURNS && taps < 34 * 34;
    params->rows = is_light && !(input->shader && input->shader->has_loops) ? MAX_ROWS : 1;
}

struct tp_paint_params tp_paint_place(const tp_gpu *gpu, const tp_paint_input *input, tp_view view)
{
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    params.flags |= view.flags | (tp_view_zoom(&view) < 1 ? TP_PAINT_REDUCED : 0) |
                    (tp_tiling_is_sliced(&input->tiling) ? TP_PAINT_SLICED : 0);
    params.area_width = view.area[0];
    params.area_height = view.area[1];
    params.corner_x = (int32_t)fmax(floor(view.corner[0]), -MAX_CORNER);
    params.corner_y = (int32_t)fmax(floor(view.corner[1]), -MAX_CORNER);
    params.fraction_x = (float)(view.corner[0] - params.corner_x);
    params.fraction_y = (float)(view.corner[1] - params.corner_y);
    for (int axis = 0; axis < 2; axis++) {
        params.gap[axis] = view.gap[axis];
        params.seam_width[axis] = view.gap[axis] ? 0 : (float)(view.seam_width / view.zoom[axis]);
        params.texels_per_pixel[axis] = (float)(1 / view.zoom[axis]);
    }
    share_turns(&params, gpu, input, &view);
    return params;
}

void tp_paint_limit_taps(struct tp_paint_params *params, const tp_view *view, double side)
{
    double spans[2];
    float steps[2];
    find_spans(params, view, spans);
    choose_steps(spans, side * side, steps);
    for (int axis = 0; axis < 2; axis++)
        params->tap_step[axis] = fmaxf(params->tap_step[axis], steps[axis]);
}

double tp_paint_count_taps(const struct tp_paint_params *params, const tp_view *view)
{
    double spans[2];
    find_spans(params, view, spans);
    return count_taps(spans, params->tap_step);
}

double tp_paint_count_overlay_taps(const struct tp_paint_params *params, const tp_paint_input *input)
{
    double spans[2];
    find_overlay_spans(params, input, spans);
    return params->flags & TP_PAINT_OVERLAY_REDUCED ? count_taps(spans, params->overlay_step) : 0;
}
