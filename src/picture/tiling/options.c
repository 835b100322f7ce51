/* The table of picture options. It drives the checks here, the command line and its help, Python and the wire. */
#include "picture/tiling/options.h"

#include "texel.h"

#include <float.h>
#include <stdio.h>

#define OPTION(name, type, ...) .option = {name, type, 0, __VA_ARGS__}
#define MEMBER(name) (((tp_picture *)0)->name)
#define POINTER(name) .offset = offsetof(tp_picture, name), .size = sizeof(void *)
#define FIELD(name, type) .offset = offsetof(tp_picture, name), .size = sizeof MEMBER(name), .dtype = (type)
#define FLAG(name) .flag = (name), .flag_name = #name
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Choices are in the order of their enum. */
const tp_option_row tp_options[] = {
    {OPTION("layout", TP_OPTION_CHOICE, "L", "what the axes mean (default: guessed from the shape)",
            CHOICES("auto", "hw", "hwc", "chw", "nhw", "nhwc", "nchw")),
     FIELD(layout, TP_U32)},
    {OPTION("axes", TP_OPTION_TEXT, "A",
            "in its place, a letter for each axis: h, w, c (channels), n (tiled), s (stepped through)"),
     POINTER(axes)},
    {OPTION("index", TP_OPTION_INTEGERS, "I,J", "a whole number for each s of the axes, where it starts (default: 0)"),
     POINTER(index)},
    {OPTION("step", TP_OPTION_NUMBERS, "X", "a number for the header and the history (default: a count of the frames)"),
     FIELD(step, TP_F64), FLAG(TP_PICTURE_STEP)},
    {OPTION("cmap", TP_OPTION_CHOICE, "C", "the colour map for one channel, backwards with _r (default: viridis)",
            CHOICES("auto", "viridis", "magma", "inferno", "plasma", "cividis", "turbo", "gray", "coolwarm", "labels",
                    "jet", "hot", "RdBu", "twilight")),
     FIELD(colormap, TP_U32), FLAG(TP_PICTURE_REVERSED),
     .also = ", one of those with _r, or a table of colours: a FILE.npy, or in Python an array or matplotlib's map"},
    {OPTION("cmap", TP_OPTION_TENSOR, "FILE.npy", "a table of [N, 3] or [N, 4] colours"), POINTER(colors),
     .layer = TP_COLORS},
    {OPTION("scale", TP_OPTION_CHOICE, "S", "how the range is found",
            CHOICES("auto", "minmax", "robust", "symmetric", "log")),
     FIELD(scale, TP_U32)},
    {OPTION("bgr", TP_OPTION_SWITCH, "", "the channels are B, G, R"), FLAG(TP_PICTURE_BGR)},
    {OPTION("vmin", TP_OPTION_NUMBERS, "X", "the low end of the range (default: found from the values)"),
     FIELD(vmin, TP_F64), FLAG(TP_PICTURE_VMIN)},
    {OPTION("vmax", TP_OPTION_NUMBERS, "X", "its high end"), FIELD(vmax, TP_F64), FLAG(TP_PICTURE_VMAX)},
    {OPTION("mean", TP_OPTION_NUMBERS, "R,G,B", "undo a normalisation: show value * std + mean, from 0 to 1"),
     FIELD(mean, TP_F32)},
    {OPTION("std", TP_OPTION_NUMBERS, "R,G,B", "its standard deviation (default: 1)"), FIELD(std, TP_F32),
     .min = FLT_TRUE_MIN, .max = INFINITY},
    {OPTION("per_tile", TP_OPTION_SWITCH, "", "give each tile its own range"), FLAG(TP_PICTURE_PER_TILE)},
    {OPTION("columns", TP_OPTION_NUMBERS, "N", "of tiles (default: the square root of their number)"),
     FIELD(columns, TP_U32), .min = 1, .max = UINT32_MAX},
    {OPTION("origin", TP_OPTION_CHOICE, "O", "where row 0 is", CHOICES("upper", "lower")),
     FLAG(TP_PICTURE_ORIGIN_LOWER)},
    {OPTION("aspect", TP_OPTION_CHOICE, "A", "whether a viewer keeps elements square, or fills the pane",
            CHOICES("default", "equal", "auto")),
     FIELD(aspect, TP_U32)},
    {OPTION("ticks", TP_OPTION_TICKS, "I:A,B", "for each axis that you choose, a name for each index"), FIELD(ticks, 0),
     .layer = TP_TICKS},
    {OPTION("shader", TP_OPTION_PATH, "FILE", "GLSL that defines vec4 shade(ivec2 at)"), POINTER(shader_path)},
    {OPTION("shader", TP_OPTION_TEXT, NULL), POINTER(shader)},
    {OPTION("overlay", TP_OPTION_TENSOR, "FILE.npy", "a mask or a heat map"), POINTER(overlay), .layer = TP_OVERLAY},
    {OPTION("overlay_alpha", TP_OPTION_NUMBERS, "A", "its opacity (default: 0.5)"), FIELD(overlay_alpha, TP_F32),
     FLAG(TP_PICTURE_OVERLAY_ALPHA), .max = 1},
    {OPTION("overlay_range", TP_OPTION_NUMBERS, "X,Y", "the ends of its colour map (default: its least and greatest)"),
     FIELD(overlay_range, TP_F64), FLAG(TP_PICTURE_OVERLAY_RANGE), .min = -FLT_MAX, .max = FLT_MAX},
    {OPTION("boxes", TP_OPTION_TENSOR, "FILE.npy", "[K, 4], or [N, K, 4] for N tiles"), POINTER(boxes),
     .layer = TP_BOXES},
    {OPTION("box_format", TP_OPTION_CHOICE, "F", "what their four numbers are, with a last n if those run from 0 to 1",
            CHOICES("xyxy", "xywh", "cxcywh", "xyxyn", "xywhn", "cxcywhn")),
     FIELD(box_format, TP_U32)},
    {OPTION("labels", TP_OPTION_TENSOR, "FILE.npy", "a number for each box"), POINTER(labels), .layer = TP_LABELS},
    {OPTION("labels", TP_OPTION_TEXTS, NULL), POINTER(label_texts), .layer = TP_LABEL_TEXT},
    {OPTION("scores", TP_OPTION_TENSOR, "FILE.npy", "a number for each box, printed after its label"), POINTER(scores),
     .layer = TP_SCORES},
    {OPTION("lines", TP_OPTION_TENSOR, "FILE.npy", "[K, 4] as x0, y0, x1, y1"), POINTER(lines), .layer = TP_LINES},
    {OPTION("points", TP_OPTION_TENSOR, "FILE.npy", "[K, 2] as x, y"), POINTER(points), .layer = TP_POINTS},
    {OPTION("mask", TP_OPTION_TENSOR, NULL), POINTER(mask), .layer = TP_MASK},
    {OPTION("shard", TP_OPTION_SWITCH, NULL), FLAG(TP_PICTURE_SHARD)},
    {OPTION("guessed", TP_OPTION_SWITCH, NULL), FLAG(TP_PICTURE_GUESSED)},
    {{NULL}},
};

_Static_assert(TP_COUNT(tp_options) <= TP_MAX_PICTURE_OPTIONS, "callers and the wire have room for every option");

const tp_option *tp_picture_option(uint32_t index)
{
    return index < TP_COUNT(tp_options) - 1 ? &tp_options[index].option : NULL;
}

const tp_option_row *tp_option_find(const char *name, tp_option_type type)
{
    for (const tp_option_row *row = tp_options; row->option.name; row++)
        if (row->option.type == type && strcmp(row->option.name, name) == 0)
            return row;
    return NULL;
}

const char *tp_colormap_name(tp_colormap colormap)
{
    const tp_option *cmap = &tp_option_find("cmap", TP_OPTION_CHOICE)->option;
    return (size_t)colormap <= TP_COLORMAP_COUNT ? cmap->choices[colormap] : NULL;
}

/* Fails with `status`. */
static tp_status check_number(const tp_option_row *row, double number, tp_status status)
{
    const char *name = row->option.name;
    bool whole = row->dtype == TP_U32;
    if (!isfinite(number))
        return tp_fail(status, "%s is not finite", name);
    if (row->min == row->max || (number >= row->min && number <= row->max && (!whole || number == floor(number))))
        return TP_OK;
    if (row->min == FLT_TRUE_MIN)
        return tp_fail(status, "%s is %g; it must be positive", name, number);
    return tp_fail(status, "%s is %g; it must be %sfrom %.10g to %.10g", name, number, whole ? "a whole number " : "",
                   row->min, row->max);
}

/* In a field, 0 means the default unless a flag says that it is set. */
static tp_status check_field(const tp_option_row *row, const tp_picture *picture)
{
    uint32_t size = (uint32_t)tp_dtype_size(row->dtype);
    for (uint32_t at = row->offset; at < row->offset + row->size; at += size) {
        double number = tp_number_load(row->dtype, (const char *)picture + at, size);
        if (row->option.choices) {
            for (uint32_t choice = 0; choice <= number; choice++)
                if (!row->option.choices[choice])
                    return tp_fail(TP_ERROR_INVALID, "%s is %.0f, and its last choice is %u", row->option.name, number,
                                   choice - 1);
        } else if (number != 0 || picture->flags & row->flag) {
            TP_TRY(check_number(row, number, TP_ERROR_INVALID));
            if (row->flag & ~picture->flags)
                return tp_fail(TP_ERROR_INVALID, "tp_picture has a %s, but not the flag %s", row->option.name,
                               row->flag_name);
        }
    }
    return TP_OK;
}

tp_status tp_options_read(tp_picture *values, const tp_picture *picture)
{
    uint32_t unknown = picture->flags;
    *values = (tp_picture){sizeof *values, picture->flags};
    for (const tp_option_row *row = tp_options; row->option.name; row++) {
        unknown &= ~row->flag;
        if (!row->dtype)
            continue;
        TP_TRY(check_field(row, picture));
        memcpy((char *)values + row->offset, (const char *)picture + row->offset, row->size);
    }
    if (unknown || picture->reserved)
        return tp_fail(TP_ERROR_INVALID, "tp_picture has unknown bits in flags (%#x) or reserved", picture->flags);
    return TP_OK;
}

static void set_flag(tp_picture *picture, const tp_option_row *row, bool on)
{
    picture->flags = on ? picture->flags | row->flag : picture->flags & ~row->flag;
}

static tp_status set_choice(tp_picture *picture, const tp_option_row *row, const char *text)
{
    char names[TP_MESSAGE_SIZE] = "";
    for (uint32_t choice = 0; row->option.choices[choice]; choice++) {
        const char *name = row->option.choices[choice];
        const char *rest = strncmp(text, name, strlen(name)) == 0 ? text + strlen(name) : NULL;
        if (rest && (!*rest || (row->size && row->flag && strcmp(rest, "_r") == 0))) {
            memcpy((char *)picture + row->offset, &choice, row->size);
            set_flag(picture, row, row->size ? *rest != '\0' : choice != 0);
            return TP_OK;
        }
    }
    for (const char *const *name = row->option.choices; *name; name++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", *names ? ", " : "", *name);
    return tp_fail(TP_ERROR_INVALID, "%s is '%.80s'; expected %s%s", row->option.name, text, names,
                   row->also ? row->also : "");
}

static tp_status set_numbers(tp_picture *picture, const tp_option_row *row, const double *numbers, size_t count)
{
    static const char *const expected[] = {[1] = "one", [2] = "two", [3] = "one, or three for R, G and B"};
    uint32_t size = (uint32_t)tp_dtype_size(row->dtype), room = row->size / size;
    if (count != room && !(count == 1 && room == 3))
        return tp_fail(TP_ERROR_INVALID, "%s has %zu number%s; expected %s", row->option.name, count,
                       count == 1 ? "" : "s", expected[room]);
    for (size_t i = 0; i < count; i++)
        TP_TRY(check_number(row, numbers[i], TP_ERROR_LIMIT));
    for (size_t i = 0; i < room; i++)
        tp_bits_store((char *)picture + row->offset + i * size, size, tp_encode(row->dtype, numbers[i % count]));
    set_flag(picture, row, true);
    /* A mean of 0 must still select the range 0..1, and tp_picture can only say so with a std that is not 0. */
    for (int c = 0; c < 3 && row->offset == offsetof(tp_picture, mean); c++)
        picture->std[c] = picture->std[c] > 0 ? picture->std[c] : 1;
    return TP_OK;
}

static tp_status require_row(const char *name, tp_option_type type, const tp_option_row **row)
{
    TP_REQUIRE(name);
    return (*row = tp_option_find(name, type))
               ? TP_OK
               : tp_fail(TP_ERROR_INVALID, "%s is no picture option of the tp_option_type %d", name, (int)type);
}

tp_status tp_picture_set(tp_picture *picture, const char *name, tp_option_type type, const void *value, size_t count)
{
    TP_ENTER();
    TP_REQUIRE(picture);
    TP_REQUIRE(value);
    const tp_option_row *row;
    tp_picture ours;
    TP_TRY(require_row(name, type, &row));
    TP_TRY(tp_desc_read(&ours, sizeof ours, picture, "tp_picture"));
    if (row->offset + row->size > picture->struct_size)
        return tp_fail(TP_ERROR_INVALID, "%s lies beyond the picture's struct_size of %u", name, picture->struct_size);
    switch (type) {
    case TP_OPTION_SWITCH: set_flag(&ours, row, *(const bool *)value); break;
    case TP_OPTION_CHOICE: TP_TRY(set_choice(&ours, row, value)); break;
    case TP_OPTION_NUMBERS: TP_TRY(set_numbers(&ours, row, value, count)); break;
    case TP_OPTION_TICKS: memcpy((char *)&ours + row->offset, value, row->size); break;
    case TP_OPTION_INTEGERS: /* the count is the field after the pointer */
        memcpy((char *)&ours + row->offset + row->size, &(uint64_t){count}, sizeof(uint64_t));
        /* fall through */
    default: memcpy((char *)&ours + row->offset, (const void *)&value, row->size);
    }
    return tp_desc_write(picture, &ours, sizeof ours, "tp_picture");
}

static void get_choice(const tp_picture *picture, const tp_option_row *row, tp_option_value *got)
{
    bool flagged = picture->flags & row->flag;
    uint32_t choice = !row->size && flagged;
    memcpy(&choice, (const char *)picture + row->offset, row->size);
    snprintf(got->text, sizeof got->text, "%s%s", row->option.choices[choice], row->size && flagged ? "_r" : "");
    got->value = choice || flagged ? got->text : NULL;
}

/* Of numbers that must be positive, a field has 0 for 1. */
static void get_numbers(const tp_picture *picture, const tp_option_row *row, tp_option_value *got)
{
    uint32_t size = (uint32_t)tp_dtype_size(row->dtype);
    got->count = row->size / size;
    for (size_t i = 0; i < got->count; i++) {
        double number = tp_number_load(row->dtype, (const char *)picture + row->offset + i * size, size);
        got->numbers[i] = number == 0 && row->min > 0 ? 1 : number;
        if (number != 0 || picture->flags & row->flag)
            got->value = got->numbers;
    }
}

tp_status tp_picture_get(const tp_picture *picture, const char *name, tp_option_type type, tp_option_value *value)
{
    TP_ENTER();
    TP_REQUIRE(value);
    static const bool on = true;
    const tp_option_row *row;
    tp_picture ours;
    TP_TRY(require_row(name, type, &row));
    TP_TRY(tp_desc_read(&ours, sizeof ours, picture, "tp_picture"));
    if (row->dtype)
        TP_TRY(check_field(row, &ours));
    *value = (tp_option_value){0};
    switch (type) {
    case TP_OPTION_SWITCH: value->value = ours.flags & row->flag ? &on : NULL; break;
    case TP_OPTION_CHOICE: get_choice(&ours, row, value); break;
    case TP_OPTION_NUMBERS: get_numbers(&ours, row, value); break;
    case TP_OPTION_TICKS:
        for (int axis = 0; axis < TP_MAX_AXES; axis++)
            value->value = ours.ticks[axis] ? (const void *)picture->ticks : value->value;
        break;
    case TP_OPTION_INTEGERS:
        memcpy(&value->count, (char *)&ours + row->offset + row->size, sizeof value->count);
        if (!value->count)
            break;
        /* fall through */
    default: memcpy((void *)&value->value, (char *)&ours + row->offset, row->size);
    }
    return tp_explain(value->value ? TP_OK : TP_EMPTY, "the option has its default");
}
