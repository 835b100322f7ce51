#include "feed/wire/protocol.h"

#include <math.h>
#include <string.h>

typedef struct record_header {
    uint32_t type; /* the index in `records` */
    uint32_t reserved;
    uint64_t length;
} record_header;

/* In the order of the TP_HAS_* bits. Text goes without its NUL. A record may leave out zeros at its end, as far back as
 * its least size. */
#define SIZE(member) sizeof((tp_message *)0)->member
#define WHOLE(member) offsetof(tp_message, member), SIZE(member), SIZE(member)
static const struct {
    size_t offset, size, least;
    bool is_text;
} records[] = {
    {WHOLE(job)},
    {WHOLE(target)},
    {WHOLE(status)},
    {offsetof(tp_message, picture), SIZE(picture), offsetof(tp_wire_picture, options)},
    {WHOLE(memory)},
    {WHOLE(request)},
    {offsetof(tp_message, name), SIZE(name) - 1, 0, true},
    {offsetof(tp_message, text), SIZE(text) - 1, 0, true},
    {WHOLE(control)},
    {WHOLE(change)},
};

/* The one record that a tp_message does not hold by value. */
enum { DATA_RECORD = TP_COUNT(records) };

static const uint32_t required[] = {
    [TP_HELLO] = TP_HAS_JOB,
    [TP_FEED] = TP_HAS_TARGET | TP_HAS_STATUS | TP_HAS_NAME,
    [TP_SAMPLES] = TP_HAS_TARGET | TP_HAS_STATUS | TP_HAS_DATA,
    [TP_FRAME] = TP_HAS_TARGET | TP_HAS_PICTURE | TP_HAS_MEMORY,
    [TP_UNCHANGED] = TP_HAS_TARGET,
    [TP_DENIED] = TP_HAS_TARGET | TP_HAS_TEXT,
    [TP_CURRENT] = TP_HAS_TARGET,
    [TP_TEXELS] = TP_HAS_TARGET | TP_HAS_DATA,
    [TP_DROPPED] = TP_HAS_TARGET | TP_HAS_TEXT,
    [TP_FREED] = TP_HAS_TARGET | TP_HAS_MEMORY,
    [TP_ENDED] = TP_HAS_TARGET,
    [TP_REFUSAL] = TP_HAS_TEXT,
    [TP_SHADER] = TP_HAS_TARGET | TP_HAS_MEMORY | TP_HAS_DATA,
    [TP_REQUEST] = TP_HAS_TARGET | TP_HAS_REQUEST,
    [TP_LEAVE] = TP_HAS_TARGET,
    [TP_CONTROL] = TP_HAS_CONTROL | TP_HAS_NAME | TP_HAS_DATA,
    [TP_CHANGE] = TP_HAS_CHANGE,
};

_Static_assert(sizeof(tp_wire_header) + (DATA_RECORD + 1) * sizeof(record_header) + offsetof(tp_message, tiling) +
                       TP_MAX_SHADER_BYTES <=
                   TP_ENCODED_SIZE,
               "a message with every record fits");
_Static_assert(offsetof(tp_message, tiling) == 3952, "a change to a record needs a new TP_PROTOCOL_VERSION");
_Static_assert(TP_MAX_CHOICE_BYTES <= TP_MAX_SHADER_BYTES, "a control's texts fit in the data");
_Static_assert(TP_COUNT(((tp_wire_picture *)0)->shape) == TP_MAX_AXES, "a picture's record has room for every axis");
_Static_assert(TP_COUNT(((tp_wire_picture *)0)->index) == TP_MAX_STEPPED_AXES, "and for an index");

/* An option's field or layer shape, and its size. That is 0 if it travels another way, such as in the flags. */
static size_t find_value(const tp_option_row *row, const tp_picture *options, const tp_layer_shape *layers,
                         char **value)
{
    *value = tp_option_is_layer(row) ? (char *)&layers[row->layer] : (char *)options + row->offset;
    return tp_option_is_layer(row) ? sizeof *layers : row->dtype ? row->size : 0;
}

tp_wire_picture tp_wire_picture_of(uint64_t number, const tp_tiling *tiling, bool cuda)
{
    tp_wire_picture picture = {
        .number = number,
        .made_at = tiling->made_at,
        .ndim = (uint32_t)tiling->ndim,
        .dtype = tiling->dtype,
        .device = cuda ? TP_DEVICE_CUDA : TP_DEVICE_CPU,
        .kind = tiling->kind,
        .flags = tiling->options.flags,
        .shaded = tiling->shaded,
        .has_steps = tiling->layers.shapes[TP_STEPS].rows,
    };
    memcpy(picture.shape, tiling->shape, sizeof picture.shape);
    memcpy(picture.index, tiling->index, sizeof picture.index);
    memcpy(picture.steps, tiling->steps, sizeof picture.steps);
    memcpy(picture.tick_lengths, tiling->tick_lengths, sizeof picture.tick_lengths);
    memcpy(picture.axes, tiling->letters, sizeof picture.axes);
    tp_wire_option *next = picture.options;
    for (const tp_option_row *row = tp_options; row->option.name; row++) {
        char *value;
        size_t size = find_value(row, &tiling->options, tiling->layers.shapes, &value);
        if (memcmp(value, next->value, size) == 0) /* which is still zero */
            continue;
        strncpy(next->name, row->option.name, sizeof next->name - 1);
        next->type = row->option.type;
        memcpy(next++->value, value, size);
    }
    return picture;
}

/* Returns its length. */
static size_t write_record(char *to, uint32_t type, const char *contents, size_t bytes)
{
    record_header header = {type, 0, bytes};
    memcpy(to, &header, sizeof header);
    memcpy(to + sizeof header, contents, bytes);
    return sizeof header + bytes;
}

size_t tp_message_encode(const tp_message *message, char bytes[TP_ENCODED_SIZE])
{
    size_t length = sizeof(tp_wire_header);
    uint32_t has = message->has | required[message->kind];
    for (uint32_t type = 0; type < TP_COUNT(records); type++) {
        if (!(has >> type & 1))
            continue;
        const char *member = (const char *)message + records[type].offset;
        size_t size = records[type].is_text ? strlen(member) : records[type].size;
        while (size > records[type].least && !member[size - 1])
            size--;
        length += write_record(bytes + length, type, member, size);
    }
    if (has & TP_HAS_DATA)
        length += write_record(bytes + length, DATA_RECORD, message->data, message->data_bytes);
    memcpy(bytes, &(tp_wire_header){TP_PROTOCOL_MAGIC, TP_PROTOCOL_VERSION, message->kind, 0, length},
           sizeof(tp_wire_header));
    return length;
}

tp_status tp_message_length(const char *bytes, size_t count, uint64_t *length)
{
    tp_wire_header header = {0};
    memcpy(&header, bytes, TP_MIN(count, sizeof header));
    if (count < offsetof(tp_wire_header, kind) || header.magic != TP_PROTOCOL_MAGIC)
        return tp_malformed("it is not of this protocol");
    if (header.version != TP_PROTOCOL_VERSION)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the peer speaks version %u of the feed protocol, and this tensorpane version %d; "
                       "watch with the release that the job uses",
                       header.version, TP_PROTOCOL_VERSION);
    if (count < sizeof header || header.length < count)
        return tp_malformed("its length");
    *length = header.length;
    return TP_OK;
}

static tp_status read_records(const char *bytes, size_t count, tp_message *message)
{
    for (size_t at = sizeof(tp_wire_header); at < count;) {
        record_header header;
        if (count - at < sizeof header)
            return tp_malformed("a record is cut short");
        memcpy(&header, bytes + at, sizeof header);
        at += sizeof header;
        if (header.length > count - at)
            return tp_malformed("a record is cut short");
        if (header.type < TP_COUNT(records)) {
            if (message->has >> header.type & 1 || header.length < records[header.type].least ||
                header.length > records[header.type].size)
                return tp_malformed("a record comes twice, or has the wrong size");
            memcpy((char *)message + records[header.type].offset, bytes + at, header.length);
            message->has |= 1u << header.type;
        } else if (header.type == DATA_RECORD) {
            if (header.length > TP_MAX_SHADER_BYTES)
                return tp_malformed("its data is too long");
            message->data = bytes + at;
            message->data_bytes = header.length;
            message->has |= TP_HAS_DATA;
        }
        at += header.length;
    }
    return TP_OK;
}

static tp_status read_options(const tp_wire_picture *wire, tp_picture *options, tp_layer_shape *layers)
{
    for (const tp_wire_option *sent = wire->options; sent < wire->options + TP_COUNT(wire->options) && sent->type;
         sent++) {
        char name[sizeof sent->name + 1] = "", *value;
        tp_make_printable(memcpy(name, sent->name, sizeof sent->name));
        const tp_option_row *row = tp_option_find(name, sent->type);
        size_t size = row ? find_value(row, options, layers, &value) : 0;
        if (!size)
            return tp_fail(TP_ERROR_INVALID, "its option \"%s\" is unknown; watch with the release that the job uses",
                           name);
        memcpy(value, sent->value, size);
    }
    return TP_OK;
}

static tp_status init_picture(const tp_wire_picture *wire, const tp_tensor *shape, tp_picture options,
                              const tp_layer_shape *layers, tp_tiling *tiling)
{
    char letters[sizeof wire->axes + 1] = "";
    tp_make_printable(memcpy(letters, wire->axes, sizeof wire->axes));
    options.shader = wire->shaded ? "" : NULL;
    options.overlay = layers[TP_OVERLAY].rows ? shape : NULL; /* the rules ask only whether they are there */
    options.colors = layers[TP_COLORS].rows ? shape : NULL;
    options.axes = *letters ? letters : NULL;
    options.index = wire->index;
    for (const char *letter = letters; *letter; letter++)
        options.index_count += *letter == 's';
    if (options.layout == TP_LAYOUT_AUTO && !options.axes)
        return tp_fail(TP_ERROR_INVALID, "its picture has no layout");
    options.step = 0; /* a frame has one even without the flag */
    TP_TRY(tp_tensor_check_shape(shape));
    TP_TRY(tp_tiling_apply_rules(tiling, shape, &options));
    memcpy(tiling->tick_lengths, wire->tick_lengths, layers[TP_TICKS].rows ? (size_t)shape->ndim : 0);
    return TP_OK;
}

static tp_status init_line(const tp_wire_picture *wire, const tp_tensor *shape, tp_layer_shape *layers,
                           tp_tiling *tiling)
{
    if (wire->kind != TP_FRAME_LINE)
        return tp_fail(TP_ERROR_INVALID, "its frame is of no known kind");
    TP_TRY(tp_tiling_init_line(tiling, shape));
    tiling->options.flags = wire->flags & TP_PICTURE_STEP;
    memset(layers, 0, TP_LAYER_COUNT * sizeof *layers);
    if (!wire->has_steps)
        return TP_OK;
    if (!(isfinite(wire->steps[0]) && isfinite(wire->steps[1]) && wire->steps[0] <= wire->steps[1]))
        return tp_fail(TP_ERROR_INVALID, "its line's steps are not finite, or not in order");
    layers[TP_STEPS] = tp_tiling_values_shape(tiling, TP_F64);
    memcpy(tiling->steps, wire->steps, sizeof tiling->steps);
    return TP_OK;
}

/* The tiling is worked out afresh from the shape and the options, so nothing in it rests on the peer's word. */
static tp_status check_picture(const tp_wire_picture *wire, tp_tiling *tiling)
{
    tp_tensor shape = {.dtype = wire->dtype, .device = wire->device, .ndim = (int32_t)wire->ndim};
    tp_picture options = {sizeof options, wire->flags};
    tp_layer_shape layers[TP_LAYER_COUNT] = {0};
    memcpy(shape.shape, wire->shape, sizeof shape.shape);
    TP_TRY(read_options(wire, &options, layers));
    if (!wire->number || !isfinite(options.step))
        return tp_fail(TP_ERROR_INVALID, "its picture has no number or no step");
    TP_TRY(tp_tensor_check_device(&shape));
    TP_TRY(wire->kind ? init_line(wire, &shape, layers, tiling) : init_picture(wire, &shape, options, layers, tiling));
    tiling->options.step = options.step;
    tiling->made_at = wire->made_at;
    return tp_tiling_add_layers(tiling, layers);
}

static tp_status check_memory(const tp_message *frame)
{
    const tp_wire_memory *memory = &frame->memory;
    tp_size needed = tp_tiling_extent(&frame->tiling);
    tp_size had = frame->picture.device == TP_DEVICE_CUDA ? (tp_size){memory->width, memory->height} : needed;
    if (had.width < needed.width || had.height < needed.height || had.width > TP_MAX_IMAGE_SIDE ||
        had.height > TP_MAX_IMAGE_SIDE || !memory->id ||
        memory->bytes < (uint64_t)had.width * had.height * tp_format_bytes(tp_tiling_format(&frame->tiling)))
        return tp_malformed("its picture does not fit its memory");
    return TP_OK;
}

void tp_make_printable(char *text)
{
    for (char *c = text; *c; c++)
        *c = *c >= ' ' && *c <= '~' ? *c : '?';
}

tp_status tp_message_decode(const char *bytes, size_t count, tp_message *message)
{
    uint64_t length;
    tp_wire_header header;
    TP_TRY(tp_message_length(bytes, count, &length));
    memcpy(&header, bytes, sizeof header);
    if (length != count || header.kind < TP_HELLO || header.kind > TP_CHANGE)
        return tp_malformed("its length or its kind");
    *message = (tp_message){header.kind};
    TP_TRY(read_records(bytes, count, message));
    if (required[message->kind] & ~message->has)
        return tp_malformed("a record is missing");
    if (message->target.lane >= TP_MAX_LANES || message->memory.slot >= TP_WIRE_SLOTS ||
        message->request.kept_slot < -1 || message->request.kept_slot >= TP_WIRE_SLOTS)
        return tp_malformed("its lane or its slot");
    if (message->status.kind > TP_FRAME_CURVE)
        return tp_malformed("its feed is of no known kind");
    if (message->kind == TP_SAMPLES && message->data_bytes % sizeof(tp_sample))
        return tp_malformed("a point is cut short");
    if (message->kind == TP_CONTROL &&
        tp_control_check(&message->control.state, message->data, message->data_bytes) != TP_OK)
        return tp_malformed(tp_last_error());
    tp_make_printable(message->text);
    if (message->has & TP_HAS_PICTURE && check_picture(&message->picture, &message->tiling) != TP_OK)
        return tp_malformed(tp_last_error());
    return message->kind == TP_FRAME ? check_memory(message) : TP_OK;
}
