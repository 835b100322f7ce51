#include "feed/job/lending.h"

#include "feed/job/budget.h"
#include "feed/job/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAMES = 4,    /* of a feed, and one more for each stopped watcher */
    STOPPED_MS = 1000, /* after which a watcher that holds a frame counts as stopped */
    GROW_MS = 25,      /* between frames that are added for a job that runs far ahead, and between tries */
    SHORTAGE_MS = 400, /* how long there must have been no room before the watcher is told */
    FREEING_MS = 5000, /* after the last watcher has left, its frames may still be taking memory */
    DROP_NOTICE_MS = 250,
    MAX_POLL_MS = 8, /* for a frame whose kernel has yet to finish */
};

_Static_assert(TP_MAX_WATCHERS == TP_MAX_READERS, "each watcher is a reader of the channel");
_Static_assert(TP_WIRE_SLOTS == TP_MAX_DEPTH, "a message can name each slot of the channel");

static uint64_t newest_number(tp_published_feed *feed)
{
    return feed->curve ? tp_curve_measure(feed->curve).added : tp_channel_newest(&feed->channel, NULL, NULL);
}

static bool is_asking(const tp_subscriber *self, uint64_t now)
{
    return self->waiting && now >= self->wanted_at;
}

static bool is_stopped(const tp_subscriber *self, uint64_t now)
{
    bool holds_frame = !self->waiting || self->request.kept_slot != TP_NO_SLOT;
    return self->offered && holds_frame && now >= self->offered_at + (uint64_t)STOPPED_MS * TP_NS_PER_MS;
}

/* Sets feed->wanted, which the job's thread reads, and feed->max_frames, which tp_publisher_trim reads. */
static void update_feed(tp_published_feed *feed)
{
    uint64_t now = tp_now(), newest = newest_number(feed);
    uint32_t watchers = 0, stopped = 0;
    bool wanted = false;
    for (int reader = 0; reader < TP_MAX_WATCHERS; reader++) {
        const tp_subscriber *subscriber = feed->subscribers[reader];
        watchers += subscriber != NULL;
        stopped += subscriber && is_stopped(subscriber, now);
        wanted |= subscriber && is_asking(subscriber, now) && subscriber->request.after >= newest;
    }
    feed->max_frames = watchers ? MAX_FRAMES + stopped : 1;
    feed->wanted = wanted;
}

void tp_subscriber_leave(tp_publisher *publisher, tp_subscriber *self)
{
    tp_published_feed *feed = self->feed;
    if (!feed)
        return;
    tp_channel_remove_reader(&feed->channel, self->reader);
    feed->subscribers[self->reader] = NULL;
    feed->short_since = 0;
    update_feed(feed);
    tp_publisher_release_feed(publisher, feed);
    publisher->needs_trim = true;
    if (!--publisher->subscriber_count)
        publisher->watched_until = tp_deadline(FREEING_MS);
    tp_shader_text_assign(&self->shader, NULL);
    tp_point_frames_free(publisher, &self->points, true);
    *self = (tp_subscriber){0};
}

/* Sets the peer's reply, and returns false, if the feed has gone or is full. */
static bool subscribe(tp_publisher *publisher, tp_peer *peer, tp_wire_target target)
{
    tp_published_feed *feed = tp_publisher_retain_feed(publisher, target.feed);
    bool found = feed && feed->id == target.feed;
    int reader = found ? tp_channel_add_reader(&feed->channel) : -1;
    if (reader < 0) {
        if (feed)
            tp_publisher_release_feed(publisher, feed);
        peer->reply = (tp_message){found ? TP_DENIED : TP_ENDED, .target = {target.feed, target.lane},
                                   .text = "the feed has seven watchers already"};
        peer->has_reply = true;
        return false;
    }
    peer->lanes[target.lane] =
        (tp_subscriber){feed, reader, .offer = (_Atomic uint64_t *)peer->offers.data + target.lane};
    publisher->subscriber_count++;
    publisher->watched_until = UINT64_MAX;
    feed->subscribers[reader] = &peer->lanes[target.lane];
    return true;
}

tp_status tp_peer_handle(tp_publisher *publisher, tp_peer *peer, const tp_message *message)
{
    tp_subscriber *self = &peer->lanes[message->target.lane];
    if (self->feed && self->feed->id != message->target.feed)
        return tp_malformed("its lane is in use for another feed");
    if (message->kind == TP_LEAVE) {
        tp_subscriber_leave(publisher, self);
        return TP_OK;
    }
    if (self->waiting)
        return tp_malformed("a watcher sends one request at a time");
    if (!self->feed && !subscribe(publisher, peer, message->target))
        return TP_OK;
    tp_channel_take_back(&self->feed->channel, self->reader, message->request.kept_slot);
    tp_point_frames_free(publisher, &self->points, false);
    self->request = message->request;
    if (self->request.after == TP_AFTER_NEWEST)
        self->request.after = newest_number(self->feed);
    self->waiting = self->request.delay_ms != TP_NO_FRAME_WANTED;
    self->wanted_at = tp_deadline(self->request.delay_ms);
    self->told_current = false;
    return TP_OK;
}

static tp_status send_to(tp_peer *peer, uint32_t lane, tp_message *message, int fd)
{
    message->target.feed = peer->lanes[lane].feed->id;
    message->target.lane = lane;
    return tp_connection_send(&peer->connection, message, fd);
}

static tp_status deny(tp_peer *peer, uint32_t lane, const char *what, const char *cause, bool short_of_memory)
{
    tp_message message = {TP_DENIED, .target.short_of_memory = short_of_memory};
    snprintf(message.text, sizeof message.text, "%s: %.400s", what, cause);
    peer->lanes[lane].waiting = false;
    return send_to(peer, lane, &message, -1);
}

/* Sends a shader, which may be NULL, unless the watcher has it as it is now. */
static tp_status tell_shader(tp_peer *peer, uint32_t lane, tp_shader_text *shader)
{
    tp_subscriber *self = &peer->lanes[lane];
    tp_shader_text_refresh(shader);
    uint64_t hash = tp_shader_text_hash(shader);
    if (!shader || (shader == self->shader && hash == self->shader_hash))
        return TP_OK;
    char *text = tp_shader_text_copy(shader);
    if (!text)
        return TP_ERROR_MEMORY;
    tp_shader_text_assign(&self->shader, shader);
    self->shader_hash = hash;
    tp_message message = {TP_SHADER, .memory.id = tp_shader_text_id(shader), .shader = text,
                          .shader_bytes = strlen(text)};
    tp_status status = send_to(peer, lane, &message, -1);
    free(text);
    return status;
}

static tp_wire_memory describe_memory(const tp_channel_frame *frame)
{
    const tp_storage *storage = frame->storage;
    tp_wire_memory memory = {storage->id, tp_storage_bytes(storage), storage->block.offset, frame->slot};
    if (storage->image) {
        const tp_physical *physical = &storage->context->gpu->physical;
        memory.width = storage->imported->extent.width;
        memory.height = storage->imported->extent.height;
        memory.linear = storage->imported->texels != NULL;
        memory.type = storage->image->vk.memory_type;
        memcpy(memory.device_uuid, physical->uuid, sizeof memory.device_uuid);
        memcpy(memory.driver_uuid, physical->driver_uuid, sizeof memory.driver_uuid);
    }
    return memory;
}

static tp_status copy_to_host(tp_publisher *publisher, tp_published_feed *feed, tp_channel_frame *frame)
{
    if (!frame->storage->host_copy)
        TP_TRY(tp_publisher_check_budget(publisher, NULL, tp_storage_bytes(frame->storage)));
    return tp_channel_copy_to_host(&feed->channel, frame);
}

static tp_status send_frame(tp_publisher *publisher, tp_peer *peer, uint32_t lane, tp_channel_frame *frame)
{
    tp_subscriber *self = &peer->lanes[lane];
    /* On failure the request stands, and is answered once the socket has room. */
    TP_TRY_OR(tell_shader(peer, lane, frame->storage->shader),
              tp_channel_take_back(&self->feed->channel, self->reader, self->request.kept_slot));
    tp_status status = tp_storage_is_plain(frame->storage) ? copy_to_host(publisher, self->feed, frame) : TP_OK;
    if (status != TP_OK) {
        tp_channel_take_back(&self->feed->channel, self->reader, self->request.kept_slot);
        return deny(peer, lane, "the frame cannot be copied to the host", tp_last_error(), status == TP_ERROR_MEMORY);
    }
    const tp_storage *storage = frame->storage;
    tp_message message = {TP_FRAME, .picture = tp_wire_picture_of(frame->number, &frame->tiling, storage->image),
                          .memory = describe_memory(frame)};
    bool is_new = self->request.memory_ids[frame->slot] != storage->id;
    self->request.memory_ids[frame->slot] = storage->id;
    self->waiting = false;
    self->offered_at = tp_now();
    *self->offer = self->offered = frame->number;
    self->feed->short_since = 0;
    if (!is_new || !storage->image)
        return send_to(peer, lane, &message, is_new ? publisher->arena.fd : -1);

    /* A forked child that inherited this fd would keep the frame's memory. */
    tp_memory_export export;
    pthread_mutex_lock(&publisher->fd_mutex);
    status = tp_memory_export_init(storage->context, &storage->image->vk.memory, &export) == TP_OK
                 ? send_to(peer, lane, &message, export.fd)
                 : deny(peer, lane, "the job cannot share its frame", tp_last_error(), false);
    tp_close_if_open(export.fd);
    pthread_mutex_unlock(&publisher->fd_mutex);
    return status;
}

/* Adds a frame, if one would help and the limits allow it. `needed` means that no frame can be lent until then. */
static bool grow(tp_publisher *publisher, tp_published_feed *feed, bool needed)
{
    uint64_t now = tp_now();
    if (now < feed->grow_at || (!needed && !tp_channel_measure(&feed->channel).starved))
        return false;
    tp_channel_shrink(&feed->channel, TP_MAX_DEPTH);
    publisher->needs_trim = true;
    tp_channel_usage usage = tp_channel_measure(&feed->channel);
    if (usage.frames >= feed->max_frames && !(usage.far_ahead && tp_latest_has_room(usage.frames, usage.frame_bytes)))
        return false;
    tp_status status = tp_publisher_check_budget(publisher, usage.context, usage.frame_bytes);
    if (status == TP_OK)
        status = tp_channel_grow(&feed->channel);
    feed->grow_at = status == TP_OK && needed ? 0 : tp_deadline(GROW_MS);
    if (status < TP_OK && needed) {
        feed->short_since = feed->short_since ? feed->short_since : now;
        snprintf(feed->shortage, sizeof feed->shortage, "%s", tp_last_error());
    }
    return status == TP_OK;
}

/* The frame that was asked for; or, if `unasked`, one after the last that was sent. */
static tp_status lend(tp_publisher *publisher, tp_subscriber *self, tp_curve *curve, bool unasked,
                      tp_channel_frame *frame, bool *pending)
{
    uint64_t after = unasked ? self->offered : self->request.after;
    return curve ? tp_point_frames_lend(publisher, &self->points, unasked, curve, self->request.points, after, frame,
                                        pending)
                 : tp_channel_lend(&self->feed->channel, self->reader, after, frame, pending);
}

static tp_status answer(tp_publisher *publisher, tp_peer *peer, uint32_t lane, uint64_t *wake_at)
{
    tp_subscriber *self = &peer->lanes[lane];
    tp_published_feed *feed = self->feed;
    tp_channel_frame frame;
    bool pending;
    tp_curve *curve = feed->curve;
    tp_status status = lend(publisher, self, curve, false, &frame, &pending);
    if (status > TP_OK && pending && !curve && grow(publisher, feed, status == TP_FULL))
        status = lend(publisher, self, curve, false, &frame, &pending);
    if (status == TP_OK)
        return send_frame(publisher, peer, lane, &frame);
    if (status < TP_OK)
        return deny(peer, lane, curve ? "no room for its points" : "the job's GPU has failed", tp_last_error(), curve);
    uint64_t now = tp_now();
    if (status == TP_FULL && feed->short_since && now > feed->short_since + (uint64_t)SHORTAGE_MS * TP_NS_PER_MS)
        return deny(peer, lane, "no room for another frame", feed->shortage, true);
    if (pending)
        *wake_at =
            TP_MIN(*wake_at, now + TP_MIN(TP_NS_PER_MS + (now - self->wanted_at) / 4, MAX_POLL_MS * TP_NS_PER_MS));
    return TP_OK;
}

/* A stopped watcher may keep one frame, so one that has been offered a second loses that. */
static void revoke_stale_offer(tp_subscriber *self)
{
    uint64_t offered = self->offered;
    if (is_stopped(self, tp_now()) && self->request.kept_slot != TP_NO_SLOT && newest_number(self->feed) > offered &&
        atomic_compare_exchange_strong(self->offer, &offered, 0))
        tp_channel_take_back(&self->feed->channel, self->reader, self->request.kept_slot);
}

/* Tells the watcher which of its imports the job has freed, since an import keeps the memory alive. */
static tp_status tell_freed(tp_peer *peer, uint32_t lane)
{
    uint64_t ids[TP_MAX_DEPTH], *imported = peer->lanes[lane].request.memory_ids;
    tp_channel_storage_ids(&peer->lanes[lane].feed->channel, ids);
    for (uint32_t slot = 0; slot < TP_COUNT(peer->lanes[lane].points.slots); slot++)
        if (peer->lanes[lane].points.slots[slot])
            ids[slot] = peer->lanes[lane].points.slots[slot]->id;
    for (uint32_t slot = 0; slot < TP_MAX_DEPTH; slot++) {
        if (!imported[slot] || imported[slot] == ids[slot])
            continue;
        tp_message message = {TP_FREED, .memory = {imported[slot], .slot = slot}};
        imported[slot] = 0;
        TP_TRY(send_to(peer, lane, &message, -1));
    }
    return TP_OK;
}

/* Tells a watcher that has the newest frame that it has, and why a later one was dropped. */
static tp_status tell_current(tp_publisher *publisher, tp_peer *peer, uint32_t lane)
{
    tp_subscriber *self = &peer->lanes[lane];
    tp_published_feed *feed = self->feed;
    if (feed->failing && self->drops_told != feed->dropped && tp_now() >= self->next_drop_at) {
        tp_message message = {TP_DROPPED};
        pthread_mutex_lock(&publisher->mutex);
        memcpy(message.text, feed->problem, sizeof message.text);
        self->drops_told = feed->dropped;
        pthread_mutex_unlock(&publisher->mutex);
        self->next_drop_at = tp_deadline(DROP_NOTICE_MS);
        TP_TRY(send_to(peer, lane, &message, -1));
    }
    if (self->told_current)
        return TP_OK;
    self->told_current = true;
    return send_to(peer, lane, &(tp_message){TP_CURRENT}, -1);
}

/* A watcher that has had some of a curve's points gets the rest first. */
static tp_status tell_ended(tp_publisher *publisher, tp_peer *peer, uint32_t lane, uint64_t *wake_at)
{
    tp_subscriber *self = &peer->lanes[lane];
    if (self->feed->curve && self->offered) {
        tp_curve_state state = tp_curve_measure(self->feed->curve);
        self->closed_at = self->closed_at ? self->closed_at : tp_now();
        if (state.arrived < state.added && tp_now() < self->closed_at + (uint64_t)STOPPED_MS * TP_NS_PER_MS) {
            *wake_at = TP_MIN(*wake_at, tp_deadline(MAX_POLL_MS));
            return TP_OK;
        }
        TP_TRY(tp_subscriber_send_last(publisher, peer, lane));
    }
    self->told_ended = true;
    return send_to(peer, lane, &(tp_message){TP_ENDED}, -1);
}

tp_status tp_subscriber_serve(tp_publisher *publisher, tp_peer *peer, uint32_t lane, uint64_t *wake_at)
{
    tp_subscriber *self = &peer->lanes[lane];
    tp_published_feed *feed = self->feed;
    TP_TRY(tell_freed(peer, lane));
    if (feed->closed)
        return self->told_ended ? TP_OK : tell_ended(publisher, peer, lane, wake_at);
    revoke_stale_offer(self);
    TP_TRY(tell_shader(peer, lane, self->shader));
    /* This comes before the look for a frame, since a frame published before `wanted` is set wakes nobody. */
    update_feed(feed);
    if (is_asking(self, tp_now()))
        TP_TRY(answer(publisher, peer, lane, wake_at));
    else if (self->waiting)
        *wake_at = TP_MIN(*wake_at, self->wanted_at);
    if (!self->waiting)
        update_feed(feed);
    return self->waiting && self->request.after >= newest_number(feed) ? tell_current(publisher, peer, lane) : TP_OK;
}

tp_status tp_subscriber_send_last(tp_publisher *publisher, tp_peer *peer, uint32_t lane)
{
    tp_subscriber *self = &peer->lanes[lane];
    tp_channel_frame frame;
    bool pending;
    if (lend(publisher, self, self->feed->curve, true, &frame, &pending) != TP_OK)
        return TP_OK;
    self->request.memory_ids[frame.slot] = 0; /* the watcher may have passed over the frame that brought it */
    return send_frame(publisher, peer, lane, &frame);
}
