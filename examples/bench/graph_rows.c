/* A CUDA graph and a draw in one command buffer, beside the same graph on a stream with OpenGL. */
#include "bench.h"
#include "graphs.h"

#include <tensorpane/graph.h>

#include <stdio.h>
#include <string.h>

static const VkExtent2D SIZE = {GRAPH_SIDE, GRAPH_SIDE};
static const uint32_t word_code[] = {
#include "word.comp.inc"
};

bool graph_matches(const graph_work *work, const uint32_t *pixels)
{
    float result;
    memcpy(&result, pixels, sizeof result);
    bool same = fabs(result / work->expected - 1) < 1e-5;
    for (uint32_t i = 0; i < GRAPH_SIDE * GRAPH_SIDE; i++)
        same &= (pixels[i] ^ (i / GRAPH_SIDE << 16 | i % GRAPH_SIDE)) == pixels[0];
    return same;
}

typedef struct graph_way {
    way way;
    graph_work work;
    tp_pool *pool;
    float *result;
    tp_graph *graph;
    target target;
    host_pipeline pipeline;
    VkCommandBuffer cmd;
} graph_way;

/* The commands never change, so they are recorded once, as the baseline's graph is instantiated once. */
static void record(graph_way *self)
{
    VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = self->target.queue->pool, .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
    VK_CHECK(vkAllocateCommandBuffers(self->target.vk->device, &one, &self->cmd));
    VkCommandBuffer cmd = self->cmd;
    VK_CHECK(vkBeginCommandBuffer(cmd, &begin));
    host_compute_barrier(cmd);
    CHECK(tp_graph_cmd_launch(self->graph, cmd, TP_GRAPH_NO_FIRST_BARRIER | TP_GRAPH_NO_LAST_BARRIER));
    host_compute_barrier(cmd);
    vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, self->pipeline.handle);
    host_bind(self->target.vk, cmd, &self->pipeline, self->target.image.view, VK_NULL_HANDLE);
    host_push(cmd, &self->pipeline, (const void *)&self->result, sizeof self->result);
    vkCmdDispatch(cmd, GRAPH_SIDE / 32, GRAPH_SIDE / 8, 1);
    VK_CHECK(vkEndCommandBuffer(cmd));
}

static void run(way *subject, int first_frame)
{
    graph_way *self = (graph_way *)subject;
    host_batch batch = host_next(self->target.vk, self->target.queue, NULL);
    batch.cmd = self->cmd;
    host_submit_recorded(&batch);
}

static void drain(way *subject)
{
    target_drain(&((graph_way *)subject)->target);
}

static bool check(way *subject, int last_frame)
{
    graph_way *self = (graph_way *)subject;
    return graph_matches(&self->work, (const uint32_t *)target_fetch(&self->target));
}

static void cross(graph_way *self, __typeof__(tp_buffer_cmd_acquire) *barrier)
{
    host_batch batch = host_begin(self->target.vk, self->target.queue, NULL);
    CHECK(barrier(tp_pool_buffer(self->pool), batch.cmd, self->target.queue->family, NULL));
    host_submit(&batch);
    host_wait(self->target.vk, &batch);
}

static void stop(way *subject)
{
    graph_way *self = (graph_way *)subject;
    cross(self, tp_buffer_cmd_release);
    vkFreeCommandBuffers(self->target.vk->device, self->target.queue->pool, 1, &self->cmd);
    target_finish(&self->target);
}

static way *start(graph_way *self, bench *b)
{
    self->way = (way){1, run, drain, check, stop};
    target_init(&self->target, &b->vk, SIZE, DRAW_COMPUTE, false);
    self->pipeline = host_create_compute(&b->vk, HOST_CODE(word_code));
    cross(self, tp_buffer_cmd_acquire);
    record(self);
    return &self->way;
}

/* The result starts as 0, and tp_graph_create leaves it so. */
static void prepare(graph_way *self, bench *b)
{
    void *inputs;
    size_t bytes = GRAPH_INPUTS * sizeof(float);
    CHECK(tp_pool_create(b->vk.context, NULL, &self->pool));
    CHECK(tp_pool_allocate(self->pool, bytes, &inputs));
    CHECK(tp_pool_allocate(self->pool, GRAPH_SCRATCH_BYTES, &self->work.scratch));
    CHECK(tp_pool_allocate(self->pool, sizeof(float), (void **)&self->result));
    compute_copy(b->device, self->result, &(float){0}, sizeof(float));
    device_copy(b, inputs, b->inputs, bytes);
    self->work.inputs = inputs;
    self->work.expected = self->work.kind == GRAPH_CHAIN ? CHAIN_KERNELS : 0;
    for (size_t i = 0; i < (self->work.kind == GRAPH_CHAIN ? 1 : GRAPH_INPUTS); i++)
        self->work.expected += inputs_code(i) / 255.0;
    tp_tensor output = tp_tensor_cuda(self->result, TP_F32, 1, (int64_t[]){1});
    tp_graph_desc desc = {sizeof desc, 1, &output, graph_capture(&self->work, self->result, b->stream)};
    CHECK(tp_graph_create(b->vk.context, &desc, &self->graph));
    cudaGraphDestroy(desc.graph);
}

void run_graph_rows(bench *b)
{
    const char *const names[][2] = {{"graph/reduce-gl", "graph/reduce-queue"}, {"graph/500-gl", "graph/500-queue"}};
    graph_way ways[] = {{.work = {GRAPH_REDUCE}}, {.work = {GRAPH_CHAIN}}};
    bool is_wanted = false;
    for (size_t i = 0; i < 2 * COUNT(names); i++)
        is_wanted |= report_wants(b, names[i / 2][i % 2]);
    if (!is_wanted || !b->vk.can_launch)
        return;
    if (tp_code_tracking_begin() != TP_OK) {
        fprintf(stderr, "The graph rows are left out: %s.\n", tp_last_error());
        return;
    }
    inputs_fill(b, TP_F32);
    for (size_t i = 0; i < COUNT(ways); i++)
        prepare(&ways[i], b);
    tp_code_tracking_end(); /* so that CUPTI costs the baseline nothing */

    row result;
    for (size_t i = 0; i < COUNT(ways); i++) {
        if (b->has_gl && report_begin(b, &result, names[i][0], SIZE))
            measure(b, &result, gl_graph(b, &ways[i].work));
        if (report_begin(b, &result, names[i][1], SIZE))
            measure(b, &result, start(&ways[i], b));
        tp_graph_destroy(ways[i].graph);
        tp_pool_destroy(ways[i].pool);
    }
}
