/* How a picture lies in an area of pixels. */
#ifndef TP_VIEW_H
#define TP_VIEW_H

#include "base/screen.h"
#include "tensor/tiling.h"

/* Which part of the picture fills the area. */
typedef struct tp_view {
    double x, y;         /* the point of the picture at the area's corner, in texels */
    double zoom;         /* pixels for each texel */
    uint32_t gap;        /* texels between tiles, which count as part of the picture */
    uint32_t seam_width; /* with no gap: the width in pixels of the line drawn between tiles */
    uint32_t flags;      /* TP_PAINT_* */
} tp_view;

/* The size of a picture with gaps between its tiles. */
tp_size tp_tiling_size_with_gaps(const tp_tiling *tiling, uint32_t gap);

/* The view that fits the whole picture in the area, centred. */
tp_view tp_view_fit(tp_size picture, tp_size area);

#endif
