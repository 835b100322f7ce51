/* What the painter and its shaders agree on. Both C and GLSL include this. */
#ifndef TP_SHADER_INTERFACE_H
#define TP_SHADER_INTERFACE_H

#ifdef GL_core_profile
#define TP_UINT uint
#define TP_INT int
#define TP_STRUCT
#define TP_ALIGNED
#define TP_UVEC3(name) uvec3 name
#else
#define TP_UINT uint32_t
#define TP_INT int32_t
#define TP_STRUCT struct
#define TP_ALIGNED _Alignas(16) /* as std140 aligns a struct */
#define TP_UVEC3(name) _Alignas(16) uint32_t name[3]
#endif

/* How the bits in a texel are read. */
#define TP_KIND_UNSIGNED 0u
#define TP_KIND_SIGNED 1u
#define TP_KIND_BOOL 2u
#define TP_KIND_FLOAT 3u /* and up */
#define TP_KIND_FLOAT_NO_INFINITY 4u
#define TP_KIND_COMPLEX 5u /* two floats, whose magnitude is shown */

/* Where a picture's values are. All but the first are packed among the layers. */
#define TP_VALUES_IN_TEXELS 0u
#define TP_VALUES_NARROW 1u /* of up to 32 bits */
#define TP_VALUES_WIDE 2u   /* of 64 */
#define TP_VALUES_COMPLEX128 3u

#define TP_PAINT_LOW_SET 1u
#define TP_PAINT_HIGH_SET 2u
#define TP_PAINT_PER_TILE 4u
#define TP_PAINT_DENORMALISE 8u
#define TP_PAINT_LABELS 16u
#define TP_PAINT_SWAP_RED_BLUE 32u
#define TP_PAINT_BACKDROP 64u           /* opaque: a checkerboard under the picture, and a dark background around it */
#define TP_PAINT_SYMMETRIC 128u         /* the range has 0 in its middle */
#define TP_PAINT_TILED 256u             /* there is more than one cell */
#define TP_PAINT_REDUCED 512u           /* a pixel covers more than a texel */
#define TP_PAINT_COUNT 1024u            /* count NaNs and infinities */
#define TP_PAINT_LOW_WORDS 2048u        /* the second search for the range of 64-bit values */
#define TP_PAINT_CHANNEL_SHIFT 12u      /* two bits: which channel a one-channel picture is */
#define TP_PAINT_COUNT_COLOURS 16384u   /* count what decides whether colour floats run from 0 to 1 */
#define TP_PAINT_OVERLAY_REDUCED 32768u /* a pixel covers more than one of its elements */
#define TP_PAINT_FLIPPED 65536u         /* row 0 of each tile is at its bottom */
#define TP_PAINT_OVERLAY 131072u        /* there is one to show */
#define TP_PAINT_STROKES 262144u        /* boxes, lines or points have left marks */
#define TP_PAINT_BGRA 524288u           /* the next three say how a caller's image holds its channels */
#define TP_PAINT_10_10_10 1048576u
#define TP_PAINT_11_11_10 2097152u
#define TP_PAINT_BGR 4194304u      /* the tensor's first channel is blue */
#define TP_PAINT_REVERSED 8388608u /* the colour map runs backwards */
#define TP_PAINT_TABLE 16777216u   /* the colour map is a layer */
#define TP_PAINT_MASKED 33554432u
#define TP_PAINT_SCALED 67108864u /* the scale is not TP_SCALE_AUTO */
#define TP_PAINT_ROBUST 134217728u
#define TP_PAINT_LOG 268435456u
#define TP_PAINT_SLICED 536870912u  /* the tiles on show are those of a tp_paint_slice */
#define TP_PAINT_NARROW 1073741824u /* the second half of a round of the search for each tile's percentiles */
#define TP_PAINT_PACKED 2147483648u /* the values are among the layers */

/* The defaults that apply, in tp_paint_rules. */
#define TP_RULE_USUAL 1u          /* the range is 0 to usual_top, if the values fit that */
#define TP_RULE_BITS 2u           /* it is that of the fewest bits that hold them */
#define TP_RULE_GUESS_ALPHA 4u    /* a fourth channel of floats is alpha only if it looks so */
#define TP_RULE_OVERLAY_LABELS 8u /* an overlay of floats has labels */
#define TP_RULE_GUESS_OVERLAY 16u /* it has them if it looks so */
#define TP_RULE_OVERLAY_RANGE 32u /* an overlay of any type is a heat map, with the range that is given */

/* How an overlay is coloured. */
#define TP_OVERLAY_LABELS 0u
#define TP_OVERLAY_CLASSES 1u /* by the rows of the table */
#define TP_OVERLAY_HEAT 2u

/* What a pane remembers: a tp_paint_choice for each of these. The first two only rise. */
#define TP_CHOICE_BITS 0u
#define TP_CHOICE_ALPHA_BITS 1u
#define TP_CHOICE_ALPHA 2u
#define TP_CHOICE_OVERLAY 3u
#define TP_CHOICE_USUAL 4u /* and on, for each range */
#define TP_HOLD_MS 1000u

/* What is true of any box. The low bits say, for each tp_box_format, that it would not fit the tile in that one. */
#define TP_BOX_FORMATS 6u
#define TP_BOX_EXISTS 64u
#define TP_BOX_INVERTED 128u
#define TP_BOX_IN_TILE 256u
#define TP_BOX_LARGE 512u /* it has a number well above 1 */

#define TP_CLEAR_BITS 0x7fc0c1eau /* the NaN that stands for a masked element, in an overlay of f32 */

#define TP_BACKGROUND_RED 24
#define TP_BACKGROUND_GREEN 25
#define TP_BACKGROUND_BLUE 28

#define TP_PAINT_BINS 64u
#define TP_PAINT_COLORS 512u   /* the most that a built-in colour map has */
#define TP_LABEL_COLORS 256u   /* labels whose colours are chosen; the rest are computed */
#define TP_BAR_COLORS 256u     /* samples of a table, for a colour bar */
#define TP_PERCENTILE_BITS 9u  /* the most bits of a key that one round of the search settles */
#define TP_SMALL_TILE 256u     /* the most texels of a tile whose percentiles one invocation finds */
#define TP_HISTOGRAM_SIDE 128u /* samples along each side of a larger picture */
#define TP_OSD_SIDE 16u        /* of one of the OSD's squares */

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
    float mean[3], deviation[3];
    TP_INT area_x, area_y;
    TP_UINT area_width, area_height; /* for percentiles: in workgroups */
    TP_INT corner_x, corner_y;       /* the point of the picture at the area's corner: a whole part, and a fraction */
    float fraction_x, fraction_y;
    float texels_per_pixel[2];
    TP_UINT rows; /* of pixels that one invocation paints; for strokes, their width; for percentiles, bits in a round */
    TP_UINT gap[2];      /* texels between tiles; corner_x and corner_y include them */
    float seam_width[2]; /* of a line over each seam, in texels */
    /* A pixel that covers very many texels, or elements of the overlay, takes one in so many. */
    float tap_step[2], overlay_step[2];
};

/* What turns the measurements into a range. */
struct tp_paint_rules {
    TP_UINT flags;
    TP_UINT low_key[2], high_key[2]; /* vmin and vmax: the nearest key, and the residual */
    float low_residual, high_residual;
    float gain; /* narrows the range */
    float usual_top;
    float overlay_range[2];
};

struct tp_paint_choice {
    TP_UINT held;  /* 1 + the choice; 0 until there is one */
    TP_UINT since; /* the time of the first of the frames that disagree with it, or 0 */
};

/* The range of the picture, or of one tile. A value is measured from `origin`, and a float in units of 2^exponent, so
 * that no range is too narrow, too wide or too far from zero for 32-bit floats. Floats of up to 32 bits ignore the
 * origin. In a logarithmic range, low and span are in powers of two above 2^exponent. */
struct tp_paint_range {
    TP_UINT not_min_key[2], max_key[2]; /* of the finite values; both start at 0, and only rise */
    TP_UINT beyond; /* 1 if a value lies below all of those, as an infinity does; 2 if one lies above */
    TP_UINT nonzero, negative, above_one, far_out; /* counts of colour floats; the last are outside -0.25..1.25 */
    /* A percentile lies between two values: that far from min_key or max_key towards the next key inwards. */
    TP_UINT inner_keys[4];
    float inner_weight;
    TP_UINT logarithmic;
    TP_UINT ends_at_max; /* the high end is max_key, which low + span may be too coarse to tell */
    TP_UINT origin[2];
    TP_INT exponent;
    float low, span;
};

/* The search for one range's percentiles. Four windows, each 2^window_bits keys wide, close in on the two values around
 * each percentile. A histogram of each window follows this. */
struct tp_percentile_search {
    TP_UINT rounds, done, window_bits;
    TP_UINT starts[8]; /* each window's first key */
    TP_UINT ranks[4];  /* of each value, among those in its window */
    TP_UINT counted;   /* workgroups that have finished counting, in all rounds */
};

/* As tp_layer_shape. It has no rows if it is absent or hidden. */
struct tp_paint_layer {
    TP_ALIGNED TP_UINT type;
    TP_UINT offset, planes, rows, columns;
};

/* As tp_slice. */
struct tp_paint_slice {
    TP_UINT first, tiles, columns, rows;
    TP_UVEC3(sizes);
    TP_UVEC3(strides);
};

/* The uniform buffer: where the layers are, as in tp_layers, and which tiles are on show. The image has
 * 2^channel_shift channels of 2^component_shift bytes. */
struct tp_paint_layers {
    TP_UINT top, row_bytes, component_shift, channel_shift;
    TP_UINT row_reciprocal; /* 2^32 / row_bytes, rounded down */
    float overlay_alpha;
    TP_UINT loop_steps; /* that a view shader's loops may take in one pixel */
    TP_UINT box_format;
    /* For the mask and packed values: the tensor's channels, and the elements from a pixel or a channel to the next. */
    TP_UINT channels, pixel_step, channel_step;
    TP_STRUCT tp_paint_layer overlay, boxes, labels, lines, points, colors, mask, packed_values;
    TP_STRUCT tp_paint_slice slice;
};

/* The start of binding 1. The ranges follow it. */
struct tp_paint_header {
    TP_UINT color_count;
    TP_UINT colormap[TP_PAINT_COLORS], label_colors[TP_LABEL_COLORS]; /* 0xRRGGBB */
    TP_STRUCT tp_paint_rules rules;
    TP_UINT now; /* in milliseconds, and never 0 */

    /* What follows starts at 0, and is measured. */
    TP_UINT nan_count, infinity_count;
    TP_UINT overran;                                                     /* a pixel has used up its loop_steps */
    TP_UINT boxes;                                                       /* TP_BOX_* */
    TP_UINT overlay_not_min_key, overlay_max_key, overlay_has_fractions; /* as 32-bit floats */
    /* Of the fourth channel. The greatest is a float's bits; for u16 it is that of all four channels. */
    TP_UINT alpha_count, alpha_far_out, alpha_has_fractions, alpha_max;

    /* What is resolved from that. */
    TP_UINT clipped_count, bits, is_held;
    float opaque; /* the fourth channel's value for that; 0 if it is no alpha */
    TP_UINT overlay_mode;
    float overlay_low, overlay_high;

    TP_UINT histogram[3][TP_PAINT_BINS];
    /* Of the histogram's samples: how many there are, how many differ from another that is picked at random, how many
     * of those have its colour all the same, how many have an alpha of over an eighth, and how many of the rest are not
     * black. */
    TP_UINT samples, varied_samples, alike_samples, visible_samples, hidden_samples;
};

/* What probe.comp writes. The elements in view follow it, each with as many words as its channels need. */
struct tp_paint_probe {
    TP_UINT serial;     /* the readback's, which is written last */
    TP_UINT overlay[2]; /* the cursor's element of it, with the low word first */
    TP_UINT is_masked;
    TP_UINT cursor[16];
};

struct tp_osd_square {
    TP_UINT x, y;
    TP_UINT pixels[TP_OSD_SIDE * TP_OSD_SIDE]; /* 0xAARRGGBB */
};

#undef TP_UINT
#undef TP_INT
#undef TP_STRUCT
#undef TP_ALIGNED
#undef TP_UVEC3

#endif
