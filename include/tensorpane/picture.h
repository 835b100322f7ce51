/* Pictures: how a tensor is turned into colours, and the painter that does it. docs/viewing/pictures.md has the rules.
 */
#ifndef TENSORPANE_PICTURE_H
#define TENSORPANE_PICTURE_H

#include "context.h"

typedef enum tp_colormap {
    TP_COLORMAP_AUTO = 0, /* the default, which is viridis */
    TP_COLORMAP_VIRIDIS,
    TP_COLORMAP_MAGMA,
    TP_COLORMAP_INFERNO,
    TP_COLORMAP_PLASMA,
    TP_COLORMAP_CIVIDIS,
    TP_COLORMAP_TURBO,
    TP_COLORMAP_GRAY,
    TP_COLORMAP_COOLWARM,
    TP_COLORMAP_LABELS, /* a stable colour for each integer; ignores the range */
    TP_COLORMAP_JET,
    TP_COLORMAP_HOT,
    TP_COLORMAP_RDBU,
    TP_COLORMAP_TWILIGHT,
} tp_colormap;

/* Such as "auto" or "viridis"; NULL for what is no tp_colormap. Any thread; does not block. */
TP_API const char *tp_colormap_name(tp_colormap colormap);

/* How the range is found. vmin and vmax override either end. */
typedef enum tp_scale {
    TP_SCALE_AUTO = 0,  /* as TP_SCALE_MINMAX; but colours, bools and classes take their usual range if they fit it */
    TP_SCALE_MINMAX,    /* from the least to the greatest finite value */
    TP_SCALE_ROBUST,    /* from the 1st to the 99th percentile */
    TP_SCALE_SYMMETRIC, /* with 0 in the middle */
    TP_SCALE_LOG,       /* logarithmic, from the least positive value */
} tp_scale;

/* The shape of an element on screen. tp_painter_render always gives it one pixel. */
typedef enum tp_aspect {
    TP_ASPECT_DEFAULT = 0, /* TP_ASPECT_AUTO for one channel whose sides differ more than eightfold; else square */
    TP_ASPECT_EQUAL,       /* square */
    TP_ASPECT_AUTO,        /* stretched, so that the picture fills its area. Zooming in squares it again. */
} tp_aspect;

/* What a box's four numbers are. Those that end in N count from 0 to 1 across the tile, and the others in elements. */
typedef enum tp_box_format {
    TP_BOX_XYXY = 0, /* two corners */
    TP_BOX_XYWH,     /* the least corner, the width and the height */
    TP_BOX_CXCYWH,   /* the centre, the width and the height */
    TP_BOX_XYXYN,
    TP_BOX_XYWHN,
    TP_BOX_CXCYWHN,
} tp_box_format;

#define TP_MAX_PICTURE_SIDE 1000000 /* in elements, on any device */
#define TP_MAX_STEPPED_AXES 6       /* axes that are stepped through */
#define TP_MAX_CURVE_POINTS 1048576 /* of a curve; then its older half is thinned, and keeps its extremes */
#define TP_MAX_COLORS 65536
#define TP_MAX_SHADER_BYTES 65536
#define TP_MAX_SHAPES 4194304 /* boxes, lines or points, each counted once for each tile that it is drawn on */

enum {
    TP_PICTURE_VMIN = 1 << 0,          /* vmin is set */
    TP_PICTURE_VMAX = 1 << 1,          /* vmax is set */
    TP_PICTURE_PER_TILE = 1 << 2,      /* each tile has its own range */
    TP_PICTURE_ORIGIN_LOWER = 1 << 3,  /* row 0 of each tile is at its bottom */
    TP_PICTURE_OVERLAY_ALPHA = 1 << 4, /* overlay_alpha is set */
    TP_PICTURE_BGR = 1 << 5,           /* the channels are B, G, R; mean and std are then in that order too */
    TP_PICTURE_REVERSED = 1 << 6,      /* the colour map runs backwards */
    TP_PICTURE_SHARD = 1 << 7,         /* the tensor is this process's part of a larger one, and its pane says so */
    TP_PICTURE_STEP = 1 << 8,          /* step is set */
    TP_PICTURE_OVERLAY_RANGE = 1 << 9, /* overlay_range is set */
    TP_PICTURE_GUESSED = 1 << 10,      /* layout is a guess, as in a snapshot of a picture that gave none */
};

typedef struct tp_picture {
    uint32_t struct_size TP_SIZE_OF(tp_picture);
    uint32_t flags;
    tp_layout layout;
    tp_colormap colormap; /* for one channel */
    double vmin, vmax;    /* the ends of the range */
    float mean[3];        /* if any mean or std is not 0, value * std + mean is shown, in the range 0..1 */
    float std[3];         /* 0: one */
    uint32_t columns;     /* of tiles; 0: the square root of their number, rounded up */
    uint32_t reserved;

    /* A view shader: GLSL that defines `vec4 shade(ivec2 at)`. Give its text, or a file, which is read again whenever
     * it changes. It is compiled where the picture is painted. */
    const char *shader, *shader_path;

    /* Layers, which may be NULL, and of any type but complex. Each is on the picture's device, and is then read on the
     * stream as the picture is; or it is on the CPU, and is copied during the call. Coordinates are in elements, x
     * first. Shapes of [K, ...] are drawn on every tile. Those of [N, K, ...] have K for each of N tiles, and a shape
     * with a NaN is padding. K may be 0. */
    const tp_tensor *overlay; /* the tensor's shape less its channels; or [height, width] of any size, or a plane of
                               * that kind for each tile */
    const tp_tensor *boxes;   /* [K, 4], as box_format says */
    const tp_tensor *lines;   /* [K, 4]: x0, y0, x1, y1 */
    const tp_tensor *points;  /* [K, 2] */
    const tp_tensor *labels;  /* a number for each box */
    const char *const *label_texts; /* or UTF-8 for each box; ends with NULL */
    float overlay_alpha;            /* from 0 to 1; the default is 0.5 */

    tp_scale scale;

    /* These may be NULL, and lie where a layer may. */
    const tp_tensor *colors; /* in place of colormap: [N, 3] or [N, 4], of floats from 0 to 1 or of TP_U8 */
    const tp_tensor *mask;   /* TP_BOOL, of the tensor's shape. A pixel with a true element is transparent, and takes no
                              * part in the range. */

    /* In place of layout, a letter for each axis: h, w, c (channels), n (tiled) or s (stepped through). The picture is
     * one slice, with one index on each s axis. Its range is that of the whole tensor, and tiles count through all
     * slices. */
    const char *axes;
    const int64_t *index; /* where each s axis starts; a negative one counts from the end */
    uint64_t index_count; /* 0: they all start at 0 */

    double step; /* shown with the frame; the default counts the calls for its name, from 0 */

    const tp_tensor *scores; /* a layer: a number for each box, which is printed after its label */
    tp_box_format box_format;
    tp_aspect aspect;
    double overlay_range[2]; /* the values at the ends of an overlay's colour map; the default is its own */

    /* For any of the tensor's axes, a UTF-8 name for each index; the list ends with NULL. They are copied during the
     * call, and shown beside rows, columns, tiles and sliders, and in the readout. */
    const char *const *ticks[TP_MAX_AXES];
} tp_picture;

/* The fields and flags of tp_picture are options with names too, for command lines, bindings and menus. Each type says
 * what the value of tp_picture_set points to. */
typedef enum tp_option_type {
    TP_OPTION_SWITCH = 1, /* a bool */
    TP_OPTION_CHOICE,     /* a string, which is one of the option's choices */
    TP_OPTION_NUMBERS,    /* count doubles. Where there are three, for R, G and B, one stands for all. */
    /* The picture keeps the pointer for each of these, and the call that takes the picture checks the value. */
    TP_OPTION_INTEGERS, /* count of int64_t */
    TP_OPTION_TEXT,     /* a string */
    TP_OPTION_PATH,     /* a string that names a file */
    TP_OPTION_TENSOR,   /* a tp_tensor */
    TP_OPTION_TEXTS,    /* an array of strings that ends with NULL */
    TP_OPTION_TICKS,    /* TP_MAX_AXES pointers to such arrays, or NULL. The picture keeps those pointers. */
} tp_option_type;

#define TP_MAX_PICTURE_OPTIONS 48

/* The library owns it for good, and may add fields at its end. */
typedef struct tp_option {
    const char *name; /* such as "per_tile". A name that takes several types has an option for each. */
    tp_option_type type;
    uint32_t reserved;
    /* What a command line's help calls the value, and one line about it. Both are NULL if only programs set it. */
    const char *argument, *help;
    const char *const *choices; /* of a TP_OPTION_CHOICE; ends with NULL */
} tp_option;

/* The options, from index 0; NULL after the last. Any thread; does not block. */
TP_API const tp_option *tp_picture_option(uint32_t index);

/* Sets the option of that name and type, with its flag. Only numbers and integers have a count. A number outside the
 * option's limits is TP_ERROR_LIMIT. The text of an error in the value starts with the name, and the picture stays as
 * it was. Any thread; does not block. */
TP_API tp_status tp_picture_set(tp_picture *picture, const char *name, tp_option_type type, const void *value,
                                size_t count);

/* An option's value, as tp_picture_set takes it. Will never grow. */
typedef struct tp_option_value {
    const void *value; /* points into this struct or the picture, or is the picture's own pointer */
    uint64_t count;
    double numbers[4];
    char text[32];
} tp_option_value;

/* Gets the option of that name and type, or returns TP_EMPTY if it has its default. Any thread; does not block. */
TP_API tp_status tp_picture_get(const tp_picture *picture, const char *name, tp_option_type type,
                                tp_option_value *value);

/* A place in the tensor. The floors of x and y are the column and the row, whatever the origin. Will never grow. */
typedef struct tp_position {
    int64_t tile;
    double x, y;
} tp_position;

/* The size of the picture at one pixel per element. Does not look at tensor->data. Any thread; does not block. */
TP_API tp_status tp_picture_size(const tp_tensor *tensor, const tp_picture *picture, uint32_t *width, uint32_t *height);

/* Holds the compute pipelines that find a picture's range and colour it. One thread at a time may use a painter. */
typedef struct tp_painter tp_painter;

/* Any thread; blocks while the pipelines compile. */
TP_API tp_status tp_painter_create(tp_context *context, tp_painter **painter);

/* Commands that it recorded must have finished. Any thread; does not wait for the GPU. */
TP_API void tp_painter_destroy(tp_painter *painter);

/* Paints a tensor and its layers, but for text, into host memory: 8-bit RGBA with straight alpha, one pixel per
 * element, in rows from the top with no padding. bytes is the room at rgba, at least width * height * 4 by
 * tp_picture_size. A painter for the CPU also takes the tensors of one CUDA device, through host memory, and logs that
 * once. Blocks until stream has reached the tensor and the pixels are there. A shader that does not compile is
 * TP_ERROR_INVALID, and leaves rgba as it was. One that runs too long is TP_ERROR_LIMIT, and may leave some rows
 * painted. What a pane would say about its guesses is logged, once for each kind. */
TP_API tp_status tp_painter_render(tp_painter *painter, const tp_tensor *tensor, const tp_picture *picture,
                                   tp_stream stream, uint8_t *rgba, size_t bytes);

#endif
