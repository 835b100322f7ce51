#include "viewer/compose/chrome.h"

#include "viewer/compose/describe.h"
#include "viewer/compose/names.h"
#include "viewer/compose/status.h"
#include "viewer/compose/text_line.h"
#include "viewer/compose/widgets.h"

#include "texel.h"

#include <math.h>
#include <string.h>

static const uint32_t WHITE = 0xffffffff, SHADOW = 0x78000000;

enum {
    CELL_CHARACTERS = 7,
    MIN_LABEL_CHARACTERS = 11,
    MIN_BAR_CHARACTERS = 16,
    MIN_NAME_CHARACTERS = 12,
};

/* Text that has no room in a header goes under its right end. Returns the box for the next such tag to go under. */
static tp_box draw_tag(tp_osd *osd, tp_box above, uint32_t colour, const char *text)
{
    int width = TP_MIN((tp_text_length(text) + 2) * osd->metrics.advance, above.width);
    tp_box tag = {above.x + above.width - width, above.y + above.height, width, above.height};
    tp_text_line on = tp_text_bar_in(osd, tag, TP_INK_BAR);
    tp_put_left(&on, colour, text, INT32_MAX);
    above.y = tag.y;
    return above;
}

static void draw_header(tp_osd *osd, const tp_scene_pane *pane, const tp_pane_report *report, bool browsing)
{
    tp_box box = pane->header;
    tp_text_line on = tp_text_bar_in(osd, box, TP_INK_BAR);
    tp_text counts = {""}, note = tp_describe_note(pane),
            about = pane->has_frame ? tp_describe_tiling(&pane->tiling)
                    : browsing      ? (tp_text){"no frame was kept"}
                                    : (tp_text){"no frame yet"};
    tp_text step = tp_describe_frame_step(pane, browsing);
    const tp_canvas_info *found = &report->info;
    bool floats = report->canvas && tp_dtype_is_float(pane->tiling.dtype);
    bool has_non_finite = floats && (found->nan_count || found->infinity_count);
    if (floats)
        tp_text_add(&counts, "%u NaN, %u inf", found->nan_count, found->infinity_count);
    if (report->canvas && found->bits)
        tp_text_add(&note, "%s%u bits", *note.text ? ", " : "", found->bits);
    if (report->canvas && found->clipped_count)
        tp_text_add(&note, "%s%u clipped", *note.text ? ", " : "", found->clipped_count);
    if (report->canvas && found->hints && !pane->footer.height)
        tp_text_add(&note, "%shint", *note.text ? ", " : "");
    /* Neither the counts nor the note may push out the name or the job. */
    int name = tp_text_length(pane->label.name),
        rest = tp_text_length(tp_describe_job(&pane->label, INT32_MAX).text) + 4;
    bool counts_fit = tp_text_length(counts.text) + name + rest <= tp_text_line_room(&on);
    tp_put_right(&on, TP_INK_ALARM, has_non_finite && counts_fit ? counts.text : "");
    bool note_fits = tp_text_length(note.text) + TP_MIN(name, MIN_NAME_CHARACTERS) + rest <= tp_text_line_room(&on);
    tp_put_right(&on, TP_INK_ACCENT, note_fits ? note.text : "");
    /* The shape gives way to the name, and both give way to the host and the rank. */
    tp_text job = tp_describe_job(&pane->label, tp_text_line_room(&on) * 2 / 3);
    int room = tp_text_line_room(&on) - (*job.text ? tp_text_length(job.text) + 2 : 0);
    /* A name that would be cut even with the line to itself leaves half of it for the shape. */
    int shared = TP_MAX(room - tp_text_length(about.text) - 2, TP_MIN(room, tp_text_line_room(&on) / 2));
    tp_put_left(&on, TP_INK_BRIGHT, pane->label.name, name <= room ? name : shared);
    tp_put_left(&on, TP_INK_ACCENT, job.text, INT32_MAX);
    /* In the history, the step matters more than the shape. */
    bool step_fits = tp_text_length(step.text) <= tp_text_line_room(&on);
    tp_put_right(&on, TP_INK_ACCENT, browsing ? step.text : "");
    tp_put_left(&on, TP_INK_PLAIN, about.text, INT32_MAX);
    tp_put_right(&on, TP_INK_PLAIN, browsing ? "" : step.text);
    if (!has_non_finite)
        tp_put_right(&on, TP_INK_FAINT, counts.text);
    else if (!counts_fit)
        box = draw_tag(osd, box, TP_INK_ALARM, counts.text);
    if (*note.text && !note_fits)
        box = draw_tag(osd, box, TP_INK_ACCENT, note.text);
    if (browsing && !step_fits)
        draw_tag(osd, box, TP_INK_ACCENT, step.text);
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
    tp_osd_fill(osd, (tp_box){box.x, y, box.width, height}, TP_INK_BAR);
    for (const char *rest = text.text; count--; rest += strlen(rest) + 1, y += font.height)
        tp_osd_text(osd, box.x + font.advance, y, colour, rest, (int)columns);
    return (tp_box){box.x, at_bottom ? box.y : box.y + height, box.width, box.height - height};
}

static tp_text describe_hint(const tp_scene *scene, const tp_scene_pane *pane, uint32_t hints)
{
    return tp_describe_hint(hints,
                            !(scene->state.flags & TP_VIEWER_NO_NAVIGATION) && pane->state.look.range == TP_RANGE_AUTO);
}

/* What has gone wrong is above. A hint has one line in the footer, or one word in the header; the whole of each is
 * shown below, but only while the cursor is on those. */
static void draw_notices(tp_osd *osd, const tp_scene *scene, const tp_scene_pane *pane, const tp_pane_report *report)
{
    tp_box box = pane->picture;
    tp_text text = {""};
    for (uint32_t i = 0; i < pane->members && !*text.text; i++)
        if (*pane[i].label.problem)
            tp_text_add(&text, "frame dropped: %s", pane[i].label.problem);
    if (!*text.text && *report->failure)
        tp_text_add(&text, "set aside: %s", report->failure);
    if (!*text.text && report->canvas)
        tp_text_add(&text, "%s", report->info.problem);
    box = draw_banner(osd, box, TP_INK_ACCENT, text, false);
    bool is_asked =
        scene->has_cursor && tp_box_has(pane->footer.height ? pane->footer : pane->header, scene->state.cursor);
    for (uint32_t hints = report->canvas && is_asked ? report->info.hints : 0; hints; hints &= hints - 1)
        box = draw_banner(osd, box, TP_INK_PLAIN, describe_hint(scene, pane, hints), true);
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
                        channels == 1 ? TP_INK_FAINT : colours[c]);
        }
}

/* A colour bar with its ends. Returns the room above it. */
static tp_box draw_bar(tp_osd *osd, tp_box box, const uint32_t *colors, const double ends[2])
{
    int advance = osd->metrics.advance, text_height = osd->metrics.height;
    tp_text_line on = tp_text_line_in(osd, box);
    tp_text labels[2];
    tp_describe_range(ends, labels);
    int longest = TP_MAX(TP_MAX(tp_text_length(labels[0].text), tp_text_length(labels[1].text)), MIN_LABEL_CHARACTERS);
    int width = TP_MIN(box.width - 2 * (longest + 1) * advance, 64 * advance);
    /* In a narrow pane the labels go under the bar's ends, and not beside them. */
    bool narrow = width < MIN_BAR_CHARACTERS * advance;
    width = narrow ? TP_MAX(on.right - on.left, 0) : width;
    int bottom = box.y + box.height - text_height;
    tp_box bar = {box.x + (box.width - width) / 2, narrow ? bottom - text_height / 2 : bottom + 1, width,
                  text_height / 2};
    for (int x = 0; x < width; x++)
        tp_osd_fill(osd, (tp_box){bar.x + x, bar.y, 1, bar.height}, 0xff000000 | colors[256 * x / width]);

    if (narrow) {
        on.y = bottom;
        tp_put_right(&on, TP_INK_PLAIN, labels[1].text);
        tp_put_left(&on, TP_INK_PLAIN, labels[0].text, INT32_MAX);
    }
    for (int end = 0; end < 2 && !narrow; end++) {
        int x = end ? bar.x + width + advance : bar.x - (tp_text_length(labels[end].text) + 1) * advance;
        tp_osd_text(osd, x, bar.y + (bar.height - text_height) / 2, TP_INK_PLAIN, labels[end].text, longest);
    }
    return (tp_box){bar.x, box.y + advance / 2, width, bar.y - box.y - advance / 2 - 1};
}

/* If the overlay is a heat map, its colour bar takes the right-hand half of the footer. A hint takes the histogram's
 * place. */
static void draw_footer(tp_osd *osd, const tp_scene *scene, const tp_scene_pane *pane, const tp_pane_report *report)
{
    tp_box box = pane->footer;
    const tp_canvas_info *info = &report->info;
    if (info->overlay_colors) {
        box.width /= 2;
        tp_box half = {box.x + box.width, box.y, box.width, box.height};
        tp_box above = draw_bar(osd, half, info->overlay_colors, (double[]){info->overlay_vmin, info->overlay_vmax});
        tp_osd_text(osd, above.x, above.y + above.height - osd->metrics.height + osd->metrics.advance / 4, TP_INK_FAINT,
                    "overlay", INT32_MAX);
    }
    tp_text_line on = tp_text_line_in(osd, box);
    tp_box above = info->colors ? draw_bar(osd, box, info->colors, (double[]){info->vmin, info->vmax}) : box;
    if (info->hints) {
        tp_text hint = {""};
        int more = __builtin_popcount(info->hints) - 1;
        on.y = box.y + 1;
        tp_text_add(&hint, "+%d", more);
        tp_put_right(&on, TP_INK_ACCENT, more ? hint.text : "");
        hint = describe_hint(scene, pane, info->hints);
        on.left += TP_MAX(tp_text_line_room(&on) - tp_text_length(hint.text), 0) / 2 * osd->metrics.advance;
        tp_put_left(&on, TP_INK_ACCENT, hint.text, INT32_MAX);
    } else if (info->colors) {
        draw_histogram(osd, above, report);
    } else {
        tp_put_left(&on, TP_INK_FAINT, "labels: each integer has its own colour", INT32_MAX);
    }
}

bool tp_chrome_shows_values(const tp_scene *scene, const tp_scene_pane *pane)
{
    /* Only a single channel has room to wrap a value, onto a second line. */
    uint32_t channels = pane->tiling.channels;
    int characters = channels > 1 && pane->tiling.dtype != TP_U8 ? TP_VALUE_CHARACTERS : CELL_CHARACTERS;
    const double *zoom = pane->view.zoom, font = tp_scene_font_pixels(scene);
    return !(scene->state.flags & TP_VIEWER_BARE) && zoom[0] >= font * 0.62 * characters &&
           zoom[1] >= font * 1.25 * TP_MAX(channels, 2);
}

static void draw_cell(tp_osd *osd, uint32_t channels, const tp_element *element, double middle_x, double middle_y,
                      double zoom)
{
    tp_font_metrics font = osd->metrics;
    tp_text lines[4 + 1];
    bool wide = element->dtype == TP_COMPLEX128;
    for (uint32_t c = 0; c < channels; c++)
        tp_describe_cell(wide ? TP_F64 : element->dtype,
                         wide ? tp_encode(TP_F64, element->values[c]) : element->bits[c], (int)zoom / font.advance - 1,
                         channels == 1, &lines[c]);
    uint32_t count = channels + (channels == 1 && *lines[1].text);
    int y = (int)(middle_y - count * font.height / 2.0), shadow = TP_DIV_UP(font.advance, 8);
    for (uint32_t i = 0; i < count; i++, y += font.height) {
        int width = tp_text_length(lines[i].text) * font.advance, x = (int)(middle_x - width / 2.0);
        tp_osd_fill(osd, (tp_box){x - 2 * shadow, y, width + 4 * shadow, font.height}, SHADOW);
        tp_osd_text(osd, x, y, WHITE, lines[i].text, INT32_MAX);
    }
}

static void draw_cells(tp_osd *osd, const tp_scene_pane *pane, const tp_canvas *canvas)
{
    const tp_view *view = &pane->view;
    tp_box box = pane->picture;
    tp_osd_clip(osd, box);
    for (int row = 0; row <= box.height / view->zoom[1] + 1; row++)
        for (int column = 0; column <= box.width / view->zoom[0] + 1; column++) {
            double x = (floor(view->corner[0]) + column + 0.5 - view->corner[0]) * view->zoom[0];
            double y = (floor(view->corner[1]) + row + 0.5 - view->corner[1]) * view->zoom[1];
            tp_position at = tp_view_locate(view, &pane->tiling, x, y);
            tp_element element = {sizeof element};
            if (tp_canvas_get_element(canvas, &at, &element) == TP_OK)
                draw_cell(osd, pane->tiling.channels, &element, box.x + x, box.y + y, view->zoom[0]);
        }
}

static void draw_sliders(tp_osd *osd, const tp_scene *scene, const tp_scene_pane *pane, const tp_canvas *canvas)
{
    for (uint32_t entry = 0; entry < pane->tiling.stepped; entry++) {
        int axis = tp_tiling_stepped_axis(&pane->tiling, entry), advance = osd->metrics.advance;
        int64_t size = pane->tiling.shape[axis], at = pane->state.index[entry];
        bool active = entry == pane->state.entry % pane->tiling.stepped;
        tp_box row = tp_pane_slider_row(pane, entry), track = tp_scene_slider_track(scene, pane, entry);
        tp_text_line on = tp_text_line_in(osd, row);
        tp_text label = {""};
        on.right = track.x - advance / 2;
        tp_label name = {sizeof name};
        if (canvas && tp_canvas_get_tick(canvas, (uint32_t)axis, at, &name) == TP_OK)
            tp_text_add(&label, "axis %d: %s", axis, name.text);
        else
            tp_text_add(&label, "axis %d: %" PRId64 " / %" PRId64, axis, at, size - 1);
        bool fits = tp_text_length(label.text) <= tp_text_line_room(&on);
        tp_put_left(&on, active ? TP_INK_BRIGHT : TP_INK_PLAIN, fits ? label.text : strchr(label.text, ':') + 2,
                    INT32_MAX);
        int knob = track.x + (int)(at * track.width / TP_MAX(size - 1, 1)), thickness = TP_DIV_UP(advance, 4);
        tp_osd_fill(osd, (tp_box){track.x, row.y + (row.height - thickness) / 2, track.width, thickness}, TP_INK_EDGE);
        tp_osd_fill(osd, (tp_box){knob - thickness, row.y + thickness, 2 * thickness, row.height - 2 * thickness},
                    active ? TP_INK_ACCENT : TP_INK_PLAIN);
    }
}

static void draw_picture_chrome(tp_osd *osd, const tp_scene *scene, const tp_scene_pane *pane,
                                const tp_pane_report *report)
{
    if (report->canvas && tp_chrome_shows_values(scene, pane))
        draw_cells(osd, pane, report->canvas);
    if (report->canvas && pane->picture.width)
        tp_names_draw(osd, pane, report);
    draw_notices(osd, scene, pane, report);
    if (pane->header.height)
        draw_header(osd, pane, report, scene->history.browsing);
    if (pane->sliders.height)
        draw_sliders(osd, scene, pane, report->canvas);
    if (pane->footer.height && report->canvas)
        draw_footer(osd, scene, pane, report);
}

void tp_chrome_draw(tp_osd *osd, const tp_scene *scene, const tp_pane_report *reports, tp_plot_memory *plots,
                    uint64_t *settles_at)
{
    bool bare = scene->state.flags & TP_VIEWER_BARE;
    tp_text readout = {""};
    for (uint32_t place = 0; place < scene->page.count; place++) {
        const tp_scene_pane *pane = scene->leaders[place];
        const tp_pane_report *report = &reports[pane->id];
        if (tp_pane_is_plot(pane))
            tp_plot_draw(osd, scene, pane, plots, settles_at, &readout);
        if (!bare)
            (tp_pane_is_plot(pane) ? draw_notices : draw_picture_chrome)(osd, scene, pane, report);
        if (report->canvas && !*readout.text)
            tp_text_add(&readout, "%s", report->info.readout);
    }
    if (!scene->page.count && !bare) {
        const char *waiting = "waiting for a tensor";
        tp_osd_text(osd, (scene->area.width - tp_text_length(waiting) * osd->metrics.advance) / 2,
                    ((int)osd->size.height - osd->metrics.height) / 2, TP_INK_FAINT, waiting, INT32_MAX);
    }
    if (scene->status.height)
        tp_status_line_draw(osd, scene, readout.text);
    tp_widgets_draw(osd, scene);
    if (scene->state.help)
        tp_help_draw(osd, scene);
}
