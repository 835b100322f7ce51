#include "viewer/compose/osd.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = TP_OSD_SIDE, REPLACEMENT = 0xfffd, ELLIPSIS = 0x2026 };

tp_status tp_osd_begin(tp_osd *osd, tp_gpu *gpu, tp_size size, int font_pixels)
{
    TP_TRY(tp_font_use(&osd->font, font_pixels, &osd->metrics));
    size_t map_length = (size_t)TP_DIV_UP(size.width, SIDE) * TP_DIV_UP(size.height, SIDE);
    size_t bytes = TP_MIN(map_length * sizeof(struct tp_osd_square), gpu->limits.maxStorageBufferRange);
    if (bytes > osd->squares.bytes || map_length > osd->map_length) {
        tp_gpu_buffer_finish(gpu, &osd->squares);
        free(osd->map);
        osd->map_length = map_length;
        if (!(osd->map = tp_alloc(map_length * sizeof *osd->map)))
            return TP_ERROR_MEMORY;
        TP_TRY(tp_gpu_buffer_init(gpu, &osd->squares, bytes, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, TP_MEMORY_MAPPED));
    }
    memset(osd->map, 0, map_length * sizeof *osd->map);
    osd->size = size;
    osd->count = 0;
    osd->clip = (tp_box){0, 0, (int)size.width, (int)size.height};
    return TP_OK;
}

void tp_osd_finish(tp_osd *osd, tp_gpu *gpu)
{
    tp_font_destroy(osd->font);
    tp_gpu_buffer_finish(gpu, &osd->squares);
    free(osd->map);
    *osd = (tp_osd){0};
}

static tp_box intersect(tp_box a, tp_box b)
{
    int x = TP_MAX(a.x, b.x), y = TP_MAX(a.y, b.y);
    return (tp_box){x, y, TP_MIN(a.x + a.width, b.x + b.width) - x, TP_MIN(a.y + a.height, b.y + b.height) - y};
}

void tp_osd_clip(tp_osd *osd, tp_box box)
{
    osd->clip = intersect(box, (tp_box){0, 0, (int)osd->size.width, (int)osd->size.height});
}

/* NULL if the buffer is as large as the device allows, and full. */
static uint32_t *pixel_at(tp_osd *osd, uint32_t x, uint32_t y)
{
    struct tp_osd_square *squares = osd->squares.memory.mapped;
    uint32_t *number = &osd->map[y / SIDE * TP_DIV_UP(osd->size.width, SIDE) + x / SIDE];
    if (!*number && (osd->count + 1) * sizeof *squares <= osd->squares.bytes) {
        squares[osd->count] = (struct tp_osd_square){x / SIDE * SIDE, y / SIDE * SIDE};
        *number = ++osd->count;
    }
    return *number ? &squares[*number - 1].pixels[y % SIDE * SIDE + x % SIDE] : NULL;
}

static uint32_t blend(uint32_t under, uint32_t colour, uint32_t alpha)
{
    uint32_t result = 0;
    colour |= 0xff000000;
    for (int shift = 0; shift < 32 && alpha < 255; shift += 8)
        result |= ((colour >> shift & 255) * alpha + (under >> shift & 255) * (255 - alpha) + 127) / 255 << shift;
    return alpha < 255 ? result : colour;
}

/* coverage has a byte for each pixel of the box, and those steps along x and y; NULL is full coverage. */
static void paint(tp_osd *osd, tp_box box, uint32_t colour, const uint8_t *coverage, int step_x, int step_y)
{
    tp_box seen = intersect(box, osd->clip);
    for (int y = seen.y; y < seen.y + seen.height; y++)
        for (int x = seen.x; x < seen.x + seen.width; x++) {
            uint32_t alpha =
                (colour >> 24) * (coverage ? coverage[(y - box.y) * step_y + (x - box.x) * step_x] : 255) / 255;
            uint32_t *pixel = alpha ? pixel_at(osd, (uint32_t)x, (uint32_t)y) : NULL;
            if (pixel)
                *pixel = blend(*pixel, colour, alpha);
        }
}

void tp_osd_fill(tp_osd *osd, tp_box box, uint32_t colour)
{
    if (colour >> 24 != 255) {
        paint(osd, box, colour, NULL, 0, 0);
        return;
    }
    /* Bars and widgets are most of what is drawn, so an opaque colour fills a square's row at once. */
    tp_box seen = intersect(box, osd->clip);
    for (int y = seen.y; y < seen.y + seen.height; y++)
        for (int x = seen.x, end; x < seen.x + seen.width; x = end) {
            uint32_t *row = pixel_at(osd, (uint32_t)x, (uint32_t)y);
            end = TP_MIN((x / SIDE + 1) * SIDE, seen.x + seen.width);
            for (int i = 0; row && i < end - x; i++)
                row[i] = colour;
        }
}

static uint32_t blend_premultiplied(uint32_t under, uint32_t over)
{
    for (int shift = 0, clear = 255 - (int)(over >> 24); shift < 32 && clear; shift += 8)
        over += ((under >> shift & 255) * (uint32_t)clear + 127) / 255 << shift;
    return over;
}

void tp_osd_blend(const tp_osd *osd, uint32_t *image, bool bgra)
{
    const struct tp_osd_square *square = osd->squares.memory.mapped;
    for (uint32_t i = 0; i < osd->count; i++, square++)
        for (uint32_t y = 0; y < TP_MIN(SIDE, osd->size.height - square->y); y++) {
            uint32_t *row = image + (size_t)(square->y + y) * osd->size.width + square->x;
            for (uint32_t x = 0; x < TP_MIN(SIDE, osd->size.width - square->x); x++) {
                uint32_t over = square->pixels[y * SIDE + x];
                if (over)
                    row[x] = blend_premultiplied(row[x], bgra ? over : tp_swap_red_blue(over));
            }
        }
}

static uint32_t next_character(const char **text)
{
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    int more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : bytes[0] >= 0xc2 ? 1 : 0;
    uint32_t code = bytes[0] & (more ? 0x3f >> more : 0xff);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return REPLACEMENT;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    *text += more;
    return code < ' ' || (code >= 0x7f && code < (more ? 0xa0u : 0x100u)) ? REPLACEMENT : code;
}

int tp_text_length(const char *text)
{
    int length = 0;
    for (; *text; length++)
        next_character(&text);
    return length;
}

/* Returns how far the text runs. */
static int draw_text(tp_osd *osd, int x, int y, uint32_t colour, const char *text, int max_characters, bool upwards)
{
    int along = 0;
    for (; *text && max_characters > 0; max_characters--, along += osd->metrics.advance) {
        uint32_t code = next_character(&text);
        const tp_glyph *glyph = tp_font_glyph(osd->font, max_characters == 1 && *text ? ELLIPSIS : code);
        if (!glyph || !glyph->width)
            continue;
        int start = along + glyph->left, top = osd->metrics.ascent - glyph->top, width = glyph->width;
        if (upwards)
            paint(osd, (tp_box){x + top, y - start - width, glyph->height, width}, colour, glyph->coverage + width - 1,
                  width, -1);
        else
            paint(osd, (tp_box){x + start, y + top, width, glyph->height}, colour, glyph->coverage, 1, width);
    }
    return along;
}

int tp_osd_text(tp_osd *osd, int x, int y, uint32_t colour, const char *text, int max_characters)
{
    return x + draw_text(osd, x, y, colour, text, max_characters, false);
}

void tp_osd_text_up(tp_osd *osd, int x, int y, uint32_t colour, const char *text, int max_characters)
{
    draw_text(osd, x, y, colour, text, max_characters, true);
}
