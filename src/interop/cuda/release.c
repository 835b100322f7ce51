/* Freeing CUDA's handles to imported Vulkan objects. */
#include "interop/cuda/state.h"

#include <stdlib.h>

/* An imported object's handles, in the order of freeing. Zeros are skipped. */
typedef struct handles {
    cudaTextureObject_t textures[2];
    cudaSurfaceObject_t surfaces[TP_MAX_LEVELS];
    void *mapping;
    cudaMipmappedArray_t levels;
    cudaExternalMemory_t memory;
    cudaExternalSemaphore_t semaphore;
} handles;

/* A release cannot fail, so it uses the caller's CUDA context if ours cannot be made current. */
static void free_handles(tp_cuda *cuda, const handles *all)
{
    bool entered = tp_cuda_enter_relaxed(cuda) == TP_OK;
    for (size_t i = 0; i < TP_COUNT(all->textures); i++)
        if (all->textures[i])
            cuda->api.cudaDestroyTextureObject(all->textures[i]);
    for (size_t i = 0; i < TP_COUNT(all->surfaces); i++)
        if (all->surfaces[i])
            cuda->api.cudaDestroySurfaceObject(all->surfaces[i]);
    if (all->mapping)
        cuda->api.cudaFree(all->mapping);
    if (all->levels)
        cuda->api.cudaFreeMipmappedArray(all->levels);
    if (all->memory)
        cuda->api.cudaDestroyExternalMemory(all->memory);
    if (all->semaphore)
        cuda->api.cudaDestroyExternalSemaphore(all->semaphore);
    if (entered)
        tp_cuda_leave_relaxed(cuda, TP_OK);
}

/* Holds a copy of the back end, which may be destroyed before the thread ends. */
typedef struct deferred_release {
    tp_cuda cuda;
    handles all;
} deferred_release;

static void *free_deferred(void *user)
{
    deferred_release *deferred = user;
    free_handles(&deferred->cuda, &deferred->all);
    free(deferred);
    return NULL;
}

/* CUDA's frees wait for its streams. If the streams may never finish, a detached thread does the freeing. */
static void release(tp_backend *backend, handles all)
{
    tp_cuda *cuda = (tp_cuda *)backend;
    if (!all.memory && !all.semaphore)
        return;
    if (!backend->streams_stuck) {
        free_handles(cuda, &all);
        return;
    }
    pthread_t thread;
    deferred_release *deferred = tp_alloc(sizeof *deferred);
    if (deferred)
        *deferred = (deferred_release){*cuda, all};
    if (deferred && tp_thread_start(&thread, "tp-release", free_deferred, deferred) == TP_OK) {
        pthread_detach(thread);
        return;
    }
    tp_log(TP_LOG_ERROR, "leaking CUDA's handles to an object of a lost device: %s", tp_last_error());
    free(deferred);
}

static void release_image(tp_backend *backend, tp_backend_image *imported)
{
    handles all = {{imported->texture, imported->filtered_texture},
                   .mapping = imported->mapping,
                   imported->levels,
                   imported->memory};
    for (uint32_t level = 0; level <= imported->mip_count; level++)
        all.surfaces[level] = tp_backend_image_level(imported, level)->surface;
    release(backend, all);
}

static void release_buffer(tp_backend *backend, tp_backend_buffer *imported)
{
    release(backend, (handles){.mapping = imported->data, .memory = imported->memory});
}

static void release_timeline(tp_backend *backend, tp_backend_timeline *imported)
{
    release(backend, (handles){.semaphore = imported->semaphore});
}

void tp_cuda_init_releases(tp_backend *backend)
{
    backend->release_image = release_image;
    backend->release_buffer = release_buffer;
    backend->release_timeline = release_timeline;
}
