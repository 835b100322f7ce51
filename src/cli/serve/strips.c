/* Each thread compresses a strip of whole blocks as a JPEG of its own. All have the same tables, so their scans can be
 * joined with restart markers, under the first one's header. */
#include "strips.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>

enum { BLOCK = 16, MIN_STRIP_PIXELS = 1 << 17, MAX_RESTART_INTERVAL = 65535 };
enum { START_OF_FRAME = 0xc0, FIRST_RESTART = 0xd0, START_OF_SCAN = 0xda, RESTART_INTERVAL = 0xdd };

typedef struct strip {
    void **compressor;
    band pixels;
    int quality;
    pthread_t thread;
    bool has_thread, is_done;
    uint8_t *jpeg;
    unsigned long bytes;
} strip;

static void *compress_strip(void *user)
{
    strip *self = user;
    int width = (int)self->pixels.width, rows = (int)self->pixels.rows;
    *self->compressor = *self->compressor ? *self->compressor : tjInitCompress();
    self->jpeg = malloc(self->bytes = tjBufSize(width, rows, TJSAMP_420));
    self->is_done = *self->compressor && self->jpeg &&
                    tjCompress2(*self->compressor, self->pixels.rgba, width, 0, rows, TJPF_RGBX, &self->jpeg,
                                &self->bytes, TJSAMP_420, self->quality, TJFLAG_NOREALLOC) == 0;
    return NULL;
}

static size_t segment_bytes(const uint8_t *marker)
{
    return 2 + (size_t)(marker[2] << 8 | marker[3]);
}

/* The offset of a segment in a JPEG of ours. */
static size_t find_marker(const uint8_t *jpeg, uint8_t marker)
{
    size_t at = 2;
    while (jpeg[at + 1] != marker)
        at += segment_bytes(jpeg + at);
    return at;
}

/* `to` has room for all the strips. Returns the length. */
static size_t join(const strip *strips, uint32_t count, uint32_t rows, uint32_t interval, uint8_t *to)
{
    const uint8_t *first = strips[0].jpeg, define[] = {0xff, RESTART_INTERVAL, 0, 4, interval >> 8, interval & 255};
    size_t scan = find_marker(first, START_OF_SCAN), data = scan + segment_bytes(first + scan);
    uint8_t *end = mempcpy(mempcpy(mempcpy(to, first, scan), define, sizeof define), first + scan, data - scan);
    memcpy(to + find_marker(first, START_OF_FRAME) + 5, (uint8_t[]){rows >> 8, rows & 255}, 2);
    for (uint32_t i = 0; i < count; i++) {
        end = mempcpy(end, strips[i].jpeg + data, strips[i].bytes - data);
        if (i + 1 < count) /* its end marker becomes a restart */
            end[-1] = (uint8_t)(FIRST_RESTART + i % 8);
    }
    return (size_t)(end - to);
}

static uint32_t count_threads(band pixels)
{
    cpu_set_t cores;
    uint32_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (uint32_t)CPU_COUNT(&cores) : 1;
    uint32_t worthwhile = pixels.width * pixels.rows / MIN_STRIP_PIXELS;
    count = count < worthwhile ? count : worthwhile;
    return count < 1 ? 1 : count < MAX_STRIPS ? count : MAX_STRIPS;
}

reply compress_in_strips(void *compressors[MAX_STRIPS], band pixels, int quality)
{
    uint32_t block_rows = (pixels.rows - 1) / BLOCK / count_threads(pixels) + 1, count = 0;
    uint32_t interval = block_rows * ((pixels.width - 1) / BLOCK + 1);
    uint32_t rows = interval <= MAX_RESTART_INTERVAL ? BLOCK * block_rows : pixels.rows;
    strip strips[MAX_STRIPS] = {0};
    for (uint32_t top = 0; top < pixels.rows; top += rows, count++) {
        band part = {pixels.rgba + (size_t)4 * top * pixels.width, pixels.width,
                     .rows = pixels.rows - top < rows ? pixels.rows - top : rows};
        strips[count] = (strip){&compressors[count], part, quality};
        strips[count].has_thread =
            count && pthread_create(&strips[count].thread, NULL, compress_strip, &strips[count]) == 0;
    }
    size_t bytes = 0;
    bool is_done = true;
    for (strip *each = strips; each < strips + count; each++) {
        if (each->has_thread)
            pthread_join(each->thread, NULL);
        else
            compress_strip(each);
        is_done &= each->is_done;
        bytes += each->bytes;
    }
    if (is_done && count == 1)
        return (reply){HTTP_OK, "image/jpeg", strips[0].jpeg, bytes};
    uint8_t *body = is_done && bytes ? malloc(bytes) : NULL;
    bytes = body ? join(strips, count, pixels.rows, interval, body) : 0;
    for (uint32_t i = 0; i < count; i++)
        free(strips[i].jpeg);
    return body ? (reply){HTTP_OK, "image/jpeg", body, bytes} : reply_out_of_memory();
}
