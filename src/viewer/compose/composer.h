/* Turns a scene into an image, usually in one submit to the work queue. One thread uses a composer. */
#pragma once

#include "viewer/compose/chrome.h"
#include "viewer/output/swapchain.h"

/* What is kept for a pane, so that only what has changed is done again. */
typedef struct tp_pane_cache {
    tp_canvas *canvas;
    uint64_t number, shader; /* of the frame that was painted, or 0; and the hash of its shader */
    tp_box box;              /* where it was painted, and how */
    tp_look look;
    double held[2]; /* the range that TP_RANGE_HOLD keeps */
    bool has_held;
    bool has_pixels; /* its box is not just the background */
} tp_pane_cache;

typedef struct tp_composer {
    tp_gpu *gpu;
    tp_painter *painter;
    tp_recorder recorder, downloader; /* on the work queue, and on the transfer queue */
    bool bgra;
    uint32_t pane_limit_ms;          /* for painting one */
    tp_gpu_image pictures, with_osd; /* the second is for a swapchain */
    tp_size painted;                 /* the size of window that `pictures` is for */
    bool repaints;                   /* `pictures` is not to be trusted */
    tp_osd osd;
    tp_gpu_buffer pixels;
    bool text_stale;                    /* the last image's text was older than its pictures: compose again */
    tp_pane_cache caches[TP_MAX_PANES]; /* both by id */
    tp_pane_report reports[TP_MAX_PANES];
    tp_plot_memory plots;
    /* When a held choice falls due and needs a redraw, by the scene's clock; or 0. Composing only brings it forward,
     * and the presenter clears it. */
    uint64_t settles_at;
} tp_composer;

/* Puts a composer, which may be zeroed, on the painter's device. bgra is the byte order of its images. */
tp_status tp_composer_use(tp_composer *composer, tp_painter *painter, bool bgra);

/* Accepts a zeroed or half-made composer, and leaves it zeroed. Returns false if its work is stuck, and nothing was
 * freed. */
bool tp_composer_finish(tp_composer *composer);

/* Both of these compose a scene that has been laid out, and block until that is done. The pictures' frames are on the
 * composer's device. A frame's number must change whenever its picture does. A pane that cannot be painted, or not
 * soon enough, shows the cause, and the others are drawn. */

/* Copies the image to the swapchain in the same submit, and presents it; or returns the swapchain's TP_EMPTY. The text
 * comes from the previous call's readback, since waiting for this one's would need a second submit: see text_stale.
 * With no swapchain it only brings the readback up to date. */
tp_status tp_compose_to_swapchain(tp_composer *composer, tp_scene *scene, tp_swapchain *swapchain);

/* The pictures leave on the transfer queue, and the CPU adds text that is up to date. The pixels are good until the
 * next call. They are RGBA, unless keep_order leaves them in the composer's byte order. */
tp_status tp_compose_to_memory(tp_composer *composer, tp_scene *scene, bool keep_order, tp_pixels *pixels);
