/* Contexts, and the objects that Vulkan and the tensor side share: images, buffers and timelines.
 *
 * These objects do no synchronization of their own. Most programs get them from a ring (frame.h), which does. */
#ifndef TENSORPANE_CONTEXT_H
#define TENSORPANE_CONTEXT_H

#include "tensor.h"

/* A Vulkan device paired with the device that its tensors are on: the CUDA device with the same UUID, or the CPU.
 * Objects keep their context alive, so they may be destroyed in any order. */
typedef struct tp_context tp_context;

enum {
    /* Enable kernels in a queue (launch.h), if the device can run them. While such a device exists, cuDNN's attention
     * can fail in this process; see launch.h. */
    TP_CONTEXT_LAUNCH = 1 << 0,
    TP_CONTEXT_POOLS = 1 << 1, /* enable the features that pools need (pool.h), if the device has them */
};

typedef struct tp_context_desc {
    uint32_t struct_size TP_SIZE_OF(tp_context_desc);
    tp_device device;
    int32_t device_index; /* the CUDA ordinal */
    uint32_t flags;
} tp_context_desc;

/* Makes a context with a Vulkan device of its own; tp_context_adopt borrows a renderer's.
 * Any thread; blocks while the drivers start and the kernels load. */
TP_API tp_status tp_context_create(const tp_context_desc *desc, tp_context **context);

/* Any thread; may block while a Vulkan device of its own shuts down. */
TP_API void tp_context_destroy(tp_context *context);

/* TP_DEVICE_CUDA or TP_DEVICE_CPU: where this context's tensors must be. Any thread; does not block. */
TP_API tp_device tp_context_device(const tp_context *context);

/* Its CUDA ordinal, or -1 for the CPU. Any thread; does not block. */
TP_API int32_t tp_context_device_index(const tp_context *context);

/* Images ------------------------------------------------------------------------------------------------------- */

typedef struct tp_image tp_image;

/* The formats that can be shared. Each has the value of its VkFormat, so either name will do. */
enum {
    TP_FORMAT_R8 = 9, /* UNORM */
    TP_FORMAT_RG8 = 16,
    TP_FORMAT_RGBA8 = 37,
    TP_FORMAT_BGRA8 = 44,
    TP_FORMAT_RGBA8_SRGB = 43, /* the bytes cross as they are, encoded */
    TP_FORMAT_BGRA8_SRGB = 50,
    TP_FORMAT_R16 = 70, /* UNORM */
    TP_FORMAT_RG16 = 77,
    TP_FORMAT_RGBA16 = 91,
    TP_FORMAT_R16F = 76,
    TP_FORMAT_RG16F = 83,
    TP_FORMAT_RGBA16F = 97,
    TP_FORMAT_R32F = 100,
    TP_FORMAT_RG32F = 103,
    TP_FORMAT_RGBA32F = 109,
    TP_FORMAT_R8UI = 13,
    TP_FORMAT_RG8UI = 20,
    TP_FORMAT_RGBA8UI = 41,
    TP_FORMAT_R16UI = 74,
    TP_FORMAT_RG16UI = 81,
    TP_FORMAT_RGBA16UI = 95,
    TP_FORMAT_R32UI = 98,
    TP_FORMAT_RG32UI = 101,
    TP_FORMAT_RGBA32UI = 107,
    TP_FORMAT_R32I = 99,
    TP_FORMAT_RG32I = 102,
    TP_FORMAT_RGBA32I = 108,
    TP_FORMAT_R8I = 14,
    TP_FORMAT_RG8I = 21,
    TP_FORMAT_RGBA8I = 42,
    TP_FORMAT_R16I = 75,
    TP_FORMAT_RG16I = 82,
    TP_FORMAT_RGBA16I = 96,
    TP_FORMAT_R8_SNORM = 10,
    TP_FORMAT_RG8_SNORM = 17,
    TP_FORMAT_RGBA8_SNORM = 38,
    TP_FORMAT_R16_SNORM = 71,
    TP_FORMAT_RG16_SNORM = 78,
    TP_FORMAT_RGBA16_SNORM = 92,
    /* Packed: a copy converts each channel, and your own kernels see one unsigned 32-bit word. */
    TP_FORMAT_A2B10G10R10 = 64, /* UNORM */
    TP_FORMAT_B10G11R11F = 122,
    TP_FORMAT_D16 = 124, /* UNORM */
    TP_FORMAT_D32F = 126,
};

/* Finds the format of a name such as "rgba8" or "D32F": those above, in any case. Any thread; does not block. */
TP_API tp_status tp_format_from_name(const char *name, uint32_t *format);

enum {
    /* Rows in plain memory, so the image is a tensor and has no surface. CUDA writes it a little faster; Vulkan can
     * sample and copy it, but seldom draw into it. It is 2D, with one layer and one level. In a CPU context every
     * image that the library creates is linear. */
    TP_IMAGE_LINEAR = 1 << 0,
    /* A cube map: six square layers, in the order +X, -X, +Y, -Y, +Z, -Z. */
    TP_IMAGE_CUBE = 1 << 1,
    /* Making the image submits nothing and never blocks. It belongs to neither side until its first barrier: record
     * tp_image_cmd_acquire or tp_image_cmd_release, or give it to a ring, which sees to that. */
    TP_IMAGE_DEFERRED = 1 << 2,
    /* For tp_image_export in a CPU context, if its device can export. A CUDA context's images need no flag. */
    TP_IMAGE_EXPORTABLE = 1 << 3,
};

#define TP_ALL_LEVELS 0xffffffffu /* a whole mip chain, down to one texel */

typedef struct tp_image_desc {
    uint32_t struct_size TP_SIZE_OF(tp_image_desc);
    uint32_t format; /* TP_FORMAT_* or VkFormat */
    uint32_t width;
    uint32_t height;
    uint32_t layers; /* 0: one. More than one makes an array image. */
    uint32_t usage;  /* VkImageUsageFlags; 0: sampled and transfer, and storage if the context can launch */
    uint32_t flags;
    uint32_t depth; /* 0: a 2D image. Otherwise it is 3D, and has one layer. */
    /* Of mips; 0: one. An array image or a cube map has one level or TP_ALL_LEVELS: with part of a chain, CUDA and
     * Vulkan disagree on where its layers are. */
    uint32_t levels;
    uint32_t reserved;
    const char *label; /* its name in debuggers and validation messages; NULL: one that says what it is */
} tp_image_desc;

/* Makes an image with undefined contents. It starts on the tensor side, in VK_IMAGE_LAYOUT_GENERAL.
 * Any thread; submits a barrier and blocks until it has run, unless it is deferred. If the queue is still busy after
 * ten seconds, it fails and has submitted nothing that uses the image. */
TP_API tp_status tp_image_create(tp_context *context, const tp_image_desc *desc, tp_image **image);

/* Both sides must have finished with the image. Any thread; CUDA may block until the device is idle. */
TP_API void tp_image_destroy(tp_image *image);

/* Adds a reference to an image, which may be a ring's, and returns the image. tp_image_destroy drops one, and frees the
 * image with the last. Any thread; does not block. */
TP_API tp_image *tp_image_retain(tp_image *image);

/* Fills in as much of desc as desc->struct_size has room for, with no defaults left and no label. It is good for making
 * another such image; levels is a count, so set TP_ALL_LEVELS again for another size. Any thread; does not block. */
TP_API tp_status tp_image_get_desc(const tp_image *image, tp_image_desc *desc);

/* Level 0 as your own kernels see it: a cudaSurfaceObject_t, a cudaTextureObject_t (point sampling in texel
 * coordinates, clamped, UNORM and SNORM read as float) and a cudaArray_t. All are layered, 3D or a cube map as the
 * image is, live as long as it does, and are 0 for a linear one. An array image with mips has no such texture,
 * since CUDA would misplace its layers; use one of the next two. Any thread; do not block. */
TP_API unsigned long long tp_image_surface(const tp_image *image);
TP_API unsigned long long tp_image_texture(const tp_image *image);
TP_API struct cudaArray *tp_image_array(const tp_image *image);

/* The same for every level: its surface, or 0 if there is no such level; a texture with linear and mip filtering, in
 * coordinates from 0 to 1, or 0 for an integer or packed format; and a cudaMipmappedArray_t, for other sampling. */
TP_API unsigned long long tp_image_level_surface(const tp_image *image, uint32_t level);
TP_API unsigned long long tp_image_filtered_texture(const tp_image *image);
TP_API struct cudaMipmappedArray *tp_image_mipmapped_array(const tp_image *image);

/* Level 0 of a linear image as a [layers or depth, height, width, channels] tensor, with no copy. Fails for any other
 * image, which has no address. Any thread; does not block. */
TP_API tp_status tp_image_tensor(const tp_image *image, tp_tensor *tensor);

enum {
    TP_COPY_SCALE = 1 << 0,        /* scale and bias are set */
    TP_COPY_FLIP_Y = 1 << 1,       /* y points up: row 0 of the first tile is the region's last row */
    TP_COPY_COLUMN_MAJOR = 1 << 2, /* tiles fill a column before the next one */
    TP_COPY_WHOLE = 1 << 3,        /* refuse a tensor whose tiles do not span the region, or else the image */
};

/* Where a tensor lies in an image. Each item of a batch is a tile. Tiles fill the region with no gap, and go on
 * in the next layer when it is full, so a batch maps to an atlas, an array image and a cube map alike. In a 3D image
 * the tiles are the slices of a [D, H, W], [D, H, W, C] or [C, D, H, W] tensor, one behind the other. */
typedef struct tp_copy {
    uint32_t struct_size TP_SIZE_OF(tp_copy);
    uint32_t flags;
    tp_layout layout;       /* AUTO: the axis that fits the image's channels holds them; refused if two do */
    uint32_t x, y;          /* the region's corner */
    uint32_t width, height; /* its size; 0: the tensor's for one tile, up to the image's edge for a batch */
    uint32_t layer;         /* the first layer, or the first slice of a 3D image */
    float scale[4];         /* destination = source * scale + bias, for each of R, G, B and A */
    float bias[4];          /* a channel whose scale and bias are both 0 is copied unscaled */
    uint32_t level;         /* of mips; the region is in its texels */
} tp_copy;

/* Copy a tensor into an image, or an image into a tensor, in one kernel ordered on stream.
 *
 * Numbers keep their value, and integers are rounded to nearest and saturated, with NaN as 0. A UNORM texel is 0..1
 * to a float or bool tensor, and its code (0..255 or 0..65535) to an integer tensor; likewise SNORM, from -1 to 1.
 * The codes of A2B10G10R10 are 0..1023, and 0..3 for alpha, so a u8 tensor needs a scale.
 * Equal types are copied bit for bit. Writing fills channels that the tensor lacks with 0, and alpha with 1, but one
 * channel fills R, G and B of an image that has them. Reading takes as many channels as the tensor has, so three drop
 * alpha.
 *
 * A ring's image must be in a frame that is open on the tensor side. The stream may instead be capturing a graph:
 * launch that only inside such a frame, and not once the image is destroyed. Any thread; do not block. */
TP_API tp_status tp_image_write(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream);
TP_API tp_status tp_image_read(tp_image *image, const tp_tensor *tensor, const tp_copy *copy, tp_stream stream);

/* Buffers ------------------------------------------------------------------------------------------------------ */

typedef struct tp_buffer tp_buffer;

enum { TP_BUFFER_DEFERRED = 1 << 0, TP_BUFFER_EXPORTABLE = 1 << 1 }; /* as for an image */

typedef struct tp_buffer_desc {
    uint32_t struct_size TP_SIZE_OF(tp_buffer_desc);
    uint32_t usage; /* VkBufferUsageFlags; 0: storage and transfer. A context that can launch adds the address. */
    uint64_t bytes;
    uint32_t flags;
    uint32_t reserved;
    const char *label; /* as in tp_image_desc */
} tp_buffer_desc;

/* Makes a buffer with undefined contents, on the tensor side. Any thread; blocks as tp_image_create does. */
TP_API tp_status tp_buffer_create(tp_context *context, const tp_buffer_desc *desc, tp_buffer **buffer);

/* Makes a buffer of CUDA memory of yours, with its contents and no copy. It starts on the tensor side, where its
 * address stays data. The bytes must lie in one allocation from cuMemCreate, made with
 * CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR and mapped whole; keep it mapped while the buffer lives. Any thread; submits
 * nothing and does not wait for the GPU. */
TP_API tp_status tp_buffer_import(tp_context *context, void *data, const tp_buffer_desc *desc, tp_buffer **buffer);

/* As tp_image_get_desc. */
TP_API tp_status tp_buffer_get_desc(const tp_buffer *buffer, tp_buffer_desc *desc);

/* Both sides must have finished with the buffer. Any thread; CUDA may block until the device is idle. */
TP_API void tp_buffer_destroy(tp_buffer *buffer);

/* As tp_image_retain. */
TP_API tp_buffer *tp_buffer_retain(tp_buffer *buffer);

/* The start of the buffer as a contiguous tensor, with no copy: tensor->data is a device pointer in a CUDA context.
 * Fails if the shape needs more bytes than there are. Any thread; does not block. */
TP_API tp_status tp_buffer_tensor(const tp_buffer *buffer, tp_dtype dtype, int ndim, const int64_t *shape,
                                  tp_tensor *tensor);

/* Timelines ---------------------------------------------------------------------------------------------------- */

/* A timeline semaphore that streams and queues both wait on and signal. It starts at 0. */
typedef struct tp_timeline tp_timeline;

/* Any thread; does not wait for the GPU. */
TP_API tp_status tp_timeline_create(tp_context *context, tp_timeline **timeline);

/* Every wait and signal must have finished. Any thread; does not wait for the GPU. */
TP_API void tp_timeline_destroy(tp_timeline *timeline);

/* Enqueue a signal or a wait on stream. Values must rise in the order in which the signals run. CUDA's wait has no
 * timeout, so enqueue the signal first. Any thread; do not block, except that in a CPU context the wait blocks the
 * caller, for up to ten seconds. */
TP_API tp_status tp_timeline_signal(tp_timeline *timeline, uint64_t value, tp_stream stream);
TP_API tp_status tp_timeline_wait(tp_timeline *timeline, uint64_t value, tp_stream stream);

#endif
