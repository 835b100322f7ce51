/* A canvas: one picture in a viewer of your own. It paints with the zoom and the look that you choose, and reads back
 * the range, a histogram and exact values, without ever waiting for the GPU. docs/viewing/own-viewer.md walks through
 * it.
 *
 * A canvas is a pane: while frames follow each other within a second, it changes a choice that depends on their values
 * only after a second of frames that disagree.
 *
 * A canvas takes one thread at a time, the one that holds its painter. Pixels count from the corner of the area that is
 * painted. */
#ifndef TENSORPANE_CANVAS_H
#define TENSORPANE_CANVAS_H

#include "vulkan.h"

#define TP_HISTOGRAM_BINS 64
#define TP_MAX_VISIBLE_ELEMENTS 8192

typedef struct tp_canvas tp_canvas;

/* Neither blocks. The painter must outlive every other call on the canvas. Before destroying a canvas, wait for the
 * commands that it recorded. */
TP_API tp_status tp_canvas_create(tp_painter *painter, tp_canvas **canvas);
TP_API void tp_canvas_destroy(tp_canvas *canvas);

enum {
    /* The values and the target's pixels are as the last call left them, so only what the look changes is done again.
     */
    TP_SOURCE_UNCHANGED = 1 << 0,
};

/* What to paint: a frame or an image, which you have acquired. */
typedef struct tp_canvas_source {
    uint32_t struct_size TP_SIZE_OF(tp_canvas_source);
    uint32_t flags;
    const tp_frame *frame; /* written by tp_ring_show, whose options, layers and shader come with it */
    const tp_image *image; /* of any format, with TRANSFER_SRC usage, in VK_IMAGE_LAYOUT_GENERAL */
    uint32_t level, layer; /* of the image; layer also counts a cube's faces and a volume's slices */
} tp_canvas_source;

enum {
    TP_LOOK_COLORMAP = 1 << 0,  /* colormap is set, and replaces the picture's map or table */
    TP_LOOK_RANGE = 1 << 1,     /* vmin and vmax are set */
    TP_LOOK_PER_TILE = 1 << 2,  /* each tile has its own range, whatever the picture's vmin and vmax */
    TP_LOOK_SCALE = 1 << 3,     /* scale is set, and replaces the picture's scale, vmin and vmax */
    TP_LOOK_NO_LAYERS = 1 << 4, /* the overlay, boxes, lines and points are hidden */
    TP_LOOK_BACKDROP = 1 << 5,  /* every pixel is opaque: a checkerboard under the picture, and dark grey around it */
    TP_LOOK_SWAP_RED_BLUE = 1 << 6, /* for an RGBA view of a target whose bytes are taken as BGRA */
    TP_LOOK_READ_CURSOR = 1 << 7,   /* read back the element at cursor_x and cursor_y */
    TP_LOOK_READ_VISIBLE = 1 << 8,  /* and every element in view, if there are no more than TP_MAX_VISIBLE_ELEMENTS */
    TP_LOOK_INDEX = 1 << 9,         /* index is set, and replaces the picture's */
    TP_LOOK_TILE = 1 << 10,         /* that tile is shown alone */
};

/* How to show it. Zero fits the picture in the area, with its own options. */
typedef struct tp_look {
    uint32_t struct_size TP_SIZE_OF(tp_look);
    uint32_t flags;
    tp_colormap colormap;
    uint32_t channel; /* 1 to 4 shows that channel of a colour picture alone, with no shader */
    double vmin, vmax;
    double exposure; /* in stops, each of which halves the range */
    double zoom; /* pixels for each element, along its shorter side if it is stretched; 0: fit, and ignore x and y */
    double x, y; /* the point of the picture at the area's corner, in elements and gaps */
    double cursor_x, cursor_y;
    uint32_t gap;          /* between tiles, in elements; as many pixels, or fewer, along an axis that is stretched */
    uint32_t seam_width;   /* with a backdrop: of a line over the seams that have no gap, in pixels */
    uint32_t stroke_width; /* of boxes and lines, in pixels, up to 16; 0: one */
    tp_scale scale;
    const char *shader;                 /* in place of the picture's */
    int64_t index[TP_MAX_STEPPED_AXES]; /* on each of the picture's s axes; from 0, and clamped, as for a slider */
    int64_t tile;                       /* as in tp_position; clamped likewise */
    tp_aspect aspect;                   /* in place of the picture's, unless it is 0 */
    uint32_t headroom;                  /* elements that are added to the gap between rows of tiles, for their titles */
} tp_look;

/* Records the painting, on the terms of tp_painter_cmd_paint. A target with neither an image nor a view means the
 * canvas's own texture, and its area gives only the size. A shader that does not compile is no failure: the canvas
 * keeps its last good one, and tp_canvas_info.problem has the compiler's words. Blocks only to compile a shader that is
 * new. */
TP_API tp_status tp_canvas_cmd_paint(tp_canvas *canvas, VkCommandBuffer cmd, const tp_canvas_source *source,
                                     const tp_look *look, const tp_paint_target *target);

/* The canvas's own texture, for a UI toolkit to draw: RGBA8_UNORM with straight alpha, ready to be sampled in
 * VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL. The picture runs from the coordinates (0, 0) to (*u, *v). The view changes
 * when the area outgrows it, and each lasts as long as the canvas. VK_NULL_HANDLE until it has been painted. */
TP_API VkImageView tp_canvas_texture(const tp_canvas *canvas, float *u, float *v);

/* Geometry. These go by the last tp_canvas_cmd_paint, and return TP_EMPTY before the first. */

/* The place in the middle of a pixel. Off the picture it returns TP_EMPTY, and the tile is -1. */
TP_API tp_status tp_canvas_locate(const tp_canvas *canvas, double pixel_x, double pixel_y, tp_position *position);

/* The way back. TP_EMPTY if that tile is not on show. */
TP_API tp_status tp_canvas_project(const tp_canvas *canvas, const tp_position *position, double *pixel_x,
                                   double *pixel_y);

/* Changes a look's zoom by a factor, about a pixel, and then moves its picture by some pixels. Some of the picture
 * always stays in the area. */
TP_API tp_status tp_canvas_navigate(const tp_canvas *canvas, tp_look *look, double pixel_x, double pixel_y,
                                    double factor, double right, double down);

/* Reading back. Nothing here blocks, so the results are a frame or two older than what you are recording. */

/* What a pane says about a picture that may not be the one that was meant. */
enum {
    TP_HINT_COLORMAP = 1 << 0, /* the picture has a colour map, and is shown as RGB without it */
    TP_HINT_ALPHA = 1 << 1,    /* the fourth channel is guessed to be alpha, and hides colour */
    TP_HINT_DIM = 1 << 2,      /* all colours are nearly black; TP_SCALE_MINMAX spreads them */
    TP_HINT_OUTLIERS = 1 << 3, /* nearly all values lie in a small part of the range; TP_SCALE_ROBUST spreads them */
    TP_HINT_LAYOUT = 1 << 4,   /* the channels could be first or last, and were taken as first */
    TP_HINT_CHANNELS_LAST = 1 << 5,  /* the last axis could be channels, and was taken as the columns of thin tiles */
    TP_HINT_FOURTH_CHANNEL = 1 << 6, /* it does not look like alpha, and is left out */
    TP_HINT_OVERLAY_ASPECT = 1 << 7, /* the overlay has other proportions than a tile, and is stretched */
    TP_HINT_OVERLAY_TABLE = 1 << 8,  /* the overlay has a class that the table of colours lacks, so that is not used */
    TP_HINT_TABLE = 1 << 9,          /* the picture has such a class, so the table is spread over its range */
    TP_HINT_FAR_VALUES = 1 << 10,    /* many values share a colour, because many others lie far off */
};

/* Its pointers are good until the next tp_canvas_get_info. */
typedef struct tp_canvas_info {
    uint32_t struct_size TP_SIZE_OF(tp_canvas_info);
    uint32_t channels;      /* that were shown */
    uint32_t width, height; /* of the picture, in elements */
    double vmin, vmax;      /* the range; if each tile has one, that of the cursor's or the first */
    uint32_t nan_count, infinity_count;
    /* For each channel but alpha, how many finite values lie in each part of the range; those beyond it count at its
     * ends. A picture with a side of over 128 is sampled. */
    uint32_t histogram[3][TP_HISTOGRAM_BINS];
    tp_colormap colormap; /* never TP_COLORMAP_AUTO */
    tp_scale scale;
    uint32_t hints;         /* TP_HINT_* */
    uint32_t label_count;   /* for tp_canvas_get_label */
    const uint32_t *colors; /* 256 of 0xRRGGBB, for a colour bar; NULL for TP_COLORMAP_LABELS */
    const char *readout;    /* such as "[:, 12, 40] = 0.25, 0.5, 1", for the cursor; empty if it is on no element */
    const char *problem;    /* with the shader or the layers; empty if there is none */

    uint32_t clipped_count; /* of colour floats that lie outside 0..1, if they were given that range by default */
    uint32_t bits;          /* that TP_U16 colours are taken to have, if their range is the default; or 0 */
    uint32_t is_held; /* 1 if an earlier frame's choice is kept. Paint again in a second, even with no new frame. */
    uint32_t reserved;
    /* The colour bar of an overlay, as `colors`, and the values at its ends. NULL if the overlay has labels. */
    const uint32_t *overlay_colors;
    double overlay_vmin, overlay_vmax;
} tp_canvas_info;

/* Moves on to the newest painting that the GPU has finished, and fills in as much as info->struct_size has room for.
 * TP_EMPTY until there is one. The three calls below read from that same painting. */
TP_API tp_status tp_canvas_get_info(tp_canvas *canvas, tp_canvas_info *info);

typedef struct tp_element {
    uint32_t struct_size TP_SIZE_OF(tp_element);
    tp_dtype dtype;
    uint64_t bits[4]; /* of each channel, exactly as the tensor had them. An image's UNORM values are their codes. */
    double values[4]; /* the nearest doubles; for a complex number, its magnitude */
    uint64_t imaginary_bits[4]; /* of a TP_COMPLEX128, whose `bits` are its real part */
} tp_element;

/* The element at a position, or with NULL the cursor's. TP_EMPTY if the look did not ask for it. */
TP_API tp_status tp_canvas_get_element(const tp_canvas *canvas, const tp_position *position, tp_element *element);

/* A box's label, for you to draw: the painter draws no text. */
typedef struct tp_label {
    uint32_t struct_size TP_SIZE_OF(tp_label);
    uint32_t reserved;
    double x, y;    /* the top left pixel of the part of the box that is in view */
    char text[128]; /* UTF-8, cut to fit; with the box's score, if it has one */
} tp_label;

/* index is below label_count. TP_EMPTY if that box is out of view, or was skipped. */
TP_API tp_status tp_canvas_get_label(const tp_canvas *canvas, uint32_t index, tp_label *label);

/* The name that tp_picture.ticks gave to an index of an axis, as label->text. TP_EMPTY if it gave none. */
TP_API tp_status tp_canvas_get_tick(const tp_canvas *canvas, uint32_t axis, int64_t index, tp_label *label);

#endif
