/* What a pane says where no rule can tell which picture was meant. */
#include "picture/paint/painter.h"

#include <math.h>

/* Values are hidden if they fill no more of the histogram's bins than this. A colour map tells more levels apart than a
 * screen does, and a dark picture in its usual range may well be meant. */
enum { MAPPED_BINS = 4, USUAL_RANGE_BINS = 2, STRETCHED_BINS = 16 };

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

/* Whether over half of the samples lie from 0 to `top`, as far as the bins can tell. */
static bool are_mostly_within(const struct tp_paint_header *header, const double ends[2], double top)
{
    double width = (ends[1] - ends[0]) / TP_PAINT_BINS;
    int64_t lead = 0;
    for (uint32_t bin = 0; bin < TP_PAINT_BINS; bin++) {
        double start = ends[0] + bin * width;
        lead += (start < top && start + width > 0 ? 1 : -1) * (int64_t)header->histogram[0][bin];
    }
    return lead > 0;
}

static uint32_t find_range_hint(const tp_paint_input *input, const struct tp_paint_header *header, const double ends[2])
{
    const tp_tiling *tiling = &input->tiling;
    struct tp_paint_rules rules = tp_paint_rules_of(input);
    bool is_colour = tiling->channels > 1 || tp_tiling_denormalises(tiling);
    if ((is_colour || rules.flags & TP_RULE_USUAL) && ends[0] == 0 && ends[1] == rules.usual_top)
        return is_colour && header->varied_samples && count_filled_bins(header, 0) <= USUAL_RANGE_BINS ? TP_HINT_DIM
                                                                                                       : 0;
    if (!is_colour && rules.flags & TP_RULE_USUAL && are_mostly_within(header, ends, rules.usual_top))
        return TP_HINT_TABLE;
    /* Where nearly all values are equal, as in a sparse mask, no range would show more. */
    int most = tiling->channels > 1 && !header->bits ? STRETCHED_BINS : MAPPED_BINS;
    if (header->varied_samples > header->samples / 8 && count_filled_bins(header, 1) <= most)
        return TP_HINT_OUTLIERS;
    int used = 0;
    for (uint32_t bin = 0; bin < TP_PAINT_BINS; bin++)
        used += header->histogram[0][bin] > 0;
    return used <= MAPPED_BINS && header->alike_samples > header->samples / 100 ? TP_HINT_FAR_VALUES : 0;
}

/* A picture of bytes often has a real alpha, with any colour behind it. */
static uint32_t find_alpha_hint(const tp_tiling *tiling, const struct tp_paint_header *header)
{
    bool is_unit = header->opaque == 1;
    if (header->opaque == 0)
        return TP_HINT_FOURTH_CHANNEL;
    bool hides = header->hidden_samples > header->samples / 100 && (is_unit || !header->visible_samples);
    return hides && tiling->options.flags & TP_PICTURE_GUESSED ? TP_HINT_ALPHA : 0;
}

static uint32_t find_colormap_hint(const tp_paint_input *input, const struct tp_paint_header *header)
{
    const tp_tiling *tiling = &input->tiling;
    uint32_t rows = tiling->layers.shapes[TP_COLORS].rows;
    bool has_overlay = tiling->layers.shapes[TP_OVERLAY].rows;
    if (tiling->channels == 1 || input->shader || !tiling->has_colormap ||
        (has_overlay && (header->overlay_mode != TP_OVERLAY_LABELS || tiling->options.colormap == TP_COLORMAP_LABELS)))
        return 0;
    return has_overlay && rows && rows <= UINT8_MAX ? TP_HINT_OVERLAY_TABLE : TP_HINT_COLORMAP;
}

/* By more than a network's rounding of each side. */
static bool is_overlay_distorted(const tp_tiling *tiling)
{
    const tp_layer_shape *overlay = &tiling->layers.shapes[TP_OVERLAY];
    double across = (double)overlay->columns * tiling->tile_height, down = (double)overlay->rows * tiling->tile_width;
    double rounding = TP_MAX(TP_MAX(tiling->tile_width, tiling->tile_height), TP_MAX(overlay->columns, overlay->rows));
    return fabs(across - down) > fmax(rounding, fmin(across, down) / 32);
}

uint32_t tp_paint_hints(const tp_paint_input *input, const struct tp_paint_header *header, const double ends[2])
{
    const tp_tiling *tiling = &input->tiling;
    uint32_t hints = find_colormap_hint(input, header) | tp_tiling_doubt(tiling) |
                     (is_overlay_distorted(tiling) ? TP_HINT_OVERLAY_ASPECT : 0);
    if (!tp_paint_may_hide_values(input))
        return hints;
    return hints | (tiling->channels == 4 ? find_alpha_hint(tiling, header) : 0) |
           (has_default_range(input) ? find_range_hint(input, header, ends) : 0);
}

tp_text tp_describe_hint(uint32_t hints, bool keys)
{
    static const char FOR_PLANES[] = "give axes, with n for the channels";
    static const struct {
        const char *what, *key, *option;
    } texts[] = {
        {"the channels are shown as RGB, so cmap has no effect", "C", FOR_PLANES},
        {"the fourth channel is taken as alpha, and hides the others", "C", FOR_PLANES},
        {"the colours fill only a small part of the range", "Shift+R twice", "set scale to minmax"},
        {"a few outliers set the range", "Shift+R", "set scale to robust"},
        {"the channels could be first or last, and are taken as first", NULL, "set layout to choose"},
        {"the last axis could be channels, and is taken as columns", NULL, "set layout to nhwc or nhw to choose"},
        {"the fourth channel does not look like alpha, and is left out", "C", FOR_PLANES},
        {"the overlay has other proportions than the picture, and is stretched", NULL,
         "check that it is not transposed, cropped or padded"},
        {"the overlay has a class that cmap has no row for, so it takes the colours of labels", NULL,
         "set that class to 0, or add rows"},
        {"there is a class that cmap has no row for, so cmap is spread over the range", NULL,
         "mask that class, or set vmin to 0 and vmax to the number of rows"},
        {"values that lie far off, as a mask's do, set the range", NULL, "set vmin or vmax, or make them infinite"},
    };
    tp_text text = {""};
    int index = __builtin_ctz(hints);
    tp_text_add(&text, "%s; ", texts[index].what);
    if (keys && texts[index].key)
        tp_text_add(&text, "press %s, or ", texts[index].key);
    tp_text_add(&text, "%s", texts[index].option);
    return text;
}

tp_text tp_paint_judge_boxes(const tp_paint_input *input, const struct tp_paint_header *header)
{
    const char *const *names = tp_option_find("box_format", TP_OPTION_CHOICE)->option.choices;
    tp_box_format given = input->tiling.options.box_format;
    uint32_t found = header->boxes, fitting = 0;
    bool are_tiny = !(found & TP_BOX_LARGE) && TP_MAX(input->tiling.tile_width, input->tiling.tile_height) > 2;
    const char *fault = are_tiny && given < TP_BOX_XYXYN ? "all boxes lie within one element"
                        : found & TP_BOX_INVERTED        ? "some boxes are inverted"
                        : !(found & TP_BOX_IN_TILE)      ? "all boxes lie outside the picture"
                                                         : NULL;
    tp_text text = {""};
    if (!fault || !(found & TP_BOX_EXISTS))
        return text;
    tp_text_add(&text, "as %s, %s; ", names[given], fault);
    for (uint32_t format = are_tiny ? TP_BOX_XYXYN : 0; format < TP_BOX_FORMATS; format++)
        if (!(found >> format & 1))
            tp_text_add(&text, "%s%s", fitting++ ? " or " : "they would fit with box_format ", names[format]);
    if (!fitting)
        tp_text_add(&text, "box_format may be %s, or they may be for a picture of another size",
                    are_tiny               ? "cxcywhn, xywhn or xyxyn"
                    : given == TP_BOX_XYXY ? "xywh or cxcywh"
                                           : "xyxy");
    return text;
}
