/* Which frame each of one viewer's panes shows: the live one, the one that it paused at, or one from the history. Only
 * the drawing thread uses a playback, and a zeroed one is live. */
#pragma once

#include "viewer/scene/scene.h"

typedef struct tp_pane_playback {
    tp_pane_content content; /* of `copy`, or of the first points of a curve; tp_pane_state.frozen points here */
    tp_relay copy;
    uint64_t moment; /* that the copy is from, or 0 */
    tp_series line;
    uint64_t line_number; /* of the frame that `line` was read from */
} tp_pane_playback;

typedef struct tp_playback {
    bool paused;
    uint64_t paused_at, moment; /* the newest moment then; and the one on show, or 0 if that is no kept one */
    double step;                /* of that moment */
    tp_relay reader;            /* for lines */
    tp_pane_playback panes[TP_MAX_PANES];
} tp_playback;

/* At the start of each step. A pause keeps the live frames in the history, as the place to step back from. */
void tp_playback_set_paused(tp_viewer *viewer, bool paused);

/* Before a pane's content is replaced: a paused viewer keeps what it has. */
tp_status tp_playback_freeze(tp_viewer *viewer, uint32_t id);

/* With the mutex held: does what the keys ask of the history, and says where that leaves the viewer. Returns why it
 * could not, or NULL. */
const char *tp_playback_seek(tp_viewer *viewer, tp_history_status *status);

/* Gives the scene's panes their frames, on the painter's device, and their points. */
tp_status tp_playback_load(tp_viewer *viewer, tp_scene *scene);

const tp_channel_frame *tp_playback_frame(const tp_viewer *viewer, uint32_t id);

/* Returns false if a copy is stuck. */
bool tp_playback_finish(tp_playback *playback);
