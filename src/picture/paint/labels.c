/* The text that a canvas has read back: the labels of boxes, and the names along axes. */
#include "picture/paint/canvas.h"

#include "texel.h"

#include <stdio.h>

static tp_dtype dtype_of(const tp_readback *readback, tp_layer layer)
{
    return (tp_dtype)readback->painting.tiling.layers.shapes[layer].dtype;
}

static uint64_t bits_at(const tp_readback *readback, tp_layer layer, size_t index)
{
    size_t size = tp_dtype_size(dtype_of(readback, layer));
    return tp_bits_load(tp_readback_layer(readback, layer) + index * size, (uint32_t)size);
}

static const char *text_at(const tp_readback *readback, tp_layer layer, uint64_t index, size_t *length)
{
    return tp_text_list_entry(tp_readback_layer(readback, layer), readback->painting.tiling.layers.shapes[layer].rows,
                              index, length);
}

/* A box's two corners along one axis, in elements, as strokes.comp finds them. */
static void find_ends(const tp_readback *readback, size_t index, size_t axis, double side, double ends[2])
{
    tp_box_format format = readback->painting.tiling.options.box_format;
    double first = tp_decode(dtype_of(readback, TP_BOXES), bits_at(readback, TP_BOXES, 4 * index + axis));
    double second = tp_decode(dtype_of(readback, TP_BOXES), bits_at(readback, TP_BOXES, 4 * index + 2 + axis));
    double scale = format >= TP_BOX_XYXYN ? side : 1;
    format %= TP_BOX_XYXYN;
    first -= format == TP_BOX_CXCYWH ? second / 2 : 0;
    ends[0] = first * scale;
    ends[1] = (format == TP_BOX_XYXY ? second : first + second) * scale;
}

/* A box that is on every tile is labelled on the first on show. Returns false unless some of it is in view. */
static bool place_label(const tp_readback *readback, uint32_t index, tp_label *label)
{
    const tp_painting *painting = &readback->painting;
    const tp_tiling *tiling = &painting->tiling;
    const tp_layer_shape *boxes = &tiling->layers.shapes[TP_BOXES];
    const double sides[] = {tiling->tile_width, tiling->tile_height};
    double ends[2][2], corners[2][2], *place[] = {&label->x, &label->y};
    bool in_view = true;
    for (size_t axis = 0; axis < 2; axis++) {
        double *pair = ends[axis];
        find_ends(readback, index, axis, sides[axis], pair);
        in_view &=
            !isnan(pair[0]) && !isnan(pair[1]) && fmax(pair[0], pair[1]) >= 0 && fmin(pair[0], pair[1]) < sides[axis];
        for (int end = 0; end < 2; end++)
            pair[end] = fmin(fmax(pair[end], 0), sides[axis]);
    }
    int64_t tile = boxes->planes > 1 ? index / boxes->rows : tiling->shown.first;
    for (int end = 0; end < 2; end++)
        in_view &=
            tp_view_project(&painting->view, tiling, (tp_position){tile, ends[0][end], ends[1][end]}, corners[end]);
    for (int axis = 0; axis < 2; axis++) {
        *place[axis] = fmax(fmin(corners[0][axis], corners[1][axis]), 0);
        in_view &= *place[axis] < painting->view.area[axis] && fmax(corners[0][axis], corners[1][axis]) >= 0;
    }
    return in_view;
}

/* "cat 0.93" */
static void write_label(const tp_readback *readback, uint32_t index, tp_label *label)
{
    const tp_layer_shape *shapes = readback->painting.tiling.layers.shapes;
    tp_text name = {""};
    char score[32] = "";
    size_t length;
    if (shapes[TP_LABEL_TEXT].rows) {
        const char *text = text_at(readback, TP_LABEL_TEXT, index, &length);
        tp_text_add(&name, "%.*s", (int)TP_MIN(length, sizeof label->text), text);
    } else if (shapes[TP_LABELS].rows) {
        name = tp_describe_value(dtype_of(readback, TP_LABELS), bits_at(readback, TP_LABELS, index), INT32_MAX);
    }
    if (shapes[TP_SCORES].rows) {
        double number = tp_decode(dtype_of(readback, TP_SCORES), bits_at(readback, TP_SCORES, index));
        snprintf(score, sizeof score, "%s%.4g", *name.text ? " " : "", number);
    }
    length = TP_MIN(strlen(name.text), sizeof label->text - 1 - strlen(score));
    memcpy(mempcpy(label->text, name.text, length), score, strlen(score));
}

tp_status tp_canvas_get_label(const tp_canvas *canvas, uint32_t index, tp_label *user_label)
{
    TP_ENTER();
    TP_REQUIRE(canvas);
    TP_REQUIRE_AS(user_label, "label");
    const tp_readback *readback = canvas->current;
    uint64_t count = readback && readback->has_labels
                         ? tp_layer_elements(&readback->painting.tiling.layers.shapes[TP_BOXES]) / 4
                         : 0;
    if (index >= count)
        return tp_fail(TP_ERROR_INVALID, "the label is %u, and there are %" PRIu64, index, count);
    tp_label label = {0};
    if (!place_label(readback, index, &label))
        return tp_explain(TP_EMPTY, "that box is out of view, or was skipped");
    write_label(readback, index, &label);
    return tp_desc_write(user_label, &label, sizeof label, "tp_label");
}

const char *tp_readback_tick(const tp_readback *readback, int axis, int64_t index, size_t *length)
{
    const tp_tiling *tiling = &readback->painting.tiling;
    if (axis >= tiling->ndim || !tiling->tick_lengths[axis] || index < 0 || index >= tiling->shape[axis])
        return NULL;
    return text_at(readback, TP_TICKS, (uint64_t)(tp_tiling_first_tick(tiling, axis) + index), length);
}

tp_status tp_canvas_get_tick(const tp_canvas *canvas, uint32_t axis, int64_t index, tp_label *user_label)
{
    TP_ENTER();
    TP_REQUIRE(canvas);
    TP_REQUIRE_AS(user_label, "label");
    size_t length;
    const char *name =
        canvas->current ? tp_readback_tick(canvas->current, (int)TP_MIN(axis, TP_MAX_AXES), index, &length) : NULL;
    if (!name)
        return tp_explain(TP_EMPTY, "that index of that axis has no name");
    tp_label label = {0};
    memcpy(label.text, name, TP_MIN(length, sizeof label.text - 1));
    return tp_desc_write(user_label, &label, sizeof label, "tp_label");
}
