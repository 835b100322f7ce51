/* CUDA kernels as commands in a Vulkan command buffer. They need no context switch and no semaphore.
 * docs/renderers/kernels.md is the guide.
 *
 * This rests on two NVIDIA extensions, which NVIDIA labels experimental. Without them the calls here fail with
 * TP_ERROR_UNSUPPORTED and the reason, and the rest of the library works as ever.
 *
 * While a VkDevice with VK_NVX_binary_import exists, cuDNN's attention fails in that process for some shapes, such as
 * heads of 128. That is PyTorch's default scaled_dot_product_attention from Hopper on: call
 * torch.backends.cuda.enable_cudnn_sdp(False) first. The library enables the extension only where you ask for it. */
#ifndef TENSORPANE_LAUNCH_H
#define TENSORPANE_LAUNCH_H

#include "pool.h"

/* With tensorpane::tensorpane this header gives the whole library. tensorpane::interop defines the macro. */
#ifndef TP_INTEROP_ONLY
#include "vulkan.h"
#endif

#define TP_MAX_SHARED_BYTES 32768 /* of shared memory in a block, static and dynamic together */
#define TP_MAX_ARGUMENT_BYTES 4096

/* Before the device is made. tp_vk_get_requirements with TP_CONTEXT_LAUNCH does all three. ------------------------- */

/* TP_OK if a device can be created with what the next two calls ask for. That needs /dev/nvidia-uvm, which may appear
 * only when CUDA first starts. Any thread; does not block. */
TP_API tp_status tp_vk_check_launch(VkInstance instance, PFN_vkGetInstanceProcAddr get_proc,
                                    VkPhysicalDevice physical_device);

/* What to enable beyond tp_vk_device_extensions and tp_vk_device_features. Any thread; do not block. */
TP_API const char *const *tp_vk_launch_extensions(uint32_t *count);
TP_API void tp_vk_launch_features(VkPhysicalDeviceVulkan12Features *features12);

/* TP_OK if this context can launch kernels in a queue. Any thread; does not block. */
TP_API tp_status tp_context_check_launch(const tp_context *context);

/* Modules and kernels ------------------------------------------------------------------------------------------ */

/* Compiled CUDA code. Its __device__ and __constant__ variables are its own: a stream's kernels do not see them. */
typedef struct tp_module tp_module;
typedef struct tp_kernel tp_kernel;

typedef struct tp_module_desc {
    uint32_t struct_size TP_SIZE_OF(tp_module_desc);
    uint32_t reserved;
    const void *code; /* a fatbin, a cubin, or PTX with or without a final NUL; needs no alignment */
    size_t bytes;     /* at most 1 GiB */
} tp_module_desc;

/* Any thread; blocks while PTX compiles, and CUDA may block until the device is idle. */
TP_API tp_status tp_module_create(tp_context *context, const tp_module_desc *desc, tp_module **module);

/* Commands that launch its kernels must have finished, and may not be submitted again. Any thread; does not block. */
TP_API void tp_module_destroy(tp_module *module);

/* Finds a kernel, which lives as long as its module. A C++ kernel has its mangled name unless it is extern "C"; the
 * error lists the names that are there. Any thread; does not wait for the GPU. */
TP_API tp_status tp_module_kernel(tp_module *module, const char *name, tp_kernel **kernel);

/* Arguments ---------------------------------------------------------------------------------------------------- */

/* Outside a pool, a queue has addresses, surfaces and textures of its own, and CUDA's mean nothing there. So an
 * argument names the object, and the launch looks up its value. Make one with the functions below, which only fill in
 * these private fields: mistakes are reported by the launch. Surfaces and textures are refused on a device that has
 * VK_EXT_descriptor_heap enabled. Any thread; do not block. */
typedef struct tp_arg {
    uint32_t kind, member;
    const void *object;
    uint64_t value;
} tp_arg;

/* A number, signed or not. tp_arg_i64(0) is also a null pointer. */
TP_API tp_arg tp_arg_i32(int32_t value);
TP_API tp_arg tp_arg_i64(int64_t value);
TP_API tp_arg tp_arg_f32(float value);
TP_API tp_arg tp_arg_f64(double value);

/* Any other value, such as a struct, which the launch copies. It may hold pointers into pools as they are. Any
 * other value of exactly 8 bytes is refused unless it has a tp_arg_member, since it may be a CUDA pointer or handle. */
TP_API tp_arg tp_arg_bytes(const void *value, size_t size);

/* Replaces the member at that offset of the last tp_arg_bytes before it, and is no argument itself. This is how a
 * struct gets its pointers, surfaces and textures. */
TP_API tp_arg tp_arg_member(size_t offset, tp_arg member);

/* From the library's objects, which must be on the Vulkan side when the launch is recorded: in a frame that is open
 * there, or after tp_image_cmd_acquire or tp_buffer_cmd_acquire. The kernel sees what it would see on a stream through
 * tp_buffer_tensor, tp_image_level_surface, tp_image_texture and tp_image_filtered_texture. Here a depth image has no
 * surface, and an array or 3D image only the filtered texture. A surface needs STORAGE usage and a texture SAMPLED, and
 * a wrapped buffer SHADER_DEVICE_ADDRESS; the default usage has them. A texture, here and below, also needs a module
 * that is PTX or was built by tensorpane_add_kernels; docs/renderers/kernels.md says why. */
TP_API tp_arg tp_arg_buffer(const tp_buffer *buffer, uint64_t offset);
TP_API tp_arg tp_arg_surface(const tp_image *image, uint32_t level);
TP_API tp_arg tp_arg_texture(const tp_image *image);
TP_API tp_arg tp_arg_filtered_texture(const tp_image *image);

/* A pointer into one of the context's pools, or to the end of a block there, or NULL. The pool's buffer must be on the
 * Vulkan side, as above. */
TP_API tp_arg tp_arg_pointer(const void *pointer);

/* From your own objects, which need not be exportable, and need those same usages. The library cannot check that.
 * A texture has the view's format and swizzle, and the sampler's filters and coordinates. */
TP_API tp_arg tp_arg_vk_buffer(VkBuffer buffer, VkDeviceSize offset);
TP_API tp_arg tp_arg_vk_surface(VkImageView view);
TP_API tp_arg tp_arg_vk_texture(VkImageView view, VkSampler sampler);

/* Recording ---------------------------------------------------------------------------------------------------- */

/* These record one launch, outside a render pass, for a queue that supports compute. Images must be in
 * VK_IMAGE_LAYOUT_GENERAL. They record no barrier: order the launch against other commands and launches with a memory
 * barrier, as you would a dispatch. Its stage is COMPUTE_SHADER, and its accesses are SHADER_READ and SHADER_WRITE.
 * The bound pipelines, descriptors and push constants stay as they are.
 *
 * A call that fails records nothing. The command buffer may be submitted again while the objects and the module live.
 * The thread that holds cmd; do not block or allocate. */

typedef struct tp_launch {
    uint32_t struct_size TP_SIZE_OF(tp_launch);
    uint32_t grid[3], block[3]; /* none may be 0 */
    uint32_t shared_bytes;      /* dynamic shared memory */
    const tp_arg *args;
    uint32_t arg_count; /* of args, members included */
    uint32_t reserved;
} tp_launch;

TP_API tp_status tp_kernel_cmd_launch(const tp_kernel *kernel, VkCommandBuffer cmd, const tp_launch *launch);

/* tp_image_write and tp_image_read, by the same kernels, for a tensor that lies in buffer: one from tp_buffer_tensor,
 * or a view of that. For a tensor in a pool, buffer may be NULL. The image and the buffer are as for tp_arg_surface and
 * tp_arg_buffer. */
TP_API tp_status tp_image_cmd_write(tp_image *image, VkCommandBuffer cmd, const tp_buffer *buffer,
                                    const tp_tensor *tensor, const tp_copy *copy);
TP_API tp_status tp_image_cmd_read(tp_image *image, VkCommandBuffer cmd, const tp_buffer *buffer,
                                   const tp_tensor *tensor, const tp_copy *copy);

#endif
