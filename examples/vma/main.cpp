/* A renderer's own colour and depth targets, allocated with VMA, are read as tensors. Halfway through they grow, as
 * after a resize of a window, and the frames in flight go on. It draws offscreen. */
#include "renderer.h"

#include "compute.h"
extern "C" {
#include "flags.h"
}

#include <array>
#include <map>
#include <mutex>
#include <string>

enum { COLOUR, DEPTH, TARGETS }; /* the images of a frame */

/* Makes images that tensorpane can share, and frees them. */
class Targets
{
  public:
    explicit Targets(Renderer &owner) : vk(owner), cuda(owner.tensors == TP_DEVICE_CUDA)
    {
        /* A pool has one memory type, and colour and depth may need different ones. */
        for (int target : {COLOUR, DEPTH}) {
            VkImageCreateInfo sample = describe(target, {64, 64});
            VmaAllocationCreateInfo needs{.requiredFlags = cuda ? GPU_MEMORY : CPU_MEMORY};
            VmaPoolCreateInfo pool{.pMemoryAllocateNext = cuda ? &exported : nullptr};
            VK_CHECK(vmaFindMemoryTypeIndexForImageInfo(vk.allocator, &sample, &needs, &pool.memoryTypeIndex));
            VK_CHECK(vmaCreatePool(vk.allocator, &pool, &pools[target]));
        }
    }

    ~Targets()
    {
        for (VmaPool pool : pools)
            vmaDestroyPool(vk.allocator, pool);
    }

    /* One image for each frame of the ring. */
    std::array<tp_image *, IN_FLIGHT> create(int target, VkExtent2D size)
    {
        VkImageCreateInfo info = describe(target, size);
        VmaAllocationCreateInfo from{.flags = VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT, .pool = pools[target]};
        if (!cuda)
            from.flags |= VMA_ALLOCATION_CREATE_MAPPED_BIT | VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
        std::array<tp_image *, IN_FLIGHT> images;
        for (tp_image *&image : images) {
            VkImage handle;
            VmaAllocation allocation;
            VmaAllocationInfo made;
            VK_CHECK(vmaCreateImage(vk.allocator, &info, &from, &handle, &allocation, &made));
            /* tp_vk_memory describes the whole VkDeviceMemory, which made does only because it is dedicated.
             * Otherwise take dedicatedMemory and blockSize from vmaGetAllocationInfo2, and subtract the offset from
             * pMappedData. */
            tp_vk_memory memory{.struct_size = sizeof memory,
                                .flags = TP_MEMORY_DEDICATED,
                                .memory = made.deviceMemory,
                                .size = made.size,
                                .mapped = made.pMappedData};
            /* Deferred, so that a resize submits nothing and waits for nothing. */
            CHECK(tp_image_wrap_from_info(vk.context, handle, &info, &memory, VK_IMAGE_LAYOUT_UNDEFINED,
                                          TP_IMAGE_DEFERRED, &image));
            std::lock_guard lock(mutex);
            allocations[image] = allocation;
        }
        return images;
    }

    /* The ring's on_retire. After a resize it runs on a thread of the ring's. */
    static void retire(void *user, tp_image *image, tp_buffer *)
    {
        auto *self = static_cast<Targets *>(user);
        std::unique_lock lock(self->mutex);
        VmaAllocation allocation = self->allocations.extract(image).mapped();
        lock.unlock();
        VkImage handle = tp_image_vk(image);
        tp_image_destroy(image); /* the wrapper goes before what it wraps */
        vmaDestroyImage(self->vk.allocator, handle, allocation);
    }

  private:
    static constexpr VkMemoryPropertyFlags GPU_MEMORY = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    static constexpr VkMemoryPropertyFlags CPU_MEMORY =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

    VkImageCreateInfo describe(int target, VkExtent2D size) const
    {
        return {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                .pNext = cuda ? &external : nullptr,
                .imageType = VK_IMAGE_TYPE_2D,
                .format = target == DEPTH ? DEPTH_FORMAT : COLOUR_FORMAT,
                .extent = {size.width, size.height, 1},
                .mipLevels = 1,
                .arrayLayers = 1,
                .samples = VK_SAMPLE_COUNT_1_BIT,
                .tiling = VK_IMAGE_TILING_OPTIMAL,
                .usage = target == DEPTH ? VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
                                         : VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    }

    Renderer &vk;
    const bool cuda;
    const VkExternalMemoryImageCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO, nullptr,
                                                   VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    /* The pools keep a pointer to this. */
    VkExportMemoryAllocateInfo exported{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, nullptr, external.handleTypes};
    VmaPool pools[TARGETS];
    std::mutex mutex; /* guards allocations */
    std::map<tp_image *, VmaAllocation> allocations;
};

static VkExtent2D size_of(const tp_image *image)
{
    tp_image_desc desc{sizeof desc};
    CHECK(tp_image_get_desc(image, &desc));
    return {desc.width, desc.height};
}

static void draw_frame(Renderer &vk, tp_ring *ring, float time)
{
    const tp_vk_use colour_use{.struct_size = sizeof colour_use,
                               .layout = VK_IMAGE_LAYOUT_ATTACHMENT_OPTIMAL,
                               .stages = VK_PIPELINE_STAGE_2_COLOR_ATTACHMENT_OUTPUT_BIT,
                               .access = VK_ACCESS_2_COLOR_ATTACHMENT_WRITE_BIT};
    const tp_vk_use depth_use{
        .struct_size = sizeof depth_use,
        .layout = VK_IMAGE_LAYOUT_ATTACHMENT_OPTIMAL,
        .stages = VK_PIPELINE_STAGE_2_EARLY_FRAGMENT_TESTS_BIT | VK_PIPELINE_STAGE_2_LATE_FRAGMENT_TESTS_BIT,
        .access = VK_ACCESS_2_DEPTH_STENCIL_ATTACHMENT_READ_BIT | VK_ACCESS_2_DEPTH_STENCIL_ATTACHMENT_WRITE_BIT};
    tp_frame *frame;
    CHECK(tp_ring_vk_begin_write(ring, &frame));
    CHECK(tp_frame_vk_use_image(frame, COLOUR, &colour_use));
    CHECK(tp_frame_vk_use_image(frame, DEPTH, &depth_use));
    const tp_vk_sync2 *sync = tp_frame_vk_sync2(frame);
    tp_image *colour = tp_frame_image(frame, COLOUR), *depth = tp_frame_image(frame, DEPTH);

    VkCommandBuffer cmd = vk.begin(tp_frame_slot(frame));
    vkCmdPipelineBarrier2(cmd, &sync->acquire);
    vk.draw(cmd, tp_image_vk_view(colour), tp_image_vk_view(depth), size_of(colour), time);
    vkCmdPipelineBarrier2(cmd, &sync->release);
    vk.submit(tp_frame_slot(frame), sync->wait, sync->signal);
    CHECK(tp_frame_vk_submitted(frame));
}

/* Reads an image into an [H, W, C] tensor, which it first fits to the image. */
static void read_image(tp_image *image, tp_tensor &tensor)
{
    VkExtent2D size = size_of(image);
    if (tensor.shape[0] != size.height || tensor.shape[1] != size.width) {
        const int64_t shape[] = {size.height, size.width, tensor.shape[2]};
        compute_free(tensor.device, tensor.data);
        void *data = compute_alloc(tensor.device, tp_dtype_size(tensor.dtype) * shape[0] * shape[1] * shape[2]);
        tensor = (tensor.device == TP_DEVICE_CUDA ? tp_tensor_cuda : tp_tensor_cpu)(data, tensor.dtype, 3, shape);
    }
    const tp_copy hwc{.struct_size = sizeof hwc, .layout = TP_LAYOUT_HWC};
    CHECK(tp_image_read(image, &tensor, &hwc, nullptr));
}

static void read_frame(tp_ring *ring, tp_tensor &colour, tp_tensor &depth, const flags &options)
{
    tp_frame *frame;
    CHECK(tp_ring_begin_read(ring, nullptr, &frame));
    read_image(tp_frame_image(frame, COLOUR), colour);
    read_image(tp_frame_image(frame, DEPTH), depth);
    std::string number = std::to_string(tp_frame_number(frame));
    CHECK(tp_frame_end(frame));
    flags_save(&options, ("colour-" + number).c_str(), &colour);
    flags_save(&options, ("depth-" + number).c_str(), &depth);
}

static void resize(tp_ring *ring, Targets &targets, VkExtent2D size)
{
    auto colours = targets.create(COLOUR, size), depths = targets.create(DEPTH, size);
    tp_resize change{.struct_size = sizeof change, .attached_images = {colours.data(), depths.data()}};
    CHECK(tp_ring_resize(ring, &change));
}

int main(int argc, char **argv)
{
    flags options{.width = 640, .height = 360};
    flags_parse(&options, argc, argv);
    Renderer vk(options.tensors);
    Targets targets(vk);

    tp_ring *ring;
    tp_ring_desc desc{.struct_size = sizeof desc,
                      .direction = TP_RING_FROM_VULKAN,
                      .depth = IN_FLIGHT,
                      .on_retire = Targets::retire,
                      .user = &targets};
    CHECK(tp_ring_create(vk.context, &desc, &ring));
    for (int target : {COLOUR, DEPTH})
        CHECK(tp_ring_attach_images(ring, targets.create(target, {options.width, options.height}).data(), IN_FLIGHT));

    tp_tensor colour{.dtype = TP_U8, .device = vk.tensors, .shape = {0, 0, 3}};
    tp_tensor depth{.dtype = TP_F32, .device = vk.tensors, .shape = {0, 0, 1}};

    /* The reader lags, so it gets two more frames of the old size after the resize. */
    const uint32_t frames = flags_frames(&options, false), lag = IN_FLIGHT - 1;
    for (uint32_t step = 0; step < frames + lag; step++) {
        if (step == frames / 2)
            resize(ring, targets, {options.width + 130, options.height + 58});
        if (step < frames)
            draw_frame(vk, ring, 0.1f * float(step + 1));
        if (step >= lag)
            read_frame(ring, colour, depth, options);
    }

    tp_ring_destroy(ring); /* retires the images that are left */
    compute_free(vk.tensors, colour.data);
    compute_free(vk.tensors, depth.data);
    return 0;
}
