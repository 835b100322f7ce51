/* libFuzzer target: a peer's message is refused with a sentence, or describes a picture that lies within its memory. */
#include "feed/protocol.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    tp_message message = {0};
    tp_tiling tiling = {0};
    memcpy(&message, bytes, TP_MIN(count, sizeof message));
    tp_set_error("%s", "");
    if (tp_message_check(&message, count, &tiling) != TP_OK) {
        assert(*tp_last_error());
        return 0;
    }
    const tp_frame_info *info = &message.frame;
    assert(memchr(message.text, 0, sizeof message.text));
    assert(info->slot < TP_MAX_DEPTH || message.kind == TP_REFUSAL || (message.kind == TP_HELLO && !info->number));
    if (message.kind == TP_FRAME) {
        tp_size extent = tp_tiling_extent(&tiling);
        uint64_t last = (uint64_t)(extent.height - 1) * info->width + extent.width;
        assert(tiling.width && tiling.height &&
               last * tp_format_bytes(tp_tiling_format(&tiling)) <= info->memory_bytes);
        assert((uint64_t)tiling.columns * tiling.rows >= tiling.tiles &&
               tiling.columns * tiling.tile_width == tiling.width);
    }
    return 0;
}
