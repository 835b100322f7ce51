/* From a tensor to its pane's channel. */
#include "interop/ring/frame.h"
#include "picture/channel/curve.h"
#include "viewer/viewer.h"

#include <stdlib.h>
#include <string.h>

/* A pane appears with its first frame, so that a show which fails leaves none behind. Until then its channel is free
 * for another name, unless tp_viewer_begin has a frame open in it. */
typedef struct tp_pane_channel {
    tp_source source;
    tp_group *group;
    char name[TP_MAX_NAME + 1];
    tp_pane *pane; /* NULL until the first frame */
    tp_channel channel;
    _Atomic(tp_curve *) curve; /* from its first point on; the channel then stays empty */
    uint64_t calls;

    /* The drawing thread's. */
    tp_claim claim; /* its `after` is the last frame that was lent */
    enum { ALONE, UNCLAIMED, CLAIMED, READY } gathering;
    uint64_t claimed_after; /* the group's `written` when the claim was made */
    int kept_slot;

    tp_open_frame frame;          /* of tp_viewer_begin */
    const tp_device_route *route; /* of the frame being written */
} tp_pane_channel;

static tp_status take_points(tp_curve *from, tp_series *to, bool *pending)
{
    tp_sample samples[1024];
    tp_curve_state state = tp_curve_measure(from);
    *pending = state.added > state.arrived;
    if (state.arrived == to->total)
        return TP_EMPTY;
    for (size_t count; (count = tp_curve_read(from, to->total, state.arrived, samples, TP_COUNT(samples)));)
        TP_TRY(tp_series_add_samples(to, samples, count, 0));
    return TP_OK;
}

static tp_pane_channel *channel_of(tp_source *source)
{
    return (tp_pane_channel *)source;
}

/* Withdraws the claims of a set that is not the one that made them, or that found a frame being written over. */
static bool are_claimed(tp_gate *gate, tp_source *const *set, uint32_t count)
{
    bool claimed = count > 1;
    for (uint32_t i = 0; i < count; i++) {
        const tp_pane_channel *self = channel_of(set[i]);
        claimed &= self->gathering == CLAIMED && self->claimed_after == channel_of(*set)->claimed_after &&
                   !(tp_gate_is_settled(gate, &self->claim) && self->claim.status == TP_FULL);
    }
    for (uint32_t i = 0; i < count && !claimed; i++)
        if (channel_of(set[i])->gathering == CLAIMED)
            tp_gate_withdraw(gate, &channel_of(set[i])->claim, channel_of(set[i])->kept_slot);
    return claimed;
}

static void gather(tp_source *const *set, uint32_t count)
{
    tp_group *group = channel_of(*set)->group;
    tp_claim *claims[TP_MAX_PANES] = {0};
    bool claimed = are_claimed(&group->gate, set, count);
    uint64_t written = claimed ? channel_of(*set)->claimed_after : atomic_load(&group->written);
    for (uint32_t i = 0; i < count; i++) {
        claims[i] = &channel_of(set[i])->claim;
        channel_of(set[i])->claimed_after = written;
    }
    claimed = claimed || (count > 1 && tp_gate_claim(&group->gate, claims, count));
    bool ready = claimed && tp_gate_is_settled(&group->gate, *claims) && tp_claims_have_finished(claims, count);
    for (uint32_t i = 0; i < count && ready; i++)
        ready = claims[i]->status != TP_FULL;
    for (uint32_t i = 0; i < count; i++)
        channel_of(set[i])->gathering = count == 1 ? ALONE : ready ? READY : claimed ? CLAIMED : UNCLAIMED;
}

static tp_status lend(tp_source *source, tp_channel_frame *frame, tp_series *curve, bool *pending)
{
    tp_pane_channel *self = (tp_pane_channel *)source;
    tp_claim *claim = &self->claim;
    frame->storage = NULL;
    if (self->curve)
        return take_points(self->curve, curve, pending);
    tp_status status = self->gathering == ALONE
                           ? tp_channel_lend(&self->channel, claim->reader, claim->after, &claim->frame, pending)
                       : self->gathering == READY ? claim->status
                                                  : TP_EMPTY;
    if (status == TP_OK) {
        *frame = claim->frame;
        claim->after = frame->number;
    }
    if (self->gathering == READY) /* so that a capture need not wait for a writer that is always ahead */
        self->pane->taken = self->claimed_after;
    if (self->gathering != ALONE)
        *pending = self->gathering == CLAIMED || tp_channel_newest(&self->channel, NULL, NULL) > claim->after;
    return status;
}

static void keep(tp_source *source, const tp_channel_frame *kept)
{
    tp_pane_channel *self = (tp_pane_channel *)source;
    self->kept_slot = kept->storage ? (int)kept->slot : TP_NO_SLOT;
    tp_channel_take_back(&self->channel, self->claim.reader, self->kept_slot);
}

static void trim(tp_source *source)
{
    tp_channel_trim(&((tp_pane_channel *)source)->channel);
}

static bool is_busy(tp_source *source)
{
    return tp_channel_is_busy(&channel_of(source)->channel);
}

static void destroy(tp_source *source)
{
    tp_pane_channel *self = (tp_pane_channel *)source;
    tp_curve_destroy(self->curve);
    if (tp_channel_finish(&self->channel))
        free(self);
}

static bool is_taken(const tp_pane_channel *channel)
{
    return channel->pane || channel->frame.open;
}

static tp_status find_channel(tp_viewer *viewer, const char *name, tp_pane_channel **out)
{
    TP_REQUIRE(viewer);
    TP_REQUIRE(name);
    tp_group *group = viewer->group;
    if (group->watch)
        return tp_fail(TP_ERROR_STATE, "a viewer that watches feeds cannot be shown tensors as well");
    tp_pane_channel *unused = NULL;
    uint32_t count = group->restored_count;
    for (tp_source *source = group->channels; source; source = source->next, count++) {
        *out = (tp_pane_channel *)source;
        if (!is_taken(*out))
            unused = *out;
        else if (strcmp((*out)->name, name) == 0)
            return TP_OK;
    }
    size_t length = strnlen(name, TP_MAX_NAME + 1);
    if (length > TP_MAX_NAME)
        return tp_fail(TP_ERROR_LIMIT, "the name is longer than %d bytes", TP_MAX_NAME);
    if (!unused && count == TP_MAX_PANES)
        return tp_fail(TP_ERROR_LIMIT, "a window has at most %d panes and curves", TP_MAX_PANES);
    if (!unused) {
        if (!(unused = tp_alloc(sizeof *unused)))
            return TP_ERROR_MEMORY;
        *unused = (tp_pane_channel){{lend, keep, trim, destroy, gather, .is_busy = is_busy, .next = group->channels},
                                    group,
                                    .kept_slot = TP_NO_SLOT};
        tp_channel_init(&unused->channel);
        unused->claim = (tp_claim){&unused->channel, tp_channel_add_reader(&unused->channel)};
        group->channels = &unused->source;
    }
    unused->calls = 0;
    memcpy(unused->name, name, length + 1);
    *out = unused;
    return TP_OK;
}

/* All that comes before a write, once the tensor is checked. */
static tp_status prepare(tp_pane_channel *self, tp_tiling *tiling, int cuda_index, tp_stream stream,
                         const tp_device_route **route)
{
    tp_group *group = self->group;
    tp_tiling_default_step(tiling, self->calls++);
    TP_TRY(tp_devices_route_tensor(&group->devices, cuda_index, stream, route));
    TP_TRY(tp_context_check_tiling(atomic_load(&group->devices.painter), tiling));
    TP_TRY(tp_group_start(group));
    return self->pane ? tp_group_record_pane(group, self->pane) : TP_OK;
}

static void announce(tp_pane_channel *self, const tp_device_route *route, tp_frame_kind kind)
{
    tp_group *group = self->group;
    tp_group_note_route(group, route, kind);
    if (!self->pane) {
        pthread_mutex_lock(&group->mutex);
        self->pane = &group->table.panes[group->table.count++];
        memcpy(self->pane->label.name, self->name, sizeof self->name);
        self->pane->label.kind = kind;
        tp_group_unlock_relabelled(group);
    }
    tp_group_announce(group, self->pane, &self->source);
    tp_rounds_add(&group->rounds, self->pane, kind);
}

/* Puts the cause of a failure in the pane, if there is one yet. Returns status. */
static tp_status report(const tp_pane_channel *self, tp_status status)
{
    if (status != TP_OK && self->pane)
        tp_group_report_problem(self->group, self->pane, atomic_load(&self->pane->written));
    return status;
}

static tp_status refuse_capture(tp_stream stream)
{
    tp_status status = tp_cuda_refuse_capture(stream);
    if (status == TP_ERROR_STATE)
        tp_set_error("the stream is capturing a graph, whose replays cannot call a viewer; publish the tensor instead, "
                     "and have a viewer watch that feed");
    return status;
}

static tp_status show(tp_pane_channel *self, tp_upload *upload, tp_stream stream)
{
    const tp_device_route *route;
    int cuda_index;
    bool is_point;
    TP_TRY(tp_upload_is_point(upload, self->curve, !self->curve && is_taken(self), &is_point));
    TP_TRY(tp_tensor_locate(upload->tensor, &cuda_index));
    TP_TRY(cuda_index < 0 ? TP_OK : refuse_capture(stream));
    TP_TRY(prepare(self, &upload->tiling, cuda_index, stream, &route));
    tp_group *group = self->group;
    if (group->gate.in_bundle && !is_point) {
        if (!group->bundle)
            group->bundle = self->source.bundle ? self->source.bundle : (uintptr_t)self;
        self->source.bundle = group->bundle;
    }
    TP_TRY(is_point ? tp_curve_add(&self->curve, cuda_index < 0 ? NULL : route->context, upload, stream)
                    : tp_channel_write(&self->channel, route->context, upload, stream));
    announce(self, route, is_point ? TP_FRAME_CURVE : upload->tiling.kind);
    return TP_OK;
}

tp_status tp_viewer_show_as(tp_viewer *viewer, const char *name, const tp_tensor *tensor, const tp_picture *picture,
                            tp_stream stream)
{
    TP_ENTER();
    tp_pane_channel *channel;
    TP_TRY(find_channel(viewer, name, &channel));
    tp_upload upload;
    tp_status status = tp_upload_init(&upload, tensor, picture);
    return report(channel, status == TP_OK ? show(channel, &upload, stream) : status);
}

tp_status tp_viewer_plot(tp_viewer *viewer, const char *name, const tp_tensor *tensor, const double *step,
                         tp_stream stream)
{
    TP_ENTER();
    tp_pane_channel *channel;
    TP_TRY(find_channel(viewer, name, &channel));
    tp_upload upload;
    tp_status status = tp_upload_init_line(&upload, tensor, step);
    return report(channel, status == TP_OK ? show(channel, &upload, stream) : status);
}

tp_status tp_viewer_show(tp_viewer *viewer, const tp_tensor *tensor, const tp_picture *picture, tp_stream stream)
{
    TP_ENTER();
    return tp_viewer_show_as(viewer, "", tensor, picture, stream);
}

void tp_viewer_begin_bundle(tp_viewer *viewer)
{
    if (viewer)
        tp_gate_begin_bundle(&viewer->group->gate);
}

void tp_viewer_end_bundle(tp_viewer *viewer)
{
    if (!viewer)
        return;
    viewer->group->bundle = 0;
    tp_gate_end_bundle(&viewer->group->gate);
}

static tp_status close_frame(tp_open_frame *frame, bool cancelled)
{
    tp_pane_channel *self = (tp_pane_channel *)((char *)frame - offsetof(tp_pane_channel, frame));
    if (cancelled) {
        tp_open_frame_finish(frame); /* first, since the cancel may give up its image */
        tp_channel_cancel(&self->channel);
    } else {
        TP_TRY(tp_channel_end(&self->channel));
        tp_open_frame_finish(frame);
        announce(self, self->route, TP_FRAME_PICTURE);
    }
    return TP_OK;
}

static tp_status begin(tp_pane_channel *self, const tp_tensor *shape, const tp_picture *picture, tp_stream stream)
{
    tp_upload upload;
    const tp_device_route *route;
    TP_TRY(tp_upload_init_for_surface(&upload, shape, picture));
    TP_TRY(tp_upload_is_point(&upload, self->curve, false, &(bool){false}));
    TP_TRY(prepare(self, &upload.tiling, shape->device == TP_DEVICE_CPU ? -1 : TP_MAX(shape->device_index, 0), stream,
                   &route));
    if (!route->context->gpu)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the GPU has no Vulkan driver, so there is no image for a kernel to write; "
                       "tp_viewer_show works without one");
    TP_TRY(tp_channel_begin_upload(&self->channel, route->context, &upload, stream));
    self->route = route;
    self->frame.slot = (uint32_t)self->channel.open.slot;
    self->frame.close = close_frame;
    tp_open_frame_begin(&self->frame, (tp_objects){.images = {self->channel.open.storage->image}, .image_count = 1}, 0);
    return TP_OK;
}

tp_status tp_viewer_begin(tp_viewer *viewer, const tp_tensor *shape, const tp_picture *picture, tp_stream stream,
                          tp_frame **frame)
{
    TP_ENTER();
    TP_REQUIRE_OUT(frame, "frame");
    tp_pane_channel *channel;
    TP_TRY(find_channel(viewer, "", &channel));
    TP_TRY(report(channel, begin(channel, shape, picture, stream)));
    *frame = channel->frame.handle;
    return TP_OK;
}
