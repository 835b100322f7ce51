/* Giving Vulkan's memory and semaphores a CUDA face. */
#include "cuda/state.h"

#include <unistd.h>

/* CUDA owns an fd only once it has imported it. */
static tp_status enter_with_fd(tp_cuda *cuda, int fd)
{
    tp_status status = tp_cuda_enter_relaxed(cuda);
    if (status != TP_OK)
        close(fd);
    return status;
}

static tp_status import_memory(tp_cuda *cuda, const tp_memory_export *memory, cudaExternalMemory_t *imported)
{
    struct cudaExternalMemoryHandleDesc desc = {
        .type = cudaExternalMemoryHandleTypeOpaqueFd,
        .handle.fd = memory->fd,
        .size = memory->size,
        .flags = memory->dedicated ? cudaExternalMemoryDedicated : 0,
    };
    tp_status status = TP_CUDA(cuda, cudaImportExternalMemory, imported, &desc);
    if (status != TP_OK)
        close(memory->fd);
    return status;
}

static struct cudaChannelFormatDesc channel_format(const tp_format *format)
{
    int bits = 8 * (int)tp_dtype_size(format->dtype);
    return (struct cudaChannelFormatDesc){
        .x = bits,
        .y = format->channels > 1 ? bits : 0,
        .z = format->channels > 2 ? bits : 0,
        .w = format->channels > 2 ? bits : 0,
        .f = format->dtype == TP_I32              ? cudaChannelFormatKindSigned
             : tp_dtype_is_integer(format->dtype) ? cudaChannelFormatKindUnsigned
                                                  : cudaChannelFormatKindFloat,
    };
}

static tp_status map_linear_image(tp_cuda *cuda, tp_image_face *face, const tp_memory_export *memory)
{
    if ((memory->offset | face->row_pitch) % TP_UNIT_BYTES)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the rows of this linear image are not aligned to %d bytes",
                       TP_UNIT_BYTES);
    struct cudaExternalMemoryBufferDesc desc = {.size = memory->size};
    TP_TRY(TP_CUDA(cuda, cudaExternalMemoryGetMappedBuffer, &face->mapping, face->memory, &desc));
    face->texels = (char *)face->mapping + memory->offset;
    return TP_OK;
}

static tp_status map_image(tp_cuda *cuda, tp_image_face *face, const tp_memory_export *memory)
{
    TP_TRY(import_memory(cuda, memory, &face->memory));
    if (face->row_pitch)
        return map_linear_image(cuda, face, memory);
    bool layered = face->extent.layers > 1;
    struct cudaExternalMemoryMipmappedArrayDesc desc = {
        .offset = memory->offset,
        .formatDesc = channel_format(face->format),
        .extent = {face->extent.width, face->extent.height, layered ? face->extent.layers : 0},
        .flags = cudaArraySurfaceLoadStore | (layered ? cudaArrayLayered : 0) |
                 (face->attachment ? cudaArrayColorAttachment : 0),
        .numLevels = 1,
    };
    TP_TRY(TP_CUDA(cuda, cudaExternalMemoryGetMappedMipmappedArray, &face->levels, face->memory, &desc));
    TP_TRY(TP_CUDA(cuda, cudaGetMipmappedArrayLevel, &face->array, face->levels, 0));

    struct cudaResourceDesc resource = {.resType = cudaResourceTypeArray, .res.array.array = face->array};
    struct cudaTextureDesc sampling = {
        .addressMode = {cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp},
        .readMode = face->format->unorm ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
    };
    TP_TRY(TP_CUDA(cuda, cudaCreateSurfaceObject, &face->surface, &resource));
    return TP_CUDA(cuda, cudaCreateTextureObject, &face->texture, &resource, &sampling, NULL);
}

static tp_status import_image(tp_backend *backend, tp_image_face *face, const tp_memory_export *memory)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY(enter_with_fd(cuda, memory->fd));
    return tp_cuda_leave_relaxed(cuda, map_image(cuda, face, memory));
}

static tp_status import_buffer(tp_backend *backend, tp_buffer_face *face, const tp_memory_export *memory)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY(enter_with_fd(cuda, memory->fd));
    struct cudaExternalMemoryBufferDesc desc = {.offset = memory->offset, .size = face->bytes};
    tp_status status = import_memory(cuda, memory, &face->memory);
    if (status == TP_OK)
        status = TP_CUDA(cuda, cudaExternalMemoryGetMappedBuffer, &face->data, face->memory, &desc);
    return tp_cuda_leave_relaxed(cuda, status);
}

static tp_status import_timeline(tp_backend *backend, tp_timeline_face *face, int fd)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    TP_TRY(enter_with_fd(cuda, fd));
    struct cudaExternalSemaphoreHandleDesc desc = {
        .type = cudaExternalSemaphoreHandleTypeTimelineSemaphoreFd,
        .handle.fd = fd,
    };
    tp_status status = TP_CUDA(cuda, cudaImportExternalSemaphore, &face->semaphore, &desc);
    if (status != TP_OK)
        close(fd);
    return tp_cuda_leave_relaxed(cuda, status);
}

/* Releasing cannot fail, so if our context cannot be made current it makes do with the caller's. */

static void release_image(tp_backend *backend, tp_image_face *face)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    if (!face->memory)
        return;
    bool entered = tp_cuda_enter_relaxed(cuda) == TP_OK;
    if (face->texture)
        cuda->api.cudaDestroyTextureObject(face->texture);
    if (face->surface)
        cuda->api.cudaDestroySurfaceObject(face->surface);
    if (face->mapping)
        cuda->api.cudaFree(face->mapping);
    if (face->levels)
        cuda->api.cudaFreeMipmappedArray(face->levels);
    cuda->api.cudaDestroyExternalMemory(face->memory);
    if (entered)
        tp_cuda_leave_relaxed(cuda, TP_OK);
}

static void release_buffer(tp_backend *backend, tp_buffer_face *face)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    if (!face->memory)
        return;
    bool entered = tp_cuda_enter_relaxed(cuda) == TP_OK;
    if (face->data)
        cuda->api.cudaFree(face->data);
    cuda->api.cudaDestroyExternalMemory(face->memory);
    if (entered)
        tp_cuda_leave_relaxed(cuda, TP_OK);
}

static void release_timeline(tp_backend *backend, tp_timeline_face *face)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    if (!face->semaphore)
        return;
    bool entered = tp_cuda_enter_relaxed(cuda) == TP_OK;
    cuda->api.cudaDestroyExternalSemaphore(face->semaphore);
    if (entered)
        tp_cuda_leave_relaxed(cuda, TP_OK);
}

void tp_cuda_init_imports(tp_backend *backend)
{
    backend->import_image = import_image;
    backend->import_buffer = import_buffer;
    backend->import_timeline = import_timeline;
    backend->release_image = release_image;
    backend->release_buffer = release_buffer;
    backend->release_timeline = release_timeline;
}
