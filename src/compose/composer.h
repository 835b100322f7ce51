/* Turns a scene and its panes' frames into the window's pixels, in one submit. The presenter's thread uses it.
 *
 * Text comes from what the last submit read back, since waiting for this one's findings would cost a second turn on
 * the GPU. After anything has changed, composing once more brings the text up to date. */
#ifndef TP_COMPOSER_H
#define TP_COMPOSER_H

#include "channel/source.h"
#include "compose/chrome.h"

/* What is kept for a pane, so that only what has changed is done again. */
typedef struct tp_pane_cache {
    tp_source *source; /* whose frame is on show, or NULL */
    bool fresh;        /* that frame has yet to be measured */
    tp_look look;      /* that it was measured with */
    double held[2];    /* the range from before the user asked to hold it */
    bool has_held;
    tp_box box; /* where it was painted, and how */
    tp_view view;
    tp_gpu_buffer scratch, findings;
} tp_pane_cache;

typedef struct tp_composer {
    tp_gpu *gpu;
    tp_painter *painter;
    tp_recorder recorder;
    bool bgra;
    tp_gpu_image pictures, canvas; /* without the overlay, and with it */
    tp_size painted;               /* the size of window that `pictures` is for */
    uint32_t painted_panes;
    tp_overlay overlay;
    tp_gpu_buffer readback;
    tp_pane_cache caches[TP_MAX_PANES];
    tp_report reports[TP_MAX_PANES];

    double frame_rate; /* for the status line */
    char message[TP_MESSAGE_SIZE];
    bool lags; /* the last text was older than its pictures */
} tp_composer;

tp_status tp_composer_init(tp_composer *composer, tp_context *context, bool bgra);

/* Returns false if its work is stuck, and nothing was freed. */
bool tp_composer_finish(tp_composer *composer);

/* Takes the composed image in the same submit: it records a copy from the image's corner, and adds its semaphores. */
typedef struct tp_image_sink {
    void (*cmd_copy)(void *user, VkCommandBuffer cmd, VkImage image, tp_points *waits, tp_points *signals);
    void *user;
} tp_image_sink;

/* Lays the scene out, composes it at its window's size, and blocks until that is done. The result goes to sink, and to
 * *pixels, which are good until the next call. Either may be NULL. */
tp_status tp_compose(tp_composer *composer, tp_scene *scene, const tp_image_sink *sink, tp_pixels *pixels);

#endif
