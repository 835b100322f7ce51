/* libFuzzer target: a peer's message is refused with a sentence, or describes a picture that lies within its memory,
 * and survives another trip through the encoder. */
#include "feed/wire/protocol.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    tp_message message, again;
    tp_set_error("%s", "");
    if (tp_message_decode((const char *)bytes, count, &message) != TP_OK) {
        assert(*tp_last_error());
        return 0;
    }
    assert(memchr(message.name, 0, sizeof message.name) && memchr(message.text, 0, sizeof message.text));
    assert(message.memory.slot < TP_WIRE_SLOTS && message.target.lane < TP_MAX_LANES);
    if (message.kind == TP_FRAME) {
        const tp_tiling *tiling = &message.tiling;
        tp_size extent = tp_tiling_extent(tiling);
        uint64_t pitch = message.picture.device == TP_DEVICE_CUDA ? message.memory.width : extent.width;
        uint64_t last = (extent.height - 1) * pitch + extent.width;
        assert(extent.width && extent.height &&
               last * tp_format_bytes(tp_tiling_format(tiling)) <= message.memory.bytes);
        assert(tiling->kind != TP_FRAME_PICTURE || ((uint64_t)tiling->columns * tiling->rows >= tiling->tiles &&
                                                    tiling->columns * tiling->tile_width == tiling->width));
    }
    char encoded[TP_ENCODED_SIZE];
    tp_status status = tp_message_decode(encoded, tp_message_encode(&message, encoded), &again);
    assert(status == TP_OK && again.kind == message.kind && again.has == message.has &&
           strcmp(again.name, message.name) == 0 && again.tiling.width == message.tiling.width);
    return 0;
}
