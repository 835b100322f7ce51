/* Pictures: how a tensor is turned into colours, and the painter that does it. docs/pictures.md has the rules. */
#ifndef TENSORPANE_PICTURE_H
#define TENSORPANE_PICTURE_H

#include "context.h"

typedef enum tp_colormap {
    TP_COLORMAP_VIRIDIS = 0,
    TP_COLORMAP_MAGMA,
    TP_COLORMAP_INFERNO,
    TP_COLORMAP_PLASMA,
    TP_COLORMAP_CIVIDIS,
    TP_COLORMAP_TURBO,
    TP_COLORMAP_GRAY,
    TP_COLORMAP_COOLWARM,
    TP_COLORMAP_LABELS, /* a stable colour for each integer; ignores the range */
} tp_colormap;

enum {
    TP_PICTURE_VMIN = 1 << 0,         /* vmin is set */
    TP_PICTURE_VMAX = 1 << 1,         /* vmax is set */
    TP_PICTURE_PER_TILE = 1 << 2,     /* each tile has its own range */
    TP_PICTURE_ORIGIN_LOWER = 1 << 3, /* row 0 of each tile is at its bottom */
};

typedef struct tp_picture {
    uint32_t struct_size;
    uint32_t flags;
    tp_layout layout;
    tp_colormap colormap; /* for one channel */
    double vmin, vmax;    /* the ends of the range */
    float mean[3];        /* if any mean or std is not 0, value * std + mean is shown, in the range 0..1 */
    float std[3];         /* 0: one */
    uint32_t columns;     /* of tiles; 0: the square root of their number, rounded up */
    uint32_t reserved;
} tp_picture;

/* The size of the picture at one pixel per element. Does not look at tensor->data. Any thread; does not block. */
TP_API tp_status tp_picture_size(const tp_tensor *tensor, const tp_picture *picture, uint32_t *width, uint32_t *height);

/* Holds the compute pipelines that find a picture's range and colour it. One thread at a time may use a painter. */
typedef struct tp_painter tp_painter;

/* Any thread; blocks while the pipelines compile. */
TP_API tp_status tp_painter_create(tp_context *context, tp_painter **painter);

/* Commands that it recorded must have finished. Any thread; does not wait for the GPU. */
TP_API void tp_painter_destroy(tp_painter *painter);

/* Paints a tensor with no window, into host memory: 8-bit RGBA with straight alpha, one pixel per element, in rows
 * from the top with no padding. bytes is the room at rgba, at least width * height * 4 by tp_picture_size.
 * Blocks until stream has reached the tensor and the pixels are there. */
TP_API tp_status tp_painter_render(tp_painter *painter, const tp_tensor *tensor, const tp_picture *picture,
                                   tp_stream stream, uint8_t *rgba, size_t bytes);

#endif
