/* The painter's insides. It paints in two steps, so that a frame is measured once however often it is drawn. */
#ifndef TP_PAINTER_H
#define TP_PAINTER_H

#include "share/share.h"

#include "interface.h"

typedef enum tp_pass { TP_PASS_MEASURE, TP_PASS_RESOLVE, TP_PASS_PAINT, TP_PASS_COUNT } tp_pass;

/* Memory that has been outgrown. Recorded commands may use it at any later time, so it lasts as long as the painter.
 * Sizes at least double, which bounds the total. */
typedef struct tp_outgrown {
    struct tp_outgrown *next;
    tp_gpu_buffer buffer;
    tp_gpu_image image;
} tp_outgrown;

typedef struct tp_offscreen tp_offscreen;

struct tp_painter {
    tp_context *context;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipelines[TP_PASS_COUNT];
    tp_gpu_buffer scratch; /* a tp_paint_header, then the ranges */
    tp_gpu_image intermediate;
    tp_outgrown *outgrown;
    tp_offscreen *offscreen; /* made by the first tp_painter_render */
};

/* Which part of the picture fills the target's area. */
typedef struct tp_view {
    double x, y; /* the point of the picture at the area's corner, in texels */
    double zoom; /* pixels for each texel */
    uint32_t flags; /* TP_PAINT_* */
} tp_view;

extern const uint32_t tp_colormaps[TP_COLORMAP_LABELS][256];

/* The whole picture, centred. */
tp_view tp_view_fit(const tp_sheet *sheet, VkExtent2D area);

/* The push constants that depend on the sheet alone. */
void tp_paint_params_init(struct tp_paint_params *params, const tp_sheet *sheet);

/* Records the search for the picture's range. */
tp_status tp_painter_cmd_measure(tp_painter *painter, VkCommandBuffer cmd, const tp_frame *frame);

/* Records the painting of the frame that was measured last. */
tp_status tp_painter_cmd_draw(tp_painter *painter, VkCommandBuffer cmd, const tp_frame *frame,
                              const tp_paint_target *target, tp_view view);

/* Returns false if its work is stuck, and the painter must be leaked. */
bool tp_offscreen_destroy(tp_painter *painter);

#endif
