/* Drawing the curves or the lines that share a pane, with their header, axes and legend. */
#ifndef TP_PLOT_H
#define TP_PLOT_H

#include "picture/paint/values.h"
#include "viewer/compose/columns.h"
#include "viewer/compose/osd.h"
#include "viewer/scene/scene.h"

/* plots has an entry for each pane, with no points if it has no frame. If the cursor is on this plot, what it points at
 * is added to the readout. */
void tp_plot_draw(tp_osd *osd, const tp_scene *scene, uint32_t leader, const tp_plot_points *plots, tp_text *readout);

#endif
