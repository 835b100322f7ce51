#include "feed/remote/bridge.h"

#include "feed/wire/connection.h"
#include "picture/storage/arena.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 3, /* the frame that the watcher keeps, the one that it asked for, and the last of a job that ends */
    MESSAGES_PER_TURN = 2 * TP_MAX_LANES,
};

/* A block in a file of its own, whose fd goes to the watcher. So it lasts until both have unmapped it. */
typedef struct shared_block {
    tp_arena arena;
    tp_block block;
    uint64_t id;
} shared_block;

typedef struct lane {
    uint64_t feed;
    tp_wire_request request; /* the last one */
    uint32_t held;           /* a bit for each slot that the watcher may be reading */
    shared_block slots[SLOTS];
    tp_message frame; /* that is arriving */
    uint64_t missing; /* of its bytes */
} lane;

struct tp_bridged_job {
    uint32_t id;
    tp_connection connection;
    bool ended;  /* the socket is closed once the queue is empty */
    bool broken; /* it is closed at once */
    shared_block offers;
    uint64_t last_memory_id;
    lane *lanes[TP_MAX_LANES];
};

static void free_shared(shared_block *shared)
{
    if (!shared->id)
        return;
    tp_block_free(&shared->block);
    tp_arena_finish(&shared->arena);
    shared->id = 0;
}

static tp_status allocate_shared(tp_bridged_job *job, shared_block *shared, uint64_t bytes)
{
    free_shared(shared);
    tp_arena_init(&shared->arena);
    shared->arena.keeps_contents = true;
    shared->id = ++job->last_memory_id;
    return tp_arena_alloc(&shared->arena, bytes, &shared->block);
}

static void remove_lane(tp_bridged_job *job, uint32_t index)
{
    for (int slot = 0; job->lanes[index] && slot < SLOTS; slot++)
        free_shared(&job->lanes[index]->slots[slot]);
    free(job->lanes[index]);
    job->lanes[index] = NULL;
}

static void remove_job(tp_bridge *self, uint32_t index)
{
    tp_bridged_job *job = self->jobs[index];
    for (uint32_t i = 0; i < TP_MAX_LANES; i++)
        remove_lane(job, i);
    free_shared(&job->offers);
    tp_connection_finish(&job->connection);
    free(job);
    self->jobs[index] = self->jobs[--self->count];
}

void tp_bridge_close_all(tp_bridge *self)
{
    while (self->count)
        remove_job(self, 0);
}

void tp_bridge_open(tp_bridge *self, int socket, const char name[TP_SOCKET_NAME_SIZE])
{
    tp_bridged_job *job = self->count < TP_MAX_JOBS ? tp_alloc(sizeof *job) : NULL;
    if (!job) {
        close(socket);
        return;
    }
    job->id = ++self->last_id;
    tp_connection_init(&job->connection, socket);
    self->jobs[self->count++] = job;
    tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_OPEN, job->id, 0, TP_SOCKET_NAME_SIZE}, name);
}

static void note_sent(tp_bridged_job *job, tp_status status)
{
    job->broken |= status != TP_OK && status != TP_FULL;
}

/* The message takes the fd of `with`, unless that is NULL or the watcher has had it. */
static void send_to_watcher(tp_bridged_job *job, const tp_message *message, shared_block *with)
{
    note_sent(job, tp_connection_send(&job->connection, message, with ? with->arena.fd : -1));
    if (with) {
        tp_close_if_open(with->arena.fd);
        with->arena.fd = -1;
    }
}

static tp_status say_hello(tp_bridged_job *job, const tp_message *hello)
{
    if (job->offers.id)
        return tp_malformed("a job says HELLO once");
    TP_TRY(allocate_shared(job, &job->offers, TP_MAX_LANES * sizeof(uint64_t)));
    send_to_watcher(job, &(tp_message){TP_HELLO, .job.rank = hello->job.rank}, &job->offers);
    return TP_OK;
}

/* A frame is on offer from its first byte, which tells the watcher that one is on its way. */
static void offer(tp_bridged_job *job, uint32_t index, uint64_t number)
{
    atomic_store((_Atomic uint64_t *)job->offers.block.data + index, number);
}

static void deny(tp_bridged_job *job, lane *to, const tp_message *denial)
{
    to->missing = 0;
    offer(job, denial->target.lane, 0);
    send_to_watcher(job, denial, NULL);
}

static tp_status start_frame(tp_bridged_job *job, lane *to, const tp_message *frame)
{
    uint32_t slot = (uint32_t)__builtin_ctz(~to->held);
    if (slot >= SLOTS)
        return tp_malformed("it sends frames that were not asked for");
    shared_block *memory = &to->slots[slot];
    uint64_t bytes = tp_tiling_bytes(&frame->tiling), room = memory->block.bytes;
    bool reusable = to->request.memory_ids[slot] == memory->id && bytes <= room && bytes >= room / 4;
    if (!reusable && allocate_shared(job, memory, bytes) != TP_OK) {
        tp_message denial = {TP_DENIED, .target = {frame->target.feed, frame->target.lane, .short_of_memory = true}};
        snprintf(denial.text, sizeof denial.text, "no room for it on this machine: %.400s", tp_last_error());
        deny(job, to, &denial);
        return TP_OK;
    }
    to->frame = *frame;
    to->frame.memory = (tp_wire_memory){memory->id, memory->block.bytes, memory->block.offset, slot};
    to->missing = bytes;
    offer(job, frame->target.lane, frame->picture.number);
    return TP_OK;
}

/* Data for a lane that expects none is of a frame that the watcher has given up. */
static tp_status add_data(tp_bridged_job *job, const tp_pipe_packet *packet)
{
    lane *to = job->lanes[packet->header.lane];
    if (!to || !to->missing)
        return TP_OK;
    if (packet->header.length > to->missing)
        return tp_malformed("it has more texels than its frame");
    shared_block *memory = &to->slots[to->frame.memory.slot];
    memcpy(memory->block.data + tp_tiling_bytes(&to->frame.tiling) - to->missing, packet->payload,
           packet->header.length);
    if ((to->missing -= packet->header.length))
        return TP_OK;
    to->held |= 1u << to->frame.memory.slot;
    send_to_watcher(job, &to->frame, memory);
    return TP_OK;
}

static tp_status forward_to_watcher(tp_bridged_job *job, const tp_message *message)
{
    if (message->kind == TP_HELLO)
        return say_hello(job, message);
    if (!job->offers.id && message->kind != TP_REFUSAL)
        return tp_malformed("it came before the job's HELLO");
    if (message->kind != TP_FRAME && message->kind != TP_DENIED) {
        send_to_watcher(job, message, NULL);
        return TP_OK;
    }
    lane *to = job->lanes[message->target.lane];
    if (!to || to->feed != message->target.feed)
        return TP_OK;
    if (message->kind == TP_FRAME)
        return start_frame(job, to, message);
    deny(job, to, message);
    return TP_OK;
}

tp_status tp_bridge_handle(tp_bridge *self, const tp_pipe_packet *packet)
{
    uint32_t kind = packet->header.kind;
    if (kind == TP_PIPE_DATA)
        tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_ACK, .length = sizeof(uint64_t)},
                     &(uint64_t){packet->header.length});
    if (tp_pipe_unsent(&self->pipe) > 2 * TP_PIPE_MAX_UNSENT)
        return tp_malformed("it goes on sending, and reads nothing");
    for (uint32_t i = 0; i < self->count; i++) {
        tp_bridged_job *job = self->jobs[i];
        if (job->id != packet->header.connection || job->ended || job->broken)
            continue;
        job->ended = kind == TP_PIPE_CLOSE;
        return kind == TP_PIPE_DATA      ? add_data(job, packet)
               : kind == TP_PIPE_MESSAGE ? forward_to_watcher(job, &packet->message)
                                         : TP_OK;
    }
    return TP_OK;
}

static tp_status forward_to_job(tp_bridge *self, tp_bridged_job *job, const tp_message *message)
{
    lane **asked = &job->lanes[message->target.lane];
    if (message->kind == TP_LEAVE)
        remove_lane(job, message->target.lane);
    if (message->kind == TP_REQUEST) {
        bool subscribes = !*asked;
        if (subscribes && !(*asked = tp_alloc(sizeof **asked)))
            return TP_ERROR_MEMORY;
        (*asked)->feed = message->target.feed;
        (*asked)->request = message->request;
        (*asked)->held = message->request.kept_slot < 0 ? 0 : 1u << message->request.kept_slot;
        if (message->request.delay_ms == TP_NO_FRAME_WANTED && !subscribes)
            return TP_OK; /* the far end has given the frame back already */
    }
    tp_pipe_send_message(&self->pipe, job->id, message);
    return TP_OK;
}

static void receive(tp_bridge *self, tp_bridged_job *job)
{
    tp_status status = TP_OK;
    tp_message message;
    for (int turn = 0, fd; turn < MESSAGES_PER_TURN && status == TP_OK; turn++)
        if ((status = tp_connection_receive(&job->connection, &message, &fd)) == TP_OK)
            status = forward_to_job(self, job, &message);
    job->broken |= status != TP_OK && status != TP_EMPTY;
}

void tp_bridge_prepare_poll(const tp_bridge *self, struct pollfd *fds)
{
    short reads = tp_pipe_unsent(&self->pipe) < TP_PIPE_MAX_UNSENT ? POLLIN : 0;
    for (uint32_t i = 0; i < self->count; i++) {
        const tp_bridged_job *job = self->jobs[i];
        bool writes = job->connection.first || job->ended;
        fds[i] = (struct pollfd){job->connection.socket, (short)(reads | (writes ? POLLOUT : 0))};
    }
}

void tp_bridge_serve(tp_bridge *self, const struct pollfd *fds)
{
    for (uint32_t i = self->count; i-- > 0;) {
        tp_bridged_job *job = self->jobs[i];
        if (fds[i].revents & POLLOUT)
            note_sent(job, tp_connection_flush(&job->connection));
        if (fds[i].revents & ~POLLOUT)
            receive(self, job);
        if (job->broken && !job->ended)
            tp_pipe_send(&self->pipe, (tp_pipe_header){TP_PIPE_CLOSE, job->id}, "");
        if (job->broken || (job->ended && !job->connection.first))
            remove_job(self, i);
    }
}
