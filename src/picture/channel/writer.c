/* Writing a channel's frames. */
#include "picture/channel/replays.h"
#include "picture/channel/slots.h"

#include <stdio.h>
#include <stdlib.h>

enum { FAR_AHEAD_FRAMES = 4 };

static tp_status find_timeline(tp_channel *channel, tp_context *context, tp_channel_timeline **out)
{
    for (*out = channel->timelines; *out; *out = (*out)->next)
        if ((*out)->timeline->context == context)
            return TP_OK;
    tp_channel_timeline *added = tp_alloc(sizeof *added);
    /* A job may have thousands of feeds, and the driver holds a file descriptor for each shared semaphore. */
    TP_TRY_OR(!added                               ? TP_ERROR_MEMORY
              : channel->reserves || !context->gpu ? tp_timeline_create_unshared(context, &added->timeline)
                                                   : tp_timeline_create(context, &added->timeline),
              free(added));
    pthread_mutex_lock(&channel->mutex);
    added->next = channel->timelines;
    *out = channel->timelines = added;
    pthread_mutex_unlock(&channel->mutex);
    return TP_OK;
}

/* With the mutex held. With must_hold it picks only among the slots that need no allocation. */
static int pick(const tp_channel *channel, const tp_context *context, uint64_t finished, bool must_hold)
{
    uint64_t seen[TP_MAX_DEPTH];
    bool has_idle_storage = false;
    tp_latest_snapshot(channel->words, channel->depth, seen);
    for (uint32_t slot = 0; slot < channel->depth; slot++)
        has_idle_storage |= channel->storage[slot] && !tp_latest_is_held(seen[slot]);
    for (uint32_t slot = 0; slot < channel->depth; slot++)
        if (must_hold ? !tp_storage_holds(channel->storage[slot], context, &channel->open.tiling)
                      : channel->reserves && has_idle_storage && !channel->storage[slot])
            seen[slot] |= TP_LATEST_WRITING;
    return tp_latest_pick_write(seen, channel->depth, finished);
}

/* Claims a slot for the open frame. With must_hold it takes only a slot that needs no allocation, and returns TP_FULL
 * if there is none. Otherwise there is always one, since the last idle slot is never lent. */
static tp_status claim(tp_channel *channel, const tp_context *context, bool must_hold)
{
    uint64_t finished;
    pthread_mutex_lock(&channel->mutex);
    tp_status status = finished_number(channel, &finished);
    if (!channel->reserves) {
        channel->depth +=
            channel->starved && tp_latest_has_room(channel->depth, tp_tiling_bytes(&channel->open.tiling));
        channel->starved = false;
    } else if (channel->last_number - finished >= FAR_AHEAD_FRAMES) {
        channel->ahead_at = tp_now();
    }
    int slot = status == TP_OK ? pick(channel, context, finished, must_hold || channel->reserves) : TP_NO_SLOT;
    if (status == TP_OK && slot == TP_NO_SLOT && !must_hold)
        slot = pick(channel, context, finished, false);
    if (slot != TP_NO_SLOT) {
        atomic_fetch_or(&channel->words[slot], TP_LATEST_WRITING);
        channel->open.active = true;
        channel->open.slot = slot;
        channel->open.storage = channel->storage[slot];
    }
    pthread_mutex_unlock(&channel->mutex);
    return status == TP_OK && slot == TP_NO_SLOT ? TP_FULL : status;
}

typedef enum outcome { WRITTEN, UNTOUCHED, SPOILED } outcome;

/* `signalled` says whether the frame's stream has been given the next number to signal. */
static void close_frame(tp_channel *channel, outcome result, bool signalled)
{
    int slot = channel->open.slot;
    tp_storage *used = channel->open.storage, *old = channel->storage[slot];
    tp_channel_timeline *on = channel->open.timeline;
    pthread_mutex_lock(&channel->mutex);
    channel->last_number += signalled;
    if (on && signalled) {
        on->last_signal = channel->last_number;
        on->last_stream = channel->open.stream_id;
    }
    if (on && used) {
        used->timeline = on->timeline;
        used->last_use = on->last_signal;
    }
    uint64_t number = result == SPOILED && used == old ? 0 : number_in(channel, slot);
    if (result == WRITTEN) {
        number = channel->last_number;
        channel->storage[slot] = used;
        channel->tilings[slot] = channel->open.tiling;
        tp_shader_text_assign(&used->shader, channel->shader);
    }
    tp_latest_publish(&channel->words[slot], number);
    channel->open.active = false;
    if (used != old)
        tp_storage_pool_put(&channel->pool, result == WRITTEN ? old : used, result == WRITTEN ? used : NULL);
    pthread_mutex_unlock(&channel->mutex);
}

static tp_status enqueue_signal(tp_channel *channel)
{
    tp_channel_timeline *on = channel->open.timeline;
    if (!on)
        return TP_OK;
    /* A stream may have begun a capture since the frame was opened. */
    tp_backend *backend = on->timeline->context->backend;
    TP_TRY(backend->check_stream(backend, channel->open.stream, &(uint64_t){0}));
    return tp_timeline_enqueue_signal(on->timeline, channel->last_number + 1, channel->open.stream);
}

/* Closes a frame that will not be read, and keeps the error text. Its stream still gets a signal, so that freeing can
 * wait for whatever was enqueued there. */
static void abandon(tp_channel *channel, outcome result)
{
    char cause[TP_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", tp_last_error());
    close_frame(channel, result, enqueue_signal(channel) == TP_OK);
    tp_set_error("%s", cause);
}

static tp_status fit_storage(tp_channel *channel, tp_context *context)
{
    tp_storage *old = channel->open.storage;
    bool holds = tp_storage_holds(old, context, &channel->open.tiling);
    if (holds && !tp_storage_is_oversized(old, &channel->open.tiling))
        return TP_OK;
    tp_status status = tp_storage_pool_take(&channel->pool, context, &channel->open.tiling, old, channel->open.stream,
                                            &channel->open.storage);
    if (status != TP_ERROR_MEMORY || channel->open.storage)
        return status;
    if (holds) {
        channel->open.storage = old;
        return TP_OK;
    }
    /* There is no memory for this slot, but another may have what the frame needs. */
    abandon(channel, UNTOUCHED);
    return claim(channel, context, true) == TP_OK ? TP_OK : status;
}

tp_status tp_channel_begin(tp_channel *channel, tp_context *context, const tp_tiling *tiling, tp_stream stream)
{
    if (channel->open.active)
        return tp_fail(TP_ERROR_STATE, "a pane holds one frame at a time, and the last is still open");
    tp_channel_timeline *on = NULL;
    uint64_t stream_id = 0;
    if (context) {
        TP_TRY(tp_context_check_alive(context));
        TP_TRY(context->backend->check_stream(context->backend, stream, &stream_id));
        TP_TRY(find_timeline(channel, context, &on));
    }
    channel->open.tiling = *tiling;
    channel->open.timeline = on;
    channel->open.stream = stream;
    channel->open.stream_id = stream_id;
    channel->open.written = false;
    TP_TRY(claim(channel, context, false));

    /* Another stream waits for the last frame, so that the numbers reach the timeline in order. */
    tp_status status =
        on && stream_id != on->last_stream ? tp_timeline_enqueue_wait(on->timeline, on->last_signal, stream) : TP_OK;
    if (status != TP_OK) {
        close_frame(channel, UNTOUCHED, false);
        return status;
    }
    status = fit_storage(channel, context);
    if (status == TP_OK && channel->open.storage->image)
        status = tp_initial_release_enqueue_wait(&channel->open.storage->image->shared, stream);
    if (status != TP_OK && channel->open.active)
        abandon(channel, UNTOUCHED);
    return status;
}

tp_status tp_channel_end(tp_channel *channel)
{
    TP_TRY(enqueue_signal(channel));
    close_frame(channel, WRITTEN, true);
    return TP_OK;
}

void tp_channel_cancel(tp_channel *channel)
{
    abandon(channel, channel->open.written ? SPOILED : UNTOUCHED);
}

tp_status tp_channel_begin_upload(tp_channel *channel, tp_context *context, const tp_upload *upload, tp_stream stream)
{
    TP_TRY(tp_upload_check(upload, context, NULL));
    if (!channel->open.active)
        TP_TRY(tp_shader_text_choose(&channel->shader, upload->shader, upload->shader_path));
    TP_TRY(tp_channel_begin(channel, context, &upload->tiling, stream));
    channel->open.written = upload->has_plan || upload->tiling.layers.bytes;
    TP_TRY_OR(tp_storage_write(channel->open.storage, NULL, upload, stream), tp_channel_cancel(channel));
    return TP_OK;
}

tp_status tp_channel_write(tp_channel *channel, tp_context *context, const tp_upload *upload, tp_stream stream)
{
    bool capturing = false;
    if (context && channel->reserves)
        TP_TRY(context->backend->check_copy(context->backend, upload->span, stream, &capturing));
    if (capturing)
        return tp_replays_capture(channel, context, upload, stream);
    TP_TRY(tp_channel_begin_upload(channel, context, upload, stream));
    if (channel->replays || upload->step)
        TP_TRY_OR(tp_replays_count_open_frame(channel, context, upload), tp_channel_cancel(channel));
    TP_TRY_OR(tp_channel_end(channel), tp_channel_cancel(channel));
    return TP_OK;
}

tp_status tp_channel_wait(tp_channel *channel)
{
    for (const tp_channel_timeline *on = channel->timelines; on; on = on->next)
        TP_TRY(tp_timeline_host_wait(on->timeline, on->last_signal));
    return TP_OK;
}

void tp_channel_clear(tp_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    for (uint32_t slot = 0; slot < channel->depth; slot++)
        discard(channel, (int)slot, NULL);
    pthread_mutex_unlock(&channel->mutex);
}

bool tp_channel_finish(tp_channel *channel)
{
    if (channel->open.active)
        tp_channel_cancel(channel);
    tp_background_task_finish(&channel->trimming);
    for (const tp_channel_timeline *on = channel->timelines; on; on = on->next)
        if (!tp_timeline_drain(on->timeline, on->last_signal, "a channel"))
            return false;
    if (channel->replays && !tp_replays_finish(channel))
        return false;
    tp_channel_clear(channel);
    tp_storage_pool_finish(&channel->pool);
    tp_shader_text_assign(&channel->shader, NULL);
    for (tp_channel_timeline *on; (on = channel->timelines); free(on)) {
        channel->timelines = on->next;
        tp_timeline_destroy(on->timeline);
    }
    pthread_mutex_destroy(&channel->mutex);
    return true;
}
