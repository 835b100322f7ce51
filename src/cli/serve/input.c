#include "input.h"
#include "cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A line is a word and that many numbers, and then the modifiers if there are any. There is no drop event, since it
 * names a file. */
static const struct {
    const char *word;
    tp_event_type type;
    int count;
} kinds[] = {
    {"key", TP_EVENT_KEY_DOWN, 1},     /* key */
    {"repeat", TP_EVENT_KEY_DOWN, 1},  /* the same, for a key that is being held */
    {"release", TP_EVENT_KEY_UP, 1},   /* key */
    {"down", TP_EVENT_BUTTON_DOWN, 3}, /* x, y, button */
    {"up", TP_EVENT_BUTTON_UP, 3},     /* x, y, button */
    {"move", TP_EVENT_MOVE, 2},        /* x, y */
    {"scroll", TP_EVENT_SCROLL, 3},    /* x, y, notches */
    {"leave", TP_EVENT_LEAVE, 0},
};

static bool parse_numbers(const char *text, int count, double numbers[4])
{
    for (int i = 0; i < count + (*text != '\0'); i++) {
        char *end;
        numbers[i] = strtod(text, &end);
        if (end == text || !(fabs(numbers[i]) < 1e6))
            return false;
        text = end;
    }
    return !*text;
}

static bool parse_event(const char *line, tp_event *event)
{
    size_t length = strcspn(line, " ");
    double numbers[4] = {0};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (strlen(kinds[i].word) != length || strncmp(line, kinds[i].word, length) != 0 ||
            !parse_numbers(line + length, kinds[i].count, numbers))
            continue;
        /* tp_viewer_send_event reads only the fields that the type has. */
        *event = (tp_event){
            sizeof *event,        kinds[i].type,          .key = (int32_t)numbers[0], .button = (int32_t)numbers[2],
            .scroll = numbers[2], .window_x = numbers[0], .window_y = numbers[1]};
        event->modifiers = (int32_t)numbers[kinds[i].count];
        event->repeat = strcmp(kinds[i].word, "repeat") == 0;
        return true;
    }
    return false;
}

/* The request that the tab is to make for a file that its user has asked for; or `earlier`. */
static const char *find_download(tp_viewer *viewer, const char *earlier)
{
    for (tp_event event = {sizeof event}; tp_viewer_next_event(viewer, &event) == TP_OK;)
        earlier = event.type == TP_EVENT_SCREENSHOT ? "screenshot" : cli_is_save_key(&event) ? "run" : earlier;
    return earlier;
}

reply input_apply(tp_viewer *viewer, char *text)
{
    int number = 1;
    const char *download = NULL;
    for (const char *line; (line = strsep(&text, "\n")); number++) {
        tp_event event;
        if (!*line)
            continue;
        if (!parse_event(line, &event))
            return reply_text(HTTP_BAD_REQUEST, "Line %d of the input is no event.", number);
        if (tp_viewer_send_event(viewer, &event) != TP_OK)
            return reply_text(HTTP_BAD_REQUEST, "Line %d of the input is refused: %s.", number, tp_last_error());
        download = find_download(viewer, download);
    }
    return download ? reply_text(HTTP_OK, "%s", download) : (reply){HTTP_NO_CONTENT};
}
