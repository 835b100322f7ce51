/* tp_pipe_serve: the far end of a pipe. To each job it is an ordinary watcher, which copies a frame and gives it back
 * before it sends any of it. So a slow link holds nothing of the job's. */
#include "feed/pipe/download.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCAN_MS = 250,
    SILENCE_MS = 30000, /* after which the watcher counts as gone */
    MESSAGES_PER_TURN = 256,
    CHUNK_BYTES = 32768, /* of DATA */
    /* The DATA in flight is at most MIN_WINDOW and what the link has carried in about the last WINDOW_MS. That keeps
     * the buffers of ssh nearly empty, so a small frame does not wait for seconds behind a large one. */
    MIN_WINDOW = 65536,
    WINDOW_MS = 250,
};

typedef struct lane {
    tp_subscription subscription;
    char *texels; /* of the frame that is being sent */
    size_t room, bytes, sent;
    bool sending; /* it has texels left */
    bool ended;   /* an ENDED follows that frame */
} lane;

typedef struct connection {
    uint32_t id;
    tp_link *link;    /* NULL once the job has gone; the CLOSE follows its last frames */
    uint32_t sending; /* how many lanes are */
    lane *lanes[TP_MAX_LANES];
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
    uint64_t in_flight, acked_at;
    double recently_acked; /* bytes, which decay from acked_at on */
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
    tp_directories_scan(&self->directories, add_job, &found);
    if (!self->scan_at) {
        tp_host host = tp_this_host();
        tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_HOST, .length = (uint32_t)strlen(host.name)}, host.name);
    }
    if (!self->scan_at || memcmp(&found, &self->jobs, sizeof found) != 0)
        tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_JOBS, .length = found.count * TP_SOCKET_NAME_SIZE},
                     found.names);
    self->jobs = found;
    self->scan_at = tp_deadline(SCAN_MS);
}

static void set_sending(connection *job, lane *of, bool sending)
{
    job->sending = job->sending - of->sending + sending;
    of->sending = sending;
}

static void remove_lane(connection *job, uint32_t index)
{
    lane *gone = job->lanes[index];
    if (!gone)
        return;
    set_sending(job, gone, false);
    tp_subscription_finish(&gone->subscription);
    free(gone->texels);
    free(gone);
    job->lanes[index] = NULL;
}

static void remove_connection(server *self, uint32_t index)
{
    connection *job = self->connections[index];
    for (uint32_t i = 0; i < TP_MAX_LANES; i++)
        remove_lane(job, i);
    tp_link_release(job->link);
    free(job);
    self->connections[index] = self->connections[--self->count];
}

/* Passes the last error on to the watcher, as a REFUSAL or a DENIED. */
static void send_error(server *self, uint32_t id, tp_message message, const char *prefix)
{
    snprintf(message.text, sizeof message.text, "%s%.440s", prefix, tp_last_error());
    tp_pipe_send_message(&self->pipe, id, &message);
}

static tp_status open_connection(server *self, uint32_t id, const char *name)
{
    if (self->count == TP_MAX_JOBS)
        return tp_fail(TP_ERROR_LIMIT, "a pipe has at most %d connections", TP_MAX_JOBS);
    TP_NEW(connection, job);
    self->connections[self->count++] = job;
    job->id = id;
    tp_status status = tp_link_create(NULL, &self->directories, name, &job->link);
    if (status == TP_FULL)
        status = tp_fail(TP_ERROR_TIMEOUT, "it does not answer; is it stopped?");
    if (status < TP_OK)
        send_error(self, id, (tp_message){TP_REFUSAL}, "");
    return TP_OK;
}

static tp_status forward_to_job(connection *job, const tp_message *message)
{
    if (!job->link->offers.data)
        return tp_malformed("it came before the job's HELLO");
    if (message->kind == TP_LIST) {
        tp_link_send(job->link, &(tp_message){TP_LIST});
        return TP_OK;
    }
    lane **asked = &job->lanes[message->target.lane];
    if (*asked && (*asked)->subscription.target.feed != message->target.feed)
        return tp_malformed("its lane is in use for another feed");
    if (message->kind == TP_LEAVE) {
        remove_lane(job, message->target.lane);
        return TP_OK;
    }
    if (!*asked) {
        if (!(*asked = tp_alloc(sizeof **asked)))
            return TP_ERROR_MEMORY;
        tp_subscription_init_at(&(*asked)->subscription, job->link, message->target);
    }
    tp_subscription *subscription = &(*asked)->subscription;
    subscription->last = TP_MIN(subscription->last, message->request.after); /* it may want a frame again */
    subscription->points = message->request.points;
    tp_subscription_request(subscription, message->request.after, message->request.delay_ms);
    return TP_OK;
}

static double recently_acked(const server *self, uint64_t now)
{
    return self->recently_acked * exp(-(double)(now - self->acked_at) / TP_NS_PER_MS / WINDOW_MS);
}

static tp_status handle_ack(server *self, const char *payload)
{
    uint64_t bytes, now = tp_now();
    memcpy(&bytes, payload, sizeof bytes);
    if (bytes > self->in_flight)
        return tp_malformed("it acknowledges more than was sent");
    self->in_flight -= bytes;
    self->recently_acked = recently_acked(self, now) + (double)bytes;
    self->acked_at = now;
    return TP_OK;
}

/* A packet for a connection that has just been closed here is ignored. */
static tp_status handle_packet(void *user, const tp_pipe_packet *packet)
{
    server *self = user;
    uint32_t kind = packet->header.kind, index = 0;
    if (kind == TP_PIPE_ACK)
        return handle_ack(self, packet->payload);
    while (index < self->count && self->connections[index]->id != packet->header.connection)
        index++;
    connection *job = index < self->count ? self->connections[index] : NULL;
    if (kind == TP_PIPE_OPEN)
        return job ? tp_malformed("its connection is open already")
                   : open_connection(self, packet->header.connection, packet->payload);
    if (job && kind == TP_PIPE_CLOSE)
        remove_connection(self, index);
    return kind == TP_PIPE_MESSAGE && job && job->link ? forward_to_job(job, &packet->message) : TP_OK;
}

static tp_status reserve(lane *to, size_t bytes)
{
    if (bytes > to->room || bytes < to->room / 4) {
        free(to->texels);
        to->texels = tp_alloc(bytes);
        to->room = to->texels ? bytes : 0;
    }
    to->bytes = bytes;
    to->sent = 0;
    return to->texels ? TP_OK : TP_ERROR_MEMORY;
}

/* A frame takes the place of one that is still being sent, as the last frame of a job that ends may. */
static tp_status start_frame(server *self, connection *job, lane *to, tp_packet *packet)
{
    tp_message frame = packet->message;
    frame.picture.device = TP_DEVICE_CPU;
    frame.memory = (tp_wire_memory){1, tp_tiling_bytes(&frame.tiling)};
    /* The FRAME goes first, so that the watcher knows of it while a driver starts. */
    tp_pipe_send_message(&self->pipe, job->id, &frame);
    tp_status status = reserve(to, frame.memory.bytes);
    if (status == TP_OK)
        status = tp_download_frame(&self->devices, &to->subscription, packet, &self->pipe, to->texels);
    if (status == TP_ERROR_TIMEOUT || status == TP_ERROR_LOST)
        return status;
    set_sending(job, to, status == TP_OK);
    if (status < TP_OK)
        send_error(self, job->id, (tp_message){TP_DENIED, .target = frame.target}, "the pipe cannot read the frame: ");
    tp_subscription_request(&to->subscription, frame.picture.number - 1, status == TP_EMPTY ? 0 : TP_NO_FRAME_WANTED);
    return TP_OK;
}

static tp_status forward_to_watcher(server *self, connection *job, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    if (message->kind == TP_HELLO || message->kind == TP_FEED || message->kind == TP_LISTED) {
        tp_pipe_send_message(&self->pipe, job->id, message);
        return TP_OK;
    }
    lane *to = job->lanes[message->target.lane];
    if (!to || to->subscription.target.feed != message->target.feed)
        return TP_OK;
    if (message->kind == TP_FRAME)
        return start_frame(self, job, to, packet);
    if (message->kind == TP_FREED)
        tp_subscription_forget(&to->subscription, message->memory.slot, message->memory.id);
    else if (message->kind == TP_ENDED && to->sending)
        to->ended = true;
    else
        tp_pipe_send_message(&self->pipe, job->id, message);
    return TP_OK;
}

/* Lets go of the job's memory. The copies that are being sent stay. */
static void leave_job(connection *job)
{
    for (uint32_t i = 0; i < TP_MAX_LANES; i++)
        if (job->lanes[i])
            tp_subscription_finish(&job->lanes[i]->subscription);
    tp_link_release(job->link);
    job->link = NULL;
}

/* Fails only if the pipe cannot go on. */
static tp_status receive_from_job(server *self, connection *job)
{
    for (int turn = 0; turn < MESSAGES_PER_TURN; turn++) {
        tp_packet packet = {0};
        tp_status status = tp_link_receive(job->link, 0, &packet);
        if (status < TP_OK && packet.message.kind == TP_REFUSAL && status == TP_ERROR_STATE)
            tp_pipe_send_message(&self->pipe, job->id, &packet.message);
        else if (status < TP_OK)
            send_error(self, job->id, (tp_message){TP_REFUSAL}, "");
        if (status < TP_OK || status == TP_CLOSED)
            leave_job(job);
        if (status != TP_OK)
            break;
        status = forward_to_watcher(self, job, &packet);
        tp_close_if_open(packet.fd);
        TP_TRY(status);
    }
    return TP_OK;
}

static void send_chunk(server *self, connection *job, uint32_t index)
{
    lane *from = job->lanes[index];
    uint32_t count = (uint32_t)TP_MIN(from->bytes - from->sent, CHUNK_BYTES);
    tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_DATA, job->id, index, count}, from->texels + from->sent);
    self->in_flight += count;
    if ((from->sent += count) < from->bytes)
        return;
    set_sending(job, from, false);
    if (from->ended)
        tp_pipe_send_message(&self->pipe, job->id, &(tp_message){TP_ENDED, .target = from->subscription.target});
}

/* Gives each frame one chunk, if the link has room. Returns whether there was any to send. */
static bool send_round(server *self)
{
    bool sent = false;
    if ((double)self->in_flight >= MIN_WINDOW + recently_acked(self, tp_now()) ||
        tp_pipe_unsent(&self->pipe) >= MIN_WINDOW)
        return false;
    for (uint32_t i = 0; i < self->count; i++)
        for (uint32_t k = 0; self->connections[i]->sending && k < TP_MAX_LANES; k++)
            if (self->connections[i]->lanes[k] && self->connections[i]->lanes[k]->sending) {
                send_chunk(self, self->connections[i], k);
                sent = true;
            }
    return sent;
}

static void close_finished(server *self)
{
    for (uint32_t i = self->count; i-- > 0;)
        if (!self->connections[i]->link && !self->connections[i]->sending) {
            tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_CLOSE, self->connections[i]->id}, "");
            remove_connection(self, i);
        }
}

/* Sends what is due, sleeps, and reads what has come. */
static tp_status exchange(server *self)
{
    tp_pipe *pipe = &self->pipe;
    if (pipe->greeted && tp_now() >= self->scan_at && tp_pipe_unsent(pipe) < TP_PIPE_MAX_UNSENT)
        scan(self);
    bool busy = send_round(self);
    close_finished(self);
    busy |= tp_pipe_unsent(pipe) >= MIN_WINDOW; /* this flush may make room for another round */
    TP_TRY(tp_pipe_flush(pipe));

    bool has_room = tp_pipe_unsent(pipe) < TP_PIPE_MAX_UNSENT;
    struct pollfd fds[2 + TP_MAX_JOBS] = {{has_room ? pipe->input : -1, POLLIN},
                                          {busy || tp_pipe_unsent(pipe) ? pipe->output : -1, POLLOUT}};
    for (uint32_t i = 0; i < self->count; i++) {
        tp_link *link = self->connections[i]->link;
        if (link)
            tp_link_flush(link);
        fds[2 + i] = (struct pollfd){link && has_room ? link->connection.socket : -1, POLLIN};
    }
    if (poll(fds, 2 + self->count, SCAN_MS) < 0 && errno != EINTR)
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
