#include "picture/snapshot/snapshot.h"

#include "picture/snapshot/unpack.h"

#include <stdlib.h>

/* A tp_pane_copy, and all that it points to. */
typedef struct copied_pane {
    tp_pane_copy copy;
    char **strings; /* its name, host and problem */
    tp_tiling tiling;
    char *texels; /* until they are unpacked */
    char *shader;
    tp_unpacked unpacked;
} copied_pane;

struct tp_snapshot {
    uint32_t count;
    const tp_pane_copy *panes[]; /* each is the start of a copied_pane */
};

tp_status tp_snapshot_create(uint32_t room, tp_snapshot **out)
{
    *out = tp_alloc(sizeof **out + (room + 1) * sizeof(tp_pane_copy *));
    return *out ? TP_OK : TP_ERROR_MEMORY;
}

void tp_snapshot_destroy(tp_snapshot *self)
{
    TP_ENTER();
    for (uint32_t i = 0; self && i < self->count; i++) {
        copied_pane *pane = (copied_pane *)self->panes[i];
        tp_unpacked_finish(&pane->unpacked);
        free(pane->shader);
        free(pane->texels);
        free((void *)pane->strings);
        free(pane);
    }
    free(self);
}

const tp_pane_copy *const *tp_snapshot_panes(const tp_snapshot *self)
{
    static const tp_pane_copy *const none[1];
    return self ? self->panes : none;
}

static tp_status copy_curve(copied_pane *pane, const tp_series *curve)
{
    double *pair = tp_alloc(curve->count * 2 * sizeof *pair);
    pane->copy.kind = TP_PANE_CURVE;
    pane->copy.tensor = pane->unpacked.tensor = tp_tensor_cpu(pair, TP_F64, 2, (int64_t[]){(int64_t)curve->count, 2});
    for (size_t i = 0; pair && i < curve->count; i++, pair += 2) {
        pair[0] = curve->samples[i].step;
        pair[1] = curve->samples[i].value;
    }
    return pair ? TP_OK : TP_ERROR_MEMORY;
}

static tp_status copy_frame(copied_pane *pane, const tp_channel_frame *frame, tp_relay *relay)
{
    pane->copy.kind = frame->tiling.kind == TP_FRAME_PICTURE ? TP_PANE_PICTURE : TP_PANE_LINE;
    pane->tiling = frame->tiling;
    if (frame->tiling.shaded && frame->storage->shader && !(pane->shader = tp_shader_text_copy(frame->storage->shader)))
        return TP_ERROR_MEMORY;
    pane->texels = tp_alloc(tp_tiling_bytes(&frame->tiling));
    return pane->texels ? tp_relay_read(relay, frame, pane->texels) : TP_ERROR_MEMORY;
}

tp_status tp_snapshot_add(tp_snapshot *self, const tp_pane_copy *about, const tp_series *curve,
                          const tp_channel_frame *frame, tp_relay *relay)
{
    TP_NEW(copied_pane, pane);
    self->panes[self->count++] = &pane->copy;
    pane->unpacked.picture.struct_size = sizeof(tp_picture);
    if (!(pane->strings = tp_strings_copy((const char *const[]){about->name, about->host, about->problem, NULL})))
        return TP_ERROR_MEMORY;
    pane->copy = (tp_pane_copy){
        sizeof pane->copy,
        .name = pane->strings[0],
        .picture = &pane->unpacked.picture,
        .flags = about->flags,
        .host = *about->host ? pane->strings[1] : NULL,
        .pid = about->pid,
        .rank = about->rank,
        .problem = *about->problem ? pane->strings[2] : NULL,
    };
    return curve->count ? copy_curve(pane, curve) : frame->storage ? copy_frame(pane, frame, relay) : TP_OK;
}

tp_status tp_snapshot_unpack(tp_snapshot *self)
{
    for (uint32_t i = 0; i < self->count; i++) {
        copied_pane *pane = (copied_pane *)self->panes[i];
        if (!pane->texels)
            continue;
        TP_TRY(tp_unpack(&pane->unpacked, &pane->tiling, pane->texels));
        free(pane->texels);
        pane->texels = NULL;
        pane->unpacked.picture.shader = pane->shader;
        pane->copy.tensor = pane->unpacked.tensor;
        pane->copy.shown_as =
            pane->copy.tensor.dtype == TP_F32 && pane->tiling.dtype != TP_F32 ? pane->tiling.dtype : 0;
    }
    return TP_OK;
}
