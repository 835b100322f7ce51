#include "feed/job/input.h"

#include "feed/job/table.h"

#include <string.h>

/* Returns false if there is none to send. `texts` gets a copy, since the mutex is not held while it is sent. */
static bool describe_next(tp_controls *controls, tp_peer *peer, tp_message *message, char texts[TP_MAX_CHOICE_BYTES])
{
    tp_controls_lock(controls);
    const tp_control *control = tp_controls_after(controls, peer->controls_told);
    if (control) {
        *message = (tp_message){TP_CONTROL, .control = {control->state, peer->change_taken, peer->change_refused},
                                .data = texts, .data_bytes = control->text_bytes};
        memcpy(message->name, control->name, sizeof message->name);
        if (control->text_bytes)
            memcpy(texts, control->texts, control->text_bytes);
    }
    peer->controls_told = control ? control->version : controls->version;
    tp_controls_unlock(controls);
    return control;
}

/* Their number is limited, since a job may change its controls faster than they are sent. */
tp_status tp_peer_send_controls(tp_publisher *publisher, tp_peer *peer)
{
    char texts[TP_MAX_CHOICE_BYTES];
    tp_message message;
    for (int sent = 0; sent < TP_MAX_CONTROLS && peer->controls_told < publisher->controls.version &&
                       describe_next(&publisher->controls, peer, &message, texts);
         sent++)
        TP_TRY(tp_connection_send(&peer->connection, &message));
    return TP_OK;
}

void tp_peer_handle_change(tp_publisher *publisher, tp_peer *peer, const tp_change *change)
{
    tp_controls *controls = &publisher->controls;
    tp_controls_lock(controls);
    tp_control *control = tp_controls_at(controls, change->id);
    if (!control || tp_controls_accept(controls, control, change) != TP_OK)
        peer->change_refused = change->serial;
    else
        tp_events_note_sender(control, &change->event, peer);
    publisher->input_at = tp_now();
    peer->change_taken = change->serial;
    tp_controls_unlock(controls);
}

tp_controls *tp_publisher_controls(tp_publisher *publisher)
{
    return publisher ? &publisher->controls : NULL;
}

static tp_status sleep_until_input(void *publisher, uint32_t milliseconds)
{
    tp_controls_sleep(tp_publisher_controls(publisher), milliseconds);
    return TP_OK;
}

static bool has_unfinished_frame(void *user)
{
    tp_publisher *publisher = user;
    bool is_busy = false;
    uint64_t id = 0;
    for (tp_published_feed *feed;
         publisher->uses_cuda && !is_busy && (feed = tp_publisher_retain_feed(publisher, id));) {
        id = feed->id + 1;
        is_busy = tp_channel_is_busy(&feed->channel);
        tp_publisher_release_feed(publisher, feed);
    }
    return is_busy;
}

tp_status tp_publisher_wait_input(tp_publisher *publisher, uint32_t timeout_ms)
{
    TP_ENTER();
    TP_REQUIRE(publisher);
    return tp_controls_wait(&publisher->controls, &(tp_waiter){publisher, sleep_until_input, has_unfinished_frame},
                            timeout_ms);
}
