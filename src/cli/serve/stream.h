/* A viewer's images as patches. A patch replaces whole rows of the tab's canvas. Rows that change go as JPEG, and once
 * they are at rest they go again as PNG, a few at a time, so that no new frame waits behind a large reply. */
#pragma once

#include "encoder.h"

#include <pthread.h>
#include <tensorpane/viewer.h>

/* One thread at a time may use a stream, but any may take a screenshot. */
typedef struct patch_stream {
    tp_viewer *viewer;

    pthread_mutex_t mutex; /* held to change these three, and by a screenshot */
    uint32_t width, height;
    uint8_t *image; /* the newest; NULL if the tab has had none since the last reset */

    uint8_t *spare;   /* receives the next image */
    double *rest_at;  /* for each row that the tab has as JPEG, when it counts as at rest; else INFINITY */
    bool refine_next; /* the last patch was a change, and a run of those must not keep rows at rest waiting */
    double png_row_bytes;
    jpeg_encoder jpeg;
} patch_stream;

void stream_init(patch_stream *stream, tp_viewer *viewer);
void stream_finish(patch_stream *stream);

/* Forgets what the tab has. The viewer has been given that size. */
void stream_reset(patch_stream *stream, uint32_t width, uint32_t height);

/* The next patch, of about `budget` bytes or fewer. HTTP_NO_CONTENT if there is none within timeout_ms. */
reply stream_next(patch_stream *stream, double budget, uint32_t timeout_ms);

/* The next PNG of rows that the tab has only as JPEG, at rest or not. HTTP_NO_CONTENT if there are none. */
reply stream_refine(patch_stream *stream, double budget);

/* The newest image as a PNG. */
reply stream_screenshot(patch_stream *stream);
