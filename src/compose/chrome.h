/* Everything in the window that is not a picture: headers, colour bars, the status line, values and help. */
#ifndef TP_CHROME_H
#define TP_CHROME_H

#include "compose/overlay.h"
#include "scene/scene.h"

enum { TP_MAX_CELLS = 8192, TP_MAX_TEXEL_BYTES = 16 };

/* A pane's statistics and texel values, which the GPU copies to mapped memory. */
typedef struct tp_pane_readback {
    uint8_t cursor_texel[TP_MAX_PLANES][TP_MAX_TEXEL_BYTES];
    uint8_t cells[TP_MAX_PLANES][TP_MAX_CELLS * TP_MAX_TEXEL_BYTES];
    struct tp_paint_header header;
    struct tp_paint_range range; /* with a range for each tile: of the one under the cursor, or the first */
} tp_pane_readback;

/* A readback, and the tiling, cursor and cells that it was recorded for. */
typedef struct tp_pane_report {
    const tp_pane_readback *readback; /* NULL before the first */
    tp_tiling tiling;
    tp_paint_input input; /* the tiling as it was shown */
    tp_hit cursor;        /* tile is -1 if no texel was read */
    VkRect2D cells;       /* may be empty */
} tp_pane_report;

/* The texels of a pane that are in view and large enough to hold their values. */
VkRect2D tp_chrome_cells(const tp_scene *scene, uint32_t pane);

/* reports has one for each pane. */
void tp_chrome_draw(tp_overlay *overlay, const tp_scene *scene, const tp_pane_report *reports);

#endif
