#include "feed/watch/subscription.h"

#include <stdio.h>
#include <string.h>

static const tp_answer no_answer = {.packet.fd = -1};

void tp_subscription_init(tp_subscription *self, tp_link *link, uint32_t lane, uint64_t feed)
{
    *self = (tp_subscription){feed, lane, .link = link, .claimed = no_answer, .answer = no_answer};
    pthread_mutex_init(&self->mutex, NULL);
    link->references++;
    link->lanes[lane] = true;
}

void tp_subscription_continue(tp_subscription *self, tp_subscription *former, bool is_same_feed)
{
    pthread_mutex_lock(&former->mutex);
    self->points = former->points;
    self->points_before = is_same_feed ? former->points_before : former->points.total;
    self->state.points = self->points.total - self->points_before;
    former->points = (tp_series){0};
    pthread_mutex_unlock(&former->mutex);
}

/* With the mutex held, as for the next. */
static void keep_as_spare(tp_subscription *self, tp_storage **texels)
{
    if (!*texels)
        return;
    tp_storage_destroy(self->spare);
    self->spare = *texels;
    *texels = NULL;
}

static void drop_answer(tp_subscription *self, tp_answer *answer)
{
    tp_close_if_open(answer->packet.fd);
    answer->packet.fd = -1;
    answer->packet.message.kind = 0;
    keep_as_spare(self, &answer->texels);
    tp_shader_text_assign(&answer->shader, NULL);
}

/* Receiving, with the mutex held --------------------------------------------------------------------------------- */

/* If there is no room for them, the answer becomes a denial. */
static void expect_texels(tp_subscription *self)
{
    tp_message *frame = &self->answer.packet.message;
    uint64_t bytes = tp_tiling_bytes(&frame->tiling), room = self->spare ? tp_storage_bytes(self->spare) : 0;
    if (bytes > room || bytes < room / 4) {
        tp_storage_destroy(self->spare);
        if (tp_storage_create_shared(NULL, &frame->tiling, bytes, &self->spare) != TP_OK) {
            *frame = (tp_message){TP_DENIED, .target.flags = TP_TARGET_NO_MEMORY};
            snprintf(frame->text, sizeof frame->text, "no room for it on this machine: %.400s", tp_last_error());
            return;
        }
    }
    self->answer.texels = self->spare;
    self->spare = NULL;
    self->arrived_bytes = 0;
    self->state.request = TP_ARRIVING;
}

/* An answer to an earlier request is ignored: the job took that frame back when the later request came. */
static tp_status receive_answer(tp_subscription *self, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    bool is_awaited =
        self->state.request == TP_ASKED || self->state.request == TP_ARRIVING; /* a pipe may yet deny that */
    if (message->target.round != TP_LAST_ROUND && (!is_awaited || message->target.round != self->state.round))
        return TP_EMPTY;
    drop_answer(self, &self->answer);
    self->answer.packet = *packet;
    packet->fd = -1;
    self->state.request = TP_ANSWERED;
    self->state.round = message->target.round;
    if (message->kind == TP_FRAME) {
        self->freed[message->memory.slot] = 0; /* the memory may have come back from the job's spares */
        tp_shader_text_assign(&self->answer.shader, message->tiling.shaded ? self->shader : NULL);
        if (packet->is_remote)
            expect_texels(self);
    }
    return self->state.request == TP_ANSWERED ? TP_OK : TP_EMPTY;
}

static tp_status receive_texels(tp_subscription *self, const tp_message *message)
{
    if (self->state.request != TP_ARRIVING || message->target.round != self->state.round)
        return TP_EMPTY;
    uint64_t missing = tp_tiling_bytes(&self->answer.packet.message.tiling) - self->arrived_bytes;
    if (message->data_bytes > missing)
        return tp_malformed("it has more texels than its frame");
    memcpy(self->answer.texels->block.data + self->arrived_bytes, message->data, message->data_bytes);
    self->arrived_bytes += message->data_bytes;
    if (message->data_bytes < missing)
        return TP_EMPTY;
    self->state.request = TP_ANSWERED;
    return TP_OK;
}

static tp_status receive_points(tp_subscription *self, const tp_message *message)
{
    TP_TRY(tp_series_add_samples(&self->points, message->data, message->data_bytes / sizeof(tp_sample),
                                 self->points_before));
    self->state.points = self->points.total - self->points_before;
    self->state.points_in_job = message->status.points;
    return TP_OK;
}

static tp_status receive(tp_subscription *self, tp_packet *packet)
{
    const tp_message *message = &packet->message;
    self->state.bundle = message->kind == TP_ENDED ? 0 : message->target.bundle;
    switch (message->kind) {
    case TP_FRAME:
    case TP_UNCHANGED:
    case TP_DENIED: return receive_answer(self, packet);
    case TP_TEXELS: return receive_texels(self, message);
    case TP_SAMPLES: return receive_points(self, message);
    case TP_FEED: /* a curve is listed only by the call that adds its first point */
        if (message->status.kind == TP_FRAME_CURVE)
            self->state.points_in_job = TP_MAX(message->status.points, 1);
        break;
    case TP_CURRENT: self->state.current |= message->target.round == self->state.round; break;
    case TP_FREED: self->freed[message->memory.slot] = message->memory.id; break;
    case TP_ENDED: self->state.ended = true; break;
    case TP_SHADER:
        TP_TRY(tp_shader_text_receive(&self->shader, message->memory.id, message->data, message->data_bytes));
        break;
    default: break;
    }
    return TP_EMPTY;
}

tp_status tp_subscription_receive(tp_subscription *self, tp_packet *packet)
{
    pthread_mutex_lock(&self->mutex);
    tp_status status = receive(self, packet);
    pthread_mutex_unlock(&self->mutex);
    tp_close_if_open(packet->fd);
    packet->fd = -1;
    return status;
}

void tp_subscription_end(tp_subscription *self, const tp_link *link)
{
    uint64_t word = link->offers.data ? atomic_load((_Atomic uint64_t *)link->offers.data + self->lane) : 0;
    pthread_mutex_lock(&self->mutex);
    if (word & TP_OFFER_POINTS && !self->state.ended)
        self->state.points_in_job = TP_MAX(self->state.points_in_job, word & ~TP_OFFER_POINTS);
    self->state.ended = true;
    pthread_mutex_unlock(&self->mutex);
}

tp_subscription_state tp_subscription_poll(tp_subscription *self)
{
    pthread_mutex_lock(&self->mutex);
    tp_subscription_state state = self->state;
    state.has_points = self->points.count;
    pthread_mutex_unlock(&self->mutex);
    return state;
}

/* Asking and taking ---------------------------------------------------------------------------------------------- */

void tp_subscription_request(tp_subscription *self, tp_wire_target target, uint32_t delay_ms)
{
    target.flags |= self->wants_last ? TP_TARGET_WANTS_LAST : 0;
    bool keeps_own = self->kept.storage == self->own;
    tp_message message = {TP_REQUEST, .target = {self->feed, 0, target.round, self->lane, target.flags},
                          .request = {self->skips ? TP_AFTER_NEWEST : self->last,
                                      .kept_slot = self->kept.storage && !keeps_own ? (int)self->kept.slot : TP_NO_SLOT,
                                      .delay_ms = delay_ms}};
    memcpy(message.request.memory_ids, self->imports.memory_ids, sizeof message.request.memory_ids);
    pthread_mutex_lock(&self->mutex);
    bool is_over = self->state.round == TP_LAST_ROUND || self->state.ended;
    drop_answer(self, &self->claimed);
    if (!is_over) {
        drop_answer(self, &self->answer);
        self->state.request = delay_ms == TP_NO_FRAME_WANTED ? TP_UNASKED : TP_ASKED;
        self->state.round = target.round;
        self->state.current = false;
    }
    if (!keeps_own)
        keep_as_spare(self, &self->own);
    message.request.points = self->state.points;
    pthread_mutex_unlock(&self->mutex);
    if (self->link && !is_over)
        tp_link_send(self->link, &message);
}

void tp_subscriptions_ask(tp_subscription *const *all, uint32_t count, uint32_t flags, uint32_t delay_ms)
{
    static _Atomic uint64_t last_round;
    uint64_t round = ++last_round;
    for (uint32_t i = 0; i < count; i++)
        tp_subscription_request(
            all[i], (tp_wire_target){.round = round, .flags = flags | (i + 1 < count ? TP_TARGET_MORE : 0)}, delay_ms);
}

/* With the mutex held: the word that has the answer's number while the job offers it; or NULL if it needs none. */
static _Atomic uint64_t *offer_of(const tp_subscription *self)
{
    const tp_packet *packet = &self->answer.packet;
    bool is_lent = packet->message.kind == TP_FRAME && !packet->is_remote && self->state.round != TP_LAST_ROUND;
    return is_lent && self->link ? (_Atomic uint64_t *)self->link->offers.data + self->lane : NULL;
}

/* Returns false if the answer is no longer good. */
static bool claim(tp_subscription *self, uint64_t round)
{
    pthread_mutex_lock(&self->mutex);
    const tp_message *message = &self->answer.packet.message;
    _Atomic uint64_t *offer = offer_of(self);
    bool is_good = self->state.round == round;
    if (is_good) {
        is_good = !(message->target.flags & TP_TARGET_ASK_AGAIN) &&
                  (!offer || atomic_compare_exchange_strong(offer, &(uint64_t){message->picture.number}, 0));
        drop_answer(self, &self->claimed);
        self->claimed = self->answer;
        self->answer = no_answer;
        self->state.request = TP_UNASKED;
    }
    pthread_mutex_unlock(&self->mutex);
    return is_good;
}

static void drop_claimed(tp_subscription *self)
{
    pthread_mutex_lock(&self->mutex);
    drop_answer(self, &self->claimed);
    pthread_mutex_unlock(&self->mutex);
}

static tp_status claim_round(tp_subscription *const *all, uint32_t count)
{
    uint64_t round = 0;
    bool agree = true, answered = true, asked = true, is_over = false, ended = true;
    for (uint32_t i = 0; i < count; i++) {
        tp_subscription_state state = tp_subscription_poll(all[i]);
        agree &= !i || state.round == round;
        round = state.round;
        answered &= state.request == TP_ANSWERED;
        asked &= state.request != TP_UNASKED;
        is_over |= state.round == TP_LAST_ROUND || state.ended;
        ended &= state.ended;
    }
    for (uint32_t i = 0; i < count && ended && (!agree || !answered); i++) { /* half a round would mix two moments */
        pthread_mutex_lock(&all[i]->mutex);
        all[i]->state.request = TP_UNASKED;
        pthread_mutex_unlock(&all[i]->mutex);
    }
    if (!agree || !answered)
        return is_over || (agree && asked) ? TP_EMPTY : TP_FULL;
    bool are_good = true;
    for (uint32_t i = 0; i < count; i++)
        are_good &= claim(all[i], round);
    for (uint32_t i = 0; i < count && !are_good; i++)
        drop_claimed(all[i]);
    return are_good ? TP_OK : TP_FULL;
}

/* A feed's last answer may have been claimed before its partners were known, and no other will come. */
tp_status tp_subscriptions_claim(tp_subscription *const *all, uint32_t count)
{
    tp_subscription *open[TP_MAX_LANES];
    uint32_t open_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        tp_subscription_state state = tp_subscription_poll(all[i]);
        if (state.round != TP_LAST_ROUND || state.request != TP_UNASKED)
            open[open_count++] = all[i];
    }
    return open_count ? claim_round(open, open_count) : TP_EMPTY;
}

static tp_status take(tp_subscription *self, tp_context *context, tp_channel_frame *frame)
{
    const tp_message *message = &self->claimed.packet.message;
    if (message->kind == TP_DENIED)
        return tp_fail(message->target.flags & TP_TARGET_NO_MEMORY ? TP_ERROR_MEMORY : TP_ERROR_STATE, "%s",
                       message->text);
    if (message->kind != TP_FRAME || message->picture.number <= self->last) /* the last round may repeat a frame */
        return TP_EMPTY;
    tp_storage *storage = self->claimed.texels;
    if (storage) {
        self->claimed.texels = self->own;
        self->own = storage;
    } else {
        context = message->picture.device == TP_DEVICE_CUDA ? context : NULL;
        TP_TRY(tp_imports_find(&self->imports, &self->claimed.packet, context, self->kept.storage, &storage));
    }
    tp_storage_lay_out(storage, &message->tiling);
    tp_shader_text_assign(&storage->shader, self->claimed.shader);
    *frame = (tp_channel_frame){storage, message->picture.number, message->memory.slot, message->tiling};
    return TP_OK;
}

void tp_subscription_pass_over(tp_subscription *self)
{
    if (self->claimed.packet.message.kind == TP_FRAME)
        self->last = TP_MAX(self->last, self->claimed.packet.message.picture.number);
    drop_claimed(self);
}

tp_status tp_subscription_take(tp_subscription *self, tp_context *context, tp_channel_frame *frame)
{
    tp_status status = take(self, context, frame);
    if (status == TP_FULL)
        drop_claimed(self);
    else
        tp_subscription_pass_over(self);
    return status;
}

tp_status tp_subscription_take_points(tp_subscription *self, tp_series *series)
{
    pthread_mutex_lock(&self->mutex);
    tp_status status = self->points.count ? tp_series_move(series, &self->points) : TP_EMPTY;
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static void leave(tp_subscription *self)
{
    for (uint32_t slot = 0; slot < TP_MAX_DEPTH; slot++)
        tp_imports_forget(&self->imports, slot, self->kept.storage);
    if (!self->link)
        return;
    tp_link_send(self->link, &(tp_message){TP_LEAVE, .target = {self->feed, .lane = self->lane}});
    self->link->lanes[self->lane] = false;
    tp_link_release(self->link);
    self->link = NULL;
}

void tp_subscription_trim(tp_subscription *self)
{
    uint64_t freed[TP_MAX_DEPTH];
    pthread_mutex_lock(&self->mutex);
    memcpy(freed, self->freed, sizeof freed);
    _Atomic uint64_t *offer = offer_of(self);
    if (offer && *offer != self->answer.packet.message.picture.number) {
        tp_close_if_open(self->answer.packet.fd);
        self->answer.packet.fd = -1;
    }
    bool is_finished = self->state.ended && self->state.request != TP_ANSWERED;
    if (is_finished) {
        drop_answer(self, &self->answer);
        tp_storage_destroy(self->spare);
        self->spare = NULL;
    }
    pthread_mutex_unlock(&self->mutex);
    for (uint32_t slot = 0; slot < TP_MAX_DEPTH; slot++)
        if (freed[slot] == self->imports.memory_ids[slot])
            tp_imports_forget(&self->imports, slot, self->kept.storage);
    if (is_finished)
        leave(self);
}

void tp_subscription_finish(tp_subscription *self)
{
    self->kept = (tp_channel_frame){0};
    leave(self);
    drop_answer(self, &self->answer);
    drop_answer(self, &self->claimed);
    tp_storage_destroy(self->own);
    tp_storage_destroy(self->spare);
    tp_shader_text_assign(&self->shader, NULL);
    tp_series_finish(&self->points);
    pthread_mutex_destroy(&self->mutex);
}
