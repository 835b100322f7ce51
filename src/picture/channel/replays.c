#include "picture/channel/replays.h"

#include "picture/channel/mailbox.h"
#include "picture/channel/slots.h"

#include <stdlib.h>
#include <time.h>

enum {
    WAITING_MS = 250,   /* a reader that asks again within this time is still waiting for the same frame */
    RUNNING_MS = 1000,  /* after a replay, readers expect another */
    ORDINARY_MS = 2000, /* after an ordinary call, its frame is kept for the next */
};

/* A frame that a graph may be writing. If it has a slot, that is marked as being written. Frames stay in their slots
 * while someone watches, since a watcher imports a slot's memory again whenever it changes. */
typedef struct graph_frame {
    tp_storage *storage;
    int slot;
} graph_frame;

typedef struct captured_call {
    struct captured_call *next;
    tp_mailbox *mailbox;
    tp_switch *sides; /* in the mailbox */
    tp_tiling tiling;
    tp_shader_text *shader;
    uint32_t side;
    graph_frame frames[2]; /* by side; it has both only while it is being switched */
} captured_call;

/* In mapped memory. */
typedef struct tally {
    uint64_t count;
    tp_stamp stamps[TP_MAX_DEPTH]; /* of ordinary calls, by slot */
} tally;

_Static_assert(sizeof(tally) <= TP_MAILBOX_BYTES && sizeof(tp_switch) <= TP_MAILBOX_BYTES, "each fills one mailbox");

struct tp_replays {
    tp_mailbox *mailbox;
    tally *tally; /* in the mailbox */
    captured_call *calls;
    uint64_t devices; /* a bit for each CUDA device that has had one of those */
    bool stopped;
    double uncounted;               /* frames that the device has not counted */
    uint64_t stamped[TP_MAX_DEPTH]; /* the number of the frame that each of the tally's stamps is for */
    uint64_t ordinary_at;

    /* Orders, as in a tp_stamp. A graph has the newest frame if `seen` is the greater. */
    uint64_t kept;                       /* of the newest frame in the channel */
    uint64_t seen, seen_number, seen_at; /* of the newest of all, with its number in the channel */
    uint64_t collected_number;
    uint64_t asked_at[TP_MAX_READERS]; /* 0 unless the reader has been told to wait */
};

static uint64_t order_on(const captured_call *call, uint32_t side)
{
    return TP_MAPPED_LOAD(call->sides->stamps[side].order);
}

static uint64_t order_of(const captured_call *call)
{
    return TP_MAX(order_on(call, 0), order_on(call, 1));
}

static captured_call *newest_call(const tp_replays *self)
{
    captured_call *newest = NULL;
    for (captured_call *call = self->calls; call; call = call->next)
        newest = !newest || order_of(call) > order_of(newest) ? call : newest;
    return self->seen > self->kept ? newest : NULL;
}

static void read_step(const tp_replays *self, const tp_stamp *stamp, tp_picture *options)
{
    double given = tp_decode(TP_F64, TP_MAPPED_LOAD(stamp->step));
    if (options->flags & TP_PICTURE_STEP)
        return;
    options->flags |= isfinite(given) ? TP_PICTURE_STEP : 0;
    options->step = isfinite(given) ? given : self->uncounted + (double)TP_MAPPED_LOAD(stamp->order) - 1;
}

/* Slots ---------------------------------------------------------------------------------------------------------- */

static void leave_slot(tp_channel *channel, graph_frame *frame)
{
    if (frame->storage && frame->slot != TP_NO_SLOT) {
        channel->storage[frame->slot] = NULL;
        tp_latest_publish(&channel->words[frame->slot], 0);
    }
    frame->slot = TP_NO_SLOT;
}

/* Of all calls but `except`, which may be NULL. */
static void leave_slots(tp_channel *channel, const captured_call *except)
{
    for (captured_call *call = channel->replays->calls; call; call = call->next)
        for (uint32_t side = 0; side < 2 && call != except; side++)
            leave_slot(channel, &call->frames[side]);
}

/* An empty slot if there is one. Readers cannot hold them all. */
static int idle_slot(const tp_channel *channel)
{
    int best = TP_NO_SLOT;
    for (int slot = TP_MAX_DEPTH; slot-- > 0;)
        if (tp_latest_is_idle(channel->words[slot]) && (best == TP_NO_SLOT || !channel->storage[slot]))
            best = slot;
    return best;
}

static int free_slot(tp_channel *channel)
{
    if (idle_slot(channel) == TP_NO_SLOT)
        leave_slots(channel, NULL);
    int slot = idle_slot(channel);
    discard(channel, slot, channel->storage[slot]);
    return slot;
}

/* Following the device ------------------------------------------------------------------------------------------- */

/* Gives each replay so far a number in the channel. */
static void observe(tp_channel *channel)
{
    tp_replays *self = channel->replays;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++)
        self->kept = TP_MAX(self->kept, TP_MAPPED_LOAD(self->tally->stamps[slot].order));
    self->seen = TP_MAX(self->seen, self->kept);
    for (const captured_call *call = self->calls; call; call = call->next) {
        uint64_t order = order_of(call);
        if (order > self->seen) {
            self->seen_number = channel->last_number += order - self->seen;
            self->seen = order;
            self->seen_at = tp_now();
        }
    }
}

/* For a side that no replay will write again. Its frame joins the channel, unless that has a newer one. */
static void take_frame(tp_channel *channel, captured_call *call, uint32_t side)
{
    tp_replays *self = channel->replays;
    graph_frame *frame = &call->frames[side];
    uint64_t order = order_on(call, side);
    if (!frame->storage)
        return;
    observe(channel);
    if (order > self->kept) {
        int slot = frame->slot == TP_NO_SLOT ? free_slot(channel) : frame->slot;
        channel->storage[slot] = frame->storage;
        channel->tilings[slot] = call->tiling;
        channel->tilings[slot].made_at = (uint64_t)time(NULL) - (tp_now() - self->seen_at) / TP_NS_PER_MS / 1000;
        read_step(self, &call->sides->stamps[side], &channel->tilings[slot].options);
        tp_shader_text_assign(&frame->storage->shader, call->shader);
        self->kept = order;
        self->collected_number = self->seen_number - (self->seen - order);
        tp_latest_publish(&channel->words[slot], self->collected_number);
    } else {
        leave_slot(channel, frame);
        tp_storage_pool_put(&channel->pool, frame->storage, frame->storage);
    }
    *frame = (graph_frame){NULL, TP_NO_SLOT};
}

static void free_call(captured_call *call)
{
    tp_mailbox_release(call->mailbox);
    tp_shader_text_assign(&call->shader, NULL);
    free(call);
}

/* Takes the frames that replays have left. Until an ordinary call's frame has finished, nobody knows which is the
 * newest, so then it does nothing, and returns false. */
static bool update(tp_channel *channel)
{
    tp_replays *self = channel->replays;
    uint64_t finished;
    if (channel->open.active || (finished_number(channel, &finished) == TP_OK && finished < channel->last_number))
        return false;
    for (captured_call **link = &self->calls, *call; (call = *link);) {
        bool ended = self->stopped || !tp_mailbox_has_graph(call->mailbox);
        uint64_t writing = TP_MAPPED_LOAD(call->sides->writing);
        if (!(writing >> !call->side & 1))
            take_frame(channel, call, !call->side);
        if (ended && !writing) {
            take_frame(channel, call, call->side);
            *link = call->next;
            free_call(call);
        } else {
            link = &call->next;
        }
    }
    observe(channel);
    return true;
}

/* A kernel that writes no surface may have been captured in another context, where it could not. */
static bool fits(const tp_storage *storage, const captured_call *call)
{
    const tp_storage *current = call->frames[call->side].storage;
    return tp_storage_holds(storage, current->context, &call->tiling) &&
           !storage->imported->texels == !current->imported->texels;
}

static tp_status find_idle_frame(tp_channel *channel, const captured_call *call, int *found)
{
    *found = TP_NO_SLOT;
    for (int slot = 0; slot < TP_MAX_DEPTH; slot++) {
        if (!channel->storage[slot] || !tp_latest_is_idle(channel->words[slot]))
            continue;
        if (!fits(channel->storage[slot], call))
            discard(channel, slot, channel->storage[slot]); /* or it would count against the feed's frames */
        else if (*found == TP_NO_SLOT || channel->words[slot] < channel->words[*found])
            *found = slot;
    }
    if (*found == TP_NO_SLOT)
        return TP_FULL;
    tp_image *image = channel->storage[*found]->image;
    return image ? tp_initial_release_query(&image->shared) : TP_OK;
}

/* The graph reads its layers from one address, so that memory goes with whichever frame the graph has. */
static void swap_staging(tp_storage *one, tp_storage *other)
{
    void *staging = one->staging;
    uint32_t bytes = one->staging_bytes;
    one->staging = other->staging;
    one->staging_bytes = other->staging_bytes;
    other->staging = staging;
    other->staging_bytes = bytes;
}

static tp_status switch_sides(tp_channel *channel, captured_call *call)
{
    int slot;
    TP_TRY(find_idle_frame(channel, call, &slot));
    leave_slots(channel, call);
    tp_storage *old = call->frames[call->side].storage, *next = channel->storage[slot];
    swap_staging(old, next);
    channel->words[slot] = TP_LATEST_WRITING;
    call->side = !call->side;
    call->frames[call->side] = (graph_frame){next, slot};
    call->sides->targets[call->side] = tp_target_of(next->imported);
    TP_MAPPED_STORE(call->sides->side, call->side);
    return TP_OK;
}

/* The readers' side ---------------------------------------------------------------------------------------------- */

tp_channel_frame tp_replays_newest(tp_channel *channel)
{
    const tp_replays *self = channel->replays;
    const captured_call *call = self && update(channel) ? newest_call(self) : NULL;
    if (call)
        return (tp_channel_frame){call->frames[call->side].storage, self->seen_number, .tiling = call->tiling};
    int slot = newest_slot(channel);
    return (tp_channel_frame){channel->storage[slot], number_in(channel, slot), (uint32_t)slot, channel->tilings[slot]};
}

tp_status tp_replays_collect(tp_channel *channel, int reader, uint64_t after)
{
    tp_replays *self = channel->replays;
    captured_call *call = update(channel) ? newest_call(self) : NULL;
    uint64_t collected = self->collected_number;
    bool has_waited = tp_is_within(self->asked_at[reader], WAITING_MS);
    self->asked_at[reader] = 0;
    if (!call || self->seen_number <= after || (has_waited && collected > after))
        return TP_OK;
    if (!call->frames[!call->side].storage && !self->stopped)
        TP_TRY(switch_sides(channel, call));
    update(channel);
    if (self->collected_number > collected)
        return TP_OK;
    self->asked_at[reader] = tp_now();
    return TP_EMPTY;
}

bool tp_replays_are_running(const tp_channel *channel)
{
    return channel->replays->calls && tp_is_within(channel->replays->seen_at, RUNNING_MS);
}

void tp_replays_set_step(const tp_channel *channel, tp_channel_frame *frame)
{
    const tp_replays *self = channel->replays;
    if (self->stamped[frame->slot] == frame->number)
        read_step(self, &self->tally->stamps[frame->slot], &frame->tiling.options);
}

void tp_replays_measure(const tp_channel *channel, tp_channel_usage *usage)
{
    uint64_t bytes = 0;
    for (const captured_call *call = channel->replays->calls; call; call = call->next)
        for (const graph_frame *frame = call->frames; frame < call->frames + 2; frame++)
            bytes += frame->storage && frame->slot == TP_NO_SLOT ? tp_storage_bytes(frame->storage) : 0;
    usage->bytes += bytes;
    usage->frames += bytes > 0;
}

void tp_replays_shrink(tp_channel *channel)
{
    const tp_replays *self = channel->replays;
    bool outdated = update(channel) && newest_call(self) && !tp_is_within(self->ordinary_at, ORDINARY_MS);
    leave_slots(channel, NULL);
    for (int slot = 0; slot < TP_MAX_DEPTH && outdated; slot++)
        if (tp_latest_is_idle(channel->words[slot]))
            discard(channel, slot, channel->storage[slot]);
}

/* The writer's side ---------------------------------------------------------------------------------------------- */

/* The upload has no fixed step, so its tiling has the number of calls before it. */
static tp_status start(tp_channel *channel, tp_backend *backend, const tp_upload *upload)
{
    if (channel->replays)
        return TP_OK;
    TP_NEW(tp_replays, self);
    TP_TRY_OR(tp_mailbox_create(backend, NULL, &self->mailbox), free(self));
    self->tally = self->mailbox->mapped;
    self->uncounted = upload->tiling.options.step;
    pthread_mutex_lock(&channel->mutex);
    channel->replays = self;
    pthread_mutex_unlock(&channel->mutex);
    return TP_OK;
}

/* The switch is left at no side, so that a graph which has only some of these kernels is harmless. */
static tp_status enqueue_call(tp_replays *self, captured_call *call, const tp_upload *upload, tp_stream stream)
{
    tp_storage *storage = call->frames[0].storage;
    tp_backend *backend = storage->context->backend;
    if (storage->image)
        TP_TRY(tp_initial_release_wait(&storage->image->shared));
    TP_TRY(tp_mailbox_create(backend, self->mailbox, &call->mailbox));
    call->sides = call->mailbox->mapped;
    call->sides->side = TP_NO_SIDE;
    TP_TRY(tp_mailbox_give_to_graph(call->mailbox, backend, stream));

    tp_replay_job job = {TP_REPLAY_CHOOSE, .step = tp_scalar_of(upload->step, NAN), &self->tally->count,
                         .sides = call->sides, call->mailbox->choice};
    TP_TRY(backend->replay(backend, &job, stream));
    TP_TRY(tp_storage_write(storage, &job.choice->target, upload, stream));
    job.task = TP_REPLAY_FINISH;
    return backend->replay(backend, &job, stream);
}

tp_status tp_replays_capture(tp_channel *channel, tp_context *context, const tp_upload *upload, tp_stream stream)
{
    TP_TRY(tp_upload_check(upload, context, &stream));
    TP_TRY(tp_shader_text_choose(&channel->shader, upload->shader, upload->shader_path));
    TP_TRY(start(channel, context->backend, upload));
    tp_replays *self = channel->replays;
    TP_NEW(captured_call, call);
    *call = (captured_call){.tiling = upload->tiling, .frames = {{NULL, TP_NO_SLOT}, {NULL, TP_NO_SLOT}}};
    call->tiling.staged_bytes = 0;
    tp_shader_text_assign(&call->shader, channel->shader);
    tp_storage **storage = &call->frames[0].storage;
    TP_TRY_OR(tp_storage_create(context, &upload->tiling, tp_tiling_extent(&upload->tiling), storage), free_call(call));
    TP_TRY_OR(enqueue_call(self, call, upload, stream),
              (tp_storage_pool_put(&channel->pool, *storage, *storage), free_call(call)));
    call->sides->targets[0] = tp_target_of((*storage)->imported);
    TP_MAPPED_STORE(call->sides->side, 0);

    pthread_mutex_lock(&channel->mutex);
    update(channel); /* which lets go of the frames of graphs that have been destroyed */
    self->devices |= tp_context_is_cuda(context) ? UINT64_C(1) << context->backend->index % 64 : 0;
    call->next = self->calls;
    self->calls = call;
    channel->has_graphs = true;
    pthread_mutex_unlock(&channel->mutex);
    return TP_OK;
}

tp_status tp_replays_count_open_frame(tp_channel *channel, tp_context *context, const tp_upload *upload)
{
    if (context)
        TP_TRY(start(channel, context->backend, upload));
    tp_replays *self = channel->replays;
    tp_picture *options = &channel->open.tiling.options;
    pthread_mutex_lock(&channel->mutex);
    self->ordinary_at = tp_now();
    self->stamped[channel->open.slot] = context ? channel->last_number + 1 : 0;
    if (!context) {
        self->kept = TP_MAPPED_LOAD(self->tally->count);
        options->step = options->flags & TP_PICTURE_STEP ? options->step : self->uncounted + (double)self->kept;
        self->uncounted++;
    }
    pthread_mutex_unlock(&channel->mutex);
    tp_replay_job job = {TP_REPLAY_STAMP, .step = tp_scalar_of(upload->step, NAN), &self->tally->count,
                         .stamp = &self->tally->stamps[channel->open.slot]};
    return context ? context->backend->replay(context->backend, &job, channel->open.stream) : TP_OK;
}

static tp_status for_each_device(const tp_replays *self, tp_status (*call)(int index))
{
    for (uint64_t rest = self->devices; rest; rest &= rest - 1)
        TP_TRY(call(__builtin_ctzll(rest)));
    return TP_OK;
}

/* After a fault, a replay that has begun never ends. */
static tp_status query_stopped(void *user)
{
    tp_channel *channel = user;
    pthread_mutex_lock(&channel->mutex);
    update(channel);
    bool done = !channel->replays->calls;
    pthread_mutex_unlock(&channel->mutex);
    if (done)
        return TP_OK;
    return for_each_device(channel->replays, tp_cuda_check_alive) == TP_ERROR_LOST ? TP_ERROR_LOST : TP_EMPTY;
}

static tp_status stop(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    channel->replays->stopped = true;
    for (captured_call *call = channel->replays->calls; call; call = call->next)
        TP_MAPPED_STORE(call->sides->side, TP_NO_SIDE);
    pthread_mutex_unlock(&channel->mutex);
    return tp_poll_gpu(query_stopped, channel);
}

/* A replay that is stuck is left out. */
void tp_replays_seal(tp_channel *channel)
{
    (void)for_each_device(channel->replays, tp_cuda_finish);
    (void)stop(channel);
}

bool tp_replays_finish(tp_channel *channel)
{
    if (stop(channel) != TP_OK) {
        tp_log(TP_LOG_ERROR, "leaking a channel, which a graph may still write: %s", tp_last_error());
        return false;
    }
    tp_mailbox_release(channel->replays->mailbox);
    free(channel->replays);
    channel->replays = NULL;
    return true;
}
