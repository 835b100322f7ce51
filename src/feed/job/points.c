#include "feed/job/points.h"

#include "feed/job/budget.h"

enum { USUAL_BYTES = 16384, DOUBLES_IN_A_SAMPLE = sizeof(tp_sample) / sizeof(double) };

/* What counts against the budget. */
static uint64_t large_bytes(const tp_storage *storage)
{
    return storage && tp_storage_bytes(storage) > USUAL_BYTES ? tp_storage_bytes(storage) : 0;
}

static void free_slot(tp_publisher *publisher, tp_point_frames *self, uint32_t slot)
{
    publisher->points_bytes -= large_bytes(self->slots[slot]);
    tp_storage_destroy(self->slots[slot]);
    self->slots[slot] = NULL;
}

void tp_point_frames_free(tp_publisher *publisher, tp_point_frames *self, bool all)
{
    for (uint32_t slot = 0; slot < TP_COUNT(self->slots); slot++)
        if (all || large_bytes(self->slots[slot]))
            free_slot(publisher, self, slot);
}

static tp_status init_tiling(tp_tiling *tiling, size_t samples)
{
    tp_tensor shape = tp_tensor_cpu(NULL, TP_F64, 1, &(int64_t){(int64_t)samples * DOUBLES_IN_A_SAMPLE});
    return tp_tiling_init_plot(tiling, TP_FRAME_CURVE, &shape);
}

tp_status tp_point_frames_lend(tp_publisher *publisher, tp_point_frames *self, uint32_t slot, tp_curve *curve,
                               uint64_t first, uint64_t after, tp_channel_frame *frame, bool *pending)
{
    tp_curve_state state = tp_curve_measure(curve);
    *pending = state.added > TP_MAX(state.arrived, after);
    if (state.arrived <= after)
        return TP_EMPTY;
    first = TP_MIN(first, state.arrived - 1);
    size_t count = tp_curve_count(curve, first, state.arrived);
    *frame = (tp_channel_frame){.number = state.arrived, .slot = slot};
    TP_TRY(init_tiling(&frame->tiling, TP_MAX(count, 1)));
    if (!tp_storage_holds(self->slots[slot], NULL, &frame->tiling)) {
        uint64_t bytes = TP_MAX(tp_tiling_bytes(&frame->tiling), USUAL_BYTES);
        free_slot(publisher, self, slot);
        if (bytes > USUAL_BYTES && publisher->points_bytes) /* the first large frame is outside the budget */
            TP_TRY(tp_publisher_check_budget(publisher, NULL, bytes));
        TP_TRY(tp_storage_create_shared(&publisher->arena, &frame->tiling, bytes, &self->slots[slot]));
        publisher->points_bytes += large_bytes(self->slots[slot]);
    }
    frame->storage = self->slots[slot];
    /* The curve may have been thinned since it was counted. */
    count = tp_curve_read(curve, first, state.arrived, (tp_sample *)frame->storage->block.data, count);
    *pending |= !count;
    return count ? init_tiling(&frame->tiling, count) : TP_EMPTY;
}
