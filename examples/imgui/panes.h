/* Two live tensors, each painted into a texture. This is all that the widgets see of tensorpane. */
#ifndef PANES_H
#define PANES_H

#include <tensorpane/canvas.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "screen.h"

enum { PANE_MOST_LABELS = 16 };

typedef struct pane {
    tp_ring *ring;
    tp_canvas *canvas;
    bool paints_image; /* its ring's frames hold an image of ours, and no picture */
    tp_look look;      /* for the widgets to change */

    /* What pane_paint leaves for them. */
    VkImageView texture;
    float u, v;
    tp_canvas_info info;
    tp_label labels[PANE_MOST_LABELS];
    uint32_t label_count;
} pane;

typedef struct panes {
    host *vk;
    tp_painter *painter;
    tp_tensor heights;
    pane ripples, plaid;
} panes;

void panes_init(panes *self, host *vk);

/* The device must have finished with the textures. */
void panes_finish(panes *self);

/* Runs the kernels, and gives each pane a frame. Paint each pane once for each call. */
void panes_step(panes *self, int step);

/* Submits the painting of a pane's frame, at a size in pixels, and reads back an earlier one. Does not wait for it. */
void pane_paint(pane *self, host *vk, VkExtent2D size);

/* Zooms about the look's cursor, and then moves the picture by some pixels. */
void pane_navigate(pane *self, double factor, double right, double down);

/* NULL after the last. */
const char *pane_colormap_name(int index);

#ifdef __cplusplus
}
#endif

#endif
