/* The interop core: contexts, shared images and buffers, and rings, inside a renderer's device or on one of its own.
 * This is the header of tensorpane::interop, and docs/renderers/integration.md is the guide. pool.h adds memory with
 * one address, launch.h kernels in a queue, and graph.h whole CUDA graphs there. base.h has the conventions.
 *
 * Include volk.h, or define VK_NO_PROTOTYPES, before this header if you load Vulkan yourself. */
#ifndef TENSORPANE_INTEROP_H
#define TENSORPANE_INTEROP_H

#include "frame.h"
#include "handle.h"

#include <vulkan/vulkan_core.h>

/* Before the device is made. The instance and the device must be Vulkan 1.2 or later. -------------------------- */

#define TP_MAX_DEVICE_EXTENSIONS 32

/* All that a device must enable. Add your own extensions and features, and make the device from the result. */
typedef struct tp_vk_requirements {
    uint32_t struct_size TP_SIZE_OF(tp_vk_requirements);
    tp_device tensors; /* TP_DEVICE_CUDA or TP_DEVICE_CPU: where tensors will be with this device */
    VkPhysicalDevice physical_device;
    const char *extensions[TP_MAX_DEVICE_EXTENSIONS]; /* static strings; the library fills at most half */
    VkPhysicalDeviceVulkan12Features features12;      /* with its sType set, and no chain */
    VkPhysicalDeviceFeatures features;
    uint32_t extension_count;
    uint32_t flags; /* those of tp_context_desc.flags that the device can honour */
    uint32_t reserved;
} tp_vk_requirements;

/* With physical_device VK_NULL_HANDLE, chooses the device that tp_context_create would for desc. Given a device, it
 * ignores desc->device_index, and TP_DEVICE_AUTO means CUDA if that is a CUDA device. It lists only what the device
 * offers, and only what the library that you link can use. Any thread; blocks while CUDA starts. */
TP_API tp_status tp_vk_get_requirements(VkInstance instance, PFN_vkGetInstanceProcAddr get_proc,
                                        VkPhysicalDevice physical_device, const tp_context_desc *desc,
                                        tp_vk_requirements *requirements);

/* The next three give the same in parts, for an engine that wants the lists before it has made an instance. */

/* Finds the physical device that is CUDA device device_index, by UUID. Any thread; blocks while CUDA starts. */
TP_API tp_status tp_vk_physical_device(VkInstance instance, PFN_vkGetInstanceProcAddr get_proc, int32_t device_index,
                                       VkPhysicalDevice *physical_device);

/* The device extensions to enable for tensors on device. The list is static. Any thread; does not block. */
TP_API const char *const *tp_vk_device_extensions(tp_device device, uint32_t *count);

/* Switches on the features to enable, and leaves the others as they are. Either pointer may be NULL: timelineSemaphore
 * may come from its own struct instead. Any thread; does not block. */
TP_API void tp_vk_device_features(VkPhysicalDeviceFeatures *features, VkPhysicalDeviceVulkan12Features *features12);

/* Adoption ----------------------------------------------------------------------------------------------------- */

typedef struct tp_adopt_desc {
    uint32_t struct_size TP_SIZE_OF(tp_adopt_desc);
    tp_device tensors; /* AUTO: CUDA if physical_device is a CUDA device, else the CPU */
    PFN_vkGetInstanceProcAddr get_proc;
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    const VkDeviceCreateInfo
        *device_info;       /* what device was made with, to check extensions, features and queues; or see below */
    VkQueue queue;          /* must support compute; its family is each ring's default */
    VkQueue transfer_queue; /* optional: takes the barrier that first hands an object to CUDA */
    uint32_t queue_family;
    uint32_t transfer_queue_family;
    /* Called around each of the library's submits, on the thread that called it. Needed if another thread of yours
     * may be using these queues then. The calls here submit only to hand a new image or buffer to the tensor side,
     * to resize a pool, to check a graph, and where their names say so. */
    void (*lock_queue)(void *user, VkQueue queue);
    void (*unlock_queue)(void *user, VkQueue queue);
    void *user;
    /* In place of device_info, for a device that an engine made: what is enabled on it. The library believes you. */
    const VkPhysicalDeviceFeatures2 *features; /* with its chain */
    const char *const *extensions;
    uint32_t extension_count;
    uint32_t reserved;
} tp_adopt_desc;

/* Makes a context on your device, which must outlive it and its objects. The library never idles that device, and
 * destroys only what it made. Any thread; blocks while CUDA starts and the kernels load. */
TP_API tp_status tp_context_adopt(const tp_adopt_desc *desc, tp_context **context);

typedef struct tp_vk_handles {
    uint32_t struct_size TP_SIZE_OF(tp_vk_handles);
    uint32_t reserved;
    PFN_vkGetInstanceProcAddr get_proc;
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    VkQueue queue;
    VkQueue transfer_queue; /* the same as queue if there is no other */
    uint32_t queue_family;
    uint32_t transfer_queue_family;
} tp_vk_handles;

/* Fills in as much of handles as handles->struct_size has room for. You may submit to the queues of a context from
 * tp_context_create too, but not while another thread is in a call that does. Any thread; does not block. */
TP_API tp_status tp_context_get_vk_handles(const tp_context *context, tp_vk_handles *handles);

/* Wrapping your own objects ------------------------------------------------------------------------------------ */

enum { TP_MEMORY_DEDICATED = 1 << 0 }; /* allocated with VkMemoryDedicatedAllocateInfo */

/* Where an image or buffer is bound. In a CUDA context the object and its memory must be made exportable as
 * OPAQUE_FD, and an image is optimal unless TP_IMAGE_LINEAR says otherwise. In a CPU context the memory is
 * host-coherent and mapped, and an image is linear; on lavapipe, tp_image_wrap_from_info takes an optimal one too. */
typedef struct tp_vk_memory {
    uint32_t struct_size TP_SIZE_OF(tp_vk_memory);
    uint32_t flags;
    VkDeviceMemory memory;
    VkDeviceSize size;   /* of the whole allocation */
    VkDeviceSize offset; /* of the object in it */
    void *mapped;        /* CPU contexts: the address of the allocation's first byte */
} tp_vk_memory;

/* Give an object of yours a tensor side. It must be idle, exclusive to one queue family, and outlive the wrapper.
 * An image has one sample, and desc says how it was made. Its contents become undefined, unless it is a deferred
 * buffer. Any thread; block as tp_image_create does. */
TP_API tp_status tp_image_wrap(tp_context *context, VkImage handle, const tp_image_desc *desc,
                               const tp_vk_memory *memory, tp_image **image);
TP_API tp_status tp_buffer_wrap(tp_context *context, VkBuffer handle, const tp_buffer_desc *desc,
                                const tp_vk_memory *memory, tp_buffer **buffer);

/* The same from the info that made the image, which leaves less to get wrong. flags is 0 or TP_IMAGE_DEFERRED.
 * To keep the contents, give the layout that all of the image is in, and otherwise VK_IMAGE_LAYOUT_UNDEFINED. An image
 * with contents need not be idle. It must belong to the family of the context's queue, and have no work pending on
 * another queue; or, if you record its first barrier, to that barrier's family. */
TP_API tp_status tp_image_wrap_from_info(tp_context *context, VkImage handle, const VkImageCreateInfo *info,
                                         const tp_vk_memory *memory, VkImageLayout layout, uint32_t flags,
                                         tp_image **image);

/* The Vulkan handles, which live as long as the object. The view covers every layer and level, and is VK_NULL_HANDLE if
 * the image's usage is only transfer. Any thread; do not block. */
TP_API VkImage tp_image_vk(const tp_image *image);
TP_API VkImageView tp_image_vk_view(const tp_image *image);
TP_API VkBuffer tp_buffer_vk(const tp_buffer *buffer);
TP_API VkSemaphore tp_timeline_vk(const tp_timeline *timeline);

/* How Vulkan uses an object between its acquire and its release. With NULL or zeros: all commands, in GENERAL. */
typedef struct tp_vk_use {
    uint32_t struct_size TP_SIZE_OF(tp_vk_use);
    VkImageLayout layout;       /* after the acquire */
    VkImageLayout final_layout; /* before the release; 0: the same */
    uint32_t reserved;
    uint64_t stages; /* VkPipelineStageFlags2, or VkPipelineStageFlags */
    uint64_t access; /* VkAccessFlags2, or VkAccessFlags; 0: any */
} tp_vk_use;

/* Objects outside a ring --------------------------------------------------------------------------------------- */

/* Record the barrier that takes an object from the tensor side for a queue family, or gives it back, outside a render
 * pass. It may stay on the Vulkan side for good. You order the submit against streams, with a tp_timeline.
 * A deferred object may start with either call. That first barrier differs from later ones, so submit it once only.
 *
 * The library follows the order in which these calls are made. From acquire to release the object may be a launch's
 * argument, and tp_image_write and tp_image_read refuse it. One thread at a time for an object; do not block. */
TP_API tp_status tp_image_cmd_acquire(tp_image *image, VkCommandBuffer cmd, uint32_t queue_family,
                                      const tp_vk_use *use);
TP_API tp_status tp_image_cmd_release(tp_image *image, VkCommandBuffer cmd, uint32_t queue_family,
                                      const tp_vk_use *use);
TP_API tp_status tp_buffer_cmd_acquire(tp_buffer *buffer, VkCommandBuffer cmd, uint32_t queue_family,
                                       const tp_vk_use *use);
TP_API tp_status tp_buffer_cmd_release(tp_buffer *buffer, VkCommandBuffer cmd, uint32_t queue_family,
                                       const tp_vk_use *use);

/* The Vulkan side of a ring. frame.h says which threads may call. ---------------------------------------------- */

/* The queue family that the ring's frames will be submitted to, if not the context's. A transfer-only family runs
 * beside CUDA with no context switch. Only before the first begin. Does not block. */
TP_API tp_status tp_ring_vk_set_queue_family(tp_ring *ring, uint32_t family);

/* Open a frame, and record nothing. One submit must then wait, acquire, work, release and signal. The short way is
 * tp_frame_vk_commands and tp_frame_vk_submit. With a submit of your own, call tp_frame_vk_submitted after it. Or call
 * tp_frame_cancel. Unless you say otherwise, images are in VK_IMAGE_LAYOUT_GENERAL
 * after the acquire, and must be so again before the release. The frames of a LATEST ring go to one queue, where
 * one's release must come before the next one's acquire. Block for at most timeout_ms. */
TP_API tp_status tp_ring_vk_begin_write(tp_ring *ring, tp_frame **frame);
TP_API tp_status tp_ring_vk_begin_read(tp_ring *ring, tp_frame **frame);

/* Narrow the barriers and the wait of this one frame to how you use one of its objects. Call them before you record or
 * read those. The thread that holds the frame; do not block. */
TP_API tp_status tp_frame_vk_use_image(tp_frame *frame, uint32_t index, const tp_vk_use *use);
TP_API tp_status tp_frame_vk_use_buffer(tp_frame *frame, uint32_t index, const tp_vk_use *use);

/* Lends a command buffer that is recording, and has the frame's acquire in it. Record your commands there, and do not
 * end it. tp_frame_vk_submit or tp_frame_cancel takes it back.
 * The thread that holds the frame; blocks only if 64 of the library's submits for this ring are still running. */
TP_API tp_status tp_frame_vk_commands(tp_frame *frame, VkCommandBuffer *cmd);

/* A value of a timeline semaphore. */
typedef struct tp_vk_point {
    VkSemaphore semaphore;
    uint64_t value;
} tp_vk_point;

#define TP_MAX_SUBMIT_POINTS 32

/* What else goes into a frame's submit, such as a swapchain's semaphores. A binary semaphore's value is 0. */
typedef struct tp_vk_submit {
    uint32_t struct_size TP_SIZE_OF(tp_vk_submit);
    uint32_t reserved;
    VkQueue queue;            /* of the ring's family; VK_NULL_HANDLE: the context's queue of that family */
    const tp_vk_point *waits; /* all commands wait for them */
    const tp_vk_point *signals;
    uint32_t wait_count, signal_count; /* each at most TP_MAX_SUBMIT_POINTS */
    VkFence fence;                     /* unsignalled, or VK_NULL_HANDLE */
} tp_vk_submit;

/* Records the release into the lent command buffer, submits that with the frame's wait and signal, and closes the
 * frame. If the driver refuses the submit, the commands are lost and the frame stays open. The thread that holds the
 * frame; calls lock_queue, and does not block. */
TP_API tp_status tp_frame_vk_submit(tp_frame *frame, const tp_vk_submit *submit);

/* Record the barrier that takes an open frame from the tensor side, or gives it back, outside a render pass. For
 * added or attached objects the commands depend only on the slot, so they can be recorded once and submitted again;
 * but not from a frame that is the first use of a deferred or resized object.
 * The thread that holds the frame and cmd; do not block. */
TP_API tp_status tp_frame_cmd_acquire(tp_frame *frame, VkCommandBuffer cmd);
TP_API tp_status tp_frame_cmd_release(tp_frame *frame, VkCommandBuffer cmd);

/* The arguments of one vkCmdPipelineBarrier. */
typedef struct tp_vk_barriers {
    VkPipelineStageFlags src_stages, dst_stages;
    uint32_t buffer_count, image_count;
    const VkBufferMemoryBarrier *buffers;
    const VkImageMemoryBarrier *images;
} tp_vk_barriers;

/* All that a submit owes to a frame. The library owns this struct, and may add fields at its end. */
typedef struct tp_vk_sync {
    tp_vk_point wait; /* at wait_stages, or at VK_PIPELINE_STAGE_ALL_COMMANDS_BIT */
    tp_vk_point signal;
    tp_vk_barriers acquire, release; /* for a render graph, in place of tp_frame_cmd_acquire and _release */
    VkPipelineStageFlags wait_stages;
    uint32_t reserved;
} tp_vk_sync;

/* Valid while the frame is open on the Vulkan side; NULL if it is not. The thread that holds it; does not block. */
TP_API const tp_vk_sync *tp_frame_vk_sync(const tp_frame *frame);

#ifdef VK_VERSION_1_3
/* The same for vkQueueSubmit2 and vkCmdPipelineBarrier2. The library owns this struct, and may add fields at its end.
 */
typedef struct tp_vk_sync2 {
    VkSemaphoreSubmitInfo wait, signal;
    VkDependencyInfo acquire, release;
} tp_vk_sync2;

TP_API const tp_vk_sync2 *tp_frame_vk_sync2(const tp_frame *frame);
#endif

/* Closes a frame after vkQueueSubmit has taken its signal, and never before: the tensor side will wait for it. It
 * is refused if neither of the two calls above has given the signal. The thread that holds the frame; does not block.
 */
TP_API tp_status tp_frame_vk_submitted(tp_frame *frame);

/* For an engine that does its own submit, and lets nobody add a wait. The first submits the frame's wait and its
 * acquire. The engine must then submit its work, not just record it, to the same queue, which is of the ring's family.
 * The second submits the release and the signal, and closes the frame. Between the two, only tp_frame_cancel can close
 * it otherwise: that submits the same, and hands nothing over.
 * Before the first, give each image the layout that the engine believes it has, with tp_frame_vk_use_image.
 * The thread that holds the frame; they call lock_queue, and block only if 64 such submits are still running. */
TP_API tp_status tp_frame_vk_submit_acquire(tp_frame *frame, VkQueue queue);
TP_API tp_status tp_frame_vk_submit_release(tp_frame *frame, VkQueue queue);

#endif
