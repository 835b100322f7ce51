/* Turns a scene and its panes' frames into an image, in one submit. One thread uses a composer.
 *
 * The text comes from the previous submit's readback, since waiting for the current one would need a second submit.
 * After any change, composing once more brings the text up to date. */
#ifndef TP_COMPOSER_H
#define TP_COMPOSER_H

#include "compose/chrome.h"

/* What is kept for a pane, so that only what has changed is done again. */
typedef struct tp_pane_cache {
    uint64_t number;        /* of the frame that was measured and painted; 0 if none was */
    tp_colouring colouring; /* that the frame was measured with */
    tp_box box;             /* where the frame was painted, and with which view */
    tp_view view;
    double held[2]; /* the range that TP_RANGE_HOLD keeps */
    bool has_held;
    tp_gpu_buffer scratch, readback;
} tp_pane_cache;

typedef struct tp_composer {
    tp_gpu *gpu;
    tp_recorder recorder, downloader; /* on the work queue, and on the transfer queue */
    bool bgra;
    tp_gpu_image pictures, canvas; /* without the overlay, and with it */
    tp_size painted;               /* the size of window that `pictures` is for */
    uint32_t painted_panes;
    tp_overlay overlay;
    tp_gpu_buffer pixels;
    tp_pane_cache caches[TP_MAX_PANES];
    tp_pane_report reports[TP_MAX_PANES];
    bool text_stale; /* the last image's text was older than its pictures: compose again */
} tp_composer;

/* bgra is the byte order of the composer's images. */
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

/* Lays the scene out, composes it at its window's size, and blocks until that is done. The painter and the frames, one
 * for each pane that has one, are on the composer's device. A frame's number must change whenever its picture does. A
 * pane that cannot be painted gets the cause in its label, and the others are drawn. sink may be NULL; its TP_EMPTY is
 * returned. */
tp_status tp_compose(tp_composer *composer, tp_painter *painter, tp_scene *scene, const tp_channel_frame *frames,
                     const tp_image_sink *sink);

/* Copies the last composed image to host memory, on the transfer queue, and blocks until it is there. The pixels are
 * good until the next call. They are RGBA, unless keep_order leaves them in the composer's byte order. */
tp_status tp_composer_read(tp_composer *composer, bool keep_order, tp_pixels *pixels);

#endif
