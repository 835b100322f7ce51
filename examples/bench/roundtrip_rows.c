/* There and back in one frame: a compute pass draws, two CUDA filters run, and a compute pass reads the result. */
#include "bench.h"
#include "kernels.h"

#ifdef EXAMPLES_HAVE_CUDA
#include <kernels_fatbin.h>
#else
static const char kernels_fatbin[1];
#endif

static const uint32_t pattern_code[] = {
#include "pattern.comp.inc"
};

/* A channel of pattern.comp's pixel, which is the nearest one within the image. */
static int pattern_at(VkExtent2D size, int frame, int x, int y, int channel)
{
    x = x < 0 ? 0 : x < (int)size.width ? x : (int)size.width - 1;
    y = y < 0 ? 0 : y < (int)size.height ? y : (int)size.height - 1;
    uint32_t bits = (uint32_t)(x + 4099 * y + 77777 * frame) * 0x9e3779b1u;
    return (int)((bits ^ bits >> 15) >> 8 * channel & 255);
}

static int blur(const int three[3])
{
    return ((three[0] + three[2]) / 2 + three[1]) / 2;
}

bool roundtrip_matches(VkExtent2D size, int frame, const uint8_t *rgba)
{
    bool same = true;
    for (int i = 0; i < (int)(4 * size.width * size.height); i++) {
        int x = i / 4 % (int)size.width, y = i / 4 / (int)size.width, across[3], down[3];
        for (int dy = 0; dy < 3; dy++) {
            for (int dx = 0; dx < 3; dx++)
                across[dx] = pattern_at(size, frame, x + dx - 1, y + dy - 1, i % 4);
            down[dy] = blur(across);
        }
        same &= rgba[i] == blur(down);
    }
    return same;
}

typedef struct roundtrip {
    way way;
    bench *b;
    target target;
    host_pipeline pattern;
    /* With turns: */
    tp_ring *ring;
    /* In the queue: */
    host_image image;
    VkBuffer scratch;
    tp_module *module;
    tp_kernel *filters[2];
} roundtrip;

static void record_pattern(roundtrip *self, VkCommandBuffer cmd, VkImageView view, int frame)
{
    VkExtent2D size = self->target.size;
    vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, self->pattern.handle);
    host_bind(&self->b->vk, cmd, &self->pattern, view, VK_NULL_HANDLE);
    host_push(cmd, &self->pattern, &frame, sizeof frame);
    vkCmdDispatch(cmd, (size.width + 31) / 32, (size.height + 7) / 8, 1);
}

static void run_with_turns(way *subject, int first_frame)
{
    roundtrip *self = (roundtrip *)subject;
    bench *b = self->b;
    const tp_image *image = tp_ring_image(self->ring, 0, 0);
    tp_frame *frame;
    CHECK(tp_ring_vk_begin_write(self->ring, &frame));
    host_batch batch = host_begin(&b->vk, self->target.queue, frame);
    record_pattern(self, batch.cmd, tp_image_vk_view(image), first_frame);
    host_submit(&batch);

    CHECK(tp_ring_begin_read(self->ring, b->stream, &frame));
    launch_blurs(tp_image_surface(image), b->scratch, (int)self->target.size.width, (int)self->target.size.height,
                 b->stream);
    CHECK(tp_frame_end(frame));

    CHECK(tp_ring_vk_begin_read(self->ring, &frame));
    batch = host_begin(&b->vk, self->target.queue, frame);
    host_barrier(batch.cmd); /* after the last draw into the target */
    target_cmd_draw(&self->target, batch.cmd, tp_image_vk(image), tp_image_vk_view(image));
    host_submit(&batch);
}

static void run_in_queue(way *subject, int first_frame)
{
    roundtrip *self = (roundtrip *)subject;
    uint32_t quads = self->target.size.width / 4, height = self->target.size.height;
    const tp_arg args[] = {tp_arg_vk_surface(self->image.view), tp_arg_vk_buffer(self->scratch, 0),
                           tp_arg_i32((int32_t)quads), tp_arg_i32((int32_t)height)};
    const tp_launch launch = {
        .struct_size = sizeof launch,
        .grid = {(quads + BLOCK_WIDTH - 1) / BLOCK_WIDTH, (height + BLOCK_HEIGHT - 1) / BLOCK_HEIGHT, 1},
        .block = {BLOCK_WIDTH, BLOCK_HEIGHT, 1},
        .args = args,
        .arg_count = COUNT(args),
    };
    host_batch batch = host_begin(&self->b->vk, self->target.queue, NULL);
    host_compute_barrier(batch.cmd);
    record_pattern(self, batch.cmd, self->image.view, first_frame);
    for (size_t i = 0; i < COUNT(self->filters); i++) {
        host_compute_barrier(batch.cmd);
        CHECK(tp_kernel_cmd_launch(self->filters[i], batch.cmd, &launch));
    }
    host_compute_barrier(batch.cmd);
    target_cmd_draw(&self->target, batch.cmd, self->image.handle, self->image.view);
    host_submit(&batch);
}

static void drain(way *subject)
{
    target_drain(&((roundtrip *)subject)->target);
}

static bool check(way *subject, int last_frame)
{
    const target *drawn = &((roundtrip *)subject)->target;
    return roundtrip_matches(drawn->size, last_frame, target_fetch(drawn));
}

static void destroy(way *subject)
{
    roundtrip *self = (roundtrip *)subject;
    tp_ring_destroy(self->ring);
    tp_module_destroy(self->module);
    target_finish(&self->target);
}

static void run_vulkan_row(bench *b, const char *name, VkExtent2D size, bool in_queue)
{
    const VkImageUsageFlags usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT;
    host *vk = &b->vk;
    row result;
    if (!report_begin(b, &result, name, size))
        return;
    roundtrip self = {{1, in_queue ? run_in_queue : run_with_turns, drain, check, destroy}, b};
    target_init(&self.target, vk, size, DRAW_COMPUTE, false);
    self.pattern = host_create_compute(vk, HOST_CODE(pattern_code));
    if (in_queue) {
        self.image = host_create_image(vk, VK_FORMAT_R8G8B8A8_UNORM, size, usage);
        self.scratch = host_create_kernel_buffer(vk, (VkDeviceSize)4 * size.width * size.height);
        CHECK(tp_module_create(
            vk->context,
            &(tp_module_desc){sizeof(tp_module_desc), .code = kernels_fatbin, .bytes = sizeof kernels_fatbin},
            &self.module));
        CHECK(tp_module_kernel(self.module, "blur_rows", &self.filters[0]));
        CHECK(tp_module_kernel(self.module, "blur_columns", &self.filters[1]));
        host_batch batch = host_begin(vk, self.target.queue, NULL);
        host_layout(batch.cmd, self.image.handle, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
        host_submit(&batch);
    } else {
        CHECK(tp_ring_create(vk->context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_TURNS}, &self.ring));
        CHECK(tp_ring_vk_set_queue_family(self.ring, self.target.queue->family));
        CHECK(tp_ring_add_image(self.ring, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_RGBA8, size.width,
                                                            size.height, .usage = usage}));
    }
    measure(b, &result, &self.way);
}

void run_roundtrip_rows(bench *b, VkExtent2D size)
{
    row result;
    if (b->has_gl && report_begin(b, &result, "roundtrip/gl", size))
        measure(b, &result, gl_roundtrip(b, size));
    run_vulkan_row(b, "roundtrip/vk-turns", size, false);
    if (b->vk.can_launch)
        run_vulkan_row(b, "roundtrip/vk-queue", size, true);
}
