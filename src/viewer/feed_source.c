#include "viewer/feed_source.h"

#include <stdlib.h>
#include <string.h>

enum {
    RETRY_MS = 500, /* after a request was denied */
    CATCH_UP_MS = 1000,
};

typedef struct feed_source {
    tp_source source;
    tp_group *group;

    /* The drawing thread's. */
    tp_subscription subscription;
    uint64_t answered; /* the number of the last frame that came, even if it could not be shown */
    bool has_asked, denied;
    uint64_t catching_up_until; /* a capture waits for the job to say that there is no newer frame */

    /* Guards what follows, which the watching thread writes. */
    pthread_mutex_t mutex;
    bool has_answer, current, disconnected;
    tp_packet answer;
    uint64_t answered_at;
    uint64_t freed[TP_MAX_DEPTH]; /* memory ids, by slot */
    tp_shader_text *shader;
} feed_source;

static void request(feed_source *self, uint32_t delay_ms)
{
    pthread_mutex_lock(&self->mutex);
    self->current = false;
    pthread_mutex_unlock(&self->mutex);
    tp_subscription_request(&self->subscription, self->answered, delay_ms);
}

static void request_first(feed_source *self)
{
    self->has_asked = true;
    self->catching_up_until = tp_deadline(CATCH_UP_MS);
    request(self, 0);
}

static tp_status handle_denial(feed_source *self, const tp_message *denial)
{
    /* A device that paints from a copy gives the frame back, and that may be all the room that the job needs. */
    const tp_storage *kept = self->subscription.kept.storage;
    if (denial->target.short_of_memory && kept && kept->image &&
        kept->context->gpu == atomic_load(&self->group->devices.painter)->gpu)
        tp_devices_drop_painter(&self->group->devices, "it is short of memory");
    return tp_fail(TP_ERROR_MEMORY, "%s", denial->text);
}

static tp_status take(feed_source *self, tp_packet *packet, tp_channel_frame *frame, tp_series *curve)
{
    static const tp_device_route shared_memory = {{TP_ROUTE_HOST, .reason = "the feed's frames are in shared memory"}};
    const tp_device_route *route = &shared_memory;
    if (packet->message.picture.device == TP_DEVICE_CUDA)
        TP_TRY(tp_devices_route_gpu(&self->group->devices, packet->message.memory.device_uuid, &route));
    tp_group_note_route(self->group, route, packet->message.tiling.kind);
    bool is_curve = packet->message.tiling.kind == TP_FRAME_CURVE;
    TP_TRY(tp_subscription_take(&self->subscription, packet, route->context, frame));
    if (!is_curve)
        return TP_OK;
    tp_status status = tp_subscription_add_points(&self->subscription, frame, curve);
    frame->storage = NULL;
    return status;
}

static tp_status lend(tp_source *source, tp_channel_frame *frame, tp_series *curve, bool *pending)
{
    feed_source *self = (feed_source *)source;
    tp_packet packet;
    pthread_mutex_lock(&self->mutex);
    bool has_answer = self->has_answer, settled = self->current || self->disconnected;
    bool predates_capture = self->answered_at < atomic_load(&self->group->captured_at);
    if (has_answer) {
        packet = self->answer;
        tp_shader_text_assign(&self->subscription.shader, self->shader);
    }
    self->has_answer = false;
    pthread_mutex_unlock(&self->mutex);
    /* A denial may have come before the first request, and `keep` then sends that. */
    if (!has_answer && !self->has_asked) {
        request_first(self);
        settled = false;
    }
    self->has_asked = true;
    if (!has_answer) {
        *pending = !settled && tp_now() < self->catching_up_until;
        return TP_EMPTY;
    }
    self->catching_up_until = 0;
    if ((self->denied = packet.message.kind == TP_DENIED))
        return handle_denial(self, &packet.message);

    tp_status status = take(self, &packet, frame, curve);
    tp_close_if_open(packet.fd);
    if (status == TP_EMPTY)
        request(self, 0);
    else
        self->answered = packet.message.picture.number;
    if ((*pending = status == TP_EMPTY || predates_capture))
        self->catching_up_until = tp_deadline(CATCH_UP_MS);
    return status;
}

static void keep(tp_source *source, const tp_channel_frame *kept)
{
    feed_source *self = (feed_source *)source;
    self->subscription.kept = *kept;
    request(self, self->denied ? RETRY_MS : self->catching_up_until ? 0 : self->group->request_delay_ms);
}

/* Drops the imports and the fd of memory that the job has freed or taken back, since they would keep it alive. */
static void trim(tp_source *source)
{
    feed_source *self = (feed_source *)source;
    uint64_t freed[TP_MAX_DEPTH];
    pthread_mutex_lock(&self->mutex);
    memcpy(freed, self->freed, sizeof freed);
    bool finished = self->disconnected && !self->has_answer;
    if (self->has_answer && !tp_subscription_is_offered(&self->subscription, &self->answer.message)) {
        tp_close_if_open(self->answer.fd);
        self->answer.fd = -1;
    }
    pthread_mutex_unlock(&self->mutex);
    for (uint32_t slot = 0; slot < TP_MAX_DEPTH; slot++)
        tp_subscription_forget(&self->subscription, slot, freed[slot]);
    if (finished)
        tp_subscription_leave(&self->subscription);
}

static void destroy(tp_source *source)
{
    feed_source *self = (feed_source *)source;
    if (self->has_answer)
        tp_close_if_open(self->answer.fd);
    tp_subscription_finish(&self->subscription);
    tp_shader_text_assign(&self->shader, NULL);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

tp_status tp_feed_source_create(tp_link *link, uint64_t feed, tp_group *group, bool eager, tp_source **source)
{
    TP_NEW(feed_source, self);
    *self = (feed_source){{lend, keep, trim, destroy}, group};
    pthread_mutex_init(&self->mutex, NULL);
    TP_TRY_OR(tp_subscription_init(&self->subscription, link, feed), destroy(&self->source));
    if (eager)
        request_first(self);
    else
        request(self, TP_NO_FRAME_WANTED);
    *source = &self->source;
    return TP_OK;
}

bool tp_feed_source_deliver(tp_source *source, const tp_packet *packet)
{
    feed_source *self = (feed_source *)source;
    const tp_message *message = &packet->message;
    bool is_answer = message->kind == TP_FRAME || message->kind == TP_DENIED;
    pthread_mutex_lock(&self->mutex);
    self->current |= message->kind == TP_CURRENT;
    if (message->kind == TP_SHADER &&
        tp_shader_text_receive(&self->shader, message->memory.id, message->shader, message->shader_bytes) != TP_OK)
        tp_warn_once("", "a feed's shader was passed over", tp_last_error());
    if (message->kind == TP_FREED)
        self->freed[message->memory.slot] = message->memory.id;
    if (message->kind == TP_FRAME) /* the memory may have come back from the job's spares */
        self->freed[message->memory.slot] = 0;
    if (is_answer) {
        if (self->has_answer) /* a job that ends sends its last frame unasked */
            tp_close_if_open(self->answer.fd);
        self->answer = *packet;
        self->answered_at = tp_now();
        self->has_answer = true;
    }
    pthread_mutex_unlock(&self->mutex);
    return is_answer;
}

void tp_feed_source_disconnect(tp_source *source)
{
    feed_source *self = (feed_source *)source;
    pthread_mutex_lock(&self->mutex);
    self->disconnected = true;
    pthread_mutex_unlock(&self->mutex);
}
