#include "compose/overlay.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = TP_OVERLAY_SIDE, REPLACEMENT = 0xfffd, ELLIPSIS = 0x2026 };

tp_status tp_overlay_begin(tp_overlay *overlay, tp_gpu *gpu, tp_size size, int font_pixels)
{
    if (!overlay->font)
        TP_TRY(tp_font_create(&overlay->font));
    size_t map_length = (size_t)TP_DIV_UP(size.width, SIDE) * TP_DIV_UP(size.height, SIDE);
    size_t bytes = TP_MIN(map_length * sizeof(struct tp_overlay_square), gpu->limits.maxStorageBufferRange);
    if (bytes > overlay->squares.bytes || map_length > overlay->map_length) {
        tp_gpu_buffer_finish(gpu, &overlay->squares);
        free(overlay->map);
        overlay->map_length = map_length;
        if (!(overlay->map = tp_alloc(map_length * sizeof *overlay->map)))
            return TP_ERROR_MEMORY;
        TP_TRY(tp_gpu_buffer_init(gpu, &overlay->squares, bytes, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, TP_MEMORY_MAPPED));
    }
    memset(overlay->map, 0, map_length * sizeof *overlay->map);
    overlay->metrics = tp_font_set_size(overlay->font, font_pixels);
    overlay->size = size;
    overlay->count = 0;
    overlay->clip = (tp_box){0, 0, (int)size.width, (int)size.height};
    return TP_OK;
}

void tp_overlay_finish(tp_overlay *overlay, tp_gpu *gpu)
{
    tp_font_destroy(overlay->font);
    tp_gpu_buffer_finish(gpu, &overlay->squares);
    free(overlay->map);
    *overlay = (tp_overlay){0};
}

static tp_box intersect(tp_box a, tp_box b)
{
    int x = TP_MAX(a.x, b.x), y = TP_MAX(a.y, b.y);
    return (tp_box){x, y, TP_MIN(a.x + a.width, b.x + b.width) - x, TP_MIN(a.y + a.height, b.y + b.height) - y};
}

void tp_overlay_clip(tp_overlay *overlay, tp_box box)
{
    overlay->clip = intersect(box, (tp_box){0, 0, (int)overlay->size.width, (int)overlay->size.height});
}

/* NULL if the buffer is as large as the device allows, and full. */
static uint32_t *pixel_at(tp_overlay *overlay, uint32_t x, uint32_t y)
{
    struct tp_overlay_square *squares = overlay->squares.memory.mapped;
    uint32_t *number = &overlay->map[y / SIDE * TP_DIV_UP(overlay->size.width, SIDE) + x / SIDE];
    if (!*number && (overlay->count + 1) * sizeof *squares <= overlay->squares.bytes) {
        squares[overlay->count] = (struct tp_overlay_square){x / SIDE * SIDE, y / SIDE * SIDE};
        *number = ++overlay->count;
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

/* coverage has a byte for each pixel of the box; NULL is full coverage. */
static void paint(tp_overlay *overlay, tp_box box, uint32_t colour, const uint8_t *coverage)
{
    tp_box seen = intersect(box, overlay->clip);
    for (int y = seen.y; y < seen.y + seen.height; y++)
        for (int x = seen.x; x < seen.x + seen.width; x++) {
            uint32_t alpha = (colour >> 24) * (coverage ? coverage[(y - box.y) * box.width + x - box.x] : 255) / 255;
            uint32_t *pixel = alpha ? pixel_at(overlay, (uint32_t)x, (uint32_t)y) : NULL;
            if (pixel)
                *pixel = blend(*pixel, colour, alpha);
        }
}

void tp_overlay_fill(tp_overlay *overlay, tp_box box, uint32_t colour)
{
    paint(overlay, box, colour, NULL);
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

int tp_overlay_text(tp_overlay *overlay, int x, int y, uint32_t colour, const char *text, int max_characters)
{
    for (; *text && max_characters > 0; max_characters--, x += overlay->metrics.advance) {
        uint32_t code = next_character(&text);
        const tp_glyph *glyph = tp_font_glyph(overlay->font, max_characters == 1 && *text ? ELLIPSIS : code);
        if (glyph)
            paint(overlay,
                  (tp_box){x + glyph->left, y + overlay->metrics.ascent - glyph->top, glyph->width, glyph->height},
                  colour, glyph->coverage);
    }
    return x;
}
