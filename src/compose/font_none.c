/* Takes the place of FreeType in a build with TENSORPANE_VIEWER=OFF. */
#include "compose/font.h"

tp_status tp_font_create(tp_font **font)
{
    return TP_ERROR_NO_DISPLAY;
}

void tp_font_destroy(tp_font *font)
{
}

tp_font_metrics tp_font_set_size(tp_font *font, int pixels)
{
    return (tp_font_metrics){0};
}

const tp_glyph *tp_font_glyph(tp_font *font, uint32_t code)
{
    return NULL;
}
