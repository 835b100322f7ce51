/* What the painter and its shaders agree on. Both C and GLSL include this. */
#ifndef TP_SHADER_INTERFACE_H
#define TP_SHADER_INTERFACE_H

#ifdef GL_core_profile
#define TP_UINT uint
#define TP_INT int
#else
#define TP_UINT uint32_t
#define TP_INT int32_t
#endif

/* How the bits in a texel are read. */
#define TP_KIND_UNSIGNED 0u
#define TP_KIND_SIGNED 1u
#define TP_KIND_BOOL 2u
#define TP_KIND_FLOAT 3u /* and up */
#define TP_KIND_FLOAT_NO_INFINITY 4u
#define TP_KIND_COMPLEX 5u /* two 32-bit floats, whose magnitude is shown */

#define TP_PAINT_LOW_SET 1u
#define TP_PAINT_HIGH_SET 2u
#define TP_PAINT_PER_TILE 4u
#define TP_PAINT_DENORMALISE 8u
#define TP_PAINT_LABELS 16u
#define TP_PAINT_SWAP_RED_BLUE 32u
#define TP_PAINT_BACKDROP 64u        /* opaque: a checkerboard under the picture, and a dark background around it */
#define TP_PAINT_SYMMETRIC 128u      /* the range has 0 in its middle */
#define TP_PAINT_TILED 256u          /* there is more than one cell */
#define TP_PAINT_REDUCED 512u        /* a pixel covers more than a texel */
#define TP_PAINT_COUNT 1024u         /* count NaNs and infinities */
#define TP_PAINT_LOW_WORDS 2048u     /* the second search for the range of 64-bit values */
#define TP_PAINT_CHANNEL_SHIFT 12u   /* two bits: which channel a one-channel picture is */
#define TP_PAINT_PLANE_BESIDE 16384u /* where the plane of high words is, if there is one */
#define TP_PAINT_PLANE_BELOW 32768u

#define TP_BACKGROUND_RED 24
#define TP_BACKGROUND_GREEN 25
#define TP_BACKGROUND_BLUE 28

#define TP_HISTOGRAM_BINS 64u
#define TP_HISTOGRAM_SIDE 128u /* samples along each side of a larger picture */
#define TP_OVERLAY_SIDE 16u    /* of one of the overlay's squares */

#define TP_GROUP_WIDTH 32u
#define TP_GROUP_HEIGHT 4u
#define TP_MEASURE_ROWS 16u /* rows that one invocation scans */

/* A key is a value's bits, changed so that keys compare as unsigned integers in the order of their values. It has two
 * words, the high one first. A type of up to 32 bits uses only the high word. */

/* The push constants. */
struct tp_paint_params {
    TP_UINT flags;
    TP_UINT type; /* four bytes: the kind, bits in all, mantissa bits, exponent bias */
    TP_UINT channels, tiles, columns, tile_width, tile_height;
    TP_UINT low_key[2], high_key[2]; /* vmin and vmax: the nearest key, and the residual */
    float low_residual, high_residual;
    float mean[3], deviation[3];
    TP_INT area_x, area_y;
    TP_UINT area_width, area_height;
    TP_INT corner_x, corner_y; /* the point of the picture at the area's corner: a whole part, and a fraction */
    float fraction_x, fraction_y;
    float texels_per_pixel;
    TP_UINT rows;     /* of pixels that one invocation paints */
    float gain;       /* narrows the range */
    TP_UINT gap;      /* texels between tiles; corner_x and corner_y include them */
    float seam_width; /* with no gap: the width of a line over each seam, in texels */
};

/* The range of the picture, or of one tile. A value is measured from `origin`, and a float in units of 2^exponent, so
 * that no range is too narrow, too wide or too far from zero for 32-bit floats. Floats of up to 32 bits ignore the
 * origin. */
struct tp_paint_range {
    TP_UINT not_min_key[2], max_key[2]; /* of the finite values; both start at 0, and only rise */
    TP_UINT origin[2];
    TP_INT exponent;
    float low, span;
};

/* The start of the scratch buffer. The ranges follow it. */
struct tp_paint_header {
    TP_UINT colormap[256]; /* 0xRRGGBB */
    TP_UINT nan_count, infinity_count;
    TP_UINT histogram[3][TP_HISTOGRAM_BINS];
};

struct tp_overlay_square {
    TP_UINT x, y;
    TP_UINT pixels[TP_OVERLAY_SIDE * TP_OVERLAY_SIDE]; /* 0xAARRGGBB */
};

#undef TP_UINT
#undef TP_INT

#endif
