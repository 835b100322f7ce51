/* The tensor side of a context. The CUDA and CPU back ends each fill in tp_backend, and callers use either alike. */
#ifndef TP_BACKEND_H
#define TP_BACKEND_H

#include "interop/tensor/gather.h"
#include "interop/tensor/plan.h"
#include "transfer.h"

enum { TP_UUID_SIZE = 16 };

/* Vulkan memory, described for a back end to import. */
typedef struct tp_memory_export {
    int fd;       /* CUDA: consumed by the import, whether or not it succeeds */
    char *mapped; /* CPU: the allocation's first byte */
    uint64_t size, offset;
    bool dedicated;
} tp_memory_export;

/* A back end's handles to the Vulkan objects that it has imported. The caller sets the fields marked "in" before the
 * import. The release calls accept a struct whose import failed or never happened. */

/* One mip level of an image. Level 0's struct also has the handles of the whole image. */
typedef struct tp_backend_image {
    const tp_format *format;                 /* in */
    tp_extent extent;                        /* in */
    uint64_t offset, row_pitch, layer_pitch; /* in; 0 unless it is linear */
    char *texels;                            /* if it is linear */
    struct cudaArray *array;
    unsigned long long surface;
    /* NULL, or device memory in which a write finds its image as it runs. That must be of the same kind as this one, or
     * all zeros, and then the write does nothing. */
    const struct tp_target *redirect;

    bool attachment, cube;         /* in */
    uint32_t mip_count;            /* in */
    struct tp_backend_image *mips; /* in: the levels after 0 */
    void *mapping;
    struct CUexternalMemory_st *memory;
    struct cudaMipmappedArray *levels;
    unsigned long long texture, filtered_texture;
} tp_backend_image;

enum { TP_MAX_LEVELS = 17 }; /* of an image 65536 texels wide */

static inline tp_backend_image *tp_backend_image_level(tp_backend_image *imported, uint32_t level)
{
    return level ? &imported->mips[level - 1] : imported;
}

typedef struct tp_backend_buffer {
    uint64_t bytes; /* in */
    void *data;
    struct CUexternalMemory_st *memory;
} tp_backend_buffer;

typedef struct tp_backend_timeline {
    /* in: the CPU back end imports nothing, and signals and waits through these Vulkan callbacks */
    void *owner;
    tp_status (*host_signal)(void *owner, uint64_t value);
    tp_status (*host_wait)(void *owner, uint64_t value);
    struct CUexternalSemaphore_st *semaphore;
} tp_backend_timeline;

typedef struct CUevent_st *tp_backend_event;

enum { TP_MAX_PARAMETERS = 256 };

/* A kernel's properties, which CUDA reports and Vulkan does not. */
typedef struct tp_kernel_info {
    const char *name;
    uint32_t max_threads; /* in a block */
    uint32_t shared_bytes;
    bool needs_cluster;
    uint32_t parameter_bytes; /* in all, with padding */
    uint32_t parameter_count; /* may exceed TP_MAX_PARAMETERS */
    uint16_t parameter_sizes[TP_MAX_PARAMETERS], parameter_offsets[TP_MAX_PARAMETERS];
} tp_kernel_info;

typedef tp_status (*tp_kernel_visitor)(void *user, const tp_kernel_info *info);

typedef struct CUmod_st *tp_backend_module;

typedef enum tp_node_kind { TP_NODE_EMPTY, TP_NODE_KERNEL, TP_NODE_TRANSFER, TP_NODE_OTHER } tp_node_kind;

/* A node of a CUDA graph. */
typedef struct tp_node {
    tp_node_kind kind;
    const char *other;        /* what a TP_NODE_OTHER is, as a phrase */
    tp_transfer_job transfer; /* without its unit */

    tp_kernel_info info; /* needs_cluster is also set if only this launch has clusters */
    tp_backend_module module;
    uint32_t grid[3], block[3], shared_bytes;
    bool cooperative;
    char *arguments; /* info.parameter_bytes of them, for free(); NULL if there are too many */
} tp_node;

typedef struct tp_edge {
    uint32_t from, to; /* indices of nodes */
} tp_edge;

/* The arrays are for free(). */
typedef struct tp_listing {
    tp_node *nodes;
    tp_edge *edges;
    size_t node_count, edge_count;
} tp_listing;

struct CUgraph_st;
struct tp_replay_job;

/* CUDA ignores a wish for an address that is no multiple of 32 MiB. With a larger unit, reserving takes fewer tries. */
enum { TP_RANGE_UNIT = 1 << 30 };

typedef struct tp_backend tp_backend;
struct tp_backend {
    tp_device device;
    int index;
    uint64_t instance; /* back ends that agree in it may use each other's memory; cudaDeviceReset changes it */
    /* Set once the Vulkan device is lost: streams may wait for ever for its signals, so a release must not block. */
    _Atomic bool streams_stuck;
    void (*destroy)(tp_backend *backend);

    tp_status (*import_image)(tp_backend *backend, tp_backend_image *imported, const tp_memory_export *memory);
    tp_status (*import_buffer)(tp_backend *backend, tp_backend_buffer *imported, const tp_memory_export *memory);
    tp_status (*import_timeline)(tp_backend *backend, tp_backend_timeline *imported, int fd);
    /* Exports an fd for the CUDA allocation that holds the caller's bytes. NULL on the CPU. */
    tp_status (*export_memory)(tp_backend *backend, void *data, uint64_t bytes, tp_memory_export *memory);
    void (*release_image)(tp_backend *backend, tp_backend_image *imported);
    void (*release_buffer)(tp_backend *backend, tp_backend_buffer *imported);
    void (*release_timeline)(tp_backend *backend, tp_backend_timeline *imported);

    /* For pools: addresses that Vulkan has chosen, in multiples of TP_RANGE_UNIT, and memory at them, in multiples of
     * 2 MiB. The CPU leaves these 0. */
    tp_status (*reserve_range)(tp_backend *backend, uint64_t address, uint64_t bytes); /* TP_FULL if it is taken */
    void (*release_range)(tp_backend *backend, uint64_t address, uint64_t bytes);
    /* The caller closes the new memory's fd. */
    tp_status (*map_range)(tp_backend *backend, uint64_t address, uint64_t bytes, int *fd);
    void (*unmap_range)(tp_backend *backend, uint64_t address, uint64_t bytes);
    tp_status (*finish)(tp_backend *backend); /* as tp_cuda_finish */

    /* The device's free and total bytes. NULL on the CPU. */
    tp_status (*query_memory)(tp_backend *backend, size_t *free_bytes, size_t *total_bytes);

    /* Fails unless the span is in this device's memory. */
    tp_status (*check_memory)(tp_backend *backend, tp_span span);
    /* Fails unless work may be enqueued on stream. The stream's *id, unlike its address, is never reused. */
    tp_status (*check_stream)(tp_backend *backend, tp_stream stream, uint64_t *id);
    /* check_memory and check_stream for a copy. Unlike other work, a copy may be captured into a graph. */
    tp_status (*check_copy)(tp_backend *backend, tp_span span, tp_stream stream, bool *capturing);

    tp_status (*wait)(tp_backend *backend, tp_backend_timeline *imported, uint64_t value, tp_stream stream);
    tp_status (*signal)(tp_backend *backend, tp_backend_timeline *imported, uint64_t value, tp_stream stream);
    /* Writes or reads, as the plan says. */
    tp_status (*copy)(tp_backend *backend, const tp_plan *plan, const tp_backend_image *imported, tp_stream stream);

    /* For small arrays and single numbers. The CPU leaves these 0. Staging memory is on the host, and any device's
     * kernels reach it.
     */
    tp_status (*gather)(tp_backend *backend, const tp_gather *gather, const tp_backend_image *imported,
                        tp_stream stream);
    /* Stores tp_scalar_bits of an element in staging memory. */
    tp_status (*store_scalar)(tp_backend *backend, uint64_t *to, const void *element, tp_dtype dtype, tp_stream stream);
    tp_status (*allocate_staging)(tp_backend *backend, uint64_t bytes, void **data);
    tp_status (*deallocate_staging)(tp_backend *backend, void *data);

    /* Events and memory that Vulkan never sees. The CPU leaves these 0. */
    tp_status (*record_event)(tp_backend *backend, tp_backend_event *event, tp_stream stream); /* made if it is NULL */
    tp_status (*query_event)(tp_backend *backend, tp_backend_event event); /* TP_EMPTY until it has passed */
    tp_status (*wait_event)(tp_backend *backend, tp_backend_event event, tp_stream stream);
    tp_status (*destroy_event)(tp_backend *backend, tp_backend_event event);
    tp_status (*allocate)(tp_backend *backend, uint64_t bytes, void **data);
    tp_status (*deallocate)(tp_backend *backend, void *data);
    /* Page-locks host memory, which makes a download faster. */
    tp_status (*pin)(tp_backend *backend, void *data, uint64_t bytes);
    tp_status (*unpin)(tp_backend *backend, void *data);
    /* Copies texels from `allocate`'s memory to the host, beside the program's streams. Blocks until they are there. */
    tp_status (*download)(tp_backend *backend, const tp_backend_image *to, const tp_backend_image *from, tp_size size);

    /* For work that a graph replays. These may be called during a capture. The CPU leaves them 0. */
    tp_status (*replay)(tp_backend *backend, const struct tp_replay_job *job, tp_stream stream);
    /* Has release called once the graph that stream is capturing can run no more; on failure, at once. It may be called
     * on a thread of CUDA's, and must neither call CUDA nor wait. */
    tp_status (*retain_in_graph)(tp_backend *backend, tp_stream stream, void (*release)(void *user), void *user);
    /* Zeroes `allocate`'s memory, beside the program's streams. Blocks until that is done. */
    tp_status (*clear)(tp_backend *backend, void *data, uint64_t bytes);

    /* For kernels in a Vulkan queue. The CPU leaves these 0. */
    const void *conversions; /* the fatbin of convert.cu */
    size_t conversions_bytes;
    int capability; /* the major compute capability */
    /* Calls visit for each kernel of a module, whose length has been checked and which ends with a NUL. */
    tp_status (*inspect_module)(tp_backend *backend, const void *code, tp_kernel_visitor visit, void *user);
    /* Whether CUDA has memory at that address. */
    bool (*has_address)(tp_backend *backend, uint64_t address);

    /* For graphs in a Vulkan queue. Call them only if inspect_module is set. */
    /* The caller frees the listing, after a failure too. With more nodes than the limit it sets only node_count. */
    tp_status (*list_graph)(tp_backend *backend, struct CUgraph_st *graph, size_t limit, tp_listing *listing);
    /* The sum of tp_hash over the names of a module's kernels. */
    tp_status (*hash_kernel_names)(tp_backend *backend, tp_backend_module module, uint64_t *hash);
    /* TP_EMPTY if CUDA knows no variable of that name. */
    tp_status (*find_variable)(tp_backend *backend, tp_backend_module module, const char *name, char **data);
    /* Whether one of CUDA's allocations starts at that address. */
    bool (*starts_allocation)(tp_backend *backend, uint64_t address);
    /* These two work beside the program's streams, and block until they are done. A copy may go either way. */
    tp_status (*run_graph)(tp_backend *backend, struct CUgraph_st *graph);
    tp_status (*copy_bytes)(tp_backend *backend, void *to, const void *from, uint64_t bytes);
};

/* The CPU back end. The first makes one for a context. The second is a static one for copies that have no context, and
 * must never be destroyed. */
tp_status tp_host_backend_create(tp_backend **backend);
tp_backend *tp_host_backend(void);

/* In a build without nvcc, the tp_cuda_* calls below fail with TP_ERROR_UNSUPPORTED. */

typedef struct tp_cuda_device {
    char name[256];
    uint8_t uuid[TP_UUID_SIZE];
} tp_cuda_device;

/* Fails, with the reason, unless there is at least one CUDA device. */
tp_status tp_cuda_device_count(int *count);
tp_status tp_cuda_device_describe(int index, tp_cuda_device *device);
tp_status tp_cuda_device_of(const void *pointer, int *index);
/* Fails if stream is capturing a graph. It needs no back end. */
tp_status tp_cuda_refuse_capture(tp_stream stream);
/* TP_ERROR_LOST if a fault has ended the work on that device. */
tp_status tp_cuda_check_alive(int index);
/* Blocks until the work so far has finished, in that device's primary context and in the current one, for up to
 * TP_GPU_TIMEOUT_MS. It is for graphs, whose streams nobody tells us. It spoils any capture in those contexts. */
tp_status tp_cuda_finish(int index);
tp_status tp_cuda_backend_create(int index, tp_backend **backend);

/* Callbacks for the modules that CUDA loads in this process. They run on the loading thread, and must not call CUDA. */
typedef struct tp_module_listener {
    void (*loaded)(uint32_t id, const void *cubin, size_t bytes);
    void (*identified)(uint32_t id, tp_backend_module module); /* follows `loaded`, for a call of cuModuleLoad* */
    void (*unloading)(uint32_t id);
} tp_module_listener;

/* For one listener at a time, which must be static. One thread at a time. */
tp_status tp_cuda_listen(const tp_module_listener *listener);
bool tp_cuda_is_listening(void); /* a profiler can end that, by shutting CUPTI down */
void tp_cuda_stop_listening(void);

#endif
