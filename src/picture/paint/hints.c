/* Noticing a default that is lawful but hides the data, from the samples of the histogram. */
#include "picture/paint/painter.h"
#include "picture/paint/values.h"

#include <tensorpane/canvas.h>

/* Values are hidden if they fill no more of the histogram's bins than this. A colour map tells more levels apart than a
 * screen does, and a dim picture in its type's own range may well be meant. */
enum { MAPPED_BINS = 4, USUAL_RANGE_BINS = 6, STRETCHED_BINS = 16 };

static bool has_default_range(const tp_paint_input *input)
{
    const tp_picture *options = &input->tiling.options;
    return !options->scale && !(options->flags & (TP_PICTURE_VMIN | TP_PICTURE_VMAX)) && input->exposure == 0 &&
           (options->colormap != TP_COLORMAP_LABELS || input->tiling.channels > 1);
}

bool tp_paint_may_hide_values(const tp_paint_input *input)
{
    return !input->shader && (has_default_range(input) || input->tiling.channels == 4);
}

/* The bins from the first to the last that has values, once that percentage is left out at each end. */
static int count_filled_bins(const struct tp_paint_header *header, uint32_t percent)
{
    uint32_t counts[TP_PAINT_BINS] = {0}, total = 0;
    for (uint32_t c = 0; c < 3; c++)
        for (uint32_t bin = 0; bin < TP_PAINT_BINS; bin++) {
            counts[bin] += header->histogram[c][bin];
            total += header->histogram[c][bin];
        }
    int filled = 0;
    for (uint32_t bin = 0, below = 0, trimmed = total * percent / 100; bin < TP_PAINT_BINS; below += counts[bin++])
        filled += below + counts[bin] > trimmed && below < total - trimmed;
    return filled;
}

static uint32_t find_range_hint(const tp_tiling *tiling, const struct tp_paint_header *header, const double ends[2])
{
    bool usual = (tiling->channels > 1 || tp_tiling_denormalises(tiling)) && ends[0] == 0 &&
                 (ends[1] == 1 || ends[1] == UINT8_MAX || ends[1] == UINT16_MAX);
    int most = usual ? USUAL_RANGE_BINS : tiling->channels > 1 ? STRETCHED_BINS : MAPPED_BINS;
    if (usual && header->varied_samples && count_filled_bins(header, 0) <= most)
        return TP_HINT_DIM;
    /* Where nearly all values are equal, as in a sparse mask, no range would show more. */
    return header->varied_samples > header->samples / 8 && count_filled_bins(header, 1) <= most ? TP_HINT_OUTLIERS : 0;
}

static bool ignores_colormap(const tp_paint_input *input)
{
    const tp_tiling *tiling = &input->tiling;
    const tp_layer_shape *overlay = &tiling->layers.shapes[TP_OVERLAY];
    bool maps_overlay = overlay->rows && overlay->dtype != TP_BOOL && !tp_dtype_is_integer((tp_dtype)overlay->dtype);
    return tiling->channels > 1 && !input->shader && !maps_overlay && tiling->has_colormap;
}

uint32_t tp_paint_hints(const tp_paint_input *input, const struct tp_paint_header *header, const double ends[2])
{
    uint32_t hints = (ignores_colormap(input) ? TP_HINT_COLORMAP : 0) | (input->tiling.ambiguous ? TP_HINT_LAYOUT : 0);
    if (!tp_paint_may_hide_values(input))
        return hints;
    if (input->tiling.channels == 4 && (header->negative_alphas > header->samples / 8 ||
                                        (!header->visible_alphas && header->varied_samples > header->samples / 2)))
        hints |= TP_HINT_ALPHA;
    return hints | (has_default_range(input) ? find_range_hint(&input->tiling, header, ends) : 0);
}

tp_text tp_describe_hint(uint32_t hints, bool keys)
{
    static const struct {
        const char *what, *key, *option;
    } texts[] = {
        {"the channels are shown as RGB, so cmap has no effect", "C", "give axes, with n for the channels"},
        {"the fourth channel is taken as alpha, and hides the others", "C", "give axes, with n for the channels"},
        {"the values fill only a small part of the range", "Shift+R twice", "set scale to minmax"},
        {"a few outliers set the range", "Shift+R", "set scale to robust"},
        {"the channels could be first or last, and are taken as first", NULL, "set layout to choose"},
    };
    tp_text text = {""};
    int index = __builtin_ctz(hints);
    tp_text_add(&text, "%s; ", texts[index].what);
    if (keys && texts[index].key)
        tp_text_add(&text, "press %s, or ", texts[index].key);
    tp_text_add(&text, "%s", texts[index].option);
    return text;
}
