/* A canvas's insides. */
#pragma once

#include "picture/paint/painter.h"

#include <tensorpane/canvas.h>

enum { TP_READBACKS = 8, TP_RAW_FORMATS = 9 };

/* What one call paints. */
typedef struct tp_painting {
    VkImage image;        /* that input.values views */
    tp_tiling tiling;     /* the source's own, but for the tiles on show */
    tp_paint_input input; /* with the look */
    tp_view view;
    tp_position cursor; /* its tile is -1 if it is not read */
    bool reads_visible;
    char shader_error[TP_MESSAGE_SIZE];
} tp_painting;

/* What the GPU copies to mapped memory for one painting. Its last write is the serial. */
typedef struct tp_readback {
    tp_gpu_buffer buffer;
    uint64_t serial; /* 0 if it was never used */
    tp_painting painting;
    VkRect2D cells;     /* the elements in view, as tp_tiling_find_shown counts; or none */
    uint32_t text_rows; /* of the layers, from their top: those that hold the ticks, and the labels if it has them */
    bool has_labels;
} tp_readback;

/* The last painting that a pacer gave up. Others like it are refused for a while, so that they cost little time. */
typedef struct tp_setback {
    uint64_t until, pause_ns; /* the second is 0 if there is no setback */
    uint64_t shader;          /* its hash, or 0 */
    double steps;
    char cause[TP_MESSAGE_SIZE];
} tp_setback;

struct tp_canvas {
    tp_context *context;
    tp_painter *painter;
    tp_outgrown *outgrown;
    tp_gpu_buffer scratch;
    tp_choices choices;
    tp_gpu_image texture;
    tp_gpu_image copies[TP_RAW_FORMATS]; /* of a caller's image, by its raw format */
    tp_gpu_buffer depth_copy;

    tp_shader_text *look_shader;
    uint64_t good_shader; /* the hash of the last one that compiled */
    bool painted;
    bool holds_last; /* whether the scratch and the texture still hold `last`; a failed call may replace them */
    tp_painting last;
    uint64_t last_shader; /* its hash, or 0 */

    tp_setback setback;

    uint64_t serial;
    tp_readback readbacks[TP_READBACKS];
    const tp_readback *current; /* that tp_canvas_get_info last found */
    tp_text readout, problem;
    uint32_t bar[TP_BAR_COLORS];
};

/* canvas.c */

/* tp_canvas_cmd_paint for a channel's frame, which the caller has acquired. flags are TP_SOURCE_*, and `now` times the
 * choices. If it fails, nothing was recorded unless the pacer has given up or is broken. */
tp_status tp_canvas_cmd_paint_frame(tp_canvas *canvas, tp_pacer *pacer, const tp_channel_frame *frame, uint32_t flags,
                                    uint64_t now, const tp_look *look, const tp_paint_target *target);

/* canvas_image.c. The shaders read raw bits, which a caller's image may have no view for, so it is copied. */

/* Checks the source's image, and sets the painting's image, tiling and input. */
tp_status tp_canvas_reserve_copy(tp_canvas *canvas, const tp_canvas_source *source, tp_painting *painting);
void tp_canvas_cmd_copy(tp_canvas *canvas, VkCommandBuffer cmd, const tp_canvas_source *source,
                        const tp_painting *painting);

/* readback.c */

/* Chooses a readback for the painting, and makes room in it. */
tp_status tp_canvas_reserve_readback(tp_canvas *canvas, const tp_painting *painting, tp_readback **readback);

/* Records the copies, after the painting; and the serial, after all else. */
void tp_readback_cmd_copy(const tp_readback *readback, tp_painter *painter, VkCommandBuffer cmd);
void tp_readback_cmd_end(const tp_readback *readback, tp_gpu *gpu, VkCommandBuffer cmd);

/* Whether the newest painting that has finished keeps a choice that its own frame would not have made. */
bool tp_canvas_is_held(const tp_canvas *canvas);

/* A layer that was read back, from the start. */
const char *tp_readback_layer(const tp_readback *readback, tp_layer layer);

/* labels.c */

/* The name of an index on an axis, which has *length bytes and may lack its NUL; or NULL. */
const char *tp_readback_tick(const tp_readback *readback, int axis, int64_t index, size_t *length);
