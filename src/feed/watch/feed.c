/* Watching one feed with no window. */
#include "feed/watch/feed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An address is "SOCKET/FEED", after "REMOTE:" for another machine. *remote gets a reference. */
static tp_status parse_address(const char *address, tp_remote **remote, char name[TP_SOCKET_NAME_SIZE], uint64_t *id)
{
    char *end;
    uint64_t remote_id = strtoull(address, &end, 10);
    const char *start = remote_id && remote_id <= UINT32_MAX && *end == ':' ? end + 1 : address;
    const char *slash = strchr(start, '/');
    *id = slash && slash - start < TP_SOCKET_NAME_SIZE ? strtoull(slash + 1, &end, 10) : 0;
    if (!*id || *end)
        return tp_fail(TP_ERROR_INVALID, "\"%.64s\" is not the address of a feed", address);
    snprintf(name, TP_SOCKET_NAME_SIZE, "%.*s", (int)(slash - start), start);
    if (start != address && !(*remote = tp_remote_find((uint32_t)remote_id)))
        return tp_fail(TP_ERROR_STATE, "the feed %s is on a machine whose tp_remotes this process does not have",
                       address);
    return TP_OK;
}

static tp_status subscribe(tp_feed *feed, const char *address)
{
    char name[TP_SOCKET_NAME_SIZE];
    uint64_t id;
    tp_remote *remote = NULL;
    TP_TRY(parse_address(address, &remote, name, &id));
    tp_directories directories;
    tp_link *link;
    tp_directories_init(&directories);
    tp_status status = tp_link_create(remote, &directories, name, &link);
    if (status == TP_OK)
        status = tp_link_receive(link, tp_deadline(remote ? TP_REMOTE_ANSWER_MS : TP_ANSWER_MS), &(tp_packet){0});
    tp_remote_release(remote);
    if (status == TP_OK) {
        tp_subscription_init(&feed->subscription, link, 0, id);
        feed->subscription.wants_last = true;
        tp_subscription_request(&feed->subscription, (tp_wire_target){0}, TP_NO_FRAME_WANTED);
    }
    tp_link_release(link);
    if (status == TP_CLOSED)
        return tp_fail(TP_ERROR_STATE, "the feed %s has gone", address);
    return status > TP_OK ? tp_fail(TP_ERROR_TIMEOUT, "the feed %s does not answer; is its job stopped?", address)
                          : status;
}

tp_status tp_feed_attach(const char *address, tp_feed **out)
{
    TP_ENTER();
    TP_REQUIRE_OUT(out, "feed");
    TP_REQUIRE(address);
    TP_NEW(tp_feed, feed);
    TP_TRY_OR(subscribe(feed, address), free(feed));
    *out = feed;
    return TP_OK;
}

void tp_feed_destroy(tp_feed *feed)
{
    TP_ENTER();
    if (!feed)
        return;
    tp_snapshot_destroy(feed->read);
    free(feed->pairs);
    tp_series_finish(&feed->series);
    if (!tp_relay_finish(&feed->relay))
        return;
    tp_painter_destroy(feed->painter);
    tp_subscription_finish(&feed->subscription);
    free(feed);
}

tp_status tp_feed_skip(tp_feed *feed)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    if (feed->asked)
        return tp_fail(TP_ERROR_STATE, "a frame has been asked for already, and tp_feed_next has yet to return it");
    feed->subscription.skips = true;
    feed->skipped_points = UINT64_MAX;
    return TP_OK;
}

static tp_status keep_points(tp_feed *feed)
{
    feed->subscription.kept = (tp_channel_frame){.tiling.kind = TP_FRAME_CURVE};
    return tp_subscription_take_points(&feed->subscription, &feed->series);
}

static tp_status keep_frame(tp_feed *feed, const tp_message *frame)
{
    tp_painter *painter = feed->painter;
    if (!painter || !tp_context_can_import(painter->context, frame)) {
        tp_context *context;
        TP_TRY(tp_context_create_for_cpu(frame->picture.device == TP_DEVICE_CPU ? NULL : frame->memory.device_uuid,
                                         &context));
        tp_status status = tp_painter_create(context, &painter);
        tp_context_destroy(context);
        TP_TRY(status);
    }
    tp_status status = tp_context_check_tiling(painter->context, &frame->tiling);
    if (status == TP_OK)
        status = tp_subscription_take(&feed->subscription, painter->context, &feed->subscription.kept);
    if (status == TP_OK)
        memcpy(feed->problem, frame->text, sizeof feed->problem);
    if (painter != feed->painter)
        tp_painter_destroy(status == TP_OK ? feed->painter : painter);
    feed->painter = status == TP_OK ? painter : feed->painter;
    return status;
}

static tp_status fail_refused(const tp_message *message)
{
    return tp_fail(message->target.flags & TP_TARGET_NO_MEMORY ? TP_ERROR_MEMORY : TP_ERROR_STATE,
                   "the job refused: %s", message->text);
}

/* Takes the answer, if one has come, and gives back the frame before it. Otherwise it sees that a request stands. */
static tp_status take_answer(tp_feed *feed)
{
    tp_subscription *subscription = &feed->subscription;
    const tp_message *answer = &subscription->claimed.packet.message;
    tp_status status = tp_subscriptions_claim(&subscription, 1);
    if (status == TP_OK)
        status = answer->kind == TP_FRAME    ? keep_frame(feed, answer)
                 : answer->kind == TP_DENIED ? fail_refused(answer)
                                             : TP_FULL;
    tp_subscription_pass_over(subscription);
    if (status == TP_FULL)
        tp_subscriptions_ask(&subscription, 1, 0, 0);
    if (status <= TP_OK)
        tp_subscription_request(subscription, (tp_wire_target){0}, TP_NO_FRAME_WANTED);
    return status == TP_FULL ? TP_EMPTY : status;
}

/* Whether a curve has new points, and lacks none that the job had when it was asked. */
static bool has_all_points(tp_feed *feed, tp_subscription_state state)
{
    if (state.current && feed->skipped_points == UINT64_MAX)
        feed->skipped_points = state.points;
    return state.current && state.has_points && state.points > feed->skipped_points &&
           !tp_subscription_lacks_points(state);
}

static tp_status receive(tp_feed *feed, uint64_t deadline)
{
    tp_subscription *subscription = &feed->subscription;
    tp_packet packet;
    tp_status status = tp_link_receive(subscription->link, deadline, &packet);
    if (status == TP_CLOSED)
        tp_subscription_end(subscription, subscription->link);
    if (status != TP_OK)
        return status == TP_CLOSED ? TP_OK : status;
    feed->is_closed |= packet.message.kind == TP_ENDED;
    if ((status = tp_subscription_receive(subscription, &packet)) < TP_OK)
        return status;
    bool is_lost = packet.message.kind == TP_DROPPED && packet.message.target.flags & TP_TARGET_NO_MEMORY;
    return is_lost ? fail_refused(&packet.message) : TP_OK;
}

static tp_status explain_end(const tp_feed *feed, tp_subscription_state state)
{
    const char *end = feed->is_closed ? "the job has closed the feed" : "the feed's job has ended";
    if (tp_subscription_lacks_points(state))
        tp_set_error("%s, and its last %" PRIu64 " points are missing", end, state.points_in_job - state.points);
    else
        tp_set_error("%s", end);
    return TP_CLOSED;
}

static tp_status wait_for_frame(tp_feed *feed, uint64_t deadline)
{
    tp_subscription *subscription = &feed->subscription;
    if (!feed->asked)
        tp_subscriptions_ask(&subscription, 1, 0, 0);
    for (;;) {
        tp_status status = take_answer(feed);
        tp_subscription_trim(subscription);
        if (status != TP_EMPTY)
            return status;
        tp_subscription_state state = tp_subscription_poll(subscription);
        if (state.ended ? state.has_points : has_all_points(feed, state))
            return keep_points(feed);
        if (state.ended)
            return explain_end(feed, state);
        status = receive(feed, state.request == TP_ARRIVING ? tp_deadline(TP_ANSWER_MS) : deadline);
        if (status == TP_EMPTY && state.request != TP_ARRIVING)
            return state.has_points && state.points > feed->skipped_points
                       ? keep_points(feed)
                       : tp_explain(status, "the job published no newer frame before the timeout");
        TP_TRY(TP_MIN(status, TP_OK));
    }
}

tp_status tp_feed_next(tp_feed *feed, uint32_t timeout_ms, uint32_t *width, uint32_t *height)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    TP_REQUIRE(width);
    TP_REQUIRE(height);
    tp_status status = wait_for_frame(feed, tp_deadline(timeout_ms));
    if (!(feed->asked = status == TP_EMPTY)) {
        feed->subscription.skips = false;
        feed->skipped_points = 0;
    }
    TP_TRY(status);
    const tp_tiling *tiling = &feed->subscription.kept.tiling;
    tp_size size = tiling->kind == TP_FRAME_PICTURE ? tp_tiling_shown_size(tiling) : (tp_size){0};
    *width = size.width;
    *height = size.height;
    return TP_OK;
}
