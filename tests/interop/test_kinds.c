/* Every kind of image crosses exactly, or is refused. Vulkan fills each level, and the tensor side reads it back.
 * Layouts go wrong at some sizes only, so this sweeps them. */
#include "rig.h"

#include <stdio.h>

static size_t most_bytes;
static tp_gpu_buffer pattern;
static tp_recorder recorder;
static void *on_device, *fetched;

/* Gives each level its own stretch of the pattern, and returns the end of the last. */
static size_t lay_out(const tp_image_desc *desc, size_t texel_bytes, VkBufferImageCopy *regions)
{
    size_t end = 0;
    for (uint32_t level = 0; level < desc->levels; level++) {
        VkExtent3D size = {TP_MAX(desc->width >> level, 1), TP_MAX(desc->height >> level, 1),
                           TP_MAX(desc->depth >> level, 1)};
        VkImageAspectFlags aspect =
            tp_format_is_depth(desc->format) ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
        regions[level] =
            (VkBufferImageCopy){end, .imageSubresource = {aspect, level, 0, desc->layers}, .imageExtent = size};
        end += TP_DIV_UP(texel_bytes * size.width * size.height * size.depth * desc->layers, 16) * 16;
    }
    return end;
}

static void fill(tp_image *image, const VkBufferImageCopy *regions)
{
    tp_gpu *gpu = context->gpu;
    tp_points waits = {0}, signals = {0};
    OK(tp_recorder_begin(gpu, &recorder));
    OK(tp_image_cmd_acquire(image, recorder.cmd, gpu->work->family, NULL));
    gpu->vk.vkCmdCopyBufferToImage(recorder.cmd, pattern.handle, tp_image_vk(image), VK_IMAGE_LAYOUT_GENERAL,
                                   image->desc.levels, regions);
    OK(tp_image_cmd_release(image, recorder.cmd, gpu->work->family, NULL));
    OK(tp_recorder_submit(gpu, &recorder, &waits, &signals));
    OK(tp_gpu_wait(gpu, recorder.done));
}

/* Returns whether it was exact. *tried counts those that were small enough to try. */
static bool crosses_exactly(tp_image_desc desc, int *tried)
{
    const tp_format *format;
    tp_image *image;
    VkBufferImageCopy regions[TP_MAX_LEVELS];
    OK(tp_format_find(desc.format, &format));
    size_t texel_bytes = tp_format_bytes(format), end = lay_out(&desc, texel_bytes, regions);
    if (end > most_bytes)
        return true;
    ++*tried;
    desc.flags |= TP_IMAGE_DEFERRED;
    OK(tp_image_create(context, &desc, &image));
    fill(image, regions);
    side->fill(NULL, on_device, (uint32_t)(end / sizeof(uint32_t)), 0); /* or the last image's pattern would pass */
    for (uint32_t level = 0; level < desc.levels; level++) {
        VkExtent3D size = regions[level].imageExtent;
        const int64_t shape[] = {size.depth * desc.layers, size.height, size.width, format->channels};
        tp_tensor tensor =
            tp_context_tensor(context, (char *)on_device + regions[level].bufferOffset, format->dtype, 4, shape);
        OK(tp_image_read(image, &tensor, &(tp_copy){sizeof(tp_copy), .layout = TP_LAYOUT_NHWC, .level = level}, NULL));
    }
    side->copy(fetched, on_device, end);
    tp_image_destroy(image);
    for (uint32_t level = 0; level < desc.levels; level++) {
        VkExtent3D size = regions[level].imageExtent;
        size_t start = regions[level].bufferOffset;
        if (memcmp((char *)fetched + start, (char *)pattern.memory.mapped + start,
                   texel_bytes * size.width * size.height * size.depth * desc.layers) != 0) {
            print_message("wrong: %s %ux%ux%u, %u layers, flags %#x, usage %#x, level %u of %u\n", format->name,
                          desc.width, desc.height, desc.depth, desc.layers, desc.flags, desc.usage, level, desc.levels);
            return false;
        }
    }
    return true;
}

static uint32_t whole_chain(const tp_image_desc *desc)
{
    uint32_t levels = 1;
    while (TP_MAX(TP_MAX(desc->width, desc->height), desc->depth) >> levels)
        levels++;
    return levels;
}

/* The pattern is in range for a depth image too. */
static void make_pattern(void)
{
    uint32_t bits = 1;
    uint32_t *words = pattern.memory.mapped;
    for (size_t i = 0; i < most_bytes / sizeof *words; i++) {
        bits = bits * 1664525 + 1013904223;
        words[i] = 0x30000000 | (bits >> 4 & 0x0effffff);
    }
}

static void sweep(tp_image_desc kind, const uint32_t *counts, size_t count_count)
{
    static const VkExtent2D sizes[] = {{1, 1},      {2, 3},       {1, 70},      {70, 1},    {7, 7},     {33, 33},
                                       {64, 64},    {129, 129},   {256, 256},   {301, 173}, {301, 301}, {173, 301},
                                       {1000, 700}, {1025, 1025}, {1920, 1080}, {2047, 37}};
    static const uint32_t formats[] = {TP_FORMAT_R8,       TP_FORMAT_R16F, TP_FORMAT_RGBA8, TP_FORMAT_RG32F,
                                       TP_FORMAT_RGBA32UI, TP_FORMAT_D16,  TP_FORMAT_D32F};
    int tried = 0, wrong = 0, turn = 0;
    for (size_t i = 0; i < TP_COUNT(sizes) * TP_COUNT(formats) * count_count; i++) {
        tp_image_desc desc = kind;
        desc.format = formats[i % TP_COUNT(formats)];
        desc.width = sizes[i / TP_COUNT(formats) % TP_COUNT(sizes)].width;
        desc.height = kind.flags & TP_IMAGE_CUBE ? desc.width : sizes[i / TP_COUNT(formats) % TP_COUNT(sizes)].height;
        *(kind.depth ? &desc.depth : &desc.layers) = counts[i / TP_COUNT(formats) / TP_COUNT(sizes)];
        bool depth = tp_format_is_depth(desc.format);
        uint32_t whole = whole_chain(&desc);
        const uint32_t chains[] = {1, whole, 2, 1 + whole / 2};
        for (size_t c = 0; c < (desc.layers > 1 ? 2 : TP_COUNT(chains)) && !(depth && kind.depth); c++) {
            const uint32_t uses[] = {depth ? VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
                                           : VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
                                     depth ? 0 : VK_IMAGE_USAGE_STORAGE_BIT, 0};
            desc.levels = TP_MIN(chains[c], whole);
            desc.usage = TP_DEFAULT_IMAGE_USAGE | uses[(turn++ + i / TP_COUNT(formats)) % TP_COUNT(uses)];
            wrong += !crosses_exactly(desc, &tried);
        }
    }
    print_message("%d images\n", tried);
    assert_true(tried > 50);
    assert_int_equal(wrong, 0);
}

static int kinds_setup(void **state)
{
    rig_setup(state);
    most_bytes = testing_cuda() ? 40 << 20 : 64 << 10;
    on_device = side->alloc(most_bytes);
    fetched = malloc(most_bytes);
    OK(tp_gpu_buffer_init(context->gpu, &pattern, most_bytes, VK_BUFFER_USAGE_TRANSFER_SRC_BIT, TP_MEMORY_MAPPED));
    OK(tp_recorder_init(context->gpu, &recorder, context->gpu->work));
    make_pattern();
    return 0;
}

static int kinds_teardown(void **state)
{
    assert_true(tp_recorder_finish(context->gpu, &recorder));
    tp_gpu_buffer_finish(context->gpu, &pattern);
    free(fetched);
    side->release(on_device);
    return rig_teardown(state);
}

static void flat_images(void **state)
{
    sweep((tp_image_desc){sizeof(tp_image_desc)}, (uint32_t[]){1}, 1);
}

static void array_images(void **state)
{
    sweep((tp_image_desc){sizeof(tp_image_desc)}, (uint32_t[]){2, 3, 7}, 3);
}

static void cube_maps(void **state)
{
    sweep((tp_image_desc){sizeof(tp_image_desc), .flags = TP_IMAGE_CUBE}, (uint32_t[]){6}, 1);
}

static void volumes(void **state)
{
    sweep((tp_image_desc){sizeof(tp_image_desc), .layers = 1, .depth = 1}, (uint32_t[]){1, 3, 17, 130}, 4);
}

static void what_is_not_always_exact_is_refused_with_the_way_out(void **state)
{
    const uint32_t size = sizeof(tp_image_desc), r8 = TP_FORMAT_R8;
    const struct {
        tp_image_desc desc;
        tp_status status;
        const char *words;
    } cases[] = {
        {{size, r8, 301, 301, 3, .levels = 4}, TP_ERROR_UNSUPPORTED, "one level, or all 9 (TP_ALL_LEVELS)"},
        {{size, r8, 256, 256, .flags = TP_IMAGE_CUBE, .levels = 8}, TP_ERROR_UNSUPPORTED, "part of a mip chain"},
        {{size, r8, 8, 8, 12, .flags = TP_IMAGE_CUBE}, TP_ERROR_UNSUPPORTED, "as an array image"},
        {{size, r8, 8, 9, .flags = TP_IMAGE_CUBE}, TP_ERROR_INVALID, "square"},
        {{size, r8, 8, 8, .flags = TP_IMAGE_CUBE, .depth = 8}, TP_ERROR_INVALID, "3D image has one layer"},
        {{size, r8, 8, 9, .levels = 5}, TP_ERROR_LIMIT, "at most 4 levels"},
        {{size, r8, 8, 8, .flags = TP_IMAGE_LINEAR, .levels = 2}, TP_ERROR_LIMIT, "one level"},
        {{size, r8, 8, 8, .depth = 1 << 20}, TP_ERROR_LIMIT, "deep"},
        {{size, r8, UINT32_MAX, 1, .levels = TP_ALL_LEVELS}, TP_ERROR_LIMIT, "at most 17 levels"},
    };
    tp_image *image;
    for (size_t i = 0; i < TP_COUNT(cases); i++)
        FAILS(cases[i].status, cases[i].words, tp_image_create(context, &cases[i].desc, &image));

    tp_image_desc desc = {size, r8, 5, 3, .depth = 9, .levels = TP_ALL_LEVELS, .label = "volume"};
    tp_tensor tensor = tp_context_tensor(context, on_device, TP_U8, 4, (int64_t[]){2, 2, 3, 5});
    OK(tp_image_create(context, &desc, &image));
    FAILS(TP_ERROR_INVALID, "more than one volume", tp_image_write(image, &tensor, NULL, NULL));
    FAILS(TP_ERROR_INVALID, "no level 4; its last is 3",
          tp_image_write(image, &tensor, &(tp_copy){sizeof(tp_copy), .level = 4}, NULL));
    tensor = tp_context_tensor(context, on_device, TP_U8, 3, (int64_t[]){5, 1, 2});
    FAILS(TP_ERROR_LIMIT, "does not fit",
          tp_image_write(image, &tensor, &(tp_copy){sizeof(tp_copy), .level = 1}, NULL));
    OK(tp_image_get_desc(image, &desc));
    assert_memory_equal(&desc, (&(tp_image_desc){size, r8, 5, 3, 1, TP_DEFAULT_IMAGE_USAGE, 0, 9, 4}), size);
    tp_image_destroy(image);
}

#define KINDS_TEST(name) cmocka_unit_test_setup_teardown(name, kinds_setup, kinds_teardown)

int test_kinds(void)
{
    const struct CMUnitTest tests[] = {KINDS_TEST(flat_images), KINDS_TEST(array_images), KINDS_TEST(cube_maps),
                                       KINDS_TEST(volumes),
                                       KINDS_TEST(what_is_not_always_exact_is_refused_with_the_way_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
