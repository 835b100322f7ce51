/* libFuzzer target: whatever changes a watcher sends, a job's controls keep to their declarations; and whatever
 * controls a job describes, a watcher can list them, and steer them. */
#include "feed/controls/table.h"
#include "feed/wire/protocol.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static void read_and_check(tp_controls *job)
{
    double size, count;
    uint32_t mode;
    bool flag;
    tp_camera camera = {sizeof camera};
    tp_controls_slider(job, "size", 0.01, 0.2, 0.05, TP_SLIDER_LOG, &size);
    tp_controls_slider(job, "count", -3, 9, 2, TP_SLIDER_INTEGER, &count);
    tp_controls_checkbox(job, "grid", false, &flag);
    tp_controls_choice(job, "mode", (const char *[]){"rgb", "depth", NULL}, 0, &mode);
    tp_controls_button(job, "reset", &flag);
    tp_controls_camera(job, "view", NULL, &camera);
    assert(size >= 0.01 && size <= 0.2 && count >= -3 && count <= 9 && count == floor(count) && mode < 2);
    assert(camera.width && camera.width <= TP_MAX_CAMERA_SIDE && camera.height && camera.height <= TP_MAX_CAMERA_SIDE);
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++) {
            double dot = 0;
            for (int row = 0; row < 3; row++)
                dot += camera.c2w[row][a] * camera.c2w[row][b];
            assert(fabs(dot - (a == b)) < 1e-6 && isfinite(camera.K[a][b]) && isfinite(camera.c2w[a][3]));
        }
    for (tp_event event = {sizeof event}; tp_controls_next_event(job, "view", &event) == TP_OK;)
        assert(event.type <= TP_EVENT_SCROLL && isfinite(event.x + 0 * event.y) &&
               strncmp(event.name, "view", 4) == 0 && strlen(event.name) <= TP_MAX_NAME && !event.path);
}

static bool drop(void *link, const tp_change *change)
{
    return true;
}

static void use_mirror(tp_controls *watcher)
{
    char text[64];
    tp_change change;
    tp_controls_arrange(watcher);
    for (uint32_t i = 0; i < watcher->widget_count; i++) {
        tp_control *each = watcher->widgets[i];
        tp_control_print_range(each, text, sizeof text);
        tp_control_print_value(each, text, sizeof text);
        if (tp_control_parse(each, text, &change) == TP_OK)
            tp_controls_steer(watcher, each, change);
    }
}

static void handle(tp_controls *job, tp_controls *watcher, const tp_message *message, uint32_t sender)
{
    static char links[3];
    tp_control *control = message->kind == TP_CHANGE ? tp_controls_at(job, message->change.id) : NULL;
    if (control)
        tp_controls_accept(job, control, &message->change);
    tp_control theirs = {message->control.state, .texts = (char *)message->data, .text_bytes = message->data_bytes};
    memcpy(theirs.name, message->name, sizeof theirs.name);
    if (message->kind == TP_CONTROL)
        tp_controls_mirror(watcher, &(tp_origin){links + sender, 1 + sender, 1, (int32_t)sender / 2}, &theirs,
                           message->control.taken, message->control.refused);
}

/* The input is messages, one after another. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    tp_controls job = {0}, watcher = {.send = drop};
    tp_controls_init(&job);
    tp_controls_init(&watcher);
    read_and_check(&job);
    tp_message message;
    tp_wire_header header;
    for (size_t at = 0; count - at >= sizeof header; at += header.length) {
        memcpy(&header, bytes + at, sizeof header);
        if (header.length > count - at || tp_message_decode((const char *)bytes + at, header.length, &message) != TP_OK)
            break;
        handle(&job, &watcher, &message, header.reserved % 3);
        read_and_check(&job);
        use_mirror(&watcher);
    }
    tp_controls_finish(&job);
    tp_controls_finish(&watcher);
    return 0;
}
