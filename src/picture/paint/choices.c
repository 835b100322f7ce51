/* When a pane keeps its choices, and when it starts afresh. shaders/choices.glsl makes them. */
#include "picture/paint/painter.h"

tp_choices *tp_painter_choices(tp_painter *painter, uint64_t ring_id)
{
    tp_choices *found = painter->choices;
    for (tp_choices *each = found; each < painter->choices + TP_REMEMBERED_RINGS && found->owner != ring_id; each++)
        found = each->owner == ring_id || each->at < found->at ? each : found;
    found->dtype = ring_id && found->owner == ring_id ? found->dtype : 0;
    found->owner = ring_id;
    return found;
}

tp_status tp_choices_reserve(tp_painter *painter, tp_choices *choices, uint32_t ranges)
{
    VkDeviceSize bytes = (TP_CHOICE_USUAL + (VkDeviceSize)ranges) * sizeof(struct tp_paint_choice);
    choices->dtype = bytes <= choices->buffer.bytes ? choices->dtype : 0;
    return tp_outgrown_reserve_buffer(&painter->outgrown, painter->context->gpu, &choices->buffer, bytes,
                                      TP_MEMORY_DEVICE);
}

/* A frame with another shape or other rules is another picture, and not the next of a stream. */
static uint64_t key_of(const tp_paint_input *input)
{
    struct tp_paint_params params;
    tp_paint_params_init(&params, input);
    const tp_tiling *tiling = &input->tiling;
    const uint64_t parts[] = {tp_hash(tiling->shape, sizeof tiling->shape),
                              tiling->channels,
                              tiling->tiles,
                              params.flags & TP_PAINT_PER_TILE,
                              tp_paint_rules_of(input).flags,
                              tiling->layers.shapes[TP_OVERLAY].dtype,
                              tiling->layers.shapes[TP_COLORS].rows};
    return tp_hash(parts, sizeof parts);
}

void tp_choices_cmd_renew(tp_gpu *gpu, VkCommandBuffer cmd, const tp_paint_input *input)
{
    tp_choices *self = input->choices;
    uint64_t key = key_of(input);
    bool keeps_bits = self->dtype == input->tiling.dtype;
    if (!keeps_bits || key != self->key || input->now >= tp_choices_lapse_at(self))
        gpu->vk.vkCmdFillBuffer(cmd, self->buffer.handle,
                                keeps_bits ? TP_CHOICE_ALPHA * sizeof(struct tp_paint_choice) : 0, VK_WHOLE_SIZE, 0);
    self->dtype = input->tiling.dtype;
    self->key = key;
    self->at = input->now;
}
