/* Panes that show a copy: a source that never changes, and the places that such sources have in the table. */
#include "picture/snapshot/unpack.h"
#include "viewer/viewer.h"

#include "texel.h"

#include <stdio.h>
#include <stdlib.h>

/* A frame or a curve in host memory. Once a pane has it, only the drawing thread uses it. */
typedef struct still {
    tp_source source;
    tp_pane_label label;
    bool unlent;
    tp_series curve; /* until the pane takes it */
    tp_channel_frame frame;
    tp_storage storage;
} still;

static tp_status lend(tp_source *source, tp_channel_frame *frame, tp_series *curve, bool *pending)
{
    still *self = (still *)source;
    if (!self->unlent)
        return TP_EMPTY;
    self->unlent = false;
    *frame = self->frame;
    tp_series_finish(curve);
    *curve = self->curve;
    self->curve = (tp_series){0};
    return TP_OK;
}

/* The pane paints from a copy of its own. */
static void keep(tp_source *source, const tp_channel_frame *kept)
{
    still *self = (still *)source;
    free(self->storage.block.data);
    self->storage.block.data = NULL;
}

static void trim(tp_source *source)
{
}

static void destroy(tp_source *source)
{
    still *self = (still *)source;
    keep(source, NULL);
    tp_shader_text_assign(&self->storage.shader, NULL);
    tp_series_finish(&self->curve);
    free(self);
}

static tp_status fill_curve(still *self, const tp_tensor *points)
{
    tp_span span;
    TP_TRY(tp_tensor_check(points, &span));
    if (points->dtype != TP_F64 || points->ndim != 2 || points->shape[1] != 2)
        return tp_fail(TP_ERROR_INVALID, "the curve is %s of %s; expected [n, 2] of f64", tp_shape_format(points).text,
                       tp_dtype_name(points->dtype));
    TP_TRY(tp_host_backend()->check_memory(tp_host_backend(), span));
    TP_TRY(tp_series_reserve(&self->curve, (size_t)points->shape[0]));
    for (int64_t i = 0; i < points->shape[0]; i++) {
        const char *step = (const char *)points->data + i * points->strides[0] * (int64_t)sizeof(double);
        tp_sample sample = {.number = (double)i};
        memcpy(&sample.step, step, sizeof(double));
        memcpy(&sample.value, step + points->strides[1] * (int64_t)sizeof(double), sizeof(double));
        if (!isfinite(sample.step))
            return tp_fail(TP_ERROR_INVALID, "the step of point %" PRId64 " is not finite", i);
        tp_series_add(&self->curve, sample);
    }
    self->label.kind = TP_FRAME_CURVE;
    return TP_OK;
}

static tp_status init_upload(tp_upload *upload, const tp_pane_copy *pane, const tp_tensor *tensor)
{
    tp_picture picture;
    TP_TRY(tp_desc_read(&picture, sizeof picture, pane->picture, "tp_picture"));
    TP_TRY(pane->kind == TP_PANE_PICTURE
               ? tp_upload_init(upload, tensor, &picture)
               : tp_upload_init_line(upload, tensor, picture.flags & TP_PICTURE_STEP ? &picture.step : NULL));
    return tp_upload_check(upload, NULL, NULL);
}

static tp_status write_frame(still *self, const tp_upload *upload)
{
    tp_storage *storage = &self->storage;
    storage->imported = &storage->mapping;
    if (!(storage->block.data = tp_alloc(tp_tiling_bytes(&upload->tiling))))
        return TP_ERROR_MEMORY;
    TP_TRY(tp_shader_text_choose(&storage->shader, upload->shader, upload->shader_path));
    self->frame = (tp_channel_frame){storage, .tiling = upload->tiling};
    self->label.kind = upload->tiling.kind;
    return tp_storage_write(storage, NULL, upload, NULL);
}

/* A tensor that a snapshot has widened gets its own type back. */
static tp_status fill_frame(still *self, const tp_pane_copy *pane)
{
    tp_upload upload;
    tp_tensor narrow = {0};
    tp_status status = init_upload(&upload, pane, &pane->tensor);
    if (status == TP_OK && pane->shown_as != TP_F32 && tp_dtype_widened(pane->shown_as) == TP_F32 &&
        pane->tensor.dtype == TP_F32 && (status = tp_tensor_convert(&pane->tensor, pane->shown_as, &narrow)) == TP_OK)
        status = init_upload(&upload, pane, &narrow);
    if (status == TP_OK)
        status = write_frame(self, &upload);
    free(narrow.data);
    return status;
}

static tp_status fill(still *self, const tp_pane_copy *theirs)
{
    tp_pane_copy pane;
    tp_pane_label *label = &self->label;
    TP_TRY(tp_desc_read(&pane, sizeof pane, theirs, "tp_pane_copy"));
    if (snprintf(label->name, sizeof label->name, "%s", pane.name ? pane.name : "") > TP_MAX_NAME)
        return tp_fail(TP_ERROR_LIMIT, "the name is longer than %d bytes", TP_MAX_NAME);
    if ((uint32_t)pane.kind > TP_PANE_CURVE || pane.flags & ~(uint32_t)TP_PANE_RANK ||
        (pane.rank && !(pane.flags & TP_PANE_RANK)))
        return tp_fail(TP_ERROR_INVALID, "tp_pane_copy has an unknown kind or flags, or a rank without TP_PANE_RANK");
    snprintf(label->host, sizeof label->host, "%s", pane.host ? pane.host : "");
    snprintf(label->problem, sizeof label->problem, "%s", pane.problem ? pane.problem : "");
    label->problem_at = UINT64_MAX;
    label->from_feed = true;
    label->pid = pane.pid;
    label->rank = pane.flags & TP_PANE_RANK ? pane.rank : -1;
    if (!(self->unlent = pane.kind != TP_PANE_EMPTY))
        return TP_OK;
    if (pane.tensor.device != TP_DEVICE_CPU)
        return tp_fail(TP_ERROR_DEVICE, "the tensor is not on the CPU");
    return pane.kind == TP_PANE_CURVE ? fill_curve(self, &pane.tensor) : fill_frame(self, &pane);
}

/* Gives a list of sources, in the panes' order, which the caller destroys after a failure. */
static tp_status create_stills(const tp_pane_copy *const *panes, tp_source **list)
{
    for (; *panes; panes++, list = &(*list)->next) {
        TP_NEW(still, self);
        self->source = (tp_source){lend, keep, trim, destroy};
        *list = &self->source;
        tp_status status = fill(self, *panes);
        if (status != TP_OK)
            return tp_fail(status, "%s: %s", self->label.name, tp_last_error());
    }
    return TP_OK;
}

/* Whether tp_viewer_restore may put one of that set's panes there. */
static bool is_free_for(const tp_group *group, uint32_t id, uint32_t set)
{
    return group->restored[id].is_used && (group->restored[id].set == set || !group->table.panes[id].source);
}

/* Gives each source a pane: the one that had its name and rank, so that the user's zoom stays, or else any. */
static void choose_panes(const tp_group *group, uint32_t set, tp_source *list, still *chosen[TP_MAX_PANES])
{
    tp_source *unplaced[TP_MAX_PANES];
    uint32_t count = 0, known = group->table.count, id;
    for (tp_source *source = list; source; source = source->next) {
        const tp_pane_label *label = &((still *)source)->label;
        for (id = 0; id < known; id++) {
            const tp_pane_label *old = &group->table.panes[id].label;
            if (!chosen[id] && is_free_for(group, id, set) && old->rank == label->rank &&
                strcmp(old->name, label->name) == 0)
                break;
        }
        if (id < known)
            chosen[id] = (still *)source;
        else
            unplaced[count++] = source;
    }
    id = 0;
    for (uint32_t i = 0; i < count; i++) {
        while (id < known && (chosen[id] || !is_free_for(group, id, set)))
            id++;
        chosen[id++] = (still *)unplaced[i];
    }
}

/* With the mutex held. */
static void put_in_pane(tp_group *group, uint32_t id, still *next)
{
    tp_pane *pane = &group->table.panes[id];
    tp_group_replace_source(group, id, next ? &next->source : NULL, next ? next->label.name : NULL);
    atomic_store(&pane->written, 1 + atomic_fetch_add(&group->written, 1));
    pane->label = next ? next->label : (tp_pane_label){.hidden = true};
    group->table.count += id == group->table.count;
}

static tp_status check_room(const tp_group *group, uint32_t set, const tp_pane_copy *const *panes)
{
    size_t needed = 0;
    while (panes[needed])
        needed++;
    for (const tp_source *channel = group->channels; channel; channel = channel->next)
        needed++;
    for (uint32_t id = 0; id < group->table.count; id++)
        needed += group->restored[id].is_used && !is_free_for(group, id, set);
    return needed <= TP_MAX_PANES
               ? TP_OK
               : tp_fail(TP_ERROR_LIMIT, "there would be %zu panes and curves; a window has at most %d", needed,
                         TP_MAX_PANES);
}

tp_status tp_viewer_restore(tp_viewer *viewer, uint32_t set, const tp_pane_copy *const *panes)
{
    TP_ENTER();
    TP_REQUIRE(viewer);
    TP_REQUIRE(panes);
    tp_group *group = viewer->group;
    if (group->watch)
        return tp_fail(TP_ERROR_STATE, "a viewer that watches feeds cannot be shown tensors as well");
    TP_TRY(check_room(group, set, panes));
    TP_TRY(tp_group_start(group));
    tp_source *list = NULL;
    TP_TRY_OR(create_stills(panes, &list), tp_sources_destroy(list));

    still *chosen[TP_MAX_PANES] = {0};
    pthread_mutex_lock(&group->mutex);
    choose_panes(group, set, list, chosen);
    for (uint32_t id = 0; id < TP_MAX_PANES; id++) {
        if (!chosen[id] && !(is_free_for(group, id, set) && group->table.panes[id].source))
            continue;
        put_in_pane(group, id, chosen[id]);
        group->restored_count += !group->restored[id].is_used;
        group->restored[id] = (tp_restored_pane){true, set};
    }
    atomic_store(&group->news, true);
    tp_group_unlock_relabelled(group);
    return TP_OK;
}

void tp_group_destroy_restored(tp_group *group)
{
    for (uint32_t id = 0; id < group->table.count; id++)
        if (group->restored[id].is_used && group->table.panes[id].source)
            destroy(group->table.panes[id].source);
}
