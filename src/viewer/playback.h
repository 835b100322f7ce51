/* Which frame each of one viewer's panes shows: the live one, the one that it paused at, or one from the history. Only
 * the drawing thread uses a playback, and a zeroed one is live. */
#ifndef TP_PLAYBACK_H
#define TP_PLAYBACK_H

#include "viewer/compose/composer.h"
#include "viewer/history.h"

/* The group's newest frames, on the device that paints. */
typedef struct tp_live_frames {
    uint32_t pane_count;
    tp_channel_frame frames[TP_MAX_PANES]; /* their numbers come from `count`, so they differ across sources */
    tp_series curves[TP_MAX_PANES];        /* of the panes that have points in place of frames */
    uint64_t count;
    uint64_t taken[TP_MAX_PANES]; /* what each mailbox had written when its last frame was taken */
    bool asked[TP_MAX_PANES];     /* for a frame in this step, since it is in a viewer's sight */
    tp_history history;
} tp_live_frames;

typedef struct tp_pane_playback {
    bool frozen; /* it shows `copy`, or that many `points`, since the live frame is another */
    tp_relay copy;
    uint64_t points;
    uint64_t moment; /* that the copy is from, or 0 */
    tp_series line;
    uint64_t line_number; /* of the frame that `line` was read from */
} tp_pane_playback;

typedef struct tp_playback {
    bool paused;
    uint64_t paused_at, moment; /* the newest moment then; and the one on show, or 0 if that is no kept one */
    double step;                /* of that moment */
    tp_relay reader;            /* for lines */
    uint32_t pane_count;
    tp_pane_playback panes[TP_MAX_PANES];
} tp_playback;

/* At the start of each step. A pause keeps the live frames in the history, as the place to step back from. */
void tp_playback_set_paused(tp_playback *playback, bool paused, tp_live_frames *live);

/* Before a live frame is replaced, or after points were added to a curve that had that many: a paused viewer keeps what
 * it has. Returns false if it could not. */
bool tp_playback_freeze(tp_playback *playback, const tp_live_frames *live, uint32_t pane, uint64_t points,
                        tp_context *painter);

/* Does what the scene's keys ask of the history, and sets scene->history. Returns why it could not, or NULL. */
const char *tp_playback_seek(tp_playback *playback, const tp_history *history, tp_scene *scene);

/* Gives the scene's panes the shapes of the frames on show, and lays it out. */
void tp_playback_describe(const tp_playback *playback, const tp_live_frames *live, tp_scene *scene);

/* The same, once the frames of the panes in sight are on the painter's device, and their lines have been read. */
tp_status tp_playback_load(tp_playback *playback, const tp_live_frames *live, tp_context *painter, tp_scene *scene,
                           tp_pane_contents *contents);

const tp_channel_frame *tp_playback_frame(const tp_playback *playback, const tp_live_frames *live, uint32_t pane);

/* Returns false if a copy is stuck. */
bool tp_playback_finish(tp_playback *playback);

#endif
