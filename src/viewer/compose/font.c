#include "viewer/compose/font.h"

#include <ft2build.h>
#include FT_FREETYPE_H

#include <stdlib.h>
#include <string.h>

/* The build sets TP_FONT_FILE. The font is embedded, so a window looks the same on a machine with no fonts. */
__asm__(".pushsection .rodata\n"
        "tp_font_file: .incbin \"" TP_FONT_FILE "\"\n"
        "tp_font_file_end:\n"
        ".popsection");
extern const FT_Byte tp_font_file[] __attribute__((visibility("hidden")));
extern const FT_Byte tp_font_file_end[] __attribute__((visibility("hidden")));

enum { CACHE_SIZE = 509 };

struct tp_font {
    FT_Library library;
    FT_Face face;
    int pixels;
    tp_font_metrics metrics;
    tp_glyph cache[CACHE_SIZE];
};

tp_status tp_font_check(void)
{
    return TP_OK;
}

static tp_status create(tp_font **out)
{
    TP_NEW(tp_font, font);
    *out = font;
    FT_Error error = FT_Init_FreeType(&font->library);
    if (!error)
        error = FT_New_Memory_Face(font->library, tp_font_file,
                                   (FT_Long)((uintptr_t)tp_font_file_end - (uintptr_t)tp_font_file), 0, &font->face);
    if (!error)
        return TP_OK;
    tp_font_destroy(font);
    *out = NULL;
    return tp_fail(error == FT_Err_Out_Of_Memory ? TP_ERROR_MEMORY : TP_ERROR_UNSUPPORTED,
                   "FreeType could not open the built-in font (error %d)", error);
}

static void clear_cache(tp_font *font)
{
    for (int i = 0; i < CACHE_SIZE; i++) {
        free(font->cache[i].coverage);
        font->cache[i] = (tp_glyph){0};
    }
}

void tp_font_destroy(tp_font *font)
{
    if (!font)
        return;
    clear_cache(font);
    FT_Done_FreeType(font->library);
    free(font);
}

tp_status tp_font_use(tp_font **held, int pixels, tp_font_metrics *metrics)
{
    if (!*held)
        TP_TRY(create(held));
    tp_font *font = *held;
    if (pixels != font->pixels && FT_Set_Pixel_Sizes(font->face, 0, (FT_UInt)pixels) == 0 &&
        FT_Load_Char(font->face, '0', FT_LOAD_DEFAULT) == 0) {
        const FT_Size_Metrics *size = &font->face->size->metrics;
        clear_cache(font);
        font->pixels = pixels;
        font->metrics = (tp_font_metrics){(int)(font->face->glyph->advance.x + 32) / 64, (int)size->ascender / 64,
                                          (int)(size->ascender - size->descender) / 64};
    }
    *metrics = font->metrics;
    return TP_OK;
}

/* Whether a dot is set in the 7 by 15 that stand for a missing character: the last four hexadecimal digits of its code,
 * two by two, between two bars. */
static bool has_dot(uint32_t code, int x, int y)
{
    /* Five rows of three dots each, as octal digits. */
    static const uint16_t digits[16] = {075557, 026227, 071747, 071717, 055711, 074717, 074757, 071111,
                                        075757, 075717, 025755, 065656, 034443, 065556, 074647, 074644};
    if (y < 2 || y > 12 || y == 7 || x == 3)
        return y == 0 || y == 14;
    int place = (y - 2) / 6 * 2 + x / 4, dot = (y - 2) % 6 * 3 + x % 4;
    return digits[code >> (12 - 4 * place) & 15] >> (14 - dot) & 1;
}

static const tp_glyph *draw_missing(const tp_font *font, tp_glyph *glyph, uint32_t code)
{
    int dot = TP_MAX(font->metrics.advance / 8, 1), width = 7 * dot, height = 15 * dot;
    free(glyph->coverage);
    *glyph = (tp_glyph){code,  0,      font->metrics.ascent - (font->metrics.height - height) / 2,
                        width, height, tp_alloc((size_t)width * (size_t)height)};
    for (int i = 0; i < width * height && glyph->coverage; i++)
        glyph->coverage[i] = has_dot(code, i % width / dot, i / width / dot) ? 255 : 0;
    return glyph->coverage ? glyph : NULL;
}

const tp_glyph *tp_font_glyph(tp_font *font, uint32_t code)
{
    tp_glyph *glyph = &font->cache[code % CACHE_SIZE];
    if (glyph->coverage && glyph->code == code)
        return glyph;
    if (!FT_Get_Char_Index(font->face, code))
        return draw_missing(font, glyph, code);
    if (FT_Load_Char(font->face, code, FT_LOAD_RENDER | FT_LOAD_NO_BITMAP) != 0)
        return NULL;
    FT_GlyphSlot slot = font->face->glyph;
    size_t width = slot->bitmap.width, height = slot->bitmap.rows;
    free(glyph->coverage);
    *glyph =
        (tp_glyph){code, slot->bitmap_left, slot->bitmap_top, (int)width, (int)height, tp_alloc(width * height + 1)};
    for (size_t y = 0; y < height && width && glyph->coverage; y++)
        memcpy(glyph->coverage + y * width, slot->bitmap.buffer + y * (size_t)slot->bitmap.pitch, width);
    return glyph->coverage ? glyph : NULL;
}
