/* Drawing the curves or the lines that share a pane, with their header, axes and legend. */
#pragma once

#include "picture/paint/values.h"
#include "viewer/compose/grouping.h"
#include "viewer/compose/osd.h"

/* What a pane of plots has chosen, and holds steady. */
typedef struct tp_plot_choices {
    uint64_t members; /* a hash of those that have points */
    uint64_t drawn_at;
    int indent; /* the pixels that long tick labels take from the plot's left */
    uint64_t links_due, indent_due;
} tp_plot_choices;

/* What plots keep from one image to the next. It starts zeroed. */
typedef struct tp_plot_memory {
    tp_plot_choices choices[TP_MAX_PANES]; /* by the leader's id */
    tp_axis_link links[TP_MAX_PANES];      /* by each member's */
} tp_plot_memory;

/* If the plot holds a choice that its points no longer bear out, *settles_at is brought forward to when it should be
 * drawn again; 0 is never. If the cursor is on the plot, what it points at is added to the readout. */
void tp_plot_draw(tp_osd *osd, const tp_scene *scene, const tp_scene_pane *leader, tp_plot_memory *memory,
                  uint64_t *settles_at, tp_text *readout);
