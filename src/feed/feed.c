/* Listing feeds, and watching one with no window. */
#include "feed/link.h"

#include "paint/painter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ANSWER_MS = 2000 };

typedef struct entry {
    struct entry *next;
    char address[TP_ADDRESS_SIZE];
    int socket, pid;
    tp_packet hello;
} entry;

typedef struct listing {
    int directory;
    entry *found;
    tp_status status;
} listing;

static void connect_entry(void *user, const char *address)
{
    listing *self = user;
    entry *next = self->status == TP_OK ? tp_alloc(sizeof *next) : NULL;
    tp_status status = next ? tp_socket_connect(self->directory, address, &next->socket) : TP_ERROR_MEMORY;
    if (status == TP_FULL)
        tp_log(TP_LOG_WARNING, "the feed %s does not answer; is its job stopped?", address);
    if (status != TP_OK) {
        self->status = TP_MIN(self->status, status);
        free(next);
        return;
    }
    snprintf(next->address, sizeof next->address, "%s", address);
    next->pid = tp_socket_peer(next->socket);
    next->next = self->found;
    self->found = next;
}

static bool comes_before(const entry *a, const entry *b)
{
    if (a->hello.message.rank != b->hello.message.rank)
        return a->hello.message.rank < b->hello.message.rank;
    return a->pid != b->pid ? a->pid < b->pid : strcmp(a->hello.message.text, b->hello.message.text) < 0;
}

/* Keeps the entries that answer and match, in order. All are connected already, so one deadline serves them all. */
static entry *receive_hellos(entry *found, const tp_feed_filter *filter)
{
    entry *sorted = NULL;
    uint64_t deadline = tp_deadline(ANSWER_MS);
    for (entry *next; (next = found);) {
        found = next->next;
        bool asked = !filter->pid || filter->pid == next->pid;
        tp_status status =
            asked ? tp_packet_receive(next->socket, (uint32_t)((deadline - TP_MIN(tp_now(), deadline)) / 1000000),
                                      &next->hello)
                  : TP_CLOSED;
        close(next->socket);
        if (status == TP_OK && next->hello.fd >= 0)
            close(next->hello.fd);
        if (status < TP_OK || status == TP_EMPTY)
            tp_log(TP_LOG_WARNING, "a feed of process %d is left out: %s", next->pid,
                   status == TP_EMPTY ? "it does not answer; is it stopped?" : tp_last_error());
        if (status != TP_OK || !tp_feed_filter_matches(filter, &next->hello.message, next->pid)) {
            free(next);
            continue;
        }
        entry **link = &sorted;
        while (*link && comes_before(*link, next))
            link = &(*link)->next;
        next->next = *link;
        *link = next;
    }
    return sorted;
}

tp_status tp_feed_list(const tp_feed_filter *user_filter, void (*visit)(void *user, const tp_feed_info *feed),
                       void *user)
{
    TP_ENTER();
    TP_REQUIRE(visit);
    tp_feed_filter filter;
    listing self = {0};
    TP_TRY(tp_feed_filter_read(&filter, user_filter));
    TP_TRY(tp_directory_open(&self.directory));
    tp_directory_scan(self.directory, connect_entry, &self);
    close(self.directory);
    for (entry *feed = receive_hellos(self.found, &filter), *next; feed; feed = next) {
        const tp_message *hello = &feed->hello.message;
        char contents[sizeof(tp_shape_text) + 32];
        snprintf(contents, sizeof contents, "%s %s on %s", tp_tiling_shape_text(&feed->hello.tiling).text,
                 tp_dtype_name(feed->hello.tiling.dtype), hello->frame.device == TP_DEVICE_CUDA ? "CUDA" : "the CPU");
        tp_paused_call paused = tp_call_pause();
        if (self.status == TP_OK)
            visit(user, &(tp_feed_info){feed->address, hello->text, hello->frame.number ? contents : NULL, feed->pid,
                                        hello->rank});
        tp_call_resume(paused);
        next = feed->next;
        free(feed);
    }
    return self.status;
}

struct tp_feed {
    tp_link link;
    bool asked;
    tp_painter *painter; /* on the device of the frame that is kept */
};

static tp_status connect_to(const char *address, int *socket)
{
    int directory;
    tp_packet hello = {.fd = -1};
    TP_TRY(tp_directory_open(&directory));
    tp_status status = tp_socket_connect(directory, address, socket);
    close(directory);
    if (status == TP_OK)
        status = tp_packet_receive(*socket, ANSWER_MS, &hello);
    if (hello.fd >= 0)
        close(hello.fd);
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
    feed->link.socket = -1;
    tp_status status = connect_to(address, &feed->link.socket);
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
    tp_link_finish(&feed->link);
    free(feed);
}

static tp_status keep_frame(tp_feed *feed, tp_packet *packet)
{
    const tp_frame_info *info = &packet->message.frame;
    tp_painter *painter = feed->painter;
    if (!painter || !tp_context_can_import(painter->context, info)) {
        tp_context *context;
        TP_TRY(tp_context_create_for_cpu(info->device == TP_DEVICE_CPU ? NULL : info->device_uuid, &context));
        tp_status status = tp_painter_create(context, &painter);
        tp_context_destroy(context);
        TP_TRY(status);
    }
    tp_status status = tp_context_check_tiling(painter->context, &packet->tiling);
    if (status == TP_OK)
        status = tp_link_open(&feed->link, packet, painter->context, &feed->link.kept);
    if (painter != feed->painter)
        tp_painter_destroy(status == TP_OK ? feed->painter : painter);
    feed->painter = status == TP_OK ? painter : feed->painter;
    return status;
}

tp_status tp_feed_next(tp_feed *feed, uint32_t timeout_ms, uint32_t *width, uint32_t *height)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    TP_REQUIRE(width);
    TP_REQUIRE(height);
    tp_packet packet;
    if (!feed->asked)
        tp_link_request(&feed->link, feed->link.kept.number);
    feed->asked = true;
    TP_TRY(tp_packet_receive(feed->link.socket, timeout_ms, &packet));
    feed->asked = false;
    tp_status status = keep_frame(feed, &packet);
    if (packet.fd >= 0)
        close(packet.fd);
    *width = feed->link.kept.tiling.width;
    *height = feed->link.kept.tiling.height;
    return status;
}

tp_status tp_feed_render(tp_feed *feed, uint8_t *rgba, size_t bytes)
{
    TP_ENTER();
    TP_REQUIRE(feed);
    TP_REQUIRE(rgba);
    if (!feed->painter)
        return tp_fail(TP_ERROR_STATE, "the feed has no frame yet; tp_feed_next waits for one");
    return tp_painter_render_frame(feed->painter, &feed->link.kept, rgba, bytes);
}
