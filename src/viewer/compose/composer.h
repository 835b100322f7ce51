/* Turns a scene and its panes' frames into an image, in one submit to the work queue. One thread uses a composer. */
#ifndef TP_COMPOSER_H
#define TP_COMPOSER_H

#include "viewer/compose/chrome.h"

/* What is kept for a pane, so that only what has changed is done again. */
typedef struct tp_pane_cache {
    tp_canvas *canvas;
    uint64_t number, shader; /* of the frame that was painted, or 0; and the hash of its shader */
    tp_box box;              /* where it was painted, and how */
    tp_look look;
    double held[2]; /* the range that TP_RANGE_HOLD keeps */
    bool has_held;
} tp_pane_cache;

typedef struct tp_composer {
    tp_gpu *gpu;
    tp_recorder recorder, downloader; /* on the work queue, and on the transfer queue */
    bool bgra;
    tp_gpu_image pictures, with_osd; /* the second is for a sink */
    tp_size painted;                 /* the size of window that `pictures` is for */
    uint32_t painted_panes;          /* it never falls, and the caches beyond it are unused */
    bool repaints;                   /* `pictures` is not to be trusted */
    tp_osd osd;
    tp_gpu_buffer pixels;
    bool text_stale; /* the last image's text was older than its pictures: compose again */
    tp_pane_cache caches[TP_MAX_PANES];
    tp_pane_report reports[TP_MAX_PANES];
} tp_composer;

/* What the panes show. Only the entries of those that are in sight and have a frame are read. */
typedef struct tp_pane_contents {
    const tp_channel_frame *frames[TP_MAX_PANES];
    tp_plot_points plots[TP_MAX_PANES];
} tp_pane_contents;

/* The composer is zeroed. bgra is the byte order of the composer's images. */
tp_status tp_composer_init(tp_composer *composer, tp_gpu *gpu, bool bgra);

/* Accepts a zeroed or half-made composer, and leaves it zeroed. Returns false if its work is stuck, and nothing was
 * freed. */
bool tp_composer_finish(tp_composer *composer);

/* A destination that the composed image is copied to, in the same submit. */
typedef struct tp_image_sink {
    /* Records a copy from the image's corner, and adds its semaphores. TP_EMPTY if it cannot take this image. */
    tp_status (*cmd_copy)(void *user, VkCommandBuffer cmd, VkImage image, tp_points *waits, tp_points *signals);
    /* Called once that copy is submitted. */
    tp_status (*submitted)(void *user);
    void *user;
} tp_image_sink;

/* Both of these lay the scene out, compose it at its window's size, and block until that is done. The painter and the
 * pictures' frames are on the composer's device. A frame's number must change whenever its
 * picture does. A pane that cannot be painted gets the cause in its label, and the others are drawn. */

/* The text comes from the previous call's readback, since waiting for this one's would need a second submit: see
 * text_stale. The sink's TP_EMPTY is returned. With no sink it only brings the readback up to date. */
tp_status tp_compose_to_sink(tp_composer *composer, tp_painter *painter, tp_scene *scene,
                             const tp_pane_contents *contents, const tp_image_sink *sink);

/* The pictures leave on the transfer queue, and the CPU adds text that is up to date. The pixels are good until the
 * next call. They are RGBA, unless keep_order leaves them in the composer's byte order. */
tp_status tp_compose_to_memory(tp_composer *composer, tp_painter *painter, tp_scene *scene,
                               const tp_pane_contents *contents, bool keep_order, tp_pixels *pixels);

#endif
