/* An engine that owns the device: libplacebo makes it, submits its own work, and scales and tone-maps an HDR tensor.
 * It renders offscreen. --size is that of the result, and --out saves every result and the last tensor. */
#include "kernels.h"

#include "flags.h"
#include "host.h" /* only for its checks */

#include <libplacebo/renderer.h>
#include <libplacebo/vulkan.h>

#define PL_CHECK(call) host_check((call), #call, NULL) /* libplacebo has logged why */

enum { DEPTH = 3 };

/* The only layout that libplacebo needs for a texture that it can only sample. tensorpane's barriers go to and from it,
 * so libplacebo makes no transition of its own, which nothing would order behind the acquire. */
static const VkImageLayout LAYOUT = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;

typedef struct player {
    pl_log log;
    pl_vk_inst instance;
    pl_vulkan vk;
    VkQueue queue;
    tp_context *context;
    tp_ring *ring;
    pl_tex sources[DEPTH]; /* the ring's images, by slot */
    tp_timeline *held;     /* libplacebo must be given a semaphore to signal; nothing waits for it */
    pl_renderer renderer;
    pl_tex target;
} player;

static void create_device(player *p, tp_device tensors)
{
    p->log = pl_log_create(PL_API_VER, pl_log_params(.log_cb = pl_log_simple, .log_level = PL_LOG_WARN));
    /* libplacebo 4 labels its objects and commands whether or not this is enabled. */
    const char *labels = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    p->instance = pl_vk_inst_create(p->log, pl_vk_inst_params(.opt_extensions = &labels, .num_opt_extensions = 1));
    PL_CHECK(p->instance);

    /* With no CUDA device to match, libplacebo chooses. */
    VkPhysicalDevice physical = VK_NULL_HANDLE;
    bool cuda = tensors != TP_DEVICE_CPU &&
                tp_vk_physical_device(p->instance->instance, p->instance->get_proc_addr, 0, &physical) == TP_OK;
    host_check(cuda || tensors != TP_DEVICE_CUDA, "tp_vk_physical_device", tp_last_error);

    uint32_t count;
    const char *const *extensions = tp_vk_device_extensions(cuda ? TP_DEVICE_CUDA : TP_DEVICE_CPU, &count);
    VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    tp_vk_device_features(&features.features, NULL); /* libplacebo always enables timeline semaphores */
    const struct pl_vulkan_params params = {
        .instance = p->instance->instance,
        .get_proc_addr = p->instance->get_proc_addr,
        .device = physical,
        .allow_software = true,
        .extensions = extensions,
        .num_extensions = (int)count,
        .features = &features,
        /* One queue: shared images are exclusive to a family, and only the order of submits keeps libplacebo's work
         * between a frame's acquire and its release. But without async_compute, libplacebo 4 takes a compute-only
         * family for its graphics. With it, the passes used here still all run on the graphics queue. */
        .async_transfer = false,
        .async_compute = PL_MAJOR_VER == 4,
        .queue_count = 1,
    };
    PL_CHECK(p->vk = pl_vulkan_create(p->log, &params));

    /* A draw on any other queue can hang the GPU. */
    VkQueueFamilyProperties families[16];
    vkGetPhysicalDeviceQueueFamilyProperties(p->vk->phys_device, &(uint32_t){COUNT(families)}, families);
    PL_CHECK(families[p->vk->queue_graphics.index].queueFlags & VK_QUEUE_GRAPHICS_BIT);
    vkGetDeviceQueue(p->vk->device, p->vk->queue_graphics.index, 0, &p->queue);
}

static void lock_queue(void *user, VkQueue queue)
{
    pl_vulkan vk = user;
    vk->lock_queue(vk, vk->queue_graphics.index, 0);
}

static void unlock_queue(void *user, VkQueue queue)
{
    pl_vulkan vk = user;
    vk->unlock_queue(vk, vk->queue_graphics.index, 0);
}

static void adopt_device(player *p, tp_device tensors)
{
    const tp_adopt_desc desc = {
        .struct_size = sizeof desc,
        .tensors = tensors,
        .get_proc = p->instance->get_proc_addr,
        .instance = p->vk->instance,
        .physical_device = p->vk->phys_device,
        .device = p->vk->device,
        .features = p->vk->features,
        .extensions = p->vk->extensions,
        .extension_count = (uint32_t)p->vk->num_extensions,
        .queue = p->queue,
        .queue_family = p->vk->queue_graphics.index,
        .lock_queue = lock_queue,
        .unlock_queue = unlock_queue,
        .user = (void *)p->vk,
    };
    CHECK(tp_context_adopt(&desc, &p->context));
}

static void create_sources(player *p, int width, int height)
{
    const tp_image_desc desc = {sizeof desc, TP_FORMAT_RGBA16F, width, height, .usage = VK_IMAGE_USAGE_SAMPLED_BIT};
    CHECK(tp_ring_create(p->context, &(tp_ring_desc){sizeof(tp_ring_desc), .depth = DEPTH}, &p->ring));
    CHECK(tp_ring_add_image(p->ring, &desc));
    CHECK(tp_timeline_create(p->context, &p->held));
    for (uint32_t slot = 0; slot < DEPTH; slot++) {
        VkImage image = tp_image_vk(tp_ring_image(p->ring, slot, 0));
        const struct pl_vulkan_wrap_params params = {
            .image = image, .width = width, .height = height, .format = desc.format, .usage = desc.usage};
        PL_CHECK(p->sources[slot] = pl_vulkan_wrap(p->vk->gpu, &params));
    }
}

static void render(const player *p, pl_tex source)
{
    const struct pl_hdr_metadata nits = {.min_luma = 0.001f, .max_luma = PEAK * PL_COLOR_SDR_WHITE};
    const struct pl_frame image = {
        .num_planes = 1,
        .planes = {{.texture = source, .components = 3, .component_mapping = {0, 1, 2}}},
        .repr = pl_color_repr_rgb,
        .color = {.primaries = PL_COLOR_PRIM_BT_709, .transfer = PL_COLOR_TRC_LINEAR, .hdr = nits},
    };
    const struct pl_frame target = {
        .num_planes = 1,
        .planes = {{.texture = p->target, .components = 4, .component_mapping = {0, 1, 2, 3}}},
        .repr = pl_color_repr_rgb,
        .color = pl_color_space_srgb,
    };
    struct pl_color_map_params color_map = pl_color_map_default_params;
    color_map.tone_mapping_function = &pl_tone_map_reinhard;
    struct pl_render_params params = pl_render_fast_params;
    params.downscaler = &pl_filter_lanczos;
    params.color_map_params = &color_map;
    PL_CHECK(pl_render_image(p->renderer, &image, &target, &params));
}

/* tensorpane submits the wait for the tensor before libplacebo's work, and the signal after it. */
static void render_next_frame(const player *p)
{
    pl_gpu gpu = p->vk->gpu;
    tp_frame *frame;
    CHECK(tp_ring_vk_begin_read(p->ring, &frame));
    CHECK(tp_frame_vk_use_image(frame, 0, &(tp_vk_use){sizeof(tp_vk_use), .layout = LAYOUT}));
    pl_tex tex = p->sources[tp_frame_slot(frame)];
    pl_vulkan_sem held = {tp_timeline_vk(p->held), tp_frame_number(frame)};

    CHECK(tp_frame_vk_submit_acquire(frame, p->queue));
    /* Holding the texture again also submits all that libplacebo has recorded. */
#if PL_MAJOR_VER > 4
    const uint32_t qf = VK_QUEUE_FAMILY_IGNORED;
    pl_vulkan_release_ex(gpu, pl_vulkan_release_params(.tex = tex, .layout = LAYOUT, .qf = qf));
    render(p, tex);
    PL_CHECK(pl_vulkan_hold_ex(gpu, pl_vulkan_hold_params(.tex = tex, .layout = LAYOUT, .qf = qf, .semaphore = held)));
#else
    pl_vulkan_release(gpu, tex, LAYOUT, (pl_vulkan_sem){0});
    render(p, tex);
    PL_CHECK(pl_vulkan_hold(gpu, tex, LAYOUT, held));
#endif
    CHECK(tp_frame_vk_submit_release(frame, p->queue));
}

/* libplacebo must be idle. Its textures go before the images that they wrap, and its device after the context. */
static void finish(player *p)
{
    pl_renderer_destroy(&p->renderer);
    pl_tex_destroy(p->vk->gpu, &p->target);
    for (int slot = 0; slot < DEPTH; slot++)
        pl_tex_destroy(p->vk->gpu, &p->sources[slot]);
    tp_ring_destroy(p->ring);
    tp_timeline_destroy(p->held);
    tp_context_destroy(p->context);
    pl_vulkan_destroy(&p->vk);
    pl_vk_inst_destroy(&p->instance);
    pl_log_destroy(&p->log);
}

int main(int argc, char **argv)
{
    flags options = {.width = 1280, .height = 720};
    flags_parse(&options, argc, argv);
    int width = (int)options.width, height = (int)options.height, frames = (int)flags_frames(&options, false);
    /* Larger than the result: libplacebo 4 gets the tones wrong when it scales linear light up. */
    hdr_picture picture = {.width = width * 3 / 2 + 1, .height = height * 3 / 2 + 1};

    player p = {0};
    create_device(&p, options.tensors);
    adopt_device(&p, options.tensors);
    create_sources(&p, picture.width, picture.height);
    pl_gpu gpu = p.vk->gpu;
    p.renderer = pl_renderer_create(p.log, gpu);
    pl_fmt rgba8 = pl_find_named_fmt(gpu, "rgba8");
    struct pl_tex_params target = {.w = width, .h = height, .format = rgba8, .renderable = true, .host_readable = true};
    PL_CHECK(p.target = pl_tex_create(gpu, &target));
    /* Downloads into a buffer do not block, so frames stay in flight. */
    size_t bytes = (size_t)4 * width * height;
    pl_buf results = NULL;
    if (options.out)
        PL_CHECK(results = pl_buf_create(gpu, pl_buf_params(.size = frames * bytes, .host_mapped = true)));

    tp_device device = tp_context_device(p.context);
    picture.rgb = compute_alloc(device, sizeof(float[3]) * picture.width * picture.height);
    tp_tensor tensor = (device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(
        picture.rgb, TP_F32, 3, (int64_t[]){picture.height, picture.width, 3});
    const tp_copy copy = {sizeof copy, .layout = TP_LAYOUT_HWC};

    for (; picture.frame < frames; picture.frame++) {
        shine(device, picture, picture.width * picture.height);
        tp_frame *frame;
        CHECK(tp_ring_begin_write(p.ring, NULL, &frame));
        CHECK(tp_image_write(tp_frame_image(frame, 0), &tensor, &copy, NULL));
        CHECK(tp_frame_end(frame));

        render_next_frame(&p);
        struct pl_tex_transfer_params download = {.tex = p.target, .buf = results, .buf_offset = picture.frame * bytes};
        if (results)
            PL_CHECK(pl_tex_download(gpu, &download));
    }

    pl_gpu_finish(gpu);
    if (results) {
        tp_tensor pixels = tp_tensor_cpu(results->data, TP_U8, 4, (int64_t[]){frames, height, width, 4});
        flags_save(&options, "results", &pixels);
        flags_save(&options, "tensor", &tensor);
    }
    pl_buf_destroy(gpu, &results);
    compute_free(device, picture.rgb);
    finish(&p);
    return 0;
}
