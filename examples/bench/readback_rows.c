/* Tiled cameras into an [N, 3, H, W] tensor of f32. */
#include "bench.h"
#include "scene.h"

float cameras_time(int frame)
{
    return 0.05f * (float)((frame + 1) % ROUND_FRAMES);
}

/* Two APIs may put an edge a pixel apart. The batch is cleared afterwards, so no row can pass on another's work. */
bool cameras_match(const bench *b, const cameras *all)
{
    size_t width = all->tile.width, height = all->tile.height, count = (size_t)all->count * 3 * height * width,
           wrong = 0;
    size_t columns = all->atlas.width / width;
    float *values = compute_alloc(TP_DEVICE_CPU, count * sizeof(float));
    compute_copy(b->device, values, all->batch.data, count * sizeof(float));
    for (size_t i = 0; i < count; i++) {
        size_t camera = i / (3 * height * width), x = camera % columns * width + i % width,
               y = camera / columns * height + i / width % height;
        wrong += !(fabsf(255 * values[i] -
                         (float)all->expected[4 * (y * all->atlas.width + x) + i / (height * width) % 3]) < 1.5f);
        values[i] = 0;
    }
    compute_copy(b->device, all->batch.data, values, count * sizeof(float));
    compute_free(TP_DEVICE_CPU, values);
    return wrong < count / 200;
}

typedef struct vk_readback {
    way way;
    bench *b;
    const cameras *all;
    const scene *world;
    tp_ring *ring;
    VkFramebuffer framebuffers[TP_MAX_DEPTH];
} vk_readback;

static void run(way *subject, int first_frame)
{
    vk_readback *self = (vk_readback *)subject;
    bench *b = self->b;
    tp_frame *frame;
    CHECK(tp_ring_vk_begin_write(self->ring, &frame));
    host_batch batch = host_begin(&b->vk, &b->vk.graphics, frame);
    scene_draw(self->world, batch.cmd, self->framebuffers[tp_frame_slot(frame)], cameras_time(first_frame));
    host_submit(&batch);
    CHECK(tp_ring_begin_read(self->ring, b->stream, &frame));
    CHECK(tp_image_read(tp_frame_image(frame, 0), &self->all->batch, NULL, b->stream));
    CHECK(tp_frame_end(frame));
}

static void drain(way *subject)
{
    device_sync(((vk_readback *)subject)->b);
}

static bool check(way *subject, int last_frame)
{
    return cameras_match(((vk_readback *)subject)->b, ((vk_readback *)subject)->all);
}

static void destroy(way *subject)
{
    tp_ring_destroy(((vk_readback *)subject)->ring);
}

static void run_ring(bench *b, const char *name, const cameras *all, const scene *world, uint32_t depth)
{
    row result;
    if (!report_begin(b, &result, name, all->atlas))
        return;
    vk_readback self = {{1, run, drain, check, destroy}, b, all, world};
    tp_image_desc atlas = {sizeof atlas, TP_FORMAT_RGBA8, all->atlas.width, all->atlas.height,
                           .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    CHECK(tp_ring_create(b->vk.context,
                         &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_EVERY, TP_RING_FROM_VULKAN, depth}, &self.ring));
    CHECK(tp_ring_add_image(self.ring, &atlas));
    for (uint32_t slot = 0; slot < depth; slot++) {
        VkImageView views[] = {tp_image_vk_view(tp_ring_image(self.ring, slot, 0)), world->depth.view};
        self.framebuffers[slot] = host_create_framebuffer(&b->vk, &world->pipeline, views, all->atlas);
    }
    measure(b, &result, &self.way);
}

typedef struct queue_readback {
    way way;
    bench *b;
    cameras all; /* its batch lies in the buffer */
    const scene *world;
    tp_buffer *buffer;
    tp_image *atlas;
    VkFramebuffer framebuffer;
} queue_readback;

static void run_in_queue(way *subject, int first_frame)
{
    queue_readback *self = (queue_readback *)subject;
    host_batch batch = host_begin(&self->b->vk, &self->b->vk.graphics, NULL);
    /* The render pass has a barrier on all commands at each end. */
    scene_draw(self->world, batch.cmd, self->framebuffer, cameras_time(first_frame));
    CHECK(tp_image_cmd_read(self->atlas, batch.cmd, self->buffer, &self->all.batch, NULL));
    host_submit(&batch);
}

static void drain_queue(way *subject)
{
    host *vk = &((queue_readback *)subject)->b->vk;
    queue_drain(vk, &vk->graphics);
}

static bool check_buffer(way *subject, int last_frame)
{
    queue_readback *self = (queue_readback *)subject;
    host *vk = &self->b->vk;
    host_batch batch = host_begin(vk, &vk->graphics, NULL);
    CHECK(tp_buffer_cmd_release(self->buffer, batch.cmd, vk->graphics.family, NULL));
    host_submit(&batch);
    host_wait(vk, &batch);
    return cameras_match(self->b, &self->all);
}

static void destroy_objects(way *subject)
{
    tp_image_destroy(((queue_readback *)subject)->atlas);
    tp_buffer_destroy(((queue_readback *)subject)->buffer);
}

static void run_queue(bench *b, const cameras *all, const scene *world)
{
    host *vk = &b->vk;
    row result;
    if (!vk->can_launch || !report_begin(b, &result, "readback/vk-queue", all->atlas))
        return;
    queue_readback self = {{1, run_in_queue, drain_queue, check_buffer, destroy_objects}, b, *all, world};
    tp_image_desc atlas = {sizeof atlas, TP_FORMAT_RGBA8, all->atlas.width, all->atlas.height,
                           .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_STORAGE_BIT};
    self.buffer = queue_buffer(b, &vk->graphics, 3 * sizeof(float) * atlas.width * atlas.height);
    CHECK(tp_buffer_tensor(self.buffer, TP_F32, 4, all->batch.shape, &self.all.batch));
    CHECK(tp_image_create(vk->context, &atlas, &self.atlas));
    self.framebuffer = host_create_framebuffer(
        vk, &world->pipeline, (VkImageView[]){tp_image_vk_view(self.atlas), world->depth.view}, all->atlas);
    host_batch batch = host_begin(vk, &vk->graphics, NULL);
    CHECK(tp_image_cmd_acquire(self.atlas, batch.cmd, vk->graphics.family, NULL));
    host_submit(&batch);
    measure(b, &result, &self.way);
}

static const uint8_t *draw_expected(host *vk, const scene *world)
{
    host_image atlas =
        host_create_image(vk, VK_FORMAT_R8G8B8A8_UNORM, world->atlas, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    host_buffer pixels = host_create_buffer(vk, (VkDeviceSize)4 * world->atlas.width * world->atlas.height, 0);
    host_batch batch = host_begin(vk, &vk->graphics, NULL);
    scene_draw(
        world, batch.cmd,
        host_create_framebuffer(vk, &world->pipeline, (VkImageView[]){atlas.view, world->depth.view}, world->atlas), 0);
    host_copy_out(batch.cmd, atlas.handle, world->atlas, pixels.handle);
    host_submit(&batch);
    host_wait(vk, &batch);
    return pixels.mapped;
}

void run_readback_rows(bench *b, VkExtent2D atlas, uint32_t columns)
{
    uint32_t first_object = b->vk.object_count;
    cameras all = {columns * columns, {atlas.width / columns, atlas.height / columns}, atlas};
    all.batch = (b->device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        b->scratch, TP_F32, 4, (int64_t[]){all.count, 3, all.tile.height, all.tile.width});
    scene world;
    scene_init(&world, &b->vk, all.count, all.tile, VK_FORMAT_R8G8B8A8_UNORM, false);
    all.expected = draw_expected(&b->vk, &world);

    row result;
    if (b->has_gl && report_begin(b, &result, "readback/gl-copy-sync", atlas))
        measure(b, &result, gl_readback(b, &all, GL_PATH_COPY_SYNC, 1));
    if (b->has_gl && report_begin(b, &result, "readback/gl-surface", atlas))
        measure(b, &result, gl_readback(b, &all, GL_PATH_SURFACE, 1));
    if (b->has_gl && report_begin(b, &result, "readback/gl-batch-3", atlas))
        measure(b, &result, gl_readback(b, &all, GL_PATH_SURFACE, 3));
    run_ring(b, "readback/vk-ring-1", &all, &world, 1);
    run_ring(b, "readback/vk-ring-3", &all, &world, 3);
    run_ring(b, "readback/vk-ring-8", &all, &world, 8);
    run_queue(b, &all, &world);
    host_destroy_from(&b->vk, first_object);
}
