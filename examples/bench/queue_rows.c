/* A frame with no turn: the conversion and the draw are two commands in one command buffer. */
#include "bench.h"

enum { MOST_QUEUES = 2 };

typedef struct queue_way {
    way way;
    bench *b;
    queue_plan plan;
    target targets[MOST_QUEUES];
    tp_buffer *inputs;
    tp_tensor first_frame;
    tp_image *images[MOST_QUEUES];
    uint32_t last; /* the queue of the last frame */
} queue_way;

tp_buffer *queue_buffer(bench *b, host_queue *queue, size_t bytes)
{
    tp_buffer *buffer;
    tp_tensor all;
    CHECK(tp_buffer_create(b->vk.context, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = bytes}, &buffer));
    CHECK(tp_buffer_tensor(buffer, TP_U8, 1, (int64_t[]){(int64_t)bytes}, &all));
    device_copy(b, all.data, b->inputs, bytes);
    device_sync(b);
    host_batch batch = host_begin(&b->vk, queue, NULL);
    CHECK(tp_buffer_cmd_acquire(buffer, batch.cmd, queue->family, NULL));
    host_submit(&batch);
    host_wait(&b->vk, &batch);
    return buffer;
}

static void run(way *subject, int first_frame)
{
    queue_way *self = (queue_way *)subject;
    self->last = (self->last + 1) % self->plan.queues;
    const target *drawn = &self->targets[self->last];
    tp_image *image = self->images[self->last];
    tp_tensor input = self->first_frame;
    input.data = (char *)input.data + inputs_frame_offset(self->b, drawn->size, first_frame);
    host_batch batch = host_begin(&self->b->vk, drawn->queue, NULL);
    host_compute_barrier(batch.cmd);
    CHECK(tp_image_cmd_write(image, batch.cmd, self->inputs, &input, NULL));
    host_compute_barrier(batch.cmd);
    target_cmd_draw(drawn, batch.cmd, tp_image_vk(image), tp_image_vk_view(image));
    host_submit(&batch);
}

static void drain(way *subject)
{
    queue_way *self = (queue_way *)subject;
    for (uint32_t i = 0; i < self->plan.queues; i++)
        target_drain(&self->targets[i]);
}

static bool check(way *subject, int last_frame)
{
    queue_way *self = (queue_way *)subject;
    const target *drawn = &self->targets[self->last];
    return inputs_frame_matches(self->b, drawn->size, last_frame, target_fetch(drawn));
}

static void destroy(way *subject)
{
    queue_way *self = (queue_way *)subject;
    target_finish(&self->targets[0]);
    for (int i = 0; i < MOST_QUEUES; i++)
        tp_image_destroy(self->images[i]);
    tp_buffer_destroy(self->inputs);
    compute_free(TP_DEVICE_CPU, self);
}

way *queue_frames(bench *b, VkExtent2D size, queue_plan plan)
{
    host_check(plan.queues > 0, "a plan with no queue", NULL);
    queue_way *self = compute_alloc(TP_DEVICE_CPU, sizeof *self);
    *self = (queue_way){{1, run, drain, check, destroy}, b, plan};
    for (uint32_t i = 0; i < plan.queues; i++) {
        target *drawn = &self->targets[i];
        target_init(drawn, &b->vk, size, DRAW_COMPUTE, plan.on_graphics);
        target_drain(drawn);
        if (i > 0)
            drawn->queue = &b->vk.second_compute;
        CHECK(tp_image_create(b->vk.context,
                              &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_RGBA8, size.width, size.height},
                              &self->images[i]));
        host_batch batch = host_begin(&b->vk, drawn->queue, NULL);
        CHECK(tp_image_cmd_acquire(self->images[i], batch.cmd, drawn->queue->family, NULL));
        host_submit(&batch);
    }
    self->inputs = queue_buffer(b, self->targets[0].queue, inputs_bytes(b));
    CHECK(tp_buffer_tensor(self->inputs, TP_F32, 3, (int64_t[]){3, size.height, size.width}, &self->first_frame));
    return &self->way;
}
