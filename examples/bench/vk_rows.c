/* A frame through tensorpane: convert into a ring, then draw or copy it in Vulkan. */
#include "bench.h"

static const uint32_t compute_code[] = {
#include "draw.comp.inc"
};
static const uint32_t vertex_code[] = {
#include "draw.vert.inc"
};
static const uint32_t fragment_code[] = {
#include "draw.frag.inc"
};

typedef struct vk_way {
    way way;
    bench *b;
    VkExtent2D size;
    vk_plan plan;
    uint32_t first_object;
    host_queue *queue;
    tp_ring *ring;
    host_pipeline pipeline;
    VkFramebuffer framebuffer;
    VkSampler sampler;
    host_image target;
    VkCommandBuffer recorded[TP_MAX_DEPTH];
} vk_way;

static size_t frame_bytes(const vk_way *self)
{
    return (size_t)4 * self->size.width * self->size.height;
}

static void record_draw(vk_way *self, VkCommandBuffer cmd, const tp_frame *frame, uint32_t index)
{
    host *vk = &self->b->vk;
    const tp_image *image = tp_frame_image(frame, index);
    const VkImageSubresourceLayers colour = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    if (self->plan.draw == DRAW_COPY) {
        VkImageCopy region = {colour, {0}, colour, {0}, {self->size.width, self->size.height, 1}};
        vkCmdCopyImage(cmd, tp_image_vk(image), VK_IMAGE_LAYOUT_GENERAL, self->target.handle, VK_IMAGE_LAYOUT_GENERAL,
                       1, &region);
    } else if (self->plan.draw == DRAW_FRAGMENT) {
        host_begin_pass(cmd, &self->pipeline, self->framebuffer, self->size);
        host_bind(vk, cmd, &self->pipeline, tp_image_vk_view(image), self->sampler);
        vkCmdDraw(cmd, 3, 1, 0, 0);
        vkCmdEndRenderPass(cmd);
    } else {
        vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, self->pipeline.handle);
        host_bind(vk, cmd, &self->pipeline, tp_image_vk_view(image), self->sampler);
        host_bind(vk, cmd, &self->pipeline, self->target.view, VK_NULL_HANDLE);
        vkCmdDispatch(cmd, (self->size.width + 31) / 32, (self->size.height + 7) / 8, 1);
    }
}

static void record_draws(vk_way *self, VkCommandBuffer cmd, const tp_frame *frame)
{
    for (int i = 0; i < self->way.batch; i++) {
        host_barrier(cmd); /* after the last draw into the target */
        record_draw(self, cmd, frame, i);
    }
}

static void submit_prerecorded(vk_way *self, tp_frame *frame)
{
    VkCommandBuffer *cmd = &self->recorded[tp_frame_slot(frame)];
    if (!*cmd) {
        VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = self->queue->pool, .commandBufferCount = 1};
        VkCommandBufferBeginInfo reused = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                           .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
        VK_CHECK(vkAllocateCommandBuffers(self->b->vk.device, &one, cmd));
        VK_CHECK(vkBeginCommandBuffer(*cmd, &reused));
        CHECK(tp_frame_cmd_acquire(frame, *cmd));
        record_draws(self, *cmd, frame);
        CHECK(tp_frame_cmd_release(frame, *cmd));
        VK_CHECK(vkEndCommandBuffer(*cmd));
    }
    host_submit_recorded(&(host_batch){self->queue, *cmd, .frame = frame});
}

static void run(way *subject, int first_frame)
{
    vk_way *self = (vk_way *)subject;
    bench *b = self->b;
    tp_frame *frame;
    CHECK(tp_ring_begin_write(self->ring, b->stream, &frame));
    for (int i = 0; i < subject->batch; i++) {
        tp_tensor input = pool_frame(b, self->size, first_frame + i);
        CHECK(tp_image_write(tp_frame_image(frame, i), &input, NULL, b->stream));
    }
    CHECK(tp_frame_end(frame));

    CHECK(tp_ring_vk_begin_read(self->ring, &frame));
    if (self->plan.prerecorded) {
        submit_prerecorded(self, frame);
        return;
    }
    host_batch batch = host_begin(&b->vk, self->queue, frame);
    record_draws(self, batch.cmd, frame);
    host_submit(&batch);
}

static void drain(way *subject)
{
    VK_CHECK(vkQueueWaitIdle(((vk_way *)subject)->queue->handle));
}

static bool check(way *subject, int last_frame)
{
    vk_way *self = (vk_way *)subject;
    host_buffer pixels = host_create_buffer(&self->b->vk, frame_bytes(self), 0);
    host_batch batch = host_begin(&self->b->vk, self->queue, NULL);
    host_copy_out(batch.cmd, self->target.handle, self->size, pixels.handle);
    host_submit(&batch);
    drain(subject);
    return pool_frame_matches(self->b, self->size, last_frame, pixels.mapped);
}

static void destroy(way *subject)
{
    vk_way *self = (vk_way *)subject;
    vkFreeCommandBuffers(self->b->vk.device, self->queue->pool, TP_MAX_DEPTH, self->recorded);
    tp_ring_destroy(self->ring);
    host_destroy_from(&self->b->vk, self->first_object);
    compute_free(TP_DEVICE_CPU, self);
}

static void create_target(vk_way *self)
{
    host *vk = &self->b->vk;
    bool fragment = self->plan.draw == DRAW_FRAGMENT;
    self->target = host_create_image(vk, VK_FORMAT_R8G8B8A8_UNORM, self->size,
                                     fragment ? VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT : VK_IMAGE_USAGE_STORAGE_BIT);
    self->sampler = host_create_sampler(vk, VK_FILTER_NEAREST);
    if (fragment) {
        self->pipeline = host_create_graphics(
            vk, &(host_pipeline_desc){
                    HOST_CODE(vertex_code), HOST_CODE(fragment_code), {VK_FORMAT_R8G8B8A8_UNORM}, .covers = true});
        self->framebuffer = host_create_framebuffer(vk, &self->pipeline, &self->target.view, self->size);
    } else {
        self->pipeline = host_create_compute(vk, HOST_CODE(compute_code));
    }
    host_batch batch = host_begin(vk, self->queue, NULL);
    host_layout(batch.cmd, self->target.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    host_submit(&batch);
}

way *vk_frames(bench *b, VkExtent2D size, vk_plan plan)
{
    host *vk = &b->vk;
    host_queue *queue = plan.draw == DRAW_COPY                           ? &vk->transfer
                        : plan.draw == DRAW_COMPUTE && !plan.on_graphics ? &vk->compute
                                                                         : &vk->graphics;
    vk_way *self = compute_alloc(TP_DEVICE_CPU, sizeof *self);
    *self = (vk_way){{plan.batch ? (int)plan.batch : 1, run, drain, check, destroy},
                     b,
                     size,
                     plan,
                     vk->object_count,
                     queue->handle ? queue : &vk->graphics};
    CHECK(tp_ring_create(vk->context, &(tp_ring_desc){sizeof(tp_ring_desc), .depth = plan.depth}, &self->ring));
    CHECK(tp_ring_vk_set_queue_family(self->ring, self->queue->family));
    for (int i = 0; i < self->way.batch; i++)
        CHECK(tp_ring_add_image(self->ring, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_RGBA8, size.width,
                                                             size.height, .flags = plan.linear ? TP_IMAGE_LINEAR : 0}));
    create_target(self);
    return &self->way;
}
