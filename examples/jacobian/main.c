/* The gradient of an image error with respect to a mesh's vertices, by finite differences. Each vertex is nudged in
 * turn, the mesh is drawn into four targets, and a CUDA reduction reads them where they lie. Nothing is registered or
 * mapped after start-up, and the host waits once, for the finished list of errors. */
#include "kernels.h"

#include "flags.h"
#include "host.h"

#include <stdio.h>

static const uint32_t vertex_code[] = {
#include "mesh.vert.inc"
};
static const uint32_t fragment_code[] = {
#include "mesh.frag.inc"
};

enum { DEPTH = 8, NUDGES = VERTICES * 4, VALUES = TARGETS * SIDE * SIDE };
static const float STEP = 0.5f; /* pixels */
static const VkExtent2D SIZE = {SIDE, SIDE};

typedef struct renderer {
    host vk;
    tp_ring *ring;
    host_pipeline pipeline;
    VkFramebuffer framebuffers[DEPTH];
    host_buffer mesh;
    host_image texture;
    VkSampler sampler;
} renderer;

/* Each vertex goes +x, -x, +y and -y. These are mesh.vert's push constants. */
typedef struct nudge {
    float x, y;
    int vertex;
    float side;
} nudge;

static nudge nudge_at(int index)
{
    float step = index % 2 ? -STEP : STEP;
    return (nudge){index & 2 ? 0 : step, index & 2 ? step : 0, index / 4, SIDE};
}

static void upload(renderer *self, const mesh *model)
{
    self->mesh = host_create_buffer(&self->vk, sizeof *model,
                                    VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT);
    *(mesh *)self->mesh.mapped = *model;
    self->texture =
        host_create_image(&self->vk, VK_FORMAT_R8_UNORM, (VkExtent2D){TEXTURE, TEXTURE}, VK_IMAGE_USAGE_SAMPLED_BIT);
    self->sampler = host_create_sampler(&self->vk, VK_FILTER_LINEAR);
    VkBufferImageCopy region = {offsetof(mesh, texture), .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                .imageExtent = {TEXTURE, TEXTURE, 1}};
    host_batch batch = host_begin(&self->vk, &self->vk.graphics, NULL);
    host_layout(batch.cmd, self->texture.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdCopyBufferToImage(batch.cmd, self->mesh.handle, self->texture.handle, VK_IMAGE_LAYOUT_GENERAL, 1, &region);
    host_barrier(batch.cmd);
    host_submit(&batch);
}

static void create_targets(renderer *self)
{
    host_pipeline_desc pipeline = {HOST_CODE(vertex_code), HOST_CODE(fragment_code), .vec4s = 2};
    tp_image_desc target = {sizeof target, VK_FORMAT_R32_SFLOAT, SIDE, SIDE,
                            .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    CHECK(tp_ring_create(self->vk.context,
                         &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_EVERY, TP_RING_FROM_VULKAN, DEPTH},
                         &self->ring));
    for (int i = 0; i < TARGETS; i++) {
        CHECK(tp_ring_add_image(self->ring, &target));
        pipeline.colors[i] = target.format;
    }
    self->pipeline = host_create_graphics(&self->vk, &pipeline);
    for (int slot = 0; slot < DEPTH; slot++) {
        VkImageView views[TARGETS];
        for (int i = 0; i < TARGETS; i++)
            views[i] = tp_image_vk_view(tp_ring_image(self->ring, slot, i));
        self->framebuffers[slot] = host_create_framebuffer(&self->vk, &self->pipeline, views, SIZE);
    }
}

static void draw(renderer *self, tp_frame *frame, nudge moved)
{
    host_batch batch = host_begin(&self->vk, &self->vk.graphics, frame);
    host_begin_pass(batch.cmd, &self->pipeline, self->framebuffers[tp_frame_slot(frame)], SIZE);
    host_bind(&self->vk, batch.cmd, &self->pipeline, self->texture.view, self->sampler);
    host_push(batch.cmd, &self->pipeline, &moved, sizeof moved);
    vkCmdBindVertexBuffers(batch.cmd, 0, 1, &self->mesh.handle, &(VkDeviceSize){offsetof(mesh, vertices)});
    vkCmdBindIndexBuffer(batch.cmd, self->mesh.handle, offsetof(mesh, indices), VK_INDEX_TYPE_UINT16);
    vkCmdDrawIndexed(batch.cmd, INDICES, 1, 0, 0, 0);
    vkCmdEndRenderPass(batch.cmd);
    host_submit(&batch);
}

/* Also leaves the last frame's targets in `last`. */
static void find_errors(renderer *self, const float *observed_on_host, double errors[NUDGES], const tp_tensor *last)
{
    tp_device device = self->vk.tensors;
    float *observed = compute_alloc(device, sizeof(float) * VALUES);
    double *totals = compute_alloc(device, sizeof(double) * NUDGES);
    compute_copy(device, observed, observed_on_host, sizeof(float) * VALUES);

    /* Vulkan fills the ring and CUDA empties it, so the GPU changes hands once in DEPTH frames. */
    tp_frame *frame;
    for (int drawn = 0, summed = 0; summed < NUDGES;) {
        for (; drawn < NUDGES && drawn < summed + DEPTH; drawn++) {
            CHECK(tp_ring_vk_begin_write(self->ring, &frame));
            draw(self, frame, nudge_at(drawn));
        }
        for (; summed < drawn; summed++) {
            CHECK(tp_ring_begin_read(self->ring, NULL, &frame));
            error_args args = {.observed = observed, .total = totals + summed};
            for (int i = 0; i < TARGETS; i++)
                args.targets[i] = compute_image_of(tp_frame_image(frame, i));
            add_error(device, args, SIDE * SIDE);
            for (int i = 0; i < TARGETS && summed + 1 == NUDGES; i++) {
                tp_tensor plane = *last;
                plane.data = (float *)last->data + i * last->strides[0];
                plane.shape[0] = 1;
                CHECK(tp_image_read(tp_frame_image(frame, i), &plane, NULL, NULL));
            }
            CHECK(tp_frame_end(frame));
        }
    }
    compute_copy(device, errors, totals, sizeof(double) * NUDGES);
    compute_free(device, totals);
    compute_free(device, observed);
}

static double error_on_cpu(mesh model, nudge moved, const float *observed)
{
    static float drawn[VALUES];
    model.vertices[moved.vertex].x += moved.x;
    model.vertices[moved.vertex].y += moved.y;
    mesh_rasterise(&model, drawn);
    double total = 0;
    for (int i = 0; i < VALUES; i++)
        total += (double)(drawn[i] - observed[i]) * (drawn[i] - observed[i]);
    return total;
}

int main(int argc, char **argv)
{
    flags options = {0};
    flags_parse(&options, argc, argv);
    static float observed[VALUES];
    mesh truth, model;
    mesh_init(&truth, 2.5f);
    mesh_init(&model, 0);
    mesh_rasterise(&truth, observed);

    renderer self;
    double errors[NUDGES];
    CHECK(host_init(&self.vk, &(host_desc){options.tensors}));
    tp_tensor last = (self.vk.tensors == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        compute_alloc(self.vk.tensors, sizeof observed), TP_F32, 3, (int64_t[]){TARGETS, SIDE, SIDE});
    upload(&self, &model);
    create_targets(&self);
    find_errors(&self, observed, errors, &last);
    flags_save(&options, "targets", &last);
    compute_free(last.device, last.data);
    tp_ring_destroy(self.ring);
    host_finish(&self.vk);

    double largest = 0, worst = 0;
    for (int i = 0; i < NUDGES; i += 2) {
        double slope = (errors[i] - errors[i + 1]) / (2 * STEP);
        double expected =
            (error_on_cpu(model, nudge_at(i), observed) - error_on_cpu(model, nudge_at(i + 1), observed)) / (2 * STEP);
        printf("vertex %2d, d/d%c: %9.4f   CPU: %9.4f\n", i / 4, i & 2 ? 'y' : 'x', slope, expected);
        largest = fmax(largest, fabs(expected));
        worst = fabs(slope - expected) <= worst ? worst : fabs(slope - expected);
    }
    /* A GPU filters textures with 8-bit weights, so the two cannot agree exactly. */
    printf("largest difference: %.3f%% of the largest slope\n", 100 * worst / largest);
    return !(worst < 0.01 * largest);
}
