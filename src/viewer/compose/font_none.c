/* Takes the place of FreeType in a build with TENSORPANE_VIEWER=OFF that did not find it. */
#include "viewer/compose/font.h"

tp_status tp_font_check(void)
{
    return tp_fail(TP_ERROR_UNSUPPORTED,
                   "this build of tensorpane has no offscreen viewer, as it found no FreeType or no DejaVu Sans Mono");
}

tp_status tp_font_use(tp_font **font, int pixels, tp_font_metrics *metrics)
{
    return tp_font_check();
}

void tp_font_destroy(tp_font *font)
{
}

const tp_glyph *tp_font_glyph(tp_font *font, uint32_t code)
{
    return NULL;
}
