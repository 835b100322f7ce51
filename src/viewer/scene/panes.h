/* The table of panes, which all the viewers of a group share. */
#pragma once

#include "feed/controls/table.h"
#include "picture/channel/relay.h"
#include "picture/tiling/series.h"

#include <tensorpane/viewer.h>

/* A pane's text, and what decides its place. */
typedef struct tp_pane_label {
    char name[TP_MAX_NAME + 1];
    const char *note;    /* static text beside the name, or NULL */
    char problem[256];   /* why its last frame was dropped, or empty */
    uint64_t problem_at; /* the pane's `written` at that time; a later frame ends the problem */
    tp_frame_kind kind;
    bool from_feed;
    bool ended;           /* its job has */
    bool lacks_points;    /* that its job plotted */
    bool hidden;          /* it takes no place in the window */
    uint64_t order;       /* panes are placed by this, and then by their index */
    int32_t pid, rank;    /* of a feed; 0 and -1 if they are not worth showing */
    uint32_t link_serial; /* of a feed's job, as its controls have it */
    char host[64];        /* of a feed; empty if all are on this machine */
} tp_pane_label;

/* All that a layout needs to know of a frame or a curve. Zero means that there is none. */
typedef struct tp_pane_content {
    bool has_frame;
    tp_tiling tiling; /* a curve's has only its kind and its steps */
    uint64_t points;  /* that a curve has had */
} tp_pane_content;

/* One name. Frames are numbered across the group, from 1, in the order in which they are written. */
typedef struct tp_pane {
    _Atomic(struct tp_source *) source;
    _Atomic uint64_t written;  /* the number of its newest frame */
    _Atomic uint64_t shown_at; /* when this process last showed it a tensor */
    uint64_t granted;          /* the showing thread's: the number of its last frame that joined one of tp_rounds */

    /* The group's mutex guards these two. Only the drawing thread writes `content`, so it reads that freely. */
    tp_pane_label label;
    tp_pane_content content; /* of `frame` or `curve` */

    /* The drawing thread's. */
    struct tp_source *lender; /* the source that `frame` or `curve` came from */
    tp_channel_frame frame;   /* the live one, on the device that paints; its number differs across sources */
    tp_channel_frame lent;    /* the same as its source has it; none if `frame` is the relay's copy */
    tp_relay relay;
    tp_series curve;
    uint64_t lineage, bundle; /* the lender's */
    uint64_t taken;           /* `written`, as it was when the last frame was taken */
    bool asked;               /* for a frame in this step, since it is in a viewer's sight */
    uint64_t in_sight_until;
    bool is_thin;       /* the default aspect stretches its pictures */
    uint64_t agreed_at; /* when it last took a frame that would have chosen the same */
    bool renewed;       /* it took its frame while out of sight, and has not been asked since */
} tp_pane;

/* Whether the pane may have a frame whose number is above `reached`, and no more than `goal`. */
static inline bool tp_pane_is_behind(const tp_pane *pane, uint64_t reached, uint64_t goal)
{
    return reached < goal && reached < pane->written;
}

/* A place in the window has one picture, or the plots whose names agree up to the last slash. */
typedef struct tp_pane_table {
    _Atomic uint32_t count; /* it never falls */
    atomic_bool overflowed; /* a feed has found no pane, or has taken another's */
    tp_pane panes[TP_MAX_PANES];
    tp_controls *controls; /* the group's */

    /* The group's mutex guards what follows. */
    uint32_t place_count;
    uint16_t order[TP_MAX_PANES];      /* the panes that are not hidden, place by place */
    uint16_t places[TP_MAX_PANES + 1]; /* where each place begins in `order`, and where the last ends */
    char notice[256];                  /* for the status line, while that has nothing else to say */
} tp_pane_table;

/* Works out the places. Call it after changing a label. */
void tp_pane_table_arrange(tp_pane_table *table);

/* The length of the part of a name that plots must have in common. */
size_t tp_name_stem(const char *name);
