#include "feed/watch/subscription.h"

#include <string.h>

void tp_subscription_init_at(tp_subscription *self, tp_link *link, tp_wire_target target)
{
    *self = (tp_subscription){link, {target.feed, target.lane}};
    link->references++;
    link->lanes[target.lane] = true;
}

tp_status tp_subscription_init(tp_subscription *self, tp_link *link, uint64_t feed)
{
    *self = (tp_subscription){0};
    /* Only the receiving thread takes lanes, so the first free one stays free. */
    uint32_t lane = 0;
    while (lane < TP_MAX_LANES && link->lanes[lane])
        lane++;
    if (lane == TP_MAX_LANES)
        return tp_fail(TP_ERROR_LIMIT, "a watcher has at most %d feeds of one job", TP_MAX_LANES);
    tp_subscription_init_at(self, link, (tp_wire_target){feed, lane});
    return TP_OK;
}

void tp_subscription_forget(tp_subscription *self, uint32_t slot, uint64_t memory_id)
{
    if (self->imports[slot].memory_id != memory_id || self->imports[slot].storage == self->kept.storage)
        return;
    tp_storage_destroy(self->imports[slot].storage);
    self->imports[slot].storage = NULL;
    self->imports[slot].memory_id = 0;
}

void tp_subscription_leave(tp_subscription *self)
{
    for (uint32_t slot = 0; slot < TP_MAX_DEPTH; slot++)
        tp_subscription_forget(self, slot, self->imports[slot].memory_id);
    if (!self->link)
        return;
    tp_link_send(self->link, &(tp_message){TP_LEAVE, .target = self->target});
    self->link->lanes[self->target.lane] = false;
    tp_link_release(self->link);
    self->link = NULL;
}

void tp_subscription_finish(tp_subscription *self)
{
    self->kept = (tp_channel_frame){0};
    tp_shader_text_assign(&self->shader, NULL);
    tp_subscription_leave(self);
}

void tp_subscription_request(tp_subscription *self, uint64_t after, uint32_t delay_ms)
{
    int kept_slot = self->kept.storage ? (int)self->kept.slot : TP_NO_SLOT;
    tp_message message = {TP_REQUEST, .target = self->target,
                          .request = {after, .kept_slot = kept_slot, .delay_ms = delay_ms, .points = self->points}};
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        message.request.memory_ids[slot] = self->imports[slot].storage ? self->imports[slot].memory_id : 0;
    if (self->link)
        tp_link_send(self->link, &message);
}

static _Atomic uint64_t *offer_of(const tp_subscription *self)
{
    return (_Atomic uint64_t *)self->link->offers.data + self->target.lane;
}

bool tp_subscription_is_offered(const tp_subscription *self, const tp_message *frame)
{
    return self->link && *offer_of(self) == frame->picture.number;
}

bool tp_subscription_is_receiving(const tp_subscription *self)
{
    return self->link && self->link->remote && *offer_of(self);
}

bool tp_context_can_import(const tp_context *context, const tp_message *frame)
{
    const tp_gpu *gpu = context->gpu;
    return frame->picture.device == TP_DEVICE_CPU ||
           (!gpu->lacks_for_cuda && memcmp(gpu->physical.uuid, frame->memory.device_uuid, VK_UUID_SIZE) == 0 &&
            memcmp(gpu->physical.driver_uuid, frame->memory.driver_uuid, VK_UUID_SIZE) == 0);
}

static tp_status claim(tp_subscription *self, const tp_message *frame, const tp_context *context)
{
    uint64_t number = frame->picture.number;
    if (number <= self->last || (self->kept.storage && frame->memory.slot == self->kept.slot))
        return tp_malformed("its frame is not a new one");
    if (!self->link || !atomic_compare_exchange_strong(offer_of(self), &number, 0))
        return TP_EMPTY;
    self->last = number;
    if (context && !tp_context_can_import(context, frame))
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "the job's GPU has another Vulkan driver than the one that this process finds");
    return TP_OK;
}

static tp_status import(const tp_message *frame, int fd, tp_context *context, tp_storage **storage)
{
    const tp_wire_memory *memory = &frame->memory;
    if (!context)
        return tp_storage_import_shared(fd, memory->offset, memory->bytes, storage);
    return tp_storage_import(context, &frame->tiling, (tp_size){memory->width, memory->height}, memory->linear,
                             (tp_foreign_memory){fd, memory->bytes, memory->type}, storage);
}

tp_status tp_subscription_take(tp_subscription *self, tp_packet *packet, tp_context *context, tp_channel_frame *frame)
{
    const tp_message *message = &packet->message;
    uint32_t slot = message->memory.slot;
    int fd = packet->fd;
    packet->fd = -1;
    context = message->picture.device == TP_DEVICE_CUDA ? context : NULL;
    TP_TRY_OR(claim(self, message, context), tp_close_if_open(fd));
    tp_storage **storage = &self->imports[slot].storage;
    if (fd >= 0) {
        tp_storage_destroy(*storage);
        self->imports[slot].memory_id = message->memory.id;
        TP_TRY(import(message, fd, context, storage));
    }
    if (self->imports[slot].memory_id == message->memory.id && tp_storage_holds(*storage, context, &message->tiling)) {
        tp_storage_lay_out(*storage, &message->tiling);
        tp_shader_text_assign(&(*storage)->shader, message->tiling.shaded ? self->shader : NULL);
        *frame = (tp_channel_frame){*storage, message->picture.number, slot, message->tiling};
        return TP_OK;
    }
    /* The import may have been dropped since the request, or be in a context that the watcher has left. Then the same
     * frame is asked for again, with its fd. */
    bool lost = fd < 0 && (!*storage || (*storage)->context != context);
    tp_subscription_forget(self, slot, self->imports[slot].memory_id);
    self->last -= lost;
    return lost ? TP_EMPTY : tp_malformed("its frame is not in the memory that it names");
}

tp_status tp_subscription_add_points(tp_subscription *self, const tp_channel_frame *frame, tp_series *series)
{
    TP_TRY(tp_series_add_frame(series, &frame->tiling, frame->storage->imported->texels));
    self->points = frame->number;
    return TP_OK;
}
