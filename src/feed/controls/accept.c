/* A job takes a user's change. */
#include "feed/controls/table.h"

tp_status tp_controls_accept(tp_controls *self, tp_control *control, const tp_change *change)
{
    tp_control_type type = control->state.type;
    double before = control->state.value;
    if (type != TP_CONTROL_EVENTS) /* a watcher that is refused must be told the value too */
        tp_controls_publish(self, control);
    TP_TRY(tp_control_change(control, change));
    if (type == TP_CONTROL_CAMERA) {
        tp_camera_note_change(control, change);
    } else if (type == TP_CONTROL_EVENTS) {
        tp_events_add(control, &change->event);
    } else {
        control->presses += type == TP_CONTROL_BUTTON;
        control->is_touched = true;
        control->has_news |= control->presses || control->state.value != before;
    }
    pthread_cond_broadcast(&self->news);
    return TP_OK;
}
