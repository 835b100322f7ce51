/* Rows of an image as PNG or JPEG. */
#pragma once

#include "strips.h"

reply encode_png(band pixels);

/* Zero is a new one. It remembers the quality that last fitted. */
typedef struct jpeg_encoder {
    void *compressors[MAX_STRIPS];
    size_t level;
} jpeg_encoder;

/* Lowers the quality, and then the resolution, until the JPEG has about that many bytes or fewer. */
reply encode_jpeg(jpeg_encoder *encoder, band pixels, double budget);
void jpeg_encoder_finish(jpeg_encoder *encoder);
