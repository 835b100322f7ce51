#include "tensor/view.h"

#include <math.h>

tp_size tp_tiling_size_with_gaps(const tp_tiling *tiling, uint32_t gap)
{
    return (tp_size){tiling->width + (tiling->columns - 1) * gap, tiling->height + (tiling->rows - 1) * gap};
}

tp_view tp_view_fit(tp_size picture, tp_size area)
{
    double zoom = fmin((double)area.width / picture.width, (double)area.height / picture.height);
    /* Margins of whole pixels keep a picture at 1:1 sharp. */
    return (tp_view){
        .x = -floor(fmax(area.width - picture.width * zoom, 0) / 2) / zoom,
        .y = -floor(fmax(area.height - picture.height * zoom, 0) / 2) / zoom,
        .zoom = zoom,
    };
}
