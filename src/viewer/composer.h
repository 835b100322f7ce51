/* Turns a stage and its panes' frames into the window's pixels, in one submit. The presenter's thread uses it.
 *
 * Text comes from what the last submit read back, since waiting for this one's findings would cost a second turn on
 * the GPU. After anything has changed, composing once more brings the text up to date. */
#ifndef TP_COMPOSER_H
#define TP_COMPOSER_H

#include "viewer/chrome.h"
#include "viewer/output.h"
#include "viewer/source.h"
#include "viewer/swapchain.h"

/* What is kept for a pane, so that only what has changed is done again. */
typedef struct tp_easel {
    tp_source *source; /* whose frame is on show, or NULL */
    bool fresh;        /* that frame has yet to be measured */
    tp_look look;      /* that it was measured with */
    double held[2];    /* the range from before the user asked to hold it */
    bool has_held;
    tp_box box; /* where it was painted, and how */
    tp_view view;
    tp_gpu_buffer scratch, findings;
} tp_easel;

typedef struct tp_composer {
    tp_gpu *gpu;
    tp_painter *painter;
    tp_recorder recorder;
    bool bgra;
    tp_gpu_image pictures, canvas; /* without the overlay, and with it */
    VkExtent2D painted;            /* the size of window that `pictures` is for */
    uint32_t painted_panes;
    tp_overlay overlay;
    tp_gpu_buffer readback;
    tp_easel easels[TP_MAX_PANES];
    tp_report reports[TP_MAX_PANES];

    double frame_rate; /* for the status line */
    char message[TP_MESSAGE_SIZE];
    bool lags; /* the last text was older than its pictures */
} tp_composer;

tp_status tp_composer_init(tp_composer *composer, tp_context *context, bool bgra);

/* Returns false if its work is stuck, and nothing was freed. */
bool tp_composer_finish(tp_composer *composer);

/* Composes at the stage's window size, and blocks until that is done. The result goes to the image that swapchain has
 * acquired, and to *pixels, which are good until the next call. Either may be NULL. */
tp_status tp_compose(tp_composer *composer, const tp_stage *stage, tp_swapchain *swapchain, tp_pixels *pixels);

#endif
