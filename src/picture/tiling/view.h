/* How a picture lies in an area of pixels. Each pair of numbers is for x and then for y. */
#pragma once

#include "picture/tiling/screen.h"
#include "picture/tiling/tiling.h"

/* Which part of the picture fills the area. */
typedef struct tp_view {
    double corner[2];  /* the point of the picture at the area's corner, in texels */
    double zoom[2];    /* pixels for each texel; they differ if the picture is stretched */
    uint32_t gap[2];   /* texels between tiles, which count as part of the picture */
    uint32_t headroom; /* the part of gap[1] that is for titles */
    uint32_t size[2];  /* of the tiles on show, with those gaps */
    uint32_t area[2];
    uint32_t seam_width;   /* along an axis with no gap: the width in pixels of the line drawn between tiles */
    uint32_t stroke_width; /* of boxes and lines, in pixels; 0: one */
    uint32_t flags;        /* TP_PAINT_* */
    uint32_t stretched;    /* 1 + the axis that is stretched to fill the area, or 0. It must stay last. */
} tp_view;

/* The longer side of the tiles on show, over their shorter one. Beyond TP_THIN_RATIO the default stretches them. */
double tp_tiling_side_ratio(const tp_tiling *tiling);
enum { TP_THIN_RATIO = 8, TP_MAX_GAP = 4096 };

/* The view that fits the whole picture in the area, centred. */
tp_view tp_view_fit(const tp_tiling *tiling, tp_size area, uint32_t gap, uint32_t headroom);

/* A view's zoom as one number: that along the axis which is not stretched. */
static inline double tp_view_zoom(const tp_view *view)
{
    return TP_MIN(view->zoom[0], view->zoom[1]);
}

/* Sets that number, and leaves the corner as it is. */
void tp_view_set_zoom(tp_view *view, double zoom);

/* The nearest zoom within the limits. */
double tp_view_limit_zoom(const tp_view *view, double zoom);

/* Whether the picture is stretched along that axis, and so cannot move along it. */
bool tp_view_fills(const tp_view *view, int axis);

/* The nearest point for the middle of the area, along one axis, that leaves some of the picture in it. */
double tp_view_limit_centre(const tp_view *view, int axis, double centre);

/* The place in the middle of a pixel of the area. Its tile is -1 in a gap or outside the picture. */
tp_position tp_view_locate(const tp_view *view, const tp_tiling *tiling, double x, double y);

/* The way back, for any place in or around a tile. Returns false if that tile is not on show. */
bool tp_view_project(const tp_view *view, const tp_tiling *tiling, tp_position position, double pixel[2]);

/* Where the element at a place is: in the grid that is stored, and in the picture that is on show, with no gaps. Both
 * return false if it is not there. */
bool tp_tiling_find_texel(const tp_tiling *tiling, tp_position position, uint32_t texel[2]);
bool tp_tiling_find_shown(const tp_tiling *tiling, tp_position position, uint32_t point[2]);
