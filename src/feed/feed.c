/* Watching one feed with no window. */
#include "feed/link.h"

#include "paint/painter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tp_feed {
    tp_subscription subscription;
    bool asked, skips, ended;
    tp_painter *painter; /* on the device of the frame that is kept */
};

static tp_status subscribe(tp_feed *feed, const char *address)
{
    char name[TP_SOCKET_NAME_SIZE], *end = NULL;
    const char *slash = strchr(address, '/');
    uint64_t id = slash && slash - address < TP_SOCKET_NAME_SIZE ? strtoull(slash + 1, &end, 10) : 0;
    if (!id || *end)
        return tp_fail(TP_ERROR_INVALID, "\"%.64s\" is not the address of a feed", address);
    snprintf(name, sizeof name, "%.*s", (int)(slash - address), address);
    tp_directories directories;
    tp_link *link;
    tp_directories_init(&directories);
    tp_status status = tp_link_create(&directories, name, &link);
    if (status == TP_OK)
        status = tp_link_receive(link, tp_deadline(TP_ANSWER_MS), &(tp_packet){0});
    if (status == TP_OK)
        status = tp_subscription_init(&feed->subscription, link, id);
    tp_link_release(link);
    if (status == TP_CLOSED)
        return tp_fail(TP_ERROR_STATE, "the feed %s has gone", address);
    return status > TP_OK ? tp_fail(TP_ERROR_TIMEOUT, "the feed %s does not answer; is its job stopped?", address)
                          : status;
}

tp_status tp_feed_attach(const char *address, tp_feed **out)
{
    TP_ENTER();
    TP_REQUIRE_AS(out, "feed");
    *out = NULL;
    TP_REQUIRE(address);
    tp_feed *feed = tp_alloc(sizeof *feed);
    if (!feed)
        return TP_ERROR_MEMORY;
    tp_status status = subscribe(feed, address);
    if (status == TP_OK)
        *out = feed;
    else
        tp_feed_destroy(feed);
    return status;
}

void tp_feed_destroy(tp_feed *feed)
{
    TP_ENTER();
    if (!feed)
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
    feed->skips = true;
    return TP_OK;
}

static tp_status keep_frame(tp_feed *feed, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    tp_painter *painter = feed->painter;
    if (!painter || !tp_context_can_import(painter->context, message)) {
        tp_context *context;
        TP_TRY(tp_context_create_for_cpu(message->picture.device == TP_DEVICE_CPU ? NULL : message->memory.device_uuid,
                                         &context));
        tp_status status = tp_painter_create(context, &painter);
        tp_context_destroy(context);
        TP_TRY(status);
    }
    tp_status status = tp_context_check_tiling(painter->context, &message->tiling);
    if (status == TP_OK)
        status = tp_subscription_take(&feed->subscription, packet, painter->context, &feed->subscription.kept);
    if (painter != feed->painter)
        tp_painter_destroy(status == TP_OK ? feed->painter : painter);
    feed->painter = status == TP_OK ? painter : feed->painter;
    return status;
}

/* Returns TP_EMPTY if the wait goes on. */
static tp_status handle(tp_feed *feed, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    feed->asked &= message->kind != TP_FRAME && message->kind != TP_DENIED;
    feed->ended |= message->kind == TP_ENDED;
    if (message->kind == TP_FREED)
        tp_subscription_forget(&feed->subscription, message->memory.slot, message->memory.id);
    if (message->kind == TP_DENIED)
        return tp_fail(message->target.short_of_memory ? TP_ERROR_MEMORY : TP_ERROR_STATE, "the job refused: %s",
                       message->text);
    if (message->kind != TP_FRAME)
        return TP_EMPTY;
    tp_status status = keep_frame(feed, packet);
    tp_close_if_open(packet->fd);
    tp_subscription_request(&feed->subscription, feed->subscription.last, TP_NO_FRAME_WANTED);
    return status;
}

static tp_status wait_for_frame(tp_feed *feed, uint64_t deadline)
{
    tp_subscription *subscription = &feed->subscription;
    tp_status status = TP_EMPTY;
    while (status == TP_EMPTY && !feed->ended) {
        tp_packet packet;
        if (!feed->asked)
            tp_subscription_request(subscription, feed->skips ? TP_AFTER_NEWEST : subscription->last, 0);
        feed->asked = true;
        feed->skips = false;
        TP_TRY(tp_link_receive(subscription->link, deadline, &packet));
        status = handle(feed, &packet);
    }
    return status == TP_EMPTY ? TP_CLOSED : status;
}

tp_status tp_feed_next(tp_feed *feed, uint32_t timeout_ms, uint32_t *width, uint32_t *height)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    TP_REQUIRE(width);
    TP_REQUIRE(height);
    TP_TRY(wait_for_frame(feed, tp_deadline(timeout_ms)));
    *width = feed->subscription.kept.tiling.width;
    *height = feed->subscription.kept.tiling.height;
    return TP_OK;
}

tp_status tp_feed_render(tp_feed *feed, uint8_t *rgba, size_t bytes)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    TP_REQUIRE(rgba);
    if (!feed->painter)
        return tp_fail(TP_ERROR_STATE, "the feed has no frame yet; tp_feed_next waits for one");
    return tp_painter_render_frame(feed->painter, &feed->subscription.kept, rgba, bytes);
}
