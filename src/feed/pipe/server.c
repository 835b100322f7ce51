/* tp_pipe_serve: the far end of a pipe. To each job it is an ordinary watcher. */
#include "feed/pipe/lane.h"
#include "feed/watch/controls.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SILENCE_MS = 30000, /* after which the watcher counts as gone */
    DRIVER_POLL_MS = 10,
    MESSAGES_PER_TURN = 256,
    /* A connection has in flight its share of MIN_WINDOW, and what it has carried in about the last WINDOW_MS. That
     * keeps the buffers of ssh nearly empty, so a small frame does not wait for seconds behind a large one. */
    MIN_WINDOW = 65536,
    MAX_WINDOW = 32 << 20,
    WINDOW_MS = 250,
};

typedef struct connection {
    tp_outlet outlet;
    tp_link *link;         /* NULL once the job has gone; the CLOSE follows all that it sent */
    bool has_news;         /* a lane may have something to send */
    bool awaits_driver;    /* a lane may have a frame whose driver is still starting */
    tp_change held_change; /* the last that the job had no room for, since the watcher counts it as sent; or 0 */
    uint32_t next_lane;
    uint64_t acked_at;
    double recently_acked; /* bytes, which decay from acked_at on */
    tp_pipe_lane *lanes[TP_MAX_LANES];
} connection;

typedef struct job_names {
    uint32_t count;
    char names[TP_MAX_JOBS][TP_SOCKET_NAME_SIZE];
} job_names;

typedef struct server {
    tp_pipe pipe;
    tp_directories directories;
    tp_download_device *devices;
    job_names jobs; /* as last sent */
    uint64_t scan_at;
    tp_presence presence;
    uint32_t count;
    connection *connections[TP_MAX_JOBS];
} server;

static void add_job(void *user, const char *name)
{
    job_names *jobs = user;
    if (jobs->count < TP_MAX_JOBS)
        snprintf(jobs->names[jobs->count++], TP_SOCKET_NAME_SIZE, "%s", name);
}

static void scan(server *self)
{
    job_names found = {0};
    tp_presence_renew(&self->presence, &self->directories);
    tp_directories_scan(&self->directories, add_job, &found);
    if (!self->scan_at) {
        tp_host host = tp_this_host();
        tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_HOST, .length = (uint32_t)strlen(host.name)}, host.name);
    }
    if (!self->scan_at || memcmp(&found, &self->jobs, sizeof found) != 0)
        tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_JOBS, .length = found.count * TP_SOCKET_NAME_SIZE},
                     found.names);
    self->jobs = found;
    self->scan_at = tp_deadline(TP_SCAN_MS);
}

static void remove_connection(server *self, uint32_t index)
{
    connection *job = self->connections[index];
    for (uint32_t i = 0; i < TP_MAX_LANES; i++)
        tp_pipe_lane_destroy(job->lanes[i]);
    tp_link_release(job->link);
    free(job);
    self->connections[index] = self->connections[--self->count];
}

/* Passes the last error on to the watcher. */
static void refuse(connection *job)
{
    tp_message message = {TP_REFUSAL};
    snprintf(message.text, sizeof message.text, "%s", tp_last_error());
    tp_outlet_send(&job->outlet, &message);
}

static tp_status open_connection(server *self, uint32_t id, const char *name)
{
    if (self->count == TP_MAX_JOBS)
        return tp_fail(TP_ERROR_LIMIT, "a pipe has at most %d connections", TP_MAX_JOBS);
    TP_NEW(connection, job);
    self->connections[self->count++] = job;
    job->outlet = (tp_outlet){&self->pipe, id};
    tp_status status = tp_link_create(NULL, &self->directories, name, &job->link);
    if (status == TP_FULL)
        status = tp_fail(TP_ERROR_TIMEOUT, "it does not answer; is it stopped?");
    if (status < TP_OK)
        refuse(job);
    return TP_OK;
}

static tp_status forward_to_job(connection *job, const tp_message *message)
{
    if (!job->link->greeted)
        return tp_malformed("it came before the job's HELLO");
    if (message->kind == TP_LIST || message->kind == TP_CHOSEN) {
        tp_link_send(job->link, &(tp_message){message->kind});
        return TP_OK;
    }
    if (message->kind == TP_CHANGE) {
        job->held_change = tp_link_send_change(job->link, &message->change) ? (tp_change){0} : message->change;
        return TP_OK;
    }
    tp_pipe_lane **lane = &job->lanes[message->target.lane];
    if (*lane && (*lane)->subscription.feed != message->target.feed)
        return tp_malformed("its lane is in use for another feed");
    if (message->kind == TP_LEAVE) {
        tp_pipe_lane_destroy(*lane);
        *lane = NULL;
        return TP_OK;
    }
    if (!*lane)
        TP_TRY(tp_pipe_lane_create(job->link, message, lane));
    tp_pipe_lane_request(*lane, message);
    return TP_OK;
}

static double recently_acked(const connection *job, uint64_t now)
{
    return job->recently_acked * exp(-(double)(now - job->acked_at) / TP_NS_PER_MS / WINDOW_MS);
}

static tp_status handle_ack(connection *job, const char *payload)
{
    uint64_t bytes, now = tp_now();
    memcpy(&bytes, payload, sizeof bytes);
    if (bytes > job->outlet.in_flight)
        return tp_malformed("it acknowledges more than was sent");
    job->outlet.in_flight -= bytes;
    job->recently_acked = TP_MIN(recently_acked(job, now) + (double)bytes, MAX_WINDOW);
    job->acked_at = now;
    return TP_OK;
}

/* A packet for a connection that has just been closed here is ignored. */
static tp_status handle_packet(void *user, const tp_pipe_packet *packet)
{
    server *self = user;
    uint32_t kind = packet->header.kind, index = 0;
    while (index < self->count && self->connections[index]->outlet.id != packet->header.connection)
        index++;
    connection *job = index < self->count ? self->connections[index] : NULL;
    if (kind == TP_PIPE_OPEN)
        return job ? tp_malformed("its connection is open already")
                   : open_connection(self, packet->header.connection, packet->payload);
    if (job && kind == TP_PIPE_ACK)
        return handle_ack(job, packet->payload);
    if (job && kind == TP_PIPE_CLOSE)
        remove_connection(self, index);
    return kind == TP_PIPE_MESSAGE && job && job->link ? forward_to_job(job, &packet->message) : TP_OK;
}

static tp_status forward_to_watcher(server *self, connection *job, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    tp_pipe_lane *lane = job->lanes[message->target.lane];
    if (message->kind == TP_HELLO || message->kind == TP_FEED || message->kind == TP_LISTED ||
        message->kind == TP_CONTROL) {
        tp_outlet_send(&job->outlet, message);
    } else if (lane && lane->subscription.feed == message->target.feed) {
        tp_status status = tp_pipe_lane_receive(lane, packet, &job->outlet, &self->devices);
        job->awaits_driver |= lane->awaits_driver;
        return status;
    }
    tp_close_if_open(packet->fd);
    return TP_OK;
}

/* Lets go of the job's memory. The copies that are being sent stay. */
static void leave_job(connection *job)
{
    for (uint32_t i = 0; i < TP_MAX_LANES; i++)
        if (job->lanes[i]) {
            tp_subscription_end(&job->lanes[i]->subscription, job->link);
            tp_subscription_trim(&job->lanes[i]->subscription);
        }
    tp_link_release(job->link);
    job->link = NULL;
}

/* Fails only if the pipe cannot go on. */
static tp_status receive_from_job(server *self, connection *job)
{
    tp_status status = TP_OK;
    tp_packet packet = {0};
    job->has_news = true;
    for (int turn = 0; turn < MESSAGES_PER_TURN && status == TP_OK; turn++)
        if ((status = tp_link_receive(job->link, 0, &packet)) == TP_OK)
            status = forward_to_watcher(self, job, &packet);
    if (status == TP_ERROR_TIMEOUT || status == TP_ERROR_LOST)
        return status;
    if (status == TP_ERROR_STATE && packet.message.kind == TP_REFUSAL)
        tp_outlet_send(&job->outlet, &packet.message);
    else if (status < TP_OK)
        refuse(job);
    if (status < TP_OK || status == TP_CLOSED)
        leave_job(job);
    return TP_OK;
}

/* The loop never waits for a driver, since a job that ends meanwhile must still be found and read. */
static tp_status retry_lanes(server *self, connection *job)
{
    job->awaits_driver = false;
    job->has_news = true;
    for (uint32_t i = 0; i < TP_MAX_LANES; i++)
        if (job->lanes[i] && job->lanes[i]->awaits_driver) {
            TP_TRY(tp_pipe_lane_retry(job->lanes[i], &job->outlet, &self->devices));
            job->awaits_driver |= job->lanes[i]->awaits_driver;
        }
    return TP_OK;
}

/* The lanes take turns. A frame that nobody looks at waits for all the others. */
static bool send_next(connection *job)
{
    for (uint32_t i = 0; i < 2 * TP_MAX_LANES; i++) {
        uint32_t index = (job->next_lane + i) % TP_MAX_LANES;
        tp_pipe_lane *lane = job->lanes[index];
        if (lane && (i >= TP_MAX_LANES || !lane->in_background || lane->sent == lane->bytes) &&
            tp_pipe_lane_send(lane, &job->outlet)) {
            job->next_lane = index + 1;
            return true;
        }
    }
    return false;
}

/* Gives each connection whose window has room one message, and closes those that are finished. Returns whether it sent
 * any. */
static bool send_round(server *self)
{
    bool sent = false;
    for (uint32_t i = self->count; i-- > 0;) {
        connection *job = self->connections[i];
        if (job->has_news &&
            (double)job->outlet.in_flight < (double)MIN_WINDOW / self->count + recently_acked(job, tp_now()))
            sent |= job->has_news = send_next(job);
        if (!job->link && !job->has_news && !job->awaits_driver) {
            tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_CLOSE, job->outlet.id}, "");
            remove_connection(self, i);
        }
    }
    return sent;
}

/* Sends what is due, sleeps, and reads what has come. */
static tp_status exchange(server *self)
{
    tp_pipe *pipe = &self->pipe;
    if (pipe->greeted && tp_now() >= self->scan_at && tp_pipe_unsent(pipe) < TP_PIPE_MAX_UNSENT)
        scan(self);
    int sleep_ms = TP_SCAN_MS;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->connections[i]->awaits_driver) {
            TP_TRY(retry_lanes(self, self->connections[i]));
            sleep_ms = DRIVER_POLL_MS;
        }
    while (tp_pipe_unsent(pipe) < MIN_WINDOW && send_round(self))
        continue;
    bool busy = tp_pipe_unsent(pipe) >= MIN_WINDOW; /* this flush may make room for another round */
    TP_TRY(tp_pipe_flush(pipe));

    bool has_room = tp_pipe_unsent(pipe) < TP_PIPE_MAX_UNSENT;
    struct pollfd fds[2 + TP_MAX_JOBS] = {{has_room ? pipe->input : -1, POLLIN},
                                          {busy || tp_pipe_unsent(pipe) ? pipe->output : -1, POLLOUT}};
    for (uint32_t i = 0; i < self->count; i++) {
        tp_link *link = self->connections[i]->link;
        tp_change *held = &self->connections[i]->held_change;
        if (link)
            tp_link_flush(link);
        if (link && held->serial && tp_link_send_change(link, held))
            held->serial = 0;
        fds[2 + i] = (struct pollfd){link && has_room ? link->connection.socket : -1, POLLIN};
    }
    if (pipe->greeted && has_room)
        sleep_ms = TP_MIN(sleep_ms, tp_ms_until(self->scan_at));
    if (poll(fds, 2 + self->count, sleep_ms) < 0 && errno != EINTR)
        return tp_fail(TP_ERROR_LIMIT, "%u connections cannot be polled: %s", self->count, strerror(errno));
    if (!fds[0].revents && tp_now() - pipe->heard_at > (uint64_t)SILENCE_MS * TP_NS_PER_MS)
        return tp_fail(TP_ERROR_TIMEOUT, "the watcher has been silent for %d seconds", SILENCE_MS / 1000);
    for (uint32_t i = 0; i < self->count; i++)
        if (fds[2 + i].revents)
            TP_TRY(receive_from_job(self, self->connections[i]));
    return has_room ? tp_pipe_receive(pipe, handle_packet, self) : TP_OK;
}

static tp_status serve(int input, int output)
{
    TP_NEW(server, self);
    tp_directories_init(&self->directories);
    tp_presence_init(&self->presence);
    tp_status status = tp_directories_check(&self->directories);
    if (status == TP_OK)
        status = tp_pipe_init(&self->pipe, input, output, true);
    while (status == TP_OK)
        status = exchange(self);
    if (status == TP_CLOSED && !self->pipe.greeted)
        status = tp_fail(TP_ERROR_STATE, "the input ended before a watcher spoke; kubectl exec and docker exec need "
                                         "-i, and ssh must not have -n");
    if (tp_download_devices_destroy(self->devices))
        while (self->count)
            remove_connection(self, 0);
    tp_pipe_finish(&self->pipe);
    tp_presence_finish(&self->presence);
    free(self);
    return TP_MIN(status, TP_OK);
}

tp_status tp_pipe_serve(int input, int output)
{
    TP_ENTER();
    int input_flags = fcntl(input, F_GETFL), output_flags = fcntl(output, F_GETFL);
    if (input_flags < 0 || output_flags < 0)
        return tp_fail(TP_ERROR_INVALID, "the pipe's input and output must be open file descriptors");
    if (isatty(input))
        return tp_fail(TP_ERROR_UNSUPPORTED, "the pipe's input is a terminal; it is for `tensorpane watch --via` to "
                                             "run, through a command with no -t or --pty");
    fcntl(input, F_SETFL, input_flags | O_NONBLOCK);
    fcntl(output, F_SETFL, output_flags | O_NONBLOCK);
    tp_status status = serve(input, output);
    fcntl(input, F_SETFL, input_flags);
    fcntl(output, F_SETFL, output_flags);
    return status;
}
