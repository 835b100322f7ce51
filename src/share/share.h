/* Contexts and shared objects, as the rest of the library sees them. */
#ifndef TP_SHARE_H
#define TP_SHARE_H

#include "vulkan/gpu.h"

#include "backend.h"
#include "conversion.h"
#include "tensor/sheet.h"

struct tp_timeline {
    tp_context *context;
    VkSemaphore semaphore;
    tp_timeline_face face;
};

/* What a context needs to launch kernels in a queue. */
typedef struct tp_launcher {
    bool ready;
    char cause[TP_MESSAGE_SIZE]; /* if it is not */
    VkSampler sampler;           /* samples as tp_image_texture does */
    VkCuModuleNVX module;
    VkCuFunctionNVX conversions[TP_KERNEL_COUNT];
} tp_launcher;

struct tp_context {
    atomic_uint references;
    tp_gpu *gpu;
    tp_backend *backend;
    tp_launcher launcher;

    /* For the submit that first hands each new object to the tensor side. */
    tp_queue *handover_queue;
    pthread_mutex_t handover_mutex;
    VkCommandPool handover_pool;
    tp_timeline handovers;
    /* The same values for the host to wait on. Synchronization validation ignores a semaphore that was exported, and
     * would report each object's first use as a race. */
    VkSemaphore private_handovers;
    uint64_t handover_count;
};

/* That submit. */
typedef struct tp_handover {
    VkCommandBuffer cmd;
    uint64_t value;        /* of context->handovers; 0 if there was none */
    bool behind_streams;   /* it has run, so no stream needs to wait for it */
    bool seen_from_vulkan; /* the Vulkan side has waited for it on the host */
} tp_handover;

enum {
    TP_USUAL_IMAGE_USAGE =
        VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT
};

/* What images and buffers have in common. It is the first member of both. */
typedef struct tp_shared {
    tp_context *context;
    bool is_image;
    bool wrapped; /* the Vulkan object and its memory are the caller's */
    bool in_ring;
    tp_handover handover;
    atomic_uint acquires; /* open Vulkan frames that hold it; outside a ring, 1 from acquire to release */
    atomic_uint family;   /* of the last of them */
} tp_shared;

/* A view for kernels in a queue, and the surface or texture that they take for it. */
typedef struct tp_kernel_view {
    VkImageView view; /* VK_NULL_HANDLE if the image allows none */
    uint64_t handle;
} tp_kernel_view;

struct tp_image {
    tp_shared shared;
    tp_image_desc desc; /* with no defaults left in it */
    tp_gpu_image vk;
    VkImageLayout layout; /* on the tensor side: GENERAL, or PREINITIALIZED before a lazy CPU image's first acquire */
    tp_image_face face;
    tp_kernel_view queue_surface, queue_texture;

    /* A CPU image's texels as another device sees them, so that a relay copies straight into them. */
    tp_gpu *visitor; /* NULL until that has been tried */
    tp_gpu_buffer visitors_buffer;
};

struct tp_buffer {
    tp_shared shared;
    tp_buffer_desc desc; /* with no defaults left in it */
    tp_gpu_buffer vk;
    tp_buffer_face face;
    uint64_t queue_address; /* for kernels in a queue; 0 if it has none */
};

/* context.c */

/* A context on a device that exists. cuda_index is -1 for the CPU. */
tp_status tp_context_create_on(tp_gpu *gpu, int cuda_index, tp_context **context);

/* A CPU context on the Vulkan device with that UUID, or with NULL on the best. */
tp_status tp_context_create_for_cpu(const uint8_t *uuid, tp_context **context);
tp_context *tp_context_retain(tp_context *context);

static inline bool tp_context_is_cuda(const tp_context *context)
{
    return context->backend->device == TP_DEVICE_CUDA;
}

static inline tp_memory_kind tp_context_memory_kind(const tp_context *context)
{
    return tp_context_is_cuda(context) ? TP_MEMORY_EXPORTABLE : TP_MEMORY_MAPPED;
}

/* The Vulkan device that is a CUDA device. */
tp_status tp_match_cuda(const tp_physicals *list, int cuda_index, const tp_physical **match);

/* A contiguous tensor on this context's device. */
tp_tensor tp_context_tensor(const tp_context *context, void *data, tp_dtype dtype, int ndim, const int64_t *shape);

/* tp_tensor_check, and that the tensor is on this context's device. */
tp_status tp_context_check_tensor(tp_context *context, const tp_tensor *tensor);

/* Whether the device has images large enough. */
tp_status tp_context_check_sheet(const tp_context *context, const tp_sheet *sheet);

/* tp_tensor_check, and the CUDA device that the tensor is on, or -1 for the CPU. */
tp_status tp_tensor_locate(const tp_tensor *tensor, int *cuda_index);

/* launcher.c */

/* Leaves the context without a launcher, and with the cause, if anything stands in the way. */
void tp_launcher_init(tp_context *context);
void tp_launcher_finish(tp_context *context);

/* Makes the views that the image's usage allows, if its context can launch. */
tp_status tp_image_init_kernel_views(tp_image *image);
void tp_image_finish_kernel_views(tp_image *image);

/* ownership.c: which side has an object */

static inline const char *tp_shared_noun(const tp_shared *object)
{
    return object->is_image ? "image" : "buffer";
}

/* Notes that a queue family has taken the object, or has given it back. */
void tp_shared_note_acquire(tp_shared *object, uint32_t family);
void tp_shared_note_release(tp_shared *object);

/* crossing.c: memory and barriers between the two sides */

/* Reads a caller's description of memory that must hold `needs`. */
tp_status tp_memory_read(tp_context *context, tp_vk_memory *memory, const tp_vk_memory *theirs,
                         VkMemoryRequirements needs);
tp_status tp_memory_export_init(tp_context *context, const tp_vk_memory *memory, tp_memory_export *export);

typedef struct tp_crossing {
    tp_vk_barriers barriers; /* points into the arrays below */
    VkImageMemoryBarrier images[TP_MAX_FRAME_OBJECTS];
    VkBufferMemoryBarrier buffers[TP_MAX_FRAME_OBJECTS];
    VkAccessFlags src_access, dst_access;
    uint32_t src_family, dst_family;
} tp_crossing;

/* Starts the barriers that acquire objects for a queue family, or release them from it. */
void tp_crossing_init(tp_crossing *crossing, bool cuda, uint32_t family, bool acquire);
/* An image goes from that layout to GENERAL. */
void tp_crossing_add(tp_crossing *crossing, const tp_shared *object, VkImageLayout from);
void tp_crossing_record(const tp_crossing *crossing, tp_gpu *gpu, VkCommandBuffer cmd);

/* Submits an object's first release. */
tp_status tp_handover_submit(tp_shared *object);
/* Blocks until it has run. */
tp_status tp_handover_wait(tp_shared *object);
/* Makes a stream wait for it instead. */
tp_status tp_handover_enqueue_wait(tp_shared *object, tp_stream stream);
/* Before the first acquire. That is behind it already, by way of the stream, but validation cannot see so. */
void tp_handover_observe(tp_shared *object);
/* Returns false if it is stuck, and the object must be leaked. */
bool tp_handover_finish(tp_shared *object);

/* image.c */

/* An image for sheets, made without waiting for anything. A stream must tp_handover_enqueue_wait before using it. */
tp_status tp_image_create_lazy(tp_context *context, const tp_sheet *sheet, VkExtent2D size, tp_image **image);
bool tp_image_holds(const tp_image *image, const tp_sheet *sheet);
/* Whether its format and size suit the sheet, which is all that matters unless the caller writes a surface. */
bool tp_face_holds(const tp_image_face *face, const tp_sheet *sheet);

/* Enqueues the copy of a tensor, which has passed tp_context_check_tensor, into an image that holds its sheet. */
tp_status tp_image_write_sheet(tp_image *image, const tp_sheet *sheet, const tp_tensor *tensor, tp_stream stream);

/* timeline.c */

tp_status tp_timeline_init(tp_timeline *timeline, tp_context *context);
void tp_timeline_finish(tp_timeline *timeline);
tp_status tp_timeline_value(const tp_timeline *timeline, uint64_t *value);

/* The public calls, less the check of the stream. */
tp_status tp_timeline_enqueue_wait(tp_timeline *timeline, uint64_t value, tp_stream stream);
tp_status tp_timeline_enqueue_signal(tp_timeline *timeline, uint64_t value, tp_stream stream);

static inline tp_vk_point tp_timeline_point(const tp_timeline *timeline, uint64_t value)
{
    return (tp_vk_point){timeline->semaphore, value};
}

/* frame.c */

typedef struct tp_objects {
    tp_image *images[TP_MAX_FRAME_OBJECTS];
    tp_buffer *buffers[TP_MAX_FRAME_OBJECTS];
    uint32_t image_count, buffer_count;
} tp_objects;

/* What an open frame gives its holder. Rings hand these out, and the painter reads them. */
struct tp_frame {
    tp_context *context;
    bool open, on_vulkan;
    bool foreign; /* CUDA in another process wrote it */
    tp_objects objects;
    bool has_sheet; /* then the first image holds it */
    tp_sheet sheet;
    uint64_t number;
    tp_vk_sync sync;
    tp_crossing acquire, release;
};

/* Works out the frame's barriers for a queue family. */
void tp_frame_prepare_barriers(tp_frame *frame, uint32_t family);

/* Submits what the recorder holds, with this one frame's wait and signal. */
tp_status tp_frame_submit(const tp_frame *frame, tp_recorder *recorder);

/* Notes for each of its objects that the Vulkan side has opened the frame, or closed it. */
void tp_frame_note_acquire(tp_frame *frame, uint32_t family);
void tp_frame_note_release(tp_frame *frame);

/* Notes that the barriers were submitted. */
void tp_frame_crossed(tp_frame *frame);

/* Fails unless the frame is open, on that side. */
tp_status tp_frame_check(const tp_frame *frame, bool on_vulkan);

#endif
