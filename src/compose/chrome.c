#include "compose/chrome.h"

#include "compose/describe.h"
#include "scene/input.h"

#include <math.h>
#include <string.h>

static const uint32_t BAR = 0xff23252a, PANEL = 0xf21d1f23, EDGE = 0xff3a3d45, BRIGHT = 0xfff0f1f3, PLAIN = 0xffaeb3bd,
                      FAINT = 0xff7d838f, ACCENT = 0xffffc857, ALARM = 0xffff66ff, WHITE = 0xffffffff,
                      SHADOW = 0x78000000;

enum {
    CELL_CHARACTERS = 7,
    MIN_LABEL_CHARACTERS = 11,
    MIN_BAR_CHARACTERS = 16,
    MIN_NAME_CHARACTERS = 12,
    MAX_BOX_CHARACTERS = 48,
    MAX_DRAWN_LABELS = 2048
};

/* A line of text that is filled from both ends, and drops what does not fit. */
typedef struct line {
    tp_osd *osd;
    int left, right, y;
} line;

static line line_in(tp_osd *osd, tp_box box)
{
    int margin = osd->metrics.advance;
    tp_osd_clip(osd, box);
    return (line){osd, box.x + margin, box.x + box.width - margin, box.y + (box.height - osd->metrics.height) / 2};
}

static int characters_left(const line *on)
{
    return (on->right - on->left) / TP_MAX(on->osd->metrics.advance, 1);
}

static void put_left(line *on, uint32_t colour, const char *text, int most)
{
    if (*text)
        on->left = tp_osd_text(on->osd, on->left, on->y, colour, text, TP_MIN(most, characters_left(on))) +
                   2 * on->osd->metrics.advance;
}

static void put_right(line *on, uint32_t colour, const char *text)
{
    int length = tp_text_length(text);
    if (!length || length > characters_left(on))
        return;
    on->right -= length * on->osd->metrics.advance;
    tp_osd_text(on->osd, on->right, on->y, colour, text, length);
    on->right -= 2 * on->osd->metrics.advance;
}

/* Text that has no room in a header goes under its right end. Returns the box for the next such tag to go under. */
static tp_box draw_tag(tp_osd *osd, tp_box above, uint32_t colour, const char *text)
{
    int width = TP_MIN((tp_text_length(text) + 2) * osd->metrics.advance, above.width);
    tp_box tag = {above.x + above.width - width, above.y + above.height, width, above.height};
    line on = line_in(osd, tag);
    tp_osd_fill(osd, tag, BAR);
    put_left(&on, colour, text, INT32_MAX);
    above.y = tag.y;
    return above;
}

static void draw_header(tp_osd *osd, tp_box box, const tp_pane *pane, const tp_pane_report *report)
{
    line on = line_in(osd, box);
    tp_osd_fill(osd, box, BAR);
    tp_text counts = {""}, note = tp_describe_note(pane),
            about = pane->has_frame ? tp_describe_tiling(&pane->tiling) : (tp_text){"no frame yet"};
    const tp_canvas_info *found = &report->info;
    bool floats = report->canvas && !tp_dtype_is_integer(pane->tiling.stored) && pane->tiling.stored != TP_BOOL;
    bool has_non_finite = floats && (found->nan_count || found->infinity_count);
    if (floats)
        tp_text_add(&counts, "%u NaN, %u inf", found->nan_count, found->infinity_count);
    /* Neither the counts nor the note may push out the name or the job. */
    int name = tp_text_length(pane->label.name),
        rest = tp_text_length(tp_describe_job(&pane->label, INT32_MAX).text) + 4;
    bool counts_fit = tp_text_length(counts.text) + name + rest <= characters_left(&on);
    put_right(&on, ALARM, has_non_finite && counts_fit ? counts.text : "");
    bool note_fits = tp_text_length(note.text) + TP_MIN(name, MIN_NAME_CHARACTERS) + rest <= characters_left(&on);
    put_right(&on, ACCENT, note_fits ? note.text : "");
    /* The shape gives way to the name, and both give way to the host and the rank. */
    tp_text job = tp_describe_job(&pane->label, characters_left(&on) * 2 / 3);
    int room = characters_left(&on) - (*job.text ? tp_text_length(job.text) + 2 : 0);
    /* A name that would be cut even with the line to itself leaves half of it for the shape. */
    int shared = TP_MAX(room - tp_text_length(about.text) - 2, TP_MIN(room, characters_left(&on) / 2));
    put_left(&on, BRIGHT, pane->label.name, name <= room ? name : shared);
    put_left(&on, ACCENT, job.text, INT32_MAX);
    put_left(&on, PLAIN, about.text, INT32_MAX);
    if (!has_non_finite)
        put_right(&on, FAINT, counts.text);
    else if (!counts_fit)
        box = draw_tag(osd, box, ALARM, counts.text);
    if (*note.text && !note_fits)
        draw_tag(osd, box, ACCENT, note.text);
}

/* A banner across the top or the bottom of a box, wrapped at spaces. Returns what is left of the box. */
static tp_box draw_banner(tp_osd *osd, tp_box box, uint32_t colour, tp_text text, bool at_bottom)
{
    tp_font_metrics font = osd->metrics;
    size_t columns = (size_t)TP_MAX(box.width / TP_MAX(font.advance, 1) - 2, 1);
    int count = 0;
    for (char *rest = text.text; *rest; count++) {
        char *end = strlen(rest) <= columns ? strchr(rest, '\0') : memrchr(rest, ' ', columns + 1);
        end = end ? end : strchrnul(rest, ' '); /* a word that is longer than the line */
        rest = *end ? end + 1 : end;
        *end = '\0';
    }
    int height = TP_MIN(count * font.height, box.height), y = at_bottom ? box.y + box.height - height : box.y;
    tp_osd_clip(osd, box);
    tp_osd_fill(osd, (tp_box){box.x, y, box.width, height}, BAR);
    for (const char *rest = text.text; count--; rest += strlen(rest) + 1, y += font.height)
        tp_osd_text(osd, box.x + font.advance, y, colour, rest, (int)columns);
    return (tp_box){box.x, at_bottom ? box.y : box.y + height, box.width, box.height - height};
}

/* What has gone wrong is above, and the first way in which a default hides the data is below. */
static void draw_notices(tp_osd *osd, tp_box box, const tp_scene *scene, const tp_pane *pane,
                         const tp_pane_report *report)
{
    tp_text text = {""};
    if (*pane->label.problem)
        tp_text_add(&text, "frame dropped: %s", pane->label.problem);
    else if (report->canvas)
        tp_text_add(&text, "%s", report->info.problem);
    box = draw_banner(osd, box, ACCENT, text, false);
    bool keys = !(scene->flags & TP_VIEWER_NO_NAVIGATION) && scene->colouring.range == TP_RANGE_AUTO;
    if (report->canvas && report->info.hints)
        draw_banner(osd, box, PLAIN, tp_describe_hint(report->info.hints, keys), true);
}

/* Heights are square roots, so that a rare value still shows. */
static void draw_histogram(tp_osd *osd, tp_box box, const tp_pane_report *report)
{
    static const uint32_t colours[] = {0xb0ff5c5c, 0xa05cdc6c, 0x905c9cff};
    const tp_canvas_info *found = &report->info;
    uint32_t channels = TP_MIN(found->channels, 3), most = 1;
    for (uint32_t i = 0; i < channels * TP_HISTOGRAM_BINS; i++)
        most = TP_MAX(most, found->histogram[i / TP_HISTOGRAM_BINS][i % TP_HISTOGRAM_BINS]);
    for (uint32_t c = 0; c < channels; c++)
        for (int bin = 0; bin < TP_HISTOGRAM_BINS; bin++) {
            int left = bin * box.width / TP_HISTOGRAM_BINS, right = (bin + 1) * box.width / TP_HISTOGRAM_BINS;
            int height = (int)ceil(box.height * sqrt((double)found->histogram[c][bin] / most));
            tp_osd_fill(osd, (tp_box){box.x + left, box.y + box.height - height, right - left, height},
                        channels == 1 ? FAINT : colours[c]);
        }
}

static void draw_footer(tp_osd *osd, tp_box box, const tp_pane_report *report)
{
    const tp_canvas_info *info = &report->info;
    int advance = osd->metrics.advance, text_height = osd->metrics.height;
    line on = line_in(osd, box);
    if (!info->colors) {
        put_left(&on, FAINT, "labels: each integer has its own colour", INT32_MAX);
        return;
    }
    tp_text labels[2];
    tp_describe_range((double[]){info->vmin, info->vmax}, labels);
    int longest = TP_MAX(TP_MAX(tp_text_length(labels[0].text), tp_text_length(labels[1].text)), MIN_LABEL_CHARACTERS);
    int width = TP_MIN(box.width - 2 * (longest + 1) * advance, 64 * advance);
    /* In a narrow pane the labels go under the bar's ends, and not beside them. */
    bool narrow = width < MIN_BAR_CHARACTERS * advance;
    width = narrow ? TP_MAX(on.right - on.left, 0) : width;
    int bottom = box.y + box.height - text_height;
    tp_box bar = {box.x + (box.width - width) / 2, narrow ? bottom - text_height / 2 : bottom + 1, width,
                  text_height / 2};
    draw_histogram(osd, (tp_box){bar.x, box.y + advance / 2, width, bar.y - box.y - advance / 2 - 1}, report);
    for (int x = 0; x < width; x++)
        tp_osd_fill(osd, (tp_box){bar.x + x, bar.y, 1, bar.height}, 0xff000000 | info->colors[256 * x / width]);

    if (narrow) {
        on.y = bottom;
        put_right(&on, PLAIN, labels[1].text);
        put_left(&on, PLAIN, labels[0].text, INT32_MAX);
        return;
    }
    for (int end = 0; end < 2; end++) {
        int x = end ? bar.x + width + advance : bar.x - (tp_text_length(labels[end].text) + 1) * advance;
        tp_osd_text(osd, x, bar.y + (bar.height - text_height) / 2, PLAIN, labels[end].text, longest);
    }
}

bool tp_chrome_shows_values(const tp_scene *scene, uint32_t pane)
{
    double lines = fmax(0.62 * CELL_CHARACTERS, 1.25 * scene->panes[pane].tiling.channels);
    return !(scene->flags & TP_VIEWER_BARE) && scene->layouts[pane].view.zoom >= tp_scene_font_pixels(scene) * lines;
}

static void draw_cell(tp_osd *osd, uint32_t channels, const tp_element *element, double middle_x, double middle_y,
                      double zoom)
{
    tp_font_metrics font = osd->metrics;
    int y = (int)(middle_y - channels * font.height / 2.0), shadow = TP_DIV_UP(font.advance, 8);
    for (uint32_t c = 0; c < channels; c++, y += font.height) {
        tp_text value = tp_describe_value(element->dtype, element->bits[c], (int)zoom / font.advance - 1);
        int width = tp_text_length(value.text) * font.advance, x = (int)(middle_x - width / 2.0);
        tp_osd_fill(osd, (tp_box){x - 2 * shadow, y, width + 4 * shadow, font.height}, SHADOW);
        tp_osd_text(osd, x, y, WHITE, value.text, INT32_MAX);
    }
}

static void draw_cells(tp_osd *osd, const tp_pane_layout *layout, const tp_tiling *tiling, const tp_canvas *canvas)
{
    const tp_view *view = &layout->view;
    tp_box box = layout->picture;
    tp_osd_clip(osd, box);
    for (int row = 0; row <= box.height / view->zoom + 1; row++)
        for (int column = 0; column <= box.width / view->zoom + 1; column++) {
            double x = (floor(view->x) + column + 0.5 - view->x) * view->zoom;
            double y = (floor(view->y) + row + 0.5 - view->y) * view->zoom;
            tp_position at = tp_view_locate(view, tiling, x, y);
            tp_element element = {sizeof element};
            if (tp_canvas_get_element(canvas, &at, &element) == TP_OK)
                draw_cell(osd, tiling->channels, &element, box.x + x, box.y + y, view->zoom);
        }
}

/* Each is inside its box's top left corner. */
static void draw_labels(tp_osd *osd, const tp_pane_layout *layout, const tp_pane_report *report)
{
    tp_font_metrics font = osd->metrics;
    int inset = (int)TP_DIV_UP(layout->view.stroke_width, 2), margin = font.advance / 4;
    tp_osd_clip(osd, layout->picture);
    for (uint32_t i = 0, drawn = 0; i < report->info.label_count && drawn < MAX_DRAWN_LABELS; i++) {
        tp_label label = {sizeof label};
        if (tp_canvas_get_label(report->canvas, i, &label) != TP_OK || !*label.text)
            continue;
        int x = layout->picture.x + (int)label.x + inset, y = layout->picture.y + (int)label.y + inset;
        int width = TP_MIN(tp_text_length(label.text), MAX_BOX_CHARACTERS) * font.advance;
        tp_osd_fill(osd, (tp_box){x, y, width + 2 * margin, font.height}, PANEL);
        tp_osd_text(osd, x + margin, y, WHITE, label.text, MAX_BOX_CHARACTERS);
        drawn++;
    }
}

static void draw_status(tp_osd *osd, const tp_scene *scene, const tp_pane_report *reports)
{
    tp_box box = tp_scene_status_box(scene);
    line on = line_in(osd, box);
    tp_osd_fill(osd, box, BAR);
    uint32_t pane = 0; /* that the status describes */
    while (pane + 1 < scene->pane_count && scene->panes[pane].label.hidden)
        pane++;
    const char *readout = "";
    tp_text zoom = {""}, rate = {""};
    for (uint32_t i = 0; i < scene->pane_count; i++)
        if (reports[i].canvas && *reports[i].info.readout) {
            pane = i;
            readout = reports[i].info.readout;
        }
    put_left(&on, ACCENT, scene->recording ? "recording" : scene->paused ? "paused" : "", INT32_MAX);
    const char *message = scene->message ? scene->message : *readout ? NULL : scene->notice;
    put_left(&on, message ? ACCENT : BRIGHT, message ? message : readout, INT32_MAX);

    if (scene->route)
        tp_text_add(&rate, "%s  %.0f fps", tp_route_name(scene->route), scene->frame_rate);
    if (tp_scene_shown_panes(scene))
        tp_text_add(&zoom, "%.0f%%", 100 * scene->layouts[pane].view.zoom);
    put_right(&on, FAINT, scene->flags & TP_VIEWER_NO_NAVIGATION ? "" : "H: help");
    put_right(&on, PLAIN, rate.text);
    put_right(&on, PLAIN, zoom.text);
    put_right(&on, PLAIN,
              tp_describe_colouring(&scene->colouring,
                                    scene->pane_count && reports[pane].canvas ? &scene->panes[pane].tiling : NULL)
                  .text);
}

static void draw_help(tp_osd *osd, const tp_scene *scene)
{
    enum { KEY_COLUMNS = 14, COLUMNS = 64 };
    tp_font_metrics font = osd->metrics;
    int count = 0, spacing = font.height * 5 / 4, margin = 3 * font.advance;
    while (tp_help_lines[count].keys)
        count++;
    tp_box box = {0, 0, COLUMNS * font.advance + 2 * margin, count * spacing + 2 * margin};
    box.x = TP_MAX((int)scene->window.size.width - box.width, 0) / 2;
    box.y = TP_MAX((int)scene->window.size.height - box.height, 0) / 2;
    tp_box border = {box.x - 1, box.y - 1, box.width + 2, box.height + 2};
    tp_osd_clip(osd, border);
    tp_osd_fill(osd, border, EDGE);
    tp_osd_fill(osd, box, PANEL);
    for (int i = 0, y = box.y + margin; i < count; i++, y += spacing) {
        tp_osd_text(osd, box.x + margin, y, ACCENT, tp_help_lines[i].keys, KEY_COLUMNS);
        tp_osd_text(osd, box.x + margin + KEY_COLUMNS * font.advance, y, BRIGHT, tp_help_lines[i].effect,
                    COLUMNS - KEY_COLUMNS);
    }
}

void tp_chrome_draw(tp_osd *osd, const tp_scene *scene, const tp_pane_report *reports)
{
    for (uint32_t i = 0; i < scene->pane_count; i++) {
        tp_pane_layout layout = scene->layouts[i];
        bool has_text = layout.picture.width && !(scene->flags & TP_VIEWER_BARE);
        if (reports[i].canvas && tp_chrome_shows_values(scene, i))
            draw_cells(osd, &layout, &scene->panes[i].tiling, reports[i].canvas);
        if (reports[i].canvas && has_text)
            draw_labels(osd, &layout, &reports[i]);
        if (has_text)
            draw_notices(osd, layout.picture, scene, &scene->panes[i], &reports[i]);
        if (layout.header.height)
            draw_header(osd, layout.header, &scene->panes[i], &reports[i]);
        if (layout.footer.height && reports[i].canvas)
            draw_footer(osd, layout.footer, &reports[i]);
    }
    if (!tp_scene_shown_panes(scene) && !(scene->flags & TP_VIEWER_BARE)) {
        const char *waiting = "waiting for a tensor";
        tp_osd_text(osd, ((int)osd->size.width - tp_text_length(waiting) * osd->metrics.advance) / 2,
                    ((int)osd->size.height - osd->metrics.height) / 2, FAINT, waiting, INT32_MAX);
    }
    if (tp_scene_status_box(scene).height)
        draw_status(osd, scene, reports);
    if (scene->help)
        draw_help(osd, scene);
}
