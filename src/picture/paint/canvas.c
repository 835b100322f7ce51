/* A canvas's life, its painting, and its geometry. */
#include "picture/paint/canvas.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_LOOKS = (TP_LOOK_TILE << 1) - 1,
    MAX_STOPS = 64,
    /* After a setback, the pause is this many times what the attempt took, and twice the last pause. */
    PAUSE_FACTOR = 20,
    MAX_PAUSE_MS = 600000,
};

static const double MAX_COORDINATE = 1e9, MIN_ZOOM = 1e-9;

tp_status tp_canvas_create(tp_painter *painter, tp_canvas **out)
{
    TP_ENTER();
    TP_REQUIRE_OUT(out, "canvas");
    TP_REQUIRE(painter);
    TP_NEW(tp_canvas, canvas);
    *out = canvas;
    canvas->painter = painter;
    canvas->context = tp_context_retain(painter->context);
    return TP_OK;
}

void tp_canvas_destroy(tp_canvas *canvas)
{
    TP_ENTER();
    if (!canvas)
        return;
    tp_gpu *gpu = canvas->context->gpu;
    tp_outgrown_finish(&canvas->outgrown, gpu);
    tp_gpu_buffer_finish(gpu, &canvas->scratch);
    tp_gpu_buffer_finish(gpu, &canvas->choices.buffer);
    tp_gpu_buffer_finish(gpu, &canvas->depth_copy);
    tp_gpu_image_finish(gpu, &canvas->texture);
    for (int i = 0; i < TP_RAW_FORMATS; i++)
        tp_gpu_image_finish(gpu, &canvas->copies[i]);
    for (int i = 0; i < TP_READBACKS; i++)
        tp_gpu_buffer_finish(gpu, &canvas->readbacks[i].buffer);
    tp_shader_text_assign(&canvas->look_shader, NULL);
    tp_context_destroy(canvas->context);
    free(canvas);
}

static bool is_coordinate(double value)
{
    return fabs(value) < MAX_COORDINATE;
}

static tp_status read_look(tp_look *look, const tp_look *theirs)
{
    TP_TRY(tp_desc_read(look, sizeof *look, theirs, "tp_look"));
    if (look->flags & ~(uint32_t)KNOWN_LOOKS)
        return tp_fail(TP_ERROR_INVALID, "tp_look has unknown bits in flags (%#x)", look->flags);
    if ((uint32_t)look->scale > TP_SCALE_LOG)
        return tp_fail(TP_ERROR_INVALID, "the look's scale is %d, which is no tp_scale", (int)look->scale);
    if ((uint32_t)look->aspect > TP_ASPECT_AUTO)
        return tp_fail(TP_ERROR_INVALID, "the look's aspect is %d, which is no tp_aspect", (int)look->aspect);
    if (!tp_colormap_name(look->colormap) || look->channel > 4)
        return tp_fail(TP_ERROR_INVALID, "the look's colour map is %d and its channel %u; those go up to %d and 4",
                       (int)look->colormap, look->channel, TP_COLORMAP_COUNT);
    if (look->flags & TP_LOOK_RANGE && !(isfinite(look->vmin) && isfinite(look->vmax) && look->vmin <= look->vmax))
        return tp_fail(TP_ERROR_INVALID, "the look's range is %g to %g; it must be finite and in order", look->vmin,
                       look->vmax);
    if (!(fabs(look->exposure) <= MAX_STOPS))
        return tp_fail(TP_ERROR_INVALID, "the look's exposure is %g; the limit is %d stops", look->exposure, MAX_STOPS);
    if ((look->zoom != 0 && !(look->zoom >= MIN_ZOOM && is_coordinate(look->zoom))) || !is_coordinate(look->x) ||
        !is_coordinate(look->y))
        return tp_fail(TP_ERROR_INVALID,
                       "the look's zoom is %g at (%g, %g); it must be 0, or positive and within reason", look->zoom,
                       look->x, look->y);
    if (TP_MAX(look->gap, look->headroom) > TP_MAX_GAP || look->stroke_width > TP_MAX_STROKE_WIDTH)
        return tp_fail(TP_ERROR_LIMIT, "the look's gap is %u and its stroke width %u; the limits are %d and %d",
                       TP_MAX(look->gap, look->headroom), look->stroke_width, TP_MAX_GAP, TP_MAX_STROKE_WIDTH);
    return TP_OK;
}

static void show_one_channel(tp_paint_input *input, uint32_t channel)
{
    tp_picture *options = &input->tiling.options;
    channel = options->flags & TP_PICTURE_BGR && input->tiling.channels >= 3 && channel < 3 ? 2 - channel : channel;
    float mean = channel < 3 ? options->mean[channel] : 0, std = channel < 3 ? options->std[channel] : 0;
    input->channel = channel;
    input->tiling.channels = 1;
    for (int c = 0; c < 3; c++) {
        options->mean[c] = mean;
        options->std[c] = std;
    }
}

static void apply_look(tp_paint_input *input, const tp_look *look)
{
    const uint32_t both_bounds = TP_PICTURE_VMIN | TP_PICTURE_VMAX;
    tp_picture *options = &input->tiling.options;
    tp_layer_shape *shapes = input->tiling.layers.shapes;
    input->statistics = true;
    input->exposure = (float)look->exposure;
    if (look->flags & TP_LOOK_COLORMAP) {
        options->colormap = look->colormap;
        options->flags &= ~(uint32_t)TP_PICTURE_REVERSED;
        shapes[TP_COLORS] = (tp_layer_shape){0};
    }
    if (look->channel && look->channel <= input->tiling.channels && input->tiling.channels > 1)
        show_one_channel(input, look->channel - 1);
    if (look->flags & (TP_LOOK_PER_TILE | TP_LOOK_SCALE)) {
        options->flags = (options->flags & ~both_bounds) | (look->flags & TP_LOOK_PER_TILE ? TP_PICTURE_PER_TILE : 0);
        options->vmin = options->vmax = 0;
    }
    options->scale = look->flags & TP_LOOK_SCALE ? look->scale : options->scale;
    if (look->flags & TP_LOOK_RANGE) {
        options->flags |= both_bounds;
        options->vmin = look->vmin;
        options->vmax = look->vmax;
    }
    for (tp_layer layer = TP_BOXES; layer <= TP_OVERLAY && look->flags & TP_LOOK_NO_LAYERS; layer++)
        shapes[layer] = (tp_layer_shape){0};
}

static tp_view view_of(const tp_look *look, const tp_tiling *tiling, tp_size area)
{
    tp_tiling looked_at = *tiling;
    looked_at.options.aspect = look->aspect ? look->aspect : tiling->options.aspect;
    tp_view view = tp_view_fit(&looked_at, area, look->gap, look->headroom);
    if (look->zoom > 0) {
        tp_view_set_zoom(&view, look->zoom);
        view.corner[0] = look->x;
        view.corner[1] = look->y;
    }
    view.seam_width = look->seam_width;
    view.stroke_width = look->stroke_width;
    view.flags = (look->flags & TP_LOOK_BACKDROP ? TP_PAINT_BACKDROP : 0) |
                 (look->flags & TP_LOOK_SWAP_RED_BLUE ? TP_PAINT_SWAP_RED_BLUE : 0);
    return view;
}

/* A text that does not compile gives way to the last one that did. */
static tp_status choose_shader(tp_canvas *self, tp_painting *painting, const tp_look *look, tp_shader_text *text)
{
    TP_TRY(tp_shader_text_choose(&self->look_shader, look->shader, NULL));
    text = self->look_shader ? self->look_shader : text;
    self->good_shader = text ? self->good_shader : 0;
    if (!text || painting->input.tiling.channels != painting->tiling.channels)
        return TP_OK;
    tp_view_shader *shader;
    TP_TRY(tp_painter_compile(self->painter, text, &shader));
    memcpy(painting->shader_error, shader->error, sizeof shader->error);
    self->good_shader = shader->code ? shader->hash : self->good_shader;
    painting->input.shader = tp_painter_find_shader(self->painter, self->good_shader);
    return TP_OK;
}

/* Completes a painting that has its source, and allocates all that recording it needs. */
static tp_status prepare(tp_canvas *self, tp_painting *painting, tp_shader_text *shader, const tp_look *look,
                         tp_paint_target *target, tp_readback **readback)
{
    VkExtent2D extent = target->area.extent;
    bool held_last = self->holds_last;
    self->holds_last = false;
    if (!target->image && !target->view && extent.width && extent.height) {
        TP_TRY(tp_outgrown_reserve_image(
            &self->outgrown, self->context->gpu, &self->texture, VK_FORMAT_R8G8B8A8_UNORM,
            VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT, extent));
        *target = (tp_paint_target){.view = self->texture.view, .area.extent = extent};
    }
    TP_TRY(tp_paint_target_check(target));
    painting->input.scratch = &self->scratch;
    painting->input.choices = &self->choices;
    if (look->flags & TP_LOOK_TILE)
        tp_tiling_show_tile(&painting->tiling, look->tile);
    else if (look->flags & TP_LOOK_INDEX)
        tp_tiling_show_slice(&painting->tiling, look->index);
    painting->input.tiling.shown = painting->tiling.shown;
    apply_look(&painting->input, look);
    painting->view = view_of(look, &painting->tiling, (tp_size){extent.width, extent.height});
    painting->reads_visible = look->flags & TP_LOOK_READ_VISIBLE;
    bool has_cursor = look->flags & TP_LOOK_READ_CURSOR && look->cursor_x >= 0 && look->cursor_x < extent.width &&
                      look->cursor_y >= 0 && look->cursor_y < extent.height;
    painting->cursor = has_cursor ? tp_view_locate(&painting->view, &painting->tiling, look->cursor_x, look->cursor_y)
                                  : (tp_position){-1};
    TP_TRY(choose_shader(self, painting, look, shader));
    TP_TRY(tp_painter_reserve(self->painter, &painting->input, target, painting->view));
    TP_TRY(tp_canvas_reserve_readback(self, painting, readback));
    self->holds_last = held_last;
    return TP_OK;
}

static bool same_measures(const tp_paint_input *one, const tp_paint_input *other)
{
    struct tp_paint_params params[2];
    tp_paint_params_init(&params[0], one);
    tp_paint_params_init(&params[1], other);
    struct tp_paint_rules rules[] = {tp_paint_rules_of(one), tp_paint_rules_of(other)};
    return memcmp((char *)&params[0], (char *)&params[1], sizeof *params) == 0 &&
           memcmp((char *)&rules[0], (char *)&rules[1], sizeof *rules) == 0 &&
           one->tiling.options.colormap == other->tiling.options.colormap;
}

static bool same_view(const tp_painting *one, const tp_painting *other)
{
    const size_t unpadded = offsetof(tp_view, stretched) + sizeof one->view.stretched;
    return memcmp((const char *)&one->view, (const char *)&other->view, unpadded) == 0 &&
           memcmp(&one->tiling.shown, &other->tiling.shown, sizeof(tp_slice)) == 0;
}

static uint64_t shader_hash(const tp_painting *painting)
{
    return painting->input.shader ? painting->input.shader->hash : 0;
}

static tp_status record(tp_canvas *self, tp_commands to, const tp_readback *readback, const tp_paint_target *target,
                        uint32_t flags)
{
    VkCommandBuffer cmd = to.cmd;
    tp_gpu *gpu = self->context->gpu;
    const tp_painting *painting = &readback->painting;
    uint64_t shader = shader_hash(painting);
    bool settles = painting->input.now >= tp_choices_lapse_at(&self->choices) && tp_canvas_is_held(self);
    bool measures = !(flags & TP_SOURCE_UNCHANGED) || !self->holds_last || settles ||
                    !same_measures(&painting->input, &self->last.input);
    bool draws = measures || shader != self->last_shader || !same_view(painting, &self->last);
    bool own_texture = target->view && target->view == self->texture.view;
    if (draws && own_texture)
        tp_cmd_layout(gpu, cmd, self->texture.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    self->holds_last = false;
    if (draws)
        TP_TRY(tp_painter_record(to, &painting->input, target, painting->view, measures));
    tp_readback_cmd_copy(readback, self->painter, cmd);
    if (draws && own_texture)
        tp_cmd_layout(gpu, cmd, self->texture.handle, VK_IMAGE_LAYOUT_GENERAL,
                      VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    tp_readback_cmd_end(readback, gpu, cmd);
    self->painted = self->holds_last = true;
    self->last = *painting;
    self->last_shader = shader;
    return TP_OK;
}

static tp_painting painting_of(tp_canvas *self, const tp_storage *storage, const tp_tiling *tiling)
{
    return (tp_painting){storage->image->vk.handle, *tiling, tp_paint_input_of(self->painter, storage->image, tiling)};
}

static double estimate(const tp_canvas *self, const tp_painting *painting)
{
    return tp_paint_estimate(self->context->gpu, &painting->input, painting->view);
}

/* Another shader, or under half of the work, is tried at once. */
static bool is_like_setback(const tp_canvas *self, const tp_painting *painting)
{
    const tp_setback *setback = &self->setback;
    return setback->pause_ns && setback->shader == shader_hash(painting) &&
           estimate(self, painting) > setback->steps / 2;
}

static void note_setback(tp_canvas *self, const tp_painting *painting, uint64_t took_ns)
{
    tp_setback *setback = &self->setback;
    uint64_t pause_ns = TP_MAX(PAUSE_FACTOR * took_ns, is_like_setback(self, painting) ? 2 * setback->pause_ns : 1);
    pause_ns = TP_MIN(pause_ns, (uint64_t)MAX_PAUSE_MS * TP_NS_PER_MS);
    *setback = (tp_setback){tp_now() + pause_ns, pause_ns, shader_hash(painting), estimate(self, painting)};
    snprintf(setback->cause, sizeof setback->cause, "%s", tp_last_error());
}

tp_status tp_canvas_cmd_paint_frame(tp_canvas *self, tp_pacer *pacer, const tp_channel_frame *frame, uint32_t flags,
                                    uint64_t now, const tp_look *look, const tp_paint_target *given)
{
    tp_painting painting = painting_of(self, frame->storage, &frame->tiling);
    painting.input.now = now;
    tp_paint_target target = *given;
    tp_readback *readback;
    TP_TRY(prepare(self, &painting, frame->storage->shader, look, &target, &readback));
    if (is_like_setback(self, &painting) && tp_now() < self->setback.until)
        return tp_fail(TP_ERROR_LIMIT, "%s", self->setback.cause);
    tp_status status =
        record(self, (tp_commands){self->painter, pacer->recorder->cmd, pacer}, readback, &target, flags);
    if (pacer->gave_up)
        note_setback(self, &painting, pacer->waited_ns);
    else
        self->setback.pause_ns = 0;
    return status;
}

static tp_status read_source(tp_canvas *self, tp_canvas_source *source, const tp_canvas_source *theirs,
                             tp_painting *painting, tp_shader_text **shader)
{
    TP_TRY(tp_desc_read(source, sizeof *source, theirs, "tp_canvas_source"));
    if (source->flags & ~(uint32_t)TP_SOURCE_UNCHANGED)
        return tp_fail(TP_ERROR_INVALID, "tp_canvas_source.flags is %#x, which has unknown bits", source->flags);
    if (!source->frame == !source->image)
        return tp_fail(TP_ERROR_INVALID, "tp_canvas_source needs either a frame or an image");
    if (source->image)
        return tp_canvas_reserve_copy(self, source, painting);
    const tp_ring_picture *picture;
    TP_TRY(tp_painter_find_picture(self->painter, source->frame, &picture));
    *painting = painting_of(self, picture->storage, &picture->tiling);
    *shader = picture->storage->shader;
    return TP_OK;
}

tp_status tp_canvas_cmd_paint(tp_canvas *canvas, VkCommandBuffer cmd, const tp_canvas_source *user_source,
                              const tp_look *user_look, const tp_paint_target *user_target)
{
    TP_ENTER();
    TP_REQUIRE(canvas);
    TP_REQUIRE(cmd);
    tp_canvas_source source;
    tp_look look;
    tp_paint_target target;
    tp_painting painting = {0};
    tp_shader_text *shader = NULL;
    tp_readback *readback;
    TP_TRY(read_look(&look, user_look));
    TP_TRY(tp_desc_read(&target, sizeof target, user_target, "tp_paint_target"));
    TP_TRY(read_source(canvas, &source, user_source, &painting, &shader));
    TP_TRY(prepare(canvas, &painting, shader, &look, &target, &readback));
    if (source.image &&
        !(source.flags & TP_SOURCE_UNCHANGED && canvas->painted && canvas->last.image == painting.image))
        tp_canvas_cmd_copy(canvas, cmd, &source, &painting);
    return record(canvas, (tp_commands){canvas->painter, cmd}, readback, &target, source.flags);
}

VkImageView tp_canvas_texture(const tp_canvas *canvas, float *u, float *v)
{
    if (!canvas || !canvas->painted || !canvas->texture.view)
        return VK_NULL_HANDLE;
    if (u)
        *u = (float)canvas->last.view.area[0] / (float)canvas->texture.size.width;
    if (v)
        *v = (float)canvas->last.view.area[1] / (float)canvas->texture.size.height;
    return canvas->texture.view;
}

static const char UNPAINTED[] = "the canvas has not been painted yet";

tp_status tp_canvas_locate(const tp_canvas *canvas, double pixel_x, double pixel_y, tp_position *position)
{
    TP_ENTER();
    TP_REQUIRE(canvas);
    TP_REQUIRE(position);
    *position = canvas->painted ? tp_view_locate(&canvas->last.view, &canvas->last.tiling, pixel_x, pixel_y)
                                : (tp_position){-1};
    return tp_explain(position->tile < 0 ? TP_EMPTY : TP_OK,
                      canvas->painted ? "the pixel is off the picture" : UNPAINTED);
}

tp_status tp_canvas_project(const tp_canvas *canvas, const tp_position *position, double *pixel_x, double *pixel_y)
{
    TP_ENTER();
    TP_REQUIRE(canvas);
    TP_REQUIRE(position);
    TP_REQUIRE(pixel_x);
    TP_REQUIRE(pixel_y);
    if (!canvas->painted)
        return tp_explain(TP_EMPTY, UNPAINTED);
    if (position->tile < 0 || position->tile >= canvas->last.tiling.tiles)
        return tp_fail(TP_ERROR_INVALID, "the tile is %" PRId64 ", and the picture has %u", position->tile,
                       canvas->last.tiling.tiles);
    double pixel[2];
    if (!tp_view_project(&canvas->last.view, &canvas->last.tiling, *position, pixel))
        return tp_explain(TP_EMPTY, "that tile is not on show");
    *pixel_x = pixel[0];
    *pixel_y = pixel[1];
    return TP_OK;
}

/* The corner of `to` along one axis, once the pixel's spot in `from` has kept its place and then moved. */
static double moved_corner(const tp_view *from, const tp_view *to, int axis, double pixel, double move)
{
    double half = to->area[axis] / 2.0;
    double centre = from->corner[axis] + pixel / from->zoom[axis] + (half - pixel - move) / to->zoom[axis];
    return tp_view_limit_centre(to, axis, centre) - half / to->zoom[axis];
}

tp_status tp_canvas_navigate(const tp_canvas *canvas, tp_look *user_look, double pixel_x, double pixel_y, double factor,
                             double right, double down)
{
    TP_ENTER();
    TP_REQUIRE(canvas);
    TP_REQUIRE_AS(user_look, "look");
    tp_look look;
    TP_TRY(read_look(&look, user_look));
    if (!(factor > 0) || !is_coordinate(pixel_x) || !is_coordinate(pixel_y) || !is_coordinate(right) ||
        !is_coordinate(down))
        return tp_fail(TP_ERROR_INVALID, "the factor must be positive, and the pixels finite");
    if (!canvas->painted)
        return tp_explain(TP_EMPTY, UNPAINTED);
    const uint32_t *area = canvas->last.view.area;
    tp_view from = view_of(&look, &canvas->last.tiling, (tp_size){area[0], area[1]}), to = from;
    tp_view_set_zoom(&to, look.zoom = tp_view_limit_zoom(&from, tp_view_zoom(&from) * factor));
    look.x = moved_corner(&from, &to, 0, pixel_x, right);
    look.y = moved_corner(&from, &to, 1, pixel_y, down);
    return tp_desc_write(user_look, &look, sizeof look, "tp_look");
}
