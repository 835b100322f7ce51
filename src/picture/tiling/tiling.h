/* A tiling is a tensor laid out as a picture: its tiles in a grid, each value kept as it is. A frame's image holds
 * those values, and the painter gives them a range and a colour. A tiling has no pointers.
 *
 * A texel is one element's raw bits, with 1 or 4 channels, and the layers lie below those. A packed tiling has its
 * values among its layers instead, so neither its sides nor the size of its type depend on what an image can have. */
#pragma once

#include "interop/tensor/plan.h"
#include "picture/tiling/options.h"

#include <tensorpane/picture.h>

enum {
    TP_MAX_IMAGE_SIDE = 65536, /* no device has larger images */
    TP_MAX_LINE_LENGTH = 1 << 24,
};

/* What a frame's values are drawn as. A plot has one axis, and is packed. */
typedef enum tp_frame_kind {
    TP_FRAME_PICTURE,
    TP_FRAME_LINE,  /* a plot of its elements */
    TP_FRAME_CURVE, /* which has no frames, only points */
} tp_frame_kind;

/* Adjacent tiled axes merge into one run, and six axes make at most three with s axes between them. */
enum { TP_MAX_RUNS = 3 };

/* The tiles that are on show, and their grid. Each cell of that has an index in each run. */
typedef struct tp_slice {
    uint32_t first, tiles, columns, rows;
    uint32_t sizes[TP_MAX_RUNS], strides[TP_MAX_RUNS]; /* in tiles; innermost first */
} tp_slice;

typedef struct tp_tiling {
    tp_frame_kind kind;
    tp_picture options; /* with its pointers NULL */
    int32_t ndim;
    int64_t shape[TP_MAX_AXES];
    tp_axes axes;     /* channel is -1 if each channel is a tile */
    int channel_axis; /* even then; -1 if the tensor has none */
    tp_dtype dtype;
    uint32_t channels; /* 1, 3 or 4; or 2, for a shader */
    uint32_t tiles, columns, rows;
    uint32_t tile_width, tile_height;
    uint32_t width, height; /* of all tiles, whichever are on show */
    tp_slice shown;
    char letters[TP_MAX_AXES + 1];      /* the picture's axes, or empty */
    uint32_t stepped;                   /* how many of those are s */
    int64_t index[TP_MAX_STEPPED_AXES]; /* where each of them starts */
    uint8_t tick_lengths[TP_MAX_AXES];  /* the bytes of each axis's longest name, up to 255; 0 if it has none */
    double steps[2];                    /* a plot's least and greatest */
    bool packed;
    bool surface;      /* the caller writes the texels, so it is never packed */
    bool shaded;       /* its storage has a view shader */
    bool has_colormap; /* the picture has its own, whatever a look puts in its place */
    tp_layers layers;
    uint64_t made_at;      /* of a feed's frame: seconds since 1970, by the job's clock */
    uint32_t staged_bytes; /* of layers that the writer takes from host memory to CUDA; 0 for a reader */
} tp_tiling;

/* Applies the picture rules to a tensor's shape, and lays it out with no layers. */
tp_status tp_tiling_init(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture);

/* The first half of that, for a shape that has been checked, and a picture that has been through tp_desc_read. */
tp_status tp_tiling_apply_rules(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture);

/* The same for a line, whose tensor has at most one axis that is longer than 1. */
tp_status tp_tiling_init_line(tp_tiling *tiling, const tp_tensor *tensor);

/* The second half. It checks the shapes, which may be a peer's, and fills in that of TP_VALUES. */
tp_status tp_tiling_add_layers(tp_tiling *tiling, tp_layer_shape shapes[TP_LAYER_COUNT]);

/* A view of a tensor that has the picture's axes, in the order of a layer: tiles, rows, columns. The channels come
 * before the rows or after the columns, whichever is nearer to the tensor's own order. */
tp_tensor tp_tiling_order(const tp_tiling *tiling, const tp_tensor *tensor);
tp_layer_shape tp_tiling_values_shape(const tp_tiling *tiling, tp_dtype dtype);

static inline bool tp_tiling_is_planar(const tp_tiling *tiling)
{
    return tiling->axes.channel < tiling->axes.x;
}

/* The format and the size of the image that holds the tiling. */
const tp_format *tp_tiling_format(const tp_tiling *tiling);
tp_size tp_tiling_extent(const tp_tiling *tiling);

/* The shape of the tiling's tensor, for messages. */
tp_shape_text tp_tiling_shape_text(const tp_tiling *tiling);

/* The size of a row of the tiling's texels, and of all rows, with no padding. */
uint64_t tp_tiling_row_pitch(const tp_tiling *tiling);
uint64_t tp_tiling_bytes(const tp_tiling *tiling);

/* Gives the frame that step, unless the caller has given one. */
static inline void tp_tiling_default_step(tp_tiling *tiling, uint64_t calls)
{
    if (!(tiling->options.flags & TP_PICTURE_STEP))
        tiling->options.step = (double)calls;
}

/* Whether the options undo a normalisation. */
bool tp_tiling_denormalises(const tp_tiling *tiling);

/* axes.c */

/* Sets the tiling's axes and its layout. It has its shape, its options and `shaded`. */
tp_status tp_tiling_find_axes(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture);

/* TP_HINT_LAYOUT or TP_HINT_CHANNELS_LAST, if the layout is a guess and another would fit; else 0. */
uint32_t tp_tiling_doubt(const tp_tiling *tiling);

/* The tensor's index on one of the axes along which its tiles run. */
int64_t tp_tiling_tile_index(const tp_tiling *tiling, int64_t tile, int axis);

/* Where an axis's names begin in the list of TP_TICKS. For ndim, the count of all. */
int64_t tp_tiling_first_tick(const tp_tiling *tiling, int axis);

static inline bool tp_tiling_is_tiled_along(const tp_tiling *tiling, int axis)
{
    return axis != tiling->axes.x && axis != tiling->axes.y && axis != tiling->axes.channel;
}

/* Whether that axis has names, which tell the tiles on show apart. */
static inline bool tp_tiling_has_titles_along(const tp_tiling *tiling, int axis)
{
    return tiling->tick_lengths[axis] && tp_tiling_is_tiled_along(tiling, axis) && tiling->letters[axis] != 's';
}

/* inputs.c */

/* Checks a picture's layers, and gives their shapes and the tiling's tick_lengths. Both outputs start zeroed. */
tp_status tp_layer_inputs_read(tp_layer_inputs *inputs, tp_layer_shape shapes[TP_LAYER_COUNT],
                               const tp_picture *picture, tp_tiling *tiling, tp_device device);

/* slice.c */

/* Checks the picture's index, and sets tiling->stepped and tiling->index. The tiling has its shape and its letters. */
tp_status tp_tiling_read_index(tp_tiling *tiling, const tp_tensor *tensor, const tp_picture *picture);

/* The tensor's axis for an entry of an index. */
int tp_tiling_stepped_axis(const tp_tiling *tiling, uint32_t entry);

/* These two set tiling->shown, and clamp what they are given. */
void tp_tiling_show_slice(tp_tiling *tiling, const int64_t index[TP_MAX_STEPPED_AXES]);
void tp_tiling_show_tile(tp_tiling *tiling, int64_t tile);

/* The size of the tiles on show, with no gaps. */
static inline tp_size tp_tiling_shown_size(const tp_tiling *tiling)
{
    return (tp_size){tiling->shown.columns * tiling->tile_width, tiling->shown.rows * tiling->tile_height};
}

/* Whether the picture differs from the grid in which the tiles are stored. */
static inline bool tp_tiling_is_sliced(const tp_tiling *tiling)
{
    return tiling->shown.tiles != tiling->tiles || tiling->shown.columns != tiling->columns;
}

/* The tile in a cell, and the way back, which gives -1 for a tile that is not on show. */
uint32_t tp_slice_tile(const tp_slice *slice, uint32_t cell);
int64_t tp_slice_cell(const tp_slice *slice, int64_t tile);

/* upload.c */

/* Puts a frame's texels, which have no padding, back in the order of their tensor. */
void tp_tiling_restore(const tp_tiling *tiling, char *texels, char *elements);

/* The step and the value of one of a line's points, from such texels. */
void tp_line_point(const tp_tiling *tiling, const char *texels, int64_t index, double point[2]);

/* A tensor that is ready to be copied into a frame: checked as far as possible without a device, tiled, and with a plan
 * for the copy. A public call makes one, and the code that it calls does not check the tensor again. */
typedef struct tp_upload {
    const tp_tensor *tensor;
    tp_span span;
    tp_tiling tiling;
    bool has_plan; /* unless it is packed or a surface */
    tp_plan plan;
    tp_layer_inputs layers;
    const char *shader, *shader_path;
    const tp_tensor *step; /* NULL unless that is on the device */
    tp_span step_span;
} tp_upload;

tp_status tp_upload_init(tp_upload *upload, const tp_tensor *tensor, const tp_picture *picture);

/* The same for a line. step may be NULL. */
tp_status tp_upload_init_line(tp_upload *upload, const tp_tensor *tensor, const double *step);

/* The same with no plan, for a shape whose texels the caller will write directly. */
tp_status tp_upload_init_for_surface(tp_upload *upload, const tp_tensor *shape, const tp_picture *picture);

/* Takes the step from a tensor of one element, which may be NULL. One on the CPU is read now. */
tp_status tp_upload_set_step(tp_upload *upload, const tp_tensor *step);
