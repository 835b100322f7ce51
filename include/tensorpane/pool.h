/* Pools: memory that has one address in CUDA and in Vulkan. docs/renderers/pools.md is the guide.
 *
 * In a CUDA context a pointer into a pool is also a VkDeviceAddress, so streams, shaders and kernels in a queue all use
 * it as it is. In a CPU context a pool is mapped host memory, for which Vulkan has addresses of its own. */
#ifndef TENSORPANE_POOL_H
#define TENSORPANE_POOL_H

#include "interop.h"

/* Switches on the features that pools need in a CUDA context, for an engine that makes its own device.
 * tp_vk_get_requirements with TP_CONTEXT_POOLS does the same. Any thread; does not block. */
TP_API void tp_vk_pool_features(VkPhysicalDeviceFeatures *features, VkPhysicalDeviceVulkan12Features *features12);

typedef struct tp_pool tp_pool;

typedef struct tp_pool_desc {
    uint32_t struct_size TP_SIZE_OF(tp_pool_desc);
    /* Further VkBufferUsageFlags. A pool is always a storage, uniform, vertex, index, indirect and transfer buffer, and
     * has an address if the device has bufferDeviceAddress. */
    uint32_t usage;
    /* The most that it may grow to, rounded up to a multiple of 2 MiB. 0: 32 GiB or the GPU's memory if that is less,
     * or 256 MiB in a CPU context. A CPU context allocates this much at once, and lavapipe pays only for the pages in
     * use. On CUDA it takes only addresses, of which a process has about 880 GiB for all its pools. */
    uint64_t max_bytes;
    const char *label; /* as in tp_image_desc */
} tp_pool_desc;

/* Makes an empty pool, on the tensor side. Any thread; blocks as tp_image_create does. */
TP_API tp_status tp_pool_create(tp_context *context, const tp_pool_desc *desc, tp_pool **pool);

/* Frees the pool with all of its blocks, once no ring or graph retains it. Vulkan must have finished with it.
 * Any thread; blocks until the streams' work so far has finished, as cudaFree does. */
TP_API void tp_pool_destroy(tp_pool *pool);

/* Allocates a block with undefined contents, on whichever side the pool is. Its offset in the pool's buffer is a
 * multiple of 256. The pool grows in steps of 2 MiB.
 * Any thread, during a stream's capture too. To grow, it binds memory on one of the context's queues and blocks until
 * that is done: it calls lock_queue, and prefers the transfer queue. */
TP_API tp_status tp_pool_allocate(tp_pool *pool, uint64_t bytes, void **data);

/* Frees a block that both sides have finished with, and accepts NULL. A graph keeps its blocks until it is destroyed.
 * Any thread. To give memory back to the driver it blocks as tp_pool_destroy does, which spoils a stream's capture. */
TP_API tp_status tp_pool_free(tp_pool *pool, void *data);

/* The memory that the pool holds now. Any thread; does not block. */
TP_API uint64_t tp_pool_bytes(const tp_pool *pool);

/* Finds the VkBuffer and the offset of a pointer into any of the pool's blocks. Any thread; does not block. */
TP_API tp_status tp_pool_locate(const tp_pool *pool, const void *data, VkBuffer *buffer, VkDeviceSize *offset);

/* The address by which a shader reaches a pointer into any of the pool's blocks. In a CUDA context that is the pointer
 * itself. 0 for any other pointer, or without bufferDeviceAddress. Any thread; does not block. */
TP_API VkDeviceAddress tp_pool_address(const tp_pool *pool, const void *data);

/* The whole pool as one buffer, which the pool owns: do not destroy it. It crosses between the sides as any buffer
 * does: attach it to a TP_RING_TURNS ring, or use tp_buffer_cmd_acquire and tp_buffer_cmd_release. It cannot be
 * exported, and has no tensor. Any thread; does not block. */
TP_API tp_buffer *tp_pool_buffer(tp_pool *pool);

#endif
