#include "viewer/feed_source.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct feed_source {
    tp_source source;
    tp_group *group;
    tp_link link;
    atomic_bool has_packet; /* hands `packet` to the drawing thread, and back */
    tp_packet packet;
} feed_source;

static tp_status lend(tp_source *source, tp_channel_frame *frame, bool *pending)
{
    static const tp_device_route shared_memory = {{TP_ROUTE_HOST, .reason = "the feed's frames are in shared memory"}};
    feed_source *self = (feed_source *)source;
    if (!atomic_load(&self->has_packet))
        return TP_EMPTY;
    const tp_frame_info *info = &self->packet.message.frame;
    const tp_device_route *route = &shared_memory;
    if (info->device == TP_DEVICE_CUDA)
        TP_TRY(tp_devices_route_gpu(&self->group->devices, info->device_uuid, &route));
    atomic_store(&self->group->last_route, route);
    return tp_link_open(&self->link, &self->packet, route->context, frame);
}

static void discard_packet(feed_source *self)
{
    if (atomic_load(&self->has_packet) && self->packet.fd >= 0)
        close(self->packet.fd);
    atomic_store(&self->has_packet, false);
}

/* It asks for a frame after this packet's, whether or not that could be shown. */
static void keep(tp_source *source, const tp_channel_frame *kept)
{
    feed_source *self = (feed_source *)source;
    uint64_t number = self->packet.message.frame.number;
    self->link.kept = *kept;
    discard_packet(self);
    tp_link_request(&self->link, TP_MAX(number, kept->number));
}

static void destroy(tp_source *source)
{
    feed_source *self = (feed_source *)source;
    discard_packet(self);
    tp_link_finish(&self->link);
    free(self);
}

tp_status tp_feed_source_create(int socket, tp_group *group, tp_source **source)
{
    feed_source *self = tp_alloc(sizeof *self);
    if (!self) {
        close(socket);
        return TP_ERROR_MEMORY;
    }
    *self = (feed_source){{lend, keep, NULL, destroy}, group, {socket}};
    tp_link_request(&self->link, 0);
    *source = &self->source;
    return TP_OK;
}

bool tp_feed_source_deliver(tp_source *source, tp_packet *packet)
{
    feed_source *self = (feed_source *)source;
    if (atomic_load(&self->has_packet))
        return false;
    self->packet = *packet;
    packet->fd = -1;
    atomic_store(&self->has_packet, true);
    return true;
}
