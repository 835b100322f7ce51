/* A Vulkan device, our own or a renderer's, and the plain memory and commands made on it. */
#pragma once

#include "interop/vulkan/instance.h"

#include <tensorpane/launch.h>

#include <stdatomic.h>

typedef struct tp_queue {
    VkQueue handle;
    uint32_t family;
    pthread_mutex_t mutex;
} tp_queue;

typedef struct tp_gpu {
    atomic_uint references;
    tp_instance instance;
    tp_physical physical;
    VkPhysicalDeviceLimits limits;
    VkPhysicalDeviceMemoryProperties memory;
    VkDevice device;
    bool owned;
    struct VolkDeviceTable vk;

    /* For each use, the first extension or feature that it needs and that is not enabled; or NULL. */
    const char *lacks_for_cuda, *lacks_for_launch, *lacks_for_pools, *lacks_extra; /* the last: of tp_needs */
    bool shares_memory, imports_host_memory, has_addresses;
    bool wide_textures; /* kernels take an image's handle as 64 bits: from Hopper on */
    uint64_t (*get_wide_handle)(VkDevice device, const VkImageViewHandleInfoNVX *info); /* NULL if it is not safe */
    const char *no_image_handles; /* why kernels cannot take surfaces and textures here; or NULL */

    tp_queue *work;     /* for compute, and for presenting */
    tp_queue *transfer; /* runs beside CUDA where there is such a family; else the same as work */
    tp_queue queues[2];
    void (*lock_queue)(void *user, VkQueue queue);
    void (*unlock_queue)(void *user, VkQueue queue);
    void *user;

    _Atomic(VkDeviceMemory) spare; /* see tp_gpu_spare_renew */
    uint32_t timeout_ms;           /* TP_GPU_TIMEOUT_MS */

    _Atomic uint64_t lost_at; /* the time when a call first said that the device is lost; 0 if none has */
    /* Detects a CUDA fault, after which a signal that Vulkan waits for never comes. NULL without a CUDA context. */
    tp_status (*_Atomic check_cuda)(int index);
    atomic_int cuda_index;
} tp_gpu;

/* Like tp_vk_check, and also sets lost_at if the device is lost. */
tp_status tp_gpu_check(tp_gpu *gpu, VkResult result, const char *call);

/* Returns TP_ERROR_LOST if lost_at is set. */
tp_status tp_gpu_check_alive(const tp_gpu *gpu);

/* Names an object of ours for debuggers and validation messages. */
void tp_gpu_name(tp_gpu *gpu, VkObjectType type, const void *handle, const char *format, ...) TP_PRINTF(4);

/* Calls a device function that returns a VkResult, with or without the device as its first argument. */
#define TP_VK(gpu, call, ...) tp_gpu_check(gpu, (gpu)->vk.call((gpu)->device, __VA_ARGS__), #call)
#define TP_VK_ON(gpu, call, ...) tp_gpu_check(gpu, (gpu)->vk.call(__VA_ARGS__), #call)

typedef struct tp_gpu_options {
    const uint32_t *present_family; /* if not NULL: the work queue's family, and swapchains are enabled */
    bool compute_only;              /* otherwise the work queue may lack graphics, for quicker switches */
    uint32_t flags;                 /* of tp_context_desc */
} tp_gpu_options;

/* Creates a device, which on success takes ownership of the instance. */
tp_status tp_gpu_create(tp_instance *instance, const tp_physical *physical, tp_gpu_options options, tp_gpu **gpu);
tp_status tp_gpu_adopt(const tp_adopt_desc *desc, tp_gpu **gpu);
tp_gpu *tp_gpu_retain(tp_gpu *gpu);
void tp_gpu_release(tp_gpu *gpu);

/* features.c */

#define TP_CUDA_EXTENSIONS VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME
#define TP_HOST_IMPORT_EXTENSION ((const char *[]){VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME})

/* What to ask of a device. The extras are for the layers above, so each of the two libraries has its own needs.c. */
typedef struct tp_device_needs {
    const char *extensions[3]; /* the extra ones, and then TP_CUDA_EXTENSIONS */
    uint32_t extra_count;
    const char *feature;   /* the name of an extra one, or NULL */
    size_t feature_offset; /* in VkPhysicalDeviceFeatures */
} tp_device_needs;

extern const tp_device_needs tp_needs;

/* Gives those of our extensions and features that the device offers. flags are those of tp_context_desc. */
tp_status tp_physical_requirements(const tp_instance *instance, const tp_physical *physical, tp_device tensors,
                                   uint32_t flags, tp_vk_requirements *requirements);

/* Appends those of the wanted extensions that the device offers. */
tp_status tp_physical_add_extensions(const tp_instance *instance, const tp_physical *physical,
                                     const char *const *wanted, size_t wanted_count, tp_vk_requirements *to);

/* Records which extensions and features are enabled. Fails without timelineSemaphore. */
tp_status tp_gpu_note_enabled(tp_gpu *gpu, const VkDeviceCreateInfo *info);

/* TP_OK if a device can be created with what kernels in a queue need. */
tp_status tp_physical_check_launch(const tp_instance *instance, const tp_physical *physical);

/* kernels.c: CUDA code on a Vulkan device, by VK_NVX_binary_import and VK_NVX_image_view_handle */

/* Call it before the rest. capability is the major number of CUDA's compute capability. */
tp_status tp_gpu_prepare_kernels(tp_gpu *gpu, int capability);

tp_status tp_gpu_module_create(tp_gpu *gpu, const void *code, size_t bytes, VkCuModuleNVX *module);
tp_status tp_gpu_function_create(tp_gpu *gpu, VkCuModuleNVX module, const char *name, VkCuFunctionNVX *function);
/* Both accept VK_NULL_HANDLE. */
void tp_gpu_module_destroy(tp_gpu *gpu, VkCuModuleNVX module);
void tp_gpu_function_destroy(tp_gpu *gpu, VkCuFunctionNVX function);

/* Kernel arguments: a buffer's address, and a view's handle (a texture if sampler is set, or else a surface). */
uint64_t tp_gpu_buffer_address(tp_gpu *gpu, VkBuffer buffer);
uint64_t tp_gpu_view_handle(tp_gpu *gpu, VkImageView view, VkSampler sampler);

void tp_cmd_launch(tp_gpu *gpu, VkCommandBuffer cmd, VkCuFunctionNVX function, const uint32_t grid[3],
                   const uint32_t block[3], uint32_t shared_bytes, const void *const *parameters, uint32_t count);

/* memory.c, images.c and buffers.c. Finish functions accept a zeroed or half-made object. */

/* After an allocation fails, NVIDIA's driver 580 refuses all that are as large until this device frees something on
 * that heap, however much CUDA has freed meanwhile. So each device keeps a spare 1-byte allocation there, which
 * tp_gpu_spare_renew frees and allocates again. */
tp_status tp_gpu_spare_renew(tp_gpu *gpu);
void tp_gpu_spare_finish(tp_gpu *gpu);

typedef enum tp_memory_kind {
    TP_MEMORY_DEVICE,
    TP_MEMORY_EXPORTABLE, /* on the device, and dedicated */
    TP_MEMORY_EXPORTABLE_LINEAR,
    TP_MEMORY_EXPORTABLE_MAPPED,
    TP_MEMORY_MAPPED,   /* coherent, and cached if possible */
    TP_MEMORY_DOWNLOAD, /* mapped, and cached if possible, even where that is not coherent */
} tp_memory_kind;

/* Flags of tp_image_desc that only the library sets. */
enum {
    /* Views may have another format of the same size, and the usage need only suit one of the formats. */
    TP_IMAGE_MUTABLE = 1 << 30,
    /* A mapped image with optimal tiling. lavapipe lays these out in rows too, and has no linear depth images. */
    TP_IMAGE_MAPPED_OPTIMAL = 1 << 29,
    /* The work queue and the transfer queue may both use the image, with no transfer of ownership. */
    TP_IMAGE_BOTH_QUEUES = 1 << 28,
};

typedef struct tp_allocation {
    VkMemoryRequirements needs;
    tp_memory_kind kind;
    VkImage image; /* one of these two */
    VkBuffer buffer;
    bool addressed;
    const tp_handle *import; /* NULL, or the memory to use in place of new; its fd stays open */
} tp_allocation;

#define TP_HANDLE_TYPE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

static inline bool tp_memory_is_exportable(tp_memory_kind kind)
{
    return kind == TP_MEMORY_EXPORTABLE || kind == TP_MEMORY_EXPORTABLE_LINEAR || kind == TP_MEMORY_EXPORTABLE_MAPPED;
}

bool tp_gpu_find_memory_type(const tp_gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags flags, uint32_t *type);
tp_status tp_gpu_allocate(tp_gpu *gpu, const tp_allocation *allocation, tp_vk_memory *memory, uint32_t *type);

/* A copy of a handle's fd, for a call that takes it over. */
tp_status tp_handle_duplicate(const tp_handle *handle, int *fd);

typedef struct tp_gpu_image {
    VkImage handle;
    VkImageView view;
    tp_vk_memory memory;
    VkExtent2D size;
} tp_gpu_image;

typedef struct tp_gpu_buffer {
    VkBuffer handle;
    tp_vk_memory memory;
    VkDeviceSize bytes;
    bool incoherent;
} tp_gpu_buffer;

/* A mapped image starts PREINITIALIZED, and any other UNDEFINED. In desc, only levels may be left at its default. */
tp_status tp_gpu_image_init(tp_gpu *gpu, tp_gpu_image *image, const tp_image_desc *desc, tp_memory_kind kind);
void tp_gpu_image_finish(tp_gpu *gpu, tp_gpu_image *image);

/* tp_gpu_image_init, but in the handle's memory if handle is not NULL. */
tp_status tp_gpu_image_import(tp_gpu *gpu, tp_gpu_image *image, const tp_image_desc *desc, tp_memory_kind kind,
                              const tp_handle *handle);

/* Fails unless the device can create that image. */
tp_status tp_gpu_image_check(tp_gpu *gpu, const tp_image_desc *desc, tp_memory_kind kind);

/* Every layer and level. */
VkImageSubresourceRange tp_image_desc_range(const tp_image_desc *desc);

/* A view with desc's format and usage, of desc->levels from first_level on. Leaves VK_NULL_HANDLE if the usage allows
 * no view. */
tp_status tp_gpu_view_create(tp_gpu *gpu, VkImage image, const tp_image_desc *desc, uint32_t first_level,
                             VkImageView *view);

/* The layout of each mip level of a linear or TP_IMAGE_MAPPED_OPTIMAL image. */
tp_status tp_gpu_image_level_layouts(tp_gpu *gpu, VkImage image, const tp_image_desc *desc,
                                     VkSubresourceLayout *levels);

tp_status tp_gpu_buffer_init(tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes, VkBufferUsageFlags usage,
                             tp_memory_kind kind);
void tp_gpu_buffer_finish(tp_gpu *gpu, tp_gpu_buffer *buffer);
void tp_gpu_buffer_name(tp_gpu *gpu, const tp_gpu_buffer *buffer, const char *name);

/* tp_gpu_buffer_init, but in the handle's memory if handle is not NULL. */
tp_status tp_gpu_buffer_import(tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes, VkBufferUsageFlags usage,
                               tp_memory_kind kind, const tp_handle *handle);

/* A buffer with no memory. Any part of it may be bound to imported memory, and the rest stays unbound. */
tp_status tp_gpu_sparse_buffer_init(tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes, VkBufferUsageFlags usage);

/* Binds a range of such a buffer, or with no memory unbinds it, and then signals `done`. */
tp_status tp_gpu_bind_sparse(tp_gpu *gpu, tp_queue *queue, VkBuffer buffer, const VkSparseMemoryBind *range,
                             tp_vk_point done);

/* Imports the whole pages that contain a range of host memory, as a transfer destination. `address` is at
 * buffer->memory.offset in the buffer. */
tp_status tp_gpu_buffer_import_host(tp_gpu *gpu, tp_gpu_buffer *buffer, void *address, size_t bytes);

/* Makes an idle, mapped buffer at least that large, to copy from. Its contents are lost if it grows. */
tp_status tp_gpu_upload_reserve(tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes);

/* The same for a buffer to copy to. Call it before each copy that follows a write by the CPU, and call
 * tp_gpu_download_invalidate between the copy's end and reading. */
tp_status tp_gpu_download_reserve(tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes);
tp_status tp_gpu_download_invalidate(tp_gpu *gpu, const tp_gpu_buffer *buffer);

/* commands.c */

void tp_queue_lock(tp_gpu *gpu, tp_queue *queue);
void tp_queue_unlock(tp_gpu *gpu, tp_queue *queue);

enum { TP_MAX_POINTS = 72 };

/* The semaphores of one submit. A binary semaphore has the value 0. */
typedef struct tp_points {
    uint32_t count;
    VkSemaphore semaphores[TP_MAX_POINTS];
    uint64_t values[TP_MAX_POINTS];
    VkFence fence; /* among signals; may be VK_NULL_HANDLE */
} tp_points;

void tp_points_add(tp_points *points, tp_vk_point point);

/* Ends and submits cmd, which may be VK_NULL_HANDLE. */
tp_status tp_gpu_submit(tp_gpu *gpu, tp_queue *queue, VkCommandBuffer cmd, const tp_points *waits,
                        const tp_points *signals);

/* Whether timelines can be exported and imported. */
bool tp_gpu_shares_timelines(const tp_gpu *gpu);
tp_status tp_gpu_timeline_create(tp_gpu *gpu, bool exportable, VkSemaphore *semaphore);

/* Waits on the host: TP_EMPTY after timeout_ns. */
tp_status tp_gpu_wait_for(tp_gpu *gpu, tp_vk_point point, uint64_t timeout_ns);

/* Waits for work that has been enqueued: an error after timeout_ms, or sooner if either device is lost. */
tp_status tp_gpu_wait(tp_gpu *gpu, tp_vk_point point);
tp_status tp_gpu_wait_within(tp_gpu *gpu, tp_vk_point point, tp_timeout *timeout); /* in place of timeout_ms */

/* tp_gpu_wait, before freeing `what`. If the work is stuck, logs that `what` is leaked and returns false. */
bool tp_gpu_drain(tp_gpu *gpu, tp_vk_point point, const char *what);

tp_status tp_gpu_pool_create(tp_gpu *gpu, const tp_queue *queue, VkCommandPool *pool);
tp_status tp_gpu_cmd_create(tp_gpu *gpu, VkCommandPool pool, VkCommandBuffer *cmd);
tp_status tp_gpu_cmd_begin(tp_gpu *gpu, VkCommandBuffer cmd);

/* One command buffer that is recorded, submitted and waited for, over and over. */
typedef struct tp_recorder {
    tp_queue *queue;
    VkCommandPool pool;
    VkCommandBuffer cmd;
    tp_vk_point done; /* its last submit */
} tp_recorder;

tp_status tp_recorder_init(tp_gpu *gpu, tp_recorder *recorder, tp_queue *queue);
/* Returns false if the last submit is stuck; then nothing that the submit uses may be freed. */
bool tp_recorder_finish(tp_gpu *gpu, tp_recorder *recorder);
/* Waits for the last submit, and starts recording. */
tp_status tp_recorder_begin(tp_gpu *gpu, tp_recorder *recorder);
/* Submits the command buffer, after adding the recorder's next timeline point to signals. */
tp_status tp_recorder_submit(tp_gpu *gpu, tp_recorder *recorder, const tp_points *waits, tp_points *signals);

/* A barrier on all memory, from the given stages' writes to any access by the next. */
void tp_cmd_barrier(tp_gpu *gpu, VkCommandBuffer cmd, VkPipelineStageFlags from, VkPipelineStageFlags to);

/* Changes an image's layout after all earlier commands and before all later ones. */
void tp_cmd_layout(tp_gpu *gpu, VkCommandBuffer cmd, VkImage image, VkImageLayout from, VkImageLayout to);

/* Copies a rectangle of an image in GENERAL to an offset in a mapped buffer, for the host to read. */
void tp_cmd_readback(tp_gpu *gpu, VkCommandBuffer cmd, VkImage image, VkRect2D area, const tp_gpu_buffer *buffer,
                     VkDeviceSize offset);

#define TP_COLOR_LAYERS(count) ((VkImageSubresourceLayers){VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, (count)})
#define TP_COLOR_RANGE(count) ((VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, (count)})
