#include "stream.h"
#include "cli.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PNG_PIXELS = 1 << 18, /* in a patch, since a new frame waits while it is compressed */
    SMALL_SHARE = 8,          /* a change in no more than an eighth of the rows, such as the status line, is small */
};

static const double REST_SECONDS = 0.2;

void stream_init(patch_stream *self, tp_viewer *viewer)
{
    *self = (patch_stream){viewer, PTHREAD_MUTEX_INITIALIZER};
}

void stream_reset(patch_stream *self, uint32_t width, uint32_t height)
{
    pthread_mutex_lock(&self->mutex);
    free(self->image);
    free(self->spare);
    free(self->rest_at);
    self->image = self->spare = NULL;
    self->rest_at = NULL;
    self->width = width;
    self->height = height;
    pthread_mutex_unlock(&self->mutex);
}

void stream_finish(patch_stream *self)
{
    stream_reset(self, 0, 0);
    jpeg_encoder_finish(&self->jpeg);
    pthread_mutex_destroy(&self->mutex);
}

static size_t row_bytes(const patch_stream *self)
{
    return (size_t)4 * self->width;
}

static band band_of(const patch_stream *self, uint32_t top, uint32_t rows)
{
    return (band){self->image + top * row_bytes(self), self->width, top, rows};
}

static void set_rest_time(patch_stream *self, uint32_t top, uint32_t rows, double time)
{
    for (uint32_t row = top; row < top + rows; row++)
        self->rest_at[row] = time;
}

static double next_rest_time(const patch_stream *self)
{
    double earliest = INFINITY;
    for (uint32_t row = 0; self->image && row < self->height; row++)
        earliest = fmin(earliest, self->rest_at[row]);
    return earliest;
}

/* The next PNG of rows that are at rest by that time. */
static reply refine(patch_stream *self, double budget, double time)
{
    if (next_rest_time(self) > time)
        return (reply){HTTP_NO_CONTENT};
    uint32_t top = 0, rows = 1;
    while (self->rest_at[top] > time)
        top++;
    while (top + rows < self->height && self->rest_at[top + rows] <= time && (rows + 1) * self->width <= MAX_PNG_PIXELS)
        rows++;
    reply png = {0};
    do {
        free(png.body);
        rows = (uint32_t)fmax(1, fmin(rows, 0.9 * budget / fmax(self->png_row_bytes, 1)));
        png = encode_png(band_of(self, top, rows));
        self->png_row_bytes = (double)png.bytes / rows;
    } while (png.status == HTTP_OK && (double)png.bytes > budget && rows > 1);
    if (png.status == HTTP_OK)
        set_rest_time(self, top, rows, INFINITY);
    self->refine_next = false;
    return png;
}

reply stream_refine(patch_stream *self, double budget)
{
    return refine(self, budget, DBL_MAX);
}

static bool row_is_unchanged(const patch_stream *self, uint32_t row)
{
    size_t offset = row * row_bytes(self);
    return self->image && memcmp(self->image + offset, self->spare + offset, row_bytes(self)) == 0;
}

/* Makes the spare the newest image, and returns the rows from the first that has changed to the last. */
static band take_spare(patch_stream *self)
{
    uint32_t top = 0, bottom = self->height;
    while (top < bottom && row_is_unchanged(self, top))
        top++;
    while (top < bottom && row_is_unchanged(self, bottom - 1))
        bottom--;
    uint8_t *previous = self->image;
    pthread_mutex_lock(&self->mutex);
    self->image = self->spare;
    pthread_mutex_unlock(&self->mutex);
    self->spare = previous;
    return band_of(self, top, bottom - top);
}

static reply encode_change(patch_stream *self, band changed, double budget)
{
    bool small = changed.rows * SMALL_SHARE <= self->height && changed.rows * self->width <= MAX_PNG_PIXELS;
    reply patch = small ? encode_png(changed) : (reply){0};
    bool lossy = patch.status != HTTP_OK || (double)patch.bytes > budget;
    if (lossy) {
        free(patch.body);
        patch = encode_jpeg(&self->jpeg, changed, budget);
    }
    set_rest_time(self, changed.top, changed.rows, lossy ? cli_seconds() + REST_SECONDS : INFINITY);
    self->refine_next = true;
    return patch;
}

reply stream_next(patch_stream *self, double budget, uint32_t timeout_ms)
{
    size_t bytes = row_bytes(self) * self->height;
    if ((!self->spare && !(self->spare = malloc(bytes))) ||
        (!self->rest_at && !(self->rest_at = calloc(self->height, sizeof *self->rest_at))))
        return reply_out_of_memory();

    double until_rest_ms = fmax(1000 * (next_rest_time(self) - cli_seconds()), 0);
    if (until_rest_ms == 0 && self->refine_next)
        return refine(self, budget, cli_seconds());
    tp_status status =
        tp_viewer_next_image(self->viewer, (uint32_t)ceil(fmin(timeout_ms, until_rest_ms)), self->spare, bytes);
    if (status < TP_OK)
        return reply_text(HTTP_FAILED, "The picture cannot be drawn: %s.", tp_last_error());
    band changed = status == TP_OK ? take_spare(self) : (band){0};
    return changed.rows ? encode_change(self, changed, budget) : refine(self, budget, cli_seconds());
}

reply stream_screenshot(patch_stream *self)
{
    pthread_mutex_lock(&self->mutex);
    reply png = self->image ? encode_png(band_of(self, 0, self->height))
                            : reply_text(HTTP_CONFLICT, "The view has no picture yet.");
    pthread_mutex_unlock(&self->mutex);
    return png;
}
