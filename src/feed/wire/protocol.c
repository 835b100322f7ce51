#include "feed/wire/protocol.h"

#include <math.h>
#include <string.h>

typedef struct record_header {
    uint32_t type; /* the index in `records` */
    uint32_t reserved;
    uint64_t length;
} record_header;

/* In the order of the TP_HAS_* bits. Text goes without its NUL. */
#define RECORD(member) offsetof(tp_message, member), sizeof((tp_message *)0)->member
static const struct {
    size_t offset, size;
    bool is_text;
} records[] = {{RECORD(job)},    {RECORD(target)},  {RECORD(status)},     {RECORD(picture)},
               {RECORD(memory)}, {RECORD(request)}, {RECORD(name), true}, {RECORD(text), true}};

/* The one record that a tp_message does not hold by value. */
enum { SHADER_RECORD = TP_COUNT(records) };

static const uint32_t required[] = {
    [TP_HELLO] = TP_HAS_JOB,
    [TP_FEED] = TP_HAS_TARGET | TP_HAS_STATUS | TP_HAS_NAME,
    [TP_FRAME] = TP_HAS_TARGET | TP_HAS_PICTURE | TP_HAS_MEMORY,
    [TP_DENIED] = TP_HAS_TARGET | TP_HAS_TEXT,
    [TP_CURRENT] = TP_HAS_TARGET,
    [TP_DROPPED] = TP_HAS_TARGET | TP_HAS_TEXT,
    [TP_FREED] = TP_HAS_TARGET | TP_HAS_MEMORY,
    [TP_ENDED] = TP_HAS_TARGET,
    [TP_REFUSAL] = TP_HAS_TEXT,
    [TP_SHADER] = TP_HAS_TARGET | TP_HAS_MEMORY | TP_HAS_SHADER,
    [TP_REQUEST] = TP_HAS_TARGET | TP_HAS_REQUEST,
    [TP_LEAVE] = TP_HAS_TARGET,
};

_Static_assert(sizeof(tp_wire_header) + (SHADER_RECORD + 1) * sizeof(record_header) + offsetof(tp_message, tiling) +
                       TP_MAX_SHADER_BYTES <=
                   TP_ENCODED_SIZE,
               "a message with every record fits");
_Static_assert(offsetof(tp_message, tiling) == 1312, "a change to a record needs a new TP_PROTOCOL_VERSION");
_Static_assert(TP_COUNT(((tp_wire_picture *)0)->shape) == TP_MAX_AXES, "a picture's record has room for every axis");
_Static_assert(TP_COUNT(((tp_wire_picture *)0)->index) == TP_MAX_STEPPED_AXES, "and for an index");

tp_wire_picture tp_wire_picture_of(uint64_t number, const tp_tiling *tiling, bool cuda)
{
    const tp_picture *options = &tiling->options;
    tp_wire_picture picture = {
        .number = number,
        .vmin = options->vmin,
        .vmax = options->vmax,
        .ndim = (uint32_t)tiling->ndim,
        .dtype = tiling->dtype,
        .device = cuda ? TP_DEVICE_CUDA : TP_DEVICE_CPU,
        .flags = options->flags,
        .layout = options->layout,
        .colormap = options->colormap,
        .columns = options->columns,
        .shaded = tiling->shaded,
        .overlay_alpha = options->overlay_alpha,
        .scale = options->scale,
        .ambiguous = tiling->ambiguous,
        .kind = tiling->kind,
        .step = options->step,
    };
    memcpy(picture.index, tiling->index, sizeof picture.index);
    memcpy(picture.axes, tiling->letters, sizeof picture.axes);
    memcpy(picture.layers, tiling->layers.shapes, sizeof picture.layers);
    memcpy(picture.shape, tiling->shape, sizeof picture.shape);
    memcpy(picture.mean, options->mean, sizeof picture.mean);
    memcpy(picture.std, options->std, sizeof picture.std);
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
        const char *member = (const char *)message + records[type].offset;
        if (has >> type & 1)
            length +=
                write_record(bytes + length, type, member, records[type].is_text ? strlen(member) : records[type].size);
    }
    if (has & TP_HAS_SHADER)
        length += write_record(bytes + length, SHADER_RECORD, message->shader, message->shader_bytes);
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
            size_t size = records[header.type].size;
            if (message->has >> header.type & 1 ||
                (records[header.type].is_text ? header.length >= size : header.length != size))
                return tp_malformed("a record comes twice, or has the wrong size");
            memcpy((char *)message + records[header.type].offset, bytes + at, header.length);
            message->has |= 1u << header.type;
        } else if (header.type == SHADER_RECORD) {
            if (header.length > TP_MAX_SHADER_BYTES)
                return tp_malformed("its shader is too long");
            message->shader = bytes + at;
            message->shader_bytes = header.length;
            message->has |= TP_HAS_SHADER;
        }
        at += header.length;
    }
    return TP_OK;
}

static tp_status init_picture(const tp_wire_picture *wire, const tp_tensor *shape, tp_tiling *tiling)
{
    char letters[sizeof wire->axes + 1] = "";
    memcpy(letters, wire->axes, sizeof wire->axes);
    tp_make_printable(letters);
    tp_picture options = {sizeof options,
                          wire->flags,
                          wire->layout,
                          wire->colormap,
                          wire->vmin,
                          wire->vmax,
                          .columns = wire->columns,
                          .shader = wire->shaded ? "" : NULL,
                          .overlay_alpha = wire->overlay_alpha,
                          .scale = wire->scale,
                          .axes = *letters ? letters : NULL,
                          .index = wire->index};
    for (const char *letter = letters; *letter; letter++)
        options.index_count += *letter == 's';
    memcpy(options.mean, wire->mean, sizeof options.mean);
    memcpy(options.std, wire->std, sizeof options.std);
    if (options.layout == TP_LAYOUT_AUTO && !options.axes)
        return tp_fail(TP_ERROR_INVALID, "its picture has no layout");
    TP_TRY(tp_tiling_init(tiling, shape, &options));
    tiling->ambiguous = wire->ambiguous;
    return tp_tiling_add_layers(tiling, wire->layers);
}

static tp_status init_plot(const tp_wire_picture *wire, const tp_tensor *shape, tp_tiling *tiling)
{
    if (wire->kind > TP_FRAME_CURVE ||
        (wire->kind == TP_FRAME_CURVE && (shape->dtype != TP_F64 || shape->device != TP_DEVICE_CPU)))
        return tp_fail(TP_ERROR_INVALID, "its frame is of no known kind");
    TP_TRY(tp_tiling_init_plot(tiling, wire->kind, shape));
    tiling->options.flags = wire->flags & TP_PICTURE_STEP;
    return TP_OK;
}

/* The tiling is worked out afresh from the shape and the options, so nothing in it rests on the peer's word. */
static tp_status check_picture(const tp_wire_picture *wire, tp_tiling *tiling)
{
    tp_tensor shape = {.dtype = wire->dtype, .device = wire->device, .ndim = (int32_t)wire->ndim};
    memcpy(shape.shape, wire->shape, sizeof shape.shape);
    if (!wire->number || !isfinite(wire->step))
        return tp_malformed("its picture has no number or no step");
    if (tp_tensor_check_device(&shape) != TP_OK ||
        (wire->kind ? init_plot(wire, &shape, tiling) : init_picture(wire, &shape, tiling)) != TP_OK)
        return tp_malformed(tp_last_error());
    tiling->options.step = wire->step;
    return TP_OK;
}

static tp_status check_memory(const tp_message *frame)
{
    const tp_wire_memory *memory = &frame->memory;
    tp_size needed = tp_tiling_extent(&frame->tiling);
    tp_size had = frame->picture.device == TP_DEVICE_CUDA ? (tp_size){memory->width, memory->height} : needed;
    if (had.width < needed.width || had.height < needed.height || had.width > TP_MAX_PICTURE_SIDE ||
        had.height > TP_MAX_PICTURE_SIDE || !memory->id ||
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
    if (length != count || header.kind < TP_HELLO || header.kind > TP_LEAVE)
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
    tp_make_printable(message->text);
    if (message->has & TP_HAS_PICTURE)
        TP_TRY(check_picture(&message->picture, &message->tiling));
    return message->kind == TP_FRAME ? check_memory(message) : TP_OK;
}
