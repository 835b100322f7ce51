/* The addresses and the memory behind a pool.
 *
 * On CUDA the pool is a sparse buffer, and CUDA reserves that buffer's addresses. CUDA must also be the one to
 * allocate: when it maps memory that Vulkan allocated for a sparse buffer, the two see different bytes, with no error.
 */
#include "interop/share/pool.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    DEFAULT_MAPPED_BYTES = 256 << 20,
    MAX_DOUBLINGS = 4,
    MAX_TRIES = 64, /* with those doublings, enough for the 1 TiB of addresses that a Vulkan device has */
};

/* All the pools of a process share those addresses, and PyTorch may keep one that its user has dropped. */
static const uint64_t DEFAULT_SPARSE_BYTES = UINT64_C(32) << 30;

/* Below this, a pointer among a kernel's arguments could not be told from a small number. */
static const uint64_t LEAST_START = UINT64_C(1) << 32;

static tp_status init_mapped(tp_pool *pool, uint64_t limit)
{
    tp_buffer *buffer = pool->buffer;
    pool->max_bytes = TP_ROUND_UP(limit ? limit : DEFAULT_MAPPED_BYTES, TP_GRANULE_BYTES);
    TP_TRY(tp_gpu_buffer_init(buffer->shared.context->gpu, &buffer->vk, pool->max_bytes, buffer->desc.usage,
                              TP_MEMORY_MAPPED));
    buffer->imported.data = pool->start = buffer->vk.memory.mapped;
    return TP_OK;
}

static tp_status choose_bind_queue(tp_pool *pool, tp_gpu *gpu)
{
    if (gpu->lacks_for_pools)
        return tp_fail(TP_ERROR_UNSUPPORTED, "a pool needs the feature %s, which is not enabled on %s; see %s",
                       gpu->lacks_for_pools, gpu->physical.name,
                       gpu->owned ? "TP_CONTEXT_POOLS"
                                  : "tp_vk_get_requirements with TP_CONTEXT_POOLS, or tp_vk_pool_features");
    tp_queue *const queues[] = {gpu->transfer, gpu->work};
    for (size_t i = 0; i < TP_COUNT(queues); i++)
        if (gpu->physical.families[queues[i]->family].queueFlags & VK_QUEUE_SPARSE_BINDING_BIT) {
            pool->bind_queue = queues[i];
            return tp_gpu_timeline_create(gpu, false, &pool->bound.semaphore);
        }
    return tp_fail(TP_ERROR_UNSUPPORTED, "a pool needs a queue with sparse binding, and the context has none");
}

/* TP_FULL if this process already uses that buffer's addresses. */
static tp_status try_buffer(tp_pool *pool, uint64_t padding, tp_gpu_buffer *tried)
{
    tp_buffer *buffer = pool->buffer;
    tp_context *context = buffer->shared.context;
    TP_TRY(tp_gpu_sparse_buffer_init(context->gpu, tried, pool->max_bytes + padding, buffer->desc.usage));
    uint64_t address = tp_gpu_buffer_address(context->gpu, tried->handle), start = TP_ROUND_UP(address, TP_RANGE_UNIT);
    if (start < LEAST_START)
        return TP_FULL;
    TP_TRY(context->backend->reserve_range(context->backend, start, TP_ROUND_UP(pool->max_bytes, TP_RANGE_UNIT)));
    pool->start = (char *)(uintptr_t)start;
    buffer->imported.data = (void *)(uintptr_t)address;
    buffer->vk = *tried;
    *tried = (tp_gpu_buffer){0};
    return TP_OK;
}

/* Two Vulkan devices give out the same addresses. A buffer that CUDA cannot match lives through the later tries, so
 * that those get other addresses, and the buffers grow, so that a small pool soon gets past a large one. */
static tp_status reserve(tp_pool *pool)
{
    tp_gpu_buffer tried[MAX_TRIES] = {0};
    tp_status status = TP_FULL;
    for (size_t i = 0; i < MAX_TRIES && status == TP_FULL; i++)
        status = try_buffer(pool, (uint64_t)TP_RANGE_UNIT << TP_MIN(i, MAX_DOUBLINGS), &tried[i]);
    for (size_t i = 0; i < MAX_TRIES; i++)
        tp_gpu_buffer_finish(pool->buffer->shared.context->gpu, &tried[i]);
    if (status == TP_FULL || status == TP_ERROR_MEMORY)
        return tp_fail(TP_ERROR_MEMORY,
                       "no range of %" PRIu64 " addresses is free in both Vulkan and CUDA; give this process's pools "
                       "a lower max_bytes, or raise its limit on virtual memory",
                       pool->max_bytes);
    return status;
}

static tp_status init_sparse(tp_pool *pool, uint64_t limit)
{
    tp_gpu *gpu = pool->buffer->shared.context->gpu;
    uint32_t type;
    TP_TRY(choose_bind_queue(pool, gpu));
    tp_gpu_find_memory_type(gpu, UINT32_MAX, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &type); /* every device has one */
    uint64_t heap = gpu->memory.memoryHeaps[gpu->memory.memoryTypes[type].heapIndex].size;
    pool->max_bytes = TP_ROUND_UP(TP_MIN(limit ? limit : DEFAULT_SPARSE_BYTES, heap), TP_GRANULE_BYTES);
    return reserve(pool);
}

tp_status tp_pool_range_init(tp_pool *pool, uint64_t limit)
{
    limit = TP_MIN(limit, UINT64_MAX - TP_GRANULE_BYTES);
    return pool->buffer->shared.context->backend->reserve_range ? init_sparse(pool, limit) : init_mapped(pool, limit);
}

void tp_pool_range_finish(tp_pool *pool)
{
    tp_context *context = pool->buffer->shared.context;
    if (pool->bind_queue && pool->start)
        context->backend->release_range(context->backend, (uintptr_t)pool->start,
                                        TP_ROUND_UP(pool->max_bytes, TP_RANGE_UNIT));
    context->gpu->vk.vkDestroySemaphore(context->gpu->device, pool->bound.semaphore, NULL);
}

bool tp_pool_drain(tp_pool *pool)
{
    tp_context *context = pool->buffer->shared.context;
    if (!tp_gpu_drain(context->gpu, pool->bound, "a pool's memory"))
        return false;
    if (!pool->bind_queue || !pool->bytes)
        return true;
    /* Unlike cudaFree, cuMemUnmap does not wait for the kernels that use the memory. */
    tp_status status = tp_gpu_check_alive(context->gpu);
    if (status == TP_OK) {
        status = context->backend->finish(context->backend);
        if (status == TP_ERROR_MEMORY) /* a shortage may pass, and a leak is for good */
            status = context->backend->finish(context->backend);
        if (status == TP_OK || status == TP_ERROR_LOST)
            return true;
    }
    tp_log(TP_LOG_ERROR, "leaking a pool's memory, which a stream may still use: %s", tp_last_error());
    return false;
}

static tp_status submit_bind(tp_pool *pool, const tp_pool_memory *memory, VkDeviceMemory to)
{
    const tp_buffer *buffer = pool->buffer;
    VkSparseMemoryBind range = {(uint64_t)(pool->start - (char *)buffer->imported.data) + memory->offset, memory->bytes,
                                to};
    tp_vk_point next = {pool->bound.semaphore, pool->bound.value + 1};
    TP_TRY(tp_gpu_bind_sparse(buffer->shared.context->gpu, pool->bind_queue, buffer->vk.handle, &range, next));
    pool->bound = next;
    return TP_OK;
}

static tp_status import(tp_pool *pool, tp_pool_memory *memory, int fd)
{
    tp_gpu *gpu = pool->buffer->shared.context->gpu;
    tp_allocation allocation = {
        .kind = TP_MEMORY_EXPORTABLE, .addressed = true, .import = &(tp_handle){.fd = fd, .size = memory->bytes}};
    gpu->vk.vkGetBufferMemoryRequirements(gpu->device, pool->buffer->vk.handle, &allocation.needs);
    allocation.needs.size = memory->bytes;
    tp_vk_memory imported;
    TP_TRY(tp_gpu_allocate(gpu, &allocation, &imported, &(uint32_t){0}));
    memory->imported = imported.memory;
    tp_gpu_name(gpu, VK_OBJECT_TYPE_DEVICE_MEMORY, imported.memory, "tensorpane pool");
    return TP_OK;
}

tp_status tp_pool_memory_init(tp_pool *pool, tp_pool_memory *memory)
{
    if (!pool->bind_queue)
        return TP_OK;
    tp_context *context = pool->buffer->shared.context;
    int fd;
    TP_TRY(context->backend->map_range(context->backend, (uintptr_t)pool->start + memory->offset, memory->bytes, &fd));
    tp_status status = import(pool, memory, fd);
    close(fd);
    TP_TRY_OR(status == TP_OK ? submit_bind(pool, memory, memory->imported) : status,
              tp_pool_memory_finish(pool, memory));
    return TP_OK;
}

bool tp_pool_memory_unbind(tp_pool *pool, const tp_pool_memory *memory)
{
    if (!pool->bind_queue)
        return true;
    if (!tp_pool_drain(pool))
        return false;
    if (submit_bind(pool, memory, VK_NULL_HANDLE) == TP_OK &&
        tp_gpu_wait(pool->buffer->shared.context->gpu, pool->bound) == TP_OK)
        return true;
    tp_log(TP_LOG_ERROR, "a pool keeps %" PRIu64 " unused bytes until it is destroyed: %s", memory->bytes,
           tp_last_error());
    return false;
}

void tp_pool_memory_finish(tp_pool *pool, const tp_pool_memory *memory)
{
    tp_context *context = pool->buffer->shared.context;
    uint64_t start = (uintptr_t)pool->start + memory->offset;
    if (pool->bind_queue) {
        context->gpu->vk.vkFreeMemory(context->gpu->device, memory->imported, NULL);
        context->backend->unmap_range(context->backend, start, memory->bytes);
    } else if (context->gpu->physical.driver_id == VK_DRIVER_ID_MESA_LLVMPIPE) { /* its memory is plain pages */
        uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), first = TP_ROUND_UP(start, page);
        madvise((void *)(uintptr_t)first, (start + memory->bytes - first) / page * page, MADV_DONTNEED);
    }
}
