#include "encoder.h"
#include "cli.h"

#include <png.h>
#include <stdlib.h>
#include <turbojpeg.h>

/* From the best to the smallest. The page stretches a reduced JPEG over its rows. */
static const struct level {
    int quality;
    uint32_t reduction;
} levels[] = {{85, 1}, {75, 1}, {60, 1}, {40, 1}, {25, 1}, {60, 2}, {35, 2}, {50, 3}, {40, 4}, {40, 8}, {30, 16}};

static const double SLACK = 1.25; /* a JPEG that is over its budget by less than this is not encoded again */

reply encode_png(band pixels)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = pixels.width,
                       .height = pixels.rows,
                       .format = PNG_FORMAT_RGBA,
                       .flags = PNG_IMAGE_FLAG_FAST};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *body = malloc(bytes);
    if (body && png_image_write_to_memory(&image, body, &bytes, 0, pixels.rgba, 0, NULL))
        return (reply){HTTP_OK, "image/png", body, bytes, pixels.top, pixels.rows};
    free(body);
    return reply_out_of_memory();
}

/* Averages blocks of factor by factor pixels into `to`, which is width by height. Blocks at the edges are smaller. */
static void reduce(band from, uint32_t factor, uint8_t *to, uint32_t width, uint32_t height)
{
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++, to += 4) {
            uint32_t sums[4] = {0}, count = 0;
            for (size_t row = y * factor; row < (y + 1) * factor && row < from.rows; row++)
                for (size_t column = x * factor; column < (x + 1) * factor && column < from.width; column++, count++)
                    for (size_t c = 0; c < 4; c++)
                        sums[c] += from.rgba[4 * (row * from.width + column) + c];
            for (size_t c = 0; c < 4 && count; c++)
                to[c] = (uint8_t)((sums[c] + count / 2) / count);
        }
}

static reply compress_at(jpeg_encoder *self, band pixels, struct level level)
{
    uint32_t width = (pixels.width - 1) / level.reduction + 1, height = (pixels.rows - 1) / level.reduction + 1;
    uint8_t *reduced = NULL;
    if (level.reduction > 1 && !(reduced = malloc((size_t)4 * width * height)))
        return reply_out_of_memory();
    if (reduced)
        reduce(pixels, level.reduction, reduced, width, height);
    reply jpeg =
        compress_in_strips(self->compressors, reduced ? (band){reduced, width, 0, height} : pixels, level.quality);
    free(reduced);
    jpeg.top = pixels.top;
    jpeg.rows = jpeg.status == HTTP_OK ? pixels.rows : 0;
    return jpeg;
}

/* TurboJPEG reads variables that would give the strips different tables. They are unset before any thread starts. */
__attribute__((constructor)) static void ignore_environment(void)
{
    static const char *const variables[] = {"TJ_OPTIMIZE", "TJ_ARITHMETIC", "TJ_PROGRESSIVE", "TJ_RESTART"};
    for (size_t i = 0; i < COUNT(variables); i++)
        unsetenv(variables[i]);
}

reply encode_jpeg(jpeg_encoder *self, band pixels, double budget)
{
    reply jpeg = compress_at(self, pixels, levels[self->level]);
    while (jpeg.status == HTTP_OK && (double)jpeg.bytes > SLACK * budget && self->level + 1 < COUNT(levels)) {
        free(jpeg.body);
        jpeg = compress_at(self, pixels, levels[++self->level]);
    }
    /* A level is about twice the size of the next, at most. */
    for (double bytes = 2 * (double)jpeg.bytes; self->level > 0 && bytes < budget; self->level--)
        bytes *= 2;
    return jpeg;
}

void jpeg_encoder_finish(jpeg_encoder *self)
{
    for (size_t i = 0; i < MAX_STRIPS && self->compressors[i]; i++)
        tjDestroy(self->compressors[i]);
}
