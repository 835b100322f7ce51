/* The painter's internals. A frame is measured once, however often it is drawn. */
#pragma once

#include "picture/channel/channel.h"
#include "picture/paint/values.h"
#include "picture/storage/ring.h"
#include "picture/tiling/view.h"

#include <tensorpane/canvas.h>

#include "interface.h"

typedef enum tp_pass {
    TP_PASS_MEASURE,
    TP_PASS_RESOLVE,
    TP_PASS_HISTOGRAM,
    TP_PASS_PAINT,
    TP_PASS_PERCENTILE,
    TP_PASS_PERCENTILE_SMALL,
    TP_PASS_PROBE,
    TP_PASS_MEASURE_RUN,
    /* These are the same for every type of picture. */
    TP_PASS_MEASURE_LAYERS,
    TP_PASS_STROKES,
    TP_PASS_OSD,
    TP_PASS_COUNT
} tp_pass;

enum { TP_MAX_VARIANTS = 64, TP_MAX_VIEW_SHADERS = 64, TP_MAX_STROKE_WIDTH = 16, TP_REMEMBERED_RINGS = 32 };

/* A pipeline that is specialised for one kind of picture. */
typedef struct tp_variant {
    uint32_t flags, type, channels, values, layered, extras, loops; /* the specialization constants */
    tp_pass pass;
    VkPipeline pipeline;
} tp_variant;

typedef struct tp_pipelines {
    VkPipeline general[32][TP_PASS_COUNT]; /* by a variant's type, values, layered and extras */
    uint32_t variant_count;
    tp_variant variants[TP_MAX_VARIANTS];
} tp_pipelines;

/* One text of a view shader: the paint pass that it makes, or why it makes none. */
typedef struct tp_view_shader {
    uint64_t hash, last_use;
    uint32_t *code; /* NULL if it does not compile */
    size_t bytes;
    bool has_loops;
    uint32_t steps;      /* of one call, with one turn of each loop */
    uint32_t loop_steps; /* that have been enough for the loops of one call so far, under a pacer */
    char error[TP_MESSAGE_SIZE];
    tp_pipelines pipelines;
} tp_view_shader;

/* Memory that has been outgrown. Recorded commands may use it at any later time, so it lasts as long as its owner.
 * Sizes at least double, which bounds the total. */
typedef struct tp_outgrown {
    struct tp_outgrown *next;
    tp_gpu_buffer buffer;
    tp_gpu_image image;
} tp_outgrown;

/* What a pane has chosen for its pictures, so that they do not flicker. The GPU makes the choices and keeps them. */
typedef struct tp_choices {
    tp_gpu_buffer buffer; /* of tp_paint_choice */
    uint64_t owner;       /* of a painter's: the ring's id, or 0 for tp_painter_render */
    tp_dtype dtype;       /* of the last picture that was measured; 0 if the buffer holds nothing */
    uint64_t key, at;     /* a hash of that picture's shape and rules, and the time */
} tp_choices;

typedef struct tp_render_state tp_render_state;

struct tp_painter {
    tp_context *context;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    tp_pipelines pipelines;
    tp_view_shader *shaders[TP_MAX_VIEW_SHADERS];
    uint64_t shader_uses;
    tp_gpu_buffer scratch, marks;
    tp_choices choices[TP_REMEMBERED_RINGS];
    tp_gpu_buffer overran; /* mapped; for a pacer to read tp_paint_header.overran */
    tp_gpu_image intermediate;
    tp_outgrown *outgrown;
    tp_render_state *render; /* made by the first tp_painter_render */
};

/* A scratch buffer has three parts, each where any device can bind it: a tp_paint_layers; a tp_paint_header, and the
 * ranges; and any searches for percentiles. */
enum { TP_BIND_ALIGNMENT = 256, TP_HEADER_OFFSET = 2 * TP_BIND_ALIGNMENT };

/* A picture to paint, and how a viewer's user has asked to see it. */
typedef struct tp_paint_input {
    VkImageView values;
    const tp_format *format; /* how the texels hold their channels */
    tp_tiling tiling;
    tp_gpu_buffer *scratch; /* written by measure, read by draw */
    tp_choices *choices;
    uint64_t now;                      /* on the clock that times the choices */
    uint32_t stored_channels, channel; /* the tensor's; and which of them a one-channel tiling shows */
    float exposure;                    /* each stop halves the range */
    bool statistics;                   /* fill in the header's counts and histogram */
    tp_view_shader *shader;            /* that has compiled, or NULL */
} tp_paint_input;

/* Work that has been submitted cannot be called off. So where the library owns the command buffer, a pacer submits long
 * passes in slices, and can give up between two of them. A usual picture is far less than one slice. */
typedef struct tp_pacer {
    tp_recorder *recorder;
    double steps; /* recorded and not yet submitted, at the most */

    /* For one picture. */
    uint32_t limit_ms; /* 0: none */
    uint64_t waited_ns;
    uint64_t spent_ns; /* the part of that which counts against the limit */
    bool gave_up;      /* with TP_ERROR_LIMIT, and perhaps with some pixels painted */
    bool broken;       /* a submit or a wait has failed, and the recorder takes no more commands */
} tp_pacer;

/* Where a painter's commands go. */
typedef struct tp_commands {
    tp_painter *painter;
    VkCommandBuffer cmd;
    tp_pacer *pacer; /* whose recorder has cmd; NULL if cmd is the user's, and then recording cannot fail */
} tp_commands;

/* A pass's descriptors, and the user's shader for it. Those that the pass does not use are NULL. */
typedef struct tp_bindings {
    VkImageView values;
    VkBuffer scratch;
    VkImageView target;
    VkBuffer own; /* the pass's own: the marks, the choices or a probe's results */
    tp_view_shader *shader;
    VkBuffer squares; /* of the OSD, which has no scratch */
} tp_bindings;

/* How much a pass has to do. A step is about one operation on one number. */
typedef struct tp_pass_work {
    VkExtent2D invocations; /* at the least */
    double steps;           /* of one invocation, at the most */
    uint64_t texels;        /* or pixels, in all; 0 if a specialised pipeline would not pay */
} tp_pass_work;

/* A built-in colour map. That of auto has no colours. */
typedef struct tp_palette {
    uint32_t count;
    const uint32_t *colors; /* 0xRRGGBB */
} tp_palette;

extern const tp_palette tp_palettes[TP_COLORMAP_COUNT + 1];

/* params.c */

/* As tp_paint_params.type has it. */
uint32_t tp_paint_type(tp_dtype dtype);

/* The input for painting an image with the tiling's own options, and with the painter's scratch buffer. */
tp_paint_input tp_paint_input_of(tp_painter *painter, const tp_image *image, const tp_tiling *tiling);

/* The push constants that depend on the input alone. */
void tp_paint_params_init(struct tp_paint_params *params, const tp_paint_input *input);

/* The defaults and the ends that apply to it. */
struct tp_paint_rules tp_paint_rules_of(const tp_paint_input *input);

/* What the shaders need to find the layers. */
struct tp_paint_layers tp_paint_layers_of(const tp_paint_input *input);

/* The values at the ends of a range that the GPU has resolved. */
void tp_paint_range_ends(const struct tp_paint_range *range, tp_dtype dtype, double ends[2]);

/* How many ranges the scratch buffer has, and where the searches for their percentiles begin. */
uint32_t tp_paint_count_ranges(const struct tp_paint_params *params);
VkDeviceSize tp_paint_searches_offset(const struct tp_paint_params *params);

/* The pass that finds the least and the greatest value. */
tp_pass tp_paint_measure_pass(const tp_paint_input *input, const struct tp_paint_params *params);

/* The pass that finds the percentiles of a robust range. */
tp_pass tp_paint_percentile_pass(const struct tp_paint_params *params);

/* choices.c */

/* The painter's choices for that ring; or with 0, some that start afresh. */
tp_choices *tp_painter_choices(tp_painter *painter, uint64_t ring_id);

tp_status tp_choices_reserve(tp_painter *painter, tp_choices *choices, uint32_t ranges);

/* Before the input is measured: records the clearing of what it does not inherit from the last picture. */
void tp_choices_cmd_renew(tp_gpu *gpu, VkCommandBuffer cmd, const tp_paint_input *input);

/* When a picture that no other has followed takes its own choices. */
static inline uint64_t tp_choices_lapse_at(const tp_choices *choices)
{
    return choices->at + (uint64_t)TP_HOLD_MS * TP_NS_PER_MS;
}

/* dispatch.c */

/* The steps that a slow device of this kind takes in well under a second. */
double tp_slice_steps(const tp_gpu *gpu);

/* Waits for painting. A software device gets longer than other work does, since a busy machine may leave it little
 * time, and it compiles pipelines as it runs them. */
tp_status tp_paint_wait(tp_gpu *gpu, tp_vk_point point);

/* Records a pass. Under a pacer, a pass with a view shader that loops has finished when this returns; it returns
 * TP_FULL if a pixel ran out of steps. */
tp_status tp_dispatch(tp_commands to, tp_pass pass, tp_bindings bound, const struct tp_paint_params *params,
                      tp_pass_work work);

/* hints.c */

/* Whether tp_paint_hints needs the input's statistics. */
bool tp_paint_may_hide_values(const tp_paint_input *input);

/* The TP_HINT_* for an input that has been measured, and whose first range has those ends. */
uint32_t tp_paint_hints(const tp_paint_input *input, const struct tp_paint_header *header, const double ends[2]);

/* Why its boxes seem to be in another format, and which; or nothing. */
tp_text tp_paint_judge_boxes(const tp_paint_input *input, const struct tp_paint_header *header);

/* pipelines.c */

/* Compiles a pass's pipeline for such a picture, or all that painting the input with those push constants needs, unless
 * that has been done. */
tp_status tp_painter_prepare_pass(tp_painter *painter, tp_view_shader *shader, tp_pass pass,
                                  const struct tp_paint_params *params);
tp_status tp_painter_prepare(tp_painter *painter, const tp_paint_input *input, const struct tp_paint_params *params);

/* The best pipeline for a pass over that many texels or pixels. On a software device it may compile one. */
VkPipeline tp_painter_pipeline(tp_painter *painter, tp_view_shader *shader, tp_pass pass,
                               const struct tp_paint_params *params, uint64_t work);

void tp_pipelines_finish(tp_pipelines *pipelines, tp_gpu *gpu);

/* view_shaders.c. A shader stays until the painter has used TP_MAX_VIEW_SHADERS others. */

/* NULL unless the painter has compiled the text with that hash, or has tried to. */
tp_view_shader *tp_painter_find_shader(tp_painter *painter, uint64_t hash);

/* Finds or compiles the text as it is now. A text that does not compile is no failure. */
tp_status tp_painter_compile(tp_painter *painter, tp_shader_text *text, tp_view_shader **shader);

/* The same for the input's shader, where such a text is a failure. text may be NULL. */
tp_status tp_paint_input_shade(tp_paint_input *input, tp_painter *painter, tp_shader_text *text);

void tp_view_shader_destroy(tp_view_shader *shader, tp_gpu *gpu);

/* outgrown.c. Each replaces what is too small, and puts that on the list. */

tp_status tp_outgrown_reserve_buffer(tp_outgrown **list, tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes,
                                     tp_memory_kind kind);
tp_status tp_outgrown_reserve_image(tp_outgrown **list, tp_gpu *gpu, tp_gpu_image *image, VkFormat format,
                                    VkImageUsageFlags usage, VkExtent2D size);
void tp_outgrown_finish(tp_outgrown **list, tp_gpu *gpu);

/* placing.c */

/* The push constants for painting the input in a view. */
struct tp_paint_params tp_paint_place(const tp_gpu *gpu, const tp_paint_input *input, tp_view view);

/* Lets a pixel take no more than `side` texels each way. */
void tp_paint_limit_taps(struct tp_paint_params *params, const tp_view *view, double side);

/* The most texels that a pixel then takes, and the most elements of the overlay. */
double tp_paint_count_taps(const struct tp_paint_params *params, const tp_view *view);
double tp_paint_count_overlay_taps(const struct tp_paint_params *params, const tp_paint_input *input);

/* record.c */

/* An RGBA8 image for the passes to paint. On a device of ours, either queue may copy from it. */
tp_status tp_gpu_canvas_init(tp_gpu *gpu, tp_gpu_image *image, VkExtent2D size);

/* Checks a caller's target, which has been through tp_desc_read. */
tp_status tp_paint_target_check(const tp_paint_target *target);

/* Finds the picture in an acquired frame, and reads its shader's file again if that is due. */
tp_status tp_painter_find_picture(const tp_painter *painter, const tp_frame *frame, const tp_ring_picture **picture);

/* Allocates what measuring the input and painting it on the target need. */
tp_status tp_painter_reserve(tp_painter *painter, const tp_paint_input *input, const tp_paint_target *target,
                             tp_view view);

/* Records the painting; and first the search for the range, unless the input's scratch holds that already. Transfers
 * may read the scratch afterwards, with no barrier. */
tp_status tp_painter_record(tp_commands to, const tp_paint_input *input, const tp_paint_target *target, tp_view view,
                            bool measures);

/* About how many steps that takes, with one turn of each loop of a shader. */
double tp_paint_estimate(const tp_gpu *gpu, const tp_paint_input *input, tp_view view);

/* Why a view shader's painting was given up. */
extern const char tp_overrun_text[];

/* Records the blending of `count` tp_osd_squares over an RGBA8 target. flags are TP_PAINT_*. */
void tp_painter_cmd_osd(tp_painter *painter, VkCommandBuffer cmd, VkBuffer squares, uint32_t count,
                        const tp_paint_target *target, uint32_t flags);

/* render.c */

/* Fails unless `room` bytes hold that many RGBA8 pixels. `what` names the picture or capture in the message. */
tp_status tp_check_rgba_room(const char *what, uint32_t width, uint32_t height, size_t room);

/* tp_painter_render, for a frame on any device. The painter's context is for the CPU. */
tp_status tp_painter_render_frame(tp_painter *painter, const tp_channel_frame *frame, uint8_t *rgba, size_t bytes);

/* Returns false if the painter's work is stuck, and the painter must be leaked. */
bool tp_render_state_destroy(tp_painter *painter);
