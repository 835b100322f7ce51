/* Everything in the window that is not a picture: headers, sliders, colour bars, values and labels, and then the
 * plots and the status line. */
#pragma once

#include "viewer/compose/plot.h"

#include <tensorpane/canvas.h>

/* What a pane's canvas last read back. */
typedef struct tp_pane_report {
    const tp_canvas *canvas; /* NULL before the first */
    tp_canvas_info info;
    char failure[256]; /* why the pane has no picture, or empty */
} tp_pane_report;

/* Whether a pane's elements are large enough to hold their values. */
bool tp_chrome_shows_values(const tp_scene *scene, const tp_scene_pane *pane);

/* reports goes by each pane's id. The last two are as for tp_plot_draw. */
void tp_chrome_draw(tp_osd *osd, const tp_scene *scene, const tp_pane_report *reports, tp_plot_memory *plots,
                    uint64_t *settles_at);
