/* Waiting for input. */
#include "feed/controls/table.h"

#include <time.h>

enum { MAX_BUSY_MS = 1000, BUSY_POLL_NS = 200000 };

/* With the mutex held: when the job next has input to read, as far as is known now. */
static uint64_t input_due_at(const tp_controls *self)
{
    uint64_t due = UINT64_MAX;
    for (uint32_t i = 0; i < self->count; i++)
        due = self->all[i]->has_news ? 0 : TP_MIN(due, tp_camera_rests_at(self->all[i]));
    return due;
}

void tp_controls_sleep(tp_controls *self, uint32_t milliseconds)
{
    tp_controls_lock(self);
    tp_cond_wait_until(&self->news, &self->mutex, TP_MIN(input_due_at(self), tp_deadline(milliseconds)));
    tp_controls_unlock(self);
}

/* Sleeps until there is input. The time counts as idle, and so not against the job's speed. */
static tp_status await_input(tp_controls *self, const tp_waiter *waiter, uint64_t deadline)
{
    uint64_t wake_at = 0;
    for (bool has_input = false; !has_input;) {
        uint64_t began = tp_now();
        bool is_busy = wake_at && waiter->is_busy(waiter->user);
        TP_TRY(waiter->sleep(waiter->user, (uint32_t)TP_MIN(tp_ms_until(wake_at), is_busy ? 1 : INT32_MAX)));
        uint64_t now = tp_now();
        tp_controls_lock(self);
        self->idle_ns += wake_at && !is_busy ? now - began : 0;
        uint64_t due = input_due_at(self);
        tp_controls_unlock(self);
        if (!(has_input = due <= now) && now >= deadline)
            return TP_EMPTY;
        wake_at = TP_MIN(due, deadline);
    }
    return TP_OK;
}

static tp_status await_frames(tp_controls *self, const tp_waiter *waiter, uint64_t deadline)
{
    tp_controls_lock(self);
    uint64_t since = self->busy_since = self->busy_since ? self->busy_since : tp_now();
    tp_controls_unlock(self);
    while (tp_is_within(since, MAX_BUSY_MS) && waiter->is_busy(waiter->user)) {
        if (tp_now() >= deadline)
            return TP_EMPTY;
        nanosleep(&(struct timespec){.tv_nsec = BUSY_POLL_NS}, NULL);
        TP_TRY(waiter->sleep(waiter->user, 0));
    }
    return TP_OK;
}

tp_status tp_controls_wait(tp_controls *self, const tp_waiter *waiter, uint32_t timeout_ms)
{
    uint64_t deadline = tp_deadline(timeout_ms);
    TP_TRY(tp_controls_enter(self, ""));
    tp_controls_unlock(self);
    tp_status status = await_input(self, waiter, deadline);
    if (status == TP_OK && timeout_ms)
        status = await_frames(self, waiter, deadline);
    if (status != TP_OK)
        return status == TP_EMPTY ? tp_explain(status, "no input came before the timeout") : status;

    /* Input that the job then does not read must not wake it again and again. */
    tp_controls_lock(self);
    self->busy_since = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        self->all[i]->has_news = false;
        if (tp_camera_rests_at(self->all[i]) <= tp_now())
            tp_camera_note_rest(self->all[i]);
    }
    tp_controls_unlock(self);
    return TP_OK;
}
