#include "feed/pipe/lane.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 32768 }; /* of texels */

tp_status tp_pipe_lane_create(tp_link *link, const tp_message *request, tp_pipe_lane **out)
{
    TP_NEW(tp_pipe_lane, self);
    tp_subscription_init(&self->subscription, link, request->target.lane, request->target.feed);
    self->subscription.wants_last = request->target.flags & TP_TARGET_WANTS_LAST;
    self->subscription.state.points = self->subscription.points.total = request->request.points;
    *out = self;
    return TP_OK;
}

void tp_pipe_lane_destroy(tp_pipe_lane *self)
{
    if (!self)
        return;
    tp_subscription_finish(&self->subscription);
    tp_series_finish(&self->points);
    free(self->texels);
    free(self);
}

void tp_pipe_lane_request(tp_pipe_lane *self, const tp_message *request)
{
    tp_subscription *subscription = &self->subscription;
    if (self->target.round == TP_LAST_ROUND)
        return;
    self->target = request->target;
    self->target.flags = 0;
    self->in_background = request->target.flags & TP_TARGET_BACKGROUND;
    self->bytes = self->sent = 0;
    self->owes_current = self->awaits_driver = false;
    subscription->skips = request->request.after == TP_AFTER_NEWEST;
    if (!subscription->skips)
        subscription->last = request->request.after;
    tp_subscription_request(subscription, request->target, request->request.delay_ms);
}

static void send_as(tp_pipe_lane *self, tp_outlet *outlet, tp_message message)
{
    uint32_t flags = message.target.flags;
    message.target = self->target;
    message.target.flags = flags;
    tp_outlet_send(outlet, &message);
}

static tp_status reserve(tp_pipe_lane *self, size_t bytes)
{
    if (bytes > self->room || bytes < self->room / 4) {
        free(self->texels);
        self->texels = tp_alloc(bytes);
        self->room = self->texels ? bytes : 0;
    }
    return self->texels ? TP_OK : TP_ERROR_MEMORY;
}

static tp_status claim(tp_pipe_lane *self)
{
    return tp_subscriptions_claim((tp_subscription *[]){&self->subscription}, 1);
}

/* `status` is that of claiming or copying the job's answer. */
static tp_status deny_if_failed(tp_pipe_lane *self, tp_outlet *outlet, tp_status status)
{
    if (status == TP_OK || status == TP_ERROR_TIMEOUT || status == TP_ERROR_LOST)
        return status;
    tp_message denial = {TP_DENIED, .target.flags = status > TP_OK ? TP_TARGET_ASK_AGAIN : 0};
    snprintf(denial.text, sizeof denial.text, "the pipe cannot read the frame: %.440s",
             status > TP_OK ? "the job took it back" : tp_last_error());
    send_as(self, outlet, denial);
    return TP_OK;
}

static tp_status copy_frame(tp_pipe_lane *self, tp_download_device *device)
{
    tp_subscription *subscription = &self->subscription;
    TP_TRY(claim(self));
    const tp_message *frame = &subscription->claimed.packet.message;
    uint64_t before = frame->picture.number - 1, bytes = tp_tiling_bytes(&frame->tiling);
    subscription->last = before;
    tp_status status = reserve(self, bytes);
    if (status == TP_OK)
        status = tp_download_frame(device, subscription, self->texels);
    self->bytes = status == TP_OK ? bytes : 0;
    /* The watcher does not have it yet, so a job that ends must send it again. */
    tp_subscription_pass_over(subscription);
    subscription->last = before;
    subscription->skips = false;
    tp_subscription_request(subscription, (tp_wire_target){.flags = self->in_background ? TP_TARGET_BACKGROUND : 0},
                            TP_NO_FRAME_WANTED);
    return status;
}

tp_status tp_pipe_lane_retry(tp_pipe_lane *self, tp_outlet *outlet, tp_download_device **devices)
{
    tp_download_device *device;
    tp_status status = tp_download_find_device(devices, &self->subscription.answer.packet.message, &device);
    if ((self->awaits_driver = status == TP_EMPTY))
        return TP_OK;
    status = deny_if_failed(self, outlet, status == TP_OK ? copy_frame(self, device) : status);
    tp_subscription_trim(&self->subscription);
    return status;
}

/* A FRAME goes at once, so that the watcher knows of it while a driver starts. */
static tp_status forward_answer(tp_pipe_lane *self, tp_message answer, tp_outlet *outlet, tp_download_device **devices)
{
    self->target.round = answer.target.round;
    self->bytes = self->sent = 0;
    self->owes_current = self->awaits_driver = false;
    if (answer.kind != TP_FRAME) {
        tp_status status = claim(self);
        if (status == TP_OK)
            send_as(self, outlet, answer);
        return deny_if_failed(self, outlet, status);
    }
    answer.picture.device = TP_DEVICE_CPU;
    answer.memory = (tp_wire_memory){1, tp_tiling_bytes(&answer.tiling)};
    send_as(self, outlet, answer);
    return tp_pipe_lane_retry(self, outlet, devices);
}

tp_status tp_pipe_lane_receive(tp_pipe_lane *self, tp_packet *packet, tp_outlet *outlet, tp_download_device **devices)
{
    const tp_message *message = &packet->message;
    tp_status status = tp_subscription_receive(&self->subscription, packet);
    self->target.bundle = message->target.bundle;
    self->owes_current |= message->kind == TP_CURRENT && message->target.round == self->target.round;
    self->owes_ended |= message->kind == TP_ENDED;
    if (message->kind == TP_DROPPED) {
        self->owes_dropped = true;
        self->drop_flags = message->target.flags;
        memcpy(self->drop_text, message->text, sizeof self->drop_text);
    }
    if (message->kind == TP_SHADER)
        tp_outlet_send(outlet, message);
    if (status == TP_OK && tp_message_is_answer(message))
        status = forward_answer(self, *message, outlet, devices);
    tp_subscription_trim(&self->subscription);
    return TP_MIN(status, TP_OK);
}

/* With no samples, it still says how many points the job had. */
static bool send_points(tp_pipe_lane *self, tp_outlet *outlet)
{
    if (self->points_sent == self->points.count) {
        tp_series_finish(&self->points);
        self->points_sent = 0;
        (void)tp_subscription_take_points(&self->subscription, &self->points); /* after a failure they wait there */
    }
    uint64_t in_job = tp_subscription_poll(&self->subscription).points_in_job;
    size_t count = TP_MIN(self->points.count - self->points_sent, TP_SAMPLES_IN_A_MESSAGE);
    if (!count && in_job == self->points_told)
        return false;
    send_as(self, outlet,
            tp_message_of_points(count ? self->points.samples + self->points_sent : &(tp_sample){0}, count, in_job));
    self->points_sent += count;
    self->points_told = in_job;
    return true;
}

bool tp_pipe_lane_send(tp_pipe_lane *self, tp_outlet *outlet)
{
    size_t count = TP_MIN(self->bytes - self->sent, CHUNK_BYTES);
    if (send_points(self, outlet))
        return true;
    if (self->awaits_driver)
        return false;
    if (count) {
        send_as(self, outlet, (tp_message){TP_TEXELS, .data = self->texels + self->sent, .data_bytes = count});
        self->sent += count;
    } else if (self->owes_dropped) {
        tp_message notice = {TP_DROPPED, .target.flags = self->drop_flags};
        memcpy(notice.text, self->drop_text, sizeof notice.text);
        send_as(self, outlet, notice);
        self->owes_dropped = false;
    } else if (self->owes_current || self->owes_ended) {
        send_as(self, outlet, (tp_message){self->owes_ended ? TP_ENDED : TP_CURRENT});
        self->owes_current = self->owes_ended = false;
    } else {
        return false;
    }
    return true;
}
