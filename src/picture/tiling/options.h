/* The table of picture options, with where tp_picture keeps each. */
#pragma once

#include "picture/tiling/layers.h"

enum { TP_COLORMAP_COUNT = TP_COLORMAP_TWILIGHT }; /* the maps are 1 to this */

typedef struct tp_option_row {
    tp_option option;
    uint32_t offset, size; /* of its field; the size is 0 if the flag is the whole value */
    tp_dtype dtype;        /* of the field's numbers; 0 if it has none, or is a pointer */
    uint32_t flag;         /* with a field of numbers, it says that they are set; of a choice, that its name had _r */
    const char *flag_name;
    double min, max;  /* of each number; both 0 if any finite one will do */
    const char *also; /* what is taken besides the choices, for messages */
    tp_layer layer;   /* that holds it in a frame, if tp_option_is_layer */
} tp_option_row;

/* Ends with a row that has no name. */
extern const tp_option_row tp_options[];

/* NULL if there is none. */
const tp_option_row *tp_option_find(const char *name, tp_option_type type);

static inline bool tp_option_is_layer(const tp_option_row *row)
{
    return row->option.type >= TP_OPTION_TENSOR;
}

/* Checks a picture's flags and numbers, which may be a peer's, and copies them. The copy's pointers are NULL. */
tp_status tp_options_read(tp_picture *values, const tp_picture *picture);

/* The map that is that many steps on from a picture's own. It is never TP_COLORMAP_AUTO. */
static inline tp_colormap tp_colormap_after(tp_colormap colormap, uint32_t steps)
{
    return ((colormap ? colormap : TP_COLORMAP_VIRIDIS) - 1 + steps) % TP_COLORMAP_COUNT + 1;
}
