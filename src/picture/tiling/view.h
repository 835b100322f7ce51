/* How a picture lies in an area of pixels. */
#pragma once

#include "picture/tiling/screen.h"
#include "picture/tiling/tiling.h"

/* Which part of the picture fills the area. */
typedef struct tp_view {
    double x, y;           /* the point of the picture at the area's corner, in texels */
    double zoom;           /* pixels for each texel */
    uint32_t gap;          /* texels between tiles, which count as part of the picture */
    uint32_t seam_width;   /* with no gap: the width in pixels of the line drawn between tiles */
    uint32_t stroke_width; /* of boxes and lines, in pixels; 0: one */
    uint32_t flags;        /* TP_PAINT_* */
} tp_view;

/* The size of the tiles on show, with gaps between them. */
tp_size tp_tiling_size_with_gaps(const tp_tiling *tiling, uint32_t gap);

/* The view that fits the whole picture in the area, centred. */
tp_view tp_view_fit(tp_size picture, tp_size area);

/* The place in the middle of a pixel of the area. Its tile is -1 in a gap or outside the picture. */
tp_position tp_view_locate(const tp_view *view, const tp_tiling *tiling, double x, double y);

/* The way back, for any place in or around a tile. Returns false if that tile is not on show. */
bool tp_view_project(const tp_view *view, const tp_tiling *tiling, tp_position position, double pixel[2]);

/* Where the element at a place is: in the frame's image, and in the picture that is on show, with no gaps. Both return
 * false if it is not there. */
bool tp_tiling_find_texel(const tp_tiling *tiling, tp_position position, uint32_t texel[2]);
bool tp_tiling_find_shown(const tp_tiling *tiling, tp_position position, uint32_t point[2]);

/* The nearest zoom within the limits, for a picture of that size. */
double tp_view_limit_zoom(double zoom, tp_size picture, tp_size area);

/* The nearest point for the middle of an area, along one axis, that leaves some of the picture in it. */
double tp_view_limit_centre(double centre, double zoom, uint32_t picture, uint32_t area);
