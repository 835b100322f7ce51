#include "feed/feed_source.h"

#include "channel/relay.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct feed_source {
    tp_source source;
    tp_feed_devices *devices;
    tp_link link;
    tp_vk_point point; /* the frames need no semaphore, but a submit expects one */

    /* For frames on a GPU that does not draw. */
    tp_context *far;
    tp_vk_point far_point;
    tp_relay *relay;
    tp_ring *ring;
    tp_source *relayed;

    atomic_bool has_packet;
    tp_packet packet;
} feed_source;

static void set_points(tp_frame *frame, tp_vk_point last)
{
    frame->sync.wait = frame->sync.signal = last;
    frame->sync.signal.value++;
}

static void close_relay(feed_source *self)
{
    tp_relay_destroy(self->relay);
    if (self->far)
        self->far->gpu->vk.vkDestroySemaphore(self->far->gpu->device, self->far_point.semaphore, NULL);
    self->relay = NULL;
    self->far = NULL;
    self->far_point = (tp_vk_point){0};
}

static tp_status find_far(tp_feed_devices *devices, const tp_frame_note *note, tp_context **context)
{
    tp_context **far = devices->far;
    while (*far && !tp_context_suits_note(*far, note))
        far++;
    if (far == &devices->far[TP_COUNT(devices->far) - 1])
        return tp_fail(TP_ERROR_LIMIT, "the feeds are on too many GPUs");
    if (!*far)
        TP_TRY(tp_context_for_note(note, far));
    *context = *far;
    return TP_OK;
}

void tp_feed_devices_finish(tp_feed_devices *devices)
{
    for (tp_context **far = devices->far; *far; far++)
        tp_context_destroy(*far);
}

static tp_status carry(feed_source *self, tp_tiling *tiling)
{
    const tp_frame_note *note = &self->packet.message.frame;
    tp_context *drawing = self->devices->drawing;
    if (self->devices->forced == TP_ROUTE_DIRECT || self->devices->forced == TP_ROUTE_HOST)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the route %s was forced, and this frame needs the relay",
                       tp_route_name(self->devices->forced));
    if (!self->relayed)
        TP_TRY(tp_ring_source_create(drawing, drawing->gpu->work->family, &self->ring, &self->relayed));
    if (!self->far || !self->relay || !tp_context_suits_note(self->far, note)) {
        close_relay(self);
        TP_TRY(find_far(self->devices, note, &self->far));
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it misses that find_far sets far */
        TP_TRY(tp_gpu_timeline_create(self->far->gpu, false, &self->far_point.semaphore));
        TP_TRY(tp_relay_create(self->far->gpu, self->ring, &self->relay));
    }
    tp_frame last = self->link.frame;
    TP_TRY(tp_link_keep(&self->link, &self->packet, self->far, self->far->gpu->transfer->family));
    bool submitted;
    set_points(&self->link.frame, self->far_point);
    tp_status status = tp_relay_copy(self->relay, &self->link.frame, &submitted);
    self->far_point.value += submitted;
    if (status == TP_OK)
        status = self->relayed->advance(self->relayed, tiling, &(bool){false});
    if (status != TP_OK) /* the pane goes on drawing it, and the new one is on another device */
        self->link.frame = last;
    return status;
}

static tp_status open_packet(feed_source *self, tp_tiling *tiling)
{
    const tp_frame_note *note = &self->packet.message.frame;
    tp_context *drawing = self->devices->drawing;
    bool cuda = note->device == TP_DEVICE_CUDA;
    if (cuda && (self->devices->forced == TP_ROUTE_RELAY || self->devices->forced == TP_ROUTE_HOST ||
                 !tp_context_suits_note(drawing, note))) {
        TP_TRY(carry(self, tiling));
        self->source.route = TP_ROUTE_RELAY;
        return TP_OK;
    }
    TP_TRY(tp_link_keep(&self->link, &self->packet, drawing, drawing->gpu->work->family));
    self->source.route = cuda ? TP_ROUTE_DIRECT : TP_ROUTE_HOST;
    *tiling = self->link.frame.tiling;
    return TP_OK;
}

/* A feed that fails is cut off, and the window goes on with the others. */
static tp_status advance(tp_source *source, tp_tiling *tiling, bool *pending)
{
    feed_source *self = (feed_source *)source;
    if (!atomic_load(&self->has_packet))
        return TP_EMPTY;
    tp_status status = open_packet(self, tiling);
    if (self->packet.fd >= 0)
        close(self->packet.fd);
    atomic_store(&self->has_packet, false);
    if (status == TP_OK) {
        tp_link_request(&self->link);
        return TP_OK;
    }
    tp_log(TP_LOG_ERROR, "a feed cannot be shown: %s", tp_last_error());
    atomic_store(&source->failed, true);
    shutdown(self->link.socket, SHUT_RDWR);
    return TP_EMPTY;
}

static tp_status open_frame(tp_source *source, tp_frame **frame)
{
    feed_source *self = (feed_source *)source;
    if (source->route == TP_ROUTE_RELAY)
        return self->relayed->open(self->relayed, frame);
    *frame = &self->link.frame;
    tp_frame_prepare_barriers(*frame, self->devices->drawing->gpu->work->family);
    set_points(*frame, self->point);
    return TP_OK;
}

static void close_frame(tp_source *source, tp_frame *frame, bool submitted)
{
    feed_source *self = (feed_source *)source;
    if (frame != &self->link.frame) {
        self->relayed->close(self->relayed, frame, submitted);
    } else if (submitted) {
        tp_frame_crossed(frame);
        self->point.value++;
    }
}

static void trim(tp_source *source)
{
    feed_source *self = (feed_source *)source;
    if (self->relayed)
        self->relayed->trim(self->relayed);
}

static void destroy(tp_source *source)
{
    feed_source *self = (feed_source *)source;
    close_relay(self);
    if (self->relayed)
        self->relayed->destroy(self->relayed);
    if (atomic_load(&self->has_packet) && self->packet.fd >= 0)
        close(self->packet.fd);
    tp_link_finish(&self->link);
    tp_gpu *gpu = self->devices->drawing->gpu;
    gpu->vk.vkDestroySemaphore(gpu->device, self->point.semaphore, NULL);
    free(self);
}

tp_status tp_feed_source_create(int socket, tp_feed_devices *devices, tp_source **source)
{
    feed_source *self = tp_alloc(sizeof *self);
    if (!self) {
        close(socket);
        return TP_ERROR_MEMORY;
    }
    self->source = (tp_source){advance, open_frame, close_frame, trim, destroy};
    self->devices = devices;
    self->link.socket = socket;
    tp_status status = tp_gpu_timeline_create(devices->drawing->gpu, false, &self->point.semaphore);
    if (status != TP_OK) {
        destroy(&self->source);
        return status;
    }
    tp_link_request(&self->link);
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
