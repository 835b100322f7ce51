/* Every call that this viewer makes to tensorpane, once ../common/host.c has lent it the device. */
#include "panes.h"

#include "kernels.h"

enum { POND_WIDTH = 127, POND_HEIGHT = 95, CLOTH_WIDTH = 101, CLOTH_HEIGHT = 75 };

static void pane_init(pane *self, tp_context *context, tp_painter *painter)
{
    self->look = (tp_look){sizeof self->look, TP_LOOK_COLORMAP, TP_COLORMAP_VIRIDIS, .stroke_width = 2};
    self->info = (tp_canvas_info){sizeof self->info};
    CHECK(tp_ring_create(context, NULL, &self->ring));
    CHECK(tp_canvas_create(painter, &self->canvas));
}

void panes_init(panes *self, host *vk)
{
    *self = (panes){vk};
    CHECK(tp_painter_create(vk->context, &self->painter));
    pane_init(&self->ripples, vk->context, self->painter);
    pane_init(&self->plaid, vk->context, self->painter);

    void *memory = compute_alloc(vk->tensors, sizeof(float) * POND_WIDTH * POND_HEIGHT);
    self->heights = (vk->tensors == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        memory, TP_F32, 2, (int64_t[]){POND_HEIGHT, POND_WIDTH});
    tp_image_desc image = {sizeof image, VK_FORMAT_R8G8B8A8_UNORM, CLOTH_WIDTH, CLOTH_HEIGHT};
    CHECK(tp_ring_add_image(self->plaid.ring, &image));
    self->plaid.paints_image = true;
}

void panes_finish(panes *self)
{
    tp_ring_destroy(self->ripples.ring);
    tp_ring_destroy(self->plaid.ring);
    tp_canvas_destroy(self->ripples.canvas);
    tp_canvas_destroy(self->plaid.canvas);
    tp_painter_destroy(self->painter);
    compute_free(self->vk->tensors, self->heights.data);
}

void panes_step(panes *self, int step)
{
    /* Any tensor can be shown as a picture, with its layers. */
    float corners[2][4] = {{23, 18, 47, 42}, {74, 49, 106, 81}};
    tp_tensor boxes = tp_tensor_cpu(corners, TP_F32, 2, (int64_t[]){2, 4});
    tp_picture picture = {sizeof picture, .boxes = &boxes, .label_texts = (const char *[]){"pebble", "stone", NULL}};
    ripple(self->vk->tensors, (pond){self->heights.data, POND_WIDTH, step}, POND_WIDTH * POND_HEIGHT);
    CHECK(tp_ring_show(self->ripples.ring, &self->heights, &picture, NULL));

    /* Or a kernel can write straight into a shared image. */
    tp_frame *frame;
    CHECK(tp_ring_begin_write(self->plaid.ring, NULL, &frame));
    cloth plaid = {compute_image_of(tp_frame_image(frame, 0)), CLOTH_WIDTH, step};
    weave(self->vk->tensors, plaid, CLOTH_WIDTH * CLOTH_HEIGHT);
    CHECK(tp_frame_end(frame));
}

void pane_paint(pane *self, host *vk, VkExtent2D size)
{
    tp_frame *frame;
    CHECK(tp_ring_vk_begin_read(self->ring, &frame));
    tp_canvas_source source = {sizeof source};
    if (self->paints_image)
        source.image = tp_frame_image(frame, 0);
    else
        source.frame = frame;
    tp_paint_target own_texture = {sizeof own_texture, .area.extent = size};
    host_batch batch = host_begin(vk, &vk->graphics, frame); /* acquires the frame */
    CHECK(tp_canvas_cmd_paint(self->canvas, batch.cmd, &source, &self->look, &own_texture));
    host_submit(&batch); /* releases it */
    self->texture = tp_canvas_texture(self->canvas, &self->u, &self->v);

    /* Until the GPU has finished a painting this is TP_EMPTY, with zeros and empty strings. */
    host_check(tp_canvas_get_info(self->canvas, &self->info) >= TP_OK, "tp_canvas_get_info", tp_last_error);
    self->label_count = 0;
    for (uint32_t i = 0; i < self->info.label_count && self->label_count < PANE_MOST_LABELS; i++) {
        tp_label label = {sizeof label};
        if (tp_canvas_get_label(self->canvas, i, &label) == TP_OK)
            self->labels[self->label_count++] = label;
    }
}

void pane_navigate(pane *self, double factor, double right, double down)
{
    tp_look *look = &self->look;
    tp_status status = tp_canvas_navigate(self->canvas, look, look->cursor_x, look->cursor_y, factor, right, down);
    host_check(status >= TP_OK, "tp_canvas_navigate", tp_last_error);
}

const char *pane_colormap_name(int index)
{
    return tp_colormap_name((tp_colormap)index);
}
