/* Importing Vulkan's memory and semaphores into CUDA, and exporting CUDA's memory to Vulkan. */
#include "interop/cuda/state.h"

#include <unistd.h>

/* Each import closes its fd on failure, since CUDA owns an fd only after a successful import. */
static tp_status import_memory(tp_cuda *cuda, const tp_memory_export *memory, cudaExternalMemory_t *imported)
{
    struct cudaExternalMemoryHandleDesc desc = {
        .type = cudaExternalMemoryHandleTypeOpaqueFd,
        .handle.fd = memory->fd,
        .size = memory->size,
        .flags = memory->dedicated ? cudaExternalMemoryDedicated : 0,
    };
    TP_TRY_OR(TP_CUDA(cuda, cudaImportExternalMemory, imported, &desc), close(memory->fd));
    return TP_OK;
}

static struct cudaChannelFormatDesc channel_format(const tp_format *format)
{
    int bits = 8 * (int)tp_dtype_size(format->dtype);
    return (struct cudaChannelFormatDesc){
        .x = bits,
        .y = format->channels > 1 ? bits : 0,
        .z = format->channels > 2 ? bits : 0,
        .w = format->channels > 2 ? bits : 0,
        .f = format->dtype >= TP_I8 && format->dtype <= TP_I32 ? cudaChannelFormatKindSigned
             : tp_dtype_is_integer(format->dtype)              ? cudaChannelFormatKindUnsigned
                                                               : cudaChannelFormatKindFloat,
    };
}

static tp_status map_linear_image(tp_cuda *cuda, tp_backend_image *imported, const tp_memory_export *memory)
{
    if (((memory->offset + imported->offset) | imported->row_pitch) % TP_UNIT_BYTES)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the rows of this linear image are not aligned to %d bytes",
                       TP_UNIT_BYTES);
    struct cudaExternalMemoryBufferDesc desc = {.size = memory->size};
    TP_TRY(TP_CUDA(cuda, cudaExternalMemoryGetMappedBuffer, &imported->mapping, imported->memory, &desc));
    imported->texels = (char *)imported->mapping + memory->offset + imported->offset;
    return TP_OK;
}

static struct cudaResourceDesc array_resource(cudaArray_t array)
{
    return (struct cudaResourceDesc){.resType = cudaResourceTypeArray, .res.array.array = array};
}

static tp_status create_textures(tp_cuda *cuda, tp_backend_image *imported)
{
    bool normalized = imported->format->encoding != TP_PLAIN && !imported->format->packing;
    struct cudaResourceDesc first = array_resource(imported->array);
    struct cudaResourceDesc all = {.resType = cudaResourceTypeMipmappedArray, .res.mipmap.mipmap = imported->levels};
    struct cudaTextureDesc sampling = {
        .addressMode = {cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp},
        .readMode = normalized ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
        .normalizedCoords = imported->cube,
    };
    /* A texture over one mip level spaces its layers as if there were no other levels, and silently reads the wrong
     * texels. A texture over all levels cannot use texel coordinates, but a cube map does not need them. */
    if (imported->cube || imported->extent.volume || imported->extent.layers == 1 || !imported->mip_count)
        TP_TRY(TP_CUDA(cuda, cudaCreateTextureObject, &imported->texture, imported->cube ? &all : &first, &sampling,
                       NULL));
    if (!tp_format_is_filterable(imported->format))
        return TP_OK;
    sampling.filterMode = sampling.mipmapFilterMode = cudaFilterModeLinear;
    sampling.normalizedCoords = true;
    sampling.seamlessCubemap = imported->cube; /* as in Vulkan */
    sampling.maxMipmapLevelClamp = (float)imported->mip_count;
    return TP_CUDA(cuda, cudaCreateTextureObject, &imported->filtered_texture, &all, &sampling, NULL);
}

static tp_status map_image(tp_cuda *cuda, tp_backend_image *imported, const tp_memory_export *memory)
{
    TP_TRY(import_memory(cuda, memory, &imported->memory));
    if (imported->row_pitch)
        return map_linear_image(cuda, imported, memory);
    tp_extent extent = imported->extent;
    bool layered = extent.layers > 1 && !extent.volume && !imported->cube;
    struct cudaExternalMemoryMipmappedArrayDesc desc = {
        .offset = memory->offset,
        .formatDesc = channel_format(imported->format),
        .extent = {extent.width, extent.height, extent.layers > 1 || extent.volume ? extent.layers : 0},
        .flags = cudaArraySurfaceLoadStore | (layered ? cudaArrayLayered : 0) |
                 (imported->cube ? cudaArrayCubemap : 0) | (imported->attachment ? cudaArrayColorAttachment : 0),
        .numLevels = 1 + imported->mip_count,
    };
    TP_TRY(TP_CUDA(cuda, cudaExternalMemoryGetMappedMipmappedArray, &imported->levels, imported->memory, &desc));
    for (uint32_t i = 0; i < desc.numLevels; i++) {
        tp_backend_image *level = tp_backend_image_level(imported, i);
        TP_TRY(TP_CUDA(cuda, cudaGetMipmappedArrayLevel, &level->array, imported->levels, i));
        struct cudaResourceDesc resource = array_resource(level->array);
        TP_TRY(TP_CUDA(cuda, cudaCreateSurfaceObject, &level->surface, &resource));
    }
    return create_textures(cuda, imported);
}

static tp_status import_image(tp_backend *backend, tp_backend_image *imported, const tp_memory_export *memory)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY_OR(tp_cuda_enter_relaxed(cuda), close(memory->fd));
    return tp_cuda_leave_relaxed(cuda, map_image(cuda, imported, memory));
}

static tp_status import_buffer(tp_backend *backend, tp_backend_buffer *imported, const tp_memory_export *memory)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY_OR(tp_cuda_enter_relaxed(cuda), close(memory->fd));
    struct cudaExternalMemoryBufferDesc desc = {.offset = memory->offset, .size = imported->bytes};
    tp_status status = import_memory(cuda, memory, &imported->memory);
    if (status == TP_OK)
        status = TP_CUDA(cuda, cudaExternalMemoryGetMappedBuffer, &imported->data, imported->memory, &desc);
    return tp_cuda_leave_relaxed(cuda, status);
}

static tp_status import_timeline(tp_backend *backend, tp_backend_timeline *imported, int fd)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY_OR(tp_cuda_enter_relaxed(cuda), close(fd));
    struct cudaExternalSemaphoreHandleDesc desc = {
        .type = cudaExternalSemaphoreHandleTypeTimelineSemaphoreFd,
        .handle.fd = fd,
    };
    tp_status status = TP_CUDA(cuda, cudaImportExternalSemaphore, &imported->semaphore, &desc);
    if (status != TP_OK)
        close(fd);
    return tp_cuda_leave_relaxed(cuda, status);
}

static tp_status export_allocation(tp_cuda *cuda, CUmemGenericAllocationHandle handle, CUdeviceptr address,
                                   uint64_t bytes, tp_memory_export *memory)
{
    CUmemAllocationProp properties;
    CUdeviceptr start = 0;
    size_t size = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    void *values[] = {&start, &size};
    TP_TRY(TP_CUDA(cuda, cuMemGetAllocationPropertiesFromHandle, &properties, handle));
    TP_TRY(TP_CUDA(cuda, cuPointerGetAttributes, TP_COUNT(names), names, values, address));
    if (properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties.location.id != cuda->backend.index)
        return tp_fail(TP_ERROR_DEVICE, "the memory is not that of CUDA device %d, which the context is on",
                       cuda->backend.index);
    if (!(properties.requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR))
        return tp_fail(
            TP_ERROR_UNSUPPORTED,
            "the memory cannot be exported; give cuMemCreate the handle type CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR");
    if (properties.allocFlags.compressionType != CU_MEM_ALLOCATION_COMP_NONE)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the memory is compressed, which Vulkan would not know");
    if (bytes > start + size - address)
        return tp_fail(TP_ERROR_INVALID,
                       "the buffer has %" PRIu64 " bytes, and its allocation ends after %llu; it cannot span two",
                       bytes, start + size - address);
    *memory = (tp_memory_export){.size = size, .offset = address - start};
    return TP_CUDA(cuda, cuMemExportToShareableHandle, &memory->fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                   0);
}

static tp_status export_memory(tp_backend *backend, void *data, uint64_t bytes, tp_memory_export *memory)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    CUmemGenericAllocationHandle handle;
    TP_TRY(tp_cuda_enter_relaxed(cuda));
    CUresult result = cuda->api.cuMemRetainAllocationHandle(&handle, data);
    tp_status status = result == CUDA_ERROR_INVALID_VALUE
                           ? tp_fail(TP_ERROR_UNSUPPORTED,
                                     "%p is not memory from cuMemCreate, and no other can be exported; make the buffer "
                                     "with tp_buffer_create, and use its address",
                                     data)
                           : tp_cuda_check((cudaError_t)result, "cuMemRetainAllocationHandle");
    if (status == TP_OK) {
        status = export_allocation(cuda, handle, (CUdeviceptr)(uintptr_t)data, bytes, memory);
        cuda->api.cuMemRelease(handle);
    }
    return tp_cuda_leave_relaxed(cuda, status);
}

void tp_cuda_init_imports(tp_backend *backend)
{
    backend->import_image = import_image;
    backend->import_buffer = import_buffer;
    backend->import_timeline = import_timeline;
    backend->export_memory = export_memory;
}
