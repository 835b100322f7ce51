/* From a caller's tensor and options to the copies that put it in a frame, and back. */
#include "picture/tiling/tiling.h"

#include "backend.h"
#include "texel.h"

#include <math.h>

static void plan_copy(tp_plan *plan, const tp_tiling *tiling, const tp_tensor *tensor, bool to_image)
{
    tp_plan_init(plan, tensor, tiling->axes, tiling->options.flags & TP_PICTURE_ORIGIN_LOWER);
    tp_plan_set_texels(plan, tiling->dtype, tp_tiling_format(tiling)->channels);
    plan->to_image = to_image;
    plan->columns = tiling->columns;
    plan->rows = tiling->rows;
    plan->row_step = (int32_t)tiling->tile_height;
}

void tp_tiling_restore(const tp_tiling *tiling, char *texels, char *elements)
{
    tp_tensor tensor = tp_tensor_cpu(elements, tiling->dtype, tiling->ndim, tiling->shape);
    tp_backend_image image = {.row_pitch = tp_tiling_row_pitch(tiling), .texels = texels};
    if (tiling->packed) {
        tensor = tp_tiling_order(tiling, &tensor);
        tp_layers_read_back(&tiling->layers, TP_VALUES, texels, image.row_pitch, &tensor);
        return;
    }
    tp_plan plan;
    plan_copy(&plan, tiling, &tensor, false);
    tp_host_backend()->copy(tp_host_backend(), &plan, &image, NULL);
}

void tp_line_point(const tp_tiling *tiling, const char *texels, int64_t index, double point[2])
{
    const tp_layers *layers = &tiling->layers;
    uint32_t size = (uint32_t)tp_dtype_size(tiling->dtype);
    point[0] = (double)index;
    if (layers->shapes[TP_STEPS].rows)
        memcpy(point, texels + layers->offsets[TP_STEPS] + index * (int64_t)sizeof *point, sizeof *point);
    point[0] = isfinite(point[0]) ? point[0] : tiling->steps[0]; /* it may be a peer's */
    point[1] = tp_number_load(tiling->dtype, texels + layers->offsets[TP_VALUES] + index * size, size);
}

/* The layers' inputs have been read. `values` is the tensor in their order. */
static tp_status plan_upload(tp_upload *upload, tp_layer_shape shapes[TP_LAYER_COUNT], tp_tensor values)
{
    tp_tiling *tiling = &upload->tiling;
    TP_TRY(tp_tiling_add_layers(tiling, shapes));
    if (tiling->packed)
        upload->layers.tensors[TP_VALUES] = values;
    if ((upload->has_plan = !tiling->packed && !tiling->surface))
        plan_copy(&upload->plan, tiling, upload->tensor, true);
    if (values.device == TP_DEVICE_CUDA)
        tiling->staged_bytes = tp_layers_host_bytes(&tiling->layers, &upload->layers);
    return TP_OK;
}

static tp_status init_picture(tp_upload *upload, const tp_picture *options, bool surface)
{
    tp_tiling *tiling = &upload->tiling;
    tp_layer_shape shapes[TP_LAYER_COUNT] = {0};
    upload->shader = options->shader;
    upload->shader_path = options->shader_path;
    TP_TRY(tp_tiling_apply_rules(tiling, upload->tensor, options));
    tiling->surface = surface;
    TP_TRY(tp_layer_inputs_read(&upload->layers, shapes, options, tiling, upload->tensor->device));
    return plan_upload(upload, shapes, tp_tiling_order(tiling, upload->tensor));
}

tp_status tp_upload_init(tp_upload *upload, const tp_tensor *tensor, const tp_picture *picture)
{
    tp_picture options;
    *upload = (tp_upload){tensor};
    TP_TRY(tp_tensor_check(tensor, &upload->span));
    TP_TRY(tp_desc_read(&options, sizeof options, picture, "tp_picture"));
    return init_picture(upload, &options, false);
}

/* Takes the steps out of a line of pairs. Their ends are found now, since a viewer needs those before it has the frame.
 */
static tp_status split_pairs(tp_upload *upload, tp_tensor *line)
{
    TP_TRY(tp_host_backend()->check_memory(tp_host_backend(), upload->span));
    line->ndim = 1;
    upload->layers.tensors[TP_STEPS] = *line;
    upload->layers.spans[TP_STEPS] = upload->span;
    TP_TRY(tp_tiling_init_line(&upload->tiling, line));
    double *ends = upload->tiling.steps, step;
    for (int64_t i = 0; i < line->shape[0]; i++) {
        memcpy(&step, (const char *)line->data + i * line->strides[0] * (int64_t)sizeof step, sizeof step);
        if (!isfinite(step))
            return tp_fail(TP_ERROR_INVALID, "the step of point %" PRId64 " is not finite", i);
        ends[0] = i ? fmin(ends[0], step) : step;
        ends[1] = i ? fmax(ends[1], step) : step;
    }
    line->data = (char *)line->data + line->strides[1] * (int64_t)sizeof step;
    return TP_OK;
}

tp_status tp_upload_init_line(tp_upload *upload, const tp_tensor *tensor, const double *step)
{
    tp_layer_shape shapes[TP_LAYER_COUNT] = {0};
    *upload = (tp_upload){tensor};
    TP_TRY(tp_tensor_check(tensor, &upload->span));
    tp_tensor values = *tensor, fixed = tp_tensor_cpu(step, TP_F64, 0, NULL);
    bool has_pairs = values.ndim == 2 && values.shape[0] > 1 && values.shape[1] == 2 && values.dtype == TP_F64 &&
                     values.device == TP_DEVICE_CPU;
    TP_TRY(has_pairs ? split_pairs(upload, &values) : tp_tiling_init_line(&upload->tiling, tensor));
    TP_TRY(tp_upload_set_step(upload, step ? &fixed : NULL));
    if (has_pairs)
        shapes[TP_STEPS] = tp_tiling_values_shape(&upload->tiling, TP_F64);
    return plan_upload(upload, shapes, values);
}

tp_status tp_upload_init_for_surface(tp_upload *upload, const tp_tensor *shape, const tp_picture *picture)
{
    tp_picture options;
    TP_TRY(tp_tensor_check_shape(shape));
    TP_TRY(tp_tensor_check_device(shape));
    TP_TRY(tp_desc_read(&options, sizeof options, picture, "tp_picture"));
    if ((shape->ndim != 2 && (shape->ndim != 3 || shape->shape[2] != 4)) || tp_dtype_size(shape->dtype) > 4)
        return tp_fail(TP_ERROR_INVALID,
                       "a surface is [height, width] or [height, width, 4], of a type up to 32 bits; "
                       "this is %s of %s",
                       tp_shape_format(shape).text, tp_dtype_name(shape->dtype));
    if (options.layout || options.axes || options.flags & TP_PICTURE_ORIGIN_LOWER)
        return tp_fail(TP_ERROR_INVALID, "a surface has no layout, axes or origin to choose: its row 0 is at the top");
    options.layout = shape->ndim == 2 ? TP_LAYOUT_HW : TP_LAYOUT_HWC;
    *upload = (tp_upload){shape};
    return init_picture(upload, &options, true);
}

tp_status tp_upload_set_step(tp_upload *upload, const tp_tensor *step)
{
    if (!step)
        return TP_OK;
    tp_status status = tp_tensor_check(step, &upload->step_span);
    if (status == TP_OK && step->device == TP_DEVICE_CPU)
        status = tp_host_backend()->check_memory(tp_host_backend(), upload->step_span);
    if (status != TP_OK)
        return tp_fail(status, "step: %s", tp_last_error());
    if (tp_axes_batch(step, (tp_axes){-1, -1, -1}) != 1)
        return tp_fail(TP_ERROR_INVALID, "step is %s; it must have one element", tp_shape_format(step).text);
    if (upload->tiling.options.flags & TP_PICTURE_STEP)
        return tp_fail(TP_ERROR_INVALID, "step is given both as a tensor and in the picture");
    if (step->device == TP_DEVICE_CPU) {
        tp_picture *options = &upload->tiling.options;
        options->flags |= TP_PICTURE_STEP;
        options->step = tp_number_load(step->dtype, step->data, (uint32_t)tp_dtype_size(step->dtype));
        return isfinite(options->step) ? TP_OK : tp_fail(TP_ERROR_INVALID, "step is not finite");
    }
    if (upload->tensor->device != TP_DEVICE_CUDA)
        return tp_fail(TP_ERROR_DEVICE, "step is on CUDA, and the tensor on the CPU");
    upload->step = step;
    return TP_OK;
}
