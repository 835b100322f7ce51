/* tensorpane-bench: CUDA-OpenGL interop beside tensorpane's public API, on the same inputs and with the same draw.
 * docs/reference/performance.md explains each row. */
#ifndef BENCH_H
#define BENCH_H

#include "compute.h"
#include "host.h"

#include <time.h>

#define CUDA(call) host_check((call) == cudaSuccess, #call, NULL)

typedef struct bench {
    host vk;
    tp_device device;
    tp_stream stream;
    bool quick;       /* a few small frames: enough to check the output, not to time it */
    const char *only; /* a pattern for row names, or NULL */
    bool has_gl, is_feed_watcher;

    /* Random values, more than the GPU's cache holds, in the type last asked for; and as much again to write to. */
    tp_dtype inputs_dtype;
    char *inputs, *scratch;
} bench;

/* Of the inputs, and of the scratch memory. */
static inline size_t inputs_bytes(const bench *b)
{
    return (size_t)(b->quick ? 4 : 512) << 20;
}

/* report.c */

enum { MOST_ROUNDS = 15 };

/* Times are microseconds. What is 0 does not apply to the row. */
typedef struct row {
    char name[48];
    VkExtent2D size;
    double median_us, min_us, max_us;
    double host_us, latency_us;
    double copy_us;              /* a device copy that moves the same bytes */
    double slowdown, new_frames; /* of a producer, in percent; and a second */
    double cores;                /* that its watcher keeps busy */
} row;

/* Whether a row is to be run. If so, the second announces it as progress. */
bool report_wants(const bench *b, const char *name);
bool report_begin(const bench *b, row *result, const char *name, VkExtent2D size);

/* Exits unless the row's output was right. */
void report_end(const row *result, bool correct);
bool report_print(const char *gpu, const char *driver, bool json); /* false if there is no row */

double clock_us(clockid_t clock);
double now_us(void);

/* Sorts the samples. */
double median(double *samples, int count);
void summarise(row *result, double *samples, int count);

/* device.c */

void device_init(bench *b);
void device_finish(bench *b);
void device_sync(const bench *b);
void device_copy(const bench *b, void *to, const void *from, size_t bytes);

/* Blocks until all that was submitted to a queue has run. */
void queue_drain(host *vk, const host_queue *queue);

/* Between these, the stream is held back until its work has been enqueued, so the time is the device's alone. */
void device_start_timer(const bench *b);
double device_stop_timer(const bench *b);

/* Blocks until the stream is at most a few calls of this behind. */
void device_pace(const bench *b);

/* The stream's work between the first two is captured in a CUDA graph, and not run. */
typedef struct CUgraphExec_st device_graph;
void device_begin_capture(const bench *b);
device_graph *device_end_capture(const bench *b);
void device_replay(const bench *b, device_graph *graph);
void device_destroy_graph(const bench *b, device_graph *graph);

/* A level's texels in host memory, to free, by a way that owes nothing to the library's kernels. */
void *device_fetch_image(const bench *b, const tp_image *image, uint32_t level, size_t row_bytes, uint32_t height,
                         uint32_t depth);

/* inputs.c */

/* Element i of the inputs stands for inputs_code(i) / 255. */
uint8_t inputs_code(size_t index);
void inputs_fill(bench *b, tp_dtype dtype);

/* The offset of the index-th piece of that size, going round the inputs. */
size_t inputs_offset(const bench *b, size_t bytes, int index);

/* The input of a frame: f32, [3, height, width]. */
size_t inputs_frame_offset(const bench *b, VkExtent2D size, int index);
tp_tensor inputs_frame(const bench *b, VkExtent2D size, int index);

/* Whether RGBA8 pixels are exactly that frame. */
bool inputs_frame_matches(const bench *b, VkExtent2D size, int index, const uint8_t *rgba);

/* A way to move frames. */
typedef struct way way;
struct way {
    int batch; /* frames that one call takes */
    void (*run)(way *self, int first_frame);
    void (*drain)(way *self);
    bool (*check)(way *self, int last_frame);
    void (*destroy)(way *self);
    void (*poll)(way *self); /* between calls of run; may be NULL */
};

/* Times a way, checks it, reports it and destroys it. */
void measure(const bench *b, row *result, way *subject);

enum { DRAW_COLUMNS = 32, DRAW_ROWS = 16 }; /* of a group of draw.comp */
typedef enum draw_kind { DRAW_COMPUTE, DRAW_FRAGMENT, DRAW_COPY } draw_kind;

/* target.c: where the Vulkan rows draw their frames */

typedef struct target {
    host *vk;
    host_queue *queue; /* the fastest for the kind of draw */
    draw_kind draw;
    VkExtent2D size;
    host_pipeline pipeline;
    VkFramebuffer framebuffer;
    VkSampler sampler;
    host_image image;
    uint32_t first_object;
} target;

void target_init(target *self, host *vk, VkExtent2D size, draw_kind draw, bool on_graphics);
/* Also destroys what has been made through the host since. */
void target_finish(target *self);
void target_cmd_draw(const target *self, VkCommandBuffer cmd, VkImage image, VkImageView view);
void target_drain(const target *self);
const uint8_t *target_fetch(const target *self);

/* queue_rows.c */

/* A buffer for kernels in that queue, which starts as a copy of that much of the inputs. */
tp_buffer *queue_buffer(bench *b, host_queue *queue, size_t bytes);

typedef struct queue_plan {
    uint32_t queues; /* 1, or 2 that take frames in turn, each with its own image and target */
    bool on_graphics;
} queue_plan;

way *queue_frames(bench *b, VkExtent2D size, queue_plan plan);

/* roundtrip_rows.c */

/* Whether RGBA8 pixels are exactly that frame's pattern after both blurs. */
bool roundtrip_matches(VkExtent2D size, int frame, const uint8_t *rgba);

/* vk_rows.c */

typedef struct vk_plan {
    uint32_t depth;
    draw_kind draw;
    uint32_t batch;   /* images in each frame of the ring; 0: one */
    bool on_graphics; /* compute draws go to the graphics queue */
    bool prerecorded;
    bool linear;
    bool sleeps; /* the host waits with vkQueueWaitIdle */
} vk_plan;

way *vk_frames(bench *b, VkExtent2D size, vk_plan plan);

/* readback_rows.c */

typedef struct cameras {
    uint32_t count;
    VkExtent2D tile, atlas;
    tp_tensor batch;         /* f32, [count, 3, height, width] */
    const uint8_t *expected; /* the atlas at time 0, read by Vulkan */
} cameras;

/* Each frame has another time, and the last of a round has time 0. */
float cameras_time(int frame);
bool cameras_match(const bench *b, const cameras *all);

/* gl_rows.c, which a build without nvcc or EGL lacks */

typedef enum gl_path { GL_PATH_HOST, GL_PATH_COPY_SYNC, GL_PATH_SURFACE, GL_PATH_NO_CUDA } gl_path;

bool gl_init(void);
/* With a fragment shader, source is the vertex shader. */
unsigned gl_create_program(unsigned stage, const char *source, const char *fragment);
unsigned gl_create_texture(VkExtent2D size, unsigned format);
way *gl_frames(bench *b, VkExtent2D size, gl_path path, int batch, draw_kind draw);
/* GL_PATH_SURFACE for a stream that has other work. It stays mapped, and `poll` unmaps, draws and maps on a second
 * stream once the conversion has finished. So OpenGL is never given work that has to wait. */
way *gl_frames_beside(bench *b, VkExtent2D size);
way *gl_readback(bench *b, const cameras *all, gl_path path, int batch);
way *gl_roundtrip(bench *b, VkExtent2D size);

enum { ROUND_FRAMES = 48 }; /* a multiple of every batch */

void run_convert_rows(bench *b, VkExtent2D size, bool all);
void run_frame_rows(bench *b, VkExtent2D size);
void run_glside_rows(bench *b, VkExtent2D size);
void run_graph_rows(bench *b) __attribute__((weak)); /* a build without nvcc lacks it */
void run_interact_browser_row(bench *b, VkExtent2D size);
void run_interact_window_row(bench *b, VkExtent2D size);
void run_resize_row(bench *b, VkExtent2D size);
void run_roundtrip_rows(bench *b, VkExtent2D size);
void run_readback_rows(bench *b, VkExtent2D atlas, uint32_t columns);
void run_paint_rows(bench *b, VkExtent2D size);
void run_curve_row(bench *b);
void run_producer_rows(bench *b, VkExtent2D size);
void run_slow_link_row(bench *b, VkExtent2D size);
void run_window_row(bench *b, VkExtent2D size);

/* The other process of producer/vk-feed. */
int run_feed_watcher(bench *b, VkExtent2D size);

#endif
