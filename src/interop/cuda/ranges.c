/* Memory at addresses that Vulkan has chosen, by CUDA's virtual memory management. */
#include "interop/cuda/state.h"

#include <sys/mman.h>

enum { MAX_MISSES = 512 };

static bool is_unmapped(uint64_t address, uint64_t bytes)
{
    void *mapped =
        mmap((void *)(uintptr_t)address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped != MAP_FAILED)
        munmap(mapped, bytes);
    return (uintptr_t)mapped == address;
}

/* CUDA takes the address as a hint, which it follows only when no gap in the ranges that it already has will do. So
 * each miss is kept, until those gaps are full. */
static tp_status reserve_exactly(tp_cuda *cuda, uint64_t address, uint64_t bytes)
{
    CUdeviceptr missed[MAX_MISSES], reserved = 0;
    size_t count = 0;
    tp_status status = TP_OK;
    while (count < MAX_MISSES && is_unmapped(address, bytes) &&
           (status = TP_CUDA(cuda, cuMemAddressReserve, &reserved, bytes, TP_RANGE_UNIT, address, 0)) == TP_OK &&
           reserved != address)
        missed[count++] = reserved;
    while (count)
        cuda->api.cuMemAddressFree(missed[--count], bytes);
    return status == TP_OK && reserved != address ? TP_FULL : status;
}

static tp_status reserve_range(tp_backend *backend, uint64_t address, uint64_t bytes)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY(tp_cuda_enter_relaxed(cuda));
    return tp_cuda_leave_relaxed(cuda, reserve_exactly(cuda, address, bytes));
}

static void release_range(tp_backend *backend, uint64_t address, uint64_t bytes)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    bool entered = tp_cuda_enter_relaxed(cuda) == TP_OK;
    cuda->api.cuMemAddressFree(address, bytes);
    if (entered)
        tp_cuda_leave_relaxed(cuda, TP_OK);
}

static tp_status map_and_export(tp_cuda *cuda, CUmemGenericAllocationHandle memory, uint64_t address, uint64_t bytes,
                                int *fd)
{
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, cuda->device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    TP_TRY(TP_CUDA(cuda, cuMemMap, address, bytes, 0, memory, 0));
    TP_TRY_OR(TP_CUDA(cuda, cuMemSetAccess, address, bytes, &access, 1), cuda->api.cuMemUnmap(address, bytes));
    TP_TRY_OR(TP_CUDA(cuda, cuMemExportToShareableHandle, fd, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
              cuda->api.cuMemUnmap(address, bytes));
    return TP_OK;
}

static tp_status map_range(tp_backend *backend, uint64_t address, uint64_t bytes, int *fd)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, cuda->device},
    };
    CUmemGenericAllocationHandle memory;
    TP_TRY(tp_cuda_enter_relaxed(cuda));
    tp_status status = TP_CUDA(cuda, cuMemCreate, &memory, bytes, &properties, 0);
    if (status == TP_OK) {
        status = map_and_export(cuda, memory, address, bytes, fd);
        cuda->api.cuMemRelease(memory); /* the mapping keeps it */
    }
    return tp_cuda_leave_relaxed(cuda, status);
}

static void unmap_range(tp_backend *backend, uint64_t address, uint64_t bytes)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    bool entered = tp_cuda_enter_relaxed(cuda) == TP_OK;
    cuda->api.cuMemUnmap(address, bytes);
    if (entered)
        tp_cuda_leave_relaxed(cuda, TP_OK);
}

static tp_status finish(tp_backend *backend)
{
    return tp_cuda_finish_contexts((tp_cuda *)backend);
}

void tp_cuda_init_ranges(tp_backend *backend)
{
    backend->reserve_range = reserve_range;
    backend->release_range = release_range;
    backend->map_range = map_range;
    backend->unmap_range = unmap_range;
    backend->finish = finish;
}
