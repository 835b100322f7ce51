/* Drawing the curves or the lines that share a pane, with their header, axes and legend. */
#pragma once

#include "picture/paint/values.h"
#include "viewer/compose/columns.h"
#include "viewer/compose/osd.h"

/* If the cursor is on this plot, what it points at is added to the readout. */
void tp_plot_draw(tp_osd *osd, const tp_scene *scene, const tp_scene_pane *leader, tp_text *readout);
