#include "viewer/compose/describe.h"

#include "texel.h"

#include <float.h>
#include <string.h>
#include <time.h>

tp_text tp_describe_tiling(const tp_tiling *tiling)
{
    tp_layout layout = tiling->options.layout;
    const char *axes = layout == TP_LAYOUT_HWC || layout == TP_LAYOUT_NHWC   ? "hwc"
                       : layout == TP_LAYOUT_CHW || layout == TP_LAYOUT_NCHW ? "chw"
                                                                             : "hw";
    tp_text text = {""};
    tp_text_add(&text, "%s %s", tp_tiling_shape_text(tiling).text, tp_dtype_name(tiling->dtype));
    if (tp_dtype_is_complex(tiling->dtype))
        tp_text_add(&text, " as abs");
    if (*tiling->letters)
        tp_text_add(&text, " %s", tiling->letters);
    else if (tiling->kind == TP_FRAME_PICTURE)
        tp_text_add(&text, " %s%s", tiling->ndim > (int)strlen(axes) ? "n" : "", axes);
    return text;
}

tp_text tp_describe_number(double number, int max_characters)
{
    tp_dtype dtype = fabs(number) <= FLT_MAX && (float)number == number ? TP_F32 : TP_F64;
    return tp_describe_value(dtype, tp_encode(dtype, number), max_characters);
}

tp_text tp_describe_frame_step(const tp_scene_pane *pane, bool always)
{
    const tp_picture *options = &pane->tiling.options;
    tp_text text = {""};
    if (pane->has_frame && (always || options->flags & TP_PICTURE_STEP || options->step != 0))
        tp_text_add(&text, "step %s", tp_describe_number(options->step, INT32_MAX).text);
    return text;
}

tp_text tp_describe_job(const tp_pane_label *label, int max_characters)
{
    tp_text process = {""}, text = {""};
    if (label->from_feed && label->rank >= 0)
        tp_text_add(&process, "rank %d", label->rank);
    else if (label->from_feed && label->pid)
        tp_text_add(&process, "pid %d", label->pid);
    int length = (int)strlen(label->host), room = max_characters - (int)strlen(process.text) - 1;
    if (length && length <= room)
        tp_text_add(&text, "%s", label->host);
    else if (length && room > 1)
        tp_text_add(&text, "…%s", label->host + length - (room - 1));
    tp_text_add(&text, "%s%s", *text.text && *process.text ? " " : "", process.text);
    return text;
}

static void add_age(tp_text *text, uint64_t seconds)
{
    static const struct {
        const char *name;
        uint64_t seconds, limit;
    } units[] = {{"s", 1, 120}, {"min", 60, 120}, {"h", 3600, 48}, {"days", 86400, UINT64_MAX}};
    size_t i = 0;
    while (seconds / units[i].seconds >= units[i].limit)
        i++;
    tp_text_add(text, ", frame %" PRIu64 " %s old", seconds / units[i].seconds, units[i].name);
}

tp_text tp_describe_note(const tp_scene_pane *pane)
{
    tp_text text = {""};
    if (pane->has_frame && pane->tiling.options.flags & TP_PICTURE_SHARD)
        tp_text_add(&text, "local shard");
    if (pane->has_frame && pane->state.enlarged)
        tp_text_add(&text, "%stile %u", *text.text ? ", " : "", pane->state.enlarged - 1);
    if (pane->label.note)
        tp_text_add(&text, "%s%s", *text.text ? ", " : "", pane->label.note);
    uint64_t now = (uint64_t)time(NULL), made_at = pane->has_frame ? pane->tiling.made_at : 0;
    if (pane->label.note && made_at)
        add_age(&text, now - TP_MIN(made_at, now));
    return text;
}

tp_text tp_describe_look(const tp_user_look *look, const tp_tiling *tiling)
{
    tp_text text = {""};
    if (look->channel)
        tp_text_add(&text, "channel %c  ", "RGBA"[look->channel - 1]);
    if (look->exposure != 0)
        tp_text_add(&text, "exposure %+g  ", look->exposure);
    if (look->no_layers)
        tp_text_add(&text, "no layers  ");
    const char *suffix,
        *map = tiling && tp_look_is_mapped(look, tiling) ? tp_look_colormap_name(look, tiling, &suffix) : NULL;
    if (map)
        tp_text_add(&text, "%s%s  ", map, suffix);
    tp_text_add(&text, "range %s", tp_range_name(look->range, tiling));
    return text;
}
