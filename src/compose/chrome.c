#include "compose/chrome.h"

#include "compose/describe.h"
#include "scene/input.h"

#include <math.h>
#include <string.h>

static const uint32_t BAR = 0xff23252a, PANEL = 0xf21d1f23, EDGE = 0xff3a3d45, BRIGHT = 0xfff0f1f3, PLAIN = 0xffaeb3bd,
                      FAINT = 0xff7d838f, ACCENT = 0xffffc857, ALARM = 0xffff66ff;

enum { CELL_CHARACTERS = 7, MIN_LABEL_CHARACTERS = 11 };

/* A line of text that is filled from both ends, and drops what does not fit. */
typedef struct line {
    tp_overlay *overlay;
    int left, right, y;
} line;

static line line_in(tp_overlay *overlay, tp_box box)
{
    int margin = overlay->metrics.advance;
    tp_overlay_clip(overlay, box);
    return (line){overlay, box.x + margin, box.x + box.width - margin,
                  box.y + (box.height - overlay->metrics.height) / 2};
}

static int characters_left(const line *on)
{
    return (on->right - on->left) / TP_MAX(on->overlay->metrics.advance, 1);
}

static void put_left(line *on, uint32_t colour, const char *text, int most)
{
    if (*text)
        on->left = tp_overlay_text(on->overlay, on->left, on->y, colour, text, TP_MIN(most, characters_left(on))) +
                   2 * on->overlay->metrics.advance;
}

static void put_right(line *on, uint32_t colour, const char *text)
{
    int length = tp_text_length(text);
    if (!length || length > characters_left(on))
        return;
    on->right -= length * on->overlay->metrics.advance;
    tp_overlay_text(on->overlay, on->right, on->y, colour, text, length);
    on->right -= 2 * on->overlay->metrics.advance;
}

static void draw_header(tp_overlay *overlay, tp_box box, const tp_pane *pane, const tp_pane_report *report)
{
    line on = line_in(overlay, box);
    tp_overlay_fill(overlay, box, BAR);
    tp_text counts = {""}, about = pane->has_frame ? tp_describe_tiling(&pane->tiling) : (tp_text){"no frame yet"};
    const struct tp_paint_header *found = report->readback ? &report->readback->header : NULL;
    bool floats = found && !tp_dtype_is_integer(report->tiling.stored) && report->tiling.stored != TP_BOOL;
    bool has_non_finite = floats && (found->nan_count || found->infinity_count);
    if (floats)
        tp_text_add(&counts, "%u NaN, %u inf", found->nan_count, found->infinity_count);
    if (has_non_finite)
        put_right(&on, ALARM, counts.text);
    put_right(&on, ACCENT, pane->label.note ? pane->label.note : "");
    put_left(&on, BRIGHT, pane->label.name,
             TP_MAX(characters_left(&on) - tp_text_length(about.text) - 2, characters_left(&on) / 2));
    tp_text job = {""};
    if (pane->label.from_feed && pane->label.rank >= 0)
        tp_text_add(&job, "rank %d", pane->label.rank);
    else if (pane->label.from_feed && pane->label.pid)
        tp_text_add(&job, "pid %d", pane->label.pid);
    put_left(&on, ACCENT, job.text, INT32_MAX);
    put_left(&on, PLAIN, about.text, INT32_MAX);
    if (!has_non_finite)
        put_right(&on, FAINT, counts.text);
}

/* A banner across the top of the picture, wrapped at spaces. */
static void draw_problem(tp_overlay *overlay, tp_box box, const char *problem)
{
    tp_text text = {""};
    tp_text_add(&text, "frame dropped: %s", problem);
    tp_font_metrics font = overlay->metrics;
    size_t columns = (size_t)TP_MAX(box.width / TP_MAX(font.advance, 1) - 2, 1);
    tp_overlay_clip(overlay, box);
    for (char *rest = text.text; *rest && box.height > 0; box.y += font.height, box.height -= font.height) {
        char *end = strlen(rest) <= columns ? strchr(rest, '\0') : memrchr(rest, ' ', columns + 1);
        end = end ? end : strchrnul(rest, ' '); /* a word that is longer than the line */
        char *next = *end ? end + 1 : end;
        *end = '\0';
        tp_overlay_fill(overlay, (tp_box){box.x, box.y, box.width, font.height}, BAR);
        tp_overlay_text(overlay, box.x + font.advance, box.y, ACCENT, rest, (int)columns);
        rest = next;
    }
}

/* Heights are square roots, so that a rare value still shows. */
static void draw_histogram(tp_overlay *overlay, tp_box box, const tp_pane_report *report)
{
    static const uint32_t colours[] = {0xb0ff5c5c, 0xa05cdc6c, 0x905c9cff};
    const struct tp_paint_header *found = &report->readback->header;
    uint32_t channels = TP_MIN(report->input.tiling.channels, 3), most = 1;
    for (uint32_t i = 0; i < channels * TP_HISTOGRAM_BINS; i++)
        most = TP_MAX(most, found->histogram[i / TP_HISTOGRAM_BINS][i % TP_HISTOGRAM_BINS]);
    for (uint32_t c = 0; c < channels; c++)
        for (int bin = 0; bin < (int)TP_HISTOGRAM_BINS; bin++) {
            int left = bin * box.width / (int)TP_HISTOGRAM_BINS, right = (bin + 1) * box.width / (int)TP_HISTOGRAM_BINS;
            int height = (int)ceil(box.height * sqrt((double)found->histogram[c][bin] / most));
            tp_overlay_fill(overlay, (tp_box){box.x + left, box.y + box.height - height, right - left, height},
                            channels == 1 ? FAINT : colours[c]);
        }
}

static void draw_footer(tp_overlay *overlay, tp_box box, const tp_pane_report *report)
{
    const tp_tiling *shown = &report->input.tiling;
    int advance = overlay->metrics.advance, text_height = overlay->metrics.height;
    line on = line_in(overlay, box);
    if (shown->channels == 1 && shown->options.colormap == TP_COLORMAP_LABELS) {
        put_left(&on, FAINT, "labels: each integer has its own colour", INT32_MAX);
        return;
    }
    double ends[2];
    tp_text labels[2];
    tp_paint_range_ends(&report->readback->range, shown->stored, ends);
    tp_describe_range(ends, labels);
    int longest = TP_MAX(TP_MAX(tp_text_length(labels[0].text), tp_text_length(labels[1].text)), MIN_LABEL_CHARACTERS);
    int width = TP_MAX(TP_MIN(box.width - 2 * (longest + 1) * advance, 64 * advance), 0);
    tp_box bar = {box.x + (box.width - width) / 2, box.y + box.height - text_height + 1, width, text_height / 2};
    draw_histogram(overlay, (tp_box){bar.x, box.y + advance / 2, width, bar.y - box.y - advance / 2 - 1}, report);
    const uint32_t *colours = tp_colormaps[shown->channels == 1 ? shown->options.colormap : TP_COLORMAP_GRAY];
    for (int x = 0; x < width; x++)
        tp_overlay_fill(overlay, (tp_box){bar.x + x, bar.y, 1, bar.height}, 0xff000000 | colours[256 * x / width]);

    for (int end = 0; end < 2; end++) {
        int x = end ? bar.x + width + advance : bar.x - (tp_text_length(labels[end].text) + 1) * advance;
        tp_overlay_text(overlay, x, bar.y + (bar.height - text_height) / 2, PLAIN, labels[end].text, longest);
    }
}

/* The first and the end texel, along one axis, of a stretch of the picture with its gaps. */
static void visible_texels(double from, double length, uint32_t tile, uint32_t gap, uint32_t size, int32_t *first,
                           uint32_t *count)
{
    double ends[2] = {fmax(floor(from), 0), fmax(ceil(from + length), 0)};
    for (int i = 0; i < 2; i++)
        ends[i] = fmin(floor(ends[i] / (tile + gap)) * tile + fmin(fmod(ends[i], tile + gap), tile), size);
    *first = (int32_t)ends[0];
    *count = (uint32_t)(ends[1] - ends[0]);
}

VkRect2D tp_chrome_cells(const tp_scene *scene, uint32_t pane)
{
    const tp_tiling *tiling = &scene->panes[pane].tiling;
    tp_pane_layout layout = scene->layouts[pane];
    tp_view view = layout.view;
    VkRect2D cells = {0};
    double font = tp_scene_font_pixels(scene);
    if (scene->flags & TP_VIEWER_BARE || view.zoom < font * fmax(0.62 * CELL_CHARACTERS, 1.25 * tiling->channels))
        return cells;
    visible_texels(view.x, layout.picture.width / view.zoom, tiling->tile_width, view.gap, tiling->width,
                   &cells.offset.x, &cells.extent.width);
    visible_texels(view.y, layout.picture.height / view.zoom, tiling->tile_height, view.gap, tiling->height,
                   &cells.offset.y, &cells.extent.height);
    return cells.extent.width * cells.extent.height <= TP_MAX_CELLS ? cells : (VkRect2D){0};
}

static void draw_cell(tp_overlay *overlay, const tp_tiling *tiling, tp_element element, double middle_x,
                      double middle_y, double zoom)
{
    tp_font_metrics font = overlay->metrics;
    int y = (int)(middle_y - tiling->channels * font.height / 2.0), shadow = TP_DIV_UP(font.advance, 8);
    for (uint32_t c = 0; c < tiling->channels; c++, y += font.height) {
        tp_text value = tp_describe_value(tiling->stored, element.bits[c], (int)zoom / font.advance - 1);
        int width = tp_text_length(value.text) * font.advance, x = (int)(middle_x - width / 2.0);
        tp_overlay_fill(overlay, (tp_box){x - 2 * shadow, y, width + 4 * shadow, font.height}, 0x78000000);
        tp_overlay_text(overlay, x, y, 0xffffffff, value.text, INT32_MAX);
    }
}

static void draw_cells(tp_overlay *overlay, const tp_pane_layout *layout, const tp_pane_report *report)
{
    const tp_tiling *tiling = &report->tiling;
    const tp_view *view = &layout->view;
    size_t texel_bytes = tp_format_bytes(tp_tiling_format(tiling));
    tp_overlay_clip(overlay, layout->picture);
    for (uint32_t i = 0; i < report->cells.extent.width * report->cells.extent.height; i++) {
        uint32_t x = (uint32_t)report->cells.offset.x + i % report->cells.extent.width, column = x / tiling->tile_width;
        uint32_t y = (uint32_t)report->cells.offset.y + i / report->cells.extent.width, row = y / tiling->tile_height;
        if (row * tiling->columns + column < tiling->tiles)
            draw_cell(overlay, tiling,
                      tp_element_load(tiling, report->readback->cells[0] + i * texel_bytes,
                                      report->readback->cells[1] + i * texel_bytes),
                      layout->picture.x + (x + column * view->gap + 0.5 - view->x) * view->zoom,
                      layout->picture.y + (y + row * view->gap + 0.5 - view->y) * view->zoom, view->zoom);
    }
}

static tp_text describe_colouring(const tp_scene *scene, const tp_pane_report *report)
{
    static const char *const colormaps[] = {"viridis", "magma", "inferno",  "plasma", "cividis",
                                            "turbo",   "gray",  "coolwarm", "labels"};
    static const char *const ranges[] = {"auto", "hold", "per tile", "symmetric"};
    const tp_colouring *colouring = &scene->colouring;
    tp_text text = {""};
    if (colouring->channel)
        tp_text_add(&text, "channel %c  ", "RGBA"[colouring->channel - 1]);
    if (colouring->exposure != 0)
        tp_text_add(&text, "exposure %+g  ", colouring->exposure);
    if (report && report->readback && report->input.tiling.channels == 1)
        tp_text_add(&text, "%s  ", colormaps[report->input.tiling.options.colormap]);
    tp_text_add(&text, "range %s", ranges[colouring->range]);
    return text;
}

static void draw_status(tp_overlay *overlay, const tp_scene *scene, const tp_pane_report *reports)
{
    tp_box box = tp_scene_status_box(scene);
    line on = line_in(overlay, box);
    tp_overlay_fill(overlay, box, BAR);
    uint32_t pane = 0; /* that the status describes */
    while (pane + 1 < scene->pane_count && scene->panes[pane].label.hidden)
        pane++;
    tp_text readout = {""}, zoom = {""}, rate = {""};
    for (uint32_t i = 0; i < scene->pane_count; i++)
        if (reports[i].readback && reports[i].cursor.tile >= 0) {
            pane = i;
            const tp_tiling *tiling = &reports[i].tiling;
            const tp_pane_readback *found = reports[i].readback;
            readout = tp_describe_element(tiling, &reports[i].cursor,
                                          tp_element_load(tiling, found->cursor_texel[0], found->cursor_texel[1]));
        }
    put_left(&on, ACCENT, scene->recording ? "recording" : scene->paused ? "paused" : "", INT32_MAX);
    put_left(&on, scene->message ? ACCENT : BRIGHT, scene->message ? scene->message : readout.text, INT32_MAX);

    if (scene->route)
        tp_text_add(&rate, "%s  %.0f fps", tp_route_name(scene->route), scene->frame_rate);
    if (tp_scene_shown_panes(scene))
        tp_text_add(&zoom, "%.0f%%", 100 * scene->layouts[pane].view.zoom);
    put_right(&on, FAINT, scene->flags & TP_VIEWER_NO_NAVIGATION ? "" : "H: help");
    put_right(&on, PLAIN, rate.text);
    put_right(&on, PLAIN, zoom.text);
    put_right(&on, PLAIN, describe_colouring(scene, scene->pane_count ? &reports[pane] : NULL).text);
}

static void draw_help(tp_overlay *overlay, const tp_scene *scene)
{
    enum { KEY_COLUMNS = 14, COLUMNS = 64 };
    tp_font_metrics font = overlay->metrics;
    int count = 0, spacing = font.height * 5 / 4, margin = 3 * font.advance;
    while (tp_help_lines[count].keys)
        count++;
    tp_box box = {0, 0, COLUMNS * font.advance + 2 * margin, count * spacing + 2 * margin};
    box.x = TP_MAX((int)scene->window.size.width - box.width, 0) / 2;
    box.y = TP_MAX((int)scene->window.size.height - box.height, 0) / 2;
    tp_box border = {box.x - 1, box.y - 1, box.width + 2, box.height + 2};
    tp_overlay_clip(overlay, border);
    tp_overlay_fill(overlay, border, EDGE);
    tp_overlay_fill(overlay, box, PANEL);
    for (int i = 0, y = box.y + margin; i < count; i++, y += spacing) {
        tp_overlay_text(overlay, box.x + margin, y, ACCENT, tp_help_lines[i].keys, KEY_COLUMNS);
        tp_overlay_text(overlay, box.x + margin + KEY_COLUMNS * font.advance, y, BRIGHT, tp_help_lines[i].effect,
                        COLUMNS - KEY_COLUMNS);
    }
}

void tp_chrome_draw(tp_overlay *overlay, const tp_scene *scene, const tp_pane_report *reports)
{
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_pane_layout layout = scene->layouts[i];
        if (reports[i].readback && tp_chrome_cells(scene, i).extent.width)
            draw_cells(overlay, &layout, &reports[i]);
        if (*scene->panes[i].label.problem && layout.picture.width && !(scene->flags & TP_VIEWER_BARE))
            draw_problem(overlay, layout.picture, scene->panes[i].label.problem);
        if (layout.header.height)
            draw_header(overlay, layout.header, &scene->panes[i], &reports[i]);
        if (layout.footer.height && reports[i].readback)
            draw_footer(overlay, layout.footer, &reports[i]);
    }
    if (!tp_scene_shown_panes(scene) && !(scene->flags & TP_VIEWER_BARE)) {
        const char *waiting = "waiting for a tensor";
        tp_overlay_text(overlay, ((int)overlay->size.width - tp_text_length(waiting) * overlay->metrics.advance) / 2,
                        ((int)overlay->size.height - overlay->metrics.height) / 2, FAINT, waiting, INT32_MAX);
    }
    if (tp_scene_status_box(scene).height)
        draw_status(overlay, scene, reports);
    if (scene->help)
        draw_help(overlay, scene);
}
