/* Answering a watcher's requests with frames, and adding the frames that lending takes. */
#include "feed/job/budget.h"
#include "feed/job/peer.h"
#include "feed/job/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    GROW_MS = 25,      /* between frames that are added for a job that runs far ahead, and between tries */
    SHORTAGE_MS = 400, /* how long there must have been no room before the watcher is told */
    MAX_SPLITS = 32,   /* after which the steps of a graph's frames are taken to differ for good */
    MAX_POLL_MS = 8,   /* for a frame whose kernel has yet to finish */
    INPUT_POLL_NS = 100000,
    INPUT_MS = 1000,
};

static void take_back(tp_publisher *publisher, tp_subscriber *self)
{
    tp_gate_withdraw(&publisher->gate, &self->claim, self->request.kept_slot);
}

/* Makes a denial the answer. */
static void deny(tp_publisher *publisher, tp_subscriber *self, const char *what, const char *cause, uint32_t flags)
{
    take_back(publisher, self);
    snprintf(self->denial, sizeof self->denial, "%s: %.400s", what, cause);
    self->denial_flags = flags;
    self->claim.status = TP_ERROR_STATE;
    self->state = TP_LANE_ANSWERING;
}

/* Finding frames ------------------------------------------------------------------------------------------------- */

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
        publisher->short_until = tp_deadline(SHORTAGE_MS);
    }
    return status == TP_OK;
}

static bool has_no_room(const tp_subscriber *self)
{
    return self->claim.status == TP_FULL && self->feed->short_since &&
           !tp_is_within(self->feed->short_since, SHORTAGE_MS);
}

/* Makes the claim's outcome the answer. */
static void conclude(tp_publisher *publisher, tp_subscriber *self)
{
    self->state = TP_LANE_ANSWERING;
    if (self->claim.status < TP_OK)
        deny(publisher, self, "the job's GPU has failed", tp_last_error(), 0);
    else if (self->claim.status == TP_FULL)
        deny(publisher, self, "no room for another frame", self->feed->shortage, TP_TARGET_NO_MEMORY);
}

/* A lane that is alone gets the newest frame that has finished. Returns whether to look again soon. */
static bool try_alone(tp_publisher *publisher, tp_subscriber *self)
{
    tp_claim *claim = &self->claim;
    bool pending;
    claim->status = tp_channel_lend(claim->channel, claim->reader, self->request.after, &claim->frame, &pending);
    if (claim->status > TP_OK && pending && grow(publisher, self->feed, claim->status == TP_FULL))
        claim->status = tp_channel_lend(claim->channel, claim->reader, self->request.after, &claim->frame, &pending);
    if (claim->status > TP_OK && !has_no_room(self))
        return pending;
    conclude(publisher, self);
    return false;
}

/* The lanes of a round get the newest frames of one moment, which may have yet to finish. Returns as try_alone does. */
static bool try_jointly(tp_publisher *publisher, tp_subscriber *const *lanes, uint32_t count)
{
    tp_claim *claims[TP_MAX_LANES] = {0};
    bool is_claimed = true, has_graphs = false;
    for (uint32_t i = 0; i < count; i++) {
        claims[i] = &lanes[i]->claim;
        is_claimed &= lanes[i]->state == TP_LANE_CLAIMING;
        has_graphs |= lanes[i]->feed->channel.has_graphs;
    }
    for (uint32_t i = 0; i < count && !is_claimed; i++) {
        take_back(publisher, lanes[i]);
        claims[i]->after = lanes[i]->request.after;
        lanes[i]->state = TP_LANE_ASKING;
    }
    if (!is_claimed && !tp_gate_claim(&publisher->gate, claims, count))
        return has_graphs; /* whose replays wake nobody */
    for (uint32_t i = 0; i < count; i++)
        lanes[i]->state = TP_LANE_CLAIMING;
    if (!tp_gate_is_settled(&publisher->gate, claims[0]))
        return false; /* the bundle's end wakes the server */

    bool finished = tp_claims_have_finished(claims, count), fails = false;
    for (uint32_t i = 0; i < count; i++)
        fails |= claims[i]->status == TP_FULL && (grow(publisher, lanes[i]->feed, true) || !has_no_room(lanes[i]));
    if (!fails && !finished)
        return true;
    fails = fails || (tp_claims_split_a_replay(claims, count) && ++lanes[0]->splits < MAX_SPLITS);
    for (uint32_t i = 0; i < count; i++)
        if (fails) {
            take_back(publisher, lanes[i]);
            lanes[i]->state = TP_LANE_ASKING;
        } else {
            conclude(publisher, lanes[i]);
        }
    return fails;
}

void tp_lending_try_round(tp_publisher *publisher, tp_subscriber *self, uint64_t *wake_at)
{
    tp_subscriber *lanes[TP_MAX_LANES] = {self};
    uint32_t count = 1;
    for (uint32_t lane = 0; lane < TP_MAX_LANES && self->is_joint; lane++) {
        tp_subscriber *each = self->peer->lanes[lane];
        if (each && each != self && each->target.round == self->target.round &&
            (each->state == TP_LANE_ASKING || each->state == TP_LANE_CLAIMING)) {
            each->tried_in_pass = publisher->passes;
            lanes[count++] = each;
        }
    }
    if (!(self->is_joint ? try_jointly(publisher, lanes, count) : try_alone(publisher, self)))
        return;
    /* The pauses grow from when a frame was first found on its way. They start shorter while a user waits for it. */
    uint64_t now = tp_now(), least = tp_is_within(publisher->input_at, INPUT_MS) ? INPUT_POLL_NS : TP_NS_PER_MS;
    self->pending_since = self->pending_since ? self->pending_since : now;
    *wake_at = TP_MIN(*wake_at, now + TP_MIN(least + (now - self->pending_since) / 4, MAX_POLL_MS * TP_NS_PER_MS));
}

bool tp_lending_try_last_round(tp_publisher *publisher, tp_subscriber *self, bool is_overdue)
{
    tp_claim *claim = &self->claim;
    bool pending;
    if (!self->offered) /* which the watcher may be reading */
        take_back(publisher, self);
    self->state = TP_LANE_IDLE;
    claim->status = tp_channel_lend(claim->channel, claim->reader, self->had, &claim->frame, &pending);
    if (claim->status == TP_FULL)
        grow(publisher, self->feed, true);
    if (pending && claim->status >= TP_OK && !is_overdue)
        return false;
    self->target.round = TP_LAST_ROUND;
    conclude(publisher, self);
    return true;
}

void tp_lending_revoke_stale(tp_publisher *publisher, tp_subscriber *self)
{
    if (self->target.round == TP_LAST_ROUND)
        return;
    bool is_unsent =
        self->state == TP_LANE_CLAIMING || (self->state == TP_LANE_ANSWERING && self->claim.status == TP_OK);
    if (is_unsent && self->peer->is_full && !tp_is_within(self->peer->active_at, TP_STOPPED_MS))
        deny(publisher, self, "the job took its frame back", "the watcher had stopped", TP_TARGET_ASK_AGAIN);
    uint64_t offered = self->offered;
    if (offered && self->request.kept_slot != TP_NO_SLOT && !tp_is_within(self->offered_at, TP_STOPPED_MS) &&
        tp_channel_newest(&self->feed->channel, NULL, NULL) > offered &&
        atomic_compare_exchange_strong(self->offer, &offered, 0))
        take_back(publisher, self);
}

/* Sending them --------------------------------------------------------------------------------------------------- */

tp_status tp_lending_send_shader(tp_subscriber *self, tp_shader_text *shader)
{
    tp_shader_text_refresh(shader);
    uint64_t hash = tp_shader_text_hash(shader);
    if (!shader || (shader == self->shader && hash == self->shader_hash))
        return TP_OK;
    char *text = tp_shader_text_copy(shader);
    if (!text)
        return TP_ERROR_MEMORY;
    tp_shader_text_assign(&self->shader, shader);
    self->shader_hash = hash;
    tp_message message = tp_subscriber_address(self, (tp_message){TP_SHADER, .memory.id = tp_shader_text_id(shader),
                                                                  .data = text, .data_bytes = strlen(text)});
    tp_status status = tp_connection_send(&self->peer->connection, &message);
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

/* A forked child that inherited an image's fd would keep the frame's memory, so no fork comes while that is open. */
static tp_status send_with_fd(tp_publisher *publisher, tp_connection *connection, const tp_message *message,
                              const tp_storage *storage)
{
    if (!storage->image)
        return tp_connection_try_send(connection, message, publisher->arena.fd);
    tp_memory_export export;
    pthread_mutex_lock(&publisher->fd_mutex);
    tp_status status = tp_memory_export_init(storage->context, &storage->image->vk.memory, &export);
    if (status == TP_OK)
        status = tp_connection_try_send(connection, message, export.fd);
    tp_close_if_open(export.fd);
    pthread_mutex_unlock(&publisher->fd_mutex);
    return status;
}

/* An error is the frame's, and leaves the connection as it was. */
static tp_status send_frame(tp_publisher *publisher, tp_subscriber *self)
{
    tp_channel_frame *frame = &self->claim.frame;
    tp_connection *connection = &self->peer->connection;
    TP_TRY(tp_lending_send_shader(self, frame->storage->shader));
    if (tp_storage_is_plain(frame->storage))
        TP_TRY(copy_to_host(publisher, self->feed, frame));
    const tp_storage *storage = frame->storage;
    tp_message message = tp_subscriber_address(
        self, (tp_message){TP_FRAME, .picture = tp_wire_picture_of(frame->number, &frame->tiling, storage->image),
                           .memory = describe_memory(frame)});
    if (self->feed->failing && self->feed->failed_after == frame->number)
        tp_publisher_add_problem(publisher, self->feed, &message);
    /* The last round is never taken back, and cannot be asked for again if the watcher has dropped an import. */
    bool is_last = self->target.round == TP_LAST_ROUND;
    if (!is_last)
        *self->offer = frame->number;
    TP_TRY(is_last || self->request.memory_ids[frame->slot] != storage->id
               ? send_with_fd(publisher, connection, &message, storage)
               : tp_connection_try_send(connection, &message, -1));
    self->request.memory_ids[frame->slot] = storage->id;
    self->offered = frame->number;
    self->offered_at = tp_now();
    self->drops_told = self->feed->short_since = 0;
    return TP_OK;
}

tp_status tp_lending_send_answer(tp_publisher *publisher, tp_subscriber *self)
{
    tp_status status = self->claim.status == TP_OK ? send_frame(publisher, self) : TP_OK;
    if (status < TP_OK)
        deny(publisher, self, "the job cannot share its frame", tp_last_error(),
             status == TP_ERROR_MEMORY ? TP_TARGET_NO_MEMORY : 0);
    if (self->claim.status != TP_OK) {
        tp_message message = tp_subscriber_address(self, (tp_message){TP_UNCHANGED});
        if (self->claim.status < TP_OK) {
            message.kind = TP_DENIED;
            message.target.flags = self->denial_flags;
            memcpy(message.text, self->denial, sizeof message.text);
        }
        status = tp_connection_try_send(&self->peer->connection, &message, -1);
    }
    if (status == TP_OK)
        self->state = TP_LANE_IDLE;
    return status;
}
