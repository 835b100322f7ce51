/* A watcher's subscription to a feed: its requests, and all that it is sent besides frames. */
#include "feed/job/peer.h"
#include "feed/job/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAMES = 4,    /* of a feed, and one more for each stopped watcher */
    FREEING_MS = 5000, /* after the last watcher has left, its frames may still be taking memory */
    DROP_NOTICE_MS = 250,
    POINT_POLL_MS = 4, /* for a point that is still on its stream */
};

_Static_assert(TP_MAX_WATCHERS == TP_MAX_READERS, "each watcher is a reader of the channel");
_Static_assert(TP_WIRE_SLOTS == TP_MAX_DEPTH, "a message can name each slot of the channel");

static bool holds_frame(const tp_subscriber *self)
{
    return self->offered || self->request.kept_slot != TP_NO_SLOT;
}

/* Sets what the job's thread and tp_publisher_trim read. Returns the number of the feed's newest frame. */
static uint64_t update_feed(tp_published_feed *feed)
{
    uint64_t now = tp_now(), newest = tp_channel_newest(&feed->channel, NULL, NULL);
    uint32_t watchers = 0, stopped = 0;
    bool wanted = false, in_sight = false, owes_last = false;
    for (int reader = 0; reader < TP_MAX_WATCHERS; reader++) {
        const tp_subscriber *each = feed->subscribers[reader];
        if (!each)
            continue;
        watchers++;
        stopped += holds_frame(each) && now >= each->offered_at + (uint64_t)TP_STOPPED_MS * TP_NS_PER_MS;
        wanted |=
            feed->curve || (each->state == TP_LANE_ASKING && now >= each->wanted_at && each->request.after >= newest);
        in_sight |= !(each->target.flags & TP_TARGET_BACKGROUND);
        owes_last |= each->target.flags & TP_TARGET_WANTS_LAST && each->target.round != TP_LAST_ROUND;
    }
    /* Watchers share frames where they can. Those of a bundle cannot, since each must have the newest. */
    feed->max_frames = watchers ? TP_MAX(MAX_FRAMES, feed->bundle ? TP_CHANNEL_MIN_DEPTH + watchers : 0) + stopped : 1;
    feed->in_sight = in_sight;
    feed->owes_last = owes_last;
    feed->wanted = wanted;
    return newest;
}

void tp_subscriber_leave(tp_publisher *publisher, tp_subscriber *self)
{
    if (!self)
        return;
    tp_published_feed *feed = self->feed;
    tp_gate_withdraw(&publisher->gate, &self->claim, TP_NO_SLOT);
    tp_channel_remove_reader(&feed->channel, self->claim.reader);
    feed->subscribers[self->claim.reader] = self->peer->lanes[self->target.lane] = NULL;
    feed->short_since = 0;
    update_feed(feed);
    tp_publisher_release_feed(publisher, feed);
    publisher->needs_trim = true;
    if (!--publisher->subscriber_count)
        publisher->watched_until = tp_deadline(FREEING_MS);
    tp_shader_text_assign(&self->shader, NULL);
    free(self);
}

/* Leaves the lane free, and tells the watcher why, if the feed has gone or is full. */
static tp_status subscribe(tp_publisher *publisher, tp_peer *peer, const tp_message *request)
{
    tp_wire_target target = request->target;
    TP_NEW(tp_subscriber, self);
    tp_published_feed *feed = tp_publisher_retain_feed(publisher, target.feed);
    bool found = feed && feed->id == target.feed;
    int reader = found ? tp_channel_add_reader(&feed->channel) : -1;
    if (reader < 0) {
        free(self);
        if (feed)
            tp_publisher_release_feed(publisher, feed);
        if (found && request->request.delay_ms == TP_NO_FRAME_WANTED)
            return TP_OK;
        target.flags = 0;
        tp_message reply = {found ? TP_DENIED : TP_ENDED, .target = target,
                            .text = "the feed has seven watchers already"};
        tp_status status = tp_connection_send(&peer->connection, &reply);
        return TP_MIN(status, TP_OK);
    }
    *self = (tp_subscriber){peer, feed, .claim = {&feed->channel, reader}, .points_sent = request->request.points,
                            .offer = (_Atomic uint64_t *)peer->offers.data + target.lane};
    *self->offer = 0;
    feed->subscribers[reader] = peer->lanes[target.lane] = self;
    publisher->subscriber_count++;
    publisher->watched_until = UINT64_MAX;
    return TP_OK;
}

static void take_request(tp_publisher *publisher, tp_subscriber *self, const tp_message *message)
{
    tp_published_feed *feed = self->feed;
    tp_gate_withdraw(&publisher->gate, &self->claim, message->request.kept_slot);
    self->target = message->target;
    self->request = message->request;
    if (self->request.after == TP_AFTER_NEWEST)
        self->request.after = tp_channel_newest(&feed->channel, NULL, NULL);
    else
        self->had = self->request.after;
    self->is_joint = self->target.flags & TP_TARGET_MORE || self->peer->is_gathering;
    self->state = self->request.delay_ms == TP_NO_FRAME_WANTED ? TP_LANE_IDLE
                  : self->target.flags & TP_TARGET_MORE        ? TP_LANE_GATHERING
                                                               : TP_LANE_ASKING;
    self->wanted_at = tp_deadline(self->request.delay_ms);
    self->points_asked = feed->curve ? tp_curve_measure(feed->curve).added : 0;
    self->offered = self->pending_since = self->push_at = self->splits = 0;
    self->told_current = false;
}

/* The last request of a round starts it, whatever has become of that request's own feed. */
static void start_round(tp_peer *peer, uint64_t round)
{
    peer->is_gathering = false;
    for (uint32_t lane = 0; lane < TP_MAX_LANES; lane++) {
        tp_subscriber *each = peer->lanes[lane];
        if (each && each->state == TP_LANE_GATHERING && each->target.round == round)
            each->state = TP_LANE_ASKING;
        peer->is_gathering |= each && each->state == TP_LANE_GATHERING;
    }
}

tp_status tp_peer_handle(tp_publisher *publisher, tp_peer *peer, const tp_message *message)
{
    tp_subscriber **lane = &peer->lanes[message->target.lane];
    if (*lane && (*lane)->feed->id != message->target.feed)
        return tp_malformed("its lane is in use for another feed");
    if (message->kind == TP_LEAVE) {
        tp_subscriber_leave(publisher, *lane);
        return TP_OK;
    }
    if (!*lane)
        TP_TRY(subscribe(publisher, peer, message));
    if (*lane && (*lane)->state != TP_LANE_ENDED && (*lane)->target.round != TP_LAST_ROUND)
        take_request(publisher, *lane, message);
    if (message->target.flags & TP_TARGET_MORE)
        peer->is_gathering = true;
    else if (peer->is_gathering)
        start_round(peer, message->target.round);
    return TP_OK;
}

static tp_status tell(tp_subscriber *self, tp_message message)
{
    message = tp_subscriber_address(self, message);
    return tp_connection_send(&self->peer->connection, &message);
}

/* Sends the points that the watcher lacks, at each tick and after each request. *complete says whether the watcher then
 * has those that it asked for, or at the feed's end all of them. */
static tp_status push_points(tp_publisher *publisher, tp_subscriber *self, bool ends, bool *complete)
{
    tp_curve *curve = self->feed->curve;
    *complete = !curve || (!ends && self->points_sent >= self->points_asked);
    if (!curve || (*complete && tp_now() < self->push_at))
        return TP_OK;
    tp_curve_state state = tp_curve_measure(curve);
    *self->offer = TP_OFFER_POINTS | (ends ? state.added : state.arrived);
    while (!self->peer->is_full && self->points_sent < state.arrived) {
        tp_sample samples[TP_SAMPLES_IN_A_MESSAGE];
        size_t count = tp_curve_read(curve, self->points_sent, state.arrived, samples, TP_COUNT(samples));
        self->points_sent = count ? (uint64_t)samples[count - 1].number + 1 : state.arrived;
        TP_TRY(tell(self, tp_message_of_points(samples, count, state.arrived)));
    }
    self->push_at = self->points_sent < state.arrived ? 0 : publisher->tick_at;
    *complete = self->points_sent >= (ends ? state.added : self->points_asked);
    return TP_OK;
}

/* Tells the watcher which of its imports the job has freed, since an import keeps the memory alive. */
static tp_status tell_freed(tp_subscriber *self)
{
    uint64_t ids[TP_MAX_DEPTH], *imported = self->request.memory_ids;
    tp_channel_storage_ids(&self->feed->channel, ids);
    for (uint32_t slot = 0; slot < TP_MAX_DEPTH; slot++) {
        if (!imported[slot] || imported[slot] == ids[slot])
            continue;
        tp_wire_memory freed = {imported[slot], .slot = slot};
        imported[slot] = 0;
        TP_TRY(tell(self, (tp_message){TP_FREED, .memory = freed}));
    }
    return TP_OK;
}

/* Tells a watcher that has the newest frame why a later one was dropped, or that the feed has given its frame up. */
static tp_status tell_dropped(tp_publisher *publisher, tp_subscriber *self, uint64_t newest)
{
    tp_published_feed *feed = self->feed;
    uint64_t given_up = newest ? 0 : feed->given_up;
    uint32_t loss = !given_up ? 0
                              : (TP_MAX(self->had, self->offered) < given_up ? TP_TARGET_NO_MEMORY : 0) |
                                    (holds_frame(self) ? TP_TARGET_RECALL : 0);
    bool has_drop = feed->failing && feed->failed_after == newest && self->drops_told != feed->dropped &&
                    (self->target.round == TP_LAST_ROUND || tp_now() >= self->next_drop_at);
    bool has_loss = loss & ~self->loss_told;
    self->loss_told = loss;
    if (!has_drop && !has_loss)
        return TP_OK;
    tp_message message = {TP_DROPPED, .target.flags = has_drop ? loss & TP_TARGET_NO_MEMORY : loss};
    self->drops_told = feed->dropped;
    tp_publisher_add_problem(publisher, feed, &message);
    self->next_drop_at = tp_deadline(DROP_NOTICE_MS);
    return tell(self, message);
}

/* A point or a frame that is stuck on its stream is given a second. */
static tp_status tell_ended(tp_publisher *publisher, tp_subscriber *self, bool has_all_points)
{
    self->closed_at = self->closed_at ? self->closed_at : tp_now();
    bool is_overdue = publisher->ending || !tp_is_within(self->closed_at, TP_STOPPED_MS);
    bool wants_last = self->target.flags & TP_TARGET_WANTS_LAST;
    if (!has_all_points && !is_overdue)
        return TP_OK;
    if (wants_last && self->target.round != TP_LAST_ROUND && !tp_lending_try_last_round(publisher, self, is_overdue))
        return TP_OK;
    if (wants_last && self->state == TP_LANE_ANSWERING)
        TP_TRY(tp_lending_send_answer(publisher, self));
    uint64_t newest = update_feed(self->feed);
    if (wants_last)
        TP_TRY(tell_dropped(publisher, self, newest));
    if (!self->offered)
        tp_gate_withdraw(&publisher->gate, &self->claim, self->request.kept_slot);
    self->state = TP_LANE_ENDED;
    return tell(self, (tp_message){TP_ENDED});
}

static tp_status answer(tp_publisher *publisher, tp_subscriber *self, uint64_t *wake_at)
{
    if (publisher->ending && self->target.round != TP_LAST_ROUND)
        tp_lending_try_last_round(publisher, self, true);
    bool asks = !self->feed->curve && (self->state == TP_LANE_ASKING || self->state == TP_LANE_CLAIMING);
    if (asks && tp_now() < self->wanted_at)
        *wake_at = TP_MIN(*wake_at, self->wanted_at);
    else if (asks && self->tried_in_pass != publisher->passes)
        tp_lending_try_round(publisher, self, wake_at);
    return self->state == TP_LANE_ANSWERING ? tp_lending_send_answer(publisher, self) : TP_OK;
}

tp_status tp_subscriber_serve(tp_publisher *publisher, tp_subscriber *self, uint64_t *wake_at)
{
    tp_published_feed *feed = self->feed;
    bool closed = feed->closed, has_points;
    if (self->state == TP_LANE_ENDED)
        return self->peer->is_full ? TP_OK : tell_freed(self);
    tp_lending_revoke_stale(publisher, self);
    /* This comes before the look for a frame, since a frame published before `wanted` is set wakes nobody. */
    update_feed(feed);
    TP_TRY(push_points(publisher, self, closed || publisher->ending, &has_points));
    if (self->peer->is_full)
        return TP_OK;
    if (!has_points)
        *wake_at = TP_MIN(*wake_at, tp_deadline(POINT_POLL_MS));
    TP_TRY(tell_freed(self));
    if (closed)
        return tell_ended(publisher, self, has_points);
    TP_TRY(tp_lending_send_shader(self, self->shader));
    TP_TRY(answer(publisher, self, wake_at));
    uint64_t newest = update_feed(feed);
    if (TP_MAX(self->request.after, self->offered) < newest || self->state == TP_LANE_CLAIMING)
        return TP_OK;
    TP_TRY(tell_dropped(publisher, self, newest));
    if (self->state != TP_LANE_ASKING || self->told_current || !has_points)
        return TP_OK;
    self->told_current = true;
    return tell(self, (tp_message){TP_CURRENT});
}
