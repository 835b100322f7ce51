/* The painter's internals. Measuring is a separate step, so a frame is measured once however often it is drawn. */
#ifndef TP_PAINTER_H
#define TP_PAINTER_H

#include "channel/channel.h"
#include "tensor/view.h"

#include "interface.h"

typedef enum tp_pass {
    TP_PASS_MEASURE,
    TP_PASS_RESOLVE,
    TP_PASS_HISTOGRAM,
    TP_PASS_PAINT,
    TP_PASS_OVERLAY,
    TP_PASS_COUNT
} tp_pass;

enum { TP_MAX_VARIANTS = 64 };

/* A pipeline that is specialised for one kind of picture. */
typedef struct tp_variant {
    uint32_t flags, type, channels, wide; /* the specialization constants */
    tp_pass pass;
    VkPipeline pipeline;
} tp_variant;

/* Memory that has been outgrown. Recorded commands may use it at any later time, so it lasts as long as the painter.
 * Sizes at least double, which bounds the total. */
typedef struct tp_outgrown {
    struct tp_outgrown *next;
    tp_gpu_buffer buffer;
    tp_gpu_image image;
} tp_outgrown;

typedef struct tp_render_state tp_render_state;

struct tp_painter {
    tp_context *context;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipelines[2][TP_PASS_COUNT]; /* for types of up to 32 bits, and for those of 64 */
    uint32_t variant_count;
    tp_variant variants[TP_MAX_VARIANTS];
    tp_gpu_buffer scratch;
    tp_gpu_image intermediate;
    tp_outgrown *outgrown;
    tp_render_state *render; /* made by the first tp_painter_render */
};

/* A picture to paint, and how a viewer's user has asked to see it. */
typedef struct tp_paint_input {
    VkImageView values;
    tp_tiling tiling;
    tp_gpu_buffer *scratch; /* a tp_paint_header, then the ranges: written by measure, read by draw */
    tp_size high_plane;     /* the whole frame's, even if the tiling shows only one channel */
    uint32_t channel;       /* which channel of the texels a one-channel tiling shows */
    float exposure;         /* each stop halves the range */
    bool symmetric;
    bool statistics; /* fill in the header's counts and histogram */
} tp_paint_input;

extern const uint32_t tp_colormaps[TP_COLORMAP_LABELS][256];

/* params.c */

/* The input for painting an image with the tiling's own options, and with the painter's scratch buffer. */
tp_paint_input tp_paint_input_of(tp_painter *painter, const tp_image *image, const tp_tiling *tiling);

/* The push constants that depend on the input alone. */
void tp_paint_params_init(struct tp_paint_params *params, const tp_paint_input *input);

/* The values at the ends of a range that the GPU has resolved. */
void tp_paint_range_ends(const struct tp_paint_range *range, tp_dtype stored, double ends[2]);

/* pipelines.c */

/* Compiles the pipelines for 64-bit types, unless it has done so before. */
tp_status tp_painter_prepare_wide(tp_painter *painter);

/* The best pipeline for a pass over that many texels or pixels. On a software device it may compile one. */
VkPipeline tp_painter_pipeline(tp_painter *painter, tp_pass pass, const struct tp_paint_params *params, uint64_t work);

/* record.c */

/* Allocates what measuring and painting need. tp_painter_cmd_measure calls this too. */
tp_status tp_painter_reserve(tp_painter *painter, const tp_paint_input *input);

/* Records the search for the picture's range. */
tp_status tp_painter_cmd_measure(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input);

/* Records the painting of an input that has been measured. */
tp_status tp_painter_cmd_draw(tp_painter *painter, VkCommandBuffer cmd, const tp_paint_input *input,
                              const tp_paint_target *target, tp_view view);

/* Records the blending of `count` tp_overlay_squares over an RGBA8 target. flags are TP_PAINT_*. */
void tp_painter_cmd_overlay(tp_painter *painter, VkCommandBuffer cmd, VkBuffer squares, uint32_t count,
                            const tp_paint_target *target, uint32_t flags);

/* render.c */

/* Fails unless `room` bytes hold that many RGBA8 pixels. `what` names the picture or capture in the message. */
tp_status tp_check_rgba_room(const char *what, uint32_t width, uint32_t height, size_t room);

/* tp_painter_render, for a frame on any device. The painter's context is for the CPU. */
tp_status tp_painter_render_frame(tp_painter *painter, const tp_channel_frame *frame, uint8_t *rgba, size_t bytes);

/* Returns false if the painter's work is stuck, and the painter must be leaked. */
bool tp_render_state_destroy(tp_painter *painter);

#endif
