/* Whole CUDA graphs as commands in a Vulkan command buffer, with no context switch. docs/renderers/graphs.md is the
 * guide.
 *
 * The context needs TP_CONTEXT_LAUNCH and TP_CONTEXT_POOLS, and all of the graph's memory must lie in its pools. */
#ifndef TENSORPANE_GRAPH_H
#define TENSORPANE_GRAPH_H

#include "launch.h"

#define TP_MAX_GRAPH_NODES 65536
#define TP_MAX_GRAPH_POOLS 8

/* A queue needs each kernel's machine code, which CUDA shows only while it loads that. So begin tracking before your
 * first launch of any kernel that a graph will have, and of any other kernel from the same source file.
 *
 * The first begin loads CUPTI, and from then on the library keeps a copy of each module that the process loads. CUPTI
 * serves one tool at a time: begin fails under a profiler, and no profiler starts until the last end. That frees the
 * copies, and graphs that exist go on working. Calls nest. Any thread; do not wait for the GPU. */
TP_API tp_status tp_code_tracking_begin(void);
TP_API void tp_code_tracking_end(void);

typedef struct tp_graph tp_graph;

typedef struct tp_graph_desc {
    uint32_t struct_size TP_SIZE_OF(tp_graph_desc);
    uint32_t output_count;
    /* The graph's results, for the check below. They are needed if the pools already hold those results, or if the
     * results vary from run to run. */
    const tp_tensor *outputs;
    struct CUgraph_st *graph; /* a cudaGraph_t of kernel, copy, fill and empty nodes */
} tp_graph_desc;

/* Translates a graph, and checks it: it runs five times on a stream and once in the context's queue, each time from the
 * same memory, and all that again with the outputs zeroed. If the five runs agree, the queue must agree with them bit
 * for bit. Otherwise each output must be within four times their spread. The memory is then as it was before the call.
 *
 * TP_ERROR_UNSUPPORTED is a refusal, whose text has the cause and the kernel's name. The cudaGraph_t and the pools are
 * unharmed, so launch it on a stream in a ring's frame instead.
 *
 * The pools must be on the tensor side, nothing else may use them during the call, and no stream may be capturing. The
 * result keeps the blocks that the graph reaches, and needs neither the cudaGraph_t nor its modules.
 * Any thread; calls lock_queue, and blocks until all streams and the runs have finished. */
TP_API tp_status tp_graph_create(tp_context *context, const tp_graph_desc *desc, tp_graph **graph);

/* Commands that launch it must have finished, and may not be submitted again. Any thread; blocks as tp_pool_free does.
 */
TP_API void tp_graph_destroy(tp_graph *graph);

typedef struct tp_graph_info {
    uint32_t struct_size TP_SIZE_OF(tp_graph_info);
    uint32_t launch_count;  /* its kernels, copies and fills */
    uint32_t barrier_count; /* between those */
    /* 1 if it has so many launches that a stream and a ring are likely to be faster. tp_graph_create logs that too. */
    uint32_t prefers_ring;
} tp_graph_info;

/* Fills in as much of info as info->struct_size has room for. Any thread; does not block. */
TP_API tp_status tp_graph_get_info(const tp_graph *graph, tp_graph_info *info);

/* Leave out the barrier before the graph, or the one after it, and record your own as for tp_kernel_cmd_launch. */
enum { TP_GRAPH_NO_FIRST_BARRIER = 1 << 0, TP_GRAPH_NO_LAST_BARRIER = 1 << 1 };

/* Records the graph, outside a render pass, for a queue that supports compute. Barriers put it after all earlier
 * commands and before all later ones. Its pools must be on the Vulkan side, as for tp_arg_pointer.
 * A call that fails records nothing. The thread that holds cmd; does not block or allocate. */
TP_API tp_status tp_graph_cmd_launch(const tp_graph *graph, VkCommandBuffer cmd, uint32_t flags);

#endif
