/* Freeing what CUDA holds of Vulkan's objects. */
#include "cuda/state.h"

#include <stdlib.h>

/* What a face holds, in the order of freeing. Zeros are skipped. */
typedef struct handles {
    cudaTextureObject_t textures[2];
    cudaSurfaceObject_t surfaces[TP_MAX_LEVELS];
    void *mapping;
    cudaMipmappedArray_t levels;
    cudaExternalMemory_t memory;
    cudaExternalSemaphore_t semaphore;
} handles;

/* Releasing cannot fail, so if our context cannot be made current it makes do with the caller's. */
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

/* With a copy of the back end, which may be gone before the thread is. */
typedef struct late_release {
    tp_cuda cuda;
    handles all;
} late_release;

static void *free_late(void *user)
{
    late_release *late = user;
    free_handles(&late->cuda, &late->all);
    free(late);
    return NULL;
}

/* CUDA's frees wait for its streams. If those may never finish, a thread that nobody joins does the waiting. */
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
    late_release *late = tp_alloc(sizeof *late);
    if (late)
        *late = (late_release){*cuda, all};
    if (late && tp_thread_start(&thread, "tp-release", free_late, late) == TP_OK) {
        pthread_detach(thread);
        return;
    }
    tp_log(TP_LOG_ERROR, "leaking CUDA's handles to an object of a lost device: %s", tp_last_error());
    free(late);
}

static void release_image(tp_backend *backend, tp_image_face *face)
{
    handles all = {{face->texture, face->filtered_texture}, .mapping = face->mapping, face->levels, face->memory};
    for (uint32_t level = 0; level <= face->mip_count; level++)
        all.surfaces[level] = tp_face_level(face, level)->surface;
    release(backend, all);
}

static void release_buffer(tp_backend *backend, tp_buffer_face *face)
{
    release(backend, (handles){.mapping = face->data, .memory = face->memory});
}

static void release_timeline(tp_backend *backend, tp_timeline_face *face)
{
    release(backend, (handles){.semaphore = face->semaphore});
}

void tp_cuda_init_releases(tp_backend *backend)
{
    backend->release_image = release_image;
    backend->release_buffer = release_buffer;
    backend->release_timeline = release_timeline;
}
