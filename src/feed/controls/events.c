/* The events that wait for a job. */
#include "feed/controls/table.h"

enum { QUEUED_EVENTS = 1024, MAX_HELD = 16 };

struct tp_event_queue {
    uint64_t added, taken;
    struct {
        const void *sender; /* NULL if the entry is free */
        tp_pane_event release;
    } held[MAX_HELD];
    tp_pane_event events[QUEUED_EVENTS];
};

void tp_events_add(tp_control *control, const tp_pane_event *event)
{
    struct tp_event_queue *queue = control->events;
    if (!queue)
        return;
    const tp_pane_event *last = &queue->events[(queue->added - 1) % QUEUED_EVENTS];
    if (queue->added - queue->taken > QUEUED_EVENTS / 2 && event->type == TP_EVENT_MOVE && last->type == TP_EVENT_MOVE)
        queue->added--;
    queue->taken += queue->added - queue->taken == QUEUED_EVENTS;
    queue->events[queue->added++ % QUEUED_EVENTS] = *event;
    control->has_news = true;
}

void tp_events_note_sender(tp_control *control, const tp_pane_event *event, const void *sender)
{
    struct tp_event_queue *queue = control->events;
    bool is_down = event->type == TP_EVENT_KEY_DOWN || event->type == TP_EVENT_BUTTON_DOWN;
    tp_pane_event release = *event;
    release.type += is_down;
    release.buttons = release.repeat = 0;
    int unused = -1;
    for (int i = 0; queue && event->type <= TP_EVENT_BUTTON_UP && i < MAX_HELD; i++) {
        const tp_pane_event *held = &queue->held[i].release;
        if (queue->held[i].sender == sender && held->key == event->key && held->button == event->button)
            queue->held[i].sender = NULL;
        unused = queue->held[i].sender ? unused : i;
    }
    if (is_down && unused >= 0) {
        queue->held[unused].sender = sender;
        queue->held[unused].release = release;
    }
}

void tp_events_release_all(tp_controls *controls, const void *sender)
{
    tp_controls_lock(controls);
    for (uint32_t i = 0; i < controls->count; i++) {
        struct tp_event_queue *queue = controls->all[i]->events;
        for (int entry = 0; queue && entry < MAX_HELD; entry++)
            if (queue->held[entry].sender == sender) {
                queue->held[entry].sender = NULL;
                tp_events_add(controls->all[i], &queue->held[entry].release);
            }
    }
    pthread_cond_broadcast(&controls->news);
    tp_controls_unlock(controls);
}

static tp_status take(tp_controls *controls, const char *name, tp_pane_event *event)
{
    tp_control *control;
    TP_TRY(tp_controls_declare(controls, name, &(tp_control_state){.type = TP_CONTROL_EVENTS}, NULL, &control));
    if (!control->events && !(control->events = tp_alloc(sizeof *control->events)))
        return TP_ERROR_MEMORY;
    struct tp_event_queue *queue = control->events;
    if (queue->taken == queue->added)
        return tp_explain(TP_EMPTY, "no event is waiting");
    *event = queue->events[queue->taken++ % QUEUED_EVENTS];
    control->has_news = queue->taken < queue->added;
    return TP_OK;
}

tp_status tp_controls_next_event(tp_controls *controls, const char *name, tp_event *event)
{
    TP_ENTER();
    static _Thread_local tp_pane_event last;
    TP_REQUIRE(event);
    TP_TRY(tp_desc_write(event, &(tp_event){0}, sizeof *event, "tp_event"));
    TP_TRY(tp_controls_enter(controls, name));
    TP_TRY(tp_controls_leave(controls, take(controls, name, &last)));
    const tp_event ours = {.type = last.type,
                           .key = last.key,
                           .button = last.button,
                           .buttons = last.buttons,
                           .modifiers = last.modifiers,
                           .scroll = last.scroll,
                           .window_x = last.window_x,
                           .window_y = last.window_y,
                           .x = last.x,
                           .y = last.y,
                           .tile = last.tile,
                           .name = last.pane,
                           .repeat = last.repeat};
    return tp_desc_write(event, &ours, sizeof ours, "tp_event");
}
